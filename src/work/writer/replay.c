#include "replay.h"

#include <string.h>

/* What is the same for every step. The trees are of commits. */
struct course {
    struct replay *replay;
    git_repository *repo;
    struct globs hidden, copied;
    git_oid carried_from; /* what the carried work is a change to */
    git_oid onto;
    struct deltas *filtered; /* each file that has been filtered, so that it is stored in one way only */
};

/* One commit's change, as a merge: `before` to `after`, applied to the tip. */
struct step {
    git_oid before, after, tip;
    struct deltas before_edits, after_edits;
};

void replay_release(struct replay *replay)
{
    oids_release(&replay->made);
    strings_release(&replay->conflicts);
    strings_release(&replay->mixed);
    strings_release(&replay->withheld);
}

static bool is_in_submodule(const struct work_state *state, const char *path)
{
    for (size_t i = 1; i < state->origin_count; i++)
        if (path_below(path, state->origins[i].path))
            return true;
    return false;
}

/* The first commit to touch a file that holds carried work is measured from that work. */
static int leave_carried_out(const struct course *course, const struct step *step, struct delta *delta,
                             struct error *err)
{
    git_repository *repo = course->repo;
    struct leaf committed = tree_leaf(repo, course->carried_from, delta->path);
    struct leaf carried = tree_leaf(repo, course->replay->merge_base.carried, delta->path);
    if (committed.mode == GIT_FILEMODE_COMMIT || leaf_same(committed, carried))
        return 0;
    if (leaf_as_stored(repo, delta->path, carried, &carried, err) < 0)
        return -1;
    if (leaf_same(committed, carried))
        return 0;
    struct leaf before = delta->from;
    struct leaf result;
    if (leaf_same(before, committed)) {
        int clean = merge_leaves(repo, committed, carried, delta->to, &result, err);
        if (clean < 0)
            return -1;
        if (!clean || leaf_same(result, delta->to))
            before = carried;
    }
    struct leaf tip = tree_leaf(repo, step->tip, delta->path);
    int clean = merge_leaves(repo, before, tip, delta->to, &result, err);
    if (clean < 0)
        return -1;
    /* The agent has changed the very lines. Unless the user has committed others, the file lands whole. */
    if (!clean && leaf_same(tree_leaf(repo, course->onto, delta->path), committed)) {
        strings_add_once(&course->replay->mixed, delta->path);
        before = tip;
    }
    delta->from = before;
    return 0;
}

/* Where a filter could not run inside, git there has stored the file as it is. */
static int apply_missed_filter(const struct course *course, const char *path, struct leaf *leaf,
                               struct error *err)
{
    const char *filter = NULL;
    if (course->replay->stays_inside || !leaf_is_file(*leaf) ||
        git_attr_get(&filter, course->repo, 0, path, "filter") < 0 ||
        git_attr_value(filter) != GIT_ATTR_VALUE_STRING)
        return 0;
    for (size_t i = 0; i < course->filtered->count; i++) {
        const struct delta *done = &course->filtered->items[i];
        if (leaf_same(done->from, *leaf) && str_equal(done->path, path)) {
            *leaf = done->to;
            return 0;
        }
    }
    const struct work_state *state = &course->replay->task->state;
    const struct leaf given = *leaf;
    bool is_raw = false;
    for (size_t i = state->checkpoint_count; !is_raw && i-- > 0;)
        is_raw = !state->checkpoints[i].of_commit &&
                 leaf_same(tree_leaf(course->repo, state->checkpoints[i].tree, path), given);
    if ((is_raw || leaf_missed_filter(course->repo, path, given)) &&
        leaf_as_stored(course->repo, path, given, leaf, err) < 0)
        return -1;
    deltas_add(course->filtered, path, given, *leaf);
    return 0;
}

/* A copied file that the user has committed since is an ordinary one. */
static bool is_withheld(const struct course *course, const struct delta *delta)
{
    if (globs_cover(&course->hidden, delta->path, delta->from.mode == GIT_FILEMODE_COMMIT))
        return true;
    if (!globs_cover(&course->copied, delta->path, false) ||
        tree_has(course->repo, course->onto, delta->path))
        return false;
    if (course->replay->withheld.count < WORK_LISTED_PATHS)
        strings_add_once(&course->replay->withheld, delta->path);
    return true;
}

