/* Which facts count. The user's file may say anything. The repository's restricts at once, and widens only
 * where its trusted copy agrees. The administrator's only restricts, and comes last. */
#include "layer.h"

#include <stdlib.h>
#include <string.h>

enum { NOTICES_LISTED = 8 };

struct facts {
    const struct fact **items;
    size_t count;
};

struct merge {
    struct config *config;
    const struct layer *layers;
    const struct fact **chosen; /* for each key that has one value */
    struct facts added;         /* list items, and all of the gates */
    struct facts limits;        /* request rules that still limit their host, but allow nothing */
    size_t ignored;
};

static void facts_add(struct facts *facts, const struct fact *fact)
{
    *ARRAY_PUSH(facts->items, facts->count) = fact;
}

static void settings_add(struct settings *settings, const struct fact *fact)
{
    *ARRAY_PUSH(settings->items, settings->count) = fact->setting;
}

static const struct fact **chosen_for(const struct merge *merge, const struct fact *fact)
{
    return &merge->chosen[fact->key - config_keys];
}

static void count(struct merge *merge, const struct fact *fact)
{
    if (key_is_list(fact->key) || key_has_named_sections(fact->key))
        facts_add(&merge->added, fact);
    else
        *chosen_for(merge, fact) = fact;
}

static bool restricts(const struct fact *fact)
{
    return fact->key->effect == EFFECT_RESTRICTS ||
           (fact->key->type == &type_host && str_equal(fact->value.text, "deny"));
}

static bool is_command(const struct fact *fact)
{
    return fact->key->type == &type_programs;
}

static uint64_t number_so_far(const struct merge *merge, const struct fact *fact)
{
    const struct fact *chosen = *chosen_for(merge, fact);
    return chosen ? chosen->value.number : 0;
}

static bool is_looser(const struct merge *merge, const struct fact *fact)
{
    return key_is_stricter(fact->key, number_so_far(merge, fact), fact->value.number);
}

/* Of two required runtimes, the stronger one holds. */
static bool requires_runtime(const struct config *config, const struct fact *fact)
{
    return key_is(fact->key, "session", "runtime") && fact->value.number != RUNTIME_BUBBLEWRAP &&
           fact->value.number >= config_required_runtime(config);
}

/* Counts a value that is no looser than the one so far. Returns whether that made anything stricter. */
static bool tighten(struct merge *merge, const struct fact *fact)
{
    struct config *config = merge->config;
    bool stricter = key_is_stricter(fact->key, fact->value.number, number_so_far(merge, fact));
    if (stricter || (fact->setting.origin == ORIGIN_ADMIN && !is_looser(merge, fact)))
        count(merge, fact);

    const struct setting **lock = NULL;
    if (key_is(fact->key, "session", "mode") && fact->value.number == MODE_SANDBOXED)
        lock = &config->forbids_trusted;
    else if (requires_runtime(config, fact))
        lock = &config->requires_runtime;
    else if (key_is(fact->key, "session", "nested_namespaces") && !fact->value.number)
        lock = &config->forbids_nested;
    if (lock) {
        *lock = &fact->setting;
        if (!is_looser(merge, fact))
            count(merge, fact);
    }
    /* A required runtime also forbids trusted mode. If the file forbids that mode outright too, the error
     * quotes that line. */
    if (lock == &config->requires_runtime &&
        (!config->forbids_trusted || config->forbids_trusted->origin != fact->setting.origin))
        config->forbids_trusted = &fact->setting;
    return stricter || lock;
}

static void notice(struct merge *merge, const struct setting *setting, const char *value, const char *reason)
{
    AUTO_FREE char *text =
        str_equal(setting->key, "worktreeinclude")
            ? str_format(CONFIG_INCLUDE_FILE ": %.200s %s", value ?: "", reason)
            : str_format("%s:%u: [%s] %s%s%.200s %s", setting->file, setting->line, setting->section,
                         setting->key, value ? " = " : "", value ? value : "", reason);
    AUTO_FREE char *safe = text_escape(text);
    strings_add_once(&merge->config->notices, safe);
}

