/* weir-init serves a socket on its standard input, and ends, with everything below it, when that closes. With
 * --stream, its standard input and output are a plain byte stream instead, whose far end is a bridge. Under
 * the name `sudo` it is that, as GVISOR_STARTER it becomes runsc, and as GUEST_BOOT weir-guest. */
#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../process/family.h"
#include "../process/namespaces.h"
#include "../runtime/rows.h"
#include "../vm/vm.h"
#include "init.h"
#include "weir/channel/bridge.h"
#include "weir/sys.h"

enum { CALLER = STDIN_FILENO, WANTED_REST_MS = 1000 };

static int refuse_capabilities(struct error *err)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capget, &header, sets) < 0)
        return error_errno(err, "reading the container's capabilities");
    for (size_t i = 0; i < ARRAY_LENGTH(sets); i++)
        if (sets[i].permitted || sets[i].effective)
            return error_set(err,
                             "the container kept capabilities, so it is no boundary; reinstall bubblewrap");
    return 0;
}

/* Under gVisor, the user's files belong to user 0. Programs should see the id that they do elsewhere. */
static int take_identity(unsigned uid, unsigned gid, struct error *err)
{
    if (geteuid() == uid)
        return 0;
    return namespaces_enter_as(0, uid, gid, err) < 0 ? -1 : capabilities_drop(err);
}

static int load_filter(const struct buffer *code, struct error *err)
{
    struct sock_fprog program = {.len = (unsigned short)(code->length / sizeof(struct sock_filter)),
                                 .filter = (struct sock_filter *)code->data};
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) < 0)
        return error_errno(err,
                           "loading the seccomp filter, for which the kernel needs CONFIG_SECCOMP_FILTER");
    return 0;
}

static void mend_statx(struct strings *variables)
{
    struct statx status;
    if (statx(AT_FDCWD, "/", AT_NO_AUTOMOUNT, 0, &status) < 0 && errno == EINVAL)
        strings_set_variable(variables, "LD_PRELOAD", ROOTFS_AUTOMOUNT_LIBRARY);
}

/* With no container, init itself must collect orphans, and end them if the keeper is killed. */
static int stand_in_for_namespace(struct error *err)
{
    if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || prctl(PR_SET_PDEATHSIG, SIGTERM) < 0)
        return error_errno(err, "becoming a subreaper");
    return 0;
}

static int set_up(struct init *init, struct message *request, struct error *err)
{
    const struct init_setup *setup = BODY(request, init_order_setup);
    init->contained = setup->contained;
    strings_copy(&init->variables, &setup->variables);
    if (!init->contained)
        return stand_in_for_namespace(err);
    if (getpid() != 1)
        return error_set(err, "the container has no process namespace of its own; reinstall bubblewrap");
    if (take_identity(setup->uid, setup->gid, err) < 0 || refuse_capabilities(err) < 0)
        return -1;
    mend_statx(&init->variables);
    if (request->fd_count)
        init->docker.store = fd_take(&request->fds[0]);
    if (docker_listen(init, setup->docker, err) < 0)
        return -1;
    /* Not dumpable, so that no command can trace init or open its sockets through /proc. */
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_errno(err, "protecting init");
    return request->payload.length ? load_filter(&request->payload, err) : 0;
}

static void forward_signal(const struct init *init, int id, int signal)
{
    for (size_t i = 0; i < ARRAY_LENGTH(init->commands); i++) {
        const struct running_command *command = &init->commands[i];
        /* Just after the fork, it has no group of its own yet. */
        if (command->pid > 0 && command->id == id && kill(-command->pid, signal) < 0)
            kill(command->pid, signal);
    }
}

