#include "socket_owner.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../process/family.h"
#include "../rootfs/rootfs.h"
#include "weir/sys.h"

enum { PROC_READ_BYTES = 4096, ANCESTORS_MAX = 256 };

/* The start of a file of /proc/PID; nothing when the process has gone. */
static void read_start(pid_t process, const char *name, struct buffer *out)
{
    AUTO_FREE char *path = str_format("/proc/%d/%s", process, name);
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, buffer_reserve(out, PROC_READ_BYTES), PROC_READ_BYTES);
    if (length > 0)
        buffer_commit(out, (size_t)length);
}

/* Another account's descriptors cannot be listed, but since Linux 5.14 their descriptions can. */
static bool is_socket(pid_t process, int descriptors, const char *number, uint32_t inode, bool described)
{
    AUTO_FREE char *wanted = described ? str_format("\nino:\t%u\n", inode) : str_format("socket:[%u]", inode);
    AUTO_FREE char *name = described ? path_join("fdinfo", number) : path_read_link(descriptors, number);
    AUTO_BUFFER struct buffer description = {0};
    if (described)
        read_start(process, name, &description);
    return described ? strstr(buffer_text(&description), wanted) != NULL : str_equal(name, wanted);
}

static bool has_socket(pid_t process, uint32_t inode, int64_t deadline)
{
    AUTO_FREE char *path = str_format("/proc/%d/fd", process), *descriptions = str_format("%sinfo", path);
    DIR *own = opendir(path), *descriptors = own ?: opendir(descriptions);
    if (!descriptors)
        return false;
    bool found = false;
    for (const struct dirent *entry;
         !found && clock_steady_ms() < deadline && (entry = readdir(descriptors));)
        found = is_socket(process, dirfd(descriptors), entry->d_name, inode, !own);
    closedir(descriptors);
    return found;
}

/* 0 for a container's init, where a chain ends. */
static pid_t parent_inside(pid_t process)
{
    AUTO_BUFFER struct buffer status = {0};
    read_start(process, "status", &status);
    const char *parent = strstr(buffer_text(&status), "\nPPid:");
    const char *numbers = strstr(buffer_text(&status), "\nNSpid:");
    const char *end = numbers ? strchr(numbers + 1, '\n') : NULL;
    if (!parent || !end || strncmp(end - 2, "\t1", 2) == 0)
        return 0;
    return (pid_t)strtol(parent + strlen("\nPPid:"), NULL, 10);
}

static void read_words(pid_t process, struct strings *words)
{
    AUTO_BUFFER struct buffer line = {0};
    read_start(process, "cmdline", &line);
    for (size_t at = 0; at < line.length; at += strlen(line.data + at) + 1)
        if (line.data[at])
            strings_add(words, words->count == 0 && !strchr(line.data + at, ' ') ? path_base(line.data + at)
                                                                                 : line.data + at);
}

/* Such a shell only repeats the command that follows it. */
static bool is_wrapping_shell(const struct strings *words)
{
    static const char *const shells[] = {"sh", "bash", "dash", "zsh"};
    for (size_t i = 0; i < ARRAY_LENGTH(shells) && words->count > 2; i++)
        if (str_equal(words->items[0], shells[i]))
            return words->items[1][0] == '-' && str_ends_with(words->items[1], "c");
    return false;
}

static char *shortened(const struct strings *words)
{
    AUTO_FREE char *line = strings_join(words, " ");
    int length = OWNER_COMMAND_MAX_BYTES;
    if (strlen(line) <= OWNER_COMMAND_MAX_BYTES)
        return TAKE(line);
    while (length > 0 && (line[length] & 0xc0) == 0x80)
        length--;
    return str_format("%.*s…", length, line);
}

static char *chain_to(pid_t process)
{
    AUTO_STRINGS struct strings upward = {0};
    pid_t parent;
    for (int depth = 0; depth < ANCESTORS_MAX && (parent = parent_inside(process)) > 0;
         depth++, process = parent) {
        AUTO_STRINGS struct strings words = {0};
        read_words(process, &words);
        if (words.count > 0 && (depth == 0 || (!is_wrapping_shell(&words) &&
                                               !str_equal(words.items[0], path_base(ROOTFS_INIT)) &&
                                               !str_equal(words.items[0], path_base(ROOTFS_ENGINE)))))
            strings_take(&upward, shortened(&words));
    }
    /* A long chain keeps its two ends, which say the most: the agent, and what it ran last. */
    while (upward.count > OWNER_CHAIN_MAX_COMMANDS)
        strings_remove(&upward, upward.count - 2);

    struct buffer chain = {0};
    for (size_t i = upward.count; i > 0; i--)
        buffer_addf(&chain, "%s%s", upward.items[i - 1], i > 1 ? " › " : "");
    return chain.data;
}

char *sandbox_socket_owner(pid_t keeper, uint32_t inode)
{
    return socket_owner_within(keeper, inode, OWNER_SEARCH_MS);
}

char *socket_owner_within(pid_t keeper, uint32_t inode, int ms)
{
    if (keeper <= 0 || inode == 0)
        return NULL;
    int64_t deadline = clock_steady_ms() + ms;
    AUTO_PIDS struct pids family = {0};
    family_descendants(keeper, &family);

    /* The search starts at the youngest process. That is the likeliest owner, and the real user of a socket
     * that it shares with its parent. */
    for (size_t i = family.count; i > 0 && clock_steady_ms() < deadline; i--)
        if (has_socket(family.items[i - 1], inode, deadline))
            return chain_to(family.items[i - 1]);
    return NULL;
}
