/* The dashboard's life: its start, its event loop and its end. */
#include "app.h"

#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "../tty/guard.h"
#include "../views/terminal.h"
#include "../views/views.h"

/* Frames come at once while they are few, and FRAME_MS apart under a flood. */
enum { FRAME_MS = 16, FRAME_CREDIT_MS = 4 * FRAME_MS };

enum { BURST_KEYS = 3, READ_BYTES = 65536 };

static const int handled_signals[] = {SIGWINCH, SIGTSTP, SIGHUP, SIGINT, SIGQUIT, SIGTERM};

/* The dashboard ends with the session that it was opened on, unless the user has turned to other things. */
static bool ends_with_attached(struct ui *ui)
{
    const struct row *row = rows_find(&ui->rows, ui->attached);
    if (!ui->attached || (row && row->running && !ui->attached_ended))
        return false;
    ui->attached_ended =
        ui->zoomed && ui->tab == TAB_TERMINAL && !ui_dialog(ui) && str_equal(ui->selected, ui->attached);
    if (!ui->attached_ended)
        free(TAKE(ui->attached));
    return ui->attached_ended;
}

static void on_frame(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
    struct ui *ui = context;
    if (!ui->screen)
        return;
    if (ends_with_attached(ui)) {
        ui_quit(ui, 0);
        return;
    }
    ui->frame_debt_ms = MAX(ui->frame_debt_ms, clock_steady_ms() - FRAME_CREDIT_MS) + FRAME_MS;
    ui->tick_in_ms = 0;
    evtimer_del(ui->tick);
    ui_refresh(ui);
    struct canvas screen = screen_begin(ui->screen);
    ui_draw(ui, &screen);
    screen_show(ui->screen);
    if (ui->tick_in_ms)
        timer_start(ui->tick, ui->tick_in_ms);
    drift_continue(ui);
}

/* A terminal without bracketed paste sends a paste as keys, but all at once, as no hand does. */
static bool is_burst(const char *bytes, size_t length)
{
    size_t printable = 0;
    for (size_t i = 0; i < length; i++)
        printable += (unsigned char)bytes[i] >= ' ';
    return printable >= BURST_KEYS && !memchr(bytes, '\033', length);
}

static void on_keys(evutil_socket_t fd, UNUSED short what, void *context)
{
    struct ui *ui = context;
    char bytes[READ_BYTES];
    ssize_t length = read(fd, bytes, sizeof(bytes));
    if (length < 0 && (errno == EINTR || errno == EAGAIN))
        return;
    if (length <= 0) {
        ui_quit(ui, 128 + SIGHUP);
        return;
    }
    ui->frame_debt_ms = 0;
    ui->burst = is_burst(bytes, (size_t)length);
    input_feed(ui->decoder, bytes, (size_t)length);
    if (input_pending(ui->decoder))
        timer_start(ui->keys_settled, INPUT_FLUSH_MS);
    else
        evtimer_del(ui->keys_settled);
}

static void on_keys_settled(UNUSED evutil_socket_t fd, UNUSED short what, void *context)
{
    struct ui *ui = context;
    input_flush(ui->decoder);
}

static void on_signal(evutil_socket_t number, UNUSED short what, void *context)
{
    struct ui *ui = context;
    if (!ui->screen && (number == SIGTSTP || number == SIGWINCH))
        return;
    if (number == SIGTSTP) {
        ui_suspend(ui);
    } else if (number == SIGWINCH) {
        screen_reset(ui->screen);
        ui_redraw(ui);
    } else {
        ui_quit(ui, 128 + number);
    }
}

static void on_report(void *owner, struct message *report)
{
    struct ui *ui = owner;
    const struct session_ending *ended = BODY_IF(report, service_says_ended);
    if (ended && str_equal(ended->id, ui->attached)) {
        ending_release(&ui->ending);
        COPY(ending, &ended->ending, &ui->ending);
        ui->attached_ended = true;
        if (ends_with_attached(ui))
            ui_quit(ui, 0);
    }
    if (!ui->quitting)
        ui_take_report(ui, report);
}

static void on_lost(void *owner, const struct error *why)
{
    struct ui *ui = owner;
    ui->lost = ui->lost ?: str_copy(why->message);
    ui_quit(ui, 1);
}

static int open_screen(struct ui *ui, struct error *err)
{
    ui->screen = screen_open(ui->config->ui.mouse, err);
    if (!ui->screen)
        return -1;
    struct error problem;
    if (screen_use_theme(ui->screen, ui->config->ui.theme, &problem) < 0)
        ui_fail(ui, "The theme is not in use", problem.message);
    return 0;
}

static int open_parts(struct ui *ui, struct error *err)
{
    static const struct watch_handlers handlers = {on_report, on_lost};
    static const struct view_class *const classes[TAB_COUNT] = {&terminal_view, &changes_view, &network_view,
                                                                &timeline_view, &policy_view,  &shell_view};
    ui->classes = classes;
    ui->config = config_load(NULL, err);
    if (!ui->config)
        return -1;
    ui->watch = client_watch_open(ui->loop, &handlers, ui, err);
    if (!ui->watch)
        return -1;

    ui->decoder = input_decoder_new(ui_input, ui);
    if (ui->attached) {
        ui->selected = str_copy(ui->attached);
        ui->focus = FOCUS_VIEW;
        ui->zoomed = ui->typing = true;
    }
    while (!ui->listed && !ui->quitting)
        event_base_loop(ui->loop, EVLOOP_ONCE);
    if (ui->quitting || ends_with_attached(ui))
        return 0;
    actions_bind(ui);
    return open_screen(ui, err);
}

