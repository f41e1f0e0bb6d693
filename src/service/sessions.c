/* Starting, stopping, renaming and freezing sessions, and starting commands in them. */
#include "handlers.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>

enum { STREAM_COUNT = 3, LOCK_POLL_MS = 20, UNREACHABLE_MS = 500 };

/* Starting */

int session_spawn_supervisor(int socket, struct process *launcher, struct error *err)
{
    AUTO_FREE char *program = helper_path("supervisor");
    const struct spawn spawn = {
        .argv = (char *[]){program, NULL},
        .fds = &(struct fd_move){socket, HELPER_FD},
        .fd_count = 1,
        .new_session = true,
        .outlives_parent = true,
    };
    if (process_spawn(&spawn, launcher, err) < 0)
        return error_coded(err, 0, "%s; weir's installation is incomplete", err->message);
    return 0;
}

static int spawn_supervisor(struct process *launcher, struct error *err)
{
    int fds[2];
    if (socket_pair(fds, err) < 0)
        return -1;
    AUTO_FD int ours = fds[0], theirs = fds[1];
    return session_spawn_supervisor(theirs, launcher, err) < 0 ? -1 : fd_take(&ours);
}

/* The socket is looked at first: "launching" is on it before the command can have shown any sign of life. */
static bool is_interrupted(int socket, int interrupt)
{
    struct pollfd entries[] = {{.fd = socket, .events = POLLIN}, {.fd = interrupt, .events = POLLIN}};
    while (poll(entries, ARRAY_LENGTH(entries), -1) < 0 && errno == EINTR)
        continue;
    return entries[1].revents && fd_wait(socket, POLLIN, 0) == 0;
}

static int await_start(const struct service_call *call, int socket, int interrupt, struct record *out,
                       struct error *err)
{
    for (;;) {
        if (interrupt >= 0 && is_interrupted(socket, interrupt))
            return error_coded(err, EINTR, "the start was interrupted");
        AUTO_MESSAGE struct message message = {0};
        if (message_receive(socket, &control_reports, -1, &message, err) < 0)
            return error_wrap(err, "the session's supervisor failed while starting");
        if (message_failure(&message, err) < 0)
            return -1;
        supervisor_relay(call, &message);
        if (message.kind == &session_says_launching)
            interrupt = -1;
        struct session_report *started = BODY_IF(&message, session_says_started);
        if (!started)
            continue;
        *out = (struct record){.dir = str_copy(started->dir)};
        project_at(started->project ?: "/", &out->project);
        record_take(out, &started->record);
        return 0;
    }
}

/* Only a session that is tied to its client's streams is given up with that client. */
int session_start(const struct service_call *call, const struct start_request *request, const int *streams,
                  struct record *out, struct error *err)
{
    struct process launcher;
    AUTO_FD int socket = spawn_supervisor(&launcher, err);
    if (socket < 0)
        return -1;
    int sent = message_send(
        socket, with_fds(MESSAGE_OF(control_start, request), streams, streams ? STREAM_COUNT : 0), err);
    process_finish(&launcher, -1);
    if (sent < 0 || await_start(call, socket, streams ? call->interrupt : -1, out, err) < 0)
        return -1;
    return fd_take(&socket);
}

static bool restarts(const struct launch_request *wanted, const struct record *record)
{
    return wanted->restart || ((wanted->powers.sudo || wanted->powers.docker) && record_is_running(record));
}

int serve_start(struct service_call *call, struct error *err)
{
    const struct launch_request *wanted = REQUEST(call, service_start);
    AUTO_RECORD struct record stopped = {0}, record = {0};
    AUTO(ending_release) struct ending ending = {0};
    if (wanted->about.session &&
        (session_find(&wanted->about, &stopped, err) < 0 ||
         (restarts(wanted, &stopped) && session_end(call, &stopped, &ending, err) < 0))) {
        err->code = 0; /* which would say that the command cannot be run */
        return -1;
    }
    const struct start_request request = {wanted->options,      wanted->name,   wanted->about.project,
                                          stopped.project.root, stopped.id,     wanted->command,
                                          wanted->sandboxed,    wanted->extent, wanted->powers};
    int socket = session_start(
        call, &request, call->request.fd_count == STREAM_COUNT ? call->request.fds : NULL, &record, err);
    if (socket < 0)
        return wanted->restart ? error_wrap(err, "%s has stopped, but cannot resume", stopped.name) : -1;
    call_attach(call, socket);
    status_of_record(&record, REPLY(call, service_start));
    return 0;
}

