#include "weir/parse/url_secrets.h"

#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

enum { TOKEN_MIN_BYTES = 12, WORD_MAX_BYTES = 24 };

/* Some services put the token in the path: after /t/, or as a long run of letters and digits. */
bool url_path_may_hold_token(const char *path)
{
    if (path[strspn(path, LETTERS DIGITS "-._/+@")] || strstr(path, "/t/"))
        return true;
    AUTO_STRINGS struct strings segments = {0};
    strings_split(&segments, path, "/");
    for (size_t i = 0; i < segments.count; i++) {
        const char *segment = segments.items[i];
        if (strlen(segment) > WORD_MAX_BYTES ||
            (strlen(segment) >= TOKEN_MIN_BYTES && strpbrk(segment, DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ")))
            return true;
    }
    return false;
}

/* A password may hold a raw slash, and must not then pass for a host or a path. But "/@" after a host, with
 * or without its port, starts an npm scope. */
const char *url_after_credentials(const char *authority)
{
    const char *host = authority, *scope = strstr(authority, "/@");
    for (const char *at = authority; (at = strchr(at, '@')); at++) {
        const char *colon = host + strcspn(host, ":/");
        bool plain_host = *colon == '/' || (*colon == ':' && colon[1 + strspn(colon + 1, DIGITS)] == '/');
        if (!scope || at != scope + 1 || !plain_host)
            host = at + 1;
    }
    return host;
}

const char *url_find(const char *text)
{
    const char *plain = strstr(text, "http://"), *secure = strstr(text, "https://");
    return plain && (!secure || plain < secure) ? plain : secure;
}

char *urls_without_secrets(const char *text)
{
    struct buffer out = {0};
    for (const char *start; (start = url_find(text));) {
        AUTO_FREE char *url = str_copy_n(start, strcspn(start, " \t\r\"'<>"));
        const char *authority = strchr(url, ':') + strlen("://"), *host = url_after_credentials(authority);
        size_t length = strcspn(host, "/?#");
        buffer_addf(&out, "%.*s%.*s%.*s%s", (int)(start - text), text, (int)(authority - url), url,
                    (int)length, host, url_path_may_hold_token(host + length) ? "/" : host + length);
        text = start + strlen(url);
    }
    buffer_add_text(&out, text);
    return buffer_take(&out);
}
