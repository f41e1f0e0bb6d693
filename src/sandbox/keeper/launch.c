/* The keeper starts init and sets it up, before any of the agent's code runs. */
#include <errno.h>
#include <linux/mount.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../process/cgroup.h"
#include "../process/filter.h"
#include "keeper.h"

enum { COMPLAINT_MAX_BYTES = 1024, COMPLAINT_WAIT_MS = 2000, FILTER_MAX_BYTES = 32 << 10 };

/* Leaves the caller's end of init's socket in `done`. */
static int start_child(struct keeper *keeper, const struct strings *argv, struct message *done,
                       struct error *err)
{
    int pair[2];
    if (socket_pair(pair, err) < 0)
        return -1;
    done->fds[done->fd_count++] = pair[0];
    AUTO_FD int theirs = pair[1];
    int complaints[2];
    if (pipe2(complaints, O_CLOEXEC | O_NONBLOCK) < 0)
        return error_errno(err, "making a pipe");
    keeper->complaints = complaints[0];
    AUTO_FD int complaining = complaints[1];
    int namespace = keeper->runtime->can & CAN_ROOT ? keeper->rootfs.agent_namespace : -1;
    struct fd_move moves[] = {{theirs, STDIN_FILENO},
                              {theirs, STDOUT_FILENO},
                              {complaining, STDERR_FILENO},
                              {namespace, RUNTIME_NAMESPACE_FD}};
    /* With no pid namespace to die with it, init must live on to end its descendants. */
    struct spawn spawn = {.program = argv->items[0],
                          .argv = argv->items,
                          .environment = (char *[]){NULL},
                          .fds = moves,
                          .fd_count = ARRAY_LENGTH(moves) - (namespace < 0),
                          .outlives_parent = !(keeper->runtime->can & CAN_ISOLATE)};
    return process_spawn(&spawn, &keeper->child, err);
}

static int explain_silence(const struct keeper *keeper, struct error *err)
{
    char complaint[COMPLAINT_MAX_BYTES] = {0};
    fd_wait(keeper->child.pidfd, POLLIN, COMPLAINT_WAIT_MS);
    AUTO_STRINGS struct strings lines = {0};
    if (read(keeper->complaints, complaint, sizeof complaint - 1) > 0)
        strings_split(&lines, complaint, "\n");
    const char *chatter = keeper->runtime->chatter;
    for (size_t i = lines.count; chatter && i-- > 0;)
        if (strstr(lines.items[i], chatter))
            strings_remove(&lines, i);
    AUTO_FREE char *reason = strings_join(&lines, "; ");
    return error_set(err, "%s did not start (%s); run `weir doctor`", keeper->runtime->name,
                     lines.count ? reason : "it gave no reason");
}

/* Outside a user namespace, the limit on processes counts all of the user's. */
static uint64_t threads_of_user(void)
{
    struct error unreadable;
    AUTO_STRINGS struct strings names = {0};
    dir_list(AT_FDCWD, "/proc", &names, &unreadable);
    uint64_t count = 0;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *tasks = str_format("/proc/%s/task", names.items[i]);
        struct stat status;
        if (stat(tasks, &status) == 0 && status.st_uid == getuid() && status.st_nlink > 2)
            count += status.st_nlink - 2;
    }
    return count;
}

