/* The places that a set-up has, and its report. */
#include <ctype.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "private.h"
#include "weir/sys.h"

char *users_home(void)
{
    AUTO_FREE char *home = path_home();
    return realpath(home, NULL) ?: TAKE(home);
}

char *shown_path(const char *path)
{
    AUTO_FREE char *home = users_home();
    const char *below = path_below(path, home);
    return below ? path_join("~", below) : str_copy(path);
}

bool is_in_workspace(const struct setup *setup, const char *real)
{
    for (size_t i = 0; i < setup->workspaces.count; i++)
        if (path_below(real, setup->workspaces.items[i]))
            return true;
    return false;
}

bool matches_any(const struct strings *patterns, const char *name)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (fnmatch(patterns->items[i], name, 0) == 0)
            return true;
    return false;
}

/* An item of `moved` reads ~/.claude=${CLAUDE_CONFIG_DIR}. */
char *setup_source(const struct profile *profile, const char *path)
{
    AUTO_FREE char *home = users_home();
    for (size_t i = 0; i < profile->moved.count; i++) {
        AUTO_FREE char *item = str_copy(profile->moved.items[i]);
        char *rest = item;
        const char *usual = str_after(strsep(&rest, "="), "~/"),
                   *below = usual ? path_below(path, usual) : NULL;
        char *name =
            below && str_starts_with(rest, "${") && strchr(rest, '}') ? strsep(&rest, "}") + 2 : NULL;
        const char *value = name ? getenv(name) : NULL;
        if (!value || (*value != '/' && !str_starts_with(value, "~/")))
            continue;
        AUTO_FREE char *moved =
            str_format("%s%s%s/%s", *value == '~' ? home : "", value + (*value == '~'), rest, below);
        return path_tidy(moved);
    }
    return path_join(home, path);
}

struct doc *setup_values(const char *home, const char *project)
{
    struct doc *values = doc_object();
    AUTO_BUFFER struct buffer dashed = {0};
    for (const char *at = project ?: ""; *at; at++)
        if (((uint8_t)*at & 0xc0) != 0x80)
            buffer_add(&dashed, isalnum((unsigned char)*at) ? at : "-", 1);
    doc_set_string(values, "home", home);
    doc_set_string(values, "project", project ?: "");
    doc_set_string(values, "project_dashed", buffer_text(&dashed));
    return values;
}

char *setup_memory(const struct profile *profile, const char *project)
{
    AUTO_DOC struct doc *values = setup_values("", project);
    return profile->memory ? template_expand(profile->memory, values, TEMPLATE_PLAIN) : NULL;
}

void setup_report_released_memory(struct setup *setup, const char *project_state)
{
    const struct profile *profile = setup->profile;
    AUTO_FREE char *memory = setup_memory(profile, setup->workspaces.items[0]);
    for (size_t i = 0; memory && i < profile->conversations.count; i++) {
        AUTO_FREE char *folder =
            conversations_folder(project_state, profile, profile->conversations.items[i]);
        AUTO_FREE char *old =
                           path_join(folder, path_below(memory, profile->conversations.items[i]) ?: "none"),
                       *users = setup_source(profile, memory);
        AUTO_FREE char *remedy = str_format("read %s, and move what you want to %s", old, users);
        AUTO_STRINGS struct strings names = {0};
        dir_list(AT_FDCWD, old, &names, &(struct error){0});
        if (names.count)
            setup_leave(setup, "the memory that sessions of weir 0.1 shared", "nobody has reviewed it",
                        remedy);
    }
}

static void add_given(struct setup *setup, const struct strings *variables, const struct strings *gates)
{
    for (size_t i = 0; i < variables->count; i++)
        strings_take(&setup->given, str_copy_n(variables->items[i], strcspn(variables->items[i], "=")));
    for (size_t i = 0; i < gates->count; i++) {
        AUTO_GATE_SPEC struct gate_spec spec = {0};
        if (gate_spec_find(setup->config, gates->items[i], &spec, &(struct error){0}) == 0)
            strings_add_all(&setup->given, spec.variables.items);
    }
}

void setup_begin(struct setup *setup, const struct profile *profile, const struct config *config,
                 const struct run_options *options, const char *home, const struct strings *workspaces)
{
    *setup = (struct setup){profile, config, "ID", str_copy(home), .report.agent = str_copy(profile->name)};
    strings_copy(&setup->workspaces, workspaces);
    add_given(setup, &config->session.env, &config->session.gates);
    add_given(setup, &options->env, &options->gates);
    STRINGS_ADD(&setup->shared, "/usr", "/bin", "/sbin", "/lib", "/etc", "/opt", "/nix", "/dev");
    strings_split(&setup->shared, getenv("PATH") ?: "", ":");
    strings_add_all(&setup->shared, config->files.read.items);
    strings_add_all(&setup->shared, options->read.items);
    strings_add_all(&setup->mcp_gates, config->session.mcp.items);
    for (size_t i = 0; i < options->mcp.count; i++)
        strings_add_once(&setup->mcp_gates, options->mcp.items[i]);
}

void setup_leave(struct setup *setup, const char *what, const char *why, const char *remedy)
{
    struct setup_report *report = &setup->report;
    for (size_t i = 0; i < report->left_count; i++)
        if (str_equal(report->left[i].what, what))
            return;
    if (report->left_count < SETUP_MAX_LEFT)
        *ARRAY_PUSH(report->left, report->left_count) =
            (struct left_part){str_copy(what), str_copy(why), str_copy(remedy)};
    else if (report->left_count == SETUP_MAX_LEFT)
        *ARRAY_PUSH(report->left, report->left_count) =
            (struct left_part){str_copy("more"), str_copy("there are too many to name")};
}

void setup_release(struct setup *setup)
{
    for (size_t i = setup->restore.count; i-- > 0;) {
        char *value = setup->restore.items[i], *name = strsep(&value, "=");
        if (value)
            setenv(name, value, 1);
        else
            unsetenv(name);
    }
    for (size_t i = 0; i < setup->gate_count; i++)
        gate_spec_release(&setup->gates[i]);
    struct strings *lists[] = {&setup->workspaces, &setup->given,   &setup->shared,  &setup->mcp_gates,
                               &setup->variables,  &setup->dropped, &setup->restore, &setup->settings_files};
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++)
        strings_release(lists[i]);
    free(setup->gates);
    free(setup->notice);
    free(setup->home);
    stand_ins_release(&setup->stand_ins);
    RELEASE(setup_report, &setup->report);
    *setup = (struct setup){0};
}
