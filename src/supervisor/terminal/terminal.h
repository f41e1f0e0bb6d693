/* The session's terminal, which the helper `weir-term` holds. A session on pipes has none. */
#ifndef WEIR_SUPERVISOR_TERMINAL_TERMINAL_H
#define WEIR_SUPERVISOR_TERMINAL_TERMINAL_H

#include "../core/peers.h"

int terminal_begin(struct session *session, struct error *err);
/* Takes over a pty's master. A later one replaces it, and goes on where its output ended. `program` is NULL
 * for the set-up. */
void terminal_connect(struct session *session, int master, const struct term_program *program);
void terminal_finish(struct session *session); /* waits for the last screen, and saves it */
void terminal_release(struct session *session);
void terminal_describe(const struct session *session, struct live_status *status);

request_handler terminal_on_view, terminal_on_send, terminal_on_screen;

#endif
