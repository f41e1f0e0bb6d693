/* The ways to start init. A runtime turns a view into a command line. That command gets init's socket for
 * requests as its standard input, and its socket for events as its standard output. */
#ifndef WEIR_SANDBOX_RUNTIMES_H
#define WEIR_SANDBOX_RUNTIMES_H

#include "view.h"

struct runtime {
    const char *name;
    void (*extend)(struct view *view); /* optional: adds what it needs inside */
    int (*command)(struct view *view, struct strings *argv, struct error *err);
    bool own_kernel;     /* the host's seccomp filter and rlimits do not apply; init starts as user 0 */
    const char *chatter; /* optional: marks the lines on its standard error that explain no failure */
};

extern const struct runtime runtime_bubblewrap, runtime_gvisor;

/* bubblewrap's command line up to its "--", with `view` as the root, and with devices and /proc. */
int bubblewrap_begin(struct view *view, struct strings *argv, struct error *err);

/* Init's name when it is to call gvisor_start(), which returns only on failure. */
#define GVISOR_STARTER "/start-runsc"
int gvisor_start(char *const *argv, struct error *err);

#endif
