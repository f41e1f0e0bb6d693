#include "../container/container.h"
#include "../network/network.h"
#include "guard.h"

#include <stdlib.h>

/* A client whose request came while a freeze was under way. */
struct waiter {
    struct caller caller;
    bool thaws;
};

struct freeze {
    char *reason;
    const char *by;
    unsigned steps_left; /* of two: the network and the processes */
    bool paused;         /* it has asked the container to */
    struct waiter *waiters;
    size_t waiter_count;
};

static void serve(struct session *session, struct waiter waiter);

bool freeze_is_under_way(const struct session *session)
{
    return session->freeze && session->freeze->steps_left;
}

static void finish_step(struct session *session)
{
    struct freeze *freeze = session->freeze;
    if (--freeze->steps_left)
        return;
    if (!session->over)
        session_log(session, MESSAGE(event_freeze, freeze->reason, freeze->by));
    session_changed(session);
    session_follow_up(session);

    AUTO_FREE struct waiter *waiters = TAKE(freeze->waiters);
    size_t count = freeze->waiter_count;
    freeze->waiter_count = 0;
    for (size_t i = 0; i < count; i++)
        serve(session, waiters[i]);
}

static void on_paused(struct session *session, UNUSED void *owner, const struct error *failure)
{
    if (failure)
        session_fail(session, failure);
    finish_step(session);
}

void freeze_session(struct session *session, const char *reason, const char *by)
{
    if (session->frozen || session->over)
        return;
    struct freeze *freeze = session->freeze = session->freeze ?: NEW(struct freeze);
    session->frozen = true;
    str_replace(&freeze->reason, reason);
    freeze->by = by;
    freeze->paused = session->phase == PHASE_RUNNING;
    freeze->steps_left = freeze->paused ? 2 : 1;
    if (!freeze->paused) {
        finish_step(session);
        return;
    }
    network_cut(session, reason, finish_step);
    container_pause(session, on_paused, NULL);
    session_wake_helpers();
}

static int thaw(struct session *session, struct error *err)
{
    if (!session->frozen)
        return 0;
    if (session_log(session, MESSAGE(event_thaw, .by = "user")) < 0)
        return error_set(err,
                         "%s stays frozen, as its log cannot be written; free some disk space, or stop it",
                         session->record.name);
    session->frozen = false;
    if (session->freeze->paused)
        container_resume(session);
    network_restore(session);
    session_changed(session);
    return 0;
}

static void serve(struct session *session, struct waiter waiter)
{
    struct error err;
    if (!waiter.thaws)
        freeze_session(session, "frozen by the user", "user");
    if (freeze_is_under_way(session)) {
        *ARRAY_PUSH(session->freeze->waiters, session->freeze->waiter_count) = waiter;
        return;
    }
    int result = session->over  ? error_set(&err, "%s could not be %s, and is ending", session->record.name,
                                           waiter.thaws ? "thawed" : "frozen")
                 : waiter.thaws ? thaw(session, &err)
                                : 0;
    peer_answer(session, waiter.caller,
                waiter.thaws ? MESSAGE(control_thaw_reply) : MESSAGE(control_freeze_reply),
                result < 0 ? &err : NULL);
}

int freeze_on_freeze(struct session *session, struct request *request, UNUSED struct error *err)
{
    serve(session, (struct waiter){request->caller});
    return REPLY_LATER;
}

int freeze_on_thaw(struct session *session, struct request *request, UNUSED struct error *err)
{
    serve(session, (struct waiter){request->caller, .thaws = true});
    return REPLY_LATER;
}

void freeze_describe(const struct session *session, struct live_status *status)
{
    if (session->frozen)
        status->freeze.frozen_because = str_copy(session->freeze->reason);
}

void freeze_release(struct session *session)
{
    if (session->freeze)
        free(session->freeze->reason);
    free(TAKE(session->freeze));
}
