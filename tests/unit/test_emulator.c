#include <locale.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "../../src/term/emulator.h"

struct bench {
    struct emulator *emulator;
    struct buffer replies, heard, shown;
    bool knows_colours;
};

static void on_write(void *owner, struct bytes input)
{
    buffer_add(&((struct bench *)owner)->replies, input.data, input.length);
}

static void on_bell(void *owner, const char *notification)
{
    buffer_addf(&((struct bench *)owner)->heard, "[bell %s]", notification ? notification : "");
}

static void on_clipboard(void *owner, struct bytes base64)
{
    buffer_addf(&((struct bench *)owner)->heard, "[clipboard %.*s]", (int)base64.length, base64.data);
}

static bool on_colour(void *owner, UNUSED enum default_colour which, uint32_t *rgb)
{
    *rgb = 0x102030;
    return ((struct bench *)owner)->knows_colours;
}

static void bench_release(struct bench *bench)
{
    emulator_free(bench->emulator);
    buffer_release(&bench->replies);
    buffer_release(&bench->heard);
    buffer_release(&bench->shown);
}

static const struct emulator_handlers handlers = {on_write, on_bell, on_clipboard, on_colour};

#define BENCH(name, rows, cols)                                      \
    AUTO(bench_release) struct bench name = {.knows_colours = true}; \
    (name).emulator = emulator_new(rows, cols, &handlers, &(name))

static void feed(struct bench *bench, const char *output)
{
    assert_int_equal(emulator_feed(bench->emulator, bytes_of(output)).length, 0);
}

/* The history, then '#', then the screen; each line ends in '|', or in '>' if it wraps. */
static const char *shown(struct bench *bench)
{
    const struct term_grid *grid = emulator_grid(bench->emulator);
    AUTO_LINE struct term_line spare = {0};

    buffer_truncate(&bench->shown, 0);
    for (int64_t number = term_grid_first(grid); number < term_grid_end(grid); number++) {
        const struct term_line *line = term_grid_line(grid, number, &spare);
        buffer_add_text(&bench->shown, number == term_grid_top(grid) ? "#" : "");
        line_text(line, 0, line_extent(line), &bench->shown);
        buffer_add_char(&bench->shown, line->wrapped ? '>' : '|');
    }
    return buffer_text(&bench->shown);
}

static const struct term_cell *cell(const struct bench *bench, int row, int col)
{
    const struct term_line *line = &emulator_grid(bench->emulator)->lines[row];
    assert_true(col < line->length);
    return &line->cells[col];
}

static void output_gives_the_expected_screen_however_it_is_cut(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"abcdefgh", "#abcdef>gh||"},
        {"1\r\n2\r\n3\r\n4", "1|#2|3|4|"},
        {"abcde日本", "#abcde>日本||"},
        {"a日本\033[3Gx", "#a x本|||"},
        {"ae\u0301z\033[3Gx", "#ae\u0301x|||"},
        {"a\xff\xe6\x97z", "#a\ufffd\ufffdz|||"},
        {"a\342\200\256b\302\233c", "#abc|||"},
        {"abcdef\033[K", "#abcdef|||"},
        {"abcd\033[2G\033[2P", "#ad|||"},
        {"abcd\033[2G\033[3@", "#a   bc|||"},
        {"ab\r\033[4h日\033[4lx", "#日xb|||"},
        {"x\033[3b", "#xxxx|||"},
        {"\033(0lqk\033(Bq", "#┌─┐q|||"},
        {"a\0337\r\nb\0338c", "#ac|b||"},
        {"main\033[?1049h\033[Halt\r\n\n\n\n\033[?1049l!", "#main!|||"},
        {"\033[3Hbar\033[1;2r1\r\n2\r\n3\r\n4", "1|2|#3|4|bar|"},
        {"top\033[2;3r\033[2H1\r\n2\r\n3", "#top|2|3|"},
        {"1\r\n2\033[H\033[M", "#2|||"},
        {"1\r\n2\r\n3\r\n4\033[2J\033[3J\033[H", "#|||"},
        {"\033]0;title\aa\033Pq#0\033\\b\033_G\033\\c", "#abc|||"},
        {"\033[1;2;3;4;5;6;7;8;9;1;2;3;4;5;6;7;8;9;1;2;3;4;5;6Ha", "# a|||"},
        {"\033[99999999999999999999;99999999999Hz", "#||     z|"},
        {"\033[?1049hx\033cy", "#y|||"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        BENCH(whole, 3, 6);
        BENCH(cut, 3, 6);
        feed(&whole, cases[i][0]);
        for (const char *at = cases[i][0]; *at; at++)
            feed(&cut, (char[]){*at, 0});
        assert_string_equal(shown(&whole), cases[i][1]);
        assert_string_equal(shown(&cut), cases[i][1]);
    }
}

