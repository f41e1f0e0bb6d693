/* The session's own command: its set-up, its start, and the ways in which it is brought to an end. */
#include "../agent/agent.h"
#include "../terminal/terminal.h"
#include "state.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { DEFAULT_ROWS = 24, DEFAULT_COLUMNS = 80, EXTENT_MAX = 1000 };

/* Interactive shells ignore SIGTERM; a program that catches it gets a moment before the hang-up. */
static const struct {
    int signal;
    int patience_ms;
} stop_steps[] = {{SIGTERM, 500}, {SIGHUP, 2500}};

static uint16_t within_reason(uint16_t value, uint16_t fallback)
{
    return !value ? fallback : value > EXTENT_MAX ? EXTENT_MAX : value;
}

struct terminal_extent extent_or_default(struct terminal_extent extent)
{
    return (struct terminal_extent){within_reason(extent.rows, DEFAULT_ROWS),
                                    within_reason(extent.columns, DEFAULT_COLUMNS)};
}

void command_begin(struct session *session, struct message *start)
{
    struct command *command = session->own_command = NEW(struct command);
    command->status = EXIT_UNKNOWN;
    session->on_terminal = start->fd_count != STREAM_COUNT;
    session->extent = extent_or_default(BODY(start, control_start)->extent);
    for (size_t i = 0; i < STREAM_COUNT; i++)
        command->streams[i] = session->on_terminal ? -1 : fd_take(&start->fds[i]);
}

const int *command_streams(const struct session *session)
{
    return session->own_command->streams;
}

void command_close_streams(struct session *session)
{
    for (size_t i = 0; i < STREAM_COUNT; i++)
        fd_close(&session->own_command->streams[i]);
}

static void on_started(void *owner, int master, const struct error *failure)
{
    struct session *session = owner;
    struct command *command = session->own_command;
    if (!command->launched.done)
        awaited_done(&command->launched, NULL, failure);
    else if (failure)
        session_fail(session, failure);
    if (failure) {
        command->running = NULL;
        return;
    }
    const struct term_program program = agent_program(session);
    if (session->on_terminal)
        terminal_connect(session, master, command->setting_up ? NULL : &program);
    if (command->setting_up)
        return;
    command_close_streams(session);
    session->command_started = true;
    agent_hear_started(session);
    session_changed(session);
}

static void on_exited(void *owner, int status);

static int spawn(struct session *session, char *const *argv, const int *streams, struct error *err)
{
    static const struct inside_handlers handlers = {on_started, on_exited};
    const struct sandbox_command command = {
        argv, NULL, session->on_terminal, session->extent, {streams[0], streams[1], streams[2]}};
    session->own_command->running = container_spawn(session, &command, &handlers, session, err);
    return session->own_command->running ? 0 : -1;
}

static int after_setup(struct session *session, int status, struct error *err)
{
    session->own_command->setting_up = false;
    session->record.set_up = status == 0;
    if (status != 0)
        return error_set(err, "[session] setup ended with status %d, so the command was not started", status);
    if (record_save(&session->record, err) < 0)
        return -1;
    return spawn(session, session->command.items, session->own_command->streams, err);
}

static void on_exited(void *owner, int status)
{
    struct session *session = owner;
    struct command *command = session->own_command;
    struct error err;
    command->running = NULL;
    if (!command->setting_up || session->stopping) {
        command->status = status;
        session->over = true;
    } else if (after_setup(session, status, &err) < 0) {
        session_fail(session, &err);
    }
}

/* On pipes it reads nothing and prints to standard error, which leaves the command's streams clean. */
static int start_setup(struct session *session, struct error *err)
{
    AUTO_STRINGS struct strings argv = {0};
    STRINGS_ADD(&argv, "sh", "-c", session->config->session.setup);
    session_log(session, MESSAGE(event_setup, argv));
    int errors = session->own_command->streams[STDERR_FILENO];
    return spawn(session, argv.items, (int[]){-1, errors, errors}, err);
}

int command_launch(struct session *session, struct error *err)
{
    struct command *command = session->own_command;
    const char *line = session->config->session.setup;
    bool setup = command->setting_up =
        line && *line && !session->record.set_up && session_is_isolated(session);
    int result =
        setup ? start_setup(session, err) : spawn(session, session->command.items, command->streams, err);
    while (result == 0 && !command->launched.done && !session->over)
        event_base_loop(session->loop, EVLOOP_ONCE);
    if (command->launched.failed) {
        *err = command->launched.failure;
        result = -1;
    }
    return result < 0 && setup ? error_coded(err, 0, "[session] setup: %s", err->message) : result;
}

static void on_stop_step(UNUSED evutil_socket_t fd, UNUSED short what, void *owner)
{
    struct session *session = owner;
    struct command *command = session->own_command;
    if (!command->running || container_is_paused(session) || command->stop_step == ARRAY_LENGTH(stop_steps)) {
        session->over = true;
        return;
    }
    container_signal(command->running, stop_steps[command->stop_step].signal);
    container_wake(session);
    timer_start(command->stopping, stop_steps[command->stop_step++].patience_ms);
}

void command_follow_up(struct session *session)
{
    struct command *command = session->own_command;
    if (!session->stopping || session->over || command->stopping)
        return;
    command->stopping = evtimer_new(session->loop, on_stop_step, session);
    on_stop_step(-1, 0, session);
}

int command_status(const struct session *session)
{
    return session->own_command->status;
}

void command_release(struct session *session)
{
    command_close_streams(session);
    AUTO_FREE struct command *command = TAKE(session->own_command);
    if (command->stopping)
        event_free(command->stopping);
}
