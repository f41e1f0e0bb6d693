#include "transport.h"
#include "weir/service.h"

#include <stdlib.h>

struct client_watch {
    const struct watch_handlers *handlers;
    void *owner;
    struct channel *channel;
    struct service_watch *served_here; /* NULL when the service is far away */
};

static void on_message(void *owner, struct message *message)
{
    const struct client_watch *watch = owner;
    struct error err;
    if (message_failure(message, &err) < 0)
        watch->handlers->lost(watch->owner, &err);
    else
        watch->handlers->hear(watch->owner, message);
}

static void on_closed(void *owner, const struct error *why)
{
    const struct client_watch *watch = owner;
    watch->handlers->lost(
        watch->owner, why ?: &(struct error){.message = "the service has ended; its sessions keep running"});
}

static int serve_here(struct event_base *loop, struct service_watch **out, struct error *err)
{
    int pair[2];
    if (socket_pair(pair, err) < 0)
        return -1;
    AUTO_FD int ours = pair[0];
    *out = service_watch_open(loop, pair[1], err);
    return *out ? fd_take(&ours) : -1;
}

struct client_watch *client_watch_open(struct event_base *loop, const struct watch_handlers *handlers,
                                       void *owner, struct error *err)
{
    static const struct channel_handlers channel_handlers = {on_message, on_closed,
                                                             .protocol = &service_reports};
    struct service_watch *here = NULL;
    int socket =
        client_is_remote() ? transport_open(MESSAGE(service_watch), err) : serve_here(loop, &here, err);
    if (socket < 0)
        return NULL;
    struct client_watch *watch = NEW(struct client_watch);
    *watch =
        (struct client_watch){handlers, owner, channel_open(loop, socket, &channel_handlers, watch), here};
    client_watch_project(watch, NULL);
    return watch;
}

void client_watch_project(struct client_watch *watch, const char *root)
{
    channel_send(watch->channel, MESSAGE(service_watch, root));
}

void client_watch_close(struct client_watch *watch)
{
    if (!watch)
        return;
    channel_close(watch->channel);
    service_watch_close(watch->served_here);
    free(watch);
}

void client_event(const struct session_event *report, struct message *out)
{
    *out = (struct message){.body = doc_copy(report->event)};
    message_decode(out, &log_events, NULL, &(struct error){0});
}
