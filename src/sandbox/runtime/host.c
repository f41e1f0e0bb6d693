/* Trusted mode: the same keeper and init, with no container. */
#include "allowlist.h"
#include "rows.h"
#include "weir/sys.h"

#include <unistd.h>

static int start(struct rootfs *rootfs, const struct sandbox_plan *plan, struct strings *argv,
                 struct error *err)
{
    strings_take(argv, helper_path("init"));
    strings_add_all(&rootfs->variables, environ);
    strings_apply_variables(&rootfs->variables, plan->variables.items, plan->variables.count);
    if (plan->allowed.count == 0)
        return 0;
    AUTO_STRINGS struct strings programs = {0};
    strings_add_all(&programs, plan->allowed.items);
    STRINGS_ADD(&programs, argv->items[0], plan->program);
    return allowlist_enforce(&programs, err);
}

const struct runtime runtime_host = {
    .name = "weir-init",
    .strength = STRENGTH_NONE,
    .can = CAN_RLIMIT,
    .start = start,
    .pause = freezer_start,
    .resume = freezer_end,
    .stop = freezer_kill_all,
    .pipes = SPAWN_GIVEN,
    .terminal = SPAWN_PTY,
};
