/* Switching a project between sandboxed and trusted mode. */
#include <stdlib.h>

#include "actions.h"

static bool runs_trusted(const struct row *row, const char *root)
{
    return row->running && row->session.mode == MODE_TRUSTED && str_equal(row->session.project, root);
}

static int accept_settling(struct ui *ui, const struct dialog *dialog, UNUSED struct error *err)
{
    static const struct task_class settling = {"stopping"};
    for (size_t i = 0; i < ui->rows.count; i++) {
        const struct row *row = ui->rows.items[i];
        const struct about about = about_session(&row->session);
        if (runs_trusted(row, dialog->subject) && dialog->chosen == 's')
            task_start(ui, &settling, row, MESSAGE_OF(service_stop, &about), NULL);
        else if (runs_trusted(row, dialog->subject))
            task_start(ui, &settling, row, MESSAGE(service_start, about, .sandboxed = true, .restart = true),
                       str_format("%s goes on in a sandbox", row->session.name));
    }
    return 0;
}

static void offer_to_settle(struct ui *ui, const char *root)
{
    AUTO_STRINGS struct strings names = {0};
    for (size_t i = 0; i < ui->rows.count; i++)
        if (runs_trusted(ui->rows.items[i], root))
            strings_add(&names, ui->rows.items[i]->session.name);
    if (names.count == 0)
        return;
    AUTO_FREE char *list = strings_join(&names, ", ");
    struct dialog *dialog =
        dialog_new(ROLE_WARNING, "Trusted sessions still run",
                   "New sessions are sandboxed, but these still have no sandbox: %s.", list);
    dialog_add_choice(dialog, 'r', "resume them sandboxed");
    dialog_add_choice(dialog, 's', "stop them");
    dialog->subject = str_copy(root);
    dialog->accepted = accept_settling;
    dialog->unasked = true;
    ui_push_dialog(ui, dialog);
}

static void switched(struct task *task, UNUSED struct message *reply)
{
    const struct mode_change *change = BODY(&task->request, service_mode);
    task->said =
        str_format("new sessions of %s are %s", path_base(change->about.project), mode_name(change->mode));
    if (change->mode == MODE_SANDBOXED)
        offer_to_settle(task->ui, change->about.project);
}

static int accept_switch(struct ui *ui, const struct dialog *dialog, UNUSED struct error *err)
{
    static const struct task_class switching = {"switching the mode", switched};
    task_start(ui, &switching, NULL, message_again(&dialog->request), NULL);
    return 0;
}

static void confirm_switch(struct ui *ui, const struct mode_change *change)
{
    const char *root = change->about.project;
    struct dialog *dialog;
    if (change->mode == MODE_TRUSTED)
        dialog =
            dialog_new(ROLE_DANGER, "Switch to trusted mode?",
                       "New sessions in %s will run with NO sandbox: as you, in your real checkout, with "
                       "your keys and your network.",
                       root);
    else
        dialog = dialog_new(ROLE_FOCUS, "Switch to sandboxed mode?", "New sessions in %s will be sandboxed.",
                            root);
    dialog_add_choice(dialog, 'y', "switch");
    message_copy(MESSAGE_OF(service_mode, change), &dialog->request);
    dialog->accepted = accept_switch;
    ui_push_dialog(ui, dialog);
}

static int accept_terms(struct ui *ui, const struct dialog *dialog, struct error *err)
{
    const char *limit = dialog_value(dialog, 0), *why = dialog_value(dialog, 1);
    int64_t seconds = 0;
    if (*limit && (!duration_parse(limit, &seconds) || seconds == 0))
        return error_set(err, "'%s' is no time limit; write, say, 30m or 2h", limit);
    confirm_switch(ui, &(struct mode_change){BODY(&dialog->request, service_mode)->about, MODE_TRUSTED,
                                             seconds, *why ? why : NULL});
    return 0;
}

void switch_mode(struct ui *ui)
{
    const struct project_status *project = &ui->project;
    if (project->mode == MODE_TRUSTED) {
        confirm_switch(ui, &(struct mode_change){{project->root}, MODE_SANDBOXED});
        return;
    }
    if (project->trusted_refusal) {
        ui_fail(ui, "Trusted mode is not available", project->trusted_refusal);
        return;
    }
    struct dialog *dialog = dialog_new(
        ROLE_WARNING, "Trusted mode", "%s",
        "New sessions of this project would run with no sandbox. The switch and its reason are logged.");
    dialog_add_field(dialog, "For", "no limit; or, say, 30m", NULL);
    dialog_add_field(dialog, "Why", "optional", NULL);
    message_copy(MESSAGE(service_mode, {project->root}, MODE_TRUSTED), &dialog->request);
    dialog->accepted = accept_terms;
    ui_push_dialog(ui, dialog);
}
