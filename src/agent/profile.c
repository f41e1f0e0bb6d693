#include "weir/agent.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "weir/config/ini.h"
#include "weir/sys.h"

/* For LIST and the kinds after it, the member is a struct strings. */
enum kind {
    TEXT,
    PATH,
    PORT,
    FLAG,
    RANK,
    LIST,
    INNER_PATHS,
    PATHS,
    HOSTS,
    REQUESTS,
    VARIABLES,
    WORDS,
    SIGNS
};

static const struct key {
    const char *name;
    enum kind kind;
    size_t offset;
} keys[] = {
#define KEY(name, kind, member)                      \
    {                                                \
        name, kind, offsetof(struct profile, member) \
    }
    KEY("agent.gates", LIST, gates),
    KEY("agent.env", VARIABLES, variables),
    KEY("agent.settings", PATHS, settings),
    KEY("agent.conversations", PATHS, conversations),
    KEY("agent.instructions", PATH, instructions),
    KEY("agent.nested_namespaces", FLAG, nested_namespaces),
    KEY("agent.task", WORDS, task),
    KEY("agent.mcp_file", PATH, mcp_file),
    KEY("agent.moved", VARIABLES, moved),
    KEY("agent.named", LIST, named),
    KEY("agent.pass", LIST, passed),
    KEY("agent.memory_key", TEXT, memory_key),
    KEY("agent.local", INNER_PATHS, local),
    KEY("agent.parents", INNER_PATHS, parents),
    KEY("agent.follow", LIST, followed),
    KEY("agent.memory", PATH, memory),
    KEY("agent.acp", WORDS, acp),
    KEY("provider.settings", LIST, provider.settings),
    KEY("provider.env", TEXT, provider.variables),
    KEY("provider.dotenv", PATHS, provider.dotenv),
    KEY("provider.project", INNER_PATHS, provider.project),
    KEY("provider.flags", LIST, provider.flags),
    KEY("provider.reads", LIST, provider.reads),
    KEY("provider.ignored", LIST, provider.ignored),
    KEY("provider.chosen", TEXT, provider.chosen),
    KEY("resume.drop", LIST, resume.drop),
    KEY("resume.earlier", LIST, resume.earlier),
    KEY("activity.blocked", SIGNS, activity.blocked),
    KEY("activity.working", SIGNS, activity.working),
    KEY("resume.arguments", WORDS, resume.arguments),
    KEY("resume.keep", LIST, resume.keep),
    KEY("resume.history", PATH, resume.history),
    KEY("resume.id", TEXT, resume.id_key),
    KEY("login.command", WORDS, login.command),
    KEY("login.env", VARIABLES, login.variables),
    KEY("login.hosts", HOSTS, login.hosts),
    KEY("login.file", PATH, login.file),
    KEY("login.callback", PORT, login.callback),
    KEY("login.gate_hosts", HOSTS, login.gate_hosts),
    KEY("login.gate_allow", REQUESTS, login.gate_allow),
    KEY("login.allow", REQUESTS, login.gate_allow),
    KEY("login.renew", WORDS, login.renew),
    KEY("login.access", TEXT, login.access),
    KEY("login.refresh", TEXT, login.refresh),
    KEY("login.expires", TEXT, login.expires),
    KEY("login.token_url", TEXT, login.token_url),
    KEY("login.client_id", TEXT, login.client_id),
#undef KEY
};

static const struct key rule_keys[] = {
    {"when", LIST, offsetof(struct provider_rule, when)},
    {"each", TEXT, offsetof(struct provider_rule, each)},
    {"refuse", TEXT, offsetof(struct provider_rule, refuse)},
    {"url", LIST, offsetof(struct provider_rule, url)},
    {"key", LIST, offsetof(struct provider_rule, key)},
    {"gates", LIST, offsetof(struct provider_rule, gates)},
    {"allow", LIST, offsetof(struct provider_rule, allow)},
    {"env", LIST, offsetof(struct provider_rule, variables)},
    {"set", VARIABLES, offsetof(struct provider_rule, settings)},
    {"drop", LIST, offsetof(struct provider_rule, drop)},
    {"login", RANK, offsetof(struct provider_rule, login)},
    {"more", FLAG, offsetof(struct provider_rule, more)},
};

/* `owner` is the profile, or for one of rule_keys a rule. */
static void *field_of(void *owner, const struct key *key)
{
    return (char *)owner + key->offset;
}

static bool is_plain_home_path(const char *path)
{
    AUTO_FREE char *closed = str_format("%s/", path);
    return str_starts_with(path, "~/") && !strstr(closed, "/../") && !strstr(closed, "/./") &&
           !strstr(closed, "//");
}

