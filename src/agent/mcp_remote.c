/* An MCP server at a URL, reached with the user's curl. The filter has read the agent's messages, and puts
 * what the headers need before each, so that nothing of the agent's is parsed here:
 *
 *     METHOD <tab> TOOL <tab> VERSION <tab> ID <tab> JSON
 *
 * The handshake runs in turn, for it names the server's session. Every other message has a process of its
 * own. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/wait.h>
#include <unistd.h>

#include "private.h"
#include "weir/parse/mask.h"
#include "weir/sys.h"

enum { MAX_AT_ONCE = 64, MESSAGE_MAX_BYTES = 32 << 20, SERVER_ERROR = -32000, END_MS = 2000, CONFIG_FD = 3 };
enum label_part { METHOD, TOOL, VERSION, ID, JSON, PART_COUNT };

struct remote_server {
    const struct server_order *order;
    const char *secret;
    int out;
    char *session, *version; /* from the handshake */
};

struct response {
    int64_t status;
    bool streams, answered;
};

/* The lock keeps the lines of two processes apart. */
static void emit(const struct remote_server *server, struct buffer *line)
{
    AUTO(mask_release) struct mask mask = {0};
    mask_add(&mask, server->secret);
    buffer_add_char(line, '\n');
    mask_in_place(&mask, line->data, line->length);
    fcntl(server->out, F_SETLKW, &(struct flock){.l_type = F_WRLCK});
    fd_write_all(server->out, buffer_bytes(line));
    fcntl(server->out, F_SETLK, &(struct flock){.l_type = F_UNLCK});
    buffer_truncate(line, 0);
}

static void pass_message(struct remote_server *server, struct buffer *text, struct response *response)
{
    AUTO_DOC struct doc *message = doc_parse_loosely(buffer_bytes(text), &(struct error){0});
    const char *version = doc_string(doc_get(message, "result"), "protocolVersion", NULL);
    if (version && !version[strspn(version, "0123456789-")])
        str_replace(&server->version, version);
    if (doc_get(message, "jsonrpc") && (doc_get(message, "id") || doc_get(message, "method"))) {
        response->answered |= !doc_get(message, "method");
        emit(server, text);
    }
    buffer_truncate(text, 0);
}

static void read_header(struct remote_server *server, char *line, struct response *response)
{
    char *value = line, *name = strsep(&value, ": ");
    if (value && str_starts_with(name, "HTTP/"))
        response->status = strtol(value, NULL, 10);
    else if (value && strcasecmp(name, "Mcp-Session-Id") == 0 && !strchr(value, '\r'))
        str_replace(&server->session, str_trim(value));
    else if (value && strcasecmp(name, "Content-Type") == 0)
        response->streams = strcasestr(value, "text/event-stream");
}

static void read_response(struct remote_server *server, FILE *from, struct response *response)
{
    AUTO_BUFFER struct buffer message = {0};
    AUTO_FREE char *line = NULL;
    size_t room = 0;
    bool in_head = true;
    while (message.length <= MESSAGE_MAX_BYTES && !response->answered && getline(&line, &room, from) >= 0) {
        line[strcspn(line, "\r\n")] = '\0';
        if (in_head && *line)
            read_header(server, line, response);
        else if (in_head)
            in_head = response->status / 100 == 1;
        else if (!response->streams || str_starts_with(line, "data:"))
            buffer_add_text(&message, response->streams ? line + strlen("data:") : line);
        else if (!*line)
            pass_message(server, &message, response);
    }
    pass_message(server, &message, response);
}

static void add_header(struct buffer *headers, const char *name, const char *scheme, const char *value)
{
    if (value && *value)
        buffer_addf(headers, "%s: %s%s\n", name, scheme, value);
}

