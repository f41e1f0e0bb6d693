/* Looking at a session's work. */
#include "weir/work.h"
#include "writer.h"

#include <unistd.h>

int serve_work(struct service_call *call, struct error *err)
{
    return work_saved_load(call->session->dir, REPLY(call, service_work), err);
}

static int take_snapshot(const struct service_call *call, struct work_changes *out, struct error *err)
{
    const struct work_place place = place_of(call->session);
    AUTO_MESSAGE struct message reply = {0};
    if (writer_ask(call, call->session, MESSAGE_OF(writer_refresh, &place), -1, &reply, err) < 0)
        return -1;
    const struct work_report *report = BODY(&reply, writer_refresh_reply);
    if (!report->summary)
        return error_set(err, "'%s' has no files of its own", call->session->name);
    out->from = report->summary->base;
    out->to = report->summary->tree;
    strings_copy(&out->omissions, &report->omissions);
    return 0;
}

static int list_files(const struct work_call *reader, const struct work_comparison *comparison, size_t most,
                      struct work_changes *out, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    if (work_ask(reader, MESSAGE_OF(reader_changes, comparison), NULL, &reply, err) < 0)
        return -1;
    const struct work_listing *listing = BODY(&reply, reader_changes_reply);
    struct work_files listed = listing->files;
    if (listing->count > (int64_t)listed.count)
        strings_addf(&out->omissions, "only %zu of %lld changed files are listed", listed.count,
                     (long long)listing->count);
    listed.count = most && most < listed.count ? most : listed.count;
    out->unlisted = (int64_t)(listing->files.count - listed.count);
    COPY(work_files, &listed, &out->files);
    return 0;
}

/* A diff that cannot be read is no failure: the other files can still be. */
static void add_diff(const struct work_call *reader, struct work_comparison comparison, bool listed,
                     struct work_changes *out)
{
    const struct work_file *file = out->files.items;
    for (size_t i = 0; i < out->files.count; i++)
        if (str_equal(out->files.items[i].path, comparison.path))
            file = &out->files.items[i];
    if (!listed) {
        comparison.path = file ? file->path : NULL;
        comparison.old_path = file ? file->old_path : NULL;
    }
    if (!comparison.path)
        return;
    struct error err;
    AUTO_MESSAGE struct message reply = {0};
    out->diff_path = str_copy(comparison.path);
    if (work_ask(reader, MESSAGE_OF(reader_hunks, &comparison), NULL, &reply, &err) < 0) {
        out->diff_problem = str_copy(err.message);
        return;
    }
    out->diff = TAKE_BODY(&reply, reader_hunks_reply);
}

int serve_changes(struct service_call *call, struct error *err)
{
    const struct review_request *request = REQUEST(call, service_changes);
    struct work_changes *changes = REPLY(call, service_changes);
    AUTO_WORK_CALL struct work_call reader = WORK_NO_CALL;
    *changes = (struct work_changes){request->from, request->to};
    if (!*request->to.hex && call->session->retired)
        return 0;
    if ((!*request->to.hex && take_snapshot(call, changes, err) < 0) ||
        work_call_open(WORK_READER, &reader, err) < 0)
        return -1;
    const struct work_comparison comparison = {
        place_of(call->session), changes->from,     changes->to,
        request->path,           request->old_path, WORK_MAX_SHOWN_LINES};
    if (!request->listed && list_files(&reader, &comparison, request->most_files, changes, err) < 0)
        return -1;
    if (request->with_diff)
        add_diff(&reader, comparison, request->listed, changes);
    return 0;
}

int serve_patch(struct service_call *call, struct error *err)
{
    const struct review_request *request = REQUEST(call, service_patch);
    const struct outgoing order =
        MESSAGE(reader_patch, place_of(call->session), request->from, request->to, .binary = request->binary);
    AUTO_MESSAGE struct message reply = {0};
    AUTO_FD int patch = fd_in_memory("patch", bytes_of(""), err);
    if (patch < 0 || work_ask_once(WORK_READER, with_fd(order, &patch), NULL, &reply, err) < 0)
        return -1;
    if (lseek(patch, 0, SEEK_SET) < 0)
        return error_errno(err, "cannot read the patch");
    call_attach(call, fd_take(&patch));
    return 0;
}

/* A session that cannot be compared just now is shown as not behind. */
int serve_drift(struct service_call *call, struct error *err)
{
    struct session_drift *drift = REPLY(call, service_drift);
    const struct work_place place = place_of(call->session);
    AUTO_MESSAGE struct message reply = {0};
    if (call->session->worktree &&
        writer_ask(NULL, call->session, MESSAGE_OF(writer_drift, &place), -1, &reply, err) == 0)
        drift->behind = *BODY(&reply, writer_drift_reply);
    drift->disk = tree_disk_use(AT_FDCWD, call->session->dir);
    return 0;
}
