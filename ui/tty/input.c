#include "input.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "weir/term.h"

#define PASTE_BEGIN "\033[200~"
#define PASTE_END "\033[201~"

enum { ESCAPE = 0x1b, MARKER_BYTES = sizeof(PASTE_BEGIN) - 1, MAX_NUMBERS = 3, NUMBER_MAX = 0x10ffff };

struct input_decoder {
    input_handler *handler;
    void *context;
    struct buffer waiting; /* received, and not yet a whole event */
    struct buffer told;    /* the last keys, while they also spell the start of a paste or a report */
    bool pasting;
    bool overflowed;
};

/* The parameters of a control sequence, without their sub-parameters. A missing one is 0. */
struct numbers {
    unsigned at[MAX_NUMBERS];
    unsigned base_key; /* in kitty's CODE:SHIFTED:BASE, what the same key is on a US layout */
};

struct input_decoder *input_decoder_new(input_handler *handler, void *context)
{
    struct input_decoder *decoder = NEW(struct input_decoder);
    decoder->handler = handler;
    decoder->context = context;
    return decoder;
}

void input_decoder_free(struct input_decoder *decoder)
{
    if (!decoder)
        return;
    buffer_release(&decoder->waiting);
    buffer_release(&decoder->told);
    free(decoder);
}

/* Whether `text` starts as a paste, a mouse report or a colour report does, as far as it goes. */
static bool could_open_report(const struct buffer *text)
{
    static const char *const openers[] = {PASTE_BEGIN, "\033[<", "\033]10;", "\033]11;"};

    for (size_t i = 0; i < ARRAY_LENGTH(openers); i++) {
        size_t length = strlen(openers[i]);
        if (memcmp(buffer_text(text), openers[i], text->length < length ? text->length : length) == 0)
            return true;
    }
    return false;
}

static void deliver(struct input_decoder *decoder, struct input input, struct bytes raw)
{
    if (input.kind != INPUT_KEY || raw.data[0] == ESCAPE)
        buffer_truncate(&decoder->told, 0);
    if (input.kind == INPUT_KEY)
        buffer_add(&decoder->told, raw.data, raw.length);
    decoder->pasting = bytes_equal(buffer_bytes(&decoder->told), bytes_of(PASTE_BEGIN));
    if (decoder->told.length >= MARKER_BYTES || !could_open_report(&decoder->told))
        buffer_truncate(&decoder->told, 0);

    input.bytes = (const char *)raw.data;
    input.length = raw.length;
    decoder->handler(&input, decoder->context);
}

static struct input key_input(uint32_t code, unsigned mods)
{
    return (struct input){.kind = INPUT_KEY, .key = {code, mods}};
}

/* A character or a control key. Returns its length, or 0 if more of it is to come. */
static size_t read_character(struct bytes text, struct input *out)
{
    uint8_t first = text.data[0];
    if (first < ' ' && first != KEYCODE_TAB && first != KEYCODE_ENTER && first != ESCAPE) {
        *out = key_input(first ? (uint32_t)tolower(first + '@') : ' ', MOD_CTRL);
        return 1;
    }

    uint32_t code = 0;
    size_t length = utf8_decode(text, &code);
    if (length == 0 && term_utf8_is_cut(text))
        return 0;
    *out = key_input(length ? code : KEYCODE_UNKNOWN, 0);
    return length ? length : 1;
}

static struct numbers read_numbers(struct bytes text)
{
    struct numbers numbers = {0};
    size_t index = 0;
    size_t subparameter = 0;

    for (size_t i = 0; i < text.length && index < MAX_NUMBERS; i++) {
        uint8_t byte = text.data[i];
        if (byte == ';' || byte == ':') {
            subparameter = byte == ':' ? subparameter + 1 : 0;
            index += !subparameter;
        } else if (isdigit(byte) && !subparameter && numbers.at[index] <= NUMBER_MAX) {
            numbers.at[index] = numbers.at[index] * 10 + (byte - '0');
        } else if (isdigit(byte) && index == 0 && subparameter == 2 && numbers.base_key <= NUMBER_MAX) {
            numbers.base_key = numbers.base_key * 10 + (byte - '0');
        }
    }
    return numbers;
}

