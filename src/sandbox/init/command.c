#include <errno.h>
#include <poll.h>
#include <pty.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "init.h"
#include "weir/sys.h"

enum { EXEC_WAIT_MS = 5000 };

static int limit(int resource, uint64_t most)
{
    struct rlimit present;
    if (most == 0 || (getrlimit(resource, &present) == 0 && present.rlim_max <= (rlim_t)most))
        return 0;
    return setrlimit(resource, &(struct rlimit){(rlim_t)most, (rlim_t)most});
}

/* RLIMIT_AS would stop Node and Java, which reserve far more than they use. */
int init_apply_limits(const struct init *init, struct error *err)
{
    if (limit(RLIMIT_DATA, init->limits.memory_bytes) < 0 || limit(RLIMIT_NPROC, init->limits.processes) < 0)
        return error_set(err, "cannot apply [limits]: %s", strerror(errno));
    return 0;
}

static int run(const struct init *init, char *const *argv, struct error *err)
{
    execvp(argv[0], argv);
    if (errno != ENOENT)
        return error_coded(err, EACCES, "cannot run %s: %s", argv[0], strerror(errno));
    if (!init->contained)
        return error_coded(err, ENOENT, "%s: command not found", argv[0]);
    return error_coded(err, ENOENT,
                       "%s: command not found in the session; install it on the session's machine, or if it "
                       "is there, add its folder to [files] read",
                       argv[0]);
}

/* A command on its way to being started. */
struct launch {
    const struct init_command *command;
    const int *given; /* the request's descriptors */
    int master, slave;
};

static void launch_release(struct launch *launch)
{

    fd_close(&launch->master);
    fd_close(&launch->slave);
}

static int take_streams(const struct launch *launch, struct error *err)
{
    bool terminal = launch->slave >= 0;
    bool taken = setsid() >= 0 && (!terminal || ioctl(launch->slave, TIOCSCTTY, 0) == 0);
    for (int i = 0; taken && i < 3; i++)
        taken = dup2(terminal ? launch->slave : launch->given[i], i) >= 0 &&
                (launch->command->streams != SPAWN_IMPORTED || fd_set_nonblocking(i, false) == 0);
    if (!taken)
        return error_set(err, "cannot give the command its streams: %s", strerror(errno));
    if (launch->command->streams == SPAWN_RELAYED)
        return init_relay(launch->master, launch->given[0], launch->given[1], err);
    return terminal ? init_relay(-1, -1, -1, err) : 0;
}

/* Returns only on failure. */
static int become_command(struct init *init, const struct launch *launch, struct error *err)
{
    if (take_streams(launch, err) < 0)
        return -1;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);

    const char *directory = launch->command->directory;
    if (chdir(directory) < 0)
        return error_set(err, "cannot enter %s: %s", directory, strerror(errno));

    strings_set_variable(&init->variables, "PWD", directory);
    environ = init->variables.items;
    return init_apply_limits(init, err) < 0 ? -1 : run(init, launch->command->argv.items, err);
}

/* Returns the child's id, once it has become the program. */
static pid_t start(struct init *init, const struct launch *launch, struct error *err)
{
    int pair[2];
    if (pipe2(pair, O_CLOEXEC) < 0)
        return error_errno(err, "making a pipe");
    AUTO_FD int report = pair[0], child_end = pair[1];
    pid_t pid = fork();
    if (pid < 0)
        return error_errno(err, "starting the command");
    if (pid == 0) {
        become_command(init, launch, err);
        fd_write_all(child_end, (struct bytes){(const uint8_t *)err, sizeof *err});
        _exit(err->code == ENOENT ? 127 : 126);
    }
    fd_close(&child_end);
    /* Another process inside could stop the child before it gets that far. */
    if (fd_wait(report, POLLIN, EXEC_WAIT_MS) > 0 && read(report, err, sizeof *err) == sizeof *err)
        return -1;
    return pid;
}

static int open_terminal(struct launch *launch, struct error *err)
{
    struct winsize size = {.ws_row = launch->command->extent.rows, .ws_col = launch->command->extent.columns};
    struct termios settings;
    if (openpty(&launch->master, &launch->slave, NULL, NULL, &size) < 0 ||
        tcgetattr(launch->slave, &settings) < 0 || fcntl(launch->master, F_SETFD, FD_CLOEXEC) < 0 ||
        fcntl(launch->slave, F_SETFD, FD_CLOEXEC) < 0)
        return error_errno(err, "opening a terminal in the session");
    settings.c_iflag |= IUTF8;
    tcsetattr(launch->slave, TCSANOW, &settings);
    return 0;
}

static struct running_command *free_slot(struct init *init)
{
    for (size_t i = 0; i < ARRAY_LENGTH(init->commands); i++)
        if (init->commands[i].pid == 0)
            return &init->commands[i];
    return NULL;
}

int init_spawn(struct init *init, const struct message *request, struct message *done, struct error *err)
{
    const struct init_command *command = BODY(request, init_order_spawn);
    struct running_command *slot = free_slot(init);
    if (!slot)
        return error_set(err, "a session runs %d commands at most; wait for one to end",
                         SANDBOX_MAX_COMMANDS);
    AUTO(launch_release)
    struct launch launch = {command, request->fds, .master = -1, .slave = -1};
    static const size_t needed_fds[] = {[SPAWN_GIVEN] = 3, [SPAWN_IMPORTED] = 3, [SPAWN_RELAYED] = 2};
    if (command->argv.count == 0 || request->fd_count != needed_fds[command->streams])
        return error_set(err, "there is no command to run, or it lacks its streams");
    bool terminal = command->streams == SPAWN_PTY || command->streams == SPAWN_RELAYED;
    if (terminal && open_terminal(&launch, err) < 0)
        return -1;
    pid_t pid = start(init, &launch, err);
    if (pid < 0)
        return -1;
    if (command->streams == SPAWN_PTY)
        done->fds[done->fd_count++] = fd_take(&launch.master);
    *slot = (struct running_command){.id = command->id, .pid = pid};
    return 0;
}
