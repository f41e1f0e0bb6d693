#include "editor.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "../tty/keys.h"

void editor_set(struct editor *editor, const char *text)
{
    buffer_truncate(&editor->text, 0);
    buffer_add_text(&editor->text, text ? text : "");
    editor->cursor = editor->text.length;
}

void editor_release(struct editor *editor)
{
    buffer_release(&editor->text);
    editor->cursor = 0;
}

static bool continues(const struct editor *editor, size_t at)
{
    return (buffer_text(&editor->text)[at] & 0xc0) == 0x80;
}

static size_t before(const struct editor *editor, size_t at)
{
    while (at > 0 && continues(editor, --at))
        ;
    return at;
}

static size_t after(const struct editor *editor, size_t at)
{
    while (at < editor->text.length && continues(editor, ++at))
        ;
    return at;
}

static size_t word_before(const struct editor *editor, size_t at)
{
    while (at > 0 && editor->text.data[at - 1] == ' ')
        at--;
    while (at > 0 && editor->text.data[at - 1] != ' ')
        at--;
    return at;
}

static bool splice(struct editor *editor, size_t from, size_t to, const char *text)
{
    if (editor->text.length - (to - from) + strlen(text) > EDITOR_MAX_BYTES)
        return false;
    AUTO_FREE char *tail = str_copy(buffer_text(&editor->text) + to);
    buffer_truncate(&editor->text, from);
    buffer_add_text(&editor->text, text);
    editor->cursor = editor->text.length;
    buffer_add_text(&editor->text, tail);
    return true;
}

static bool paste(struct editor *editor, const struct input *input)
{
    if (input->too_long || input->length > EDITOR_MAX_BYTES)
        return false;
    AUTO_BUFFER struct buffer line = {0};
    for (size_t i = 0; i < input->length; i++) {
        char byte = input->bytes[i];
        if (byte != '\n' || i == 0 || input->bytes[i - 1] != '\r')
            buffer_add_char(&line, (char)((unsigned char)byte >= ' '                            ? byte
                                          : editor->has_lines && (byte == '\r' || byte == '\n') ? '\n'
                                                                                                : ' '));
    }
    return splice(editor, editor->cursor, editor->cursor, buffer_text(&line));
}

bool editor_input(struct editor *editor, const struct input *input)
{
    struct key key = input->key;
    size_t at = editor->cursor;
    if (input->kind != INPUT_KEY)
        return input->kind != INPUT_PASTE || paste(editor, input);

    if (key_is(key, KEYCODE_LEFT) || key_is_ctrl(key, 'b'))
        editor->cursor = before(editor, at);
    else if (key_is(key, KEYCODE_RIGHT) || key_is_ctrl(key, 'f'))
        editor->cursor = after(editor, at);
    else if (key_is(key, KEYCODE_HOME) || key_is_ctrl(key, 'a'))
        editor->cursor = 0;
    else if (key_is(key, KEYCODE_END) || key_is_ctrl(key, 'e'))
        editor->cursor = editor->text.length;
    else if (key_is(key, KEYCODE_BACKSPACE) || key_is_ctrl(key, 'h'))
        splice(editor, before(editor, at), at, "");
    else if (key_is(key, KEYCODE_DELETE) || key_is_ctrl(key, 'd'))
        splice(editor, at, after(editor, at), "");
    else if (key_is_ctrl(key, 'w'))
        splice(editor, word_before(editor, at), at, "");
    else if (key_is_ctrl(key, 'u'))
        splice(editor, 0, at, "");
    else if (key_is_ctrl(key, 'k'))
        splice(editor, at, editor->text.length, "");
    else if (editor->has_lines && (key.code == KEYCODE_ENTER || key_is_ctrl(key, 'j')))
        return splice(editor, at, at, "\n");
    else if (key.mods == 0 && key.code < KEYCODE_UNKNOWN && !text_is_unsafe(key.code)) {
        AUTO_BUFFER struct buffer typed = {0};
        buffer_add_utf8(&typed, key.code);
        return splice(editor, at, at, buffer_text(&typed));
    }
    return true;
}

void editor_draw(const struct editor *editor, struct pen *pen, bool focused)
{
    const char *text = buffer_text(&editor->text);
    if (!focused) {
        pen_text(pen, ROLE_TEXT, text);
        return;
    }
    AUTO_FREE char *head = str_copy_n(text, editor->cursor);
    int width = pen_width(pen, head), most = pen_room(pen) - 1;
    pen_column(pen, ROLE_TEXT, head, width < most ? width : most, FIT_TAIL);
    canvas_cursor(&pen->canvas, 0, pen->col);
    pen_text(pen, ROLE_TEXT, text + editor->cursor);
}

/* Where the row that starts at `start` ends: at a newline, or else after the last blank that fits. */
static size_t row_end(const struct editor *editor, const struct pen *pen, size_t start)
{
    const char *text = buffer_text(&editor->text);
    size_t at = start, fitting = start;
    for (int cols = 0; text[at] && text[at] != '\n'; at = after(editor, at)) {
        AUTO_FREE char *character = str_copy_n(text + at, after(editor, at) - at);
        if ((cols += pen_width(pen, character)) >= pen_room(pen) && at > start)
            return fitting > start ? fitting : at;
        fitting = text[at] == ' ' ? at + 1 : fitting;
    }
    return at + 1;
}

void editor_draw_lines(const struct editor *editor, const struct canvas *canvas, bool focused)
{
    const char *text = buffer_text(&editor->text);
    const struct pen ruler = pen_at(canvas, 0, 0);
    AUTO_FREE size_t *starts = NULL;
    size_t count = 0, cursor_row = 0;
    for (size_t at = 0; at <= editor->text.length; at = row_end(editor, &ruler, at)) {
        cursor_row = at <= editor->cursor ? count : cursor_row;
        *ARRAY_PUSH(starts, count) = at;
    }
    size_t first = (size_t)MAX((int)cursor_row - canvas->rows + 1, 0);
    for (size_t row = first; row < count && row - first < (size_t)canvas->rows; row++) {
        struct pen pen = pen_at(canvas, (int)(row - first), 0);
        size_t end =
            row + 1 < count ? starts[row + 1] - (text[starts[row + 1] - 1] == '\n') : editor->text.length;
        size_t middle = row == cursor_row ? editor->cursor : end;
        pen_bytes(&pen, ROLE_TEXT, text + starts[row], middle - starts[row]);
        if (focused && row == cursor_row)
            canvas_cursor(&pen.canvas, 0, pen.col);
        pen_bytes(&pen, ROLE_TEXT, text + middle, end - middle);
    }
}
