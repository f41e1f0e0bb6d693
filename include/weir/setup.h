/* The user's set-up of an agent, as a session gets it: the provider that it would use outside, and copies of
 * its files with no secret in them. A start and `weir agents` go the same way, so they agree. */
#ifndef WEIR_SETUP_H
#define WEIR_SETUP_H

#include <sys/types.h>

#include "weir/agent.h"
#include "weir/proto/setup.h"
#include "weir/proto/status.h"

enum {
    SETUP_MAX_FILES = 50000,
    SETUP_MAX_BYTES = 512 << 20,
    SETUP_MAX_FILE_BYTES = 64 << 20,
    SETUP_MAX_DEPTH = 24,
    SETUP_MAX_OUTSIDE_HOME = 32, /* each such file is a mount */
    SETUP_MAX_LEFT = 200,        /* parts that are named */
};

/* Texts that must not come in, each with what stands in for it. */
struct stand_ins {
    struct strings texts, replacements;
};

void stand_ins_add(struct stand_ins *stand_ins, const char *text,
                   const char *replacement); /* NULL adds nothing */
char *stand_ins_apply(const struct stand_ins *stand_ins, const char *text);
void stand_ins_release(struct stand_ins *stand_ins);

/* One agent's set-up, for one project. */
struct setup {
    const struct profile *profile;
    const struct config *config;
    const char *session_id;    /* for placeholders */
    char *home;                /* inside */
    struct strings workspaces; /* their checkouts, the project's first; none outside a project */
    struct strings given;      /* the names of the variables that the user passes in */
    struct strings shared;     /* the host's paths that the session sees anyway */
    struct strings mcp_gates;

    struct gate_spec *gates; /* to open, for the provider */
    size_t gate_count;
    bool uses_login;
    char *notice;             /* for the start, on the credential; or NULL */
    struct strings variables; /* NAME=VALUE, to set inside */
    struct stand_ins stand_ins;
    struct strings dropped;        /* dotted paths of settings that must not come in */
    struct strings settings_files; /* those that chose the provider, by their paths inside */
    struct strings restore;        /* puts this process's variables back */
    struct setup_report report;
};

/* Borrows its arguments, but for `workspaces`. The configuration is not used after setup_furnish(). */
void setup_begin(struct setup *setup, const struct profile *profile, const struct config *config,
                 const struct run_options *options, const char *home, const struct strings *workspaces);

/* Works out the provider as the agent would, from the user's variables and files and the command's `words`.
 * Until the set-up is released, this process has the variables that those files set. It fails rather than let
 * a session use another provider than the agent would outside. */
int setup_choose_provider(struct setup *setup, const struct strings *words, struct error *err);

/* A file for a place outside the home. */
struct outer_file {
    char *path;
    struct buffer content;
};

struct furnishing {
    int home;         /* the session's, which the agent may have written; -1 to write nothing */
    const char *note; /* for the instruction file */
    struct outer_file outer[SETUP_MAX_OUTSIDE_HOME];
    size_t outer_count;
};

/* Copies the user's files in, adds the profile's home/ templates and the note, and registers the MCP gates.
 * It follows no link in the session's home. It replaces no file there, but for the main settings when the
 * user's are newer. */
void setup_furnish(struct setup *setup, struct furnishing *furnishing);
void furnishing_release(struct furnishing *furnishing);

/* For the profile's templates: `home`, `project`, and that with dashes as `project_dashed`. */
struct doc *setup_values(const char *home, const char *project);

/* Where on the host the user keeps what a session has at ~/PATH. */
char *setup_source(const struct profile *profile, const char *path);

/* The agent's memory of a project: its path below the home inside, or NULL if it has none. */
char *setup_memory(const struct profile *profile, const char *project);

/* Names the memory that sessions of release 0.1 wrote, unreviewed, in that project's state folder. */
void setup_report_released_memory(struct setup *setup, const char *project_state);

void setup_leave(struct setup *setup, const char *what, const char *why, const char *remedy);
void setup_release(struct setup *setup);

#define AUTO_SETUP AUTO(setup_release)

/* Appends a file without its secrets, and a phrase for each that it has taken out. It fails for settings that
 * may hold one and cannot be parsed. */
int setup_clean_file(const char *path, struct bytes text, const struct stand_ins *stand_ins,
                     struct buffer *out, struct strings *taken, struct error *err);

/* Each writes a file below a folder of the agent's, with its folders, through no link. The first fails with
 * EEXIST. */
int setup_write_file(int root, const char *path, struct bytes content, mode_t mode, struct error *err);
int setup_replace_file(int root, const char *path, struct bytes content, struct error *err);

#endif
