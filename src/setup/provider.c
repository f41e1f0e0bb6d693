/* Choosing the provider and its credential, by the profile's [provider.NAME] sections. The first that applies
 * decides, unless it says `more`. When none does, the profile's own gates and its login serve. */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "private.h"

/* A command's key, such as gcloud's token, may last only an hour. */
enum { KEY_REFRESH_SECONDS = 15 * 60 };

struct choosing {
    struct setup *setup;
    struct doc *view;
    struct strings served; /* the names of the providers that a session can use */
    char *key;             /* the first key that was found, described */
    char *missing;         /* the first that was looked for in vain */
    bool key_is_lent;
};

/* Conditions */

/* TEXT holds if it is set, and neither 0 nor false. TEXT==PATTERN is a shell's pattern. ! turns either round.
 */
static bool holds(const char *condition, const struct doc *view)
{
    if (*condition == '!')
        return !holds(condition + 1, view);
    const char *equals = strstr(condition, "==");
    AUTO_FREE char *left = str_copy_n(condition, equals ? (size_t)(equals - condition) : strlen(condition));
    AUTO_FREE char *text = template_expand(left, view, TEMPLATE_PLAIN),
                   *pattern = equals ? template_expand(equals + 2, view, TEMPLATE_PLAIN) : NULL;
    if (pattern)
        return fnmatch(pattern, text, 0) == 0;
    return *text && !str_equal(text, "0") && strcasecmp(text, "false") != 0 && strcasecmp(text, "no") != 0 &&
           strcasecmp(text, "off") != 0;
}

static bool applies(const struct provider_rule *rule, const struct doc *view)
{
    for (size_t i = 0; i < rule->when.count; i++) {
        AUTO_STRINGS struct strings choices = {0};
        bool any = false;
        strings_split(&choices, rule->when.items[i], " ");
        for (size_t each = 0; each < choices.count; each++)
            any |= !str_equal(choices.items[each], "or") && holds(choices.items[each], view);
        if (!any)
            return false;
    }
    return true;
}

static void expand_all(const struct strings *templates, const struct doc *view, struct strings *out)
{
    for (size_t i = 0; i < templates->count; i++)
        if (template_is_complete(templates->items[i], view))
            strings_take(out, template_expand(templates->items[i], view, TEMPLATE_PLAIN));
}

/* Keys */

static char *enclosed(const char *text, const char *opening)
{
    const char *rest = str_after(text, opening);
    return rest && str_ends_with(rest, "}") ? str_copy_n(rest, strlen(rest) - 1) : NULL;
}

/* A key of the kind value:TEXT is in the settings themselves, or they say where it is. It becomes a variable
 * of this process, and so a source like any other. */
static char *source_of_key(struct setup *setup, const char *key)
{
    const char *value = str_after(key, "value:");
    if (!value)
        return str_copy(key);
    AUTO_FREE char *variable = enclosed(value, "{env:"), *file = enclosed(value, "{file:");
    if (variable || file)
        return str_format("%s:%s", file ? "file" : "env", file ?: variable);
    AUTO_FREE char *name = str_format("WEIR_KEY_%zu", setup->gate_count);
    view_set_variable(setup, name, value);
    return str_format("env:%s", name);
}

/* The setting or variable that gave the key gets a placeholder, in a form that the agent takes there. */
static void use_key(struct setup *setup, const struct strings *keys, struct gate_spec *spec)
{
    for (size_t i = 0; i < keys->count; i++) {
        AUTO_FREE char *source = source_of_key(setup, keys->items[i]),
                       *placeholder = gate_placeholder(setup->session_id, spec->name, spec->prefix);
        AUTO_FREE char *echo = str_format("echo %s", placeholder);
        if (!secret_exists(source))
            continue;
        strings_release(&spec->sources);
        strings_add(&spec->sources, source);
        if (str_starts_with(source, "env:") && !str_starts_with(source, "env:WEIR_KEY_"))
            strings_add_once(&spec->variables, source + strlen("env:"));
        stand_ins_add(&setup->stand_ins, str_after(source, "command:"), echo);
        stand_ins_add(&setup->stand_ins,
                      str_starts_with(source, "file:") ? str_after(keys->items[i], "value:") : NULL,
                      placeholder);
        return;
    }
}

static char *credential_of(const struct gate_spec *spec)
{
    const char *source = gate_spec_source(spec), *command = source ? str_after(source, "command:") : NULL;
    if (!source)
        return str_copy("no key");
    if (command)
        return str_format("the key that `%.*s` prints", (int)strcspn(command, " "), command);
    if (str_starts_with(source, "env:WEIR_KEY_"))
        return str_copy("the key in your settings");
    if (str_starts_with(source, "login:") || str_equal(source, "aws:"))
        return str_copy(*source == 'a' ? "your AWS credentials" : "your login");
    return str_format("the key in %s", strchr(source, ':') + 1);
}

