/* The one adapter to http-parser. Distributions build it leniently, so what it accepts is checked again. */
#include <http_parser.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "weir/parse/http.h"

/* The parser gets each head whole, so each callback gets its text whole. */
static int on_target(http_parser *parser, const char *text, size_t length)
{
    struct http_head *head = parser->data;
    if (head->target)
        return -1;
    head->target = str_copy_n(text, length);
    return 0;
}

static int on_reason(http_parser *parser, const char *text, size_t length)
{
    struct http_head *head = parser->data;
    free(head->reason);
    head->reason = str_copy_n(text, length);
    return 0;
}

static int on_name(http_parser *parser, const char *text, size_t length)
{
    struct http_head *head = parser->data;
    if (head->header_count == HTTP_HEADERS_MAX)
        return -1;
    ARRAY_PUSH(head->headers, head->header_count)->name = str_copy_n(text, length);
    return 0;
}

/* A second piece of one value is a folded line, which is obsolete. */
static int on_value(http_parser *parser, const char *text, size_t length)
{
    struct http_head *head = parser->data;
    if (head->header_count == 0 || head->headers[head->header_count - 1].value)
        return -1;
    while (length > 0 && (text[length - 1] == ' ' || text[length - 1] == '\t'))
        length--;
    head->headers[head->header_count - 1].value = str_copy_n(text, length);
    return 0;
}

static int on_end(http_parser *parser)
{
    struct http_head *head = parser->data;
    head->status = parser->status_code;
    head->minor_version = parser->http_minor;
    http_parser_pause(parser, 1);
    return 0;
}

static const http_parser_settings callbacks = {
    .on_url = on_target,
    .on_status = on_reason,
    .on_header_field = on_name,
    .on_header_value = on_value,
    .on_headers_complete = on_end,
};

static size_t token_length(struct bytes text)
{
    size_t length = 0;
    while (length < text.length && http_is_token_byte(text.data[length]))
        length++;
    return length;
}

static int check_headers(const struct http_head *head, struct error *err)
{
    for (size_t i = 0; i < head->header_count; i++) {
        struct bytes name = bytes_of(head->headers[i].name);
        if (name.length == 0 || token_length(name) != name.length || !head->headers[i].value)
            return error_set(err, "a header's name is not valid");
    }
    return 0;
}

/* `prefix` is read first, in place of something that the caller has taken off the head. */
static int run_parser(enum http_parser_type type, const char *prefix, struct bytes text,
                      struct http_head *head, struct error *err)
{
    for (size_t i = 0; i < text.length; i++)
        if (text.data[i] == '\0' || (text.data[i] == '\r' && text.data[i + 1] != '\n'))
            return error_set(err, "its head holds a stray control character");

    http_parser parser;
    http_parser_init(&parser, type);
    parser.data = head;
    if (*prefix)
        http_parser_execute(&parser, &callbacks, prefix, strlen(prefix));
    http_parser_execute(&parser, &callbacks, (const char *)text.data, text.length);

    enum http_errno result = HTTP_PARSER_ERRNO(&parser);
    if (result == HPE_CB_header_field)
        return error_set(err, "it has more than %d headers", HTTP_HEADERS_MAX);
    if (result == HPE_CB_header_value)
        return error_set(err, "a header is folded over two lines");
    if (result != HPE_PAUSED)
        return error_set(err, "%s",
                         result == HPE_OK ? "its head is cut short" : http_errno_description(result));
    if (parser.http_major != 1)
        return error_set(err, "it is not HTTP/1");
    return check_headers(head, err);
}

/* Finds the head, which blank lines may precede. */
static enum parse find_head(struct bytes received, struct bytes *head, struct error *err)
{
    size_t limit = received.length < HTTP_HEAD_MAX_BYTES ? received.length : HTTP_HEAD_MAX_BYTES;
    const uint8_t *data = received.data;
    size_t start = 0;
    while (start < limit && (data[start] == '\r' || data[start] == '\n'))
        start++;
    for (size_t i = start + 1; i < limit; i++) {
        if (data[i] == '\n' && (data[i - 1] == '\n' || (data[i - 1] == '\r' && data[i - 2] == '\n'))) {
            *head = (struct bytes){data + start, i + 1 - start};
            return PARSE_DONE;
        }
    }
    if (received.length < HTTP_HEAD_MAX_BYTES)
        return PARSE_MORE;
    error_format_set(err, "its head is longer than %d bytes", HTTP_HEAD_MAX_BYTES);
    return PARSE_BAD;
}

static size_t count_headers(const struct http_head *head, const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < head->header_count; i++)
        count += strcasecmp(head->headers[i].name, name) == 0;
    return count;
}

