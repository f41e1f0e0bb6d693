/* Any bytes as   a plan, the table of host tools, and the head of a program. */
#include <stdlib.h>
#include <string.h>

#include "../../src/sandbox/rootfs/host_table.h"
#include "../../src/sandbox/rootfs/plan.h"
#include "../../src/sandbox/rootfs/program.h"
#include "weir/sys.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_as_plan(const char *text)
{
    struct error err;
    AUTO_DOC struct doc *json = doc_parse(bytes_of(text), &err);
    AUTO(sandbox_plan_release) struct sandbox_plan sent = {0}, plan = {0};
    if (!json || DECODE(sandbox_plan, json, &sent, &err) < 0 ||
        plan_take(&sent, bytes_of("abc"), &plan, &err) < 0)
        return;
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

    read_as_plan(text);
    read_as_table(text);
    return 0;
}
