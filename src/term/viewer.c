/* A client's end of the terminal. It gets a frame only when it has asked for one, so a slow client never
 * holds the program up and nothing piles up for it. */
#include <stdlib.h>
#include <sys/param.h>

#include "host.h"

enum { BACKLOG_MAX_BYTES = 64 << 10 };

struct viewer {
    TAILQ_ENTRY(viewer) link;
    struct term_host *host;
    struct channel *channel;
    struct sent_frame sent;
    int rows, cols; /* 0 until it has told */
    bool ready;
    bool focused;
    bool following;
    int64_t top, layout; /* unless following */
};

static int bounded(int number, int least, int most)
{
    return MAX(least, MIN(number, most));
}

static void show(struct viewer *viewer)
{
    const struct emulator *emulator = viewer->host->emulator;
    const struct term_grid *grid = emulator_grid(emulator);
    if (!viewer->ready || viewer->rows == 0 || viewer->host->half_drawn)
        return;

    struct term_frame view = {
        .rows = viewer->rows,
        .cols = grid->cols,
        .first = term_grid_first(grid),
        .layout = grid->layout,
        .cursor = emulator_cursor(emulator),
        .modes = emulator_modes(emulator),
    };
    view.live = MAX(term_grid_top(grid), view.cursor.line - viewer->rows + 1);
    viewer->following |= viewer->layout != grid->layout;
    view.top = viewer->following ? view.live : MAX(view.first, MIN(viewer->top, view.live));

    AUTO_BUFFER struct buffer update = {0};
    if (!term_frame_encode(grid, &view, &viewer->sent, &update))
        return;
    channel_send(viewer->channel, with_payload(MESSAGE(viewer_frame), buffer_bytes(&update)));
    viewer->ready = false;
}

void viewers_show(struct term_host *host)
{
    struct viewer *viewer;
    TAILQ_FOREACH (viewer, &host->viewers, link)
        show(viewer);
}

static void tell(struct viewer *viewer, struct outgoing message)
{

    if (channel_backlog(viewer->channel) < BACKLOG_MAX_BYTES)
        channel_send(viewer->channel, message);
}

void viewers_tell(struct term_host *host, struct outgoing message)
{
    struct viewer *viewer;
    TAILQ_FOREACH (viewer, &host->viewers, link)
        tell(viewer, message);
}

static void take_charge(struct viewer *viewer)
{
    if (viewer->rows == 0)
        return;
    TAILQ_REMOVE(&viewer->host->viewers, viewer, link);
    TAILQ_INSERT_HEAD(&viewer->host->viewers, viewer, link);
    host_resize(viewer->host, viewer->rows, viewer->cols);
}

static void settle_focus(struct term_host *host)
{
    bool watched = false;
    const struct viewer *viewer;
    TAILQ_FOREACH (viewer, &host->viewers, link)
        watched |= viewer->focused;
    if (watched == host->watched)
        return;

    host->watched = watched;
    host_report_watched(host, watched);
    if (host_accepts_input(host, 0, false))
        emulator_focus(host->emulator, watched);
}

/* A dashboard that only has the session selected does not resize it under one that is typing in it. */
static void on_size(struct viewer *viewer, const struct message *message)
{
    viewer->rows = bounded(BODY(message, viewer_size)->rows, 1, TERM_MAX_ROWS);
    viewer->cols = bounded(BODY(message, viewer_size)->cols, TERM_MIN_COLS, TERM_MAX_COLS);
    if (viewer->focused || !viewer->host->watched)
        take_charge(viewer);
}

static void on_more(struct viewer *viewer, UNUSED const struct message *message)
{
    viewer->ready = true;
}

static void on_typed(struct viewer *viewer, const struct message *message)
{
    struct bytes typed = buffer_bytes(&message->payload);
    take_charge(viewer);
    viewer->following = true;
    if (!host_accepts_input(viewer->host, typed.length, true))
        tell(viewer, MESSAGE(viewer_unread));
    else if (message->kind == &viewer_paste)
        emulator_paste(viewer->host->emulator, typed);
    else
        emulator_key(viewer->host->emulator, typed);
}

