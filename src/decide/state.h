/* The decider's state, and what its files share. Each uses only those that stand above it here. */
#ifndef WEIR_DECIDE_STATE_H
#define WEIR_DECIDE_STATE_H

#include "weir/decide.h"

#include <sys/queue.h>

enum {

    MAX_GRANTS = 1024,
    MAX_ANSWERS_KEPT = 64,
    SHOWN_MAX_BYTES = 1024, /* of the agent's text in a question */

};

/* What a question is about. It owns its text, to which `query` points. */
struct subject {
    struct query query;
    enum ground ground;
    char *method, *path, *detail, *preview, *digest;
    int64_t size;
    bool once_only;
};

struct open_question {
    TAILQ_ENTRY(open_question) link;
    char *id;
    struct subject subject;
    char *command;
    unsigned count;
    int64_t asked_ms, deadline_ms;
    bool seen_before;
    char *lookalike, *wildcard, *preset;
    TAILQ_HEAD(, hold) holds; /* oldest first */
};

struct hold {
    TAILQ_ENTRY(hold) link;         /* in its question, or among the settled */
    struct open_question *question; /* NULL once settled */
    int64_t connection;
    struct subject subject;
    int64_t deadline; /* steady */
    /* Once settled */
    char *id; /* its question's, or NULL */
    enum verdict verdict;
    enum ruled_by by;
};

/* An answer that no rule can express: a "once" that waits for the next try, or one about a single request. */
struct grant {
    struct pattern pattern;
    enum verdict verdict;
    bool once;
    const char *method, *path, *detail, *digest;
    int64_t size;
    struct strings owned; /* the texts of a stored grant */
    const char *id;       /* of the question that it answered, or NULL */
};

/* What it takes to undo an answer. */
struct answered {
    char *id, *command;
    struct subject subject;
    enum scope scope;
    char *summary;
    struct policy *added; /* to the session's rules */
    bool granted;
    char *section, *key, *value; /* the edit, if there was one */
    bool copy_only;
    bool taken_back; /* its question opens again once the rules have lost the answer */
};

struct decider {
    struct decide_world world;
    struct decide_settings settings;
    unsigned changes; /* of enum decide_change */

    struct policy *own;      /* flags and answers */
    struct policy *lent;     /* the profile's and the gates' */
    struct policy *in_force; /* NULL when it has to be put together again */
    struct grant *grants;
    size_t grant_count;
    struct moment open_until; /* zero unless `weir open` is in force */
    char *open_why;
    bool open_to_read;

    TAILQ_HEAD(, open_question) questions;
    size_t question_count;
    TAILQ_HEAD(, hold) settled; /* whose rulings are still to be taken */
    size_t hold_count;
    int64_t next_expiry; /* no hold runs out sooner; 0 when none can */
    char *ruling_id;     /* lent to the last ruling that was taken */

    struct answered answers[MAX_ANSWERS_KEPT];
    size_t answer_count; /* ever; the array is a ring */
    struct alert alerts[DECIDE_MAX_ALERTS];
    size_t alert_count;
};

static inline struct moment decider_now(const struct decider *decider)
{
    return decider->world.now(decider->world.owner);
}

static inline int decider_log(const struct decider *decider, struct outgoing event)
{
    return decider->world.log(decider->world.owner, event);
}

/* What a rule would have to name: the address, when that is the question. */
static inline struct target subject_target(const struct subject *subject)
{
    struct target target = subject->query.target;
    if (subject->ground == GROUND_ADDRESS)
        host_from_address(&subject->query.address, &target.host);
    return target;
}

/* session_rules.c */

void rules_changed(struct decider *decider);
/* Adds the rules that the session lacks, and copies those to `added` unless it is NULL. */
int own_rules_add(struct decider *decider, const struct policy *more, struct policy *added,
                  struct error *err);
void own_rules_remove(struct decider *decider, const struct policy *unwanted);
void grant_add(struct decider *decider, const struct grant *grant); /* copies it */
void grant_remove(struct decider *decider, size_t index);
/* The answer that waits for `subject`, or NULL. A deny comes first. */
const struct grant *grant_find(const struct decider *decider, const struct subject *subject);
/* Whether this very request, or without a method any to its target, has been denied for the session. */
bool grants_deny_request(const struct decider *decider, const struct query *query);

/* question.c */

void subject_copy(const struct subject *subject, struct subject *out);
void subject_release(struct subject *subject);
void hold_unlink(struct decider *decider, struct hold *hold);
void hold_settle(struct decider *decider, struct hold *hold, enum verdict verdict, enum ruled_by by);
/* The equal open question, else a new one, or NULL when the inbox is full or the log cannot be written. */
struct open_question *question_open(struct decider *decider, const struct subject *subject,
                                    const char *command);
struct open_question *question_find(const struct decider *decider, const char *id);
/* Gives it a new id, so that an answer meant for its earlier self cannot reach it, and logs it. If the log
 * cannot be written, the question is closed and this fails. */
int question_announce(struct decider *decider, struct open_question *question);
/* Settles what it holds, and frees it. */
void question_close(struct decider *decider, struct open_question *question, enum verdict verdict,
                    enum ruled_by by);
/* Closes the questions that the rules now decide. */
struct open_question question_of_another(const struct question *asked); /* borrows its texts */
void questions_review(struct decider *decider, enum ruled_by by);
void questions_describe(const struct decider *decider, struct inbox *inbox);

/* hold.c */

void holds_expire(struct decider *decider, int64_t now);

/* answer.c */

/* Opens the questions of the answers that were taken back. */
void answers_ask_again(struct decider *decider);
void answers_release(struct decider *decider);

#endif
