/* A decider in a world of memory: a clock that is set by hand, a log that can be full, one file of rules. */
#ifndef WEIR_TESTS_DECIDE_WORLD_H
#define WEIR_TESTS_DECIDE_WORLD_H

#include <stdlib.h>

#include "weir/decide.h"

enum { HOLD_SECONDS = 60 };

struct world {
    struct decider *decider;
    int64_t now_ms;
    bool log_is_full;
    unsigned last_id;
    struct strings saved; /* PATTERN=VALUE */
    struct policy *policy;
    uint64_t hold_seconds;
};

static inline struct moment world_now(void *owner)
{
    const struct world *world = owner;
    return (struct moment){world->now_ms, world->now_ms};
}

static inline int world_log(void *owner, struct outgoing event)
{
    const struct world *world = owner;
    doc_free(message_encode(&log_events, event));
    return world->log_is_full ? -1 : 0;
}

static inline char *world_new_id(void *owner)
{
    struct world *world = owner;
    return str_format("%u", ++world->last_id);
}

static inline bool world_is_known(UNUSED void *owner, UNUSED const struct host *host)
{
    return false;
}

static inline void world_make_known(UNUSED void *owner, UNUSED const struct host *host)
{
}

static inline char *world_preset_for(UNUSED const struct target *target)
{
    return NULL;
}

static inline int world_save(void *owner, struct config_edit edit, UNUSED struct error *err)
{
    struct world *world = owner;
    strings_set_variable(&world->saved, edit.key, edit.value);
    return 1;
}

static inline int world_unsave(void *owner, struct config_edit edit, UNUSED struct error *err)
{
    struct world *world = owner;
    strings_set_variable(&world->saved, edit.key, NULL);
    return 1;
}

/* What a supervisor does when a file has changed. */
static inline void world_reload(struct world *world)
{
    struct policy *former = world->policy;
    world->policy = policy_new();
    for (size_t i = 0; i < world->saved.count; i++) {
        AUTO_STRINGS struct strings parts = {0};
        AUTO(rule_clear) struct rule rule = {0};
        strings_split(&parts, world->saved.items[i], "=");
        if (rule_parse(parts.items[0], parts.items[1], &rule, &(struct error){0}) < 0)
            abort();
        policy_add(world->policy, &rule);
    }
    decider_configure(world->decider, &(struct decide_settings){world->policy, world->hold_seconds, true});
    policy_free(former);
}

static inline struct world *world_new(void)
{
    struct world *world = NEW(struct world);
    *world = (struct world){.now_ms = 1, .hold_seconds = HOLD_SECONDS};
    const struct decide_world calls = {world,          world_now,        world_log,        world_new_id,
                                       world_is_known, world_make_known, world_preset_for, NULL,
                                       world_save,     world_unsave};
    world->decider = decider_new(&calls, &(struct decide_settings){0});
    STRINGS_ADD(&world->saved, "denied.example=deny", "allowed.example=allow", "api.example=GET /v1/**");
    world_reload(world);
    return world;
}

static inline void world_release(struct world **world)
{
    decider_free((*world)->decider);
    policy_free((*world)->policy);
    strings_release(&(*world)->saved);
    free(*world);
}

#define AUTO_WORLD AUTO(world_release)

static inline struct query query_for(const char *host)
{
    struct query query = {0};
    if (target_parse(host, &query.target, &(struct error){0}) < 0)
        abort();
    return query;
}

static inline int world_answer(struct world *world, const struct answer *answer)
{
    AUTO_FREE char *done = NULL;
    int result = decider_answer(world->decider, answer, &done, &(struct error){0});
    if (result == 0 && answer->scope >= SCOPE_PROJECT)
        world_reload(world);
    return result;
}

#endif
