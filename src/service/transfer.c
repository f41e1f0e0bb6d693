/* Landing, undoing, syncing, discarding and rewinding. With several workspaces each is first tried dry, so
 * that a conflict in one changes none. */
#include "writer.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "weir/sys/versioned.h"

/* In a project's folder: the places of its last land, and of each branch's, if that was of several
 * workspaces. */
#define LANDED_PLACES_STEM "last-land-places"
enum { LANDED_PLACES_VERSION = 1 };

struct places {
    struct work_place *items;
    size_t count;
};
SHAPE(places, LIST(items, count, work_place, .key = "places"))

/* One request, split over the workspaces that it concerns. */
struct transfer {
    struct service_call *call;
    const struct message_kind *order;
    int hold;
    const struct session_transfer *asked; /* NULL for an undo */
    struct part {
        struct work_transfer request;
        struct work_outcome outcome;
    } parts[WORKSPACES_MAX];
    size_t count;
};

static void transfer_release(struct transfer *transfer)
{
    for (size_t i = 0; i < transfer->count; i++) {
        free(transfer->parts[i].request.options.selection.paths);
        RELEASE(work_rules, &transfer->parts[i].request.rules);
        RELEASE(work_outcome, &transfer->parts[i].outcome);
    }
}

#define AUTO_TRANSFER AUTO(transfer_release)

/* A dry run's notices would be given twice. */
static int ask(struct transfer *transfer, struct part *part, bool dry, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    const struct work_place *place = &part->request.place;
    part->request.options.dry = dry;
    RELEASE(work_outcome, &part->outcome);
    if (writer_ask(dry ? NULL : transfer->call, transfer->call->session,
                   (struct outgoing){transfer->order, &part->request}, transfer->hold, &reply, err) < 0)
        return place->workspace ? error_wrap(err, "%s", place->checkout) : -1;
    COPY(work_outcome, (struct work_outcome *)reply.content, &part->outcome);
    return 0;
}

static void add_files(struct work_files *sum, const struct work_place *place, const struct work_files *files)
{
    for (size_t i = 0; i < files->count; i++) {
        struct work_file *file = ARRAY_PUSH(sum->items, sum->count);
        *file = files->items[i];
        file->path = workspace_path(place, file->path);
        file->old_path = workspace_path(place, file->old_path);
        file->flag = str_copy(file->flag);
    }
}

static void add_outcome(struct work_outcome *sum, const struct part *part)
{
    const struct work_place *place = &part->request.place;
    const struct work_outcome *outcome = &part->outcome;
    AUTO_FREE char *before = sum->message;
    sum->message =
        str_format("%s%s%s%s%s", before ?: "", before ? "; " : "", place->workspace ? place->checkout : "",
                   place->workspace ? ": " : "", outcome->message);
    sum->result = outcome->result;
    sum->files += outcome->files;
    sum->commits += outcome->commits;
    sum->has_remote |= outcome->has_remote && !place->workspace;
    sum->advice = sum->advice ?: str_copy(outcome->advice);
    sum->session_id = sum->session_id ?: str_copy(outcome->session_id);
    work_id_add(&sum->confirmation, outcome->confirmation, place->workspace);
    for (size_t i = 0; i < outcome->paths.count; i++)
        strings_take(&sum->paths, workspace_path(place, outcome->paths.items[i]));
    add_files(&sum->flagged, place, &outcome->flagged);
}

/* Makes the reply of the parts that ended so, and returns whether there were any. */
static bool report(const struct transfer *transfer, enum work_result result)
{
    struct work_outcome *sum = transfer->call->reply.content;
    RELEASE(work_outcome, sum);
    for (size_t i = 0; i < transfer->count; i++)
        if (transfer->parts[i].outcome.message && transfer->parts[i].outcome.result == result)
            add_outcome(sum, &transfer->parts[i]);
    return sum->message != NULL;
}

