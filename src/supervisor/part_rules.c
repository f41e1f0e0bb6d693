#include "rules/state.h"

#include <stdlib.h>

static int begin(struct session *session, struct error *err)
{
    struct rules *rules = session->rules = NEW(struct rules);
    TAILQ_INIT(&rules->inquiries);
    TAILQ_INIT(&rules->settled);
    reload_begin(session);
    return book_open(session, err);
}

static int ready(struct session *session, struct error *err)
{
    return book_record_policy(session) < 0 ? error_set(err, "the policy cannot be written to the log") : 0;
}

size_t rules_pending(struct session *session)
{
    return session->rules ? session->rules->inquiry_count : 0;
}

static void describe(const struct session *session, struct doc *status)
{
    const struct rules *rules = session->rules;
    bool live = rules && session->phase != SESSION_ENDING;
    doc_set_int(status, "pending", live ? (int64_t)rules->inquiry_count : 0);
    struct doc *inbox = doc_child_object(status, "inbox");
    if (!live)
        return;
    inquiries_describe(rules, inbox);
    warnings_describe(rules, inbox);
    doc_set_int(inbox, "open_until", rules->open_until_ms);
    doc_set_string(inbox, "open_why", rules->open_why);
    doc_set_int(inbox, "untrusted",
                (int64_t)(session->config->untrusted.count + session->config->lifted.count));
}

static void config_changed(struct session *session)
{
    if (!session->config->network.open)
        open_end(session);
    policy_free(TAKE(session->rules->in_force));
    inquiries_review(session, RULED_BY_RULE);
    session_changed(session);
}

static void release(struct session *session)
{
    struct rules *rules = session->rules;
    if (!rules)
        return;
    while (!TAILQ_EMPTY(&rules->inquiries))
        inquiry_close(session, TAILQ_FIRST(&rules->inquiries), VERDICT_DENY, RULED_BY_WEIR);
    while (!TAILQ_EMPTY(&rules->settled))
        rules_cancel(TAILQ_FIRST(&rules->settled));
    answers_release(rules);
    warnings_release(rules);
    open_release(rules);
    reload_release(session);
    book_release(rules);
    free(TAKE(session->rules));
}

static int handle_dismiss(struct session *session, struct request *request, struct error *err UNUSED)
{
    warning_dismiss(session, doc_string(request->message->body, "kind", ""));
    return 0;
}

static int handle_reload(struct session *session, struct request *request UNUSED, struct error *err)
{
    return reload_now(session, err);
}

static const struct request_handler requests[] = {
    {"answer", answer_handle},
    {"take_back", answer_handle_take_back},
    {"add_rule", answer_handle_rule},
    {"revoke", book_handle_revoke},
    {"rules", book_handle_list},
    {"open", open_handle},
    {"dismiss", handle_dismiss},
    {"reload", handle_reload},
    {0},
};

const struct part part_rules = {
    .rank = PART_RULES,
    .begin = begin,
    .ready = ready,
    .describe = describe,
    .config_changed = config_changed,
    .release = release,
    .requests = requests,
};
