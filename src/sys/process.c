#include "weir/sys.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SPAWN_MAX_FDS = 64, FIRST_SPARE_FD = 128 };

void fd_close_from(int first)
{
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
    for (long fd = first, limit = sysconf(_SC_OPEN_MAX); fd < limit; fd++)
        close((int)fd);
}

/* In the child. Leaves `report` open, at the lowest free number above the moved descriptors. */
static int arrange_descriptors(const struct spawn *spawn, int *report)
{
    int spares[SPAWN_MAX_FDS];
    int highest = STDERR_FILENO;
    uint64_t wanted = 0;
    *report = fcntl(*report, F_DUPFD_CLOEXEC, FIRST_SPARE_FD);
    for (size_t i = 0; i < spawn->fd_count; i++) {
        if ((spares[i] = fcntl(spawn->fds[i].from, F_DUPFD_CLOEXEC, FIRST_SPARE_FD)) < 0)
            return -1;
        wanted |= 1ULL << spawn->fds[i].to;
        highest = spawn->fds[i].to > highest ? spawn->fds[i].to : highest;
    }
    int null = open("/dev/null", O_RDWR);
    if (null < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0)
        return -1;
    for (size_t i = 0; i < spawn->fd_count; i++)
        if (dup2(spares[i], spawn->fds[i].to) < 0)
            return -1;
    for (int fd = STDERR_FILENO + 1; fd < highest; fd++)
        if (!(wanted & 1ULL << fd))
            close(fd);
    if (dup3(*report, highest + 1, O_CLOEXEC) < 0)
        return -1;
    *report = highest + 1;
    fd_close_from(highest + 2);
    return 0;
}

static _Noreturn void become(const struct spawn *spawn, const char *program, pid_t parent, int report)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    if (!spawn->outlives_parent && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
        _exit(127);
    if (arrange_descriptors(spawn, &report) == 0 && (!spawn->new_session || setsid() >= 0) &&
        (!spawn->directory || chdir(spawn->directory) == 0))
        execve(program, spawn->argv, spawn->environment ? spawn->environment : environ);
    int cause = errno;
    fd_write_all(report, (struct bytes){(const uint8_t *)&cause, sizeof cause});
    _exit(127);
}

/* The child borrows the parent's memory, which spares copying it: become() changes none of it. Signals are
 * blocked, so that none of the parent's handlers runs there. */
static pid_t fork_into(const struct spawn *spawn, const char *program, int report)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t parent = getpid();
    pid_t child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork): posix_spawn has no prctl */
    if (child == 0)
        become(spawn, program, parent, report); /* NOLINT(clang-analyzer-unix.Vfork) */
    int cause = errno;
    sigprocmask(SIG_SETMASK, &before, NULL);
    errno = cause;
    return child;
}

int process_spawn(const struct spawn *spawn, struct process *out, struct error *err)
{
    *out = (struct process){.pidfd = -1};
    for (size_t i = 0; i < spawn->fd_count; i++)
        if (i >= SPAWN_MAX_FDS || spawn->fds[i].to < 0 || spawn->fds[i].to >= SPAWN_MAX_FDS)
            return error_set(err, "cannot give %s more than %d descriptors", spawn->argv[0], SPAWN_MAX_FDS);
    const char *named = spawn->program ? spawn->program : spawn->argv[0];
    AUTO_FREE char *program = strchr(named, '/') ? str_copy(named) : path_find_program(named, NULL);
    if (!program)
        return error_coded(err, ENOENT, "cannot run %s: it is not installed, or not in PATH", named);

    int report[2];
    if (pipe2(report, O_CLOEXEC) < 0)
        return error_errno(err, "cannot run %s", program);
    AUTO_FD int from_child = report[0];
    pid_t pid = fork_into(spawn, program, report[1]);
    fd_close(&report[1]);
    if (pid < 0)
        return error_errno(err, "cannot run %s", program);

    *out = (struct process){pid, (int)syscall(SYS_pidfd_open, pid, 0)};
    int cause = out->pidfd < 0 ? errno : 0;
    while (!cause && read(from_child, &cause, sizeof cause) < 0 && errno == EINTR)
        continue;
    if (!cause)
        return 0;
    process_finish(out, 0);
    errno = cause;
    return error_errno(err, "cannot run %s", program);
}

int process_fork(const int *fds, size_t count, struct process *out, struct error *err)
{
    pid_t pid = fork();
    *out = (struct process){pid < 0 ? 0 : pid, pid > 0 ? (int)syscall(SYS_pidfd_open, pid, 0) : -1};
    if (pid != 0)
        return pid < 0 ? error_errno(err, "cannot start a process") : 0;

    for (int number = 1; number < NSIG; number++)
        signal(number, number == SIGPIPE ? SIG_IGN : SIG_DFL);
    int spares[SPAWN_MAX_FDS];
    int null = open("/dev/null", O_RDWR);
    for (size_t i = 0; i < count; i++)
        spares[i] = fcntl(fds[i] < 0 ? null : fds[i], F_DUPFD, (int)count);
    for (size_t i = 0; i < count; i++)
        if (dup3(spares[i], (int)i, i > STDERR_FILENO ? O_CLOEXEC : 0) < 0)
            _exit(EXIT_WEIR_FAILED);
    fd_close_from((int)count);
    return 0;
}

int process_signal(const struct process *process, int signal)
{
    /* A child keeps its id until process_finish() has waited for it. */
    return process->pid > 0 ? kill(process->pid, signal) : 0;
}

int process_exit_code(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

int process_finish(struct process *process, int timeout_ms)
{
    if (process->pid <= 0)
        return 0;
    if (timeout_ms >= 0 && fd_wait(process->pidfd, POLLIN, timeout_ms) <= 0)
        process_signal(process, SIGKILL);
    int status = 0;
    while (waitpid(process->pid, &status, 0) < 0 && errno == EINTR)
        continue;
    fd_close(&process->pidfd);
    process->pid = 0;
    return process_exit_code(status);
}

bool process_is_stopped(pid_t pid)
{
    AUTO_FREE char *path = str_format("/proc/%d/stat", (int)pid);
    AUTO_FD int file = open(path, O_RDONLY | O_CLOEXEC);
    char text[128] = {0};
    const char *name_end = file >= 0 && read(file, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
    return name_end && str_starts_with(name_end, ") T");
}
