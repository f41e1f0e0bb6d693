/* What is selected and focused, the views that are open, and what the user is being told. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ui.h"
#include "weir/base/base64.h"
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
           filter_matches(filter, row->session.task ?: "") ||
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
        if (class->captures)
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
    if (view && focused && !view->running && view->session->live.turn.unseen)
        str_replace(&ui->read, ui->selected);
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

void ui_close_view(struct ui *ui, enum tab tab)
{
    if (ui->views[tab])
        close_view(ui, TAKE(ui->views[tab]));
}

void ui_close_views(struct ui *ui)
{
    for (enum tab tab = 0; tab < TAB_COUNT; tab++)
        ui_close_view(ui, tab);
    if (ui->tab == TAB_SHELL)
        ui_shell_ended(ui);
}

/* The agent must not get the keys that were meant for the shell. */
void ui_shell_ended(struct ui *ui)
{
    if (ui->tab != TAB_SHELL)
        return;
    ui->tab = TAB_TERMINAL;
    ui_focus(ui, FOCUS_SESSIONS);
    ui_redraw(ui);
}

bool ui_shows_tab(const struct ui *ui, enum tab tab)
{
    return tab != TAB_SHELL || ui->tab == tab || (ui_selected(ui) && ui_selected(ui)->session.live.has_shell);
}

void ui_leave_read(struct ui *ui)
{
    static const struct task_class telling = {0};
    AUTO_FREE char *id = TAKE(ui->read);
    const struct row *row = rows_find(&ui->rows, id);
    if (row)
        task_start(ui, &telling, row, MESSAGE(service_seen, row->session.project, id), NULL);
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
        ui_leave_read(ui);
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
    ahead_end(ui, NULL);
    ui->focus = focus;
    ui->typing = false;
    ui->zoomed = ui->zoomed && focus == FOCUS_VIEW;
}

void ui_show_tab(struct ui *ui, enum tab tab)
{
    /* Passing over the terminal's tab must not hand the next keys to the agent. */
    bool keeps = ui->zoomed || (ui->focus == FOCUS_VIEW && (!ui->classes[tab]->captures || ui->tab == tab));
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

void ui_copy(struct ui *ui, struct bytes content)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, "\033]52;c;");
    base64_encode(content, &text);
    buffer_add_char(&text, '\a');
    screen_emit(text.data, text.length);
    ui_say(ui, ROLE_GOOD, "Copied %s.", size_label(content.length).text);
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
        dialog->view_chosen(dialog->view, dialog->chosen);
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

void view_choose(struct view *view, const char *title, const char *text, const char keys[2],
                 const char *const labels[2], void (*chosen)(struct view *view, char key))
{
    struct dialog *dialog = dialog_new(ROLE_WARNING, title, "%s", text);
    dialog_add_choice(dialog, keys[0], labels[0]);
    dialog_add_choice(dialog, keys[1], labels[1]);
    dialog->accepted = accept_for_view;
    dialog->view = view;
    dialog->view_chosen = chosen;
    ui_push_dialog(view->ui, dialog);
}
