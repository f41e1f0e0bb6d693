#include "layer.h"

#include "weir/sys.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* After the version: the mode, the time at which it ends, and the reason, one to a line. */

int config_check_mode(const struct config *config, enum mode mode, struct error *err)
{
    const struct setting *line = config->forbids_trusted;
    if (mode != MODE_TRUSTED || !line)
        return 0;
    return error_set(err, "trusted mode is forbidden by %s:%u (%s = %s); %s", line->file, line->line,
                     line->key, line->value,
                     line->origin == ORIGIN_ADMIN ? "ask your administrator"
                                                  : "to lift that, remove the line from " CONFIG_PROJECT_FILE
                                                    " and run `weir trust`");
}

enum runtime_kind config_required_runtime(const struct config *config)
{
    enum runtime_kind required = RUNTIME_BUBBLEWRAP;
    if (config->requires_runtime)
        runtime_kind_parse(config->requires_runtime->value, &required, &(struct error){0});
    return required;
}

bool config_emulates(const struct config *config, enum runtime_kind runtime)
{
    return runtime == RUNTIME_MICROVM && config->microvm.accelerator == ACCELERATOR_EMULATION;
}

int config_check_runtime(const struct config *config, enum runtime_kind runtime, struct error *err)
{
    const struct setting *line = config->requires_runtime;
    if (line && runtime < config_required_runtime(config))
        return error_set(err, "%s:%u requires the %s runtime; leave --runtime out", line->file, line->line,
                         line->value);
    if (line && config_emulates(config, runtime))
        return error_set(err,
                         "%s:%u requires the %s runtime, and an emulated microVM is no such boundary; take "
                         "[microvm] accelerator out of your config.ini",
                         line->file, line->line, line->value);
    return 0;
}

static int read_switch(const char *project, const char *path, struct project_mode *out, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    int found = config_kept_read(project, path, &text, err);
    if (found != KEPT_FOR_THIS)
        return found < 0 ? -1 : 0;

    char *why = text.data;
    const char *mode = strsep(&why, "\n"), *until = strsep(&why, "\n");
    if (!why || mode_parse(mode, &out->mode, err) < 0 || !number_parse(until, 0, INT64_MAX, &out->until))
        return error_set(err, "%s is damaged; run `weir mode sandboxed`", path);
    out->why = *why ? str_copy(why) : NULL;
    return 1;
}

int project_mode_load(const struct config *config, struct project_mode *out, struct error *err)
{
    *out = (struct project_mode){.mode = config->forbids_trusted ? MODE_SANDBOXED : config->session.mode};
    if (config->forbids_trusted || !config->sources->project)
        return 0;
    AUTO_FREE char *path = config_kept_path(config->sources->project, MODE_FILE);
    if (read_switch(config->sources->project, path, out, err) < 0)
        return -1;
    if (out->until && out->until <= clock_unix_ms() / 1000)
        project_mode_clear(out);
    return 0;
}

int project_mode_save(const char *project, const struct project_mode *mode, struct error *err)
{
    AUTO_FREE char *path = config_kept_path(project, MODE_FILE);
    AUTO_FREE char *text =
        str_format("%s\n%" PRId64 "\n%s", mode_name(mode->mode), mode->until, mode->why ? mode->why : "");
    return config_kept_write(project, path, text, err);
}

void project_mode_clear(struct project_mode *mode)
{
    free(mode->why);
    *mode = (struct project_mode){.mode = MODE_SANDBOXED};
}
