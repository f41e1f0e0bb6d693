/* libgit2 reads fewer of git's settings than git does, and differently. So it is given git's own answer. */
#include "user_git.h"

#include <string.h>

#include <git2/sys/repository.h>

#define ASKED "weir.asked"

static void add_quoted(struct buffer *out, const char *text, size_t length)
{
    buffer_add_char(out, '"');
    for (size_t i = 0; i < length; i++) {
        if (strchr("\"\\\n", text[i]))
            buffer_add_char(out, '\\');
        buffer_add_char(out, text[i] == '\n' ? 'n' : text[i]);
    }
    buffer_add_char(out, '"');
}

void setting_write(struct buffer *out, const char *key, const char *value)
{
    const char *first = strchr(key, '.');
    const char *last = strrchr(key, '.');
    buffer_addf(out, "[%.*s", (int)(first - key), key);
    if (first != last) {
        buffer_add_char(out, ' ');
        add_quoted(out, first + 1, last - first - 1);
    }
    buffer_addf(out, "]\n\t%s = ", last + 1);
    add_quoted(out, value, strlen(value));
    buffer_add_char(out, '\n');
}

/* Puts `text` on top of `config`, and makes a copy of the result, in memory, the repository's. */
static int install(git_repository *repo, git_config *config, git_config_level_t level,
                   const struct buffer *text, struct error *err)
{
    AUTO_FD int fd = fd_in_memory("settings", buffer_bytes(text), err);
    AUTO_FREE char *path = str_format("/proc/self/fd/%d", fd);
    AUTO_GIT(config) *copy = NULL;
    if (fd < 0)
        return -1;
    if (git_config_add_file_ondisk(config, path, level, repo, true) < 0 ||
        git_config_snapshot(&copy, config) < 0 || git_repository_set_config(repo, copy) < 0)
        return error_git(err, "cannot take over git's settings");
    return 0;
}

static void keep_own_settings(git_repository *repo, struct buffer *text)
{
    static const char *const keys[] = {SETTING_OBJECTS, SETTING_ALTERNATES};
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++) {
        AUTO_FREE char *value = user_repo_setting(repo, keys[i]);
        if (value)
            setting_write(text, keys[i], value);
    }
}

int user_repo_ask_settings(git_repository *repo, struct error *err)
{
    AUTO_STRINGS struct strings entries = {0};
    AUTO_BUFFER struct buffer text = {0};
    AUTO_GIT(config) *config = NULL;
    if (user_repo_switch(repo, ASKED))
        return 0;
    const struct git_command list = {GIT_ARGUMENTS("config", "--list", "-z"), .as_configured = true};
    if (user_git_records(repo, list, &entries, err) < 0)
        return -1;
    for (size_t i = 0; i < entries.count; i++) {
        char *key = entries.items[i], *value = strchr(key, '\n');
        if (value)
            *value++ = '\0';
        if (strchr(key, '.') && !str_starts_with(key, "include") && !str_starts_with(key, "weir."))
            setting_write(&text, key, value ?: "true");
    }
    setting_write(&text, ASKED, "true");
    keep_own_settings(repo, &text);
    return git_config_new(&config) < 0 ? error_git(err, "cannot read git's settings")
                                       : install(repo, config, GIT_CONFIG_LEVEL_LOCAL, &text, err);
}

int user_repo_set_store(git_repository *repo, const char *objects, const char *alternates, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_GIT(config) *config = NULL;

    setting_write(&text, SETTING_OBJECTS, objects);
    setting_write(&text, SETTING_ALTERNATES, alternates);
    return git_repository_config(&config, repo) < 0
               ? error_git(err, "cannot read git's settings")
               : install(repo, config, GIT_CONFIG_LEVEL_APP + 1, &text, err);
}

static int is_own_filter(const git_config_entry *entry, UNUSED void *nothing)
{
    return str_starts_with(entry->name, "filter.") && !str_starts_with(entry->name, "filter.lfs.");
}

bool user_repo_has_filters(git_repository *repo)
{
    AUTO_GIT(config) *config = NULL;
    return git_repository_config(&config, repo) < 0 || git_config_foreach(config, is_own_filter, NULL) != 0;
}
