/* A question in one line. */
#ifndef WEIR_CLI_SHARED_QUESTION_H
#define WEIR_CLI_SHARED_QUESTION_H

#include "weir/proto/status.h"

char *question_text(const struct question *question); /* not yet escaped */

#endif
