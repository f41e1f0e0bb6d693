/* Naming files in the dialogs about landing, syncing, discarding and rewinding. */
#ifndef WEIR_UI_VIEWS_OUTCOME_H
#define WEIR_UI_VIEWS_OUTCOME_H

#include "weir/client.h"

enum { OUTCOME_NAMED_FILES = 200, OUTCOME_OUTPUT_LINES = 12 }; /* in a dialog */

/* Why it did not go through, with the files in the way. To be freed. */
char *outcome_describe(const struct work_outcome *outcome);

const char *last_lines(const char *text, size_t count); /* NULL has none */

/* Adds a line to a dialog. The name is escaped, so that one with a newline cannot pass for two. */
void work_name_file(struct buffer *text, const char *path, const char *note);

/* The same for the first of `paths`, of which there are `total` in all. */
void work_name_files(struct buffer *text, const struct strings *paths, size_t total);

#endif
