/* What a program needs in order to start. */
#ifndef WEIR_SANDBOX_ROOTFS_PROGRAM_H
#define WEIR_SANDBOX_ROOTFS_PROGRAM_H

#include "weir/base.h"

enum { PROGRAM_HEAD_BYTES = 4096, PROGRAM_MAX_DEPTH = 4 };

struct program_needs {
    char *loader;      /* of a dynamically linked program */
    char *interpreter; /* of a script: the path after #! */
    char *delegate;    /* when that is env: the name that it looks up */
};

/* From the first bytes of a file. What is not found, or not understood, stays NULL. */
void program_needs_parse(struct bytes head, struct program_needs *out);
void program_needs_read(const char *path, struct program_needs *out);
void program_needs_release(struct program_needs *needs);

#define AUTO_NEEDS AUTO(program_needs_release)

/* The real path of a program named by a path, or by a name on this process's PATH; or NULL. */
char *program_locate(const char *name);

#endif
