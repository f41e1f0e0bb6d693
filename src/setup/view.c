/* What the agent would see outside: the user's variables, with those that its files set, and its settings. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "private.h"
#include "weir/parse/tokens.h"
#include "weir/sys.h"

void view_set_variable(struct setup *setup, const char *name, const char *value)
{
    strings_addf(&setup->restore, "%s%s%s", name, getenv(name) ? "=" : "", getenv(name) ?: "");
    if (value)
        setenv(name, value, 1);
    else
        unsetenv(name);
}

static bool agent_reads(const struct profile *profile, const char *name)
{
    return matches_any(&profile->passed, name) || matches_any(&profile->provider.reads, name);
}

static void take_variables(struct doc *view)
{
    for (char **variable = environ; *variable; variable++) {
        AUTO_FREE char *name = str_copy_n(*variable, strcspn(*variable, "="));
        if (!str_equal(name, "settings"))
            doc_set_string(view, name, getenv(name));
    }
}

/* An item of `flags` reads --profile:profile; or --oss:oss=yes for a switch; or -c: for one that takes
 * KEY=VALUE. */
static void apply_flags(const struct strings *flags, const struct strings *words, struct doc *settings)
{
    for (size_t i = 1; i < words->count && !str_equal(words->items[i], "--"); i++) {
        const char *word = words->items[i], *given = str_after(strchrnul(word, '='), "=")
                                                         ?: (i + 1 < words->count ? words->items[i + 1] : "");
        AUTO_FREE char *start = str_format("%.*s:", (int)strcspn(word, "="), word);
        for (size_t each = 0; each < flags->count; each++) {
            const char *setting = str_after(flags->items[each], start);
            if (!setting)
                continue;
            AUTO_FREE char *pair = strchr(setting, '=')
                                       ? str_copy(setting)
                                       : str_format("%s%s%s", setting, *setting ? "=" : "", given);
            AUTO_DOC struct doc *parsed = settings_parse(SETTINGS_TOML, bytes_of(pair), &(struct error){0});
            char *value = pair, *key = strsep(&value, "=");
            if (parsed)
                settings_overlay(settings, parsed);
            else if (value)
                dotted_set(settings, key, doc_of_string(value));
        }
    }
}

static bool chooses_provider(const struct profile *profile, const char *name)
{
    return agent_reads(profile, name) && (strstr(name, "_BASE") || strstr(name, "_USE_"));
}

static void report_projects_settings(struct setup *setup, const char *path)
{
    AUTO_BUFFER struct buffer text = {0};
    file_read(AT_FDCWD, path, SETUP_MAX_FILE_BYTES, &text, &(struct error){0});
    AUTO_DOC struct doc *settings =
        settings_parse(settings_format_of(path), buffer_bytes(&text), &(struct error){0});
    const struct doc *variables = dotted_get(settings, setup->profile->provider.variables ?: "");
    for (const char *name = NULL; (name = doc_next_key(variables, name));) {
        AUTO_FREE char *shown = shown_path(path), *what = str_format("%s in %s", name, shown);
        if (chooses_provider(setup->profile, name) &&
            !str_equal(getenv(name), doc_string(variables, name, NULL)))
            setup_leave(setup, what,
                        "a project's file gets no gate, so that provider is a question, and has no key",
                        "set it in your environment, or in your own settings");
    }
}

static int load_settings(struct setup *setup, const char *template, struct doc *view, struct error *err)
{
    AUTO_FREE char *path = template_expand(template, view, TEMPLATE_PLAIN);
    const char *in_home = str_after(path, "~/");
    AUTO_FREE char *source = in_home ? setup_source(setup->profile, in_home) : str_copy(path),
                   *real = realpath(source, NULL);
    AUTO_BUFFER struct buffer text = {0};
    if (!template_is_complete(template, view) || !real || *source != '/')
        return 0;
    strings_take(&setup->settings_files, in_home ? path_join(setup->home, in_home) : str_copy(path));
    if (is_in_workspace(setup, real)) {
        report_projects_settings(setup, real);
        return 0;
    }
    AUTO_DOC struct doc *settings =
        file_read(AT_FDCWD, real, SETUP_MAX_FILE_BYTES, &text, err) < 0
            ? NULL
            : settings_parse(settings_format_of(source), buffer_bytes(&text), err);
    if (!settings)
        return error_wrap(err, "%s chooses %s's provider and holds your denies, but cannot be read", source,
                          setup->profile->name);
    settings_overlay(doc_child_object(view, "settings"), settings);
    return 0;
}

static void read_dotenv(const char *path, struct strings *out)
{
    AUTO_BUFFER struct buffer text = {0};
    file_read(AT_FDCWD, path, SETUP_MAX_FILE_BYTES, &text, &(struct error){0});
    dotenv_parse(buffer_text(&text), out);
}

/* A .env file sets only what is not set. The project's may well be missing inside, where the agent would then
 * go to its usual provider. */
