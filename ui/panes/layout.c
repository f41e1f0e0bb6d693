/* One frame: where each pane goes, and the main pane with its tabs. */
#include <sys/param.h>

#include "panes.h"

/* Below the first size only the focused pane is shown, over a status line; below the second, nothing. */
enum { FULL_ROWS = 16, FULL_COLS = 64, LEAST_ROWS = 2, LEAST_COLS = 36 };

enum { SESSIONS_LEAST_COLS = 26, SESSIONS_MOST_COLS = 44 };

/* Below this, a diff that has the focus takes the list's room. */
enum { REVIEW_COLS = 100 };

static char *tab_label(const struct ui *ui, const struct row *row, enum tab tab, bool numbered,
                       const char *key)
{
    AUTO_BUFFER struct buffer label = {0};
    if (numbered && *key)
        buffer_addf(&label, "%s:", key);
    buffer_add_text(&label, ui->classes[tab]->title);
    if (tab == TAB_CHANGES && row->work.summary.files > 0)
        buffer_addf(&label, " %lld", (long long)row->work.summary.files);
    return buffer_take(&label);
}

static void draw_tabs(struct ui *ui, const struct canvas *pane, const struct row *row)
{
    static const char *const actions[TAB_COUNT] = {"terminal", "changes", "network",
                                                   "timeline", "policy",  "shell"};
    enum { TABS_COLS = 50, SHELL_COLS = 7, NUMBERS_COLS = 2 * TAB_COUNT };
    int tabs_cols = TABS_COLS + (ui_shows_tab(ui, TAB_SHELL) ? SHELL_COLS : 0);
    struct pen pen = pen_at(pane, 0, 1);
    pen.canvas.cols--;

    int spare = pen_room(&pen) - tabs_cols - 3, name_cols = MIN(pen_width(&pen, row->session.name), spare);
    if (name_cols >= MIN(pen_width(&pen, row->session.name), 8)) {
        pen_text(&pen, ROLE_TEXT, " ");
        pen_column(&pen, ROLE_STRONG, row->session.name, name_cols, FIT_LEFT);
        pen_text(&pen, ROLE_TEXT, " ");
        pen.col++;
    }
    bool numbered = pen_room(&pen) >= tabs_cols + NUMBERS_COLS, all = pen_room(&pen) >= tabs_cols;
    for (enum tab tab = 0; tab < TAB_COUNT; tab++) {
        if (!ui_shows_tab(ui, tab) || (!all && tab != ui->tab && tab != TAB_SHELL && tab != TAB_TERMINAL))
            continue;
        AUTO_FREE char *label = tab_label(ui, row, tab, numbered, ui_key_for(ui, actions[tab]));
        int start = pen.col;
        pen_text(&pen, ROLE_TEXT, " ");
        pen_text(&pen, tab == ui->tab ? ROLE_TAB : ROLE_MUTED, label);
        pen_text(&pen, ROLE_TEXT, " ");
        ui->places.tabs[tab] = canvas_part(pane, 0, start, 1, pen.col - start);
    }
}

static void draw_view(struct ui *ui, const struct canvas *area)
{
    struct view *view = ui_view(ui);
    bool focused = ui->focus == FOCUS_VIEW;
    ui->places.view = *area;
    view->class->draw(view, area, focused);
    if (focused && view->running && view->class->captures && view->class->captures(view))
        ui->typing = true;
}

static void draw_welcome(const struct ui *ui, const struct canvas *area)
{
    if (ui->rows.count) {
        canvas_notice(area, "No session matches the filter", "Esc clears it.");
        return;
    }
    AUTO_FREE char *hint = str_format(
        "Press %s and type a task, to start an agent in a sandbox, on its own copy of the project. "
        "From a shell, `weir run -- claude` does the same.",
        ui_key_for(ui, "new"));
    canvas_notice(area, "No sessions yet", hint);
}

static void draw_main(struct ui *ui, const struct canvas *pane)
{
    const struct row *row = ui_selected(ui);
    bool focused = ui->focus == FOCUS_VIEW;
    struct canvas inside = canvas_frame(pane, focused ? ROLE_FOCUS : ROLE_BORDER, focused);
    ui->places.main = *pane;
    if (!row) {
        draw_welcome(ui, &inside);
        return;
    }
    draw_tabs(ui, pane, row);
    draw_view(ui, &inside);
    struct pen foot = pen_at(pane, pane->rows - 1, 1);
    foot.canvas.cols--;
    draw_session_facts(ui, &foot, row);
}

