#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "changed_words.h"
#include "changes.h"

enum { SIDE_BY_SIDE_COLS = 120, SLOW_MS = 400, LEAST_TEXT_COLS = 8, COMMIT_ROWS = 3 };

static void write_counts(struct pen *pen, int64_t added, int64_t removed)
{
    AUTO_FREE char *minus =
        str_format(" %s%lld ", canvas_glyph(&pen->canvas, GLYPH_MINUS), (long long)removed);
    AUTO_FREE char *plus = str_format(" +%lld", (long long)added);
    pen_right(pen, removed ? ROLE_REMOVED : ROLE_MUTED, minus);
    pen_right(pen, added ? ROLE_ADDED : ROLE_MUTED, plus);
}

static void draw_summary(const struct changes_tab *tab, struct pen pen)
{
    const struct work_files *files = &tab->changes.files;
    const struct work_checkpoint *step = changes_checkpoint(tab);
    int64_t added = 0, removed = 0, flagged = 0, fresh = 0,
            count = (int64_t)files->count + tab->changes.unlisted;
    for (size_t i = 0; i < files->count; i++) {
        added += files->items[i].added;
        removed += files->items[i].removed;
        flagged += files->items[i].flag != NULL;
        fresh += files->items[i].fresh;
    }

    write_counts(&pen, added, removed);
    if (step) {
        pen_printf(&pen, ROLE_ACCENT, " Checkpoint %lld", (long long)step->n);
        pen_printf(&pen, ROLE_MUTED, " %s, %s ago ", step->why,
                   duration_label(MAX(clock_unix_ms() - step->time, 0) / 1000).text);
    }
    if (changes_commit(tab))
        pen_printf(&pen, ROLE_ACCENT, " Commit %zu of %zu ", tab->commit, tab->arrival.commit_count);
    if (changes_other(tab))
        pen_printf(&pen, ROLE_ACCENT, " From here to %s ", changes_other(tab)->session.name);
    pen_printf(&pen, ROLE_STRONG, " %lld file%s", (long long)count, plural(count));
    size_t commits = changes_is_aside(tab) ? 0 : tab->arrival.commit_count,
           remarks = tab->saved->review.remark_count;
    if (commits)
        pen_printf(&pen, ROLE_STRONG, ", %zu commit%s", commits, plural((int64_t)commits));
    if (tab->arrival.branch && !changes_is_aside(tab))
        pen_printf(&pen, tab->arrival.started_on ? ROLE_WARNING : ROLE_MUTED, " for %s", tab->arrival.branch);
    if (fresh)
        pen_printf(&pen, ROLE_KEY, "  %lld new", (long long)fresh);
    if (remarks)
        pen_printf(&pen, ROLE_ACCENT, "  %zu remark%s", remarks, plural((int64_t)remarks));
    flagged += changes_is_aside(tab) ? 0 : (int64_t)tab->arrival.flagged.count;
    if (tab->changes.unlisted)
        pen_printf(&pen, ROLE_WARNING, "  %lld not listed", (long long)tab->changes.unlisted);
    if (flagged)
        pen_printf(&pen, ROLE_WARNING, "  %lld flagged", (long long)flagged);
    if (tab->marks.count)
        pen_printf(&pen, ROLE_ACCENT, "  %zu marked", tab->marks.count);
    if (tab->marks.count && !changes_are_current(tab))
        pen_text(&pen, ROLE_WARNING, "  unmark to see newer changes");
    if (tab->changes.omissions.count)
        pen_printf(&pen, ROLE_WARNING, "  %s", tab->changes.omissions.items[0]);
}

static void draw_commit(struct pen pen, const struct work_commit *commit)
{
    AUTO_FREE char *line = work_commit_line(commit);
    if (commit->beyond)
        pen_right(&pen, ROLE_WARNING, " has other lines ");
    pen_column(&pen, ROLE_MUTED, line, pen_room(&pen), FIT_LEFT);
}

/* The newest few, or the one on show. Returns the rows that they take. */
static int draw_commits(const struct changes_tab *tab, const struct canvas *canvas)
{
    const struct work_arrival *arrival = &tab->arrival;
    if (changes_commit(tab)) {
        draw_commit(pen_at(canvas, 1, 1), changes_commit(tab));
        return 1;
    }
    int rows = tab->reading || changes_is_aside(tab) ? 0 : (int)MIN(arrival->commit_count, COMMIT_ROWS);
    for (int row = 0; row < rows; row++)
        draw_commit(pen_at(canvas, 1 + row, 1),
                    &arrival->commits[arrival->commit_count - (size_t)(rows - row)]);
    return rows;
}

