/* Finds a service's mirrors in its tools' settings. Only a URL's scheme, host, port and harmless path are
 * taken, so that no token reaches a file that is meant to be committed. */
#include "proposal.h"

#include "weir/parse/url_secrets.h"
#include "weir/sys.h"

#include <stdlib.h>
#include <string.h>

enum { SETTINGS_MAX_BYTES = 256 * 1024, LOCKFILE_MAX_BYTES = 64 << 20, MIRRORS_MAX = 32 };

struct search {
    struct proposal *proposal;
    const struct preset *preset;
    bool default_seen; /* the first setting that replaces the registry is the one that its tool uses */
};

static void add_host(const struct search *search, const struct target *target)
{
    struct proposal *proposal = search->proposal;
    struct address address;
    if (str_equal(target->host.text, "localhost") ||
        (host_is_address(&target->host, &address) && address_classify(&address) == ADDRESS_LOOPBACK)) {
        AUTO_FREE char *port = str_format("%u", target->port);
        strings_add_once(&proposal->host_ports, port);
        return;
    }
    struct pattern pattern;
    char text[PATTERN_TEXT_SIZE];
    pattern_from_target(target, &pattern);
    if (target->port == 80 || target->port == 443)
        pattern.ports = PORTS_UNSTATED;
    AUTO_FREE char *reason =
        search->preset ? str_format("%s mirror", search->preset->name) : str_copy("a git source");
    strings_set_variable(&proposal->hosts, pattern_format(&pattern, text), reason);
}

static void point_tool_at(const struct search *search, const char *origin, const char *path)
{
    const struct strings *variables = &search->preset->mirror.variables;
    AUTO_FREE char *url = str_format("%s%s", origin, path);
    if (url_path_may_hold_token(path) || !proposal_add_variable(search->proposal, variables->items[0], url))
        strings_addf(&search->proposal->notes,
                     "the path of the %s mirror at %s may hold a token, so %s is left unset",
                     search->preset->name, origin, variables->items[0]);
}

static void add_url(struct search *search, const char *url, bool is_default)
{
    const char *scheme_end = strstr(url, "://") + 3;
    const char *host = url_after_credentials(scheme_end);
    size_t length = strcspn(host, "/?#,|");
    AUTO_FREE char *origin = str_format("%.*s%.*s", (int)(scheme_end - url), url, (int)length, host);
    AUTO_FREE char *path = str_copy_n(host + length, strcspn(host + length, "?#,|"));

    struct target target;
    struct error ignored;
    if (target_parse(origin, &target, &ignored) < 0 || search->proposal->hosts.count == MIRRORS_MAX)
        return;
    bool official =
        policy_decide(search->preset->policy, &(struct query){.target = target}).verdict == VERDICT_ALLOW;
    if (!official)
        add_host(search, &target);
    if (!official && is_default && !search->default_seen)
        point_tool_at(search, origin, path);
    search->default_seen |= is_default;
}

/* GOPROXY is a list, so a URL ends at a comma or a bar, but not inside its credentials. */
static void add_urls(struct search *search, const char *text, bool is_default)
{
    for (const char *at = url_find(text); at; at = url_find(at + 1)) {
        AUTO_FREE char *url = str_copy_n(at, strcspn(at, " \t\r\"'<>"));
        const char *another = url_find(url + 1);
        if (another)
            url[another - url] = '\0';
        add_url(search, url, is_default);
    }
}

static void search_line(struct search *search, const char *line)
{
    const struct preset_mirror *mirror = &search->preset->mirror;
    bool relevant = false;
    for (size_t i = 0; i < mirror->words.count; i++)
        relevant |= strcasestr(line, mirror->words.items[i]) != NULL;
    if (!relevant || strchr(";#", line[0]))
        return;
    const char *rest = mirror->key && mirror->variables.count ? str_after(line, mirror->key) : NULL;
    add_urls(search, line, rest && strchr(" \t=:", *rest));
}

static void search_file(struct search *search, const char *root, const char *name)
{
    AUTO_FREE char *home = path_home();
    AUTO_FREE char *path = name[0] == '/'   ? str_copy(name)
                           : name[0] == '~' ? path_join(home, name + 2)
                                            : path_join(root, name);
    AUTO_BUFFER struct buffer text = {0};
    struct error ignored;
    if (file_read(AT_FDCWD, path, SETTINGS_MAX_BYTES, &text, &ignored) < 0 || !text.data)
        return;
    for (char *end, *comment = text.data;
         (comment = strstr(comment, "<!--")) && (end = strstr(comment, "-->"));)
        memset(comment, ' ', (size_t)(end - comment));

    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, text.data, "\n");
    for (size_t i = 0; i < lines.count; i++)
        search_line(search, str_trim(lines.items[i]));
}

void proposal_add_mirrors(struct proposal *proposal, const char *root, const struct preset *preset)
{
    struct search search = {proposal, preset};
    size_t hosts = proposal->hosts.count;
    for (size_t i = 0; i < preset->mirror.variables.count; i++) {
        const char *value = getenv(preset->mirror.variables.items[i]);
        if (value)
            add_urls(&search, value, true);
    }
    for (size_t i = 0; i < preset->mirror.files.count; i++)
        search_file(&search, root, preset->mirror.files.items[i]);
    if (proposal->hosts.count > hosts && preset->mirror.variables.count == 0)
        strings_addf(&proposal->notes,
                     "the %s mirror is allowed, but no variable can point the tools inside at it; "
                     "name it in the project's own settings",
                     preset->name);
}

/* npm fetches GitHub's repositories as archives, from another host. */
static void add_git_source(struct proposal *proposal, const char *url)
{
    const char *host = url_after_credentials(strstr(url, "://") + strlen("://"));
    AUTO_FREE char *name = str_copy_n(host, strcspn(host, url_find(url) == url ? "/?#" : "/?#:"));
    AUTO_FREE char *origin = str_format("%s://%s", str_starts_with(url, "http:") ? "http" : "https", name);
    struct target target;
    if (target_parse(origin, &target, &(struct error){0}) < 0 || proposal->hosts.count == MIRRORS_MAX)
        return;
    add_host(&(struct search){proposal}, &target);
    if (str_equal(name, "github.com"))
        strings_set_variable(&proposal->hosts, "codeload.github.com", "a git source");
}

void proposal_add_git_sources(struct proposal *proposal, const char *path)
{
    /* What comes before such a URL for npm, Cargo and pip; uv and Poetry; Bundler; Mix. */
    static const char *const marks[] = {"git+", "git = \"", "\"git\"\nurl = \"",
                                        "GIT\n  remote: ", ":git, \""};
    AUTO_BUFFER struct buffer text = {0};
    file_read(AT_FDCWD, path, LOCKFILE_MAX_BYTES, &text, &(struct error){0});
    for (size_t i = 0; i < ARRAY_LENGTH(marks); i++) {
        for (const char *at = buffer_text(&text); (at = strstr(at, marks[i]));) {
            at += strlen(marks[i]);
            AUTO_FREE char *url = str_copy_n(at, strcspn(at, " \t\r\n\"'"));
            if (url_find(url) == url || str_starts_with(url, "ssh://"))
                add_git_source(proposal, url);
        }
    }
}
