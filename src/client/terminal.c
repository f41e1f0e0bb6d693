#include "weir/client/terminal.h"

#include <errno.h>
#include <stdlib.h>

#include "weir/base/base64.h"
#include "weir/sys.h"

struct terminal_link {
    const struct terminal_handlers *handlers;
    void *owner;
    struct channel *channel;
    struct term_frame frame;
    bool frame_unanswered;

    /* Whoever hands the helper its end of `channel`: the supervisor's socket, or a helper of our own. */
    int introducer;
    struct process replayer;
};

/* Drops what a terminal would act on when the text is pasted. */
static void plain_text(struct bytes text, struct buffer *out)
{
    while (text.length) {
        uint32_t point = 0;
        size_t length = utf8_decode(text, &point);
        if (length && (point == '\n' || point == '\t' || point == TERM_JOINER || !text_is_unsafe(point)))
            buffer_add(out, text.data, length);
        text = bytes_from(text, length ? length : 1);
    }
}

static void take_frame(struct terminal_link *link, struct bytes update)
{
    struct error err;
    if (!term_frame_apply(&link->frame, update)) {
        error_format_set(&err, "the terminal helper sent a damaged screen");
        link->handlers->lost(link->owner, &err);
        return;
    }
    link->frame_unanswered = true;
    link->handlers->frame(link->owner);
}

static void take_clipboard(const struct terminal_link *link, struct bytes base64)
{
    AUTO_BUFFER struct buffer decoded = {0};
    AUTO_BUFFER struct buffer text = {0};
    if (base64.length > TERM_CLIPBOARD_MAX_BYTES || !base64_decode(base64, &decoded))
        return;
    plain_text(buffer_bytes(&decoded), &text);
    if (text.length)
        link->handlers->clipboard(link->owner, buffer_bytes(&text));
}

static void on_message(void *owner, struct message *message)
{
    struct terminal_link *link = owner;
    struct bytes payload = buffer_bytes(&message->payload);

    if (link->replayer.pid == 0)
        fd_close(&link->introducer);
    if (message->kind == &viewer_frame) {
        take_frame(link, payload);
    } else if (message->kind == &viewer_found) {
        const struct term_span *found = BODY(message, viewer_found)->span;
        const struct term_span span = term_span_bounded(found ? *found : (struct term_span){0});
        link->handlers->found(link->owner, found ? &span : NULL);
    } else if (message->kind == &viewer_text && payload.length <= TERM_COPY_MAX_BYTES) {
        AUTO_BUFFER struct buffer text = {0};
        plain_text(payload, &text);
        link->handlers->copied(link->owner, buffer_bytes(&text));
    } else if (message->kind == &viewer_clipboard) {
        take_clipboard(link, payload);
    } else if (message->kind == &viewer_bell) {
        link->handlers->bell(link->owner);
    } else if (message->kind == &viewer_unread) {
        link->handlers->refused(link->owner, "The program is not reading its input, so that was not sent.");
    } else if (message->kind == &viewer_too_long) {
        link->handlers->refused(link->owner, "That is too much to copy at once. Select less.");
    }
}

static void on_closed(void *owner, const struct error *why)
{
    const struct terminal_link *link = owner;
    link->handlers->lost(link->owner, why);
}

static int read_saved(const struct record *record, struct buffer *saved, struct error *err)
{
    AUTO_FREE char *path = path_join(record->dir, TERM_SAVED_FILE);
    return file_read(AT_FDCWD, path, TERM_SAVED_MAX_BYTES, saved, err);
}

static int start_replayer(struct terminal_link *link, const struct record *record, struct error *err)
{
    AUTO_BUFFER struct buffer saved = {0};
    if (read_saved(record, &saved, err) < 0)
        return -1;
    link->introducer = helper_spawn("term", HELPER_BARE_ENVIRONMENT, &link->replayer, err);
    if (link->introducer < 0)
        return -1;
    AUTO_DOC struct doc *message = doc_message("replay");
    return message_write(link->introducer, message, &(struct attachment){buffer_bytes(&saved)}, err);
}