static int check_item(enum kind kind, const char *item, struct error *err)
{
    struct pattern pattern;
    int64_t port;
    if (kind == HOSTS)
        return pattern_parse(item, VERDICT_ALLOW, &pattern, err);
    AUTO_FREE char *request = kind == REQUESTS ? request_pattern_parse(item, err) : NULL;
    if (kind == REQUESTS && !request)
        return -1;
    if (kind == PORT && !number_parse(item, 1, UINT16_MAX, &port))
        return error_set(err, "'%s' is not a port", item);
    if (kind == SIGNS && !*(str_after(item, "title:") ?: str_after(item, "screen:") ?: ""))
        return error_set(err, "'%s' is neither title:TEXT nor screen:TEXT", item);
    if (kind == VARIABLES && (item[0] == '=' || !strchr(item, '=')))
        return error_set(err, "'%s' is not NAME=VALUE", item);
    AUTO_FREE char *in_home = str_format("~/%s", item);
    if (kind == INNER_PATHS && !is_plain_home_path(in_home))
        return error_set(err, "'%s' is not a plain relative path", item);
    if ((kind == PATH || kind == PATHS) && !is_plain_home_path(item))
        return error_set(err, "'%s' is not a plain path below the home, such as ~/.agent", item);
    return 0;
}

static int read_rank(const char *value, enum login_rank *out, struct error *err)
{
    static const char *const words[] = {"no", "last", "first", "also", NULL};
    for (*out = 0; words[*out]; ++*out)
        if (str_equal(words[*out], value))
            return 0;
    return ini_unknown("value", value, words, err);
}

static int set_field(void *owner, const struct key *key, const char *value, struct error *err)
{
    if (key->kind == RANK)
        return read_rank(value, field_of(owner, key), err);
    if (key->kind == FLAG)
        return ini_bool(value, field_of(owner, key), err);

    AUTO_STRINGS struct strings items = {0};
    if (key->kind == WORDS)
        strings_split(&items, value, " \t");
    else if (key->kind >= LIST)
        ini_split(value, &items);
    else
        strings_add(&items, value);

    for (size_t i = 0; i < items.count; i++) {
        const char *item = items.items[i];
        if (check_item(key->kind, item, err) < 0)
            return -1;
        if (key->kind == PATH || key->kind == PATHS)
            item = str_after(item, "~/");
        if (key->kind >= LIST)
            strings_add(field_of(owner, key), item);
        else
            str_replace(field_of(owner, key), item);
    }
    return 0;
}

static int add_host(struct profile *profile, const struct ini_entry *entry, struct error *err)
{
    struct rule rule;
    bool quiet = str_equal(entry->value, "quiet");
    if (rule_parse(entry->key, quiet ? "deny" : entry->value, &rule, err) < 0)
        return -1;
    rule.origin = ORIGIN_PROFILE;
    rule.file = profile->file;
    rule.line = entry->line;
    rule.via = profile->name;
    rule.quiet = quiet;
    policy_add(profile->hosts, &rule);
    rule_clear(&rule);
    return 0;
}

static int set_rule_key(struct profile *profile, const char *name, const struct ini_entry *entry,
                        struct error *err)
{
    const size_t *count = &profile->provider.rule_count;
    if (!*count || !str_equal(profile->provider.rules[*count - 1].name, name))
        *ARRAY_PUSH(profile->provider.rules, profile->provider.rule_count) =
            (struct provider_rule){str_copy(name)};
    const char *names[ARRAY_LENGTH(rule_keys) + 1] = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(rule_keys); i++) {
        if (str_equal(rule_keys[i].name, entry->key))
            return set_field(&profile->provider.rules[*count - 1], &rule_keys[i], entry->value, err);
        names[i] = rule_keys[i].name;
    }
    return ini_unknown("key", entry->key, names, err);
}

static int read_entry(struct profile *profile, const struct ini_entry *entry, struct error *err)
{
    if (str_equal(entry->section, "hosts"))
        return add_host(profile, entry, err);
    if (str_starts_with(entry->section, "provider."))
        return set_rule_key(profile, entry->section + strlen("provider."), entry, err);

    AUTO_FREE char *name = str_format("%s.%s", entry->section, entry->key);
    const char *names[ARRAY_LENGTH(keys) + 1] = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++) {
        if (str_equal(keys[i].name, name))
            return set_field(profile, &keys[i], entry->value, err);
        names[i] = keys[i].name;
    }
    return ini_unknown("key", name, names, err);
}

/* Each of these is a mount of its own. */
static int check_shared_folders(const struct profile *profile, struct error *err)
{
    const struct strings *shared = &profile->conversations;
    AUTO_STRINGS struct strings mounted = {0};
    strings_add_all(&mounted, shared->items);
    STRINGS_ADD(&mounted, profile->login.file ?: "", profile->resume.history ?: "");
    for (size_t i = 0; i < shared->count; i++)
        for (size_t n = 0; n < mounted.count; n++)
            if (n != i && path_below(mounted.items[n], shared->items[i]))
                return error_set(err, "~/%s may not lie in the conversations folder ~/%s", mounted.items[n],
                                 shared->items[i]);
    return 0;
}

