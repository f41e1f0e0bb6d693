/* The agent's refs, and packs of its commits. Of its git folder, only refs and objects are ever read. */
#include "reader.h"

#include <string.h>
#include <unistd.h>

#include <git2/sys/odb_backend.h>

#include "../beneath.h"
#include "../refs.h"

/* libgit2 would wait for ever on a FIFO that appears after the check for one. */
enum { PACK_SECONDS = 120 };
enum { MAX_NAMED = 20 };

static int open_git_folder(const struct reader *reader, size_t origin, struct error *err)
{
    AUTO_FREE char *path = str_format("%s/" WORK_GIT_FOLDER, reader->session_dir, origin);
    return dir_open(AT_FDCWD, path, err);
}

static void name_tips(const struct tips *tips, struct named_id **items, size_t *count)
{
    for (size_t i = 0; i < tips->count; i++)
        *ARRAY_PUSH(*items, *count) =
            (struct named_id){str_copy(tips->items[i].name), oid_text(tips->items[i].id)};
}

/* What cannot land is named, so that the session is not cleared away with it. */
static void name_the_rest(int git_dir, const struct tips *tags, struct strings *omissions)
{
    AUTO_FD int folder = file_open_beneath(git_dir, "worktrees", O_RDONLY | O_DIRECTORY, 0);
    AUTO_STRINGS struct strings names = {0};
    if (folder >= 0)
        dir_list(folder, ".", &names, &(struct error){0});
    for (size_t i = 0; i < names.count && omissions->count < MAX_NAMED; i++) {
        AUTO_FREE char *file = path_join(names.items[i], "gitdir");
        AUTO_BUFFER struct buffer link = {0};
        if (beneath_read(folder, file, PATH_MAX, &link, &(struct error){0}) < 0 || !link.length)
            continue;
        AUTO_FREE char *place = path_parent(str_trim(link.data));
        strings_addf(omissions,
                     "the files of its worktree at %s do not land; resume it to merge them, and `git "
                     "worktree remove` that",
                     place);
    }
    for (size_t i = 0; i < tags->count && omissions->count < MAX_NAMED; i++)
        strings_addf(omissions, "its tag %s does not land; make it again in the checkout",
                     str_after(tags->items[i].name, "refs/tags/"));
}

int reader_list_refs(struct reader *reader, struct refs_report *out, struct error *err)
{
    for (size_t i = 0; !reader->state.in_place && i < reader->state.origin_count; i++) {
        AUTO_TIPS struct tips given = {0};
        AUTO_AGENT_REFS struct agent_refs refs = {0};
        if (refs_load_given(reader->session_dir, i, &given, err) < 0)
            return -1;
        AUTO_FD int folder = open_git_folder(reader, i, err);
        agent_refs_load(folder, &given, &refs);
        struct origin_refs *each = ARRAY_PUSH(out->origins, out->count);
        *each = (struct origin_refs){oid_text(refs.head), str_copy(refs.head_ref)};
        name_tips(&refs.own, &each->own, &each->own_count);
        name_tips(&refs.made, &each->made, &each->made_count);
        name_the_rest(folder, &refs.tags, &out->omissions);
    }
    return 0;
}