static int adjust(const struct course *course, struct step *step, struct error *err)
{
    AUTO_DELTAS struct deltas deltas = {0};
    if (deltas_between(course->repo, step->before, step->after, &deltas, err) < 0)
        return -1;
    for (size_t i = 0; i < deltas.count; i++) {
        struct delta *delta = &deltas.items[i];
        const struct delta given = *delta;
        /* What the tip has as it is, the user has committed so, and needs no filter. */
        bool is_users = leaf_same(tree_leaf(course->repo, step->tip, delta->path), delta->from);
        if (is_withheld(course, delta))
            delta->to = delta->from;
        else if ((!is_users && apply_missed_filter(course, delta->path, &delta->from, err) < 0) ||
                 apply_missed_filter(course, delta->path, &delta->to, err) < 0 ||
                 leave_carried_out(course, step, delta, err) < 0)
            return -1;
        if (!leaf_same(given.from, delta->from))
            deltas_add(&step->before_edits, delta->path, given.from, delta->from);
        if (!leaf_same(given.to, delta->to))
            deltas_add(&step->after_edits, delta->path, given.to, delta->to);
    }
    return 0;
}

static void step_release(struct step *step)
{
    deltas_release(&step->before_edits);
    deltas_release(&step->after_edits);
}

/* Returns 1 with the tip's next tree, or 0 for a conflict. */
static int take_step(const struct course *course, struct step *step, git_oid *out, struct error *err)
{
    struct replay *replay = course->replay;
    AUTO_MERGED struct merged merged = {0};
    struct merge merge = {.on_conflict = replay->on_conflict};
    if (commit_tree_id(course->repo, replay->tip, &step->tip, err) < 0 || adjust(course, step, err) < 0 ||
        tree_edit(course->repo, step->before, &step->before_edits, &merge.ancestor, err) < 0 ||
        tree_edit(course->repo, step->after, &step->after_edits, &merge.theirs, err) < 0)
        return -1;
    merge.ours = step->tip;
    if (merge_trees(course->repo, &merge, &merged, err) < 0)
        return -1;
    strings_add_all(&replay->conflicts, merged.conflicts.items);
    *out = merged.tree;
    return !merged.conflicts.count;
}

/* Whether the commits that a merge brings leave hidden and copied files alone. */
static bool may_keep_sides(const struct course *course, const git_commit *commit)
{
    const struct work_state *state = &course->replay->task->state;
    AUTO_OIDS struct oids known = {0}, sides = {0};
    struct error ignored;
    if (course->replay->stays_inside || !(course->hidden.count || course->copied.count))
        return true;
    oids_add(&known, course->replay->tip);
    oids_add(&known, state->given);
    for (unsigned i = 1; i < git_commit_parentcount(commit); i++)
        if (user_git_history(course->repo, *git_commit_parent_id(commit, i), &known, &sides, &ignored) < 0)
            return false;
    for (size_t i = 0; i < sides.count; i++) {
        AUTO_GIT(commit) *side = NULL;
        AUTO_DELTAS struct deltas deltas = {0};
        git_oid before;
        if (git_commit_lookup(&side, course->repo, &sides.items[i]) < 0 ||
            commit_tree_id(course->repo, commit_first_parent(side), &before, &ignored) < 0 ||
            deltas_between(course->repo, before, *git_commit_tree_id(side), &deltas, &ignored) < 0)
            return false;
        for (size_t each = 0; each < deltas.count; each++)
            if (is_withheld(course, &deltas.items[each]))
                return false;
    }
    return true;
}

static int replay_one(const struct course *course, git_oid before, const git_commit *commit,
                      struct error *err)
{
    struct replay *replay = course->replay;
    AUTO(step_release) struct step step = {before, *git_commit_tree_id(commit)};
    git_oid tree;
    int clean = take_step(course, &step, &tree, err);
    if (clean <= 0)
        return clean;
    bool keeps_sides = may_keep_sides(course, commit);
    if (keeps_sides && oid_same(tree, step.after) && oid_same(commit_first_parent(commit), replay->tip) &&
        replay->signing == SIGN_NOT) {
        replay->tip = *git_commit_id(commit);
        oids_add(&replay->made, replay->tip);
        return 0;
    }
    if (oid_same(tree, step.tip) && (!oid_same(before, step.after) || git_commit_parentcount(commit) > 1))
        return 0;
    AUTO_OIDS struct oids parents = {0};
    oids_add(&parents, replay->tip);
    /* A merge commit keeps its other parents only if nothing was taken out of it, since they would bring that
     * back. */
    for (unsigned i = 1; keeps_sides && !step.before_edits.count && !step.after_edits.count &&
                         i < git_commit_parentcount(commit);
         i++)
        oids_add(&parents, *git_commit_parent_id(commit, i));
    return replay_commit(replay, tree, &parents, commit, git_commit_message_raw(commit), err);
}

