/* A microVM's settings, and its kernel, which is kept in the image cache. */
#include "state.h"
#include "weir/sandbox/microvm.h"

#include <sys/stat.h>

int kernel_prepare(struct session *session, struct error *err)
{
    if (!(session->runtime->can & CAN_BOOT))
        return 0;
    struct vm_settings *settings = &container_plan(session)->vm;
    const char *named = session->config->microvm.kernel;
    AUTO_FREE char *home = path_home();
    AUTO_STRINGS struct strings package = {0};
    struct stat status = {0};
    if (microvm_choose(session->config, settings, err) < 0)
        return -1;
    if (named) {
        strings_take(&package, named[0] == '~' ? str_format("%s%s", home, named + 1) : str_copy(named));
        if (stat(package.items[0], &status) < 0)
            return error_errno(err, "[microvm] kernel: %s", named);
        if (!S_ISREG(status.st_mode))
            return error_set(err, "[microvm] kernel: %s is not a package's file", named);
    }
    AUTO_FREE char *stamp = str_format("%s %jx %jx.%lx", named ?: "", (uintmax_t)status.st_size,
                                       (intmax_t)status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
    AUTO(made_release) struct made made = made_from(NULL, "the microVM's kernel", stamp);
    const struct image_recipe recipe = recipe_of(&made);
    const struct image_request request = request_for(session, made.name);
    struct image layer = IMAGE_NONE;
    if (image_get_layer(&recipe, &request, MICROVM_KERNEL_SCRIPT, &package, &layer, err) < 0)
        return -1;
    settings->kernel = str_copy(system_hold(session, layer)->root);
    return 0;
}
