#include "weir/proto/gateway.h"

NUMBER_SHAPE(gateway_kind, enum gateway_kind, GATEWAY_OUTBOUND, GATEWAY_PUBLISHED)
WORD_SHAPE(socket_role, SOCKET_FACTORY, ONE_OF("answers", "tcp", "dns", "diag", "factory"))
STRUCT_SHAPE(addresses, SHAPE_ARRAY, ARRAY(items, count, address))

SHAPE(gateway_setup, INLINE(hello, hello), REQUIRED(variables), OPTIONAL(lanes),
      OPTIONAL(carried, .restricts = true))
SHAPE(carried_connection, REQUIRED(port), OPTIONAL(dial))
WORD_SHAPE(body_wish, BODY_WHOLE, ONE_OF("none", "start", "whole"))
WORD_SHAPE(secret_form, SECRET_SIGNS_AWS, ONE_OF("plain", "pair", "aws"))
SHAPE(request_terms, OPTIONAL_AS(body, body_wish, .restricts = true), OPTIONAL(read_only, .restricts = true),
      OPTIONAL(counts_tokens), OPTIONAL(status))
SHAPE(tokens, REQUIRED(input), REQUIRED(output), REQUIRED(cached))
SHAPE(fetch_order, REQUIRED(host), REQUIRED(port), REQUIRED(secure), REQUIRED(path), REQUIRED(like))
SHAPE(lane_report, REQUIRED(id), REQUIRED(parent))
SHAPE(redirect_report, REQUIRED(id), REQUIRED(location))
SHAPE(service_report, REQUIRED(port))
SHAPE(gateway_socket, REQUIRED_AS(role, socket_role))
SHAPE(gateway_settings, REQUIRED(upload_step))
SHAPE(connection_id, REQUIRED(id))
SHAPE(connection_verdict, REQUIRED(id), REQUIRED(allow), REQUIRED(inspect, .restricts = true),
      OPTIONAL(reason), OPTIONAL(gates), OPTIONAL_AS(addresses, addresses), OPTIONAL(pinned),
      INLINE(terms, request_terms))
SHAPE(lookup_verdict, REQUIRED(id), REQUIRED(allow))
SHAPE(upload, REQUIRED(host), OPTIONAL(sent))
SHAPE(gate_setup, REQUIRED(name), OPTIONAL(placeholder), OPTIONAL(header), REQUIRED(other_credentials),
      OPTIONAL_AS(form, secret_form), OPTIONAL(plain))
SHAPE(gate_secret, REQUIRED(gate), OPTIONAL(secret))
SHAPE(gateway_pause, REQUIRED(paused))
SHAPE(client_socket, REQUIRED(inode))
SHAPE(authority_certificate, REQUIRED(certificate))
SHAPE(forwarding, REQUIRED_AS(kind, gateway_kind), REQUIRED(port), OPTIONAL(listen_port))
SHAPE(forwarded, REQUIRED(listen_port))

SHAPE(connect_report, REQUIRED(id), REQUIRED_AS(kind, gateway_kind), REQUIRED(host), REQUIRED(port),
      POINTER(addresses, addresses))
SHAPE(addresses_report, REQUIRED(id), REQUIRED_AS(addresses, addresses))
SHAPE(request_report, REQUIRED(id), REQUIRED(method), REQUIRED(path), REQUIRED(size), OPTIONAL(gate),
      REQUIRED(refs), REQUIRED(push_options), OPTIONAL(deleted), OPTIONAL(credential), OPTIONAL(upgrade),
      OPTIONAL(secure), OPTIONAL(whole), OPTIONAL(commits))
SHAPE(problem_report, REQUIRED(id), REQUIRED(reason), REQUIRED(refused), OPTIONAL(method), OPTIONAL(path))
SHAPE(connection_totals, REQUIRED(id), REQUIRED(sent), REQUIRED(received))
SHAPE(traffic_report, LIST(connections, count, connection_totals))
SHAPE(lookup_report, REQUIRED(host), REQUIRED(record), OPTIONAL(id, .fallback = -1))
SHAPE(listening_ports, ARRAY(ports, count, uint16))
SHAPE(overflow_report, REQUIRED(limit), REQUIRED(refused))

#define REPLY_TYPE "done"
DEFINE_PROTOCOL(gateway_orders, GATEWAY_ORDERS, "Supervisor to gateway")
DEFINE_PROTOCOL(gateway_reports, GATEWAY_REPORTS, "Gateway to supervisor")

static void add_inspect(struct doc *json)
{
    doc_set_bool(json, "inspect", doc_bool(json, "inspect"));
}

const struct protocol gateway_orders_without_hello = {.kinds = gateway_orders_kinds, .complete = add_inspect};
