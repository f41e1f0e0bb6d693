/* The caller's end of the keeper and of init. */
#include "weir/sandbox.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "packet.h"
#include "plan.h"
#include "weir/sys.h"

struct sandbox {
    enum sandbox_runtime runtime;
    struct process process;
    int keeper;
    int requests; /* to init, which answers each in turn */
    int events;   /* from init */
    bool opened;  /* the keeper has answered PACKET_OPEN */
    struct sandbox_network network;
    int last_id;
};

/* Sends `packet`, whose first descriptor is a place for `words`. */
static int send_with_words(int socket, struct packet packet, const struct strings *words, struct error *err)
{
    AUTO_FD int file = packet_words_write(words, err);
    packet.fds[0] = file;
    return file < 0 ? -1 : packet_send(socket, &packet, err);
}

static int start_keeper(struct sandbox *sandbox, const struct sandbox_options *options, struct error *err)
{
    int pair[2];
    if (packet_pair(pair, err) < 0)
        return -1;
    sandbox->keeper = pair[0];
    AUTO_FD int theirs = pair[1];
    AUTO_FREE char *program = helper_path("sandbox");
    /* It ends when the socket closes, and not by a signal, so that it can clear up first. */
    struct spawn spawn = {.program = program,
                          .argv = (char *[]){"weir-sandbox", NULL},
                          .fds = &(struct fd_move){theirs, HELPER_FD},
                          .fd_count = 1,
                          .new_session = true,
                          .outlives_parent = true};
    if (process_spawn(&spawn, &sandbox->process, err) < 0)
        return -1;

    AUTO_STRINGS struct strings words = {0};
    STRINGS_ADD(&words, options->folder, options->project);
    struct packet open = {.record = {PACKET_OPEN, {options->runtime, options->on_image}}, .fd_count = 1};
    return send_with_words(sandbox->keeper, open, &words, err);
}

struct sandbox *sandbox_open(const struct sandbox_options *options, struct error *err)
{
    struct sandbox *sandbox = NEW(struct sandbox);
    *sandbox = (struct sandbox){.runtime = options->runtime,
                                .keeper = -1,
                                .requests = -1,
                                .events = -1,
                                .network = SANDBOX_NO_NETWORK};
    if (start_keeper(sandbox, options, err) == 0)
        return sandbox;
    sandbox_close(sandbox);
    return NULL;
}

void sandbox_close(struct sandbox *sandbox)
{
    if (!sandbox)
        return;
    sandbox_network_close(&sandbox->network);
    fd_close(&sandbox->requests);
    fd_close(&sandbox->events);

    /* The keeper answers when the commands are dead. Its own exit, which takes the namespaces down, is
     * slow and concerns nobody. */
    struct error ignored;
    AUTO_PACKET struct packet reply = {0};
    if (packet_send(sandbox->keeper, &(struct packet){.record.type = PACKET_CLOSE}, &ignored) == 0)
        while (reply.record.type != PACKET_CLOSE &&
               packet_receive(sandbox->keeper, SANDBOX_REPLY_MS, &reply, &ignored) == 0)
            packet_release(&reply);
    fd_close(&sandbox->keeper);
    if (reply.record.type == PACKET_CLOSE) {
        fd_close(&sandbox->process.pidfd);
    } else if (sandbox->process.pid > 0) {
        /* A container that was only half made does not yet die with the keeper, but is in its group. */
        if (sandbox->runtime != SANDBOX_UNCONFINED)
            kill(-sandbox->process.pid, SIGKILL);
        process_finish(&sandbox->process, 0);
    }
    free(sandbox);
}

static int await_open(struct sandbox *sandbox, struct error *err)
{
    if (sandbox->opened)
        return 0;
    AUTO_PACKET struct packet reply = {0};
    if (packet_await(sandbox->keeper, 0, &reply, err) < 0)
        return -1;
    struct sandbox_network *network = &sandbox->network;
    int *const order[PACKET_MAX_FDS] = {&network->factory, &network->diag, &network->tcp4,
                                        &network->dns4,    &network->tcp6, &network->dns6};
    for (size_t i = 0; i < reply.fd_count; i++)
        *order[i] = fd_take(&reply.fds[i]);
    sandbox->opened = true;
    return 0;
}

