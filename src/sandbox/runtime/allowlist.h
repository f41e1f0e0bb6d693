/* [commands] allow: a guard rail for trusted mode, kept by Landlock. */
#ifndef WEIR_SANDBOX_RUNTIME_ALLOWLIST_H
#define WEIR_SANDBOX_RUNTIME_ALLOWLIST_H

#include "weir/base.h"

/* From now on this process and its descendants can start only these programs (names, or paths of files or
 * folders), with their interpreters and private helpers. One that is not installed is skipped. */
int allowlist_enforce(const struct strings *programs, struct error *err);

#endif
