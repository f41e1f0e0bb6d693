#include "state.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct merge_base merge_base_at(git_oid snapshot, git_oid head)
{
    return (struct merge_base){snapshot, head, head, snapshot, head};
}

struct merge_base merge_base_read(const struct doc *object, const char *key)
{
    const struct doc *in = doc_get(object, key);
    return (struct merge_base){oid_read(in, "base"), oid_read(in, "base_head"), oid_read(in, "user_head"),
                               oid_read(in, "carried"), oid_read(in, "carried_head")};
}

void merge_base_write(struct doc *object, const char *key, const struct merge_base *merge_base)
{
    struct doc *out = doc_child_object(object, key);
    oid_write(out, "base", merge_base->base);
    oid_write(out, "base_head", merge_base->base_head);
    oid_write(out, "user_head", merge_base->user_head);
    oid_write(out, "carried", merge_base->carried);
    oid_write(out, "carried_head", merge_base->carried_head);
}

void tips_add(struct tips *tips, const char *name, git_oid id)
{
    *ARRAY_PUSH(tips->items, tips->count) = (struct tip){str_copy(name), id};
}

git_oid tips_find(const struct tips *tips, const char *name)
{
    for (size_t i = 0; i < tips->count; i++)
        if (str_equal(tips->items[i].name, name))
            return tips->items[i].id;
    return NO_OID;
}

void tips_read(const struct doc *object, const char *key, struct tips *out)
{
    const struct doc *array = doc_get(object, key);
    for (size_t i = 0; i < doc_length(array); i++)
        tips_add(out, doc_string(doc_at(array, i), "name", ""), oid_read(doc_at(array, i), "id"));
}

void tips_write(struct doc *object, const char *key, const struct tips *tips)
{
    struct doc *array = doc_child_array(object, key);
    for (size_t i = 0; i < tips->count; i++) {
        struct doc *each = doc_append_object(array);
        doc_set_string(each, "name", tips->items[i].name);
        oid_write(each, "id", tips->items[i].id);
    }
}

void tips_release(struct tips *tips)
{
    for (size_t i = 0; i < tips->count; i++)
        free(tips->items[i].name);
    free(tips->items);
    *tips = (struct tips){0};
}

git_oid work_state_head(const struct work_state *state)
{
    return state->origin_count ? state->origins[0].head : NO_OID;
}

git_oid work_state_review_id(const struct work_state *state, git_oid tree, git_oid head)
{
    const git_oid parts[] = {state->merge_base.base, state->merge_base.base_head, tree, head};
    uint8_t ids[ARRAY_LENGTH(parts)][WORK_ID_BYTES];
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++)
        memcpy(ids[i], parts[i].id, WORK_ID_BYTES);
    return blob_id_of((struct bytes){(const uint8_t *)ids, sizeof ids});
}

const char *work_state_changed_submodule(const struct work_state *state)
{
    for (size_t origin = 1; origin < state->origin_count; origin++)
        for (size_t i = 0; i < state->paths.count; i++)
            if (path_below(state->paths.items[i], state->origins[origin].path))
                return state->origins[origin].path;
    return NULL;
}

/* A branch holds no file of a submodule, and a list of paths that was cut short may have left one out. */
bool work_state_is_exported(const struct work_state *state)
{
    if (work_state_changed_submodule(state) ||
        (state->origin_count > 1 && state->files > (int64_t)state->paths.count))
        return false;
    return oid_same(state->export.tree, state->tree) && oid_same(state->export.head, work_state_head(state));
}

bool work_state_is_unlanded(const struct work_state *state)
{
    bool changed = !oid_same(state->tree, state->merge_base.base) || state->commits;
    return !state->in_place &&
           ((changed && !work_state_is_exported(state)) || state->stranded.count || state->omissions.count);
}

bool work_state_has_set_aside(const struct work_state *state)
{
    for (size_t i = 0; i < state->checkpoint_count; i++)
        if (str_equal(state->checkpoints[i].why, "rewind") || str_equal(state->checkpoints[i].why, "discard"))
            return true;
    return state->seen.count && !state->has_landed;
}

bool work_state_guards_checkpoints(const struct work_state *state)
{
    return !state->in_place && !state->has_landed && work_state_has_set_aside(state);
}

struct work_summary work_state_summary(const struct work_state *state)
{
    return (struct work_summary){
        .files = state->files,
        .added = state->added,
        .removed = state->removed,
        .commits = state->commits,
        .unlanded = work_state_is_unlanded(state),
        .set_aside = work_state_guards_checkpoints(state),
        .tree = oid_text(state->tree),
        .base = oid_text(state->merge_base.base),
        .id = oid_text(work_state_review_id(state, state->tree, work_state_head(state))),
    };
}

