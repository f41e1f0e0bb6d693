#include "changes.h"

#include <stdlib.h>
#include <sys/param.h>

#include "../state/ui.h"
#include "../tty/input.h"
#include "views.h"

enum { WHEEL_ROWS = 3 };

static struct changes_tab *tab_of(const struct view *view)
{
    return (struct changes_tab *)view;
}

static void open_tab(struct view *view)
{
    tab_of(view)->saved = &view_row(view)->work;
}

static void close_tab(struct view *view)
{
    struct changes_tab *tab = tab_of(view);
    if (tab->focused)
        changes_note_look(tab);
    RELEASE(work_arrival, &tab->arrival);
    free(tab->other);
    RELEASE(work_changes, &tab->changes);
    shown_diff_release(&tab->diff);
    RELEASE(selection, &tab->marks);
    RELEASE(work_options, &tab->order);
    free(tab->problem);
    free(tab->listed);
    free(tab->chosen);
}

/* Coming back to the tab tries again what failed. */
static void shown(struct view *view, bool visible, bool focused)
{
    struct changes_tab *tab = tab_of(view);
    if (tab->focused && !(visible && focused))
        changes_note_look(tab);
    tab->focused = visible && focused;

    free(TAKE(tab->problem));
}

static void scroll_diff(struct changes_tab *tab, int rows)
{
    struct list *list = &tab->rows;
    int last = MAX(list->count - 1, 0);
    list->first = MAX(MIN(list->first + rows, list->count - list->page), 0);
    list->cursor = MAX(MIN(list->cursor + rows, MIN(last, list->first + list->page - 1)), list->first);
}

/* From the list of files too, the page keys turn the diff. */
static void move(struct view *view, enum motion motion)
{
    struct changes_tab *tab = tab_of(view);
    if (motion == MOTION_PAGE_UP || motion == MOTION_PAGE_DOWN)
        scroll_diff(tab, (motion == MOTION_PAGE_UP ? -1 : 1) * MAX(tab->rows.page - 1, 1));
    else
        list_move(tab->reading ? &tab->rows : &tab->files, motion);
    changes_choose(tab);
}

static void show_work(struct changes_tab *tab)
{
    tab->stepping = tab->reading = false;
    tab->commit = 0;
    free(TAKE(tab->other));
}

static bool back(struct view *view)
{
    struct changes_tab *tab = tab_of(view);
    if (tab->reading)
        tab->reading = false;
    else if (tab->marks.count)
        RELEASE(selection, &tab->marks);
    else if (changes_is_aside(tab))
        show_work(tab);
    else
        return false;
    return true;
}

static bool take_mouse(struct view *view, const struct input *input)
{
    struct changes_tab *tab = tab_of(view);
    const struct mouse *mouse = &input->mouse;
    if (input->kind != INPUT_MOUSE || mouse->action != MOUSE_PRESS)
        return false;

    bool up = mouse->button == MOUSE_WHEEL_UP, wheel = up || mouse->button == MOUSE_WHEEL_DOWN;
    if (canvas_holds(&tab->files_place, mouse->row, mouse->col)) {
        tab->reading = false;
        if (wheel)
            list_move(&tab->files, up ? MOTION_UP : MOTION_DOWN);
        else
            list_click(&tab->files, mouse->row - tab->files_place.top);
        changes_choose(tab);
    } else if (wheel) {
        scroll_diff(tab, up ? -WHEEL_ROWS : WHEEL_ROWS);
    } else if (canvas_holds(&tab->diff_place, mouse->row, mouse->col)) {
        tab->reading |= list_click(&tab->rows, mouse->row - tab->diff_place.top);
    }
    return true;
}

static bool can_read(const struct view *view)
{
    return !tab_of(view)->reading && changes_chosen_file(tab_of(view));
}

static void read_diff(struct view *view)
{
    tab_of(view)->reading = true;
}

static bool has_hunks(const struct view *view)
{
    const struct shown_diff *diff = changes_chosen_diff(tab_of(view));
    return diff && diff->row_count > 0;
}

static void go_to_hunk(struct changes_tab *tab, int step)
{
    struct list *list = &tab->rows;
    for (int row = list->cursor + step; row >= 0 && (size_t)row < tab->diff.row_count; row += step) {
        if (tab->diff.rows[row].line->origin == ORIGIN_HUNK) {
            list->cursor = list->first = row;
            break;
        }
    }
    tab->reading = true;
}

static void next_hunk(struct view *view)
{
    go_to_hunk(tab_of(view), 1);
}

static void previous_hunk(struct view *view)
{
    go_to_hunk(tab_of(view), -1);
}

/* Only the session's own work can be picked, and a hunk only once it is on the screen. */
static bool can_remark(const struct view *view)
{
    const struct changes_tab *tab = tab_of(view);
    return changes_chosen_file(tab) && !tab->problem && tab->saved->exists &&
           (!tab->reading || changes_chosen_diff(tab));
}

