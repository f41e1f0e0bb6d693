/* Open questions, and the holds that wait on each. */
#include "state.h"

#include <stdlib.h>
#include <string.h>

/* Past this many open questions, dashboards hear of new ones in batches. */
enum { PROMPT_QUESTIONS = 16 };

void subject_copy(const struct subject *subject, struct subject *out)
{
    *out = *subject;
    out->query.method = out->method = str_copy(subject->method);
    out->query.path = out->path = str_copy(subject->path);
    out->detail = str_copy(subject->detail);
    out->preview = str_copy(subject->preview);
    out->digest = str_copy(subject->digest);
}

void subject_release(struct subject *subject)
{
    free(subject->method);
    free(subject->path);
    free(subject->detail);
    free(subject->preview);
    free(subject->digest);
    *subject = (struct subject){0};
}

static bool subject_equal(const struct subject *a, const struct subject *b)
{
    return a->ground == b->ground && target_equal(&a->query.target, &b->query.target) &&
           (a->ground != GROUND_ADDRESS || address_equal(&a->query.address, &b->query.address)) &&
           str_equal(a->method, b->method) && str_equal(a->path, b->path) &&
           str_equal(a->detail, b->detail) && a->size == b->size && str_equal(a->digest, b->digest);
}

static char *wildcard_for(const struct target *target)
{
    const char *domain = host_registrable(target->host.text);
    if (!domain || domain == target->host.text)
        return NULL;
    const char *parent = strchr(target->host.text, '.');
    AUTO_FREE char *text = target->port == 80 || target->port == 443
                               ? str_format("*%s", parent)
                               : str_format("*%s:%u", parent, target->port);
    struct pattern pattern;
    struct error refused;
    return pattern_parse(text, VERDICT_ALLOW, &pattern, &refused) < 0 ? NULL : TAKE(text);
}

static void add_hints(struct decider *decider, struct open_question *question)
{
    const struct target *target = &question->subject.query.target;
    question->seen_before = decider->world.is_known(decider->world.owner, &target->host);
    if (question->subject.ground != GROUND_NO_RULE || host_is_address(&target->host, NULL))
        return;
    question->lookalike = str_copy(policy_lookalike(decider_policy(decider), target->host.text));
    question->wildcard = wildcard_for(target);
    question->preset = decider->world.preset_for(target);
}

struct open_question question_of_another(const struct question *asked)
{
    struct open_question question = {.id = asked->id, .wildcard = asked->wildcard, .preset = asked->preset};
    struct subject *subject = &question.subject;
    *subject = (struct subject){{asked->target, .method = asked->method, .path = asked->path},
                                .method = asked->method,
                                .path = asked->path,
                                .detail = asked->detail};
    subject->query.resolved = asked->address && address_parse(asked->address, &subject->query.address);
    subject->query.reads = str_equal(asked->method, "GET") || str_equal(asked->method, "HEAD");
    subject->ground = asked->method || asked->detail ? GROUND_REQUEST
                      : subject->query.resolved      ? GROUND_ADDRESS
                                                     : GROUND_NO_RULE;
    return question;
}

void decider_vouch(struct decider *decider, struct question *question)
{
    free(TAKE(question->lookalike));
    free(TAKE(question->wildcard));
    free(TAKE(question->preset));
    if (!question->method || !question->path) {
        free(TAKE(question->method));
        free(TAKE(question->path));
    }
    struct open_question own = question_of_another(question);
    add_hints(decider, &own);
    question->seen_before = own.seen_before;
    question->lookalike = own.lookalike;
    question->wildcard = own.wildcard;
    question->preset = own.preset;
}

/* Cuts the middle, and says so: both ends of a path or a chain of commands matter. */
static char *shortened(const char *text)
{
    size_t length = text ? strlen(text) : 0;
    if (length <= SHOWN_MAX_BYTES)
        return str_copy(text);
    return str_format("%.*s[%zu bytes left out]%s", SHOWN_MAX_BYTES / 2, text, length - SHOWN_MAX_BYTES,
                      text + length - SHOWN_MAX_BYTES / 2);
}

static char *address_in_question(const struct subject *subject)
{
    char address[ADDRESS_TEXT_SIZE];
    return subject->ground == GROUND_ADDRESS ? str_copy(address_format(&subject->query.address, address))
                                             : NULL;
}

void hold_unlink(struct decider *decider, struct hold *hold)
{
    if (!hold->question) {
        TAILQ_REMOVE(&decider->settled, hold, link);
        return;
    }
    TAILQ_REMOVE(&hold->question->holds, hold, link);
    str_replace(&hold->id, hold->question->id);
    if (TAILQ_EMPTY(&hold->question->holds))
        decider->changes |= CHANGED_DETAILS;
    hold->question = NULL;
}

