#include "gate.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "aws.h"
#include "weir/base/base64.h"

#define BASIC "Basic "
#define SCHEME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-"

/* A longer scheme name is not quoted in a refusal, since it could be a credential itself. */
enum { SCHEME_MAX_BYTES = 18 };

/* A user name of this length is taken for a token. */
enum { TOKEN_MIN_BYTES = 20 };

/* Where services commonly take a credential. */
static const char *const credential_headers[] = {
    "Authorization", "X-Api-Key",    "Api-Key",      "X-Goog-Api-Key", "Private-Token",
    "Job-Token",     "Deploy-Token", "X-Auth-Token", "X-Access-Token",
};
static const char *const credential_parameters[] = {
    "key",           "api_key",     "apikey",       "access_token", "private_token",   "job_token",
    "client_secret", "oauth_token", "bearer_token", "$key",         "x-amz-signature", "x-goog-signature",
    "$httpHeaders",
};

void gates_add(struct gate **gates, const struct gate_setup *setup)
{
    while (*gates && !str_equal((*gates)->name, setup->name))
        gates = &(*gates)->next;
    struct gate *gate = *gates = *gates ?: NEW(struct gate);
    str_replace(&gate->name, setup->name);
    str_replace(&gate->placeholder, setup->placeholder);
    str_replace(&gate->header, setup->header);
    gate->other_credentials = setup->other_credentials;
    gate->form = setup->form;
    gate->plain = setup->plain;
}

static void free_secret(char *secret)
{
    if (secret)
        explicit_bzero(secret, strlen(secret));
    free(secret);
}

void gates_set_secret(struct gate *gates, const char *name, const char *secret)
{
    for (struct gate *gate = gates; gate; gate = gate->next) {
        if (str_equal(gate->name, name) && !str_equal(gate->secret, secret)) {
            free_secret(gate->former_secret);
            gate->former_secret = gate->secret;
            gate->secret = str_copy(secret);
        }
    }
}

void gates_free(struct gate *gates)
{
    while (gates) {
        struct gate *gate = gates;
        gates = gate->next;
        free(gate->name);
        free(gate->placeholder);
        free(gate->header);
        free_secret(gate->secret);
        free_secret(gate->former_secret);
        free(gate);
    }
}

/* USER:PASSWORD, or NULL when the value is not of that kind. */
static char *decode_basic(const char *value)
{
    if (strncasecmp(value, BASIC, strlen(BASIC)) != 0)
        return NULL;
    AUTO_BUFFER struct buffer plain = {0};
    bool valid = base64_decode(bytes_of(value + strlen(BASIC)), &plain);
    return valid && strchr(buffer_text(&plain), ':') ? buffer_take(&plain) : NULL;
}

static bool is_among(const char *name, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (http_names_alike(name, names[i]))
            return true;
    return false;
}

/* Where the user is the secret, a server that is given a real password would go by that instead. */
static bool is_filler(const char *password)
{
    static const char *const fillers[] = {"", "x", "x-oauth-basic", "api_token"};
    return is_among(password, fillers, ARRAY_LENGTH(fillers));
}

static void mask_secret(const struct gate *gate, const char *secret, struct mask *mask)
{
    AUTO_STRINGS struct strings parts = {0};
    const char *colon = secret && gate->form == SECRET_BASIC_PAIR ? strchr(secret, ':') : NULL;
    if (colon && (is_filler(colon + 1) || colon - secret >= TOKEN_MIN_BYTES))
        strings_take(&parts, str_copy_n(secret, (size_t)(colon - secret)));
    if (colon && !is_filler(colon + 1))
        strings_add(&parts, colon + 1);
    if (secret && !colon)
        strings_split(&parts, secret, gate->form == SECRET_SIGNS_AWS ? " " : "");
    for (size_t i = 0; i < parts.count; i++)
        mask_add(mask, parts.items[i]);
}

void gates_mask(const struct gate *gates, const struct strings *names, struct mask *mask)
{
    for (const struct gate *gate = gates; gate; gate = gate->next) {
        if (strings_contain(names, gate->name)) {
            mask_secret(gate, gate->secret, mask);
            mask_secret(gate, gate->former_secret, mask);
        }
    }
}

/* An LFS server tells its client to send back the header that it has just got, which was masked on the way.
 */
static char *replace_pair(const char *value, const char *placeholder, const char *secret)
{
    AUTO_FREE char *plain = decode_basic(value);
    const char *encoded = str_after(value, BASIC) ?: "";
    bool masked = *encoded && !encoded[strspn(encoded, "*")];
    return masked || (plain && str_equal(strchr(plain, ':') + 1, placeholder))
               ? http_basic_credentials(secret)
               : NULL;
}

static char *replace_in_basic(const char *plain, const char *placeholder, const char *secret)
{
    const char *colon = strchr(plain, ':');
    const char *after_user = str_after(plain, placeholder);
    AUTO_FREE char *replaced = NULL;
    if (str_equal(colon + 1, placeholder))
        replaced = str_format("%.*s:%s", (int)(colon - plain), plain, secret);
    else if (after_user == colon && is_filler(colon + 1))
        replaced = str_format("%s%s", secret, colon);
    return replaced ? http_basic_credentials(replaced) : NULL;
}

