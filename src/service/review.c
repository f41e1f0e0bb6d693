/* Looking at a session's work. */
#include "weir/work.h"
#include "writer.h"

#include <unistd.h>

int serve_work(struct service_call *call, struct error *err)
{
    AUTO_WORKSPACES struct workspaces workspaces;
    workspaces_of(call->session, &workspaces);
    /* What is listed must outlast a power cut, and either order sees to that. */
    for (size_t i = 0; i < workspaces.count; i++) {
        const struct work_place *place = &workspaces.places[i];
        const struct message_kind *order =
            REQUEST(call, service_work)->chosen && !i ? &writer_export : &writer_anchor;
        AUTO_MESSAGE struct message reply = {0};
        if (work_saved_stamp(place->session_dir) &&
            writer_ask(call, call->session, (struct outgoing){order, place}, -1, &reply, err) < 0)
            call_notice(call, err->message);
    }
    return workspaces_load(&workspaces, REPLY(call, service_work), err);
}

/* Two snapshots of each workspace. */
struct review {
    struct workspaces workspaces;
    struct work_id from[WORKSPACES_MAX], to[WORKSPACES_MAX];
    struct work_id seen[WORKSPACES_MAX];
    const struct strings *paths;
    struct record other; /* whose snapshots `to` are, when two sessions are compared */
    struct workspaces others;
    const char *other_dirs[WORKSPACES_MAX];
    struct work_call readers[WORKSPACES_MAX]; /* started on first use */
};

static void review_release(struct review *review)
{
    for (size_t i = 0; i < review->workspaces.count; i++)
        work_call_close(&review->readers[i]);
    workspaces_release(&review->workspaces);
    workspaces_release(&review->others);
    record_release(&review->other);
}

#define AUTO_REVIEW AUTO(review_release)

static int newest_tree(const struct service_call *call, const struct record *session,
                       const struct work_place *place, bool refresh, struct work_id *out, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    AUTO_WORK_SAVED struct work_saved saved = {0};
    if ((refresh && writer_ask(call, session, MESSAGE_OF(writer_refresh, place), -1, &reply, err) < 0) ||
        work_saved_load(place->session_dir, &saved, err) < 0)
        return -1;
    *out = saved.summary.tree;
    return saved.exists ? 0 : error_set(err, "'%s' has no files of its own", session->name);
}

/* Only the workspaces that both have are compared. */
static int aim_at_other(const struct service_call *call, struct review *review, struct error *err)
{
    const struct review_request *request = call->request.body;
    if (session_find(&(struct about){call->project->root, request->other}, &review->other, err) < 0)
        return -1;
    if (!str_equal(review->other.project.state, call->project->state))
        return error_set(err, "'%s' belongs to another project than '%s'", review->other.name,
                         call->session->name);
    workspaces_of(&review->other, &review->others);
    bool refresh = call->request.kind == &service_changes && !request->listed;
    for (size_t i = 0; i < review->workspaces.count * review->others.count; i++) {
        size_t index = i / review->others.count;
        const struct work_place *own = &review->workspaces.places[index],
                                *theirs = &review->others.places[i % review->others.count];
        if (!str_equal(own->project_dir, theirs->project_dir) || !workspace_is_there(own) ||
            !workspace_is_there(theirs))
            continue;
        review->other_dirs[index] = theirs->session_dir;
        if (newest_tree(call, call->session, own, refresh, &review->from[index], err) < 0 ||
            newest_tree(call, &review->other, theirs, refresh, &review->to[index], err) < 0)
            return -1;
    }
    return 0;
}

static void recall_look(const struct service_call *call, struct review *review)
{
    AUTO_WORK_REVIEW struct work_review saved = {0};
    work_review_load(call->session->dir, &saved);
    for (size_t i = 0; i < saved.look.trees.count && i < WORKSPACES_MAX; i++)
        review->seen[i] = saved.look.trees.items[i];
}

