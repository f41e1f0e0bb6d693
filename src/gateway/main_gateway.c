/* weir-gateway: see weir/proto/gateway.h. It lives in the host's network, and ends when its supervisor hangs
 * up. */
#include <signal.h>
#include <stdlib.h>

#include "http/fetch.h"
#include "http/gate.h"
#include "orders.h"
#include "phases.h"
#include "relay/inside.h"
#include "relay/listener.h"
#include "relay/lookup.h"
#include "relay/tls.h"
#include "resolver.h"
#include "weir/sys.h"

static void on_message(void *gateway, struct message *message)
{
    orders_obey(gateway, message);
}

static void on_drained(void *owner)
{
    const struct gateway *gateway = owner;
    resolver_resume(gateway->resolver);
}

static void on_closed(void *owner, const struct error *why)
{
    const struct gateway *gateway = owner;
    if (why)
        say("gateway: %s", why->message);
    event_base_loopbreak(gateway->loop);
}

/* Whole folders, because the files that name the DNS servers are replaced while the gateway runs. */
static int confine(const struct strings *variables, struct error *err)
{
    AUTO_STRINGS struct strings readable = {0};
    STRINGS_ADD(&readable, "/etc", "/run/systemd/resolve", "/run/NetworkManager", "/run/resolvconf");
    STRINGS_ADD(&readable, "/etc/resolv.conf", "/etc/hosts", "/etc/ssl/certs"); /* each may be a link */
    tls_trusted_paths(variables, &readable);
    const struct confinement confinement = {.abilities = CONFINE_READ_FILES | CONFINE_NETWORK,
                                            .readable = (const char *const *)readable.items};
    return confine_self(&confinement, err);
}

static void serve(struct gateway *gateway, const struct protocol *orders)
{
    const struct channel_handlers handlers = {on_message, on_closed, on_drained, orders};
    gateway->phases = &all_phases;
    gateway->on_sockets = orders_on_sockets;
    gateway->sites = sites_new();
    gateway->resolver = resolver_new(gateway);
    proxies_read(&gateway->proxies, &gateway->variables);
    connections_start(gateway);
    gateway->supervisor = channel_open(gateway->loop, HELPER_FD, &handlers, gateway);
    event_base_dispatch(gateway->loop);
    /* One more turn, to report what a command sent as it ended. None of that leaves the machine. */
    event_base_loop(gateway->loop, EVLOOP_ONCE | EVLOOP_NONBLOCK);

    lookups_free(gateway);
    connections_stop(gateway);
    fetches_free(gateway);
    /* The supervisor may first have a long snapshot to wait for. It is the one that gives up. */
    channel_flush(gateway->supervisor, -1);
    channel_close(gateway->supervisor);
    listeners_free(gateway);
    inside_free(gateway->inside);
    free(gateway->forwards);
    resolver_free(gateway->resolver);
    sites_free(gateway->sites);
    proxies_release(&gateway->proxies);
    gates_free(gateway->gates);
    tls_free(gateway->tls);
}

static int run(struct gateway *gateway, struct error *err)
{
    AUTO_MESSAGE struct message message = {0};
    if (message_receive(HELPER_FD, &gateway_orders, -1, &message, err) < 0)
        return -1;
    const struct gateway_setup *setup = BODY_IF(&message, order_setup);
    if (!setup)
        return error_set(err, "the first message must be the set-up");
    strings_add_all(&gateway->variables, setup->variables.items);
    gateway->lanes = setup->lanes;
    gateway->carried = setup->carried;
    if (confine(&gateway->variables, err) < 0)
        return -1;
    gateway->loop = event_base_new();
    if (!gateway->loop)
        return error_errno(err, "making an event loop");
    serve(gateway, setup->hello.release ? &gateway_orders : &gateway_orders_without_hello);
    event_base_free(gateway->loop);
    return 0;
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    AUTO_FREE struct gateway *gateway = NEW(struct gateway);
    gateway->answers = gateway->diag.fd = gateway->factory = -1;
    struct error err;
    int result = run(gateway, &err);
    if (result < 0)
        say("gateway: %s", err.message);
    strings_release(&gateway->variables);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
