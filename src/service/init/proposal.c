#include "proposal.h"

#include "weir/parse/recipe.h"
#include "weir/sys.h"
#include "weir/sys/git.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FOLDERS_SEARCHED = 2000, DEPTH_SEARCHED = 5, LIST_WRAP_BYTES = 90 };

static bool reads_back(const char *key, const char *spelled, const char *value)
{
    AUTO_FREE char *text = str_format("[session]\n%s = %s\n", key, spelled);
    AUTO_INI struct ini ini = {0};
    struct error ignored;
    if (ini_parse("", text, strlen(text), &ini, &ignored) < 0 || ini.count != 1 || ini.entries[0].comment[0])
        return false;
    if (!str_equal(key, "env"))
        return str_equal(ini.entries[0].value, value);
    AUTO_STRINGS struct strings items = {0};
    ini_split(ini.entries[0].value, &items);
    return items.count == 1 && str_equal(items.items[0], value);
}

char *proposal_spell(const char *key, const char *value)
{
    /* In a list, quotes go around the variable's value alone. */
    int plain = str_equal(key, "env") && strchr(value, '=') ? (int)strcspn(value, "=") + 1 : 0;
    AUTO_BUFFER struct buffer escaped = {0};
    for (const char *c = value + plain; *c; c++)
        buffer_addf(&escaped, *c == '"' ? "\\%c" : "%c", *c);

    AUTO_STRINGS struct strings candidates = {0};
    if (!strpbrk(value, " \t\"'"))
        strings_add(&candidates, value);
    strings_addf(&candidates, "%.*s\"%s\"", plain, value, buffer_text(&escaped));
    strings_addf(&candidates, "%.*s'%s'", plain, value, value + plain);
    for (size_t i = 0; i < candidates.count; i++)
        if (reads_back(key, candidates.items[i], value))
            return str_copy(candidates.items[i]);
    return NULL;
}

bool proposal_add_variable(struct proposal *proposal, const char *name, const char *value)
{
    if (!*name || strchr("0123456789", *name) || fnmatch("*[!A-Za-z0-9_]*", name, 0) == 0)
        return false;
    AUTO_FREE char *item = value ? str_format("%s=%s", name, value) : str_copy(name);
    AUTO_FREE char *spelled = proposal_spell("env", item);
    if (spelled && !strings_variable(&proposal->env, name))
        strings_add_once(&proposal->env, spelled);
    return spelled != NULL;
}

void proposal_release(struct proposal *proposal)
{
    free(proposal->image);
    free(proposal->dockerfile);
    free(proposal->setup);
    struct strings *lists[] = {&proposal->env,        &proposal->presets, &proposal->evidence,
                               &proposal->host_ports, &proposal->publish, &proposal->hosts,
                               &proposal->notes,      &proposal->caches};
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++)
        strings_release(lists[i]);
}

static bool is_searched(const char *name)
{
    static const char *const others[] = {"node_modules", "vendor", "target",   "build",
                                         "dist",         "venv",   "testdata", "fixtures"};
    for (size_t i = 0; i < ARRAY_LENGTH(others); i++)
        if (str_equal(name, others[i]))
            return false;
    return name[0] != '.';
}

/* The paths in the project, from the top down, since the parts of a larger one keep their own lockfiles. */
static void list_paths(const char *root, struct strings *paths)
{
    struct error ignored;
    AUTO_FD int top = dir_open(AT_FDCWD, root, &ignored);
    dir_list(top, ".", paths, &ignored);
    for (size_t i = 0, searched = 0; i < paths->count && searched < FOLDERS_SEARCHED; i++) {
        AUTO_STRINGS struct strings below = {0}, parts = {0};
        strings_split(&parts, paths->items[i], "/");
        AUTO_FD int folder = is_searched(path_base(paths->items[i])) && parts.count <= DEPTH_SEARCHED
                                 ? file_open_beneath(top, paths->items[i], O_RDONLY | O_DIRECTORY, 0)
                                 : -1;
        searched += folder >= 0 && dir_list(folder, ".", &below, &ignored) == 0;
        for (size_t j = 0; j < below.count; j++)
            strings_take(paths, path_join(paths->items[i], below.items[j]));
    }
}

