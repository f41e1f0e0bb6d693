/* The gateway: the helper that answers the session's lookups and relays its connections. It decides
 * nothing. It asks the supervisor at each step, and a connection waits until the answer comes. It starts
 * after its supervisor, perhaps after an upgrade, so these messages may only grow.
 *
 * To the gateway
 *   setup      {variables}  first, and once: the proxy and CA variables
 *   socket     {role: answers, tcp, dns, diag or factory}, with that socket
 *   settings   {upload_step}
 *   verdict    {id, allow, reason, inspect, gates[], addresses[], pinned}  answers the four marked *
 *   held       {id}  the answer will take a while: watch whether the client leaves
 *   close      {id}
 *   lookup     {id, allow}
 *   upload     {host}  relay to this host again
 *   gate       {name, placeholder, header, other_credentials}
 *   secret     {gate, secret}
 *   servers    {}
 *   unforward  {kind, port}
 * and these calls. Each has a number, {call}, which the "done" or "error" on the socket for answers repeats:
 *   pause      {paused}
 *   client     {id} -> {inode} of the socket inside, or 0
 *   authority  {} -> {certificate}
 *   forward    {kind, port, listen_port} -> {listen_port}
 *
 * From the gateway
 *   connect *   {id, kind, host, port, addresses[] if it knows them}
 *   addresses * {id, addresses[]}  after an allow that gave none
 *   request *   {id, method, path, size, gate, refs[], push_options}
 *   problem *   {id, reason, refused, method, path}  it has refused the connection itself, or cannot serve it
 *   traffic     {connections: [{id, sent, received}]}  totals so far
 *   closed      the same, for the last time
 *   lookup      {host, record, id if it needs an answer}
 *   upload      {host, sent}  a multiple of upload_step was passed, and relaying to the host has stopped
 *   rejected    {gate}
 *   servers     {ports[]}
 */
#ifndef WEIR_GATEWAY_H
#define WEIR_GATEWAY_H

enum {
    /* A connection's id, modulo this, is its slot: no two open connections share one. */
    GATEWAY_MAX_CONNECTIONS = 4096,
    GATEWAY_MAX_ADDRESSES = 16, /* of one name */
    GATEWAY_MAX_FORWARDS = 64,
    GATEWAY_MAX_SERVERS = 64,
    GATEWAY_FAREWELL_MS = 2000, /* to report its last connections, once the supervisor has stopped writing */
};

enum gateway_kind {
    GATEWAY_OUTBOUND,
    GATEWAY_HOST_PORT, /* from inside, to the host's loopback */
    GATEWAY_PUBLISHED, /* from the host's loopback, to inside */
};

#endif
