/* Drawing a frame: the panes around the view, the bars and the help. */
#ifndef WEIR_UI_PANES_PANES_H
#define WEIR_UI_PANES_PANES_H

#include "../actions/actions.h"

int inbox_pane_rows(const struct ui *ui, const struct inbox_list *list, const struct canvas *screen);
void inbox_draw_pane(struct ui *ui, const struct inbox_list *list, const struct canvas *pane);
void inbox_draw_line(struct ui *ui, const struct inbox_list *list, struct pen *pen);

void ui_draw(struct ui *ui, const struct canvas *screen);
void sessions_draw(struct ui *ui, const struct canvas *pane);
void sessions_click(struct ui *ui, int line);
void draw_line_counts(struct pen *pen, const struct row *row);
void draw_session_facts(struct ui *ui, struct pen *pen, const struct row *row);
void draw_header(struct ui *ui, const struct canvas *bar);
void draw_key_bar(struct ui *ui, const struct canvas *bar);
void draw_status_line(struct ui *ui, const struct inbox_list *list, const struct canvas *bar);
bool draw_messages(struct ui *ui, struct pen *pen); /* progress or a message; false when there is neither */
void update_title(struct ui *ui, const struct inbox_list *list);
void report_outward(struct ui *ui, const struct inbox_list *list); /* to a terminal that reads OSC 7501 */
void help_draw(struct ui *ui, const struct canvas *screen);

#endif