static void draw_file(const struct changes_tab *tab, struct pen pen, const struct work_file *file,
                      bool chosen)
{
    static const struct {
        const char *letter;
        enum role role;
    } looks[] = {
        [WORK_ADDED] = {"A ", ROLE_GOOD},
        [WORK_MODIFIED] = {"M ", ROLE_WARNING},
        [WORK_DELETED] = {"D ", ROLE_DANGER},
        [WORK_RENAMED] = {"R ", ROLE_ACCENT},
    };
    const struct selected_path *mark = marks_find(&tab->marks, file->path);

    pen_text(&pen, ROLE_TEXT, chosen ? canvas_glyph(&pen.canvas, GLYPH_POINTER) : " ");
    if (tab->marks.count)
        pen_text(&pen, mark ? ROLE_ACCENT : ROLE_MUTED, !mark ? "[ ] " : mark->hunk_count ? "[-] " : "[x] ");
    pen_text(&pen, looks[work_file_change(file)].role, looks[work_file_change(file)].letter);
    if (file->binary)
        pen_right(&pen, ROLE_MUTED, " binary ");
    else
        write_counts(&pen, file->added, file->removed);
    if (file->fresh)
        pen_right(&pen, ROLE_KEY, " new");
    if (file->flag) {
        pen_glyph(&pen, ROLE_WARNING, GLYPH_WARNING);
        pen_text(&pen, ROLE_TEXT, " ");
    }
    pen_column(&pen, ROLE_TEXT, file->path, pen_room(&pen), FIT_TAIL);
}

static void draw_files(struct changes_tab *tab, const struct canvas *canvas, bool focused)
{
    struct list *list = &tab->files;
    list_fit(list, list->count, canvas->rows);
    for (int i = list->first; i < list_end(list); i++) {
        enum role role = i != list->cursor          ? ROLE_TEXT
                         : focused && !tab->reading ? ROLE_SELECTED
                                                    : ROLE_CURRENT;
        draw_file(tab, pen_on(canvas, i - list->first, role), &tab->changes.files.items[tab->listed[i]],
                  i == list->cursor);
    }
}

/* How many bytes from the start of `text` fit in `width` cells; one character at least. */
static size_t fitting(const struct pen *pen, const char *text, int width)
{
    size_t at = 0;
    while (text[at]) {
        char character[5] = {text[at]};
        size_t length = 1;
        for (; length < 4 && (text[at + length] & 0xc0) == 0x80; length++)
            character[length] = text[at + length];
        width -= length == 1 ? 1 : pen_width(pen, character);
        if (width < 0 && at > 0)
            break;
        at += length;
    }
    return at;
}

/* The same, but it ends after a blank where that leaves the row half full. */
static size_t fitting_words(const struct pen *pen, const char *text, int width)
{
    size_t length = fitting(pen, text, width);
    const char *blank = text[length] && text[length] != ' ' ? memrchr(text, ' ', length) : NULL;
    return blank && (size_t)(blank - text) >= length / 2 ? (size_t)(blank - text) + 1 : length;
}

/* Long lines wrap, so that nothing can hide past the edge. */
static void wrap_lines(struct shown_diff *diff, const struct pen *pen, int width)
{
    free(TAKE(diff->rows));
    diff->row_count = 0;
    diff->width = width;
    for (size_t i = 0; i < diff->line_count; i++) {
        const struct diff_line *line = &diff->lines[i];
        size_t offset = 0;
        do {
            size_t length = line->origin == ORIGIN_HUNK ? strlen(line->text)
                                                        : fitting_words(pen, line->text + offset, width);
            *ARRAY_PUSH(diff->rows, diff->row_count) = (struct diff_row){line, offset, length};
            offset += length;
        } while (line->text[offset]);
    }
}

static void write_words(struct pen *pen, const struct diff_row *row, enum role plain, enum role marked)
{
    const char *text = row->line->text;
    AUTO_FREE bool *changed = mem_zeroed(strlen(text) + 1, sizeof(bool));
    if (row->line->counterpart)
        changed_words_find(text, row->line->counterpart, changed);

    for (size_t at = row->offset, end = at + row->length, next; at < end; at = next) {
        for (next = at + 1; next < end && changed[next] == changed[at];)
            next++;
        pen_bytes(pen, changed[at] ? marked : plain, text + at, next - at);
    }
}

