/* The caller's end of the keeper and of init. */
#include "weir/sandbox.h"

#include "rootfs/plan.h"
#include "weir/sys.h"
#include "weir/sys/ids.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

enum { CLOSE_MS = 10 * 1000, ASK_MS = 10 * 1000 };

struct sandbox {
    struct event_base *loop;
    const struct runtime *runtime;
    struct sandbox_handlers handlers;
    struct process process;
    struct channel *keeper, *init;
    struct call *opening;
    struct awaited opened; /* its reply holds the network's sockets */
    bool cleared;          /* the keeper has said that every process has ended */
    bool closing;
    int last_id;
};

/* A command on its way to init. */
struct spawning {
    struct sandbox *sandbox;
    struct init_command command;
    int master; /* of a pty that the keeper made, or -1 */
    sandbox_spawned *spawned;
    void *owner;
};

static void on_gone(void *owner, UNUSED const struct error *why)
{
    const struct sandbox *sandbox = owner;
    if (sandbox->init && !sandbox->closing)
        sandbox->handlers.gone(sandbox->handlers.owner);
}

/* The keeper's only word of its own is its last, when init has gone. */
static void on_keeper(void *owner, struct message *message)
{
    struct sandbox *sandbox = owner;
    sandbox->cleared |= message->call < 0;
}

static void on_init(void *owner, struct message *message)
{
    const struct sandbox *sandbox = owner;
    const struct init_exit *exit = BODY_IF(message, init_report_ended);
    const struct powers *wanted = BODY_IF(message, init_report_wanted);
    if (wanted && sandbox->handlers.wanted && !sandbox->closing)
        sandbox->handlers.wanted(sandbox->handlers.owner, *wanted);
    if (wanted)
        return;
    if (!exit || exit->id < 1 || exit->id > sandbox->last_id)
        on_gone(owner, NULL);
    else if (!sandbox->closing)
        sandbox->handlers.ended(sandbox->handlers.owner, exit->id, exit->status & 0xff);
}

struct sandbox *sandbox_open(struct event_base *loop, const struct keeper_opening *opening,
                             const struct sandbox_handlers *handlers, struct error *err)
{
    static const struct channel_handlers keeper_handlers = {on_keeper, on_gone};
    int pair[2];
    if (socket_pair(pair, err) < 0)
        return NULL;
    AUTO_FD int ours = pair[0], theirs = pair[1];
    AUTO_FREE char *program = helper_path("sandbox");
    /* It ends when the socket closes, and not by a signal, so that it can clear up first. */
    const struct spawn spawn = {.program = program,
                                .argv = (char *[]){"weir-sandbox", NULL},
                                .fds = &(struct fd_move){theirs, HELPER_FD},
                                .fd_count = 1,
                                .new_session = true,
                                .outlives_parent = true};
    struct process process;
    if (process_spawn(&spawn, &process, err) < 0)
        return NULL;

    struct sandbox *sandbox = NEW(struct sandbox);
    *sandbox = (struct sandbox){loop, runtime_of(opening->runtime), *handlers, process};
    sandbox->keeper = channel_open(loop, fd_take(&ours), &keeper_handlers, sandbox);
    sandbox->opening = channel_call(sandbox->keeper, MESSAGE_OF(keeper_open, opening), SANDBOX_REPLY_MS,
                                    awaited_done, &sandbox->opened);
    return sandbox;
}

void sandbox_close(struct sandbox *sandbox)
{
    if (!sandbox)
        return;
    sandbox->closing = true;
    process_signal(&sandbox->process, SIGCONT);
    channel_close(TAKE(sandbox->init));

    /* The keeper answers when the commands are dead. Its own exit, which takes the namespaces down, is slow
     * and concerns nobody. One that is still making the container is not waited for. */
    AUTO_AWAITED struct awaited closed = {0};
    struct error ignored;
    if (sandbox->last_id || (sandbox->opened.done && sandbox->opened.failure.code != EINTR)) {
        struct call *call =
            channel_call(sandbox->keeper, MESSAGE(keeper_close), CLOSE_MS, awaited_done, &closed);
        sandbox->cleared |= call_await(sandbox->loop, call, &closed, NULL, &ignored) == 0;
    }
    channel_close(sandbox->keeper);

    if (sandbox->cleared) {
        fd_close(&sandbox->process.pidfd);
    } else {
        /* A container that was only half made does not yet die with the keeper, but is in its group. */
        if (sandbox->runtime->can & CAN_ISOLATE)
            kill(-sandbox->process.pid, SIGKILL);
        process_finish(&sandbox->process, 0);
    }
    awaited_release(&sandbox->opened);
    free(sandbox);
}

