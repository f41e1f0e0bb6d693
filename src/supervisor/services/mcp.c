/* MCP gates. The server's section is looked up at each use, so an edit applies at once. */
#include <fnmatch.h>

#include "state.h"

/* What questions about a tool are filed under. */
static const struct target mcp_target = {{QUESTION_MCP_HOST}, 443};

static void hear(struct pipeline *pipeline, const struct message *message)
{
    const struct filtered_call *call = BODY(message, filter_asks);
    const struct gate_config *server = config_mcp(pipeline->session->config, pipeline->gate);
    for (size_t i = 0; server && call->tool && i < server->allow.count; i++) {
        if (fnmatch(server->allow.items[i], call->tool, 0) == 0) {
            pipeline_permit(pipeline, message, call->tool, NULL);
            return;
        }
    }
    /* Arguments that were cut short must still tell two calls apart. */
    const char *arguments = call->arguments ?: "";
    AUTO_FREE char *detail = str_format("%s: %.200s %.500s%s%.*s", pipeline->gate, call->tool ?: call->method ?: "", arguments,
                                        str_ends_with(arguments, "…") ? " " : "", str_ends_with(arguments, "…") ? 16 : 0, call->digest ?: "");
    pipeline_ask(pipeline, message,
                 &(struct asking){.query = {mcp_target, .admitted = true}, str_trim(detail), .size = -1});
}

static void on_served(void *owner, UNUSED struct message *reply, const struct error *failure)
{
    struct pipeline *pipeline = owner;
    pipeline->serving = NULL;
    pipeline_server_ended(pipeline, failure ? failure->message : NULL);
}

static int start_server(struct pipeline *pipeline, const struct gate_config *server, const int fds[2],
                        struct error *err)
{
    static const struct channel_handlers handlers = {0};
    struct session *session = pipeline->session;
    struct target target;
    AUTO_FREE char *path = NULL;
    bool is_remote = server->url && url_split(server->url, &target, &path);
    if (network_permit(session, server->name, "connect", is_remote ? &target : NULL, err) < 0)
        return -1;
    int socket = helper_spawn("secret", HELPER_USER_ENVIRONMENT, &pipeline->server, err);
    if (socket < 0)
        return -1;
    const struct server_order order = {session->record.project.root,
                                       server->command,
                                       server->url,
                                       server->secret,
                                       server->env,
                                       server->header,
                                       server->hosts};
    pipeline->to_server = channel_open(session->loop, socket, &handlers, NULL);
    pipeline->serving =
        channel_call(pipeline->to_server, with_fds(MESSAGE_OF(secret_order_serve, &order), fds, 2), -1,
                     on_served, pipeline);
    return 0;
}

void mcp_serve(struct session *session, const char *name, int socket)
{
    const struct gate_config *server = config_mcp(session->config, name);
    int fds[2];
    struct error err = {.message = "its section is gone from the configuration"};
    struct pipeline *pipeline = pipeline_open(
        session, name, socket, &(struct filter_setup){.labels_lines = server && server->url}, fds);
    if (!pipeline)
        return;
    pipeline->hear = hear;
    if (!server || start_server(pipeline, server, fds, &err) < 0)
        pipeline_server_ended(pipeline, err.message);
    fd_close(&fds[0]);
    fd_close(&fds[1]);
}
