#include "relay.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

/* After the end, no more is read than a pipe can hold: a process left behind may write for ever. */
enum { STEP_BYTES = 64 << 10, DRAIN_MAX_STEPS = 256 };

/* From another machine, output can still be on its way after the word that its command has ended. */
enum { FAR_DRAIN_PATIENCE_MS = 1000 };

/* A signal that a far service does not acknowledge in this time ends the client instead. */
enum { FAR_SIGNAL_PATIENCE_MS = 3000 };

static void caught_signals(sigset_t *set)
{
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    sigemptyset(set);
    for (size_t i = 0; i < ARRAY_LENGTH(numbers); i++) {
        /* What the caller has chosen to ignore, as nohup does, stays ignored. */
        struct sigaction action;
        if (sigaction(numbers[i], NULL, &action) == 0 &&
            (action.sa_handler != SIG_IGN || numbers[i] != SIGHUP))
            sigaddset(set, numbers[i]);
    }
}

static int catch_signals(struct relay *relay, bool window_changes, struct error *err)
{
    sigset_t set;
    caught_signals(&set);
    if (window_changes)
        sigaddset(&set, SIGWINCH);
    sigprocmask(SIG_BLOCK, &set, NULL);
    relay->signals = signalfd(relay->signals, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    return relay->signals < 0 ? error_errno(err, "cannot catch signals") : 0;
}

int relay_open(struct relay *relay, struct error *err)
{
    *relay = (struct relay){.signals = -1, .streams = {-1, -1, -1}, .terminal = -1};
    signal(SIGPIPE, SIG_IGN);
    signal(SIGTTIN, SIG_IGN); /* in the background, the terminal reads as ended */
    return catch_signals(relay, false, err);
}

static int join_stream(struct relay *relay, int fd)
{
    struct stat status;
    if (!client_is_remote() && fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode))
        return fcntl(fd, F_DUPFD_CLOEXEC, 0);
    if (fd == STDERR_FILENO && fd_same_file(fd, STDOUT_FILENO))
        return fcntl(relay->streams[STDOUT_FILENO], F_DUPFD_CLOEXEC, 0); /* one pipe keeps their order */

    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -1;
    bool is_input = fd == STDIN_FILENO;
    int ours = ends[is_input];
    fd_set_nonblocking(ours, true);
    relay->flows[relay->flow_count++] = (struct flow){
        .from = is_input ? fd : ours,
        .to = is_input ? ours : fd,
        .owned = ours,
        .filtered = !is_input && isatty(fd),
    };
    return ends[!is_input];
}

int relay_join_streams(struct relay *relay, struct error *err)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if ((relay->streams[fd] = join_stream(relay, fd)) < 0)
            return error_errno(err, "cannot pass on the standard streams");
    return 0;
}

static int join_terminal(struct relay *relay, int master, struct error *err)
{
    AUTO_FD int terminal = master;
    if (catch_signals(relay, true, err) < 0)
        return -1;
    if (tcgetattr(STDIN_FILENO, &relay->saved_settings) < 0)
        return error_errno(err, "cannot read the terminal's settings");
    struct termios raw = relay->saved_settings;
    cfmakeraw(&raw);
    tcsetattr(STDIN_FILENO, TCSADRAIN, &raw);
    fd_set_nonblocking(terminal, true);
    relay->flows[0] = (struct flow){.from = STDIN_FILENO, .to = terminal, .owned = -1};
    relay->flows[1] = (struct flow){.from = terminal, .to = STDOUT_FILENO, .owned = -1, .filtered = true};
    relay->flow_count = 2;
    relay->terminal = fd_take(&terminal);
    return 0;
}

static void flow_end(struct flow *flow)
{
    fd_close(&flow->owned);
    buffer_release(&flow->waiting);
    flow->from = flow->to = -1;
}

static struct pollfd flow_interest(const struct flow *flow)
{
    return flow->waiting.length ? (struct pollfd){flow->to, POLLOUT} : (struct pollfd){flow->from, POLLIN};
}

/* Returns whether anything moved. */
static bool flow_step(struct flow *flow)
{
    ssize_t moved;
    if (flow->waiting.length) {
        moved = write(flow->to, flow->waiting.data, flow->waiting.length);
        if (moved > 0)
            buffer_drop(&flow->waiting, moved);
    } else {
        uint8_t chunk[STEP_BYTES];
        moved = read(flow->from, chunk, sizeof chunk);
        if (moved > 0 && flow->filtered)
            escape_filter_feed(&flow->filter, (struct bytes){chunk, moved}, &flow->waiting);
        else if (moved > 0)
            buffer_add(&flow->waiting, chunk, moved);
    }
    if (moved == 0 || (moved < 0 && errno != EAGAIN && errno != EINTR))
        flow_end(flow);
    return moved > 0;
}

