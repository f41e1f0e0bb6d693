/* Asking the writer, and renaming and removing a session's work. */
#include "weir/agent.h"
#include "weir/sandbox.h"
#include "writer.h"

#include <errno.h>

bool workspace_is_there(const struct work_place *place)
{
    AUTO_FREE char *tree = work_tree_path(place->session_dir);
    return !place->workspace || work_saved_stamp(place->session_dir) || path_exists(AT_FDCWD, tree);
}

struct writing {
    const struct service_call *call;
    const struct record *session;
    bool further; /* it is about another project than the session's */
};

static void log_event(const struct writing *writing, const struct doc *entry)
{
    struct error err;
    AUTO_MESSAGE struct message event = {.body = doc_copy(entry)};
    message_decode(&event, &log_events, NULL, &err);
    const struct land_event *land = BODY_IF(&event, event_land);
    if (land)
        log_open_connections(writing->session);
    if (log_for_session(writing->session, entry, &err) < 0 ||
        (land && !writing->further && *land->head.hex &&
         log_attach_receipt(writing->session, land->head.hex, &err) < 0))
        call_notice(writing->call, err.message);
}

static void hear_writer(void *owner, const struct message *message)
{
    const struct writing *writing = owner;
    if (message->kind == &writer_progress && *BODY(message, writer_progress)->text)
        call_say(writing->call, MESSAGE(service_says_progress, BODY(message, writer_progress)->text));
    else if (message->kind == &writer_notice)
        call_notice(writing->call, BODY(message, writer_notice)->text);
    else if (message->kind == &writer_event && writing->session)
        log_event(writing, BODY(message, writer_event)->entry);
}

int writer_ask(const struct service_call *call, const struct record *session, struct outgoing request,
               int hold, struct message *reply, struct error *err)
{
    AUTO_WORK_CALL struct work_call writer = WORK_NO_CALL;
    if (work_call_open(WORK_WRITER, &writer, err) < 0 ||
        (hold >= 0 && message_send(writer.socket, with_fd(MESSAGE(writer_hold), &hold), err) < 0))
        return -1;
    return work_ask(
        &writer, request,
        &(struct interim){
            &writer_reports, hear_writer,
            &(struct writing){call, session, ((const struct work_place *)request.body)->workspace}},
        reply, err);
}

int rules_of(const struct record *session, const struct work_place *place, struct work_rules *out,
             struct error *err)
{
    AUTO_CONFIG struct config *config = config_load(place->memory ? NULL : place->checkout, err);
    AUTO_STRINGS struct strings gates = {0};
    if (!config)
        return -1;
    *out = work_rules_of(config, &session->options);
    doc_strings(session->status, "gates", &gates);
    strings_add_all(&gates, session->options.gates.items);
    strings_add_all(&gates, session->options.mcp.items);
    strings_add_all(&gates, config->session.gates.items);
    strings_add_all(&gates, config->session.mcp.items);
    if (session->mode == MODE_SANDBOXED)
        gate_secrets_at_hand(config, &gates, &out->secrets);
    return 0;
}

int work_rename(struct record *session, struct error *err)
{
    AUTO_WORKSPACES struct workspaces workspaces;
    workspaces_of(session, &workspaces);
    for (size_t i = 0; session->branch && i < workspaces.count; i++) {
        AUTO_MESSAGE struct message reply = {0};
        if (workspace_is_there(&workspaces.places[i]) &&
            writer_ask(NULL, session, MESSAGE_OF(writer_rename, &workspaces.places[i]), -1, &reply, err) < 0)
            return -1;
        if (!i)
            str_replace(&session->branch, BODY(&reply, writer_rename_reply)->branch);
    }
    return session->branch ? record_save(session, err) : 0;
}

/* Removing. Without force it fails with ENOTEMPTY, and changes nothing, while work has not landed. */

static int ask_to_remove(const struct service_call *call, const struct record *session, bool force,
                         bool only_check, struct error *err)
{
    AUTO_WORKSPACES struct workspaces workspaces;
    workspaces_of(session, &workspaces);
    if (workspaces.count > 1 && !force && !only_check && ask_to_remove(call, session, false, true, err) < 0)
        return -1;
    for (size_t i = workspaces.count; i-- > 0;) {
        AUTO_MESSAGE struct message reply = {0};
        const struct work_place *place = &workspaces.places[i];
        if (path_exists(AT_FDCWD, place->session_dir) &&
            writer_ask(call, session, MESSAGE(writer_remove, *place, force, only_check), -1, &reply, err) < 0)
            return i ? error_wrap(err, "%s", place->checkout) : -1;
    }
    return 0;
}

int session_check_landed(const struct service_call *call, const struct record *session, struct error *err)
{
    return ask_to_remove(call, session, false, true, err);
}

/* With force, a session whose machine is gone is given up. */
static int end_for_removal(const struct service_call *call, const struct record *session, bool force,
                           struct error *err)
{
    AUTO(ending_release) struct ending ending = {0};
    AUTO_MESSAGE struct message last = {0};
    if (!force && session_check_landed(call, session, err) < 0)
        return -1;
    if (session_end(call, session, &ending, err) == 0)
        return 0;
    AUTO_FD int socket = force && err->code == EHOSTUNREACH ? supervisor_connect(session, err) : -1;
    return socket < 0 || message_send(socket, MESSAGE(control_abandon), err) < 0
               ? -1
               : message_receive(socket, &control_reports, SUPERVISOR_TIMEOUT_MS, &last, err);
}

/* That machine goes first, so that the session is still listed if it cannot be reached. */
static int remove_far_part(const struct service_call *call, const struct record *session, bool force,
                           struct error *err)
{
    if (!force && session_check_landed(call, session, err) < 0)
        return -1;
    if (far_remove(call, session, err) == 0)
        return 0;
    if (!force)
        return error_wrap(err, "its files on %s cannot be removed (--force leaves them there)",
                          session->options.machine);
    error_format_wrap(err, "it is left as it is on %s, where it may still run", session->options.machine);
    call_notice(call, err->message);
    return 0;
}

int remove_session(const struct service_call *call, const struct record *session, bool force,
                   struct error *err)
{
    if (record_is_running(session) && end_for_removal(call, session, force, err) < 0)
        return -1;
    AUTO_FD int lock = record_lock(session, err);
    AUTO_RECORD struct record current = {0};
    if (lock < 0 || record_load(&session->project, session->id, &current, err) < 0 ||
        (current.options.machine && remove_far_part(call, &current, force, err) < 0) ||
        ask_to_remove(call, &current, force || current.options.machine, false, err) < 0 ||
        sandbox_remove_files(current.dir, NULL, err) < 0)
        return -1;
    str_replace(&current.branch, NULL);
    str_replace(&current.worktree, NULL);
    doc_remove(current.status, "work");
    if (!current.retired && record_retire(&current, err) < 0)
        return -1;
    fd_close(&lock);
    store_announce();
    return 0;
}

int serve_remove(struct service_call *call, struct error *err)
{
    return remove_session(call, call->session, REQUEST(call, service_remove)->chosen, err);
}
