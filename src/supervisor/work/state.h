/* What the files of this folder share. */
#ifndef WEIR_SUPERVISOR_WORK_STATE_H
#define WEIR_SUPERVISOR_WORK_STATE_H

#include "weir/work.h"
#include "weir/work/workspaces.h"
#include "work.h"

/* One of the two helpers. */
struct helper {
    struct process process;
    struct channel *channel; /* NULL while it does not run */
};

/* The helpers of one workspace. */
struct workspace {
    struct session *session;
    size_t index;
    struct helper writer, reader;
    struct event *writer_lingers;
    size_t calls;      /* that the writer has not yet answered */
    bool writer_waits; /* for a lock */
    bool gave_up;      /* a stop has killed the writer */
    int restarts;

    bool opening, opened, anchoring, watching;
    struct error opening_failure;
    struct message mounts; /* a work_report, from the first of the writer's reports that holds them */

    struct work_summary summary;
    bool saving, save_again;
    char *last_failure;
};

struct work {
    struct workspace *each[WORKSPACES_MAX];
    size_t count;
    struct workspaces places;
    struct event *patience; /* of a stop, with the writers */
    uint64_t *holders;      /* clients for whom the session is paused */
    size_t holder_count;
};

/* helpers.c */

struct work_place workspace_place(const struct workspace *workspace);
void helper_dismiss(struct session *session, struct helper *helper);

int writer_start(struct workspace *workspace, struct error *err); /* unless it runs */
/* `done` gets the reply, once its summary has been taken, or the failure; it may get that at once. */
void work_ask_writer(struct workspace *workspace, struct outgoing request, call_done *done, void *owner);

int reader_start(struct workspace *workspace, struct error *err); /* unless it runs */
int reader_start_watching(struct workspace *workspace, struct error *err);

#endif