static uint32_t code_of_letter(uint8_t letter)
{
    if (letter >= 'A' && letter <= 'D')
        return KEYCODE_UP + (letter - 'A');
    if (letter >= 'P' && letter <= 'S')
        return KEYCODE_F1 + (letter - 'P');
    return letter == 'H' ? KEYCODE_HOME : letter == 'F' ? KEYCODE_END : KEYCODE_UNKNOWN;
}

static uint32_t code_of_number(unsigned number)
{
    static const uint32_t codes[] = {
        [1] = KEYCODE_HOME,    [2] = KEYCODE_INSERT,    [3] = KEYCODE_DELETE,   [4] = KEYCODE_END,
        [5] = KEYCODE_PAGE_UP, [6] = KEYCODE_PAGE_DOWN, [7] = KEYCODE_HOME,     [8] = KEYCODE_END,
        [11] = KEYCODE_F1,     [12] = KEYCODE_F1 + 1,   [13] = KEYCODE_F1 + 2,  [14] = KEYCODE_F1 + 3,
        [15] = KEYCODE_F1 + 4, [17] = KEYCODE_F1 + 5,   [18] = KEYCODE_F1 + 6,  [19] = KEYCODE_F1 + 7,
        [20] = KEYCODE_F1 + 8, [21] = KEYCODE_F1 + 9,   [23] = KEYCODE_F1 + 10, [24] = KEYCODE_F12,
    };
    return number < ARRAY_LENGTH(codes) && codes[number] ? codes[number] : KEYCODE_UNKNOWN;
}

/* A key that the terminal names by its code point, as kitty's protocol and xterm's modifyOtherKeys do. */
static struct input extended_key(uint32_t code, unsigned mods)
{
    enum { PRIVATE_FIRST = 0xe000, PRIVATE_LAST = 0xf8ff, KEYPAD_ENTER = 57414 };

    if (code == KEYPAD_ENTER)
        return key_input(KEYCODE_ENTER, mods);
    if (code > NUMBER_MAX || (code >= PRIVATE_FIRST && code <= PRIVATE_LAST))
        return key_input(KEYCODE_UNKNOWN, mods);
    if ((mods & MOD_SHIFT) && !(mods & MOD_CTRL) && code > ' ' && code < KEYCODE_BACKSPACE)
        return key_input((uint32_t)toupper((int)code), mods & ~(unsigned)MOD_SHIFT);
    return key_input(code, mods);
}

/* `code` is xterm's: the button, modifiers and motion in one number. Positions count from 1. */
static struct input mouse_input(unsigned code, unsigned col, unsigned row, bool released)
{
    enum { SHIFT = 4, ALT = 8, CTRL = 16, MOVED = 32, WHEEL = 64 };
    unsigned button = code & ~(unsigned)(SHIFT | ALT | CTRL | MOVED);
    struct mouse mouse = {
        .action = (code & MOVED) ? MOUSE_MOVE
                  : released     ? MOUSE_RELEASE
                                 : MOUSE_PRESS,
        .mods =
            ((code & SHIFT) ? MOD_SHIFT : 0) | ((code & ALT) ? MOD_ALT : 0) | ((code & CTRL) ? MOD_CTRL : 0),
        .row = row ? (int)row - 1 : 0,
        .col = col ? (int)col - 1 : 0,
    };

    if (button < 3)
        mouse.button = MOUSE_LEFT + button;
    else if (button == WHEEL || button == WHEEL + 1)
        mouse.button = MOUSE_WHEEL_UP + (button - WHEEL);
    else if (button != 3)
        return (struct input){.kind = INPUT_REPLY};
    return (struct input){.kind = INPUT_MOUSE, .mouse = mouse};
}

static struct input control_input(struct bytes parameters, uint8_t final)
{
    struct numbers numbers = read_numbers(parameters);
    uint8_t leader = parameters.length ? parameters.data[0] : 0;
    unsigned mods = numbers.at[1] ? (numbers.at[1] - 1) & (MOD_SHIFT | MOD_ALT | MOD_CTRL | MOD_SUPER) : 0;

