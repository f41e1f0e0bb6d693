#include "guard.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include "screen.h"
#include "weir/sys.h"

static void restore(const struct termios *modes)
{
    fd_write_all(STDOUT_FILENO, bytes_of(SCREEN_MODES_OFF "\033[0m\033[?25h\033[?1049l"));
    tcsetattr(STDIN_FILENO, TCSAFLUSH, modes);
}

static void follow_child(pid_t child, const struct termios *modes)
{
    int status;
    while (waitpid(child, &status, WNOHANG | WUNTRACED) == child) {
        if (WIFSTOPPED(status)) {
            raise(SIGSTOP);
            continue;
        }
        if (WIFSIGNALED(status))
            restore(modes);
        _exit(process_exit_code(status));
    }
}

int guard_terminal(struct error *err)
{
    struct termios modes;
    if (tcgetattr(STDIN_FILENO, &modes) < 0 || !isatty(STDOUT_FILENO))
        return error_set(err,
                         "the dashboard needs a terminal; without one, use `weir ls` and `weir pending`");

    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    signal(SIGCHLD, SIG_DFL);
    pid_t parent = getpid(), child = fork();
    if (child <= 0) {
        sigprocmask(SIG_SETMASK, &before, NULL);
        if (child < 0 || prctl(PR_SET_PDEATHSIG, SIGTERM) < 0 || getppid() != parent)
            return error_errno(err, "starting the dashboard");
        return 0;
    }
    for (;;) {
        siginfo_t info;
        int received = sigwaitinfo(&all, &info);
        if (received == SIGCHLD)
            follow_child(child, &modes);
        else if (received > 0 && info.si_code != SI_KERNEL) /* the terminal signals the child too */
            kill(child, received);
        else if (received == SIGHUP) /* but a hang-up only its session's leader */
            kill(child, SIGHUP);
    }
}
