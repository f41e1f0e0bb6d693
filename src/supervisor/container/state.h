/* What the files of this folder share. */
#ifndef WEIR_SUPERVISOR_CONTAINER_STATE_H
#define WEIR_SUPERVISOR_CONTAINER_STATE_H

#include "container.h"

struct container {
    struct sandbox *sandbox; /* NULL once killed */
    struct sandbox_plan plan;
    bool has_layers;
    struct sandbox_limits enforcers;
    struct event *deadline; /* [limits] time */
    LIST_HEAD(, inside_command) commands;
    unsigned pauses; /* a freeze is one */
};

#endif
