/* What the files of this folder share. */
#ifndef WEIR_SUPERVISOR_WORK_STATE_H
#define WEIR_SUPERVISOR_WORK_STATE_H

#include "weir/work.h"
#include "work.h"

/* One of the two helpers. */
struct helper {
    struct process process;
    struct channel *channel; /* NULL while it does not run */
};

struct work {
    struct helper writer, reader;
    struct event *writer_lingers;
    struct event *patience; /* of a stop, with the writer */
    size_t calls;           /* that the writer has not yet answered */
    bool writer_waits;      /* for a lock */
    bool gave_up;           /* a stop has killed the writer */
    int restarts;

    bool opening, opened, watching;
    struct error opening_failure;
    struct message mounts; /* a work_report, from the first of the writer's words that holds them */
    struct work_summary summary;

    bool saving, save_again;
    char *last_failure;

    uint64_t *holders; /* clients for whom the session is paused */
    size_t holder_count;
};

/* helpers.c */

struct work_place work_place_of(const struct session *session);
void helper_dismiss(struct session *session, struct helper *helper);
int writer_start(struct session *session, struct error *err); /* unless it runs */
/* `done` gets the reply, once its summary has been taken, or the failure; it may get that at once. */
void work_ask_writer(struct session *session, struct outgoing request, call_done *done, void *owner);
int reader_start(struct session *session, struct error *err); /* unless it runs */
int reader_start_watching(struct session *session, struct error *err);

#endif
