/* What the service's reports do to the list of sessions, and to the selection. */
#include "ui.h"

#include <stdlib.h>

enum { LAST_LINES = 12 };

static void tell_if_selected(struct ui *ui, const struct row *row)
{
    if (!str_equal(row->session.id, ui->selected))
        return;
    for (int tab = 0; tab < TAB_COUNT; tab++)
        if (ui->views[tab])
            ui->views[tab]->running = row->running;
    ui_tell_views(ui, NULL);
}

static void close_views_of(struct ui *ui, const struct row *row)
{
    if (str_equal(row->session.id, ui->selected))
        ui_close_views(ui);
}

static void take_session(struct ui *ui, struct session_status session)
{
    struct row *row = rows_find(&ui->rows, session.id);
    bool is_new = !row;
    if (row && !row->running && session.state != STATE_STOPPED)
        close_views_of(ui, row); /* it has been resumed */
    row = row ?: rows_add(&ui->rows);
    if (row_take(row, session))
        ui_bell(ui);
    if (is_new && ui->listed)
        rows_sort(&ui->rows, ui->home);
    tell_if_selected(ui, row);
}

static void take_work(struct ui *ui, struct session_work *work)
{
    struct row *row = rows_find(&ui->rows, work->id);
    if (!row)
        return;
    struct work_saved old = row->work;
    row->drift_due |= !str_equal(old.summary.base.hex, work->saved.summary.base.hex);
    row->work = work->saved;
    work->saved = old;
    str_replace(&row->work_problem, work->problem);
    tell_if_selected(ui, row);
}

static void take_overlap(struct ui *ui, struct session_overlap *overlap)
{
    struct row *row = rows_find(&ui->rows, overlap->id);
    if (!row)
        return;
    struct session_overlap old = row->overlap;
    row->overlap = *overlap;
    *overlap = old;
}

static void take_event(struct ui *ui, const struct session_event *report)
{
    const struct row *row = rows_find(&ui->rows, report->id);
    bool selected = str_equal(report->id, ui->selected);
    AUTO_MESSAGE struct message event = {0};
    if (!row || !selected)
        return;
    client_event(report, &event);
    ui_tell_views(ui, &event);
}

static void take_project(struct ui *ui, struct project_status project)
{
    RELEASE(project_status, &ui->project);
    ui->project = project;
    if (!ui->listed || str_equal(project.root, ui->home)) {
        RELEASE(project_status, &ui->home_project);
        COPY(project_status, &project, &ui->home_project);
    }
    if (ui->listed)
        return;
    str_replace(&ui->home, project.root);
    str_replace(&ui->project_asked, project.root);
}

/* A session that fails with no work leaves the list, and would take its reason along: this shows its last
 * lines. */
static void explain_failure(struct task *task, struct message *reply)
{
    const struct last_screen *screen = BODY(reply, service_screen_reply);
    const struct session_status *session = &screen->session;
    if (!session->retired || row_state_at_exit(session->exit) != ROW_FAILED || !screen->text)
        return;
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, screen->text, "\r\n");
    while (lines.count > LAST_LINES)
        strings_remove(&lines, 0);
    AUTO_FREE char *title = str_format("%s failed with status %d", session->name, session->exit);
    AUTO_FREE char *text = strings_join(&lines, "\n");
    ui_fail(task->ui, title, *text ? text : "It printed nothing.");
}

static void drop_session(struct ui *ui, const char *id)
{
    static const struct task_class explaining = {NULL, explain_failure};
    struct row *row = rows_find(&ui->rows, id);
    if (!row)
        return;
    if (str_equal(id, ui->selected) && !str_equal(id, ui->awaited))
        task_start(ui, &explaining, row, MESSAGE(service_screen, about_session(&row->session)), NULL);
    close_views_of(ui, row);
    rows_remove(&ui->rows, row);
}

static void check_awaited(struct task *task, struct message *reply)
{
    struct ui *ui = task->ui;
    const struct session_status *session = &BODY(reply, service_screen_reply)->session;
    if (!str_equal(session->id, ui->awaited) || (session->state != STATE_STOPPED && !session->retired))
        return;
    free(TAKE(ui->awaited));
    ahead_end(ui, NULL);
    ui_say(ui, ROLE_WARNING, "%s ended at once, with status %d", session->name, session->exit);
    explain_failure(task, reply);
}

