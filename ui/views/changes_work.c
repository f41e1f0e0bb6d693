#include <stdlib.h>

#include "changes.h"
#include "outcome.h"

const struct selected_path *marks_find(const struct selection *marks, const char *path)
{
    for (size_t i = 0; i < marks->count; i++)
        if (str_equal(marks->paths[i].path, path))
            return &marks->paths[i];
    return NULL;
}

bool mark_covers(const struct selected_path *mark, size_t hunk)
{
    for (size_t i = 0; mark && i < mark->hunk_count; i++)
        if (mark->hunks[i] == hunk)
            return true;
    return mark && mark->hunk_count == 0;
}

void changes_toggle(const struct changes_tab *tab, struct selection *marks)
{
    const struct work_file *file = changes_chosen_file(tab);
    const struct diff_line *line = changes_chosen_line(tab);
    const struct selected_path *old = marks_find(marks, file->path);
    struct selected_path mark = {str_copy(file->path), str_copy(file->old_path)};

    for (size_t hunk = 0; line && hunk < tab->diff.hunk_count; hunk++)
        if (mark_covers(old, hunk) != (hunk == line->hunk))
            *ARRAY_PUSH(mark.hunks, mark.hunk_count) = hunk;
    bool stays = line ? mark.hunk_count > 0 : !old || old->hunk_count > 0;
    if (mark.hunk_count == tab->diff.hunk_count && !tab->diff.cut)
        mark.hunk_count = 0;

    if (old) {
        struct selected_path *slot = &marks->paths[old - marks->paths];
        RELEASE(selected_path, slot);
        *slot = marks->paths[--marks->count];
    }
    if (stays)
        *ARRAY_PUSH(marks->paths, marks->count) = mark;
    else
        RELEASE(selected_path, &mark);
}

/* Fixes what the answer will apply to, and returns `lead` with a list of it. */
static char *place_order(struct changes_tab *tab, const char *lead)
{
    struct selection *selection = &tab->order.selection;
    RELEASE(work_options, &tab->order);
    COPY(selection, &tab->marks, selection);
    selection->seen_from = tab->changes.from;
    selection->seen_to = tab->changes.to;
    if (selection->count == 0)
        changes_toggle(tab, selection);

    struct buffer text = {0};
    buffer_addf(&text, "%s\n", lead);
    for (size_t i = 0; i < selection->count && i < OUTCOME_NAMED_FILES; i++) {
        size_t hunks = selection->paths[i].hunk_count;
        AUTO_FREE char *note = hunks ? str_format("%zu hunk%s", hunks, plural((int64_t)hunks)) : NULL;
        work_name_file(&text, selection->paths[i].path, note);
    }
    if (selection->count > OUTCOME_NAMED_FILES)
        buffer_addf(&text, "\n  and %zu more", selection->count - OUTCOME_NAMED_FILES);
    return buffer_take(&text);
}

static void start_landing(struct view *view);

static void finished(struct view *view, struct message *reply, const struct error *failure)
{
    struct changes_tab *tab = (struct changes_tab *)view;
    const struct work_outcome *outcome = failure ? NULL : reply->content;
    AUTO_FREE char *text = failure ? str_copy(failure->message) : outcome_describe(outcome);
    tab->working = false;
    if (outcome && outcome->result == WORK_FLAGGED && tab->focused) {
        tab->order.confirmed = outcome->confirmation;
        view_confirm(view, "Land flagged files?", text, start_landing);
    } else if (!outcome || (outcome->result != WORK_DONE && outcome->result != WORK_NOTHING)) {
        ui_fail(view->ui, failure ? "That did not work" : "Nothing was landed", text);
    } else {
        RELEASE(selection, &tab->marks);
        tab->stepping = false;
    }
}

static void start(struct view *view, const struct view_call *call, const struct message_kind *kind)
{
    struct changes_tab *tab = (struct changes_tab *)view;
    tab->working = true;
    view_call(view, call,
              (struct outgoing){kind, &(struct session_transfer){about_session(view->session), tab->order}});
}

static void start_landing(struct view *view)
{
    static const struct view_call call = {"landing", finished};
    start(view, &call, &service_land);
}

static void start_discarding(struct view *view)
{
    static const struct view_call call = {"discarding", finished};
    start(view, &call, &service_discard);
}

static void start_rewinding(struct view *view)
{
    static const struct view_call call = {"rewinding", finished};
    start(view, &call, &service_rewind);
}

void changes_land(struct view *view)
{
    AUTO_FREE char *text =
        place_order((struct changes_tab *)view, "This lands uncommitted. `weir undo` takes it back.");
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
                   tab->saved->in_place ? "The files in your checkout" : "The session's files");
    RELEASE(work_options, &tab->order);
    tab->order.checkpoint = tab->checkpoint;
    view_confirm(view, title, text, start_rewinding);
}