/* Returns 1 when all would go through, and 0 with the reply. */
static int try_dry(struct transfer *transfer, struct error *err)
{
    for (size_t i = 0; i < transfer->count; i++)
        if (ask(transfer, &transfer->parts[i], true, err) < 0)
            return -1;
    const struct work_outcome *sum = transfer->call->reply.content;
    if (report(transfer, WORK_CONFLICT) ||
        (report(transfer, WORK_FLAGGED) &&
         !str_equal(sum->confirmation.hex, transfer->parts[0].request.options.confirmed.hex)))
        return 0;
    for (size_t i = 0; i < transfer->count; i++)
        transfer->parts[i].request.options.confirmed = transfer->parts[i].outcome.confirmation;
    return 1;
}

/* For what has changed between the dry run and the real one. */
static void take_back_first(struct transfer *transfer, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct part *part = &transfer->parts[i];
        AUTO_MESSAGE struct message reply = {0};
        bool undoes = transfer->order == &writer_land && !part->request.options.branch;
        if (part->outcome.result == WORK_DONE &&
            (!undoes ||
             writer_ask(NULL, NULL, MESSAGE(writer_undo, part->request.place), -1, &reply,
                        &(struct error){0}) < 0 ||
             BODY(&reply, writer_undo_reply)->result != WORK_DONE)) {
            AUTO_FREE char *text = str_format("%s was done before that: %s", part->request.place.checkout,
                                              part->outcome.message);
            call_notice(transfer->call, text);
        }
        RELEASE(work_outcome, &part->outcome);
    }
}

static int run(struct transfer *transfer, struct error *err)
{
    int go = transfer->parts[0].request.place.workspace_count ? try_dry(transfer, err) : 1;
    int64_t way_back = 0;
    for (size_t i = 0; i < transfer->count; i++) {
        way_back = transfer->parts[i].outcome.checkpoint > way_back ? transfer->parts[i].outcome.checkpoint
                                                                    : way_back;
        RELEASE(work_outcome, &transfer->parts[i].outcome);
    }
    for (size_t i = 0; go > 0 && i < transfer->count; i++) {
        const struct work_outcome *outcome = &transfer->parts[i].outcome;
        go = ask(transfer, &transfer->parts[i], false, err) < 0
                 ? -1
                 : outcome->result == WORK_DONE || outcome->result == WORK_NOTHING;
        if (go <= 0)
            take_back_first(transfer, i);
        if (go == 0)
            report(transfer, outcome->result);
    }
    store_announce();
    if (go > 0 && !report(transfer, WORK_DONE))
        report(transfer, WORK_NOTHING);
    struct work_outcome *sum = transfer->call->reply.content;
    if (go > 0 && transfer->count > 1 && transfer->order == &writer_rewind) {
        const struct work_transfer *first = &transfer->parts[0].request;
        free(sum->message);
        sum->message = str_format("'%s' is as at checkpoint %lld; `weir rewind %s %lld` goes forward again",
                                  first->place.name, (long long)first->options.checkpoint, first->place.name,
                                  (long long)way_back);
    }
    return go < 0 ? -1 : 0;
}

/* `out` borrows the texts of `all`. */
static int select_in(const struct workspaces *workspaces, size_t index, const struct selection *all,
                     struct selection *out, struct error *err)
{
    struct work_id from[WORKSPACES_MAX], to[WORKSPACES_MAX];
    if (workspaces_split(workspaces, all->seen_from, from, err) < 0 ||
        workspaces_split(workspaces, all->seen_to, to, err) < 0)
        return -1;
    *out = (struct selection){.seen_from = from[index], .seen_to = to[index]};
    for (size_t i = 0; i < all->count; i++) {
        struct selected_path path = all->paths[i];
        size_t found;
        path.old_path = path.old_path ? (char *)workspaces_route(workspaces, path.old_path, &found) : NULL;
        path.path = (char *)workspaces_route(workspaces, path.path, &found);
        if (!path.path)
            return error_set(err, "%s is outside the project, %s", all->paths[i].path,
                             workspaces->places[0].checkout);
        if (found == index)
            *ARRAY_PUSH(out->paths, out->count) = path;
    }
    return 0;
}

