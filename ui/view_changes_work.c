#include <stdlib.h>

#include "view_changes.h"
#include "work_job.h"

const struct mark *marks_find(const struct marks *marks, const char *path)
{
    for (size_t i = 0; i < marks->count; i++)
        if (str_equal(marks->items[i].path, path))
            return &marks->items[i];
    return NULL;
}

bool mark_covers(const struct mark *mark, size_t hunk)
{
    for (size_t i = 0; mark && i < mark->hunk_count; i++)
        if (mark->hunks[i] == hunk)
            return true;
    return mark && mark->hunk_count == 0;
}

static void mark_release(struct mark *mark)
{
    free(mark->path);
    free(mark->old_path);
    free(mark->hunks);
}

void marks_release(struct marks *marks)
{
    for (size_t i = 0; i < marks->count; i++)
        mark_release(&marks->items[i]);
    free(marks->items);
    *marks = (struct marks){0};
}

void changes_toggle(const struct changes_tab *tab, struct marks *marks)
{
    const struct work_file *file = changes_chosen_file(tab);
    const struct diff_line *line = changes_chosen_line(tab);
    const struct mark *old = marks_find(marks, file->path);
    struct mark mark = {str_copy(file->path), str_copy(file->old_path)};

    for (size_t hunk = 0; line && hunk < tab->diff.hunk_count; hunk++)
        if (mark_covers(old, hunk) != (hunk == line->hunk))
            *ARRAY_PUSH(mark.hunks, mark.hunk_count) = hunk;
    bool stays = line ? mark.hunk_count > 0 : !old || old->hunk_count > 0;
    if (mark.hunk_count == tab->diff.hunk_count && !tab->diff.cut)
        mark.hunk_count = 0;

    if (old) {
        struct mark *slot = &marks->items[old - marks->items];
        mark_release(slot);
        *slot = marks->items[--marks->count];
    }
    if (stays)
        *ARRAY_PUSH(marks->items, marks->count) = mark;
    else
        mark_release(&mark);
}

/* Fixes what the answer will apply to, and returns `lead` with a list of it. */
static char *place_order(struct changes_tab *tab, const char *lead)
{
    struct work_order *order = &tab->order;
    marks_release(&order->marks);
    *order = (struct work_order){.seen = {tab->changes.from, tab->changes.to}};

    for (size_t i = 0; i < tab->marks.count; i++) {
        const struct mark *from = &tab->marks.items[i];
        struct mark *to = ARRAY_PUSH(order->marks.items, order->marks.count);
        *to = (struct mark){str_copy(from->path), str_copy(from->old_path)};
        for (size_t j = 0; j < from->hunk_count; j++)
            *ARRAY_PUSH(to->hunks, to->hunk_count) = from->hunks[j];
    }
    if (order->marks.count == 0)
        changes_toggle(tab, &order->marks);

    struct buffer text = {0};
    buffer_addf(&text, "%s\n", lead);
    for (size_t i = 0; i < order->marks.count && i < WORK_JOB_NAMED_FILES; i++) {
        size_t hunks = order->marks.items[i].hunk_count;
        AUTO_FREE char *note = hunks ? str_format("%zu hunk%s", hunks, hunks == 1 ? "" : "s") : NULL;
        work_name_file(&text, order->marks.items[i].path, note);
    }
    if (order->marks.count > WORK_JOB_NAMED_FILES)
        buffer_addf(&text, "\n  and %zu more", order->marks.count - WORK_JOB_NAMED_FILES);
    return buffer_take(&text);
}

/* The picks are the caller's to free. */
static struct work_pick *picks_of(const struct work_order *order)
{
    struct work_pick *picks = mem_zeroed(order->marks.count, sizeof(*picks));
    for (size_t i = 0; i < order->marks.count; i++) {
        const struct mark *mark = &order->marks.items[i];
        picks[i] = (struct work_pick){mark->path, mark->old_path, mark->hunks, mark->hunk_count};
    }
    return picks;
}

