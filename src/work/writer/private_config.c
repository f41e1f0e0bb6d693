#include "private_config.h"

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

static void add_quoted(struct buffer *out, const char *text, size_t length)
{
    buffer_add_char(out, '"');
    for (size_t i = 0; i < length; i++) {
        if (strchr("\"\\\n", text[i]))
            buffer_add_char(out, '\\');
        buffer_add_char(out, text[i] == '\n' ? 'n' : text[i]);
    }
    buffer_add_char(out, '"');
}

static void add_setting(struct buffer *out, const char *key, const char *value)
{
    const char *first = strchr(key, '.');
    const char *last = strrchr(key, '.');
    buffer_addf(out, "[%.*s", (int)(first - key), key);
    if (first != last) {
        buffer_add_char(out, ' ');
        add_quoted(out, first + 1, last - first - 1);
    }
    buffer_addf(out, "]\n\t%s = ", last + 1);
    add_quoted(out, value, strlen(value));
    buffer_add_char(out, '\n');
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
        if (is_list)
            doc_append(doc_child_array(settings, entry->name), doc_of_string(value));
        else
            doc_set_string(settings, entry->name, safe ? safe : value);
    }
    return 0;
}

void private_config_write(git_repository *repo, struct buffer *out)
{
    const char *login = getenv("USER") ? getenv("USER") : "user";
    AUTO_FREE char *address = str_format("%s@localhost", login);
    AUTO_DOC struct doc *settings = doc_object();
    AUTO_GIT(config) *config = NULL;
    doc_set_string(settings, "user.name", login);
    doc_set_string(settings, "user.email", getenv("EMAIL") ? getenv("EMAIL") : address);
    if (git_repository_config(&config, repo) == 0)
        git_config_foreach(config, take_setting, settings);
    if (getenv("GIT_AUTHOR_NAME"))
        doc_set_string(settings, "user.name", getenv("GIT_AUTHOR_NAME"));
    if (getenv("GIT_AUTHOR_EMAIL"))
        doc_set_string(settings, "user.email", getenv("GIT_AUTHOR_EMAIL"));

    /* Without signing, since the keys stay outside; and without gc, which would go on in the background. */
    buffer_add_text(out, "[core]\n\trepositoryformatversion = 0\n\tbare = false\n\tlogallrefupdates = true\n"
                         "[commit]\n\tgpgsign = false\n[tag]\n\tgpgsign = false\n[gc]\n\tauto = 0\n");
    for (const char *key = NULL; (key = doc_next_key(settings, key));) {
        const struct doc *value = doc_get(settings, key);
        if (doc_type(value) == DOC_STRING)
            add_setting(out, key, doc_as_string(value, ""));
        for (size_t i = 0; i < doc_length(value); i++)
            add_setting(out, key, doc_as_string(doc_at(value, i), ""));
    }
}