static void new_emoji_and_sequences_take_two_cells(UNUSED void **state)
{
    static const char *const emoji[] = {"🫠", "\U0001fae8", "👍🏽", "👨\u200d👩\u200d👧\u200d👦"};
    for (size_t i = 0; i < ARRAY_LENGTH(emoji); i++) {
        BENCH(bench, 1, 6);
        feed(&bench, emoji[i]);
        feed(&bench, "x");
        assert_int_equal(cell(&bench, 0, 0)->width, 2);
        assert_int_equal(cell(&bench, 0, 2)->points[0], 'x');
        assert_non_null(strstr(shown(&bench), emoji[i]));
    }
}

static void styles_are_read_in_every_spelling(UNUSED void **state)
{
    static const struct {
        const char *codes;
        struct term_style style;
    } cases[] = {
        {"2", {-1, -1, TERM_DIM}},
        {"1;2;3;22", {-1, -1, TERM_ITALIC}},
        {"31;102;9", {1, 10, TERM_STRIKE}},
        {"38;5;200;1", {200, -1, TERM_BOLD}},
        {"38;2;1;2;3;48;2;4;5;6", {TERM_RGB + 0x010203, TERM_RGB + 0x040506, 0}},
        {"38:2::1:2:3;48:2:4:5:6;7", {TERM_RGB + 0x010203, TERM_RGB + 0x040506, TERM_REVERSE}},
        {"4:3;58;2;1;2;3", {-1, -1, TERM_UNDERLINE}},
        {"4;4:0;31;39", {-1, -1, 0}},
        {"1;31;", {-1, -1, 0}},
        {">4;2", {-1, -1, 0}},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        BENCH(bench, 1, 6);
        AUTO_FREE char *output = str_format("\033[%smx", cases[i].codes);
        feed(&bench, output);
        if (!style_same(cell(&bench, 0, 0)->style, cases[i].style))
            fail_msg("wrong style for %s", cases[i].codes);
    }
}

static void a_resize_rewraps_and_keeps_the_cursor_on_its_text(UNUSED void **state)
{
    BENCH(bench, 3, 8);
    feed(&bench, "12345678ab\r\n$ 日本");
    emulator_resize(bench.emulator, 3, 5);
    assert_string_equal(shown(&bench), "12345>#678ab|$ 日>本|");
    emulator_resize(bench.emulator, 4, 12);
    feed(&bench, "!");
    assert_string_equal(shown(&bench), "#12345678ab|$ 日本!|||");
}

static void a_resize_under_the_alternate_screen_rewraps_the_main_one(UNUSED void **state)
{
    BENCH(bench, 3, 4);
    feed(&bench, "abcdef\033[?1049h\033[Hvim");
    emulator_resize(bench.emulator, 2, 8);
    assert_string_equal(shown(&bench), "#vim||");
    feed(&bench, "\033[?1049l!");
    assert_string_equal(shown(&bench), "#abcdef!||");
}

