#include "weir/proto/judge.h"

const char *body_kind_name(enum body_kind kind)
{
    static const char *const names[] = {"other",       "git-fetch",    "lfs-batch",     "npm-audit",
                                        "npm-publish", "pypi-publish", "crate-publish", "model",
                                        "graphql",     "aws",          "release-time",  "node-id"};
    return names[kind];
}

WORD_SHAPE(body_kind, KIND_NODE_ID, body_kind_name(value))
SHAPE(judge_request, REQUIRED_AS(kind, body_kind), REQUIRED(whole), OPTIONAL(service), OPTIONAL(subject))
SHAPE(judgement, REQUIRED(passes), OPTIONAL(action), OPTIONAL(refusal, .restricts = true),
      OPTIONAL(consent, .restricts = true), OPTIONAL(preview), OPTIONAL(digest), OPTIONAL(id),
      OPTIONAL(released), OPTIONAL(urls, .restricts = true), OPTIONAL(servers, .restricts = true),
      OPTIONAL(hosted_tools, .restricts = true))
SHAPE(filter_setup, REQUIRED(is_git), REQUIRED(pushes), REQUIRED(labels_lines))
SHAPE(filtered_call, OPTIONAL(method), OPTIONAL(tool), OPTIONAL(arguments), OPTIONAL(digest), OPTIONAL(refs),
      OPTIONAL(deleted), OPTIONAL(push_options))

#define REPLY_TYPE "done"
DEFINE_PROTOCOL(judge_orders, JUDGE_ORDERS, "Supervisor to judge")
DEFINE_PROTOCOL(judge_reports, JUDGE_REPORTS, "Judge to supervisor")