int sandbox_take_network(struct sandbox *sandbox, struct sandbox_network *out, struct error *err)
{
    if (await_open(sandbox, err) < 0)
        return -1;
    if (sandbox->network.dns4 < 0)
        return error_set(err, "this session has no network of its own to hand over");
    *out = sandbox->network;
    sandbox->network = SANDBOX_NO_NETWORK;
    return 0;
}

int sandbox_launch(struct sandbox *sandbox, const struct sandbox_plan *plan, struct sandbox_limits *limits,
                   struct error *err)
{
    AUTO_STRINGS struct strings words = {0};
    plan_encode(plan, &words);
    struct packet launch = {.record.type = PACKET_LAUNCH, .fd_count = 1};
    AUTO_PACKET struct packet reply = {0};
    if (await_open(sandbox, err) < 0 || send_with_words(sandbox->keeper, launch, &words, err) < 0 ||
        packet_await(sandbox->keeper, 2, &reply, err) < 0)
        return -1;
    sandbox->requests = fd_take(&reply.fds[0]);
    sandbox->events = fd_take(&reply.fds[1]);
    limits->memory = (enum sandbox_enforcer)reply.record.values[0];
    limits->processes = (enum sandbox_enforcer)reply.record.values[1];
    return 0;
}

static int ask_keeper(struct sandbox *sandbox, const struct packet *request, size_t fd_count,
                      struct packet *reply, struct error *err)
{
    if (packet_send(sandbox->keeper, request, err) < 0)
        return -1;
    return packet_await(sandbox->keeper, fd_count, reply, err);
}

static bool may_enter(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 &&
           (S_ISFIFO(status.st_mode) || (S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3)));
}

