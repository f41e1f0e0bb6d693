#include "store.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <git2/sys/odb_backend.h>
#include <git2/sys/repository.h>
#include <stdio.h>

#include "../layout.h"

enum {
    FLUSH_SINGLY_MAX = 500, /* more objects than this are flushed with their whole file system */
    PUBLISH_LOOSE_MAX = 200,
    PACK_COUNT_OFFSET = 8,
    MAX_SWEEP_DEPTH = 16,
};

/* As git reads a list of folders from a variable. */
static void add_to_path_list(struct buffer *list, const char *path)
{
    buffer_add_text(list, list->length ? ":\"" : "\"");
    for (const char *at = path; *at; at++)
        buffer_addf(list, strchr("\"\\", *at) ? "\\%c" : "%c", *at);
    buffer_add_char(list, '"');
}

static int open_database(const char *incoming, const struct strings *borrowed, size_t count, git_odb **out,
                         git_odb_backend **loose)
{
    if (git_odb_new(out) < 0 || git_odb_backend_loose(loose, incoming, 1, 0, 0, 0) < 0 ||
        git_odb_add_backend(*out, *loose, 1) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        if (git_odb_add_disk_alternate(*out, borrowed->items[i]) < 0)
            return -1;
    return 0;
}

int store_open(struct store *store, git_repository *repo, const char *folder, const char *also,
               struct error *err)
{
    AUTO_FREE char *incoming = path_join(folder, STORE_INCOMING),
                   *packs = path_join(folder, STORE_FLUSHED "/pack");
    AUTO_FREE char *other = path_join(also, STORE_FLUSHED);
    AUTO_STRINGS struct strings borrowed = {0};
    strings_take(&borrowed, path_join(folder, STORE_FLUSHED));
    strings_take(&borrowed, path_join(git_repository_commondir(repo), "objects"));
    if (!str_equal(folder, also) && path_is_dir(AT_FDCWD, other))
        strings_add(&borrowed, other);
    store_close(store);
    if (dir_make(AT_FDCWD, incoming, 0700, err) < 0 || dir_make(AT_FDCWD, packs, 0700, err) < 0)
        return -1;

    *store = (struct store){repo, str_copy(folder)};
    AUTO_GIT(odb) *all = NULL;
    git_odb_backend *loose;
    if (open_database(incoming, &borrowed, 1, &store->own, &store->incoming) < 0 ||
        open_database(incoming, &borrowed, borrowed.count, &all, &loose) < 0 ||
        git_repository_set_odb(repo, all) < 0)
        return error_git(err, "cannot open the objects in %s", folder);
    AUTO_BUFFER struct buffer list = {0};
    for (size_t i = 0; i < borrowed.count; i++)
        add_to_path_list(&list, borrowed.items[i]);
    return user_repo_set_store(repo, incoming, buffer_text(&list), err);
}

void store_close(struct store *store)
{
    git_odb_free(store->own);
    git_odb_free(store->users);
    free(store->folder);
    *store = (struct store){0};
}

/* An object that nobody has, as in a partial clone, is passed over. */
static int copy_in(struct store *store, git_oid id, struct error *err)
{
    AUTO_GIT(odb) *all = NULL;
    AUTO_GIT(odb_object) *object = NULL;
    if (git_odb_exists(store->own, &id) == 1)
        return 0;
    int found = git_repository_odb(&all, store->repo) < 0 ? -1 : git_odb_read(&object, all, &id);
    if (found == GIT_ENOTFOUND)
        return 0;
    if (found < 0 || store->incoming->write(store->incoming, &id, git_odb_object_data(object),
                                            git_odb_object_size(object), git_odb_object_type(object)) < 0)
        return error_git(err, "cannot keep %s", oid_text(id).hex);
    return 0;
}

int store_secure(struct store *store, git_oid safe, git_oid tree, struct error *err)
{
    AUTO_GIT(tree) *old = NULL;
    AUTO_GIT(tree) *new = NULL;
    if (!store->folder || !oid_is_set(tree) || oid_same(safe, tree))
        return 0;
    tree_load(store->repo, safe, &old, &(struct error){0});
    if (tree_load(store->repo, tree, &new, err) < 0 || copy_in(store, tree, err) < 0)
        return -1;
    for (size_t i = 0; i < git_tree_entrycount(new); i++) {
        const git_tree_entry *entry = git_tree_entry_byindex(new, i);
        const git_tree_entry *before = old ? git_tree_entry_byname(old, git_tree_entry_name(entry)) : NULL;
        git_oid id = *git_tree_entry_id(entry), old_id = before ? *git_tree_entry_id(before) : NO_OID;
        git_object_t type = git_tree_entry_type(entry);
        if (type == GIT_OBJECT_TREE && store_secure(store, old_id, id, err) < 0)
            return -1;
        if (type == GIT_OBJECT_BLOB && !oid_same(id, old_id) && copy_in(store, id, err) < 0)
            return -1;
    }
    return 0;
}

/* Appends "xx/NAME" for each loose object, and for each draft that a kill has left beside them. */
static void list_loose(int objects, struct strings *folders, struct strings *files)
{
    AUTO_STRINGS struct strings names = {0};
    dir_list(objects, ".", &names, &(struct error){0});
    for (size_t i = 0; i < names.count; i++) {
        AUTO_STRINGS struct strings inside = {0};
        if (strlen(names.items[i]) != 2 ||
            dir_list(objects, names.items[i], &inside, &(struct error){0}) < 0 || !inside.count)
            continue;
        strings_add(folders, names.items[i]);
        for (size_t each = 0; each < inside.count; each++)
            strings_take(files, path_join(names.items[i], inside.items[each]));
    }
}

static int open_part(const struct store *store, const char *part, struct error *err)
{
    AUTO_FREE char *path = path_join(store->folder, part);
    return dir_open(AT_FDCWD, path, err);
}

/* All are sent to the disk first, so that the waits overlap. */
static int flush_all(int folder, const struct strings *paths, struct error *err)
{
    if (paths->count > FLUSH_SINGLY_MAX)
        return syncfs(folder) < 0 ? error_errno(err, "cannot flush the session's objects") : 0;
    for (size_t i = 0; i < paths->count; i++) {
        AUTO_FD int fd = openat(folder, paths->items[i], O_RDONLY | O_CLOEXEC);
        sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    }
    for (size_t i = 0; i < paths->count; i++)
        if (file_flush(folder, paths->items[i], err) < 0)
            return -1;
    return 0;
}

int store_flush(struct store *store, struct error *err)
{
    if (!store->folder)
        return 0;
    AUTO_FD int incoming = open_part(store, STORE_INCOMING, err);
    AUTO_FD int flushed = incoming < 0 ? -1 : open_part(store, STORE_FLUSHED, err);
    AUTO_STRINGS struct strings folders = {0}, files = {0};
    if (flushed < 0)
        return -1;
    list_loose(incoming, &folders, &files);
    if (!files.count)
        return 0;
    if (flush_all(incoming, &files, err) < 0)
        return -1;
    for (size_t i = 0; i < folders.count; i++)
        mkdirat(flushed, folders.items[i], 0700);
    for (size_t i = 0; i < files.count; i++) {
        struct stat status;
        if (fstatat(incoming, files.items[i], &status, 0) < 0 ||
            renameat(incoming, files.items[i], flushed, files.items[i]) < 0)
            return error_errno(err, "cannot keep the object %s", files.items[i]);
        store->grown += (uint64_t)status.st_blocks * S_BLKSIZE;
    }
    for (size_t i = 0; i < folders.count; i++)
        unlinkat(incoming, folders.items[i], AT_REMOVEDIR);
    strings_add(&folders, ".");
    return flush_all(flushed, &folders, err);
}

int store_share(const struct store *store, const char *folder, struct error *err)
{
    AUTO_FREE char *path = path_join(folder, STORE_INCOMING);
    AUTO_FD int from = dir_make(AT_FDCWD, path, 0700, err) < 0 ? -1 : open_part(store, STORE_INCOMING, err);
    AUTO_FD int to = from < 0 ? -1 : dir_open(AT_FDCWD, path, err);
    AUTO_STRINGS struct strings folders = {0}, files = {0};
    if (to < 0)
        return -1;
    list_loose(from, &folders, &files);
    for (size_t i = 0; i < folders.count; i++)
        mkdirat(to, folders.items[i], 0700);
    for (size_t i = 0; i < files.count; i++)
        if (linkat(from, files.items[i], to, files.items[i], 0) < 0)
            return error_errno(err, "cannot link the object %s", files.items[i]);
    return 0;
}

int store_add_pack(struct store *store, git_repository *repo, int pack, bool fsck, struct error *err)
{
    AUTO_STRINGS struct strings variables = {0};
    struct stat status;
    if (store->folder && repo == store->repo && fstat(pack, &status) == 0) {
        strings_addf(&variables, "GIT_OBJECT_DIRECTORY=%s/" STORE_FLUSHED, store->folder);
        store->grown += (uint64_t)status.st_size;
    }
    const struct git_command index = {GIT_ARGUMENTS("index-pack", "--stdin", fsck ? "--fsck-objects" : NULL),
                                      .input_fd = &pack, .variables = variables.items};
    return user_git_run(repo, &index, err);
}

static void list_revisions(const struct roots *roots, const struct oids *known, struct buffer *out)
{
    const struct oids *lists[] = {&roots->commits, &roots->trees};
    for (size_t list = 0; list < ARRAY_LENGTH(lists); list++)
        for (size_t i = 0; i < lists[list]->count; i++)
            buffer_addf(out, "%s\n", oid_text(lists[list]->items[i]).hex);
    for (size_t i = 0; i < known->count; i++)
        buffer_addf(out, "^%s\n", oid_text(known->items[i]).hex);
    /* A commit that is left out does not by itself leave its files out of a bare tree. */
    if (known->count)
        buffer_addf(out, "^%s^{tree}\n", oid_text(known->items[0]).hex);
}

/* Returns the pack's path without its ending, to be freed. */
static char *write_pack(git_repository *repo, const char *folder, const struct roots *roots,
                        const struct oids *known, struct error *err)
{
    AUTO_BUFFER struct buffer input = {0}, name = {0};
    AUTO_FREE char *stem = path_join(folder, "pack");
    list_revisions(roots, known, &input);
    const struct git_command command = {GIT_ARGUMENTS("pack-objects", "-q", "--revs", "--window=0",
                                                      "--max-pack-size=1024g", "--missing=allow-promisor",
                                                      stem),
                                        buffer_bytes(&input), .output = &name};
    if (dir_make(AT_FDCWD, folder, 0700, err) < 0 || user_git_run(repo, &command, err) < 0 ||
        file_flush(AT_FDCWD, folder, err) < 0)
        return NULL;
    return str_format("%s-%s", stem, oid_text(oid_parse(buffer_text(&name))).hex);
}

int store_pack_to_send(const struct store *store, const struct roots *roots, const struct oids *known,
                       struct error *err)
{
    AUTO_FREE char *outgoing = str_format("%s/outgoing-%d", store->folder, getpid());
    AUTO_FREE char *stem = write_pack(store->repo, outgoing, roots, known, err);
    AUTO_FREE char *path = str_format("%s.pack", stem ?: "");
    int pack = stem ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (pack < 0 && stem)
        error_format_errno(err, "cannot read %s", path);
    tree_remove(AT_FDCWD, outgoing, &(struct error){0});
    return pack;
}

/* One that is cut short counts as holding something, so that git says what is wrong with it. */
static uint32_t count_objects(int pack)
{
    uint32_t count;
    return pread(pack, &count, sizeof count, PACK_COUNT_OFFSET) == sizeof count ? ntohl(count) : 1;
}

bool pack_is_empty(int pack)
{
    return !count_objects(pack);
}

/* Whether the user's repository has it from elsewhere than a publishing, which a kill may have cut short. */
static bool is_the_users(struct store *store, git_oid id)
{
    AUTO_FREE char *path = path_join(git_repository_commondir(store->repo), "objects");
    return git_odb_exists(store->own, &id) != 1 && (store->users || git_odb_open(&store->users, path) == 0) &&
           git_odb_exists(store->users, &id) == 1;
}

int store_publish(struct store *store, const struct roots *roots, const struct oids *known, struct error *err)
{
    bool needed = false;
    for (size_t i = 0; store->folder && i < roots->commits.count; i++)
        needed |=
            !oids_contain(known, roots->commits.items[i]) && !is_the_users(store, roots->commits.items[i]);
    for (size_t i = 0; store->folder && i < roots->trees.count; i++)
        needed |= !is_the_users(store, roots->trees.items[i]);
    if (!needed)
        return 0;

    AUTO_FD int pack = store_pack_to_send(store, roots, known, err);
    uint32_t count = pack < 0 ? 0 : count_objects(pack);
    if (pack < 0)
        return -1;
    const char *const *arguments = count > PUBLISH_LOOSE_MAX ? GIT_ARGUMENTS("index-pack", "--stdin")
                                                             : GIT_ARGUMENTS("unpack-objects", "-q");
    return count
               ? user_git_run(store->repo,
                              &(struct git_command){arguments, .input_fd = &pack, .users_objects = true}, err)
               : 0;
}

int store_pack_into(git_repository *repo, const char *folder, const struct roots *roots,
                    const struct oids *known, struct error *err)
{
    AUTO_FREE char *packs = path_join(folder, STORE_FLUSHED "/pack");
    AUTO_FREE char *stem = write_pack(repo, packs, roots, known, err);
    return stem ? 0 : -1;
}

int store_compact(struct store *store, const struct roots *roots, const struct oids *known, struct error *err)
{
    AUTO_FREE char *packs = path_join(store->folder, STORE_FLUSHED "/pack");
    AUTO_FREE char *stem = write_pack(store->repo, packs, roots, known, err);
    AUTO_FD int flushed = stem ? open_part(store, STORE_FLUSHED, err) : -1;
    AUTO_STRINGS struct strings folders = {0}, files = {0}, old = {0};
    if (flushed < 0 || dir_list(AT_FDCWD, packs, &old, err) < 0)
        return -1;
    list_loose(flushed, &folders, &files);
    for (size_t i = 0; i < folders.count; i++)
        tree_remove(flushed, folders.items[i], &(struct error){0});
    for (size_t i = 0; i < old.count; i++) {
        AUTO_FREE char *path = path_join(packs, old.items[i]);
        if (!str_starts_with(path, stem))
            unlink(path);
    }
    utimensat(AT_FDCWD, packs, NULL, 0); /* a watching reader goes by this time */
    return 0;
}

uint64_t store_size(const struct store *store)
{
    AUTO_FREE char *path = path_join(store->folder, STORE_FLUSHED);
    return tree_disk_use(AT_FDCWD, path);
}

bool roots_are_whole(git_repository *repo, const struct roots *roots)
{
    AUTO_BUFFER struct buffer input = {0};
    list_revisions(roots, &(struct oids){0}, &input);
    const struct git_command walk = {
        GIT_ARGUMENTS("rev-list", "--objects", "--quiet", "--stdin", "--not", "--branches", "--remotes"),
        buffer_bytes(&input)};
    return user_git_run(repo, &walk, &(struct error){0}) == 0;
}

static void sweep(int parent, const char *name, size_t depth)
{
    AUTO_FD int fd = file_open_beneath(parent, name, O_RDONLY, 0);
    AUTO_STRINGS struct strings names = {0};
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return;
    if (S_ISREG(status.st_mode) && !status.st_size)
        unlinkat(parent, name, 0);
    if (S_ISDIR(status.st_mode) && depth)
        dir_list(fd, ".", &names, &(struct error){0});
    for (size_t i = 0; i < names.count; i++)
        sweep(fd, names.items[i], depth - 1);
}

void remove_empty_files(int parent, const char *name)
{
    sweep(parent, name, MAX_SWEEP_DEPTH);
}
