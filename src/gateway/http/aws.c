#include "aws.h"

#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#define ALGORITHM "AWS4-HMAC-SHA256"
#define CREDENTIAL ALGORITHM " Credential="
#define UNRESERVED ALPHANUMERIC "-._~"

enum { KEY_ID, KEY, TOKEN };
enum { SCOPE_REGION = 2, SCOPE_SERVICE, SCOPE_PARTS = 5 }; /* ID/DATE/REGION/SERVICE/aws4_request */

bool aws_is_signed_by(const char *authorization, const char *key_id)
{
    const char *rest = str_after(str_after(authorization, CREDENTIAL) ?: "", key_id);
    return rest && *rest == '/';
}

static char *hash_of(struct bytes data)
{
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256(data.data, data.length, digest);
    return bytes_hex((struct bytes){digest, sizeof digest});
}

static void add_escaped(struct buffer *out, const char *text, size_t length, const char *kept)
{
    for (size_t i = 0; i < length; i++)
        buffer_addf(out, strchr(kept, text[i]) ? "%c" : "%%%02X", (uint8_t)text[i]);
}

static void add_respelled(struct buffer *out, const char *text, size_t length)
{
    AUTO_FREE char *plain = http_unescape(text, length);
    add_escaped(out, plain, strlen(plain), UNRESERVED);
}

/* The parameters are sorted by name first, so until then a space stands for the equals sign. */
static void add_query(struct buffer *out, const char *query)
{
    AUTO_STRINGS struct strings given = {0}, sorted = {0};
    strings_split(&given, query, "&");
    for (size_t i = 0; i < given.count; i++) {
        struct buffer parameter = {0};
        size_t name = strcspn(given.items[i], "=");
        const char *value = given.items[i] + name + (given.items[i][name] == '=');
        add_respelled(&parameter, given.items[i], name);
        buffer_add_char(&parameter, ' ');
        add_respelled(&parameter, value, strlen(value));
        strings_take(&sorted, buffer_take(&parameter));
    }
    strings_sort(&sorted);
    for (size_t i = 0; i < sorted.count; i++) {
        *strchrnul(sorted.items[i], ' ') = '=';
        buffer_addf(out, "%s%s", i ? "&" : "", sorted.items[i]);
    }
}

static void choose_headers(const struct http_head *request, struct strings *names)
{
    for (size_t i = 0; i < request->header_count; i++) {
        AUTO_FREE char *name = str_copy(request->headers[i].name);
        str_lower(name);
        if (str_starts_with(name, "x-amz") || str_equal(name, "host") || str_equal(name, "content-type") ||
            str_equal(name, "content-md5"))
            strings_add_once(names, name);
    }
    strings_sort(names);
}

static void add_header(struct buffer *out, const struct http_head *request, const char *name)
{
    AUTO_STRINGS struct strings values = {0};
    for (size_t i = 0; i < request->header_count; i++) {
        AUTO_STRINGS struct strings words = {0};
        if (strcasecmp(request->headers[i].name, name) != 0)
            continue;
        strings_split(&words, request->headers[i].value, " \t");
        strings_take(&values, strings_join(&words, " "));
    }
    AUTO_FREE char *joined = strings_join(&values, ",");
    buffer_addf(out, "%s:%s\n", name, joined);
}

static char *canonical_hash(const struct http_head *request, bool for_s3, const struct strings *names,
                            const char *payload)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FREE char *signed_names = strings_join(names, ";");
    size_t path = strcspn(request->target, "?");
    buffer_addf(&text, "%s\n", request->method);
    add_escaped(&text, request->target, path, for_s3 ? UNRESERVED "/%" : UNRESERVED "/");
    buffer_add_char(&text, '\n');
    add_query(&text, request->target + path + (request->target[path] == '?'));
    buffer_add_char(&text, '\n');
    for (size_t i = 0; i < names->count; i++)
        add_header(&text, request, names->items[i]);
    buffer_addf(&text, "\n%s\n%s", signed_names, payload);
    return hash_of(buffer_bytes(&text));
}

/* Each of the texts is signed with the signature of the one before. */
static char *chain_of(const char *key, const char *const *texts)
{
    uint8_t digest[SHA256_DIGEST_LENGTH], previous[SHA256_DIGEST_LENGTH];
    AUTO_FREE char *first = str_format("AWS4%s", key);
    for (struct bytes with = bytes_of(first); *texts;
         texts++, with = (struct bytes){previous, sizeof previous}) {
        HMAC(EVP_sha256(), with.data, (int)with.length, (const uint8_t *)*texts, strlen(*texts), digest,
             NULL);
        memcpy(previous, digest, sizeof previous);
    }
    return bytes_hex((struct bytes){digest, sizeof digest});
}

static char *payload_hash(const struct http_head *request, const struct buffer *body, struct error *err)
{
    const char *stated = http_header(request, "X-Amz-Content-Sha256");
    if (stated && str_starts_with(stated, "STREAMING-AWS4"))
        error_format_set(
            err, "an upload whose chunks are signed cannot be signed again; turn payload signing off");
    else if (stated)
        return str_copy(stated);
    else if (body || (request->framing == HTTP_FRAMED_BY_LENGTH && !request->body_length))
        return hash_of(body ? buffer_bytes(body) : bytes_of(""));
    else
        error_format_set(err, "its body is too large to be signed again");
    return NULL;
}

int aws_sign(struct http_head *request, const char *secret, const struct buffer *body, struct mask *mask,
             struct error *err)
{
    AUTO_STRINGS struct strings keys = {0}, scope = {0}, names = {0};
    strings_split(&keys, secret, " ");
    strings_split(&scope, str_after(http_header(request, "Authorization") ?: "", CREDENTIAL) ?: "", "/,");
    if (keys.count <= KEY || scope.count < SCOPE_PARTS)
        return error_set(err, "it cannot be signed again");
    AUTO_FREE char *payload = payload_hash(request, body, err);
    if (!payload)
        return -1;

    struct label now, day;
    struct tm parts;
    gmtime_r(&(time_t){time(NULL)}, &parts);
    strftime(now.text, sizeof now.text, "%Y%m%dT%H%M%SZ", &parts);
    strftime(day.text, sizeof day.text, "%Y%m%d", &parts);
    http_header_set(request, "X-Amz-Date", now.text);
    http_header_set(request, "X-Amz-Security-Token", keys.items[TOKEN]);
    choose_headers(request, &names);

    const char *region = scope.items[SCOPE_REGION], *service = scope.items[SCOPE_SERVICE];
    AUTO_FREE char *hash = canonical_hash(request, str_equal(service, "s3"), &names, payload),
                   *place = str_format("%s/%s/%s/aws4_request", day.text, region, service),
                   *text = str_format(ALGORITHM "\n%s\n%s\n%s", now.text, place, hash);
    AUTO_FREE char *signature = chain_of(keys.items[KEY], (const char *[]){day.text, region, service,
                                                                           "aws4_request", text, NULL}),
                   *signed_names = strings_join(&names, ";"),
                   *value = str_format(CREDENTIAL "%s/%s, SignedHeaders=%s, Signature=%s", keys.items[KEY_ID],
                                       place, signed_names, signature);
    http_header_set(request, "Authorization", value);
    mask_add(mask, signature);
    return 0;
}