static void drain(struct flow *flow, bool trails)
{
    for (int step = 0; step < DRAIN_MAX_STEPS && flow->from > STDIN_FILENO; step++) {
        if (fd_write_all(flow->to, buffer_bytes(&flow->waiting)) < 0)
            return;
        buffer_truncate(&flow->waiting, 0);
        if (trails)
            fd_wait(flow->from, POLLIN, FAR_DRAIN_PATIENCE_MS);
        if (!flow_step(flow))
            return;
    }
}

static void pass_signal(struct relay *relay, int socket)
{
    struct signalfd_siginfo caught;
    struct terminal_extent extent;
    if (read(relay->signals, &caught, sizeof caught) != sizeof caught)
        return;
    if (caught.ssi_signo != SIGWINCH && client_is_remote() && !relay->answer_due) {
        control_tell(socket, MESSAGE(control_status));
        relay->answer_due = clock_steady_ms() + FAR_SIGNAL_PATIENCE_MS;
    }
    if (caught.ssi_signo != SIGWINCH)
        control_tell(socket, MESSAGE(control_signal, (int)caught.ssi_signo));
    else if (relay_terminal_size(&extent) &&
             ioctl(relay->terminal, TIOCSWINSZ, &(struct winsize){extent.rows, extent.columns}) < 0)
        control_tell(socket, MESSAGE_OF(control_resize, &extent));
}

static void release_terminal(struct relay *relay)
{
    if (relay->terminal >= 0)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &relay->saved_settings);
    fd_close(&relay->terminal);
}

static int relay_step(struct relay *relay, int socket, struct ending *ending, struct error *err)
{
    struct pollfd entries[2 + ARRAY_LENGTH(relay->flows)] = {{socket, POLLIN}, {relay->signals, POLLIN}};
    for (size_t i = 0; i < relay->flow_count; i++)
        entries[2 + i] = flow_interest(&relay->flows[i]);
    if (poll(entries, 2 + relay->flow_count, relay->answer_due ? clock_ms_until(relay->answer_due) : -1) < 0)
        return errno == EINTR ? 0 : error_errno(err, "cannot wait for the command");
    for (size_t i = 0; i < relay->flow_count; i++)
        if (entries[2 + i].revents)
            flow_step(&relay->flows[i]);
    if (entries[0].revents)
        relay->answer_due = 0;
    if (relay->answer_due && !clock_ms_until(relay->answer_due))
        return error_set(err,
                         "the service does not answer, so the command may still be running; see `weir ls`");
    if (entries[1].revents)
        pass_signal(relay, socket);
    return entries[0].revents ? control_wait(socket, ending, err) : 0;
}

int relay_run(struct relay *relay, struct message *reply, struct error *err)
{
    if (reply->fd_count == 0)
        return error_set(err, "the service has sent no control socket");
    if (reply->fd_count > 1 && join_terminal(relay, fd_take(&reply->fds[1]), err) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LENGTH(relay->streams); i++)
        fd_close(&relay->streams[i]);
    AUTO(ending_release) struct ending ending = {0};
    int state = 0;
    while (state == 0)
        state = relay_step(relay, reply->fds[0], &ending, err);
    for (size_t i = 0; i < relay->flow_count; i++)
        drain(&relay->flows[i], ending.trails || client_is_remote());
    release_terminal(relay);
    if (ending.exit_summary)
        say("%s", ending.exit_summary);
    return state < 0 ? -1 : ending.status;
}

void relay_close(struct relay *relay)
{
    release_terminal(relay);
    for (size_t i = 0; i < ARRAY_LENGTH(relay->streams); i++)
        fd_close(&relay->streams[i]);
    for (size_t i = 0; i < relay->flow_count; i++)
        flow_end(&relay->flows[i]);
    fd_close(&relay->signals);
    sigset_t set;
    caught_signals(&set);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
}

bool relay_terminal_size(struct terminal_extent *out)
{
    struct winsize size;
    if (!isatty(STDIN_FILENO) || ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) < 0)
        return false;
    *out = (struct terminal_extent){size.ws_row, size.ws_col};
    return true;
}

int relay_failure_status(const struct error *err)
{
    if (err->code != ENOENT && err->code != EACCES)
        return -1;
    say("%s", err->message);
    return err->code == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}