    if (leader == '<' && (final == 'M' || final == 'm'))
        return mouse_input(numbers.at[0], numbers.at[1], numbers.at[2], final == 'm');
    if (leader >= '<')
        return (struct input){.kind = INPUT_REPLY};
    if (!leader && (final == 'I' || final == 'O'))
        return (struct input){.kind = INPUT_FOCUS, .focused = final == 'I'};
    bool by_place = mods & MOD_CTRL && numbers.at[0] > KEYCODE_BACKSPACE && numbers.base_key;
    if (final == 'u')
        return extended_key(by_place ? numbers.base_key : numbers.at[0], mods);
    if (final == '~' && numbers.at[0] == 201)
        return (struct input){.kind = INPUT_REPLY};
    if (final == '~')
        return numbers.at[0] == 27 ? extended_key(numbers.at[2], mods)
                                   : key_input(code_of_number(numbers.at[0]), mods);
    if (final == 'Z')
        return key_input(KEYCODE_TAB, mods | MOD_SHIFT);
    return key_input(code_of_letter(final), mods);
}

/* The mouse report of terminals that lack the SGR form: three raw bytes, which could pass for keys. */
static size_t read_old_mouse(struct bytes text, struct input *out)
{
    enum { LENGTH = 6, BUTTON_BITS = 3 };
    if (text.length < LENGTH)
        return 0;
    uint8_t code = text.data[3] - ' ';
    *out = mouse_input(code, (uint8_t)(text.data[4] - ' '), (uint8_t)(text.data[5] - ' '),
                       (code & BUTTON_BITS) == BUTTON_BITS);
    return LENGTH;
}

static size_t read_control_sequence(struct bytes text, struct input *out)
{
    if (text.length > 2 && text.data[2] == 'M')
        return read_old_mouse(text, out);
    if (text.length > 2 && text.data[2] == '[') { /* F1 to F5 on the Linux console */
        *out = key_input(KEYCODE_UNKNOWN, 0);
        return text.length > 3 ? 4 : 0;
    }
    for (size_t at = 2; at < text.length; at++) {
        uint8_t byte = text.data[at];
        if (byte < ' ' || byte > '~' || at == INPUT_SEQUENCE_MAX_BYTES) {
            *out = at == 2 ? key_input('[', MOD_ALT) : key_input(KEYCODE_UNKNOWN, 0);
            return at;
        }
        if (byte >= '@') {
            *out = control_input((struct bytes){text.data + 2, at - 2}, byte);
            return at + 1;
        }
    }
    return 0;
}

static size_t read_report(struct bytes text, struct input *out)
{
    *out = (struct input){.kind = INPUT_REPLY};
    for (size_t at = 2; at < text.length; at++) {
        uint8_t byte = text.data[at];
        if (byte == '\a' || (byte == '\\' && text.data[at - 1] == ESCAPE))
            return at + 1;
        if (text.data[at - 1] == ESCAPE)
            return at - 1;
        if ((byte < ' ' && byte != ESCAPE) || at >= INPUT_SEQUENCE_MAX_BYTES)
            return at;
    }
    return 0;
}

/* Returns the length of the event at the start of `text`, or 0 if more of it is to come. */
static size_t read_event(struct bytes text, struct input *out)
{
    if (text.data[0] != ESCAPE || text.length == 1 || text.data[1] == ESCAPE)
        return read_character(text, out);

    uint8_t opener = text.data[1];
    if (opener == '[')
        return read_control_sequence(text, out);
    if (text.length == 2 && (opener == 'O' || opener == ']'))
        return 0;
    if (opener == ']' && isdigit(text.data[2]))
        return read_report(text, out);
    if (opener == 'O' && isalpha(text.data[2])) {
        *out = key_input(text.data[2] == 'M' ? KEYCODE_ENTER : code_of_letter(text.data[2]), 0);
        return 3;
    }

    size_t length = read_character(bytes_from(text, 1), out);
    out->key.mods |= MOD_ALT;
    return length ? length + 1 : 0;
}

