#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../shared/command.h"
#include "../shared/question.h"
#include "../shared/relay.h"
#include "../shared/run_options.h"
#include "weir/parse/acp.h"

enum { STEP_BYTES = 64 << 10, LISTING_MAX_BYTES = 1 << 20 };

/* What the loop waits for. The first two are an enum acp_side. */
enum source { FROM_EDITOR, FROM_AGENT, FROM_ERRORS, FROM_CONTROL, TO_AGENT, SOURCE_COUNT };

struct joint {
    struct event_base *loop;
    struct event *events[SOURCE_COUNT];
    int fds[SOURCE_COUNT];
    struct buffer partial[2]; /* each side's line so far */
    struct acp *acp;
    const struct session_status *session;
    bool may_answer;
    struct strings shown; /* the ids of the open questions that the editor knows of */
    int state;            /* 1 once the session has ended, and -1 after a failure */
    struct ending ending;
    struct error *err;
};

static void joint_release(struct joint *joint)
{
    for (enum source source = 0; source < SOURCE_COUNT; source++) {
        if (joint->events[source])
            event_free(joint->events[source]);
        if (source != FROM_EDITOR)
            fd_close(&joint->fds[source]);
    }
    buffer_release(&joint->partial[ACP_EDITOR]);
    buffer_release(&joint->partial[ACP_AGENT]);
    strings_release(&joint->shown);
    ending_release(&joint->ending);
    acp_free(joint->acp);
    event_base_free(joint->loop);
}

static void answer_all(const struct joint *joint, struct strings *ids, enum verdict verdict)
{
    struct error err;
    for (size_t i = 0; i < ids->count; i++)
        if (client_call(
                MESSAGE(service_answer, about_session(joint->session), {ids->items[i], verdict, SCOPE_ONCE}),
                NULL, NULL, &err) < 0)
            say("%s", err.message);
    strings_release(ids);
}

static void act_on_output(struct joint *joint)
{
    struct acp_output *output = acp_output(joint->acp);
    for (size_t i = 0; i < output->notices.count; i++)
        say("%s", output->notices.items[i]);
    strings_release(&output->notices);
    answer_all(joint, &output->allowed, VERDICT_ALLOW);
    answer_all(joint, &output->denied, VERDICT_DENY);
    fd_write_all(STDOUT_FILENO, buffer_bytes(&output->to[ACP_EDITOR]));
    buffer_release(&output->to[ACP_EDITOR]);
    if (output->to[ACP_AGENT].length > 2 * (size_t)ACP_LINE_MAX_BYTES)
        joint->state = error_set(joint->err, "the agent does not read its messages");
    else if (output->to[ACP_AGENT].length)
        event_add(joint->events[TO_AGENT], NULL);
}

static void write_to_agent(struct joint *joint)
{
    struct buffer *waiting = &acp_output(joint->acp)->to[ACP_AGENT];
    ssize_t written = write(joint->fds[TO_AGENT], buffer_text(waiting), waiting->length);
    buffer_drop(waiting, written >= 0 ? (size_t)written : errno == EAGAIN ? 0 : waiting->length);
    if (!waiting->length)
        event_del(joint->events[TO_AGENT]);
}

static void take_lines(struct joint *joint, enum acp_side side, struct bytes piece)
{
    struct buffer *partial = &joint->partial[side];
    for (const uint8_t *end; piece.length && (end = memchr(piece.data, '\n', piece.length));
         piece = bytes_from(piece, (size_t)(end - piece.data) + 1)) {
        buffer_add(partial, piece.data, (size_t)(end - piece.data));
        acp_take_line(joint->acp, side, buffer_bytes(partial));
        buffer_release(partial);
    }
    buffer_add(partial, piece.data, piece.length);
    if (partial->length > ACP_LINE_MAX_BYTES)
        joint->state =
            error_set(joint->err, "a message is longer than %s", size_label(ACP_LINE_MAX_BYTES).text);
}