static void draw_inbox(struct ui *ui, const struct inbox_list *list, const struct canvas *pane)
{
    inbox_draw_pane(ui, list, pane);
    struct pen foot = pen_at(pane, pane->rows - 1, 1);
    foot.canvas.cols--;
    draw_messages(ui, &foot);
}

static void draw_panes(struct ui *ui, const struct inbox_list *list, const struct canvas *screen)
{
    int cols = screen->cols,
        inbox_rows = list->count || ui->focus == FOCUS_INBOX ? inbox_pane_rows(ui, list, screen) : 0;
    int rows = screen->rows - 2 - inbox_rows;
    bool reviewing = ui->tab == TAB_CHANGES && ui->focus == FOCUS_VIEW && cols < REVIEW_COLS;
    int left = ui->rows.count && !reviewing ? MIN(MAX(cols / 4, SESSIONS_LEAST_COLS), SESSIONS_MOST_COLS) : 0;
    struct canvas header = canvas_part(screen, 0, 0, 1, cols);
    struct canvas sessions = canvas_part(screen, 1, 0, rows, left);
    struct canvas main = canvas_part(screen, 1, left, rows, cols - left);
    struct canvas inbox = canvas_part(screen, 1 + rows, 0, inbox_rows, cols);
    struct canvas keys = canvas_part(screen, screen->rows - 1, 0, 1, cols);

    draw_header(ui, &header);
    if (left)
        sessions_draw(ui, &sessions);
    draw_main(ui, &main);
    struct pen foot = pen_at(screen, rows, 1);
    foot.canvas.cols--;
    if (inbox_rows)
        draw_inbox(ui, list, &inbox);
    else
        draw_messages(ui, &foot);
    draw_key_bar(ui, &keys);
}

static void draw_one_pane(struct ui *ui, const struct inbox_list *list, const struct canvas *screen)
{
    struct canvas body = canvas_part(screen, 0, 0, screen->rows - 1, screen->cols);
    struct canvas line = canvas_part(screen, body.rows, 0, 1, screen->cols);
    if (ui->focus == FOCUS_VIEW && ui_selected(ui))
        draw_view(ui, &body);
    else
        sessions_draw(ui, &body);

    /* The prefix brings up the whole request, over the program's screen so that its size stays. */
    int rows = inbox_pane_rows(ui, list, screen);
    bool whole =
        (ui->prefixed || !ui_captured(ui)) && (list->count || ui->focus == FOCUS_INBOX) && rows <= body.rows;
    if (whole) {
        struct canvas pane = canvas_part(&body, body.rows - rows, 0, rows, body.cols);
        canvas_cursor(screen, -1, -1);
        draw_inbox(ui, list, &pane);
    }
    draw_status_line(ui, whole ? NULL : list, &line);
}

void ui_draw(struct ui *ui, const struct canvas *screen)
{
    AUTO_INBOX_LIST struct inbox_list list;
    inbox_list_load(ui, &list);
    ui->places = (struct places){0};
    ui_tell_shown(ui);
    update_title(ui, &list);
    report_outward(ui, &list);

    bool fits = screen->rows >= LEAST_ROWS && screen->cols >= LEAST_COLS;
    bool covered = !fits || ui->help || ui->filtering || ui_dialog(ui);
    inbox_painted(ui, covered ? NULL : list.current);
    if (!fits)
        canvas_paragraph(screen, 0, ROLE_WARNING, "weir needs a larger window");
    else if (ui->zoomed || screen->rows < FULL_ROWS || screen->cols < FULL_COLS)
        draw_one_pane(ui, &list, screen);
    else
        draw_panes(ui, &list, screen);

    struct dialog *dialog = fits ? ui_dialog(ui) : NULL;
    if (dialog) {
        dialog_draw(dialog, screen, clock_steady_ms());
        if (clock_ms_until(dialog->painted_ms + ARMING_MS) > 0)
            ui_redraw_in(ui, clock_ms_until(dialog->painted_ms + ARMING_MS));
    } else if (ui->help) {
        help_draw(ui, screen);
    }
}
