#include "legacy.h"

#include "journal.h"

/* One commit keeps all the roots: the commits as its parents, and the trees as its folders. */
int legacy_save(struct task *task, struct error *err)
{
    AUTO_ROOTS struct roots roots = {0};
    AUTO_BUFFER struct buffer entries = {0};
    AUTO_FREE char *ref = task_pin_ref(task);
    state_roots(&task->state, &roots);
    oids_add(&roots.commits, task->state.given);
    for (size_t i = 0; i < roots.trees.count; i++) {
        buffer_addf(&entries, "40000 %06zu", i);
        buffer_add_char(&entries, '\0');
        buffer_add(&entries, roots.trees.items[i].id, WORK_ID_BYTES);
    }
    git_oid tree, commit;
    if (object_store(task->repo, GIT_OBJECT_TREE, buffer_bytes(&entries), &tree, err) < 0 ||
        commit_store(task->repo, tree, &roots.commits, "Kept by weir", &commit, err) < 0 ||
        own_ref_set(task->repo, ref, commit, err) < 0)
        return -1;
    return work_state_save(task->place.session_dir, &task->state, DURABLE_ACROSS_POWER_LOSS, err);
}

/* The pack comes first, then the new pin in place of the old, and the state last. */
int legacy_migrate(struct task *task, struct error *err)
{
    struct work_state *state = &task->state;
    AUTO_OIDS struct oids base = {0};
    oids_add(&base, state->merge_base.user_head);

    /* Compacting drops the pin if an earlier try had flushed it, so it is made again. */
    const git_oid given = state->given;
    int result = task_pin(task, &base, err) < 0 ? -1 : task_compact(task, err);
    state->given = given;
    if (result < 0 || task_pin(task, &base, err) < 0 || task_save(task, err) < 0)
        return error_wrap(err, "moving the checkpoints of '%s' out of the repository", task->place.name);
    return 0;
}

int undo_migrate(struct task *task, struct error *err)
{
    static const char *const roles[] = {"undo", "pending"};
    for (size_t i = 0; i < ARRAY_LENGTH(roles); i++) {
        AUTO_FREE char *ref = str_format("refs/weir/%s-%016llx", roles[i],
                                         (unsigned long long)bytes_hash(bytes_of(task->place.checkout)));
        git_oid pin;
        if (git_reference_name_to_id(&pin, task->repo, ref) == 0 &&
            (undo_keep(task, &(struct roots){.commits = {&pin, 1}}, err) < 0 ||
             own_ref_set(task->repo, ref, NO_OID, err) < 0))
            return -1;
    }
    return 0;
}
