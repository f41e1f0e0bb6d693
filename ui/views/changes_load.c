/* One call at a time reads the files and the chosen one's diff together, so that the two always agree. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "../state/ui.h"
#include "changes.h"

enum { TAB_COLS = 4 };

static bool same_id(struct work_id a, struct work_id b)
{
    return str_equal(a.hex, b.hex);
}

bool changes_are_current(const struct changes_tab *tab)
{
    return same_id(tab->from, tab->changes.from) && same_id(tab->to, tab->changes.to);
}

const struct work_file *changes_chosen_file(const struct changes_tab *tab)
{
    return tab->files.count ? &tab->changes.files.items[tab->listed[tab->files.cursor]] : NULL;
}

const struct shown_diff *changes_chosen_diff(const struct changes_tab *tab)
{
    const struct work_file *file = changes_chosen_file(tab);
    return file && str_equal(file->path, tab->diff.path) ? &tab->diff : NULL;
}

const struct diff_line *changes_chosen_line(const struct changes_tab *tab)
{
    const struct shown_diff *diff = changes_chosen_diff(tab);
    return tab->reading && diff && (size_t)tab->rows.cursor < diff->row_count
               ? diff->rows[tab->rows.cursor].line
               : NULL;
}

const struct work_checkpoint *changes_checkpoint(const struct changes_tab *tab)
{
    for (size_t i = 0; tab->stepping && i < tab->saved->checkpoint_count; i++)
        if (tab->saved->checkpoints[i].n == tab->checkpoint)
            return &tab->saved->checkpoints[i];
    return NULL;
}

const struct work_commit *changes_commit(const struct changes_tab *tab)
{
    return tab->commit && tab->commit <= tab->arrival.commit_count ? &tab->arrival.commits[tab->commit - 1]
                                                                   : NULL;
}

const struct row *changes_other(const struct changes_tab *tab)
{
    return tab->other ? rows_find(&tab->view.ui->rows, tab->other) : NULL;
}

bool changes_is_aside(const struct changes_tab *tab)
{
    return tab->stepping || changes_commit(tab) || changes_other(tab);
}

void shown_diff_release(struct shown_diff *diff)
{
    for (size_t i = 0; i < diff->line_count; i++)
        free(diff->lines[i].text);
    free(diff->lines);
    free(diff->rows);
    free(diff->path);
    free(diff->problem);
    *diff = (struct shown_diff){0};
}

/* Returns the length of what it added. */
static size_t add_line(struct shown_diff *diff, char origin, int64_t number, const char *text)
{
    AUTO_BUFFER struct buffer shown = {0};
    size_t length = strlen(text), kept = MIN(length, CHANGES_MAX_LINE_BYTES);

    for (size_t at = 0, run; at < kept; at += run + 1) {
        run = MIN(strcspn(text + at, "\t"), kept - at);
        text_escape_into(&shown, (struct bytes){(const uint8_t *)text + at, run});
        if (at + run < kept)
            buffer_addf(&shown, "%*s", (int)(TAB_COLS - shown.length % TAB_COLS), "");
    }
    if (kept < length)
        buffer_addf(&shown, " [and %s more on this line]", size_label(length - kept).text);
    size_t shown_length = shown.length;
    diff->hunk_count += origin == ORIGIN_HUNK;
    diff->highest_number = MAX(diff->highest_number, number);
    *ARRAY_PUSH(diff->lines, diff->line_count) =
        (struct diff_line){origin, buffer_take(&shown), number, diff->hunk_count - 1};
    return shown_length + 1;
}

static char origin_of(const struct work_line *line)
{
    return (char)(line->origin == '+' || line->origin == '-' || line->origin == '\\' ? line->origin : ' ');
}

static void add_lines(struct shown_diff *shown, const struct work_diff *diff)
{
    size_t total = 0;

    for (size_t i = 0; i < diff->hunk_count && total <= CHANGES_MAX_DIFF_BYTES; i++) {
        const struct work_hunk *hunk = &diff->hunks[i];
        total += add_line(shown, ORIGIN_HUNK, 0, hunk->header);
        for (size_t j = 0, fresh = 0; j < hunk->line_count && total <= CHANGES_MAX_DIFF_BYTES; j++) {
            const struct work_line *line = &hunk->lines[j];
            total += add_line(shown, origin_of(line), line->new_number ? line->new_number : line->old_number,
                              line->text);
            shown->lines[shown->line_count - 1].fresh = fresh < hunk->fresh_count && hunk->fresh[fresh] == j;
            fresh += shown->lines[shown->line_count - 1].fresh;
        }
    }
    shown->cut = diff->cut || total > CHANGES_MAX_DIFF_BYTES;
}

/* While something is marked, the older snapshots stay on show. */
static bool needs_files(const struct changes_tab *tab)
{
    return (!changes_are_current(tab) || !same_id(tab->looked, tab->saved->review.look.id)) &&
           tab->marks.count == 0;
}

/* In a run of removed lines and then added ones, the first of each are counterparts, and so on. */
static void pair_lines(struct shown_diff *diff)
{
    size_t next = 0, end = 0;
    for (size_t i = 0; i < diff->line_count; i++) {
        struct diff_line *line = &diff->lines[i];
        if (line->origin == '-') {
            next = i == end ? next : i;
            end = i + 1;
        } else if (line->origin == '+' && next < end) {
            line->counterpart = diff->lines[next].text;
            diff->lines[next++].counterpart = line->text;
        } else if (line->origin != '\\') {
            next = end;
        }
    }
}

