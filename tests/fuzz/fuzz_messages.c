/* Any JSON as a message of every protocol, and as the reply to every call. What is accepted must read the
 * same after being written again. */
#include <stdlib.h>

#include "weir/proto/message.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_as(const struct doc *json, const struct protocol *protocol, const struct message_kind *reply)
{
    struct error err;
    AUTO_MESSAGE struct message first = {.body = doc_copy(json)};
    if (message_decode(&first, protocol, reply, &err) < 0 || !first.kind)
        return;
    AUTO_MESSAGE struct message second = {.body = message_encode(protocol, message_again(&first))};
    if (message_decode(&second, protocol, reply, &err) < 0 || second.kind != first.kind ||
        !shape_equal(first.kind->shape(), first.content, second.content))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_DOC struct doc *json = doc_parse((struct bytes){data, size}, &(struct error){0});
    for (const struct protocol *const *protocol = all_protocols; json && *protocol; protocol++) {
        read_as(json, *protocol, NULL);
        for (const struct message_kind *const *kind = (*protocol)->kinds; *kind; kind++)
            if ((*kind)->reply)
                read_as(json, NULL, (*kind)->reply);
    }
    return 0;
}