static int check_whole(const struct profile *profile, struct error *err)
{
    if (check_shared_folders(profile, err) < 0)
        return -1;
    if (!profile->resume.history != !profile->resume.id_key)
        return error_set(err, "[resume] needs both history and id, or neither");
    if (profile->login.command.count && !(profile->login.file && strchr(profile->login.file, '/')))
        return error_set(err, "[login] needs a file, in a folder below the home");

    bool at_endpoint = profile->login.token_url || profile->login.client_id;
    if (at_endpoint && (!profile->login.token_url || !profile->login.client_id || !profile->login.refresh))
        return error_set(err, "[login] needs all of token_url, client_id and refresh, or else renew");
    if (at_endpoint && !str_starts_with(profile->login.token_url, "https://"))
        return error_set(err, "[login] token_url must start with https://");
    if ((login_can_renew(profile) || profile->login.gate_hosts.count) &&
        !(profile->login.file && profile->login.access))
        return error_set(err, "[login] needs file and access, to renew or hold a token");
    return 0;
}

static int read_profile(struct profile *profile, struct error *err)
{
    AUTO_INI struct ini ini = {0};
    if (ini_load(profile->file, &ini, err) < 0)
        return -1;
    for (size_t i = 0; i < ini.count; i++)
        if (read_entry(profile, &ini.entries[i], err) < 0)
            return error_wrap(err, "%s:%u", profile->file, ini.entries[i].line);
    return check_whole(profile, err) < 0 ? error_wrap(err, "%s", profile->file) : 0;
}

/* The user's first. */
static void profile_folders(struct strings *out)
{
    AUTO_FREE char *config = path_config();
    strings_take(out, path_join(config, "agents"));
    strings_take(out, data_path("config/agents"));
}

void profile_names(struct strings *out)
{
    AUTO_STRINGS struct strings folders = {0}, files = {0};
    profile_folders(&folders);
    for (size_t i = 0; i < folders.count; i++)
        dir_list(AT_FDCWD, folders.items[i], &files, &(struct error){0});
    for (size_t i = 0; i < files.count; i++) {
        if (str_ends_with(files.items[i], ".ini")) {
            *strrchr(files.items[i], '.') = '\0';
            strings_add_once(out, files.items[i]);
        }
    }
}

static int no_such_profile(const char *name, const struct strings *folders, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    profile_names(&names);
    AUTO_FREE char *known = strings_join(&names, ", ");
    return error_coded(err, ENOENT,
                       "there is no agent profile named '%s'; choose one of %s, or add one in %s", name,
                       known, folders->items[0]);
}

int profile_load_file(const char *name, const char *file, struct profile *out, struct error *err)
{
    *out = (struct profile){.name = str_copy(name), .file = str_copy(file), .hosts = policy_new()};
    if (read_profile(out, err) == 0)
        return 0;
    profile_release(out);
    return -1;
}

int profile_load(const char *name, struct profile *out, struct error *err)
{
    AUTO_STRINGS struct strings folders = {0};
    profile_folders(&folders);

    *out = (struct profile){0};
    for (size_t i = 0; i < folders.count && name[0] != '.' && !strchr(name, '/'); i++) {
        AUTO_FREE char *file = str_format("%s/%s.ini", folders.items[i], name);
        if (!path_exists(AT_FDCWD, file))
            continue;
        *out = (struct profile){.name = str_copy(name), .file = TAKE(file), .hosts = policy_new()};
        /* A profile that the user has copied and changed still finds weir's templates. */
        out->folder = path_join(folders.items[i], name);
        if (!path_is_dir(AT_FDCWD, out->folder)) {
            free(out->folder);
            out->folder = path_join(folders.items[folders.count - 1], name);
        }
        if (read_profile(out, err) == 0)
            return 0;
        profile_release(out);
        err->code = EINVAL;
        return -1;
    }
    return no_such_profile(name, &folders, err);
}

static void release_fields(void *owner, const struct key *table, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (table[i].kind >= LIST)
            strings_release(field_of(owner, &table[i]));
        else if (table[i].kind < FLAG)
            str_replace(field_of(owner, &table[i]), NULL);
    }
}

void profile_release(struct profile *profile)
{
    release_fields(profile, keys, ARRAY_LENGTH(keys));
    for (size_t i = 0; i < profile->provider.rule_count; i++) {
        release_fields(&profile->provider.rules[i], rule_keys, ARRAY_LENGTH(rule_keys));
        free(profile->provider.rules[i].name);
    }
    free(profile->provider.rules);
    if (profile->hosts)
        policy_free(profile->hosts);
    free(profile->name);
    free(profile->file);
    free(profile->folder);
    *profile = (struct profile){0};
}
