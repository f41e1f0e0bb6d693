/* Asking supervisors: one, or many at once. */
#include "call.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>

/* A supervisor of release 0.1 holds its lock without listening while it starts and ends. */
enum { REDIAL_MS = 10 };

static int dial_in(const char *folder, const char *name, struct error *err)
{
    AUTO_FD int dir = dir_open(AT_FDCWD, folder, err);
    return dir < 0 ? -1 : socket_connect_at(dir, name, err);
}

int supervisor_dial(const struct record *record, struct error *err)
{
    AUTO_FREE char *name = record_socket_name(record);
    int socket = dial_in(record->socket_dir, name, err);
    if (socket < 0)
        socket = dial_in(record->dir, RECORD_SPARE_SOCKET, &(struct error){0});
    if (socket >= 0)
        return socket;
    if (!record_is_running(record))
        return error_coded(err, ESRCH, "%s is not running; `weir resume %s` starts it again", record->name,
                           record->name);
    err->code = EAGAIN;
    return error_wrap(err, "%s is still starting or ending, or its supervisor (process %d) cannot be reached",
                      record->name, record->pid);
}

void supervisor_wake(int socket)
{
    pid_t supervisor = socket_peer(socket);
    if (supervisor > 0 && process_is_stopped(supervisor))
        kill(supervisor, SIGCONT);
}

int supervisor_connect(const struct record *record, struct error *err)
{
    int64_t deadline = clock_steady_ms() + SUPERVISOR_TIMEOUT_MS;
    int socket;
    while ((socket = supervisor_dial(record, err)) < 0 && err->code != ESRCH && clock_ms_until(deadline))
        poll(NULL, 0, REDIAL_MS);
    if (socket >= 0)
        supervisor_wake(socket);
    return socket;
}

void supervisor_relay(const struct service_call *call, const struct message *message)
{
    if (message->kind == &session_says_notice)
        call_notice(call, BODY(message, session_says_notice)->text);
    else if (message->kind == &session_says_progress)
        call_say(call, MESSAGE_OF(service_says_progress, BODY(message, session_says_progress)));
}

/* A request that has to wait is no passing progress: a script should hear of it too. */
static void hear_of_wait(void *call, const struct message *message)
{
    if (message->kind == &session_says_progress)
        call_notice(call, BODY(message, session_says_progress)->text);
}

static int explain(struct error *err)
{
    if (err->code == EPIPE)
        return error_coded(err, ESRCH, "the session has ended");
    return err->code == ETIMEDOUT ? error_wrap(err, "asking the session") : -1;
}

int supervisor_exchange(const struct service_call *call, int socket, struct outgoing request,
                        struct message *reply, struct error *err)
{
    AUTO_MESSAGE struct message unwanted = {0};
    const struct interim interim = {&control_reports, hear_of_wait, (void *)call};
    return message_call(socket, for_call(request, 1), &interim, SUPERVISOR_TIMEOUT_MS, reply ?: &unwanted,
                        err) < 0
               ? explain(err)
               : 0;
}

int supervisor_ask(const struct service_call *call, const struct record *record, struct outgoing request,
                   struct message *reply, struct error *err)
{
    AUTO_FD int socket = supervisor_connect(record, err);
    return socket < 0 ? -1 : supervisor_exchange(call, socket, request, reply, err);
}

void running_records(const struct project *project, struct records *out)
{
    size_t kept = 0;
    records_list(project, RECORDS_LISTED, out, NULL);
    sessions_revive(out);
    for (size_t i = 0; i < out->count; i++) {
        if (record_is_running(&out->items[i]))
            out->items[kept++] = out->items[i];
        else
            record_release(&out->items[i]);
    }
    out->count = kept;
}

/* Many at once */

struct asking_many {
    const struct records *records;
    const struct round *round;
    struct pollfd *waits; /* one for each record; its descriptor is -1 until the request is sent */
    bool *settled;
    size_t unsettled;
    int64_t deadline;
};

static void settle(struct asking_many *many, size_t index, struct message *reply, const struct error *failure)
{
    const struct round *round = many->round;
    fd_close(&many->waits[index].fd);
    many->settled[index] = true;
    bool enough = round->hear && round->hear(round->owner, index, reply, failure);
    many->unsettled = enough ? 0 : many->unsettled - 1;
}

static void send_request(struct asking_many *many, size_t index)
{
    struct error err;
    int socket = many->waits[index].fd = supervisor_dial(&many->records->items[index], &err);
    if (socket < 0) {
        if (err.code == ESRCH || !many->round->wakes || !clock_ms_until(many->deadline))
            settle(many, index, NULL, &err);
        return;
    }
    if (many->round->wakes)
        supervisor_wake(socket);
    else if (process_is_stopped(socket_peer(socket)))
        settle(many, index, NULL, &(struct error){ETIMEDOUT, "a signal has stopped its supervisor"});
    /* Should this fail, so does the reading, which then knows why. */
    if (!many->settled[index])
        message_send(socket, many->round->request, &err);
}

static void read_reply(struct asking_many *many, size_t index)
{
    struct error err;
    AUTO_MESSAGE struct message reply = {0};
    int state = message_await(many->waits[index].fd, many->round->request.kind, NULL,
                              clock_ms_until(many->deadline), &reply, &err);
    if (state < 0)
        explain(&err);
    if (state != 0)
        settle(many, index, state > 0 ? &reply : NULL, state > 0 ? NULL : &err);
}

void supervisors_ask(const struct records *records, const struct round *round)
{
    size_t count = records->count;
    AUTO_FREE struct pollfd *waits = mem_zeroed(count + 1, sizeof *waits);
    AUTO_FREE bool *settled = mem_zeroed(count + 1, sizeof *settled);
    struct asking_many many = {records, round, waits, settled, count, clock_steady_ms() + round->timeout_ms};
    for (size_t i = 0; i < count; i++)
        waits[i] = (struct pollfd){-1, POLLIN};

    while (many.unsettled) {
        bool redial = false;
        for (size_t i = 0; i < count && many.unsettled; i++) {
            if (!settled[i] && waits[i].fd < 0)
                send_request(&many, i);
            redial |= !settled[i] && waits[i].fd < 0;
        }
        if (many.unsettled)
            poll(waits, count, redial ? REDIAL_MS : clock_ms_until(many.deadline));
        for (size_t i = 0; i < count && many.unsettled; i++)
            if (waits[i].fd >= 0 && (waits[i].revents || !clock_ms_until(many.deadline)))
                read_reply(&many, i);
    }
    for (size_t i = 0; i < count; i++)
        fd_close(&waits[i].fd);
}
