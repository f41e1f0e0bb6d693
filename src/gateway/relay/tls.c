#include "tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdlib.h>

#include "authority.h"

enum {
    HANDSHAKE_MS = 30 * 1000,
    READ_AHEAD_BYTES = 64 << 10,
};

#define HTTP2 "h2"
static const char *const protocol_lists[] = {[false] = "\x08http/1.1", [true] = "\x02" HTTP2 "\x08http/1.1"};
static const char *const certificate_file_variables[] = {"SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS",
                                                         "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"};

struct tls {
    struct authority *authority;
    SSL_CTX *to_clients, *to_servers;
};

void tls_trusted_paths(const struct strings *variables, struct strings *out)
{
    STRINGS_ADD(out, X509_get_default_cert_area(), "/usr/share/ca-certificates",
                "/usr/local/share/ca-certificates", "/usr/share/pki", "/var/lib/ca-certificates");
    for (size_t i = 0; i < ARRAY_LENGTH(certificate_file_variables); i++) {
        const char *file = strings_variable(variables, certificate_file_variables[i]);
        if (file)
            strings_add(out, file);
    }
    const char *folders = strings_variable(variables, "SSL_CERT_DIR");
    strings_split(out, folders ? folders : "", ":");
}

static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = SSL_CTX_new(method);
    if (!context)
        return NULL;
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF | SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_default_read_buffer_len(context, READ_AHEAD_BYTES);
    return context;
}

static bool speaks_http2(const struct stream *stream)
{
    const unsigned char *name;
    unsigned length;
    SSL_get0_alpn_selected(stream->tls, &name, &length);
    return bytes_equal((struct bytes){name, length}, bytes_of(HTTP2));
}

static int choose_protocol(UNUSED SSL *tls, const unsigned char **chosen, unsigned char *chosen_length,
                           const unsigned char *offered, unsigned offered_length, void *gateway)
{
    struct bytes known = bytes_of(protocol_lists[((const struct gateway *)gateway)->lanes]);
    unsigned char *match;
    if (SSL_select_next_proto(&match, chosen_length, known.data, (unsigned)known.length, offered,
                              offered_length) != OPENSSL_NPN_NEGOTIATED)
        return SSL_TLSEXT_ERR_NOACK;
    *chosen = match;
    return SSL_TLSEXT_ERR_OK;
}

static struct tls *current_tls(struct gateway *gateway, struct error *err)
{
    struct authority *authority = gateway->tls ? NULL : authority_new(err);
    if (authority) {
        gateway->tls = NEW(struct tls);
        gateway->tls->authority = authority;
    }
    return gateway->tls;
}

char *tls_authority(struct gateway *gateway, struct error *err)
{
    const struct tls *tls = current_tls(gateway, err);
    return tls ? authority_certificate(tls->authority) : NULL;
}

void tls_free(struct tls *tls)
{
    if (!tls)
        return;
    SSL_CTX_free(tls->to_clients);
    SSL_CTX_free(tls->to_servers);
    authority_free(tls->authority);
    free(tls);
}

static SSL *new_client_session(struct gateway *gateway)
{
    struct tls *tls = gateway->tls;
    if (!tls->to_clients && (tls->to_clients = new_context(TLS_server_method())))
        SSL_CTX_set_alpn_select_cb(tls->to_clients, choose_protocol, gateway);
    return tls->to_clients ? SSL_new(tls->to_clients) : NULL;
}

enum step tls_start_client(struct connection *connection)
{
    struct stream *client = &connection->client;
    struct error err;
    struct tls *tls = current_tls(connection->gateway, &err);
    SSL *session = tls ? new_client_session(connection->gateway) : NULL;
    BIO *hello = session ? BIO_new(BIO_s_mem()) : NULL;
    if (hello)
        SSL_set0_rbio(session, hello);
    if (!hello || BIO_write(hello, client->in.data, (int)client->in.length) <= 0 ||
        !SSL_set_wfd(session, client->fd) ||
        !authority_certify(tls->authority, &connection->target.host, session)) {
        SSL_free(session);
        return connection_refuse(connection, REFUSAL_UNREACHABLE, "weir could not make a certificate for it");
    }

    SSL_set_accept_state(session);
    client->tls = session;
    connection->secure = true;
    buffer_release(&client->in);
    return connection_enter(connection, PHASE_CLIENT_TLS);
}

/* PARSE_MORE while it waits for the socket. `*why` is set with PARSE_BAD, to NULL if the peer only hung up.
 */