/* Returns how much of `text` is used up. The first `searched` bytes are known to hold no end marker. */
static size_t take_paste(struct input_decoder *decoder, struct bytes text, size_t searched)
{
    struct bytes fresh = bytes_from(text, searched);
    const uint8_t *end = fresh.length ? memmem(fresh.data, fresh.length, PASTE_END, MARKER_BYTES) : NULL;
    if (!end) {
        if (text.length <= INPUT_PASTE_MAX_BYTES + MARKER_BYTES)
            return 0;
        decoder->overflowed = true;
        return text.length - MARKER_BYTES;
    }

    size_t length = (size_t)(end - text.data);
    bool too_long = decoder->overflowed || length > INPUT_PASTE_MAX_BYTES;
    decoder->overflowed = false;
    deliver(decoder, (struct input){.kind = INPUT_PASTE, .too_long = too_long},
            (struct bytes){text.data, too_long ? 0 : length});
    return length + MARKER_BYTES;
}

static size_t take_event(struct input_decoder *decoder, struct bytes text)
{
    struct input input = {0};
    size_t length = read_event(text, &input);
    struct bytes raw = {text.data, length};

    if (bytes_equal(raw, bytes_of(PASTE_BEGIN)))
        decoder->pasting = true;
    else if (length)
        deliver(decoder, input, raw);
    return length;
}

/* A slow link can cut a sequence just after its Esc, which has by now gone out as a key. */
static void rejoin(struct input_decoder *decoder, const char *bytes, size_t length)
{
    if (decoder->told.length == 0 || decoder->waiting.length || decoder->pasting || length < 2)
        return;

    size_t told = decoder->told.length;
    buffer_add(&decoder->told, bytes, length < MARKER_BYTES ? length : MARKER_BYTES);
    if (could_open_report(&decoder->told))
        buffer_add(&decoder->waiting, decoder->told.data, told);
    buffer_truncate(&decoder->told, 0);
}

void input_feed(struct input_decoder *decoder, const char *bytes, size_t length)
{
    rejoin(decoder, bytes, length);
    size_t searched = decoder->waiting.length > MARKER_BYTES ? decoder->waiting.length - MARKER_BYTES : 0;
    buffer_add(&decoder->waiting, bytes, length);

    struct bytes rest = buffer_bytes(&decoder->waiting);
    for (size_t used = 1; used && rest.length; searched = 0) {
        used = decoder->pasting ? take_paste(decoder, rest, searched) : take_event(decoder, rest);
        rest = bytes_from(rest, used);
    }
    if (rest.length < decoder->waiting.length)
        buffer_drop(&decoder->waiting, decoder->waiting.length - rest.length);
}

bool input_pending(const struct input_decoder *decoder)
{
    const struct buffer *waiting = &decoder->waiting;
    if (decoder->pasting || waiting->length == 0)
        return false;
    return waiting->data[0] != ESCAPE || waiting->length == 2;
}

void input_flush(struct input_decoder *decoder)
{
    if (!input_pending(decoder))
        return;

    struct bytes raw = buffer_bytes(&decoder->waiting);
    bool alt = raw.data[0] == ESCAPE && isascii(raw.data[1]);
    deliver(decoder, alt ? key_input(raw.data[1], MOD_ALT) : key_input(KEYCODE_UNKNOWN, 0), raw);
    buffer_truncate(&decoder->waiting, 0);
}

bool input_reply_colour(const struct input *reply, int which, uint32_t *rgb)
{
    if (reply->kind != INPUT_REPLY)
        return false;

    AUTO_FREE char *text = str_copy_n(reply->bytes, reply->length);
    AUTO_FREE char *prefix = str_format("\033]%d;rgb:", which);
    const char *at = str_after(text, prefix);
    *rgb = 0;
    for (int channel = 0; at && channel < 3; channel++) {
        size_t digits = strspn(at, "0123456789abcdefABCDEF");
        if (digits < 1 || digits > 4 || (channel < 2 && at[digits] != '/'))
            return false;
        *rgb = *rgb << 8 | (uint32_t)(strtoul(at, NULL, 16) * 255 / ((1UL << (4 * digits)) - 1));
        at += digits + 1;
    }
    return at != NULL;
}
