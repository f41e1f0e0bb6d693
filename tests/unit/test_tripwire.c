#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "weir/decide/tripwire.h"

#define AUTO_MEMORY AUTO(tripwire_memory_release)

static const struct config all_on = {
    .tripwires = {.upload = 1000, .refused = 5, .deleted = 50, .tor = true, .doh = true}};
static const struct config all_off = {0};

/* Takes over `event`. Returns the wire's name, or "quiet". */
static const char *judge(struct tripwire_memory *memory, struct doc *event, int64_t now_ms)
{
    AUTO_DOC struct doc *owned = event;
    enum tripwire wire;
    AUTO_MEMORY struct tripwire_memory unused = {0};
    assert_null(tripwire_judge(&unused, &all_off, owned, now_ms, &wire));
    AUTO_FREE char *reason = tripwire_judge(memory, &all_on, owned, now_ms, &wire);
    return reason ? tripwire_name(wire) : "quiet";
}

static struct doc *network_event(const char *name, const char *host, int port, const char *decision)
{
    struct doc *event = doc_event(name);
    doc_set_string(event, "host", host);
    doc_set_int(event, "port", port);
    doc_set_string(event, "decision", decision);
    return event;
}

static void tor_and_hidden_dns_are_told_from_ordinary_hosts(UNUSED void **state)
{
    static const struct {
        const char *event, *host;
        int port;
        const char *decision, *wire;
    } cases[] = {
        {"lookup", "abc.onion", 0, "allow", "tor"},
        {"connect", "203.0.113.7", 9001, "ask", "tor"},
        {"connect", "minio.example", 9001, "allow", "quiet"},
        {"connect", "onion.example", 443, "ask", "quiet"},
        {"connect", "dns.google", 443, "allow", "doh"},
        {"connect", "mozilla.cloudflare-dns.com", 443, "deny", "doh"},
        {"connect", "1.1.1.1", 443, "ask", "doh"},
        {"connect", "resolver.example", 853, "ask", "doh"},
        {"connect", "notcloudflare-dns.com", 443, "ask", "quiet"},
        {"connect", "11.1.1.1", 443, "ask", "quiet"},
        {"lookup", "dns.google", 0, "allow", "quiet"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        AUTO_MEMORY struct tripwire_memory memory = {0};
        struct doc *event = network_event(cases[i].event, cases[i].host, cases[i].port, cases[i].decision);
        assert_string_equal(judge(&memory, event, 0), cases[i].wire);
    }
}

static const char *judge_path(const char *path)
{
    AUTO_MEMORY struct tripwire_memory memory = {0};
    struct doc *event = network_event("request", "api.example", 443, "allow");
    doc_set_string(event, "path", path);
    return judge(&memory, event, 0);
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
        assert_string_equal(judge(&memory, network_event("connect", "one.example", 443, "ask"), 0), "quiet");
        assert_string_equal(judge(&memory, network_event("connect", "ok.example", i, "allow"), 0), "quiet");
    }
    int64_t now = 0;
    for (int port = 1; port <= 20; port++) {
        now += TRIPWIRE_REFUSED_WINDOW_MS / 3 + 1;
        assert_string_equal(judge(&memory, network_event("connect", "slow.example", port, "deny"), now),
                            "quiet");
    }
    now += 2 * (int64_t)TRIPWIRE_REFUSED_WINDOW_MS;
    for (int port = 1; port <= 10; port++)
        assert_string_equal(judge(&memory, network_event("connect", "scan.example", port, "deny"), now),
                            port % 5 ? "quiet" : "refused");
}

static const char *judge_checkpoint(struct tripwire_memory *memory, int missing, int tracked)
{
    struct doc *event = doc_event("checkpoint");
    doc_set_int(event, "missing", missing);
    doc_set_int(event, "tracked", tracked);
    return judge(memory, event, 0);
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