/* Gates */

static bool has_gate(const struct setup *setup, const char *name)
{
    for (size_t i = 0; i < setup->gate_count; i++)
        if (str_equal(setup->gates[i].name, name))
            return true;
    return false;
}

/* A gate that the user has defined keeps its hosts, which must then be the provider's. */
static int point_at(const struct setup *setup, struct gate_spec *spec, const char *url, struct error *err)
{
    AUTO_GATE_SPEC struct gate_spec moved = {0};
    AUTO_FREE char *what = str_format("the URL of %s's provider", setup->profile->name);
    bool is_users = config_gate(setup->config, spec->name);
    struct target target;
    if (!url || gate_spec_move(is_users ? &moved : spec, url, what, err) < 0)
        return url ? -1 : 0;
    if (!is_users || target_parse(moved.hosts.items[0], &target, err) < 0)
        return is_users ? -1 : 0;
    spec->plain = moved.plain;
    spec->host_port = moved.host_port;
    for (size_t i = 0; i < spec->hosts.count; i++) {
        struct pattern pattern;
        if (pattern_parse(spec->hosts.items[i], VERDICT_ALLOW, &pattern, err) == 0 &&
            pattern_matches(&pattern, VERDICT_ALLOW, &target))
            return 0;
    }
    return error_set(
        err, "%s is set to use %s, which is not among the hosts of your [gate.%s]; change one of the two",
        setup->profile->name, moved.hosts.items[0], spec->name);
}

/* Takes over `spec`. */
static int add_gate(struct choosing *choosing, struct gate_spec *spec, const char *url, struct error *err)
{
    struct setup *setup = choosing->setup;
    if (point_at(setup, spec, url, err) < 0)
        return -1;
    AUTO_FREE char *hosts = strings_join(&spec->hosts, " and "), *credential = credential_of(spec),
                   *placeholder = gate_placeholder(setup->session_id, spec->name, spec->prefix);
    AUTO(secret_wipe) char *secret = secret_at_hand(gate_spec_source(spec));
    stand_ins_add(&setup->stand_ins, secret, placeholder);
    for (size_t i = 0; i < spec->variables.count; i++)
        strings_set_variable(&setup->variables, spec->variables.items[i], placeholder);
    strings_addf(&setup->report.providers, "%s, with %s", hosts, credential);
    strings_add(&choosing->served, spec->name);
    *ARRAY_PUSH(setup->gates, setup->gate_count) = *spec;
    *spec = (struct gate_spec){0};
    return 0;
}

/* One use of a rule, with its templates filled in. */
struct way {
    const struct provider_rule *rule;
    const char *name;
    struct strings urls, keys, gates, allow;
    bool keys_rest; /* the login comes first */
};

static void way_release(struct way *way)
{
    strings_release(&way->urls);
    strings_release(&way->keys);
    strings_release(&way->gates);
    strings_release(&way->allow);
}

static const char *url_of(const struct way *way)
{
    return way->urls.count ? way->urls.items[0] : NULL;
}

/* Takes over `spec` if it has a key. */
static int offer_gate(struct choosing *choosing, const struct way *way, struct gate_spec *spec,
                      struct error *err)
{
    if (!config_gate(choosing->setup->config, spec->name)) {
        use_key(choosing->setup, &way->keys, spec);
        strings_add_all(&spec->variables, way->rule->variables.items);
    }
    if (!gate_spec_source(spec) && (spec->sources.count || !spec->hosts.count)) {
        const char *source = spec->sources.count ? spec->sources.items[0]
                             : way->keys.count   ? way->keys.items[0]
                                                 : "";
        choosing->missing =
            choosing->missing ?: str_copy(str_after(source, "env:") ?: str_after(source, "file:"));
        return 0;
    }
    bool is_key = spec->sources.count && (!spec->service || spec->form == SECRET_SIGNS_AWS);
    if (is_key && !choosing->key)
        choosing->key = credential_of(spec);
    if (is_key && way->keys_rest)
        return 0;
    choosing->key_is_lent |= is_key;
    if (add_gate(choosing, spec, url_of(way), err) < 0)
        return -1;
    struct gate_spec *added = &choosing->setup->gates[choosing->setup->gate_count - 1];
    if (way->allow.count && !config_gate(choosing->setup->config, added->name))
        strings_copy(&added->allow, &way->allow);
    return 0;
}