static int check_plain_files(int objects, const char *name, struct error *err)
{
    AUTO_FD int folder = file_open_beneath(objects, name, O_RDONLY | O_DIRECTORY, 0);
    AUTO_STRINGS struct strings names = {0};
    if (folder < 0)
        return error_errno(err, "cannot open objects/%s in its git folder", name);
    if (dir_list(folder, ".", &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        struct stat status;
        if (fstatat(folder, names.items[i], &status, AT_SYMLINK_NOFOLLOW) == 0 && !S_ISREG(status.st_mode))
            return error_set(err, "objects/%s/%s in its git folder is not a regular file", name,
                             names.items[i]);
    }
    return 0;
}

static int check_object_folder(const struct reader *reader, size_t origin, struct error *err)
{
    AUTO_FD int git_dir = open_git_folder(reader, origin, err);
    if (git_dir < 0)
        return -1;
    AUTO_FD int objects = file_open_beneath(git_dir, "objects", O_RDONLY | O_DIRECTORY, 0);
    AUTO_STRINGS struct strings names = {0};
    if (objects < 0)
        return error_errno(err, "cannot open the objects in its git folder");
    if (dir_list(objects, ".", &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++)
        if ((strlen(names.items[i]) == 2 || str_equal(names.items[i], "pack")) &&
            check_plain_files(objects, names.items[i], err) < 0)
            return -1;
    return 0;
}

/* Through backends, because opening the folder as a whole would follow its alternates anywhere. */
static int open_agent_objects(const struct reader *reader, size_t origin, git_repository **out,
                              struct error *err)
{
    AUTO_FREE char *path = str_format("%s/" WORK_GIT_FOLDER "/objects", reader->session_dir, origin);
    AUTO_GIT(odb) *odb = NULL;
    git_odb_backend *loose = NULL;
    git_odb_backend *packed = NULL;
    if (check_object_folder(reader, origin, err) < 0)
        return -1;
    if (git_odb_new(&odb) < 0 || git_odb_backend_loose(&loose, path, 1, 0, 0, 0) < 0 ||
        git_odb_add_alternate(odb, loose, 1) < 0 || git_odb_backend_pack(&packed, path) < 0 ||
        git_odb_add_alternate(odb, packed, 2) < 0 || git_repository_wrap_odb(out, odb) < 0)
        return error_git(err, "cannot open its objects");
    return 0;
}

struct packing {
    git_repository *agent;
    git_odb *user;
    git_packbuilder *pack;
    struct oids ahead; /* objects to look into; may hold one twice */
};

/* An object that the agent's folder lacks is either the user's already, or missing. The writer's check finds
 * the missing ones. */
static void want(struct packing *packing, const git_oid *id)
{
    *ARRAY_PUSH(packing->ahead.items, packing->ahead.count) = *id;
}

static void want_parts(struct packing *packing, const git_object *object)
{
    if (git_object_type(object) == GIT_OBJECT_COMMIT) {
        const git_commit *commit = (const git_commit *)object;
        want(packing, git_commit_tree_id(commit));
        for (unsigned i = 0; i < git_commit_parentcount(commit); i++)
            want(packing, git_commit_parent_id(commit, i));
    } else if (git_object_type(object) == GIT_OBJECT_TREE) {
        const git_tree *tree = (const git_tree *)object;
        for (size_t i = 0; i < git_tree_entrycount(tree); i++)
            if (git_tree_entry_type(git_tree_entry_byindex(tree, i)) != GIT_OBJECT_COMMIT)
                want(packing, git_tree_entry_id(git_tree_entry_byindex(tree, i)));
    }
}

static int pack_object(struct packing *packing, git_odb *agent, git_oid id, struct error *err)
{
    size_t size = 0;
    git_object_t type = GIT_OBJECT_ANY;
    if (git_odb_exists(packing->user, &id) == 1 || git_odb_exists(agent, &id) != 1)
        return 0;
    size_t before = git_packbuilder_object_count(packing->pack);
    if (git_odb_read_header(&size, &type, agent, &id) < 0 ||
        git_packbuilder_insert(packing->pack, &id, NULL) < 0)
        return error_git(err, "cannot read %s", oid_text(id).hex);
    if (size > WORK_MAX_FILE_BYTES || before >= WORK_MAX_FILES)
        return error_set(err, "they hold a file past %s, or more than %d objects",
                         size_label(WORK_MAX_FILE_BYTES).text, WORK_MAX_FILES);
    if (type == GIT_OBJECT_BLOB || git_packbuilder_object_count(packing->pack) == before)
        return 0;
    AUTO_GIT(object) *object = NULL;
    if (git_object_lookup(&object, packing->agent, &id, type) < 0)
        return error_git(err, "cannot read %s", oid_text(id).hex);
    want_parts(packing, object);
    return 0;
}

int reader_pack_commits(struct reader *reader, const struct pack_request *request, int output,
                        struct pack_report *out, struct error *err)
{
    size_t origin = request->origin;
    if (origin >= reader->state.origin_count)
        return error_set(err, "the session has no repository %zu", origin);
    alarm(PACK_SECONDS);
    AUTO_FREE char *objects = path_join(reader->state.origins[origin].git_dir, "objects");
    AUTO_GIT(repository) *agent = NULL;
    AUTO_GIT(odb) *agent_odb = NULL;
    AUTO_GIT(odb) *user = NULL;
    AUTO_GIT(packbuilder) *pack = NULL;
    if (open_agent_objects(reader, origin, &agent, err) < 0)
        return -1;
    if ((origin ? git_odb_open(&user, objects) : git_repository_odb(&user, reader->repo)) < 0 ||
        git_repository_odb(&agent_odb, agent) < 0 || git_packbuilder_new(&pack, agent) < 0)
        return error_git(err, "cannot start a pack");

    struct packing packing = {agent, user, pack};
    for (size_t i = 0; i < request->tips.count; i++)
        oids_add(&packing.ahead, oid_parse(request->tips.items[i].hex));
    int result = 0;
    while (result == 0 && packing.ahead.count)
        result = pack_object(&packing, agent_odb, packing.ahead.items[--packing.ahead.count], err);
    oids_release(&packing.ahead);
    return result < 0 ? -1 : reader_write_pack(pack, output, out, err);
}