static int land(struct view *view, const struct listener *listener, struct doc *result, struct error *err)
{
    const struct work_order *order = &((struct changes_tab *)view)->order;
    AUTO_FREE struct work_pick *picks = picks_of(order);
    const struct work_land_options options = {
        .selection = {picks, order->marks.count, &order->seen},
        .confirmed = order->confirmed,
    };
    const struct work_listener relay = work_relay(&listener);
    AUTO_WORK_OUTCOME struct work_outcome outcome = {0};
    return work_land(view->record, &options, &relay, &outcome, err) < 0 ? -1
                                                                        : work_describe(&outcome, result);
}

static int discard(struct view *view, const struct listener *listener, struct doc *result, struct error *err)
{
    const struct work_order *order = &((struct changes_tab *)view)->order;
    AUTO_FREE struct work_pick *picks = picks_of(order);
    const struct work_selection selection = {picks, order->marks.count, &order->seen};
    const struct work_listener relay = work_relay(&listener);
    AUTO_WORK_OUTCOME struct work_outcome outcome = {0};
    return work_discard(view->record, &selection, &relay, &outcome, err) < 0
               ? -1
               : work_describe(&outcome, result);
}

static int rewind_session(struct view *view, const struct listener *listener, struct doc *result,
                          struct error *err)
{
    int64_t checkpoint = ((struct changes_tab *)view)->order.checkpoint;
    const struct work_listener relay = work_relay(&listener);
    AUTO_WORK_OUTCOME struct work_outcome outcome = {0};
    return work_rewind(view->record, checkpoint, &relay, &outcome, err) < 0 ? -1
                                                                            : work_describe(&outcome, result);
}

static void start_landing(struct view *view);

static void finished(struct view *view, const struct doc *result, const struct error *failure)
{
    struct changes_tab *tab = (struct changes_tab *)view;
    enum work_result verdict = (enum work_result)doc_int(result, "verdict", WORK_DONE);
    const char *text = failure ? failure->message : doc_string(result, "text", "");

    tab->working = false;
    tab->stale = true;
    if (verdict == WORK_FLAGGED && tab->focused) {
        tab->order.confirmed = work_id_read(result, "confirmation");
        view_confirm(view, "Land flagged files?", text, start_landing);
    } else if (failure || verdict == WORK_FLAGGED || verdict == WORK_CONFLICT) {
        ui_fail(view->ui, failure ? "That did not work" : "Nothing was landed", text);
    } else {
        marks_release(&tab->marks);
        tab->stepping = false;
    }
}

static void start(struct view *view, const struct view_job *job)
{
    ((struct changes_tab *)view)->working = true;
    view_start(view, job);
}

static void start_landing(struct view *view)
{
    static const struct view_job job = {"landing", land, finished};
    start(view, &job);
}

static void start_discarding(struct view *view)
{
    static const struct view_job job = {"discarding", discard, finished};
    start(view, &job);
}

static void start_rewinding(struct view *view)
{
    static const struct view_job job = {"rewinding", rewind_session, finished};
    start(view, &job);
}

void changes_land(struct view *view)
{
    AUTO_FREE char *text = place_order(
        (struct changes_tab *)view, "This goes into your checkout, uncommitted. `weir undo` takes it back.");
    view_confirm(view, "Land these changes?", text, start_landing);
}

void changes_discard(struct view *view)
{
    AUTO_FREE char *text = place_order((struct changes_tab *)view,
                                       "This is undone in the session. A checkpoint is taken first.");
    view_confirm(view, "Discard these changes?", text, start_discarding);
}

void changes_rewind(struct view *view)
{
    struct changes_tab *tab = (struct changes_tab *)view;
    AUTO_FREE char *title = str_format("Rewind to checkpoint %lld?", (long long)tab->checkpoint);
    AUTO_FREE char *text =
        str_format("%s go back to how they were then. A checkpoint is taken first.",
                   tab->stored.in_place ? "The files in your checkout" : "The session's files");
    tab->order.checkpoint = tab->checkpoint;
    view_confirm(view, title, text, start_rewinding);
}
