#include "secret_source.h"

#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>

#include "../network/network.h"
#include "weir/agent.h"

/* The agent causes reads, which may prompt the user or spend a token. These keep it from causing many. */
enum { FAILURE_PAUSE_SECONDS = 2, REJECTION_PAUSE_MS = 30 * 1000 };
enum { SHORTEST_WAIT_MS = 5 * 1000, LONGEST_WAIT_MS = 2 * 60 * 1000 };

/* A helper that is reading a secret, so that a slow source holds up nothing else. */
struct reading {
    struct channel *channel; /* NULL when there is none */
    struct process process;
};

static struct call *start_reading(struct session *session, const struct secret_request *request,
                                  struct reading *out, call_done *done, void *owner, struct error *err)
{
    static const struct channel_handlers handlers = {0};
    int socket = helper_spawn("secret", HELPER_USER_ENVIRONMENT, &out->process, err);
    if (socket < 0)
        return NULL;
    out->channel = channel_open(session->loop, socket, &handlers, NULL);
    return channel_call(out->channel, MESSAGE_OF(secret_order_read, request), -1, done, owner);
}

static void end_reading(struct session *session, struct reading *reading)
{
    session_reap(session, &reading->process);
    channel_close(TAKE(reading->channel));
}

int secret_await(struct session *session, const char *spelling, const char *progress, struct secret *out,
                 struct error *err)
{
    const struct secret_request request = {spelling, session->record.project.root};
    AUTO_AWAITED struct awaited read = {0};
    struct reading reading = {0};
    struct call *call = start_reading(session, &request, &reading, awaited_done, &read, err);
    session_progress(session, progress);
    int result = call ? call_await(session->loop, call, &read, &session->over, err) : -1;
    session_progress(session, NULL);
    end_reading(session, &reading);
    if (result == 0)
        COPY(secret, BODY(&read.reply, secret_order_read_reply), out);
    return result;
}

struct secret_source {
    struct session *session;
    char *gate;
    char *spelling; /* as secret_read() takes it */
    uint64_t refresh;

    char *secret;    /* the last one given to the gateway */
    int64_t expires; /* Unix milliseconds, or 0 */
    uint64_t stamp;
    bool rejected, failed;
    int64_t rejected_at;

    struct event *start; /* pending while a read waits to begin */
    struct reading reading;
    void (*renewed)(struct session *session); /* NULL for a gate's */
};

void secret_source_set(struct secret_source *source, const char *secret)
{
    secret_wipe(&source->secret);
    source->secret = str_copy(secret);
    source->expires = source->refresh ? clock_unix_ms() + (int64_t)source->refresh * 1000 : 0;
    source->rejected = source->failed = false;
    network_set_secret(source->session, source->gate, secret);
    source->session->gates_changed = true;
    session_follow_up(source->session);
}

static void fail(struct secret_source *source, const struct error *why)
{
    if (!source->failed)
        session_tell(source->session, "gate %s has no secret: %s", source->gate, why->message);
    secret_source_set(source, NULL);
    source->failed = true;
}

/* A timer does not count a suspend, so it is never set far ahead. */
static void keep_fresh(struct secret_source *source, const struct secret *secret, const struct error *failure)
{
    int64_t due_in = secret && secret->expires ? secret->expires - clock_unix_ms() : LONGEST_WAIT_MS;
    if (failure && !source->failed)
        session_tell(source->session, "%s", failure->message);
    source->failed = failure;
    if (secret && !str_equal(source->secret, secret->value)) {
        secret_wipe(&source->secret);
        source->secret = str_copy(secret->value);
        source->renewed(source->session);
    }
    timer_start(source->start, due_in > LONGEST_WAIT_MS    ? LONGEST_WAIT_MS
                               : due_in < SHORTEST_WAIT_MS ? SHORTEST_WAIT_MS
                                                           : due_in);
}

void secret_source_keep_fresh(struct secret_source *source, const struct secret *known,
                              void (*renewed)(struct session *session))
{
    source->renewed = renewed;
    source->secret = str_copy(known->value);
    keep_fresh(source, known, NULL);
}

static void on_read(void *owner, struct message *reply, const struct error *failure)
{
    struct secret_source *source = owner;
    end_reading(source->session, &source->reading);
    if (source->session->phase == PHASE_ENDING)
        return;
    if (source->renewed) {
        keep_fresh(source, reply ? BODY(reply, secret_order_read_reply) : NULL, failure);
        return;
    }
    if (failure) {
        fail(source, failure->code == EPIPE ? &(struct error){.message = "its reader ended without an answer"}
                                            : failure);
        return;
    }
    const struct secret *secret = BODY(reply, secret_order_read_reply);
    secret_source_set(source, secret->value);
    source->expires = secret->expires ?: source->expires;
}

static void on_due(UNUSED evutil_socket_t fd, UNUSED short what, void *owner)
{
    struct secret_source *source = owner;
    const struct secret_request request = {source->spelling, source->session->record.project.root,
                                           source->rejected ? source->secret : NULL};
    struct error err;
    source->stamp = secret_stamp(source->spelling);
    if (!start_reading(source->session, &request, &source->reading, on_read, source, &err))
        fail(source, &err);
}

const char *secret_source_value(const struct secret_source *source)
{
    return source->secret;
}

bool secret_source_is_reading(const struct secret_source *source)
{
    return source->reading.channel || evtimer_pending(source->start, NULL);
}

void secret_source_tend(struct secret_source *source)
{
    if (!source->failed || source->stamp != secret_stamp(source->spelling))
        secret_source_ready(source);
}

bool secret_source_ready(struct secret_source *source)
{
    if (secret_source_is_reading(source))
        return false;
    bool expired = source->expires && source->expires <= clock_unix_ms();
    if (source->secret && !source->rejected && !expired && source->stamp == secret_stamp(source->spelling))
        return true;
    evtimer_add(source->start, &(struct timeval){.tv_sec = source->failed ? FAILURE_PAUSE_SECONDS : 0});
    return false;
}

void secret_source_rejected(struct secret_source *source)
{
    int64_t now = clock_steady_ms();
    if (source->rejected_at && now - source->rejected_at < REJECTION_PAUSE_MS)
        return;
    source->rejected = true;
    source->rejected_at = now;
}

struct secret_source *secret_source_new(struct session *session, const char *gate, const char *spelling,
                                        uint64_t refresh)
{
    struct secret_source *source = NEW(struct secret_source);
    *source = (struct secret_source){session, str_copy(gate), str_copy(spelling), refresh};
    source->start = evtimer_new(session->loop, on_due, source);
    return source;
}

void secret_source_free(struct secret_source *source)
{
    /* A login's reader may be renewing a single-use token, and is left to finish. */
    if (str_starts_with(source->spelling, "login:"))
        source->reading.process = (struct process){0};
    process_signal(&source->reading.process, SIGKILL);
    end_reading(source->session, &source->reading);
    event_free(source->start);
    secret_wipe(&source->secret);
    secret_wipe(&source->spelling);
    free(source->gate);
    free(source);
}
