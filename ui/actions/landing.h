/* Landing and syncing the whole of a session's work. The Changes view lands parts of it. */
#ifndef WEIR_UI_ACTIONS_LANDING_H
#define WEIR_UI_ACTIONS_LANDING_H

#include "actions.h"

/* Each is about the selected session. */
void ask_to_land(struct ui *ui);
void ask_to_land_on_branch(struct ui *ui);
void sync_session(struct ui *ui);
void check_session(struct ui *ui);

#endif
