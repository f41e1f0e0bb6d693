/* The system calls that a container loses. */
#ifndef WEIR_SANDBOX_KEEPER_FILTER_H
#define WEIR_SANDBOX_KEEPER_FILTER_H

#include "weir/base.h"

/* Returns a memory file that holds the seccomp program, for init to load. */
int filter_compile(bool nested_namespaces, struct error *err);

#endif