static bool serve_request(struct init *init)
{
    struct error err;
    AUTO_MESSAGE struct message request = {0};
    if (message_receive(CALLER, &init_orders, -1, &request, &err) < 0)
        return false;
    const struct init_signal *signal = BODY_IF(&request, init_order_signal);
    if (signal) {
        forward_signal(init, signal->id, signal->signal);
        return true;
    }

    AUTO_MESSAGE struct message done = message_reply_to(request.kind);
    int result = 0;
    if (request.kind == &init_order_setup)
        result = set_up(init, &request, &err);
    else if (request.kind == &init_order_limit)
        init->limits = *BODY(&request, init_order_limit);
    else if (request.kind == &init_order_spawn)
        result = init_spawn(init, &request, &done, &err);
    else
        return false;
    message_answer(CALLER, &request, result, message_again(&done), &err);
    return result == 0 || request.kind != &init_order_setup;
}

static void note_end(struct running_command *command, int status)
{

    message_send(CALLER, MESSAGE(init_report_ended, command->id, process_exit_code(status)),
                 &(struct error){0});
    command->pid = 0;
}

static void report_wanted(struct init *init, struct powers wanted)
{
    int64_t *last = &init->last_wanted[wanted.docker];
    if (*last && clock_steady_ms() - *last < WANTED_REST_MS)
        return;
    *last = clock_steady_ms();
    message_send(CALLER, MESSAGE_OF(init_report_wanted, &wanted), &(struct error){0});
}

/* Returns false when init is to end. */
static bool serve_signal(struct init *init, int signals)
{
    struct signalfd_siginfo signal;
    if (read(signals, &signal, sizeof signal) < 0)
        return true;
    if (signal.ssi_signo == SIGTERM)
        return init->contained;
    if (signal.ssi_signo == INIT_WANTS_SUDO)
        report_wanted(init, (struct powers){.sudo = true});
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (pid == init->docker.engine)
            docker_hear_end(init);
        for (size_t i = 0; i < ARRAY_LENGTH(init->commands); i++)
            if (init->commands[i].pid == pid)
                note_end(&init->commands[i], status);
    }
    return true;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(int argc, char **argv, struct error *err);
    } programs[] = {
        {"sudo", sudo_main}, {"as-root", sudo_main}, {"weir-mcp", mcp_main}, {"weir-ssh", ssh_main}};
    for (size_t i = 0; argc > 0 && i < ARRAY_LENGTH(programs); i++) {
        if (!str_equal(path_base(argv[0]), programs[i].name))
            continue;
        struct error err;
        int status = programs[i].run(argc, argv, &err);
        if (status < 0)
            say("%s", err.message);
        return status != 0;
    }
    if (argc > 1 && str_equal(argv[0], GVISOR_STARTER)) {
        struct error err;
        gvisor_start(argv + 1, &err);
        say("%s", err.message);
        return 1;
    }
    if (argc > 0 && str_equal(argv[0], GUEST_BOOT)) {
        struct error err;
        boot_main(&err);
        say("%s", err.message);
        return 1;
    }
    if (argc > 1 && str_equal(argv[1], "--stream")) {
        struct error err;
        struct process bridge;
        AUTO_FD int socket = bridge_start(STDIN_FILENO, STDOUT_FILENO, &bridge, &err);
        if (socket < 0 || dup2(socket, CALLER) < 0 || dup2(socket, STDOUT_FILENO) < 0)
            return 1;
    }

    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    sigaddset(&wanted, SIGTERM);
    sigaddset(&wanted, INIT_WANTS_SUDO);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    AUTO_FD int signals = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);

    struct init init = {.docker = {.listener = -1, .store = -1}};
    for (bool going = signals >= 0; going;) {
        struct pollfd waits[] = {
            {CALLER, POLLIN}, {signals, POLLIN}, {init.docker.engine ? -1 : init.docker.listener, POLLIN}};
        if (poll(waits, ARRAY_LENGTH(waits), -1) < 0 && errno != EINTR)
            break;
        if (waits[2].revents && !docker_serve(&init))
            report_wanted(&init, (struct powers){.docker = true});
        going = (!waits[1].revents || serve_signal(&init, signals)) &&
                (!waits[0].revents || serve_request(&init));
    }
    if (getpid() != 1)
        family_end();
    strings_release(&init.variables);
    return 0;
}
