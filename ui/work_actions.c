/* Landing and syncing the whole of a session's work. The Changes view lands parts of it. */
#include <stdlib.h>

#include "ui.h"
#include "work_job.h"

static int carry_out(const struct task *task, const struct listener *listener, struct doc *result,
                     struct error *err)
{
    const struct work_listener relay = work_relay(&listener);
    const struct work_land_options options = {
        .squash = doc_bool(task->arguments, "squash"),
        .markers = doc_bool(task->arguments, "markers"),
        .confirmed = work_id_read(task->arguments, "confirmation"),
    };
    AUTO_WORK_OUTCOME struct work_outcome outcome = {0};
    int status = doc_bool(task->arguments, "sync")
                     ? work_sync(&task->session, options.markers, &relay, &outcome, err)
                     : work_land(&task->session, &options, &relay, &outcome, err);
    return status < 0 ? -1 : work_describe(&outcome, result);
}

static void follow_up(const struct task *task, const struct doc *result);

static int accept_work(struct ui *ui, const struct dialog *dialog, struct error *err)
{
    static const struct task_class landing = {"landing", carry_out, follow_up};
    static const struct task_class syncing = {"syncing", carry_out, follow_up};
    struct doc *arguments = dialog->details ? doc_copy(dialog->details) : doc_object();
    if (dialog->chosen == 's')
        doc_set_bool(arguments, "squash", true);
    if (dialog->chosen == 'S')
        doc_set_bool(arguments, "sync", true);
    return start_for_subject(ui, dialog, doc_bool(arguments, "sync") ? &syncing : &landing, arguments, err);
}

static void follow_up(const struct task *task, const struct doc *result)
{
    enum work_result verdict = (enum work_result)doc_int(result, "verdict", WORK_DONE);
    for (size_t i = 0; i < task->ui->roster.count; i++)
        task->ui->roster.rows[i]->survey_due = true;
    if (verdict == WORK_DONE || verdict == WORK_NOTHING)
        return;

    bool conflict = verdict == WORK_CONFLICT;
    AUTO_FREE char *title =
        str_format("%s: %s", task->session.name, conflict ? "conflicts" : "flagged files");
    struct dialog *dialog = dialog_new(ROLE_DANGER, title, "%s", doc_string(result, "text", ""));
    dialog->subject = str_copy(task->session.id);
    dialog->details = doc_copy(task->arguments);
    dialog->unasked = true;
    dialog->accepted = accept_work;
    if (!conflict) {
        doc_set_string(dialog->details, "confirmation", doc_string(result, "confirmation", ""));
        dialog_add_choice(dialog, 'y', "I have read them: land");
    } else if (!doc_bool(task->arguments, "markers")) {
        doc_set_bool(dialog->details, "markers", true);
        if (!doc_bool(task->arguments, "sync"))
            dialog_add_choice(dialog, 'm', "land with markers");
        dialog_add_choice(dialog, 'S', "sync with markers, for the agent");
    }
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
    buffer_addf(&text, "Its work goes into %s: %lld file%s, +%lld -%lld. `weir undo` takes it back.\n",
                row->record.project.root, (long long)summary->files, summary->files == 1 ? "" : "s",
                (long long)summary->added, (long long)summary->removed);
    work_name_files(&text, &row->work.paths, (size_t)summary->files);
    struct dialog *dialog = ask_about(ui, ROLE_FOCUS, "Land", text.data, accept_work);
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
    dialog->details = doc_object();
    doc_set_bool(dialog->details, "sync", true);
    dialog_add_choice(dialog, 'y', "sync");
    ui_push_dialog(ui, dialog);
}

const struct action work_actions[] = {
    {"land", "l", "land", "bring its work into your checkout", land, can_land},
    {"sync", "S", NULL, "bring your newer work into it", sync_session, has_own_files},
    {0},
};
