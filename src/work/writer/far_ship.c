/* Sending a session's machine what it lacks of the history, the agent's set-up and the files. */
#include "far.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TOKEN_LENGTH = 16 };

struct listing {
    struct scan scan;            /* first, so that its callback finds the rest */
    const struct strings *paths; /* NULL for all */
};

static bool is_wanted(struct scan *scan, const char *path, bool is_folder)
{
    const struct strings *paths = ((struct listing *)scan)->paths;
    for (size_t i = 0; paths && i < paths->count; i++)
        if (path_below(path, paths->items[i]) || (is_folder && path_below(paths->items[i], path)))
            return true;
    return !paths;
}

static int tree_of(struct task *task, const char *folder, const struct strings *paths, git_oid *out,
                   struct error *err)
{
    AUTO_STAMPED struct stamped files = {0};
    const struct work_state rules = {.excludes = "*", .hide = paths ? task->state.hide : (struct strings){0}};
    struct listing listing = {{task->repo, &rules, .drops_base = true, .is_listed = is_wanted}, paths};
    AUTO_FD int root = dir_open(AT_FDCWD, folder, err);
    if (root < 0 || scan_folder(&listing.scan, root, &files, err) < 0)
        return -1;
    *out = files.leaf.id;
    return 0;
}

int far_take_copies(struct task *task, struct error *err)
{
    struct far_state *far = &task->state.far;
    AUTO_DELTAS struct deltas changed = {0};
    git_oid before = far->copies;
    if (task->state.copied.count &&
        (tree_of(task, task->place.checkout, &task->state.copied, &far->copies, err) < 0 ||
         store_secure(&task->store, before, far->copies, err) < 0 ||
         deltas_between(task->repo, before, far->copies, &changed, err) < 0))
        return -1;
    return (int)changed.count;
}

struct shipping {
    struct task *task;
    struct machine machine;
    struct shipping_request request;
    int packs[SHIPMENT_PACKS];
};

static void shipping_release(struct shipping *shipping)
{
    machine_close(&shipping->machine);
    RELEASE(shipping_request, &shipping->request);
    for (size_t i = 0; i < SHIPMENT_PACKS; i++)
        fd_close(&shipping->packs[i]);
}

#define AUTO_SHIPPING AUTO(shipping_release)

/* Describes the session as `change` leaves it, and saves that a shipment is on its way. */
static int describe(struct task *task, const struct change *change, struct shipping *out, struct error *err)
{
    struct work_state *state = &task->state;
    struct shipment *shipment = &out->request.shipment;
    out->request.to.about.session = str_copy(task->place.id);
    if (!(out->request.to.mirror = machine_mirror_name(task->place.machine, task->place.project_dir, err)) ||
        private_git_describe_repository(task, &shipment->repository, err) < 0)
        return -1;
    shipment->branch = str_copy(state->branch);
    strings_copy(&shipment->hide, &state->hide);
    strings_copy(&shipment->copied, &state->copied);
    shipment->to = (struct work_position){oid_text(change->files.to), oid_text(change->head.to)};
    shipment->base = oid_text(change->after.base);
    shipment->base_head = oid_text(change->after.base_head);
    shipment->user_head = oid_text(change->after.user_head);
    shipment->copies = oid_text(state->far.copies);
    shipment->last_checkpoint = state->last_checkpoint;
    shipment->what = str_copy(change->what);
    shipment->token = random_word(TOKEN_LENGTH);
    str_replace(&state->far.token, shipment->token);
    state->far.away = true;
    if (store_secure(&task->store, state->tree, change->files.to, err) < 0 ||
        store_secure(&task->store, state->merge_base.base, change->after.base, err) < 0 ||
        task_save(task, err) < 0)
        return -1;
    fd_close(&task->session_lock);
    fd_close(&task->project_lock);
    return 0;
}

static void add_present(const struct task *task, const struct work_ids *ids, struct oids *out)
{
    for (size_t i = 0; i < ids->count; i++)
        if (object_exists(task->repo, oid_parse(ids->items[i].hex)))
            *ARRAY_PUSH(out->items, out->count) = oid_parse(ids->items[i].hex);
}

static int on_promisor(UNUSED const git_config_entry *entry, UNUSED void *owner)
{
    return 1;
}

static bool is_partial_clone(git_repository *repo)
{
    AUTO_GIT(config) *config = NULL;
    return git_repository_config(&config, repo) == 0 &&
           git_config_foreach_match(config, "^(remote\\..*\\.promisor|extensions\\.partialclone)$",
                                    on_promisor, NULL) > 0;
}

