/* What the files of this folder share. */
#ifndef WEIR_SUPERVISOR_RULES_STATE_H
#define WEIR_SUPERVISOR_RULES_STATE_H

#include "rules.h"

#define LENT_POLICY_IS_NOT_OURS \
    "its policy is that of the machine that started it; answer there, or for the session"

struct rules {
    struct policy *restrictions; /* for an MCP server: what the files forbid */
    struct event *deadline; /* a timerfd, since the loop's own timers stand still while the machine sleeps */
    int64_t deadline_set;
    struct policy_event logged; /* the last that the log got */
    bool saved_elsewhere;       /* the answer in hand is in the files of another machine */
    bool files_edited;          /* by an answer, and not yet read again */
    bool log_alerted;

    struct event *reload_timer, *file_events;
    bool watching;
    int64_t next_look;
    struct strings watched_names;
};

/* world.c */
uint64_t rules_hold_seconds(const struct session *session);
struct decide_settings rules_settings(const struct session *session);

/* reload.c */
/* While the files are not watched, has a change of theirs applied in this turn of the loop. */
void reload_check(struct session *session);
int reload_now(struct session *session, struct error *err);
void reload_release(struct session *session);

#endif
