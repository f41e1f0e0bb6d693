#include "landing.h"

#include <stdlib.h>
#include <sys/param.h>

#include "../views/outcome.h"

enum { NAMED_COMMITS = 200, HANDED_LINES = 60 };

static void follow_up(struct task *task, struct message *reply);

/* A dialog that comes when a task has ended. */
static struct dialog *
dialog_after(const struct task *task, enum role role, const char *what, const char *text,
             int (*accepted)(struct ui *ui, const struct dialog *dialog, struct error *err))
{
    AUTO_FREE char *title = str_format("%s: %s", task->name, what);
    struct dialog *dialog = dialog_new(role, title, "%s", text);
    dialog->subject = str_copy(((const struct about *)task->request.content)->session);
    dialog->unasked = true;
    dialog->accepted = accepted;
    return dialog;
}

/* Handing a problem to the agent */

/* A shell would run the text. */
static void offer_to_agent(const struct task *task, struct dialog *dialog, const char *label)
{
    const struct row *row = rows_find(&task->ui->rows, dialog->subject);
    if (row && row->running && row->session.live.agent.profile)
        dialog_add_choice(dialog, 'a', label);
}

static void tell_agent(struct ui *ui, const struct row *row, const char *text)
{
    static const struct task_class telling = {"telling"};
    task_start(ui, &telling, row, MESSAGE(service_send, about_session(&row->session), text),
               str_format("%s has been told", row->session.name));
}

static int hand_over_check(struct ui *ui, const struct dialog *dialog, struct error *err)
{
    const struct row *row = dialog_subject(ui, dialog, err);
    if (!row)
        return -1;
    const struct work_check *check = &row->work.review.check;
    AUTO_FREE char *text =
        str_format("The check `%s` failed with status %d on a clean copy of your work. Please fix that. Its "
                   "output ends:\n\n%s",
                   check->command ?: "", check->status, last_lines(check->output, HANDED_LINES));
    tell_agent(ui, row, text);
    return 0;
}

static void hand_over_conflicts(struct task *task, struct message *reply)
{
    const struct work_outcome *outcome = reply->content;
    const struct row *row =
        rows_find(&task->ui->rows, ((const struct about *)task->request.content)->session);
    AUTO_BUFFER struct buffer text = {0};
    follow_up(task, reply);
    buffer_add_text(&text,
                    "I have brought my newer work into your files. Please resolve the conflict markers in:");
    work_name_files(&text, &outcome->paths, outcome->paths.count);
    if (row && outcome->result == WORK_DONE && outcome->paths.count)
        tell_agent(task->ui, row, buffer_text(&text));
}

/* Pushing */

static void say_pushed(struct task *task, struct message *reply)
{
    str_replace(&task->said, BODY(reply, service_push_reply)->done);
}

static void offer_push(struct task *task, struct message *reply);

static void start_push(struct ui *ui, const struct row *row, const struct push_request *request)
{
    static const struct task_class pushing = {"pushing the branch of", say_pushed},
                                   reading = {"reading the branch of", offer_push};
    if (row)
        task_start(ui, request->dry ? &reading : &pushing, row, MESSAGE_OF(service_push, request), NULL);
}

/* Adding the receipt shows the body again. */
static int accept_push(struct ui *ui, const struct dialog *dialog, struct error *err)
{
    const struct row *row = dialog_subject(ui, dialog, err);
    struct push_request request = *(const struct push_request *)dialog->request.content;
    request.pull_request = dialog->chosen != 'p';
    request.draft = dialog->chosen == 'd';
    request.dry = dialog->chosen == 'r';
    request.receipt |= request.dry;
    start_push(ui, row, &request);
    return row ? 0 : -1;
}

static void offer_push(struct task *task, struct message *reply)
{
    bool receipt = BODY(&task->request, service_push)->receipt;
    struct dialog *dialog =
        dialog_after(task, ROLE_FOCUS, receipt ? "push it, with the receipt?" : "push it?",
                     BODY(reply, service_push_reply)->done, accept_push);
    dialog_add_choice(dialog, 'p', "push");
    dialog_add_choice(dialog, 'o', "and open it");
    dialog_add_choice(dialog, 'd', "as a draft");
    if (!receipt)
        dialog_add_choice(dialog, 'r', "add receipt");
    message_copy(message_again(&task->request), &dialog->request);
    ui_push_dialog(task->ui, dialog);
}

/* Landing and syncing */

static void start_landing(struct ui *ui, const struct row *row, const struct session_transfer *request)
{
    static const struct task_class landing = {"landing", follow_up};
    task_start(ui, &landing, row, MESSAGE_OF(service_land, request), NULL);
}

static int accept_work(struct ui *ui, const struct dialog *dialog, struct error *err)
{
    static const struct task_class syncing = {"syncing", follow_up},
                                   handing = {"syncing", hand_over_conflicts};
    const struct row *row = dialog_subject(ui, dialog, err);
    if (!row)
        return -1;
    struct session_transfer request = *(const struct session_transfer *)dialog->request.content;
    request.about = about_session(&row->session);

    if (dialog->chosen == 'S' || dialog->chosen == 'a' || dialog->request.kind == &service_sync)
        task_start(ui, dialog->chosen == 'a' ? &handing : &syncing, row,
                   MESSAGE(service_sync, request.about, {.markers = request.options.markers}), NULL);
    else
        start_landing(ui, row, &request);
    return 0;
}