static int offer_listed_gate(struct choosing *choosing, const struct way *way, const char *name,
                             struct error *err)
{
    struct setup *setup = choosing->setup;
    AUTO_GATE_SPEC struct gate_spec spec = {0};
    if (has_gate(setup, name))
        return 0;
    if (!config_gate(setup->config, name) && (str_equal(name, GATE_GIT) || str_equal(name, GATE_NPM))) {
        *ARRAY_PUSH(setup->gates, setup->gate_count) = (struct gate_spec){str_copy(name)};
        return 0;
    }
    if (gate_spec_find(setup->config, name, &spec, err) < 0)
        return error_wrap(err, "%s", setup->profile->file);
    return offer_gate(choosing, way, &spec, err);
}

/* For a provider that weir has no gate for. The user's [gate.AGENT-PROVIDER] takes its place. */
static int offer_own_gate(struct choosing *choosing, const struct way *way, bool with_key, struct error *err)
{
    struct setup *setup = choosing->setup;
    AUTO_FREE char *name = str_format("%s-%.40s", setup->profile->name, way->name);
    for (char *at = name; *(at += strspn(at, ALPHANUMERIC "_-"));)
        *at = '-';
    str_lower(name);
    if (config_gate(setup->config, name))
        return offer_listed_gate(choosing, way, name, err);
    AUTO_GATE_SPEC struct gate_spec spec = {TAKE(name), .header = str_copy(GATE_ANY_HEADER),
                                            .refresh = KEY_REFRESH_SECONDS, .other_credentials = !with_key};
    if (!with_key)
        return add_gate(choosing, &spec, url_of(way), err);
    strings_add(&spec.allow, "* /**");
    return offer_gate(choosing, way, &spec, err);
}

/* A [gate.NAME-login] of the user's takes the place of the profile's hosts and requests. */
static int use_login(struct choosing *choosing, const struct way *way, struct error *err)
{
    struct setup *setup = choosing->setup;
    const struct profile *profile = setup->profile;
    setup->uses_login = true;
    if (login_is_inside(profile)) {
        strings_add(&setup->report.providers, "the provider of your login, whose token is inside");
        return url_of(way) ? offer_own_gate(choosing, way, false, err) : 0;
    }
    AUTO_GATE_SPEC struct gate_spec spec = {str_format("%s-login", profile->name)};
    const struct gate_config *users = config_gate(setup->config, spec.name);
    strings_addf(&spec.sources, "login:%s", profile->name);
    strings_copy(&spec.hosts, users ? &users->hosts : &profile->login.gate_hosts);
    strings_copy(&spec.allow, users ? &users->allow : &profile->login.gate_allow);
    if (!users && !spec.allow.count)
        gate_spec_add_model_requests(&spec);
    return add_gate(choosing, &spec, url_of(way), err);
}

/* Rules */

static int find_credential(struct choosing *choosing, struct way *way, struct error *err)
{
    struct setup *setup = choosing->setup;
    enum login_rank rank = login_exists(setup->profile) ? way->rule->login : LOGIN_UNUSED;
    size_t before = setup->gate_count, offered = 0;
    way->keys_rest = rank == LOGIN_BEFORE_KEY;
    for (size_t i = 0; i < way->gates.count; i++) {
        if (way->rule->each && !strings_contain(&setup->profile->gates, way->gates.items[i]))
            continue;
        offered++;
        if (offer_listed_gate(choosing, way, way->gates.items[i], err) < 0)
            return -1;
    }
    if (!offered && way->keys.count && url_of(way) && offer_own_gate(choosing, way, true, err) < 0)
        return -1;
    if (rank == LOGIN_AFTER_KEY ? !choosing->key_is_lent : rank != LOGIN_UNUSED)
        return use_login(choosing, way, err);
    return url_of(way) && setup->gate_count == before ? offer_own_gate(choosing, way, false, err) : 0;
}

