/* How network traffic is drawn, in the list of sessions and in the Network view. */
#ifndef WEIR_UI_VIEWS_TRAFFIC_H
#define WEIR_UI_VIEWS_TRAFFIC_H

#include "../state/view.h"

/* Draws the last `seconds` as a sparkline, which moves on until it is flat. False, and nothing, when it is.
 */
bool draw_recent_traffic(struct ui *ui, struct pen *pen, const struct traffic *traffic, int seconds);

/* Writes a host and its port in `width` cells at most, keeping the registrable domain in view. */
void draw_target(struct pen *pen, const struct target *target, int width);

#endif
