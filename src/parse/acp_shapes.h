/* Building a value anew by a shape of config/services/acp.json. */
#ifndef WEIR_PARSE_ACP_SHAPES_H
#define WEIR_PARSE_ACP_SHAPES_H

#include "weir/base/doc.h"

#define ACP_QUESTION_PREFIX "weir-"

struct acp_shapes {
    const struct doc *named;
    struct strings workspaces;
};

/* NULL if the value does not fit. */
struct doc *acp_rebuild(const struct acp_shapes *shapes, const struct doc *shape, const struct doc *value);
/* The text with no image in it, which an editor would fetch from the host. */
struct doc *acp_text(const char *text);

#endif
