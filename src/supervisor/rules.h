/* The session's rules, and the questions and alerts that wait for the developer.
 *
 * When the rules change for any reason (a file, an answer, a revocation, the end of `weir open`), every
 * part's config_changed hook runs: that is the moment to close what is no longer allowed. */
#ifndef WEIR_SUPERVISOR_RULES_H
#define WEIR_SUPERVISOR_RULES_H

#include "weir/policy.h"

struct session;

enum {
    RULES_MAX_QUESTIONS = 256,
    RULES_MAX_HOLDS = 8192,
    RULES_MAX_ALERTS = 32,
};

/* All that is in force: files, profile, gates, flags, answers. Valid until the rules next change. */
const struct policy *rules_policy(struct session *session);
/* Whether an answer denies a single request, which the policy cannot say. */
bool rules_deny_some_request(const struct session *session);
/* Adds a profile's or a gate's rule, from a `prepare` hook. It is copied, and not kept for a resume. */
void rules_add(struct session *session, const struct rule *rule);

/* Who decided: a rule, the developer, the end of the hold, `weir open`, or a full inbox. */
enum ruled_by { RULED_BY_RULE, RULED_BY_USER, RULED_BY_TIMEOUT, RULED_BY_OPEN, RULED_BY_WEIR };

/* "rule", "user", "timeout", "open", "weir". */
const char *ruled_by_name(enum ruled_by by);

struct ruling {
    enum verdict verdict;
    enum ruled_by by;
    enum ground ground;      /* for a question or a timeout, what was in doubt */
    const struct rule *rule; /* or NULL; valid until the rules next change */
    bool inspect;            /* ask again for each request */
    bool once;               /* no rule stands behind an allow: do not close it for lack of one */
    const char *id;          /* the question's, or NULL; valid during the callback */
};

/* Decides one step of a connection, with no side effects. On VERDICT_ASK, call rules_ask(). */
struct ruling rules_decide(struct session *session, const struct query *query);

/* A connection or request that waits for an answer. */
struct hold;

struct asking {
    struct query query;
    /* Or NULL: what a request would do, such as "push to refs/heads/main". No rule allows such a request:
     * only an answer, once or for the session, to the same question. */
    const char *detail;
    const char *command; /* the chain that asked, or NULL */
    int64_t size;        /* of a request's body; -1 if unknown */
    /* Called once, with an allow or a deny, never before rules_ask() has returned. The hold is gone by then.
     */
    void (*done)(void *context, const struct ruling *ruling);
    void *context;
};

/* Opens a question, or joins the equal one, and records it. Never NULL: with `ask = 0`, a full inbox, or
 * a "once" answer that waited for this try, `done` runs on the next turn of the loop.
 * The question outlives the hold. */
struct hold *rules_ask(struct session *session, const struct asking *asking);
/* The client has left; `done` will not be called. */
void rules_cancel(struct hold *hold);
/* The id of the hold's question, or NULL if it needed none or the inbox was full. */
const char *rules_hold_id(const struct hold *hold);

/* Shows `text` in the inbox until it is dismissed. A repeat of a `kind` replaces it and is counted. */
void rules_alert(struct session *session, const char *kind, const char *text);
/* The number of open questions. */
size_t rules_pending(struct session *session);

#endif
