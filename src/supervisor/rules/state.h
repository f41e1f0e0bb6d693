/* What the files of the rules part share. */
#ifndef WEIR_SUPERVISOR_RULES_STATE_H
#define WEIR_SUPERVISOR_RULES_STATE_H

#include "../rules.h"
#include "../session.h"

#include <event2/event.h>
#include <sys/queue.h>

enum {
    MAX_SESSION_RULES = 10000,
    MAX_GRANTS = 1024,
    MAX_ANSWERS_KEPT = 64,
    SHOWN_MAX_BYTES = 1024, /* of the agent's text in a question */
    OPEN_MAX_SECONDS = 24 * 60 * 60,
    WHY_MAX_BYTES = 1024,
};

/* What a question is about. It owns its text, to which `query` points. */
struct subject {
    struct query query;
    enum ground ground;
    char *method, *path, *detail;
    int64_t size;
};

struct inquiry {
    TAILQ_ENTRY(inquiry) link;
    char *id;
    struct subject subject;
    char *command;
    unsigned count;
    int64_t asked_ms, deadline_ms;
    bool seen_before;
    char *lookalike, *wildcard, *preset;
    TAILQ_HEAD(, hold) holds; /* oldest first */
};

/* An answer that no rule can express: a "once" that waits for the next try, or one about a single request. */
struct grant {
    struct pattern pattern;
    enum verdict verdict;
    bool once;
    const char *method, *path, *detail;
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
};

struct warning {
    char *kind, *text;
    unsigned count;
    int64_t time_ms;
};

struct rules {
    struct policy *own;      /* flags and answers */
    struct policy *added;    /* the profile's and the gates' */
    struct policy *in_force; /* NULL when it has to be put together again */
    struct doc *logged;      /* the last policy that the log got, or NULL */
    struct grant *grants;
    size_t grant_count;

    TAILQ_HEAD(, inquiry) inquiries;
    size_t inquiry_count;
    TAILQ_HEAD(, hold) settled; /* whose owners hear in the next turn of the loop */
    size_t hold_count;
    struct answered answers[MAX_ANSWERS_KEPT];
    size_t answer_count; /* ever; the array is a ring */
    struct warning warnings[RULES_MAX_ALERTS];
    size_t warning_count;

    int64_t open_until_ms;
    char *open_why;
    struct event *open_end;

    struct event *reload_timer, *file_events;
    bool watching;
    int64_t next_look;
    struct strings watched_names;
};

/* book.c: the session's own rules, which are kept for a resume */

int book_open(struct session *session, struct error *err);
void book_release(struct rules *rules);
/* Saves the rules, and tells every part that they have changed. */
void book_changed(struct session *session);
/* Adds the rules that the session lacks, and copies those to `added` unless it is NULL. */
int book_add(struct rules *rules, const struct policy *more, struct policy *added, struct error *err);
void book_remove(struct rules *rules, const struct policy *unwanted);
void book_add_grant(struct rules *rules, const struct grant *grant); /* copies it */
void book_remove_grant(struct rules *rules, size_t index);
/* The answer that waits for `subject`, or NULL. A deny comes first. */
const struct grant *book_find_grant(const struct rules *rules, const struct subject *subject);
/* Whether this very request, or without a method any to its target, has been denied for the session. */
bool book_denies_request(const struct rules *rules, const struct query *query);
int book_record_policy(struct session *session);
int book_handle_list(struct session *session, struct request *request, struct error *err);
int book_handle_revoke(struct session *session, struct request *request, struct error *err);

/* inquiry.c: open questions */

void subject_copy(const struct subject *subject, struct subject *out);
void subject_release(struct subject *subject);
/* What a rule would have to name: the address, when that is the question. */
struct target subject_target(const struct subject *subject);
/* The equal open question, else a new one, or NULL when the inbox is full or the log cannot be written. */
struct inquiry *inquiry_open(struct session *session, const struct subject *subject, const char *command);
struct inquiry *inquiry_find(const struct rules *rules, const char *id);
/* Gives it a new id, so that an answer meant for its earlier self cannot reach it. */
void inquiry_renew(struct session *session, struct inquiry *inquiry);
/* Settles what it holds, and frees it. */
void inquiry_close(struct session *session, struct inquiry *inquiry, enum verdict verdict, enum ruled_by by);
/* Closes the questions that the rules now decide. */
void inquiries_review(struct session *session, enum ruled_by by);
void inquiries_describe(const struct rules *rules, struct doc *inbox);
void inquiry_mark_seen(const struct session *session, const struct inquiry *inquiry);

/* hold.c: connections that wait */

uint64_t hold_seconds(const struct session *session);
void hold_settle(struct hold *hold, enum verdict verdict, enum ruled_by by);

/* answer.c */

int answer_handle(struct session *session, struct request *request, struct error *err);
int answer_handle_rule(struct session *session, struct request *request, struct error *err);
int answer_handle_take_back(struct session *session, struct request *request, struct error *err);
void answers_release(struct rules *rules);

/* warning.c: alerts */

void warning_dismiss(struct session *session, const char *kind);
void warnings_describe(const struct rules *rules, struct doc *inbox);
void warnings_release(struct rules *rules);

/* open.c: `weir open` */

int open_handle(struct session *session, struct request *request, struct error *err);
void open_end(struct session *session);
void open_release(struct rules *rules);

/* reload.c: following the files */

void reload_begin(struct session *session);
/* While the files are not watched, has a change of theirs applied in this turn of the loop. */
void reload_check(struct session *session);
int reload_now(struct session *session, struct error *err);
void reload_release(struct session *session);

#endif
