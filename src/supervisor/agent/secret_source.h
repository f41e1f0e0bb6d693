/* Keeps the gateway supplied with one gate's secret. A secret is read when a request first needs it, and
 * again when it expires, its file changes or the server rejects it. */
#ifndef WEIR_SUPERVISOR_AGENT_SECRET_SOURCE_H
#define WEIR_SUPERVISOR_AGENT_SECRET_SOURCE_H

#include "../core/session.h"
#include "weir/agent.h"

struct secret_source;

/* `spelling` is as secret_read() takes it. `refresh` is in seconds; 0 for never. */
struct secret_source *secret_source_new(struct session *session, const char *gate, const char *spelling,
                                        uint64_t refresh);
void secret_source_free(struct secret_source *source);

/* Passes on a secret that the caller has just read from the source. */
void secret_source_set(struct secret_source *source, const char *secret);

/* Whether the gateway's copy is good. If not, it gets a new one, or word of a failure, later. */
bool secret_source_ready(struct secret_source *source);
void secret_source_rejected(struct secret_source *source);

/* For a deputy, which passes the secret on. */
const char *secret_source_value(const struct secret_source *source); /* or NULL */
bool secret_source_is_reading(const struct secret_source *source);
/* As secret_source_ready(), but what has failed is not run again unasked: it may prompt the user. */
void secret_source_tend(struct secret_source *source);

/* For a secret that serves no gate. It is read again whenever it is due, and `renewed` hears of each new one.
 */
void secret_source_keep_fresh(struct secret_source *source, const struct secret *known,
                              void (*renewed)(struct session *session));

/* Reads a secret in a helper, and waits for it. */
int secret_await(struct session *session, const char *spelling, const char *progress, struct secret *out,
                 struct error *err);

#endif
