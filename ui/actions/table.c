/* The table of actions, and those that move about the dashboard. */
#include <stdlib.h>

#include "actions.h"

bool ui_has_session(const struct ui *ui)
{
    return ui_selected(ui) != NULL;
}

void ui_move(struct ui *ui, enum focus pane, enum motion motion)
{
    struct view *view = pane == FOCUS_VIEW ? ui_view(ui) : NULL;
    if (pane == FOCUS_SESSIONS)
        sessions_move(ui, motion);
    else if (pane == FOCUS_INBOX)
        inbox_move(ui, motion);
    else if (view && view->class->move)
        view->class->move(view, motion);
}

#define MOTION_ACTION(function, motion)   \
    static void function(struct ui *ui)   \
    {                                     \
        ui_move(ui, ui->focus, (motion)); \
    }
MOTION_ACTION(move_up, MOTION_UP)
MOTION_ACTION(move_down, MOTION_DOWN)
MOTION_ACTION(page_up, MOTION_PAGE_UP)
MOTION_ACTION(page_down, MOTION_PAGE_DOWN)
MOTION_ACTION(move_first, MOTION_FIRST)
MOTION_ACTION(move_last, MOTION_LAST)

static int tabs_shown(const struct ui *ui)
{
    return ui_shows_tab(ui, TAB_SHELL) ? TAB_COUNT : TAB_SHELL;
}

#define TAB_ACTION(function, tab)       \
    static void function(struct ui *ui) \
    {                                   \
        ui_show_tab(ui, (tab));         \
    }
TAB_ACTION(show_terminal, TAB_TERMINAL)
TAB_ACTION(show_changes, TAB_CHANGES)
TAB_ACTION(show_network, TAB_NETWORK)
TAB_ACTION(show_timeline, TAB_TIMELINE)
TAB_ACTION(show_policy, TAB_POLICY)
TAB_ACTION(next_tab, (ui->tab + 1) % tabs_shown(ui))
TAB_ACTION(previous_tab, (ui->tab + tabs_shown(ui) - 1) % tabs_shown(ui))

/* Those that are blocked come before those that have finished; each in turn, from the selected one on. */
static const struct row *next_in_need(const struct ui *ui)
{
    size_t count = ui->rows.count, selected = 0;
    for (size_t i = 0; i < count; i++)
        selected = ui->rows.items[i] == ui_selected(ui) ? i : selected;
    bool is_there = ui->focus == FOCUS_VIEW && ui->tab == TAB_TERMINAL;
    for (size_t pass = 0; pass < 2; pass++) {
        for (size_t step = is_there; step < count; step++) {
            const struct row *row = ui->rows.items[(selected + step) % count];
            if (pass ? row_is_unseen(row) : row_needs_user(row))
                return row;
        }
    }
    return NULL;
}

bool someone_needs_user(const struct ui *ui)
{
    return next_in_need(ui) != NULL;
}

static void go_to_next_in_need(struct ui *ui)
{
    const struct row *shown = rows_find(&ui->rows, ui->inbox.painted), *row = shown ?: next_in_need(ui);
    editor_set(&ui->session_filter, "");
    if (!row)
        return;
    ui_select(ui, row->session.id);
    ui->tab = TAB_TERMINAL;
    ui_focus(ui, FOCUS_VIEW);
    if (row->session.live.inbox.question_count) {
        free(ui->inbox.selected);
        ui->inbox.selected = str_format("%s:%s", row->session.id, row->session.live.inbox.questions[0].id);
        ui->inbox.picked = true;
    }
}

static void next_session(struct ui *ui)
{
    sessions_move(ui, MOTION_DOWN);
}

static void previous_session(struct ui *ui)
{
    sessions_move(ui, MOTION_UP);
}

static bool can_enter(const struct ui *ui)
{
    return ui->focus == FOCUS_SESSIONS && ui_has_session(ui);
}

static void enter(struct ui *ui)
{
    ui_focus(ui, FOCUS_VIEW);
}

