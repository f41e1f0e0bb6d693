/* What the files of this folder share. */
#ifndef WEIR_SUPERVISOR_SERVICES_STATE_H
#define WEIR_SUPERVISOR_SERVICES_STATE_H

#include "../network/network.h"
#include "services.h"

struct services {
    struct strings mcp;             /* in the order of their ports */
    struct strings ssh_commands[2]; /* to fetch, and to push */
    struct target ssh_target;
    LIST_HEAD(, pipeline) pipelines;
    size_t pipeline_count;
};

struct pipeline {
    LIST_ENTRY(pipeline) link;
    struct session *session;
    char *gate;
    int socket; /* the agent's. It closes last, so that the agent finds the reason for a failure. */
    struct process filter, server;
    struct channel *to_filter, *to_server;
    struct event *server_end; /* of ssh */
    struct call *serving;     /* of an MCP server */
    bool server_has_ended;
    bool refused; /* the latest call */
    int errors;   /* ssh's */
    struct event *patience;
    LIST_HEAD(, waiting_call) calls;
    void (*hear)(struct pipeline *pipeline, const struct message *call);
};

/* pipeline.c */

/* Takes over `socket`. `server_fds` get the server's input and output. NULL, and the agent is told, on a
 * failure. */
struct pipeline *pipeline_open(struct session *session, const char *gate, int socket,
                               const struct filter_setup *setup, int server_fds[2]);
void pipeline_permit(struct pipeline *pipeline, const struct message *call, const char *action,
                     const struct target *target);
void pipeline_ask(struct pipeline *pipeline, const struct message *call, const struct asking *asking);
void pipeline_server_ended(struct pipeline *pipeline, const char *failure); /* or NULL */
void pipeline_close(struct pipeline *pipeline);

void mcp_serve(struct session *session, const char *name, int socket);
void ssh_serve(struct session *session, bool pushes, int socket);

#endif
