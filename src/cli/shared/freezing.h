/* What `weir freeze` and `weir thaw` share. */
#ifndef WEIR_CLI_SHARED_FREEZING_H
#define WEIR_CLI_SHARED_FREEZING_H

#include "command.h"

extern const struct flag freezing_flags[];

int freezing_run(const struct arguments *arguments, const struct message_kind *request, struct error *err);

#endif
