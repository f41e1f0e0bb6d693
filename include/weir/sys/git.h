/* The one way in which weir runs the user's git. It runs no hook and no file monitor, which an agent may have
 * written, and it ignores the variables by which a hook of another repository would redirect it. */
#ifndef WEIR_SYS_GIT_H
#define WEIR_SYS_GIT_H

#include "weir/sys.h"

struct git_run {
    const char *directory;
    const char *const *arguments; /* up to a NULL; see GIT_ARGUMENTS */
    struct bytes input;
    char *const *settings;  /* optional: KEY=VALUE, up to a NULL */
    char *const *variables; /* optional: NAME=VALUE, or NAME to remove it */
    int timeout_ms;         /* 0 for none */
    bool as_configured;     /* for reading the settings: none is overridden */
    const int *input_fd;    /* optional: in place of `input` */
    const int *lock;        /* optional: git holds it too, and finishes even if the caller is killed */
};

#define GIT_ARGUMENTS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* Appends what git prints to `output`, unless that is NULL. When git itself fails, err->code is ECHILD. */
int git_run(const struct git_run *run, struct buffer *output, struct error *err);

#endif