static void add_revisions(struct buffer *out, const char *before, const struct oids *ids, const char *after)
{
    for (size_t i = 0; i < ids->count; i++)
        buffer_addf(out, "%s%s%s\n", before, oid_text(ids->items[i]).hex, after);
}

static int add_objects(const struct task *task, const struct buffer *revisions, struct buffer *out,
                       struct error *err)
{
    AUTO_BUFFER struct buffer listed = {0};
    const struct git_command list = {
        GIT_ARGUMENTS("rev-list", "--objects", "--no-object-names", "--missing=allow-any", "--stdin"),
        buffer_bytes(revisions), .output = &listed};
    if (user_git_run(task->repo, &list, err) < 0)
        return -1;
    buffer_add(out, listed.data, listed.length);
    return 0;
}

/* A partial clone fetches a commit's files when it is checked out, which may be after the mirror got the
 * commit. So the mirror is taken to have only the files of its HEAD, which is the first of its tips. */
static int pack_partial_history(const struct shipping *shipping, const struct oids *commits,
                                const struct oids *known, struct error *err)
{
    const struct task *task = shipping->task;
    const struct shipment *shipment = &shipping->request.shipment;
    AUTO_BUFFER struct buffer history = {0}, files = {0}, objects = {0}, name = {0};
    AUTO_OIDS struct oids checked_out = {0}, held = {0};
    oids_add(&checked_out, oid_parse(shipment->repository.head.hex));
    oids_add(&checked_out, oid_parse(shipment->user_head.hex));
    add_present(task, &(struct work_ids){task->mirror.tips.items, 1}, &held);
    add_revisions(&history, "", commits, "");
    add_revisions(&history, "^", known, "");
    add_revisions(&files, "", &checked_out, "^{tree}");
    add_revisions(&files, "^", &held, "^{tree}");
    AUTO_FREE char *folder = str_format("%s/outgoing-%d", task->store.folder, getpid()),
                   *stem = path_join(folder, "pack");
    if (add_objects(task, &history, &objects, err) < 0 || add_objects(task, &files, &objects, err) < 0 ||
        dir_make(AT_FDCWD, folder, 0700, err) < 0)
        return -1;
    const struct git_command write = {
        GIT_ARGUMENTS("pack-objects", "-q", "--window=0", "--max-pack-size=1024g", stem),
        buffer_bytes(&objects), .output = &name};
    int result = user_git_run(task->repo, &write, err);
    AUTO_FREE char *path = str_format("%s-%s.pack", stem, oid_text(oid_parse(buffer_text(&name))).hex);
    if (result == 0 && (result = open(path, O_RDONLY | O_CLOEXEC)) < 0)
        error_format_errno(err, "cannot read %s", path);
    tree_remove(AT_FDCWD, folder, &(struct error){0});
    return result;
}

static int pack_history(const struct shipping *shipping, struct error *err)
{
    const struct shipment *shipment = &shipping->request.shipment;
    AUTO_ROOTS struct roots roots = {0};
    AUTO_OIDS struct oids known = {0};
    oids_add(&roots.commits, oid_parse(shipment->repository.head.hex));
    oids_add(&roots.commits, oid_parse(shipment->user_head.hex));
    for (const char *line = shipment->repository.refs; *line; line = strchr(line, '\n') + 1)
        *ARRAY_PUSH(roots.commits.items, roots.commits.count) = oid_parse(line);
    add_present(shipping->task, &shipping->task->mirror.tips, &known);
    if (known.count && is_partial_clone(shipping->task->repo))
        return pack_partial_history(shipping, &roots.commits, &known, err);
    return store_pack_to_send(&shipping->task->store, &roots, &known, err);
}

static int pack_setup(const struct shipping *shipping, struct error *err)
{
    AUTO_ROOTS struct roots roots = {0};
    AUTO_OIDS struct oids known = {0};
    oids_add(&roots.trees, oid_parse(shipping->request.shipment.setup.hex));
    add_present(shipping->task, &shipping->task->mirror.setups, &known);
    return store_pack_to_send(&shipping->task->store, &roots, &known, err);
}

static int pack_files(const struct shipping *shipping, struct error *err)
{
    const struct shipment *shipment = &shipping->request.shipment;
    AUTO_ROOTS struct roots roots = {0};
    AUTO_OIDS struct oids known = {0};
    oids_add(&roots.commits, oid_parse(shipment->to.head.hex));
    oids_add(&roots.commits, oid_parse(shipment->base_head.hex));
    oids_add(&roots.trees, oid_parse(shipment->to.tree.hex));
    oids_add(&roots.trees, oid_parse(shipment->base.hex));
    oids_add(&roots.trees, oid_parse(shipment->copies.hex));
    oids_add(&known, oid_parse(shipment->user_head.hex));
    add_present(shipping->task, &shipping->task->mirror.held, &known);
    return store_pack_to_send(&shipping->task->store, &roots, &known, err);
}