static void draw_row(const struct changes_tab *tab, struct pen pen, int index, int digits)
{
    const struct diff_row *row = &tab->diff.rows[index];
    const struct diff_line *line = row->line, *chosen = changes_chosen_line(tab);
    bool at_cursor = chosen && index == tab->rows.cursor, first = row->offset == 0;
    enum role role = line->origin == '+' ? ROLE_ADDED : line->origin == '-' ? ROLE_REMOVED : ROLE_TEXT;

    if (chosen && chosen->hunk == line->hunk)
        pen_glyph(&pen, ROLE_ACCENT, at_cursor ? GLYPH_POINTER : GLYPH_BAR);
    else
        pen_text(&pen, ROLE_TEXT, " ");

    if (line->origin == ORIGIN_HUNK) {
        bool marked = mark_covers(marks_find(&tab->marks, tab->diff.path), line->hunk);
        if (tab->marks.count)
            pen_text(&pen, marked ? ROLE_ACCENT : ROLE_MUTED, marked ? "[x] " : "[ ] ");
        pen_text(&pen, at_cursor ? ROLE_SELECTED : ROLE_HUNK, line->text);
        return;
    }
    pen_printf(&pen, at_cursor ? ROLE_SELECTED : ROLE_MUTED, "%*.0lld", digits,
               first ? (long long)line->number : 0);
    pen_text(&pen, ROLE_KEY, first && changes_remark_on(tab, line) ? "\"" : line->fresh ? "*" : " ");
    pen_printf(&pen, role, "%c", line->origin);
    write_words(&pen, row, line->origin == '\\' ? ROLE_MUTED : role,
                line->origin == '+' ? ROLE_ADDED_WORD : ROLE_REMOVED_WORD);
}

static void draw_heading(const struct changes_tab *tab, struct pen pen, const struct work_file *file)
{
    enum { LINK_MODE = 0120000, EXECUTABLE_MODE = 0100755 };
    const struct diff_line *line = changes_chosen_line(tab);
    AUTO_FREE char *place = line ? str_format(" hunk %zu/%zu ", line->hunk + 1, tab->diff.hunk_count) : NULL;

    if (place)
        pen_right(&pen, ROLE_MUTED, place);
    pen_glyph(&pen, ROLE_BORDER, GLYPH_RULE);
    pen_printf(&pen, ROLE_STRONG, " %s ", file->path);
    if (file->old_path)
        pen_printf(&pen, ROLE_MUTED, "was %s ", file->old_path);
    if (file->new_mode == LINK_MODE)
        pen_text(&pen, ROLE_WARNING, "a link ");
    else if (file->old_mode && file->new_mode && file->old_mode != file->new_mode)
        pen_printf(&pen, ROLE_WARNING, "mode %o, was %o ", file->new_mode, file->old_mode);
    else if (!file->old_mode && file->new_mode == EXECUTABLE_MODE)
        pen_text(&pen, ROLE_MUTED, "executable ");
    for (int room = pen_room(&pen); room > 0; room--)
        pen_glyph(&pen, ROLE_BORDER, GLYPH_RULE);
}

/* Returns the next row. */
static int draw_warning(const struct canvas *canvas, int row, const char *text)
{
    struct pen pen = pen_at(canvas, row, 1);
    pen_glyph(&pen, ROLE_WARNING, GLYPH_WARNING);
    pen_printf(&pen, ROLE_WARNING, " %s", text);
    return row + 1;
}

/* Whether loading has taken long enough to be mentioned. */
static bool is_slow(const struct changes_tab *tab)
{
    int64_t left = tab->loading_since + SLOW_MS - clock_steady_ms();
    if (tab->loading && left > 0)
        ui_redraw_in(tab->view.ui, left);
    return tab->loading && left <= 0;
}

/* Returns where the diff's rows are. */
static struct canvas draw_diff(struct changes_tab *tab, const struct canvas *canvas)
{
    const struct work_file *file = changes_chosen_file(tab);
    struct shown_diff *diff = &tab->diff;
    bool read = changes_chosen_diff(tab) != NULL;
    int top = file->flag ? draw_warning(canvas, 1, file->flag) : 1;
    if (read && diff->cut)
        top = draw_warning(canvas, top, "Only the start is shown. `weir diff` prints all of it.");

