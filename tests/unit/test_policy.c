#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <string.h>

#include "weir/policy.h"
#include "weir/proto/rules.h"

/* From "PATTERN", "VALUE" pairs. A pattern that starts with '!' is the administrator's. */
static struct policy *policy_from(const char *const *words)
{
    struct policy *policy = policy_new();
    for (; *words; words += 2) {
        AUTO(rule_clear) struct rule rule = {0};
        struct error err;
        bool admin = words[0][0] == '!';
        if (rule_parse(words[0] + admin, words[1], &rule, &err) < 0)
            fail_msg("%s", err.message);
        rule.origin = admin ? ORIGIN_ADMIN : ORIGIN_USER;
        policy_add(policy, &rule);
    }
    return policy;
}

#define POLICY(...) policy_from((const char *const[]){__VA_ARGS__, NULL})

static struct query query_of(const char *target)
{
    struct query query = {0};
    struct error err;
    assert_int_equal(target_parse(target, &query.target, &err), 0);
    return query;
}

static enum verdict decide(const struct policy *policy, const char *target)
{
    struct query query = query_of(target);
    return policy_decide(policy, &query).verdict;
}

static struct decision decide_at(const struct policy *policy, const char *target, const char *address,
                                 bool own)
{
    struct query query = query_of(target);
    query.resolved = address_parse(address, &query.address);
    query.own_address = own;
    return policy_decide(policy, &query);
}

static enum verdict decide_request(const struct policy *policy, const char *target, const char *method,
                                   const char *path)
{
    struct query query = query_of(target);
    query.method = method;
    query.path = path;
    return policy_decide(policy, &query).verdict;
}

static void spellings_of_a_rule_are_one_rule(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"Example.COM.", "example.com"},
        {" https://example.com/ ", "example.com"},
        {"HTTPS://example.com:8443/docs?x=1", "example.com:8443"},
        {"example.com/", "example.com"},
        {"ssh://example.com", "example.com:22"},
        {"example.com:*", "example.com:*"},
        {"*.Bücher.example", "*.xn--bcher-kva.example"},
        {"faß.example", "xn--fa-hia.example"},
        {"_srv.my_host", "_srv.my_host"},
        {"203.0.113.7:22", "203.0.113.7:22"},
        {"203.0.113.0/24:22", "203.0.113.0/24:22"},
        {"[2001:DB8:0::1]:443", "[2001:db8::1]:443"},
        {"2001:db8::1", "[2001:db8::1]"},
        {"2001:db8::/32", "[2001:db8::]/32"},
        {"[::ffff:203.0.113.7]", "203.0.113.7"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct pattern pattern, again;
        struct error err;
        char text[PATTERN_TEXT_SIZE];
        if (pattern_parse(cases[i][0], VERDICT_ALLOW, &pattern, &err) < 0)
            fail_msg("%s: %s", cases[i][0], err.message);
        assert_string_equal(pattern_format(&pattern, text), cases[i][1]);
        assert_int_equal(pattern_parse(text, VERDICT_ALLOW, &again, &err), 0);
        assert_true(pattern_equal(&pattern, &again));
    }
}

static void a_bad_rule_says_what_to_write(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"", "not a host"},
        {"*", "weir open"},
        {"*.com", "public suffix"},
        {"*.github.io", "public suffix"},
        {"*.co.uk:443", "public suffix"},
        {"a*.example.com", "first label"},
        {".example.com", "*.example.com"},
        {"a..example", "not a host"},
        {"a.example, b.example", "one host"},
        {"example.com:0", "not a port"},
        {"example.com:65536", "not a port"},
        {"example.com/v1", "GET /v1"},
        {"https://me:secret@example.com", "password"},
        {"postgres://db.example", "db.example:PORT"},
        {"203.0.113.7/24", "203.0.113.0/24"},
        {"203.0.113.0/33", "prefix length"},
        {"2130706433", "not a host"},
        {"0x7f.1", "not a host"},
        {"*.203.0.113.7", "no wildcard"},
        {"a\033[2Jb.example", "not a host"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct pattern pattern;
        struct error err = {0};
        if (pattern_parse(cases[i][0], VERDICT_ALLOW, &pattern, &err) == 0 ||
            !strstr(err.message, cases[i][1]))
            fail_msg("'%s' gave '%s'", cases[i][0], err.message);
    }
}

