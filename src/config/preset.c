#include "weir/config.h"
#include "weir/config/ini.h"
#include "weir/sys.h"

#include <stdlib.h>
#include <string.h>

#define PRESETS "config/presets"

void preset_names(struct strings *out)
{
    AUTO_FREE char *folder = data_path(PRESETS);
    AUTO_STRINGS struct strings files = {0};
    struct error ignored;
    dir_list(AT_FDCWD, folder, &files, &ignored);
    for (size_t i = 0; i < files.count; i++)
        if (str_ends_with(files.items[i], ".ini"))
            strings_take(out, str_copy_n(files.items[i], strlen(files.items[i]) - strlen(".ini")));
}

/* In the form that only reads, [read] adds what a download needs beyond that. */
static int add_hosts(struct preset *preset, const struct ini *ini, struct error *err)
{
    bool reads = str_ends_with(preset->name, PRESET_READ);
    for (size_t i = 0; i < ini->count; i++) {
        const struct ini_entry *entry = &ini->entries[i];
        struct rule rule;
        if (!str_equal(entry->section, "hosts") && !(reads && str_equal(entry->section, "read")))
            continue;
        if (rule_parse(entry->key, reads && str_equal(entry->value, "allow") ? REQUEST_READ : entry->value,
                       &rule, err) < 0)
            return error_wrap(err, "%s:%u", ini->path, entry->line);
        rule.via = preset->name;
        policy_add(preset->policy, &rule);
        rule_clear(&rule);
    }
    return 0;
}

static char *path_of(const char *name)
{
    size_t length = strlen(name) - (str_ends_with(name, PRESET_READ) ? strlen(PRESET_READ) : 0);
    AUTO_FREE char *file = str_format(PRESETS "/%.*s.ini", (int)length, name);
    return data_path(file);
}

int preset_check_name(const char *name, struct error *err)
{
    AUTO_FREE char *path = path_of(name);
    if (!strchr(name, '/') && path_exists(AT_FDCWD, path))
        return 0;
    AUTO_STRINGS struct strings names = {0};
    preset_names(&names);
    for (size_t count = strchr(name, ':') ? names.count : 0; count > 0; count--) {
        strings_addf(&names, "%s" PRESET_READ, names.items[0]);
        strings_remove(&names, 0);
    }
    return ini_unknown("preset", name, (const char *const *)names.items, err);
}

int preset_load(const char *name, struct preset *out, struct error *err)
{
    *out = (struct preset){.name = str_copy(name), .policy = policy_new()};
    AUTO_FREE char *path = path_of(name);
    AUTO_INI struct ini ini = {0};
    if (preset_check_name(name, err) < 0 || ini_load(path, &ini, err) < 0)
        return -1;
    ini_split(ini_get(&ini, "preset", "files"), &out->files);
    ini_split(ini_get(&ini, "mirror", "variables"), &out->mirror.variables);
    ini_split(ini_get(&ini, "mirror", "files"), &out->mirror.files);
    ini_split(ini_get(&ini, "mirror", "words"), &out->mirror.words);
    out->mirror.key = str_copy(ini_get(&ini, "mirror", "key"));
    return add_hosts(out, &ini, err);
}

void preset_release(struct preset *preset)
{
    free(preset->name);
    strings_release(&preset->files);
    strings_release(&preset->mirror.variables);
    strings_release(&preset->mirror.files);
    strings_release(&preset->mirror.words);
    free(preset->mirror.key);
    policy_free(preset->policy);
    *preset = (struct preset){0};
}

char *preset_for(const struct target *target)
{
    AUTO_STRINGS struct strings names = {0};
    preset_names(&names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO(preset_release) struct preset preset = {0};
        struct error ignored;
        if (preset_load(names.items[i], &preset, &ignored) == 0 &&
            policy_decide(preset.policy, &(struct query){.target = *target}).verdict == VERDICT_ALLOW)
            return TAKE(preset.name);
    }
    return NULL;
}
