/* Hosting the sessions of another machine. Whoever asks can do all that the user can here. */
#include "fork.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "weir/sandbox.h"
#include "weir/term.h"

int serve_greet(struct service_call *call, struct error *err)
{
    struct greeting *greeting = REPLY(call, host_greet);
    AUTO_FREE char *state = path_state();
    struct audit_public_key key;
    if (audit_key_public(state, true, &key, err) < 0)
        return -1;
    hello_of(&service_requests, &greeting->hello);
    greeting->home = sandbox_home();
    greeting->key = audit_key_to_pem(&key);
    return 0;
}

/* One session of a mirror, which need not have started yet. */
struct visit {
    struct project project;
    struct record record; /* without an id, unless there is one */
    char *session_dir;
    struct work_place place;
    int lock;
};

static void visit_release(struct visit *visit)
{
    project_release(&visit->project);
    record_release(&visit->record);
    free(visit->session_dir);
    fd_close(&visit->lock);
}

#define AUTO_VISIT AUTO(visit_release)

/* What a dropped connection has left running comes first, and so does the clearing after the last run. */
static int lock_arrivals(const struct project *project, const char *id, struct error *err)
{
    AUTO_FREE char *path = str_format("%s/" PROJECT_ARRIVALS_FOLDER ".lock", project->state, id),
                   *folder = path_parent(path);
    return dir_make(AT_FDCWD, folder, 0700, err) < 0 ? -1 : file_lock(AT_FDCWD, path, true, err);
}

static int visit_open(const struct mirror_request *request, struct visit *out, struct error *err)
{
    const char *id = request->about.session ?: "", *name = request->mirror;
    AUTO_FREE char *mirrors = path_mirrors(), *path = path_join(mirrors, name);
    if (session_check_name(id, err) < 0 || !strspn(name, ALPHANUMERIC) ||
        name[strspn(name, ALPHANUMERIC "-_/")])
        return error_set(err, "the request names no proper mirror and session");
    AUTO_FREE char *root = dir_make(AT_FDCWD, path, 0700, err) < 0 ? NULL : realpath(path, NULL);
    if (!root)
        return -1;
    project_at(root, &out->project);
    if (project_create(&out->project, err) < 0 || (out->lock = lock_arrivals(&out->project, id, err)) < 0 ||
        (record_load(&out->project, id, &out->record, err) < 0 && err->code != ENOENT))
        return -1;
    out->session_dir = str_format("%s/sessions/%s", out->project.state, id);
    out->place =
        (struct work_place){out->project.root,      out->project.state,          out->session_dir, id,
                            out->record.name ?: id, .inside = out->record.inside};
    return 0;
}

int serve_mirror(struct service_call *call, struct error *err)
{
    const struct mirror_request *request = REQUEST(call, host_mirror);
    AUTO_VISIT struct visit visit = {.lock = -1};
    AUTO_MESSAGE struct message reply = {0};
    if (visit_open(request, &visit, err) < 0 ||
        (request->policy && config_keep_lent(visit.project.root, request->policy, err) < 0) ||
        writer_ask(call, NULL, MESSAGE_OF(writer_mirror, &visit.place), -1, &reply, err) < 0)
        return -1;
    *REPLY(call, host_mirror) = TAKE_BODY(&reply, writer_mirror_reply);
    REPLY(call, host_mirror)->has_record = visit.record.id;
    return 0;
}

/* In a pod of its own, a fork cannot reach its source. */
static int take_conversation(const struct service_call *call, const struct visit *visit,
                             const char *source_id, struct error *err)
{
    AUTO_RECORD struct record source = {0};
    AUTO_FREE char *folder = str_format("%s/" PROJECT_ARRIVALS_FOLDER "/" ARRIVALS_TAKEN_FOLDER,
                                        visit->project.state, visit->place.id);
    if (record_find(&visit->project, source_id, &source, err) < 0) {
        call_notice(
            call,
            "the fork starts without its source's conversation and answers, which are not in this volume");
        return 0;
    }
    struct service_call of_source = *call;
    of_source.session = &source;
    return dir_make(AT_FDCWD, folder, 0700, err) < 0 ||
                   forking_copy(&of_source, SESSION_RULES_FILE, folder, err) < 0
               ? -1
               : forking_copy_conversations(&of_source, folder, err);
}

/* It is paused from here as well, so that a dropped connection cannot let it go on among half-written files.
 */