static int load_dotenv(struct setup *setup, const char *path, struct error *err)
{
    AUTO_STRINGS struct strings users = {0}, projects = {0};
    AUTO_FREE char *source = setup_source(setup->profile, path),
                   *own = setup->workspaces.count ? path_join(setup->workspaces.items[0], path) : NULL;
    if (own)
        read_dotenv(own, &projects);
    for (size_t i = 0; i < projects.count; i++) {
        *strchrnul(projects.items[i], '=') = '\0';
        if (chooses_provider(setup->profile, projects.items[i]) && !getenv(projects.items[i]))
            return error_set(err,
                             "%s sets %s, and weir takes no provider from a project's file; set it in your "
                             "environment too",
                             own, projects.items[i]);
    }
    read_dotenv(source, &users);
    for (size_t i = 0; i < users.count; i++) {
        char *value = users.items[i], *name = strsep(&value, "=");
        AUTO_FREE char *shown = shown_path(source), *what = str_format("%s in %s", name, shown),
                       *remedy = str_format("[session] env = %s", name);
        if (!agent_reads(setup->profile, name) && !strings_contain(&setup->given, name) && strchr(path, '/'))
            setup_leave(setup, what, "only the agent's own variables come from that file", remedy);
        else if (agent_reads(setup->profile, name) && !getenv(name))
            view_set_variable(setup, name, value);
    }
    return 0;
}

/* The command line may have come from the repository, so what it names is not copied. */
static void report_named_files(struct setup *setup, const struct strings *words)
{
    AUTO_FREE char *home = users_home();
    for (size_t i = 1; i < words->count; i++) {
        const char *word = words->items[i],
                   *path = *word == '-' ? str_after(strchrnul(word, '='), "=") : word;
        bool outside =
            path && path_below(path, home) && path_exists(AT_FDCWD, path) && !is_in_workspace(setup, path);
        for (size_t each = 0; outside && each < setup->shared.count; each++)
            outside = !path_below(path, setup->shared.items[each]);
        if (!outside)
            continue;
        AUTO_FREE char *shown = shown_path(path),
                       *why = str_format("only the command names it; add --read %s", shown);
        setup_leave(setup, shown, why, NULL);
    }
}

struct doc *view_load(struct setup *setup, const struct strings *words, struct error *err)
{
    const struct profile *profile = setup->profile;
    AUTO_DOC struct doc *view = doc_object();
    struct doc *settings = doc_child_object(view, "settings");
    for (size_t i = 0; i < profile->provider.ignored.count; i++)
        view_set_variable(setup, profile->provider.ignored.items[i], NULL);
    take_variables(view);
    /* A flag can name a file, and outranks every file. */
    for (size_t i = 0; i < profile->provider.settings.count; i++) {
        apply_flags(&profile->provider.flags, words, settings);
        if (load_settings(setup, profile->provider.settings.items[i], view, err) < 0)
            return NULL;
    }
    apply_flags(&profile->provider.flags, words, settings);
    report_named_files(setup, words);
    if (profile->memory_key && dotted_get(settings, profile->memory_key))
        setup_leave(setup, "your memory folder",
                    "your settings have moved it, so the session starts without it",
                    "[files] with = that folder");
    const struct doc *variables = dotted_get(settings, profile->provider.variables ?: "");
    for (const char *name = NULL; (name = doc_next_key(variables, name));) {
        AUTO_FREE char *template = str_format("${%s}", name),
                       *value = template_expand(template, variables, TEMPLATE_PLAIN);
        if (agent_reads(profile, name))
            view_set_variable(setup, name, value);
    }
    for (size_t i = 0; i < profile->provider.dotenv.count; i++)
        if (load_dotenv(setup, profile->provider.dotenv.items[i], err) < 0)
            return NULL;
    for (size_t i = 0; setup->workspaces.count && i < profile->provider.project.count; i++) {
        AUTO_FREE char *path = path_join(setup->workspaces.items[0], profile->provider.project.items[i]);
        report_projects_settings(setup, path);
    }
    take_variables(view);
    return TAKE(view);
}

int view_pass_variables(struct setup *setup, struct error *err)
{
    for (char **variable = environ; *variable; variable++) {
        AUTO_FREE char *name = str_copy_n(*variable, strcspn(*variable, "="));
        AUTO_STRINGS struct strings taken = {0};
        if (!matches_any(&setup->profile->passed, name) || name_is_credential(name, NAME_OF_VARIABLE) ||
            strings_contain(&setup->given, name) || strings_variable(&setup->variables, name))
            continue;
        if (str_ends_with(name, "HEADERS") && headers_hold_credential(getenv(name) ?: ""))
            return error_set(err,
                             "%s holds a credential, which no gate can guard there; move it to the variable "
                             "for a key, or let the agent read it with --env %s",
                             name, name);
        AUTO_DOC struct doc *value = doc_of_string(getenv(name)),
                            *clean = cleaned_value(value, name, &setup->stand_ins, &taken);
        if (taken.count) {
            setup_leave(setup, name, "it holds a secret", NULL);
            continue;
        }
        strings_set_variable(&setup->variables, name, doc_as_string(clean, ""));
        strings_addf(&setup->report.brought, "$%s", name);
    }
    return 0;
}
