/* The commands at the start of a push over HTTP, which say what it would change. */
#ifndef WEIR_PARSE_GIT_PUSH_H
#define WEIR_PARSE_GIT_PUSH_H

#include "weir/base.h"

enum {
    GIT_PUSH_COMMANDS_MAX_BYTES = 1 << 20,
    GIT_PUSH_REF_MAX_BYTES = 1024,
};

/* Zeroed is the start of a push. */
struct git_push {
    struct strings refs; /* that it would create, move or delete */
    struct strings deleted;
    bool has_options;      /* with which a forge can be told to merge */
    size_t offset;         /* how far the body has been read */
    struct buffer commits; /* the ids to which it moves them, each followed by a space */
};

/* Call it again, with the same `push`, as `body` grows. `err` is filled in with PARSE_BAD. */
enum parse git_push_parse(struct bytes body, struct git_push *push, struct error *err);
void git_push_release(struct git_push *push);

#endif