/* Returns 1 if the rule applies. */
static int try_rule(struct choosing *choosing, const struct provider_rule *rule, const char *name,
                    struct error *err)
{
    struct setup *setup = choosing->setup;
    AUTO(way_release) struct way way = {rule, name};
    AUTO_STRINGS struct strings settings = {0};
    doc_set_string(choosing->view, "name", name);
    if (!applies(rule, choosing->view))
        return 0;
    AUTO_FREE char *refusal =
        rule->refuse ? template_expand(rule->refuse, choosing->view, TEMPLATE_PLAIN) : NULL;
    if (refusal)
        return error_set(
            err,
            "%s is set to use %s. No other provider is put in its place; change that, or use --agent none",
            setup->profile->name, refusal);
    expand_all(&rule->url, choosing->view, &way.urls);
    expand_all(&rule->key, choosing->view, &way.keys);
    expand_all(&rule->gates, choosing->view, &way.gates);
    expand_all(&rule->allow, choosing->view, &way.allow);
    expand_all(&rule->settings, choosing->view, &settings);
    AUTO_FREE char *variable = url_of(&way) ? enclosed(url_of(&way), "{env:") : NULL;
    if (variable && getenv(variable)) {
        str_replace(&way.urls.items[0], getenv(variable));
        strings_set_variable(&settings, variable, getenv(variable));
    }
    strings_apply_variables(&setup->variables, settings.items, settings.count);
    strings_add_all(&setup->dropped, rule->drop.items);
    strings_add(&choosing->served, name);
    size_t before = setup->gate_count;
    if (find_credential(choosing, &way, err) < 0)
        return -1;
    AUTO_FREE char *cause = rule->when.count ? enclosed(rule->when.items[0], "${") : NULL;
    for (size_t i = before; cause && i < setup->gate_count; i++) {
        AUTO_FREE char *remedy = setup->gates[i].remedy;
        setup->gates[i].remedy =
            remedy ? str_format("%s; %s needs it because of %s", remedy, setup->profile->name, cause) : NULL;
    }
    return 1;
}

/* Returns 1 if nothing more is to be tried. */
static int try_section(struct choosing *choosing, const struct provider_rule *rule, struct error *err)
{
    AUTO_DOC struct doc *members =
        rule->each ? doc_copy(dotted_get(doc_get(choosing->view, "settings"), rule->each)) : NULL;
    int applied = rule->each ? 0 : try_rule(choosing, rule, rule->name, err);
    for (const char *name = NULL; applied >= 0 && (name = doc_next_key(members, name));) {
        doc_set(choosing->view, "each", doc_copy(doc_get(members, name)));
        int result = try_rule(choosing, rule, name, err);
        applied = result ?: applied;
    }
    return applied < 0 ? -1 : applied && !rule->more;
}

/* An agent that knows many providers takes any that it has a key for, when the chosen one has none. */
static int check_chosen(const struct choosing *choosing, struct error *err)
{
    const struct profile *profile = choosing->setup->profile;
    AUTO_FREE char *chosen = template_expand(profile->provider.chosen ?: "", choosing->view, TEMPLATE_PLAIN);
    *strchrnul(chosen, '/') = '\0';
    if (!*chosen || choosing->setup->uses_login || strings_contain(&choosing->served, chosen))
        return 0;
    return error_set(err,
                     "%s is set to use the provider '%s', which has no credential here, and would take "
                     "another in its place; run `weir login %s`, or give it a key and a URL in the settings",
                     profile->name, chosen, profile->name);
}

static char *notice_of(const struct choosing *choosing)
{
    const struct setup *setup = choosing->setup;
    const char *name = setup->profile->name;
    if (choosing->key && setup->uses_login)
        return str_format("%s uses your login%s %s", name, choosing->key_is_lent ? " and" : ", not",
                          choosing->key);
    if (choosing->key && login_exists(setup->profile))
        return str_format("%s uses %s, not your login", name, choosing->key);
    if (setup->report.providers.count || !choosing->missing)
        return NULL;
    if (setup->profile->login.command.count)
        return str_format("%s has no credential here: run `weir login %s`, or set %s", name, name,
                          choosing->missing);
    return str_format("%s has no credential here: set %s", name, choosing->missing);
}

static int choose(struct choosing *choosing, struct error *err)
{
    struct setup *setup = choosing->setup;
    const struct profile *profile = setup->profile;
    const struct provider_rule usual = {.gates = profile->gates, .login = LOGIN_AFTER_KEY};
    int result = 0;
    for (size_t i = 0; result == 0 && i < profile->provider.rule_count; i++)
        result = try_section(choosing, &profile->provider.rules[i], err);
    if (result < 0 || (result == 0 && try_rule(choosing, &usual, "usual", err) < 0))
        return -1;
    setup->notice = notice_of(choosing);
    return check_chosen(choosing, err) < 0 ? -1 : view_pass_variables(setup, err);
}

int setup_choose_provider(struct setup *setup, const struct strings *words, struct error *err)
{
    struct choosing choosing = {setup, view_load(setup, words, err)};
    int result = choosing.view ? choose(&choosing, err) : -1;
    doc_free(choosing.view);
    strings_release(&choosing.served);
    free(choosing.key);
    free(choosing.missing);
    return result;
}
