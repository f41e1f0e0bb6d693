/* What any feature may ask of the session as a whole. */
#include "peers.h"

#include <signal.h>
#include <stdlib.h>

enum { LAZY_MS = 250, EXIT_PATIENCE_MS = 10 * 1000 };

/* A process, or else a descriptor. */
struct leftover {
    LIST_ENTRY(leftover) link;
    struct process process;
    struct event *ended;
    int fd;
};

void session_follow_up(struct session *session)
{
    event_active(session->follow_up, EV_TIMEOUT, 0);
}

void session_changed(struct session *session)
{
    if (peers_want(session, WANTS_STATUS))
        event_active(session->status_now, EV_TIMEOUT, 0);
}

void session_changed_lazily(struct session *session)
{
    if (peers_want(session, WANTS_STATUS) && !evtimer_pending(session->status_later, NULL))
        timer_start(session->status_later, LAZY_MS);
}

void session_tell(struct session *session, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = str_vformat(format, arguments);
    va_end(arguments);
    peers_tell(session, WANTS_NOTICES, MESSAGE(session_says_notice, text));
}

void session_progress(struct session *session, const char *text)
{
    if (text)
        peers_tell(session, WANTS_PROGRESS, MESSAGE(session_says_progress, text));
    if (!str_equal(text, session->waits_for))
        session_changed_lazily(session);
    str_replace(&session->waits_for, text);
}

void session_stop(struct session *session)
{
    if (!session->stopping && session->phase != PHASE_ENDING)
        session_log(session, MESSAGE(event_stop));
    session->stopping = true;
    session->over |= session->phase == PHASE_STARTING;
    session_follow_up(session);
}

void session_fail(struct session *session, const struct error *why)
{
    if (session->failure || session->phase == PHASE_ENDING)
        return;
    session->failure = NEW(struct error);
    *session->failure = *why;
    session->over = true;
}

/* The supervisor and its helpers have a process group to themselves. */
void session_wake_helpers(void)
{
    kill(0, SIGCONT);
}

static void clear(struct leftover *leftover, int patience_ms)
{
    LIST_REMOVE(leftover, link);
    if (leftover->ended)
        event_free(leftover->ended);
    process_finish(&leftover->process, patience_ms);
    fd_close(&leftover->fd);
    free(leftover);
}

static void on_ended(UNUSED evutil_socket_t fd, UNUSED short what, void *leftover)
{
    clear(leftover, 0);
}

static struct leftover *add_leftover(struct session *session, int fd)
{
    struct leftover *leftover = NEW(struct leftover);
    leftover->fd = fd;
    LIST_INSERT_HEAD(&session->leftovers, leftover, link);
    return leftover;
}

void session_reap(struct session *session, struct process *process)
{
    if (!process->pid)
        return;
    struct leftover *leftover = add_leftover(session, -1);
    leftover->process = *process;
    leftover->ended = event_new(session->loop, process->pidfd, EV_READ, on_ended, leftover);
    timer_start(leftover->ended, EXIT_PATIENCE_MS);
    *process = (struct process){.pidfd = -1};
}

void session_close_last(struct session *session, int fd)
{
    add_leftover(session, fd);
}

void session_clear_leftovers(struct session *session)
{
    for (struct leftover *next, *leftover = LIST_FIRST(&session->leftovers); leftover; leftover = next) {
        next = LIST_NEXT(leftover, link);
        clear(leftover, EXIT_PATIENCE_MS);
    }
}
