#include "weir/parse/dns.h"

#include <stdio.h>
#include <string.h>

#include "reader.h"

enum {
    HEADER_BYTES = 12,
    LABEL_MAX_BYTES = 63,
    PLAIN_DATAGRAM_BYTES = 512,
    CLASS_INTERNET = 1,
    TYPE_OPT = 41,
    ANSWER_TTL_SECONDS = 300,
    POINTER_TO_QUESTION = 0xc000 | HEADER_BYTES,
};

enum {
    FLAG_RESPONSE = 0x8000,
    FLAG_OPCODE = 0x7800,
    FLAG_TRUNCATED = 0x0200,
    FLAG_RECURSION_DESIRED = 0x0100,
    FLAG_RECURSION_AVAILABLE = 0x0080,
};

/* Sets `named` only when the dotted text means what the labels do. */
static bool read_name(struct reader *reader, struct dns_query *query)
{
    char text[DNS_QUESTION_MAX_BYTES];
    size_t length = 0;
    bool faithful = true;
    for (;;) {
        struct bytes label = reader_field(reader, 1).rest;
        if (label.length == 0)
            break;
        if (label.length > LABEL_MAX_BYTES || length + label.length > HOST_MAX_BYTES)
            return false;
        faithful = faithful && !memchr(label.data, '.', label.length);
        memcpy(text + length, label.data, label.length);
        length += label.length;
        text[length++] = '.';
    }
    query->named = faithful && length > 0 && host_from_wire(text, length - 1, &query->name) &&
                   !host_is_address(&query->name, NULL);
    return !reader->failed;
}

static size_t read_datagram_limit(struct reader *reader)
{
    bool option = reader_number(reader, 1) == 0 && reader_number(reader, 2) == TYPE_OPT;
    size_t limit = option ? reader_number(reader, 2) : 0;
    return limit > PLAIN_DATAGRAM_BYTES ? limit : PLAIN_DATAGRAM_BYTES;
}

bool dns_query_parse(struct bytes message, struct dns_query *out)
{
    struct reader reader = {message};
    *out = (struct dns_query){.id = (uint16_t)reader_number(&reader, 2)};
    uint32_t flags = reader_number(&reader, 2);
    uint32_t questions = reader_number(&reader, 2);
    reader_bytes(&reader, 6);
    if (flags & (FLAG_RESPONSE | FLAG_OPCODE) || questions != 1 || !read_name(&reader, out))
        return false;

    out->recursive = flags & FLAG_RECURSION_DESIRED;
    out->type = (uint16_t)reader_number(&reader, 2);
    if (reader_number(&reader, 2) != CLASS_INTERNET)
        out->named = false;
    if (reader.failed)
        return false;

    out->question_length = message.length - reader.rest.length - HEADER_BYTES;
    memcpy(out->question, message.data + HEADER_BYTES, out->question_length);
    out->datagram_limit = read_datagram_limit(&reader);
    return true;
}

static void add_fields(struct buffer *out, const unsigned *fields, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_add(out, (uint8_t[]){(uint8_t)(fields[i] >> 8), (uint8_t)fields[i]}, 2);
}

static void add_head(const struct dns_query *query, unsigned flags, unsigned answers, struct buffer *out)
{
    flags |= FLAG_RESPONSE | FLAG_RECURSION_AVAILABLE | (query->recursive ? FLAG_RECURSION_DESIRED : 0);
    const unsigned header[] = {query->id, flags, 1, answers, 0, 0};
    add_fields(out, header, ARRAY_LENGTH(header));
    buffer_add(out, query->question, query->question_length);
}

void dns_answer(const struct dns_query *query, enum dns_result result, const struct address *address,
                struct buffer *out)
{
    add_head(query, result, address != NULL, out);
    if (!address)
        return;

    unsigned type = address_is_v4(address) ? DNS_TYPE_A : DNS_TYPE_AAAA;
    unsigned length = type == DNS_TYPE_A ? 4 : sizeof address->bytes;
    const unsigned record[] = {POINTER_TO_QUESTION, type, CLASS_INTERNET, 0, ANSWER_TTL_SECONDS, length};
    add_fields(out, record, ARRAY_LENGTH(record));
    buffer_add(out, address->bytes + sizeof address->bytes - length, length);
}

void dns_answer_relayed(const struct dns_query *query, struct bytes upstream, size_t limit,
                        struct buffer *out)
{
    size_t head = HEADER_BYTES + query->question_length;
    if (upstream.length < head) {
        add_head(query, DNS_FAILURE, 0, out);
    } else if (upstream.length > limit) {
        add_head(query, FLAG_TRUNCATED, 0, out);
    } else {
        add_fields(out, (const unsigned[]){query->id}, 1);
        buffer_add(out, upstream.data + 2, HEADER_BYTES - 2);
        buffer_add(out, query->question, query->question_length);
        buffer_add(out, upstream.data + head, upstream.length - head);
    }
}

struct label dns_type_label(uint16_t type)
{
    static const char *const names[] = {
        [1] = "A",    [2] = "NS",    [5] = "CNAME", [6] = "SOA",    [12] = "PTR",  [15] = "MX",
        [16] = "TXT", [28] = "AAAA", [33] = "SRV",  [44] = "SSHFP", [64] = "SVCB", [65] = "HTTPS",
    };
    struct label label;
    if (type < ARRAY_LENGTH(names) && names[type])
        snprintf(label.text, sizeof label.text, "%s", names[type]);
    else
        snprintf(label.text, sizeof label.text, "TYPE%u", type);
    return label;
}