int serve_exec(struct service_call *call, struct error *err)
{
    const struct outgoing request = MESSAGE_OF(control_exec, &REQUEST(call, service_exec)->exec);
    AUTO_MESSAGE struct message reply = {0};
    AUTO_RECORD struct record session = {0};
    int socket = session_find(call->request.body, &session, err) < 0 ? -1 : supervisor_connect(&session, err);
    if (socket < 0) {
        err->code = 0; /* as for a start */
        return -1;
    }
    call_attach(call, socket);
    if (supervisor_exchange(call, socket, with_fds(request, call->request.fds, call->request.fd_count),
                            &reply, err) < 0)
        return -1;
    if (reply.fd_count)
        call_attach(call, fd_take(&reply.fds[0]));
    return 0;
}

/* Stopping */

static bool is_supervisor(pid_t pid)
{
    AUTO_FREE char *path = str_format("/proc/%d/exe", (int)pid);
    AUTO_FREE char *program = path_read_link(AT_FDCWD, path);
    return program && str_starts_with(path_base(program), "weir-supervisor");
}

/* Returns a socket, or ESRCH. A supervisor of release 0.1 whose socket has been removed still hears a signal.
 */
static int connect_to_stop(const struct record *record, struct error *err)
{
    int64_t start = clock_steady_ms();
    for (bool signalled = false;; poll(NULL, 0, LOCK_POLL_MS)) {
        int socket = supervisor_dial(record, err);
        if (socket >= 0) {
            supervisor_wake(socket);
            return socket;
        }
        int64_t waited = clock_steady_ms() - start;
        if (err->code == ESRCH || waited > SUPERVISOR_TIMEOUT_MS)
            return -1;
        if (!signalled && waited > UNREACHABLE_MS && !record->options.machine && is_supervisor(record->pid))
            signalled = kill(record->pid, SIGTERM) == 0 && kill(record->pid, SIGCONT) == 0;
    }
}

int session_end(const struct service_call *call, const struct record *record, struct ending *out,
                struct error *err)
{
    *out = (struct ending){.status = record->exit};
    AUTO_FD int socket = connect_to_stop(record, err);
    if (socket < 0)
        return err->code == ESRCH ? 0 : -1;
    for (int result = message_send(socket, MESSAGE(control_stop), err); result == 0;) {
        AUTO_MESSAGE struct message message = {0};
        result = message_receive(socket, &control_reports, -1, &message, err) < 0
                     ? -1
                     : message_failure(&message, err);
        supervisor_relay(call, &message);
        if (message.kind == &session_says_ended) {
            COPY(ending, &BODY(&message, session_says_ended)->ending, out);
            return 0;
        }
    }
    if (err->code == EHOSTUNREACH)
        return -1;
    /* It may have ended by itself just then. */
    struct error again;
    AUTO_FD int second = supervisor_connect(record, &again);
    return second < 0 && again.code == ESRCH ? 0 : -1;
}

int serve_stop(struct service_call *call, struct error *err)
{
    return session_end(call, call->session, REPLY(call, service_stop), err);
}

/* Renaming */

int serve_rename(struct service_call *call, struct error *err)
{
    const struct record *record = call->session;
    const char *name = REQUEST(call, service_rename)->text;
    AUTO_FD int lock = record_lock(record, err);
    if (lock < 0)
        return err->code == EAGAIN ? supervisor_ask(call, record, MESSAGE(control_rename, name), NULL, err)
                                   : -1;
    AUTO_RECORD struct record current = {0};
    if (record_load(&record->project, record->id, &current, err) < 0 ||
        record_rename(&current, name, err) < 0)
        return -1;
    int result = work_rename(&current, err);
    fd_close(&lock);
    store_announce();
    return result;
}

/* Freezing */

struct freezing {
    struct records records;
    struct strings *done, failures;
};

/* A session that has ended needs no freezing. */
static bool hear_frozen(void *owner, size_t index, UNUSED struct message *reply, const struct error *failure)
{
    struct freezing *freezing = owner;
    const char *name = freezing->records.items[index].name;
    if (!failure)
        strings_add(freezing->done, name);
    else if (failure->code != ESRCH)
        strings_addf(&freezing->failures, "%s: %s", name, failure->message);
    return false;
}

int serve_freeze(struct service_call *call, struct error *err)
{
    const struct outgoing request =
        call->request.kind == &service_freeze ? MESSAGE(control_freeze) : MESSAGE(control_thaw);
    struct reached *reached = call->reply.content;
    if (call->session) {
        strings_add(&reached->names, call->session->name);
        return supervisor_ask(call, call->session, request, NULL, err);
    }
    struct freezing freezing = {.done = &reached->names};
    records_list(NULL, RECORDS_LISTED, &freezing.records, &freezing.failures);
    sessions_revive(&freezing.records);
    supervisors_ask(&freezing.records,
                    &(struct round){request, SUPERVISOR_TIMEOUT_MS, .wakes = true, hear_frozen, &freezing});
    strings_sort(&reached->names);
    reached->problem = freezing.failures.count ? strings_join(&freezing.failures, "; ") : NULL;
    strings_release(&freezing.failures);
    records_release(&freezing.records);
    return 0;
}
