#include "supply.h"

#include <event2/event.h>
#include <stdlib.h>

#include "network.h"
#include "weir/agent.h"

/* The agent causes reads, which may prompt the user or spend a token. These keep it from causing many. */
enum { FAILURE_PAUSE_SECONDS = 2, REJECTION_PAUSE_MS = 30 * 1000, READER_EXIT_MS = 15 * 1000 };

struct supply {
    struct session *session;
    char *gate, *source;
    uint64_t refresh;

    char *secret;    /* the last one given to the gateway */
    int64_t expires; /* Unix milliseconds, or 0 */
    uint64_t stamp;
    bool rejected, failed;
    int64_t rejected_at;

    struct event *start; /* pending while a read waits to begin */
    struct channel *reader;
    struct process process;
};

void supply_set(struct supply *supply, const char *secret)
{
    secret_wipe(&supply->secret);
    supply->secret = str_copy(secret);
    supply->expires = supply->refresh ? clock_unix_ms() + (int64_t)supply->refresh * 1000 : 0;
    supply->rejected = supply->failed = false;
    network_set_secret(supply->session, supply->gate, secret);
}

static void fail(struct supply *supply, const struct error *why)
{
    if (!supply->failed)
        session_tell(supply->session, "gate %s has no secret: %s", supply->gate, why->message);
    supply_set(supply, NULL);
    supply->failed = true;
}

static void close_reader(struct supply *supply)
{
    channel_close(TAKE(supply->reader));
    process_finish(&supply->process, READER_EXIT_MS);
}

static void on_message(void *owner, struct message *message)
{
    struct supply *supply = owner;
    struct error err;
    close_reader(supply);
    if (message_check(message, &err) < 0) {
        fail(supply, &err);
        return;
    }
    supply_set(supply, doc_string(message->body, "value", NULL));
    supply->expires = doc_int(message->body, "expires", 0) ?: supply->expires;
}

static void on_closed(void *owner, UNUSED const struct error *why)
{
    close_reader(owner);
    fail(owner, &(struct error){.message = "its reader ended without an answer"});
}

static void start_reading(UNUSED evutil_socket_t fd, UNUSED short what, void *owner)
{
    static const struct channel_handlers handlers = {.message = on_message, .closed = on_closed};
    struct supply *supply = owner;
    struct error err;
    supply->stamp = secret_stamp(supply->source);
    int socket = helper_spawn("secret", HELPER_USER_ENVIRONMENT, &supply->process, &err);
    if (socket < 0) {
        fail(supply, &err);
        return;
    }
    AUTO_DOC struct doc *request = doc_message("read");
    doc_set_string(request, "source", supply->source);
    doc_set_string(request, "directory", supply->session->record.project.root);
    doc_set_string(request, "rejected", supply->rejected ? supply->secret : NULL);
    supply->reader = channel_open(supply->session->loop, socket, &handlers, supply);
    channel_send_doc(supply->reader, request, NULL);
}

bool supply_ready(struct supply *supply)
{
    if (supply->reader || evtimer_pending(supply->start, NULL))
        return false;
    bool expired = supply->expires && supply->expires <= clock_unix_ms();
    if (supply->secret && !supply->rejected && !expired && supply->stamp == secret_stamp(supply->source))
        return true;
    evtimer_add(supply->start, &(struct timeval){.tv_sec = supply->failed ? FAILURE_PAUSE_SECONDS : 0});
    return false;
}

void supply_rejected(struct supply *supply)
{
    int64_t now = clock_steady_ms();
    if (supply->rejected_at && now - supply->rejected_at < REJECTION_PAUSE_MS)
        return;
    supply->rejected = true;
    supply->rejected_at = now;
}

struct supply *supply_new(struct session *session, const char *gate, const char *source, uint64_t refresh)
{
    struct supply *supply = NEW(struct supply);
    *supply = (struct supply){session, str_copy(gate), str_copy(source), refresh};
    supply->start = evtimer_new(session->loop, start_reading, supply);
    return supply;
}

const char *supply_gate(const struct supply *supply)
{
    return supply->gate;
}

void supply_free(struct supply *supply)
{
    channel_close(supply->reader);
    /* A login's reader may be renewing a single-use token, and is left to finish. */
    if (!str_starts_with(supply->source, "login:"))
        process_finish(&supply->process, 0);
    event_free(supply->start);
    secret_wipe(&supply->secret);
    secret_wipe(&supply->source);
    free(supply->gate);
    free(supply);
}
