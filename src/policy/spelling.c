/* Hosts, patterns and rules as people write them. */
#include "weir/policy.h"

#include <idn2.h>
#include <libpsl.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { SPELLING_MAX_BYTES = 2048 };

static const struct scheme {
    const char *name;
    uint16_t port;
    bool web;
} schemes[] = {
    {"https", 443, true}, {"http", 80, true}, {"wss", 443, true}, {"ws", 80, true}, {"ssh", 22, false},
};

static bool is_ascii(const char *text)
{
    for (; *text; text++)
        if (*text & 0x80)
            return false;
    return true;
}

static int international_parse(const char *text, struct host *out, struct error *err)
{
    char *ascii = NULL;
    int result = idn2_to_ascii_8z(text, &ascii, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL);
    if (result != IDN2_OK)
        return error_set(err, "'%s' is not a host name: %s", text, idn2_strerror(result));
    bool valid = host_from_wire(ascii, strlen(ascii), out);
    idn2_free(ascii);
    return valid ? 0 : error_set(err, "'%s' is not a host name", text);
}

int host_parse(const char *text, struct host *out, struct error *err)
{
    if (!is_ascii(text))
        return international_parse(text, out, err);
    if (host_from_wire(text, strlen(text), out))
        return 0;
    if (strlen(text) > HOST_MAX_BYTES)
        return error_set(err, "a host name may have at most %d bytes", HOST_MAX_BYTES);
    if (text[0] == '.' && text[1])
        return error_set(err, "'%s' is not a host name; for every name below one, write *%s", text, text);
    if (strpbrk(text, ", "))
        return error_set(err, "'%s' is not a host name; a rule names one host", text);
    return error_set(err, "'%s' is not a host name or an address", text);
}

const char *host_registrable(const char *name)
{
    struct address address;
    return address_parse(name, &address) ? NULL : psl_registrable_domain(psl_builtin(), name);
}

/* Cuts a URL down to its host and port, in place. */
static char *authority_of(char *text, const struct scheme **scheme, struct error *err)
{
    char *mark = strstr(text, "://");
    if (!mark)
        return text;
    *mark = '\0';
    char *authority = mark + 3;
    authority[strcspn(authority, "/?#")] = '\0';
    if (strchr(authority, '@')) {
        error_format_set(err, "a rule cannot hold a user name or a password; write only the host");
        return NULL;
    }
    for (size_t i = 0; i < ARRAY_LENGTH(schemes); i++)
        if (strcasecmp(text, schemes[i].name) == 0)
            *scheme = &schemes[i];
    if (!*scheme && !strchr(authority, ':')) {
        error_format_set(err, "the port of %s:// is not known; write %s:PORT", text, authority);
        return NULL;
    }
    return authority;
}

/* Takes the port off `text`. The last colon of a bare IPv6 address is not a port's. */
static int take_port(char *text, struct pattern *out, struct error *err)
{
    char *colon = strrchr(text, ':');
    const char *host_end = strpbrk(text, "]/");
    if (!colon || (host_end ? colon < host_end : colon != strchr(text, ':')))
        return 0;
    *colon++ = '\0';

    int64_t port = 0;
    if (!str_equal(colon, "*") && !number_parse(colon, 1, UINT16_MAX, &port))
        return error_set(err, "'%s' is not a port; write a number from 1 to 65535, or *", colon);
    out->ports = port ? PORTS_ONE : PORTS_ALL;
    out->port = (uint16_t)port;
    return 0;
}

static int network_parse(char *text, char *slash, struct pattern *out, struct error *err)
{
    *slash++ = '\0';
    if (!address_parse(text, &out->network))
        return error_set(err,
                         "a rule names a host, not a path; to limit paths, write '%s = GET /%s' in [hosts]",
                         text, slash);
    int64_t bits, most = strchr(text, ':') ? 128 : 32;
    if (!number_parse(slash, 0, most, &bits))
        return error_set(err, "'/%s' is not a prefix length from 0 to %d", slash, (int)most);
    out->kind = PATTERN_NETWORK;
    out->prefix = (uint8_t)(bits + 128 - most);

    struct address written = out->network;
    for (unsigned bit = out->prefix; bit < 128; bit++)
        out->network.bytes[bit / 8] &= (uint8_t) ~(0x80U >> bit % 8);
    char network[PATTERN_TEXT_SIZE];
    if (!address_equal(&written, &out->network))
        return error_set(err, "%s/%s is not the start of its network; write %s, or the address alone", text,
                         slash, pattern_format(out, network));
    return 0;
}