static int read_framing(struct http_head *head, enum http_framing unstated, struct error *err)
{
    const char *coding = http_header(head, "Transfer-Encoding");
    const char *length = http_header(head, "Content-Length");
    if (count_headers(head, "Transfer-Encoding") + count_headers(head, "Content-Length") > 1)
        return error_set(err, "it states its length in more than one way");
    if (coding && (strcasecmp(coding, "chunked") != 0 || head->minor_version == 0))
        return error_set(err, "its transfer coding is not plain HTTP/1.1 chunks");

    int64_t bytes = 0;
    if (length &&
        (length[strspn(length, "0123456789")] != '\0' || !number_parse(length, 0, INT64_MAX, &bytes)))
        return error_set(err, "its length is not a number");
    head->framing = coding ? HTTP_FRAMED_IN_CHUNKS : length ? HTTP_FRAMED_BY_LENGTH : unstated;
    head->body_length = (uint64_t)bytes;
    return 0;
}

static bool is_framing_header(const char *name)
{
    return http_names_alike(name, "Content-Length") || http_names_alike(name, "Transfer-Encoding");
}

/* The parser also takes any text after a star, which would extend a host's name that is put before it. */
static bool is_target(const char *target)
{
    return target && !strpbrk(target, "\t\f") && (target[0] != '*' || target[1] == '\0');
}

/* An intermediary drops the headers that Connection names, and the next reader then sees another request. */
static bool disowns_a_checked_header(const struct http_head *head)
{
    AUTO_STRINGS struct strings names = {0};
    for (size_t i = 0; i < head->header_count; i++)
        if (strcasecmp(head->headers[i].name, "Connection") == 0)
            strings_split(&names, head->headers[i].value, ", \t");
    for (size_t i = 0; i < names.count; i++)
        if (is_framing_header(names.items[i]) || http_names_alike(names.items[i], "Host"))
            return true;
    return false;
}

static bool misspells_a_framing_header(const struct http_head *head)
{
    for (size_t i = 0; i < head->header_count; i++)
        if (strchr(head->headers[i].name, '_') && is_framing_header(head->headers[i].name))
            return true;
    return false;
}

static int read_request(struct bytes text, struct http_head *head, struct error *err)
{
    /* http-parser accepts only the methods on its list, but HTTP allows any token as one. */
    size_t method_length = token_length(text);
    if (method_length == 0 || method_length > METHOD_MAX_BYTES || text.data[method_length] != ' ')
        return error_set(err, "its method is not valid");
    head->method = str_copy_n((const char *)text.data, method_length);
    if (strcasecmp(head->method, "CONNECT") == 0)
        return error_set(err, "CONNECT would reach another host; connect to that host directly");
    if (run_parser(HTTP_REQUEST, "GET", bytes_from(text, method_length), head, err) < 0)
        return -1;

    if (!is_target(head->target))
        return error_set(err, "its target is not valid");
    if (count_headers(head, "Host") > 1)
        return error_set(err, "it has more than one Host");
    if (disowns_a_checked_header(head) || misspells_a_framing_header(head))
        return error_set(err, "servers could disagree on its length or its host");
    return read_framing(head, HTTP_FRAMED_BY_LENGTH, err);
}

static int read_response(struct bytes text, const char *method, struct http_head *head, struct error *err)
{
    if (run_parser(HTTP_RESPONSE, "", text, head, err) < 0)
        return -1;
    if (head->status < HTTP_STATUS_CONTINUE)
        return error_set(err, "its status is not valid");
    bool bodiless = head->status < HTTP_STATUS_OK || head->status == HTTP_STATUS_NO_CONTENT ||
                    head->status == HTTP_STATUS_NOT_MODIFIED || str_equal(method, "HEAD") ||
                    (str_equal(method, "CONNECT") && head->status < HTTP_STATUS_MULTIPLE_CHOICES);
    return bodiless ? 0 : read_framing(head, HTTP_FRAMED_BY_CLOSE, err);
}

/* A request when `answered_method` is NULL. */
static enum parse parse_head(struct bytes received, const char *answered_method, struct http_head *out,
                             struct error *err)
{
    struct bytes text;
    enum parse found = find_head(received, &text, err);
    if (found != PARSE_DONE)
        return found;

    struct http_head head = {.wire_length = (size_t)(text.data - received.data) + text.length};
    if ((answered_method ? read_response(text, answered_method, &head, err)
                         : read_request(text, &head, err)) < 0) {
        http_head_release(&head);
        return PARSE_BAD;
    }
    *out = head;
    return PARSE_DONE;
}

enum parse http_request_parse(struct bytes received, struct http_head *out, struct error *err)
{
    return parse_head(received, NULL, out, err);
}

enum parse http_response_parse(struct bytes received, const char *method, struct http_head *out,
                               struct error *err)
{
    return parse_head(received, method, out, err);
}

void http_write_refusal(unsigned status, const char *sentence, struct buffer *out)
{
    AUTO_FREE char *line = text_escape(sentence);
    buffer_addf(out,
                "HTTP/1.1 %u %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %zu\r\n"
                "Connection: close\r\n\r\nweir: %s\n",
                status, http_status_str((enum http_status)status), strlen("weir: \n") + strlen(line), line);
}
