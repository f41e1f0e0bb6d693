#include "weir/channel.h"
#include "weir/proto/control.h"
#include "weir/sys.h"

enum { START_MS = 60 * 1000 };

int session_start_own(const struct start_request *request, const int *streams, struct error *err)
{
    int pair[2];
    if (socket_pair(pair, err) < 0)
        return -1;
    AUTO_FD int ours = pair[0], theirs = pair[1];
    AUTO_FREE char *program = helper_path("supervisor");
    struct process launcher;
    const struct spawn spawn = {.argv = (char *[]){program, NULL},
                                .fds = &(struct fd_move){theirs, HELPER_FD},
                                1,
                                .new_session = true,
                                .outlives_parent = true};
    if (process_spawn(&spawn, &launcher, err) < 0)
        return -1;
    process_finish(&launcher, START_MS);
    if (message_send(ours, with_fds(MESSAGE_OF(control_start, request), streams, streams ? 3 : 0), err) < 0)
        return -1;
    return fd_take(&ours);
}
