/* Which sessions there are, and how each stands. */
#include "handlers.h"
#include "weir/work/workspaces.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

enum { SUGGESTION_MAX_EDITS = 2 };

static int not_found(const char *name, struct error *err)
{
    AUTO_RECORDS struct records listed = {0};
    records_list(NULL, RECORDS_LISTED, &listed, NULL);
    for (size_t edits = 1; edits <= SUGGESTION_MAX_EDITS; edits++)
        for (size_t i = 0; i < listed.count; i++)
            if (str_distance(name, listed.items[i].name) == edits)
                return error_coded(err, ENOENT, "no session is named '%s'; did you mean %s?", name,
                                   listed.items[i].name);
    return error_coded(err, ENOENT, "no session is named '%s'; `weir ls --all` lists them", name);
}

/* The only listed session of that name, else the newest retired one. */
static int find_anywhere(const char *name, struct record *out, struct error *err)
{
    AUTO_PROJECTS struct projects projects = {0};
    projects_list(&projects, NULL);
    AUTO_RECORD struct record best = {0};
    for (size_t i = 0; i < projects.count; i++) {
        AUTO_RECORD struct record found = {0};
        if (record_find(&projects.items[i], name, &found, err) < 0)
            continue;
        if (best.id && !best.retired && !found.retired)
            return error_set(err,
                             "both %s and %s have a session named %s; run this in the project that you mean",
                             best.project.root, found.project.root, name);
        if (!best.id || (best.retired && (!found.retired || found.created > best.created))) {
            record_release(&best);
            record_copy(&found, &best);
        }
    }
    if (!best.id)
        return not_found(name, err);
    record_copy(&best, out);
    return 0;
}

static int find_record(const struct about *about, struct record *out, struct error *err)
{
    const char *name = about->session;
    AUTO_PROJECT struct project project = {0};
    if (project_find(about->project, &project, err) == 0) {
        if (record_find(&project, name, out, err) == 0)
            return 0;
        if (err->code != ENOENT)
            return -1;
    }
    return find_anywhere(name, out, err);
}

int session_find(const struct about *about, struct record *out, struct error *err)
{
    if (find_record(about, out, err) < 0)
        return -1;
    session_revive(out);
    return 0;
}

/* As a machine shuts down, the command may get its signal before the supervisor does. */
static bool has_finished(const struct record *record)
{
    int signal = record->exit - 128;
    return record->ended && !record->interrupted && signal != SIGTERM && signal != SIGHUP &&
           signal != SIGKILL;
}

static void describe(const struct record *record, enum session_state state, struct session_status *out)
{
    *out = (struct session_status){
        .id = str_copy(record->id),
        .name = str_copy(record->name),
        .project = str_copy(record->project.root),
        .machine = str_copy(record->options.machine),
        .state = state,
        .retired = record->retired,
        .mode = record->mode,
        .runtime = record->runtime,
        .emulated = record->emulated,
        .image = str_copy(record->image),
        .image_digest = str_copy(record->image_digest),
        .branch = str_copy(record->branch),
        .worktree = str_copy(record->worktree),
        .created = record->created,
        .started = record->started,
        .ended = record->ended,
        .finished = has_finished(record),
        .task = str_copy(record->options.task),
        .pid = record->pid,
        .exit = record->exit,
    };
    strings_copy(&out->command, &record->command);
    /* A session is still listed, and can be stopped, if what it last said cannot be read. */
    DECODE(live_status, record->status, &out->live, &(struct error){0});
    if (state == STATE_STOPPED) {
        RELEASE(inbox, &out->live.inbox);
        free(TAKE(out->live.agent.login_url));
        free(TAKE(out->live.waits_for));
        out->live.pending = 0;
        out->live.has_shell = false;
        free(TAKE(out->live.link_problem));
    }
    out->unreachable = out->live.link_problem;
}

void status_of_record(const struct record *record, struct session_status *out)
{
    describe(record, record_is_running(record) ? STATE_RUNNING : STATE_STOPPED, out);
    if (out->state != STATE_STOPPED || !record_is_away(record))
        return;
    out->state = STATE_RUNNING;
    out->unreachable = true;
    out->live.link_problem = str_copy("nothing here follows it; `weir config` may say what is wrong");
}

void status_of_report(struct record *record, struct session_report *report, struct session_status *out)
{
    record_take(record, &report->record);
    describe(record, report->frozen ? STATE_FROZEN : STATE_RUNNING, out);
    out->starting = report->starting && !report->ending;
    out->ending = report->ending;
}

int serve_find(struct service_call *call, UNUSED struct error *err)
{
    status_of_record(call->session, REPLY(call, service_find));
    return 0;
}

struct listing {
    struct records running;
    size_t *places; /* of each in `list` */
    struct session_list *list;
};

/* A supervisor that does not answer is still running: its lock says so. */
static bool hear_status(void *owner, size_t index, struct message *reply, const struct error *failure)
{
    struct listing *listing = owner;
    struct record *record = &listing->running.items[index];
    struct session_status *status = &listing->list->items[listing->places[index]];
    RELEASE(session_status, status);
    if (reply) {
        status_of_report(record, BODY(reply, control_status_reply), status);
        return false;
    }
    status_of_record(record, status);
    status->starting = status->state != STATE_STOPPED && failure->code == EAGAIN;
    status->unreachable |=
        status->state != STATE_STOPPED && failure->code != EAGAIN && failure->code != ESRCH;
    return false;
}

static bool has_landed(const struct record *record)
{
    AUTO_WORKSPACES struct workspaces workspaces;
    AUTO_WORK_SAVED struct work_saved saved = {0};
    workspaces_of(record, &workspaces);
    return workspaces_load(&workspaces, &saved, &(struct error){0}) == 0 &&
           (saved.has_landed || saved.summary.files) && !saved.in_place && !saved.summary.unlanded;
}

int serve_list(struct service_call *call, UNUSED struct error *err)
{
    const struct list_request *request = REQUEST(call, service_list);
    struct listing listing = {.list = REPLY(call, service_list)};
    struct session_list *list = listing.list;
    AUTO_RECORDS struct records records = {0};
    AUTO_STRINGS struct strings problems = {0};
    list->all = request->all || !call->project;
    records_list(list->all ? NULL : call->project, RECORDS_LISTED, &records, &problems);
    sessions_revive(&records);
    char *interruption =
        call->project && !request->quick ? work_describe_interruption(call->project->state) : NULL;
    if (interruption)
        strings_take(&problems, interruption);
    for (size_t i = 0; i < problems.count; i++)
        call_notice(call, problems.items[i]);

    AUTO_FREE size_t *places = listing.places = mem_zeroed(records.count + 1, sizeof *places);
    for (size_t i = 0; i < records.count; i++) {
        status_of_record(&records.items[i], ARRAY_PUSH(list->items, list->count));
        if (list->items[i].state == STATE_STOPPED || request->quick)
            continue;
        places[listing.running.count] = i;
        record_copy(&records.items[i], ARRAY_PUSH(listing.running.items, listing.running.count));
    }
    supervisors_ask(&listing.running, &(struct round){MESSAGE(control_status), STATUS_TIMEOUT_MS,
                                                      .hear = hear_status, &listing});
    for (size_t i = 0; i < records.count && !request->quick; i++)
        list->items[i].landed = has_landed(&records.items[i]);
    records_release(&listing.running);
    return 0;
}
