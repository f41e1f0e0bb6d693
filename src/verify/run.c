/* The host's side of a verification, while the probe makes its trials. */
#include "weir/verify/plan.h"

#include <poll.h>
#include <sys/socket.h>

enum { TOKEN_WAIT_MS = 2000, READ_BYTES = 4096 };

/* Anyone may knock at a listener, so only the token counts. */
static void hear(const struct verify_plan *plan, const struct watchpoint *watchpoint)
{
    AUTO_FD int accepted = watchpoint->accepts ? accept4(watchpoint->listener, NULL, NULL, SOCK_CLOEXEC) : -1;
    if (watchpoint->accepts && (accepted < 0 || fd_wait(accepted, POLLIN, TOKEN_WAIT_MS) <= 0))
        return;
    char heard[READ_BYTES] = {0};
    if (recv(accepted >= 0 ? accepted : watchpoint->listener, heard, sizeof heard - 1, MSG_DONTWAIT) > 0 &&
        str_equal(heard, plan->token))
        check_fail(&plan->checks->items[watchpoint->check], "a listener at %s was reached",
                   watchpoint->address);
}

/* Serves the listeners until the probe has said all. */
static int collect(const struct verify_plan *plan, const struct probe_pipes *pipes, struct buffer *output,
                   struct error *err)
{
    size_t count = plan->watchpoint_count;
    AUTO_FREE struct pollfd *fds = mem_zeroed(count + 1, sizeof *fds);
    for (size_t i = 0; i <= count; i++)
        fds[i] = (struct pollfd){.fd = i < count ? plan->watchpoints[i].listener : pipes->output,
                                 .events = POLLIN};

    int64_t deadline = clock_steady_ms() + (plan->powers.docker ? PROBE_DOCKER_TIMEOUT_MS : PROBE_TIMEOUT_MS);
    while (clock_ms_until(deadline) > 0) {
        if (poll(fds, count + 1, clock_ms_until(deadline)) < 0)
            return error_errno(err, "waiting for the probe");
        for (size_t i = 0; i < count; i++)
            if (fds[i].revents)
                hear(plan, &plan->watchpoints[i]);
        if (fds[count].revents && !probe_read(pipes, output))
            return 0;
    }
    return error_set(err, "the probe did not finish");
}

int verify_plan_run(const struct verify_plan *plan, struct probe_pipes *pipes, struct error *err)
{
    AUTO_BUFFER struct buffer output = {0};
    AUTO_STRINGS struct strings findings = {0};
    if (probe_send(pipes, plan->request, err) < 0 || collect(plan, pipes, &output, err) < 0 ||
        probe_findings(plan->request, buffer_bytes(&output), &findings, err) < 0)
        return -1;
    for (size_t i = 0; i < findings.count; i++) {
        const struct watchpoint *watchpoint = &plan->watchpoints[i];
        struct check *check = &plan->checks->items[watchpoint->check];
        if (*findings.items[i])
            check_fail(check, "%s", findings.items[i]);
        if (watchpoint->forbidden_file && path_exists(AT_FDCWD, watchpoint->forbidden_file))
            check_fail(check, "%s was written on the host", watchpoint->forbidden_file);
    }
    return 0;
}
