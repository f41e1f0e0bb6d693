/* What a session would get of the user's agents. It goes a start's way, but writes and runs nothing. */
#include <fcntl.h>
#include <stdlib.h>

#include "handlers.h"
#include "weir/sandbox.h"
#include "weir/setup.h"

static void report_on(const struct service_call *call, const struct profile *profile,
                      const struct config *config, struct setup_report *out)
{
    struct error err;
    AUTO_SETUP struct setup setup = {0};
    AUTO_STRINGS struct strings workspaces = {0};
    AUTO(furnishing_release) struct furnishing furnishing = {.home = -1, .note = ""};
    AUTO_FREE char *home = sandbox_home(),
                   *memory = call->project ? setup_memory(profile, call->project->root) : NULL;
    if (call->project)
        strings_add(&workspaces, call->project->root);
    setup_begin(&setup, profile, config, &RUN_OPTIONS_EMPTY, home, &workspaces);
    if (setup_choose_provider(&setup, &(struct strings){0}, &err) < 0)
        setup.report.problem = str_copy(err.message);
    else if (setup.notice)
        strings_add(&setup.report.providers, setup.notice);
    setup_furnish(&setup, &furnishing);
    for (size_t i = 0; call->project && i < profile->local.count; i++) {
        AUTO_FREE char *path = path_join(call->project->root, profile->local.items[i]);
        if (path_exists(AT_FDCWD, path))
            strings_add(&setup.report.brought, profile->local.items[i]);
    }
    if (memory) {
        strings_add(&setup.report.brought, "its memory of this project");
        setup_report_released_memory(&setup, call->project->state);
    }
    COPY(setup_report, &setup.report, out);
}

int serve_agents(struct service_call *call, struct error *err)
{
    const char *named = REQUEST(call, service_agents)->text;
    struct setup_reports *reports = REPLY(call, service_agents);
    AUTO_CONFIG struct config *config = config_load(call->project ? call->project->root : NULL, err);
    AUTO_STRINGS struct strings names = {0};
    if (!config)
        return -1;
    secret_forbid_core_dumps();
    if (*named)
        strings_add(&names, named);
    else
        profile_names(&names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_PROFILE struct profile profile = {0};
        AUTO_FREE char *program = path_find_program(names.items[i], NULL);
        if (!*named && !program)
            continue;
        if (profile_load(names.items[i], &profile, err) < 0)
            return -1;
        report_on(call, &profile, config, ARRAY_PUSH(reports->items, reports->count));
    }
    return 0;
}
