#include "list.h"

#include <string.h>

static int clamp(int value, int low, int high)
{
    if (value > high)
        value = high;
    return value < low ? low : value;
}

void list_fit(struct list *list, int count, int page)
{
    list->count = count;
    list->page = page > 0 ? page : 1;
    list->cursor = clamp(list->cursor, 0, count - 1);
    list->first = clamp(list->first, list->cursor - list->page + 1, list->cursor);
    list->first = clamp(list->first, 0, count - list->page);
}

int list_end(const struct list *list)
{
    return clamp(list->first + list->page, 0, list->count);
}

void list_move(struct list *list, enum motion motion)
{
    const int steps[] = {
        [MOTION_UP] = -1,
        [MOTION_DOWN] = 1,
        [MOTION_PAGE_UP] = -list->page,
        [MOTION_PAGE_DOWN] = list->page,
        [MOTION_FIRST] = -list->count,
        [MOTION_LAST] = list->count,
    };
    list->cursor = clamp(list->cursor + steps[motion], 0, list->count - 1);
}

bool list_click(struct list *list, int offset)
{
    if (offset < 0 || list->first + offset >= list_end(list))
        return false;
    list->cursor = list->first + offset;
    return true;
}

bool filter_matches(const char *filter, const char *text)
{
    return !*filter || (text && strcasestr(text, filter));
}