/* Where no cgroup of the host's keeps a limit, `rlimits` asks init to. */
static struct sandbox_limits choose_limits(struct keeper *keeper, const struct sandbox_plan *plan,
                                           struct init_limits *rlimits)
{
    struct sandbox_limits by = {SANDBOX_NOT_ENFORCED, SANDBOX_NOT_ENFORCED};
    if (!plan->memory_bytes && !plan->processes)
        return by;
    unsigned can = keeper->runtime->can;
    if (can & CAN_BOOT) {
        *rlimits = (struct init_limits){plan->memory_bytes, plan->processes};
        return (struct sandbox_limits){SANDBOX_BY_CGROUP, SANDBOX_BY_CGROUP};
    }
    keeper->cgroup = cgroup_confine(plan->memory_bytes, plan->processes);
    if (keeper->cgroup)
        return (struct sandbox_limits){SANDBOX_BY_CGROUP, SANDBOX_BY_CGROUP};
    if (plan->memory_bytes && can & CAN_RLIMIT) {
        by.memory = SANDBOX_BY_RLIMIT;
        rlimits->memory_bytes = plan->memory_bytes;
    }
    if (plan->processes && can & CAN_RLIMIT && getuid() != 0) {
        by.processes = SANDBOX_BY_RLIMIT;
        rlimits->processes = plan->processes + (can & CAN_ISOLATE ? 0 : threads_of_user());
    }
    return by;
}

static int ask_init(const struct keeper *keeper, int init, struct outgoing request, struct error *err)
{
    /* If bubblewrap is killed early, its own child waits for it for ever, with init's socket open. */
    struct pollfd waits[] = {{init, POLLIN}, {keeper->child.pidfd, POLLIN}};
    AUTO_MESSAGE struct message reply = {0};
    if (message_send(init, request, err) == 0) {
        if (poll(waits, ARRAY_LENGTH(waits), SANDBOX_REPLY_MS) >= 0 && !waits[0].revents)
            return explain_silence(keeper, err);
        if (message_receive(init, NULL, SANDBOX_REPLY_MS, &reply, err) == 0)
            return message_failure(&reply, err);
    }
    return err->code == EPIPE ? explain_silence(keeper, err) : -1;
}

/* A socket that only explains itself would mislead programs on a machine that has no Docker at all. */
static enum docker_socket docker_socket_for(const struct keeper *keeper, const struct sandbox_plan *plan)
{
    if (plan->powers.docker)
        return DOCKER_STARTS_ENGINE;
    AUTO_FREE char *client = keeper->runtime->can & CAN_ROOT ? path_find_program("docker", NULL) : NULL;
    return client ? DOCKER_EXPLAINS : DOCKER_NO_SOCKET;
}

static int set_up_init(struct keeper *keeper, const struct sandbox_plan *plan, int init, struct error *err)
{
    unsigned can = keeper->runtime->can;
    AUTO_BUFFER struct buffer program = {0};
    if (can & CAN_FILTER) {
        AUTO_FD int filter = plan->nested_namespaces ? filter_compile(true, err) : fd_take(&keeper->filter);
        if (filter < 0 || fd_read_all(filter, FILTER_MAX_BYTES, &program, err) < 0)
            return -1;
    }
    const struct init_setup setup = {keeper->rootfs.variables, can & CAN_ISOLATE, geteuid(), getegid(),
                                     docker_socket_for(keeper, plan)};
    AUTO_FREE char *docker = plan->powers.docker ? path_join(keeper->rootfs.folder, "docker") : NULL;
    AUTO_FD int store =
        docker ? (int)syscall(SYS_open_tree, AT_FDCWD, docker, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC) : -1;
    return ask_init(keeper, init,
                    with_fds(with_payload(MESSAGE_OF(init_order_setup, &setup), buffer_bytes(&program)),
                             &store, store >= 0),
                    err);
}

int keeper_start_init(struct keeper *keeper, const struct sandbox_plan *plan, struct message *done,
                      struct error *err)
{
    AUTO_STRINGS struct strings argv = {0};
    if (keeper->runtime->start(&keeper->rootfs, plan, &argv, err) < 0 ||
        start_child(keeper, &argv, done, err) < 0 || set_up_init(keeper, plan, done->fds[0], err) < 0)
        return -1;

    struct init_limits rlimits = {0};
    *BODY(done, keeper_launch_reply) = choose_limits(keeper, plan, &rlimits);
    bool by_init = rlimits.memory_bytes || rlimits.processes;
    return by_init ? ask_init(keeper, done->fds[0], MESSAGE_OF(init_order_limit, &rlimits), err) : 0;
}
