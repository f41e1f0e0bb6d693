/* The tables of messages: what they refuse, and that docs/protocol.md says what they say. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "weir/proto/gateway.h"
#include "weir/proto/sandbox.h"

#define MANUAL "docs/protocol.md"
#define GENERATED_FROM_HERE "<!-- `make protocol` writes the rest. -->\n"

struct manual {
    struct buffer text;
    const struct shape **named; /* those that the text mentions, to be described at its end */
    size_t named_count;
};

static void mention(struct manual *manual, const struct shape *shape)
{
    buffer_add_text(&manual->text, shape->name);
    for (size_t i = 0; i < manual->named_count; i++)
        if (manual->named[i] == shape)
            return;
    if (shape->form != SHAPE_NUMBER && shape->form != SHAPE_CUSTOM) {
        manual->named = mem_resize(manual->named, manual->named_count + 1, sizeof(struct shape *));
        manual->named[manual->named_count++] = shape;
    }
}

static void describe_fields(struct manual *manual, const struct shape *shape)
{
    for (size_t i = 0; i < shape->field_count; i++) {
        const struct field *field = &shape->fields[i];
        bool list = field->presence == FIELD_LIST;
        buffer_add_text(&manual->text, i ? ", " : "");
        if (field->presence == FIELD_INLINE)
            buffer_add_text(&manual->text, "all of ");
        else if (shape->form != SHAPE_ARRAY)
            buffer_addf(&manual->text, "`%s`%s%s ", field_key(field),
                        field->presence == FIELD_REQUIRED ? "" : "?", field->restricts ? "!" : "");
        buffer_add_text(&manual->text, list ? "list of " : "");
        mention(manual, field->shape());
    }
}

static void describe_body(struct manual *manual, const struct message_kind *kind)
{
    buffer_add_text(&manual->text, " | ");
    if (kind)
        mention(manual, kind->shape());
}

static void describe_protocol(struct manual *manual, const struct protocol *protocol)
{
    buffer_addf(&manual->text, "\n## %s\n\n| Type | Body | Reply | Meaning |\n|---|---|---|---|\n",
                protocol->title);
    const struct message_kind *reply = NULL;
    for (const struct message_kind *const *kind = protocol->kinds; *kind; kind++) {
        buffer_addf(&manual->text, "| `%s`", (*kind)->type);
        describe_body(manual, *kind);
        describe_body(manual, (*kind)->reply);
        reply = (*kind)->reply ?: reply;
        buffer_addf(&manual->text, " | %s |\n", (*kind)->summary);
    }
    if (reply)
        buffer_addf(&manual->text, "\nA reply has the type `%s`.\n", reply->type);
}

static void describe_shape(struct manual *manual, const struct shape *shape, struct strings *rows)
{
    size_t start = manual->text.length;
    buffer_addf(&manual->text, "| %s | %s", shape->name, shape->form == SHAPE_TUPLE ? "An array of: " : "");
    for (unsigned value = 0; shape->form == SHAPE_WORD && value <= shape->most; value++)
        if (shape->word(value))
            buffer_addf(&manual->text, "%s`\"%s\"`", value ? " or " : "", shape->word(value));
    describe_fields(manual, shape);
    strings_addf(rows, "%s |\n", manual->text.data + start);
    buffer_truncate(&manual->text, start);
}

static void write_tables(struct manual *manual)
{
    for (const struct protocol *const *protocol = all_protocols; *protocol; protocol++)
        describe_protocol(manual, *protocol);
    AUTO_STRINGS struct strings rows = {0};
    for (size_t i = 0; i < manual->named_count; i++)
        describe_shape(manual, manual->named[i], &rows);
    strings_sort(&rows);
    AUTO_FREE char *table = strings_join(&rows, "");
    buffer_addf(&manual->text, "\n## Shapes\n\n| Shape | Fields or values |\n|---|---|\n%s", table);
    free(manual->named);
}