static int review_open(const struct service_call *call, struct review *out, struct error *err)
{
    const struct review_request *request = call->request.body;
    workspaces_of(call->session, &out->workspaces);
    out->paths = &request->paths;
    for (size_t i = 0; i < WORKSPACES_MAX; i++)
        out->readers[i] = WORK_NO_CALL;
    if (request->other)
        return aim_at_other(call, out, err);
    if (request->of_commit) {
        if (request->workspace >= out->workspaces.count)
            return error_set(err, "the session has no such workspace");
        out->from[request->workspace] = request->from;
        out->to[request->workspace] = request->to;
        return 0;
    }
    if (request->marks_new)
        recall_look(call, out);
    return workspaces_split(&out->workspaces, request->from, out->from, err) < 0
               ? -1
               : workspaces_split(&out->workspaces, request->to, out->to, err);
}

static struct work_comparison comparison_of(const struct review *review, size_t index)
{
    return (struct work_comparison){
        review->workspaces.places[index], review->from[index], review->to[index],
        .seen = review->seen[index],      *review->paths,      review->other_dirs[index]};
}

static int ask_reader(struct review *review, size_t index, struct outgoing request, struct message *reply,
                      struct error *err)
{
    if (review->readers[index].socket < 0 && work_call_open(WORK_READER, &review->readers[index], err) < 0)
        return -1;
    return work_ask(&review->readers[index], request, NULL, reply, err);
}

static int take_snapshot(const struct service_call *call, struct review *review, size_t index,
                         struct work_changes *out, struct error *err)
{
    const struct work_place *place = &review->workspaces.places[index];
    AUTO_MESSAGE struct message reply = {0};
    if (!workspace_is_there(place))
        return 0;
    if (writer_ask(call, call->session, MESSAGE_OF(writer_refresh, place), -1, &reply, err) < 0)
        return -1;
    const struct work_report *report = BODY(&reply, writer_refresh_reply);
    if (!report->summary)
        return error_set(err, "'%s' has no files of its own", call->session->name);
    review->from[index] = report->summary->base;
    review->to[index] = report->summary->tree;
    work_id_add(&out->from, review->from[index], index);
    work_id_add(&out->to, review->to[index], index);
    for (size_t i = 0; i < report->omissions.count; i++)
        strings_addf(&out->omissions, "%s%s%s", index ? place->checkout : "", index ? ": " : "",
                     report->omissions.items[i]);
    return 0;
}

static int list_files(struct review *review, size_t index, size_t most, struct work_changes *out,
                      struct error *err)
{
    const struct work_comparison comparison = comparison_of(review, index);
    AUTO_MESSAGE struct message reply = {0};
    if (!*comparison.to.hex)
        return 0;
    if (ask_reader(review, index, MESSAGE_OF(reader_changes, &comparison), &reply, err) < 0)
        return -1;
    const struct work_listing *listing = BODY(&reply, reader_changes_reply);
    if (listing->count > (int64_t)listing->files.count)
        strings_addf(&out->omissions, "only %zu of %lld changed files are listed", listing->files.count,
                     (long long)listing->count);
    for (size_t i = 0; i < listing->files.count; i++) {
        if (most && out->files.count == most) {
            out->unlisted++;
            continue;
        }
        struct work_file *file = ARRAY_PUSH(out->files.items, out->files.count);
        *file = listing->files.items[i];
        file->path = workspace_path(&comparison.place, file->path);
        file->old_path = workspace_path(&comparison.place, file->old_path);
        file->flag = str_copy(file->flag);
    }
    return 0;
}

/* A diff that cannot be read is no failure: the other files can still be. */
static void add_diff(struct review *review, const struct review_request *request, struct work_changes *out)
{
    const struct work_file *file = out->files.items;
    for (size_t i = 0; i < out->files.count; i++)
        if (str_equal(out->files.items[i].path, request->path))
            file = &out->files.items[i];
    const char *path = request->listed ? request->path : file ? file->path : NULL;
    const char *old_path = request->listed ? request->old_path : file ? file->old_path : NULL;
    size_t index;
    old_path = old_path ? workspaces_route(&review->workspaces, old_path, &index) : NULL;
    const char *within = path ? workspaces_route(&review->workspaces, path, &index) : NULL;
    if (!within)
        return;

    struct work_comparison comparison = comparison_of(review, index);
    comparison.path = within;
    comparison.old_path = old_path;
    comparison.most = WORK_MAX_SHOWN_LINES;
    struct error err;
    AUTO_MESSAGE struct message reply = {0};
    out->diff_path = str_copy(path);
    if (ask_reader(review, index, MESSAGE_OF(reader_hunks, &comparison), &reply, &err) < 0)
        out->diff_problem = str_copy(err.message);
    else
        out->diff = TAKE_BODY(&reply, reader_hunks_reply);
}

