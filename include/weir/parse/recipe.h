/* What an image is built from: a Dockerfile, which a devcontainer.json may name. */
#ifndef WEIR_PARSE_RECIPE_H
#define WEIR_PARSE_RECIPE_H

#include "weir/base/doc.h"

enum { RECIPE_MAX_BYTES = 256 << 10 };

/* Paths are as written: relative to the devcontainer.json. */
struct recipe {
    char *image; /* to use as it is; or else */
    char *dockerfile, *context;
    struct strings arguments; /* for buildah */
    struct strings left_out;  /* features, and arguments that only an editor can fill in */
};

int recipe_of_devcontainer(const struct doc *devcontainer, struct recipe *out, struct error *err);
void recipe_release(struct recipe *recipe);

/* The editor fills in ${containerWorkspaceFolder} and ${localEnv:NAME}. Other braces are the shell's own. */
bool devcontainer_needs_editor(const char *text);

/* Appends the patterns of what a Dockerfile takes from its context. In doubt, that is "." for all of it. */
void dockerfile_sources(const char *text, struct strings *out);
/* Appends the hosts that its build is likely to need: registries, and a distribution's archive. */
void dockerfile_hosts(const char *text, struct strings *out);

#endif