static int accept_unchecked(struct ui *ui, const struct dialog *dialog, struct error *err)
{
    const struct row *row = dialog_subject(ui, dialog, err);
    struct session_transfer request = *(const struct session_transfer *)dialog->request.content;
    if (!row || dialog->chosen == 'a')
        return hand_over_check(ui, dialog, err);
    request.unchecked = true;
    start_landing(ui, row, &request);
    return 0;
}

static void follow_up(struct task *task, struct message *reply)
{
    static const char *const titles[] = {[WORK_CONFLICT] = "conflicts",
                                         [WORK_FLAGGED] = "flagged files",
                                         [WORK_CHECK_FAILED] = "the check failed"};
    const struct work_outcome *outcome = reply->content;
    struct session_transfer again = *(const struct session_transfer *)task->request.content;
    drift_look_at_all(task->ui);
    if (outcome->result == WORK_DONE || outcome->result == WORK_NOTHING) {
        if (outcome->has_remote)
            start_push(task->ui, rows_find(&task->ui->rows, again.about.session),
                       &(struct push_request){again.about, again.options.branch, again.options.message,
                                              .no_prompts = true, .dry = true});
        return;
    }
    AUTO_FREE char *text = outcome_describe(outcome);
    struct dialog *dialog =
        dialog_after(task, ROLE_DANGER, titles[outcome->result], text,
                     outcome->result == WORK_CHECK_FAILED ? accept_unchecked : accept_work);
    if (outcome->result == WORK_CHECK_FAILED) {
        offer_to_agent(task, dialog, "hand it to the agent");
        dialog_add_choice(dialog, 'L', "land all the same");
    } else if (outcome->result == WORK_FLAGGED) {
        again.options.confirmed = outcome->confirmation;
        dialog_add_choice(dialog, 'y', "I have read them: land");
    } else if (!again.options.markers && !again.options.branch) {
        again.options.markers = true;
        if (task->request.kind == &service_land)
            dialog_add_choice(dialog, 'm', "land with markers");
        dialog_add_choice(dialog, 'S', "sync with markers");
        offer_to_agent(task, dialog, "tell the agent");
    }
    message_copy((struct outgoing){task->request.kind, &again}, &dialog->request);
    ui_push_dialog(task->ui, dialog);
}

/* The form's last field is the message, and one before it the branch. */
static int accept_form(struct ui *ui, const struct dialog *dialog, struct error *err)
{
    const struct row *row = dialog_subject(ui, dialog, err);
    struct session_transfer request = *(const struct session_transfer *)dialog->request.content;
    const char *message = dialog_value(dialog, dialog->field_count - 1);
    request.options.message = *message ? message : NULL;
    request.options.branch = dialog->field_count > 1 ? dialog_value(dialog, 0) : NULL;
    request.options.squash = !request.options.branch;
    if (row && request.options.branch && !*request.options.branch)
        return error_set(err, "name a branch");
    if (row)
        start_landing(ui, row, &request);
    return row ? 0 : -1;
}

/* `request` suggests the branch, if it is to land on one. */
static void show_form(struct ui *ui, const struct row *row, const struct session_transfer *request,
                      const char *text)
{
    const char *branch = request->options.branch;
    AUTO_FREE char *title =
        str_format("%s %s", branch ? "Land on a branch:" : "Land as one commit:", row->session.name);
    struct dialog *dialog = dialog_new(ROLE_FOCUS, title, "%s", text);
    dialog->subject = str_copy(row->session.id);
    dialog->accepted = accept_form;
    if (branch)
        dialog_add_field(dialog, "Branch", "a new one", branch);
    dialog_add_field(dialog, "Message", branch ? "of the last commit; optional" : "else the agent's own",
                     NULL);
    message_copy(MESSAGE_OF(service_land, request), &dialog->request);
    ui_push_dialog(ui, dialog);
}

#define BRANCH_TEXT "Only the agent's work goes there. Your checkout stays as it is."

static int accept_land(struct ui *ui, const struct dialog *dialog, struct error *err)
{
    const struct row *row = dialog_subject(ui, dialog, err);
    struct session_transfer request = *(const struct session_transfer *)dialog->request.content;
    request.options.squash = dialog->chosen == 's';
    request.options.branch = dialog->chosen == 'b' ? request.options.branch : NULL;
    if (row && (dialog->chosen == 'b' || dialog->chosen == 'm'))
        show_form(ui, row, &request, dialog->chosen == 'b' ? BRANCH_TEXT : "");
    else if (row)
        start_landing(ui, row, &request);
    return row ? 0 : -1;
}

