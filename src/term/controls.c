/* The control sequences that a program may use. What is not named here is ignored. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "emulator_private.h"

enum { MODE_INSERT = 4, MODE_NEWLINE = 20 };
enum { MODE_OLD_ALTERNATE = 47, MODE_ALTERNATE = 1047, MODE_SAVE = 1048, MODE_SAVE_AND_ALTERNATE = 1049 };
enum { MODE_BRACKETED_PASTE = 2004, MODE_SYNCHRONISED = 2026 };
enum { TITLE_MAX_BYTES = 500 };

/* Cursor keys, origin, autowrap, cursor visibility, the mouse and its encodings, focus, bracketed paste. */
static const int modes_for_vterm[] = {1, 6, 7, 25, 1000, 1002, 1003, 1004, 1005, 1006, 1015, 2004};

PRINTF_LIKE(2, 3) static void reply(struct emulator *emulator, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = str_vformat(format, arguments);
    va_end(arguments);
    emulator->handlers->write(emulator->owner, bytes_of(text));
}

static struct screen_memory *memory(struct emulator *emulator)
{
    return &emulator->memory[emulator->grid.hidden != NULL];
}

static void save_cursor(struct emulator *emulator)
{
    memory(emulator)->cursor = emulator_position(emulator);
    memory(emulator)->style = emulator->style;
}

static void restore_cursor(struct emulator *emulator)
{
    emulator_move(emulator, memory(emulator)->cursor);
    emulator->style = memory(emulator)->style;
}

static void show_alternate(struct emulator *emulator, bool on, bool restore)
{
    if (on && !emulator->grid.hidden)
        save_cursor(emulator); /* a resize needs it too */
    term_grid_show_alternate(&emulator->grid, on);
    emulator->memory[1].kitty_keys = 0;
    emulator->in_text = false;
    if (!on && restore)
        restore_cursor(emulator);
}

static bool is_for_vterm(int mode)
{
    for (size_t i = 0; i < ARRAY_LENGTH(modes_for_vterm); i++)
        if (mode == modes_for_vterm[i])
            return true;
    return false;
}

static void set_private_modes(struct emulator *emulator, const struct sequence *sequence)
{
    bool on = sequence->final == 'h';
    for (int i = 0; i < sequence->count; i++) {
        int mode = sequence->numbers[i];
        if (mode == MODE_BRACKETED_PASTE)
            emulator->brackets_pastes = on;
        if (is_for_vterm(mode))
            emulator_tell_vterm(emulator, "\033[?%d%c", mode, sequence->final);
        else if (mode == MODE_OLD_ALTERNATE || mode == MODE_ALTERNATE || mode == MODE_SAVE_AND_ALTERNATE)
            show_alternate(emulator, on, mode == MODE_SAVE_AND_ALTERNATE);
        else if (mode == MODE_SAVE)
            (on ? save_cursor : restore_cursor)(emulator);
        else if (mode == MODE_SYNCHRONISED)
            emulator->drawing = on;
    }
}

static void set_modes(struct emulator *emulator, const struct sequence *sequence)
{
    for (int i = 0; i < sequence->count; i++) {
        if (sequence->numbers[i] == MODE_INSERT)
            emulator->inserting = sequence->final == 'h';
        else if (sequence->numbers[i] == MODE_NEWLINE)
            emulator_tell_vterm(emulator, "\033[%d%c", MODE_NEWLINE, sequence->final);
    }
}

static void report_mode(struct emulator *emulator, const struct sequence *sequence)
{
    enum { UNKNOWN, SET, RESET };
    int mode = sequence->numbers[0];

    if (is_for_vterm(mode))
        emulator_tell_vterm(emulator, "\033[?%d$p", mode);
    else if (mode == MODE_SYNCHRONISED)
        reply(emulator, "\033[?%d;%d$y", mode, emulator->drawing ? SET : RESET);
    else if (mode == MODE_SAVE_AND_ALTERNATE)
        reply(emulator, "\033[?%d;%d$y", mode, emulator->grid.hidden ? SET : RESET);
    else
        reply(emulator, "\033[?%d;%d$y", mode, UNKNOWN);
}

/* Of kitty's keyboard protocol, only the first level: it is what tells Shift+Enter from Enter. */
static void kitty_keys(struct emulator *emulator, const struct sequence *sequence)
{
    enum { ADD = 2, REMOVE = 3 };
    uint16_t *stack = &memory(emulator)->kitty_keys;
    int number = sequence->numbers[0], bit = number & 1, how = sequence->numbers[1];

    if (sequence->leader == '?')
        reply(emulator, "\033[?%du", *stack & 1);
    else if (sequence->leader == '>')
        *stack = (uint16_t)(*stack << 1 | bit);
    else if (sequence->leader == '<')
        *stack >>= MIN(MAX(number, 1), KEY_MODE_DEPTH);
    else
        *stack = (uint16_t)(how == ADD ? *stack | bit : how == REMOVE ? *stack & ~bit : (*stack & ~1) | bit);
}