static void the_history_is_bounded(UNUSED void **state)
{
    BENCH(bench, 2, 4);
    for (int i = 0; i < TERM_HISTORY_LINES + 51; i++)
        feed(&bench, "y\r\n");
    assert_int_equal(term_grid_first(emulator_grid(bench.emulator)), 50);
    assert_int_equal(emulator_grid(bench.emulator)->history.count, TERM_HISTORY_LINES);

    static const uint8_t long_line[1 << 20];
    AUTO(history_clear) struct history history = {0};
    for (int i = 0; i < 20; i++)
        history_push(&history, (struct bytes){long_line, sizeof(long_line)});
    assert_int_equal(history.bytes, TERM_HISTORY_BYTES);
}

static void questions_are_answered_in_order(UNUSED void **state)
{
    BENCH(bench, 3, 6);
    bench.knows_colours = false;
    struct bytes rest =
        emulator_feed(bench.emulator, bytes_of("ab\033]11;?\033\\\033[6n\033[?u\033[?2026$p"));
    assert_true(emulator_awaits_colour(bench.emulator));
    assert_int_equal(bench.replies.length, 0);

    bench.knows_colours = true;
    assert_int_equal(emulator_feed(bench.emulator, rest).length, 0);
    assert_string_equal(bench.replies.data,
                        "\033]11;rgb:1010/2020/3030\033\\\033[1;3R\033[?0u\033[?2026;2$y");
}

static void the_clipboard_and_title_are_never_read_back(UNUSED void **state)
{
    BENCH(bench, 3, 6);
    feed(&bench, "\033]52;c;?\a\033]2;x\a\033[21t\033]52;c;aGk=\a\033]9;4;1;50\a\033]9;3 done\a\a");
    assert_int_equal(bench.replies.length, 0);
    assert_string_equal(bench.heard.data, "[clipboard aGk=][bell 3 done][bell ]");
}

static void send_input(struct bench *bench)
{
    buffer_truncate(&bench->replies, 0);
    emulator_key(bench->emulator, bytes_of("\033[A"));
    emulator_paste(bench->emulator, bytes_of("p"));
    emulator_focus(bench->emulator, true);
    emulator_mouse(bench->emulator, (struct term_pointer){.row = 1, .col = 2, .button = 4, .pressed = true});
}

static void input_follows_the_programs_modes(UNUSED void **state)
{
    BENCH(bench, 3, 6);
    send_input(&bench);
    assert_string_equal(bench.replies.data, "\033[Ap");
    feed(&bench, "\033[?1;1000;1004;1006;2004h");
    send_input(&bench);
    assert_string_equal(bench.replies.data, "\033OA\033[200~p\033[201~\033[I\033[<64;3;2M");
    feed(&bench, "\033c");
    send_input(&bench);
    assert_string_equal(bench.replies.data, "\033[Ap");
}

static void key_modes_are_kept_for_each_screen(UNUSED void **state)
{
    BENCH(bench, 3, 6);
    feed(&bench, "\033[>7u\033[?1049h");
    assert_int_equal(emulator_modes(bench.emulator).kitty_keys, 0);
    feed(&bench, "\033[?1049l");
    assert_int_equal(emulator_modes(bench.emulator).kitty_keys, 1);
    feed(&bench, "\033[<u\033[>4;2m");
    assert_int_equal(emulator_modes(bench.emulator).kitty_keys, 0);
    assert_int_equal(emulator_modes(bench.emulator).other_keys, 2);
}

static void search_and_copy_cross_wrapped_lines(UNUSED void **state)
{
    BENCH(bench, 2, 6);
    feed(&bench, "one Needle  \r\n日 two\r\nend");
    const struct term_grid *grid = emulator_grid(bench.emulator);
    struct term_place end = emulator_cursor(bench.emulator);
    struct term_span match, other;

    assert_true(term_grid_search(grid, "needle", end, true, &match));
    assert_false(term_grid_search(grid, "NEEDLE", end, true, &other));
    assert_false(term_grid_search(grid, "needle", match.start, true, &other));
    assert_true(term_grid_search(grid, "日 t", match.start, false, &other));

    AUTO_BUFFER struct buffer text = {0};
    assert_true(term_grid_copy(grid, (struct term_span){match.start, other.end}, &text));
    assert_string_equal(text.data, "Needle\n日 t");
}

