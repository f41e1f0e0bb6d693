#include "host.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    READ_BYTES = 16 << 10,
    DRAIN_MAX_BYTES = 1 << 20, /* far more than a pty holds; a process that got away may never stop */
    FRAME_MS = 16,
    PROMPT_FRAMES_MS = 50, /* after input, frames go out without delay */
    HALF_DRAWN_MS = 200,   /* how long a program may keep its screen back */
    LOOK_MS = 100,         /* from output until the program's turn is worked out again */
    OUTPUT_REPORT_MS = 250,
    BELL_MS = 500,
    COLOUR_WAIT_MS = 300, /* from the start: time for the first viewer to come and tell */
    FLUSH_MS = 1000,
};

static void wake_in(struct event *timer, int64_t ms)
{
    event_add(timer, &(struct timeval){ms / 1000, ms % 1000 * 1000});
}

static void follow_turn(struct term_host *host)
{
    int64_t now = clock_steady_ms();
    if (!emulator_is_drawing(host->emulator))
        tracker_look(&host->tracker, emulator_title(host->emulator), emulator_grid(host->emulator));
    int64_t due = tracker_update(&host->tracker, now);
    if (due)
        wake_in(host->turn_due, due - now);
    if (EQUAL(turn, &host->tracker.turn, &host->told))
        return;
    RELEASE(turn, &host->told);
    COPY(turn, &host->tracker.turn, &host->told);
    channel_send(host->owner, MESSAGE_OF(term_report_turn, &host->told));
}

/* A user who looks away has seen all that the program did until then, so that is reported first. */
void host_report_watched(struct term_host *host, bool watched)
{
    if (!watched)
        follow_turn(host);
    channel_send(host->owner, MESSAGE(term_report_watched, watched));
}

static void on_look(UNUSED int fd, UNUSED short what, void *owner)
{
    follow_turn(owner);
}

static void look_soon(struct term_host *host)
{
    if (!evtimer_pending(host->next_look, NULL))
        wake_in(host->next_look, LOOK_MS);
}

/* A turn can be over before the next look, so each report counts at once. */
static void on_report(void *owner, const char *fields)
{
    struct term_host *host = owner;
    tracker_hear_report(&host->tracker, fields);
    tracker_update(&host->tracker, clock_steady_ms());
}

static void on_output_report(UNUSED int fd, UNUSED short what, void *owner)
{
    const struct term_host *host = owner;
    channel_send(host->owner, MESSAGE(term_report_output));
}

static void on_next_frame(UNUSED int fd, UNUSED short what, void *owner)
{
    struct term_host *host = owner;
    host->last_frame = clock_steady_ms();
    host->half_drawn = false;
    viewers_show(host);
}

static void plan_frame(struct term_host *host, int64_t now)
{
    if (TAILQ_EMPTY(&host->viewers))
        return;

    if (emulator_is_drawing(host->emulator)) {
        if (!host->half_drawn)
            wake_in(host->next_frame, HALF_DRAWN_MS);
        host->half_drawn = true;
    } else if (now - host->last_frame >= FRAME_MS || now - host->tracker.prompted < PROMPT_FRAMES_MS) {
        evtimer_del(host->next_frame);
        on_next_frame(-1, 0, host);
    } else {
        host->half_drawn = false;
        wake_in(host->next_frame, host->last_frame + FRAME_MS - now);
    }
}

static void take_output(struct term_host *host, struct bytes output)
{
    struct bytes rest = emulator_feed(host->emulator, output);
    int64_t now = clock_steady_ms();

    if (emulator_awaits_colour(host->emulator)) {
        buffer_add(&host->held, rest.data, rest.length);
        event_del(host->readable);
        wake_in(host->colour_wait, host->colour_deadline > now ? host->colour_deadline - now : 0);
    }
    plan_frame(host, now);
    tracker_hear_output(&host->tracker, term_grid_top(emulator_grid(host->emulator)), now);
    look_soon(host);
    if (!evtimer_pending(host->output_report, NULL))
        wake_in(host->output_report, OUTPUT_REPORT_MS);
}

static void stop_waiting_for_colours(struct term_host *host)
{
    host->colour_deadline = 0;
    evtimer_del(host->colour_wait);
    if (!emulator_awaits_colour(host->emulator))
        return;

    AUTO_BUFFER struct buffer held = host->held;
    host->held = (struct buffer){0};
    event_add(host->readable, NULL);
    take_output(host, buffer_bytes(&held));
}

