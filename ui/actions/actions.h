/* Every action of the dashboard, in groups. The views' own are groups too. */
#ifndef WEIR_UI_ACTIONS_ACTIONS_H
#define WEIR_UI_ACTIONS_ACTIONS_H

#include "../state/ui.h"

struct action_group {
    const char *title;
    int place;                    /* where its keys work; see keys.h */
    const struct action *actions; /* ends with a NULL name */
};

enum { OWN_GROUP_COUNT = 5, ACTION_GROUP_COUNT = OWN_GROUP_COUNT + TAB_SHELL };

int tab_group(enum tab tab); /* the shell has the terminal's keys */

struct action_group action_group(const struct ui *ui, int index);
extern const struct action inbox_actions[], session_actions[], work_actions[], moving_actions[];

bool action_applies(const struct ui *ui, const struct action *action); /* a view's, to the view on show */

/* Fills the keymap. What is wrong in the user's [keys] is left out, and told in a dialog. */
void actions_bind(struct ui *ui);
void actions_run(struct ui *ui, struct key key);

void ui_move(struct ui *ui, enum focus pane, enum motion motion);
bool ui_has_session(const struct ui *ui);
bool ui_has_project(const struct ui *ui);
bool someone_needs_user(const struct ui *ui);
void new_session(struct ui *ui);
void resume_session(struct ui *ui);
void resume_with(struct ui *ui, const struct row *row, struct powers powers);
void panic(struct ui *ui);
void switch_mode(struct ui *ui);

#endif
