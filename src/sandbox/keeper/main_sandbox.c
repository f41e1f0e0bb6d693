/* weir-sandbox: the keeper. It serves its caller until that has gone or init has, and then ends every
 * process of the session. It reads nothing that the agent wrote. */
#include <errno.h>
#include <malloc.h>
#include <nftables/libnftables.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../net/factory.h"
#include "../process/family.h"
#include "../process/filter.h"
#include "../process/freezer.h"
#include "../process/namespaces.h"
#include "../rootfs/plan.h"
#include "keeper.h"
#include "weir/sys/ids.h"

enum { SETTLED_MS = 50 };

static int open_container(struct keeper *keeper, const struct keeper_opening *opening, struct message *done,
                          struct error *err)
{
    keeper->runtime = runtime_of(opening->runtime);
    if (!(keeper->runtime->can & CAN_ISOLATE))
        return 0;

    int factory[2];
    if (factory_pair(factory, err) < 0)
        return -1;
    keeper->factory = factory[0];
    done->fds[done->fd_count++] = factory[1];

    if ((opening->other_ids ? ids_enter : namespaces_enter)(CLONE_NEWNET | CLONE_NEWNS, err) < 0 ||
        netns_prepare(done, err) < 0)
        return -1;
    keeper->firewall = firewall_install(err);
    if (!keeper->firewall)
        return -1;
    keeper->filter = filter_compile(false, err);
    if (keeper->filter < 0)
        return -1;
    return rootfs_begin(&keeper->rootfs, opening, err);
}

static int launch(struct keeper *keeper, struct message *request, struct message *done, struct error *err)
{
    AUTO(sandbox_plan_release) struct sandbox_plan plan = {0};
    if (plan_take(BODY(request, keeper_launch), buffer_bytes(&request->payload), &plan, err) < 0)
        return -1;
    return keeper_start_init(keeper, &plan, done, err);
}

static int pause_all(struct keeper *keeper, struct keeper_paused *out, struct error *err)
{
    if (!keeper->freezer)
        keeper->freezer = keeper->runtime->pause(&keeper->escaped, err);
    out->escaped = keeper->escaped;
    return keeper->freezer ? 0 : -1;
}

static int answer(struct keeper *keeper, struct message *request, struct message *done, struct error *err)
{
    if (request->kind == &keeper_open)
        return open_container(keeper, BODY(request, keeper_open), done, err);
    if (!keeper->runtime)
        return error_set(err, "the sandbox is not open yet");
    if (request->kind == &keeper_launch)
        return launch(keeper, request, done, err);
    if (request->kind == &keeper_pause)
        return pause_all(keeper, BODY(done, keeper_pause_reply), err);
    if (request->kind == &keeper_terminal)
        return keeper_open_terminal(*BODY(request, keeper_terminal), done, err);
    if (request->kind != &keeper_resume)
        return error_set(err, "the sandbox got a request that it does not know; reinstall weir");
    keeper->runtime->resume(TAKE(keeper->freezer));
    return 0;
}

/* Returns false when the session is to end. */
static bool serve_caller(struct keeper *keeper)
{
    struct error err;
    AUTO_MESSAGE struct message request = {0};
    if (message_receive(HELPER_FD, &keeper_orders, -1, &request, &err) < 0)
        return false;
    if (request.kind == &keeper_close) {
        keeper->closing_call = request.call;
        return false;
    }
    if (request.kind == &keeper_wake) {
        if (!keeper->freezer)
            family_signal(SIGCONT);
        return true;
    }

    AUTO_MESSAGE struct message done = message_reply_to(request.kind);
    int result = answer(keeper, &request, &done, &err);
    message_answer(HELPER_FD, &request, result, message_again(&done), &err);
    /* Nothing may be started in a sandbox that is half made. */
    return result == 0 || (request.kind != &keeper_open && request.kind != &keeper_launch);
}

/* Returns false when init has ended, or this process was told to. */
static bool serve_signal(const struct keeper *keeper, int signals)
{
    struct signalfd_siginfo signal;
    if (read(signals, &signal, sizeof signal) < 0 || signal.ssi_signo != SIGCHLD)
        return false;
    int status;
    for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG | __WNOTHREAD)) > 0;)
        if (ended == keeper->child.pid && !WIFSTOPPED(status))
            return false;
    return true;
}

static void serve(struct keeper *keeper, int signals)
{
    for (bool going = true; going;) {
        struct pollfd waits[] = {{HELPER_FD, POLLIN}, {signals, POLLIN}, {keeper->factory, POLLIN}};
        int ready = poll(waits, ARRAY_LENGTH(waits), keeper->firewall && keeper->child.pid ? SETTLED_MS : -1);
        if (ready < 0 && errno != EINTR)
            return;
        if (ready == 0) {
            nft_ctx_free(TAKE(keeper->firewall)); /* the rules stay, and 700 KB go */
            malloc_trim(0);
        }
        if (waits[2].revents && !factory_serve(keeper->factory))
            fd_close(&keeper->factory);
        going = (!waits[0].revents || serve_caller(keeper)) &&
                (!waits[1].revents || serve_signal(keeper, signals));
    }
}

int main(void)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    sigaddset(&wanted, SIGTERM);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    int signals = signalfd(-1, &wanted, SFD_CLOEXEC);
    if (signals < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || fcntl(HELPER_FD, F_SETFD, FD_CLOEXEC) < 0) {
        say("weir-sandbox is started by weir, and not by hand");
        return 2;
    }
    struct keeper keeper = {.filter = -1, .factory = -1, .complaints = -1};
    serve(&keeper, signals);

    if (keeper.runtime)
        keeper.runtime->stop(keeper.freezer);
    if (keeper.cgroup)
        rmdir(keeper.cgroup);
    /* Sent though nobody may have asked: it says that every process has ended. */
    message_send(HELPER_FD, for_call(MESSAGE(keeper_close_reply), keeper.closing_call ?: -1),
                 &(struct error){0});
    _exit(0);
}
