#include "proposal.h"

#include "weir/sys.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FOLDERS_SEARCHED = 200, LIST_WRAP_BYTES = 90 };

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
    free(proposal->setup);
    struct strings *lists[] = {&proposal->env,        &proposal->presets, &proposal->evidence,
                               &proposal->host_ports, &proposal->publish, &proposal->hosts,
                               &proposal->notes};
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++)
        strings_release(lists[i]);
}

/* The names in the root and one folder down, where the parts of a larger project keep their lockfiles. */
static void list_names(const char *root, struct strings *names)
{
    struct error ignored;
    dir_list(AT_FDCWD, root, names, &ignored);
    size_t top = names->count;
    for (size_t i = 0, searched = 0; i < top && searched < FOLDERS_SEARCHED; i++) {
        AUTO_FREE char *path = path_join(root, names->items[i]);
        if (names->items[i][0] != '.' && !str_equal(names->items[i], "node_modules") &&
            path_is_dir(AT_FDCWD, path)) {
            AUTO_STRINGS struct strings below = {0};
            dir_list(AT_FDCWD, path, &below, &ignored);
            strings_add_all(names, below.items);
            searched++;
        }
    }
}

static const char *evidence_for(const struct preset *preset, const struct strings *names)
{
    for (size_t i = 0; i < preset->files.count; i++)
        for (size_t j = 0; j < names->count; j++)
            if (fnmatch(preset->files.items[i], names->items[j], 0) == 0)
                return preset->files.items[i];
    return NULL;
}

static void add_presets(struct proposal *proposal, const char *root, struct strings *unused)
{
    AUTO_STRINGS struct strings names = {0}, presets = {0};
    list_names(root, &names);
    preset_names(&presets);
    for (size_t i = 0; i < presets.count; i++) {
        AUTO(preset_release) struct preset preset = {0};
        struct error err;
        if (preset_load(presets.items[i], &preset, &err) < 0) {
            strings_add(&proposal->notes, err.message);
        } else if (evidence_for(&preset, &names)) {
            strings_add(&proposal->presets, preset.name);
            strings_add(&proposal->evidence, evidence_for(&preset, &names));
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

static void write_session(struct buffer *text, const struct proposal *proposal)
{
    buffer_add_text(text, "\n[session]\n; command = claude\n");
    if (proposal->image)
        buffer_addf(text, "image = %s\n", proposal->image);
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
                    "\n[hosts]\n; docs.example.com = allow   ; answering `--for project` adds such a line\n");
    for (size_t i = 0; i < proposal->hosts.count; i++) {
        const char *host = proposal->hosts.items[i], *equals = strchr(host, '=');
        buffer_addf(text, "%.*s = allow   ; %s mirror\n", (int)(equals - host), host, equals + 1);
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
    write_session(&text, &proposal);
    write_network(&text, &proposal, &unused);
    buffer_add_text(&text, "\n[files]\n; copy = .env.test         ; ignored files to carry in\n"
                           "; hide = secrets/, *.pem   ; kept out of the working tree inside\n");
    return buffer_take(&text);
}
