/* Taking the reader's packs into the session's store, and a submodule's commits into that submodule. */
#include "task.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_LOOSE_OBJECTS = 200, MAX_SEEN = 1000, MAX_KEPT = 200 };

int intake_open(const struct task *task, struct error *err)
{
    AUTO_FREE char *path = task_path(task, WORK_CACHE_FOLDER "/incoming.pack");
    unlink(path);
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_errno(err, "cannot write %s", path);
    unlink(path);
    return fd;
}

int intake_pack(struct task *task, git_repository *repo, int pack, int64_t objects, enum pack_source source,
                struct error *err)
{
    if (!objects)
        return 0;
    if (lseek(pack, 0, SEEK_SET) < 0)
        return error_errno(err, "cannot read a pack");
    /* A pack of commits arrives whole or not at all, and only if fsck has nothing against it. */
    if (source == PACK_OF_COMMITS || objects > MAX_LOOSE_OBJECTS)
        return store_add_pack(&task->store, repo, pack, source == PACK_OF_COMMITS, err);
    return user_git_run(repo, &(struct git_command){GIT_ARGUMENTS("unpack-objects", "-q"), .input_fd = &pack},
                        err);
}

int intake_check_connected(git_repository *repo, const struct oids *tips, struct error *err)
{
    AUTO_BUFFER struct buffer input = {0};
    for (size_t i = 0; i < tips->count; i++) {
        AUTO_GIT(commit) *commit = NULL;
        if (git_commit_lookup(&commit, repo, &tips->items[i]) < 0)
            return error_set(err, "%s is not a commit", oid_text(tips->items[i]).hex);
        buffer_addf(&input, "%s\n", oid_text(tips->items[i]).hex);
    }
    const struct git_command command = {GIT_ARGUMENTS("rev-list", "--objects", "--quiet",
                                                      "--missing=allow-promisor", "--stdin", "--not",
                                                      "--all"),
                                        buffer_bytes(&input)};
    return user_git_run(repo, &command, err);
}

/* By a reader of its own, since the agent's objects may hang or crash it. */
static int import_commits(struct task *task, git_repository *repo, size_t origin, const struct oids *tips,
                          struct error *err)
{
    AUTO_FD int pack = intake_open(task, err);
    const struct pack_request request = {task->place, origin, oids_text(tips)};
    AUTO_MESSAGE struct message reply = {0};
    int result = pack < 0 ? -1
                          : work_ask_once(WORK_READER, with_fd(MESSAGE_OF(reader_pack, &request), &pack),
                                          NULL, &reply, err);
    free(request.tips.items);
    if (result < 0 ||
        intake_pack(task, repo, pack, BODY(&reply, reader_pack_reply)->objects, PACK_OF_COMMITS, err) < 0)
        return -1;
    return intake_check_connected(repo, tips, err);
}

