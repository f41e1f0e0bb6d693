#include "state.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/timerfd.h>

#define SAVED_FORMAT RECORD_FORMAT(1)

static int add_flags(struct rule_entries *entries, const struct strings *flags, enum verdict verdict,
                     struct error *err)
{
    for (size_t i = 0; i < flags->count; i++) {
        struct rule rule = {.verdict = verdict, .origin = ORIGIN_SESSION};
        if (pattern_parse(flags->items[i], verdict, &rule.pattern, err) < 0)
            return error_wrap(err, "--%s", verdict_name(verdict));
        rule_entries_add(entries, &rule);
    }
    return 0;
}

static int load_own_rules(const struct session *session, struct session_rules *out, struct error *err)
{
    const struct run_options *options = &session->record.options;
    AUTO_FREE char *path = path_join(session->record.dir, SESSION_RULES_FILE);
    AUTO_DOC struct doc *saved = versioned_load(path, SAVED_FORMAT, err);
    if (!saved && err->code == ENOENT)
        return add_flags(&out->rules, &options->allow, VERDICT_ALLOW, err) < 0
                   ? -1
                   : add_flags(&out->rules, &options->deny, VERDICT_DENY, err);
    if (!saved || DECODE(session_rules, saved, out, err) < 0)
        return error_wrap(err, "reading the session's answers from %s", path);
    return 0;
}

static void save_own_rules(struct session *session)
{
    struct session_rules own;
    decider_own_rules(session->decider, false, &own);
    AUTO_DOC struct doc *saved = ENCODE(session_rules, &own);
    RELEASE(session_rules, &own);
    AUTO_FREE char *path = path_join(session->record.dir, SESSION_RULES_FILE);
    struct error err;
    if (versioned_save(path, SAVED_FORMAT, saved, DURABLE_ACROSS_POWER_LOSS, &err) < 0) {
        error_format_wrap(&err, "this session's answers will not survive a resume");
        decider_alert(session->decider, "answers", err.message);
    }
}

static void on_deadline(UNUSED evutil_socket_t fd, UNUSED short what, void *owner)
{
    struct session *session = owner;
    session->rules->deadline_set = -1;
    decider_expire(session->decider);
    session_follow_up(session);
}

static void set_deadline(struct rules *rules, int64_t steady_ms)
{
    if (steady_ms == rules->deadline_set)
        return;
    const struct itimerspec when = {.it_value = {steady_ms / 1000, steady_ms % 1000 * 1000000}};
    rules->deadline_set = steady_ms;
    timerfd_settime(event_get_fd(rules->deadline), TFD_TIMER_ABSTIME, &when, NULL);
    event_add(rules->deadline, NULL);
}

int rules_begin(struct session *session, struct error *err)
{
    int timer = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC | TFD_NONBLOCK);
    if (timer < 0)
        return error_errno(err, "cannot make a timer");
    session->rules = NEW(struct rules);
    session->rules->deadline = event_new(session->loop, timer, EV_READ, on_deadline, session);
    const struct decide_world world = rules_world(session);
    const struct decide_settings settings = rules_settings(session);
    session->decider = decider_new(&world, &settings);

    struct session_rules own = {0};
    int result = load_own_rules(session, &own, err) < 0 ? -1 : decider_restore(session->decider, &own, err);
    RELEASE(session_rules, &own);
    return result;
}

void rules_release(struct session *session)
{
    if (!session->rules)
        return;
    int timer = event_get_fd(session->rules->deadline);
    event_free(session->rules->deadline);
    fd_close(&timer);
    reload_release(session);
    decider_free(TAKE(session->decider));
    policy_free(session->rules->restrictions);
    RELEASE(policy_event, &session->rules->logged);
    free(TAKE(session->rules));
}

struct ruling rules_decide(struct session *session, const struct query *query)
{
    reload_check(session);
    return decider_decide(session->decider, query);
}

/* On pipes there may be no dashboard, so `weir run` says how to answer. */
void rules_hear(struct session *session, const struct message *event)
{
    const struct question_event *question = BODY_IF(event, event_question);
    if (!question || session->on_terminal || session_is_hosted(session))
        return;
    char target[PATTERN_TEXT_SIZE];
    AUTO_BUFFER struct buffer what = {0};
    buffer_add_text(&what, target_format(&question->target, target));
    if (question->address)
        buffer_addf(&what, ", which is at %s", question->address);
    if (question->method)
        buffer_addf(&what, " (%s %.200s)", question->method, question->path);
    if (question->detail)
        buffer_addf(&what, " (%.200s)", question->detail);
    AUTO_FREE char *line = text_escape(buffer_text(&what));
    int64_t seconds = (int64_t)rules_hold_seconds(session);
    if (seconds)
        session_tell(session, "holding a connection to %s for %s: `weir allow %s` or `weir deny %s`", line,
                     duration_label(seconds).text, question->id, question->id);
    else
        session_tell(session,
                     "refused a connection to %s: `weir allow %s` lets the next one through, as --allow does "
                     "in a new session",
                     line, question->id);
}

