#include <stdlib.h>
#include <unistd.h>

#include "attention.h"
#include "network.h"
#include "runtime.h"
#include "terminal.h"

enum { FINISH_MS = 5000 };

struct terminal {
    struct process helper;
    struct channel *channel; /* NULL once the helper has gone */
    enum term_activity activity;
    bool watched;
};

static void on_message(void *owner, struct message *message)
{
    struct session *session = owner;
    struct terminal *terminal = session->terminal;
    int64_t state = doc_int(message->body, "state", -1);

    if (str_equal(message->type, "output")) {
        network_notice_activity(session);
    } else if (str_equal(message->type, "watched")) {
        terminal->watched = doc_bool(message->body, "value");
    } else if (str_equal(message->type, "activity") && state >= TERM_IDLE && state <= TERM_CALLING) {
        terminal->activity = (enum term_activity)state;
        session_changed_lazily(session);
        attention_activity(session, terminal->activity, doc_string(message->body, "text", NULL));
    }
}

static void on_closed(void *owner, const struct error *why)
{
    struct session *session = owner;
    struct error err;

    error_format_set(&err, "the terminal helper %s%s", why ? "failed: " : "ended", why ? why->message : "");
    channel_close(TAKE(session->terminal->channel));
    session->terminal->watched = false;
    session_fail(session, &err);
}

static int begin(struct session *session, struct error *err)
{
    static const struct channel_handlers handlers = {on_message, on_closed};

    if (session->resumed)
        unlinkat(session->dir, TERM_SAVED_FILE, 0);
    if (session->streams != STREAMS_TERMINAL)
        return 0;

    struct terminal *terminal = session->terminal = NEW(struct terminal);
    int socket = helper_spawn("term", HELPER_BARE_ENVIRONMENT, &terminal->helper, err);
    if (socket < 0)
        return -1;
    terminal->channel = channel_open(session->loop, socket, &handlers, session);

    AUTO_DOC struct doc *size = doc_message("size");
    doc_set_int(size, "rows", session->rows);
    doc_set_int(size, "cols", session->columns);
    channel_send_doc(terminal->channel, size, NULL);
    return 0;
}

/* The program talks to weir's emulator, whatever the user's own terminal is. */
static int prepare(struct session *session, UNUSED struct error *err)
{
    if (session->terminal) {
        runtime_setenv(session, "TERM", "xterm-256color");
        runtime_setenv(session, "COLORTERM", "truecolor");
    }
    return 0;
}

static void hand_over(const struct terminal *terminal, const char *type, int fd)
{
    AUTO_DOC struct doc *message = doc_message(type);
    if (terminal->channel)
        channel_send_doc(terminal->channel, message, &(struct attachment){.fds = &fd, .fd_count = 1});
}

void terminal_connect(struct session *session, int master)
{
    hand_over(session->terminal, "pty", master);
    close(master);
}

bool terminal_is_watched(const struct session *session)
{
    return session->terminal && session->terminal->watched;
}

static void describe(const struct session *session, struct doc *status)
{
    if (session->terminal)
        doc_set_string(status, "activity", term_activity_name(session->terminal->activity));
}

static int save_screen(struct session *session, struct error *err)
{
    AUTO_DOC struct doc *request = doc_message("finish");
    int64_t deadline = clock_steady_ms() + FINISH_MS;

    channel_send_doc(session->terminal->channel, request, NULL);
    while (clock_steady_ms() < deadline) {
        AUTO_MESSAGE struct message message = {0};
        if (channel_receive(session->terminal->channel, clock_ms_until(deadline), &message, err) < 0)
            return -1;
        if (str_equal(message.type, "saved") && message.payload.length <= TERM_SAVED_MAX_BYTES)
            return file_replace(session->dir, TERM_SAVED_FILE, buffer_bytes(&message.payload), 0600,
                                DURABLE_ACROSS_KILL, err);
    }
    return error_set(err, "the terminal helper did not answer");
}

static void finish(struct session *session)
{
    struct terminal *terminal = session->terminal;
    struct error err;
    if (!terminal || !terminal->channel)
        return;

    terminal->activity = TERM_IDLE;
    if (save_screen(session, &err) < 0)
        session_tell(session, "the last screen was not saved: %s", err.message);
    channel_close(TAKE(terminal->channel));
}

static void release(struct session *session)
{
    if (!session->terminal)
        return;
    channel_close(session->terminal->channel);
    process_finish(&session->terminal->helper, FINISH_MS);
    free(TAKE(session->terminal));
}

/* The client's keys and the helper's frames then pass the supervisor by. */
static int view(struct session *session, struct request *request, struct error *err)
{
    if (!session->terminal)
        return error_set(err, "'%s' runs on pipes, and has no terminal", session->record.name);
    if (request->message->fd_count != 1)
        return error_set(err, "a request to view a terminal must bring a socket");
    hand_over(session->terminal, "viewer", request->message->fds[0]);
    return 0;
}

const struct part part_terminal = {
    .rank = PART_TERMINAL,
    .begin = begin,
    .prepare = prepare,
    .describe = describe,
    .finish = finish,
    .release = release,
    .requests = (const struct request_handler[]){{"terminal.view", view}, {0}},
};