static void the_manual_is_true(UNUSED void **state)
{
    struct error err;
    AUTO_BUFFER struct buffer written = {0};
    assert_int_equal(file_read(AT_FDCWD, MANUAL, 1 << 20, &written, &err), 0);
    const char *mark = strstr(buffer_text(&written), GENERATED_FROM_HERE);
    assert_non_null(mark);

    struct manual manual = {0};
    buffer_addf(&manual.text, "%.*s" GENERATED_FROM_HERE, (int)(mark - written.data), written.data);
    write_tables(&manual);
    AUTO_BUFFER struct buffer wanted = manual.text;
    if (getenv("WEIR_WRITE_PROTOCOL"))
        assert_int_equal(
            file_replace(AT_FDCWD, MANUAL, buffer_bytes(&wanted), 0644, DURABLE_ACROSS_POWER_LOSS, &err), 0);
    else if (!bytes_equal(buffer_bytes(&wanted), buffer_bytes(&written)))
        fail_msg("%s", MANUAL " is out of date; run `make protocol`");
}

static void no_protocol_has_a_type_twice(UNUSED void **state)
{
    for (const struct protocol *const *protocol = all_protocols; *protocol; protocol++) {
        AUTO_STRINGS struct strings types = {0};
        for (const struct message_kind *const *kind = (*protocol)->kinds; *kind; kind++) {
            assert_false(strings_contain(&types, (*kind)->type));
            strings_add(&types, (*kind)->type);
        }
    }
}

static int decode(const struct protocol *protocol, const char *json, struct error *err)
{
    AUTO_MESSAGE struct message message = {.body = doc_parse(bytes_of(json), err)};
    assert_non_null(message.body);
    return message_decode(&message, protocol, NULL, err);
}

static void a_missing_or_wrong_field_is_an_error_that_names_it(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"{\"type\":\"verdict\",\"id\":1,\"allow\":true}", "inspect"},
        {"{\"type\":\"verdict\",\"id\":1,\"allow\":true,\"inspect\":\"no\"}", "inspect"},
        {"{\"type\":\"verdict\",\"id\":1,\"allow\":true,\"inspect\":false,\"addresses\":[\"x\"]}",
         "addresses"},
        {"{\"type\":\"verdict\",\"id\":1,\"allow\":true,\"inspect\":false,\"must\":[\"quota\"]}", "quota"},
    };
    struct error err;
    assert_int_equal(decode(&gateway_orders,
                            "{\"type\":\"verdict\",\"id\":1,\"allow\":true,\"inspect\":false,\"later\":1}",
                            &err),
                     0);
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++)
        if (decode(&gateway_orders, cases[i][0], &err) == 0 || !strstr(err.message, cases[i][1]))
            fail_msg("%s", cases[i][0]);
}

static void a_restriction_is_not_sent_to_a_peer_that_lacks_it(UNUSED void **state)
{
    struct error err;
    struct hello peer;
    hello_of(&keeper_orders, &peer);
    assert_int_equal(hello_check(&peer, MESSAGE(keeper_launch, .processes = 10), &err), 0);
    for (size_t i = peer.capabilities.count; i-- > 0;)
        if (str_equal(peer.capabilities.items[i], "launch.processes"))
            strings_remove(&peer.capabilities, i);
    assert_int_equal(hello_check(&peer, MESSAGE(keeper_launch), &err), 0);
    assert_int_equal(hello_check(&peer, MESSAGE(keeper_launch, .processes = 10), &err), -1);
    assert_int_equal(err.code, EOPNOTSUPP);
    RELEASE(hello, &peer);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_manual_is_true),
        cmocka_unit_test(no_protocol_has_a_type_twice),
        cmocka_unit_test(a_missing_or_wrong_field_is_an_error_that_names_it),
        cmocka_unit_test(a_restriction_is_not_sent_to_a_peer_that_lacks_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