static void a_name_covers_the_web_ports_only(UNUSED void **state)
{
    AUTO_POLICY struct policy *policy =
        POLICY("x.example", "allow", "db.example:5432", "allow", "y.example:*", "allow");
    assert_int_equal(decide(policy, "x.example:80"), VERDICT_ALLOW);
    assert_int_equal(decide(policy, "X.Example.:443"), VERDICT_ALLOW);
    assert_int_equal(decide(policy, "x.example:22"), VERDICT_ASK);
    assert_int_equal(decide(policy, "a.x.example"), VERDICT_ASK);
    assert_int_equal(decide(policy, "db.example:5432"), VERDICT_ALLOW);
    assert_int_equal(decide(policy, "db.example:443"), VERDICT_ASK);
    assert_int_equal(decide(policy, "y.example:9"), VERDICT_ALLOW);
}

static void wildcard_needs_a_label_boundary(UNUSED void **state)
{
    AUTO_POLICY struct policy *policy = POLICY("*.x.example", "allow");
    assert_int_equal(decide(policy, "a.b.x.example"), VERDICT_ALLOW);
    assert_int_equal(decide(policy, "x.example"), VERDICT_ASK);
    assert_int_equal(decide(policy, "badx.example"), VERDICT_ASK);
    assert_int_equal(decide(policy, "a.x.example.y.example"), VERDICT_ASK);
}

static void a_deny_beats_any_allow_on_every_port(UNUSED void **state)
{
    AUTO_POLICY struct policy *policy =
        POLICY("a.x.example:22", "allow", "*.example", "deny", "b.test:*", "allow", "b.test:25", "deny");
    policy_set_open(policy, OPEN_FULLY);
    assert_int_equal(decide(policy, "a.x.example:22"), VERDICT_DENY);
    assert_int_equal(decide(policy, "b.test:25"), VERDICT_DENY);
    assert_int_equal(decide(policy, "b.test:26"), VERDICT_ALLOW);
}

static void a_lookup_needs_a_port_that_is_left(UNUSED void **state)
{
    AUTO_POLICY struct policy *policy =
        POLICY("a.example:22", "allow", "a.example:22", "deny", "b.example", "allow", "b.example:80", "deny");
    assert_int_equal(policy_decide(policy, &(struct query){.target.host = {"a.example"}}).verdict,
                     VERDICT_ASK);
    assert_int_equal(policy_decide(policy, &(struct query){.target.host = {"b.example"}}).verdict,
                     VERDICT_ALLOW);
}

static void addresses_have_classes(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"192.0.2.1", "public"},          {"198.51.100.1", "public"},
        {"203.0.113.1", "public"},        {"2001:db8::1", "public"},
        {"172.32.0.1", "public"},         {"100.128.0.1", "public"},
        {"127.9.9.9", "loopback"},        {"::1", "loopback"},
        {"::ffff:127.0.0.1", "loopback"}, {"169.254.1.1", "link-local"},
        {"fe80::1", "link-local"},        {"10.0.0.1", "private"},
        {"172.31.255.255", "private"},    {"192.168.0.1", "private"},
        {"64:ff9b::10.0.0.1", "private"}, {"2002:a00:1::", "private"},
        {"100.127.255.255", "CGNAT"},     {"fd00::1", "unique-local"},
        {"0.0.0.0", "reserved"},          {"::", "reserved"},
        {"::127.0.0.1", "reserved"},      {"198.19.0.1", "reserved"},
        {"255.255.255.255", "reserved"},  {"ff02::1", "reserved"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct address address;
        assert_true(address_parse(cases[i][0], &address));
        assert_string_equal(address_class_name(address_classify(&address)), cases[i][1]);
    }
}

static void a_private_address_needs_a_rule_of_its_own(UNUSED void **state)
{
    AUTO_POLICY struct policy *policy =
        POLICY("x.example", "allow", "10.1.0.0/16", "allow", "198.51.100.0/24", "deny");
    assert_int_equal(decide_at(policy, "x.example", "203.0.113.1", false).verdict, VERDICT_ALLOW);
    assert_int_equal(decide_at(policy, "x.example", "203.0.113.1", true).ground, GROUND_ADDRESS);
    assert_int_equal(decide_at(policy, "x.example", "10.2.0.1", false).verdict, VERDICT_ASK);
    assert_int_equal(decide_at(policy, "x.example", "10.1.0.1", false).verdict, VERDICT_ALLOW);
    assert_int_equal(decide_at(policy, "x.example", "::ffff:198.51.100.9", false).verdict, VERDICT_DENY);
    assert_int_equal(decide_at(policy, "y.example", "10.1.0.1", false).verdict, VERDICT_ASK);
}