static const char *evidence_for(const struct preset *preset, const struct strings *paths)
{
    for (size_t i = 0; i < preset->files.count; i++)
        for (size_t j = 0; j < paths->count; j++)
            if (fnmatch(preset->files.items[i], path_base(paths->items[j]), 0) == 0)
                return preset->files.items[i];
    return NULL;
}

static void add_git_sources(struct proposal *proposal, const char *root, const struct strings *paths)
{
    for (size_t i = 0; i < paths->count; i++) {
        const char *name = path_base(paths->items[i]);
        AUTO_FREE char *path = path_join(root, paths->items[i]);
        if (str_ends_with(name, ".lock") || strstr(name, "-lock.") || str_equal(name, "requirements.txt"))
            proposal_add_git_sources(proposal, path);
    }
}

/* Each line of the table has a folder, and the files of the projects that use it. */
static void add_caches(struct proposal *proposal, const struct strings *paths)
{
    AUTO_FREE char *table = data_path("config/caches.ini");
    AUTO_INI struct ini ini = {0};
    struct error err;
    if (ini_load(table, &ini, &err) < 0)
        strings_add(&proposal->notes, err.message);
    for (size_t i = 0; i < ini.count; i++) {
        AUTO(preset_release) struct preset tool = {0};
        AUTO_STRINGS struct strings words = {0};
        ini_split(ini.entries[i].value, &words);
        for (size_t j = 1; j < words.count; j++)
            strings_add(&tool.files, words.items[j]);
        AUTO_FREE char *home = path_home(), *in_home = words.count && words.items[0][0] == '~'
                                                           ? path_join(home, words.items[0] + 2)
                                                           : NULL;
        if (evidence_for(&tool, paths) && (!in_home || path_is_dir(AT_FDCWD, in_home)))
            strings_add_once(&proposal->caches, words.items[0]);
    }
}

static void list_build_hosts(const struct proposal *proposal, const char *root, struct strings *hosts)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_FREE char *path = proposal->dockerfile ? path_join(root, proposal->dockerfile) : NULL;
    if (path && file_read(AT_FDCWD, path, RECIPE_MAX_BYTES, &text, &(struct error){0}) == 0)
        dockerfile_hosts(buffer_text(&text), hosts);
}

static bool allows_any(const struct preset *preset, const struct strings *hosts)
{
    for (size_t i = 0; i < hosts->count; i++) {
        AUTO_FREE char *text = str_format("%s:443", hosts->items[i]);
        struct query query = {0};
        if (target_parse(text, &query.target, &(struct error){0}) == 0 &&
            policy_decide(preset->policy, &query).verdict == VERDICT_ALLOW)
            return true;
    }
    return false;
}

static void add_presets(struct proposal *proposal, const char *root, struct strings *unused)
{
    AUTO_STRINGS struct strings names = {0}, presets = {0}, build_hosts = {0};
    list_build_hosts(proposal, root, &build_hosts);
    list_paths(root, &names);
    add_git_sources(proposal, root, &names);
    add_caches(proposal, &names);
    preset_names(&presets);
    for (size_t i = 0; i < presets.count; i++) {
        AUTO(preset_release) struct preset preset = {0};
        struct error err;
        if (preset_load(presets.items[i], &preset, &err) < 0) {
            strings_add(&proposal->notes, err.message);
        } else if (evidence_for(&preset, &names) || allows_any(&preset, &build_hosts)) {
            strings_addf(&proposal->presets, "%s" PRESET_READ, preset.name);
            strings_add_once(&proposal->evidence, evidence_for(&preset, &names) ?: "Dockerfile");
            proposal_add_mirrors(proposal, root, &preset);
        } else {
            strings_add(unused, preset.name);
        }
    }
}

