/* The user's terminal: asking for frames, and giving it away to a shell or to job control. */
#include "ui.h"

#include <event2/event.h>
#include <signal.h>
#include <sys/param.h>
#include <unistd.h>

struct event_base *ui_events(struct ui *ui)
{
    return ui->loop;
}

void ui_redraw(struct ui *ui)
{
    if (!evtimer_pending(ui->frame, NULL))
        timer_start(ui->frame, clock_ms_until(ui->frame_debt_ms));
}

bool ui_touch_up(struct view *view,
                 void (*draw)(struct view *view, const struct canvas *canvas, bool focused))
{
    struct ui *ui = view->ui;
    const struct places *places = &ui->places;
    bool covered = ui->help || ui->filtering || ui_dialog(ui) || ui->shell.pid || places->view.rows == 0 ||
                   (places->inbox.rows && canvas_holds(&places->view, places->inbox.top, places->inbox.left));
    if (view != ui->told_visible || covered || evtimer_pending(ui->frame, NULL) ||
        canvas_is_worn(&places->view))
        return false;
    draw(view, &places->view, ui->focus == FOCUS_VIEW);
    screen_show(ui->screen);
    return true;
}

void ui_redraw_in(struct ui *ui, int64_t ms)
{
    ms = MAX(ms, 1);
    ui->tick_in_ms = ui->tick_in_ms ? MIN(ui->tick_in_ms, ms) : ms;
}

void ui_quit(struct ui *ui, int status)
{
    ui->status = status;
    ui->quitting = true;
    event_base_loopbreak(ui->loop);
}

static void come_back(struct ui *ui)
{
    screen_enter(ui->screen);
    inbox_painted(ui, NULL);
    ui_redraw(ui);
}

static void step_aside(struct ui *ui)
{
    if (ui->told_visible && ui->told_visible->class->shown)
        ui->told_visible->class->shown(ui->told_visible, false, false);
    ui->told_visible = NULL;
    screen_leave(ui->screen);
}

void ui_suspend(struct ui *ui)
{
    step_aside(ui);
    raise(SIGSTOP);
    come_back(ui);
}

static void on_shell_ended(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
    struct ui *ui = context;
    event_free(TAKE(ui->shell_ended));
    int status = process_finish(&ui->shell, -1);
    ui->shell = (struct process){0};
    event_add(ui->keys, NULL);
    come_back(ui);
    if (status != 0)
        ui_say(ui, ROLE_WARNING, "the shell ended with status %d", status);
}

int ui_open_shell(struct ui *ui, const struct session_status *session, struct error *err)
{
    static const struct fd_move streams[] = {{STDIN_FILENO, STDIN_FILENO}, {STDOUT_FILENO, STDOUT_FILENO}};
    AUTO_FREE char *weir = program_path();
    AUTO_STRINGS struct strings argv = {0};
    STRINGS_ADD(&argv, "weir", "exec", session->id, "--", "sh", "-c",
                "if [ -x \"$SHELL\" ]; then exec \"$SHELL\"; else exec sh; fi");

    step_aside(ui);
    say("a shell in %s; leave it to go back to the dashboard", session->name);
    struct spawn spawn = {
        .program = weir, .argv = argv.items, .fds = streams, .fd_count = ARRAY_LENGTH(streams)};
    if (process_spawn(&spawn, &ui->shell, err) < 0) {
        come_back(ui);
        return -1;
    }
    event_del(ui->keys);
    ui->shell_ended = event_new(ui->loop, ui->shell.pidfd, EV_READ, on_shell_ended, ui);
    event_add(ui->shell_ended, NULL);
    return 0;
}
