/* Decides whose each key, paste and click is: a dialog's, an agent's or an action's. */
#include <stdlib.h>

#include "app.h"

enum { REPLIES_KEPT = 4, WHEEL_STEPS = 3 };

static bool offer(struct view *view, const struct input *input)
{
    return view && view->class->input && view->class->input(view, input);
}

static void to_dialog(struct ui *ui, struct dialog *dialog, const struct input *input)
{
    enum dialog_outcome outcome = dialog_input(dialog, input, !ui->burst, clock_steady_ms());
    struct error err;
    if (outcome == DIALOG_ACCEPTED && dialog->accepted(ui, dialog, &err) < 0)
        str_replace(&dialog->problem, err.message);
    else if (outcome != DIALOG_STAYS)
        ui_close_dialog(ui, dialog);
}

static void to_help(struct ui *ui, struct key key)
{
    const struct keymap *map = &ui->keymap;
    int lines = keymap_binds(map, "down", key) - keymap_binds(map, "up", key);
    int pages = keymap_binds(map, "page_down", key) + key_is(key, ' ') - keymap_binds(map, "page_up", key);
    ui->help_scroll += lines + 12 * pages;
    ui->help = lines || pages;
}

static void to_filter(struct ui *ui, const struct input *input)
{
    struct key key = input->kind == INPUT_KEY ? input->key : (struct key){0};
    bool cancels = key_is(key, KEYCODE_ESCAPE) || key_is_ctrl(key, 'c');
    if (cancels)
        editor_set(ui->filtering, "");
    if (cancels || key_is(key, KEYCODE_ENTER))
        ui->filtering = NULL;
    else if (key_is(key, KEYCODE_UP) || key_is(key, KEYCODE_DOWN))
        ui_move(ui, ui->focus, key.code == KEYCODE_UP ? MOTION_UP : MOTION_DOWN);
    else
        editor_input(ui->filtering, input);
    ui_view(ui); /* the text may have moved in memory */
}

static void to_agent(struct ui *ui, struct view *view, const struct input *input)
{
    if (ui->ahead.collecting) {
        ahead_add(ui, input);
    } else if (view && view->class->captures && view->class->captures(view)) {
        offer(view, input);
    } else if (input->kind == INPUT_KEY && keymap_binds(&ui->keymap, "back", input->key)) {
        ui_focus(ui, FOCUS_SESSIONS);
    } else {
        ui_say(ui, ROLE_WARNING, "the session has ended, and takes no more keys; %s goes back",
               ui_key_for(ui, "back"));
    }
}

static void to_focus(struct ui *ui, const struct input *input)
{
    struct view *view = ui->focus == FOCUS_VIEW ? ui_view(ui) : NULL;
    bool is_key = input->kind == INPUT_KEY, prefixed = ui->prefixed;
    bool is_prefix = is_key && keymap_binds(&ui->keymap, "prefix", input->key);
    ui->prefixed = is_prefix && !prefixed && ui_captured(ui);
    if (ui->prefixed)
        return;

    if (ui_captured(ui) && (!prefixed || is_prefix || !is_key)) {
        to_agent(ui, view, input);
        return;
    }
    if (!prefixed && offer(view, input))
        return;
    if (is_key) {
        ahead_end(ui, NULL);
        ui->typing = false;
        actions_run(ui, input->key);
    }
}

static void scroll(struct ui *ui, enum focus pane, const struct mouse *mouse)
{
    for (int i = 0; i < (pane == FOCUS_VIEW ? WHEEL_STEPS : 1); i++)
        ui_move(ui, pane, mouse->button == MOUSE_WHEEL_UP ? MOTION_UP : MOTION_DOWN);
}