/* In a file, since other users can read a command line. */
static int headers_for(const struct remote_server *server, char *const *parts, struct error *err)
{
    const char *header = server->order->header;
    AUTO_BUFFER struct buffer headers = {0};
    buffer_add_text(&headers,
                    "Content-Type: application/json\nAccept: application/json, text/event-stream\nExpect:\n");
    add_header(&headers, header ?: "Authorization", header ? "" : "Bearer ", server->secret);
    add_header(&headers, "Mcp-Session-Id", "", server->session);
    add_header(&headers, "MCP-Protocol-Version", "", *parts[VERSION] ? parts[VERSION] : server->version);
    add_header(&headers, "Mcp-Method", "", parts[METHOD]);
    add_header(&headers, "Mcp-Name", "", parts[TOOL]);
    return fd_in_memory("headers", buffer_bytes(&headers), err);
}

static int post(struct remote_server *server, char *const *parts, struct response *response,
                struct error *err)
{
    int ends[2];
    AUTO_FD int headers = headers_for(server, parts, err),
                body = fd_in_memory("message", bytes_of(parts[JSON]), err);
    if (headers < 0 || body < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "preparing a request");
    AUTO_STRINGS struct strings command = {0};
    STRINGS_ADD(&command, "curl", "--disable", "--silent", "--include", "--no-buffer",
                "--suppress-connect-headers", "--globoff", "--connect-timeout", "30", "--header",
                "@/dev/fd/3", "--data-binary", "@-", "--url", server->order->url);
    const struct fd_move fds[] = {{body, STDIN_FILENO}, {ends[1], STDOUT_FILENO}, {headers, CONFIG_FD}};
    struct process curl = {0};
    int result =
        process_spawn(&(struct spawn){.argv = command.items, .fds = fds, ARRAY_LENGTH(fds)}, &curl, err);
    close(ends[1]);
    FILE *from = fdopen(ends[0], "r");
    if (from) {
        read_response(server, from, response);
        fclose(from);
    }
    int status = process_finish(&curl, response->answered ? 0 : END_MS);
    if (result < 0)
        return -1;
    return response->status
               ? error_set(err, "the server answered with status %d, and no result", (int)response->status)
               : error_set(err, "the server was not reached: curl ended with status %d", status);
}

static void send_message(struct remote_server *server, char *const *parts)
{
    struct error err;
    struct response response = {0};
    post(server, parts, &response, &err);
    if (response.answered || !*parts[ID])
        return;
    AUTO_DOC struct doc *failure = doc_object();
    AUTO_BUFFER struct buffer line = {0};
    doc_set_int(failure, "code", SERVER_ERROR);
    doc_set_string(failure, "message", err.message);
    buffer_addf(&line, "{\"jsonrpc\":\"2.0\",\"id\":%s,\"error\":", parts[ID]);
    doc_write(failure, DOC_ONE_LINE, &line);
    buffer_add_char(&line, '}');
    emit(server, &line);
}

int mcp_serve_remote(const struct server_order *order, const char *secret, int *fds, struct error *err)
{
    struct remote_server server = {order, secret, fds[MCP_OUT]};
    FILE *from = fdopen(fd_take(&fds[MCP_IN]), "r");
    if (!from)
        return error_errno(err, "reading the agent's messages");
    AUTO_FREE char *line = NULL;
    size_t room = 0, running = 0;
    while (getline(&line, &room, from) >= 0 && line) {
        char *rest = line, *parts[PART_COUNT];
        for (size_t i = 0; i < PART_COUNT; i++)
            parts[i] = strsep(&rest, "\t") ?: line + strlen(line);
        while (running && waitpid(-1, NULL, running < MAX_AT_ONCE ? WNOHANG : 0) > 0)
            running--;
        pid_t child = strstr(parts[METHOD], "initialize") ? -1 : fork();
        if (child <= 0)
            send_message(&server, parts);
        if (child == 0)
            _exit(0);
        running += child > 0;
    }
    while (wait(NULL) > 0)
        continue;
    fclose(from);
    free(server.session);
    free(server.version);
    return 0;
}