static void on_colour_wait(UNUSED int fd, UNUSED short what, void *owner)
{
    stop_waiting_for_colours(owner);
}

void host_set_colours(struct term_host *host, term_colour foreground, term_colour background)
{
    host->colours[0] = foreground;
    host->colours[1] = background;
    stop_waiting_for_colours(host);
}

static bool on_colour(void *owner, enum default_colour which, uint32_t *rgb)
{
    enum { LIGHT_GREY = 0xd0d0d0, BLACK = 0 };
    const struct term_host *host = owner;
    bool background = which == DEFAULT_BACKGROUND;
    term_colour known = host->colours[background];

    *rgb = known != TERM_DEFAULT ? (uint32_t)(known - TERM_RGB) : background ? BLACK : LIGHT_GREY;
    return clock_steady_ms() >= host->colour_deadline;
}

/* Returns how much there was to read. */
static size_t read_pty(struct term_host *host)
{
    uint8_t output[READ_BYTES];
    ssize_t length = read(host->pty, output, sizeof(output));
    if (length > 0)
        take_output(host, (struct bytes){output, (size_t)length});
    else if (length == 0 || (errno != EAGAIN && errno != EINTR))
        event_del(host->readable);
    return length > 0 ? (size_t)length : 0;
}

static void on_readable(UNUSED int fd, UNUSED short what, void *owner)
{
    read_pty(owner);
}

static void on_writable(UNUSED int fd, UNUSED short what, void *owner)
{
    struct term_host *host = owner;
    bool failed = evbuffer_write(host->input, host->pty) < 0 && errno != EAGAIN && errno != EINTR;

    /* A pty whose program has gone says that it is writable for ever. */
    bool gone = !event_pending(host->readable, EV_READ, NULL) && !emulator_awaits_colour(host->emulator);
    if (failed || gone)
        evbuffer_drain(host->input, evbuffer_get_length(host->input));
    else if (evbuffer_get_length(host->input))
        event_add(host->writable, NULL);
}

/* The write comes later in this turn of the loop, so that a key or a paste goes in one piece. */
static void on_input(void *owner, struct bytes input)
{
    struct term_host *host = owner;
    size_t unread = evbuffer_get_length(host->input);
    if (host->pty < 0 || input.length == 0 || unread > TERM_INPUT_MAX_BYTES)
        return;
    evbuffer_add(host->input, input.data, input.length);
    if (unread == 0)
        event_active(host->writable, EV_WRITE, 0);
}

bool host_accepts_input(struct term_host *host, size_t length, bool typed)
{
    enum { BRACKETS_BYTES = 16 };
    if (host->tracker.calling)
        look_soon(host);
    tracker_hear_input(&host->tracker, typed, clock_steady_ms());
    return evbuffer_get_length(host->input) + length + BRACKETS_BYTES <= TERM_INPUT_MAX_BYTES;
}

static void on_bell(void *owner, const char *notification)
{
    struct term_host *host = owner;
    int64_t now = clock_steady_ms();

    tracker_hear_bell(&host->tracker, notification, term_grid_top(emulator_grid(host->emulator)), now);
    if (now - host->rang >= BELL_MS) {
        host->rang = now;
        viewers_tell(host, MESSAGE(viewer_bell));
    }
}

static void on_clipboard(void *owner, struct bytes base64)
{
    viewers_tell(owner, with_payload(MESSAGE(viewer_clipboard), base64));
}

static void size_pty(const struct term_host *host)
{
    const struct term_grid *grid = emulator_grid(host->emulator);
    if (host->pty >= 0)
        ioctl(host->pty, TIOCSWINSZ,
              &(struct winsize){(unsigned short)grid->rows, (unsigned short)grid->cols});
}

void host_resize(struct term_host *host, int rows, int cols)
{
    const struct term_grid *grid = emulator_grid(host->emulator);
    if (rows == grid->rows && cols == grid->cols)
        return;
    tracker_hear_input(&host->tracker, false, clock_steady_ms());
    emulator_resize(host->emulator, rows, cols);
    size_pty(host);
    viewers_show(host);
}

static void drain(struct term_host *host)
{
    for (size_t total = 0, length = 1; length && total < DRAIN_MAX_BYTES; total += length)
        length = host->pty < 0 || emulator_awaits_colour(host->emulator) ? 0 : read_pty(host);
}

void host_catch_up(struct term_host *host)
{
    drain(host);
    follow_turn(host);
}

