/* Any bytes as a query, and as a real server's answer to it. */
#include <stdlib.h>

#include "weir/parse/dns.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = {data, size};
    struct dns_query query, again;
    if (!dns_query_parse(input, &query))
        return 0;

    AUTO_BUFFER struct buffer answer = {0}, relayed = {0};
    dns_answer(&query, DNS_OK, &(struct address){{1}}, &answer);
    dns_answer_relayed(&query, input, query.datagram_limit, &relayed);
    /* Without its response flag, an answer is the same question. */
    answer.data[2] &= 0x7f;
    if (relayed.length > query.datagram_limit || !dns_query_parse(buffer_bytes(&answer), &again) ||
        again.named != query.named || (query.named && !str_equal(again.name.text, query.name.text)))
        abort();
    return 0;
}
