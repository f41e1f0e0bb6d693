/* What a supervisor asks of the helper that holds one secret: it reads it and exits, or runs an MCP server
 * with it. */
#ifndef WEIR_PROTO_SECRET_H
#define WEIR_PROTO_SECRET_H

#include "weir/proto/message.h"

struct secret_request {
    const char *source;    /* as secret_read() takes it */
    const char *directory; /* the checkout, where git is asked */
    const char *rejected;  /* a value that the server has refused, or NULL */
};

struct secret {
    char *value;
    char *user;      /* for git; for AWS, the region; else NULL */
    int64_t expires; /* Unix milliseconds, or 0 if unknown */
};

/* Its descriptors are where the server's messages come from, and where they go. */
struct server_order {
    const char *directory;
    const char *command, *url;              /* one of them */
    const char *source, *variable, *header; /* of its secret; each may be NULL */
    struct strings hosts;                   /* with any, it runs in a sandbox */
};

/* clang-format off */
#define SECRET_ORDERS(TELL, CALL) \
    CALL(secret_order_read, "read", secret_request, secret, "Reads the secret.") \
    CALL(secret_order_serve, "serve", server_order, nothing, "Runs an MCP server. The reply comes at its end.")
/* clang-format on */

DECLARE_PROTOCOL(secret_orders, SECRET_ORDERS)

#endif