static void click(struct ui *ui, int row, int col)
{
    const struct places *places = &ui->places;
    for (int tab = 0; tab < TAB_COUNT; tab++) {
        if (canvas_holds(&places->tabs[tab], row, col)) {
            ui_show_tab(ui, (enum tab)tab);
            return;
        }
    }
    if (canvas_holds(&places->sessions, row, col)) {
        ui_focus(ui, FOCUS_SESSIONS);
        sessions_click(ui, row - places->sessions.top);
    } else if (canvas_holds(&places->inbox_list, row, col)) {
        inbox_pick(ui, (size_t)ui->inbox.list.first + (size_t)(row - places->inbox_list.top));
    } else if (canvas_holds(&places->inbox, row, col)) {
        ui_focus(ui, FOCUS_INBOX);
    } else if (canvas_holds(&places->main, row, col) && ui_selected(ui) && ui->focus != FOCUS_VIEW) {
        ui_focus(ui, FOCUS_VIEW);
    }
}

static void to_pointer(struct ui *ui, const struct input *input)
{
    const struct mouse *mouse = &input->mouse;
    const struct places *places = &ui->places;
    bool wheel = mouse->button == MOUSE_WHEEL_UP || mouse->button == MOUSE_WHEEL_DOWN;
    bool over_view = canvas_holds(&places->view, mouse->row, mouse->col);
    if (mouse->button == MOUSE_LEFT && mouse->action == MOUSE_PRESS) {
        ui->filtering = NULL;
        ui->prefixed = false;
        click(ui, mouse->row, mouse->col);
    }

    if (over_view && !canvas_holds(&places->inbox, mouse->row, mouse->col)) {
        struct input inside = *input;
        inside.mouse.row -= places->view.top;
        inside.mouse.col -= places->view.left;
        if (!offer(ui_view(ui), &inside) && wheel)
            scroll(ui, FOCUS_VIEW, mouse);
    } else if (wheel && canvas_holds(&places->sessions, mouse->row, mouse->col) && !ui_captured(ui)) {
        scroll(ui, FOCUS_SESSIONS, mouse);
    } else if (wheel && canvas_holds(&places->inbox, mouse->row, mouse->col)) {
        scroll(ui, FOCUS_INBOX, mouse);
    }
}

static void take_report(struct ui *ui, const struct input *input)
{
    if (input->kind == INPUT_REPLY) {
        if (ui->replies.count == REPLIES_KEPT)
            strings_remove(&ui->replies, 0);
        strings_take(&ui->replies, str_copy_n(input->bytes, input->length));
    } else if (input->focused) {
        drift_look_at_selected(ui); /* the user has been away, perhaps in an editor */
    }
    offer(ui->views[TAB_TERMINAL], input);
    offer(ui->views[TAB_SHELL], input);
}

/* A dialog or the help takes all other keys. In a text field, this one is text too. */
static bool is_panic_over_a_box(const struct ui *ui, const struct dialog *dialog, const struct input *input)
{
    return (dialog ? !dialog->field_count : ui->help) && input->kind == INPUT_KEY && !ui->burst &&
           keymap_binds(&ui->keymap, "panic", input->key);
}

void ui_input(const struct input *input, void *context)
{
    struct ui *ui = context;
    struct dialog *dialog = ui_dialog(ui);

    if (input->kind == INPUT_KEY && !ui_captured(ui))
        free(TAKE(ui->said));

    /* A key for the agent changes nothing here, and a frame for it would only delay its echo. */
    bool passes = input->kind == INPUT_KEY && ui_captured(ui) && !ui->prefixed && !dialog && !ui->help &&
                  !ui->filtering;
    if (input->kind == INPUT_REPLY || input->kind == INPUT_FOCUS)
        take_report(ui, input);
    else if (is_panic_over_a_box(ui, dialog, input))
        panic(ui);
    else if (dialog)
        to_dialog(ui, dialog, input);
    else if (ui->help && input->kind == INPUT_KEY)
        to_help(ui, input->key);
    else if (ui->help && input->kind == INPUT_MOUSE)
        ui->help_scroll +=
            (input->mouse.button == MOUSE_WHEEL_DOWN) - (input->mouse.button == MOUSE_WHEEL_UP);
    else if (input->kind == INPUT_MOUSE)
        to_pointer(ui, input);
    else if (ui->filtering)
        to_filter(ui, input);
    else if (!ui->help)
        to_focus(ui, input);
    if (!passes || ui->prefixed || !ui_captured(ui))
        ui_redraw(ui);
}
