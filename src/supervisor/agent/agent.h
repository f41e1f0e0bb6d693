/* What a real agent needs in an isolated session: its profile, and gates for its secrets. */
#ifndef WEIR_SUPERVISOR_AGENT_AGENT_H
#define WEIR_SUPERVISOR_AGENT_AGENT_H

#include "../core/session.h"
#include "weir/agent.h"
#include "weir/proto/work.h"
#include "weir/setup.h"

/* In either mode, before the work begins: finds the profile and the provider, and gives the command its task.
 */
int agent_choose(struct session *session, struct error *err);
/* The agent's local files, and the secrets that no file may bring in. */
void agent_work_rules(const struct session *session, struct work_rules *out);

/* Before an isolated session's container starts, in this order. They may wait. */
int agent_prepare(struct session *session, struct error *err);
int gates_prepare(struct session *session, struct error *err);
int agent_furnish(struct session *session, struct error *err);

struct term_program agent_program(const struct session *session); /* borrows from the profile */
void agent_hear_started(struct session *session);                 /* the command runs */
void gates_hear(struct session *session, const struct message *event);
void gates_follow_config(struct session *session);
void certificates_remove(const struct session *session); /* once nothing runs inside */
void agent_describe(const struct session *session, struct live_status *status);
void gates_describe(const struct session *session, struct live_status *status);
void agent_release(struct session *session);
void gates_release(struct session *session);

/* A deputy opens its gates as any supervisor does, and lends them to its machine in place of a gateway. */
void gates_lend(const struct session *session, struct lent_gates *out);
void gates_wipe(struct lent_gates *gates); /* and releases them */
bool gates_tend(struct session *session);  /* reads the secrets that are due; false if none can ever be */
bool gates_are_reading(const struct session *session);
void gates_rejected(struct session *session, const char *name);
int agent_lend_profile(const struct session *session, struct hosting *out, struct error *err);

/* The rest is for this folder. */

/* The profile whose gates and login serve the session, or NULL. */
const struct profile *agent_profile(const struct session *session);
const struct setup *
agent_setup(const struct session *session); /* where there is one, in an isolated session */

/* What `[session] env` gives the variable, or NULL. */
const char *agent_users_variable(const struct session *session, const char *name);

/* Inside, `path` below the home. */
char *agent_inside(const char *path);

/* Stands in for the browser of a `weir login` session: checks each page that the agent opens, publishes
 * its callback, and opens it on the host. `profile` must outlive it. */
struct login_browser;

struct login_browser *login_browser_open(struct session *session, const struct profile *profile,
                                         struct error *err);
void login_browser_start(struct login_browser *browser);
const char *login_browser_url(const struct login_browser *browser); /* the latest, or NULL */
void login_browser_close(struct login_browser *browser);            /* NULL is fine */

/* Makes programs inside trust the user's extra authorities, and the session's. Unless `at_once`, that one may
 * come with the first packet. */
int certificates_prepare(struct session *session, bool at_once, struct error *err);

#endif
