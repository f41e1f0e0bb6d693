/* Patterns with the meaning of gitignore(5), and the names that git accepts. Pure. */
#ifndef WEIR_WORK_GLOBS_H
#define WEIR_WORK_GLOBS_H

#include "weir/base.h"

enum { GLOBS_MAX_BYTES = 1 << 20, GLOB_MAX_BYTES = 4096 };

/* Zeroed is empty. */
struct globs {
    struct glob_rule *rules;
    size_t count;
    bool any_case;
};

enum glob_match { GLOB_UNMATCHED, GLOB_MATCHED, GLOB_NEGATED };

/* Adds each line of `text`. As in git, a malformed pattern matches nothing. */
void globs_add(struct globs *globs, struct bytes text);
void globs_add_all(struct globs *globs, const struct strings *patterns);
char *glob_of_path(const char *path); /* a pattern for just that one */
void globs_release(struct globs *globs);

#define AUTO_GLOBS AUTO(globs_release)

/* What the last matching pattern says of this path itself. */
enum glob_match globs_judge(const struct globs *globs, const char *path, bool is_folder);

/* Whether the path, or a folder above it, is matched. */
bool globs_cover(const struct globs *globs, const char *path, bool is_folder);

/* False for "", ".", "..", a name with a slash, and whatever some file system would take for ".git". */
bool entry_name_is_safe(const char *name);

#endif
