/* The mirror of another machine's project: a repository with its refs and history, and no files. Every
 * session of that project can read it, so snapshots and set-ups are kept elsewhere. */
#include "far.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "private_config.h"
#include "weir/store.h"

#define MIRROR_REFS_FILE "weir-refs"                   /* as they were last sent */
#define SETUP_NAMES_FOLDER WORK_SETUPS_FOLDER "/names" /* an empty file for each tree that is whole */

char *hosted_arrival_path(const struct task *task, const char *name)
{
    return str_format("%s/" PROJECT_ARRIVALS_FOLDER "/%s", task->place.project_dir, task->place.id, name);
}

/* The git folder takes its name whole. */
static int make_repository(const char *root, struct error *err)
{
    AUTO_FREE char *git_dir = path_join(root, ".git"), *draft = str_format("%s.%d", root, getpid()),
                   *made = path_join(draft, ".git");
    AUTO_GIT(repository) *repo = NULL;
    git_repository_init_options options = {GIT_REPOSITORY_INIT_OPTIONS_VERSION, GIT_REPOSITORY_INIT_MKDIR,
                                           .initial_head = "weir-mirror"};
    if (path_exists(AT_FDCWD, git_dir))
        return 0;
    if (git_repository_init_ext(&repo, draft, &options) < 0)
        return error_git(err, "cannot make %s", git_dir);
    if (file_flush(AT_FDCWD, made, err) < 0 || (rename(made, git_dir) < 0 && !path_exists(AT_FDCWD, git_dir)))
        return error_errno(err, "cannot make %s", git_dir);
    return tree_remove(AT_FDCWD, draft, err);
}

static void add_id(struct work_ids *ids, git_oid id)
{
    if (oid_is_set(id))
        *ARRAY_PUSH(ids->items, ids->count) = oid_text(id);
}

static void read_refs(const struct task *task, struct strings *lines)
{
    AUTO_BUFFER struct buffer text = {0};
    user_file_add(&text, git_repository_path(task->repo), MIRROR_REFS_FILE);
    strings_split(lines, buffer_text(&text), "\n");
}

int task_mirror(struct task *task, struct error *err)
{
    struct mirror_state *mirror = &task->mirror;
    AUTO_WORK_STATE struct work_state state = {0};
    AUTO_STRINGS struct strings refs = {0}, setups = {0};
    AUTO_FREE char *names = path_join(task->place.project_dir, SETUP_NAMES_FOLDER);
    if (make_repository(task->place.checkout, err) < 0 ||
        user_repo_open(task->place.checkout, &task->repo, err) < 0 ||
        dir_list(AT_FDCWD, names, &setups, err) < 0)
        return -1;
    mirror->root = str_copy(task->place.checkout);
    add_id(&mirror->tips, user_repo_head(task->repo));
    read_refs(task, &refs);
    for (size_t i = 0; i < refs.count; i++)
        add_id(&mirror->tips, oid_parse(refs.items[i]));
    for (size_t i = 0; i < setups.count; i++)
        add_id(&mirror->setups, oid_parse(setups.items[i]));
    mirror->has_files = work_state_load(task->place.session_dir, &state, err) == 0 && state.ready;
    const git_oid held[] = {state.tree, state.merge_base.base, state.far.copies};
    if (mirror->has_files)
        add_id(&mirror->held, work_state_head(&state));
    for (size_t i = 0; mirror->has_files && i < ARRAY_LENGTH(held); i++)
        add_id(&mirror->held, held[i]);
    return 0;
}

