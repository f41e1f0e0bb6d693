/* weir-judge says what a request would do. Whatever it cannot tell is a question, never a pass. */
#ifndef WEIR_JUDGE_JUDGE_H
#define WEIR_JUDGE_JUDGE_H

#include "weir/base/doc.h"
#include "weir/config/ini.h"
#include "weir/parse/http.h"
#include "weir/proto/judge.h"

struct hearing {
    const struct judge_request *request;
    struct http_head head;
    struct bytes body; /* decompressed, and followed by a NUL */
    struct judgement *out;
};

/* `message` is a head, and then a body. */
void judge_message(const struct judge_request *request, struct bytes message, struct judgement *out);

/* Each fails when it cannot tell. */
typedef int body_judge(struct hearing *hearing, struct error *err);
body_judge judge_git_fetch, judge_lfs_batch, judge_npm_audit, judge_npm_publish, judge_pypi_publish,
    judge_crate_publish, judge_release_time, judge_model, judge_graphql, judge_node_id, judge_aws;

int service_load(const char *name, struct ini *out, struct error *err);
/* Whether one of the patterns under that key matches, as a shell's would. */
bool service_lists(const struct ini *service, const char *section, const char *key, const char *text);

/* encoding.c: `coding` is a Content-Encoding, or NULL. On failure `out` has what came before that. */
int body_decode(const char *coding, struct bytes body, struct buffer *out, struct error *err);

/* Each ends the process when either side has ended. */
_Noreturn void filter_git(bool pushes, const int fds[3]);
_Noreturn void filter_mcp(bool labels_lines, const int fds[3]);

/* mcp.c: reads one message of the agent's, and writes it anew from the fields that it knows. */
struct mcp_message {
    struct doc *rebuilt;
    const char *method, *tool; /* NULL in a response; NULL unless it calls one */
    bool is_routine;           /* the handshake, a list of tools, a notification or a response */
};

int mcp_read(struct bytes line, struct mcp_message *out, struct error *err);

#endif
