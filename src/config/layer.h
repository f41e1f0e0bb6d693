/* One configuration file, as a set of facts; and the steps that make a configuration of several. */
#ifndef WEIR_CONFIG_LAYER_H
#define WEIR_CONFIG_LAYER_H

#include "keys.h"
#include "scan.h"
#include "weir/base/doc.h"

enum { LAYER_MAX_FACTS = 50000, LIST_MAX_ITEMS = 4096 };

/* A key with one value, or one item of a list, in canonical spelling: so trust follows what a file means. */
struct fact {
    const struct key *key;
    struct setting setting;
    struct value value;
    bool only_limits; /* of a lent list of requests */
};

struct layer {
    enum origin origin;
    char *path;
    struct buffer text;
    struct ini ini;
    struct doc *lent; /* in place of that */
    struct fact *facts;
    size_t count;
    const struct fact **sorted;
};

/* Checks `layer->text` and fills in the rest. */
int layer_parse(struct layer *layer, struct error *err);
void layer_add_defaults(struct layer *layer);
int layer_add_fact(struct layer *layer, const struct key *key, struct setting setting, struct error *err);
/* Readies it for the two questions below. */
void layer_index(struct layer *layer);
/* Whether it has an equal fact. */
bool layer_has(const struct layer *layer, const struct fact *fact);
/* Whether it has a fact with that section and key, whatever the value. */
bool layer_has_key(const struct layer *layer, const struct fact *fact);
void layer_release(struct layer *layer);

bool fact_is_request(const struct fact *fact);
/* The absolute path that a fact of [files] read names, to be freed. */
char *fact_path(const struct fact *fact, const char *project, struct error *err);

enum { LAYER_DEFAULTS, LAYER_USER, LAYER_LENT, LAYER_PROJECT, LAYER_COPY, LAYER_ADMIN, LAYER_COUNT };

struct config_sources {
    char *project;
    struct layer layers[LAYER_COUNT];
    bool all_trusted;     /* the copy has the very text of the file, so it is not parsed again */
    bool copy_is_foreign; /* it was kept for another repository at this path: it still restricts, and allows
                             nothing */
};

/* With only the defaults' layer filled in, and nothing merged. */
struct config *config_new(const char *project);
/* Parses the texts of the other layers, and merges them. */
int config_interpret(struct config *config, struct error *err);
/* Decides which facts of `config->sources` count, and applies them. */
int config_merge(struct config *config, struct error *err);

/* Stores one fact that counts. */
int config_apply(struct config *config, const struct fact *fact, struct error *err);
/* Makes one rule of `count` facts from one line of [hosts]. Without `grant`, it only limits the host. */
void config_apply_host(struct config *config, const struct fact *const *facts, size_t count, bool grant);
int config_check_sections(const struct config *config, struct error *err);
void config_release_values(struct config *config);

/* A file that weir keeps for the checkout at `project`, outside it. To be freed. */
char *config_kept_path(const char *project, const char *name);
/* Kept files start with a line that gives their version and their repository; `out` and `text` are without
 * it. Reading returns one of these, or -1. */
enum { KEPT_NOTHING, KEPT_FOR_THIS, KEPT_FOR_ANOTHER };
int config_kept_read(const char *project, const char *path, struct buffer *out, struct error *err);
int config_kept_write(const char *project, const char *path, const char *text, struct error *err);
/* Serialises changes to configuration files, until the returned descriptor closes. */
int config_lock(struct error *err);

/* lent.c */
char *lent_path(const char *project); /* NULL unless that is a mirror */
int lent_parse(struct config *config, struct error *err);

#define MODE_FILE ".weir.mode"

#endif
