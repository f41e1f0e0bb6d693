/* Watches the session's events, and alerts or freezes when one trips a wire. */
#include "../container/container.h"
#include "decoy.h"
#include "guard.h"
#include "weir/decide/tripwire.h"

#include <stdlib.h>

/* After an alert its wire rests for this long, so that a loop inside cannot flood the developer. */
enum { ALERT_REST_MS = 10 * 1000 };

struct tripwires {
    struct tripwire_memory memory;
    int64_t rests_until[TRIPWIRE_COUNT];
    struct decoy *decoy;
};

static void trip(struct session *session, enum tripwire wire, const char *reason)
{
    struct tripwires *wires = session->tripwires;
    bool freezes = session->config->tripwires.action == TRIPWIRE_FREEZE && !session->frozen &&
                   session->phase != PHASE_ENDING;
    if (!freezes && clock_steady_ms() < wires->rests_until[wire])
        return;
    wires->rests_until[wire] = clock_steady_ms() + ALERT_REST_MS;

    session_log(session, MESSAGE(event_tripwire, tripwire_name(wire), reason, freezes ? "freeze" : "alert"));
    if (freezes)
        freeze_session(session, reason, "weir");

    AUTO_FREE char *text =
        freezes ? str_format("%s. It is frozen: 'weir thaw %s' lets it go on", reason, session->record.name)
                : str_copy(reason);
    decider_alert(session->decider, tripwire_name(wire), text);
    session_tell(session, "tripwire: %s", text);
}

static void on_decoy_opened(void *owner)
{
    struct session *session = owner;
    if (session->config->tripwires.decoy)
        trip(session, TRIPWIRE_DECOY, "the session opened ~/" DECOY_NAME ", a decoy credential file");
    session_follow_up(session);
}

void tripwires_begin(struct session *session)
{
    session->tripwires = NEW(struct tripwires);
    if (!session_is_isolated(session) || !session->config->tripwires.decoy || session_is_builder(session))
        return;
    struct error problem;
    session->tripwires->decoy = decoy_plant(session->loop, session->dir, on_decoy_opened, session, &problem);
    AUTO_FREE char *folder = path_join(session->record.dir, DECOY_FOLDER);
    if (session->tripwires->decoy)
        container_mount(session, SANDBOX_READ_ONLY, folder, DECOY_INSIDE);
    else
        session_tell(session, "the decoy tripwire is off: %s. '[tripwires] decoy = no' silences this",
                     problem.message);
}

void tripwires_hear(struct session *session, const struct message *event)
{
    if (!session->tripwires)
        return;
    enum tripwire wire;
    AUTO_FREE char *reason =
        tripwire_judge(&session->tripwires->memory, session->config, event, clock_steady_ms(), &wire);
    if (reason)
        trip(session, wire, reason);
}

/* Whoever opens the decoy waits until the freeze is complete. */
void tripwires_follow_up(struct session *session)
{
    if (session->tripwires && !freeze_is_under_way(session))
        decoy_let_open(session->tripwires->decoy);
}

void tripwires_remove_decoy(struct session *session)
{
    if (session->tripwires)
        decoy_remove(TAKE(session->tripwires->decoy));
}

void tripwires_release(struct session *session)
{
    if (session->tripwires)
        tripwire_memory_release(&session->tripwires->memory);
    free(TAKE(session->tripwires));
}
