/* Any bytes as init's reply, a plan, the table of host tools, and the head of a program. */
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "../../src/sandbox/packet.h"
#include "../../src/sandbox/rootfs/host_table.h"
#include "../../src/sandbox/rootfs/plan.h"
#include "../../src/sandbox/rootfs/program.h"
#include "weir/sys.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_as_reply(struct bytes bytes)
{
    int pair[2];
    struct error err;
    if (packet_pair(pair, &err) < 0)
        abort();
    AUTO_FD int ours = pair[0], theirs = pair[1];
    send(theirs, bytes.data, bytes.length, MSG_DONTWAIT);
    fd_close(&theirs);
    AUTO_PACKET struct packet reply = {0};
    packet_await(ours, 0, &reply, &err);
    if (!memchr(reply.record.text, '\0', sizeof reply.record.text))
        abort();
}

static void read_as_plan(const char *text)
{
    AUTO_STRINGS struct strings words = {0};
    strings_split(&words, text, "\n");
    AUTO(sandbox_plan_release) struct sandbox_plan plan = {0};
    struct error err;
    plan_decode(&words, &plan, &err);
    for (size_t i = 0; i < plan.mount_count; i++)
        if (plan.mounts[i].target[0] != '/' || strstr(plan.mounts[i].target, "/../"))
            abort();
}

static void read_as_table(const char *text)
{
    AUTO_STRINGS struct strings environment = {0};
    STRINGS_ADD(&environment, "A=/a", "B=..");
    AUTO(host_table_release) struct host_table table = {0};
    struct error err;
    if (host_table_parse(text, "/home/h", &environment, &table, &err) < 0)
        return;
    for (size_t i = 0; i < table.count; i++)
        if (table.entries[i].kind != HOST_VARIABLE && !plan_path_is_plain(table.entries[i].path))
            abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct bytes bytes = {data, size};
    AUTO_FREE char *text = str_copy_n((const char *)data, size);
    AUTO_NEEDS struct program_needs needs;
    program_needs_parse(bytes, &needs);
    read_as_reply(bytes);
    read_as_plan(text);
    read_as_table(text);
    return 0;
}