static void ignore(struct merge *merge, const struct fact *fact, const char *reason)
{
    const char *value = fact->key->effect == EFFECT_NONE ? NULL : fact->value.text;
    if (merge->ignored++ < NOTICES_LISTED)
        notice(merge, &fact->setting, value, reason);
}

static bool asks_for_trusted_mode(const struct fact *fact)
{
    return key_is(fact->key, "session", "mode") && fact->value.number == MODE_TRUSTED;
}

static void merge_project(struct merge *merge, const struct fact *fact)
{
    const struct config_sources *sources = merge->config->sources;
    bool trusted =
        sources->all_trusted || (!sources->copy_is_foreign && layer_has(&merge->layers[LAYER_COPY], fact));
    if (asks_for_trusted_mode(fact)) {
        ignore(merge, fact, "is ignored: a repository cannot choose trusted mode; `weir mode trusted` does");
    } else if (fact->key->effect == EFFECT_NONE) {
        ignore(merge, fact, "is ignored: only your own config.ini may set it");
    } else if (fact->key->effect == EFFECT_DEPENDS && !is_looser(merge, fact)) {
        tighten(merge, fact);
    } else if (trusted || restricts(fact)) {
        count(merge, fact);
    } else {
        settings_add(&merge->config->untrusted, fact);
        /* What a list of requests rules out counts at once. */
        if (fact_is_request(fact))
            facts_add(&merge->limits, fact);
    }
}

/* A list of requests or of commands allows its items, and also rules out all others. That part stays. */
static void merge_copy(struct merge *merge, const struct fact *fact)
{
    const struct layer *project = &merge->layers[LAYER_PROJECT];
    if (layer_has(project, fact))
        return;

    bool lifted = false;
    if (restricts(fact)) {
        count(merge, fact);
        lifted = true;
    } else if (fact->key->effect == EFFECT_DEPENDS) {
        lifted = tighten(merge, fact);
    } else if (fact_is_request(fact)) {
        facts_add(&merge->limits, fact);
        lifted = !layer_has_key(project, fact);
    } else if (is_command(fact)) {
        merge->config->commands.restricted = true;
        lifted = !layer_has_key(project, fact);
    }
    if (lifted)
        settings_add(&merge->config->lifted, fact);
}

/* Under a lent policy, this machine's user says only what the machine has. */
static void merge_user(struct merge *merge, const struct fact *fact)
{
    if (!merge->layers[LAYER_LENT].path || str_equal(fact->key->section, "microvm") ||
        key_is(fact->key, "files", "read") || key_is(fact->key, "session", "devices"))
        count(merge, fact);
}

/* The other machine has decided that it counts. What it requires stays required. */
static void merge_lent(struct merge *merge, const struct fact *fact)
{
    if (fact->only_limits) {
        facts_add(&merge->limits, fact);
        return;
    }
    count(merge, fact);
    if (fact->setting.origin != ORIGIN_USER && fact->key->order != ORDER_NONE)
        tighten(merge, fact);
}

/* The administrator's commands are a ceiling on the others' lists, or the list itself when there is none. */
static void merge_admin_commands(struct merge *merge)
{
    const struct layer *admin = &merge->layers[LAYER_ADMIN];
    bool listed = merge->config->commands.restricted;
    size_t kept = 0;
    for (size_t i = 0; i < merge->added.count; i++) {
        const struct fact *fact = merge->added.items[i];
        listed |= is_command(fact);
        if (!is_command(fact) || !layer_has_key(admin, fact) || layer_has(admin, fact))
            merge->added.items[kept++] = fact;
    }
    merge->added.count = kept;

    for (size_t i = 0; !listed && i < admin->count; i++) {
        if (is_command(&admin->facts[i])) {
            count(merge, &admin->facts[i]);
            merge->config->commands.restricted = true;
        }
    }
    merge->config->commands.restricted |= listed;
}

static void merge_admin(struct merge *merge, const struct fact *fact)
{
    if (restricts(fact) || fact_is_request(fact))
        count(merge, fact);
    else if (fact->key->order != ORDER_NONE)
        tighten(merge, fact);
    else if (!is_command(fact))
        ignore(merge, fact, "is ignored: the administrator's file can only restrict");
}

