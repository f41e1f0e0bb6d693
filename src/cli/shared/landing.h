/* What `weir diff`, `weir land` and `weir pr` share. */
#ifndef WEIR_CLI_SHARED_LANDING_H
#define WEIR_CLI_SHARED_LANDING_H

#include "command.h"

/* The paths after `--`, as the service takes them. */
void tail_paths(const struct arguments *arguments, const char *root, struct strings *out);

/* On standard error: the commits, with their authors and what to look out for. */
void say_commits(const char *name, const struct work_arrival *arrival);

bool has_changed_since_shown(const struct work_arrival *arrival);

/* Lands exactly `arrival`, and asks about whatever is flagged. Returns an exit status, or -1. */
int land_arrival(const struct arguments *arguments, struct session_transfer request,
                 const struct work_arrival *arrival, struct error *err);

#endif
