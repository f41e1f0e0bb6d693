/* The dashboard's copy of every listed session, in the order of the list. */
#ifndef WEIR_UI_STATE_SESSION_LIST_H
#define WEIR_UI_STATE_SESSION_LIST_H

#include "weir/client.h"

/* What the list says of a session. */
enum row_state {
    ROW_STARTING,
    ROW_WORKING,
    ROW_IDLE,
    ROW_DONE,    /* with its turn */
    ROW_BLOCKED, /* as the agent says */
    ROW_WAITING, /* for an answer to a question of weir's */
    ROW_FROZEN,
    ROW_ENDED,
    ROW_FAILED,
    ROW_STOPPED,
    ROW_UNREACHABLE, /* its machine is */
};

struct row {
    struct session_status session;
    bool running;
    enum row_state state;
    struct work_saved work;
    char *work_problem;
    struct session_overlap overlap;

    /* Finding the drift takes time. */
    struct session_drift drift;
    int64_t drift_found_ms;
    bool drift_due;
};

struct rows {
    struct row **items; /* grouped by project; a row keeps its address while it is listed */
    size_t count;
};

struct row *rows_find(const struct rows *rows, const char *id);
struct row *rows_add(struct rows *rows);
void rows_remove(struct rows *rows, struct row *row);
void rows_sort(struct rows *rows, const char *first_project); /* a root, or NULL */
void rows_release(struct rows *rows);

/* Takes over `session`. Returns whether it now wants the user, and did not before. */
bool row_take(struct row *row, struct session_status session);

bool row_needs_user(const struct row *row); /* it is blocked, or waits */
bool row_is_unseen(const struct row *row);  /* it has finished something, and the user has not looked since */
const char *row_state_name(enum row_state state);
enum row_state row_state_at_exit(int status);

/* The program that a session runs: "claude" for /usr/bin/claude. */
const char *row_program(const struct row *row);

#endif
