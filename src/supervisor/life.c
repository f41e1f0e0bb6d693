/* A session from its start to its end, and the order in which its features act. Whatever fails, the end saves
 * what there is. */
#include "life.h"

#include "agent/agent.h"
#include "attention/attention.h"
#include "command/command.h"
#include "deputy/deputy.h"
#include "guard/guard.h"
#include "hosted/hosted.h"
#include "network/network.h"
#include "rules/rules.h"
#include "services/services.h"
#include "system/system.h"
#include "terminal/terminal.h"
#include "weir/work.h"
#include "work/work.h"

#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

/* After each handler */

static bool spread_events(struct session *session)
{
    bool any = false;
    for (struct message event; session_take_event(session, &event); message_release(&event)) {
        tripwires_hear(session, &event);
        rules_hear(session, &event);
        gates_hear(session, &event);
        attention_hear(session, &event);
        any = true;
    }
    return any;
}

static void on_follow_up(UNUSED evutil_socket_t fd, UNUSED short what, void *owner)
{
    struct session *session = owner;
    if (session->deputy) {
        deputy_life_follow_up(session);
        return;
    }
    do {
        bool policy_changed = rules_follow_up(session);
        if (policy_changed && session->phase == PHASE_RUNNING) {
            gates_follow_config(session);
            services_follow_config(session);
        }
        network_follow_up(session, policy_changed);
    } while (spread_events(session));
    network_send_grants(session);
    tripwires_follow_up(session);
    work_follow_up(session);
    command_follow_up(session);
}

/* The start */