/* git-lfs stores what it is fed under its own hash, so a wrong name can do no harm. */
static int import_lfs(git_repository *repo, int git_dir, const char *path, size_t depth, struct error *err)
{
    AUTO_FD int fd = file_open_beneath(git_dir, path, O_RDONLY, 0);
    AUTO_FREE char *users = path_join(git_repository_commondir(repo), path);
    AUTO_STRINGS struct strings names = {0};
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return 0;
    if (S_ISREG(status.st_mode) && !path_exists(AT_FDCWD, users))
        return user_git_run(repo, &(struct git_command){GIT_ARGUMENTS("lfs", "clean"), .input_fd = &fd}, err);
    if (S_ISDIR(status.st_mode) && depth && dir_list(fd, ".", &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = path_join(path, names.items[i]);
        if (import_lfs(repo, git_dir, child, depth - 1, err) < 0)
            return -1;
    }
    return 0;
}

/* One of the session's repositories. */
struct intake {
    struct task *task;
    size_t origin;
    git_repository *repo;
    struct strings *omissions;
    struct tips named; /* HEAD first */
    struct tips made;
    struct oids arrived;
};

static void import_all(struct intake *intake, const struct oids *known)
{
    AUTO_OIDS struct oids wanted = {0};
    const struct tips *lists[] = {&intake->named, &intake->made};
    for (size_t list = 0; list < ARRAY_LENGTH(lists); list++)
        for (size_t i = 0; i < lists[list]->count; i++)
            if (!oids_contain(known, lists[list]->items[i].id))
                oids_add(&wanted, lists[list]->items[i].id);
    struct error err;
    if (!wanted.count)
        return;
    AUTO_FREE char *folder = task_path(intake->task, WORK_GIT_FOLDER, intake->origin);
    AUTO_FD int git_dir = dir_open(AT_FDCWD, folder, &err);
    if (import_lfs(intake->repo, git_dir, "lfs/objects", 3, &err) < 0)
        strings_addf(intake->omissions, "its LFS files are not all saved: %s", err.message);
    if (import_commits(intake->task, intake->repo, intake->origin, &wanted, &err) == 0) {
        intake->arrived = wanted;
        wanted = (struct oids){0};
        return;
    }
    /* One bad commit must not hold back the others. */
    for (size_t i = 0; i < intake->named.count; i++) {
        struct tip *tip = &intake->named.items[i];
        if (!oids_contain(&wanted, tip->id) || oids_contain(&intake->arrived, tip->id))
            continue;
        if (import_commits(intake->task, intake->repo, intake->origin, &(struct oids){&tip->id, 1}, &err) ==
            0)
            oids_add(&intake->arrived, tip->id);
        else
            strings_addf(intake->omissions, "the commits of its %s are not saved: %s", tip->name,
                         err.message);
    }
}

static void read_report(struct intake *intake, const struct origin_refs *report)
{
    tips_add(&intake->named, "HEAD", oid_parse(report->head.hex));
    for (size_t i = 0; i < report->own_count && i < MAX_KEPT; i++)
        tips_add(&intake->named, report->own[i].name, oid_parse(report->own[i].id.hex));
    if (report->own_count > MAX_KEPT)
        strings_addf(intake->omissions, "only %d of its branches and stashes are saved", MAX_KEPT);
}

static void intake_release(struct intake *intake)
{
    tips_release(&intake->named);
    tips_release(&intake->made);
    oids_release(&intake->arrived);
}

static void remember(struct oids *seen, git_oid id)
{
    if (seen->count >= MAX_SEEN)
        memmove(seen->items, seen->items + 1, --seen->count * sizeof *seen->items);
    oids_add(seen, id);
}

static void intake_project(struct intake *intake, const struct origin_refs *report, struct tips *fresh)
{
    struct work_state *state = &intake->task->state;
    AUTO_OIDS struct oids known = {0};
    for (size_t i = 0; i < state->seen.count; i++)
        *ARRAY_PUSH(known.items, known.count) = state->seen.items[i];
    oids_add(&known, work_state_head(state));
    oids_add(&known, state->merge_base.base_head);
    for (size_t i = 0; i < report->made_count; i++)
        tips_add(&intake->made, report->made[i].name, oid_parse(report->made[i].id.hex));
    import_all(intake, &known);

    const struct tips *lists[] = {&intake->made, &intake->named};
    for (size_t list = 0; list < ARRAY_LENGTH(lists); list++) {
        for (size_t i = 0; i < lists[list]->count; i++) {
            const struct tip *tip = &lists[list]->items[i];
            if (!oids_contain(&intake->arrived, tip->id) || oids_contain(&known, tip->id))
                continue;
            tips_add(fresh, tip->name, tip->id);
            oids_add(&known, tip->id);
            remember(&state->seen, tip->id);
        }
    }
    /* A HEAD that names nothing, as after the agent has deleted its git folder, stays where it was. */
    if (oids_contain(&known, intake->named.items[0].id))
        state->origins[0].head = intake->named.items[0].id;
    tips_release(&state->kept);
    for (size_t i = 1; i < intake->named.count; i++) {
        const struct tip *tip = &intake->named.items[i];
        if (oids_contain(&known, tip->id) && !oid_same(tip->id, work_state_head(state)))
            tips_add(&state->kept, tip->name, tip->id);
    }
}

/* Its files land with the project's. Its commits go onto branches of its own, which weir never removes. */
static void intake_submodule(struct intake *intake)
{
    struct task *task = intake->task;
    struct work_origin *origin = &task->state.origins[intake->origin];
    AUTO_OIDS struct oids known = {0};
    AUTO_STRINGS struct strings refs = {0};
    oids_add(&known, origin->head);
    for (size_t i = 0; i < intake->named.count; i++) {
        const struct tip *tip = &intake->named.items[i];
        git_oid saved;
        strings_addf(&refs, "refs/heads/weir/%s-%.8s", task->place.name, oid_text(tip->id).hex);
        if (git_reference_name_to_id(&saved, intake->repo, refs.items[i]) == 0)
            oids_add(&known, saved);
    }
    import_all(intake, &known);
    for (size_t i = 0; i < refs.count; i++) {
        struct error err;
        if (!oids_contain(&intake->arrived, intake->named.items[i].id))
            continue;
        if (own_ref_set(intake->repo, refs.items[i], intake->named.items[i].id, &err) < 0)
            strings_addf(intake->omissions, "its commits in %s are not saved: %s", origin->path, err.message);
        else if (i == 0)
            origin->head = intake->named.items[0].id;
    }
    for (size_t i = 1; i < refs.count; i++)
        if (!oid_same(intake->named.items[i].id, intake->named.items[0].id))
            strings_addf(intake->omissions, "its %s in %s does not land, and is on the branch %s there",
                         intake->named.items[i].name, origin->path, refs.items[i] + strlen("refs/heads/"));
}

int intake_commits(struct task *task, struct tips *fresh, struct strings *omissions, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    if (task_ask_reader(task, MESSAGE_OF(reader_refs, &task->place), &reply, err) < 0)
        return -1;
    const struct refs_report *refs = BODY(&reply, reader_refs_reply);
    if (refs->count != task->state.origin_count)
        return error_set(err, "the reader has left out a repository");
    for (size_t i = 0; i < task->state.origin_count; i++) {
        const struct origin_refs *report = &refs->origins[i];
        AUTO(intake_release) struct intake intake = {task, i, task->repo, omissions};
        AUTO_GIT(repository) *submodule = NULL;
        read_report(&intake, report);
        if (i == 0) {
            str_replace(&task->head_ref, report->head_ref);
            strings_add_all(omissions, refs->omissions.items);
            intake_project(&intake, report, fresh);
        } else if (intake.named.count > 1 ||
                   !oid_same(intake.named.items[0].id, task->state.origins[i].head)) {
            if (origin_open(task, i, &submodule, err) < 0) {
                strings_addf(omissions, "its commits in a submodule are not saved: %s", err->message);
                continue;
            }
            intake.repo = submodule;
            intake_submodule(&intake);
        }
    }
    return 0;
}
