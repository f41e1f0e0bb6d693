/* The JSON of weir-init and weir-probe; the Makefile links this test as it links them. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <jansson.h>
#include <string.h>

#include "weir/base/doc.h"

static struct doc *parse(const char *text)
{
    return doc_parse(bytes_of(text), &(struct error){0});
}

static void assert_written_as(const struct doc *doc, enum doc_layout layout, const char *expected)
{
    AUTO_BUFFER struct buffer text = {0};
    doc_write(doc, layout, &text);
    assert_string_equal(buffer_text(&text), expected);
}

static void text_is_written_as_jansson_writes_it(UNUSED void **state)
{
    const char *text = " {\"a\": [1, -9223372036854775808, 1.5, true, false, null, [], {}],\n"
                       "\"\\u00e9\": {\"\": \"\\\"\\\\\\/\\b\\f\\n\\r\\t\\u0001 \xc3\xa9 \\ud83d\\ude00\"}} ";
    AUTO_DOC struct doc *doc = parse(text);
    json_auto_t *json = json_loads(text, 0, NULL);
    AUTO_FREE char *one_line = json_dumps(json, JSON_ENSURE_ASCII | JSON_COMPACT);
    AUTO_FREE char *indented = json_dumps(json, JSON_ENSURE_ASCII | JSON_INDENT(2));
    assert_written_as(doc, DOC_ONE_LINE, one_line);
    assert_written_as(doc, DOC_INDENTED, indented);
}

static void every_byte_survives_in_keys_and_strings(UNUSED void **state)
{
    char all[256] = "";
    for (size_t i = 1; i < sizeof all; i++)
        all[i - 1] = (char)i;
    AUTO_DOC struct doc *sent = doc_object();
    AUTO_BUFFER struct buffer text = {0};
    doc_set_string(sent, all, all);
    doc_write(sent, DOC_ONE_LINE, &text);
    AUTO_DOC struct doc *received = parse(buffer_text(&text));
    assert_string_equal(doc_string(received, all, ""), all);
    assert_true(doc_equal(sent, received));
}

static void malformed_text_is_refused(UNUSED void **state)
{
    const char *texts[] = {"",
                           "[1,]",
                           "[,1]",
                           "[1 2]",
                           "{\"a\"}",
                           "{\"a\":1,}",
                           "{\"a\":1,\"a\":2}",
                           "01",
                           "1.",
                           "-",
                           "1e",
                           "1e999",
                           "9223372036854775808",
                           "\"a",
                           "\"\\",
                           "\"\\x\"",
                           "\"\\u12\"",
                           "\"\\u0000\"",
                           "\"\\ud800\"",
                           "\"\\udc00\"",
                           "\"\n\"",
                           "\"\xff\"",
                           "tru",
                           "1 1"};
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
        if (parse(texts[i]))
            fail_msg("accepted %s", texts[i]);
    static char deep[1 << 20];
    memset(deep, '[', sizeof deep - 1);
    assert_null(parse(deep));
}

static void keys_keep_their_order_through_changes(UNUSED void **state)
{
    AUTO_DOC struct doc *doc = parse("{\"a\":1,\"b\":2.0,\"c\":null}");
    assert_int_equal(doc_int(doc, "b", -1), -1);
    assert_null(doc_get(doc, "c"));
    doc_remove(doc, "b");
    doc_append(doc_child_array(doc, "d"), NULL);
    doc_set_bool(doc, "a", true);
    assert_written_as(doc, DOC_ONE_LINE, "{\"a\":true,\"c\":null,\"d\":[null]}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_is_written_as_jansson_writes_it),
        cmocka_unit_test(every_byte_survives_in_keys_and_strings),
        cmocka_unit_test(malformed_text_is_refused),
        cmocka_unit_test(keys_keep_their_order_through_changes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
