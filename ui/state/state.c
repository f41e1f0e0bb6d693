/* What is selected and focused, the views that are open, and what the user is being told. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ui.h"
#include "weir/client/terminal.h"

enum { SAID_MS = 8000, BELL_PAUSE_MS = 5000, DIALOGS_MAX = 8 };

struct row *ui_selected(const struct ui *ui)
{
    return rows_find(&ui->rows, ui->selected);
}

bool ui_lists(const struct ui *ui, const struct row *row)
{
    const char *filter = buffer_text(&ui->session_filter.text);
    return filter_matches(filter, row->session.name) || filter_matches(filter, row_program(row)) ||
           filter_matches(filter, path_base(row->session.project)) ||
           filter_matches(filter, row_state_name(row->state));
}

/* Views */

static void replay_replies(const struct ui *ui, struct view *view)
{
    for (size_t i = 0; i < ui->replies.count; i++) {
        const char *reply = ui->replies.items[i];
        view->class->input(view,
                           &(struct input){.kind = INPUT_REPLY, .bytes = reply, .length = strlen(reply)});
    }
}

struct view *ui_view(struct ui *ui)
{
    const struct row *row = ui_selected(ui);
    const struct view_class *class = ui->classes[ui->tab];
    const char *filter = buffer_text(&ui->view_filters[ui->tab].text);
    struct view *view = ui->views[ui->tab];
    if (view) {
        view->filter = filter;
    } else if (row) {
        view = ui->views[ui->tab] = mem_zeroed(1, class->size);
        *view = (struct view){class, ui, &row->session, row->running, filter};
        if (class->open)
            class->open(view);
        if (ui->tab == TAB_TERMINAL)
            replay_replies(ui, view);
    }
    return view;
}

const struct row *view_row(const struct view *view)
{
    return ui_selected(view->ui);
}

void ui_tell_shown(struct ui *ui)
{
    struct view *view = ui_view(ui), *old = ui->told_visible;
    bool focused = ui->focus == FOCUS_VIEW && !ui_dialog(ui) && !ui->help;
    if (view == old && focused == ui->told_focused)
        return;
    ui->told_visible = view;
    ui->told_focused = focused;
    if (old && old != view && old->class->shown)
        old->class->shown(old, false, false);
    if (view && view->class->shown)
        view->class->shown(view, true, focused);
}

void ui_tell_views(struct ui *ui, const struct message *event)
{
    for (int tab = 0; tab < TAB_COUNT; tab++) {
        struct view *view = ui->views[tab];
        if (view && view->class->changed)
            view->class->changed(view, event);
    }
    ui_redraw(ui);
}

static void close_view(struct ui *ui, struct view *view)
{
    if (view == ui->told_visible) {
        ui->told_visible = NULL;
        if (view->class->shown)
            view->class->shown(view, false, false);
    }
    if (view->class->close)
        view->class->close(view);
    tasks_forget_view(ui, view);
    for (struct dialog *dialog = ui->dialogs; dialog; dialog = dialog->next)
        if (dialog->view == view)
            dialog->view = NULL;
    free(view);
}

void ui_close_views(struct ui *ui)
{
    for (int tab = 0; tab < TAB_COUNT; tab++)
        if (ui->views[tab])
            close_view(ui, TAKE(ui->views[tab]));
}

bool ui_captured(const struct ui *ui)
{
    const struct view *view = ui->views[ui->tab];
    return ui->typing ||
           (ui->focus == FOCUS_VIEW && view && view->class->captures && view->class->captures(view));
}

/* Selection and focus */

static const char *wanted_project(const struct ui *ui)
{
    const struct row *row = ui_selected(ui);
    return row ? row->session.project : ui->home;
}

void ui_reload_project(struct ui *ui)
{
    str_replace(&ui->project_asked, wanted_project(ui));
    client_watch_project(ui->watch, ui->project_asked);
}

void ui_select(struct ui *ui, const char *id)
{
    if (!str_equal(ui->selected, id)) {
        ui_close_views(ui);
        str_replace(&ui->selected, id);
        drift_look_at_selected(ui);
    }
    if (!str_equal(ui->project_asked, wanted_project(ui)))
        ui_reload_project(ui);
}

void sessions_move(struct ui *ui, enum motion motion)
{
    AUTO_STRINGS struct strings ids = {0};
    struct list list = {0};
    for (size_t i = 0; i < ui->rows.count; i++) {
        const struct row *row = ui->rows.items[i];
        if (str_equal(row->session.id, ui->selected))
            list.cursor = (int)ids.count;
        if (ui_lists(ui, row))
            strings_add(&ids, row->session.id);
    }
    list_fit(&list, (int)ids.count, ui->places.sessions.rows / 2);
    list_move(&list, motion);
    if (ids.count)
        ui_select(ui, ids.items[list.cursor]);
}

