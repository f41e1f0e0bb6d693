#include "../shared/command.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LISTED_MAX = 10, STALE_MAX_MS = 5000 };

/* As scp reads it: a colon before any slash ends a session's name. Returns that name, or NULL. */
static char *session_part(const char *typed, const char **path)
{
    size_t length = strcspn(typed, ":/");
    *path = typed + length + 1;
    return typed[length] == ':' && length ? str_copy_n(typed, length) : NULL;
}

/* In */

struct putting {
    struct about about;
    size_t files;
    int64_t shown_at; /* from when the session sees all the new files */
};

/* Returns its path inside. */
static char *put(struct putting *putting, int fd, struct file_to_put request, size_t depth, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    AUTO_STRINGS struct strings names = {0};
    struct stat status = {0};
    fstat(fd, &status);
    request.about = putting->about;
    request.folder = S_ISDIR(status.st_mode);
    request.executable = S_ISREG(status.st_mode) && status.st_mode & S_IXUSR;
    if (++putting->files > COPY_MAX_FILES || depth > COPY_MAX_DEPTH ||
        (uint64_t)status.st_size > COPY_MAX_FILE_BYTES) {
        error_format_set(err, "a copy takes %d files of %s each, %d folders deep, at most", COPY_MAX_FILES,
                         size_label(COPY_MAX_FILE_BYTES).text, COPY_MAX_DEPTH);
        return NULL;
    }
    if (client_call(with_fds(MESSAGE_OF(service_put, &request), &fd, !request.folder), NULL, &reply, err) <
            0 ||
        (request.folder && dir_list(fd, ".", &names, err) < 0))
        return NULL;
    const char *inside = BODY(&reply, service_put_reply)->text;
    int stale_ms = BODY(&reply, service_put_reply)->stale_ms;
    if (stale_ms > 0)
        putting->shown_at = clock_steady_ms() + MIN(stale_ms, STALE_MAX_MS);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FD int entry = file_open_beneath(fd, names.items[i], O_RDONLY, 0);
        AUTO_FREE char *path = path_join(inside, names.items[i]);
        if (entry < 0 || fstat(entry, &status) < 0 ||
            (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) ||
            strcasecmp(names.items[i], ".git") == 0) {
            say("%s is left out: only plain files and folders that you can read are copied, and no .git",
                path);
            continue;
        }
        AUTO_FREE char *done = put(putting, entry, (struct file_to_put){.path = path}, depth + 1, err);
        if (!done)
            return NULL;
    }
    return str_copy(inside);
}

static char *absolute(const char *path)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    AUTO_FREE char *whole = path[0] == '/' ? str_copy(path) : path_join(here ?: "/", path);
    return path_tidy(whole);
}

static int copy_in(const char *from, const char *session, const char *to, struct error *err)
{
    AUTO_FD int fd = open(from, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "%s", from);
    AUTO_FREE char *whole = absolute(from);
    struct putting putting = {{.session = session}};
    AUTO_FREE char *inside =
        put(&putting, fd, (struct file_to_put){.path = *to ? to : NULL, path_base(whole)}, 0, err);
    poll(NULL, 0, clock_ms_until(putting.shown_at));
    if (inside)
        print_toned(TONE_PLAIN, "%s\n", inside);
    return inside ? EXIT_DONE : -1;
}

/* Out */

static char *below(const char *top, const struct listed_file *file)
{
    return *file->path ? path_join(top, file->path) : str_copy(top);
}

/* The service may be another machine's. */
static bool is_plain_path(const char *path)
{
    AUTO_FREE char *closed = str_format("/%s/", path);
    return path[0] != '/' && !strstr(closed, "/../") && !strcasestr(closed, "/.git/");
}

static int confirm_files(const struct arguments *arguments, const char *to, const struct listed_files *files,
                         struct error *err)
{
    size_t doubtful = 0;
    for (size_t i = 0; i < files->count; i++) {
        const struct listed_file *file = &files->items[i];
        AUTO_FREE char *path = below(to, file);
        bool replaces = !file->folder && path_exists(AT_FDCWD, path);
        if (!is_plain_path(file->path))
            return error_set(err, "the service has listed '%s', which is no plain path", file->path);
        if (file->flag || (replaces && doubtful < LISTED_MAX))
            say("%s%s%s%s", path, replaces ? " would be replaced" : "", file->flag ? ": " : "",
                file->flag ?: "");
        doubtful += replaces || file->flag;
    }
    AUTO_FREE char *question = str_format("write %zu such file%s?", doubtful, plural((int64_t)doubtful));
    return doubtful ? confirm(arguments, question, err) : 0;
}

