/* Between the agent and an MCP server. Each message is a line. A call that waits for the developer holds up
 * no other. */
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "judge.h"
#include "weir/audit.h"
#include "weir/channel.h"
#include "weir/sys.h"

enum { LINE_MAX_BYTES = 32 << 20, MAX_WAITING = 64, REFUSED = -32001, INVALID = -32600 };

struct waiting {
    LIST_ENTRY(waiting) link;
    struct filter *filter;
    struct mcp_message message;
    struct call *call;
};

struct filter {
    struct event_base *loop;
    struct channel *supervisor;
    struct bufferevent *agent, *to_server, *from_server;
    bool labels_lines, agent_has_ended, server_has_ended;
    LIST_HEAD(, waiting) waiting;
    size_t waiting_count;
};

static void write_line(struct bufferevent *to, const struct doc *message)
{
    AUTO_BUFFER struct buffer line = {0};
    doc_write(message, DOC_ONE_LINE, &line);
    buffer_add_char(&line, '\n');
    bufferevent_write(to, line.data, line.length);
}

static void refuse(struct filter *filter, const struct mcp_message *message, int code, const char *why)
{
    AUTO_DOC struct doc *reply = doc_object();
    if (message->method && !doc_get(message->rebuilt, "id"))
        return;
    doc_set_string(reply, "jsonrpc", "2.0");
    doc_set(reply, "id", doc_copy(doc_get(message->rebuilt, "id")));
    doc_set_int(doc_child_object(reply, "error"), "code", code);
    doc_set_string(doc_child_object(reply, "error"), "message", why);
    write_line(filter->agent, reply);
}

static void pass(struct filter *filter, const struct mcp_message *message)
{
    if (filter->labels_lines) {
        const struct doc *parameters = doc_get(message->rebuilt, "params");
        const char *version =
            doc_string(doc_get(parameters, "_meta"), "io.modelcontextprotocol/protocolVersion", "");
        AUTO_BUFFER struct buffer id = {0};
        if (message->method && doc_get(message->rebuilt, "id"))
            doc_write(doc_get(message->rebuilt, "id"), DOC_ONE_LINE, &id);
        evbuffer_add_printf(bufferevent_get_output(filter->to_server), "%s\t%s\t%.*s\t%s\t",
                            message->method ?: "", message->tool ?: "", (int)strspn(version, "0123456789-"),
                            version, buffer_text(&id));
    }
    write_line(filter->to_server, message->rebuilt);
}

static void forget(struct waiting *waiting)
{
    LIST_REMOVE(waiting, link);
    waiting->filter->waiting_count--;
    doc_free(waiting->message.rebuilt);
    free(waiting);
}

/* Passes on the end of either side, once all that came before it has gone. */
static void settle(struct filter *filter)
{
    bool backlog = evbuffer_get_length(bufferevent_get_output(filter->agent)) > 0;
    if (filter->agent_has_ended && !filter->waiting_count && filter->to_server &&
        !evbuffer_get_length(bufferevent_get_output(filter->to_server)))
        bufferevent_free(TAKE(filter->to_server));
    if (filter->server_has_ended && !backlog)
        event_base_loopbreak(filter->loop);
    bool crowded =
        filter->to_server && evbuffer_get_length(bufferevent_get_output(filter->to_server)) > LINE_MAX_BYTES;
    (backlog || filter->server_has_ended ? bufferevent_disable : bufferevent_enable)(filter->from_server,
                                                                                     EV_READ);
    (crowded || filter->agent_has_ended ||
             evbuffer_get_length(bufferevent_get_output(filter->agent)) > LINE_MAX_BYTES
         ? bufferevent_disable
         : bufferevent_enable)(filter->agent, EV_READ);
}

static void on_answer(void *owner, UNUSED struct message *reply, const struct error *failure)
{
    struct waiting *waiting = owner;
    struct filter *filter = waiting->filter;
    if (failure)
        refuse(filter, &waiting->message, REFUSED, failure->message);
    else
        pass(filter, &waiting->message);
    forget(waiting);
    settle(filter);
}

