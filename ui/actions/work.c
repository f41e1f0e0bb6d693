/* The keys for a session's work as a whole. */
#include "../views/outcome.h"
#include "landing.h"

static bool has_own_files(const struct ui *ui)
{
    const struct row *row = ui_selected(ui);
    return row && row->work.exists && !row->work.in_place;
}

static bool can_land(const struct ui *ui)
{
    return has_own_files(ui) && ui_selected(ui)->work.summary.unlanded;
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
    message_copy(MESSAGE(service_undo, {ui->project.root}), &dialog->request);
    dialog->accepted = accept_undo;
    ui_push_dialog(ui, dialog);
}

static void say_forked(struct task *task, struct message *reply)
{
    task->said = str_format("%s is a copy of %s", BODY(reply, service_start_fork_reply)->name, task->name);
}

static int accept_fork(struct ui *ui, const struct dialog *dialog, struct error *err)
{
    static const struct task_class forking = {"forking", say_forked};
    const struct row *row = dialog_subject(ui, dialog, err);
    const char *name = dialog_value(dialog, 0);
    if (!row || (*name && session_check_name(name, err) < 0))
        return -1;
    task_start(ui, &forking, row,
               MESSAGE(service_start_fork, about_session(&row->session), *name ? name : NULL,
                       .extent = ui_pane_extent(ui)),
               NULL);
    return 0;
}

static void fork_session(struct ui *ui)
{
    struct dialog *dialog =
        ask_about(ui, ROLE_FOCUS, "Fork", "A new session starts with its files, options and conversation.",
                  accept_fork);
    dialog_add_field(dialog, "Name", "optional", NULL);
    ui_push_dialog(ui, dialog);
}

const struct action work_actions[] = {
    {"land", "l", "land", "bring its work into your checkout", ask_to_land, can_land},
    {"land_branch", "W", NULL, "put its work on a branch, and push that", ask_to_land_on_branch,
     has_own_files},
    {"check", "V", NULL, "run [land] check on its work", check_session, has_own_files},
    {"fork", "Y", NULL, "start a copy of it", fork_session, has_own_files},
    {"undo_land", "U", NULL, "take back the project's last land", undo_land, ui_has_project},
    {"sync", "S", NULL, "bring your newer work into it", sync_session, has_own_files},
    {0},
};