static void write_list(struct buffer *text, const char *key, const struct strings *list)
{
    if (list->count == 0)
        return;
    AUTO_FREE char *line = strings_join(list, ", ");
    AUTO_FREE char *wrap = str_format(", \\\n%*s", (int)strlen(key) + 3, "");
    AUTO_FREE char *value = strlen(line) > LIST_WRAP_BYTES ? strings_join(list, wrap) : TAKE(line);
    buffer_addf(text, "%s = %s\n", key, value);
}

static bool has_hooks(const char *root)
{
    AUTO_BUFFER struct buffer folder = {0};
    AUTO_STRINGS struct strings names = {0};
    const struct git_run ask = {root,
                                GIT_ARGUMENTS("rev-parse", "--path-format=absolute", "--git-path", "hooks"),
                                .as_configured = true};
    if (git_run(&ask, &folder, &(struct error){0}) == 0)
        dir_list(AT_FDCWD, str_trim(folder.data), &names, &(struct error){0});
    return strings_contain(&names, "pre-commit") || strings_contain(&names, "commit-msg");
}

static void write_session(struct buffer *text, const struct proposal *proposal, const char *root)
{
    buffer_add_text(text, "\n[session]\n; command = claude\n");
    if (proposal->image)
        buffer_addf(text, "image = %s\n", proposal->image);
    if (proposal->sudo)
        buffer_add_text(text, "sudo = yes\n");
    if (has_hooks(root))
        buffer_add_text(text, "hooks = yes   ; your git hooks run inside, on the agent's commits\n");
    if (proposal->setup)
        buffer_addf(text, "setup = %s\n", proposal->setup);
    else
        buffer_add_text(text, "; setup = \"make deps\"   ; runs inside, once, before the command\n");
    write_list(text, "env", &proposal->env);
}

static void write_network(struct buffer *text, const struct proposal *proposal, const struct strings *unused)
{
    AUTO_FREE char *evidence = strings_join(&proposal->evidence, ", "), *others = strings_join(unused, ", ");
    buffer_add_text(text, "\n[network]\n");
    if (proposal->presets.count)
        buffer_addf(text, "; Chosen for %s.\n", evidence);
    write_list(text, "presets", &proposal->presets);
    if (unused->count)
        buffer_addf(text, "; %s: %s\n", proposal->presets.count ? "Other presets" : "presets = any of",
                    others);
    write_list(text, "host_ports", &proposal->host_ports);
    write_list(text, "publish", &proposal->publish);

    buffer_add_text(text,
                    "\n[hosts]\n; docs.example.com = read   ; answering `--for project` adds such a line\n");
    for (size_t i = 0; i < proposal->hosts.count; i++) {
        const char *host = proposal->hosts.items[i], *equals = strchr(host, '=');
        buffer_addf(text, "%.*s = read   ; %s\n", (int)(equals - host), host, equals + 1);
    }
}

char *proposal_text(const struct project *project, struct strings *notes)
{
    AUTO(proposal_release) struct proposal proposal = {0};
    AUTO_STRINGS struct strings unused = {0};
    proposal_add_devcontainer(&proposal, project->root);
    add_presets(&proposal, project->root, &unused);
    strings_add_all(notes, proposal.notes.items);

    struct buffer text = {0};
    buffer_add_text(
        &text, "; What coding agents may do in this project, under weir. Commit this file: it restricts at\n"
               "; once, and what it allows counts for each developer after their `weir trust`.\n");
    write_session(&text, &proposal, project->root);
    write_network(&text, &proposal, &unused);
    if (strings_contain(&proposal.presets, "npm" PRESET_READ) ||
        strings_contain(&proposal.presets, "pypi" PRESET_READ) ||
        strings_contain(&proposal.presets, "crates" PRESET_READ))
        buffer_add_text(&text, "\n[packages]\nmin_age = 3d   ; a version younger than this is a question\n");
    buffer_add_text(&text, "\n[land]\n; check = \"make test\"   ; runs inside; a failure refuses the land\n");
    buffer_add_text(&text, "\n[files]\n");
    write_list(&text, "caches", &proposal.caches);
    buffer_add_text(&text, "; copy = .env.test         ; ignored files to carry in\n"
                           "; hide = secrets/, *.pem   ; kept out of the working tree inside\n");
    return buffer_take(&text);
}