/* The value with `secret` in place of the placeholder, or NULL unless the placeholder is the whole
 * credential: alone, after a scheme, or as the user or password of Basic. */
static char *replace_placeholder(const char *value, const struct gate *gate, const char *secret)
{
    const char *placeholder = gate->placeholder;
    if (gate->form == SECRET_BASIC_PAIR)
        return replace_pair(value, placeholder, secret);
    if (gate->form == SECRET_SIGNS_AWS)
        return aws_is_signed_by(value, placeholder) ? str_copy(value) : NULL;
    size_t scheme = strspn(value, SCHEME_LETTERS);
    bool has_scheme = scheme <= SCHEME_MAX_BYTES && value[scheme] == ' ';
    const char *credential = has_scheme ? value + scheme + strspn(value + scheme, " ") : value;
    if (str_equal(credential, placeholder))
        return str_format("%.*s%s", (int)(credential - value), value, secret);
    AUTO_FREE char *plain = decode_basic(value);
    return plain ? replace_in_basic(plain, placeholder, secret) : NULL;
}

static bool takes_secret_in(const struct gate *gate, const char *header)
{
    if (str_equal(gate->header, GATE_ANY_HEADER))
        return is_among(header, credential_headers, ARRAY_LENGTH(credential_headers));
    return strcasecmp(header, "Authorization") == 0 ||
           (gate->header && strcasecmp(header, gate->header) == 0);
}

/* The gates of one host. */
struct serving {
    const struct gate *gates;
    const struct strings *names;
};

static const struct gate *placeholder_owner(struct serving serving, const char *value)
{
    for (const struct gate *gate = serving.gates; gate; gate = gate->next) {
        if (!gate->placeholder || !strings_contain(serving.names, gate->name))
            continue;
        AUTO_FREE char *replaced = replace_placeholder(value, gate, "");
        if (replaced)
            return gate;
    }
    return NULL;
}

static bool holds_credential(struct serving serving, const struct http_header *header)
{
    bool named = is_among(header->name, credential_headers, ARRAY_LENGTH(credential_headers));
    for (const struct gate *gate = serving.gates; gate && !named; gate = gate->next)
        named = strings_contain(serving.names, gate->name) && gate->header &&
                http_names_alike(header->name, gate->header);
    return named && header->value[0] != '\0';
}

/* The name of a query parameter that holds a credential, to be freed; or NULL. */
static char *credential_in_query(struct serving serving, const char *target, bool with_signatures)
{
    const char *query = strchr(target, '?');
    AUTO_STRINGS struct strings parameters = {0};
    strings_split(&parameters, query ? query + 1 : "", "&;");
    for (size_t i = 0; i < parameters.count; i++) {
        const char *parameter = parameters.items[i], *equals = strchr(parameter, '=');
        if (!equals || !equals[1] || placeholder_owner(serving, equals + 1))
            continue;
        AUTO_FREE char *name = http_unescape(parameter, (size_t)(equals - parameter));
        if (is_among(name, credential_parameters, ARRAY_LENGTH(credential_parameters)) &&
            (with_signatures || !strcasestr(name, "-signature")))
            return TAKE(name);
    }
    return NULL;
}

static const struct gate *strict_gate(struct serving serving)
{
    for (const struct gate *gate = serving.gates; gate; gate = gate->next)
        if (!gate->other_credentials && strings_contain(serving.names, gate->name))
            return gate;
    return NULL;
}

bool gates_are_strict(const struct gate *gates, const struct strings *names)
{
    return strict_gate((struct serving){gates, names});
}

bool request_has_credential(const struct http_head *request)
{
    const struct serving none = {0};
    for (size_t i = 0; i < request->header_count; i++)
        if (holds_credential(none, &request->headers[i]))
            return true;
    AUTO_FREE char *parameter = credential_in_query(none, request->target, false);
    return parameter;
}

int gates_examine(const struct gate *gates, const struct strings *names, struct http_head *request,
                  const struct gate **used, struct error *err)
{
    struct serving serving = {gates, names};
    const char *foreign = NULL;
    *used = NULL;
    for (size_t i = 0; i < request->header_count; i++) {
        const struct http_header *header = &request->headers[i];
        if (!holds_credential(serving, header))
            continue;
        const struct gate *owner = placeholder_owner(serving, header->value);
        if (!owner)
            foreign = header->name;
        else if (!*used && takes_secret_in(owner, header->name))
            *used = owner;
    }

    const struct gate *strict = strict_gate(serving);
    if (!strict)
        return 0;
    AUTO_FREE char *parameter = credential_in_query(serving, request->target, true);
    if (foreign || parameter)
        return error_set(err, "it carries a credential (in %s) that is not the one of gate '%s'",
                         foreign ? foreign : parameter, strict->name);
    return 0;
}

void gate_put_secret(const struct gate *gate, struct http_head *request, struct mask *mask)
{
    for (size_t i = 0; i < request->header_count && gate->secret; i++) {
        struct http_header *header = &request->headers[i];
        char *value = takes_secret_in(gate, header->name)
                          ? replace_placeholder(header->value, gate, gate->secret)
                          : NULL;
        if (!value)
            continue;
        free(header->value);
        header->value = value;
        mask_add(mask, str_after(value, BASIC));
    }
}
