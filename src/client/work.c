/* The calls that change files. */
#include "work_private.h"

#include <errno.h>
#include <stdlib.h>

#include "weir/client/log.h"
#include "weir/sandbox.h"

struct doc *work_request_for(const struct record *session, const char *type)
{
    return work_request(type, &(struct work_place){session->project.root, session->project.state,
                                                   session->dir, session->id, session->name});
}

struct relay_to {
    const struct record *session;
    const struct work_listener *listener;
};

static void pass_progress(void *owner, const char *text)
{
    const struct work_listener *listener = ((struct relay_to *)owner)->listener;
    if (listener && listener->progress)
        listener->progress(listener->owner, text);
}

static void pass_note(void *owner, const char *text)
{
    const struct work_listener *listener = ((struct relay_to *)owner)->listener;
    if (listener && listener->note)
        listener->note(listener->owner, text);
}

static void record_event(void *owner, const struct doc *event)
{
    const struct record *session = ((struct relay_to *)owner)->session;
    bool committed = str_equal(doc_string(event, "event", ""), "land") && work_id_read(event, "head").hex[0];
    struct error err;
    if (log_record(session, event, &err) < 0 ||
        (committed && log_attach_receipt(session, doc_string(event, "head", ""), &err) < 0))
        pass_note(owner, err.message);
}

struct doc *work_ask_writer(const struct record *session, const struct doc *request,
                            const struct work_listener *listener, struct error *err)
{
    struct relay_to relay = {session, listener};
    return work_call(WORK_WRITER, request, -1,
                     &(struct work_listener){pass_progress, pass_note, record_event, &relay}, err);
}

void work_outcome_release(struct work_outcome *outcome)
{
    free(outcome->message);
    strings_release(&outcome->paths);
    work_files_release(&outcome->flagged);
    *outcome = (struct work_outcome){0};
}

static int read_outcome(const struct doc *reply, struct work_outcome *out)
{
    static const char *const verdicts[] = {[WORK_DONE] = "done",
                                           [WORK_NOTHING] = "nothing",
                                           [WORK_CONFLICT] = "conflict",
                                           [WORK_FLAGGED] = "flagged"};
    if (!reply)
        return -1;
    *out = (struct work_outcome){
        .message = doc_get(reply, "advice") ? str_format("%s; %s", doc_string(reply, "message", ""),
                                                         doc_string(reply, "advice", ""))
                                            : str_copy(doc_string(reply, "message", "")),
        .confirmation = work_id_read(reply, "confirmation"),
        .files = doc_int(reply, "files", 0),
        .commits = doc_int(reply, "commits", 0),
    };
    for (size_t i = 0; i < ARRAY_LENGTH(verdicts); i++)
        if (str_equal(verdicts[i], doc_string(reply, "verdict", "")))
            out->result = (enum work_result)i;
    doc_strings(reply, "paths", &out->paths);
    work_files_read(doc_get(reply, "flagged"), &out->flagged);
    store_announce();
    return 0;
}

static void add_selection(struct doc *request, const struct work_selection *selection)
{
    for (size_t i = 0; i < selection->count; i++) {
        const struct work_pick *pick = &selection->picks[i];
        struct doc *each = doc_append_object(doc_child_array(request, "picks"));
        doc_set_string(each, "path", pick->path);
        doc_set_string(each, "old_path", pick->old_path);
        for (size_t hunk = 0; hunk < pick->hunk_count; hunk++)
            doc_append(doc_child_array(each, "hunks"), doc_of_int((int64_t)pick->hunks[hunk]));
    }
    if (selection->seen) {
        doc_set_string(request, "seen_from", selection->seen->from.hex);
        doc_set_string(request, "seen_to", selection->seen->to.hex);
    }
}

int work_land(const struct record *session, const struct work_land_options *options,
              const struct work_listener *listener, struct work_outcome *out, struct error *err)
{
    AUTO_DOC struct doc *request = work_request_for(session, "land");
    add_selection(request, &options->selection);
    doc_set_bool(request, "squash", options->squash);
    doc_set_bool(request, "markers", options->markers);
    doc_set_string(request, "branch", options->branch);
    doc_set_bool(request, "yes", options->yes);
    doc_set_string(request, "confirmed", options->confirmed.hex);
    AUTO_DOC struct doc *reply = work_ask_writer(session, request, listener, err);
    return read_outcome(reply, out);
}