static void take_diff(struct changes_tab *tab, const struct work_changes *read)
{
    struct shown_diff *diff = &tab->diff;
    if (!str_equal(diff->path, read->diff_path))
        tab->rows = (struct list){0};
    shown_diff_release(diff);
    diff->path = str_copy(read->diff_path);
    diff->problem = str_copy(read->diff_problem);
    add_lines(diff, &read->diff);
    pair_lines(diff);
}

static void list_files(struct changes_tab *tab)
{
    const struct work_files *files = &tab->changes.files;
    int count = 0;

    tab->listed = mem_resize(tab->listed, files->count + 1, sizeof(*tab->listed));
    for (size_t i = 0; i < files->count; i++) {
        if (!filter_matches(tab->view.filter, files->items[i].path))
            continue;
        if (str_equal(files->items[i].path, tab->chosen))
            tab->files.cursor = count;
        tab->listed[count++] = i;
    }
    list_fit(&tab->files, count, MAX(tab->files.page, 1));
    changes_choose(tab);
}

static void loaded(struct view *view, struct message *reply, const struct error *failure)
{
    struct changes_tab *tab = (struct changes_tab *)view;
    tab->loading = false;
    str_replace(&tab->problem, failure ? failure->message : NULL);
    if (failure || (tab->loading_files && tab->marks.count))
        return;
    take_diff(tab, reply->content);
    if (tab->loading_files) {
        RELEASE(work_changes, &tab->changes);
        tab->changes = TAKE_BODY(reply, service_changes_reply);
        tab->shows_step = tab->loading_step;
    }
    list_files(tab);
}

void changes_choose(struct changes_tab *tab)
{
    const struct work_file *file = changes_chosen_file(tab);
    if (file && !str_equal(file->path, tab->chosen)) {
        str_replace(&tab->chosen, file->path);
        tab->reading = false;
    }
    tab->reading &= file != NULL;
}

/* A checkpoint is shown against the one before it. */
static void aim(struct changes_tab *tab)
{
    const struct work_checkpoint *step = changes_checkpoint(tab);
    struct work_id from = !step                             ? tab->saved->summary.base
                          : step == tab->saved->checkpoints ? step->base
                                                            : step[-1].tree;
    struct work_id to = step ? step->tree : tab->saved->summary.tree;
    if (changes_commit(tab)) {
        from = changes_commit(tab)->from;
        to = changes_commit(tab)->to;
    } else if (changes_other(tab)) {
        from = to;
        to = changes_other(tab)->work.summary.tree;
    }

    if (!same_id(from, tab->from) || !same_id(to, tab->to))
        free(TAKE(tab->problem));
    tab->stepping = step != NULL;
    tab->from = from;
    tab->to = to;
    if (changes_are_current(tab))
        tab->shows_step = changes_is_aside(tab);
}

/* A failure is met again, and reported, by a land. */
static void previewed(struct view *view, struct message *reply, const struct error *failure)
{
    struct changes_tab *tab = (struct changes_tab *)view;
    tab->previewing = false;
    RELEASE(work_arrival, &tab->arrival);
    if (!failure)
        tab->arrival = TAKE_BODY(reply, service_preview_reply);
}

static void preview(struct changes_tab *tab)
{
    static const struct view_call previewing = {.done = previewed};
    const struct work_summary *summary = &tab->saved->summary;
    if (tab->previewing || !tab->saved->exists || tab->saved->in_place ||
        same_id(tab->previewed, summary->id))
        return;
    tab->previewed = summary->id;
    tab->previewing = true;
    view_call(&tab->view, &previewing,
              MESSAGE(service_preview, about_session(tab->view.session), {.as_saved = true}));
}

void changes_refresh(struct changes_tab *tab)
{
    static const struct view_call loading = {.done = loaded};
    preview(tab);
    aim(tab);
    if (view_row(&tab->view)->work_problem)
        str_replace(&tab->problem, view_row(&tab->view)->work_problem);
    list_files(tab);
    const struct work_file *file = changes_chosen_file(tab);
    if (tab->loading || tab->problem || !*tab->to.hex ||
        !(needs_files(tab) || (file && !changes_chosen_diff(tab))))
        return;

    bool anew = needs_files(tab) || !file;
    const struct review_request request = {
        .about = about_session(tab->view.session),
        .from = anew ? tab->from : tab->changes.from,
        .to = anew ? tab->to : tab->changes.to,
        .listed = !anew,
        .most_files = CHANGES_MAX_FILES,
        .with_diff = true,
        .path = tab->chosen,
        .old_path = anew ? NULL : file->old_path,
        .marks_new = !changes_is_aside(tab),
        .other = changes_other(tab) ? tab->other : NULL,
        .of_commit = changes_commit(tab) != NULL,
        .workspace = changes_commit(tab) ? changes_commit(tab)->workspace : 0,
    };
    tab->loading = true;
    tab->loading_files = anew;
    tab->loading_step = changes_is_aside(tab);
    if (anew)
        tab->looked = tab->saved->review.look.id;
    tab->loading_since = clock_steady_ms();
    view_call(&tab->view, &loading, MESSAGE_OF(service_changes, &request));
}