static struct editor *focused_filter(struct ui *ui)
{
    return ui->focus == FOCUS_VIEW ? &ui->view_filters[ui->tab] : &ui->session_filter;
}

static bool can_go_back(const struct ui *ui)
{
    return ui->focus != FOCUS_SESSIONS || ui->session_filter.text.length > 0;
}

static void go_back(struct ui *ui)
{
    struct view *view = ui->focus == FOCUS_VIEW ? ui_view(ui) : NULL;
    if (ui->focus == FOCUS_INBOX && ui->inbox.marked.count)
        strings_release(&ui->inbox.marked);
    else if (ui->focus != FOCUS_INBOX && focused_filter(ui)->text.length)
        editor_set(focused_filter(ui), "");
    else if (!view || !view->class->back || !view->class->back(view))
        ui_focus(ui, FOCUS_SESSIONS);
}

static bool can_filter(const struct ui *ui)
{
    return ui->focus == FOCUS_VIEW ? ui->classes[ui->tab]->filters
                                   : ui->focus == FOCUS_SESSIONS && ui->rows.count;
}

static void filter(struct ui *ui)
{
    ui->filtering = focused_filter(ui);
}

static void zoom(struct ui *ui)
{
    ui->zoomed = !ui->zoomed;
    ui_focus(ui, FOCUS_VIEW);
}

static void help(struct ui *ui)
{
    ui->help = true;
    ui->help_scroll = 0;
}

static void repaint(struct ui *ui)
{
    screen_reset(ui->screen);
}

static void quit(struct ui *ui)
{
    ui_quit(ui, 0);
}

const struct action moving_actions[] = {
    {"next_in_need", ".", NULL, "go to the next session that needs you", go_to_next_in_need,
     someone_needs_user},
    {"focus", "enter", NULL, "go into the tab on show", enter, can_enter},
    {"back", "esc", NULL, "go back, or clear the filter", go_back, can_go_back},
    {"next_tab", "tab right", NULL, "the next tab", next_tab, ui_has_session},
    {"previous_tab", "shift-tab left", NULL, "the previous tab", previous_tab, ui_has_session},
    {"terminal", "1", NULL, "the agent's terminal", show_terminal},
    {"changes", "2", NULL, "what it has changed", show_changes},
    {"network", "3", NULL, "the hosts that it has tried", show_network},
    {"timeline", "4", NULL, "what has happened", show_timeline},
    {"policy", "5", NULL, "the rules in force", show_policy},
    {"zoom", "z", "zoom", "give the tab the whole screen", zoom, ui_has_session},
    {"filter", "/", "filter", "filter the list that has the focus", filter, can_filter},
    {"down", "j down", NULL, "down", move_down},
    {"up", "k up", NULL, "up", move_up},
    {"page_down", "pgdn ctrl-d", NULL, "a page down", page_down},
    {"page_up", "pgup ctrl-u", NULL, "a page up", page_up},
    {"first", "g home", NULL, "to the top", move_first},
    {"last", "G end", NULL, "to the bottom", move_last},
    {"next_session", "J", NULL, "the next session, from any tab", next_session},
    {"previous_session", "K", NULL, "the previous session", previous_session},
    {0},
};

static const struct action general_actions[] = {
    {"prefix", "ctrl-]", NULL, "in a terminal: the next key is weir's", NULL},
    {"panic", "!", NULL, "freeze every session, at once", panic},
    {"help", "?", NULL, "this list", help},
    {"repaint", "ctrl-l", NULL, "draw the screen again", repaint},
    {"suspend", "ctrl-z", NULL, "suspend the dashboard", ui_suspend},
    {"quit", "q ctrl-c", NULL, "quit; sessions keep running", quit},
    {0},
};

int tab_group(enum tab tab)
{
    return OWN_GROUP_COUNT + (int)(tab == TAB_SHELL ? TAB_TERMINAL : tab);
}

