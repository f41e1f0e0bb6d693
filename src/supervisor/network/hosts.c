/* The table of hosts, and the list of connections, that clients see. */
#include <stdlib.h>
#include <string.h>

#include "state.h"

enum {
    /* Past this, a new row replaces the idle one that was used longest ago, a refused one first. */
    HOST_ROWS_MAX = 500,
};

static void free_row(struct network_host *row)
{
    free(row->by);
    free(row->rule);
    free(row->reason);
    free(row);
}

static bool goes_sooner(const struct network_host *a, const struct network_host *b)
{
    bool a_allowed = a->verdict == VERDICT_ALLOW, b_allowed = b->verdict == VERDICT_ALLOW;
    return a_allowed != b_allowed ? b_allowed : a->last < b->last;
}

static bool drop_idle_row(struct network *network)
{
    size_t chosen = network->row_count;
    for (size_t i = 0; i < network->row_count; i++)
        if (network->rows[i]->open == 0 &&
            (chosen == network->row_count || goes_sooner(network->rows[i], network->rows[chosen])))
            chosen = i;
    if (chosen == network->row_count)
        return false;
    free_row(network->rows[chosen]);
    network->row_count--;
    memmove(&network->rows[chosen], &network->rows[chosen + 1],
            (network->row_count - chosen) * sizeof(struct network_host *));
    return true;
}

struct network_host *hosts_row(struct network *network, const struct target *target)
{
    for (size_t i = 0; i < network->row_count; i++)
        if (target_equal(&network->rows[i]->target, target))
            return network->rows[i];

    while (network->row_count >= HOST_ROWS_MAX && drop_idle_row(network))
        continue;
    struct network_host *row = NEW(struct network_host);
    row->target = *target;
    *ARRAY_PUSH(network->rows, network->row_count) = row;
    return row;
}

void hosts_release(struct network *network)
{
    for (size_t i = 0; i < network->row_count; i++)
        free_row(network->rows[i]);
    free(network->rows);
}

static struct network_host copy_row(const struct network_host *row)
{
    struct network_host copy = *row;
    copy.by = str_copy(row->by);
    copy.rule = str_copy(row->rule);
    copy.reason = str_copy(row->reason);
    return copy;
}

static struct network_connection describe_connection(const struct connection *connection)
{
    enum { PATH_SHOWN_BYTES = 200 };
    return (struct network_connection){
        .kind = connection->kind,
        .target = connection->target,
        .held = connection_is_held(connection),
        .inspected = connection->inspect,
        .request = connection->method
                       ? str_format("%s %.*s", connection->method, PATH_SHOWN_BYTES, connection->path)
                       : NULL,
        .command = str_copy(connection->command),
        .opened = connection->opened,
        .sent = connection->sent,
        .received = connection->received,
    };
}

void hosts_report(const struct network *network, struct network_report *out)
{
    for (size_t i = 0; i < network->row_count && i < HOST_ROWS_MAX; i++)
        *ARRAY_PUSH(out->hosts, out->host_count) = copy_row(network->rows[i]);
    for (size_t slot = 0; slot < network->slots_used && out->connection_count < HOST_ROWS_MAX; slot++)
        if (network->connections[slot] && !network->connections[slot]->ended)
            *ARRAY_PUSH(out->connections, out->connection_count) =
                describe_connection(network->connections[slot]);
}
