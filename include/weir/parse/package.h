/* The package that a download's path names. It goes by the path's form, so that it also knows mirrors. */
#ifndef WEIR_PARSE_PACKAGE_H
#define WEIR_PARSE_PACKAGE_H

#include "weir/base.h"

enum ecosystem { ECOSYSTEM_NPM, ECOSYSTEM_PYPI, ECOSYSTEM_CRATES };

/* Its texts hold only letters, digits and "@/._+!-". */
struct package {
    enum ecosystem ecosystem;
    char *name, *version;
    char *root; /* what the path has before the registry's own part, or "" */
};

const char *ecosystem_name(enum ecosystem ecosystem);

bool package_of_path(const char *path, struct package *out);
void package_release(struct package *package);

/* `spelling` is ECOSYSTEM:NAME, or that with @VERSION. Names compare as their registry compares them. */
bool package_is(const struct package *package, const char *spelling);

#endif
