/* The life of a deputy. It does the part of a start that needs the user's files, variables and secrets, and
 * leaves the rest to the supervisor there. */
#include "life.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/agent.h"
#include "attention/attention.h"
#include "command/command.h"
#include "deputy/deputy.h"
#include "rules/rules.h"
#include "work/work.h"

static void spread_events(struct session *session)
{
    for (struct message event; session_take_event(session, &event); message_release(&event)) {
        rules_hear(session, &event);
        attention_hear(session, &event);
        deputy_hear(session, &event);
    }
}

void deputy_life_follow_up(struct session *session)
{
    deputy_follow_up(session, rules_follow_up(session));
    spread_events(session);
    work_follow_up(session);
}

static int start(struct session *session, const struct start_request *request, struct error *err)
{
    if (life_open_doors(session, err) < 0 || deputy_reach(session, err) < 0 ||
        agent_choose(session, err) < 0 || life_begin_work(session, err) < 0 ||
        container_begin(session, err) < 0 || agent_prepare(session, err) < 0 ||
        gates_prepare(session, err) < 0 || agent_furnish(session, err) < 0) {
        err->code = 0;
        return -1;
    }
    if (deputy_launch(session, request, err) == 0)
        return 0;
    if (session->never_ran || !session->failure)
        err->code = 0;
    return -1;
}

/* The gates are opened again only to keep their secrets fresh. The machine still has those of the start, so
 * what is missing here now, such as a variable, does no harm yet. */
static int rejoin(struct session *session, struct error *err)
{
    if (life_open_doors(session, err) < 0 || container_begin(session, err) < 0) {
        peer_send(session, (struct caller){STARTER}, FAILURE(err));
        session->leaves = true;
        return -1;
    }
    deputy_rejoin(session);
    life_announce_start(session);
    session->starter_let_go = true;
    if (life_begin_work(session, err) < 0 || work_await(session, err) < 0)
        session_tell(session, "its work cannot be fetched: %s", err->message);
    deputy_await_rejoin(session);
    session->phase = PHASE_RUNNING;
    requests_serve_waiting(session);
    if (agent_choose(session, err) < 0 || gates_prepare(session, err) < 0)
        session_tell(session, "its gates' secrets are not renewed: %s", err->message);
    return 0;
}

int deputy_life_start(struct session *session, const struct start_request *request, struct error *err)
{
    deputy_begin(session);
    session->never_ran = !session->resumed;
    if (request->rejoins ? rejoin(session, err) < 0 : start(session, request, err) < 0) {
        if (session->stopping && !session->failure)
            error_format_set(err, "the start was interrupted");
        return -1;
    }
    session_progress(session, NULL);
    session->phase = PHASE_RUNNING;
    deputy_life_follow_up(session);
    life_announce_start(session);
    rules_watch_files(session);
    if (chdir("/") < 0)
        session_tell(session, "its folder stays in use");
    return 0;
}

void deputy_life_finish(struct session *session)
{
    AUTO_FREE char *said_there = TAKE(session->exit_summary);
    if (session->record.exit == EXIT_UNKNOWN) {
        session->record.exit = session->failure ? EXIT_WEIR_FAILED : 128 + SIGKILL;
        session->record.interrupted = true;
    }
    session_changed(session);
    session_progress(session, NULL);
    requests_serve_waiting(session);
    command_close_streams(session);
    deputy_ask_for_the_rest(session);
    if (!session->abandoned)
        work_finish(session);
    if (said_there)
        life_add_to_exit_summary(session, said_there);
    deputy_await_the_rest(session);
    spread_events(session);
    if (session->attention)
        attention_finish(session);
    if (!session->abandoned)
        deputy_clear_machine(session);
    life_close_doors(session);
}
