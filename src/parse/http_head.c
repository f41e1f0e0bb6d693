#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "reader.h"
#include "weir/base/base64.h"
#include "weir/parse/http.h"

void http_head_release(struct http_head *head)
{
    for (size_t i = 0; i < head->header_count; i++) {
        free(head->headers[i].name);
        free(head->headers[i].value);
    }
    free(head->headers);
    free(head->method);
    free(head->target);
    free(head->reason);
    *head = (struct http_head){0};
}

void http_head_write(const struct http_head *head, struct buffer *out)
{
    if (head->method)
        buffer_addf(out, "%s %s HTTP/1.%u\r\n", head->method, head->target, head->minor_version);
    else
        buffer_addf(out, "HTTP/1.%u %u %s\r\n", head->minor_version, head->status,
                    head->reason ? head->reason : "");
    for (size_t i = 0; i < head->header_count; i++) {
        buffer_add_text(out, head->headers[i].name);
        buffer_add_text(out, ": ");
        buffer_add_text(out, head->headers[i].value);
        buffer_add_text(out, "\r\n");
    }
    buffer_add_text(out, "\r\n");
}

const char *http_header(const struct http_head *head, const char *name)
{
    for (size_t i = 0; i < head->header_count; i++)
        if (strcasecmp(head->headers[i].name, name) == 0)
            return head->headers[i].value;
    return NULL;
}

void http_header_set(struct http_head *head, const char *name, const char *value)
{
    char *copy = str_copy(value);
    size_t kept = 0;
    for (size_t i = 0; i < head->header_count; i++) {
        struct http_header header = head->headers[i];
        if (strcasecmp(header.name, name) == 0) {
            free(header.value);
            header.value = TAKE(copy);
        }
        if (header.value)
            head->headers[kept++] = header;
        else
            free(header.name);
    }
    head->header_count = kept;
    if (copy)
        *ARRAY_PUSH(head->headers, head->header_count) = (struct http_header){str_copy(name), copy};
}

static int name_letter(char letter)
{
    return letter == '_' ? '-' : tolower((unsigned char)letter);
}

bool http_names_alike(const char *a, const char *b)
{
    for (; name_letter(*a) == name_letter(*b); a++, b++)
        if (*a == '\0')
            return true;
    return false;
}

bool http_is_token_byte(uint8_t byte)
{
    return byte > ' ' && byte < 0x7f && !strchr("\"(),/:;<=>?@[\\]{}", byte);
}

char *http_unescape(const char *text, size_t length)
{
    struct buffer plain = {0};
    for (size_t i = 0; i < length; i++) {
        int high = text[i] == '%' && i + 2 < length ? hex_digit((uint8_t)text[i + 1]) : -1;
        int low = high >= 0 ? hex_digit((uint8_t)text[i + 2]) : -1;
        buffer_add_char(&plain, (char)(low >= 0 ? high << 4 | low : text[i]));
        i += low >= 0 ? 2 : 0;
    }
    return buffer_take(&plain);
}

static bool authority_is(const char *authority, size_t length, const struct host *host)
{
    size_t name_length = length;
    while (name_length > 0 && authority[name_length - 1] >= '0' && authority[name_length - 1] <= '9')
        name_length--;
    name_length = name_length > 0 && authority[name_length - 1] == ':' ? name_length - 1 : length;

    bool bracketed = name_length > 2 && authority[0] == '[' && authority[name_length - 1] == ']';
    struct host named;
    return host_from_wire(authority + bracketed, bracketed ? name_length - 2 : name_length, &named) &&
           str_equal(named.text, host->text);
}

/* NULL unless the target is a whole URL. */
static const char *target_authority(const char *target)
{
    const char *separator = target[0] == '/' ? NULL : strstr(target, "://");
    return separator ? separator + strlen("://") : NULL;
}

bool http_request_is_for(const struct http_head *request, const struct host *host)
{
    const char *header = http_header(request, "Host");
    if (header && !authority_is(header, strlen(header), host))
        return false;
    const char *authority = target_authority(request->target);
    return !authority || authority_is(authority, strcspn(authority, "/?"), host);
}

void http_request_pin_host(struct http_head *request, const struct target *target, uint16_t usual_port)
{
    char authority[PATTERN_TEXT_SIZE];
    char *port = strrchr(target_format(target, authority), ':');
    const char *header = http_header(request, "Host");
    if (header && str_ends_with(header, port))
        return;
    if (target->port == usual_port)
        *port = '\0';
    http_header_set(request, "Host", authority);
}

const char *http_request_path(const struct http_head *request)
{
    const char *authority = target_authority(request->target);
    if (!authority)
        return request->target;
    const char *path = authority + strcspn(authority, "/?");
    return *path ? path : "/";
}

char *http_basic_credentials(const char *user_and_password)
{
    struct buffer value = {0};
    buffer_add_text(&value, "Basic ");
    base64_encode(bytes_of(user_and_password), &value);
    return buffer_take(&value);
}

void http_header_add(struct http_head *head, struct bytes name, struct bytes value)
{
    *ARRAY_PUSH(head->headers, head->header_count) = (struct http_header){
        str_copy_n((const char *)name.data, name.length), str_copy_n((const char *)value.data, value.length)};
}