/* The packs come through pipes, which end early if the connection drops. git notices that. */
static int keep_pack(const struct task *task, size_t which, const char *name, struct error *err)
{
    AUTO_FREE char *path = hosted_arrival_path(task, name);
    AUTO_FD int file = open(path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (file < 0)
        return error_errno(err, "cannot write %s", path);
    if (which != PACK_OF_FILES)
        unlink(path);
    return fd_copy(task->request->fds[which], file, FAR_MAX_PACK_BYTES, &(uint64_t){0}, err) < 0 ||
                   lseek(file, 0, SEEK_SET) < 0
               ? -1
               : fd_take(&file);
}

static int take_setup(struct task *task, struct work_id tree, int pack, struct error *err)
{
    AUTO_FREE char *folder = path_join(task->place.project_dir, WORK_SETUPS_FOLDER),
                   *packs = path_join(folder, "pack"),
                   *names = path_join(task->place.project_dir, SETUP_NAMES_FOLDER),
                   *name = path_join(names, tree.hex),
                   *objects = str_format("GIT_OBJECT_DIRECTORY=%s", folder);
    const struct git_command index = {GIT_ARGUMENTS("index-pack", "--stdin"), .input_fd = &pack,
                                      .variables = (char *[]){objects, NULL}};
    if (!*tree.hex || pack_is_empty(pack))
        return 0;
    if (dir_make(AT_FDCWD, packs, 0700, err) < 0 || dir_make(AT_FDCWD, names, 0700, err) < 0 ||
        user_git_run(task->repo, &index, err) < 0)
        return -1;
    return file_replace(AT_FDCWD, name, bytes_of(""), 0600, DURABLE_ACROSS_KILL, err);
}

static int write_files(const struct task *task, const struct repository_state *repository, struct error *err)
{
    const char *const files[][2] = {
        {MIRROR_CONFIG, repository->config},          {INCLUDED_CONFIG, repository->included_config},
        {GENERAL_CONFIG, repository->general_config}, {"info/exclude", repository->excludes},
        {"info/attributes", repository->attributes},  {"shallow", repository->shallow},
        {MIRROR_ABSENT_FILE, repository->absent}};
    AUTO_FD int folder = dir_open(AT_FDCWD, git_repository_path(task->repo), err);
    for (size_t i = 0; folder >= 0 && i < ARRAY_LENGTH(files); i++)
        if ((*files[i][1]
                 ? file_replace(folder, files[i][0], bytes_of(files[i][1]), 0600, DURABLE_ACROSS_KILL, err)
                 : tree_remove(folder, files[i][0], err)) < 0)
            return -1;
    return folder < 0 ? -1 : 0;
}

static int run_locked(struct task *task, const char *const *arguments, const struct buffer *input,
                      struct error *err)
{
    return input && !input->length
               ? 0
               : user_git_run(task->repo,
                              &(struct git_command){arguments,
                                                    input ? buffer_bytes(input) : (struct bytes){0},
                                                    .lock = &task->project_lock},
                              err);
}

/* A line's name follows its id. Refs that have gone go first, since a new one may need a folder of that name.
 */
static int move_refs(struct task *task, const char *text, struct error *err)
{
    AUTO_STRINGS struct strings old = {0}, now = {0}, links = {0};
    AUTO_BUFFER struct buffer removals = {0}, updates = {0};
    AUTO_FREE char *path = path_join(git_repository_path(task->repo), MIRROR_REFS_FILE);
    read_refs(task, &old);
    strings_split(&now, text, "\n");
    strings_sort(&old);
    strings_sort(&now);
    for (size_t i = 0; i < old.count; i++) {
        const char *name = strchrnul(old.items[i], ' ');
        if (*name && !strings_search(&now, old.items[i]))
            buffer_addf(&removals, "delete %.*s\n", (int)strcspn(name + 1, " "), name + 1);
    }
    for (size_t i = 0; i < now.count; i++) {
        const char *name = strchrnul(now.items[i], ' ');
        if (*name && strchr(name + 1, ' ') && !strings_search(&old, now.items[i]))
            strings_split(&links, name + 1, " ");
        else if (*name && !strchr(name + 1, ' '))
            buffer_addf(&updates, "update %s %s\n", name + 1, oid_text(oid_parse(now.items[i])).hex);
    }
    AUTO_FREE char *before = strings_join(&old, "\n"), *after = strings_join(&now, "\n");
    if (str_equal(before, after))
        return 0;
    if (tree_remove(AT_FDCWD, path, err) < 0 ||
        run_locked(task, GIT_ARGUMENTS("update-ref", "--no-deref", "--stdin"), &removals, err) < 0 ||
        run_locked(task, GIT_ARGUMENTS("update-ref", "--no-deref", "--stdin"), &updates, err) < 0)
        return -1;
    for (size_t i = 0; i + 1 < links.count; i += 2)
        if (run_locked(task, GIT_ARGUMENTS("symbolic-ref", links.items[i], links.items[i + 1]), NULL, err) <
            0)
            return -1;
    return file_replace(AT_FDCWD, path, bytes_of(text), 0600, DURABLE_ACROSS_KILL, err);
}

/* The lines of one of the mirror's files that `text`, which is to replace it, no longer has. */
static void list_gone(const struct task *task, const char *file, const char *text, struct strings *out)
{
    AUTO_BUFFER struct buffer kept = {0};
    AUTO_STRINGS struct strings old = {0}, now = {0};
    user_file_add(&kept, git_repository_path(task->repo), file);
    strings_split(&old, buffer_text(&kept), "\n");
    strings_split(&now, text, "\n");
    strings_sort(&now);
    for (size_t i = 0; i < old.count; i++)
        if (!strings_search(&now, old.items[i]))
            strings_add(out, old.items[i]);
}

/* A shallow clone that has been deepened has more history behind the tips that the mirror knows. */
static int check_depth(const struct task *task, const struct repository_state *repository, struct error *err)
{
    AUTO_STRINGS struct strings gone = {0}, refs = {0};
    AUTO_BUFFER struct buffer tips = {0};
    list_gone(task, "shallow", repository->shallow, &gone);
    if (!gone.count)
        return 0;
    strings_split(&refs, repository->refs, "\n");
    if (*repository->head.hex)
        strings_add(&refs, repository->head.hex);
    for (size_t i = 0; i < refs.count; i++)
        buffer_addf(&tips, "%s\n", oid_text(oid_parse(refs.items[i])).hex);
    AUTO_FREE char *path = hosted_arrival_path(task, "shallow"),
                   *variable = str_format("GIT_SHALLOW_FILE=%s", path);
    const struct git_command walk = {GIT_ARGUMENTS("rev-list", "--quiet", "--missing=allow-any", "--stdin"),
                                     buffer_bytes(&tips), .variables = (char *[]){variable, NULL}};
    if (file_replace(AT_FDCWD, path, bytes_of(repository->shallow), 0600, DURABLE_ACROSS_KILL, err) < 0)
        return -1;
    return user_git_run(task->repo, &walk, err) < 0
               ? error_coded(err, ESTALE, "its mirror lacks a part of the history: %s", err->message)
               : 0;
}

/* A partial clone fetches more files of the same commit when its sparse checkout is widened. */
static int check_width(const struct task *task, const struct repository_state *repository, struct error *err)
{
    AUTO_STRINGS struct strings gone = {0};
    AUTO_GIT(commit) *head = NULL;
    AUTO_GIT(tree) *tree = NULL;
    const git_oid id = oid_parse(repository->head.hex);
    list_gone(task, MIRROR_ABSENT_FILE, repository->absent, &gone);
    if (!gone.count || git_commit_lookup(&head, task->repo, &id) < 0 || git_commit_tree(&tree, head) < 0)
        return 0;
    for (size_t i = 0; i < gone.count; i++) {
        AUTO_GIT(tree_entry) *entry = NULL;
        if (git_tree_entry_bypath(&entry, tree, gone.items[i]) == 0 &&
            git_tree_entry_type(entry) == GIT_OBJECT_BLOB &&
            !object_exists(task->repo, *git_tree_entry_id(entry)))
            return error_coded(err, ESTALE, "its mirror lacks %s", gone.items[i]);
    }
    return 0;
}

/* ESTALE asks for the shipment again, with nothing left out. */
static int update_mirror(struct task *task, const struct repository_state *repository, int history,
                         struct error *err)
{
    const struct git_command index = {GIT_ARGUMENTS("index-pack", "--stdin"), .input_fd = &history};
    bool grows = !pack_is_empty(history);
    if ((grows && user_git_run(task->repo, &index, err) < 0) || check_depth(task, repository, err) < 0 ||
        check_width(task, repository, err) < 0 || write_files(task, repository, err) < 0 ||
        move_refs(task, repository->refs, err) < 0)
        return -1;
    if (*repository->head.hex && !oid_same(user_repo_head(task->repo), oid_parse(repository->head.hex)) &&
        run_locked(task, GIT_ARGUMENTS("update-ref", "--no-deref", "HEAD", repository->head.hex), NULL, err) <
            0)
        return -1;
    if (grows)
        user_git_run(task->repo, &(struct git_command){GIT_ARGUMENTS("gc", "--auto", "--quiet")},
                     &(struct error){0});
    return 0;
}

int task_receive(struct task *task, struct error *err)
{
    struct work_receipt *receipt = BODY(task->request, writer_receive);
    AUTO_FREE char *folder = hosted_arrival_path(task, "");
    if (task->request->fd_count != SHIPMENT_PACKS)
        return error_set(err, "a shipment has come without its packs");
    AUTO_FD int history = dir_make(AT_FDCWD, folder, 0700, err) < 0
                              ? -1
                              : keep_pack(task, PACK_OF_HISTORY, "history.pack", err);
    AUTO_FD int setup = history < 0 ? -1 : keep_pack(task, PACK_OF_SETUP, "setup.pack", err);
    AUTO_FD int files = setup < 0 ? -1 : keep_pack(task, PACK_OF_FILES, ARRIVED_PACK, err);
    if (files < 0 || task_lock_project(task, err) < 0 ||
        update_mirror(task, &receipt->shipment.repository, history, err) < 0 ||
        take_setup(task, receipt->shipment.setup, setup, err) < 0)
        return -1;
    AUTO_DOC struct doc *record = ENCODE(shipment, &receipt->shipment);
    if (work_record_save(folder, ARRIVED_SHIPMENT, record, DURABLE_ACROSS_KILL, err) < 0)
        return -1;
    if (receipt->starts)
        return task_result(task, WORK_DONE, "it has arrived");
    return task_lock_session(task, err) < 0 ? -1 : hosted_move(task, err);
}
