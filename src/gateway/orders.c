#include "orders.h"

#include <string.h>

#include "diag.h"
#include "gate.h"
#include "listener.h"
#include "resolver.h"
#include "tls.h"
#include "weir/sys.h"

static void on_socket(struct gateway *gateway, struct message *message)
{
    const char *role = message->fd_count == 1 ? doc_string(message->body, "role", NULL) : NULL;
    if (str_equal(role, "tcp"))
        listener_add(gateway, fd_take(&message->fds[0]), GATEWAY_OUTBOUND, 0);
    else if (str_equal(role, "dns"))
        resolver_listen(gateway->resolver, fd_take(&message->fds[0]));
    else if (str_equal(role, "answers"))
        gateway->answers = fd_take(&message->fds[0]);
    else if (str_equal(role, "diag"))
        gateway->diag = fd_take(&message->fds[0]);
    else if (str_equal(role, "factory"))
        gateway->factory = fd_take(&message->fds[0]);
}

static void on_settings(struct gateway *gateway, struct message *message)
{
    gateway->upload_step = (uint64_t)doc_int(message->body, "upload_step", 0);
}

static struct connection *named_connection(const struct gateway *gateway, const struct message *message)
{
    return connection_find(gateway, doc_int(message->body, "id", -1));
}

static void on_verdict(struct gateway *gateway, struct message *message)
{
    struct connection *connection = named_connection(gateway, message);
    if (connection)
        verdict_apply(connection, message->body);
}

static void on_held(struct gateway *gateway, struct message *message)
{
    struct connection *connection = named_connection(gateway, message);
    if (connection)
        verdict_hold(connection);
}

static void on_close(struct gateway *gateway, struct message *message)
{
    struct connection *connection = named_connection(gateway, message);
    if (connection)
        connection_abort(connection);
}

static void on_lookup(struct gateway *gateway, struct message *message)
{
    resolver_decide(gateway->resolver, doc_int(message->body, "id", -1), doc_bool(message->body, "allow"));
}

static void on_upload(struct gateway *gateway, struct message *message)
{
    const char *name = doc_string(message->body, "host", "");
    struct host host;
    struct site *site = host_from_wire(name, strlen(name), &host) ? sites_find(gateway->sites, &host) : NULL;
    if (!site)
        return;
    site->stopped = false;
    connections_wake(gateway, site);
}

static void on_gate(struct gateway *gateway, struct message *message)
{
    gates_add(&gateway->gates, message->body);
}

static void on_secret(struct gateway *gateway, struct message *message)
{
    gates_set_secret(gateway->gates, doc_string(message->body, "gate", ""),
                     doc_string(message->body, "secret", NULL));
}

static void on_servers(struct gateway *gateway, UNUSED struct message *message)
{
    AUTO_DOC struct doc *reply = doc_message("servers");
    diag_listening_ports(gateway, doc_child_array(reply, "ports"));
    channel_send(gateway->supervisor, reply);
}

static enum gateway_kind forward_kind(const struct doc *body)
{
    return doc_int(body, "kind", 0) == GATEWAY_PUBLISHED ? GATEWAY_PUBLISHED : GATEWAY_HOST_PORT;
}

static void on_unforward(struct gateway *gateway, struct message *message)
{
    listener_remove(gateway, forward_kind(message->body), (uint16_t)doc_int(message->body, "port", 0));
}

/* Answers a call: with `done`, or for NULL with `err`. */
static void reply(const struct gateway *gateway, const struct message *call, struct doc *done,
                  const struct error *err)
{
    AUTO_DOC struct doc *failure = done ? NULL : message_of_error(err);
    struct doc *answer = done ? done : failure;
    doc_set_int(answer, "call", doc_int(call->body, "call", 0));
    message_write(gateway->answers, answer, NULL, &(struct error){0});
}

static void on_pause(struct gateway *gateway, struct message *message)
{
    gateway->paused = doc_bool(message->body, "paused");
    connections_wake(gateway, NULL);
    AUTO_DOC struct doc *done = doc_message("done");
    reply(gateway, message, done, NULL);
}

static void on_client(struct gateway *gateway, struct message *message)
{
    const struct connection *connection = named_connection(gateway, message);
    AUTO_DOC struct doc *done = doc_message("done");
    doc_set_int(done, "inode", connection ? connection->client_inode : 0);
    reply(gateway, message, done, NULL);
}

static void on_authority(struct gateway *gateway, struct message *message)
{
    struct error err;
    AUTO_FREE char *certificate = tls_authority(gateway, &err);
    AUTO_DOC struct doc *done = doc_message("done");
    doc_set_string(done, "certificate", certificate);
    reply(gateway, message, certificate ? done : NULL, &err);
}

static void on_forward(struct gateway *gateway, struct message *message)
{
    struct error err;
    uint16_t port = (uint16_t)doc_int(message->body, "port", 0);
    uint16_t listen_port = (uint16_t)doc_int(message->body, "listen_port", 0);
    int result = listener_forward(gateway, forward_kind(message->body), port, &listen_port, &err);
    AUTO_DOC struct doc *done = doc_message("done");
    doc_set_int(done, "listen_port", listen_port);
    reply(gateway, message, result == 0 ? done : NULL, &err);
}

static const struct {
    const char *type;
    void (*obey)(struct gateway *gateway, struct message *message);
} orders[] = {
    {"verdict", on_verdict}, {"held", on_held},           {"close", on_close},   {"lookup", on_lookup},
    {"upload", on_upload},   {"servers", on_servers},     {"socket", on_socket}, {"settings", on_settings},
    {"gate", on_gate},       {"secret", on_secret},       {"pause", on_pause},   {"authority", on_authority},
    {"forward", on_forward}, {"unforward", on_unforward}, {"client", on_client},
};

void orders_obey(struct gateway *gateway, struct message *message)
{
    for (size_t i = 0; i < ARRAY_LENGTH(orders); i++) {
        if (str_equal(orders[i].type, message->type)) {
            orders[i].obey(gateway, message);
            return;
        }
    }
}
