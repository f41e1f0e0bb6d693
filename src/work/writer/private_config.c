#include "private_config.h"
#include "user_git.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

static const char *const let_in[] = {
    "user.name",
    "user.email",
    "author.*",
    "committer.*",
    "core.autocrlf",
    "core.eol",
    "core.safecrlf",
    "core.filemode",
    "core.symlinks",
    "core.whitespace",
    "core.sparsecheckout*",
    "index.sparse",
    "init.defaultbranch",
    "alias.*",
    "branch.*.remote",
    "branch.*.merge",
    "branch.*.pushremote",
    "branch.*.rebase",
    "branch.autosetup*",
    "branch.sort",
    "tag.sort",
    "remote.pushdefault",
    "push.default",
    "push.autosetupremote",
    "pull.ff",
    "merge.ff",
    "rebase.autosquash",
    "rebase.autostash",
    "diff.algorithm",
    "diff.renames",
    "core.abbrev",
    "core.commentchar",
    "core.ignorecase",
    "core.quotepath",
    "status.showuntrackedfiles",
    "log.date",
    "pretty.*",
    "pull.rebase",
    "merge.conflictstyle",
    "filter.*.clean",
    "filter.*.smudge",
    "filter.*.process",
    "filter.*.required",
    "remote.*.url",
    "remote.*.fetch",
    "remote.*.promisor",
    "remote.*.partialclonefilter",
    "submodule.*.url",
    "submodule.*.active",
    "submodule.active",
};

char *remote_url_without_secrets(const char *url)
{
    const char *mark = strstr(url, "://");
    if (!mark)
        return str_copy(url);
    const char *authority = mark + strlen("://");
    const char *at = strrchr(authority, '@');
    const char *host = at ? at + 1 : authority;
    bool is_ssh = memmem(url, mark - url, "ssh", strlen("ssh"));
    int user = at && is_ssh ? (int)strcspn(authority, ":@") : 0;
    return str_format("%.*s%.*s%s%.*s", (int)(authority - url), url, user, authority, user ? "@" : "",
                      (int)strcspn(host, "?#"), host);
}

/* A filter's command, made to fall back on the table that filters.c writes. NULL for any other setting. */
static char *with_fallback(const char *key, const char *command)
{
    if (!*command || str_starts_with(key, "filter.lfs.") ||
        (fnmatch("filter.*.clean", key, 0) != 0 && fnmatch("filter.*.smudge", key, 0) != 0))
        return NULL;
    return str_format(
        "f=$(mktemp) && cat >\"$f\" || exit; if (%s\n) <\"$f\" >\"$f.out\" 2>/dev/null; then cat \"$f.out\"; "
        "else cat \"$(git rev-parse --git-common-dir)/" FILTER_TABLE
        "/$(git hash-object --no-filters \"$f\")\" 2>/dev/null || cat \"$f\"; fi; rm -f \"$f\" \"$f.out\"",
        command);
}

/* git's own commands rewrite these, which they can do only in the main file. */
static bool is_for_main_file(const char *key)
{
    return str_starts_with(key, "remote.") || str_starts_with(key, "branch.") ||
           str_starts_with(key, "submodule.") || str_starts_with(key, "core.sparse") ||
           str_starts_with(key, "index.");
}

/* Entries come from the system's file first and the repository's last, so the same one wins inside. */
static int take_setting(const git_config_entry *entry, void *settings)
{
    const char *value = entry->value ? entry->value : "true";
    bool is_list = str_ends_with(entry->name, ".fetch") || str_equal(entry->name, "submodule.active");
    for (size_t i = 0; i < ARRAY_LENGTH(let_in); i++) {
        if (fnmatch(let_in[i], entry->name, 0) != 0)
            continue;
        AUTO_FREE char *safe = str_ends_with(entry->name, ".url") ? remote_url_without_secrets(value) : NULL;
        AUTO_FREE char *lenient = with_fallback(entry->name, value);
        if (is_list)
            doc_append(doc_child_array(settings, entry->name), doc_of_string(value));
        else
            doc_set_string(settings, entry->name, safe ?: lenient ?: value);
    }
    return 0;
}

static struct doc *settings_inside(git_repository *repo)
{
    const char *login = getenv("USER") ? getenv("USER") : "user";
    AUTO_FREE char *address = str_format("%s@localhost", login);
    struct doc *settings = doc_object();
    AUTO_GIT(config) *config = NULL;
    doc_set_string(settings, "user.name", login);
    doc_set_string(settings, "user.email", getenv("EMAIL") ? getenv("EMAIL") : address);
    if (git_repository_config(&config, repo) == 0)
        git_config_foreach(config, take_setting, settings);
    if (getenv("GIT_AUTHOR_NAME"))
        doc_set_string(settings, "user.name", getenv("GIT_AUTHOR_NAME"));
    if (getenv("GIT_AUTHOR_EMAIL"))
        doc_set_string(settings, "user.email", getenv("GIT_AUTHOR_EMAIL"));

    return settings;
}

/* Some agents add their own name to the user's. */
bool private_config_is_user(git_repository *repo, const git_signature *author)
{
    AUTO_DOC struct doc *settings = settings_inside(repo);
    const char *name = doc_string(settings, "author.name", doc_string(settings, "user.name", "")),
               *address = doc_string(settings, "author.email", doc_string(settings, "user.email", ""));
    AUTO_GIT(signature) *user = NULL;
    return git_signature_now(&user, name, address) == 0 && strcasecmp(author->email, user->email) == 0 &&
           str_starts_with(author->name, user->name);
}

void private_config_write(git_repository *repo, struct private_config *out)
{
    user_file_add(&out->main, git_repository_path(repo), MIRROR_CONFIG);
    if (out->main.length) {
        user_file_add(&out->included, git_repository_path(repo), INCLUDED_CONFIG);
        user_file_add(&out->general, git_repository_path(repo), GENERAL_CONFIG);
        return;
    }
    AUTO_DOC struct doc *settings = settings_inside(repo);
    /* Without signing, since the keys stay outside; and without gc, which would go on in the background. */
    buffer_add_text(&out->main,
                    "[include]\n\tpath = " INCLUDED_CONFIG "\n"
                    "[core]\n\trepositoryformatversion = 0\n\tbare = false\n\tlogallrefupdates = true\n"
                    "[commit]\n\tgpgsign = false\n[tag]\n\tgpgsign = false\n[gc]\n\tauto = 0\n");
    buffer_add_text(&out->general, "[include]\n\tpath = /etc/gitconfig\n");
    for (const char *key = NULL; (key = doc_next_key(settings, key));) {
        const struct doc *value = doc_get(settings, key);
        struct buffer *file = is_for_main_file(key) ? &out->main : &out->included;
        if (str_starts_with(key, "user.") || str_starts_with(key, "alias.") || str_starts_with(key, "init."))
            setting_write(&out->general, key, doc_as_string(value, ""));
        if (doc_type(value) == DOC_STRING)
            setting_write(file, key, doc_as_string(value, ""));
        for (size_t i = 0; i < doc_length(value); i++)
            setting_write(file, key, doc_as_string(doc_at(value, i), ""));
    }
}

void private_config_release(struct private_config *config)
{
    buffer_release(&config->main);
    buffer_release(&config->included);
    buffer_release(&config->general);
}
