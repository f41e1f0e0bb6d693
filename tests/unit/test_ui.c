/* The dashboard's parts that need no terminal: the canvas, themes, keys, the line editor and dialogs. */
#include <locale.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "../../ui/draw/grid.h"
#include "../../ui/draw/list.h"
#include "../../ui/tty/keys.h"
#include "../../ui/widgets/dialog.h"

#define AUTO_GRID AUTO(grid_release)

static void assert_row(const struct grid *grid, int row, const char *expected)
{
    AUTO_BUFFER struct buffer text = {0};
    for (int col = 0; col < grid->cols; col++)
        if (grid_at(grid, row, col)->width > 0)
            buffer_add_utf8(&text, grid_at(grid, row, col)->point);
    while (text.length && text.data[text.length - 1] == ' ')
        buffer_truncate(&text, text.length - 1);
    assert_string_equal(buffer_text(&text), expected);
}

static void assert_drawn(bool utf8, int cols, enum fit fit, const char *text, const char *expected)
{
    AUTO_GRID struct grid grid = {.utf8 = utf8};
    struct canvas canvas = grid_begin(&grid, 1, 60);
    struct pen pen = pen_at(&canvas, 0, 0);
    pen_column(&pen, ROLE_TEXT, text, cols, fit);
    assert_row(&grid, 0, expected);
}

static void foreign_text_is_escaped(UNUSED void **state)
{
    assert_drawn(true, 60, FIT_LEFT, "a\033[2Jb\nc\xff", "a\\x1b[2Jb\\nc\\xff");
    const char reversed[] = {'a', '\xe2', '\x80', '\xae', 'b', '\xc2', '\x9b', 0};
    assert_drawn(true, 60, FIT_LEFT, reversed, "a\\u202eb\\u009b");
    assert_drawn(true, 60, FIT_LEFT, "café 日本", "café 日本");
    assert_drawn(false, 60, FIT_LEFT, "café", "caf\\u00e9");
}

static void text_that_is_cut_says_so(UNUSED void **state)
{
    assert_drawn(true, 5, FIT_LEFT, "abcde", "abcde");
    assert_drawn(true, 5, FIT_LEFT, "abcdef", "abcd…");
    assert_drawn(true, 4, FIT_LEFT, "日本語", "日…");
    assert_drawn(true, 13, FIT_TAIL, "bank.com.evil.example", "…evil.example");
    assert_drawn(false, 5, FIT_TAIL, "abcdef", "~cdef");
    assert_drawn(true, 5, FIT_RIGHT, "ab", "   ab");
}

static void nothing_leaves_its_canvas(UNUSED void **state)
{
    AUTO_GRID struct grid grid = {.utf8 = true};
    struct canvas whole = grid_begin(&grid, 3, 6), pane = canvas_part(&whole, 1, 1, 1, 3);
    for (int row = -2; row < 4; row++)
        for (int col = -2; col < 8; col++)
            canvas_cell(&pane, row, col, U"x", 1, 1, STYLE_PLAIN);
    canvas_cell(&pane, 0, 2, U"日", 1, 2, STYLE_PLAIN);
    canvas_cell(&pane, 0, 0, U"\033", 1, 1, STYLE_PLAIN);
    assert_row(&grid, 0, "");
    assert_row(&grid, 1, "  x");
    assert_row(&grid, 2, "");
}

static void covering_half_a_wide_character_blanks_the_rest(UNUSED void **state)
{
    AUTO_GRID struct grid grid = {.utf8 = true};
    struct canvas canvas = grid_begin(&grid, 1, 8);
    struct pen pen = pen_at(&canvas, 0, 0);
    pen_text(&pen, ROLE_TEXT, "日本語");
    canvas_cell(&canvas, 0, 1, U"中", 1, 2, STYLE_PLAIN);
    assert_row(&grid, 0, " 中 語");
}

static void paragraphs_break_at_spaces(UNUSED void **state)
{
    AUTO_GRID struct grid grid = {.utf8 = true};
    struct canvas canvas = grid_begin(&grid, 5, 7);
    assert_int_equal(canvas_paragraph(&canvas, 0, ROLE_TEXT, "one two three\nabcdefghij"), 4);
    assert_row(&grid, 0, "one two");
    assert_row(&grid, 1, "three");
    assert_row(&grid, 2, "abcdefg");
    assert_row(&grid, 3, "hij");
}

static void a_role_gets_the_first_look_that_the_terminal_has(UNUSED void **state)
{
    const char *looks = "bold 0xff8700 | 208 on 236 | underline yellow";
    struct style style;
    struct error err;
    assert_int_equal(style_parse(looks, COLOUR_RGB(255, 255, 255) + 1, &style, &err), 0);
    assert_true(style.fg == COLOUR_RGB(0xff, 0x87, 0) && style.flags == STYLE_BOLD);
    assert_int_equal(style_parse(looks, 256, &style, &err), 0);
    assert_true(style.fg == 208 && style.bg == 236);
    assert_int_equal(style_parse(looks, 8, &style, &err), 0);
    assert_true(style.fg == 3 && style.bg == COLOUR_DEFAULT && style.flags == STYLE_UNDERLINE);
    assert_int_equal(style_parse("red | purpel", 8, &style, &err), -1);
    assert_non_null(strstr(err.message, "purpel"));
}

static void colours_are_reduced_to_the_nearest(UNUSED void **state)
{
    assert_int_equal(colour_reduce(COLOUR_RGB(255, 135, 0), 256), 208);
    assert_int_equal(colour_reduce(COLOUR_RGB(250, 10, 10), 8), 1);
    assert_int_equal(colour_reduce(12, 8), 4);
    assert_int_equal(colour_reduce(2, 0), COLOUR_DEFAULT);
}