static int copy_stream(const struct sandbox *sandbox, int fd)
{
    if (fd < 0)
        return open("/dev/null", O_RDWR | O_CLOEXEC);
    /* gVisor makes a pipe non-blocking, which must not reach the others who hold it. */
    AUTO_FREE char *path = str_format("/proc/self/fd/%d", fd);
    int own = sandbox->runtime == SANDBOX_GVISOR && may_enter(fd)
                  ? open(path, (fcntl(fd, F_GETFL) & O_ACCMODE) | O_NONBLOCK | O_CLOEXEC)
                  : -1;
    return own >= 0 ? own : fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

static int add_given_streams(const struct sandbox *sandbox, const int stdio[3], struct packet *request,
                             struct error *err)
{
    for (int i = 0; i < 3; i++) {
        int fd = copy_stream(sandbox, stdio[i]);
        if (fd < 0)
            return error_errno(err, "passing on stream %d", i);
        request->fds[request->fd_count++] = fd;
        if (sandbox->runtime != SANDBOX_UNCONFINED && !may_enter(fd))
            return error_set(err, "stream %d is not a pipe, and nothing else may enter a sandbox", i);
    }
    return 0;
}

static int add_streams(struct sandbox *sandbox, const struct sandbox_command *command, struct packet *request,
                       int *master, struct error *err)
{
    int64_t *streams = &request->record.values[SPAWN_STREAMS];
    if (!command->terminal) {
        *streams = sandbox->runtime == SANDBOX_GVISOR ? STREAMS_IMPORTED : STREAMS_GIVEN;
        return add_given_streams(sandbox, command->stdio, request, err);
    }
    *streams = sandbox->runtime == SANDBOX_GVISOR ? STREAMS_RELAYED : STREAMS_PTY;
    if (*streams == STREAMS_PTY)
        return 0;
    AUTO_PACKET struct packet pty = {0};
    struct packet ask = {.record = {PACKET_TERMINAL, {command->rows, command->columns}}};
    if (ask_keeper(sandbox, &ask, 3, &pty, err) < 0)
        return -1;
    *master = fd_take(&pty.fds[0]);
    request->fds[request->fd_count++] = fd_take(&pty.fds[1]);
    request->fds[request->fd_count++] = fd_take(&pty.fds[2]);
    return 0;
}

int sandbox_spawn(struct sandbox *sandbox, const struct sandbox_command *command, int *master,
                  struct error *err)
{
    AUTO_STRINGS struct strings words = {0};
    strings_add(&words, command->directory);
    strings_add_all(&words, command->variables);
    AUTO_PACKET struct packet request = {.record = {PACKET_SPAWN,
                                                    {[SPAWN_ID] = ++sandbox->last_id,
                                                     [SPAWN_VARIABLE_COUNT] = (int64_t)words.count - 1,
                                                     [SPAWN_ROWS] = command->rows,
                                                     [SPAWN_COLUMNS] = command->columns}},
                                         .fds = {-1},
                                         .fd_count = 1};
    strings_add_all(&words, command->argv);

    AUTO_FD int pty = -1;
    if (add_streams(sandbox, command, &request, &pty, err) < 0)
        return -1;
    bool from_init = request.record.values[SPAWN_STREAMS] == STREAMS_PTY;
    AUTO_PACKET struct packet reply = {0};
    if (send_with_words(sandbox->requests, request, &words, err) < 0)
        return -1;
    if (packet_await(sandbox->requests, from_init, &reply, err) < 0) {
        /* A late answer would be taken for the next request's. */
        if (err->code == ETIMEDOUT)
            shutdown(sandbox->requests, SHUT_RDWR);
        int64_t code = reply.record.values[0];
        err->code = code == ENOENT || code == EACCES ? (int)code : 0;
        return -1;
    }
    if (from_init && !isatty(reply.fds[0]))
        return error_set(err, "the sandbox gave no terminal");
    if (command->terminal)
        *master = fd_take(from_init ? &reply.fds[0] : &pty);
    return sandbox->last_id;
}

void sandbox_signal(struct sandbox *sandbox, int id, int signal)
{
    struct error ignored;
    packet_send(sandbox->requests, &(struct packet){.record = {PACKET_SIGNAL, {id, signal}}}, &ignored);
}

int sandbox_event_fd(const struct sandbox *sandbox)
{
    return sandbox->events;
}

enum sandbox_event sandbox_next_event(struct sandbox *sandbox, int *id, int *status)
{
    struct error err;
    AUTO_PACKET struct packet event = {0};
    if (packet_receive(sandbox->events, 0, &event, &err) < 0)
        return err.code == ETIMEDOUT ? SANDBOX_QUIET : SANDBOX_GONE;
    const int64_t *values = event.record.values;
    if (event.record.type != PACKET_ENDED || values[0] < 1 || values[0] > sandbox->last_id)
        return SANDBOX_GONE;
    *id = (int)values[0];
    *status = (int)(values[1] & 0xff);
    return SANDBOX_COMMAND_ENDED;
}

int sandbox_pause(struct sandbox *sandbox, struct error *err)
{
    AUTO_PACKET struct packet reply = {0};
    if (ask_keeper(sandbox, &(struct packet){.record.type = PACKET_PAUSE}, 0, &reply, err) < 0)
        return -1;
    return (int)reply.record.values[0];
}

int sandbox_resume(struct sandbox *sandbox, struct error *err)
{
    AUTO_PACKET struct packet reply = {0};
    return ask_keeper(sandbox, &(struct packet){.record.type = PACKET_RESUME}, 0, &reply, err);
}

int sandbox_remove_files(const char *folder, const char *trash, struct error *err)
{
    static const char *const names[] = {"home", "tmp", "var-tmp", "layers", "stage"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        AUTO_FREE char *path = path_join(folder, names[i]);
        if ((trash ? trash_put(trash, path, err) : tree_remove(AT_FDCWD, path, err)) < 0)
            return -1;
    }
    return 0;
}

pid_t sandbox_pid(const struct sandbox *sandbox)
{
    return sandbox->process.pid;
}
