#include "dialog.h"

#include <stdlib.h>
#include <sys/param.h>

#include "../draw/grid.h"
#include "../tty/keys.h"

enum { DIALOG_COLS = 72, BOX_MARGIN = 3, LABEL_COLS = 10, ROOMY_COLS = 100, LINES_ROWS = 5 };

struct dialog *dialog_new(enum role role, const char *title, const char *format, ...)
{
    struct dialog *dialog = NEW(struct dialog);
    va_list arguments;
    va_start(arguments, format);
    dialog->text = str_vformat(format, arguments);
    va_end(arguments);
    dialog->role = role;
    dialog->title = str_copy(title);
    return dialog;
}

void dialog_add_choice(struct dialog *dialog, char key, const char *label)
{
    dialog->choices[dialog->choice_count++] = (struct dialog_choice){key, label};
}

void dialog_add_field(struct dialog *dialog, const char *label, const char *hint, const char *initial)
{
    struct dialog_field *field = &dialog->fields[dialog->field_count++];
    field->label = label;
    field->hint = hint;
    editor_set(&field->editor, initial);
}

const char *dialog_value(const struct dialog *dialog, size_t field)
{
    return buffer_text(&dialog->fields[field].editor.text);
}

void dialog_free(struct dialog *dialog)
{
    for (size_t i = 0; i < dialog->field_count; i++)
        editor_release(&dialog->fields[i].editor);
    free(dialog->title);
    free(dialog->text);
    free(dialog->subject);
    message_release(&dialog->request);
    free(dialog->problem);
    free(dialog);
}

static enum dialog_outcome form_input(struct dialog *dialog, const struct input *input)
{
    struct key key = input->kind == INPUT_KEY ? input->key : (struct key){0};
    if (key_is(key, KEYCODE_ENTER))
        return DIALOG_ACCEPTED;
    if (key_is(key, KEYCODE_TAB) || key_is(key, KEYCODE_DOWN))
        dialog->field = (dialog->field + 1) % dialog->field_count;
    else if (key.code == KEYCODE_TAB || key_is(key, KEYCODE_UP))
        dialog->field = (dialog->field + dialog->field_count - 1) % dialog->field_count;
    else if (!editor_input(&dialog->fields[dialog->field].editor, input))
        str_replace(&dialog->problem, "that is too long: a field holds 16 KB");
    return DIALOG_STAYS;
}

static bool armed(const struct dialog *dialog, int64_t now_ms)
{
    return dialog->painted_ms && now_ms - dialog->painted_ms >= ARMING_MS;
}

enum dialog_outcome dialog_input(struct dialog *dialog, const struct input *input, bool typed, int64_t now_ms)
{
    struct key key = input->kind == INPUT_KEY ? input->key : (struct key){0};
    if (key_is(key, KEYCODE_ESCAPE) || key_is_ctrl(key, 'c'))
        return DIALOG_DECLINED;
    if (dialog->field_count)
        return form_input(dialog, input);

    for (size_t i = 0; i < dialog->choice_count; i++) {
        if (key_is(key, (uint32_t)dialog->choices[i].key) && typed && armed(dialog, now_ms)) {
            dialog->chosen = dialog->choices[i].key;
            return DIALOG_ACCEPTED;
        }
    }
    dialog->scroll += key_is(key, KEYCODE_DOWN) || key_is(key, 'j');
    dialog->scroll -= key_is(key, KEYCODE_UP) || key_is(key, 'k');
    bool closes = dialog->choice_count ? key_is(key, 'n') : key_is(key, KEYCODE_ENTER);
    return closes || key_is(key, 'q') ? DIALOG_DECLINED : DIALOG_STAYS;
}

struct canvas draw_box(const struct canvas *screen, int rows, int cols, enum role role, const char *title)
{
    rows = MIN(rows + 4, screen->rows);
    cols = MIN(cols + 2 * BOX_MARGIN, screen->cols);
    struct canvas box = canvas_part(screen, (screen->rows - rows) / 2, (screen->cols - cols) / 2, rows, cols);
    canvas_fade(screen);
    canvas_frame(&box, role, true);
    canvas_cursor(screen, -1, -1);
    struct pen pen = pen_at(&box, 0, 2);
    pen.canvas.cols -= 2;
    pen_printf(&pen, ROLE_STRONG, " %s ", title);
    return canvas_part(&box, 2, BOX_MARGIN, rows - 4, cols - 2 * BOX_MARGIN);
}

