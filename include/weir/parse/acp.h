/* The Agent Client Protocol, between an editor on the host and an agent in a session. The editor would read
 * files and run commands for the agent, so only what config/services/acp.json lists passes, built anew. */
#ifndef WEIR_PARSE_ACP_H
#define WEIR_PARSE_ACP_H

#include "weir/base.h"

enum { ACP_LINE_MAX_BYTES = 32 << 20, ACP_MAX_OPEN_REQUESTS = 1000 };

enum acp_side { ACP_EDITOR, ACP_AGENT };

/* What the caller is to do next. It takes from these as it goes. */
struct acp_output {
    struct buffer to[2];            /* lines, for each side */
    struct strings notices;         /* for the user */
    struct strings allowed, denied; /* the ids of weir's questions that the editor has answered */
};

struct acp;

struct acp *acp_new(const char *listing, const struct strings *workspaces, struct error *err);
void acp_free(struct acp *acp);
struct acp_output *acp_output(struct acp *acp);

void acp_take_line(struct acp *acp, enum acp_side from, struct bytes line);

/* Each shows weir's question in the editor's conversation, and is false until there is one. The first lets
 * the editor answer it; the second only tells of it. */
bool acp_ask(struct acp *acp, const char *question_id, const char *text);
bool acp_tell(struct acp *acp, const char *text);
void acp_withdraw(struct acp *acp, const char *question_id);

#endif
