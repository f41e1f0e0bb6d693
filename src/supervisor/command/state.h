/* What the files of this folder share. */
#ifndef WEIR_SUPERVISOR_COMMAND_STATE_H
#define WEIR_SUPERVISOR_COMMAND_STATE_H

#include "command.h"

struct command {
    int streams[STREAM_COUNT];      /* until the command has them */
    struct inside_command *running; /* the command or its set-up */
    bool setting_up;
    struct awaited launched; /* the first of the two */
    int status;

    struct event *stopping;
    size_t stop_step;

    LIST_HEAD(, exec) execs;
};

#endif
