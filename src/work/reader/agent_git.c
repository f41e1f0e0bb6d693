/* What the agent's git says of its files: which ignored ones it has staged, and which folders are
 * repositories of their own. Only an index and a .git file are read for that, and no configuration. */
#include "reader.h"

#include <string.h>
#include <sys/stat.h>

#include "../beneath.h"
#include "../refs.h"

enum { INDEX_MAX_BYTES = 512 << 20, MAX_FOREIGN = 200 };

/* NULL when it is missing, or in a form that libgit2 does not read. */
static git_index *open_index(int git_dir, struct stamp *stamp, git_index *known)
{
    AUTO_FD int fd = file_open_beneath(git_dir, "index", O_RDONLY, 0);
    AUTO_FREE char *path = str_format("/proc/self/fd/%d", fd);
    struct stat status;
    git_index *index = NULL;
    bool usable =
        fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size <= INDEX_MAX_BYTES;
    if (usable && stamp_matches(*stamp, &status))
        return known;
    git_index_free(known);
    *stamp = usable ? stamp_of(&status, clock_unix_ms()) : (struct stamp){0};
    return usable && git_index_open(&index, path) == 0 ? index : NULL;
}

static int open_git_folder(const struct reader *reader)
{
    AUTO_FREE char *path = str_format("%s/" WORK_GIT_FOLDER, reader->session_dir, (size_t)0);
    return dir_open(AT_FDCWD, path, &(struct error){0});
}

static git_index *index_of(struct reader *reader)
{
    AUTO_FD int git_dir = reader->index_is_read ? -1 : open_git_folder(reader);
    if (!reader->index_is_read)
        reader->index = open_index(git_dir, &reader->index_stamp, reader->index);
    reader->index_is_read = true;
    return reader->index;
}

bool reader_is_staged(struct scan *scan, const char *path)
{
    git_index *index = index_of((struct reader *)scan);
    AUTO_FREE char *folder = str_format("%s/", path);
    return index && (git_index_get_bypath(index, path, 0) || git_index_find_prefix(NULL, index, folder) == 0);
}

static bool is_gitlink(struct reader *reader, const char *path)
{
    git_index *index = index_of(reader);
    const git_index_entry *entry = index ? git_index_get_bypath(index, path, 0) : NULL;
    return entry && entry->mode == GIT_FILEMODE_COMMIT;
}

/* What follows `part` in the path that the folder's .git file gives, to be freed; or NULL. */
static char *linked_name(int folder, const char *part)
{
    AUTO_BUFFER struct buffer link = {0};
    const char *found = beneath_read(folder, ".git", PATH_MAX, &link, &(struct error){0}) == 0 && link.length
                            ? strstr(str_trim(link.data), part)
                            : NULL;
    return found ? str_copy(found + 1) : NULL;
}

bool reader_is_foreign(struct scan *scan, int parent, const char *path)
{
    struct reader *reader = (struct reader *)scan;
    AUTO_FREE char *marker = path_join(path_base(path), ".git");
    if (!path_exists(parent, marker) || tree_has(reader->repo, reader->state.merge_base.base, path))
        return false;
    AUTO_FD int folder = file_open_beneath(parent, path_base(path), O_RDONLY | O_DIRECTORY, 0);
    AUTO_FREE char *worktree = linked_name(folder, "/worktrees/");
    AUTO_FD int git_dir = worktree ? open_git_folder(reader) : -1;
    if (git_dir >= 0 && path_is_dir(git_dir, worktree))
        return true;
    if (!is_gitlink(reader, path) || reader->foreign.count == MAX_FOREIGN)
        return false;
    strings_add_once(&reader->foreign, path);
    return true;
}

int reader_spare_submodules(struct reader *reader, int root, struct error *err)
{
    const struct work_state *state = &reader->state;
    AUTO_DELTAS struct deltas all = {0}, back = {0};
    reader->index_is_read = false;
    for (size_t origin = 1; origin < state->origin_count; origin++) {
        const char *path = state->origins[origin].path;
        AUTO_FD int folder = file_open_beneath(root, path, O_RDONLY | O_DIRECTORY, 0);
        if (folder >= 0 && path_exists(folder, ".git"))
            continue;
        if (!all.count && deltas_between(reader->repo, state->merge_base.base, reader->tree, &all, err) < 0)
            return -1;
        for (size_t i = 0; i < all.count; i++)
            if (!all.items[i].to.mode && path_below(all.items[i].path, path))
                deltas_add(&back, all.items[i].path, all.items[i].to, all.items[i].from);
    }
    return back.count ? tree_edit(reader->repo, reader->tree, &back, &reader->tree, err) : 0;
}

