#include "meter.h"

#include <stdlib.h>

enum {
    TRAFFIC_MS = 500,
    /* Closes are told in batches, so that recording one does not hold up the connection that follows it. */
    CLOSES_MS = 20,
    CLOSES_MAX = 16,
    OVERFLOW_MS = 1000, /* between two reports of refusals at the limit */
};

struct meter {
    struct gateway *gateway;
    struct event *traffic_due, *closes_due, *overflow_due;
    struct connection_totals closed[CLOSES_MAX];
    size_t closed_count;
    uint64_t overflow; /* connections refused since the last report */
};

/* What left the session, and what entered it. weir's own refusals are neither, and HTTP/2 counts in its
 * lanes. */
static struct connection_totals totals_of(const struct connection *connection)
{
    if (connection->phase == PHASE_CLIENT_HTTP2)
        return (struct connection_totals){connection->id};
    uint64_t up = connection->server.written,
             down = up > 0 || !connection->reason ? connection->client.written : 0;
    bool inward = connection->kind == GATEWAY_PUBLISHED;
    return (struct connection_totals){connection->id, inward ? down : up, inward ? up : down};
}

static bool has_unreported_traffic(const struct connection *connection)
{
    return connection->known &&
           connection->client.written + connection->server.written != connection->reported;
}

static void on_traffic_due(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
    struct gateway *gateway = context;
    AUTO_FREE struct connection_totals *totals = NULL;
    size_t count = 0;
    for (size_t slot = 0; slot < gateway->slots_used; slot++) {
        struct connection *connection = gateway->connections[slot];
        if (connection && has_unreported_traffic(connection)) {
            *ARRAY_PUSH(totals, count) = totals_of(connection);
            connection->reported = connection->client.written + connection->server.written;
        }
    }
    if (count > 0)
        channel_send(gateway->supervisor, MESSAGE(report_traffic, totals, count));
}

void meter_upload(struct connection *connection)
{
    struct site *site = connection->site;
    uint64_t step = connection->gateway->upload_step;
    if (!site || connection->metered == connection->server.written)
        return;
    uint64_t before = site->sent;
    site->sent += connection->server.written - connection->metered;
    connection->metered = connection->server.written;
    if (step == 0 || before / step == site->sent / step)
        return;

    site->stopped = true;
    channel_send(connection->gateway->supervisor, MESSAGE(report_upload, site->host.text, site->sent));
}

void meter_traffic(const struct connection *connection)
{
    struct event *timer = connection->gateway->meter->traffic_due;
    if (has_unreported_traffic(connection) && !evtimer_pending(timer, NULL))
        timer_start(timer, TRAFFIC_MS);
}

static void tell_closes(struct meter *meter)
{
    if (meter->closed_count)
        channel_send(meter->gateway->supervisor, MESSAGE(report_closed, meter->closed, meter->closed_count));
    meter->closed_count = 0;
    evtimer_del(meter->closes_due);
}

static void on_closes_due(UNUSED evutil_socket_t fd, UNUSED short what, void *meter)
{
    tell_closes(meter);
}

void meter_close(const struct connection *connection)
{
    struct meter *meter = connection->gateway->meter;
    if (!connection->known)
        return;
    if (!meter->closed_count)
        timer_start(meter->closes_due, CLOSES_MS);
    meter->closed[meter->closed_count++] = totals_of(connection);
    /* The close of a held connection is reported at once, so that an answer is not spent on a client that has
     * left. */
    if (meter->closed_count == CLOSES_MAX || connection->held)
        tell_closes(meter);
}

bool meter_holds_slot(const struct meter *meter, size_t slot)
{
    for (size_t i = 0; i < meter->closed_count; i++)
        if ((size_t)(meter->closed[i].id % GATEWAY_MAX_CONNECTIONS) == slot)
            return true;
    return false;
}

static void on_overflow_due(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
    struct meter *meter = context;
    if (!meter->overflow)
        return;
    channel_send(meter->gateway->supervisor,
                 MESSAGE(report_overflow, meter->gateway->connection_limit, meter->overflow));
    meter->overflow = 0;
    timer_start(meter->overflow_due, OVERFLOW_MS);
}

void meter_overflow(struct meter *meter)
{
    meter->overflow++;
    if (!evtimer_pending(meter->overflow_due, NULL))
        on_overflow_due(-1, 0, meter);
}

struct meter *meter_new(struct gateway *gateway)
{
    struct meter *meter = NEW(struct meter);
    meter->gateway = gateway;
    meter->traffic_due = evtimer_new(gateway->loop, on_traffic_due, gateway);
    meter->closes_due = evtimer_new(gateway->loop, on_closes_due, meter);
    meter->overflow_due = evtimer_new(gateway->loop, on_overflow_due, meter);
    return meter;
}

void meter_free(struct meter *meter)
{
    tell_closes(meter);
    event_free(meter->traffic_due);
    event_free(meter->closes_due);
    event_free(meter->overflow_due);
    free(meter);
}
