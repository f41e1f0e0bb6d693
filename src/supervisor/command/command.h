/* The commands that clients start: the session's own, with its set-up, and further ones by `weir exec`. */
#ifndef WEIR_SUPERVISOR_COMMAND_COMMAND_H
#define WEIR_SUPERVISOR_COMMAND_COMMAND_H

#include "../container/container.h"
#include "../core/peers.h"

enum { STREAM_COUNT = 3 };

/* What a request gives, within reason; 80 by 24 for what it does not. */
struct terminal_extent extent_or_default(struct terminal_extent extent);

void command_begin(struct session *session, struct message *start); /* takes the streams that it brings */
const int *command_streams(const struct session *session);
void command_close_streams(struct session *session);
/* Waits until the command, or its set-up, runs. err->code is ENOENT or EACCES only if it cannot be run. */
int command_launch(struct session *session, struct error *err);
void command_follow_up(struct session *session);   /* begins a stop that was asked for */
int command_status(const struct session *session); /* or EXIT_UNKNOWN */
void command_release(struct session *session);

request_handler exec_on_start, exec_on_signal, exec_on_resize;
void exec_peer_left(struct session *session, uint64_t peer);
void exec_end_all(struct session *session); /* tells their clients that the session has ended */

/* shell.c: the user's shell inside, on a terminal of its own. It outlives its viewers. */
request_handler shell_on_view;
void shell_release(struct session *session);

#endif