static void other_keys(struct emulator *emulator, const struct sequence *sequence)
{
    if (sequence->numbers[0] == 4 || sequence->count == 0)
        emulator->modes.other_keys = (uint8_t)MIN(sequence->numbers[1], 2);
}

static void set_style(struct emulator *emulator, const struct sequence *sequence)
{
    style_apply(&emulator->style, sequence);
}

static void set_cursor_shape(struct emulator *emulator, const struct sequence *sequence)
{
    emulator->modes.cursor_shape = sequence->numbers[0] <= 6 ? (uint8_t)sequence->numbers[0] : 0;
}

static void pass_count(struct emulator *emulator, const struct sequence *sequence)
{
    int count = MIN(MAX(sequence->numbers[0], 1), TERM_MAX_COLS);
    emulator->deleting_lines = sequence->final == 'M';
    emulator_tell_vterm(emulator, "\033[%d%c", count, sequence->final);
    emulator->deleting_lines = false;
}

static void pass_choice(struct emulator *emulator, const struct sequence *sequence)
{
    const char leader[] = {sequence->leader, 0};
    emulator_tell_vterm(emulator, "\033[%s%d%c", leader, sequence->numbers[0], sequence->final);
}

static void move_cursor(struct emulator *emulator, const struct sequence *sequence)
{
    emulator_tell_vterm(emulator, "\033[%d;%dH", MAX(sequence->numbers[0], 1), MAX(sequence->numbers[1], 1));
}

static void set_margins(struct emulator *emulator, const struct sequence *sequence)
{
    int rows = emulator->grid.rows;
    int top = MAX(sequence->numbers[0], 1),
        bottom = sequence->numbers[1] ? MIN(sequence->numbers[1], rows) : rows;
    if (top < bottom)
        emulator_tell_vterm(emulator, "\033[%d;%dr\033[H", top, bottom);
}

static void erase(struct emulator *emulator, const struct sequence *sequence)
{
    enum { TO_END = 0, HISTORY = 3 };
    struct term_grid *grid = &emulator->grid;
    struct grid_cursor last = emulator->last;
    int which = sequence->numbers[0];

    /* After a full line the cursor is really past its end, so the last character stays. */
    if (sequence->final == 'K' && which == TO_END && emulator->in_text &&
        last.col + grid->lines[last.row].cells[last.col].width == grid->cols)
        return;
    if (sequence->final == 'J' && which == HISTORY)
        history_clear(&grid->history);
    else if (which < HISTORY)
        emulator_tell_vterm(emulator, "\033[%d%c", which, sequence->final);
}

static void repeat(struct emulator *emulator, const struct sequence *sequence)
{
    int count = MIN(MAX(sequence->numbers[0], 1), emulator->grid.cols);
    while (emulator->in_text && count-- > 0)
        emulator_put_point(emulator, emulator->last_point);
}

static void save_or_restore(struct emulator *emulator, const struct sequence *sequence)
{
    if (sequence->count == 0)
        (sequence->final == 's' ? save_cursor : restore_cursor)(emulator);
}

static void report_size(struct emulator *emulator, const struct sequence *sequence)
{
    enum { IN_CELLS = 18 };
    if (sequence->numbers[0] == IN_CELLS)
        reply(emulator, "\033[8;%d;%dt", emulator->grid.rows, emulator->grid.cols);
}

static void soft_reset(struct emulator *emulator, UNUSED const struct sequence *sequence)
{
    emulator->style = TERM_PLAIN;
    emulator->inserting = false;
    emulator_tell_vterm(emulator, "\033[!p\033[?25h");
}

static const struct {
    char leader, intermediate;
    const char *finals;
    void (*run)(struct emulator *emulator, const struct sequence *sequence);
} sequences[] = {
    {0, 0, "m", set_style},
    {0, 0, "Hf", move_cursor},
    {0, 0, "JK", erase},
    {0, 0, "@ABCDEFGILMPSTXZ`ade", pass_count},
    {'?', 0, "hl", set_private_modes},
    {0, 0, "hl", set_modes},
    {0, 0, "r", set_margins},
    {0, 0, "b", repeat},
    {0, 0, "su", save_or_restore},
    {0, 0, "cgn", pass_choice},
    {'>', 0, "c", pass_choice},
    {'?', 0, "n", pass_choice},
    {'?', 0, "JK", erase},
    {0, 0, "t", report_size},
    {0, ' ', "q", set_cursor_shape},
    {0, '!', "p", soft_reset},
    {'?', '$', "p", report_mode},
    {'>', 0, "m", other_keys},
    {'>', 0, "u", kitty_keys},
    {'<', 0, "u", kitty_keys},
    {'=', 0, "u", kitty_keys},
    {'?', 0, "u", kitty_keys},
};

