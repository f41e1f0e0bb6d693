/* The user's terminal: asking for frames, and giving it away to job control. */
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
    bool covered = ui->help || ui->filtering || ui_dialog(ui) || places->view.rows == 0 ||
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

struct terminal_extent ui_pane_extent(const struct ui *ui)
{
    return (struct terminal_extent){(uint16_t)MAX(ui->places.main.rows - 2, 0),
                                    (uint16_t)MAX(ui->places.main.cols - 2, 0)};
}
