#include "weir/work/workspaces.h"

#include <stdlib.h>
#include <string.h>

#include "weir/store.h"

static const char *own(struct workspaces *workspaces, char *text)
{
    strings_take(&workspaces->owned, text);
    return text;
}

char *workspace_folder(const char *session_dir, size_t index)
{
    return str_format("%s/with/%zu", session_dir, index);
}

void workspaces_of(const struct record *record, struct workspaces *out)
{
    size_t with =
        record->workspaces.count < WORKSPACES_MAX - 1 ? record->workspaces.count : WORKSPACES_MAX - 2;
    size_t further = with + (record->memory != NULL);
    *out = (struct workspaces){
        {{record->project.root, record->project.state, record->dir, record->id, record->name, 0,
          further ? further + 1 : 0, .machine = record->options.machine, record->inside}},
        further + 1};
    for (size_t i = 1; i < out->count; i++) {
        const char *state = i > with ? record->memory : record->workspaces.items[i - 1];
        AUTO_PROJECT struct project project = {0};
        project_load(state, &project, &(struct error){0});
        out->places[i] = (struct work_place){own(out, str_copy(project.root ?: state)),
                                             state,
                                             own(out, workspace_folder(record->dir, i)),
                                             own(out, str_format("%s-%zu", record->id, i)),
                                             record->name,
                                             i,
                                             out->count,
                                             i > with};
    }
}

void workspaces_release(struct workspaces *workspaces)
{
    strings_release(&workspaces->owned);
}

char *workspace_path(const struct work_place *place, const char *path)
{
    return path && place->workspace ? path_join(place->checkout, path) : str_copy(path);
}

const char *workspaces_route(const struct workspaces *workspaces, const char *path, size_t *index)
{
    *index = 0;
    if (path[0] != '/')
        return path;
    while (++*index < workspaces->count)
        if (path_below(path, workspaces->places[*index].checkout))
            return path_below(path, workspaces->places[*index].checkout);
    return NULL;
}

static unsigned digit_at(const struct work_id *id, size_t at)
{
    char digit = id->hex[at % (sizeof id->hex - 1)];
    return !*id->hex ? 0 : (unsigned)(digit >= 'a' ? digit - 'a' + 10 : digit - '0');
}

/* Each id is turned by its index first, so that two workspaces with the same one do not cancel out. */
void work_id_add(struct work_id *sum, struct work_id id, size_t index)
{
    const struct work_id before = *sum;
    for (size_t at = 0; *id.hex && at < sizeof id.hex - 1; at++)
        sum->hex[at] = "0123456789abcdef"[digit_at(&before, at) ^ digit_at(&id, at + index)];
}

struct work_id work_versions_id(const struct work_versions *versions)
{
    struct work_id sum = {0};
    for (size_t i = 0; i < versions->count; i++) {
        if (!str_equal(versions->items[i].tree.hex, versions->items[i].selected.hex))
            return (struct work_id){0};
        work_id_add(&sum, versions->items[i].id, i);
    }
    return sum;
}

void work_summary_add(struct work_summary *sum, const struct work_summary *summary, size_t index)
{
    sum->files += summary->files;
    sum->added += summary->added;
    sum->removed += summary->removed;
    sum->commits += summary->commits;
    sum->unlanded |= summary->unlanded;
    sum->set_aside |= summary->set_aside;
    work_id_add(&sum->tree, summary->tree, index);
    work_id_add(&sum->base, summary->base, index);
    work_id_add(&sum->id, summary->id, index);
}

struct all_saved {
    struct work_saved each[WORKSPACES_MAX];
    size_t count;
};

static void all_saved_release(struct all_saved *all)
{
    for (size_t i = 0; i < all->count; i++)
        work_saved_release(&all->each[i]);
}

static int load_all(const struct workspaces *workspaces, struct all_saved *out, struct error *err)
{
    while (out->count < workspaces->count) {
        size_t i = out->count++;
        if (work_saved_load(workspaces->places[i].session_dir, &out->each[i], err) < 0)
            return -1;
    }
    return 0;
}

