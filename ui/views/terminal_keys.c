/* What goes from the user to the program: keys, pastes, the mouse, focus and colours. */
#include <string.h>
#include <sys/param.h>

#include "terminal.h"
#include "views.h"

enum { WHEEL_LINES = 3 };

/* kitty's first level, and with each key its place on a US layout, so that Ctrl-] is known on any. */
enum { KITTY_WITH_BASE_KEYS = 5 };

bool keys_reach_program(const struct terminal_tab *tab)
{
    return tab->viewer && tab->live && !tab->lost;
}

static void emit(const struct terminal_tab *tab, const struct buffer *text)
{
    if (text->length)
        ui_emit(tab->view.ui, text->data, text->length);
}

/* While the program has the keys, the user's terminal sends them as the program would have had them. A
 * terminal without kitty's protocol may still tell Shift+Enter from Enter in xterm's way. */
void keys_mirror_modes(struct terminal_tab *tab)
{
    struct term_modes wanted = {0};
    if (tab->focused && keys_reach_program(tab) && !tab->browse.active)
        wanted = terminal_frame(tab->viewer)->modes;
    wanted.other_keys = MAX(wanted.other_keys, wanted.kitty_keys);

    AUTO_BUFFER struct buffer text = {0};
    if (wanted.other_keys != tab->mirrored.other_keys)
        buffer_addf(&text, "\033[>4;%dm", wanted.other_keys);
    if (wanted.kitty_keys != tab->mirrored.kitty_keys)
        buffer_addf(&text, "\033[=%du", wanted.kitty_keys ? KITTY_WITH_BASE_KEYS : 0);
    if (wanted.cursor_shape != tab->mirrored.cursor_shape)
        buffer_addf(&text, "\033[%d q", wanted.cursor_shape);
    emit(tab, &text);
    tab->mirrored = wanted;
}

void keys_tell_colours(const struct terminal_tab *tab)
{
    if (keys_reach_program(tab) && tab->colours_known[0] && tab->colours_known[1])
        terminal_colours(tab->viewer, tab->colours[0], tab->colours[1]);
}

void keys_tell_focus(const struct terminal_tab *tab)
{
    if (keys_reach_program(tab))
        terminal_focus(tab->viewer, tab->focused && !tab->window_unfocused);
}

/* A key goes as it came, unless the program would not know it in that spelling. */
static void send_key(const struct terminal_tab *tab, const struct input *input)
{
    const struct term_modes *modes = &terminal_frame(tab->viewer)->modes;
    struct key key = input->key;
    AUTO_BUFFER struct buffer text = {0};

    buffer_add(&text, input->bytes, input->length);
    bool as_xterm = str_starts_with(buffer_text(&text), "\033[27;") && str_ends_with(buffer_text(&text), "~");
    bool has_base_key = str_starts_with(buffer_text(&text), "\033[") && str_ends_with(text.data, "u") &&
                        strcspn(text.data, ":") < strcspn(text.data, ";");
    if (key.mods == 0 && key.code >= KEYCODE_UP && key.code <= KEYCODE_END) {
        buffer_truncate(&text, 0);
        buffer_addf(&text, "\033[%c", "ABCDHF"[key.code - KEYCODE_UP]);
    } else if (has_base_key && !(key.mods & MOD_CTRL)) {
        size_t code = strcspn(text.data, ":");
        AUTO_FREE char *rest = str_copy(text.data + strcspn(text.data, ";u"));
        buffer_truncate(&text, code);
        buffer_add_text(&text, rest);
    } else if ((has_base_key || (as_xterm && modes->kitty_keys && !modes->other_keys)) &&
               key.code < KEYCODE_UNKNOWN) {
        buffer_truncate(&text, 0);
        buffer_addf(&text, "\033[%u;%uu", key.code, key.mods + 1);
    }
    terminal_key(tab->viewer, buffer_bytes(&text));
}

