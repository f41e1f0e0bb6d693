/* Landing and syncing the whole of a session's work. The Changes view lands parts of it. */
#include <stdlib.h>

#include "../views/outcome.h"
#include "actions.h"

static void follow_up(struct task *task, struct message *reply);

static int accept_work(struct ui *ui, const struct dialog *dialog, struct error *err)
{
    static const struct task_class landing = {"landing", follow_up}, syncing = {"syncing", follow_up};
    const struct row *row = dialog_subject(ui, dialog, err);
    if (!row)
        return -1;
    struct session_transfer request = *(const struct session_transfer *)dialog->request.content;
    bool syncs = dialog->chosen == 'S' || dialog->request.kind == &service_sync;
    request.about = about_session(&row->session);
    request.options.squash |= dialog->chosen == 's';
    if (dialog->field_count)
        request.options.branch = dialog_value(dialog, 0);
    if (request.options.branch && !*request.options.branch)
        return error_set(err, "name a branch");
    if (syncs)
        task_start(ui, &syncing, row,
                   MESSAGE(service_sync, request.about, {.markers = request.options.markers}), NULL);
    else
        task_start(ui, &landing, row, MESSAGE_OF(service_land, &request), NULL);
    return 0;
}

static void follow_up(struct task *task, struct message *reply)
{
    const struct work_outcome *outcome = reply->content;
    struct session_transfer again = *(const struct session_transfer *)task->request.content;
    drift_look_at_all(task->ui);
    if (outcome->result == WORK_DONE || outcome->result == WORK_NOTHING)
        return;

    bool conflict = outcome->result == WORK_CONFLICT;
    AUTO_FREE char *title = str_format("%s: %s", task->name, conflict ? "conflicts" : "flagged files");
    AUTO_FREE char *text = outcome_describe(outcome);
    struct dialog *dialog = dialog_new(ROLE_DANGER, title, "%s", text);
    dialog->subject = str_copy(again.about.session);
    dialog->unasked = true;
    dialog->accepted = accept_work;
    if (!conflict) {
        again.options.confirmed = outcome->confirmation;
        dialog_add_choice(dialog, 'y', "I have read them: land");
    } else if (!again.options.markers && !again.options.branch) {
        again.options.markers = true;
        if (task->request.kind == &service_land)
            dialog_add_choice(dialog, 'm', "land with markers");
        dialog_add_choice(dialog, 'S', "sync with markers, for the agent");
    }
    message_copy((struct outgoing){task->request.kind, &again}, &dialog->request);
    ui_push_dialog(task->ui, dialog);
}

static bool has_own_files(const struct ui *ui)
{
    const struct row *row = ui_selected(ui);
    return row && row->work.exists && !row->work.in_place;
}

static bool can_land(const struct ui *ui)
{
    return has_own_files(ui) && ui_selected(ui)->work.summary.unlanded;
}

static void land(struct ui *ui)
{
    const struct row *row = ui_selected(ui);
    const struct work_summary *summary = &row->work.summary;
    AUTO_BUFFER struct buffer text = {0};
    buffer_addf(&text, "Its work goes into %s: %lld file%s, +%lld -%lld. %s takes it back.\n",
                row->session.project, (long long)summary->files, plural((int64_t)summary->files),
                (long long)summary->added, (long long)summary->removed, ui_key_for(ui, "undo_land"));
    work_name_files(&text, &row->work.paths, (size_t)summary->files);
    struct dialog *dialog = ask_about(ui, ROLE_FOCUS, "Land", text.data, accept_work);
    message_copy(MESSAGE(service_land), &dialog->request);
    dialog_add_choice(dialog, 'y', "land");
    dialog_add_choice(dialog, 's', "land, squashed");
    ui_push_dialog(ui, dialog);
}

static void sync_session(struct ui *ui)
{
    struct dialog *dialog =
        ask_about(ui, ROLE_FOCUS, "Sync",
                  "Your checkout's newer commits and edits go into the session. A checkpoint is taken first.",
                  accept_work);
    message_copy(MESSAGE(service_sync), &dialog->request);
    dialog_add_choice(dialog, 'y', "sync");
    ui_push_dialog(ui, dialog);
}

static void land_on_branch(struct ui *ui)
{
    struct dialog *dialog = ask_about(
        ui, ROLE_FOCUS,
        "Land on a branch:", "Only the agent's work goes there. Your checkout stays as it is.", accept_work);
    dialog_add_field(dialog, "Branch", "a new or an existing one", NULL);
    message_copy(MESSAGE(service_land), &dialog->request);
    ui_push_dialog(ui, dialog);
}

static void report_undo(struct task *task, struct message *reply)
{
    const struct work_outcome *outcome = BODY(reply, service_undo_reply);
    AUTO_FREE char *text = outcome_describe(outcome);
    drift_look_at_all(task->ui);
    if (outcome->result != WORK_DONE && outcome->result != WORK_NOTHING)
        ui_fail(task->ui, "The land was not taken back", text);
}

static int accept_undo(struct ui *ui, const struct dialog *dialog, UNUSED struct error *err)
{
    static const struct task_class undoing = {"taking back the last land", report_undo};
    task_start(ui, &undoing, NULL, message_again(&dialog->request), NULL);
    return 0;
}

static void undo_land(struct ui *ui)
{
    struct dialog *dialog = dialog_new(
        ROLE_WARNING, "Take back the last land?",
        "It leaves %s, and goes back to its session. Your edits since are kept.", ui->project.root);
    dialog_add_choice(dialog, 'y', "take it back");
    message_copy(MESSAGE(service_undo, ui->project.root), &dialog->request);
    dialog->accepted = accept_undo;
    ui_push_dialog(ui, dialog);
}

const struct action work_actions[] = {
    {"land", "l", "land", "bring its work into your checkout", land, can_land},
    {"land_branch", "W", NULL, "put its work on a branch instead", land_on_branch, can_land},
    {"undo_land", "U", NULL, "take back the project's last land", undo_land, ui_has_project},
    {"sync", "S", NULL, "bring your newer work into it", sync_session, has_own_files},
    {0},
};
