#include "state.h"

#include <stdlib.h>
#include <unistd.h>

#include "../container/container.h"

static void serve(struct session *session, uint16_t port, int socket)
{
    const struct services *services = session->services;
    if (port >= SERVICE_FIRST_MCP && port < SERVICE_FIRST_MCP + services->mcp.count)
        mcp_serve(session, services->mcp.items[port - SERVICE_FIRST_MCP], socket);
    else if (services->ssh_commands[0].count && (port == SERVICE_GIT_FETCH || port == SERVICE_GIT_PUSH))
        ssh_serve(session, port == SERVICE_GIT_PUSH, socket);
    else
        close(socket);
}

static struct services *services_of(struct session *session)
{
    network_serve(session, serve);
    return session->services = session->services ?: NEW(struct services);
}

void services_mcp_names(const struct session *session, struct strings *out)
{
    const struct strings *lists[] = {&session->record.options.mcp, &session->config->session.mcp};
    for (size_t list = 0; list < ARRAY_LENGTH(lists) && !session_is_builder(session) && !session->fork.checks;
         list++)
        for (size_t i = 0; i < lists[list]->count; i++)
            strings_add_once(out, lists[list]->items[i]);
}

static int no_such_server(const struct config *config, const char *name, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    for (size_t i = 0; i < config->gate_count; i++)
        if (config->gates[i].is_mcp)
            strings_add(&names, config->gates[i].name);
    AUTO_FREE char *known = strings_join(&names, ", "), *file = config_path(ORIGIN_USER, NULL);
    return error_set(err, "there is no [mcp.%s] in %s%s%s", name, file, *known ? "; it has " : "", known);
}

int services_add_mcp(struct session *session, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    services_mcp_names(session, &names);
    if (!names.count)
        return 0;
    if (names.count > NETWORK_MAX_GATES)
        return error_set(err, "a session can have at most %d MCP servers", NETWORK_MAX_GATES);
    for (size_t i = 0; i < names.count; i++) {
        const struct gate_config *server = config_mcp(session->config, names.items[i]);
        AUTO_FREE char *gate = str_format("mcp.%s", names.items[i]);
        if (!server)
            return no_such_server(session->config, names.items[i], err);
        if (session_log(session, MESSAGE(event_gate, gate, server->hosts)) < 0)
            return error_set(err, "the audit log cannot be written");
    }
    strings_copy(&services_of(session)->mcp, &names);
    AUTO_FREE char *text = strings_join(&names, "\n");
    container_file(session, SANDBOX_MCP_SERVERS, bytes_of(text));
    return 0;
}

void services_add_ssh(struct session *session, const struct remote *remote)
{
    struct services *services = services_of(session);
    services->ssh_target = (struct target){remote->target.host, remote->ssh_port ?: SSH_PORT};
    remote_ssh_command(session->record.project.root, remote, "git-upload-pack",
                       &services->ssh_commands[false]);
    remote_ssh_command(session->record.project.root, remote, "git-receive-pack",
                       &services->ssh_commands[true]);
}

void services_follow_config(struct session *session)
{
    struct pipeline *pipeline = session->services ? LIST_FIRST(&session->services->pipelines) : NULL;
    for (struct pipeline *next; pipeline; pipeline = next) {
        next = LIST_NEXT(pipeline, link);
        if (pipeline->to_server && !config_mcp(session->config, pipeline->gate))
            pipeline_close(pipeline);
    }
}

void services_release(struct session *session)
{
    struct services *services = session->services;
    if (!services)
        return;
    for (struct pipeline *next, *pipeline = LIST_FIRST(&services->pipelines); pipeline; pipeline = next) {
        next = LIST_NEXT(pipeline, link);
        pipeline_close(pipeline);
    }
    strings_release(&services->mcp);
    strings_release(&services->ssh_commands[false]);
    strings_release(&services->ssh_commands[true]);
    free(TAKE(session->services));
}