static int await_keeper(struct sandbox *sandbox, struct call *call, struct awaited *awaited,
                        struct error *err)
{
    if (call_await(sandbox->loop, call, awaited, sandbox->handlers.give_up, err) == 0)
        return 0;
    return err->code == EPIPE ? error_set(err, "the sandbox has ended") : -1;
}

int sandbox_take_network(struct sandbox *sandbox, struct sandbox_network *out, struct error *err)
{
    struct message *reply = &sandbox->opened.reply;
    int *const order[] = {&out->factory, &out->diag, &out->tcp4, &out->dns4, &out->tcp6, &out->dns6};
    *out = SANDBOX_NO_NETWORK;
    if (await_keeper(sandbox, sandbox->opening, &sandbox->opened, err) < 0)
        return -1;
    for (size_t i = 0; i < reply->fd_count && i < ARRAY_LENGTH(order); i++)
        *order[i] = fd_take(&reply->fds[i]);
    return out->dns4 < 0 ? error_set(err, "this session has no network of its own to hand over") : 0;
}

int sandbox_launch(struct sandbox *sandbox, const struct sandbox_plan *plan, struct sandbox_limits *limits,
                   struct error *err)
{
    static const struct channel_handlers init_handlers = {on_init, on_gone, .protocol = &init_reports};
    AUTO_BUFFER struct buffer files = {0};
    AUTO_AWAITED struct awaited launched = {0};
    plan_join_files(plan, &files);
    if (await_keeper(sandbox, sandbox->opening, &sandbox->opened, err) < 0)
        return -1;
    struct call *call =
        channel_call(sandbox->keeper, with_payload(MESSAGE_OF(keeper_launch, plan), buffer_bytes(&files)),
                     SANDBOX_REPLY_MS, awaited_done, &launched);
    if (await_keeper(sandbox, call, &launched, err) < 0)
        return -1;
    if (launched.reply.fd_count != 1)
        return error_set(err, "the sandbox gave a reply that makes no sense");
    sandbox->init = channel_open(sandbox->loop, fd_take(&launched.reply.fds[0]), &init_handlers, sandbox);
    *limits = *BODY(&launched.reply, keeper_launch_reply);
    return 0;
}

static bool may_enter(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 &&
           (S_ISFIFO(status.st_mode) || (S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3)));
}

