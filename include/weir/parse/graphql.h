/* A GraphQL document, as far as judging it needs: its operations, fragments and fields. */
#ifndef WEIR_PARSE_GRAPHQL_H
#define WEIR_PARSE_GRAPHQL_H

#include "weir/base.h"

enum { GRAPHQL_MAX_BYTES = 1 << 20, GRAPHQL_MAX_DEPTH = 64 };

enum graphql_kind {
    GRAPHQL_DOCUMENT,
    GRAPHQL_OPERATION, /* named "query", "mutation" or "subscription" */
    GRAPHQL_FRAGMENT,
    GRAPHQL_FIELD,  /* by its own name, whatever its alias */
    GRAPHQL_SPREAD, /* of the fragment of that name */
    GRAPHQL_INLINE_FRAGMENT,
};

struct graphql_node {
    enum graphql_kind kind;
    char *name;
    /* NAME="TEXT for a plain string, NAME=$VARIABLE, and NAME=? for all else. One that is given twice is also
     * "?". */
    struct strings arguments;
    struct graphql_node *children;
    size_t count;
};

int graphql_parse(const char *text, struct graphql_node *out,
                  struct error *err); /* release `out` even then */
void graphql_release(struct graphql_node *node);

#endif
