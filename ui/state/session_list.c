#include "session_list.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

const char *row_state_name(enum row_state state)
{
    static const char *const names[] = {"starting", "working", "idle",   "done",    "blocked",    "waiting",
                                        "frozen",   "ended",   "failed", "stopped", "unreachable"};
    return names[state];
}

const char *row_program(const struct row *row)
{
    const struct strings *command = &row->session.command;
    return command->count ? path_base(command->items[0]) : "";
}

struct row *rows_find(const struct rows *rows, const char *id)
{
    for (size_t i = 0; i < rows->count; i++)
        if (str_equal(rows->items[i]->session.id, id))
            return rows->items[i];
    return NULL;
}

enum row_state row_state_at_exit(int status)
{
    if (status == 0)
        return ROW_ENDED;
    bool stopped = status == 128 + SIGTERM || status == 128 + SIGHUP || status == 128 + SIGKILL ||
                   status == 128 + SIGINT || status == EXIT_UNKNOWN;
    return stopped ? ROW_STOPPED : ROW_FAILED;
}

static bool has_something_new(const struct inbox *old, const struct inbox *now)
{
    if (now->alert_count > old->alert_count)
        return true;
    if (now->question_count == 0)
        return false;
    const char *newest = now->questions[now->question_count - 1].id;
    for (size_t i = 0; i < old->question_count; i++)
        if (str_equal(old->questions[i].id, newest))
            return false;
    return true;
}

static enum row_state state_of(const struct session_status *session)
{
    if (session->state == STATE_STOPPED)
        return row_state_at_exit(session->exit);
    if (session->machine && session->unreachable)
        return ROW_UNREACHABLE;
    if (session->state == STATE_FROZEN)
        return ROW_FROZEN;
    static const enum row_state states[] = {
        [ACTIVITY_STARTING] = ROW_STARTING, [ACTIVITY_WORKING] = ROW_WORKING, [ACTIVITY_IDLE] = ROW_IDLE,
        [ACTIVITY_BLOCKED] = ROW_BLOCKED,   [ACTIVITY_DONE] = ROW_DONE,       [ACTIVITY_ENDED] = ROW_ENDED};
    return session->live.inbox.question_count ? ROW_WAITING : states[session_activity(session, NULL)];
}

bool row_take(struct row *row, struct session_status session)
{
    enum row_state state = state_of(&session);
    bool calls = has_something_new(&row->session.live.inbox, &session.live.inbox) ||
                 ((state == ROW_WAITING || state == ROW_BLOCKED) && state != row->state) ||
                 (row->session.id && session.live.turn.unseen && !row->session.live.turn.unseen);
    RELEASE(session_status, &row->session);
    row->session = session;
    row->running = session.state != STATE_STOPPED;
    row->state = state;
    return calls;
}

bool row_needs_user(const struct row *row)
{
    return row->state == ROW_BLOCKED || row->state == ROW_WAITING;
}

bool row_is_unseen(const struct row *row)
{
    return row->session.live.turn.unseen;
}

struct row *rows_add(struct rows *rows)
{
    rows->items = mem_resize(rows->items, rows->count + 1, sizeof(struct row *));
    return rows->items[rows->count++] = NEW(struct row);
}

void rows_remove(struct rows *rows, struct row *row)
{
    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++)
        if (rows->items[i] != row)
            rows->items[kept++] = rows->items[i];
    rows->count = kept;
    RELEASE(session_status, &row->session);
    RELEASE(work_saved, &row->work);
    RELEASE(session_overlap, &row->overlap);
    free(row->work_problem);
    free(row);
}

static int compare_rows(const void *left, const void *right, void *first_project)
{
    const struct session_status *a = &(*(struct row *const *)left)->session,
                                *b = &(*(struct row *const *)right)->session;
    int order = str_equal(b->project, first_project) - str_equal(a->project, first_project);
    if (order == 0)
        order = strcmp(a->project, b->project);
    if (order == 0)
        order = (a->created > b->created) - (a->created < b->created);
    return order ? order : strcmp(a->id, b->id);
}

void rows_sort(struct rows *rows, const char *first_project)
{
    if (rows->count > 1)
        qsort_r(rows->items, rows->count, sizeof(struct row *), compare_rows, (char *)first_project);
}

void rows_release(struct rows *rows)
{
    while (rows->count)
        rows_remove(rows, rows->items[rows->count - 1]);
    free(TAKE(rows->items));
}