static void describe_arrival(const struct ui *ui, const struct work_arrival *arrival, struct buffer *text)
{
    if (*arrival->looked.hex && !str_equal(arrival->looked.hex, arrival->id.hex) && ui->tab != TAB_CHANGES)
        buffer_add_text(text, "It has changed since you last looked.\n");
    if (arrival->check)
        buffer_addf(text, "First it must pass: %s\n", arrival->check);
    for (size_t i = 0; i < MIN(arrival->commit_count, NAMED_COMMITS); i++) {
        AUTO_FREE char *line = work_commit_line(&arrival->commits[i]);
        buffer_addf(text, "\n  %s%s", line,
                    arrival->commits[i].beyond ? "\n    ! it holds lines that the diff lacks" : "");
    }
    if (arrival->commit_count > NAMED_COMMITS)
        buffer_addf(text, "\n  and %zu more commits", arrival->commit_count - NAMED_COMMITS);
    buffer_add_text(text, arrival->commit_count ? "\n" : "");
    work_name_files(text, &arrival->counts.paths, (size_t)arrival->counts.files);
}

/* The answer lands what is listed, and nothing that comes after. */
static void show_arrival(struct task *task, struct message *reply, bool on_branch)
{
    const struct work_arrival *arrival = BODY(reply, service_preview_reply);
    const struct work_counts *counts = &arrival->counts;
    const struct session_transfer request = {*(const struct about *)task->request.content,
                                             {.branch = arrival->landed_on ?: ""},
                                             arrival->versions};
    const struct row *row = rows_find(&task->ui->rows, request.about.session);
    AUTO_BUFFER struct buffer text = {0};
    if (!row)
        return;
    if (on_branch)
        buffer_add_text(&text, BRANCH_TEXT "\n");
    else
        buffer_addf(
            &text,
            "Its work goes into %s%s%s: %lld file%s, +%lld -%lld. Afterwards, the key %s takes it back.\n",
            row->session.project, arrival->branch ? ", on " : "", arrival->branch ?: "",
            (long long)counts->files, plural(counts->files), (long long)counts->added,
            (long long)counts->removed, ui_key_for(task->ui, "undo_land"));
    if (arrival->started_on && !on_branch)
        buffer_addf(&text, "The checkout was on %s before.\n", arrival->started_on);
    describe_arrival(task->ui, arrival, &text);
    if (on_branch) {
        show_form(task->ui, row, &request, buffer_text(&text));
        return;
    }
    AUTO_FREE char *title = str_format("Land %s", row->session.name);
    struct dialog *dialog = dialog_new(ROLE_FOCUS, title, "%s", buffer_text(&text));
    dialog->subject = str_copy(row->session.id);
    dialog->accepted = accept_land;
    dialog_add_choice(dialog, 'y', "land");
    dialog_add_choice(dialog, 's', "squashed");
    dialog_add_choice(dialog, 'm', "with a message");
    dialog_add_choice(dialog, 'b', "on a branch");
    message_copy(MESSAGE_OF(service_land, &request), &dialog->request);
    ui_push_dialog(task->ui, dialog);
}

static void show_for_checkout(struct task *task, struct message *reply)
{
    show_arrival(task, reply, false);
}

static void show_for_branch(struct task *task, struct message *reply)
{
    show_arrival(task, reply, true);
}

static void start_preview(struct ui *ui, const struct task_class *class)
{
    const struct row *row = ui_selected(ui);
    if (!task_is_running(ui, class))
        task_start(ui, class, row, MESSAGE(service_preview, about_session(&row->session)), NULL);
}

void ask_to_land(struct ui *ui)
{
    static const struct task_class reading = {"reading the work of", show_for_checkout};
    start_preview(ui, &reading);
}

void ask_to_land_on_branch(struct ui *ui)
{
    static const struct task_class reading = {"reading the work of", show_for_branch};
    start_preview(ui, &reading);
}

void sync_session(struct ui *ui)
{
    struct dialog *dialog =
        ask_about(ui, ROLE_FOCUS, "Sync",
                  "Your checkout's newer commits and edits go into the session. A checkpoint is taken first.",
                  accept_work);
    message_copy(MESSAGE(service_sync), &dialog->request);
    dialog_add_choice(dialog, 'y', "sync");
    ui_push_dialog(ui, dialog);
}

static void report_check(struct task *task, struct message *reply)
{
    const struct work_check *check = BODY(reply, service_check_reply);
    if (!check->status) {
        task->said = str_format("the check of %s passed", task->name);
        return;
    }
    AUTO_FREE char *text = str_format("`%s` ended with status %d.\n\n%s", check->command, check->status,
                                      last_lines(check->output, OUTCOME_OUTPUT_LINES));
    struct dialog *dialog = dialog_after(task, ROLE_DANGER, "the check failed", text, hand_over_check);
    offer_to_agent(task, dialog, "hand it to the agent");
    ui_push_dialog(task->ui, dialog);
}

void check_session(struct ui *ui)
{
    static const struct task_class checking = {"checking", report_check};
    const struct row *row = ui_selected(ui);
    const struct about about = about_session(&row->session);
    task_start(ui, &checking, row, MESSAGE_OF(service_check, &about), NULL);
}
