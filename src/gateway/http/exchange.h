/* HTTP/1 on a connection, one request and its response at a time. Bodies stream, in both directions at once.
 */
#ifndef WEIR_GATEWAY_HTTP_EXCHANGE_H
#define WEIR_GATEWAY_HTTP_EXCHANGE_H

#include "../relay/connection.h"
#include "gate.h"
#include "weir/parse/git_push.h"
#include "weir/parse/usage.h"

enum request_stage {
    REQUEST_AWAITED,
    REQUEST_PUSHING,   /* reading a push's commands, to ask about them */
    REQUEST_GATHERING, /* reading its body, which the supervisor wants to see */
    REQUEST_ALLOWED,   /* or being asked about; nothing of it has left */
    REQUEST_BODY,
    REQUEST_SENT,
};

enum response_stage { RESPONSE_NONE, RESPONSE_HEAD, RESPONSE_BODY };

struct exchange {
    enum request_stage request_stage;
    struct http_head request;
    struct http_body request_body;

    const struct gate *gate; /* whose secret goes in */
    bool dialled;            /* for this request */
    bool has_credential;     /* of any kind */

    struct git_push push;
    struct buffer early; /* content that was read before the request was allowed */
    bool early_is_all;

    enum response_stage response_stage;
    struct http_body response_body;
    struct mask mask;
    struct usage usage;
    struct buffer trailers;
};

enum step exchange_step(struct connection *connection);
void exchange_finish(struct connection *connection); /* frees it, if there is one */

/* request.c: all that happens to a request before its head leaves */
enum step request_step_awaited(struct connection *connection);
enum step request_step_allowed(struct connection *connection);
void request_forget(struct connection *connection); /* reports what its response has cost */

/* asking.c: the question about a request, and reading its body for that */
enum step asking_start(struct connection *connection);
enum step asking_gather(struct connection *connection);
enum step asking_step_pushing(struct connection *connection);
enum step asking_step_gathering(struct connection *connection);

#endif
