/* Starting a builder, as a client would start any session, and following it. */
#include "state.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TAIL_BYTES = 1200, READ_BYTES = 4096, START_MS = 60 * 1000 };

struct following {
    struct session *session;
    const char *name;   /* of what is built */
    struct buffer tail; /* of its output */
    char *builder;
    bool over;
    struct error failure; /* empty after a success */
    struct audit_digest stamp;
};

/* Returns a socket to its supervisor. With no `streams`, nobody waits for it, so it asks nothing. */
static int start_builder(const struct session *session, const struct build_order *order, const int *streams,
                         struct error *err)
{
    const struct run_options *own = &session->record.options;
    AUTO_STRINGS struct strings command = {0};
    strings_add(&command, order->kind == BUILD_PULLS ? "pull" : "build");
    struct run_options options = {command,
                                  own->allow,
                                  own->deny,
                                  .host_ports = own->host_ports,
                                  .ask = streams ? own->ask : 0,
                                  .mode = "sandboxed",
                                  .agent = "none",
                                  .base = own->base,
                                  .image =
                                      order->kind == BUILD_PACKAGES ? session->record.image_digest : NULL,
                                  .remove = true,
                                  .build = *order};
    return session_start_own(&(struct start_request){&options, .directory = session->record.project.root},
                             streams, err);
}

void builder_leave_running(struct session *session, const struct build_order *order)
{
    struct error err;
    AUTO_FD int socket = start_builder(session, order, NULL, &err);
    for (bool starting = socket >= 0; starting;) {
        AUTO_MESSAGE struct message message = {0};
        starting = message_receive(socket, &control_reports, START_MS, &message, &err) == 0 &&
                   message.kind != &session_says_started;
    }
}

static bool read_output(struct following *following, int output)
{
    struct buffer *tail = &following->tail;
    ssize_t length = read(output, buffer_reserve(tail, READ_BYTES), READ_BYTES);
    if (length <= 0)
        return false;
    buffer_commit(tail, (size_t)length);
    buffer_drop(tail, tail->length > TAIL_BYTES ? tail->length - TAIL_BYTES : 0);
    return true;
}

static void on_output(evutil_socket_t output, UNUSED short what, void *owner)
{
    struct following *following = owner;
    AUTO_STRINGS struct strings lines = {0};
    if (!read_output(following, output))
        event_del(event_base_get_running_event(following->session->loop));
    strings_split(&lines, buffer_text(&following->tail), "\r\n");
    AUTO_FREE char *text = str_format("%s: %.200s", following->builder ?: "building",
                                      lines.count ? lines.items[lines.count - 1] : "");
    session_progress(following->session, text);
}

static void hear_end(struct following *following, const struct last_word *last)
{
    const struct strings *made = last->record ? &last->record->layers : &(struct strings){0};
    following->over = true;
    if (last->ending.status == 0 && made->count)
        snprintf(following->stamp.hex, sizeof following->stamp.hex, "%s", made->items[made->count - 1]);
    else if (last->ending.status == EXIT_WEIR_FAILED && last->ending.exit_summary)
        error_format_set(&following->failure, "%s", last->ending.exit_summary);
    else
        error_format_set(&following->failure,
                         "it ended with status %d, and `weir log %s` has its connections",
                         last->ending.status, following->builder ?: "");
}

static void on_message(void *owner, struct message *message)
{
    struct following *following = owner;
    struct session *session = following->session;
    if (message->kind == &session_says_started) {
        str_replace(&following->builder, BODY(message, session_says_started)->record.name);
        session_tell(session, "session %s builds %s, once", following->builder, following->name);
    } else if (message->kind == &session_says_progress) {
        session_progress(session, BODY(message, session_says_progress)->text);
    } else if (message->kind == &session_says_notice && following->builder) {
        session_tell(session, "%s", BODY(message, session_says_notice)->text);
    } else if (message->kind == &session_says_ended) {
        hear_end(following, BODY(message, session_says_ended));
    } else if (!following->over && message_failure(message, &following->failure) < 0) {
        following->over = true;
    }
}

static void on_closed(void *owner, UNUSED const struct error *why)
{
    struct following *following = owner;
    if (!following->over)
        error_format_set(&following->failure, "its builder was killed");
    following->over = true;
}

/* Closing its socket stops it. */
static int follow(struct following *following, const struct build_order *order, struct error *err)
{
    static const struct channel_handlers handlers = {on_message, on_closed, .protocol = &control_reports};
    struct session *session = following->session;
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "making a pipe");
    AUTO_FD int output = ends[0], theirs = ends[1], nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    int socket = start_builder(session, order, (int[]){nothing, theirs, theirs}, err);
    if (socket < 0)
        return -1;
    fd_close(&theirs);
    fd_set_nonblocking(output, true);
    struct channel *channel = channel_open(session->loop, socket, &handlers, following);
    struct event *reading = event_new(session->loop, output, EV_READ | EV_PERSIST, on_output, following);
    event_add(reading, NULL);
    while (!following->over && !session->over)
        event_base_loop(session->loop, EVLOOP_ONCE);
    while (following->over && read_output(following, output))
        continue;
    event_free(reading);
    channel_close(channel);
    if (!following->over)
        return error_set(err, "the start was interrupted");
    if (*following->failure.message)
        return error_set(err, "%s%s%s", following->failure.message,
                         following->tail.length ? ". Its last output:\n" : "", buffer_text(&following->tail));
    return 0;
}

int builder_get(struct session *session, const struct made *wanted, const struct build_order *order,
                struct image *out, struct error *err)
{
    struct image_recipe recipe = recipe_of(wanted);
    const struct image_request request = request_for(session, wanted->name);
    if (image_recall(&recipe, out, err) == 0)
        return 0;
    AUTO_FD int turn = image_await_turn(&recipe, &request, err);
    if (turn < 0 || image_recall(&recipe, out, err) == 0)
        return turn < 0 ? -1 : 0;

    /* The builder names its result by what it found itself, which may have changed meanwhile. */
    struct following following = {session, wanted->name};
    recipe.stamp = following.stamp.hex;
    int result = follow(&following, order, err) < 0 || image_recall(&recipe, out, err) < 0
                     ? error_wrap(err, "building %.200s", wanted->name)
                     : 0;
    buffer_release(&following.tail);
    free(following.builder);
    return result;
}