static void read_lists(const struct doc *in, struct work_state *state)
{
    const struct doc *origins = doc_get(in, "origins");
    for (size_t i = 0; i < doc_length(origins); i++) {
        const struct doc *each = doc_at(origins, i);
        *ARRAY_PUSH(state->origins, state->origin_count) =
            (struct work_origin){str_copy(doc_string(each, "path", "")),
                                 str_copy(doc_string(each, "git_dir", "")), oid_read(each, "head")};
    }
    const struct doc *checkpoints = doc_get(in, "checkpoints");
    for (size_t i = 0; i < doc_length(checkpoints); i++) {
        const struct doc *each = doc_at(checkpoints, i);
        *ARRAY_PUSH(state->checkpoints, state->checkpoint_count) = (struct checkpoint){
            .n = doc_int(each, "n", 0),
            .time = doc_int(each, "time", 0),
            .files = doc_int(each, "files", 0),
            .commit = oid_read(each, "commit"),
            .tree = oid_read(each, "tree"),
            .head = oid_read(each, "head"),
            .merge_base = merge_base_read(each, "footing"),
            .why = str_copy(doc_string(each, "why", "")),
            .of_commit = doc_bool(each, "of_commit"),
        };
    }
    doc_strings(in, "borrowed", &state->borrowed);
    doc_strings(in, "linked", &state->linked);
    doc_strings(in, "hide", &state->hide);
    doc_strings(in, "guarded", &state->guarded);
    doc_strings(in, "brought", &state->copied);
    doc_strings(in, "warnings", &state->omissions);
    doc_strings(in, "paths", &state->paths);
    doc_strings(in, "stranded", &state->stranded);
    tips_read(in, "kept", &state->kept);
    oids_read(in, "seen", &state->seen);
}

static void write_lists(struct doc *out, const struct work_state *state)
{
    for (size_t i = 0; i < state->origin_count; i++) {
        struct doc *each = doc_append_object(doc_child_array(out, "origins"));
        doc_set_string(each, "path", state->origins[i].path);
        doc_set_string(each, "git_dir", state->origins[i].git_dir);
        oid_write(each, "head", state->origins[i].head);
    }
    for (size_t i = 0; i < state->checkpoint_count; i++) {
        const struct checkpoint *checkpoint = &state->checkpoints[i];
        struct doc *each = doc_append_object(doc_child_array(out, "checkpoints"));
        doc_set_int(each, "n", checkpoint->n);
        doc_set_int(each, "time", checkpoint->time);
        doc_set_int(each, "files", checkpoint->files);
        oid_write(each, "commit", checkpoint->commit);
        oid_write(each, "tree", checkpoint->tree);
        oid_write(each, "head", checkpoint->head);
        merge_base_write(each, "footing", &checkpoint->merge_base);
        doc_set_string(each, "why", checkpoint->why);
        doc_set_bool(each, "of_commit", checkpoint->of_commit);
    }
    doc_set_strings(out, "borrowed", &state->borrowed);
    doc_set_strings(out, "linked", &state->linked);
    doc_set_strings(out, "hide", &state->hide);
    if (state->guarded.count)
        doc_set_strings(out, "guarded", &state->guarded);
    doc_set_strings(out, "brought", &state->copied);
    doc_set_strings(out, "warnings", &state->omissions);
    doc_set_strings(out, "paths", &state->paths);
    doc_set_strings(out, "stranded", &state->stranded);
    tips_write(out, "kept", &state->kept);
    oids_write(out, "seen", &state->seen);
}

static struct far_state far_read(const struct doc *in)
{
    return (struct far_state){str_copy(doc_string(in, "token", NULL)),
                              oid_read(in, "copies"),
                              doc_bool(in, "away"),
                              doc_bool(in, "starting"),
                              doc_bool(in, "moving"),
                              merge_base_read(in, "moved"),
                              doc_int(in, "fetched", 0)};
}

static void far_write(struct doc *out, const struct far_state *far)
{
    doc_set_string(out, "token", far->token);
    oid_write(out, "copies", far->copies);
    doc_set_bool(out, "away", far->away);
    doc_set_bool(out, "starting", far->starting);
    doc_set_bool(out, "moving", far->moving);
    merge_base_write(out, "moved", &far->moved);
    doc_set_int(out, "fetched", far->fetched);
}

