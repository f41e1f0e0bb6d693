/* Starts a container, tries its network, a command and a pause, and ends it. */
#ifndef WEIR_VERIFY_CONTAINER_H
#define WEIR_VERIFY_CONTAINER_H

#include "weir/sandbox.h"

int container_try(const struct keeper_opening *opening, const struct sandbox_plan *plan,
                  struct sandbox_limits *limits, struct error *err);

#endif
