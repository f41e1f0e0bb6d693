#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "weir/parse/escapes.h"

static void expect_at_every_cut(const char *input, const char *expected)
{
    struct bytes all = bytes_of(input);
    for (size_t cut = 0; cut <= all.length; cut++) {
        struct escape_filter filter = {0};
        AUTO_BUFFER struct buffer out = {0};
        escape_filter_feed(&filter, (struct bytes){all.data, cut}, &out);
        escape_filter_feed(&filter, bytes_from(all, cut), &out);
        assert_string_equal(buffer_text(&out), expected);
    }
}

static void text_colour_and_movement_pass(void **state UNUSED)
{
    const char *screen = "\033[1;38;2;1;2;3m\xe6\x97\xa5\xf0\x9f\x99\x82\r\n\033[?1049h\033(B\0337\a";
    expect_at_every_cut(screen, screen);
}

static void what_reaches_beyond_the_screen_is_dropped(void **state UNUSED)
{
    expect_at_every_cut("a\033]52;c;eA==\ab", "ab");
    expect_at_every_cut("a\033Ptmux;x\033\\b", "ab");
    expect_at_every_cut("a\033[21t\033[5i\005b", "ab");
}

static void no_string_can_be_pieced_together(void **state UNUSED)
{
    expect_at_every_cut("\033\n]2;x", "\n]2;x");
    expect_at_every_cut("\033\033]2;x\a]2;y", "]2;y");
    expect_at_every_cut("\xc2\x9dz\x9dz\xe0\x82\x9dz", "zzz");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(text_colour_and_movement_pass),
        cmocka_unit_test(what_reaches_beyond_the_screen_is_dropped),
        cmocka_unit_test(no_string_can_be_pieced_together),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