int hint_gap(const struct pen *pen)
{
    return pen->canvas.grid->cols >= ROOMY_COLS ? 3 : 2;
}

bool draw_hint(struct pen *pen, enum role key_role, const char *key, const char *label)
{
    if (!*key)
        return true;
    if (pen_width(pen, key) + 1 + pen_width(pen, label) > pen_room(pen))
        return false;
    pen_text(pen, key_role, key);
    pen_printf(pen, key_role == ROLE_MUTED ? ROLE_MUTED : ROLE_TEXT, " %s", label);
    pen->col += hint_gap(pen);
    return true;
}

static int rows_of(const struct dialog_field *field)
{
    return field->editor.has_lines ? LINES_ROWS : 1;
}

static void draw_field(const struct dialog *dialog, size_t index, const struct canvas *box, int row)
{
    struct pen pen = pen_at(box, row, 0);
    const struct dialog_field *field = &dialog->fields[index];
    bool focused = index == dialog->field;
    if (*field->label)
        pen_column(&pen, focused ? ROLE_KEY : ROLE_MUTED, field->label, LABEL_COLS, FIT_LEFT);
    pen_column(&pen, ROLE_KEY, focused ? canvas_glyph(&pen.canvas, GLYPH_CHAIN) : "", 2, FIT_LEFT);
    struct canvas lines = canvas_part(box, row, pen.col, LINES_ROWS - 1, pen_room(&pen));
    if (field->editor.has_lines)
        editor_draw_lines(&field->editor, &lines, focused);
    else
        editor_draw(&field->editor, &pen, focused);
    if (field->editor.text.length == 0 && field->hint)
        pen_text(&pen, ROLE_MUTED, field->hint);
}

static void draw_keys(const struct dialog *dialog, struct pen pen, bool scrolls, int64_t now_ms)
{
    for (size_t i = 0; i < dialog->choice_count; i++)
        draw_hint(&pen, armed(dialog, now_ms) ? ROLE_KEY : ROLE_MUTED, (char[]){dialog->choices[i].key, 0},
                  dialog->choices[i].label);
    if (dialog->field_count)
        draw_hint(&pen, ROLE_KEY, "enter", "accept");
    if (dialog->field_count && dialog->fields[dialog->field].editor.has_lines)
        draw_hint(&pen, ROLE_KEY, "ctrl-j", "new line");
    if (dialog->field_count > 1)
        draw_hint(&pen, ROLE_KEY, "tab", "next field");
    draw_hint(&pen, ROLE_KEY, "esc", dialog->accepted ? "cancel" : "close");
    if (scrolls)
        draw_hint(&pen, ROLE_KEY, "j/k", "there is more");
}

/* The rows that a paragraph takes, with the blank one below it. */
static int paragraph_rows(const struct canvas *screen, int cols, const char *text)
{
    struct canvas nowhere = canvas_part(screen, 0, 0, 0, cols);
    return text && *text ? canvas_paragraph(&nowhere, 0, ROLE_TEXT, text) + 1 : 0;
}

void dialog_draw(struct dialog *dialog, const struct canvas *screen, int64_t now_ms)
{
    int cols = MIN(DIALOG_COLS, screen->cols) - 2 * BOX_MARGIN;
    int text_rows = paragraph_rows(screen, cols, dialog->text);
    int field_rows = dialog->field_count > 0;
    for (size_t i = 0; i < dialog->field_count; i++)
        field_rows += rows_of(&dialog->fields[i]);
    int foot_rows = field_rows + paragraph_rows(screen, cols, dialog->problem) + 1;
    struct canvas box = draw_box(screen, text_rows + foot_rows, cols, dialog->role, dialog->title);
    if (!dialog->painted_ms)
        dialog->painted_ms = now_ms;

    int foot = box.rows - foot_rows;
    struct canvas text = canvas_part(&box, 0, 0, foot - 1, cols);
    dialog->scroll = MAX(MIN(dialog->scroll, text_rows - foot), 0);
    canvas_paragraph(&text, -dialog->scroll, ROLE_TEXT, dialog->text);
    int row = foot;
    for (size_t i = 0; i < dialog->field_count; row += rows_of(&dialog->fields[i++]))
        draw_field(dialog, i, &box, row);
    if (dialog->problem)
        canvas_paragraph(&box, foot + field_rows, ROLE_DANGER, dialog->problem);
    draw_keys(dialog, pen_at(&box, box.rows - 1, 0), text_rows > foot, now_ms);
}
