#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

#include "../../ui/views/changed_words.h"
#include "weir/base.h"

/* A caret under each byte that is marked. */
static char *marks(const char *text, const char *other)
{
    size_t length = strlen(text);
    AUTO_FREE bool *changed = mem_zeroed(length + 1, sizeof(bool));
    char *shown = mem_zeroed(length + 1, 1);

    changed_words_find(text, other, changed);
    for (size_t i = 0; i < length; i++)
        shown[i] = changed[i] ? '^' : '.';
    return shown;
}

static void only_the_words_that_differ_are_marked(UNUSED void **state)
{
    static const char *const cases[][3] = {
        {"call(a, new, c, 2)", "call(a, old, c, 1)", "........^^^.....^."},
        {"return total;", "return sum + total;", "............."},
        {"return a b c;", "return x y c;", ".......^^^..."},
        {"say café", "say cafè", "....^^^^^"},
        {"nothing alike", "all is other", "............."},
        {"", "x", ""},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        AUTO_FREE char *shown = marks(cases[i][0], cases[i][1]);
        assert_string_equal(shown, cases[i][2]);
    }
}

static void a_change_in_a_very_long_line_is_found(UNUSED void **state)
{
    AUTO_BUFFER struct buffer text = {0};
    for (int i = 0; i < 4 * CHANGED_WORDS_MAX; i++)
        buffer_add_text(&text, "a,");
    AUTO_FREE char *other = str_copy(text.data);
    text.data[1000] = 'b';

    AUTO_FREE char *shown = marks(text.data, other);
    assert_ptr_equal(strchr(shown, '^'), shown + 1000);
    assert_ptr_equal(strrchr(shown, '^'), shown + 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_words_that_differ_are_marked),
        cmocka_unit_test(a_change_in_a_very_long_line_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
