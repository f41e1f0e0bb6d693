/* `weir doctor`: whether this machine has what weir needs. It starts real containers. */
#ifndef WEIR_VERIFY_DOCTOR_H
#define WEIR_VERIFY_DOCTOR_H

#include "weir/proto/service.h"

/* Reports each finding as it is made. `project` is a checkout's root, or NULL. */
int doctor_examine(const char *project, void (*report)(void *owner, const struct finding *finding),
                   void *owner, struct error *err);

#endif