int serve_changes(struct service_call *call, struct error *err)
{
    const struct review_request *request = REQUEST(call, service_changes);
    struct work_changes *changes = REPLY(call, service_changes);
    AUTO_REVIEW struct review review = {0};
    *changes = (struct work_changes){request->from, request->to};
    if (!*request->to.hex && call->session->retired)
        return 0;
    if (review_open(call, &review, err) < 0)
        return -1;
    for (size_t i = 0; i < review.workspaces.count; i++)
        if ((!*request->to.hex && !request->other && take_snapshot(call, &review, i, changes, err) < 0) ||
            (!request->listed && list_files(&review, i, request->most_files, changes, err) < 0))
            return -1;
    if (request->with_diff)
        add_diff(&review, request, changes);
    return 0;
}

/* The memory is no part of the repository, so its patch is a comment, which `git apply` passes over. */
static int comment_out(int patch, off_t start, struct error *err)
{
    enum { MEMORY_PATCH_MAX_BYTES = 64 << 20 };
    AUTO_BUFFER struct buffer text = {0}, comment = {0};
    if (lseek(patch, start, SEEK_SET) < 0 || fd_read_all(patch, MEMORY_PATCH_MAX_BYTES, &text, err) < 0)
        return error_wrap(err, "the changes to the agent's memory");
    buffer_add_text(&comment, text.length ? "# The agent's memory:\n" : "");
    for (size_t i = 0; i < text.length; i++) {
        buffer_add_text(&comment, !i || text.data[i - 1] == '\n' ? "# " : "");
        buffer_add_char(&comment, text.data[i]);
    }
    return lseek(patch, start, SEEK_SET) < 0 || fd_write_all(patch, buffer_bytes(&comment)) < 0
               ? error_errno(err, "cannot write the patch")
               : 0;
}

int serve_patch(struct service_call *call, struct error *err)
{
    AUTO_REVIEW struct review review = {0};
    AUTO_FD int patch = fd_in_memory("patch", bytes_of(""), err);
    if (patch < 0 || review_open(call, &review, err) < 0)
        return -1;
    for (size_t i = 0; i < review.workspaces.count; i++) {
        struct work_comparison comparison = comparison_of(&review, i);
        AUTO_MESSAGE struct message reply = {0};
        comparison.binary = REQUEST(call, service_patch)->binary;
        comparison.prefix = i ? comparison.place.checkout : NULL;
        off_t start = lseek(patch, 0, SEEK_END);
        if (*comparison.to.hex &&
            (ask_reader(&review, i, with_fd(MESSAGE_OF(reader_patch, &comparison), &patch), &reply, err) <
                 0 ||
             (comparison.place.memory && comment_out(patch, start, err) < 0)))
            return -1;
    }
    if (lseek(patch, 0, SEEK_SET) < 0)
        return error_errno(err, "cannot read the patch");
    call_attach(call, fd_take(&patch));
    return 0;
}

/* A session that cannot be compared just now is shown as not behind. */
int serve_drift(struct service_call *call, struct error *err)
{
    struct session_drift *drift = REPLY(call, service_drift);
    AUTO_WORKSPACES struct workspaces workspaces;
    workspaces_of(call->session, &workspaces);
    for (size_t i = 0; call->session->branch && !call->session->inside && i < workspaces.count; i++) {
        struct work_transfer request = {workspaces.places[i]};
        AUTO_MESSAGE struct message reply = {0};
        if (workspace_is_there(&request.place) &&
            rules_of(call->session, &request.place, &request.rules, err) == 0 &&
            writer_ask(NULL, call->session, MESSAGE_OF(writer_drift, &request), -1, &reply, err) == 0) {
            drift->behind.commits += BODY(&reply, writer_drift_reply)->commits;
            drift->behind.files += BODY(&reply, writer_drift_reply)->files;
        }
        RELEASE(work_rules, &request.rules);
    }
    drift->disk = tree_disk_use(AT_FDCWD, call->session->dir);
    return 0;
}
