/* Docker's socket. Its first client starts the engine, which takes the socket over; or, in a session that has
 * no engine, each client is told how to ask for one. */
#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Before glibc 2.36, this has to follow <sys/mount.h>. */
#include <linux/mount.h>

#include "../rootfs/rootfs.h"
#include "init.h"
#include "weir/base/doc.h"
#include "weir/sys.h"

enum { STORE_FD = HELPER_FD + 1, REQUEST_WAIT_MS = 200, REQUEST_BYTES = 16 << 10, REFUSALS_A_TURN = 8 };

int docker_listen(struct init *init, enum docker_socket kind, struct error *err)
{
    init->docker.kind = kind;
    if (kind == DOCKER_NO_SOCKET)
        return 0;
    AUTO_FD int folder = dir_open(AT_FDCWD, "/run", err);
    /* The user's file may have let in a socket of the host's. */
    if (kind == DOCKER_EXPLAINS && path_exists(AT_FDCWD, SANDBOX_DOCKER_SOCKET))
        return 0;
    init->docker.listener = socket_listen_at(folder, path_base(SANDBOX_DOCKER_SOCKET), err);
    if (init->docker.listener < 0)
        return kind == DOCKER_EXPLAINS ? 0 : -1;
    /* A container that is given the socket may run as any account. */
    return chmod(SANDBOX_DOCKER_SOCKET, 0666) < 0 ? error_errno(err, "opening up Docker's socket") : 0;
}

static void refuse_clients(const struct init *init, const char *message)
{
    AUTO_DOC struct doc *body = doc_object();
    AUTO_BUFFER struct buffer json = {0};
    doc_set_string(body, "message", message);
    doc_write(body, DOC_ONE_LINE, &json);
    AUTO_FREE char *reply =
        str_format("HTTP/1.1 503 Service Unavailable\r\nContent-Type: application/json\r\nConnection: "
                   "close\r\nContent-Length: %zu\r\n\r\n%s",
                   json.length, buffer_text(&json));
    for (int i = 0; i < REFUSALS_A_TURN; i++) {
        AUTO_FD int client = accept4(init->docker.listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        char request[REQUEST_BYTES];
        if (client < 0)
            return;
        if (fd_wait(client, POLLIN, REQUEST_WAIT_MS) > 0 && read(client, request, sizeof request) > 0)
            send(client, reply, strlen(reply), MSG_NOSIGNAL);
    }
}

/* On an image, the host's system is lent to the engine alone.
 */
static int lay_host_over_image(struct error *err)
{
    static const char *const folders[] = ROOTFS_ENGINE_SYSTEM;
    for (size_t i = 0; i < ARRAY_LENGTH(folders); i++) {
        AUTO_FREE char *source = str_format(ROOTFS_LENT "/system%s", folders[i]);
        if (path_exists(AT_FDCWD, source) && ((mkdir(folders[i], 0755) < 0 && errno != EEXIST) ||
                                              mount(source, folders[i], NULL, MS_BIND | MS_REC, NULL) < 0))
            return error_errno(err, "lending the engine the host's %s", folders[i]);
    }
    return 0;
}

static int become_engine(const struct init *init, struct error *err)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    if (setsid() < 0 || fcntl(HELPER_FD, F_SETFD, 0) < 0 || init_apply_limits(init, err) < 0 ||
        sandbox_become(0, 0, NULL, 0, err) < 0)
        return -1;
    if (unshare(CLONE_NEWNS) < 0)
        return error_errno(err, "making the engine's mount namespace");
    /* bubblewrap has locked its mount's flags, which BuildKit cannot work under. This can be attached only
     * once. */
    syscall(SYS_move_mount, STORE_FD, "", AT_FDCWD, ROOTFS_DOCKER, MOVE_MOUNT_F_EMPTY_PATH);
    if (lay_host_over_image(err) < 0)
        return -1;
    execve(ROOTFS_ENGINE, (char *[]){"weir-engine", NULL}, init->variables.items);
    return error_errno(err, "starting " ROOTFS_ENGINE);
}

bool docker_serve(struct init *init)
{
    if (init->docker.kind == DOCKER_EXPLAINS) {
        AUTO_FREE char *message = str_format(
            "weir: this session has no Docker engine. The user has been alerted, and can give it one with "
            "`weir resume %s --docker`, which restarts the session; tell them why you need it",
            strings_variable(&init->variables, "WEIR_SESSION") ?: "NAME");
        refuse_clients(init, message);
        return false;
    }
    struct error err;
    struct process engine;
    AUTO_FD int log =
        open(ROOTFS_DOCKER "/log", O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_NONBLOCK | O_CLOEXEC, 0644);
    if (process_fork((int[]){-1, log, log, init->docker.listener, init->docker.store}, 5, &engine, &err) <
        0) {
        refuse_clients(init, err.message);
        return true;
    }
    if (engine.pid == 0) {
        become_engine(init, &err);
        say("%s", err.message);
        _exit(1);
    }
    fd_close(&engine.pidfd);
    fd_close(&init->docker.store);
    init->docker.engine = engine.pid;
    return true;
}

void docker_hear_end(struct init *init)
{
    init->docker.engine = 0;
    fd_set_nonblocking(init->docker.listener, true);
    refuse_clients(init, "weir: the session's Docker engine has ended; " ROOTFS_DOCKER "/log says why");
}