int check_checkpoint(const struct workspaces *workspaces, int64_t n, struct error *err)
{
    AUTO_WORK_SAVED struct work_saved saved = {0};
    if (workspaces_load(workspaces, &saved, err) < 0)
        return -1;
    for (size_t i = 0; i < saved.checkpoint_count; i++)
        if (saved.checkpoints[i].n == n)
            return 0;
    const char *name = workspaces->places[0].name;
    return error_set(err, "'%s' has no checkpoint %lld; `weir checkpoints %s` lists them", name, (long long)n,
                     name);
}

static int split(struct transfer *transfer, const struct workspaces *workspaces, struct error *err)
{
    const struct work_options *options = &transfer->asked->options;
    const struct work_versions *shown = &transfer->asked->shown;
    if (workspaces->count > 1 && transfer->order == &writer_rewind &&
        check_checkpoint(workspaces, options->checkpoint, err) < 0)
        return -1;
    for (size_t i = 0; i < workspaces->count; i++) {
        struct work_transfer *request = &transfer->parts[transfer->count++].request;
        *request = (struct work_transfer){workspaces->places[i], *options};
        request->options.selection = (struct selection){0};
        request->options.shown = i < shown->count ? shown->items[i] : (struct work_version){0};
        if (request->place.memory) {
            request->options.branch = NULL;
            request->options.squash = false;
            request->options.message = NULL;
        }
        if (select_in(workspaces, i, &options->selection, &request->options.selection, err) < 0)
            return -1;
        if (options->selection.count ? !request->options.selection.count
                                     : !workspace_is_there(&request->place))
            transfer->count--;
        /* A sync brings files in, so it needs the configuration. A land only looks for secrets by it. */
        else if (transfer->order != &writer_rewind && transfer->order != &writer_discard &&
                 rules_of(transfer->call->session, &request->place, &request->rules, err) < 0 &&
                 transfer->order == &writer_sync)
            return -1;
    }

    return 0;
}

static char *places_path(const char *project_dir, const char *branch)
{
    return branch ? str_format("%s/" LANDED_PLACES_STEM "-%016llx.json", project_dir,
                               (unsigned long long)bytes_hash(bytes_of(branch)))
                  : path_join(project_dir, LANDED_PLACES_STEM ".json");
}

static int remember_places(const struct transfer *transfer, struct error *err)
{
    struct work_place landed[WORKSPACES_MAX];
    struct places places = {landed};
    for (size_t i = 0; i < transfer->count; i++)
        if (transfer->parts[i].outcome.message && transfer->parts[i].outcome.result == WORK_DONE)
            landed[places.count++] = transfer->parts[i].request.place;
    const char *branch = transfer->asked->options.branch;
    AUTO_FREE char *path = places_path(transfer->call->project->state, branch);
    if (!places.count)
        return 0;
    if (!landed[0].workspace_count)
        return tree_remove(AT_FDCWD, path, err);
    AUTO_DOC struct doc *record = ENCODE(places, &places);
    for (size_t i = 0; i < places.count; i++) {
        AUTO_FREE char *theirs = places_path(landed[i].project_dir, branch);
        if (landed[i].workspace && versioned_save(theirs, RECORD_FORMAT(LANDED_PLACES_VERSION), record,
                                                  DURABLE_ACROSS_POWER_LOSS, err) < 0)
            return -1;
    }
    return versioned_save(path, RECORD_FORMAT(LANDED_PLACES_VERSION), record, DURABLE_ACROSS_POWER_LOSS, err);
}

static struct work_id review_moved_by(const struct transfer *transfer)
{
    struct work_id moved = {0};
    for (size_t i = 0; i < transfer->count; i++)
        work_id_add(&moved, transfer->parts[i].outcome.moved, transfer->parts[i].request.place.workspace);
    return moved;
}