static bool take_key(struct terminal_tab *tab, const struct input *input)
{
    if (!browse_is_plain(tab))
        ui_redraw(tab->view.ui);
    if (tab->browse.active) {
        browse_key(tab, input->key);
        return true;
    }
    if (!keys_reach_program(tab))
        return tab->live;

    if (input->key.mods == MOD_SHIFT && !terminal_frame(tab->viewer)->modes.alternate &&
        (input->key.code == KEYCODE_PAGE_UP || input->key.code == KEYCODE_PAGE_DOWN)) {
        browse_scroll(tab, input->key.code == KEYCODE_PAGE_UP ? 1 - tab->rows : tab->rows - 1);
        return true;
    }
    browse_leave(tab);
    send_key(tab, input);
    return true;
}

static void take_paste(struct terminal_tab *tab, const struct input *input)
{
    struct bytes text = {(const uint8_t *)input->bytes, input->length};

    if (input->too_long) {
        ui_say(tab->view.ui, ROLE_WARNING, "That paste is over %s, so none of it was sent. Put it in a file.",
               size_label(INPUT_PASTE_MAX_BYTES).text);
    } else if (tab->browse.active) {
        browse_paste(tab, text);
    } else if (keys_reach_program(tab) && !files_offer(tab, text)) {
        browse_leave(tab);
        terminal_paste(tab->viewer, text);
    }
}

static void take_mouse(struct terminal_tab *tab, const struct mouse *mouse)
{
    const struct term_frame *frame = terminal_frame(tab->viewer);
    bool at_program = keys_reach_program(tab) && !tab->browse.active && !tab->browse.held;
    bool up = mouse->button == MOUSE_WHEEL_UP, wheel = up || mouse->button == MOUSE_WHEEL_DOWN;

    if (at_program && frame->modes.mouse && (tab->focused || wheel)) {
        terminal_mouse(tab->viewer, (struct term_pointer){
                                        .row = mouse->row,
                                        .col = mouse->col,
                                        .button = mouse->action == MOUSE_MOVE ? 0 : (int)mouse->button,
                                        .pressed = mouse->action == MOUSE_PRESS,
                                        .mods = mouse->mods,
                                    });
    } else if (wheel && at_program && frame->modes.alternate) {
        for (int step = 0; step < WHEEL_LINES; step++)
            terminal_key(tab->viewer, bytes_of(up ? "\033[A" : "\033[B"));
    } else if (wheel) {
        browse_scroll(tab, up ? -WHEEL_LINES : WHEEL_LINES);
    } else if (mouse->button == MOUSE_LEFT) {
        if (mouse->action == MOUSE_RELEASE && tab->browse.dragging && tab->browse.selecting == SELECT_NOTHING)
            links_offer(tab, mouse->row, mouse->col);
        browse_drag(tab, mouse);
    }
}

static void take_reply(struct terminal_tab *tab, const struct input *input)
{
    enum { FOREGROUND = 10 };
    for (int i = 0; i < 2; i++) {
        uint32_t rgb;
        if (input_reply_colour(input, FOREGROUND + i, &rgb)) {
            tab->colours[i] = rgb;
            tab->colours_known[i] = true;
            keys_tell_colours(tab);
        }
    }
}

bool keys_take(struct view *view, const struct input *input)
{
    struct terminal_tab *tab = (struct terminal_tab *)view;

    if (input->kind == INPUT_REPLY) {
        take_reply(tab, input);
    } else if (input->kind == INPUT_FOCUS) {
        tab->window_unfocused = !input->focused;
        keys_tell_focus(tab);
    } else if (!tab->viewer) {
        return false;
    } else if (input->kind == INPUT_KEY) {
        return take_key(tab, input);
    } else if (input->kind == INPUT_PASTE) {
        take_paste(tab, input);
    } else {
        take_mouse(tab, &input->mouse);
    }
    return true;
}
