#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <stdlib.h>
#include <string.h>

#include "config_texts.h"

enum { SEED = 20260105, ROUNDS = 1500, CHOICES = 5 };

/* Each row is a key with the values that a file may give it. */
static const struct {
    const char *section, *key, *values[CHOICES];
} rows[] = {
    {"hosts", "a.x.example", {"allow", "deny", "GET /v1/**", "GET /v1/**, POST /v1/*", "* /**"}},
    {"hosts", "*.x.example", {"allow", "deny", "GET /**", "POST /v1/a"}},
    {"hosts", "a.x.example:*", {"allow", "deny", "PUT /v2"}},
    {"hosts", "b.x.example:22", {"allow", "deny"}},
    {"hosts", "10.0.0.0/8", {"allow", "deny"}},
    {"hosts", "pypi.org", {"deny", "GET /v1/**"}},
    {"network", "presets", {"npm", "pypi", "npm, pypi"}},
    {"network", "open", {"yes", "no"}},
    {"network", "host_ports", {"22", "5432", "22, 5432"}},
    {"network", "publish", {"3000", "80:3000"}},
    {"resolve", "a.x.example", {"10.0.0.1", "203.0.113.1"}},
    {"session", "mode", {"trusted", "sandboxed"}},
    {"session", "runtime", {"gvisor", "bubblewrap", "microvm"}},
    {"session", "nested_namespaces", {"yes", "no"}},
    {"session", "command", {"claude", "sh"}},
    {"session", "setup", {"make", "\"make; id\""}},
    {"session", "image", {"a", "b"}},
    {"session", "env", {"KEY", "KEY=1", "KEY, CI"}},
    {"session", "gates", {"forge", "forge, mail"}},
    {"files", "read", {"~", "/opt", "/opt, /srv"}},
    {"files", "copy", {".env", "*"}},
    {"files", "hide", {"*.pem", "keys/", "*.pem, keys/"}},
    {"limits", "memory", {"1G", "4G", "off"}},
    {"limits", "time", {"1h", "8h", "0"}},
    {"tripwires", "upload", {"1M", "5G", "off"}},
    {"tripwires", "action", {"alert", "freeze"}},
    {"tripwires", "tor", {"yes", "no"}},
    {"commands", "allow", {"git", "sh", "git, sh"}},
    {"gate.forge", "hosts", {"a.x.example"}},
};

/* For each row, a value or NULL. */
struct draft {
    const char *values[ARRAY_LENGTH(rows)];
};

static void scramble(struct draft *draft, int one_in, unsigned *seed)
{
    for (size_t i = 0; i < ARRAY_LENGTH(rows); i++)
        if (rand_r(seed) % one_in == 0)
            draft->values[i] = rows[i].values[rand_r(seed) % CHOICES];
}

static char *text_of(const struct draft *draft)
{
    struct buffer text = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(rows); i++)
        if (draft->values[i])
            buffer_addf(&text, "[%s]\n%s = %s\n", rows[i].section, rows[i].key, draft->values[i]);
    return buffer_take(&text);
}

static bool reaches_more(const struct config *now, const struct config *approved)
{
    static const struct target targets[] = {
        {{"a.x.example"}, 443}, {{"a.x.example"}, 22}, {{"b.x.example"}, 443},        {{"b.x.example"}, 22},
        {{"10.0.0.1"}, 443},    {{"pypi.org"}, 443},   {{"registry.npmjs.org"}, 443}, {{"a.x.example"}, 0},
    };
    static const char *const requests[][2] = {{NULL}, {"GET", "/v1/a"}, {"POST", "/v1/a"}, {"PUT", "/v2"}};
    for (size_t i = 0; i < ARRAY_LENGTH(targets) * ARRAY_LENGTH(requests) * 2; i++) {
        const char *const *request = requests[i / 2 % ARRAY_LENGTH(requests)];
        struct query query = {targets[i / 2 / ARRAY_LENGTH(requests)], .method = request[0],
                              .path = request[1]};
        query.resolved = i % 2 && address_parse("10.0.0.1", &query.address);
        struct decision is = policy_decide(now->policy, &query),
                        was = policy_decide(approved->policy, &query);
        if ((is.verdict == VERDICT_ALLOW && (was.verdict != VERDICT_ALLOW || (was.inspect && !is.inspect))) ||
            (was.verdict == VERDICT_DENY && is.verdict != VERDICT_DENY))
            return true;
    }
    return false;
}