static int copy_stream(const struct runtime *runtime, int fd)
{
    if (fd < 0)
        return open("/dev/null", O_RDWR | O_CLOEXEC);
    /* Importing makes a pipe non-blocking, which must not reach the others who hold it. */
    AUTO_FREE char *path = str_format("/proc/self/fd/%d", fd);
    int own = runtime->pipes == SPAWN_IMPORTED && may_enter(fd)
                  ? open(path, (fcntl(fd, F_GETFL) & O_ACCMODE) | O_NONBLOCK | O_CLOEXEC)
                  : -1;
    return own >= 0 ? own : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static int copy_streams(const struct runtime *runtime, const int stdio[3], struct message *out,
                        struct error *err)
{
    for (int i = 0; i < 3; i++) {
        int fd = copy_stream(runtime, stdio[i]);
        if (fd < 0)
            return error_set(err, "passing on stream %d: %m", i);
        out->fds[out->fd_count++] = fd;
        if (runtime->can & CAN_ISOLATE && !may_enter(fd))
            return error_set(err, "stream %d is not a pipe, and nothing else may enter a sandbox", i);
    }
    return 0;
}

static void on_spawned(void *owner, struct message *reply, const struct error *failure)
{
    AUTO_FREE struct spawning *spawning = owner;
    struct error err = failure ? *failure : (struct error){.message = "the sandbox gave no terminal"};
    if (err.code == EPIPE)
        error_format_set(&err, "the sandbox has ended");
    err.code = err.code == ENOENT || err.code == EACCES ? err.code : 0;

    bool from_init = spawning->command.streams == SPAWN_PTY;
    if (reply && from_init && reply->fd_count && isatty(reply->fds[0]))
        spawning->master = fd_take(&reply->fds[0]);
    bool failed = failure || (from_init && spawning->master < 0);
    if (failed)
        fd_close(&spawning->master);
    spawning->spawned(spawning->owner, spawning->command.id, spawning->master, failed ? &err : NULL);
    RELEASE(init_command, &spawning->command);
}

/* With no deadline, since init is still while the session is frozen. */
static void ask_init(struct spawning *spawning, const int *fds, size_t count)
{
    channel_call(spawning->sandbox->init,
                 with_fds(MESSAGE_OF(init_order_spawn, &spawning->command), fds, count), -1, on_spawned,
                 spawning);
}

static void on_terminal(void *owner, struct message *reply, const struct error *failure)
{
    struct spawning *spawning = owner;
    if (failure || reply->fd_count != 3 || !spawning->sandbox->init) {
        on_spawned(spawning, NULL, failure ?: &(struct error){EPIPE});
        return;
    }
    spawning->master = fd_take(&reply->fds[0]);
    ask_init(spawning, reply->fds + 1, 2);
}

int sandbox_spawn(struct sandbox *sandbox, const struct sandbox_command *command, sandbox_spawned *spawned,
                  void *owner, struct error *err)
{
    const struct runtime *runtime = sandbox->runtime;
    AUTO_MESSAGE struct message streams = {0};
    if (!sandbox->init)
        return error_set(err, "the sandbox has ended");
    if (!command->terminal && copy_streams(runtime, command->stdio, &streams, err) < 0)
        return -1;

    struct spawning *spawning = NEW(struct spawning);
    *spawning = (struct spawning){sandbox, .master = -1, spawned, owner};
    spawning->command = (struct init_command){
        ++sandbox->last_id, str_copy(command->directory),
        .streams = command->terminal ? runtime->terminal : runtime->pipes, command->extent};
    strings_add_all(&spawning->command.argv, command->argv);
    if (spawning->command.streams == SPAWN_RELAYED)
        channel_call(sandbox->keeper, MESSAGE_OF(keeper_terminal, &command->extent), SANDBOX_REPLY_MS,
                     on_terminal, spawning);
    else
        ask_init(spawning, streams.fds, streams.fd_count);
    return 0;
}

void sandbox_tell(struct sandbox *sandbox, struct outgoing order)
{
    if (sandbox->init)
        channel_send(sandbox->init, order);
}

struct call *sandbox_ask(struct sandbox *sandbox, struct outgoing order, call_done *done, void *owner)
{
    if (sandbox->init)
        return channel_call(sandbox->init, order, ASK_MS, done, owner);
    done(owner, NULL, &(struct error){EPIPE, "the sandbox has ended"});
    return NULL;
}

void sandbox_signal(struct sandbox *sandbox, int id, int signal)
{
    sandbox_tell(sandbox, MESSAGE(init_order_signal, id, signal));
}

struct call *sandbox_pause(struct sandbox *sandbox, call_done *done, void *owner)
{
    process_signal(&sandbox->process, SIGCONT);
    return channel_call(sandbox->keeper, MESSAGE(keeper_pause), SANDBOX_REPLY_MS, done, owner);
}

void sandbox_resume(struct sandbox *sandbox, call_done *done, void *owner)
{
    process_signal(&sandbox->process, SIGCONT);
    channel_call(sandbox->keeper, MESSAGE(keeper_resume), SANDBOX_REPLY_MS, done, owner);
}

void sandbox_wake(struct sandbox *sandbox)
{
    process_signal(&sandbox->process, SIGCONT);
    channel_send(sandbox->keeper, MESSAGE(keeper_wake));
}

int sandbox_remove_files(const char *folder, const char *trash, struct error *err)
{
    static const char *const names[] = {"home",   "tmp",           "var-tmp",
                                        "layers", "stage",         "docker",
                                        "decoy",  SANDBOX_VM_DISK, (SANDBOX_VM_DISK ".new")};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        AUTO_FREE char *path = path_join(folder, names[i]);
        if ((trash ? trash_put(trash, path, err) : ids_remove_tree(AT_FDCWD, path, err)) < 0)
            return -1;
    }
    return 0;
}

pid_t sandbox_pid(const struct sandbox *sandbox)
{
    return sandbox->process.pid;
}
