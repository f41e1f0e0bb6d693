/* Small files of settings that a session's home starts with, and which are then the session's to change. */
#include <fnmatch.h>
#include <string.h>

#include "rootfs.h"
#include "weir/parse/url_secrets.h"
#include "weir/sys.h"

enum { SEED_MAX_BYTES = 1 << 20 };

static bool matches(const struct strings *patterns, const char *line)
{
    for (size_t i = 0; i < patterns->count; i++)
        if (patterns->items[i][0] != '[' && fnmatch(patterns->items[i], line, 0) == 0)
            return true;
    return false;
}

/* A pattern in brackets names a section, with those below it: [tools] also takes [tools.node]. */
static bool names_section(const struct strings *patterns, const char *heading)
{
    size_t length = strcspn(heading, "].");
    for (size_t i = 0; i < patterns->count; i++)
        if (strncmp(patterns->items[i], heading, length) == 0 && str_equal(patterns->items[i] + length, "]"))
            return true;
    return false;
}

static void choose_lines(char *text, const struct strings *patterns, struct buffer *out)
{
    bool in_section = false;
    for (char *rest = (char *)str_after(text, "\xef\xbb\xbf") ?: text; rest;) {
        const char *line = str_trim(strsep(&rest, "\n"));
        if (*line == '[')
            in_section = names_section(patterns, line);
        AUTO_FREE char *safe = in_section || matches(patterns, line) ? urls_without_secrets(line) : NULL;
        if (safe)
            buffer_addf(out, "%s\n", safe);
    }
}

/* The home is the agent's from earlier runs. Where something is in the way, the seed is left out. */
static void plant(const struct rootfs *rootfs, const char *target, struct bytes content)
{
    const char *below = path_below(target, rootfs->home);
    AUTO_FREE char *home = path_join(rootfs->folder, "home"), *parent = below ? path_parent(below) : NULL;
    AUTO_FD int folder = open(home, O_PATH | O_CLOEXEC);
    if (!below || (strchr(below, '/') && !path_exists(folder, parent) &&
                   mount_point_make(home, parent, true, &(struct error){0}) < 0))
        return;
    AUTO_FD int file = file_open_beneath(folder, below, O_WRONLY | O_CREAT | O_EXCL, 0644);
    if (file >= 0)
        fd_write_all(file, content);
}

void seed_copy(const struct rootfs *rootfs, const char *source, const char *target,
               const struct strings *patterns)
{
    AUTO_BUFFER struct buffer text = {0}, chosen = {0};
    if (file_read(AT_FDCWD, source, SEED_MAX_BYTES, &text, &(struct error){0}) < 0 || !text.length)
        return;
    if (patterns->count)
        choose_lines(text.data, patterns, &chosen);
    if (!patterns->count || chosen.length)
        plant(rootfs, target, buffer_bytes(patterns->count ? &chosen : &text));
}

void seed_shell_files(const struct rootfs *rootfs)
{
    const char *shell = strings_variable(&rootfs->variables, "SHELL");
    AUTO_FREE char *source = data_path("config/system/shellrc");
    AUTO_FREE char *target =
        path_join(rootfs->home, shell && str_equal(path_base(shell), "zsh") ? ".zshrc" : ".bashrc");
    seed_copy(rootfs, source, target, &(struct strings){0});
}
