/* Calls to the service, and what the user is told of their progress and their end. */
#include <ctype.h>
#include <stdlib.h>

#include "ui.h"

enum { SLOW_MS = 400, SPIN_MS = 125, NOTICES_MAX = 20 };

static const char *doing(const struct task *task)
{
    return task->class ? task->class->doing : task->view_call->doing;
}

static void hear(void *owner, const struct message *report)
{
    struct task *task = owner;
    if (report->kind == &service_says_progress)
        str_replace(&task->progress, BODY(report, service_says_progress)->text);
    if (report->kind == &service_says_notice && task->notices.count < NOTICES_MAX) {
        strings_add(&task->notices, BODY(report, service_says_notice)->text);
        str_replace(&task->progress,
                    BODY(report, service_says_notice)->text); /* it may say what is waited for */
    }
    ui_redraw(task->ui);
}

static void task_free(struct task *task)
{
    struct task **place = &task->ui->tasks;
    while (*place != task)
        place = &(*place)->next;
    *place = task->next;
    message_release(&task->request);
    free(task->name);
    free(task->said);
    strings_release(&task->notices);
    free(task->progress);
    free(task);
}

static void report_failure(const struct task *task, const struct error *failure)
{
    if (!doing(task))
        return;
    const char *name = task->name;
    AUTO_FREE char *title = str_format("%s%s%s failed", doing(task), name ? " " : "", name ? name : "");
    title[0] = (char)toupper((unsigned char)title[0]);
    ui_fail(task->ui, title, failure->message);
}

static void finish(void *owner, struct message *reply, const struct error *failure)
{
    struct task *task = owner;
    struct ui *ui = task->ui;
    const struct work_outcome *outcome =
        reply && reply->kind->shape == work_outcome_shape ? reply->content : NULL;
    if (outcome && (outcome->result == WORK_DONE || outcome->result == WORK_NOTHING))
        str_replace(&task->said, outcome->message);
    if (failure && task->class && task->class->failed)
        task->class->failed(task);
    if (task->view)
        task->view_call->done(task->view, reply, failure);
    else if (failure)
        report_failure(task, failure);
    else if (task->class && task->class->done)
        task->class->done(task, reply);

    const char *said = failure ? NULL : task->said;
    AUTO_FREE char *notices = strings_join(&task->notices, "; ");
    if (*notices)
        ui_say(ui, ROLE_WARNING, "%s%s%s", said ?: "", said ? "; " : "", notices);
    else if (said)
        ui_say(ui, ROLE_GOOD, "%s", said);
    ui_redraw(ui);
    task_free(task);
}

static void launch(struct ui *ui, struct task started, struct outgoing request)
{
    static const struct ask_handlers handlers = {finish, hear};
    struct error err;
    struct task *task = NEW(struct task);
    *task = started;
    task->ui = ui;
    task->started_ms = clock_steady_ms();
    task->next = ui->tasks;
    ui->tasks = task;
    message_copy(request, &task->request);
    task->ask = client_ask(ui->loop, request, &handlers, task, &err);
    if (!task->ask)
        finish(task, NULL, &err);
    else if (doing(task))
        ui_redraw(ui);
}

void task_start(struct ui *ui, const struct task_class *class, const struct row *row, struct outgoing request,
                char *said)
{
    launch(ui, (struct task){.class = class, .name = row ? str_copy(row->session.name) : NULL, .said = said},
           request);
}

void view_call(struct view *view, const struct view_call *call, struct outgoing request)
{
    launch(view->ui, (struct task){.view_call = call, .view = view}, request);
}

bool task_is_running(const struct ui *ui, const struct task_class *class)
{
    for (const struct task *task = ui->tasks; task; task = task->next)
        if (task->class == class)
            return true;
    return false;
}

void tasks_forget_view(struct ui *ui, const struct view *view)
{
    for (struct task *task = ui->tasks; task; task = task->next)
        if (task->view == view)
            task->view = NULL;
}

void tasks_abandon(struct ui *ui)
{
    while (ui->tasks) {
        client_hang_up(ui->tasks->ask);
        task_free(ui->tasks);
    }
}

bool tasks_draw_progress(struct ui *ui, struct pen *pen)
{
    const struct task *oldest = NULL;
    for (const struct task *task = ui->tasks; task; task = task->next)
        oldest = doing(task) ? task : oldest;
    if (!oldest)
        return false;
    int64_t elapsed = clock_steady_ms() - oldest->started_ms;
    ui_redraw_in(ui, elapsed < SLOW_MS ? SLOW_MS - elapsed : SPIN_MS);
    if (elapsed < SLOW_MS)
        return false;

    pen_printf(pen, ROLE_ACCENT, " %c %s ", "|/-\\"[elapsed / SPIN_MS % 4], doing(oldest));
    if (oldest->name)
        pen_printf(pen, ROLE_ACCENT, "%s ", oldest->name);
    pen_printf(pen, ROLE_MUTED, "%s ", duration_label(elapsed / 1000).text);
    if (oldest->progress)
        pen_printf(pen, ROLE_TEXT, "%s ", oldest->progress);
    return true;
}