static int name_parse(const char *text, enum verdict verdict, struct pattern *out, struct error *err)
{
    if (str_equal(text, "*"))
        return error_set(err, "no rule covers every host; `weir open` allows all for a time, and `ask = 0` "
                              "refuses all that no rule allows");
    const char *parent = str_after(text, "*.");
    if (strchr(parent ? parent : text, '*'))
        return error_set(err, "'%s': a wildcard can only be the first label, as in *.example.com", text);
    if (host_parse(parent ? parent : text, &out->name, err) < 0)
        return -1;

    if (host_is_address(&out->name, &out->network)) {
        out->kind = PATTERN_NETWORK;
        out->prefix = 128;
        out->name = (struct host){0};
        return parent ? error_set(err, "'%s': an address takes no wildcard", text) : 0;
    }
    out->kind = parent ? PATTERN_BELOW : PATTERN_NAME;
    if (parent && verdict != VERDICT_DENY && psl_is_public_suffix(psl_builtin(), out->name.text))
        return error_set(err,
                         "%s cannot be allowed: %s is a public suffix, under which anyone can get a name; "
                         "name the hosts, or a domain below it",
                         text, out->name.text);
    return 0;
}

static int spelling_parse(const char *text, enum verdict verdict, struct pattern *out, uint16_t *usual_port,
                          struct error *err)
{
    if (strlen(text) > SPELLING_MAX_BYTES)
        return error_set(err, "a rule may have at most %d bytes", SPELLING_MAX_BYTES);
    *out = (struct pattern){0};
    AUTO_FREE char *copy = str_copy(text);
    const struct scheme *scheme = NULL;
    char *host = authority_of(str_trim(copy), &scheme, err);
    if (!host)
        return -1;
    if (str_ends_with(host, "/"))
        host[strlen(host) - 1] = '\0';
    if (take_port(host, out, err) < 0)
        return -1;

    *usual_port = scheme ? scheme->port : 443;
    if (scheme && !scheme->web && out->ports == PORTS_UNSTATED) {
        out->ports = PORTS_ONE;
        out->port = scheme->port;
    }
    char *slash = strchr(host, '/');
    return slash ? network_parse(host, slash, out, err) : name_parse(host, verdict, out, err);
}

int pattern_parse(const char *text, enum verdict verdict, struct pattern *out, struct error *err)
{
    uint16_t usual_port;
    return spelling_parse(text, verdict, out, &usual_port, err);
}

int target_parse(const char *text, struct target *out, struct error *err)
{
    struct pattern pattern;
    uint16_t usual_port;
    if (spelling_parse(text, VERDICT_DENY, &pattern, &usual_port, err) < 0)
        return -1;
    bool network = pattern.kind == PATTERN_NETWORK;
    if (pattern.kind == PATTERN_BELOW || pattern.ports == PORTS_ALL || (network && pattern.prefix < 128))
        return error_set(err, "'%s' covers many hosts or ports; name one", text);

    *out =
        (struct target){.host = pattern.name, .port = pattern.ports == PORTS_ONE ? pattern.port : usual_port};
    if (network)
        host_from_address(&pattern.network, &out->host);
    return 0;
}

static int requests_parse(const char *value, struct strings *out, struct error *err)
{
    AUTO_STRINGS struct strings items = {0};
    strings_split(&items, value, ",");
    for (size_t i = 0; i < items.count; i++) {
        char *request = request_pattern_parse(items.items[i], err);
        if (!request)
            return -1;
        strings_take(out, request);
    }
    return 0;
}

int rule_parse(const char *pattern, const char *value, struct rule *out, struct error *err)
{
    static const char *const words[] = {"allow", "deny", REQUEST_READ};

    *out = (struct rule){.verdict = strcasecmp(value, "deny") == 0 ? VERDICT_DENY : VERDICT_ALLOW};
    out->limited = request_is_listed_by(value);
    if (!out->limited && out->verdict == VERDICT_ALLOW && strcasecmp(value, "allow") != 0)
        return error_set(err,
                         "unknown value '%s'; did you mean '%s'? A host takes allow, read, deny, or requests "
                         "such as GET /v1/**",
                         value, str_nearest(value, words, ARRAY_LENGTH(words)));
    if (pattern_parse(pattern, out->verdict, &out->pattern, err) < 0 ||
        (out->limited && requests_parse(value, &out->requests, err) < 0)) {
        rule_clear(out);
        return -1;
    }
    return 0;
}
