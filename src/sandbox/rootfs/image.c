/* An image as the container's root. */
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "plan.h"
#include "program.h"
#include "rootfs.h"
#include "weir/sys.h"

int image_open_file(const char *root, const char *path, int flags)
{
    struct open_how how = {.flags = (unsigned)flags | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    AUTO_FD int folder = open(root, O_PATH | O_CLOEXEC);
    return (int)syscall(SYS_openat2, folder, path, &how, sizeof how);
}

bool image_has(const char *root, const char *path)
{
    AUTO_FD int found = image_open_file(root, path, O_PATH);
    return found >= 0;
}

static bool image_has_program(const struct rootfs *rootfs, const char *name)
{
    AUTO_STRINGS struct strings folders = {0};
    const char *path = strings_variable(&rootfs->variables, "PATH");
    strings_split(&folders, path ? path : "", ":");
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *candidate = path_join(folders.items[i], name);
        if (image_has(rootfs->root, candidate))
            return true;
    }
    return false;
}

/* A program from npm needs the packages around it. Any other comes alone. */
static char *lent_part(const char *real)
{
    const char *packages = strstr(real, "/node_modules/");
    return str_copy_n(real, packages ? (size_t)(packages - real) + strlen("/node_modules") : strlen(real));
}

static int lend(struct rootfs *rootfs, const char *name, int depth, struct error *err)
{
    if (strchr(name, '/') || depth > PROGRAM_MAX_DEPTH || image_has_program(rootfs, name))
        return 0;
    AUTO_FREE char *real = program_locate(name);
    AUTO_FREE char *part = real ? lent_part(real) : NULL;
    if (!part || plan_overlap(&rootfs->private_places, part))
        return 0;

    AUTO_NEEDS struct program_needs needs;
    program_needs_read(real, &needs);
    if (needs.loader && !image_has(rootfs->root, needs.loader))
        return error_set(err,
                         "the image has no %s, and the host's cannot run there: it needs the C library of "
                         "%s. Install it in the image, or choose an image with that library",
                         name, needs.loader);
    if (needs.interpreter && !image_has(rootfs->root, needs.interpreter))
        return error_set(err,
                         "the image has no %s, and the host's is a script for %s, which the image lacks too. "
                         "Install it in the image",
                         name, needs.interpreter);

    AUTO_FREE char *part_inside = str_format(ROOTFS_LENT "%s", part);
    AUTO_FREE char *inside = str_format(ROOTFS_LENT "%s", real);
    AUTO_FREE char *on_path = path_join(SANDBOX_PROGRAMS, name);
    rootfs_add(rootfs, ROOTFS_READ_ONLY, part, part_inside)->steady = true;
    rootfs_add(rootfs, ROOTFS_LINK, inside, on_path);
    return needs.delegate && !str_equal(needs.delegate, name) ? lend(rootfs, needs.delegate, depth + 1, err)
                                                              : 0;
}

/* The host's shell and locales are not in the image. */
void image_adopt_variables(struct rootfs *rootfs, const struct sandbox_plan *plan)
{
    struct strings *variables = &rootfs->variables;
    for (size_t i = variables->count; i > 0; i--)
        if (str_starts_with(variables->items[i - 1], "LANG") ||
            str_starts_with(variables->items[i - 1], "LC_"))
            strings_remove(variables, i - 1);
    strings_set_variable(variables, "SHELL",
                         image_has(plan->image_root, "/bin/bash") ? "/bin/bash" : "/bin/sh");
    AUTO_FREE char *user = str_copy(strings_variable(variables, "USER"));
    strings_apply_variables(variables, plan->image_variables.items, plan->image_variables.count);
    strings_set_variable(variables, "USER", user);
}

int image_lend(struct rootfs *rootfs, const char *program, struct error *err)
{
    return lend(rootfs, program, 0, err);
}
