/* Snapshots of the session's files. */
#include "reader.h"

#include <git2/sys/odb_backend.h>

/* Fewer files than this are quicker to read again than the stamps are to write. */
enum { WORTH_STAMPING = 32 };

int reader_scan(struct reader *reader, git_oid head, struct error *err)
{
    if (!reader->files_loaded)
        stamps_load(reader->session_dir, WORK_STAMPS_FILE, &reader->files);
    reader->files_loaded = true;
    reader_take_events(reader);

    struct scan *scan = &reader->scan;
    scan->repo = reader->repo;
    scan->state = &reader->state;
    scan->entries = 0;
    /* The base and HEAD decide which ignored files are tracked, so a change in either needs a full scan. */
    scan->everything |= !oid_same(reader->scanned_base, reader->state.merge_base.base) ||
                        !oid_same(reader->scanned_head, head);
    AUTO_FREE char *hide = strings_join(&reader->state.hide, "\n"),
                   *copied = strings_join(&reader->state.copied, "\n");
    AUTO_FREE char *rules = str_format("%s\n%s\n%s", reader->state.excludes, hide, copied);
    scan->everything |= bytes_hash(bytes_of(rules)) != reader->scanned_rules;
    reader->scanned_rules = bytes_hash(bytes_of(rules));
    scan->is_tracked = reader->state.in_place ? NULL : reader_is_staged;
    scan->is_foreign = reader->state.in_place ? NULL : reader_is_foreign;
    AUTO_FD int root = dir_open(AT_FDCWD, reader->root, err);
    if (root < 0 || dir_make(AT_FDCWD, reader->scratch, 0700, err) < 0 ||
        commit_tree_id(reader->repo, head, &scan->head_tree, err) < 0)
        return -1;
    scan->hashed_shared = false;
    int result = scan_folder(scan, root, &reader->files, err);
    if (result == 0 && scan->hashed_shared && !scan->everything) {
        scan->everything = true;
        scan->entries = 0;
        result = scan_folder(scan, root, &reader->files, err);
    }
    reader->tree = reader->files.leaf.id;
    if (result == 0 && !reader->state.in_place)
        result = reader_spare_submodules(reader, root, err);
    scan->everything = result < 0;
    reader->scanned_base = reader->state.merge_base.base;
    reader->scanned_head = head;
    return result;
}

static int write_piece(void *data, size_t length, void *output)
{
    return fd_write_all(*(int *)output, (struct bytes){data, length});
}

int reader_write_pack(git_packbuilder *pack, int output, struct pack_report *out, struct error *err)
{
    size_t count = git_packbuilder_object_count(pack);
    out->objects = (int64_t)count;
    if (count && git_packbuilder_foreach(pack, write_piece, &output) < 0)
        return error_git(err, "cannot write a pack");
    return 0;
}

static int add_to_pack(const git_oid *id, void *pack)
{
    return git_packbuilder_insert(pack, id, NULL);
}

static int pack_scratch(struct reader *reader, int output, struct pack_report *out, struct error *err)
{
    AUTO_GIT(packbuilder) *pack = NULL;
    git_odb_backend *scratch = NULL;
    if (git_packbuilder_new(&pack, reader->repo) < 0 ||
        git_odb_backend_loose(&scratch, reader->scratch, 1, 0, 0, 0) < 0)
        return error_git(err, "cannot start a pack");
    int result = scratch->foreach(scratch, add_to_pack, pack);
    scratch->free(scratch);
    return result < 0 ? error_git(err, "cannot list the new objects")
                      : reader_write_pack(pack, output, out, err);
}

/* How much of its own HEAD the working tree has lost, for the tripwire on mass deletion. */
static void count_missing(const struct reader *reader, struct snapshot_report *out)
{
    AUTO_DELTAS struct deltas deltas = {0};
    AUTO_DELTAS struct deltas tracked = {0};
    struct error ignored;
    int64_t missing = 0;
    deltas_between(reader->repo, reader->scan.head_tree, reader->tree, &deltas, &ignored);
    for (size_t i = 0; i < deltas.count; i++)
        missing += !deltas.items[i].to.mode &&
                   tree_leaf(reader->repo, reader->state.merge_base.base, deltas.items[i].path).mode;
    if (missing)
        deltas_between(reader->repo, NO_OID, reader->scan.head_tree, &tracked, &ignored);
    out->missing = missing;
    out->tracked = (int64_t)tracked.count;
}

int reader_take_snapshot(struct reader *reader, const struct snapshot_request *request, int output,
                         struct snapshot_report *out, struct error *err)
{
    /* If the last pack was not taken in, objects that the stamps name may be gone. */
    reader->scan.everything |=
        request->full || !reader->watch ||
        (oid_is_set(reader->reported_tree) && !oid_same(reader->reported_tree, reader->state.tree));
    if (reader_scan(reader, oid_parse(request->head.hex), err) < 0)
        return -1;
    git_oid tree = reader->tree;
    reader_name_submodules(reader, &out->omissions);
    if (!reader->state.in_place)
        reader_name_staged(reader, &out->omissions);
    scan_omissions(&reader->files, &out->omissions);
    out->tree = oid_text(tree);
    if (!oid_same(tree, reader->state.tree))
        count_missing(reader, out);
    if (changes_count(reader->repo, reader->state.merge_base.base, tree, &out->counts, err) < 0 ||
        pack_scratch(reader, output, &out->pack, err) < 0)
        return -1;
    reader->reported_tree = tree;
    if (reader->scan.hashed >= WORTH_STAMPING) {
        stamps_save(reader->session_dir, WORK_STAMPS_FILE, &reader->files);
        reader->scan.hashed = 0;
    }
    return tree_remove(AT_FDCWD, reader->scratch, err);
}
