/* The DNS messages that the session's resolver reads and writes. */
#ifndef WEIR_PARSE_DNS_H
#define WEIR_PARSE_DNS_H

#include "weir/policy.h"

enum {
    DNS_PORT = 53,
    DNS_QUERY_MAX_BYTES = 4096,
    DNS_MESSAGE_MAX_BYTES = 65535,
    DNS_QUESTION_MAX_BYTES = 255 + 4,
};

enum dns_type {
    DNS_TYPE_A = 1,
    DNS_TYPE_PTR = 12,
    DNS_TYPE_AAAA = 28,
    DNS_TYPE_SVCB = 64,
    DNS_TYPE_HTTPS = 65,
    DNS_TYPE_FIRST_META = 128, /* zone transfers, ANY and the like */
    DNS_TYPE_LAST_META = 255,
};

enum dns_result { DNS_OK = 0, DNS_FAILURE = 2, DNS_NO_SUCH_NAME = 3, DNS_REFUSED = 5 };

struct dns_query {
    uint16_t id;
    uint16_t type;
    bool recursive;
    bool named; /* it asks about a host name, in the Internet class */
    struct host name;
    size_t datagram_limit; /* the longest answer that the asker takes over UDP */
    size_t question_length;
    uint8_t question[DNS_QUESTION_MAX_BYTES]; /* as sent: askers compare its letter case */
};

/* False for anything but one standard query. */
bool dns_query_parse(struct bytes message, struct dns_query *out);

/* Appends an answer, with one record if `address` is not NULL. */
void dns_answer(const struct dns_query *query, enum dns_result result, const struct address *address,
                struct buffer *out);

/* Appends a real server's answer to the same question as the answer to `query`. One that is longer than
 * `limit` is marked as truncated, so that the asker tries TCP. */
void dns_answer_relayed(const struct dns_query *query, struct bytes upstream, size_t limit,
                        struct buffer *out);

/* "A", "TXT", "TYPE4711". */
struct label dns_type_label(uint16_t type);

#endif
