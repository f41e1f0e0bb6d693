/* The service keeps the remarks and the last look, so they outlast the dashboard. */
#include <string.h>

#include "../state/ui.h"
#include "changes.h"

const struct work_remark *changes_remark_on(const struct changes_tab *tab, const struct diff_line *line)
{
    const struct work_review *review = &tab->saved->review;
    const struct work_file *file = changes_chosen_file(tab);
    for (size_t i = 0; file && !tab->shows_step && (!line || line->number) && i < review->remark_count; i++) {
        const struct work_remark *remark = &review->remarks[i];
        if (str_equal(remark->path, file->path) && remark->line == (line ? line->number : 0) &&
            remark->removed == (line && line->origin == '-'))
            return remark;
    }
    return NULL;
}

/* The head of a hunk stands for its first changed line. */
static const struct diff_line *remarked_line(const struct changes_tab *tab)
{
    const struct diff_line *line = changes_chosen_line(tab);
    for (const struct diff_line *each = line;
         line && line->origin == ORIGIN_HUNK && each < tab->diff.lines + tab->diff.line_count; each++)
        if (each->origin == '+' || each->origin == '-')
            return each;
    return line && line->origin == '\\' ? line - 1 : line;
}

static int accept_remark(struct ui *ui, const struct dialog *dialog, struct error *err)
{
    static const struct task_class keeping = {"keeping the remark on"};
    const struct row *row = dialog_subject(ui, dialog, err);
    struct session_remark request = *(const struct session_remark *)dialog->request.content;
    request.remark.text = (char *)dialog_value(dialog, 0);
    if (row)
        task_start(ui, &keeping, row, MESSAGE_OF(service_remark, &request), NULL);
    return row ? 0 : -1;
}

void changes_remark(struct view *view)
{
    const struct changes_tab *tab = (const struct changes_tab *)view;
    if (changes_is_aside(tab) || tab->shows_step) {
        ui_fail(view->ui, "No remark here", "Remarks are on the work as a whole. Esc goes back to that.");
        return;
    }
    const struct diff_line *line = remarked_line(tab);
    const struct work_remark *earlier = changes_remark_on(tab, line);
    const struct work_remark remark = {changes_chosen_file(tab)->path, line ? line->number : 0,
                                       line && line->origin == '-', line ? line->text : NULL, ""};
    AUTO_FREE char *path = text_escape(remark.path),
                   *text = line ? str_format("%s:%lld\n%.200s", path, (long long)line->number, line->text)
                                : str_copy(path);
    struct dialog *dialog = ask_about(view->ui, ROLE_FOCUS, "Remark for", text, accept_remark);
    dialog_add_field(dialog, "", "what should change; leave it empty for no remark", NULL);
    dialog->fields[0].editor.has_lines = true;
    editor_set(&dialog->fields[0].editor, earlier ? earlier->text : NULL);
    message_copy(MESSAGE(service_remark, about_session(view->session), remark), &dialog->request);
    ui_push_dialog(view->ui, dialog);
}

static void say_sent(struct task *task, struct message *reply)
{
    str_replace(&task->said, BODY(reply, service_send_remarks_reply)->done);
}

static void send_remarks(struct view *view)
{
    static const struct task_class sending = {"sending the remarks to", say_sent};
    const struct about about = about_session(view->session);
    changes_note_look((struct changes_tab *)view);
    if (!task_is_running(view->ui, &sending))
        task_start(view->ui, &sending, view_row(view), MESSAGE_OF(service_send_remarks, &about), NULL);
}

void changes_send_remarks(struct view *view)
{
    AUTO_FREE char *text = str_format("weir knows no agent in this session. The remarks would be typed into "
                                      "%s, with lines of the diff, and a shell would run them.",
                                      row_program(view_row(view)));
    if (view->session->live.agent.profile || !view->running)
        send_remarks(view);
    else
        view_confirm(view, "Send them all the same?", text, send_remarks);
}

void changes_note_look(struct changes_tab *tab)
{
    static const struct task_class noting = {0};
    const struct work_summary *summary = &tab->saved->summary;
    if (!tab->view.ui->quitting && !tab->shows_step && summary->files &&
        str_equal(tab->changes.to.hex, summary->tree.hex) &&
        !str_equal(tab->saved->review.look.id.hex, summary->id.hex))
        task_start(tab->view.ui, &noting, NULL,
                   MESSAGE(service_looked, about_session(tab->view.session), summary->id, summary->tree),
                   NULL);
}
