#ifndef WEIR_SETUP_PRIVATE_H
#define WEIR_SETUP_PRIVATE_H

#include "weir/parse/settings.h"
#include "weir/setup.h"

/* setup.c */

char *users_home(void);             /* through no link */
char *shown_path(const char *path); /* with ~ for the home */
bool is_in_workspace(const struct setup *setup, const char *real);
bool matches_any(const struct strings *patterns, const char *name);

/* clean.c */

/* The same value without its secrets. `pointer` is its place; that
 * of each secret goes to `taken`. */
struct doc *cleaned_value(const struct doc *value, const char *pointer, const struct stand_ins *stand_ins,
                          struct strings *taken);
/* Overwrites gates' secrets and, if `tokens_too`, well-known tokens. */
void clean_text(struct buffer *text, const struct stand_ins *stand_ins, bool tokens_too,
                struct strings *taken);
bool headers_hold_credential(const char *lines);

/* view.c: what the agent would see outside */

/* Its variables by their names, and its settings under `settings`. */
struct doc *view_load(struct setup *setup, const struct strings *words, struct error *err);
int view_pass_variables(struct setup *setup, struct error *err);
void view_set_variable(struct setup *setup, const char *name, const char *value); /* until the release */

/* servers.c */

/* Takes the MCP servers that need a secret out of `settings`, which come from the file `source`. */
void servers_sift(struct setup *setup, struct doc *settings, const char *source);

/* references.c: the files that a file names. Each is an absolute path, or relative to that file. */

struct references {
    struct strings files, folders;
    struct strings texts; /* files that the agent itself reads, such as a prompt */
};

void references_in_settings(const struct strings *keys, const struct doc *settings, struct references *out);
void references_release(struct references *references);
void references_in_instructions(const char *text, struct strings *files);

/* home.c */

void settings_overlay(struct doc *object, const struct doc *over);
/* The user's main settings as they should be inside, but for their secrets. */
struct doc *home_adapt_settings(struct setup *setup, const char *source, const char *target,
                                const struct doc *users);
void home_put(struct setup *setup, struct furnishing *furnishing, const char *source, const char *target,
              struct bytes content);

/* gather.c */

void gather_files(struct setup *setup, struct furnishing *furnishing);

#endif