static void a_denied_address_is_denied_through_a_translator(UNUSED void **state)
{
    AUTO_POLICY struct policy *policy = POLICY("x.example", "allow", "203.0.113.7", "deny");
    assert_int_equal(decide_at(policy, "x.example", "64:ff9b::203.0.113.7", false).verdict, VERDICT_DENY);
    assert_int_equal(decide_at(policy, "x.example", "2002:cb00:7107::1", false).verdict, VERDICT_DENY);
    assert_int_equal(decide_at(policy, "x.example", "64:ff9b::203.0.113.8", false).verdict, VERDICT_ALLOW);
}

static void an_ipv6_network_holds_no_ipv4_address(UNUSED void **state)
{
    AUTO_POLICY struct policy *policy = POLICY("::/0", "allow");
    assert_int_equal(decide(policy, "[2001:db8::1]"), VERDICT_ALLOW);
    assert_int_equal(decide(policy, "10.0.0.1"), VERDICT_ASK);
}

static void open_covers_only_what_is_public(UNUSED void **state)
{
    AUTO_POLICY struct policy *policy = POLICY("api.example", "GET /v1");
    policy_set_open(policy, OPEN_FULLY);
    assert_int_equal(decide(policy, "any.example:9"), VERDICT_ALLOW);
    assert_int_equal(decide(policy, "203.0.113.1"), VERDICT_ALLOW);
    assert_int_equal(decide(policy, "10.0.0.1"), VERDICT_ASK);
    assert_int_equal(decide_at(policy, "any.example", "127.0.0.1", false).verdict, VERDICT_ASK);
    assert_int_equal(decide_request(policy, "api.example", "POST", "/v1"), VERDICT_ASK);
}

static void listed_requests_limit_a_host_that_is_otherwise_allowed(UNUSED void **state)
{
    AUTO_POLICY struct policy *policy =
        POLICY("*.x.example", "allow", "api.x.example", "get /v1/**", "api.x.example:443", "POST /search");
    struct query query = query_of("api.x.example");
    assert_true(policy_decide(policy, &query).inspect);
    assert_int_equal(decide_request(policy, "api.x.example", "HEAD", "/v1/a"), VERDICT_ALLOW);
    assert_int_equal(decide_request(policy, "api.x.example", "POST", "/search"), VERDICT_ALLOW);
    assert_int_equal(decide_request(policy, "api.x.example", "POST", "/v1/a"), VERDICT_ASK);
    assert_int_equal(decide_request(policy, "www.x.example", "POST", "/v1/a"), VERDICT_ALLOW);
}

static void the_administrators_requests_are_a_ceiling(UNUSED void **state)
{
    AUTO_POLICY struct policy *policy =
        POLICY("!a.example", "GET /**", "a.example", "* /**", "!b.example", "GET /**");
    assert_int_equal(decide_request(policy, "a.example", "GET", "/x"), VERDICT_ALLOW);
    assert_int_equal(decide_request(policy, "a.example", "PUT", "/x"), VERDICT_DENY);
    assert_int_equal(decide(policy, "b.example"), VERDICT_ASK);
}

static void paths_have_one_spelling_or_none(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"/v1/a?x=/../y", "/v1/a"}, {"/v1/../admin", "/admin"},  {"/v1/%2e%2E/admin", "/admin"},
        {"/v1/./a/..", "/v1/"},     {"/%76%31/é", "/v1/%C3%A9"}, {"/@scope%2fname", "/@scope%2Fname"},
        {"/a//b/", "/a//b/"},       {"/a..b/...", "/a..b/..."},  {"/..", NULL},
        {"/v1/..%2fadmin", NULL},   {"/v1/%252e%252e/a", NULL},  {"/v1/..;x/admin", NULL},
        {"/v1/..%5cadmin", NULL},   {"/v1/..\\admin", NULL},     {"/v1/%c0%ae%c0%ae/a", NULL},
        {"/v1/..%20/admin", NULL},  {"/v1/%00", NULL},           {"/v1/%zz", NULL},
        {"/v1#/../a", NULL},        {"http://x/v1", NULL},       {"", NULL},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        AUTO_FREE char *path = request_path_normalise(cases[i][0], strlen(cases[i][0]));
        if (!str_equal(path, cases[i][1]))
            fail_msg("%s gave %s", cases[i][0], path ? path : "nothing");
    }
}