static bool has_more(const struct strings *list, const struct strings *than)
{
    for (size_t i = 0; i < list->count; i++)
        if (!strings_contain(than, list->items[i]))
            return true;
    return false;
}

static bool has_more_items(const void *items, size_t count, const void *than, size_t than_count, size_t size)
{
    for (size_t i = 0; i < count; i++)
        if (!than_count || !memmem(than, than_count * size, (const char *)items + i * size, size))
            return true;
    return false;
}

static bool has_more_ports(const struct port_pairs *pairs, const struct port_pairs *than)
{
    return has_more_items(pairs->items, pairs->count, than->items, than->count, sizeof(struct port_pair));
}

static bool is_looser(uint64_t limit, uint64_t than)
{
    return than && (!limit || limit > than);
}

static bool is_foreign(const char *text, const char *approved, const char *users)
{
    return !str_equal(text, approved) && !str_equal(text, users);
}

/* Judges by the typed fields alone, which are what the rest of weir acts on. */
static bool widens(const struct config *now, const struct config *approved, const struct config *users)
{
    return reaches_more(now, approved) || has_more(&now->session.env, &approved->session.env) ||
           has_more(&now->session.gates, &approved->session.gates) ||
           has_more(&now->files.read, &approved->files.read) ||
           has_more(&now->files.copy, &approved->files.copy) ||
           has_more(&approved->files.hide, &now->files.hide) ||
           has_more_ports(&now->network.host_ports, &approved->network.host_ports) ||
           has_more_ports(&now->network.publish, &approved->network.publish) ||
           has_more_items(now->resolve, now->resolve_count, approved->resolve, approved->resolve_count,
                          sizeof(struct resolve_entry)) ||
           (approved->commands.restricted &&
            (!now->commands.restricted || has_more(&now->commands.allow, &approved->commands.allow))) ||
           is_foreign(now->session.command, approved->session.command, users->session.command) ||
           is_foreign(now->session.setup, approved->session.setup, users->session.setup) ||
           is_foreign(now->session.image, approved->session.image, users->session.image) ||
           is_looser(now->limits.memory, approved->limits.memory) ||
           is_looser(now->limits.time, approved->limits.time) ||
           is_looser(now->tripwires.upload, approved->tripwires.upload) ||
           now->tripwires.action < approved->tripwires.action ||
           now->tripwires.tor < approved->tripwires.tor || now->network.open > approved->network.open ||
           now->session.runtime < approved->session.runtime ||
           (approved->forbids_trusted && !now->forbids_trusted) ||
           config_required_runtime(now) < config_required_runtime(approved);
}

static bool takes_what_it_never_may(const struct config *now, const struct config *users)
{
    return now->session.mode > users->session.mode || now->gate_count != users->gate_count ||
           now->session.nested_namespaces != users->session.nested_namespaces;
}

static struct config *load(const char *user, const char *project, const char *copy)
{
    struct error err;
    struct config *config = config_from_texts(&(struct config_texts){NULL, user, project, copy}, &err);
    if (!config)
        fail_msg("%s", err.message);
    return config;
}

static void no_edit_allows_what_was_not_approved(UNUSED void **state)
{
    unsigned seed = SEED, would_widen = 0;
    for (int round = 0; round < ROUNDS; round++) {
        struct draft user_draft = {0}, draft = {0};
        scramble(&user_draft, 3, &seed);
        if (round % 4) /* else the file was never trusted */
            scramble(&draft, 2, &seed);
        AUTO_FREE char *user = text_of(&user_draft), *copy = text_of(&draft);
        scramble(&draft, 1 + round % 13, &seed);
        AUTO_FREE char *edited = text_of(&draft);

        AUTO_CONFIG struct config *users = load(user, NULL, NULL), *approved = load(user, copy, copy),
                                  *now = load(user, edited, copy), *retrusted = load(user, edited, edited);
        bool shown = now->untrusted.count || now->lifted.count, wider = widens(retrusted, approved, users);
        if (widens(now, approved, users) || takes_what_it_never_may(retrusted, users) || (wider && !shown))
            fail_msg("round %d\n--- user\n%s--- trusted\n%s--- edited\n%s", round, user, copy, edited);
        would_widen += wider;
    }
    assert_true(would_widen > ROUNDS / 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_edit_allows_what_was_not_approved),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
