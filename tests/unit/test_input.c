#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "../../ui/tty/input.h"
#include "weir/base.h"

static void describe(const struct input *input, void *context)
{
    struct buffer *out = context;
    const struct mouse *mouse = &input->mouse;
    uint32_t rgb;

    if (input->kind == INPUT_KEY && input->key.code > ' ' && input->key.code <= '~')
        buffer_addf(out, "%c/%u ", input->key.code, input->key.mods);
    else if (input->kind == INPUT_KEY)
        buffer_addf(out, "#%x/%u ", input->key.code, input->key.mods);
    else if (input->kind == INPUT_PASTE)
        buffer_addf(out, "paste(%.*s)%s ", (int)input->length, input->bytes, input->too_long ? "!" : "");
    else if (input->kind == INPUT_MOUSE)
        buffer_addf(out, "mouse(%d %d %u %d,%d) ", mouse->button, mouse->action, mouse->mods, mouse->row,
                    mouse->col);
    else if (input->kind == INPUT_FOCUS)
        buffer_addf(out, "focus(%d) ", input->focused);
    else if (input_reply_colour(input, 11, &rgb))
        buffer_addf(out, "background(%06x) ", rgb);
    else
        buffer_add_text(out, "reply ");
}

/* Feeds `text` in reads of `first` and then of `step` bytes, with a pause after each if `slowly`. */
static char *decode(const char *text, size_t first, size_t step, bool slowly)
{
    struct buffer out = {0};
    struct input_decoder *decoder = input_decoder_new(describe, &out);

    for (size_t left = strlen(text), length = first; left; left -= length, text += length, length = step) {
        length = length < left ? length : left;
        input_feed(decoder, text, length);
        if (slowly)
            input_flush(decoder);
    }
    input_decoder_free(decoder);
    return buffer_take(&out);
}

static void every_spelling_gives_its_event(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"aé\r\x7f", "a/0 #e9/0 #d/0 #7f/0 "},
        {"\035\033[93;5u\033[27;5;93~\033[93;69u", "]/4 ]/4 ]/4 ]/4 "},
        {"\003\n", "c/4 j/4 "},
        {"\033", "#1b/0 "},
        {"\033[27u", "#1b/0 "},
        {"\033x\033\r\033\033[A", "x/2 #d/2 #1b/0 #110001/0 "},
        {"\033[13;2u\033[27;2;13~\033[97;2u\033[Z", "#d/1 #d/1 A/0 #9/1 "},
        {"\033OA\033[1;5D\033[1~\033[6~\033[24~", "#110001/0 #110004/4 #110005/0 #11000a/0 #110016/0 "},
        {"\033[<0;3;2M\033[<32;4;2M\033[<0;4;2m", "mouse(1 0 0 1,2) mouse(1 2 0 1,3) mouse(1 1 0 1,3) "},
        {"\033[<81;1;1M\033[Maaa", "mouse(5 0 4 0,0) mouse(5 0 0 64,64) "},
        {"\033[I\033[O", "focus(1) focus(0) "},
        {"\033]11;rgb:ffff/8080/0000\033\\\033]11;rgb:f/0/f\a", "background(ff8000) background(ff00ff) "},
        {"\033[?1;2c\033]11;rgb:ff\a", "reply reply "},
        {"\033[200~a\033[Ad\033[201~x", "paste(a\033[Ad) x/0 "},
        {"\033[", "[/2 "},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        AUTO_FREE char *events = decode(cases[i][0], SIZE_MAX, 1, true);
        assert_string_equal(events, cases[i][1]);
    }
}

static void pasted_text_is_never_keys_however_it_is_cut(UNUSED void **state)
{
    static const char paste[] = "\033[200~add\033[201~";
    for (size_t first = 1; first < sizeof(paste); first++) {
        for (size_t step = 1; step < sizeof(paste); step++) {
            AUTO_FREE char *events = decode(paste, first, step, step % 2);
            assert_true(str_ends_with(events, "paste(add) "));
            assert_null(strstr(events, "a/"));
        }
    }
}

static void a_report_cut_after_its_escape_is_not_keys(UNUSED void **state)
{
    AUTO_FREE char *events = decode("\033]11;rgb:aa/dd/aa\a", 1, SIZE_MAX, true);
    assert_string_equal(events, "#1b/0 background(aaddaa) ");
}

static void escape_and_then_typing_stays_typing(UNUSED void **state)
{
    AUTO_FREE char *events = decode("\033[A:w", 1, 1, false);
    assert_string_equal(events, "#1b/0 [/0 A/0 :/0 w/0 ");
}

static void a_paste_past_the_limit_is_refused_whole(UNUSED void **state)
{
    for (size_t extra = 0; extra <= 100000; extra = extra ? extra * 100000 : 1) {
        AUTO_BUFFER struct buffer text = {0};
        buffer_add_text(&text, "\033[200~");
        memset(buffer_reserve(&text, INPUT_PASTE_MAX_BYTES + extra), 'a', INPUT_PASTE_MAX_BYTES + extra);
        buffer_commit(&text, INPUT_PASTE_MAX_BYTES + extra);
        buffer_add_text(&text, "\033[201~x");

        AUTO_FREE char *events = decode(text.data, 4096, 4096, true);
        if (extra)
            assert_string_equal(events, "paste()! x/0 ");
        else
            assert_int_equal(strlen(events), INPUT_PASTE_MAX_BYTES + strlen("paste() x/0 "));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_spelling_gives_its_event),
        cmocka_unit_test(pasted_text_is_never_keys_however_it_is_cut),
        cmocka_unit_test(a_report_cut_after_its_escape_is_not_keys),
        cmocka_unit_test(escape_and_then_typing_stays_typing),
        cmocka_unit_test(a_paste_past_the_limit_is_refused_whole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
