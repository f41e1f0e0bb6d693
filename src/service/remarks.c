/* How far the user's review has come: what they have looked at, and their remarks for the agent. */
#include "writer.h"

#include <stdlib.h>
#include <string.h>

enum { REMARK_MAX_BYTES = 16 << 10, QUOTE_MAX_BYTES = 200 };

static int save(const struct service_call *call, const struct work_review *review, struct error *err)
{
    if (work_review_save(call->session->dir, review, err) < 0)
        return -1;
    store_announce();
    return 0;
}

static int keep_look(const struct service_call *call, const struct session_look *look, struct error *err)
{
    AUTO_WORKSPACES struct workspaces workspaces;
    AUTO_WORK_REVIEW struct work_review review = {0};
    struct work_id trees[WORKSPACES_MAX];
    workspaces_of(call->session, &workspaces);
    AUTO_FD int lock = work_review_open(call->session->dir, &review, err);
    if (lock < 0 || workspaces_split(&workspaces, look->tree, trees, err) < 0)
        return -1;
    if (str_equal(review.look.id.hex, look->id.hex))
        return 0;
    RELEASE(work_look, &review.look);
    COPY(work_look, (&(struct work_look){look->id, look->tree, {trees, workspaces.count}}), &review.look);
    return save(call, &review, err);
}

int serve_looked(struct service_call *call, struct error *err)
{
    return keep_look(call, REQUEST(call, service_looked), err);
}

void look_follow(const struct service_call *call, const struct workspaces *workspaces, struct work_id moved)
{
    AUTO_WORK_SAVED struct work_saved saved = {0};
    struct error ignored;
    if (workspaces_load(workspaces, &saved, &ignored) < 0 || !*saved.review.look.id.hex)
        return;
    work_id_add(&moved, saved.summary.id, 0);
    if (str_equal(moved.hex, saved.review.look.id.hex))
        keep_look(call, &(struct session_look){.id = saved.summary.id, saved.summary.tree}, &ignored);
}

static void drop_remark(struct work_review *review, const struct work_remark *like)
{
    size_t kept = 0;
    for (size_t i = 0; i < review->remark_count; i++) {
        struct work_remark *each = &review->remarks[i];
        if (str_equal(each->path, like->path) && each->line == like->line && each->removed == like->removed)
            RELEASE(work_remark, each);
        else
            review->remarks[kept++] = *each;
    }
    review->remark_count = kept;
}

int serve_remark(struct service_call *call, struct error *err)
{
    const struct work_remark *remark = &REQUEST(call, service_remark)->remark;
    AUTO_WORK_REVIEW struct work_review review = {0};
    AUTO_FD int lock = work_review_open(call->session->dir, &review, err);
    if (lock < 0)
        return -1;
    drop_remark(&review, remark);
    if (review.remark_count >= WORK_MAX_REMARKS || strlen(remark->text) > REMARK_MAX_BYTES)
        return error_set(err, "%d remarks of %s each may wait; send them first", WORK_MAX_REMARKS,
                         size_label(REMARK_MAX_BYTES).text);
    if (*remark->text)
        COPY(work_remark, remark, ARRAY_PUSH(review.remarks, review.remark_count));
    return save(call, &review, err);
}

static void write_remark(struct buffer *text, const struct work_remark *remark)
{
    buffer_add_text(text, "\n\n");
    text_escape_into(text, bytes_of(remark->path));
    if (remark->line)
        buffer_addf(text, ":%lld%s", (long long)remark->line,
                    remark->removed ? " (a line that you removed)" : "");
    if (remark->quote && *remark->quote) {
        buffer_add_text(text, "\n| ");
        text_escape_into(
            text, (struct bytes){(const uint8_t *)remark->quote, strnlen(remark->quote, QUOTE_MAX_BYTES)});
    }
    buffer_addf(text, "\n%s", remark->text);
}

/* Sending may wait for the agent, so the lock is not held meanwhile. */
int serve_send_remarks(struct service_call *call, struct error *err)
{
    AUTO_WORK_REVIEW struct work_review sent = {0}, review = {0};
    AUTO_BUFFER struct buffer text = {0};
    work_review_load(call->session->dir, &sent);
    if (!sent.remark_count)
        return error_set(err, "there are no remarks for %s", call->session->name);
    buffer_add_text(&text, "I have reviewed your changes. Please address these remarks.");
    for (size_t i = 0; i < sent.remark_count; i++)
        write_remark(&text, &sent.remarks[i]);
    AUTO_FD int lock = session_send(call, buffer_bytes(&text), err) < 0
                           ? -1
                           : work_review_open(call->session->dir, &review, err);
    if (lock < 0)
        return error_wrap(err, "the remarks are kept");
    for (size_t i = 0; i < sent.remark_count; i++)
        drop_remark(&review, &sent.remarks[i]);
    REPLY(call, service_send_remarks)->done =
        str_format("sent %zu remark%s to %s", sent.remark_count, plural((int64_t)sent.remark_count),
                   call->session->name);
    return save(call, &review, err);
}