static int tell_supervisor(int socket, const char *type, struct error *err)
{
    AUTO_DOC struct doc *request = doc_message(type);
    AUTO_MESSAGE struct message reply = {0};
    return client_exchange(socket, request, NULL, &reply, err);
}

/* A stopped session needs no pause: one that starts meanwhile waits for the writer's lock. */
static int ask_while_paused(const struct record *session, const struct doc *request,
                            const struct work_listener *listener, struct work_outcome *out, struct error *err)
{
    AUTO_FD int supervisor = client_connect(session, err);
    if ((supervisor < 0 || tell_supervisor(supervisor, "work-hold", err) < 0) && err->code != ESRCH)
        return -1;
    AUTO_DOC struct doc *reply = work_ask_writer(session, request, listener, err);
    if (supervisor >= 0)
        tell_supervisor(supervisor, "work-release", &(struct error){0});
    return read_outcome(reply, out);
}

int work_sync(const struct record *session, bool markers, const struct work_listener *listener,
              struct work_outcome *out, struct error *err)
{
    AUTO_DOC struct doc *request = work_request_for(session, "sync");
    doc_set_bool(request, "markers", markers);
    return ask_while_paused(session, request, listener, out, err);
}

int work_discard(const struct record *session, const struct work_selection *selection,
                 const struct work_listener *listener, struct work_outcome *out, struct error *err)
{
    AUTO_DOC struct doc *request = work_request_for(session, "discard");
    add_selection(request, selection);
    return ask_while_paused(session, request, listener, out, err);
}

int work_rewind(const struct record *session, int64_t n, const struct work_listener *listener,
                struct work_outcome *out, struct error *err)
{
    AUTO_DOC struct doc *request = work_request_for(session, "rewind");
    doc_set_int(request, "n", n);
    return ask_while_paused(session, request, listener, out, err);
}

int work_undo(const char *root, const struct work_listener *listener, struct work_outcome *out,
              struct error *err)
{
    AUTO_PROJECT struct project project = {0};
    project_at(root, &project);
    if (!path_exists(AT_FDCWD, project.state))
        return error_set(err, "there is no land to take back in this project");
    AUTO_DOC struct doc *request = work_request("undo", &(struct work_place){project.root, project.state});
    AUTO_DOC struct doc *reply = work_call(WORK_WRITER, request, -1, listener, err);
    if (read_outcome(reply, out) < 0)
        return -1;
    AUTO_RECORD struct record session = {0};
    AUTO_DOC struct doc *event = doc_event("undo");
    const char *id = doc_string(reply, "id", NULL);
    if (out->result == WORK_DONE && id && record_load(&project, id, &session, err) == 0)
        record_event(&(struct relay_to){&session, listener}, event);
    return 0;
}

static int ask_to_remove(const struct record *session, bool force, bool only_check, struct error *err)
{
    AUTO_DOC struct doc *request = work_request_for(session, "remove");
    doc_set_bool(request, "force", force);
    doc_set_bool(request, "only_check", only_check);
    AUTO_DOC struct doc *reply = work_ask_writer(session, request, NULL, err);
    return reply ? 0 : -1;
}

int work_check_landed(const struct record *session, struct error *err)
{
    return ask_to_remove(session, false, true, err);
}

int work_remove(const struct record *session, bool force, struct error *err)
{
    AUTO(ending_release) struct ending ending = {0};
    if (record_is_running(session) &&
        ((!force && work_check_landed(session, err) < 0) || client_stop(session, &ending, err) < 0))
        return -1;
    AUTO_FD int lock = record_lock(session, err);
    AUTO_RECORD struct record current = {0};
    if (lock < 0 || record_load(&session->project, session->id, &current, err) < 0 ||
        ask_to_remove(&current, force, false, err) < 0 || sandbox_remove_files(current.dir, NULL, err) < 0)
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

int work_rename(struct record *session, struct error *err)
{
    if (!session->branch)
        return 0;
    AUTO_DOC struct doc *request = work_request_for(session, "rename");
    AUTO_DOC struct doc *reply = work_ask_writer(session, request, NULL, err);
    if (!reply)
        return -1;
    str_replace(&session->branch, doc_string(reply, "branch", NULL));
    return record_save(session, err);
}