static void add_trust_notices(struct merge *merge)
{
    struct config *config = merge->config;
    strings_add_all(&config->ignored, config->notices.items);
    for (size_t i = 0; i < config->untrusted.count && i < NOTICES_LISTED; i++)
        notice(merge, &config->untrusted.items[i], config->untrusted.items[i].value,
               "does not count until you run `weir trust`");
    if (config->untrusted.count > NOTICES_LISTED)
        strings_addf(&config->notices, "%zu more allowances in " CONFIG_PROJECT_FILE " wait for `weir trust`",
                     config->untrusted.count - NOTICES_LISTED);
    if (config->lifted.count)
        strings_add(&config->notices, CONFIG_PROJECT_FILE
                    " has dropped restrictions, which stay in force until you run `weir trust`");
}

static void apply_hosts(struct config *config, const struct facts *facts, bool grant)
{
    for (size_t first = 0, end; first < facts->count; first = end) {
        const struct fact *fact = facts->items[first];
        end = first + 1;
        while (end < facts->count && facts->items[end]->setting.key == fact->setting.key)
            end++;
        if (fact->key->type == &type_host)
            config_apply_host(config, facts->items + first, end - first,
                              grant && !(fact->setting.origin == ORIGIN_ADMIN && fact_is_request(fact)));
    }
}

static int apply(struct config *config, const struct fact *fact, struct error *err)
{
    settings_add(&config->in_force, fact);
    if (config_apply(config, fact, err) < 0)
        return error_wrap(err, "%s:%u", fact->setting.file, fact->setting.line);
    return 0;
}

/* Section by section, in the order of the table, which is how `in_force` is shown. */
static int apply_all(const struct merge *merge, struct error *err)
{
    struct config *config = merge->config;
    apply_hosts(config, &merge->added, true);
    apply_hosts(config, &merge->limits, false);
    for (size_t i = 0; i < config_key_count; i++) {
        const char *section = config_keys[i].section;
        if (merge->chosen[i] && apply(config, merge->chosen[i], err) < 0)
            return -1;
        if (i + 1 < config_key_count && str_equal(config_keys[i + 1].section, section))
            continue;
        for (size_t j = 0; j < merge->added.count; j++)
            if (str_equal(merge->added.items[j]->key->section, section) &&
                apply(config, merge->added.items[j], err) < 0)
                return -1;
    }
    return config_check_sections(config, err);
}

/* What is not trusted yet is checked too, so that trusting it cannot make the configuration invalid. */
static int check_paths(const struct config_sources *sources, struct error *err)
{
    const struct layer *layer = &sources->layers[LAYER_PROJECT];
    for (size_t i = 0; i < layer->count; i++) {
        const struct fact *fact = &layer->facts[i];
        if (fact->key->type != &type_paths)
            continue;
        AUTO_FREE char *path = fact_path(fact, sources->project, err);
        if (!path)
            return error_wrap(err, "%s:%u", fact->setting.file, fact->setting.line);
    }
    return 0;
}

int config_merge(struct config *config, struct error *err)
{
    static void (*const steps[LAYER_COUNT])(struct merge *, const struct fact *) = {
        [LAYER_DEFAULTS] = count,        [LAYER_USER] = merge_user, [LAYER_LENT] = merge_lent,
        [LAYER_PROJECT] = merge_project, [LAYER_COPY] = merge_copy, [LAYER_ADMIN] = merge_admin,
    };
    AUTO_FREE const struct fact **chosen = mem_zeroed(config_key_count, sizeof(struct fact *));
    struct merge merge = {.config = config, .layers = config->sources->layers, .chosen = chosen};
    for (size_t layer = 0; layer < LAYER_COUNT; layer++)
        for (size_t i = 0; i < merge.layers[layer].count; i++)
            steps[layer](&merge, &merge.layers[layer].facts[i]);
    merge_admin_commands(&merge);
    add_trust_notices(&merge);
    for (size_t i = 0; i < merge.limits.count; i++)
        settings_add(&config->limiting, merge.limits.items[i]);

    int result = check_paths(config->sources, err) < 0 ? -1 : apply_all(&merge, err);
    free(merge.added.items);
    free(merge.limits.items);
    return result;
}