/* Whether `commit` is an amended or rebased copy of one of `earlier`. */
static bool repeats(git_repository *repo, git_commit *commit, const struct oids *earlier)
{
    for (size_t i = 0; i < earlier->count; i++) {
        AUTO_GIT(commit) *other = NULL;
        if (git_commit_lookup(&other, repo, &earlier->items[i]) == 0 &&
            git_commit_author(other)->when.time == git_commit_author(commit)->when.time &&
            str_equal(git_commit_summary(other), git_commit_summary(commit)))
            return true;
    }
    return false;
}

/* The agent's commits, newest first; the commit that they are a change to; and those that it has rewritten.
 */
struct chain {
    struct oids commits, rewritten;
    git_oid start;
};

static void chain_release(struct chain *chain)
{
    oids_release(&chain->commits);
    oids_release(&chain->rewritten);
}

static int find_chain(const struct replay *replay, struct chain *chain, struct error *err)
{
    git_repository *repo = replay->task->repo;
    git_oid base_head = replay->merge_base.base_head;
    git_oid fork = replay->task->offered.head;
    AUTO_OIDS struct oids known = {0};
    AUTO_OIDS struct oids beyond = {0};
    AUTO_GIT(commit) *oldest = NULL;
    oids_add(&known, base_head);
    oids_add(&known, replay->tip);
    if (user_git_commits(repo, fork, &known, &chain->commits, err) < 0)
        return -1;
    if (chain->commits.count > WORK_MAX_COMMITS)
        return error_set(err, "it has more than %d new commits; merge its branch with git", WORK_MAX_COMMITS);
    if (chain->commits.count) {
        if (git_commit_lookup(&oldest, repo, &chain->commits.items[chain->commits.count - 1]) < 0)
            return error_git(err, "cannot read a commit");
        fork = commit_first_parent(oldest);
    }
    /* If the chain forks after the base's commit, the user has merged some of it by hand. If before, the
     * agent has rewritten history. */
    if (user_git_commits(repo, fork, &(struct oids){&base_head, oid_is_set(base_head)}, &beyond, err) < 0)
        return -1;
    chain->start = beyond.count ? fork : base_head;
    return user_git_commits(repo, chain->start, &(struct oids){&fork, oid_is_set(fork)}, &chain->rewritten,
                            err);
}

static int replay_chain(const struct course *course, const struct chain *chain, git_oid *before,
                        struct error *err)
{
    for (size_t i = chain->commits.count; i-- > 0 && !course->replay->conflicts.count;) {
        AUTO_GIT(commit) *commit = NULL;
        if (git_commit_lookup(&commit, course->repo, &chain->commits.items[i]) < 0)
            return error_git(err, "cannot read a commit");
        /* A commit that only repeats a landed one is skipped. Whatever it changes goes into the next commit.
         */
        if (i && repeats(course->repo, commit, &chain->rewritten))
            continue;
        if (replay_one(course, *before, commit, err) < 0)
            return -1;
        *before = *git_commit_tree_id(commit);
    }
    return 0;
}

/* The tree that the agent would get by committing everything. */
static int tree_of_all_work(const struct course *course, git_oid start, git_oid *out, struct error *err)
{
    const struct task *task = course->replay->task;
    const struct work_state *state = &task->state;
    git_repository *repo = course->repo;
    AUTO_DELTAS struct deltas touched = {0};
    AUTO_DELTAS struct deltas edits = {0};
    git_oid head;
    if (commit_tree_id(repo, task->offered.head, &head, err) < 0 ||
        deltas_between(repo, course->replay->merge_base.carried, task->offered.tree, &touched, err) < 0)
        return -1;
    size_t changed_files = touched.count;
    if (deltas_between(repo, start, head, &touched, err) < 0)
        return -1;
    for (size_t i = 0; i < touched.count; i++) {
        const struct delta *delta = &touched.items[i];
        struct leaf stored;
        bool listed_twice =
            i >= changed_files && !leaf_same(tree_leaf(repo, course->replay->merge_base.carried, delta->path),
                                             tree_leaf(repo, task->offered.tree, delta->path));
        if (listed_twice || is_in_submodule(state, delta->path) || delta->to.mode == GIT_FILEMODE_COMMIT)
            continue;
        if (leaf_as_stored(repo, delta->path, tree_leaf(repo, task->offered.tree, delta->path), &stored,
                           err) < 0)
            return -1;
        deltas_add(&edits, delta->path, (struct leaf){0}, stored);
    }
    return tree_edit(repo, head, &edits, out, err);
}

