/* The quick part of `weir verify`: before anything runs inside, the probe checks that the container is what
 * its plan says. It needs no marker and no listener, so it costs one short process. */
#include "../container/container.h"
#include "guard.h"
#include "weir/verify/probe.h"

/* `weir verify`'s own session, whose command makes these trials and more, and reports each. */
static bool runs_the_probe(const struct session *session)
{
    return session->command.count == 1 && str_equal(session->command.items[0], PROBE_PATH);
}

void checks_prepare(struct session *session)
{
    AUTO_FREE char *probe = helper_path("probe");
    container_mount(session, SANDBOX_READ_ONLY, probe, PROBE_PATH);
    if (runs_the_probe(session))
        session->record.set_up = true;
}

static void ask_if_different(struct doc *request, const char *path)
{
    AUTO_FREE char *identity = probe_identity(path);
    probe_ask(request, (struct trial){TRIAL_DIFFERENT, path, identity});
}

static struct doc *quick_trials(const struct session *session)
{
    const struct sandbox_plan *plan = container_plan(session);
    struct doc *request = doc_array();
    probe_ask(request, (struct trial){TRIAL_NO_CAPABILITIES});
    probe_ask(request, (struct trial){TRIAL_NO_NEW_PRIVILEGES});
    probe_ask(request, (struct trial){TRIAL_FILTERED});
    probe_ask(request, (struct trial){TRIAL_ONLY_LOOPBACK});
    if (session->runtime->can & CAN_FILTER && !plan->nested_namespaces)
        probe_ask(request, (struct trial){TRIAL_NO_NAMESPACES});
    if (session_has_root(session))
        probe_ask(request, (struct trial){TRIAL_POWERLESS, .as = AS_ROOT});
    if (plan->root_mounts || plan->devices.count)
        probe_ask(request, (struct trial){TRIAL_READ_ONLY, "/sys"});
    if (!plan->image_root && !plan->powers.sudo) {
        probe_ask(request, (struct trial){TRIAL_READ_ONLY, "/"});
        probe_ask(request, (struct trial){TRIAL_READ_ONLY, "/usr"});
    }

    AUTO_FREE char *home = sandbox_home();
    ask_if_different(request, home);
    ask_if_different(request, session->record.project.root);
    ask_if_different(request, "/proc/self/ns/net");
    ask_if_different(request, "/proc/self/ns/pid");

    /* The file is recognised by its device and inode, because the agent could make a file of that name in its
     * own home. */
    AUTO_FREE char *record = path_join(session->record.dir, "lock");
    ask_if_different(request, record);
    return request;
}

struct probing {
    struct event_base *loop;
    struct probe_pipes pipes;
    struct buffer output;
    struct awaited started;
    struct inside_command *command; /* until it has ended */
    bool read, late;
};

static void on_probe_started(void *owner, UNUSED int master, const struct error *failure)
{
    struct probing *probing = owner;
    awaited_done(&probing->started, NULL, failure);
    if (failure)
        probing->command = NULL;
}

static void on_probe_exited(void *owner, UNUSED int status)
{
    ((struct probing *)owner)->command = NULL;
}

static void on_probe_output(UNUSED evutil_socket_t fd, short what, void *owner)
{
    struct probing *probing = owner;
    probing->late = what & EV_TIMEOUT;
    probing->read = !probing->late && !probe_read(&probing->pipes, &probing->output);
    if (probing->read)
        event_del(event_base_get_running_event(probing->loop));
}

static int hear_probe(struct session *session, struct probing *probing, const struct doc *request,
                      struct error *err)
{
    if (probe_send(&probing->pipes, request, err) < 0)
        return -1;
    struct event *output =
        event_new(session->loop, probing->pipes.output, EV_READ | EV_PERSIST, on_probe_output, probing);
    timer_start(output, PROBE_TIMEOUT_MS);
    while (!session->over && !probing->late && !(probing->read && probing->started.done))
        event_base_loop(session->loop, EVLOOP_ONCE);
    event_free(output);
    if (probing->started.failed)
        *err = probing->started.failure;
    return probing->started.failed ? -1 : 0;
}

static int run_probe(struct session *session, const struct doc *request, struct strings *findings,
                     struct error *err)
{
    static const struct inside_handlers handlers = {on_probe_started, on_probe_exited};
    struct probing probing = {session->loop};
    int result = probe_pipes_open(&probing.pipes, err);
    const struct sandbox_command command = {
        .argv = (char *const[]){PROBE_PATH, NULL},
        .directory = "/",
        .stdio = {probing.pipes.theirs[0], probing.pipes.theirs[1], -1},
    };
    if (result < 0 || !(probing.command = container_spawn(session, &command, &handlers, &probing, err)) ||
        hear_probe(session, &probing, request, err) < 0)
        result = -1;
    else
        result = probe_findings(request, buffer_bytes(&probing.output), findings, err);
    if (probing.command)
        container_forget(probing.command);
    probe_pipes_close(&probing.pipes);
    buffer_release(&probing.output);
    return result;
}

int checks_run(struct session *session, struct error *err)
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

    return session_log(session, MESSAGE(event_verify, findings.count)) < 0
               ? error_set(err, "the audit log cannot be written")
               : 0;
}
