/* A throwaway repository, for commands that need a session but have no project. */
#ifndef WEIR_CLI_SCRATCH_H
#define WEIR_CLI_SCRATCH_H

#include "command.h"

struct scratch {
    char *folder; /* private, in the temporary folder */
    struct project project;
};

int scratch_create(const char *project_name, struct scratch *out, struct error *err);

/* Commits all the project's files. */
int scratch_commit(const struct scratch *scratch, struct error *err);

/* Holds back the signals that would skip the clean-up, and returns a descriptor that is readable when one
 * has come. */
int scratch_hold_signals(struct error *err);

/* Stops the project's sessions, and removes them and it. */
void scratch_remove(struct scratch *scratch);

#define AUTO_SCRATCH AUTO(scratch_remove)

#endif