static void run_sequence(struct emulator *emulator, const struct sequence *sequence)
{
    for (size_t i = 0; i < ARRAY_LENGTH(sequences); i++) {
        if (sequences[i].leader == sequence->leader && sequences[i].intermediate == sequence->intermediate &&
            strchr(sequences[i].finals, sequence->final)) {
            sequences[i].run(emulator, sequence);
            return;
        }
    }
}

static void run_escape(struct emulator *emulator, const struct sequence *sequence)
{
    char final = sequence->final, intermediate = sequence->intermediate;

    if (intermediate == '(' || intermediate == ')')
        emulator_tell_vterm(emulator, "\033%c%c", intermediate, final == '0' ? '0' : 'B');
    else if (intermediate)
        return;
    else if (final == '7')
        save_cursor(emulator);
    else if (final == '8')
        restore_cursor(emulator);
    else if (final == 'c')
        emulator_reset(emulator);
    else if (strchr("DEHM", final))
        emulator_tell_vterm(emulator, "\033%c", final);
}

static void run_control(struct emulator *emulator, char control)
{
    enum { SHIFT_IN = 0x0f };
    if (control == '\a') {
        emulator->handlers->bell(emulator->owner, NULL);
    } else if (control >= '\b' && control <= SHIFT_IN) {
        emulator->in_text = false;
        vterm_input_write(emulator->vterm, &control, 1);
    }
}

void controls_answer_colour(struct emulator *emulator)
{
    uint32_t rgb = 0;
    if (!emulator->handlers->colour(emulator->owner, emulator->awaited, &rgb))
        return;
    reply(emulator, "\033]%d;rgb:%04x/%04x/%04x\033\\", (int)emulator->awaited, (rgb >> 16 & 0xff) * 0x101,
          (rgb >> 8 & 0xff) * 0x101, (rgb & 0xff) * 0x101);
    emulator->awaited = 0;
}

static void run_command(struct emulator *emulator, const char *command)
{
    const char *rest;
    if ((rest = str_after(command, "1")) && *rest >= '0' && *rest <= '2' && str_equal(rest + 1, ";?")) {
        emulator->awaited = DEFAULT_FOREGROUND + (*rest - '0');
        controls_answer_colour(emulator);
    } else if ((rest = str_after(command, "52;")) && (rest = strchr(rest, ';'))) {
        if (rest[1] && rest[1] != '?') /* the clipboard is never read */
            emulator->handlers->clipboard(emulator->owner, bytes_of(rest + 1));
    } else if ((rest = str_after(command, "9;"))) {
        if (!strchr(";", rest[strspn(rest, "0123456789")])) /* numbered ones are ConEmu's, such as progress */
            emulator->handlers->bell(emulator->owner, rest);
    } else if ((rest = str_after(command, "0;")) || (rest = str_after(command, "2;"))) {
        free(emulator->title);
        emulator->title = str_format("%.*s", TITLE_MAX_BYTES, rest);
    } else if ((rest = str_after(command, "8;")) && (rest = strchr(rest, ';'))) {
        str_replace(&emulator->link, term_link_is_plain(bytes_of(rest + 1)) ? rest + 1 : NULL);
    } else if (str_starts_with(command, "7501;?")) {
        reply(emulator,
              "\033]7501;?:states=idle,working,done,blocked,error:kinds=permission,question,auth\033\\");
    } else if ((rest = str_after(command, "7501;")) && emulator->handlers->report) {
        emulator->handlers->report(emulator->owner, rest);
    } else if ((rest = str_after(command, "777;notify;"))) {
        const char *body = strchr(rest, ';');
        emulator->handlers->bell(emulator->owner, body ? body + 1 : rest);
    }
}

void controls_run(struct emulator *emulator, const struct token *token)
{
    if (token->kind == TOKEN_CONTROL)
        run_control(emulator, (char)token->point);
    else if (token->kind == TOKEN_ESCAPE)
        run_escape(emulator, token->sequence);
    else if (token->kind == TOKEN_CSI)
        run_sequence(emulator, token->sequence);
    else if (token->kind == TOKEN_COMMAND)
        run_command(emulator, (const char *)token->text.data);
}
