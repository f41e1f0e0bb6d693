#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>

#include "weir/decide/tripwire.h"

#define AUTO_MEMORY AUTO(tripwire_memory_release)

static const struct config all_on = {
    .tripwires = {.upload = 1000, .refused = 5, .deleted = 50, .tor = true, .doh = true}};
static const struct config all_off = {0};

/* Returns the wire's name, or "quiet". */
static const char *judge(struct tripwire_memory *memory, struct outgoing event, int64_t now_ms)
{
    const struct message message = {.kind = event.kind, .content = (void *)event.body};
    enum tripwire wire;
    AUTO_MEMORY struct tripwire_memory unused = {0};
    assert_null(tripwire_judge(&unused, &all_off, &message, now_ms, &wire));
    AUTO_FREE char *reason = tripwire_judge(memory, &all_on, &message, now_ms, &wire);
    return reason ? tripwire_name(wire) : "quiet";
}

/* Port 0 stands for a lookup. */
static const char *judge_host(struct tripwire_memory *memory, const char *host, int port,
                              enum verdict decision, int64_t now_ms)
{
    struct target target = {.port = (uint16_t)port};
    snprintf(target.host.text, sizeof target.host.text, "%s", host);
    return judge(memory,
                 port ? MESSAGE(event_connect, {target}, decision)
                      : MESSAGE(event_lookup, target.host, "A", decision),
                 now_ms);
}

static void tor_and_hidden_dns_are_told_from_ordinary_hosts(UNUSED void **state)
{
    static const struct {
        const char *host;
        int port;
        enum verdict decision;
        const char *wire;
    } cases[] = {
        {"abc.onion", 0, VERDICT_ALLOW, "tor"},
        {"203.0.113.7", 9001, VERDICT_ASK, "tor"},
        {"minio.example", 9001, VERDICT_ALLOW, "quiet"},
        {"onion.example", 443, VERDICT_ASK, "quiet"},
        {"dns.google", 443, VERDICT_ALLOW, "doh"},
        {"mozilla.cloudflare-dns.com", 443, VERDICT_DENY, "doh"},
        {"1.1.1.1", 443, VERDICT_ASK, "doh"},
        {"resolver.example", 853, VERDICT_ASK, "doh"},
        {"notcloudflare-dns.com", 443, VERDICT_ASK, "quiet"},
        {"11.1.1.1", 443, VERDICT_ASK, "quiet"},
        {"dns.google", 0, VERDICT_ALLOW, "quiet"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        AUTO_MEMORY struct tripwire_memory memory = {0};
        assert_string_equal(judge_host(&memory, cases[i].host, cases[i].port, cases[i].decision, 0),
                            cases[i].wire);
    }
}

static const char *judge_path(const char *path)
{
    AUTO_MEMORY struct tripwire_memory memory = {0};
    return judge(&memory, MESSAGE(event_request, {{{"api.example"}, 443}}, VERDICT_ALLOW, .path = path), 0);
}

static void a_gated_request_for_dns_trips(UNUSED void **state)
{
    assert_string_equal(judge_path("/dns-query"), "doh");
    assert_string_equal(judge_path("/dns-query?dns=AAAB"), "doh");
    assert_string_equal(judge_path("/dns-query-parser"), "quiet");
}

static void only_distinct_refusals_within_a_minute_are_a_burst(UNUSED void **state)
{
    AUTO_MEMORY struct tripwire_memory memory = {0};
    for (int i = 1; i <= 200; i++) {
        assert_string_equal(judge_host(&memory, "one.example", 443, VERDICT_ASK, 0), "quiet");
        assert_string_equal(judge_host(&memory, "ok.example", i, VERDICT_ALLOW, 0), "quiet");
    }
    int64_t now = 0;
    for (int port = 1; port <= 20; port++) {
        now += TRIPWIRE_REFUSED_WINDOW_MS / 3 + 1;
        assert_string_equal(judge_host(&memory, "slow.example", port, VERDICT_DENY, now), "quiet");
    }
    now += 2 * (int64_t)TRIPWIRE_REFUSED_WINDOW_MS;
    for (int port = 1; port <= 10; port++)
        assert_string_equal(judge_host(&memory, "scan.example", port, VERDICT_DENY, now),
                            port % 5 ? "quiet" : "refused");
}

static const char *judge_checkpoint(struct tripwire_memory *memory, int missing, int tracked)
{
    return judge(memory, MESSAGE(event_checkpoint, .missing = missing, .tracked = tracked), 0);
}

static void a_mass_deletion_trips_once_until_the_files_are_back(UNUSED void **state)
{
    AUTO_MEMORY struct tripwire_memory memory = {0};
    assert_string_equal(judge_checkpoint(&memory, 3, 3), "quiet");
    assert_string_equal(judge_checkpoint(&memory, 49, 100), "quiet");
    assert_string_equal(judge_checkpoint(&memory, 50, 100), "deleted");
    assert_string_equal(judge_checkpoint(&memory, 60, 100), "quiet");
    assert_string_equal(judge_checkpoint(&memory, 0, 100), "quiet");
    assert_string_equal(judge_checkpoint(&memory, 100, 100), "deleted");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tor_and_hidden_dns_are_told_from_ordinary_hosts),
        cmocka_unit_test(a_gated_request_for_dns_trips),
        cmocka_unit_test(only_distinct_refusals_within_a_minute_are_a_burst),
        cmocka_unit_test(a_mass_deletion_trips_once_until_the_files_are_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
