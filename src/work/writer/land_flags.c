/* What a land needs a confirmation for. A commit is judged as the files are, since it may hold what a later
 * one takes out. */
#include "land.h"

#include <stdlib.h>
#include <string.h>

#include "private_config.h"

enum { COPIED_MAX_BYTES = 64 << 10, COPIED_MIN_BYTES = 16 };

struct judging {
    struct task *task;
    struct run_flags flags;
    struct content_rules rules;
    struct oids copied; /* the content of the small files that were copied in */
    struct strings named;
    struct work_files found;
    struct buffer digest;
    bool only_runs; /* all that was found would run on the host */
};

static void judging_release(struct judging *judging)
{
    run_flags_release(&judging->flags);
    oids_release(&judging->copied);
    strings_release(&judging->named);
    RELEASE(work_files, &judging->found);
    buffer_release(&judging->digest);
}

static int judging_begin(struct task *task, struct judging *out, struct error *err)
{
    *out = (struct judging){task, .rules = {&task->rules.secrets, task->options.markers},
                            .only_runs = !task->place.memory};
    for (size_t i = 0; i < task->state.copied.count; i++) {
        AUTO_FREE char *path = path_join(task->place.checkout, task->state.copied.items[i]);
        AUTO_BUFFER struct buffer content = {0};
        git_oid id = file_read(AT_FDCWD, path, COPIED_MAX_BYTES, &content, err) == 0 &&
                             content.length >= COPIED_MIN_BYTES
                         ? blob_id_of(buffer_bytes(&content))
                         : NO_OID;
        oids_add(&out->copied, id);
    }
    if (task->place.memory)
        run_flags_add_memory(&out->flags);
    if (run_flags_load(task->state.hooks_path, &out->flags, err) < 0)
        return -1;
    run_flags_add_linked(&out->flags, &task->state.linked);
    return 0;
}

/* The confirmation names the flagged content, so it lapses if the agent changes that meanwhile. */
static void flag(struct judging *judging, const struct delta *delta, const char *why, const char *subject)
{
    buffer_addf(&judging->digest, "%o %s %s", delta->to.mode, oid_text(delta->to.id).hex, delta->path);
    buffer_add_char(&judging->digest, '\0');
    AUTO_FREE char *key = str_format("%s\n%s", why, delta->path),
                   *placed = subject ? str_format("%s, in the commit \"%.60s\"", why, subject) : NULL;
    if (judging->named.count >= WORK_LISTED_PATHS || strings_contain(&judging->named, key))
        return;
    strings_add(&judging->named, key);
    *ARRAY_PUSH(judging->found.items, judging->found.count) = changes_describe(delta, placed ?: why);
}

static int judge_trees(struct judging *judging, struct move trees, const char *subject, struct error *err)
{
    git_repository *repo = judging->task->repo;
    AUTO_DELTAS struct deltas deltas = {0};
    if (deltas_between(repo, trees.from, trees.to, &deltas, err) < 0)
        return -1;
    for (size_t i = 0; i < deltas.count; i++) {
        const struct delta *delta = &deltas.items[i];
        AUTO_FREE char *held = oids_contain(&judging->copied, delta->to.id)
                                   ? str_copy("it is a copy of an ignored file that was carried in")
                                   : content_judge(&judging->rules, repo, delta);
        const char *why = held ?: run_flags_judge(&judging->flags, repo, trees.to, delta);
        judging->only_runs &= !held;
        if (why)
            flag(judging, delta, why, subject);
    }
    return 0;
}

static void judge_words(struct judging *judging, git_commit *commit)
{
    const git_signature *author = git_commit_author(commit);
    const struct bytes message = bytes_of(git_commit_message(commit));
    AUTO_FREE char *why = content_find_secret(&judging->rules, bytes_of(""), message);
    if (!why && !private_config_is_user(judging->task->repo, author))
        why = str_format("its author is not you, but %.100s <%.100s>", author->name, author->email);
    if (!why)
        return;
    AUTO_FREE char *name = str_format("the commit \"%.60s\"", git_commit_summary(commit) ?: ""),
                   *words = str_format("%s\n%s", why, git_commit_message(commit));
    flag(judging, &(struct delta){name, .to.id = blob_id_of(bytes_of(words))}, why, NULL);
    judging->only_runs = false;
}

/* A commit of the user's own branches that a merge brings along is judged too. */
static int judge_commits(struct judging *judging, struct move head, const struct replay *replay,
                         struct error *err)
{
    git_repository *repo = judging->task->repo;
    AUTO_OIDS struct oids commits = {0};
    if (user_git_history(repo, head.to, &(struct oids){&head.from, oid_is_set(head.from)}, &commits, err) < 0)
        return -1;
    for (size_t i = commits.count; i-- > 0;) {
        AUTO_GIT(commit) *commit = NULL;
        if (git_commit_lookup(&commit, repo, &commits.items[i]) < 0)
            return error_git(err, "cannot read a commit");
        struct move trees = {.to = *git_commit_tree_id(commit)};
        if (commit_tree_id(repo, commit_first_parent(commit), &trees.from, err) < 0 ||
            judge_trees(judging, trees, git_commit_summary(commit), err) < 0)
            return -1;
        judge_words(judging, commit);
    }
    for (size_t i = 0; i < replay->withheld.count; i++)
        flag(judging, &(struct delta){replay->withheld.items[i]},
             "the agent committed it, but it was only copied in, so the commits land without it", NULL);
    judging->only_runs &= !replay->withheld.count;
    return 0;
}

int land_flag_commits(struct task *task, struct move files, struct move head, const struct replay *replay,
                      struct work_files *out, struct error *err)
{
    AUTO(judging_release) struct judging judging = {0};
    if (judging_begin(task, &judging, err) < 0 || judge_trees(&judging, files, NULL, err) < 0)
        return -1;
    RELEASE(work_files, &judging.found);
    if (judge_commits(&judging, head, replay, err) < 0)
        return -1;
    COPY(work_files, &judging.found, out);
    return 0;
}

int land_check_flags(struct task *task, struct move files, struct move head, const struct replay *replay,
                     struct error *err)
{
    AUTO(judging_release) struct judging judging = {0};
    struct move committed;
    if (task->options.yes)
        return 1;
    if (judging_begin(task, &judging, err) < 0 ||
        commit_tree_id(task->repo, head.from, &committed.from, err) < 0 ||
        commit_tree_id(task->repo, head.to, &committed.to, err) < 0 ||
        judge_trees(&judging, files, NULL, err) < 0 || judge_trees(&judging, committed, NULL, err) < 0 ||
        judge_commits(&judging, head, replay, err) < 0)
        return -1;
    git_oid confirmation = blob_id_of(buffer_bytes(&judging.digest));
    size_t count = judging.found.count;
    if (!count || oid_same(confirmation, oid_parse(task->options.confirmed.hex)))
        return 1;
    task->outcome.confirmation = oid_text(confirmation);
    COPY(work_files, &judging.found, &task->outcome.flagged);
    if (!judging.only_runs)
        return task_result(task, WORK_FLAGGED, "'%s' has %zu thing%s to read before it lands",
                           task->place.name, count, plural((int64_t)count));
    return task_result(task, WORK_FLAGGED,
                       "%zu file%s of '%s' would run on this machine or in CI once landed", count,
                       plural((int64_t)count), task->place.name);
}
