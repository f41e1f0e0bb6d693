/* The slow end of a session, after its clients have been let go. */
#include "core.h"

#include <stdlib.h>

#include "weir/work.h"

enum { HELPER_EXIT_MS = 10 * 1000 };

void session_leave_ending(struct session *session, struct process *helper)
{
    *ARRAY_PUSH(session->core->ending, session->core->ending_count) = *helper;
    *helper = (struct process){.pidfd = -1};
}

void session_leave_closing(struct session *session, int fd)
{
    *ARRAY_PUSH(session->core->closing, session->core->closing_count) = fd;
}

void leftovers_clear(struct session *session)
{
    struct core *core = session->core;
    for (size_t i = 0; i < core->closing_count; i++)
        fd_close(&core->closing[i]);
    for (size_t i = 0; i < core->ending_count; i++)
        process_finish(&core->ending[i], HELPER_EXIT_MS);
    free(TAKE(core->closing));
    free(TAKE(core->ending));
    /* A start that was refused still holds its client's standard error. */
    if (session->dir < 0)
        return;
    AUTO_FREE char *trash = work_trash_path(session->record.project.state);
    trash_empty(trash);
}