/* The git folder of a submodule that the agent has initialised, added or moved; or -1. */
static int open_submodule(const struct reader *reader, int folder)
{
    AUTO_FREE char *module = linked_name(folder, "/modules/"), *moved = linked_name(folder, "/weir-git/");
    AUTO_FD int git_dir = open_git_folder(reader);
    if (module)
        return file_open_beneath(git_dir, module, O_RDONLY | O_DIRECTORY, 0);
    AUTO_FREE char *own = moved ? str_format("%s/" WORK_GIT_FOLDER, reader->session_dir,
                                             (size_t)strtoul(path_base(moved), NULL, 10) % INSIDE_NUMBERS)
                                : NULL;
    return own ? dir_open(AT_FDCWD, own, &(struct error){0})
               : file_open_beneath(folder, ".git", O_RDONLY | O_DIRECTORY, 0);
}

static bool has_commits(int git_dir)
{
    AUTO_AGENT_REFS struct agent_refs refs = {0};
    agent_refs_load(git_dir, &(struct tips){0}, &refs);
    return refs.made.count;
}

/* Whatever cannot be told counts as work. */
static bool holds_work(struct reader *reader, int folder)
{
    AUTO_FD int git_dir = open_submodule(reader, folder);
    AUTO_GIT(index) *index = open_index(git_dir, &(struct stamp){0}, NULL);
    AUTO_STAMPED struct stamped files = {0};
    AUTO_DELTAS struct deltas all = {0};
    struct error ignored;
    struct scan scan = {reader->repo, &(struct work_state){.excludes = reader->state.excludes},
                        .only_hashes = true};
    if (!index || has_commits(git_dir) || scan_folder(&scan, folder, &files, &ignored) < 0 ||
        deltas_between(reader->repo, NO_OID, files.leaf.id, &all, &ignored) < 0)
        return true;
    for (size_t i = 0; i < all.count; i++) {
        const git_index_entry *entry = git_index_get_bypath(index, all.items[i].path, 0);
        if (!entry || !oid_same(entry->id, all.items[i].to.id))
            return true;
    }
    return false;
}

void reader_name_submodules(struct reader *reader, struct strings *omissions)
{
    AUTO_FD int root = reader->foreign.count ? dir_open(AT_FDCWD, reader->root, &(struct error){0}) : -1;
    for (size_t i = 0; root >= 0 && i < reader->foreign.count; i++) {
        const char *path = reader->foreign.items[i];
        AUTO_FD int folder = file_open_beneath(root, path, O_RDONLY | O_DIRECTORY, 0);
        if (folder < 0 || !path_exists(folder, ".git"))
            continue;
        if (tree_leaf(reader->repo, reader->scan.head_tree, path).mode != GIT_FILEMODE_COMMIT)
            strings_addf(omissions, "its submodule %s does not land until it is committed", path);
        else if (holds_work(reader, folder))
            strings_addf(omissions,
                         "its work in %s, a submodule that the checkout does not have there, does not land",
                         path);
    }
}

/* A staged version counts only where the file itself shows no change. */
void reader_name_staged(struct reader *reader, struct strings *omissions)
{
    enum { NAMED_MAX = 3 };
    AUTO_FD int git_dir = open_git_folder(reader);
    AUTO_STRINGS struct strings objects = {0}, notes = {0};
    AUTO_FD int objects_dir = file_open_beneath(git_dir, "objects", O_RDONLY | O_DIRECTORY, 0),
                notes_dir = file_open_beneath(git_dir, "refs/notes", O_RDONLY | O_DIRECTORY, 0);
    dir_list(objects_dir, ".", &objects, &(struct error){0});
    dir_list(notes_dir, ".", &notes, &(struct error){0});
    if (notes.count)
        strings_add(omissions, "its git notes do not land");
    git_index *index = objects.count > 1 ? index_of(reader) : NULL;
    for (size_t i = 0, named = 0; index && i < git_index_entrycount(index) && named < NAMED_MAX; i++) {
        const git_index_entry *entry = git_index_get_byindex(index, i);
        if (entry->mode == GIT_FILEMODE_COMMIT || entry->flags_extended & GIT_INDEX_ENTRY_INTENT_TO_ADD ||
            object_exists(reader->repo, entry->id) ||

            !leaf_same(tree_leaf(reader->repo, reader->tree, entry->path),
                       tree_leaf(reader->repo, reader->state.merge_base.base, entry->path)))
            continue;
        strings_addf(omissions, "what it has only staged of %s does not land", entry->path);
        named++;
    }
}