/* The supervisor must not hold the client's standard error open, nor keep its folder busy. */
static int leave_client(struct session *session, struct error *err)
{
    if ((session->dir = dir_open(AT_FDCWD, session->record.dir, err)) < 0)
        return -1;
    AUTO_FD int diagnostics =
        openat(session->dir, "diagnostics.log", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (diagnostics < 0 || dup2(diagnostics, STDERR_FILENO) < 0)
        return error_errno(err, "cannot write in %s", session->record.dir);
    return 0;
}

int life_begin_work(struct session *session, struct error *err)
{
    struct work_rules agents = {0};
    agent_work_rules(session, &agents);
    int result = work_begin(session, &agents, err);
    RELEASE(work_rules, &agents);
    return result;
}

int life_open_doors(struct session *session, struct error *err)
{
    if (leave_client(session, err) < 0 || peers_listen(session, err) < 0)
        return -1;
    store_announce();
    attention_begin(session);
    return session_log_open(session, err) < 0 ? -1 : rules_begin(session, err);
}

/* Starts the helpers, so that they all work at once. It does not turn the loop. */
static int begin(struct session *session, struct error *err)
{
    if (life_open_doors(session, err) < 0 || agent_choose(session, err) < 0 ||
        life_begin_work(session, err) < 0 || container_begin(session, err) < 0 ||
        terminal_begin(session, err) < 0 || network_begin(session, err) < 0)
        return -1;
    tripwires_begin(session);
    return 0;
}

/* Adds to the container's plan. Of two mounts on one place, or two values of a variable, the later wins. */
static int prepare(struct session *session, struct error *err)
{
    if (work_add_mounts(session, err) < 0)
        return -1;
    if (!session_is_isolated(session))
        return 0;
    if (system_prepare(session, err) < 0 || services_add_mcp(session, err) < 0 ||
        agent_prepare(session, err) < 0 || hosted_prepare(session, err) < 0 ||
        gates_prepare(session, err) < 0 || agent_furnish(session, err) < 0 ||
        work_add_shares(session, err) < 0)
        return -1;
    checks_prepare(session);
    return 0;
}

/* The container is up, and nothing runs in it yet. */
static int make_ready(struct session *session, struct error *err)
{
    if (rules_log_policy(session) < 0)
        return error_set(err, "the policy cannot be written to the log");
    if (work_watch(session, err) < 0 || container_apply_limits(session, err) < 0 ||
        network_start(session, err) < 0 || (session_is_isolated(session) && checks_run(session, err) < 0))
        return -1;
    if (chdir("/") < 0)
        return error_errno(err, "cannot leave the current folder");
    return record_save(&session->record, err);
}

void life_announce_start(struct session *session)
{
    if (session->announced)
        return;
    session->announced = true;
    struct session_report report = status_report(session);
    report.dir = session->record.dir;
    peer_send(session, (struct caller){STARTER}, MESSAGE_OF(session_says_started, &report));
    store_announce();
}

/* Once the client has been told that the command is launching, it no longer gives the start up. A session
 * that was frozen meanwhile counts as started, but its command waits for the thaw. */
static int pass_point_of_no_return(struct session *session, struct error *err)
{
    session_progress(session, NULL);
    if (session->over || !peer_confirm(session, STARTER, MESSAGE(session_says_launching)))
        return error_set(err, "the start was interrupted");
    if (session->frozen) {
        session_tell(session, "%s is frozen; `weir thaw` starts its command", session->record.name);
        life_announce_start(session);
    }
    while (session->frozen && !session->over)
        event_base_loop(session->loop, EVLOOP_ONCE);
    if (session->over)
        return error_set(err, "it was stopped before its command had started");
    session->phase = PHASE_RUNNING;
    rules_watch_files(session);
    return 0;
}

/* Only when the command itself cannot be run is err->code ENOENT or EACCES. */
static int start(struct session *session, const struct start_request *request, struct error *err)
{
    int known = identity_establish(session, request, err);
    if (known == 0 && session_is_deputy(session))
        return deputy_life_start(session, request, err);
    if (known < 0 || begin(session, err) < 0 || prepare(session, err) < 0 ||
        work_start_container(session, err) < 0 || make_ready(session, err) < 0 ||
        pass_point_of_no_return(session, err) < 0) {
        if (session->failure)
            *err = *session->failure;
        else if (session->over)
            error_format_set(err, "the start was interrupted");
        err->code = 0;
        return -1;
    }
    if (command_launch(session, err) < 0)
        return -1;
    if (session->on_terminal)
        work_anchor(session);
    life_announce_start(session);
    return 0;
}

/* The end */

static void log_ending(struct session *session)
{
    int status = command_status(session);
    if (session->failure)
        session_log(session, MESSAGE(event_failure, session->failure->message));
    session->record.exit = session->failure         ? EXIT_WEIR_FAILED
                           : status == EXIT_UNKNOWN ? 128 + SIGKILL
                                                    : status;
    session->record.interrupted = session->stopping || session->failure;
    session_log(session, MESSAGE(event_exit, session->record.exit));
}

void life_add_to_exit_summary(struct session *session, const char *text)
{
    AUTO_FREE char *before = session->exit_summary;
    session->exit_summary = before ? str_format("%s\nweir: %s", before, text) : str_copy(text);
}

static void tell_of_lost_system(struct session *session)
{
    const struct powers *powers = &session->powers;
    if ((powers->sudo || powers->docker) && session->command_started && !session->record.options.remove)
        life_add_to_exit_summary(
            session, powers->docker
                         ? "with no change to land, the session goes, and its containers and volumes with it"
                         : "with no change to land, the session goes, and what root installed with it; "
                           "[session] packages would keep that");
}

void life_close_doors(struct session *session)
{
    struct record *record = &session->record;
    struct error err;
    if (session->failure)
        life_add_to_exit_summary(session, session->failure->message);
    if (session_log_close(session, &err) < 0)
        life_add_to_exit_summary(session, err.message);
    session_progress(session, NULL);
    status_describe(session);
    record->ended = clock_unix_ms();
    record->pid = 0;
    if ((session->keeps_work ? record_save(record, &err) : record_retire(record, &err)) < 0)
        life_add_to_exit_summary(session, err.message);
    peers_stop_listening(session);
    fd_close(&session->lock);
    store_announce();
}

static void finish(struct session *session)
{
    session_changed(session);
    session_progress(session, NULL);
    session_wake_helpers();
    requests_serve_waiting(session);
    container_kill(session);
    session->frozen = false;
    system_finish(session, command_status(session));
    log_ending(session);

    tripwires_remove_decoy(session);
    certificates_remove(session);
    network_hang_up(session);
    services_release(session);
    /* One that was given a task stays listed until the user has seen how it ended. */
    session->ends_unseen =
        session->record.options.task && session->command_started && !session->stopping && !session->watched;
    work_finish(session);
    terminal_finish(session);
    if (!session->keeps_work) {
        tell_of_lost_system(session);
        container_remove_files(session);
    }
    network_finish(session);
    spread_events(session);
    attention_finish(session);

    life_close_doors(session);
}

/* Clients hear this only once the lock is free, so that their next command finds the session stopped. */
static void say_last_word(struct session *session)
{
    exec_end_all(session);
    if (!session->announced) {
        peer_send(session, (struct caller){STARTER}, FAILURE(session->failure));
        peer_set_interests(session, STARTER, 0);
    }
    peers_tell(session, WANTS_END,
               MESSAGE(session_says_ended,
                       {session->record.exit, session->exit_summary, .trails = session->deputy},
                       &session->record));
}

static void release(struct session *session)
{
    deputy_release(session);
    work_release(session);
    services_release(session);
    gates_release(session);
    agent_release(session);
    terminal_release(session);
    attention_release(session);
    tripwires_release(session);
    freeze_release(session);
    network_release(session);
    rules_release(session);
    shell_release(session);
    container_release(session);
    command_release(session);
    peers_close(session);

    /* What follows is slow, and no client waits for it. A start that was refused has no folder, and still
     * holds its client's standard error. */
    system_release(session);
    session_clear_leftovers(session);
    AUTO_FREE char *trash = session->dir < 0 ? NULL : work_trash_path(session->record.project.state);
    if (trash)
        trash_empty(trash);
    if (trash && !session->record.retired)
        record_disk_use(&session->record);
    fd_close(&session->dir);
    record_release(&session->record);
    config_free(session->config);
    RELEASE(fork_order, &session->fork);
    strings_release(&session->command);
    strings_release(&session->lent_gates);
    strings_release(&session->lent_secrets);
    free(session->far_home);
    free(session->exit_summary);
    free(session->failure);
}

static void live(struct session *session, const struct start_request *request)
{
    struct error err = {0};
    if (start(session, request, &err) == 0) {
        requests_serve_waiting(session);
        malloc_trim(0); /* a start needs far more memory than the hours after it */
    } else {
        free(TAKE(session->failure));
        session_fail(session, &err);
    }
    while (!session->over)
        event_base_loop(session->loop, EVLOOP_ONCE);
    session->phase = PHASE_ENDING;
    if (session->leaves) {
        peers_stop_listening(session);
        session_log_close(session, &err);
        fd_close(&session->lock);
        return;
    }
    if (session->lock >= 0)
        (session->deputy ? deputy_life_finish : finish)(session);
    say_last_word(session);
}

static void on_status_due(UNUSED evutil_socket_t fd, UNUSED short what, void *session)
{
    status_publish(session);
}

/* A logout or a shutdown here must not stop a session that runs elsewhere. */
static void on_stop_signal(UNUSED evutil_socket_t number, UNUSED short what, void *owner)
{
    struct session *session = owner;
    if (session->deputy && session->announced && session->phase != PHASE_ENDING)
        session->over = session->leaves = true;
    else
        session_stop(session);
}

void life_run(int socket, struct message *start)
{
    struct session session = {.loop = event_base_new(), .dir = -1, .lock = -1};
    struct event *events[] = {
        evsignal_new(session.loop, SIGTERM, on_stop_signal, &session),
        evsignal_new(session.loop, SIGINT, on_stop_signal, &session),
        evsignal_new(session.loop, SIGHUP, on_stop_signal, &session),
        session.follow_up = evtimer_new(session.loop, on_follow_up, &session),
        session.status_now = evtimer_new(session.loop, on_status_due, &session),
        session.status_later = evtimer_new(session.loop, on_status_due, &session),
    };
    work_preload(&session);
    for (size_t i = 0; event_get_events(events[i]) & EV_SIGNAL; i++)
        event_add(events[i], NULL);
    peers_open(&session, socket, &request_handlers);
    command_begin(&session, start);

    doc_release(&start->body); /* it may hold lent secrets */
    live(&session, BODY(start, control_start));

    release(&session);
    for (size_t i = 0; i < ARRAY_LENGTH(events); i++)
        event_free(events[i]);
    event_base_free(session.loop);
}
