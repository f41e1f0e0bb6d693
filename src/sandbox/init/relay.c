/* Leads a terminal's session, above the command. The kernel does not stop a session's leader on Ctrl-Z, so a
 * command that led it, and suspended itself, would wait for ever to be continued.
 *
 * On gVisor, which lets no descriptor out, it also carries the terminal across, and sends the signals for
 * Ctrl-C and for a new size, which gVisor's terminals do not always. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "init.h"
#include "weir/sys.h"

enum { SLAVE, MASTER, OUTER, SIZES, CHUNK_BYTES = 4096, DRAIN_MAX_MS = 2000 };

/* Bytes on their way from one terminal to the other. */
struct flow {
    int from, to;
    cc_t data[CHUNK_BYTES];
    size_t start, end;
};

static void signal_foreground(int signal)
{
    pid_t group = tcgetpgrp(SLAVE);
    if (group > 0)
        kill(-group, signal);
}

/* Takes out the keys that mean a signal, and sends that. */
static void act_on_keys(struct flow *input)
{
    struct termios settings;
    if (tcgetattr(SLAVE, &settings) < 0 || !(settings.c_lflag & ISIG))
        return;
    size_t kept = 0;
    for (size_t i = 0; i < input->end; i++) {
        cc_t key = input->data[i];
        if (key && key == settings.c_cc[VINTR])
            signal_foreground(SIGINT);
        else if (key && key == settings.c_cc[VQUIT])
            signal_foreground(SIGQUIT);
        else if (key && key == settings.c_cc[VSUSP])
            signal_foreground(SIGTSTP);
        else
            input->data[kept++] = key;
    }
    input->end = kept;
}

/* Returns false when a terminal has closed. */
static bool advance(struct flow *flow)
{
    if (flow->start == flow->end) {
        ssize_t length = read(flow->from, flow->data, sizeof flow->data);
        if (length <= 0)
            return length < 0 && errno == EAGAIN;
        flow->start = 0;
        flow->end = (size_t)length;
        if (flow->from == OUTER)
            act_on_keys(flow);
    }
    ssize_t written = write(flow->to, flow->data + flow->start, flow->end - flow->start);
    if (written > 0)
        flow->start += (size_t)written;
    return written >= 0 || errno == EAGAIN;
}

static struct pollfd wait_of(const struct flow *flow)
{
    return flow->start == flow->end ? (struct pollfd){flow->from, POLLIN}
                                    : (struct pollfd){flow->to, POLLOUT};
}

static bool resize(void)
{
    struct winsize size;
    if (read(SIZES, &size, sizeof size) <= 0 || ioctl(MASTER, TIOCSWINSZ, &size) < 0)
        return false;
    signal_foreground(SIGWINCH);
    return true;
}

static _Noreturn void drain_and_exit(struct flow *output, int status)
{
    int64_t deadline = clock_steady_ms() + DRAIN_MAX_MS;
    for (;;) {
        struct pollfd wait = wait_of(output);
        int patience = wait.fd == OUTER ? DRAIN_MAX_MS : 0;
        if (clock_steady_ms() > deadline || poll(&wait, 1, patience) <= 0 || !advance(output))
            _exit(process_exit_code(status));
    }
}

static void take_signal(int signals, pid_t command, struct flow *output)
{
    struct signalfd_siginfo signal;
    if (read(signals, &signal, sizeof signal) < 0)
        return;
    int status;
    if (signal.ssi_signo != SIGCHLD)
        kill(-command, (int)signal.ssi_signo);
    else if (waitpid(command, &status, WNOHANG | WUNTRACED) != command)
        return;
    else if (WIFSTOPPED(status))
        kill(-command, SIGCONT);
    else if (output)
        drain_and_exit(output, status);
    else
        _exit(process_exit_code(status));
}

static _Noreturn void relay(pid_t command, const sigset_t *blocked)
{
    int signals = signalfd(-1, blocked, SFD_NONBLOCK);
    struct flow output = {.from = MASTER, .to = OUTER}, input = {.from = OUTER, .to = MASTER};
    for (bool open = signals >= 0; open;) {
        struct pollfd waits[] = {wait_of(&output), wait_of(&input), {SIZES, POLLIN}, {signals, POLLIN}};
        if (poll(waits, ARRAY_LENGTH(waits), -1) < 0 && errno != EINTR)
            break;
        if (waits[3].revents)
            take_signal(signals, command, &output);
        open = (!waits[0].revents || advance(&output)) && (!waits[1].revents || advance(&input)) &&
               (!waits[2].revents || resize());
    }
    kill(-command, SIGHUP);
    _exit(128 + SIGHUP);
}

int init_relay(int master, int outer, int sizes, struct error *err)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    pid_t command = fork();
    if (command < 0 || (command == 0 && (setpgid(0, 0) < 0 || tcsetpgrp(SLAVE, getpid()) < 0)))
        return error_set(err, "cannot start a terminal's relay: %s", strerror(errno));
    if (command == 0)
        return 0;
    if (outer < 0) {
        closefrom(0);
        int signals = signalfd(-1, &all, 0);
        if (signals < 0)
            _exit(1);
        for (;;)
            take_signal(signals, command, NULL);
    }
    if (dup2(master, MASTER) < 0 || dup2(outer, OUTER) < 0 || dup2(sizes, SIZES) < 0 ||
        fd_set_nonblocking(MASTER, true) < 0 || fd_set_nonblocking(OUTER, true) < 0)
        _exit(1);
    closefrom(SIZES + 1);
    relay(command, &all);
}
