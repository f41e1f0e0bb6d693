/* Storing files and commits as the user's own git would. */
#include "replay.h"

#include <stdlib.h>
#include <string.h>

static bool may_be_converted(git_repository *repo, const char *path)
{
    const char *names[] = {"filter", "text", "eol", "crlf", "ident", "working-tree-encoding"};
    const char *values[ARRAY_LENGTH(names)];
    AUTO_FREE char *endings = user_repo_setting(repo, "core.autocrlf");

    if (endings || git_attr_get_many(values, repo, 0, path, ARRAY_LENGTH(names), names) < 0)
        return true;
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++)
        if (git_attr_value(values[i]) != GIT_ATTR_VALUE_UNSPECIFIED)
            return true;
    return false;
}

int leaf_as_stored(git_repository *repo, const char *path, struct leaf raw, struct leaf *out,
                   struct error *err)
{
    AUTO_GIT(blob) *blob = NULL;
    *out = raw;
    if (!leaf_is_file(raw) || !may_be_converted(repo, path))
        return 0;
    if (blob_load(repo, raw.id, &blob, err) < 0)
        return -1;
    const struct git_command command = {GIT_ARGUMENTS("hash-object", "-w", "--stdin", "--path", path),
                                        blob_bytes(blob)};
    return user_git_id(repo, command, &out->id, err);
}

int tree_as_checked_out(git_repository *repo, git_oid base, git_oid tree, git_oid *out, struct error *err)
{
    AUTO_DELTAS struct deltas deltas = {0};
    if (deltas_between(repo, base, tree, &deltas, err) < 0)
        return -1;
    for (size_t i = 0; i < deltas.count; i++) {
        struct delta *delta = &deltas.items[i];
        if (!leaf_is_file(delta->to) || !may_be_converted(repo, delta->path))
            continue;
        AUTO_BUFFER struct buffer content = {0};
        struct work_id id = oid_text(delta->to.id);
        const struct git_command command = {
            GIT_ARGUMENTS("cat-file", "--filters", "--path", delta->path, id.hex), .output = &content};
        if (user_git_run(repo, &command, err) < 0 ||
            object_store(repo, GIT_OBJECT_BLOB, buffer_bytes(&content), &delta->to.id, err) < 0)
            return -1;
    }
    return tree_edit(repo, base, &deltas, out, err);
}

static void set_identity(struct strings *variables, const char *role, const git_signature *who)
{
    strings_addf(variables, "GIT_%s_NAME=%s", role, who->name);
    strings_addf(variables, "GIT_%s_EMAIL=%s", role, who->email);
}

static void choose_identities(git_repository *repo, const git_commit *original, struct strings *variables)
{
    AUTO_FREE char *address = user_repo_setting(repo, "user.email");
    const git_signature *author = original ? git_commit_author(original) : NULL;
    if (!author)
        return;
    int offset = abs(author->when.offset);
    set_identity(variables, "AUTHOR", author);
    strings_addf(variables, "GIT_AUTHOR_DATE=@%lld %c%02d%02d", (long long)author->when.time,
                 author->when.offset < 0 ? '-' : '+', offset / 60, offset % 60);
    if (!address && !getenv("GIT_COMMITTER_EMAIL"))
        set_identity(variables, "COMMITTER", author);
}

int replay_commit(struct replay *replay, git_oid tree, const struct oids *parents, const git_commit *original,
                  const char *message, struct error *err)
{
    git_repository *repo = replay->task->repo;
    AUTO_STRINGS struct strings arguments = {0};
    AUTO_STRINGS struct strings variables = {0};
    STRINGS_ADD(&arguments, "commit-tree", replay->signing == SIGN_NOT ? "--no-gpg-sign" : "-S",
                oid_text(tree).hex);
    for (size_t i = 0; i < parents->count; i++)
        STRINGS_ADD(&arguments, "-p", oid_text(parents->items[i]).hex);
    choose_identities(repo, original, &variables);
    const struct git_command command = {(const char *const *)arguments.items, bytes_of(message),
                                        .variables = variables.items};
    if (user_git_id(repo, command, &replay->tip, err) == 0) {
        oids_add(&replay->made, replay->tip);
        return 0;
    }
    if (replay->signing != SIGN_IF_POSSIBLE)
        return -1;
    task_note(replay->task, "the commits are not signed: %s", err->message);
    replay->signing = SIGN_NOT;
    return replay_commit(replay, tree, parents, original, message, err);
}
