/* [limits]: saying how each is kept, and keeping the one on time. */
#include "state.h"

static const char *const enforcer_names[] = {
    [SANDBOX_NOT_ENFORCED] = "nothing", [SANDBOX_BY_RLIMIT] = "rlimit", [SANDBOX_BY_CGROUP] = "cgroup"};

static void on_deadline(UNUSED evutil_socket_t fd, UNUSED short what, void *argument)
{
    struct session *session = argument;
    session_log(session, MESSAGE(event_time_limit));
    session_tell(session, "%s has used up its time ([limits] time) and is stopping; its work is kept",
                 session->record.name);
    session_stop(session);
}

static void tell_weak_limits(struct session *session)
{
    const struct container *container = session->container;
    const char *why = "this user has no cgroup v2 to keep it";
    if (container->enforcers.memory == SANDBOX_BY_RLIMIT)
        session_tell(session, "[limits] memory holds for each process, and not for their sum: %s", why);
    if (container->plan.memory_bytes && container->enforcers.memory == SANDBOX_NOT_ENFORCED)
        session_tell(session, "[limits] memory is not in force: %s", why);
    if (container->plan.processes && container->enforcers.processes == SANDBOX_NOT_ENFORCED)
        session_tell(session, "[limits] processes is not in force: %s", why);
}

int container_apply_limits(struct session *session, struct error *err)
{
    struct container *container = session->container;
    uint64_t seconds = session->config->limits.time;
    if (!container->plan.memory_bytes && !container->plan.processes && !seconds)
        return 0;
    if (seconds) {
        container->deadline = evtimer_new(session->loop, on_deadline, session);
        if (!container->deadline || event_add(container->deadline, &(struct timeval){(time_t)seconds, 0}) < 0)
            return error_set(err, "cannot start the clock for [limits] time");
    }
    tell_weak_limits(session);

    const struct sandbox_plan *plan = &container->plan;
    const struct limits_event event = {
        plan->memory_bytes, plan->processes, seconds,
        plan->memory_bytes ? enforcer_names[container->enforcers.memory] : NULL,
        plan->processes ? enforcer_names[container->enforcers.processes] : NULL};
    return session_log(session, MESSAGE_OF(event_limits, &event)) < 0
               ? error_set(err, "cannot log the session's limits")
               : 0;
}
