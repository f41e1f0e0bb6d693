/* The system calls that a container loses. */
#ifndef WEIR_SANDBOX_PROCESS_FILTER_H
#define WEIR_SANDBOX_PROCESS_FILTER_H

#include "weir/base.h"

/* Returns a memory file that holds the seccomp program, for init to load. */
int filter_compile(bool nested_namespaces, struct error *err);

int filter_apply(struct error *err); /* to this process, with no nested namespaces */

#endif
