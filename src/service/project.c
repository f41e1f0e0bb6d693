/* A project as a whole: the mode that its new sessions take, and its first .weir.ini. */
#include "handlers.h"
#include "init/proposal.h"
#include "weir/agent.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum { WHY_MAX_BYTES = 1024 };

static char *agent_command(const struct project *project, const struct config *config)
{
    AUTO_STRINGS struct strings command = {0};
    AUTO_FREE char *agent = NULL;
    last_agent_load(project->state, &agent, &command);
    if (command.count == 3 && str_equal(command.items[1], "-c") && str_equal(command.items[0], "sh"))
        return str_copy(command.items[2]);
    if (command.count)
        return strings_quoted(&command);
    if (config && (config->session.agent || config->session.command))
        return str_copy(config->session.agent ?: config->session.command);
    return TAKE(agent);
}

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
    out->has_machines = config && config->machine_count;
    out->root = str_copy(project->root);
    out->mode = mode.mode;
    out->until = mode.until;
    out->why = mode.why;
    out->has_command = config && config->session.command;
    out->agent_command = agent_command(project, config);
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

/* It trusts nothing: part of the text comes from the repository. */
static int write_new_file(const char *path, const char *text, struct error *err)
{
    if (strlen(text) > INI_MAX_BYTES)
        return error_set(err, "%s would pass 1 MB, the limit for a configuration file", path);
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0 && errno == EEXIST)
        return error_set(err, "%s exists; `weir init --print` shows what a new one would hold", path);
    if (fd >= 0 && fd_write_all(fd, bytes_of(text)) == 0)
        return 0;
    error_format_errno(err, "writing %s", path);
    if (fd >= 0)
        unlink(path);
    return -1;
}

int serve_init(struct service_call *call, struct error *err)
{
    struct proposal_report *report = REPLY(call, service_init);
    report->text = proposal_text(call->project, &report->notes);
    report->path = config_path(ORIGIN_PROJECT, call->project->root);
    return REQUEST(call, service_init)->chosen ? write_new_file(report->path, report->text, err) : 0;
}
