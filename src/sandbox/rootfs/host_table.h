/* config/host-tools.table, which describes its own format. No I/O. */
#ifndef WEIR_SANDBOX_ROOTFS_HOST_TABLE_H
#define WEIR_SANDBOX_ROOTFS_HOST_TABLE_H

#include "weir/base.h"

enum { HOST_TABLE_MAX_BYTES = 64 << 10 };

enum host_kind { HOST_SYSTEM, HOST_TOOL, HOST_FILE, HOST_VARIABLE, HOST_SEED };

struct host_entry {
    enum host_kind kind;
    char *path;              /* absolute and plain; NULL for HOST_VARIABLE */
    char *variable;          /* to pass in; may be NULL */
    struct strings patterns; /* of a seed */
};

struct host_table {
    struct host_entry *entries;
    size_t count;
};

/* Appends the entries of `text`. `environment` holds NAME=VALUE. An error names the line. */
int host_table_parse(const char *text, const char *home, const struct strings *environment,
                     struct host_table *table, struct error *err);
void host_table_release(struct host_table *table);

#endif
