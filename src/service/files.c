/* Copying files into and out of a session, running or not. It works on the host's side of the session's
 * folders, where a link of the agent's would lead to the user's own files. So it follows none. */
#include "handlers.h"
#include "weir/sandbox.h"
#include "weir/work/workspaces.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ARRIVALS "/tmp/weir-files"

enum { NOTICES_MAX = 10 };

/* A path inside, as a folder on the host and a path below that. */
struct place {
    int root;
    char *below; /* "." for the root itself */
    char *inside;
};

static void place_release(struct place *place)
{
    fd_close(&place->root);
    free(place->below);
    free(place->inside);
}

#define AUTO_PLACE AUTO(place_release)

static char *whole_path(const struct record *record, const char *typed, const char *home)
{
    const char *in_home = str_equal(typed, "~") ? "" : str_after(typed, "~/");
    AUTO_FREE char *path = in_home           ? path_join(home, in_home)
                           : typed[0] == '/' ? str_copy(typed)
                                             : path_join(record_inside(record), typed);
    return path_tidy(path);
}

/* Pairs of a folder inside and its place on the host. One that lies in another comes first. */
static void list_folders(const struct record *record, const char *home, struct strings *out)
{
    AUTO_WORKSPACES struct workspaces workspaces;
    workspaces_of(record, &workspaces);
    for (size_t i = 0; record->worktree && i < (record->mode == MODE_TRUSTED ? 1 : workspaces.count); i++) {
        strings_add(out, workspaces.places[i].inside ?: workspaces.places[i].checkout);
        strings_take(out, work_tree_path(workspaces.places[i].session_dir));
    }
    if (record->mode == MODE_TRUSTED) {
        STRINGS_ADD(out, "/", "/");
        return;
    }
    const char *const own[][2] = {{home, "home"}, {"/tmp", "tmp"}, {"/var/tmp", "var-tmp"}};
    for (size_t i = 0; i < ARRAY_LENGTH(own); i++) {
        strings_add(out, own[i][0]);
        strings_take(out, path_join(record->dir, own[i][1]));
    }
}

static int find_place(const struct record *record, const char *typed, struct place *out, struct error *err)
{
    AUTO_FREE char *home = sandbox_home();
    AUTO_STRINGS struct strings folders = {0};
    *out = (struct place){-1, NULL, whole_path(record, typed, home)};
    if (record->retired)
        return error_set(err, "'%s' has no files any more", record->name);
    list_folders(record, home, &folders);
    for (size_t i = 0; i < folders.count; i += 2) {
        const char *below = path_below(out->inside, folders.items[i]);
        if (!below)
            continue;
        out->below = str_copy(*below ? below : ".");
        if (record->mode == MODE_TRUSTED && i + 2 < folders.count) {
            free(out->inside);
            out->inside = path_join(folders.items[i + 1], below);
        }
        return (out->root = dir_open(AT_FDCWD, folders.items[i + 1], err)) < 0 ? -1 : 0;
    }
    return error_set(err, "%s is not the session's own: only its workspaces, its home, /tmp and /var/tmp are",
                     out->inside);
}

static int refuse(const char *inside, struct error *err)
{
    if (errno == ELOOP)
        return error_set(err, "%s is a link, or lies behind one, and weir follows none of the agent's",
                         inside);
    return error_errno(err, "%s", inside);
}

static bool has_git_part(const char *path)
{
    AUTO_FREE char *closed = str_format("/%s/", path);
    return strcasestr(closed, "/.git/");
}

static int log_copy(const struct record *record, struct outgoing event, struct error *err)
{
    AUTO_DOC struct doc *entry = message_encode(&log_events, event);
    return log_for_session(record, entry, err);
}

/* In */

/* Returns the folder, made if need be. */
static int make_folder(const struct place *place, const char *path, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    AUTO_FD int folder = file_open_beneath(place->root, ".", O_RDONLY | O_DIRECTORY, 0);
    strings_split(&names, path, "/");
    for (size_t i = 0; folder >= 0 && i < names.count; i++) {
        AUTO_FD int parent = fd_take(&folder);
        mkdirat(parent, names.items[i], 0777);
        folder = file_open_beneath(parent, names.items[i], O_RDONLY, 0);
    }
    if (folder >= 0 && !path_is_dir(folder, "."))
        return error_set(err, "%s: a file is in the way", place->inside);
    return folder < 0 ? refuse(place->inside, err) : fd_take(&folder);
}

