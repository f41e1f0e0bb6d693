/* What `weir init` has found so far. */
#ifndef WEIR_SERVICE_INIT_PROPOSAL_H
#define WEIR_SERVICE_INIT_PROPOSAL_H

#include "weir/config/ini.h"
#include "weir/store.h"

/* The text of a .weir.ini for this project, to be freed. `notes` gains what the developer should know. */
char *proposal_text(const struct project *project, struct strings *notes);

/* Every value is spelled for the file already. */
struct proposal {
    char *image, *setup;
    char *dockerfile; /* of that image, in the project, and not spelled */
    bool sudo;
    const char *cannot_build; /* why no Dockerfile can be, or NULL */
    struct strings env, caches;
    struct strings presets, evidence;
    struct strings host_ports, publish;
    struct strings hosts; /* PATTERN=why */
    struct strings notes;
};

/* A spelling that `key` of [session] reads back as exactly `value`, to be freed; NULL if there is none. */
char *proposal_spell(const char *key, const char *value);
/* Adds a variable, unless it is there; a NULL value passes it in by name. Fails if it cannot be spelled. */
bool proposal_add_variable(struct proposal *proposal, const char *name, const char *value);

/* Adds the mirrors of a preset's service that the developer or the project has set up. */
void proposal_add_mirrors(struct proposal *proposal, const char *root, const struct preset *preset);

/* Adds the hosts of the git repositories that a lockfile names. */
void proposal_add_git_sources(struct proposal *proposal, const char *path);

void proposal_add_devcontainer(struct proposal *proposal, const char *root);
/* `path` is where the project has it. */
int proposal_read_devcontainer(struct proposal *proposal, const char *path, struct bytes text,
                               struct error *err);

void proposal_release(struct proposal *proposal);

#endif
