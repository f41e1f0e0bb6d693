/* A far session's questions. Each gets a number of this machine's, which stands for exactly what was first
 * shown: if the far side changes the question, it becomes another. So what is saved is what was answered. */
#include "state.h"

#include <errno.h>
#include <stdlib.h>

#include "../rules/rules.h"

static size_t known_count(const struct deputy *deputy)
{
    return deputy->question_count < DEPUTY_MAX_QUESTIONS ? deputy->question_count : DEPUTY_MAX_QUESTIONS;
}

static void forget(struct known_question *known)
{
    free(known->id);
    free(known->far_id);
    saved_rule_release(&known->saved);
    *known = (struct known_question){0};
}

static struct known_question *add(struct session *session, const char *far_id)
{
    struct deputy *deputy = session->deputy;
    struct known_question *known = &deputy->questions[deputy->question_count++ % DEPUTY_MAX_QUESTIONS];
    forget(known);
    *known = (struct known_question){rules_world(session).new_id(session), str_copy(far_id)};
    return known;
}

/* The newest that fits whichever of the two is given. */
static struct known_question *find(struct deputy *deputy, const char *id, const char *far_id)
{
    for (size_t age = 1; age <= known_count(deputy); age++) {
        struct known_question *known =
            &deputy->questions[(deputy->question_count - age) % DEPUTY_MAX_QUESTIONS];
        if (str_equal(known->id, id) || str_equal(known->far_id, far_id))
            return known;
    }
    return NULL;
}

const char *question_number(struct session *session, const char *far_id)
{
    return (find(session->deputy, NULL, far_id) ?: add(session, far_id))->id;
}

static struct audit_digest subject_of(const struct question *question)
{
    const struct question subject = {"",
                                     question->target,
                                     question->address,
                                     .method = question->method,
                                     question->path,
                                     question->detail};
    AUTO_DOC struct doc *json = ENCODE(question, &subject);
    AUTO_BUFFER struct buffer text = {0};
    doc_write(json, DOC_ONE_LINE, &text);
    return audit_digest_of(buffer_bytes(&text));
}

void far_questions_take(struct session *session, struct inbox *inbox)
{
    while (inbox->question_count > DECIDE_MAX_QUESTIONS)
        RELEASE(question, &inbox->questions[--inbox->question_count]);
    for (size_t i = 0; i < inbox->question_count; i++) {
        struct question *question = &inbox->questions[i];
        decider_vouch(session->decider, question);
        const struct audit_digest subject = subject_of(question);
        struct known_question *known = find(session->deputy, NULL, question->id);
        if (!known || (*known->subject.hex && !str_equal(known->subject.hex, subject.hex)))
            known = add(session, question->id);
        known->subject = subject;
        str_replace(&question->id, known->id);
    }
}

void far_questions_release(struct deputy *deputy)
{
    for (size_t i = 0; i < known_count(deputy); i++)
        forget(&deputy->questions[i]);
}

static struct config_edit edit_of(const struct session *session, const struct known_question *known)
{
    return (struct config_edit){known->origin,    session->record.project.root, known->saved.section,
                                known->saved.key, known->saved.value,           known->was_there};
}

struct saving {
    struct session *session;
    struct caller caller;
    struct message reply;
};

/* The rule is saved here, whatever the machine says, and reaches it with the policy in any case. */
static void on_saved(void *owner, UNUSED struct message *reply, UNUSED const struct error *failure)
{
    AUTO_FREE struct saving *saving = owner;
    peer_send(saving->session, saving->caller, message_again(&saving->reply));
    message_release(&saving->reply);
}

static int pass_on_saved(struct session *session, struct request *request, struct policy_change change,
                         struct error *err)
{
    if (rules_on_reload(session, request, err) < 0)
        return -1;
    if (!session->deputy->heard)
        return 0;
    struct saving *saving = NEW(struct saving);
    *saving = (struct saving){session, request->caller};
    message_copy(message_again(&request->reply), &saving->reply);
    lending_send_policy(session, change, on_saved, saving);
    return REPLY_LATER;
}

int deputy_on_answer(struct session *session, struct request *request, struct error *err)
{
    struct deputy *deputy = session->deputy;
    struct answer answer = *BODY(request->message, control_answer);
    struct known_question *known = find(deputy, answer.id, NULL);
    const struct question *question = NULL;
    for (size_t i = 0; i < deputy->live.inbox.question_count; i++)
        if (str_equal(deputy->live.inbox.questions[i].id, answer.id))
            question = &deputy->live.inbox.questions[i];
    if (remote_check(session, err) < 0)
        return -1;
    if (!known || !question)
        return error_set(err, "question %s is no longer open; `weir pending` lists those that are",
                         answer.id);
    rules_world(session).make_known(session, &question->target.host);
    answer.id = known->far_id;
    if (answer.scope < SCOPE_PROJECT)
        return passage_send(session, request->caller, MESSAGE_OF(control_answer, &answer), rules_have_changed,
                            err);

    saved_rule_release(&known->saved);
    known->origin = answer.scope == SCOPE_PROJECT ? ORIGIN_PROJECT : ORIGIN_USER;
    known->was_there = false;
    if (decider_rule_for(session->decider, question, &answer, &known->saved, err) < 0)
        return -1;
    const struct config_edit edit = edit_of(session, known);
    int changed = config_add(&edit, err);
    if (changed < 0)
        return -1;
    known->was_there = !changed;
    BODY(&request->reply, control_answer_reply)->done = str_copy(known->saved.done);
    return pass_on_saved(session, request, (struct policy_change){.answer = &answer}, err);
}

int deputy_on_take_back(struct session *session, struct request *request, struct error *err)
{
    const char *id = BODY(request->message, control_take_back)->id;
    struct known_question *known = find(session->deputy, id, NULL);
    if (!known)
        return error_coded(
            err, ENOENT, "the answer to %s cannot be taken back any more; `weir revoke` removes a rule", id);
    if (!known->saved.section)
        return passage_send(session, request->caller, MESSAGE(control_take_back, known->far_id),
                            rules_have_changed, err);
    const struct config_edit edit = edit_of(session, known);
    if (config_remove(&edit, err) < 0)
        return -1;
    saved_rule_release(&known->saved);
    return pass_on_saved(session, request, (struct policy_change){.taken_back = known->far_id}, err);
}
