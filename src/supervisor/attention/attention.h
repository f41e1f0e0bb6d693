/* Desktop notifications. They come from the supervisor, so they need no dashboard. */
#ifndef WEIR_SUPERVISOR_ATTENTION_ATTENTION_H
#define WEIR_SUPERVISOR_ATTENTION_ATTENTION_H

#include "../core/session.h"
#include "weir/term.h"

void attention_begin(struct session *session);
void attention_hear(struct session *session, const struct message *event);
void attention_finish(struct session *session);
void attention_release(struct session *session);

void attention_hear_turn(struct session *session, const struct turn *turn); /* it has changed */

#endif