/* A new file takes the name, so that what was there, which may be a link or shared, is not written to. */
static int put_file(const struct service_call *call, const struct place *place, struct error *err)
{
    AUTO_FREE char *parent = path_parent(place->below), *word = random_word(8),
                   *draft = str_format(".weir-%s.tmp", word);
    AUTO_FD int folder = make_folder(place, parent, err);
    AUTO_FD int file = folder < 0 ? -1
                                  : file_open_beneath(folder, draft, O_WRONLY | O_CREAT | O_EXCL,
                                                      REQUEST(call, service_put)->executable ? 0777 : 0666);
    uint64_t bytes = 0;
    if (file < 0)
        return folder < 0 ? -1 : refuse(place->inside, err);
    int result = fd_copy(call->request.fds[0], file, COPY_MAX_FILE_BYTES, &bytes, err) < 0 ? -1
                 : bytes < REQUEST(call, service_put)->size
                     ? error_set(err, "only a part of %s has come, so it was not written", place->inside)
                     : log_copy(call->session, MESSAGE(event_copy, "in", place->inside, bytes), err);
    if (result == 0 && renameat(folder, draft, folder, path_base(place->below)) < 0)
        result = refuse(place->inside, err);
    unlinkat(folder, draft, 0);
    return result;
}

/* In the default folder nothing is replaced: a second shot.png arrives as 2/shot.png. */
static char *arrival_path(const struct record *record, const char *name)
{
    AUTO_FREE char *folder =
        record->mode == MODE_TRUSTED ? path_join(record->dir, "files") : str_copy(ARRIVALS);
    for (unsigned n = 1;; n++) {
        AUTO_FREE char *path = n == 1 ? path_join(folder, name) : str_format("%s/%u/%s", folder, n, name);
        AUTO_PLACE struct place place;
        AUTO_FD int taken = find_place(record, path, &place, &(struct error){0}) < 0
                                ? -1
                                : file_open_beneath(place.root, place.below, O_PATH, 0);
        if (taken < 0 || n == COPY_MAX_FILES)
            return TAKE(path);
    }
}

static char *destination(const struct record *record, const struct file_to_put *request)
{
    if (!request->path)
        return arrival_path(record, request->name ?: "file");
    AUTO_PLACE struct place place;
    AUTO_FD int folder = find_place(record, request->path, &place, &(struct error){0}) < 0
                             ? -1
                             : file_open_beneath(place.root, place.below, O_RDONLY | O_DIRECTORY, 0);
    bool into = request->name && (folder >= 0 || str_ends_with(request->path, "/"));
    return into ? path_join(request->path, request->name) : str_copy(request->path);
}

/* The machine that a hosted session belongs to has taken its work, and sends that again at the next start. */
static bool is_replaced_at_start(const struct record *record, const char *path)
{
    return record->inside && path_below(path, record->inside) && !record_is_running(record);
}

int serve_put(struct service_call *call, struct error *err)
{
    const struct file_to_put *request = REQUEST(call, service_put);
    AUTO_FREE char *path = destination(call->session, request);
    AUTO_PLACE struct place place;
    if (find_place(call->session, path, &place, err) < 0)
        return -1;
    if (call->request.fd_count != !request->folder || has_git_part(place.below))
        return error_set(err, "%s cannot be written: it is a part of .git, or no content came", place.inside);
    if (is_replaced_at_start(call->session, place.inside))
        return error_set(
            err,
            "'%s' is stopped, and its work has gone to your machine, so %s would be lost; resume it "
            "first, or copy to its /tmp",
            call->session->name, place.inside);
    AUTO_FD int replaced = request->folder ? -1 : file_open_beneath(place.root, place.below, O_PATH, 0);
    if (replaced >= 0 && record_is_running(call->session))
        REPLY(call, service_put)->stale_ms = runtime_of(record_runtime(call->session))->stale_ms;
    AUTO_FD int folder = request->folder ? make_folder(&place, place.below, err) : -1;
    if (request->folder ? folder < 0 : put_file(call, &place, err) < 0)
        return -1;
    REPLY(call, service_put)->text = TAKE(place.inside);
    return 0;
}

