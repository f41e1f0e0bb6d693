/* The table of files that would run on the host. Nothing here needs libgit2. */
#include "changes.h"

#include <stdlib.h>
#include <string.h>

#include "weir/config/ini.h"

static void add_flag(struct run_flags *flags, const struct ini *ini, const char *section)
{
    AUTO_STRINGS struct strings paths = {0};
    struct run_flag *flag = ARRAY_PUSH(flags->items, flags->count);
    const char *why = ini_get(ini, section, "why");
    flag->why = str_copy(why ? why : section);
    const struct {
        const char *key;
        struct strings *list;
    } lists[] = {{"paths", &paths}, {"keys", &flag->keys}, {"words", &flag->words}};
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++)
        if (ini_get(ini, section, lists[i].key))
            ini_split(ini_get(ini, section, lists[i].key), lists[i].list);
    flag->paths.any_case = true;
    globs_add_all(&flag->paths, &paths);
}

int run_flags_load(const char *hooks_path, struct run_flags *out, struct error *err)
{
    AUTO_FREE char *path = data_path("config/flagged.ini");
    AUTO_INI struct ini ini = {0};
    int found = ini_load(path, &ini, err);
    if (found <= 0)
        return found < 0 ? -1 : error_set(err, "%s is missing; reinstall weir", path);
    for (size_t i = 0; i < ini.section_count; i++)
        add_flag(out, &ini, ini.sections[i].name);
    if (hooks_path) {
        struct run_flag *flag = ARRAY_PUSH(out->items, out->count);
        AUTO_FREE char *pattern = str_format("/%s", hooks_path);
        flag->why = str_copy("git runs it as a hook");
        globs_add(&flag->paths, bytes_of(pattern));
    }
    return 0;
}

void run_flags_add_memory(struct run_flags *flags)
{
    struct run_flag *flag = ARRAY_PUSH(flags->items, flags->count);
    flag->why = str_copy("it is the agent's memory, which it obeys in later sessions, and outside weir");
    globs_add(&flag->paths, bytes_of("*"));
}

void run_flags_add_linked(struct run_flags *flags, const struct strings *paths)
{
    struct run_flag *flag = ARRAY_PUSH(flags->items, flags->count);
    flag->why = str_copy("a hook, or a file that tools obey, is a link to it");
    for (size_t i = 0; i < paths->count; i++) {
        AUTO_FREE char *pattern = glob_of_path(paths->items[i]);
        globs_add(&flag->paths, bytes_of(pattern));
    }
}

const char *run_flags_by_name(const struct run_flags *flags, const char *link)
{
    for (size_t i = 0; i < flags->count; i++)
        if (globs_cover(&flags->items[i].paths, link, true))
            return flags->items[i].why;
    return NULL;
}

void run_flags_release(struct run_flags *flags)
{
    for (size_t i = 0; i < flags->count; i++) {
        free(flags->items[i].why);
        globs_release(&flags->items[i].paths);
        strings_release(&flags->items[i].keys);
        strings_release(&flags->items[i].words);
    }
    free(flags->items);
    *flags = (struct run_flags){0};
}

int work_flag_names(const struct strings *paths, struct strings *reasons, struct error *err)
{
    AUTO_RUN_FLAGS struct run_flags flags = {0};
    if (run_flags_load(NULL, &flags, err) < 0)
        return -1;
    for (size_t i = 0; i < paths->count; i++) {
        const char *why = NULL;
        /* Any folder on the way may be a project's root. */
        for (const char *slash = strchr(paths->items[i], '/'); !why && slash; slash = strchr(slash + 1, '/'))
            for (size_t each = 0; !why && each < flags.count; each++)
                why = globs_cover(&flags.items[each].paths, slash + 1, false) ? flags.items[each].why : NULL;
        strings_add(reasons, why ?: "");
    }
    return 0;
}