struct action_group action_group(const struct ui *ui, int index)
{
    static const struct action_group own[OWN_GROUP_COUNT] = {
        {"Inbox", KEYS_EVERYWHERE, inbox_actions},     {"Sessions", KEYS_SESSION, session_actions},
        {"Work", KEYS_SESSION, work_actions},          {"Moving", KEYS_EVERYWHERE, moving_actions},
        {"General", KEYS_EVERYWHERE, general_actions},
    };
    static const struct action none[] = {{0}};
    int tab = index - OWN_GROUP_COUNT;
    return tab < 0 ? own[index]
                   : (struct action_group){ui->classes[tab]->title, KEYS_VIEW + tab,
                                           ui->classes[tab]->actions ?: none};
}

bool action_applies(const struct ui *ui, const struct action *action)
{
    return action->applies_in ? action->applies_in(ui->views[ui->tab])
                              : !action->applies || action->applies(ui);
}

static int bind_defaults(struct ui *ui, struct error *err)
{
    int failed = 0;
    for (int i = 0; i < ACTION_GROUP_COUNT; i++) {
        const struct action_group group = action_group(ui, i);
        for (const struct action *action = group.actions; action->name; action++)
            failed |= keymap_add(&ui->keymap, action->name, group.place, action->keys, err);
    }
    return failed;
}

/* The prefix must be bound, or an agent's terminal could never be left. It may not be a plain key, which
 * could then not be typed. */
static int check_prefix(const struct keymap *map, struct error *err)
{
    const struct binding *prefix = keymap_find(map, "prefix");
    struct key key = prefix->keys[0];
    if (prefix->count == 0 || (key.mods == 0 && key.code < KEYCODE_UNKNOWN))
        return error_set(err, "the prefix needs a key of its own that is not text, such as ctrl-a or f12");
    return 0;
}

void actions_bind(struct ui *ui)
{
    struct error err;
    int result = bind_defaults(ui, &err);
    for (size_t i = 0; result == 0 && i < ui->config->keys.count; i++) {
        const struct setting *setting = &ui->config->keys.items[i];
        if (keymap_rebind(&ui->keymap, setting->key, setting->value, &err) < 0 ||
            check_prefix(&ui->keymap, &err) < 0)
            result = error_wrap(&err, "%s:%u", setting->file, setting->line);
    }
    if (result == 0)
        return;
    ui_fail(ui, "Your [keys] are not in use", err.message);
    keymap_release(&ui->keymap);
    bind_defaults(ui, &err);
}

/* Runs the group's action for the key, if one applies. `*bound` is set if the group keeps the key from
 * others. */
static bool run_in_group(struct ui *ui, int group, struct key key, bool *bound)
{
    for (const struct action *action = action_group(ui, group).actions; action->name; action++) {
        if (!keymap_binds(&ui->keymap, action->name, key))
            continue;
        bool applies = action_applies(ui, action);
        *bound |= applies || !action->yields;
        if (applies && action->run_in)
            action->run_in(ui->views[ui->tab]);
        else if (applies && action->run)
            action->run(ui);
        if (applies)
            return true;
    }
    return false;
}

static bool group_has_key(const struct ui *ui, int group, struct key key)
{
    for (const struct action *action = action_group(ui, group).actions; action->name; action++)
        if (keymap_binds(&ui->keymap, action->name, key))
            return true;
    return false;
}

void actions_run(struct ui *ui, struct key key)
{
    int views_group = tab_group(ui->tab);
    bool bound = false;
    /* A tab's key hides the same key of a session action, even while the tab's action does not apply, unless
     * that action yields. */
    if (ui->focus == FOCUS_VIEW && ui_view(ui) && (run_in_group(ui, views_group, key, &bound) || bound))
        return;
    for (int group = 0; group < OWN_GROUP_COUNT; group++)
        if (run_in_group(ui, group, key, &bound))
            return;
    /* A key that only the visible tab has gives that tab the focus. The terminal is the exception: it is
     * entered only on purpose. */
    const struct view *view = !bound && ui->focus == FOCUS_SESSIONS ? ui_view(ui) : NULL;
    if (view && !view->class->captures && group_has_key(ui, views_group, key)) {
        ui_focus(ui, FOCUS_VIEW);
        run_in_group(ui, views_group, key, &bound);
    }
}
