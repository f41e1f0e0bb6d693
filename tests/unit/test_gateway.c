#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#include "../../src/gateway/relay/proxy.h"
#include "../../src/gateway/relay/sites.h"
#include "weir/parse/dns.h"
#include "weir/parse/sniff.h"
#include "weir/proto/status.h"

#define BYTES(literal) ((struct bytes){(const uint8_t *)(literal), sizeof(literal) - 1})
#define QUERY(name) BYTES("\x12\x34\1\0\0\1\0\0\0\0\0\0" name "\0\0\1\0\1")

static void an_answer_repeats_its_question(UNUSED void **state)
{
    struct dns_query query;
    struct address address;
    assert_true(dns_query_parse(QUERY("\1X\4Test"), &query));
    assert_string_equal(query.name.text, "x.test");
    assert_true(address_parse("198.18.0.16", &address));

    AUTO_BUFFER struct buffer answer = {0};
    dns_answer(&query, DNS_OK, &address, &answer);
    assert_true(bytes_equal(buffer_bytes(&answer), BYTES("\x12\x34\x81\x80\0\1\0\1\0\0\0\0\1X\4Test\0\0\1\0\1"
                                                         "\xc0\x0c\0\1\0\1\0\0\1\x2c\0\4\xc6\x12\0\x10")));
}

static void odd_names_are_not_hosts(UNUSED void **state)
{
    const struct bytes queries[] = {QUERY("\3x.y\4test"), QUERY("\3x\0y\4test"), QUERY("\2x\033\4test"),
                                    QUERY("")};
    for (size_t i = 0; i < ARRAY_LENGTH(queries); i++) {
        struct dns_query query;
        assert_true(dns_query_parse(queries[i], &query));
        assert_false(query.named);
    }
    assert_false(dns_query_parse(QUERY("\xc0\x0c"), &(struct dns_query){0}));
}

static void a_long_relayed_answer_is_truncated(UNUSED void **state)
{
    static const uint8_t upstream[600];
    struct dns_query query;
    assert_true(dns_query_parse(QUERY("\1x"), &query));
    AUTO_BUFFER struct buffer cut = {0}, whole = {0};
    dns_answer_relayed(&query, (struct bytes){upstream, sizeof upstream}, query.datagram_limit, &cut);
    dns_answer_relayed(&query, (struct bytes){upstream, sizeof upstream}, DNS_MESSAGE_MAX_BYTES, &whole);
    assert_true(cut.data[2] & 2);
    assert_int_equal(whole.length, sizeof upstream);
}