/* `path` counts from `root`, and no link on it is followed. */
static int get(struct about about, const char *from, int root, const char *path,
               const struct listed_file *file, struct error *err)
{
    AUTO_FREE char *parent = path_parent(path), *draft = str_format(".weir-%d.tmp", getpid());
    AUTO_FD int folder = file_open_beneath(root, parent, O_RDONLY | O_DIRECTORY, 0);
    AUTO_MESSAGE struct message reply = {0};
    if (folder < 0 || (file->folder && mkdirat(folder, path_base(path), 0777) < 0 && errno != EEXIST))
        return error_errno(err, "cannot write %s", path);
    if (file->folder || client_call(MESSAGE(service_get, about, from), NULL, &reply, err) < 0)
        return file->folder ? 0 : -1;
    AUTO_FD int fd =
        file_open_beneath(folder, draft, O_WRONLY | O_CREAT | O_EXCL, file->executable ? 0777 : 0666);
    int result = fd < 0 || reply.fd_count != 1
                     ? error_errno(err, "cannot write %s", path)
                     : fd_copy(reply.fds[0], fd, COPY_MAX_FILE_BYTES, &(uint64_t){0}, err);
    if (result == 0 && renameat(folder, draft, folder, path_base(path)) < 0)
        result = error_errno(err, "cannot write %s", path);
    unlinkat(folder, draft, 0);
    return result;
}

static int copy_out(const struct arguments *arguments, const char *session, const char *from,
                    const char *typed, struct error *err)
{
    const struct about about = {.session = session};
    AUTO_FREE char *rooted = str_format("/%s", from), *tidy = path_tidy(rooted), *whole = absolute(typed);
    bool into = path_is_dir(AT_FDCWD, typed) || str_ends_with(typed, "/");
    AUTO_FREE char *parent = into ? str_copy(whole) : path_parent(whole), *real = realpath(parent, NULL);
    if (!real)
        return error_errno(err, "%s", parent);
    const char *name = !into                               ? path_base(whole)
                       : tidy[1] && !str_equal(tidy, "/~") ? path_base(tidy)
                                                           : session;
    AUTO_FREE char *to = path_join(real, name);
    AUTO_MESSAGE struct message reply = {0};
    AUTO_FD int root = dir_open(AT_FDCWD, real, err);
    if (root < 0 || client_call(MESSAGE(service_files, about, from, to), NULL, &reply, err) < 0)
        return -1;
    const struct listed_files *files = BODY(&reply, service_files_reply);
    if (!files->count)
        return error_set(err, "nothing was copied");
    if (confirm_files(arguments, to, files, err) < 0)
        return -1;
    for (size_t i = 0; i < files->count; i++) {
        AUTO_FREE char *inside = below(from, &files->items[i]), *path = below(name, &files->items[i]);
        if (get(about, inside, root, path, &files->items[i], err) < 0)
            return -1;
    }
    return EXIT_DONE;
}

static int run(const struct arguments *arguments, struct error *err)
{
    const char *from, *to;
    AUTO_FREE char *source = session_part(operand(arguments, 0), &from),
                   *target = session_part(operand(arguments, 1), &to);
    if (!source == !target)
        return usage_error(
            arguments, "exactly one of the two is NAME:PATH; write ./a:b for a file of yours with a colon");
    return source ? copy_out(arguments, source, *from ? from : ".", operand(arguments, 1), err)
                  : copy_in(operand(arguments, 0), target, to, err);
}

const struct command cmd_cp = {
    .name = "cp",
    .group = GROUP_SESSIONS,
    .rank = 45,
    .operands = "PATH NAME:[PATH] | NAME:PATH PATH",
    .summary = "copy a file or folder into a session, or out of one",
    .details = "A path inside is relative to the project's root, unless it starts with / or ~/. With NAME: "
               "alone, the file goes to /tmp/weir-files/ in the session. Its path inside is printed.\n\n"
               "Only plain files and folders are copied, never a .git, and no link of the agent's is "
               "followed. Replacing a file of yours needs a confirmation, as does a file that could run on "
               "this machine, such as .envrc.",
    .flags = (const struct flag[]){{"yes", 'y', NULL, "do not ask"}, {0}},
    .least_operands = 2,
    .most_operands = 2,
    .run = run,
};
