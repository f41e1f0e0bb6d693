/* The cursor and the scroll position of a list of rows. */
#ifndef WEIR_UI_DRAW_LIST_H
#define WEIR_UI_DRAW_LIST_H

#include <stdbool.h>

struct list {
    int count;  /* of items */
    int cursor; /* 0 when there are none */
    int first;  /* the first item on screen */
    int page;   /* items that fit */
};

/* What the arrows, j, k, PgUp, PgDn, g, G and the wheel ask of the pane that they are aimed at. */
enum motion { MOTION_UP, MOTION_DOWN, MOTION_PAGE_UP, MOTION_PAGE_DOWN, MOTION_FIRST, MOTION_LAST };

/* Call before drawing items `first` to `list_end() - 1`: brings the cursor into range and into view. */
void list_fit(struct list *list, int count, int page);
int list_end(const struct list *list);
void list_move(struct list *list, enum motion motion);

/* Puts the cursor on the item that is `offset` below the first on screen; false if there is none. */
bool list_click(struct list *list, int offset);

/* Whether `text` holds `filter`, in any case. An empty filter matches all. */
bool filter_matches(const char *filter, const char *text);

#endif
