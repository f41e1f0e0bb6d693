/* weir-supervisor: one for each session. A client starts it, and sends "start" on HELPER_FD. */
#include "life.h"

#include <signal.h>
#include <unistd.h>

enum { START_TIMEOUT_MS = 60 * 1000 };

int main(void)
{
    /* The client waits for this first process, so the supervisor is nobody's child to reap. */
    pid_t child = fork();
    if (child != 0)
        _exit(child < 0);

    signal(SIGPIPE, SIG_IGN);
    struct error err;
    AUTO_MESSAGE struct message start = {0};
    if (fcntl(HELPER_FD, F_SETFD, FD_CLOEXEC) < 0 ||
        message_receive(HELPER_FD, &control_requests, START_TIMEOUT_MS, &start, &err) < 0 ||
        start.kind != &control_start) {
        say("this helper is started by `weir run`");
        return 1;
    }
    life_run(HELPER_FD, &start);
    return 0;
}