static int transfer_work(struct service_call *call, const struct message_kind *order,
                         const struct session_transfer *request, int hold, struct error *err)
{
    AUTO_WORKSPACES struct workspaces workspaces;
    AUTO_TRANSFER struct transfer transfer = {call, order, hold, request};
    workspaces_of(call->session, &workspaces);
    if (split(&transfer, &workspaces, err) < 0 || run(&transfer, err) < 0)
        return -1;
    if (order != &writer_rewind)
        look_follow(call, &workspaces, review_moved_by(&transfer));
    return order == &writer_land ? remember_places(&transfer, err) : 0;
}

/* A stopped session needs no pause: one that starts meanwhile waits for the writer's lock. */
static int transfer_while_paused(struct service_call *call, const struct message_kind *order,
                                 struct error *err)
{
    AUTO_FD int hold = supervisor_connect(call->session, err);
    if ((hold < 0 || supervisor_exchange(call, hold, MESSAGE(control_hold), NULL, err) < 0) &&
        err->code != ESRCH)
        return -1;
    int result = transfer_work(call, order, call->request.body, hold, err);
    if (hold >= 0)
        supervisor_exchange(call, hold, MESSAGE(control_let_go), NULL, &(struct error){0});
    return result;
}

static void add_arrival(struct work_arrival *sum, const struct work_place *place,
                        const struct work_arrival *part)
{
    work_id_add(&sum->id, part->id, place->workspace);
    work_id_add(&sum->base, part->base, place->workspace);
    work_id_add(&sum->tree, part->tree, place->workspace);
    if (part->versions.count)
        sum->versions.items[place->workspace] = part->versions.items[0];
    for (size_t i = 0; i < part->commit_count; i++)
        COPY(work_commit, &part->commits[i], ARRAY_PUSH(sum->commits, sum->commit_count));
    sum->counts.files += part->counts.files;
    sum->counts.added += part->counts.added;
    sum->counts.removed += part->counts.removed;
    for (size_t i = 0; i < part->counts.paths.count; i++)
        strings_take(&sum->counts.paths, workspace_path(place, part->counts.paths.items[i]));
    add_files(&sum->flagged, place, &part->flagged);
    sum->unpushed += place->workspace ? 0 : part->unpushed;
    if (place->workspace)
        return;
    sum->branch = str_copy(part->branch);
    sum->started_on = str_copy(part->started_on);
    sum->landed_on = str_copy(part->landed_on);
}

int session_preview(struct service_call *call, const struct session_transfer *request,
                    struct work_arrival *out, struct error *err)
{
    AUTO_WORKSPACES struct workspaces workspaces;
    AUTO_TRANSFER struct transfer transfer = {call, &writer_preview, -1, request};
    workspaces_of(call->session, &workspaces);
    AUTO_CONFIG struct config *config = config_load(call->project->root, err);
    AUTO_WORK_REVIEW struct work_review review = {0};
    work_review_load(call->session->dir, &review);
    *out = (struct work_arrival){
        .looked = review.look.id,
        .check = config && config->land.check && *config->land.check ? str_copy(config->land.check) : NULL};
    while (out->versions.count < workspaces.count)
        *ARRAY_PUSH(out->versions.items, out->versions.count) = (struct work_version){0};
    if (split(&transfer, &workspaces, err) < 0)
        return -1;
    for (size_t i = 0; i < transfer.count; i++) {
        const struct work_transfer *part = &transfer.parts[i].request;
        AUTO_MESSAGE struct message reply = {0};
        if (writer_ask(call, call->session, MESSAGE_OF(writer_preview, part), -1, &reply, err) < 0)
            return part->place.workspace ? error_wrap(err, "%s", part->place.checkout) : -1;
        add_arrival(out, &part->place, BODY(&reply, writer_preview_reply));
    }
    return 0;
}

void work_arrival_release(struct work_arrival *arrival)
{
    RELEASE(work_arrival, arrival);
}

