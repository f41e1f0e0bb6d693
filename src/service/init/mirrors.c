/* Finds a service's mirrors in its tools' settings. Only a URL's scheme, host, port and harmless path are
 * taken, so that no token reaches a file that is meant to be committed. */
#include "proposal.h"

#include "weir/sys.h"

#include <stdlib.h>
#include <string.h>

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"

enum { SETTINGS_MAX_BYTES = 256 * 1024, MIRRORS_MAX = 32, TOKEN_MIN_BYTES = 12, WORD_MAX_BYTES = 24 };

struct search {
    struct proposal *proposal;
    const struct preset *preset;
    bool default_seen; /* the first setting that replaces the registry is the one that its tool uses */
};

/* Some services put the token in the path: after /t/, or as a long run of letters and digits. */
static bool may_hold_a_token(const char *path)
{
    if (path[strspn(path, LETTERS DIGITS "-._/+@")] || strstr(path, "/t/"))
        return true;
    AUTO_STRINGS struct strings segments = {0};
    strings_split(&segments, path, "/");
    for (size_t i = 0; i < segments.count; i++) {
        const char *segment = segments.items[i];
        if (strlen(segment) > WORD_MAX_BYTES ||
            (strlen(segment) >= TOKEN_MIN_BYTES && strpbrk(segment, DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ")))
            return true;
    }
    return false;
}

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
    strings_set_variable(&proposal->hosts, pattern_format(&pattern, text), search->preset->name);
}

static void point_tool_at(const struct search *search, const char *origin, const char *path)
{
    const struct strings *variables = &search->preset->mirror.variables;
    AUTO_FREE char *url = str_format("%s%s", origin, path);
    if (may_hold_a_token(path) || !proposal_add_variable(search->proposal, variables->items[0], url))
        strings_addf(&search->proposal->notes,
                     "the path of the %s mirror at %s may hold a token, so %s is left unset",
                     search->preset->name, origin, variables->items[0]);
}

/* A password may hold a raw slash, and must not then pass for a host or a path. But "/@" after a host, with
 * or without its port, starts an npm scope. */
static const char *after_credentials(const char *authority)
{
    const char *host = authority, *scope = strstr(authority, "/@");
    for (const char *at = authority; (at = strchr(at, '@')); at++) {
        const char *colon = host + strcspn(host, ":/");
        bool plain_host = *colon == '/' || (*colon == ':' && colon[1 + strspn(colon + 1, DIGITS)] == '/');
        if (!scope || at != scope + 1 || !plain_host)
            host = at + 1;
    }
    return host;
}

static void add_url(struct search *search, const char *url, bool is_default)
{
    const char *scheme_end = strstr(url, "://") + 3;
    const char *host = after_credentials(scheme_end);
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

static const char *next_url(const char *text)
{
    const char *plain = strstr(text, "http://"), *secure = strstr(text, "https://");
    return plain && (!secure || plain < secure) ? plain : secure;
}

/* GOPROXY is a list, so a URL ends at a comma or a bar, but not inside its credentials. */
static void add_urls(struct search *search, const char *text, bool is_default)
{
    for (const char *at = next_url(text); at; at = next_url(at + 1)) {
        AUTO_FREE char *url = str_copy_n(at, strcspn(at, " \t\r\"'<>"));
        const char *another = next_url(url + 1);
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