/* The session that was just started may have ended before it was ever listed. */
void ui_look_for_awaited(struct ui *ui)
{
    static const struct task_class checking = {NULL, check_awaited};
    const struct row *row = rows_find(&ui->rows, ui->awaited);
    if (ui->awaited && (!row || !row->running))
        task_start(ui, &checking, NULL, MESSAGE(service_screen, {.session = ui->awaited}), NULL);
}

static void take_ending(struct ui *ui, const struct session_ending *report)
{
    const struct row *row = rows_find(&ui->rows, report->id);
    const struct ending *ending = &report->ending;
    if (!row)
        return;
    ui_say(ui, ending->status ? ROLE_WARNING : ROLE_GOOD, "%s ended with status %d%s%s", row->session.name,
           ending->status, ending->exit_summary ? ": " : "", ending->exit_summary ?: "");
    ui_bell(ui);
}

void ui_take_report(struct ui *ui, struct message *report)
{
    const struct session_notice *notice = BODY_IF(report, service_says_session_notice);
    const struct row *noticed = notice ? rows_find(&ui->rows, notice->id) : NULL;
    if (report->kind == &service_says_event) {
        take_event(ui, report->content);
        return;
    }
    if (report->kind == &service_says_session) {
        take_session(ui, TAKE_BODY(report, service_says_session));
    } else if (report->kind == &service_says_work) {
        take_work(ui, report->content);
    } else if (report->kind == &service_says_overlap) {
        take_overlap(ui, report->content);
    } else if (noticed) {
        ui_say(ui, ROLE_WARNING, "%s: %s", noticed->session.name, notice->text);
    } else if (report->kind == &service_says_ended) {
        take_ending(ui, report->content);
    } else if (report->kind == &service_says_left) {
        drop_session(ui, BODY(report, service_says_left)->session);
    } else if (report->kind == &service_says_project) {
        take_project(ui, TAKE_BODY(report, service_says_project));
    } else if (report->kind == &service_says_moved) {
        drift_look_at_all(ui);
    } else if (report->kind == &service_says_listed) {
        ui->listed = true;
        rows_sort(&ui->rows, ui->home);
        ui_look_for_awaited(ui);
    }
    ui_redraw(ui);
}

static void keep_selection(struct ui *ui)
{
    const struct row *row = rows_find(&ui->rows, ui->awaited);
    if (row && row->running) {
        free(TAKE(ui->awaited));
        struct typed_ahead ahead = ui->ahead;
        if ((ahead.collecting || !ui_captured(ui)) && !ui_dialog(ui) && !ui->filtering) {
            ui->ahead = (struct typed_ahead){0};
            editor_set(&ui->session_filter, "");
            ui_select(ui, row->session.id);
            ui->tab = TAB_TERMINAL;
            ui_focus(ui, FOCUS_VIEW);
            ui->ahead = ahead;
            ahead_end(ui, ui_view(ui));
        }
        ahead_end(ui, NULL);
    }
    row = ui_selected(ui);
    if (!row) {
        /* `typing` stays: what was meant for one agent must reach neither the next nor the dashboard. */
        ui->focus = ui->focus == FOCUS_VIEW ? FOCUS_SESSIONS : ui->focus;
        ui->zoomed = false;
    } else if (ui->focus == FOCUS_VIEW || ui_lists(ui, row)) {
        ui_select(ui, ui->selected);
        return;
    }
    size_t i = 0;
    while (i < ui->rows.count && !ui_lists(ui, ui->rows.items[i]))
        i++;
    ui_select(ui, i < ui->rows.count ? ui->rows.items[i]->session.id : NULL);
}

void ui_refresh(struct ui *ui)
{
    keep_selection(ui);
    if (ui->tab != TAB_SHELL)
        ui_close_view(ui, TAB_SHELL);
    inbox_drop_stale_marks(ui);
}
