#include "weir/sys/ids.h"

#include <errno.h>
#include <pwd.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "weir/sys.h"

#define MAPPER_PATH "/run/wrappers/bin:/usr/bin:/bin:/usr/local/bin" /* the first is NixOS's */

enum { IDS_INSIDE = 65536, LIST_MAX_BYTES = 64 << 20, COMPLAINT_MAX_BYTES = 4096, MAPPER_MS = 30 * 1000 };

static const struct kind {
    const char *list, *mapper;
    uid_t (*own)(void);
} kinds[] = {{"/etc/subuid", "newuidmap", geteuid}, {"/etc/subgid", "newgidmap", getegid}};

struct range {
    int64_t first, count;
};

static int find_range(const struct kind *kind, struct range *out, struct error *err)
{
    const struct passwd *account = getpwuid(geteuid());
    AUTO_FREE char *number = str_format("%u", geteuid());
    const char *name = account ? account->pw_name : number;
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(AT_FDCWD, kind->list, LIST_MAX_BYTES, &text, err) < 0 && err->code != ENOENT)
        return -1;
    for (char *rest = text.data; rest;) {
        char *line = str_trim(strsep(&rest, "\n"));
        const char *owner = strsep(&line, ":"), *first = strsep(&line, ":");
        if (line && (str_equal(owner, name) || str_equal(owner, number)) &&
            number_parse(first, 1, UINT32_MAX, &out->first) && number_parse(line, 1, UINT32_MAX, &out->count))
            return 0;
    }
    return error_set(err, "%s gives %s no subordinate ids; `usermod --add-subuids` and `--add-subgids` do",
                     kind->list, name);
}

static void add_extent(struct strings *argv, int64_t inside, int64_t outside, int64_t count)
{
    const int64_t numbers[] = {inside, outside, count};
    for (size_t i = 0; count > 0 && i < ARRAY_LENGTH(numbers); i++)
        strings_addf(argv, "%jd", (intmax_t)numbers[i]);
}

static int mapper_command(const struct kind *kind, struct strings *argv, struct error *err)
{
    struct range range;
    char *program = path_find_program(kind->mapper, MAPPER_PATH);
    if (!program)
        return error_set(err, "%s is missing; as root, run: apt install uidmap", kind->mapper);
    strings_take(argv, program);
    if (find_range(kind, &range, err) < 0)
        return -1;
    int64_t own = kind->own(), wanted = IDS_INSIDE - (own < IDS_INSIDE);
    int64_t count = range.count < wanted ? range.count : wanted, below = own < count ? own : count;
    strings_addf(argv, "%d", getpid());
    add_extent(argv, 0, range.first, below);
    add_extent(argv, own, own, 1);
    add_extent(argv, own + 1, range.first + below, count - below);
    return 0;
}

int ids_check(struct error *err)
{
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++) {
        AUTO_STRINGS struct strings argv = {0};
        if (mapper_command(&kinds[i], &argv, err) < 0)
            return -1;
    }
    return 0;
}

/* A mapper must run outside the namespace, so it is forked first, and waits for a byte on `socket`. */
static int fork_mapper(const struct kind *kind, int socket, struct process *out, struct error *err)
{
    AUTO_STRINGS struct strings argv = {0};
    if (mapper_command(kind, &argv, err) < 0 ||
        process_fork((int[]){socket, socket, socket}, 3, out, err) < 0)
        return -1;
    if (out->pid)
        return 0;
    if (argv.count && read(STDIN_FILENO, &(char){0}, 1) == 1)
        execve(argv.items[0], argv.items, (char *[]){NULL});
    _exit(1);
}

int ids_enter(int flags, struct error *err)
{
    int pair[2];
    if (socket_pair(pair, err) < 0)
        return -1;
    AUTO_FD int ours = pair[0], theirs = pair[1];
    struct process mappers[ARRAY_LENGTH(kinds)] = {0};
    int result = 0;
    for (size_t i = 0; result == 0 && i < ARRAY_LENGTH(kinds); i++)
        result = fork_mapper(&kinds[i], theirs, &mappers[i], err);
    fd_close(&theirs);
    if (result == 0 && (unshare(CLONE_NEWUSER | flags) < 0 || fd_write_all(ours, bytes_of("ug")) < 0))
        result = error_errno(err, "cannot make user namespaces");

    bool mapped = true;
    for (size_t i = 0; i < ARRAY_LENGTH(kinds); i++)
        mapped &= process_finish(&mappers[i], result < 0 ? 0 : MAPPER_MS) == 0;
    if (result < 0 || mapped)
        return result;
    AUTO_BUFFER struct buffer complaint = {0};
    fd_read_all(ours, COMPLAINT_MAX_BYTES, &complaint, err);
    const char *text = buffer_text(&complaint);
    return error_set(err, "cannot use your subordinate ids: %.*s", (int)strcspn(text, "\n"), text);
}

int ids_run(int (*act)(const void *subject, struct error *err), const void *subject, struct error *err)
{
    if (ids_check(err) < 0)
        return act(subject, err);
    int pair[2];
    if (socket_pair(pair, err) < 0)
        return -1;
    AUTO_FD int ours = pair[0], theirs = pair[1];
    struct process child = {fork(), -1};
    if (child.pid < 0)
        return error_errno(err, "cannot start a process");
    if (child.pid == 0) {
        bool done = ids_enter(0, err) == 0 && act(subject, err) == 0;
        _exit(!done && fd_write_all(theirs, (struct bytes){(const uint8_t *)err, sizeof *err}) < 0);
    }
    fd_close(&theirs);
    bool failed = read(ours, err, sizeof *err) > 0;
    if (process_finish(&child, -1) != 0)
        return error_set(err, "the helper for files of other ids was killed");
    return failed ? -1 : 0;
}

struct entry {
    int dir;
    const char *path;
};

static int remove_entry(const void *subject, struct error *err)
{
    const struct entry *entry = subject;
    return tree_remove(entry->dir, entry->path, err);
}

int ids_remove_tree(int dir, const char *path, struct error *err)
{
    if (tree_remove(dir, path, err) == 0)
        return 0;
    return err->code == EACCES || err->code == EPERM ? ids_run(remove_entry, &(struct entry){dir, path}, err)
                                                     : -1;
}

int ids_move_tree(const char *from, const char *to, struct error *err)
{
    if (rename(from, to) == 0)
        return 0;
    struct process child;
    if (errno != EXDEV)
        return error_errno(err, "cannot move %s", from);
    if (process_fork((int[]){-1, -1, STDERR_FILENO}, 3, &child, err) < 0)
        return -1;
    if (child.pid == 0) {
        /* Only root keeps its capabilities in a new program. With one id there is no root, and no need. */
        if (setresuid(0, 0, 0) == 0 || errno == EPERM)
            execlp("mv", "mv", "-T", "--", from, to, NULL);
        _exit(1);
    }
    return process_finish(&child, -1) == 0 ? 0 : error_set(err, "cannot move %s to %s", from, to);
}