static void close_pty(struct term_host *host)
{
    if (host->pty < 0)
        return;
    stop_waiting_for_colours(host);
    drain(host);

    event_free(TAKE(host->readable));
    event_free(TAKE(host->writable));
    evbuffer_drain(host->input, evbuffer_get_length(host->input));
    fd_close(&host->pty);
}

static void open_pty(struct term_host *host, int pty)
{
    close_pty(host);
    host->pty = pty;
    fd_set_nonblocking(pty, true);
    size_pty(host);
    host->readable = event_new(host->loop, pty, EV_READ | EV_PERSIST, on_readable, host);
    host->writable = event_new(host->loop, pty, EV_WRITE, on_writable, host);
    event_add(host->readable, NULL);
    look_soon(host);
    if (host->colours[1] == TERM_DEFAULT)
        host->colour_deadline = clock_steady_ms() + COLOUR_WAIT_MS;
}

static void answer_with_screen(struct term_host *host, struct outgoing reply, int64_t call)
{
    AUTO_BUFFER struct buffer saved = {0};
    term_grid_save(emulator_grid(host->emulator), &saved);
    channel_send(host->owner, for_call(with_payload(reply, buffer_bytes(&saved)), call));
}

static void finish(struct term_host *host, int64_t call)
{
    sending_end(host, &(struct error){ESRCH, "the session has ended"});
    close_pty(host);
    follow_turn(host);
    on_next_frame(-1, 0, host);
    answer_with_screen(host, MESSAGE(term_order_finish_reply), call);
    channel_flush(host->owner, FLUSH_MS);
}

static void replay(struct term_host *host, struct bytes saved)
{
    struct error err;
    if (emulator_load(host->emulator, saved, &err) == 0)
        return;
    AUTO_FREE char *text = str_format("weir: cannot show the last screen: %s", err.message);
    emulator_feed(host->emulator, bytes_of(text));
}

static void on_owner_message(void *owner, struct message *message)
{
    struct term_host *host = owner;

    const struct term_size *size = BODY_IF(message, term_order_size);
    if (size)
        host_resize(host, size->rows, size->cols);
    else if (message->kind == &term_order_pty && message->fd_count == 1)
        open_pty(host, fd_take(&message->fds[0]));
    else if (message->kind == &term_order_viewer && message->fd_count == 1)
        viewers_add(host, fd_take(&message->fds[0]));
    else if (message->kind == &term_order_replay)
        replay(host, buffer_bytes(&message->payload));
    else if (message->kind == &term_order_program)
        tracker_start(&host->tracker, BODY(message, term_order_program), clock_steady_ms());
    else if (message->kind == &term_order_send)
        sending_begin(host, message);
    else if (message->kind == &term_order_screen)
        answer_with_screen(host, MESSAGE(term_order_screen_reply), message->call);
    else if (message->kind == &term_order_finish)
        finish(host, message->call);
}

static void on_owner_closed(void *owner, UNUSED const struct error *why)
{
    const struct term_host *host = owner;
    event_base_loopbreak(host->loop);
}

void host_run(int socket)
{
    enum { FIRST_ROWS = 24, FIRST_COLS = 80 };
    static const struct emulator_handlers program = {on_input, on_bell, on_clipboard, on_colour, on_report};
    static const struct channel_handlers owner = {on_owner_message, on_owner_closed,
                                                  .protocol = &term_orders};

    struct term_host host = {.loop = event_base_new(), .pty = -1, .colours = {TERM_DEFAULT, TERM_DEFAULT}};
    TAILQ_INIT(&host.viewers);
    host.input = evbuffer_new();
    host.colour_wait = evtimer_new(host.loop, on_colour_wait, &host);
    host.next_look = evtimer_new(host.loop, on_look, &host);
    host.turn_due = evtimer_new(host.loop, on_look, &host);
    host.output_report = evtimer_new(host.loop, on_output_report, &host);
    host.next_frame = evtimer_new(host.loop, on_next_frame, &host);
    host.emulator = emulator_new(FIRST_ROWS, FIRST_COLS, &program, &host);
    host.owner = channel_open(host.loop, socket, &owner, &host);

    event_base_dispatch(host.loop);

    sending_end(&host, &(struct error){ESRCH, "the session has ended"});
    viewers_close(&host);
    close_pty(&host);
    channel_close(host.owner);
    emulator_free(host.emulator);
    event_free(host.next_frame);
    event_free(host.next_look);
    event_free(host.turn_due);
    tracker_release(&host.tracker);
    RELEASE(turn, &host.told);
    event_free(host.output_report);
    event_free(host.colour_wait);
    evbuffer_free(host.input);
    event_base_free(host.loop);
}