/* Out */

struct listing {
    const struct service_call *call;
    struct listed_files *out;
    size_t left_out;
};

static void leave_out(struct listing *listing, const char *path, const char *why)
{
    AUTO_FREE char *text = str_format("%s is left out: %s", path, why);
    if (listing->left_out++ < NOTICES_MAX)
        call_notice(listing->call, text);
}

static int list_entry(struct listing *listing, int fd, const char *path, size_t depth, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    struct stat status;
    if (fstat(fd, &status) < 0 || (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))) {
        leave_out(listing, *path ? path : "it", "it is no plain file");
        return 0;
    }
    if (listing->out->count == COPY_MAX_FILES || depth > COPY_MAX_DEPTH ||
        (uint64_t)status.st_size > COPY_MAX_FILE_BYTES)
        return error_set(err, "a copy takes %d files of %s each, %d folders deep, at most", COPY_MAX_FILES,
                         size_label(COPY_MAX_FILE_BYTES).text, COPY_MAX_DEPTH);
    *ARRAY_PUSH(listing->out->items, listing->out->count) =
        (struct listed_file){str_copy(path), S_ISDIR(status.st_mode), status.st_mode & S_IXUSR};
    if (S_ISDIR(status.st_mode) && dir_list(fd, ".", &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = *path ? path_join(path, names.items[i]) : str_copy(names.items[i]);
        AUTO_FD int entry = file_open_beneath(fd, names.items[i], O_RDONLY, 0);
        if (entry < 0 || has_git_part(names.items[i]))
            leave_out(listing, child,
                      entry >= 0       ? "git would obey it"
                      : errno == ELOOP ? "it is a link"
                                       : strerror(errno));
        else if (list_entry(listing, entry, child, depth + 1, err) < 0)
            return -1;
    }
    return 0;
}

/* Returns its descriptor. */
static int open_inside(const struct record *record, const char *typed, char **inside, struct error *err)
{
    AUTO_PLACE struct place place;
    if (find_place(record, typed, &place, err) < 0)
        return -1;
    int fd = file_open_beneath(place.root, place.below, O_RDONLY, 0);
    if (fd < 0)
        return refuse(place.inside, err);
    *inside = TAKE(place.inside);
    return fd;
}

int files_flag(const char *destination, struct listed_files *files, struct error *err)
{
    AUTO_STRINGS struct strings paths = {0}, reasons = {0};
    if (has_git_part(destination))
        return error_set(err, "weir writes nothing of a session's into a .git");
    for (size_t i = 0; i < files->count; i++)
        strings_take(&paths, *files->items[i].path ? path_join(destination, files->items[i].path)
                                                   : str_copy(destination));
    if (work_flag_names(&paths, &reasons, err) < 0)
        return -1;
    for (size_t i = 0; i < files->count; i++)
        str_replace(&files->items[i].flag,
                    *reasons.items[i] && !files->items[i].folder ? reasons.items[i] : NULL);
    return 0;
}

int serve_files(struct service_call *call, struct error *err)
{
    const struct files_request *request = REQUEST(call, service_files);
    struct listing listing = {call, REPLY(call, service_files)};
    AUTO_FREE char *inside = NULL;
    AUTO_FD int fd = open_inside(call->session, request->path, &inside, err);
    if (fd < 0 || list_entry(&listing, fd, "", 0, err) < 0)
        return -1;
    AUTO_FREE char *more = str_format("%zu more are left out", listing.left_out - NOTICES_MAX);
    if (listing.left_out > NOTICES_MAX)
        call_notice(call, more);
    return files_flag(request->destination, listing.out, err);
}

int serve_get(struct service_call *call, struct error *err)
{
    AUTO_FREE char *inside = NULL;
    AUTO_FD int fd = open_inside(call->session, REQUEST(call, service_get)->text ?: "", &inside, err);
    struct stat status;
    if (fd < 0)
        return -1;
    if (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return error_set(err, "%s is no plain file", inside);
    if (log_copy(call->session, MESSAGE(event_copy, "out", inside, (uint64_t)status.st_size), err) < 0)
        return -1;
    REPLY(call, service_get)->size = (uint64_t)status.st_size;
    call_attach(call, fd_take(&fd));
    return 0;
}
