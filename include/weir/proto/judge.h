/* What a supervisor asks of the helpers that parse the agent's bodies and calls. They are confined, and hold
 * no secret. */
#ifndef WEIR_PROTO_JUDGE_H
#define WEIR_PROTO_JUDGE_H

#include "weir/proto/message.h"

enum { JUDGE_PREVIEW_BYTES = 400, JUDGE_MAX_NAMED = 64 };

/* config/services/bodies.ini says which requests have which, by these names. */
enum body_kind {
    KIND_OTHER,
    KIND_GIT_FETCH,
    KIND_LFS_BATCH,
    KIND_NPM_AUDIT,
    KIND_NPM_PUBLISH,
    KIND_PYPI_PUBLISH,
    KIND_CRATE_PUBLISH,
    KIND_MODEL,
    KIND_GRAPHQL,
    KIND_AWS,
    KIND_RELEASE_TIME, /* a response: a registry's description of a package */
    KIND_NODE_ID,      /* a response: a forge's description of a repository */
};

const char *body_kind_name(enum body_kind kind);

/* The descriptor holds a head, and then the body with no framing. */
struct judge_request {
    enum body_kind kind;
    bool whole;
    const char *service; /* the file in config/services, for GraphQL */
    const char *subject; /* for that, the project's repository, as OWNER/NAME; for a release, its version */
};

/* Its texts come from the agent. */
struct judgement {
    bool passes;   /* it only reads, or is among what the service's file lists */
    char *action;  /* what it would do, or why that cannot be told; or NULL */
    char *refusal; /* why it must not pass at all, or NULL */
    char *consent; /* what one answer for the session lets pass, such as reading a bucket; or NULL */
    char *preview, *digest;
    char *id;                    /* of the repository that it changes or describes, or NULL */
    int64_t released;            /* Unix seconds, or 0 */
    struct strings urls;         /* that a model's provider would read */
    struct strings servers;      /* the URLs of MCP servers that it would call */
    struct strings hosted_tools; /* that reach hosts which the request does not name */
};

/* Its descriptors are the agent's socket, and the server's input and output. */
struct filter_setup {
    bool is_git;       /* else MCP */
    bool pushes;       /* for git */
    bool labels_lines; /* for a remote MCP server: see src/agent/mcp_remote.c */
};

struct filtered_call {
    const char *method, *tool; /* MCP; the second is NULL unless a tool is called */
    const char *arguments, *digest;
    struct strings refs, deleted; /* git */
    bool push_options;
};

/* clang-format off */
#define JUDGE_ORDERS(TELL, CALL) \
    CALL(judge_body, "judge", judge_request, judgement, "Says what a request would do.") \
    TELL(judge_filter, "filter", filter_setup, "Stands between the agent and a server, until either ends.")

#define JUDGE_REPORTS(TELL, CALL) \
    CALL(filter_asks, "ask", filtered_call, nothing, "Whether this may pass. A failure says why not.")
/* clang-format on */

DECLARE_PROTOCOL(judge_orders, JUDGE_ORDERS)
DECLARE_PROTOCOL(judge_reports, JUDGE_REPORTS)

shape_getter judgement_shape;

#endif
