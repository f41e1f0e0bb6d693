/* The keeper starts init and sets it up, before any of the agent's code runs. */
#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "allowlist.h"
#include "cgroup.h"
#include "filter.h"
#include "keeper.h"

enum { COMPLAINT_MAX_BYTES = 1024, COMPLAINT_WAIT_MS = 2000 };

static int unconfined_command(const struct sandbox_plan *plan, struct strings *argv,
                              struct strings *variables, struct error *err)
{
    strings_take(argv, helper_path("init"));
    strings_add_all(variables, environ);
    packet_apply_variables(variables, plan->variables.items, plan->variables.count);
    if (plan->allowed.count == 0)
        return 0;
    AUTO_STRINGS struct strings programs = {0};
    strings_add_all(&programs, plan->allowed.items);
    STRINGS_ADD(&programs, argv->items[0], plan->program);
    return allowlist_enforce(&programs, err);
}

/* Leaves the caller's ends of init's two sockets in `done`. */
static int start_child(struct keeper *keeper, const struct strings *argv, struct packet *done,
                       struct error *err)
{
    AUTO_PACKET struct packet theirs = {0};
    for (int i = 0; i < 2; i++) {
        int pair[2];
        if (packet_pair(pair, err) < 0)
            return -1;
        done->fds[done->fd_count++] = pair[0];
        theirs.fds[theirs.fd_count++] = pair[1];
    }
    int complaints[2];
    if (pipe2(complaints, O_CLOEXEC | O_NONBLOCK) < 0)
        return error_errno(err, "making a pipe");
    keeper->complaints = complaints[0];
    theirs.fds[theirs.fd_count++] = complaints[1];

    struct fd_move moves[] = {{theirs.fds[0], 0}, {theirs.fds[1], 1}, {theirs.fds[2], 2}};
    /* With no pid namespace to die with it, init must live on to end its descendants. */
    struct spawn spawn = {.program = argv->items[0],
                          .argv = argv->items,
                          .environment = (char *[]){NULL},
                          .fds = moves,
                          .fd_count = ARRAY_LENGTH(moves),
                          .outlives_parent = !keeper->runtime};
    return process_spawn(&spawn, &keeper->child, err);
}

static int explain_silence(const struct keeper *keeper, struct error *err)
{
    char complaint[COMPLAINT_MAX_BYTES] = {0};
    fd_wait(keeper->child.pidfd, POLLIN, COMPLAINT_WAIT_MS);
    AUTO_STRINGS struct strings lines = {0};
    if (read(keeper->complaints, complaint, sizeof complaint - 1) > 0)
        strings_split(&lines, complaint, "\n");
    const char *chatter = keeper->runtime ? keeper->runtime->chatter : NULL;
    for (size_t i = lines.count; chatter && i-- > 0;)
        if (strstr(lines.items[i], chatter))
            strings_remove(&lines, i);
    AUTO_FREE char *reason = strings_join(&lines, "; ");
    return error_set(err, "%s did not start (%s); run `weir doctor`",
                     keeper->runtime ? keeper->runtime->name : "weir-init",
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

/* Where no cgroup keeps a limit, `rlimits` asks init to. */
static struct sandbox_limits choose_limits(struct keeper *keeper, const struct sandbox_plan *plan,
                                           struct packet *rlimits)
{
    struct sandbox_limits by = {SANDBOX_NOT_ENFORCED, SANDBOX_NOT_ENFORCED};
    if (!plan->memory_bytes && !plan->processes)
        return by;
    bool own_kernel = keeper->runtime && keeper->runtime->own_kernel;
    keeper->cgroup = cgroup_confine(plan->memory_bytes, plan->processes);
    if (keeper->cgroup)
        return (struct sandbox_limits){SANDBOX_BY_CGROUP, SANDBOX_BY_CGROUP};
    if (plan->memory_bytes && !own_kernel) {
        by.memory = SANDBOX_BY_RLIMIT;
        rlimits->record.values[0] = (int64_t)plan->memory_bytes;
    }
    if (plan->processes && !own_kernel && getuid() != 0) {
        by.processes = SANDBOX_BY_RLIMIT;
        rlimits->record.values[1] = (int64_t)(plan->processes + (keeper->runtime ? 0 : threads_of_user()));
    }
    return by;
}

static int ask_init(const struct keeper *keeper, int init, const struct packet *request, struct error *err)
{
    /* If bubblewrap is killed early, its own child waits for it for ever, with init's socket open. */
    struct pollfd waits[] = {{init, POLLIN}, {keeper->child.pidfd, POLLIN}};
    AUTO_PACKET struct packet reply = {0};
    if (packet_send(init, request, err) == 0) {
        if (poll(waits, ARRAY_LENGTH(waits), SANDBOX_REPLY_MS) >= 0 && !waits[0].revents)
            return explain_silence(keeper, err);
        if (packet_await(init, 0, &reply, err) == 0)
            return 0;
    }
    return err->code == EPIPE || err->code == ECONNRESET ? explain_silence(keeper, err) : -1;
}

static int set_up_init(struct keeper *keeper, const struct sandbox_plan *plan,
                       const struct strings *variables, int init, struct error *err)
{
    AUTO_PACKET struct packet setup = {
        .record = {PACKET_SETUP, {keeper->runtime != NULL, geteuid(), getegid()}}};
    setup.fds[setup.fd_count++] = packet_words_write(variables, err);
    if (keeper->runtime && !keeper->runtime->own_kernel)
        setup.fds[setup.fd_count++] =
            plan->nested_namespaces ? filter_compile(true, err) : fd_take(&keeper->filter);
    if (setup.fds[0] < 0 || setup.fds[setup.fd_count - 1] < 0)
        return -1;
    return ask_init(keeper, init, &setup, err);
}

static int contained_command(struct keeper *keeper, const struct sandbox_plan *plan, struct strings *argv,
                             struct error *err)
{
    if (keeper->runtime->extend)
        keeper->runtime->extend(&keeper->view);
    return view_finish(&keeper->view, plan, err) < 0 ? -1
                                                     : keeper->runtime->command(&keeper->view, argv, err);
}

int keeper_launch(struct keeper *keeper, const struct sandbox_plan *plan, struct packet *done,
                  struct error *err)
{
    AUTO_STRINGS struct strings argv = {0};
    struct strings *variables = &keeper->view.variables;
    if (!keeper->runtime && unconfined_command(plan, &argv, variables, err) < 0)
        return -1;
    if (keeper->runtime && contained_command(keeper, plan, &argv, err) < 0)
        return -1;
    if (start_child(keeper, &argv, done, err) < 0 ||
        set_up_init(keeper, plan, variables, done->fds[0], err) < 0)
        return -1;

    struct packet rlimits = {.record.type = PACKET_LIMIT};
    struct sandbox_limits by = choose_limits(keeper, plan, &rlimits);
    done->record.values[0] = by.memory;
    done->record.values[1] = by.processes;
    bool by_init = by.memory == SANDBOX_BY_RLIMIT || by.processes == SANDBOX_BY_RLIMIT;
    return by_init ? ask_init(keeper, done->fds[0], &rlimits, err) : 0;
}