void ui_focus(struct ui *ui, enum focus focus)
{
    if (focus != FOCUS_INBOX)
        inbox_unmark(ui);
    ui->focus = focus;
    ui->typing = false;
    ui->zoomed = ui->zoomed && focus == FOCUS_VIEW;
}

void ui_show_tab(struct ui *ui, enum tab tab)
{
    /* Passing over the terminal's tab must not hand the next keys to the agent. */
    bool keeps = ui->zoomed || (ui->focus == FOCUS_VIEW && (tab != TAB_TERMINAL || ui->tab == tab));
    ui->tab = tab;
    ui_focus(ui, keeps ? FOCUS_VIEW : FOCUS_SESSIONS);
}

/* Telling the user */

void ui_say(struct ui *ui, enum role role, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    free(ui->said);
    ui->said = str_vformat(format, arguments);
    va_end(arguments);
    for (char *newline = ui->said; (newline = strchr(newline, '\n'));)
        *newline = ' ';
    ui->said_role = role;
    ui->said_until_ms = clock_steady_ms() + SAID_MS;
    ui_redraw(ui);
}

void ui_emit(UNUSED struct ui *ui, const char *bytes, size_t length)
{
    screen_emit(bytes, length);
}

void ui_bell(struct ui *ui)
{
    int64_t now = clock_steady_ms();
    if (!ui->screen || !ui->config->attention.bell || (ui->rang_ms && now - ui->rang_ms < BELL_PAUSE_MS))
        return;
    ui->rang_ms = now;
    screen_emit("\a", 1);
}

const char *ui_key_for(const struct ui *ui, const char *name)
{
    const struct binding *binding = keymap_find(&ui->keymap, name);
    return binding ? binding->name.text : "";
}

struct label ui_keys_now(const struct ui *ui, const char *action)
{
    struct label keys;
    snprintf(keys.text, sizeof(keys.text), "%.15s%s%.15s", ui_captured(ui) ? ui_key_for(ui, "prefix") : "",
             ui_captured(ui) ? " " : "", ui_key_for(ui, action));
    return keys;
}

struct dialog *ui_dialog(const struct ui *ui)
{
    /* One that the user did not ask for waits until the agent no longer has the keys. */
    struct dialog *dialog = ui->dialogs;
    return dialog && (!dialog->unasked || !ui_captured(ui)) ? dialog : NULL;
}

void ui_push_dialog(struct ui *ui, struct dialog *dialog)
{
    struct dialog **place = &ui->dialogs;
    size_t waiting = 0;
    for (; *place && (dialog->unasked || !(*place)->unasked); place = &(*place)->next)
        waiting++;
    if (waiting >= DIALOGS_MAX) {
        dialog_free(dialog);
        return;
    }
    dialog->next = *place;
    *place = dialog;
    if (dialog->unasked && ui_captured(ui))
        ui_say(ui, ROLE_DANGER, "%s: %s", dialog->title, dialog->text);
    ui_redraw(ui);
}

void ui_close_dialog(struct ui *ui, struct dialog *dialog)
{
    struct dialog **place = &ui->dialogs;
    while (*place != dialog)
        place = &(*place)->next;
    *place = dialog->next;
    dialog_free(dialog);
}

void ui_fail(struct ui *ui, const char *title, const char *message)
{
    struct dialog *dialog = dialog_new(ROLE_DANGER, title, "%s", message);
    dialog->unasked = true;
    ui_push_dialog(ui, dialog);
}

struct dialog *ask_about(struct ui *ui, enum role role, const char *verb, const char *text,
                         int (*accepted)(struct ui *ui, const struct dialog *dialog, struct error *err))
{
    const struct row *row = ui_selected(ui);
    AUTO_FREE char *title = str_format("%s %s", verb, row->session.name);
    struct dialog *dialog = dialog_new(role, title, "%s", text);
    dialog->subject = str_copy(row->session.id);
    dialog->accepted = accepted;
    return dialog;
}

const struct row *dialog_subject(const struct ui *ui, const struct dialog *dialog, struct error *err)
{
    const struct row *row = rows_find(&ui->rows, dialog->subject);
    if (!row)
        error_format_set(err, "that session is no longer there");
    return row;
}

static int accept_for_view(UNUSED struct ui *ui, const struct dialog *dialog, UNUSED struct error *err)
{
    if (dialog->view && dialog->view_confirmed)
        dialog->view_confirmed(dialog->view);
    else if (dialog->view)
        dialog->view_entered(dialog->view, dialog_value(dialog, 0));
    return 0;
}

void view_confirm(struct view *view, const char *title, const char *text, void (*yes)(struct view *view))
{
    struct dialog *dialog = dialog_new(ROLE_WARNING, title, "%s", text);
    dialog_add_choice(dialog, 'y', "yes");
    dialog->accepted = accept_for_view;
    dialog->view = view;
    dialog->view_confirmed = yes;
    ui_push_dialog(view->ui, dialog);
}