static void follow_log(struct session *session)
{
    const char *problem = session_log_problem(session);
    if (problem && !session->rules->log_alerted)
        decider_alert(session->decider, "log", problem);
    if (!problem && session->rules->log_alerted)
        decider_dismiss(session->decider, "log");
    session->rules->log_alerted = problem != NULL;
}

bool rules_follow_up(struct session *session)
{
    if (!session->rules)
        return false;
    follow_log(session);
    unsigned changes = decider_take_changes(session->decider);
    if (changes & CHANGED_OWN_RULES)
        save_own_rules(session);
    if (changes & CHANGED_INBOX)
        session_changed(session);
    if (changes & CHANGED_DETAILS)
        session_changed_lazily(session);
    set_deadline(session->rules, decider_deadline(session->decider));
    return changes & CHANGED_POLICY;
}

void rules_describe(const struct session *session, struct live_status *status)
{
    if (!session->decider || session->phase == PHASE_ENDING)
        return;
    decider_inbox(session->decider, &status->inbox);
    status->pending = status->inbox.question_count;
    status->inbox.untrusted = session->config->untrusted.count + session->config->lifted.count;
}

/* An answer for the project, or for always, takes effect through its file. */
static int apply_edits(struct session *session, int result, struct error *err)
{
    bool edited = session->rules->files_edited;
    session->rules->files_edited = false;
    return result == 0 && edited ? reload_now(session, err) : result;
}

int rules_on_answer(struct session *session, struct request *request, struct error *err)
{
    char **done = &BODY(&request->reply, control_answer_reply)->done;
    if (session_is_hosted(session) && BODY(request->message, control_answer)->scope >= SCOPE_PROJECT)
        return error_set(err, LENT_POLICY_IS_NOT_OURS);
    return apply_edits(
        session, decider_answer(session->decider, BODY(request->message, control_answer), done, err), err);
}

int rules_on_take_back(struct session *session, struct request *request, struct error *err)
{
    const char *id = BODY(request->message, control_take_back)->id;
    return apply_edits(session, decider_take_back(session->decider, id, err), err);
}

/* The answer comes first, since the new rule would close its question. If that has gone, the rule still
 * counts. */
int rules_on_policy(struct session *session, struct request *request, struct error *err)
{
    const struct policy_change *change = BODY(request->message, control_policy);
    AUTO_FREE char *done = NULL;
    if (config_keep_lent(session->record.project.root, change->policy, err) < 0)
        return -1;
    session->rules->saved_elsewhere = true;
    if (change->answer)
        decider_answer(session->decider, change->answer, &done, err);
    if (change->taken_back)
        decider_take_back(session->decider, change->taken_back, err);
    session->rules->saved_elsewhere = false;
    return reload_now(session, err);
}

int rules_on_add_rule(struct session *session, struct request *request, struct error *err)
{
    if (!session_is_isolated(session))
        return error_set(err, "%s runs in trusted mode, where no rule applies", session->record.name);
    return decider_add_rule(session->decider, BODY(request->message, control_add_rule),
                            &BODY(&request->reply, control_add_rule_reply)->done, err);
}

int rules_on_revoke(struct session *session, struct request *request, struct error *err)
{
    return decider_revoke(session->decider, BODY(request->message, control_revoke), err);
}

int rules_on_list(struct session *session, struct request *request, UNUSED struct error *err)
{
    decider_own_rules(session->decider, true, BODY(&request->reply, control_rules_reply));
    return 0;
}

int rules_on_open(struct session *session, struct request *request, struct error *err)
{
    const struct open_event *wanted = BODY(request->message, control_open);
    if (wanted->seconds && !session_is_isolated(session))
        return error_set(err, "%s runs in trusted mode, where the network is open already",
                         session->record.name);
    return decider_open(session->decider, wanted, err);
}

int rules_on_dismiss(struct session *session, struct request *request, UNUSED struct error *err)
{
    decider_dismiss(session->decider, BODY(request->message, control_dismiss)->kind);
    return 0;
}

/* A session that is still starting reads the files again before its command runs. */
int rules_on_reload(struct session *session, UNUSED struct request *request, struct error *err)
{
    return session->phase == PHASE_STARTING ? 0 : reload_now(session, err);
}
