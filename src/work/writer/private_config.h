/* The configuration of a session's private git folder: a list of what is let in from the user's. */
#ifndef WEIR_WORK_WRITER_PRIVATE_CONFIG_H
#define WEIR_WORK_WRITER_PRIVATE_CONFIG_H

#include "user_git.h"

struct private_config {
    struct buffer main, included, general;
};

/* Whether a commit by this author is one under the user's name, as git inside makes them. */
bool private_config_is_user(git_repository *repo, const git_signature *author);
void private_config_write(git_repository *repo, struct private_config *out);
void private_config_release(struct private_config *config);
#define AUTO_PRIVATE_CONFIG AUTO(private_config_release)

/* In a private git folder. */
#define INCLUDED_CONFIG "weir.config" /* written anew at each sync */
/* What holds in any other repository that the agent makes or clones: the identity and the aliases. */
#define GENERAL_CONFIG "weir-general.config"
#define FILTER_TABLE "weir-filtered" /* what a filter makes of a content, under that content's id */
/* A link to the files, for core.worktree. Claude Code makes no worktree without that, and the path can
 * change. */
#define FILES_LINK "weir-files"

/* In a mirror's git folder. The settings are only for its sessions: the git that runs outside them there must
 * not run the user's filters, or fetch from their remotes. */
#define MIRROR_CONFIG "weir-inside.config"
#define MIRROR_ABSENT_FILE "weir-absent"

/* Without a password or a query, and without a user's name unless it is for ssh. */
char *remote_url_without_secrets(const char *url);

#endif
