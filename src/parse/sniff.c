#include "weir/parse/sniff.h"

#include <string.h>
#include <strings.h>

#include "reader.h"
#include "weir/parse/http.h"

enum {
    RECORD_FIRST_TYPE = 20,
    RECORD_ALERT = 21,
    RECORD_HANDSHAKE = 22,
    RECORD_LAST_TYPE = 23,
    VERSION_MAJOR = 3,
    VERSION_LAST_MINOR = 4,
    HANDSHAKE_CLIENT_HELLO = 1,
    HELLO_FIXED_BYTES = 2 + 32, /* version and random */
    EXTENSION_SERVER_NAME = 0,
    ALERT_FATAL = 2,
};

static enum sniffed classify_record(struct bytes received, bool web_port)
{
    if (web_port)
        return SNIFF_TLS;
    if (received.data[0] != RECORD_HANDSHAKE || (received.length > 1 && received.data[1] != VERSION_MAJOR))
        return SNIFF_OTHER;
    if (received.length < 3)
        return SNIFF_SILENT;
    return received.data[2] >= 1 && received.data[2] <= VERSION_LAST_MINOR ? SNIFF_TLS : SNIFF_OTHER;
}

static bool is_space(uint8_t byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

static enum sniffed classify_line(struct bytes line)
{
    static const char preface[] = "PRI * HTTP/2.0";
    if (line.length >= strlen(preface) && memcmp(line.data, preface, strlen(preface)) == 0)
        return SNIFF_HTTP2;
    for (size_t i = 0; i + strlen("HTTP/") <= line.length; i++)
        if (strncasecmp((const char *)line.data + i, "HTTP/", strlen("HTTP/")) == 0)
            return SNIFF_HTTP;
    return SNIFF_OTHER;
}

/* The first word of the current line. A NUL ends the line too. */
static struct bytes first_word(struct bytes text)
{
    size_t start = 0;
    while (start < text.length && text.data[start] != '\n' && is_space(text.data[start]))
        start++;
    size_t end = start;
    while (end < text.length && text.data[end] != '\0' && !is_space(text.data[end]))
        end++;
    return (struct bytes){text.data + start, end - start};
}

static enum sniffed classify_text(struct bytes text, bool web_port)
{
    size_t start = 0;
    while (start < text.length && is_space(text.data[start]))
        start++;
    size_t end = start;
    while (end < text.length && http_is_token_byte(text.data[end]))
        end++;
    if (end < text.length && !is_space(text.data[end]))
        return SNIFF_OTHER;

    /* A whole URL names a host, and some servers act on it with no version or no end of line. */
    struct bytes target = first_word(bytes_from(text, end));
    bool is_url = memmem(target.data, target.length, "://", strlen("://"));
    if (web_port && is_url)
        return SNIFF_HTTP;

    for (; end < text.length; end++) {
        if (text.data[end] == '\n')
            return classify_line((struct bytes){text.data + start, end - start});
        if (text.data[end] == '\0')
            return SNIFF_OTHER;
    }
    if (text.length < SNIFF_MAX_BYTES)
        return SNIFF_MAYBE_HTTP;
    return web_port || is_url || (target.length > 0 && target.data[0] == '/') ? SNIFF_HTTP : SNIFF_OTHER;
}

enum sniffed sniff_classify(struct bytes received, bool web_port)
{
    if (received.length == 0)
        return SNIFF_SILENT;
    if (received.data[0] >= RECORD_FIRST_TYPE && received.data[0] <= RECORD_LAST_TYPE)
        return classify_record(received, web_port);
    return classify_text(received, web_port);
}

/* A second name is refused, because servers differ on which of the two counts. */
static bool read_server_name(struct reader extension, struct host *out)
{
    struct reader list = reader_field(&extension, 2);
    uint32_t kind = reader_number(&list, 1);
    struct bytes name = reader_field(&list, 2).rest;
    return !list.failed && kind == 0 && list.rest.length == 0 && extension.rest.length == 0 &&
           out->text[0] == '\0' && name.length > 0 &&
           host_from_wire((const char *)name.data, name.length, out);
}

static bool read_hello(struct reader hello, struct host *out)
{
    reader_bytes(&hello, HELLO_FIXED_BYTES);
    reader_field(&hello, 1); /* session */
    reader_field(&hello, 2); /* ciphers */
    reader_field(&hello, 1); /* compression */
    if (hello.rest.length == 0)
        return !hello.failed;

    struct reader extensions = reader_field(&hello, 2);
    while (extensions.rest.length > 0) {
        uint32_t type = reader_number(&extensions, 2);
        struct reader extension = reader_field(&extensions, 2);
        if (type == EXTENSION_SERVER_NAME && !read_server_name(extension, out))
            return false;
    }
    return !extensions.failed && hello.rest.length == 0;
}

enum parse sniff_server_name(struct bytes received, struct host *out)
{
    AUTO_BUFFER struct buffer handshake = {0};
    struct reader records = {received};
    out->text[0] = '\0';
    while (records.rest.length > 0) {
        if (reader_number(&records, 1) != RECORD_HANDSHAKE)
            return PARSE_BAD;
        reader_bytes(&records, 2);
        struct bytes fragment = reader_field(&records, 2).rest;
        if (records.failed)
            break;
        if (fragment.length == 0)
            return PARSE_BAD;
        buffer_add(&handshake, fragment.data, fragment.length);

        struct reader message = {buffer_bytes(&handshake)};
        if (reader_number(&message, 1) != HANDSHAKE_CLIENT_HELLO)
            return PARSE_BAD;
        struct reader hello = reader_field(&message, 3);
        if (!hello.failed)
            return read_hello(hello, out) ? PARSE_DONE : PARSE_BAD;
    }
    return received.length < SNIFF_MAX_BYTES ? PARSE_MORE : PARSE_BAD;
}

void sniff_add_alert(struct buffer *out, enum tls_alert alert)
{
    const uint8_t record[] = {RECORD_ALERT, VERSION_MAJOR, 3, 0, 2, ALERT_FATAL, (uint8_t)alert};
    buffer_add(out, record, sizeof record);
}
