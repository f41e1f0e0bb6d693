/* HTTP/2 is translated at the edges, so that one HTTP/1 exchange judges and carries every request:
 *
 *     client ══ front ─┬─ lane ──────── a server that speaks HTTP/1
 *                      └─ lane ─ back ══ a server that speaks HTTP/2
 *
 * A lane is a connection whose client is in memory. It serves one stream at a time, and has its own socket to
 * the server. So a request that is held, or slow, delays no other. */
#ifndef WEIR_GATEWAY_HTTP2_HTTP2_H
#define WEIR_GATEWAY_HTTP2_HTTP2_H

#include "../relay/connection.h"

enum step front_step(struct connection *connection);
void front_free(struct front *front); /* ends its lanes; NULL is fine */

enum step back_step(struct connection *connection); /* puts a back before the server's socket */
bool back_pump(struct connection *connection);
void back_free(struct back *back); /* NULL is fine */

#endif
