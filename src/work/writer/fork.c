/* Making a new session a copy of another. It is made from the checkout as any is, and then moved to the
 * other's checkpoint as by a rewind. It gets links to all the other's objects, so that neither needs the
 * other afterwards. */
#include "journal.h"

#include "replay.h"

enum { LINK_OUTPUT_MAX_BYTES = 1 << 20 };

static int link_objects(const struct task *task, const char *source_dir, struct error *err)
{
    const char *const parts[] = {STORE_INCOMING, STORE_FLUSHED};
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++) {
        AUTO_FREE char *from = str_format("%s/" WORK_FOLDER "/%s", source_dir, parts[i]);
        AUTO_OUTPUT struct process_output output = {0};
        const struct spawn link = {.argv = (char *[]){"cp", "-RPlf", "--", from, task->store.folder, NULL},
                                   .directory = "/"};
        if (path_exists(AT_FDCWD, from) &&
            process_run(&link, bytes_of(""), LINK_OUTPUT_MAX_BYTES, -1, &output, err) < 0)
            return -1;
        if (output.status)
            return error_set(err, "cannot link the session's objects: %s", buffer_text(&output.errors));
    }
    return 0;
}

/* It borrows from the same commits of the user's as its source does. */
static int pin_too(struct task *task, git_oid given, struct error *err)
{
    AUTO_GIT(commit) *pin = NULL;
    AUTO_OIDS struct oids commits = {0};
    if (!oid_is_set(given) || git_commit_lookup(&pin, task->repo, &given) < 0)
        return 0;
    for (unsigned i = 0; i < git_commit_parentcount(pin); i++)
        *ARRAY_PUSH(commits.items, commits.count) = *git_commit_parent_id(pin, i);
    return task_pin(task, &commits, err);
}

/* With several workspaces, a checkpoint's number may be another's. */
static int aim(struct task *task, const struct work_state *source, struct change *change, struct error *err)
{
    const struct work_source *wanted = task->opening.source;
    bool exact = *wanted->version.id.hex;
    change->files.to = exact ? oid_parse(wanted->version.selected.hex) : source->tree;
    change->head.to = exact ? oid_parse(wanted->version.head.hex) : work_state_head(source);
    change->after = source->merge_base;
    for (size_t i = source->checkpoint_count; wanted->checkpoint && i-- > 0;) {
        const struct checkpoint *each = &source->checkpoints[i];
        if (each->n > wanted->checkpoint && i)
            continue;
        change->files.to = each->tree;
        change->head.to = each->head;
        change->after = each->merge_base;
        return each->of_commit ? tree_as_checked_out(task->repo, each->merge_base.base, each->tree,
                                                     &change->files.to, err)
                               : 0;
    }
    return 0;
}

int fork_take_over(struct task *task, struct error *err)
{
    struct work_state *state = &task->state;
    const char *source_dir = task->opening.source->session_dir;
    AUTO_FREE char *lock_path = path_join(source_dir, WORK_LOCK_FILE), *files = work_tree_path(source_dir),
                   *head_ref = str_format("refs/heads/%s", state->branch);
    AUTO_FD int lock = file_lock(AT_FDCWD, lock_path, true, err);
    AUTO_WORK_STATE struct work_state source = {0};
    struct change change = {
        "fork", {state->tree}, {work_state_head(state)}, .head_ref = head_ref, .before = state->merge_base};
    if (lock < 0 || work_state_load(source_dir, &source, err) < 0 || link_objects(task, source_dir, err) < 0)
        return error_wrap(err, "cannot copy the session");
    fd_close(&lock);
    str_replace(&state->followed, source.followed);
    for (size_t i = 0; i < source.copied.count; i++)
        strings_add_once(&state->copied, source.copied.items[i]);
    if (pin_too(task, source.given, err) < 0 || aim(task, &source, &change, err) < 0)
        return -1;
    int go = journal_change_session(task, &change, err);
    if (go <= 0)
        return go < 0 ? -1 : error_set(err, "%s", task->outcome.message);
    return *task->opening.source->version.id.hex || task->place.machine
               ? 0
               : copy_ignored_from(task, files, source.tree, err);
}