static void a_star_is_one_segment_and_two_are_any_number(UNUSED void **state)
{
    static const struct {
        const char *pattern, *path;
        bool matches;
    } cases[] = {
        {"GET /v1/**", "/v1", true},    {"GET /v1/**", "/v1/a/b/", true},   {"GET /v1/**", "/v10/a", false},
        {"GET /**", "/", true},         {"GET /a/*/c", "/a/b/c", true},     {"GET /a/*/c", "/a/b/b/c", false},
        {"GET /a/*/c", "/a//c", false}, {"GET /a/*", "/a", false},          {"GET /**/z", "/a/z/b/z", true},
        {"GET /**/z", "/a/z/b", false}, {"GET /m/*:run", "/m/x:run", true}, {"GET /a", "/a/", false},
        {"GET /a", "/A", false},        {"GETS /a", "/a", false},           {"* /a", "/a", true},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
        if (request_matches(cases[i].pattern, "GET", cases[i].path) != cases[i].matches)
            fail_msg("%s against %s", cases[i].pattern, cases[i].path);
}

static void an_agents_path_never_becomes_a_wider_rule(UNUSED void **state)
{
    AUTO_FREE char *exact = request_pattern_exact("POST", "/v1/a");
    assert_string_equal(exact, "POST /v1/a");
    assert_null(request_pattern_exact("POST", "/**"));
    assert_null(request_pattern_exact("*", "/a"));
    assert_null(request_pattern_exact("POST", "/a,PUT"));
    assert_null(request_pattern_exact("post", "/a"));
}

static void lookalikes_of_allowed_names_are_noticed(UNUSED void **state)
{
    AUTO_POLICY struct policy *policy =
        POLICY("api.github.com", "allow", "*.pypi.org", "allow", "gitlab.com", "deny");
    static const char *const alike[] = {"githuh.com",         "g1thub.com",       "gihtub.com",
                                        "github.co",          "git-hub.com",      "github.com.evil.example",
                                        "github-com.example", "xn--gthub-n2e.com"};
    static const char *const unlike[] = {"github.com", "docs.github.com", "gitlab.com", "gitlap.com",
                                         "pypy.org",   "203.0.113.7",     "example.com"};
    for (size_t i = 0; i < ARRAY_LENGTH(alike); i++)
        if (!str_equal(policy_lookalike(policy, alike[i]), "api.github.com"))
            fail_msg("%s", alike[i]);
    for (size_t i = 0; i < ARRAY_LENGTH(unlike); i++)
        if (policy_lookalike(policy, unlike[i]))
            fail_msg("%s", unlike[i]);
}

static void a_policy_survives_json(UNUSED void **state)
{
    AUTO_POLICY struct policy *policy =
        POLICY("*.com", "deny", "!a.example:8443", "GET /a, PUT /b", "::1", "allow");
    AUTO_POLICY struct policy *again = policy_new();
    struct rule_entries sent = {0}, received;
    struct error err;
    rule_entries_add_policy(&sent, policy);
    AUTO_DOC struct doc *doc = ENCODE(rule_entries, &sent);
    assert_int_equal(DECODE(rule_entries, doc, &received, &err), 0);
    assert_int_equal(policy_add_entries(again, &received, &err), 0);
    RELEASE(rule_entries, &sent);
    RELEASE(rule_entries, &received);
    assert_int_equal(policy_count(again), 3);
    AUTO_FREE char *text = rule_describe(policy_rule(again, 1));
    assert_string_equal(text, "allow a.example:8443 (GET /a, PUT /b)");
    assert_int_equal(policy_rule(again, 1)->origin, ORIGIN_ADMIN);
    assert_int_equal(decide(again, "x.com"), VERDICT_DENY);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spellings_of_a_rule_are_one_rule),
        cmocka_unit_test(a_bad_rule_says_what_to_write),
        cmocka_unit_test(a_name_covers_the_web_ports_only),
        cmocka_unit_test(wildcard_needs_a_label_boundary),
        cmocka_unit_test(a_deny_beats_any_allow_on_every_port),
        cmocka_unit_test(a_lookup_needs_a_port_that_is_left),
        cmocka_unit_test(addresses_have_classes),
        cmocka_unit_test(a_private_address_needs_a_rule_of_its_own),
        cmocka_unit_test(a_denied_address_is_denied_through_a_translator),
        cmocka_unit_test(an_ipv6_network_holds_no_ipv4_address),
        cmocka_unit_test(open_covers_only_what_is_public),
        cmocka_unit_test(listed_requests_limit_a_host_that_is_otherwise_allowed),
        cmocka_unit_test(the_administrators_requests_are_a_ceiling),
        cmocka_unit_test(paths_have_one_spelling_or_none),
        cmocka_unit_test(a_star_is_one_segment_and_two_are_any_number),
        cmocka_unit_test(an_agents_path_never_becomes_a_wider_rule),
        cmocka_unit_test(lookalikes_of_allowed_names_are_noticed),
        cmocka_unit_test(a_policy_survives_json),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