static char *squashed_message(const struct course *course, const struct oids *commits)
{
    struct buffer message = {0};
    for (size_t i = commits->count; i-- > 0;) {
        AUTO_GIT(commit) *commit = NULL;
        if (git_commit_lookup(&commit, course->repo, &commits->items[i]) == 0)
            buffer_addf(&message, "%s%s", message.length ? "\n" : "", git_commit_message(commit));
    }
    if (!message.length)
        buffer_addf(&message, "Add the work of %s\n", course->replay->task->place.name);
    return buffer_take(&message);
}

static int commit_the_rest(const struct course *course, git_oid start, git_oid before,
                           const struct oids *squashed, struct error *err)
{
    struct replay *replay = course->replay;
    AUTO(step_release) struct step step = {before};
    git_oid tree;
    int clean =
        tree_of_all_work(course, start, &step.after, err) < 0 ? -1 : take_step(course, &step, &tree, err);
    if (clean <= 0 || oid_same(tree, step.tip))
        return clean < 0 ? -1 : 0;
    AUTO_FREE char *message =
        replay->message ? str_format("%s\n", TAKE(replay->message)) : squashed_message(course, squashed);
    git_oid parent = replay->tip;
    return replay_commit(replay, tree, &(struct oids){&parent, oid_is_set(parent)}, NULL, message, err);
}

static int reword_last(struct replay *replay, struct error *err)
{
    AUTO_GIT(commit) *last = NULL;
    AUTO_OIDS struct oids parents = {0};
    AUTO_FREE char *message = str_format("%s\n", replay->message);
    if (git_commit_lookup(&last, replay->task->repo, &replay->tip) < 0)
        return error_git(err, "cannot read a commit");
    for (unsigned i = 0; i < git_commit_parentcount(last); i++)
        oids_add(&parents, *git_commit_parent_id(last, i));
    replay->made.count--;
    return replay_commit(replay, *git_commit_tree_id(last), &parents, last, message, err);
}

static int run_course(struct course *course, struct error *err)
{
    struct replay *replay = course->replay;
    AUTO(chain_release) struct chain chain = {0};
    git_oid start;
    if (find_chain(replay, &chain, err) < 0 || commit_tree_id(course->repo, chain.start, &start, err) < 0 ||
        commit_tree_id(course->repo, replay->merge_base.carried_head, &course->carried_from, err) < 0 ||
        commit_tree_id(course->repo, replay->tip, &course->onto, err) < 0)
        return -1;
    if (replay->uncommitted == ALL_IN_ONE_COMMIT)
        return commit_the_rest(course, start, start, &chain.commits, err);
    git_oid before = start;
    if (replay_chain(course, &chain, &before, err) < 0)
        return -1;
    if (replay->uncommitted == UNCOMMITTED_STAYS || replay->conflicts.count)
        return 0;
    return commit_the_rest(course, start, before, &(struct oids){0}, err);
}

int replay_run(struct replay *replay, struct error *err)
{
    AUTO_DELTAS struct deltas filtered = {0};
    struct course course = {replay, replay->task->repo, .filtered = &filtered};
    if (!user_repo_switch(course.repo, "commit.gpgsign"))
        replay->signing = SIGN_NOT;
    globs_add_all(&course.hidden, &replay->task->state.hide);
    for (size_t i = 0; !replay->stays_inside && i < replay->task->state.copied.count; i++) {
        AUTO_FREE char *pattern = glob_of_path(replay->task->state.copied.items[i]);
        globs_add(&course.copied, bytes_of(pattern));
    }
    int result = run_course(&course, err);
    if (result == 0 && replay->message && replay->made.count && !replay->conflicts.count)
        result = reword_last(replay, err);
    globs_release(&course.hidden);
    globs_release(&course.copied);
    return result;
}