/* Returns whether there was anything to read. An editor that hangs up ends the session. */
static bool read_from(struct joint *joint, enum source source)
{
    uint8_t data[STEP_BYTES];
    ssize_t length = read(joint->fds[source], data, sizeof data);
    AUTO_BUFFER struct buffer errors = {0};
    if (length == 0 || (length < 0 && errno != EAGAIN && errno != EINTR)) {
        event_del(joint->events[source]);
        if (source == FROM_EDITOR)
            control_tell(joint->fds[FROM_CONTROL], MESSAGE(control_stop));
    } else if (length > 0 && source == FROM_ERRORS) {
        text_escape_lines(&errors, (struct bytes){data, (size_t)length});
        fd_write_all(STDERR_FILENO, buffer_bytes(&errors));
    } else if (length > 0) {
        take_lines(joint, (enum acp_side)source, (struct bytes){data, (size_t)length});
    }
    return length > 0;
}

static void on_ready(evutil_socket_t fd, UNUSED short what, void *owner)
{
    struct joint *joint = owner;
    enum source source = 0;
    while (source < TO_AGENT && joint->fds[source] != fd)
        source++;
    if (source == TO_AGENT)
        write_to_agent(joint);
    else if (source != FROM_CONTROL)
        read_from(joint, source);
    else if (!joint->state)
        joint->state = control_wait(fd, &joint->ending, joint->err);
    act_on_output(joint);
}

static bool show_question(struct joint *joint, const struct question *question)
{
    AUTO_FREE char *wish = question_text(question), *text = text_escape(wish);
    AUTO_FREE char *advice = str_format(
        "%s waits for your answer; give it in the dashboard, or with `weir allow %s`", text, question->id);
    return joint->may_answer ? acp_ask(joint->acp, question->id, text) : acp_tell(joint->acp, advice);
}

static void on_report(void *owner, struct message *report)
{
    struct joint *joint = owner;
    const struct session_status *session = BODY_IF(report, service_says_session);
    AUTO_STRINGS struct strings open = {0};
    if (!session || !str_equal(session->id, joint->session->id))
        return;
    for (size_t i = 0; i < session->live.inbox.question_count; i++) {
        const struct question *question = &session->live.inbox.questions[i];
        if (strings_contain(&joint->shown, question->id) || show_question(joint, question))
            strings_add(&open, question->id);
    }
    for (size_t i = 0; i < joint->shown.count; i++)
        if (!strings_contain(&open, joint->shown.items[i]))
            acp_withdraw(joint->acp, joint->shown.items[i]);
    strings_copy(&joint->shown, &open);
    act_on_output(joint);
}

static void on_lost(UNUSED void *owner, const struct error *why)
{
    say("questions no longer reach the editor: %s", why->message);
}

static int start(struct joint *joint, const struct launch_request *request, struct message *reply,
                 struct error *err)
{
    static const enum source ends[] = {TO_AGENT, FROM_AGENT, FROM_ERRORS};
    int streams[] = {-1, -1, -1}, result = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(ends) && result == 0; i++) {
        int pair[] = {-1, -1};
        result = pipe2(pair, O_CLOEXEC) < 0 ? error_errno(err, "making a pipe") : 0;
        streams[i] = pair[i > 0];
        fd_set_nonblocking(joint->fds[ends[i]] = pair[i == 0], true);
    }
    if (result == 0)
        result = call_at_console(
            -1, with_fds(MESSAGE_OF(service_start, request), streams, ARRAY_LENGTH(streams)), reply, err);
    for (size_t i = 0; i < ARRAY_LENGTH(streams); i++)
        fd_close(&streams[i]);
    if (result < 0 || !reply->fd_count)
        return result < 0 ? -1 : error_set(err, "the service has sent no control socket");
    joint->fds[FROM_CONTROL] = fd_take(&reply->fds[0]);
    joint->session = BODY(reply, service_start_reply);
    return 0;
}