static void hear_far(void *task, const struct message *message)
{
    if (message->kind == &service_says_notice)
        task_note(task, "%s: %s", ((struct task *)task)->place.machine,
                  BODY(message, service_says_notice)->text);
}

static int send_packs(struct shipping *shipping, const struct interim *interim, struct message *outcome,
                      struct error *err)
{
    struct task *task = shipping->task;
    int *packs = shipping->packs;
    for (size_t i = 0; i < SHIPMENT_PACKS; i++)
        fd_close(&packs[i]);
    if ((packs[PACK_OF_HISTORY] = pack_history(shipping, err)) < 0 ||
        (packs[PACK_OF_SETUP] = pack_setup(shipping, err)) < 0 ||
        (packs[PACK_OF_FILES] = pack_files(shipping, err)) < 0)
        return -1;
    struct stat history;
    task->last_progress = 0;
    if (!pack_is_empty(packs[PACK_OF_HISTORY]) && fstat(packs[PACK_OF_HISTORY], &history) == 0)
        task_progress(task, "sending %s of history to %s", size_label((uint64_t)history.st_size).text,
                      task->place.machine);
    return machine_call(&shipping->machine,
                        with_fds(MESSAGE_OF(host_ship, &shipping->request), packs, SHIPMENT_PACKS), interim,
                        outcome, err);
}

/* The task's `mirror` gets what that machine had before. */
static int ship(struct shipping *shipping, struct message *outcome, struct error *err)
{
    struct task *task = shipping->task;
    const struct interim interim = {&service_reports, hear_far, task};
    AUTO_MESSAGE struct message reply = {0};
    if (far_open(task, true, &shipping->machine, err) < 0 ||
        machine_call(&shipping->machine, MESSAGE_OF(host_mirror, &shipping->request.to), &interim, &reply,
                     err) < 0)
        return -1;
    task->mirror = TAKE_BODY(&reply, host_mirror_reply);
    int result = send_packs(shipping, &interim, outcome, err);
    if (result == 0 || err->code != ESTALE)
        return result;
    message_release(outcome);
    task->mirror.tips.count = 0; /* it has found that it lacks something that lies behind them */
    return send_packs(shipping, &interim, outcome, err);
}

int task_dispatch(struct task *task, struct error *err)
{
    const struct work_dispatch *order = BODY(task->request, writer_dispatch);
    AUTO_SHIPPING struct shipping shipping = {task, .request.starts = true, .packs = {-1, -1, -1}};
    AUTO_MESSAGE struct message outcome = {0};
    git_oid setup = NO_OID;
    if (task_lock_session(task, err) < 0 ||
        (order->home && tree_of(task, order->home, NULL, &setup, err) < 0))
        return -1;
    struct far_state *far = &task->state.far;
    shipping.request.to.policy = str_copy(order->policy);
    shipping.request.source = str_copy(order->source);
    shipping.request.shipment.setup = oid_text(setup);
    shipping.request.shipment.keeps_files = far->away;
    far->starting = true;
    far->moving = false;
    far->fetched = far->away ? far->fetched : task->state.last_checkpoint;
    const struct change change = change_of(task, "resume");
    return describe(task, &change, &shipping, err) < 0 ? -1 : ship(&shipping, &outcome, err);
}

int far_move(struct task *task, const struct change *change, struct error *err)
{
    AUTO_SHIPPING struct shipping shipping = {task, .packs = {-1, -1, -1}};
    AUTO_MESSAGE struct message reply = {0};
    if (task->state.far.starting)
        return error_set(err, "'%s' is still starting on %s", task->place.name, task->place.machine);
    task->state.far.moving = true;
    task->state.far.moved = change->after;
    shipping.request.shipment.from =
        (struct work_position){oid_text(change->files.from), oid_text(change->head.from)};
    if (describe(task, change, &shipping, err) < 0)
        return -1;
    int result = ship(&shipping, &reply, err);
    const struct work_outcome *outcome = result < 0 ? NULL : BODY(&reply, host_ship_reply);
    if (outcome && outcome->result == WORK_CONFLICT)
        return task_conflict(task, &outcome->paths,
                             "these would be overwritten there, and are ignored, unreadable or just changed; "
                             "move them away first",
                             NULL);
    if (result < 0 || far_catch_up(task, FETCH_SAVED, err) < 0)
        return err->code != EHOSTUNREACH
                   ? -1
                   : error_wrap(err,
                                "the %s has happened whole or not at all, and `weir diff` will show which",
                                change->what);
    return task_lock_session(task, err) < 0 ? -1 : 1;
}