int serve_preview(struct service_call *call, struct error *err)
{
    return session_preview(call, REQUEST(call, service_preview), REPLY(call, service_preview), err);
}

int serve_land(struct service_call *call, struct error *err)
{
    struct session_transfer request = *REQUEST(call, service_land);
    AUTO(work_arrival_release) struct work_arrival arrival = {0};
    AUTO_CONFIG struct config *config = config_load(call->project->root, err);
    /* A configuration that cannot be read does not keep work from landing. */
    if (!config) {
        error_format_wrap(err, "no [land] check runs, and gates' secrets are not looked for");
        call_notice(call, err->message);
    }
    if (config && check_is_untrusted(config))
        call_notice(call, CHECK_IS_UNTRUSTED);
    int go = config && config->land.check && !request.unchecked
                 ? check_before_land(call, &request, &arrival, err)
                 : 1;
    return go <= 0 ? go : transfer_work(call, &writer_land, &request, -1, err);
}

int serve_sync(struct service_call *call, struct error *err)
{
    return transfer_while_paused(call, &writer_sync, err);
}

int serve_discard(struct service_call *call, struct error *err)
{
    return transfer_while_paused(call, &writer_discard, err);
}

int serve_rewind(struct service_call *call, struct error *err)
{
    return transfer_while_paused(call, &writer_rewind, err);
}

static void places_release(struct places *places)
{
    RELEASE(places, places);
}

static void note_undo(const struct transfer *transfer, const char *workspace_id, const char *branch)
{
    AUTO_FREE char *id = str_copy_n(workspace_id, strcspn(workspace_id, "-"));
    AUTO_RECORD struct record session = {0};
    if (record_load(transfer->call->project, id, &session, &(struct error){0}) < 0)
        return;
    AUTO_WORKSPACES struct workspaces workspaces;
    workspaces_of(&session, &workspaces);
    call_log(transfer->call, &session, MESSAGE(event_undo, branch));
    look_follow(&(struct service_call){.session = &session}, &workspaces, review_moved_by(transfer));
}

int serve_undo(struct service_call *call, struct error *err)
{
    const struct project *project = call->project;
    if (!path_exists(AT_FDCWD, project->state))
        return error_set(err, "there is no land to take back in this project");
    const char *branch = REQUEST(call, service_undo)->branch;
    AUTO_FREE char *path = places_path(project->state, branch);
    AUTO_DOC struct doc *record = versioned_load(path, RECORD_FORMAT(LANDED_PLACES_VERSION), err);
    AUTO(places_release) struct places places = {0};
    AUTO_TRANSFER struct transfer transfer = {
        call, &writer_undo, -1, NULL, {{{{project->root, project->state}, {.branch = branch}}}}, 1};
    if (record ? DECODE(places, record, &places, err) < 0 : err->code != ENOENT)
        return -1;
    for (size_t i = 0; i < places.count && i < WORKSPACES_MAX; i++) {
        transfer.parts[i].request.place = places.items[i];
        transfer.parts[i].request.options.branch = places.items[i].memory ? NULL : branch;
        if (str_equal(places.items[i].project_dir, project->state))
            transfer.parts[i].request.place.checkout = project->root;
        transfer.count = i + 1;
    }
    if (run(&transfer, err) < 0)
        return -1;
    const struct work_outcome *outcome = REPLY(call, service_undo);
    if (outcome->result != WORK_CONFLICT)
        unlink(path);
    for (size_t i = 0; outcome->result != WORK_CONFLICT && i < places.count; i++) {
        AUTO_FREE char *theirs = places_path(places.items[i].project_dir, branch);
        AUTO_DOC struct doc *same =
            versioned_load(theirs, RECORD_FORMAT(LANDED_PLACES_VERSION), &(struct error){0});
        if (same && doc_equal(same, record))
            unlink(theirs);
    }
    if (outcome->result == WORK_DONE && outcome->session_id)
        note_undo(&transfer, outcome->session_id, branch);
    return 0;
}
