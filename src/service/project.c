/* A project's mode, which its new sessions take. */
#include "handlers.h"

#include <string.h>

enum { WHY_MAX_BYTES = 1024 };

void project_describe(const struct project *project, struct project_status *out)
{
    struct error err;
    struct project_mode mode = {0};
    *out = (struct project_status){0};
    if (!project)
        return;
    AUTO_CONFIG struct config *config = config_load(project->root, &err);
    if (!config || project_mode_load(config, &mode, &err) < 0) {
        project_mode_clear(&mode);
        out->mode_problem = str_copy(err.message);
    }
    if (!config || config_check_mode(config, MODE_TRUSTED, &err) < 0)
        out->trusted_refusal = str_copy(err.message);
    out->root = str_copy(project->root);
    out->mode = mode.mode;
    out->until = mode.until;
    out->why = mode.why;
    out->has_command = config && config->session.command;
}

int serve_project(struct service_call *call, UNUSED struct error *err)
{
    project_describe(call->project, REPLY(call, service_project));
    return 0;
}

int serve_mode(struct service_call *call, struct error *err)
{
    const struct mode_change *change = REQUEST(call, service_mode);
    bool trusted = change->mode == MODE_TRUSTED;
    if (change->why && strlen(change->why) > WHY_MAX_BYTES)
        return error_set(err, "a reason may have at most %d bytes", WHY_MAX_BYTES);
    if (change->seconds < 0 || change->seconds > INT32_MAX)
        return error_set(err, "that is no time limit");
    /* Neither a broken file nor a broken log may keep a project out of the sandbox. */
    AUTO_CONFIG struct config *config = trusted ? config_load(call->project->root, err) : NULL;
    if (trusted && (!config || config_check_mode(config, MODE_TRUSTED, err) < 0))
        return -1;
    if (log_for_project(call->project,
                        MESSAGE(event_mode, mode_name(change->mode), change->seconds, change->why),
                        err) < 0 &&
        trusted)
        return error_wrap(err, "the switch cannot be logged");

    int64_t until = change->seconds ? (clock_unix_ms() + 999) / 1000 + change->seconds : 0;
    AUTO(project_mode_clear) struct project_mode next = {change->mode, until, str_copy(change->why)};
    if (project_mode_save(call->project->root, &next, err) < 0)
        return -1;
    store_announce();
    return 0;
}