static void ask(struct filter *filter, struct mcp_message *message)
{
    AUTO_BUFFER struct buffer arguments = {0};
    const struct doc *parameters = doc_get(message->rebuilt, "params"),
                     *shown = message->tool ? doc_get(parameters, "arguments") : parameters;
    if (shown)
        doc_write(shown, DOC_ONE_LINE, &arguments);
    const struct audit_digest digest = audit_digest_of(buffer_bytes(&arguments));
    AUTO_FREE char *start = str_format("%.*s%s", JUDGE_PREVIEW_BYTES, buffer_text(&arguments),
                                       arguments.length > JUDGE_PREVIEW_BYTES ? "…" : "");
    struct waiting *waiting = NEW(struct waiting);
    *waiting = (struct waiting){.filter = filter, *message};
    message->rebuilt = NULL;
    LIST_INSERT_HEAD(&filter->waiting, waiting, link);
    filter->waiting_count++;
    waiting->call = channel_call(filter->supervisor,
                                 MESSAGE(filter_asks, message->method, message->tool, start, digest.hex), -1,
                                 on_answer, waiting);
}

/* What the agent has given up must not be sent in its name later. */
static void cancel(struct filter *filter, const struct doc *id)
{
    for (struct waiting *next, *waiting = LIST_FIRST(&filter->waiting); waiting; waiting = next) {
        next = LIST_NEXT(waiting, link);
        if (id && doc_equal(doc_get(waiting->message.rebuilt, "id"), id)) {
            call_cancel(waiting->call);
            forget(waiting);
        }
    }
}

static void hear_agent(struct filter *filter, struct bytes line)
{
    struct error err;
    struct mcp_message message;
    if (mcp_read(line, &message, &err) < 0)
        refuse(filter, &message, INVALID, err.message);
    else if (message.is_routine)
        pass(filter, &message);
    else if (filter->waiting_count == MAX_WAITING)
        refuse(filter, &message, REFUSED, "too many calls wait for the developer");
    else
        ask(filter, &message);
    if (message.rebuilt && str_equal(message.method, "notifications/cancelled"))
        cancel(filter, doc_get(doc_get(message.rebuilt, "params"), "requestId"));
    doc_free(message.rebuilt);
}

static void on_readable(struct bufferevent *from, void *owner)
{
    struct filter *filter = owner;
    struct evbuffer *input = bufferevent_get_input(from);
    size_t length;
    for (char *line; (line = evbuffer_readln(input, &length, EVBUFFER_EOL_CRLF)); free(line)) {
        if (from == filter->from_server)
            evbuffer_add_printf(bufferevent_get_output(filter->agent), "%s\n", line);
        else if (length && filter->to_server)
            hear_agent(filter, (struct bytes){(const uint8_t *)line, length});
    }
    if (evbuffer_get_length(input) > LINE_MAX_BYTES) {
        say("an MCP message is longer than %d bytes", LINE_MAX_BYTES);
        event_base_loopbreak(filter->loop);
    }
    settle(filter);
}

static void on_written(UNUSED struct bufferevent *to, void *filter)
{
    settle(filter);
}

static void on_end(struct bufferevent *side, short what, void *owner)
{
    struct filter *filter = owner;
    filter->agent_has_ended |= side == filter->agent;
    filter->server_has_ended |= side == filter->from_server;
    if (what & BEV_EVENT_ERROR && side == filter->agent)
        event_base_loopbreak(filter->loop);
    settle(filter);
}

static void on_supervisor_gone(void *owner, UNUSED const struct error *why)
{
    event_base_loopbreak(((struct filter *)owner)->loop);
}

void filter_mcp(bool labels_lines, const int fds[3])
{
    static const struct channel_handlers handlers = {.closed = on_supervisor_gone};
    struct filter filter = {event_base_new(), .labels_lines = labels_lines};
    struct bufferevent **sides[] = {&filter.agent, &filter.to_server, &filter.from_server};
    filter.supervisor = channel_open(filter.loop, HELPER_FD, &handlers, &filter);
    for (size_t i = 0; i < ARRAY_LENGTH(sides); i++) {
        fd_set_nonblocking(fds[i], true);
        *sides[i] = bufferevent_socket_new(filter.loop, fds[i], BEV_OPT_CLOSE_ON_FREE);
        bufferevent_setcb(*sides[i], on_readable, on_written, on_end, &filter);
    }
    settle(&filter);
    event_base_dispatch(filter.loop);
    _exit(0);
}
