/* The far end of a bridge or of a microVM's link. Each line is a message; a tab ends its JSON, and the rest
 * is its payload. The first byte says whether descriptors may be carried. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "weir/channel/streams.h"
#include "weir/proto/vm.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum { MOST = 8 };

static void add_frame(struct buffer *out, char *line)
{
    struct error err;
    AUTO_DOC struct doc *json = doc_parse(bytes_of(strsep(&line, "\t")), &err);
    struct bytes payload = bytes_of(line ?: "");
    if (json && frame_write(json, payload.length, 0, out, &err) == 0)
        buffer_add(out, payload.data, payload.length);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int pair[2];
    AUTO_FD int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    AUTO(streams_release) struct streams streams = {-1, null, MOST, .carry_descriptors = size && data[0] & 1};
    if (socket_pair(pair, &(struct error){0}) < 0)
        abort();
    AUTO_FD int ours UNUSED = pair[0];
    streams_join(&streams, 0, pair[1], STREAM_BOTH_WAYS);
    AUTO_FREE char *text = str_copy_n((const char *)data, size);
    for (char *rest = text; rest;) {
        add_frame(&streams.received, strsep(&rest, "\n"));
        for (struct message message; streams_receive(&streams, &vm_messages, &message);)
            message_release(&message);
        streams_turn(&streams, NULL, 0, 0);
        if (streams.count > (streams.carry_descriptors ? MOST : 1))
            abort();
    }
    buffer_add(&streams.received, data, size);
    streams_receive(&streams, NULL, NULL);
    return 0;
}