static void on_mouse(struct viewer *viewer, const struct message *message)
{
    const struct term_pointer *given = BODY(message, viewer_mouse);
    struct term_pointer event = {
        .row = bounded(given->row, 0, TERM_MAX_ROWS),
        .col = bounded(given->col, 0, TERM_MAX_COLS),
        .button = bounded(given->button, 0, 5),
        .pressed = given->pressed,
        .mods = MIN(given->mods, UINT8_MAX),
    };
    if (host_accepts_input(viewer->host, 0, false))
        emulator_mouse(viewer->host->emulator, event);
}

static void on_focus(struct viewer *viewer, const struct message *message)
{
    viewer->focused = BODY(message, viewer_focus)->value;
    if (viewer->focused)
        take_charge(viewer);
    settle_focus(viewer->host);
}

static void on_colours(struct viewer *viewer, const struct message *message)
{
    host_set_colours(viewer->host, bounded(BODY(message, viewer_colours)->fg, TERM_RGB, TERM_COLOUR_MAX),
                     bounded(BODY(message, viewer_colours)->bg, TERM_RGB, TERM_COLOUR_MAX));
}

static void on_scroll(struct viewer *viewer, const struct message *message)
{
    viewer->top = BODY(message, viewer_scroll)->top;
    viewer->following = viewer->top == TERM_FOLLOW;
    viewer->layout = emulator_grid(viewer->host->emulator)->layout;
}

static void on_search(struct viewer *viewer, const struct message *message)
{
    const struct term_search *search = BODY(message, viewer_search);
    struct term_span match;
    bool found = term_grid_search(emulator_grid(viewer->host->emulator), search->text,
                                  term_span_bounded(search->from).start, search->backward, &match);
    channel_send(viewer->channel, MESSAGE(viewer_found, found ? &match : NULL));
}

static void on_copy(struct viewer *viewer, const struct message *message)
{
    AUTO_BUFFER struct buffer text = {0};
    const struct term_span *span = BODY(message, viewer_copy)->span;
    if (span && term_grid_copy(emulator_grid(viewer->host->emulator), term_span_bounded(*span), &text))
        tell(viewer, with_payload(MESSAGE(viewer_text), buffer_bytes(&text)));
    else
        tell(viewer, MESSAGE(viewer_too_long));
}

static void on_message(void *owner, struct message *message)
{
    static const struct {
        const struct message_kind *kind;
        void (*handle)(struct viewer *viewer, const struct message *message);
    } handlers[] = {
        {&viewer_more, on_more},       {&viewer_keys, on_typed},    {&viewer_paste, on_typed},
        {&viewer_mouse, on_mouse},     {&viewer_size, on_size},     {&viewer_focus, on_focus},
        {&viewer_colours, on_colours}, {&viewer_scroll, on_scroll}, {&viewer_search, on_search},
        {&viewer_copy, on_copy},
    };
    struct viewer *viewer = owner;
    bool was_following = viewer->following;

    for (size_t i = 0; i < ARRAY_LENGTH(handlers); i++)
        if (message->kind == handlers[i].kind)
            handlers[i].handle(viewer, message);

    /* A key changes nothing until the program answers, and a frame that is planned will come anyway. */
    bool frame_follows = message->kind == &viewer_keys || evtimer_pending(viewer->host->next_frame, NULL);
    if (!frame_follows || !was_following)
        show(viewer);
}

static void viewer_free(struct viewer *viewer)
{
    TAILQ_REMOVE(&viewer->host->viewers, viewer, link);
    channel_close(viewer->channel);
    sent_frame_release(&viewer->sent);
    free(viewer);
}

static void on_closed(void *owner, UNUSED const struct error *why)
{
    struct viewer *viewer = owner;
    struct term_host *host = viewer->host;

    viewer_free(viewer);
    settle_focus(host);
    if (!TAILQ_EMPTY(&host->viewers))
        take_charge(TAILQ_FIRST(&host->viewers));
}

void viewers_add(struct term_host *host, int socket)
{
    static const struct channel_handlers handlers = {on_message, on_closed, .protocol = &viewer_input};
    struct viewer *viewer = NEW(struct viewer);

    *viewer = (struct viewer){.host = host, .ready = true, .following = true};
    viewer->channel = channel_open(host->loop, socket, &handlers, viewer);
    TAILQ_INSERT_TAIL(&host->viewers, viewer, link);
}

void viewers_close(struct term_host *host)
{
    for (struct viewer *viewer = TAILQ_FIRST(&host->viewers), *next; viewer; viewer = next) {
        next = TAILQ_NEXT(viewer, link);
        viewer_free(viewer);
    }
}
