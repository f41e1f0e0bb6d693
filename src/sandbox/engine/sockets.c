/* Sockets of the session's network, for the processes in dockerd's. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "engine.h"

#define NAME "sockets"

enum { WAIT_MS = 10 * 1000 };

pid_t fork_bound(void)
{
    pid_t parent = getpid(), child = fork();
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
        _exit(1);
    return child;
}

/* The request is one byte: the type. */
static void answer(int client)
{
    uint8_t type;
    if (fd_wait(client, POLLIN, WAIT_MS) <= 0 || read(client, &type, 1) != 1)
        return;
    AUTO_FD int made = socket(AF_INET, type | SOCK_CLOEXEC, 0);
    socket_send(client, (struct bytes){&type, 1}, &made, made >= 0);
}

int sockets_serve(struct error *err)
{
    AUTO_FD int folder = dir_open(AT_FDCWD, ENGINE_RUNTIME, err);
    AUTO_FD int listener = folder < 0 ? -1 : socket_listen_at(folder, NAME, err);
    if (listener < 0)
        return -1;
    pid_t child = fork_bound();
    if (child != 0)
        return child < 0 ? error_errno(err, "cannot start a process") : 0;
    close(HELPER_FD);
    while (fd_wait(listener, POLLIN, -1) > 0) {
        AUTO_FD int client = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (client >= 0)
            answer(client);
    }
    _exit(1);
}

int session_socket(int type)
{
    struct error err;
    uint8_t byte = (uint8_t)type;
    int fds[SOCKET_MAX_FDS];
    size_t count = 0;
    AUTO_FD int folder = dir_open(AT_FDCWD, ENGINE_RUNTIME, &err);
    int64_t deadline = clock_steady_ms() + WAIT_MS;
    AUTO_FD int server = -1;
    /* A burst can fill the backlog. */
    while ((server = socket_connect_at(folder, NAME, &err)) < 0 && err.code == EAGAIN &&
           clock_ms_until(deadline))
        poll(NULL, 0, 1);
    if (server >= 0 && write(server, &byte, 1) == 1 && fd_wait(server, POLLIN, WAIT_MS) > 0)
        socket_receive(server, &byte, 1, fds, &count);
    return count ? fds[0] : -1;
}