int work_state_load_from(const char *session_dir, const char *name, struct work_state *out, struct error *err)
{
    AUTO_DOC struct doc *in = work_record_load(session_dir, name, err);
    if (!in)
        return -1;
    const struct doc *summary = doc_get(in, "summary");
    const struct doc *export = doc_get(in, "export");
    work_state_release(out);
    *out = (struct work_state){
        .ready = !str_equal(name, WORK_UNREADY_FILE),
        .legacy = doc_int(in, "version", 0) == 1,
        .on_host = doc_bool(in, "on_host"),
        .anchored = doc_bool(in, "anchored"),
        .rebuilding = doc_bool(in, "rebuilding"),
        .epoch = str_copy(doc_string(in, "epoch", NULL)),
        .root = oid_read(in, "root"),
        .store_limit = (uint64_t)doc_int(in, "store_limit", WORK_USUAL_STORE_BYTES),
        .store_bytes = (uint64_t)doc_int(in, "store_bytes", 0),
        .compacted_bytes = (uint64_t)doc_int(in, "compacted_bytes", 0),
        .in_place = doc_bool(in, "in_place"),
        .excludes = str_copy(doc_string(in, "excludes", "")),
        .name = str_copy(doc_string(in, "name", "")),
        .hooks_path = str_copy(doc_string(in, "hooks_path", NULL)),
        .branch = str_copy(doc_string(in, "branch", NULL)),
        .followed = str_copy(doc_string(in, "followed", NULL)),
        .branch_tip = oid_read(in, "branch_tip"),
        .given = oid_read(in, "given"),
        .merge_base = merge_base_read(in, "footing"),
        .tree = oid_read(summary, "tree"),
        .export = {str_copy(doc_string(export, "branch", NULL)), oid_read(export, "tree"),
                   oid_read(export, "head"), oid_read(export, "tip")},
        .size = doc_int(in, "size", 0),
        .changes = doc_int(in, "changes", 0),
        .has_landed = doc_bool(in, "has_landed"),
        .files = doc_int(summary, "files", 0),
        .added = doc_int(summary, "added", 0),
        .removed = doc_int(summary, "removed", 0),
        .commits = doc_int(summary, "commits", 0),
        .last_checkpoint = doc_int(in, "last_checkpoint", 0),
        .far = far_read(doc_get(in, "far")),
    };
    read_lists(in, out);
    return out->origin_count ? 0 : error_set(err, "%s/%s is damaged", session_dir, name);
}

int work_state_load(const char *session_dir, struct work_state *out, struct error *err)
{
    if (work_state_load_from(session_dir, WORK_STATE_FILE, out, err) == 0)
        return 0;
    return err->code == ENOENT ? work_state_load_from(session_dir, WORK_UNREADY_FILE, out, err) : -1;
}

int work_state_save(const char *session_dir, const struct work_state *state, enum durability durability,
                    struct error *err)
{
    AUTO_DOC struct doc *out = doc_object();

    doc_set_int(out, "version", state->legacy ? 1 : WORK_FORMAT_VERSION);
    doc_set_bool(out, "in_place", state->in_place);
    doc_set_bool(out, "on_host", state->on_host);
    doc_set_bool(out, "anchored", state->anchored);
    doc_set_bool(out, "rebuilding", state->rebuilding);
    doc_set_string(out, "epoch", state->epoch);
    oid_write(out, "root", state->root);
    doc_set_int(out, "store_limit", (int64_t)state->store_limit);
    doc_set_int(out, "store_bytes", (int64_t)state->store_bytes);
    doc_set_int(out, "compacted_bytes", (int64_t)state->compacted_bytes);
    doc_set_string(out, "excludes", state->excludes);
    doc_set_string(out, "name", state->name);
    doc_set_string(out, "hooks_path", state->hooks_path);
    doc_set_string(out, "branch", state->branch);
    doc_set_string(out, "followed", state->followed);
    oid_write(out, "branch_tip", state->branch_tip);
    oid_write(out, "given", state->given);
    merge_base_write(out, "footing", &state->merge_base);
    const struct work_summary summary = work_state_summary(state);
    doc_set(out, "summary", ENCODE(work_summary, &summary));
    struct doc *export = doc_child_object(out, "export");
    doc_set_string(export, "branch", state->export.branch);
    oid_write(export, "tree", state->export.tree);
    oid_write(export, "head", state->export.head);
    oid_write(export, "tip", state->export.tip);
    doc_set_int(out, "size", state->size);
    doc_set_int(out, "changes", state->changes);
    doc_set_bool(out, "has_landed", state->has_landed);
    doc_set_int(out, "last_checkpoint", state->last_checkpoint);
    if (state->far.token || oid_is_set(state->far.copies))
        far_write(doc_child_object(out, "far"), &state->far);
    write_lists(out, state);
    return work_record_save(session_dir, state->ready ? WORK_STATE_FILE : WORK_UNREADY_FILE, out, durability,
                            err);
}

void work_state_release(struct work_state *state)
{
    for (size_t i = 0; i < state->origin_count; i++) {
        free(state->origins[i].path);
        free(state->origins[i].git_dir);
    }
    for (size_t i = 0; i < state->checkpoint_count; i++)
        free(state->checkpoints[i].why);
    free(state->origins);
    free(state->checkpoints);
    free(state->excludes);
    free(state->epoch);
    free(state->name);
    free(state->hooks_path);
    free(state->followed);
    free(state->branch);
    free(state->export.branch);
    free(state->far.token);
    struct strings *lists[] = {&state->borrowed,  &state->hide,  &state->guarded,  &state->copied,
                               &state->omissions, &state->paths, &state->stranded, &state->linked};
    for (size_t i = 0; i < ARRAY_LENGTH(lists); i++)
        strings_release(lists[i]);
    tips_release(&state->kept);
    oids_release(&state->seen);
    *state = (struct work_state){0};
}
