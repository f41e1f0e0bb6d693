/* Keeping a command company: its streams or its terminal are joined to weir's, and signals are passed on.
 *
 * The command only ever gets pipes. A file could be opened again for writing through /proc, and a terminal
 * would let it read the user's keys for as long as it liked. */
#ifndef WEIR_CLI_SHARED_RELAY_H
#define WEIR_CLI_SHARED_RELAY_H

#include <termios.h>

#include "command.h"
#include "weir/parse/escapes.h"

/* Bytes on their way in one direction. `owned` is whichever of the two descriptors it must close. */
struct flow {
    int from, to, owned;
    struct buffer waiting;
    bool filtered;
    struct escape_filter filter;
};

struct relay {
    int signals;
    int streams[3]; /* for the command; closed by relay_run() */
    struct flow flows[3];
    size_t flow_count;
    int64_t answer_due; /* steady; 0 unless a far service has yet to acknowledge a signal */
    int terminal;       /* the command's pty, or -1 */
    struct termios saved_settings;
};

/* From here on, signals wait in `signals` until relay_run(). */
int relay_open(struct relay *relay, struct error *err);
int relay_join_streams(struct relay *relay, struct error *err);

/* Until the command that `reply` brings the control socket of has ended. Prints the exit summary, and returns
 * the status. */
int relay_run(struct relay *relay, struct message *reply, struct error *err);
void relay_close(struct relay *relay);

#define AUTO_RELAY AUTO(relay_close)

/* Whether standard input and output are both terminals; if so, the size. */
bool relay_terminal_size(struct terminal_extent *out);

/* 126 or 127, after saying why, when the error is that the command could not be run; else -1. */
int relay_failure_status(const struct error *err);

#endif
