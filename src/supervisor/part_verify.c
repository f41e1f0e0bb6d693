/* The quick part of `weir verify`: before anything runs inside, the probe looks at the container that
 * was really made. It needs no marker and no listener, so it costs one short process. */
#include <poll.h>

#include "runtime.h"
#include "session.h"
#include "weir/verify/probe.h"

/* `weir verify`'s own session, whose command makes these trials and more, and reports each. */
static bool runs_the_probe(const struct session *session)
{
    return session->command.count == 1 && str_equal(session->command.items[0], PROBE_PATH);
}

static int prepare(struct session *session, UNUSED struct error *err)
{
    AUTO_FREE char *probe = helper_path("probe");
    runtime_mount(session, SANDBOX_READ_ONLY, probe, PROBE_PATH);
    if (runs_the_probe(session))
        session->record.set_up = true;
    return 0;
}

static void ask_if_different(struct doc *request, const char *path)
{
    AUTO_FREE char *identity = probe_identity(path);
    probe_ask(request, (struct trial){TRIAL_DIFFERENT, path, identity});
}

static struct doc *quick_trials(const struct session *session)
{
    struct doc *request = doc_array();
    probe_ask(request, (struct trial){TRIAL_NO_CAPABILITIES});
    probe_ask(request, (struct trial){TRIAL_NO_NEW_PRIVILEGES});
    probe_ask(request, (struct trial){TRIAL_FILTERED});
    probe_ask(request, (struct trial){TRIAL_ONLY_LOOPBACK});
    if (!session->record.image) {
        probe_ask(request, (struct trial){TRIAL_READ_ONLY, "/"});
        probe_ask(request, (struct trial){TRIAL_READ_ONLY, "/usr"});
    }

    AUTO_FREE char *home = sandbox_home();
    ask_if_different(request, home);
    ask_if_different(request, session->record.project.root);
    ask_if_different(request, "/proc/self/ns/net");
    ask_if_different(request, "/proc/self/ns/pid");

    /* By identity, because the agent could make a file of that name in its own home. */
    AUTO_FREE char *record = path_join(session->record.dir, "lock");
    ask_if_different(request, record);
    return request;
}

static int run_probe(struct session *session, const struct doc *request, struct strings *findings,
                     struct error *err)
{
    AUTO(probe_pipes_close) struct probe_pipes pipes;
    if (probe_pipes_open(&pipes, err) < 0)
        return -1;
    struct sandbox_command command = {
        .argv = (char *const[]){PROBE_PATH, NULL},
        .directory = "/",
        .stdio = {pipes.theirs[0], pipes.theirs[1], -1},
    };
    struct runtime_process *probe = runtime_spawn(session, &command, NULL, NULL, NULL, err);
    if (!probe)
        return -1;
    runtime_forget(probe);
    if (probe_send(&pipes, request, err) < 0)
        return -1;

    AUTO_BUFFER struct buffer output = {0};
    while (fd_wait(pipes.output, POLLIN, PROBE_TIMEOUT_MS) > 0 && probe_read(&pipes, &output))
        continue;
    return probe_findings(request, buffer_bytes(&output), findings, err);
}

static int ready(struct session *session, struct error *err)
{
    if (runs_the_probe(session))
        return 0;
    AUTO_DOC struct doc *request = quick_trials(session);
    AUTO_STRINGS struct strings findings = {0};
    if (run_probe(session, request, &findings, err) < 0) {
        err->code = 0; /* it is not the user's command that cannot be run */
        return error_wrap(err, "checking the sandbox");
    }
    for (size_t i = 0; i < findings.count; i++)
        if (*findings.items[i])
            return error_set(
                err, "the sandbox does not hold, so nothing was started: %s. 'weir verify' shows more",
                findings.items[i]);

    AUTO_DOC struct doc *event = doc_event("verify");
    doc_set_int(event, "checks", (int64_t)findings.count);
    return session_record(session, event) < 0 ? error_set(err, "the audit log cannot be written") : 0;
}

const struct part part_verify = {
    .rank = PART_VERIFY,
    .sandboxed_only = true,
    .prepare = prepare,
    .ready = ready,
};