static bool can_pick(const struct view *view)
{
    const struct changes_tab *tab = tab_of(view);
    return can_remark(view) && !changes_is_aside(tab) && !tab->shows_step && !tab->working &&
           !tab->saved->in_place;
}

static bool has_remarks(const struct view *view)
{
    return tab_of(view)->saved->review.remark_count > 0;
}

static void toggle_mark(struct view *view)
{
    changes_toggle(tab_of(view), &tab_of(view)->marks);
}

static bool has_marks(const struct view *view)
{
    return tab_of(view)->marks.count > 0;
}

/* With marks, the key is never left to the action that lands everything. */
static void land_marked(struct view *view)
{
    if (!tab_of(view)->working)
        changes_land(view);
}

/* The place of the checkpoint on show; past the last for the session's work. */
static size_t step_index(const struct changes_tab *tab)
{
    const struct work_checkpoint *step = changes_checkpoint(tab);
    return step ? (size_t)(step - tab->saved->checkpoints) : tab->saved->checkpoint_count;
}

static void step_to(struct changes_tab *tab, size_t index)
{
    show_work(tab);
    tab->stepping = index < tab->saved->checkpoint_count;
    tab->checkpoint = tab->stepping ? tab->saved->checkpoints[index].n : 0;
}

static bool has_older(const struct view *view)
{
    return !has_marks(view) && step_index(tab_of(view)) > 0;
}

static void step_older(struct view *view)
{
    step_to(tab_of(view), step_index(tab_of(view)) - 1);
}

static bool is_stepping(const struct view *view)
{
    return tab_of(view)->stepping && !tab_of(view)->working;
}

static void step_newer(struct view *view)
{
    step_to(tab_of(view), step_index(tab_of(view)) + 1);
}

static bool has_commits(const struct view *view)
{
    return !has_marks(view) && tab_of(view)->arrival.commit_count > 0;
}

/* After the last comes the work as a whole again. */
static void next_commit(struct view *view)
{
    struct changes_tab *tab = tab_of(view);
    size_t next = (tab->commit + 1) % (tab->arrival.commit_count + 1);
    show_work(tab);
    tab->commit = next;
}

/* The first session of the same project after `previous`, or NULL. */
static const struct row *next_other(const struct view *view, const char *previous)
{
    const struct rows *rows = &view->ui->rows;
    for (size_t i = 0; i < rows->count; i++) {
        const struct row *row = rows->items[i];
        if (!previous && row != view_row(view) && row->work.exists &&
            str_equal(row->session.project, view->session->project))
            return row;
        previous = str_equal(previous, row->session.id) ? NULL : previous;
    }
    return NULL;
}

static bool can_compare(const struct view *view)
{
    return !has_marks(view) && tab_of(view)->saved->exists && next_other(view, NULL);
}

static void compare(struct view *view)
{
    const struct row *next = next_other(view, tab_of(view)->other);
    show_work(tab_of(view));
    tab_of(view)->other = next ? str_copy(next->session.id) : NULL;
}

static const struct action actions[] = {
    {"read_diff", "enter", "hunks", "move in the file's diff", .run_in = read_diff, can_read},
    {"send_remarks", "M", "send", "send the remarks to the agent, as one message",
     .run_in = changes_send_remarks, has_remarks},
    {"remark", "c", "remark", "write a remark on this line, hunk or file", .run_in = changes_remark,
     can_remark},
    {"mark_change", "space", "mark", "mark the file, or in the diff the hunk", .run_in = toggle_mark,
     can_pick},
    {"land_marked", "l", "land marked", "land what is marked", .run_in = land_marked, has_marks,
     .yields = true},
    {"discard", "x", "discard", "undo what is marked, or under the cursor", .run_in = changes_discard,
     can_pick},
    {"next_commit", "C", "commits", "show each commit that would land, in turn", .run_in = next_commit,
     has_commits},
    {"compare", "=", NULL, "compare with each other session of the project, in turn", .run_in = compare,
     can_compare},
    {"next_hunk", "n", NULL, "the next hunk", .run_in = next_hunk, has_hunks},
    {"previous_hunk", "N", NULL, "the previous hunk", .run_in = previous_hunk, has_hunks},
    {"older_checkpoint", "[", "older", "step back through the checkpoints", .run_in = step_older, has_older},
    {"newer_checkpoint", "]", "newer", "step forward again", .run_in = step_newer, is_stepping},
    {"rewind", "R", "rewind", "put the files back as they were at this checkpoint", .run_in = changes_rewind,
     is_stepping},
    {0},
};

const struct view_class changes_view = {
    .title = "Changes",
    .size = sizeof(struct changes_tab),
    .actions = actions,
    .filters = true,
    .open = open_tab,
    .close = close_tab,
    .draw = changes_draw,

    .shown = shown,
    .move = move,
    .back = back,
    .input = take_mouse,
};