static enum parse shake_hands(struct stream *stream, const char **why)
{
    ERR_clear_error();
    int result = SSL_do_handshake(stream->tls);
    int kind = SSL_get_error(stream->tls, result);
    *why = kind == SSL_ERROR_SSL ? ERR_reason_error_string(ERR_peek_last_error()) : NULL;
    ERR_clear_error();
    stream->readable = stream->writable = true;
    return result == 1                                                   ? PARSE_DONE
           : kind == SSL_ERROR_WANT_READ || kind == SSL_ERROR_WANT_WRITE ? PARSE_MORE
                                                                         : PARSE_BAD;
}

enum step tls_step_client(struct connection *connection)
{
    struct stream *client = &connection->client;
    const char *why;
    enum parse parse = shake_hands(client, &why);
    if (parse == PARSE_DONE)
        return connection_enter(connection, speaks_http2(client) ? PHASE_CLIENT_HTTP2 : PHASE_HTTP);
    if (parse == PARSE_BAD && why)
        return connection_refuse(connection, REFUSAL_UNREACHABLE,
                                 "TLS with the program failed (%s); it must trust the session's CA, which a "
                                 "session may get only from a stop and a resume",
                                 why);
    if (parse == PARSE_BAD)
        return STEP_FINISHED;

    /* The hello has been read from memory. The rest comes from the socket. */
    BIO *source = SSL_get_rbio(client->tls);
    if (BIO_method_type(source) != BIO_TYPE_MEM || BIO_pending(source) > 0)
        return STEP_BLOCKED;
    return SSL_set_rfd(client->tls, client->fd) ? STEP_MOVED : STEP_FINISHED;
}

static void load_trust(SSL_CTX *context, const struct strings *variables)
{
    SSL_CTX_set_default_verify_paths(context);
    for (size_t i = 0; i < ARRAY_LENGTH(certificate_file_variables); i++) {
        const char *file = strings_variable(variables, certificate_file_variables[i]);
        if (file)
            SSL_CTX_load_verify_file(context, file);
    }
    const char *folders = strings_variable(variables, "SSL_CERT_DIR");
    if (folders)
        SSL_CTX_load_verify_dir(context, folders);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
}

static bool expect_host(SSL *session, const struct host *host)
{
    if (host_is_address(host, NULL))
        return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host->text);
    return SSL_set_tlsext_host_name(session, host->text) &&
           X509_VERIFY_PARAM_set1_host(SSL_get0_param(session), host->text, 0);
}

enum step tls_start_server(struct connection *connection)
{
    struct tls *tls = current_tls(connection->gateway, &(struct error){0});
    struct stream *server = &connection->server;
    struct bytes protocols = bytes_of(protocol_lists[connection->is_lane]);
    if (tls && !tls->to_servers && (tls->to_servers = new_context(TLS_client_method())))
        load_trust(tls->to_servers, &connection->gateway->variables);

    /* Bytes that came before the handshake would pass for the server's own. */
    server->tls = tls && tls->to_servers && server->in.length == 0 ? SSL_new(tls->to_servers) : NULL;
    if (!server->tls || !expect_host(server->tls, &connection->target.host) ||
        !SSL_set_fd(server->tls, server->fd) ||
        SSL_set_alpn_protos(server->tls, protocols.data, (unsigned)protocols.length) != 0)
        return connection_refuse(connection, REFUSAL_UNREACHABLE, "TLS could not be started");
    SSL_set_connect_state(server->tls);
    connection_enter(connection, PHASE_SERVER_TLS);
    connection_set_deadline(connection, HANDSHAKE_MS);
    return STEP_MOVED;
}

enum step tls_step_server(struct connection *connection)
{
    const char *why;
    enum parse parse = shake_hands(&connection->server, &why);
    if (parse == PARSE_DONE)
        return speaks_http2(&connection->server) ? connection_enter(connection, PHASE_SERVER_HTTP2)
                                                 : dial_done(connection);
    if (parse == PARSE_MORE && !connection->late)
        return STEP_BLOCKED;

    long verified = SSL_get_verify_result(connection->server.tls);
    if (verified != X509_V_OK)
        return connection_refuse(connection, REFUSAL_UNREACHABLE,
                                 "its certificate is not trusted (%s); a company's CA belongs in the host's "
                                 "store or in SSL_CERT_FILE there",
                                 X509_verify_cert_error_string(verified));
    return connection_refuse(connection, REFUSAL_UNREACHABLE, "TLS failed (%s)", why ? why : "no answer");
}
