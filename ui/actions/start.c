/* Starting and resuming sessions. */
#include <stdlib.h>

#include "actions.h"

enum form_field { FIELD_TASK, FIELD_AGENT, FIELD_NAME, FIELD_BASE, FIELD_FOLDER, FIELD_MACHINE };

static void await_session(struct task *task, struct message *reply)
{
    str_replace(&task->ui->awaited, BODY(reply, service_start_reply)->id);
    ui_look_for_awaited(task->ui);
}

static char *expand_home(const char *path)
{
    AUTO_FREE char *home = path_home();
    const char *rest = str_equal(path, "~") ? "" : str_after(path, "~/");
    return rest ? path_join(home, rest) : str_copy(path);
}

static char *value_or_null(const struct dialog *dialog, enum form_field field)
{
    AUTO_FREE char *value = str_copy(dialog_value(dialog, field));
    const char *trimmed = str_trim(value);
    return *trimmed ? str_copy(trimmed) : NULL;
}

static int accept_new(struct ui *ui, const struct dialog *dialog, struct error *err);

static struct dialog *form_for(const struct project_status *project)
{
    bool trusted = project->mode == MODE_TRUSTED;
    struct dialog *dialog =
        dialog_new(trusted ? ROLE_DANGER : ROLE_FOCUS, "New session", "%s",
                   trusted ? "This project is in trusted mode: the command runs with no sandbox." : "");
    dialog_add_field(dialog, "Task", "what it should do; or nothing", NULL);
    dialog_add_field(dialog, "Agent",
                     project->has_command ? "the project's command"
                                          : "claude, codex, gemini; with no task, your shell",
                     project->agent_command);
    dialog_add_field(dialog, "Name", "from the task", NULL);
    dialog_add_field(dialog, "Base", "the checkout as it stands", NULL);
    dialog_add_field(dialog, "Folder", "the current one", project->root);
    if (project->has_machines)
        dialog_add_field(dialog, "Machine", "this one", NULL);
    dialog->fields[FIELD_TASK].editor.has_lines = true;
    dialog->accepted = accept_new;
    return dialog;
}

/* A task may have taken long to write, so it is there again for the next try. */
static void keep_task(struct task *task)
{
    ahead_end(task->ui, NULL);
    str_replace(&task->ui->unsent_task, BODY(&task->request, service_start)->options->task);
}

static int accept_new(struct ui *ui, const struct dialog *dialog, struct error *err)
{
    static const struct task_class starting = {"starting a session", await_session, keep_task};
    AUTO(run_options_release) struct run_options options = RUN_OPTIONS_EMPTY;
    AUTO_FREE char *name = value_or_null(dialog, FIELD_NAME),
                   *directory = expand_home(dialog_value(dialog, FIELD_FOLDER));
    if (name && session_check_name(name, err) < 0)
        return -1;
    if (*directory && !client_is_remote() && !path_is_dir(AT_FDCWD, directory))
        return error_set(err, "there is no folder '%s'", directory);
    options.task = value_or_null(dialog, FIELD_TASK);
    options.base = value_or_null(dialog, FIELD_BASE);
    options.machine = dialog->field_count > FIELD_MACHINE ? value_or_null(dialog, FIELD_MACHINE) : NULL;
    strings_from_command_line(&options.command, dialog_value(dialog, FIELD_AGENT));
    ahead_begin(ui);
    task_start(
        ui, &starting, NULL,
        MESSAGE(service_start, {*directory ? directory : NULL}, &options, name, .extent = ui_pane_extent(ui)),
        NULL);
    return 0;
}

/* The project of the selected session, unless the dashboard was started in one that has none yet. */
void new_session(struct ui *ui)
{
    bool home_is_empty =
        ui->home && (!ui->rows.count || !str_equal(ui->rows.items[0]->session.project, ui->home));
    struct dialog *dialog = form_for(home_is_empty ? &ui->home_project : &ui->project);
    AUTO_FREE char *task = TAKE(ui->unsent_task);
    editor_set(&dialog->fields[FIELD_TASK].editor, task);
    ui_push_dialog(ui, dialog);
}

void resume_with(struct ui *ui, const struct row *row, struct powers powers)
{
    static const struct task_class resuming = {"resuming", await_session};
    task_start(ui, &resuming, row,
               MESSAGE(service_start, about_session(&row->session), .extent = ui_pane_extent(ui), powers),
               NULL);
}

void resume_session(struct ui *ui)
{
    resume_with(ui, ui_selected(ui), (struct powers){0});
}
