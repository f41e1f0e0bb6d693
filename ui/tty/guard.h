/* Gives the terminal back however the dashboard ends, a crash and SIGKILL included. */
#ifndef WEIR_UI_TTY_GUARD_H
#define WEIR_UI_TTY_GUARD_H

struct error;

/* Forks, and returns in the child. The parent passes signals on, stops when the child does, restores the
 * terminal if the child could not, and ends as the child did. If the parent is killed, the child gets
 * SIGTERM. */
int guard_terminal(struct error *err);

#endif