/* The supervisor's reply is not awaited: a refusal shows as the new socket closing. */
static int introduce(struct terminal_link *link, const struct record *record, bool running, int socket,
                     struct error *err)
{
    if (running ? (link->introducer = client_connect(record, err)) < 0
                : start_replayer(link, record, err) < 0)
        return -1;
    AUTO_DOC struct doc *message = doc_message(running ? "terminal.view" : "viewer");
    return message_write(link->introducer, message, &(struct attachment){.fds = &socket, .fd_count = 1}, err);
}

bool terminal_exists(const struct record *record)
{
    return doc_get(record->status, "activity") != NULL;
}

struct terminal_link *terminal_open(struct event_base *loop, const struct record *record, bool running,
                                    const struct terminal_handlers *handlers, void *owner, struct error *err)
{
    static const struct channel_handlers channel_handlers = {on_message, on_closed,
                                                             .protocol = &viewer_output};
    int sockets[2];
    if (socket_pair(sockets, err) < 0)
        return NULL;
    AUTO_FD int theirs = sockets[1];

    struct terminal_link *link = NEW(struct terminal_link);
    *link = (struct terminal_link){.handlers = handlers, .owner = owner, .introducer = -1};
    link->channel = channel_open(loop, sockets[0], &channel_handlers, link);
    if (introduce(link, record, running, theirs, err) < 0) {
        terminal_close(link);
        return NULL;
    }
    return link;
}

void terminal_close(struct terminal_link *link)
{
    if (!link)
        return;
    channel_close(link->channel);
    fd_close(&link->introducer);
    process_finish(&link->replayer, 0);
    term_frame_release(&link->frame);
    free(link);
}

const struct term_frame *terminal_frame(const struct terminal_link *link)
{
    return &link->frame;
}

void terminal_more(struct terminal_link *link)
{
    if (link->frame_unanswered)
        channel_send(link->channel, MESSAGE(viewer_more));
    link->frame_unanswered = false;
}

void terminal_resize(struct terminal_link *link, int rows, int cols)
{
    channel_send(link->channel, MESSAGE(viewer_size, rows, cols));
}

void terminal_focus(struct terminal_link *link, bool focused)
{
    channel_send(link->channel, MESSAGE(viewer_focus, focused));
}

void terminal_colours(struct terminal_link *link, uint32_t foreground, uint32_t background)
{
    channel_send(link->channel,
                 MESSAGE(viewer_colours, TERM_RGB + (int)foreground, TERM_RGB + (int)background));
}

void terminal_key(struct terminal_link *link, struct bytes key)
{
    channel_send(link->channel, with_payload(MESSAGE(viewer_keys), key));
}

void terminal_paste(struct terminal_link *link, struct bytes text)
{
    channel_send(link->channel, with_payload(MESSAGE(viewer_paste), text));
}

void terminal_mouse(struct terminal_link *link, struct term_pointer pointer)
{
    channel_send(link->channel, MESSAGE_OF(viewer_mouse, &pointer));
}

void terminal_scroll(struct terminal_link *link, int64_t top)
{
    channel_send(link->channel, MESSAGE(viewer_scroll, top));
}

void terminal_search(struct terminal_link *link, const char *text, struct term_place from, bool backward)
{
    channel_send(link->channel, MESSAGE(viewer_search, text, {from, from}, backward));
}

void terminal_copy(struct terminal_link *link, struct term_span span)
{
    channel_send(link->channel, MESSAGE(viewer_copy, &span));
}

int terminal_last_screen(const struct record *record, bool styled, struct buffer *out, struct error *err)
{
    AUTO_BUFFER struct buffer saved = {0};
    if (read_saved(record, &saved, err) < 0)
        return -1;
    if (term_saved_text(buffer_bytes(&saved), styled, out, err) < 0)
        return error_wrap(err, "reading the last screen of '%s'", record->name);
    return 0;
}
