/* A call to the service, as its handler sees it, and what the handlers share. */
#ifndef WEIR_SERVICE_CALL_H
#define WEIR_SERVICE_CALL_H

#include "weir/audit.h"
#include "weir/machine.h"
#include "weir/service.h"
#include "weir/store.h"

struct service_call {
    struct outgoing request;
    struct message reply; /* zeroed, for the handler to fill in */
    const struct interim *interim;
    int interrupt;
    /* What the request is about, as far as its row in dispatch.c asks for it. The session's project is the
     * project. */
    const struct record *session;
    const struct project *project;
};

#define REQUEST(call, name) ((const name##_body *)(call)->request.body)
#define REPLY(call, name) BODY(&(call)->reply, name##_reply)

typedef int service_handler(struct service_call *call, struct error *err);

/* call.c */

void call_say(const struct service_call *call, struct outgoing report);
void call_notice(const struct service_call *call, const char *text);
void call_attach(struct service_call *call, int fd); /* with the reply, which takes it over */

/* find.c */

/* The error suggests a near name. */
int session_find(const struct about *about, struct record *out, struct error *err);
/* From the record and its lock alone. */
void status_of_record(const struct record *record, struct session_status *out);
/* Brings a record, and so its status, up to date from what its supervisor has said. */
void status_of_report(struct record *record, struct session_report *report, struct session_status *out);

/* machines.c: sessions that run on another machine */

/* Starts a deputy for one that has lost its own. It does not wait for the machine. */
void session_revive(const struct record *record);
void sessions_revive(const struct records *records);
int far_ask(const struct service_call *call, const struct record *session, struct outgoing request,
            struct machine *machine, struct message *reply,
            struct error *err); /* the caller closes `machine` */
/* Removes what the machine has of a stopped session. */
int far_remove(const struct service_call *call, const struct record *session, struct error *err);

/* supervisor.c: asking supervisors. Each fails with ESRCH when the session is not running. */

enum { SUPERVISOR_TIMEOUT_MS = 30 * 1000, STATUS_TIMEOUT_MS = 3000 };

int supervisor_dial(const struct record *record, struct error *err); /* one try, which never waits */
void supervisor_wake(int socket);                                    /* if a signal has stopped it */
int supervisor_connect(const struct record *record,
                       struct error *err); /* both, for as long as it takes to listen */
int supervisor_exchange(const struct service_call *call, int socket, struct outgoing request,
                        struct message *reply, struct error *err);
/* Connects and exchanges. In both, `reply` may be NULL. */
int supervisor_ask(const struct service_call *call, const struct record *record, struct outgoing request,
                   struct message *reply, struct error *err);
/* Passes a supervisor's notice or progress on to the client. */
void supervisor_relay(const struct service_call *call, const struct message *message);

/* One request to many supervisors at once, so that a slow one delays no other. */
struct round {
    struct outgoing request;
    int timeout_ms;
    bool wakes; /* one that a signal has stopped is continued; otherwise it counts as not answering */
    /* Optional. Gets each session's reply or failure as it comes, and returns true to end the round. */
    bool (*hear)(void *owner, size_t index, struct message *reply, const struct error *failure);
    void *owner;
};

void supervisors_ask(const struct records *records, const struct round *round);
void running_records(const struct project *project, struct records *out); /* NULL: every project's */

/* sessions.c */

int session_start(const struct service_call *call, const struct start_request *request, const int *streams,
                  struct record *out, struct error *err); /* returns its control socket */
int session_spawn_supervisor(int socket, struct process *launcher, struct error *err); /* on that socket */
int session_end(const struct service_call *call, const struct record *record, struct ending *out,
                struct error *err);

/* terminal.c */

int session_send(const struct service_call *call, struct bytes text, struct error *err); /* a follow-up */

/* log.c, evidence.c */

/* Dashboards are woken, but a running supervisor's features do not hear of these. */
int log_for_session(const struct record *record, const struct doc *event, struct error *err);
void call_log(const struct service_call *call, const struct record *session,
              struct outgoing event); /* a failure is a notice */
int log_for_project(const struct project *project, struct outgoing event, struct error *err);
char *log_path(const char *dir); /* `dir` is a record's `dir` or a project's `state` */
int log_verify(const char *path, const char *key_pem, struct audit_report *out, struct error *err);
char *log_receipt(const struct record *record, bool markdown, struct error *err);
/* A connection's bytes are logged when it closes. Before a receipt, this logs those of the open ones. */
void log_open_connections(const struct record *record);
/* Adds the newest land's receipt to the git note of `commit`. The land stands even if this fails. */
int log_attach_receipt(const struct record *record, const char *commit, struct error *err);

/* project.c, work.c, scratch.c */

void project_describe(const struct project *project, struct project_status *out); /* NULL is none */
int remove_session(const struct service_call *call, const struct record *session, bool force,
                   struct error *err);
int work_rename(struct record *session, struct error *err); /* a stopped one's branch; hold its lock */
int scratch_create(const char *project_name, struct scratch *out, struct error *err);
int scratch_commit(const struct scratch *scratch, struct error *err); /* all its files */
void scratch_remove(const struct service_call *call, const char *root);

#endif