    const struct work_remark *remark = changes_remark_on(tab, changes_chosen_line(tab));
    struct canvas body = canvas_part(canvas, top, 0, canvas->rows - top - (remark != NULL), canvas->cols);
    struct pen pen = pen_at(canvas, 0, 0);
    int digits = MAX(snprintf(NULL, 0, "%lld", (long long)diff->highest_number), 3);
    int width = MAX(body.cols - digits - 3, LEAST_TEXT_COLS);
    if (diff->width != width)
        wrap_lines(diff, &pen, width);
    list_fit(&tab->rows, (int)diff->row_count, body.rows);
    draw_heading(tab, pen, file);

    if (!read && is_slow(tab))
        canvas_notice(&body, "Reading the diff", "");
    else if (read && diff->problem)
        canvas_notice(&body, "The diff cannot be read", diff->problem);
    else if (read && diff->row_count == 0)
        canvas_notice(&body, file->binary ? "A binary or very large file" : "No line has changed", "");
    for (int i = tab->rows.first; read && i < list_end(&tab->rows); i++)
        draw_row(tab, pen_at(&body, i - tab->rows.first, 0), i, digits);
    if (remark) {
        struct pen foot = pen_at(canvas, canvas->rows - 1, 1);
        pen_printf(&foot, ROLE_ACCENT, "\"%.*s\"", (int)strcspn(remark->text, "\n"), remark->text);
    }
    return body;
}

static void draw_absence(const struct changes_tab *tab, const struct canvas *canvas)
{
    AUTO_FREE char *hint =
        str_format("Files appear here as the agent writes them. %s steps back through its checkpoints.",
                   ui_key_for(tab->view.ui, "older_checkpoint"));
    if (tab->problem)
        canvas_notice(canvas, "The changes cannot be read", tab->problem);
    else if (!tab->saved->exists)
        canvas_notice(canvas, "Nothing to review", "weir keeps no files for this session.");
    else if (tab->changes.files.count)
        canvas_notice(canvas, "No file matches the filter", "Esc clears it.");
    else if (is_slow(tab))
        canvas_notice(canvas, "Reading the changes", "");
    else if (!tab->loading && changes_other(tab))
        canvas_notice(canvas, "The two have the same files", "Esc goes back to the session's work.");
    else if (!tab->loading && !changes_is_aside(tab) && tab->arrival.commit_count)
        canvas_notice(canvas, "No file differs, but its commits would land", "");
    else if (!tab->loading && changes_is_aside(tab))
        canvas_notice(canvas, "No file changed in this step", "Esc goes back to the session's work.");
    else if (!tab->loading)
        canvas_notice(canvas, "No changes to land", hint);
}

static struct canvas from_corner(const struct canvas *whole, struct canvas part)
{
    part.top -= whole->top;
    part.left -= whole->left;
    return part;
}

void changes_draw(struct view *view, const struct canvas *canvas, bool focused)
{
    struct changes_tab *tab = (struct changes_tab *)view;
    changes_refresh(tab);

    bool empty = tab->problem || !tab->saved->exists || tab->files.count == 0;
    if (!empty || changes_is_aside(tab) || tab->arrival.commit_count)
        draw_summary(tab, pen_at(canvas, 0, 0));
    int top = 1 + draw_commits(tab, canvas);
    if (empty) {
        tab->files_place = tab->diff_place = (struct canvas){0};
        draw_absence(tab, canvas);
        return;
    }

    bool beside = canvas->cols >= SIDE_BY_SIDE_COLS;
    int rows = canvas->rows - top, cols = canvas->cols;
    int file_rows = beside ? rows : MIN(tab->files.count, tab->reading ? 1 : MAX(rows / 4, 1)),
        file_cols = beside ? cols * 3 / 10 : cols;
    struct canvas files = canvas_part(canvas, top, 0, file_rows, file_cols);
    struct canvas diff = beside ? canvas_part(canvas, top, file_cols + 1, rows, cols - file_cols - 1)
                                : canvas_part(canvas, top + file_rows, 0, rows - file_rows, cols);
    draw_files(tab, &files, focused);
    tab->files_place = from_corner(canvas, files);
    tab->diff_place = from_corner(canvas, draw_diff(tab, &diff));
}