static void close_parts(struct ui *ui)
{
    ui_close_views(ui);
    tasks_abandon(ui);

    if (ui->read)
        client_call(MESSAGE(service_seen, .session = ui->read), NULL, NULL, &(struct error){0});
    free(ui->read);
    free(ui->unsent_task);
    ahead_end(ui, NULL);
    screen_close(ui->screen);
    while (ui->dialogs)
        ui_close_dialog(ui, ui->dialogs);
    client_watch_close(ui->watch);
    if (ui->decoder)
        input_decoder_free(ui->decoder);
    rows_release(&ui->rows);
    inbox_release(&ui->inbox);
    keymap_release(&ui->keymap);
    config_release(&ui->config);
    RELEASE(project_status, &ui->project);
    RELEASE(project_status, &ui->home_project);
    free(ui->project_asked);
    free(ui->home);
    editor_release(&ui->session_filter);
    for (int tab = 0; tab < TAB_COUNT; tab++)
        editor_release(&ui->view_filters[tab]);
    strings_release(&ui->replies);
    free(ui->selected);
    free(ui->awaited);

    free(ui->said);
}

static int run_loop(struct ui *ui, struct error *err)
{
    ui->loop = event_base_new();
    if (!ui->loop)
        return error_errno(err, "starting the dashboard");
    ui->keys = event_new(ui->loop, STDIN_FILENO, EV_READ | EV_PERSIST, on_keys, ui);
    ui->keys_settled = evtimer_new(ui->loop, on_keys_settled, ui);
    ui->frame = evtimer_new(ui->loop, on_frame, ui);
    ui->tick = evtimer_new(ui->loop, on_frame, ui);

    /* The signals are taken before ncurses starts, since it installs handlers for those that have none. */
    struct event *signals[ARRAY_LENGTH(handled_signals)];
    for (size_t i = 0; i < ARRAY_LENGTH(signals); i++) {
        signals[i] = evsignal_new(ui->loop, handled_signals[i], on_signal, ui);
        event_add(signals[i], NULL);
    }
    int result = open_parts(ui, err);
    if (result == 0 && ui->screen) {
        /* The first frame opens the view, which must be there for keys that were typed ahead. */

        on_frame(-1, EV_TIMEOUT, ui);
        event_add(ui->keys, NULL);
        if (!ui->quitting)
            event_base_dispatch(ui->loop);
    }
    if (ui->lost)
        result = error_set(err, "%s", ui->lost);
    close_parts(ui);

    for (size_t i = 0; i < ARRAY_LENGTH(signals); i++)
        event_free(signals[i]);
    event_free(ui->keys);
    event_free(ui->keys_settled);
    event_free(ui->frame);
    event_free(ui->tick);
    event_base_free(ui->loop);
    return result;
}

/* Leaves the session's last screen in the user's terminal, and returns its command's status. */
static int take_leave(const struct ui *ui)
{
    const char *no_colour = getenv("NO_COLOR"), *summary = ui->ending.exit_summary;
    int status = ui->ending.status;
    AUTO_MESSAGE struct message reply = {0};
    if (client_call(MESSAGE(service_screen, {.session = ui->attached}, !no_colour || !*no_colour), NULL,
                    &reply, &(struct error){0}) == 0) {
        const struct last_screen *screen = reply.content;
        fputs(screen->text ?: "", stdout);
        fflush(stdout);
        summary = summary ?: screen->session.live.exit_summary;
        status = status == EXIT_UNKNOWN ? screen->session.exit : status;
    }
    if (summary)
        say("%s", summary);
    else if (status == EXIT_UNKNOWN)
        say("the session's supervisor has gone; `weir ls` shows what is left, and `weir resume` goes on");
    return status == EXIT_UNKNOWN ? EXIT_WEIR_FAILED : status;
}

static void say_still_running(const char *id)
{
    AUTO_MESSAGE struct message reply = {0};
    if (client_call(MESSAGE(service_find, .session = id), NULL, &reply, &(struct error){0}) < 0)
        return;
    const struct session_status *session = reply.content;
    if (session->state != STATE_STOPPED)
        say("%s keeps running; `weir attach %s` goes back to it", session->name, session->name);
}

int ui_run(const char *attach)
{
    struct ui ui = {.attached = str_copy(attach), .ending = {.status = EXIT_UNKNOWN}};
    struct error err;
    signal(SIGPIPE, SIG_IGN);
    if (guard_terminal(&err) < 0 || run_loop(&ui, &err) < 0) {
        say("%s", err.message);
        ui.status = attach ? EXIT_WEIR_FAILED : 1;
    }
    if (ui.attached_ended)
        ui.status = take_leave(&ui);
    else if (ui.attached && !ui.lost)
        say_still_running(ui.attached);
    free(ui.attached);
    free(ui.lost);
    ending_release(&ui.ending);
    return ui.status;
}
