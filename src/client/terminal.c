#include "weir/client/terminal.h"

#include <errno.h>
#include <stdlib.h>

#include "weir/base/base64.h"
#include "weir/sys.h"

struct viewer {
    const struct terminal_handlers *handlers;
    void *owner;
    struct channel *channel;
    struct term_frame frame;
    bool frame_unanswered;

    struct client_ask *introduction; /* hands the helper its end of `channel` */
    bool closed;
};

static void take_frame(struct viewer *viewer, struct bytes update)
{
    struct error err;
    if (!term_frame_apply(&viewer->frame, update)) {
        error_format_set(&err, "the terminal helper sent a damaged screen");
        viewer->handlers->lost(viewer->owner, &err);
        return;
    }
    viewer->frame_unanswered = true;
    viewer->handlers->frame(viewer->owner);
}

static void take_clipboard(const struct viewer *viewer, struct bytes base64)
{
    AUTO_BUFFER struct buffer decoded = {0};
    AUTO_BUFFER struct buffer text = {0};
    if (base64.length > TERM_CLIPBOARD_MAX_BYTES || !base64_decode(base64, &decoded))
        return;
    term_plain_text(buffer_bytes(&decoded), &text);
    if (text.length)
        viewer->handlers->clipboard(viewer->owner, buffer_bytes(&text));
}

static void on_message(void *owner, struct message *message)
{
    struct viewer *viewer = owner;
    struct bytes payload = buffer_bytes(&message->payload);

    if (message->kind == &viewer_frame) {
        take_frame(viewer, payload);
    } else if (message->kind == &viewer_found) {
        const struct term_span *found = BODY(message, viewer_found)->span;
        const struct term_span span = term_span_bounded(found ? *found : (struct term_span){0});
        viewer->handlers->found(viewer->owner, found ? &span : NULL);
    } else if (message->kind == &viewer_text && payload.length <= TERM_COPY_MAX_BYTES) {
        AUTO_BUFFER struct buffer text = {0};
        term_plain_text(payload, &text);
        viewer->handlers->copied(viewer->owner, buffer_bytes(&text));
    } else if (message->kind == &viewer_clipboard) {
        take_clipboard(viewer, payload);
    } else if (message->kind == &viewer_bell) {
        viewer->handlers->bell(viewer->owner);
    } else if (message->kind == &viewer_unread) {
        viewer->handlers->refused(viewer->owner,
                                  "The program is not reading its input, so that was not sent.");
    } else if (message->kind == &viewer_too_long) {
        viewer->handlers->refused(viewer->owner, "That is too much to copy at once. Select less.");
    }
}

static void on_closed(void *owner, const struct error *why)
{
    struct viewer *viewer = owner;
    viewer->closed = true;
    /* Without a frame, the service is about to say why. */
    if (why || viewer->frame.rows || !viewer->introduction)
        viewer->handlers->lost(viewer->owner, why);
}

static void on_introduced(void *owner, UNUSED struct message *reply, const struct error *failure)
{
    struct viewer *viewer = owner;
    viewer->introduction = NULL;
    if (!viewer->frame.rows && (failure || viewer->closed))
        viewer->handlers->lost(viewer->owner, failure);
}

struct viewer *terminal_open(struct event_base *loop, const struct session_status *session,
                             const struct terminal_extent *shell, const struct terminal_handlers *handlers,
                             void *owner, struct error *err)
{
    static const struct channel_handlers channel_handlers = {on_message, on_closed,
                                                             .protocol = &viewer_output};
    static const struct ask_handlers ask_handlers = {on_introduced};
    int sockets[2];
    if (socket_pair(sockets, err) < 0)
        return NULL;
    AUTO_FD int theirs = sockets[1];
    struct viewer *viewer = NEW(struct viewer);
    *viewer = (struct viewer){handlers, owner, channel_open(loop, sockets[0], &channel_handlers, viewer)};
    const struct outgoing request =
        shell ? MESSAGE(service_shell, about_session(session), *shell)
              : MESSAGE(service_view, about_session(session), session->state != STATE_STOPPED);
    viewer->introduction = client_ask(loop, with_fd(request, &theirs), &ask_handlers, viewer, err);
    if (viewer->introduction)
        return viewer;
    terminal_close(viewer);
    return NULL;
}

void terminal_close(struct viewer *viewer)
{
    if (!viewer)
        return;
    channel_close(viewer->channel);
    client_hang_up(viewer->introduction);
    term_frame_release(&viewer->frame);
    free(viewer);
}

const struct term_frame *terminal_frame(const struct viewer *viewer)
{
    return &viewer->frame;
}

void terminal_more(struct viewer *viewer)
{
    if (viewer->frame_unanswered)
        channel_send(viewer->channel, MESSAGE(viewer_more));
    viewer->frame_unanswered = false;
}

void terminal_resize(struct viewer *viewer, int rows, int cols)
{
    channel_send(viewer->channel, MESSAGE(viewer_size, rows, cols));
}

void terminal_focus(struct viewer *viewer, bool focused)
{
    channel_send(viewer->channel, MESSAGE(viewer_focus, focused));
}

void terminal_colours(struct viewer *viewer, uint32_t foreground, uint32_t background)
{
    channel_send(viewer->channel,
                 MESSAGE(viewer_colours, TERM_RGB + (int)foreground, TERM_RGB + (int)background));
}

void terminal_key(struct viewer *viewer, struct bytes key)
{
    channel_send(viewer->channel, with_payload(MESSAGE(viewer_keys), key));
}

void terminal_paste(struct viewer *viewer, struct bytes text)
{
    channel_send(viewer->channel, with_payload(MESSAGE(viewer_paste), text));
}

void terminal_mouse(struct viewer *viewer, struct term_pointer pointer)
{
    channel_send(viewer->channel, MESSAGE_OF(viewer_mouse, &pointer));
}

void terminal_scroll(struct viewer *viewer, int64_t top)
{
    channel_send(viewer->channel, MESSAGE(viewer_scroll, top));
}

void terminal_search(struct viewer *viewer, const char *text, struct term_place from, bool backward)
{
    channel_send(viewer->channel, MESSAGE(viewer_search, text, {from, from}, backward));
}

void terminal_copy(struct viewer *viewer, struct term_span span)
{
    channel_send(viewer->channel, MESSAGE(viewer_copy, &span));
}