int serve_ship(struct service_call *call, struct error *err)
{
    const struct shipping_request *request = REQUEST(call, host_ship);
    AUTO_VISIT struct visit visit = {.lock = -1};
    AUTO_MESSAGE struct message reply = {0};
    if (visit_open(&request->to, &visit, err) < 0)
        return -1;
    bool runs = visit.record.id && record_is_running(&visit.record);
    if (request->starts && runs)
        return error_set(err, "%s still runs there; stop it there, or remove it with `weir rm --force`",
                         visit.record.name);
    AUTO_FD int hold = runs ? supervisor_connect(&visit.record, err) : -1;
    if (runs && (hold < 0 || supervisor_exchange(call, hold, MESSAGE(control_hold), NULL, err) < 0) &&
        err->code != ESRCH)
        return -1;
    const struct outgoing order = MESSAGE(writer_receive, visit.place, request->shipment, request->starts);
    if (writer_ask(call, visit.record.id ? &visit.record : NULL,
                   with_fds(order, call->request.fds, call->request.fd_count), hold, &reply, err) < 0)
        return -1;
    *REPLY(call, host_ship) = TAKE_BODY(&reply, writer_receive_reply);
    return request->source && !visit.record.id ? take_conversation(call, &visit, request->source, err) : 0;
}

int serve_fetch(struct service_call *call, struct error *err)
{
    AUTO_WORKSPACES struct workspaces workspaces;
    AUTO_MESSAGE struct message reply = {0};
    workspaces_of(call->session, &workspaces);
    if (writer_ask(call, call->session,
                   MESSAGE(writer_fetch, workspaces.places[0], REQUEST(call, host_fetch)->wish), -1, &reply,
                   err) < 0)
        return -1;
    *REPLY(call, host_fetch) = TAKE_BODY(&reply, writer_fetch_reply);
    call_attach(call, fd_take(&reply.fds[0]));
    return 0;
}

int serve_saved_screen(struct service_call *call, struct error *err)
{
    AUTO_FREE char *path = path_join(call->session->dir, TERM_SAVED_FILE);
    return file_read(AT_FDCWD, path, TERM_SAVED_MAX_BYTES, &call->reply.payload, err);
}

/* Nobody waits for a clearing that is not chosen, so it may come after the session has been resumed. */
int serve_clear(struct service_call *call, struct error *err)
{
    const struct record *session = call->session;
    AUTO_FREE char *arrivals = str_format("%s/" PROJECT_ARRIVALS_FOLDER, session->project.state, session->id),
                   *lock_path = str_format("%s.lock", arrivals);
    AUTO_FD int lock = lock_arrivals(&session->project, session->id, err);
    if (lock < 0)
        return -1;
    if (!REQUEST(call, host_clear)->chosen && (record_is_running(session) || path_exists(AT_FDCWD, arrivals)))
        return 0;
    return remove_session(call, session, true, err) < 0 || tree_remove(AT_FDCWD, arrivals, err) < 0
               ? -1
               : tree_remove(AT_FDCWD, lock_path, err);
}

/* A session that has stopped says so as its supervisor would have. */
static int join(int socket, const struct about *about, struct error *err)
{
    AUTO_RECORD struct record session = {0}, stopped = {0};
    struct live_status live = {0};
    if (!about->session || session_find(about, &session, err) < 0 || !session.inside)
        return error_coded(err, ENOENT, "there is no such session");
    AUTO_FD int supervisor = supervisor_connect(&session, err);
    if (supervisor >= 0 && supervisor_exchange(&(struct service_call){0}, supervisor,
                                               with_fd(MESSAGE(control_adopt), &socket), NULL, err) == 0)
        return 0;
    if (err->code != ESRCH || record_load(&session.project, session.id, &stopped, err) < 0)
        return -1;
    DECODE(live_status, stopped.status, &live, err);
    message_send(
        socket,
        MESSAGE(session_says_ended,
                {stopped.exit, stopped.ended ? live.exit_summary : "it was killed there, as by a restart"},
                &stopped),
        err);
    RELEASE(live_status, &live);
    return error_coded(err, ESRCH, "%s has ended", session.name);
}

void host_socket(int socket, const struct message *request)
{
    struct error err;
    struct process launcher;
    if (request->kind == &host_join ? join(socket, BODY(request, host_join), &err) < 0
                                    : session_spawn_supervisor(socket, &launcher, &err) < 0)
        message_send(socket, FAILURE(&err), &(struct error){0});
}
