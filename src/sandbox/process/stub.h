/* System calls that return at once. This is no boundary, unlike filter.h, and needs no libseccomp, so that
 * the static init can use it. */
#ifndef WEIR_SANDBOX_PROCESS_STUB_H
#define WEIR_SANDBOX_PROCESS_STUB_H

#include "weir/base.h"

/* From now on, in this process and its children, each of `calls` does nothing and fails with the errno
 * `code`, or succeeds for 0. With `first_argument`, only those that pass that value do. Programs of another
 * architecture are left alone. It also sets no_new_privs. Returns -1 with errno set. */
int stub_calls(const int *calls, size_t count, const uint32_t *first_argument, int code);

#endif