static int open_filter(struct joint *joint, const struct run_options *options, struct error *err)
{
    AUTO_FREE char *path = data_path("config/services/acp.json");
    AUTO_BUFFER struct buffer listing = {0};
    AUTO_STRINGS struct strings workspaces = {0};
    AUTO_CONFIG struct config *config = config_load(client_is_remote() ? NULL : joint->session->project, err);
    if (!config || file_read(AT_FDCWD, path, LISTING_MAX_BYTES, &listing, err) < 0)
        return -1;
    strings_add(&workspaces, joint->session->project);
    strings_add_all(&workspaces, options->with.items);
    strings_add_all(&workspaces, config->files.with.items);
    joint->may_answer = config->editor.answers;
    return (joint->acp = acp_new(buffer_text(&listing), &workspaces, err)) ? 0 : -1;
}

static int keep_company(struct joint *joint, struct error *err)
{
    enum { DRAIN_MAX_STEPS = 256 };
    static const struct watch_handlers handlers = {on_report, on_lost};
    for (enum source source = 0; source < SOURCE_COUNT; source++) {
        joint->events[source] =
            event_new(joint->loop, joint->fds[source],
                      (short)(EV_PERSIST | (source == TO_AGENT ? EV_WRITE : EV_READ)), on_ready, joint);
        if (source != TO_AGENT && event_add(joint->events[source], NULL) < 0)
            return error_set(err, "its standard input must be a pipe or a socket, as an editor gives it");
    }
    struct client_watch *watch = client_watch_open(joint->loop, &handlers, joint, err);
    while (watch && !joint->state)
        event_base_loop(joint->loop, EVLOOP_ONCE);
    client_watch_close(watch);
    for (int step = 0;
         step < DRAIN_MAX_STEPS && (read_from(joint, FROM_AGENT) || read_from(joint, FROM_ERRORS)); step++)
        act_on_output(joint);
    if (joint->ending.exit_summary)
        say("%s", joint->ending.exit_summary);
    return joint->state > 0 ? joint->ending.status : -1;
}

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO(run_options_release) struct run_options options = RUN_OPTIONS_EMPTY;
    AUTO_MESSAGE struct message reply = {0};
    AUTO(joint_release)
    struct joint joint = {event_base_new(), .fds = {STDIN_FILENO, -1, -1, -1, -1}, .err = err};
    struct stat input;
    if (fstat(STDIN_FILENO, &input) < 0 || !(S_ISFIFO(input.st_mode) || S_ISSOCK(input.st_mode)))
        return usage_error(arguments, "this is for an editor to start; see `weir help acp`");
    signal(SIGPIPE, SIG_IGN);
    strings_copy(&options.command, &arguments->tail);
    options.acp = true;
    if (run_options_read(arguments, &options, err) < 0)
        return -1;
    if (start(&joint, &(struct launch_request){.options = &options, flag_value(arguments, "name")}, &reply,
              err) < 0)
        return relay_failure_status(err);
    return open_filter(&joint, &options, err) < 0 ? -1 : keep_company(&joint, err);
}

const struct command cmd_acp = {
    .name = "acp",
    .group = GROUP_SETUP,
    .rank = 36,
    .operands = "[--] [COMMAND...]",
    .summary = "run a sandboxed agent for an editor such as Zed",
    .details = "Speaks the Agent Client Protocol on its standard streams, for an editor such as Zed. Give "
               "the editor `weir acp --agent NAME` as an agent's command. The agent works in a new session, "
               "and cannot have the editor read or write a file or run a command. Review and land its work "
               "as you would any session's.\n\n"
               "weir's network questions show in the conversation. With [editor] answers = yes in your "
               "config.ini, the editor can answer them, each for one time only.",
    .flags = (const struct flag[]){{"name", 'n', "NAME", "name the session"}, RUN_FLAGS, {0}},
    .tail = TAIL_COMMAND,
    .exits_like_env = true,
    .run = run,
};