void hold_settle(struct decider *decider, struct hold *hold, enum verdict verdict, enum ruled_by by)
{
    hold_unlink(decider, hold);
    TAILQ_INSERT_TAIL(&decider->settled, hold, link);
    hold->verdict = verdict;
    hold->by = by;
}

int question_announce(struct decider *decider, struct open_question *question)
{
    const struct subject *subject = &question->subject;
    free(question->id);
    question->id = decider->world.new_id(decider->world.owner);
    decider->changes |= decider->question_count <= PROMPT_QUESTIONS ? CHANGED_INBOX : CHANGED_DETAILS;

    AUTO_FREE char *address = address_in_question(subject), *path = shortened(subject->path);
    if (decider_log(decider, MESSAGE(event_question, question->id, subject->query.target, question->command,
                                     address, subject->method, path, subject->size, subject->detail)) == 0)
        return 0;
    question_close(decider, question, VERDICT_DENY, RULED_BY_WEIR);
    return -1;
}

static struct open_question *find_equal(const struct decider *decider, const struct subject *subject)
{
    struct open_question *question;
    TAILQ_FOREACH (question, &decider->questions, link)
        if (subject_equal(&question->subject, subject))
            break;
    return question;
}

struct open_question *question_open(struct decider *decider, const struct subject *subject,
                                    const char *command)
{
    struct open_question *question = find_equal(decider, subject);
    decider->changes |= CHANGED_DETAILS;
    if (question) {
        question->count++;
        if (!question->command)
            question->command = shortened(command);
        return question;
    }
    if (decider->question_count == DECIDE_MAX_QUESTIONS) {
        decider_alert(decider, "inbox",
                      "the inbox is full, so other hosts are refused until you answer some");
        return NULL;
    }

    question = NEW(struct open_question);
    *question = (struct open_question){
        .command = shortened(command), .count = 1, .asked_ms = decider_now(decider).unix_ms};
    subject_copy(subject, &question->subject);
    TAILQ_INIT(&question->holds);
    add_hints(decider, question);
    TAILQ_INSERT_TAIL(&decider->questions, question, link);
    decider->question_count++;
    return question_announce(decider, question) < 0 ? NULL : question;
}

struct open_question *question_find(const struct decider *decider, const char *id)
{
    struct open_question *question;
    TAILQ_FOREACH (question, &decider->questions, link)
        if (str_equal(question->id, id))
            break;
    return question;
}

void question_close(struct decider *decider, struct open_question *question, enum verdict verdict,
                    enum ruled_by by)
{
    while (!TAILQ_EMPTY(&question->holds))
        hold_settle(decider, TAILQ_FIRST(&question->holds), verdict, by);
    TAILQ_REMOVE(&decider->questions, question, link);
    decider->question_count--;
    subject_release(&question->subject);
    free(question->id);
    free(question->command);
    free(question->lookalike);
    free(question->wildcard);
    free(question->preset);
    free(question);
    decider_dismiss(decider, "inbox");
    decider->changes |= CHANGED_INBOX;
}

void questions_review(struct decider *decider, enum ruled_by by)
{
    for (struct open_question *next, *question = TAILQ_FIRST(&decider->questions); question;
         question = next) {
        next = TAILQ_NEXT(question, link);
        enum verdict verdict = policy_decide(decider_policy(decider), &question->subject.query).verdict;
        if (verdict == VERDICT_DENY || (verdict == VERDICT_ALLOW && !question->subject.detail))
            question_close(decider, question, verdict, by);
    }
}

static const char *address_class_of(const struct subject *subject)
{
    struct target target = subject_target(subject);
    struct address address;
    if (!host_is_address(&target.host, &address))
        return NULL;
    enum address_class class = address_classify(&address);
    return subject->query.own_address && class != ADDRESS_LOOPBACK ? "this machine's"
                                                                   : address_class_name(class);
}

void questions_describe(const struct decider *decider, struct inbox *inbox)
{
    const struct open_question *question;
    TAILQ_FOREACH (question, &decider->questions, link) {
        const struct subject *subject = &question->subject;
        *ARRAY_PUSH(inbox->questions, inbox->question_count) = (struct question){
            .id = str_copy(question->id),
            .target = subject->query.target,
            .address = address_in_question(subject),
            .address_class = str_copy(address_class_of(subject)),
            .method = str_copy(subject->method),
            .path = shortened(subject->path),
            .detail = str_copy(subject->detail),
            .size = subject->size,
            .preview = str_copy(subject->preview),
            .command = str_copy(question->command),
            .count = question->count,
            .held = !TAILQ_EMPTY(&question->holds),
            .asked_ms = question->asked_ms,
            .deadline_ms = question->deadline_ms,
            .seen_before = question->seen_before,
            .lookalike = str_copy(question->lookalike),
            .wildcard = str_copy(question->wildcard),
            .preset = str_copy(question->preset),
        };
    }
}
