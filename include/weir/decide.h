/* A session's decisions: its own rules, the questions that wait for the developer, the connections that are
 * held for them, answers, alerts and `weir open`. Nothing here does I/O or reads a clock; it asks its
 * `decide_world`, which must not call back in.
 *
 * Nor does anything here call its owner with a result. After a call, the owner collects what has followed
 * with decider_take_changes() and decider_take_ruling(), and sets a timer for decider_deadline(). */
#ifndef WEIR_DECIDE_H
#define WEIR_DECIDE_H

#include "weir/proto/control.h"

enum {
    DECIDE_MAX_QUESTIONS = 256,
    DECIDE_MAX_HOLDS = 8192,
    DECIDE_MAX_ALERTS = 32,
    DECIDE_MAX_RULES = 10000, /* of the session's own */
};

struct moment {
    int64_t unix_ms;   /* to show */
    int64_t steady_ms; /* for deadlines */
};

struct decide_world {
    void *owner;
    struct moment (*now)(void *owner);
    int (*log)(void *owner, struct outgoing event); /* on -1, what the event allows does not happen */
    char *(*new_id)(void *owner);                   /* for a question; to be freed */
    /* Whether the developer has answered about a host before; and noting that they have. */
    bool (*is_known)(void *owner, const struct host *host);
    void (*make_known)(void *owner, const struct host *host);
    /* As in config.h. The edits have no `project` yet. After one, the owner calls decider_configure(). */
    char *(*preset_for)(const struct target *target);
    int (*preset_load)(const char *name, struct preset *out, struct error *err);
    int (*config_add)(void *owner, struct config_edit edit, struct error *err);
    int (*config_remove)(void *owner, struct config_edit edit, struct error *err);
};

/* What the configuration says. */
struct decide_settings {
    const struct policy *policy; /* borrowed until the next decider_configure() */
    uint64_t hold_seconds;
    bool may_open;
};

struct decider;

struct decider *decider_new(const struct decide_world *world, const struct decide_settings *settings);
void decider_configure(struct decider *decider, const struct decide_settings *settings);
void decider_free(struct decider *decider); /* and its holds; NULL is fine */

enum decide_change {
    CHANGED_INBOX = 1 << 0,     /* the developer should see it now */
    CHANGED_DETAILS = 1 << 1,   /* counts and the like, which can wait a moment */
    CHANGED_OWN_RULES = 1 << 2, /* save decider_own_rules() for a resume */
    CHANGED_POLICY = 1 << 3,    /* look at the open connections again */
};

unsigned decider_take_changes(struct decider *decider);
int64_t decider_deadline(const struct decider *decider); /* steady; 0 when nothing can run out */
void decider_expire(struct decider *decider);            /* ends the holds, and `weir open`, that have */
void decider_inbox(const struct decider *decider, struct inbox *out);

/* Rules */

/* All that is in force: files, profile, gates, flags and answers. Valid until the rules next change. */
const struct policy *decider_policy(struct decider *decider);
/* Whether an answer denies a single request, which the policy cannot say. */
bool decider_denies_some_request(const struct decider *decider);
/* Adds a profile's or a gate's rule, which is not kept for a resume. */
void decider_lend_rule(struct decider *decider, const struct rule *rule);
void decider_recall_gate(struct decider *decider, const char *gate); /* takes its lent rules out again */
/* The flags and lasting answers; `with_lent` puts the lent rules before them. */
void decider_own_rules(const struct decider *decider, bool with_lent, struct session_rules *out);
int decider_restore(struct decider *decider, const struct session_rules *saved, struct error *err);
int decider_revoke(struct decider *decider, const struct revocation *revocation, struct error *err);
/* Allows every public host for a time. 0 seconds ends that. */
int decider_open(struct decider *decider, const struct open_event *wanted, struct error *err);

/* Connections */

/* Who decided: a rule, the developer, the end of the hold, `weir open`, or weir for want of room. */
enum ruled_by { RULED_BY_RULE, RULED_BY_USER, RULED_BY_TIMEOUT, RULED_BY_OPEN, RULED_BY_WEIR };

const char *ruled_by_name(enum ruled_by by);

struct ruling {
    enum verdict verdict;
    enum ruled_by by;
    enum ground ground;      /* for a question or a timeout, what was in doubt */
    const struct rule *rule; /* or NULL; valid until the rules next change */
    bool inspect;            /* ask again for each request */
    bool once;               /* no rule stands behind an allow: do not close it for lack of one */
    const char *id;          /* the question's, or NULL; valid until the next ruling is taken */
};

/* Decides one step of a connection, with no side effects. On VERDICT_ASK, call decider_hold(). */
struct ruling decider_decide(struct decider *decider, const struct query *query);

/* A connection or request that waits for an answer. */
struct hold;

struct asking {
    int64_t connection; /* comes back with the ruling */
    struct query query;
    /* Or NULL: what a request would do, such as "push to refs/heads/main". No rule allows such a request:
     * only an answer, once or for the session, to the same question. */
    const char *detail;
    const char *command;          /* the chain that asked, or NULL */
    int64_t size;                 /* of a request's body; -1 if unknown */
    const char *preview, *digest; /* of that, or NULL; with another digest it is another question */
    bool once_only;               /* no answer allows more than this one */
};

/* Opens a question, or joins the equal one. With `ask = 0`, a full inbox, or a "once" answer that waited for
 * this try, the ruling is ready at once. The question outlives the hold. */
struct hold *decider_hold(struct decider *decider, const struct asking *asking) RETURNS_NONNULL;
void decider_cancel(struct decider *decider, struct hold *hold); /* the client has left */
/* Takes the next hold that has ended, and frees it. Its ruling is an allow or a deny. */
bool decider_take_ruling(struct decider *decider, int64_t *connection, struct ruling *out);

/* The developer. `done` gets a sentence to be freed, such as "allowed example.com once". */

int decider_answer(struct decider *decider, const struct answer *answer, char **done, struct error *err);
int decider_add_rule(struct decider *decider, const struct rule_request *request, char **done,
                     struct error *err);
int decider_take_back(struct decider *decider, const char *id, struct error *err); /* and asks again */

/* For a question that another machine has asked. The first replaces its offers with those that would be made
 * here. The second says what an answer for the project, or for always, adds to a file here. */
void decider_vouch(struct decider *decider, struct question *question);

struct saved_rule {
    char *section, *key, *value;
    char *done;
};

int decider_rule_for(struct decider *decider, const struct question *question, const struct answer *answer,
                     struct saved_rule *out, struct error *err);
void saved_rule_release(struct saved_rule *rule);

/* Shows `text` in the inbox until it is dismissed. A repeat of a `kind` replaces it and is counted. */
void decider_alert(struct decider *decider, const char *kind, const char *text);
void decider_dismiss(struct decider *decider, const char *kind);

#endif
