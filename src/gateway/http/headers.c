#include "headers.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { JAR_MAX_COOKIES = 100, COOKIE_MAX_BYTES = 4096 };

/* docs/reference/policy.md lists them too. */
static const char *const reading_headers[] = {
    "Accept",
    "Accept-Encoding",
    "Accept-Language",
    "Access-Control-Request-Headers",
    "Access-Control-Request-Method",
    "Cache-Control",
    "Connection",
    "Content-Encoding",
    "Content-Length",
    "Content-Type",
    "Cookie",
    "Git-Protocol",
    "Host",
    "If-Match",
    "If-Modified-Since",
    "If-None-Match",
    "If-Range",
    "If-Unmodified-Since",
    "Origin",
    "Pragma",
    "Range",
    "Transfer-Encoding",
    "User-Agent",
    "X-GitHub-Api-Version",
};

void headers_note_cookies(const struct http_head *response, struct strings *jar)
{
    for (size_t i = 0; i < response->header_count; i++) {
        const struct http_header *header = &response->headers[i];
        size_t length = strcspn(header->value, ";");
        if (strcasecmp(header->name, "Set-Cookie") != 0 || length > COOKIE_MAX_BYTES)
            continue;
        AUTO_FREE char *cookie = str_copy_n(header->value, length);
        strings_add_once(jar, str_trim(cookie));
        if (jar->count > JAR_MAX_COOKIES)
            strings_remove(jar, 0);
    }
}

void headers_keep_own_cookies(struct http_head *request, const struct strings *jar)
{
    AUTO_STRINGS struct strings sent = {0}, kept = {0};
    strings_split(&sent, http_header(request, "Cookie") ?: "", ";");
    for (size_t i = 0; i < sent.count; i++)
        if (strings_contain(jar, str_trim(sent.items[i])))
            strings_add_once(&kept, str_trim(sent.items[i]));
    AUTO_FREE char *joined = kept.count ? strings_join(&kept, "; ") : NULL;
    http_header_set(request, "Cookie", joined);
}

static bool serves_reading(const char *name)
{
    for (size_t i = 0; i < ARRAY_LENGTH(reading_headers); i++)
        if (strcasecmp(name, reading_headers[i]) == 0)
            return true;
    return false;
}

void headers_keep_for_reading(struct http_head *request, const struct strings *jar)
{
    size_t kept = 0;
    for (size_t i = 0; i < request->header_count; i++) {
        struct http_header header = request->headers[i];
        if (serves_reading(header.name)) {
            request->headers[kept++] = header;
        } else {
            free(header.name);
            free(header.value);
        }
    }
    request->header_count = kept;
    headers_keep_own_cookies(request, jar);
}
