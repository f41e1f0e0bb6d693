/* The tabs. */
#ifndef WEIR_UI_VIEWS_VIEWS_H
#define WEIR_UI_VIEWS_VIEWS_H

#include "../state/view.h"

extern const struct view_class terminal_view, changes_view, network_view, timeline_view, policy_view,
    shell_view;

#endif
