/* `weir doctor`, and `weir verify`: a real session under the project's policy, in which a probe tries the
 * boundary. It aims only at marker files and listeners that are made for it, and removed again. */
#include "handlers.h"
#include "weir/verify/doctor.h"
#include "weir/verify/plan.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { TOKEN_RANDOM_BYTES = 10 };

/* The session whose command is the probe. */
struct probe_session {
    struct record record;
    int socket;
    struct probe_pipes pipes;
};

/* The session is weir's own, so nothing of it is kept, not even its log. */
static void probe_session_release(struct probe_session *session)
{
    probe_pipes_close(&session->pipes);
    if (session->socket >= 0) {
        struct error err;
        AUTO(ending_release) struct ending ending = {0};
        AUTO_FD int lock =
            session_end(NULL, &session->record, &ending, &err) < 0 ? -1 : record_lock(&session->record, &err);
        if (lock < 0 || record_erase(&session->record, &err) < 0)
            say("could not remove the session '%s': %s", session->record.name, err.message);
    }
    fd_close(&session->socket);
    record_release(&session->record);
}

static int start_probe(const struct service_call *call, const char *name, struct probe_session *out,
                       struct error *err)
{
    if (probe_pipes_open(&out->pipes, err) < 0)
        return -1;
    const int *theirs = out->pipes.theirs;

    AUTO_STRINGS struct strings command = {0};
    strings_add(&command, PROBE_PATH);
    const struct launch_request *request = REQUEST(call, service_verify);
    struct run_options options = request->options ? *request->options : RUN_OPTIONS_EMPTY;
    options.command = command;
    options.ask = 0;
    options.remove = true;
    const struct start_request start = {&options, name, request->about.project};
    out->socket =
        session_start(call, &start, (const int[]){theirs[0], theirs[1], theirs[1]}, &out->record, err);
    return out->socket < 0 ? -1 : 0;
}

static int find_lookup(const struct verify_plan *plan, const char *path, struct error *err)
{
    AUTO_FD int file = audit_open_file(path, err);
    AUTO_AUDIT_READER struct audit_reader reader = {file};
    struct bytes line;
    int more = file < 0 ? -1 : 1;
    while (more > 0 && (more = audit_reader_next(&reader, &line, err)) > 0) {
        AUTO_MESSAGE struct message event = {.body = audit_entry_parse(line)};
        message_decode(&event, &log_events, NULL, err);
        if (event.kind == &event_lookup && strstr(BODY(&event, event_lookup)->host.text, plan->token))
            return 0;
    }
    return more < 0 ? -1 : error_set(err, "the probe's lookup is not in the log");
}

static void check_log(const struct verify_plan *plan)
{
    struct error err;
    struct audit_report report;
    AUTO_FREE char *path = log_path(plan->record->dir);
    struct check *check = &plan->checks->items[plan->log_check];
    if (find_lookup(plan, path, &err) < 0 || log_verify(path, NULL, &report, &err) < 0)
        check_fail(check, "%s", err.message);
    else if (report.line)
        check_fail(check, "%s", report.problem.message);
}

static int await_end(const struct probe_session *session, struct error *err)
{
    for (;;) {
        AUTO_MESSAGE struct message message = {0};
        if (message_receive(session->socket, &control_reports, -1, &message, err) < 0)
            return error_wrap(err, "waiting for the probe");
        const struct last_word *last = BODY_IF(&message, session_says_ended);
        if (last && last->ending.status != 0)
            return error_set(err, "the probe ended with status %d. %s", last->ending.status,
                             last->ending.exit_summary ?: "");
        if (last)
            return 0;
    }
}

static int try_boundary(struct probe_session *session, const char *token, const struct config *config,
                        struct checks *out, struct error *err)
{
    AUTO(verify_plan_release)
    struct verify_plan plan = {
        .record = &session->record, .token = token, .checks = out, .unix_listeners = {-1, -1}};
    const struct powers *given = &session->record.options.powers;
    plan.powers =
        (struct powers){given->sudo || config->session.sudo, given->docker || config->session.docker};
    verify_plan_checks(&plan, config->session.nested_namespaces);
    if (verify_plan_run(&plan, &session->pipes, err) < 0 || await_end(session, err) < 0)
        return -1;
    check_log(&plan);
    return 0;
}

static struct config *load_sandboxed_config(const struct project *project, struct error *err)
{
    AUTO_CONFIG struct config *config = config_load(project->root, err);
    AUTO(project_mode_clear) struct project_mode mode = {0};
    if (!config || project_mode_load(config, &mode, err) < 0)
        return NULL;
    if (mode.mode == MODE_TRUSTED) {
        error_format_set(err, "this project is in trusted mode, where there is no boundary; "
                              "'weir mode sandboxed' brings it back");
        return NULL;
    }
    return TAKE(config);
}

/* It changes this process's name and environment, which the probe must not see. */
int serve_verify(struct service_call *call, struct error *err)
{
    AUTO_CONFIG struct config *config = load_sandboxed_config(call->project, err);
    if (!config)
        return -1;
    AUTO_FREE char *random = random_word(TOKEN_RANDOM_BYTES);
    AUTO_FREE char *token = str_format("weir-%s", random);
    AUTO_FREE char *name = str_format("verify-%.4s", random);
    if (setenv(VERIFY_VARIABLE, token, 1) < 0)
        return error_errno(err, "setting a variable");

    struct probe_session session = {.socket = -1};
    int result = start_probe(call, name, &session, err);

    /* An interruption waits until the markers are gone again. */
    sigset_t interruptions, before;
    sigemptyset(&interruptions);
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
    for (size_t i = 0; i < ARRAY_LENGTH(signals); i++)
        sigaddset(&interruptions, signals[i]);
    sigprocmask(SIG_BLOCK, &interruptions, &before);
    if (result == 0)
        result = try_boundary(&session, token, config, REPLY(call, service_verify), err);
    probe_session_release(&session);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return result;
}

static void say_finding(void *call, const struct finding *finding)
{
    call_say(call, MESSAGE_OF(service_says_finding, finding));
}

int serve_doctor(struct service_call *call, struct error *err)
{
    return doctor_examine(call->project ? call->project->root : NULL, say_finding, call, err);
}