/* Its first, if it began later than that. */
static struct work_checkpoint checkpoint_at(const struct work_saved *saved, int64_t n)
{
    size_t i = saved->checkpoint_count;
    while (i > 1 && saved->checkpoints[i - 1].n > n)
        i--;
    return i ? saved->checkpoints[i - 1] : (struct work_checkpoint){0};
}

/* The lowest number after `n` that any workspace has; or NULL. */
static const struct work_checkpoint *next_checkpoint(const struct all_saved *all, int64_t n)
{
    const struct work_checkpoint *next = NULL;
    for (const struct work_saved *saved = all->each; saved < all->each + all->count; saved++)
        for (size_t i = 0; i < saved->checkpoint_count; i++)
            if (saved->checkpoints[i].n > n && (!next || saved->checkpoints[i].n < next->n))
                next = &saved->checkpoints[i];
    return next;
}

static struct work_checkpoint sum_at(const struct all_saved *all, const struct work_checkpoint *taken)
{
    struct work_checkpoint sum = {taken->n, taken->time, .commit = checkpoint_at(all->each, taken->n).commit};
    for (size_t i = 0; i < all->count; i++) {
        const struct work_checkpoint part = checkpoint_at(&all->each[i], taken->n);
        sum.files += part.files;
        work_id_add(&sum.tree, part.tree, i);
        work_id_add(&sum.base, part.base, i);
    }
    return sum;
}

int workspaces_load(const struct workspaces *workspaces, struct work_saved *out, struct error *err)
{
    if (workspaces->count == 1)
        return work_saved_load(workspaces->places[0].session_dir, out, err);
    AUTO(all_saved_release) struct all_saved all = {0};
    *out = (struct work_saved){0};
    if (load_all(workspaces, &all, err) < 0)
        return -1;
    out->exists = all.each[0].exists;
    out->in_place = all.each[0].in_place;
    COPY(work_review, &all.each[0].review, &out->review);
    for (size_t i = 0; i < all.count; i++) {
        out->has_landed |= all.each[i].has_landed;
        work_summary_add(&out->summary, &all.each[i].summary, i);
        for (size_t path = 0; path < all.each[i].paths.count; path++)
            strings_take(&out->paths, workspace_path(&workspaces->places[i], all.each[i].paths.items[path]));
    }
    for (const struct work_checkpoint *next = next_checkpoint(&all, 0); next;
         next = next_checkpoint(&all, next->n)) {
        struct work_checkpoint *row = ARRAY_PUSH(out->checkpoints, out->checkpoint_count);
        *row = sum_at(&all, next);
        row->why = str_copy(next->why);
    }
    return 0;
}

uint64_t workspaces_stamp(const struct workspaces *workspaces)
{
    uint64_t stamp = 0;
    for (size_t i = 0; i < workspaces->count; i++)
        stamp ^= work_saved_stamp(workspaces->places[i].session_dir);
    return stamp;
}

/* Fills `out` with the trees or the bases at checkpoint `n`, or for 0 with the present ones. */
static bool splits_at(const struct all_saved *all, int64_t n, bool bases, struct work_id id,
                      struct work_id *out)
{
    struct work_id sum = {0};
    for (size_t i = 0; i < all->count; i++) {
        const struct work_summary *now = &all->each[i].summary;
        const struct work_checkpoint then = checkpoint_at(&all->each[i], n);
        out[i] = n ? (bases ? then.base : then.tree) : (bases ? now->base : now->tree);
        work_id_add(&sum, out[i], i);
    }
    return str_equal(sum.hex, id.hex);
}

int workspaces_split(const struct workspaces *workspaces, struct work_id id,
                     struct work_id out[WORKSPACES_MAX], struct error *err)
{
    AUTO(all_saved_release) struct all_saved all = {0};
    memset(out, 0, WORKSPACES_MAX * sizeof *out);
    out[0] = id;
    if (workspaces->count == 1 || !*id.hex)
        return 0;
    if (load_all(workspaces, &all, err) < 0)
        return -1;
    for (int64_t n = 0;;) {
        if (splits_at(&all, n, false, id, out) || splits_at(&all, n, true, id, out))
            return 0;
        const struct work_checkpoint *next = next_checkpoint(&all, n);
        if (!next)
            return error_set(err, "the session has changed since that was shown; look again");
        n = next->n;
    }
}
