/* A pty on the host, for a runtime whose own ptys cannot be handed out. Init relays between the two. */
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "../net/factory.h"
#include "keeper.h"

/* Only the session that a terminal belongs to hears of its new size. */
static _Noreturn void report_sizes(int slave, int sizes)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGWINCH);
    sigaddset(&wanted, SIGHUP);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || setsid() < 0 || ioctl(slave, TIOCSCTTY, 0) < 0 ||
        dup2(slave, STDIN_FILENO) < 0 || dup2(sizes, STDOUT_FILENO) < 0)
        _exit(1);
    closefrom(STDERR_FILENO);

    /* The slave must close with the relay, whose end of this socket says when. */
    AUTO_FD int signals = signalfd(-1, &wanted, 0);
    struct pollfd waits[] = {{signals, POLLIN}, {STDOUT_FILENO, POLLIN}};
    struct signalfd_siginfo signal;
    struct winsize size;
    while (ioctl(STDIN_FILENO, TIOCGWINSZ, &size) == 0 && write(STDOUT_FILENO, &size, sizeof size) > 0 &&
           poll(waits, ARRAY_LENGTH(waits), -1) > 0 && !waits[1].revents &&
           read(signals, &signal, sizeof signal) > 0)
        continue;
    _exit(0);
}

int keeper_open_terminal(struct terminal_extent extent, struct message *done, struct error *err)
{
    int *master = &done->fds[0], *slave = &done->fds[1];
    if (openpty(master, slave, NULL, NULL,
                &(struct winsize){.ws_row = extent.rows, .ws_col = extent.columns}) < 0)
        return error_errno(err, "opening a terminal");
    done->fd_count = 2;
    struct termios raw;
    if (tcgetattr(*slave, &raw) < 0)
        return error_errno(err, "reading a terminal's settings");
    cfmakeraw(&raw);
    int sizes[2];
    if (tcsetattr(*slave, TCSANOW, &raw) < 0 || factory_pair(sizes, err) < 0)
        return error_errno(err, "preparing a terminal");
    done->fds[done->fd_count++] = sizes[0];
    AUTO_FD int reporter_end = sizes[1];

    pid_t reporter = fork();
    if (reporter == 0)
        report_sizes(*slave, reporter_end);
    return reporter < 0 ? error_errno(err, "starting a terminal's helper") : 0;
}
