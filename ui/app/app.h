/* The dashboard's top: its loop, and whose each key is. */
#ifndef WEIR_UI_APP_APP_H
#define WEIR_UI_APP_APP_H

#include "../panes/panes.h"

/* Runs the dashboard, and returns the status to exit with. `attach` is a session's id, or NULL. */
int ui_run(const char *attach);

void ui_input(const struct input *input, void *context);

#endif
