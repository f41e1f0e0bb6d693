/* The user's repository, and the user's own git for what libgit2 cannot do. That git never runs a hook or a
 * file system monitor, since either may be a file that the agent wrote. */
#ifndef WEIR_WORK_WRITER_USER_GIT_H
#define WEIR_WORK_WRITER_USER_GIT_H

#include "../state.h"
#include "weir/sys/git.h"

int user_repo_open(const char *checkout, git_repository **out, struct error *err);

/* The same for a project, which may be a plain folder with its repository in weir's state. */
int user_repo_open_project(const struct work_place *place, git_repository **out, struct error *err);

/* Fails while a merge, a rebase or the like is under way. */
int user_repo_check_idle(git_repository *repo, struct error *err);

git_oid user_repo_head(git_repository *repo);                          /* none before the first commit */
char *user_repo_head_ref(git_repository *repo);                        /* "HEAD" when detached */
bool user_repo_has_checked_out(git_repository *repo, const char *ref); /* in any of its worktrees */
char *user_repo_setting(git_repository *repo, const char *key);        /* or NULL */
char *user_repo_hooks_folder(git_repository *repo);                    /* absolute; it need not exist */
bool user_repo_switch(git_repository *repo, const char *key);

/* From here on the settings are those that git itself reports. Until then they are libgit2's reading. */
int user_repo_ask_settings(git_repository *repo, struct error *err);
bool user_repo_has_filters(git_repository *repo); /* other than LFS's */
void setting_write(struct buffer *out, const char *key,
                   const char *value); /* as a configuration file has it */

/* Has git read and write objects there, unless a command says `lock`, `work_tree` or `users_objects`. */
int user_repo_set_store(git_repository *repo, const char *objects, const char *alternates, struct error *err);
#define SETTING_OBJECTS "weir.objects"
#define SETTING_ALTERNATES "weir.alternates"

/* Appends a file of the user's, if it is there. */
void user_file_add(struct buffer *out, const char *folder, const char *name);

/* The global file that `key` or XDG names, then the repository's info/`info_name`. */
char *user_repo_rules(git_repository *repo, const char *key, const char *xdg_name, const char *info_name);

struct git_command {
    const char *const *arguments; /* up to a NULL */
    struct bytes input;
    const int *input_fd;    /* instead */
    const char *index_file; /* instead of the user's */
    const char *work_tree;  /* instead of the checkout; only one that no agent has touched */
    char *const *variables; /* more NAME=VALUE */
    const int *lock;        /* it takes git's locks: it holds this one too, and is never cut short */
    struct buffer *output;  /* optional */
    bool users_objects;
    bool as_configured;
};

/* Fails, with what git said, unless it exits with 0. */
int user_git_run(git_repository *repo, const struct git_command *command, struct error *err);

/* Runs a command that prints an id, or one that prints NUL-terminated records. */
int user_git_id(git_repository *repo, struct git_command command, git_oid *out, struct error *err);
int user_git_records(git_repository *repo, struct git_command command, struct strings *out,
                     struct error *err);

/* The first-parent commits of `tip` that none of `known` reaches, newest first. */
int user_git_commits(git_repository *repo, git_oid tip, const struct oids *known, struct oids *out,
                     struct error *err);

/* The same with the commits that merges bring, each before its parents. It fails past WORK_MAX_COMMITS. */
int user_git_history(git_repository *repo, git_oid tip, const struct oids *known, struct oids *out,
                     struct error *err);

/* A commit by weir itself, for keeping things. */
int commit_store(git_repository *repo, git_oid tree, const struct oids *parents, const char *message,
                 git_oid *out, struct error *err);

#define OWN_REF_MESSAGE "weir"

/* Sets one of weir's own refs, or for none deletes it. The caller's lock covers it. */
int own_ref_set(git_repository *repo, const char *name, git_oid id, struct error *err);

/* Trees and commits that must be kept, with all that they reach. */
struct roots {
    struct oids trees, commits;
};

void roots_add_merge_base(struct roots *roots, const struct merge_base *merge_base);
void roots_release(struct roots *roots);
#define AUTO_ROOTS AUTO(roots_release)

#endif