static void a_frame_carries_only_what_changed(UNUSED void **state)
{
    BENCH(bench, 2, 20);
    AUTO(sent_frame_release) struct sent_frame sent = {0};
    AUTO(term_frame_release) struct term_frame frame = {0};
    AUTO_BUFFER struct buffer first = {0}, second = {0}, third = {0};
    const struct term_frame view = {.rows = 2, .cols = 20};
    const struct term_grid *grid = emulator_grid(bench.emulator);

    feed(&bench, "unchanged\r\n");
    assert_true(term_frame_encode(grid, &view, &sent, &first));
    feed(&bench, "\033[2;38;2;1;2;3m日\u0301");
    assert_true(term_frame_encode(grid, &view, &sent, &second));
    assert_null(memmem(second.data, second.length, "unchanged", 9));
    assert_false(term_frame_encode(grid, &view, &sent, &third));

    assert_true(term_frame_apply(&frame, buffer_bytes(&first)) &&
                term_frame_apply(&frame, buffer_bytes(&second)));
    assert_int_equal(frame.lines[0].length, 9);
    assert_int_equal(frame.lines[1].cells[0].count, 2);
    assert_true(style_same(frame.lines[1].cells[0].style, cell(&bench, 1, 0)->style));
}

static void a_line_from_the_helper_cannot_hold_controls(UNUSED void **state)
{
    static const char *const refused[] = {"a\033[2J", "\302\233",     "a\004b", "\004\u0301",
                                          "\xff",     "\342\200\256", "\002"};
    AUTO_LINE struct term_line line = {0};
    assert_true(line_decode(bytes_of("a\004\u0301"), &line));
    for (size_t i = 0; i < ARRAY_LENGTH(refused); i++)
        assert_false(line_decode(bytes_of(refused[i]), &line));
}

static void a_saved_screen_comes_back_and_prints(UNUSED void **state)
{
    BENCH(bench, 4, 4);
    BENCH(again, 9, 9);
    AUTO_BUFFER struct buffer saved = {0}, text = {0};
    struct error err;

    feed(&bench, "old\r\nabcdef\r\n\033[1;31mred\033[m\r\n");
    term_grid_save(emulator_grid(bench.emulator), &saved);
    assert_int_equal(emulator_load(again.emulator, buffer_bytes(&saved), &err), 0);
    assert_string_equal(shown(&again), "old|#abcd>ef|red||");
    assert_int_equal(term_saved_text(buffer_bytes(&saved), TEXT_STYLED, &text, &err), 0);
    assert_string_equal(text.data, "abcdef\n\033[0;1;31mred\033[0m\n");

    saved.data[1 + saved.data[0]] = TERM_SAVED_VERSION + 1;
    assert_int_equal(term_saved_text(buffer_bytes(&saved), TEXT_STYLED, &text, &err), -1);
    assert_non_null(strstr(err.message, "newer weir"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(output_gives_the_expected_screen_however_it_is_cut),
        cmocka_unit_test(new_emoji_and_sequences_take_two_cells),
        cmocka_unit_test(styles_are_read_in_every_spelling),
        cmocka_unit_test(a_resize_rewraps_and_keeps_the_cursor_on_its_text),
        cmocka_unit_test(a_resize_under_the_alternate_screen_rewraps_the_main_one),
        cmocka_unit_test(the_history_is_bounded),
        cmocka_unit_test(questions_are_answered_in_order),
        cmocka_unit_test(the_clipboard_and_title_are_never_read_back),
        cmocka_unit_test(input_follows_the_programs_modes),
        cmocka_unit_test(key_modes_are_kept_for_each_screen),
        cmocka_unit_test(search_and_copy_cross_wrapped_lines),
        cmocka_unit_test(a_frame_carries_only_what_changed),
        cmocka_unit_test(a_line_from_the_helper_cannot_hold_controls),
        cmocka_unit_test(a_saved_screen_comes_back_and_prints),
    };
    setlocale(LC_CTYPE, "C.UTF-8");
    return cmocka_run_group_tests(tests, NULL, NULL);
}
