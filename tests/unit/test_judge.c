#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "weir/parse/graphql.h"
#include "weir/parse/package.h"
#include "weir/parse/usage.h"

static void a_path_names_its_package(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"/left-pad/-/left-pad-1.0.0-rc.1.tgz", "npm:left-pad@1.0.0-rc.1"},
        {"/mirror/@acme/pad/-/pad-2.0.0.tgz", "npm:@acme/pad@2.0.0"},
        {"/packages/ab/cd/Some_Thing-1.0-py3-none-any.whl", "pypi:some-thing@1.0"},
        {"/packages/ab/cd/some-thing-1.0.tar.gz", "pypi:Some.Thing"},
        {"/crates/serde/1.0.1/download", "crates:serde@1.0.1"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        AUTO(package_release) struct package package = {0};
        assert_true(package_of_path(cases[i][0], &package));
        assert_true(package_is(&package, cases[i][1]));
        assert_false(package_is(&package, "npm:left-pad@1.0.0"));
    }
    AUTO(package_release) struct package none = {0};
    assert_false(package_of_path("/left-pad", &none));
}

static void tokens_are_counted_for_each_provider_however_they_are_cut(UNUSED void **state)
{
    static const char *const responses[] = {
        "{\"input_tokens\":10,\"cache_read_input_tokens\":5,\"output_tokens\":1} {\"output_tokens\": 200}",
        "{\"input_tokens\":15,\"input_tokens_details\":{\"cached_tokens\":5},\"output_tokens\":200}",
        "{\"promptTokenCount\":15,\"cachedContentTokenCount\":5,\"candidatesTokenCount\":150,"
        "\"thoughtsTokenCount\":50}",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(responses); i++) {
        AUTO(usage_release) struct usage usage = {0};
        for (const char *at = responses[i]; *at; at++)
            usage_feed(&usage, (struct bytes){(const uint8_t *)at, 1});
        assert_int_equal(usage_input(&usage), 10);
        assert_int_equal(usage_output(&usage), 200);
        assert_int_equal(usage_cached(&usage), 5);
    }
}

static void a_field_is_known_by_its_own_name(UNUSED void **state)
{
    AUTO(graphql_release) struct graphql_node document = {0};
    struct error err;
    assert_int_equal(
        graphql_parse("# query {\nmutation { viewer: createIssue(a: \"}\") { id } }", &document, &err), 0);
    assert_int_equal(document.count, 1);
    assert_string_equal(document.children[0].name, "mutation");
    assert_string_equal(document.children[0].children[0].name, "createIssue");
}

static void a_document_has_a_depth(UNUSED void **state)
{
    AUTO_BUFFER struct buffer text = {0};
    for (int i = 0; i < 4 * GRAPHQL_MAX_DEPTH; i++)
        buffer_add_text(&text, i < 2 * GRAPHQL_MAX_DEPTH ? "{ a " : "}");
    AUTO(graphql_release) struct graphql_node document = {0};
    assert_int_equal(graphql_parse(buffer_text(&text), &document, &(struct error){0}), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_path_names_its_package),
        cmocka_unit_test(tokens_are_counted_for_each_provider_however_they_are_cut),
        cmocka_unit_test(a_field_is_known_by_its_own_name),
        cmocka_unit_test(a_document_has_a_depth),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