static void protocols_are_told_apart(UNUSED void **state)
{
    const struct {
        struct bytes sent;
        bool web_port;
        enum sniffed sniffed;
    } cases[] = {
        {BYTES("GET / HTTP/1.1\r\n"), false, SNIFF_HTTP},
        {BYTES("\r\n get\t/ http/1.1\n"), false, SNIFF_HTTP},
        {BYTES("GET / HTTP/1.1"), true, SNIFF_MAYBE_HTTP},
        {BYTES("GET http://b.example/\r\n"), true, SNIFF_HTTP},
        {BYTES("GET http://b.example/ HTTP/1.1"), true, SNIFF_HTTP},
        {BYTES("GET http://b.example/\r\n"), false, SNIFF_OTHER},
        {BYTES("PRI * HTTP/2.0\r\n"), true, SNIFF_HTTP2},
        {BYTES("SSH-2.0-OpenSSH_9.2 Debian\r\n"), true, SNIFF_OTHER},
        {BYTES("\0\0\0\x08"), false, SNIFF_OTHER},
        {BYTES("\x16\3"), false, SNIFF_SILENT},
        {BYTES("\x16\3\1"), false, SNIFF_TLS},
        {BYTES("\x16\3\0\0"), false, SNIFF_OTHER},
        {BYTES("\x16\3\0\0"), true, SNIFF_TLS},
        {BYTES("\x15\3\1"), true, SNIFF_TLS},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
        if (sniff_classify(cases[i].sent, cases[i].web_port) != cases[i].sniffed)
            fail_msg("case %zu", i);
}

static void a_long_first_line_is_still_http(UNUSED void **state)
{
    AUTO_FREE char *method = str_format("%0100d / HTTP/1.1\r\n", 0);
    AUTO_FREE char *path = str_format("GET /%0*d", SNIFF_MAX_BYTES, 0);
    AUTO_FREE char *other = str_format("SET key %0*d", SNIFF_MAX_BYTES, 0);
    assert_int_equal(sniff_classify(bytes_of(method), false), SNIFF_HTTP);
    assert_int_equal(sniff_classify(bytes_of(path), false), SNIFF_HTTP);
    assert_int_equal(sniff_classify(bytes_of(other), false), SNIFF_OTHER);
}

static enum parse server_name_in(struct bytes extensions, struct host *name)
{
    size_t length = 2 + 32 + 1 + 4 + 2 + 2 + extensions.length;
    const uint8_t head[] = {22, 3, 1, 0, (uint8_t)(length + 4), 1, 0, 0, (uint8_t)length, 3, 3};
    const uint8_t middle[] = {[32] = 0, 0, 2, 0x13, 1, 1, 0, 0, (uint8_t)extensions.length};
    AUTO_BUFFER struct buffer hello = {0};
    buffer_add(&hello, head, sizeof head);
    buffer_add(&hello, middle, sizeof middle);
    buffer_add(&hello, extensions.data, extensions.length);
    return sniff_server_name(buffer_bytes(&hello), name);
}

static void a_hello_has_one_name_at_most(UNUSED void **state)
{
    struct host name;
    assert_int_equal(server_name_in(BYTES("\0\0\0\6\0\4\0\0\1X"), &name), PARSE_DONE);
    assert_string_equal(name.text, "x");
    assert_int_equal(server_name_in(BYTES(""), &name), PARSE_DONE);
    assert_string_equal(name.text, "");
    assert_int_equal(server_name_in(BYTES("\0\0\0\6\0\4\0\0\1x\0\0\0\6\0\4\0\0\1y"), &name), PARSE_BAD);
    assert_int_equal(server_name_in(BYTES("\0\0\0\12\0\10\0\0\1x\0\0\1y"), &name), PARSE_BAD);
    assert_int_equal(server_name_in(BYTES("\0\0\0\10\0\6\0\0\3x\0y"), &name), PARSE_BAD);
}

static struct site *add_numbered(struct sites *sites, size_t number)
{
    struct host host;
    snprintf(host.text, sizeof host.text, "n%zu.example", number);
    return sites_add(sites, &host);
}

static void a_flood_of_names_spares_those_in_use(UNUSED void **state)
{
    struct sites *sites = sites_new();
    struct site *kept = add_numbered(sites, 0);
    site_keep(kept);
    struct address address = site_address(kept);
    for (size_t i = 1; i < SITES_MAX + 10; i++) {
        struct site *site = add_numbered(sites, i);
        struct address synthetic = site_address(site);
        assert_true(address_is_synthetic(&synthetic) && sites_at(sites, &synthetic) == site);
    }
    assert_string_equal(sites_at(sites, &address)->host.text, "n0.example");
    assert_null(sites_find(sites, &(struct host){"n1.example"}));
    sites_free(sites);
}

static void proxy_variables_are_read_as_other_tools_read_them(UNUSED void **state)
{
    static const struct {
        struct target target;
        bool proxied;
    } cases[] = {
        {{{"corp.example"}, 443}, false}, {{{"a.corp.example"}, 443}, false},
        {{{"xcorp.example"}, 443}, true}, {{{"db.example"}, 5432}, false},
        {{{"db.example"}, 443}, true},    {{{"10.1.2.3"}, 443}, false},
        {{{"11.1.2.3"}, 443}, true},      {{{"2001:db8::1"}, 443}, false},
        {{{"other.example"}, 80}, false},
    };
    AUTO_STRINGS struct strings variables = {0};
    STRINGS_ADD(&variables, "https_proxy=http://me:p%40ss@[2001:db8::9]:3128/", "HTTPS_PROXY=socks5://x",
                "NO_PROXY=.Corp.example, db.example:5432,10.0.0.0/8,2001:db8::1");
    AUTO(proxies_release) struct proxies proxies;
    proxies_read(&proxies, &variables);
    assert_string_equal(proxies.secure.target.host.text, "2001:db8::9");
    assert_int_equal(proxies.secure.target.port, 3128);
    assert_string_equal(proxies.secure.authorization, "Basic bWU6cEBzcw==");
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
        if ((proxy_for(&proxies, &cases[i].target) != NULL) != cases[i].proxied)
            fail_msg("case %zu", i);
}

static void a_history_survives_its_journey_and_ages(UNUSED void **state)
{
    enum { LAST = TRAFFIC_HISTORY_SECONDS - 1 };
    const struct traffic sent = {1, 2, {.second = 100, .bytes = {[LAST - 2] = 5, [LAST] = 7}}};
    struct network_status status = {.traffic = sent}, copy;
    COPY(network_status, &status, &copy);
    struct traffic received = copy.traffic;
    RELEASE(network_status, &copy);
    assert_memory_equal(&sent, &received, sizeof sent);

    traffic_advance(&received.history, 103);
    assert_int_equal(received.history.bytes[LAST - 3], 7);
    assert_int_equal(received.history.bytes[LAST], 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_answer_repeats_its_question),
        cmocka_unit_test(odd_names_are_not_hosts),
        cmocka_unit_test(a_long_relayed_answer_is_truncated),
        cmocka_unit_test(protocols_are_told_apart),
        cmocka_unit_test(a_long_first_line_is_still_http),
        cmocka_unit_test(a_hello_has_one_name_at_most),
        cmocka_unit_test(a_flood_of_names_spares_those_in_use),
        cmocka_unit_test(proxy_variables_are_read_as_other_tools_read_them),
        cmocka_unit_test(a_history_survives_its_journey_and_ages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
