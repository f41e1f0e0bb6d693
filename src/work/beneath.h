/* Paths that the agent may have written: beneath `root`, through no link, and never blocking on a FIFO. */
#ifndef WEIR_WORK_BENEATH_H
#define WEIR_WORK_BENEATH_H

#include "weir/work.h"

/* Each opens the folder that holds `path`. The first fails with errno; the second makes it if need be. */
int beneath_open_parent(int root, const char *path);
int beneath_make_parent(int root, const char *path, struct error *err);

int beneath_make_folder(int root, const char *path, struct error *err);
int beneath_read(int root, const char *path, size_t limit, struct buffer *out, struct error *err);
int beneath_write(int root, const char *path, struct bytes content,
                  struct error *err); /* whole or not at all */

#endif