static void key_names_are_read_back(UNUSED void **state)
{
    const char *const names[][2] = {{"a", "a"},           {"shift-a", "A"},   {"Ctrl+A", "ctrl-a"},
                                    {"ctrl-]", "ctrl-]"}, {"F5", "f5"},       {"-", "-"},
                                    {"alt--", "alt--"},   {"Space", "space"}, {"é", "é"}};
    struct key key;
    struct error err;
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        assert_int_equal(key_parse(names[i][0], &key, &err), 0);
        struct label name = key_name(key);
        assert_string_equal(name.text, names[i][1]);
    }
    assert_int_equal(key_parse("ctrl-", &key, &err), -1);
    assert_int_equal(key_parse("f13", &key, &err), -1);
}

static void a_key_never_runs_two_actions(UNUSED void **state)
{
    AUTO(keymap_release) struct keymap map = {0};
    struct error err;
    const struct key d = {'d', 0};
    keymap_add(&map, "allow", KEYS_EVERYWHERE, "a", &err);
    keymap_add(&map, "deny", KEYS_EVERYWHERE, "d", &err);

    assert_int_equal(keymap_rebind(&map, "allow", "d y", &err), 0);
    assert_true(keymap_binds(&map, "allow", d));
    assert_false(keymap_binds(&map, "deny", d));
    assert_int_equal(keymap_rebind(&map, "deny", "y", &err), -1);
    assert_string_equal(err.message, "'y' is already the key for 'allow'");
    assert_int_equal(keymap_rebind(&map, "alow", "x", &err), -1);
    assert_non_null(strstr(err.message, "did you mean 'allow'"));
}

static struct input press(uint32_t code, unsigned mods)
{
    return (struct input){.kind = INPUT_KEY, .key = {code, mods}};
}

static void the_editor_moves_by_whole_characters(UNUSED void **state)
{
    AUTO(editor_release) struct editor editor = {0};
    const struct input inputs[] = {
        press(KEYCODE_LEFT, 0),
        press(KEYCODE_BACKSPACE, 0),
        press(U'ü', 0),
        press('e', MOD_CTRL),
        {.kind = INPUT_PASTE, .bytes = "\nx y", .length = 4},
        press('w', MOD_CTRL),
    };
    editor_set(&editor, "aé日");
    for (size_t i = 0; i < ARRAY_LENGTH(inputs); i++)
        assert_true(editor_input(&editor, &inputs[i]));
    assert_false(editor_input(&editor, &(struct input){.kind = INPUT_PASTE, .too_long = true}));
    assert_string_equal(buffer_text(&editor.text), "aü日 x ");
}

static void a_confirmation_takes_only_a_typed_key_once_it_is_armed(UNUSED void **state)
{
    AUTO_GRID struct grid grid = {.utf8 = true};
    struct canvas canvas = grid_begin(&grid, 24, 80);
    struct dialog *dialog = dialog_new(ROLE_DANGER, "Remove", "Really?");
    struct input yes = press('y', 0), enter = press(KEYCODE_ENTER, 0);
    struct input pasted = {.kind = INPUT_PASTE, .bytes = "y", .length = 1};
    dialog_add_choice(dialog, 'y', "remove");

    assert_int_equal(dialog_input(dialog, &yes, true, 9000), DIALOG_STAYS);
    dialog_draw(dialog, &canvas, 10000);
    assert_int_equal(dialog_input(dialog, &yes, true, 10499), DIALOG_STAYS);
    assert_int_equal(dialog_input(dialog, &yes, false, 10500), DIALOG_STAYS);
    assert_int_equal(dialog_input(dialog, &pasted, true, 10500), DIALOG_STAYS);
    assert_int_equal(dialog_input(dialog, &enter, true, 10500), DIALOG_STAYS);
    assert_int_equal(dialog_input(dialog, &yes, true, 10500), DIALOG_ACCEPTED);
    dialog_free(dialog);
}

static void a_list_keeps_its_cursor_in_view(UNUSED void **state)
{
    struct list list = {0};
    list_fit(&list, 100, 10);
    list_move(&list, MOTION_LAST);
    list_fit(&list, 100, 10);
    assert_true(list.cursor == 99 && list.first == 90);
    list_fit(&list, 4, 10);
    assert_true(list.cursor == 3 && list.first == 0 && list_end(&list) == 4);
    assert_false(list_click(&list, 4));
    list_fit(&list, 0, 0);
    assert_true(list.cursor == 0 && list_end(&list) == 0);
}

int main(void)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(foreign_text_is_escaped),
        cmocka_unit_test(text_that_is_cut_says_so),
        cmocka_unit_test(nothing_leaves_its_canvas),
        cmocka_unit_test(covering_half_a_wide_character_blanks_the_rest),
        cmocka_unit_test(paragraphs_break_at_spaces),
        cmocka_unit_test(a_role_gets_the_first_look_that_the_terminal_has),
        cmocka_unit_test(colours_are_reduced_to_the_nearest),
        cmocka_unit_test(key_names_are_read_back),
        cmocka_unit_test(a_key_never_runs_two_actions),
        cmocka_unit_test(the_editor_moves_by_whole_characters),
        cmocka_unit_test(a_confirmation_takes_only_a_typed_key_once_it_is_armed),
        cmocka_unit_test(a_list_keeps_its_cursor_in_view),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
