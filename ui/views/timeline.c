/* The Timeline: the session's log, in order. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "../state/view.h"
#include "views.h"

/* Older entries are left to `weir log`. */
enum { ENTRIES_KEPT = 5000 };

/* Below the list, for the whole sentence of the entry under the cursor. */
enum { DETAIL_ROWS = 4 };

struct timeline {
    struct view view;
    struct client_ask *reading; /* lasts for as long as the log has a writer */
    uint64_t offset;
    bool stale, loaded;
    struct log_entry *entries;
    size_t count;
    char *problem;
    struct list list;
    bool behind_the_end; /* the user has moved up, so new entries do not move the cursor */
    bool shows_routine;
};

static void on_entries(void *owner, const struct message *report)
{
    struct timeline *timeline = owner;
    const struct log_entries *batch = BODY_IF(report, service_says_entries);
    if (!batch)
        return;
    size_t total = timeline->count + batch->count, dropped = total > ENTRIES_KEPT ? total - ENTRIES_KEPT : 0;
    timeline->entries = mem_resize(timeline->entries, total + 1, sizeof *timeline->entries);
    for (size_t i = 0; i < batch->count; i++)
        COPY(log_entry, &batch->items[i], &timeline->entries[timeline->count + i]);
    for (size_t i = 0; i < dropped; i++)
        RELEASE(log_entry, &timeline->entries[i]);
    timeline->count = total - dropped;
    memmove(timeline->entries, timeline->entries + dropped, timeline->count * sizeof *timeline->entries);
    timeline->offset = batch->offset;
    timeline->loaded = true;
    ui_redraw(timeline->view.ui);
}

static void on_read(void *owner, UNUSED struct message *reply, const struct error *failure)
{
    struct timeline *timeline = owner;
    timeline->reading = NULL;
    timeline->loaded = true;
    str_replace(&timeline->problem, failure && failure->code != ENODATA ? failure->message : NULL);
    ui_redraw(timeline->view.ui);
}

static void read_on(struct timeline *timeline)
{
    static const struct ask_handlers handlers = {on_read, on_entries};
    struct error err;
    if (timeline->reading || !timeline->stale)
        return;
    const struct log_request request = {about_session(timeline->view.session), ENTRIES_KEPT, timeline->offset,
                                        .follow = true};
    timeline->stale = false;
    timeline->reading = client_ask(ui_events(timeline->view.ui), MESSAGE_OF(service_log, &request), &handlers,
                                   timeline, &err);
    if (!timeline->reading)
        str_replace(&timeline->problem, err.message);
}

static void timeline_changed(struct view *view, UNUSED const struct message *event)
{
    ((struct timeline *)view)->stale = true;
}

/* The log is followed only while it is on show. */
static void timeline_shown(struct view *view, bool visible, UNUSED bool focused)
{
    struct timeline *timeline = (struct timeline *)view;
    timeline->stale = true;
    if (!visible)
        client_hang_up(TAKE(timeline->reading));
}

static void timeline_close(struct view *view)
{
    struct timeline *timeline = (struct timeline *)view;
    client_hang_up(timeline->reading);
    for (size_t i = 0; i < timeline->count; i++)
        RELEASE(log_entry, &timeline->entries[i]);
    free(timeline->entries);
    free(timeline->problem);
}

static bool is_listed(const struct timeline *timeline, const struct log_entry *entry)
{
    const char *filter = timeline->view.filter;
    if (*filter)
        return filter_matches(filter, entry->event) || filter_matches(filter, entry->sentence);
    return timeline->shows_routine || entry->weight != LOG_ROUTINE;
}

static void draw_entry(struct pen pen, const struct log_entry *entry)
{
    static const struct {
        enum role role;
        enum glyph glyph;
    } looks[] = {
        [LOG_ROUTINE] = {ROLE_MUTED, GLYPH_DOT},  [LOG_PLAIN] = {ROLE_TEXT, GLYPH_DOT},
        [LOG_GRANTED] = {ROLE_GOOD, GLYPH_YES},   [LOG_WAITING] = {ROLE_WARNING, GLYPH_WAITING},
        [LOG_ALARMING] = {ROLE_DANGER, GLYPH_NO},
    };
    time_t seconds = (time_t)(entry->time_ms / 1000);
    struct tm local;
    char clock[16] = "";
    if (localtime_r(&seconds, &local))
        strftime(clock, sizeof(clock), "%H:%M:%S", &local);
    pen_printf(&pen, ROLE_MUTED, " %s ", clock);
    pen_glyph(&pen, looks[entry->weight].role, looks[entry->weight].glyph);
    pen_printf(&pen, entry->weight == LOG_ROUTINE ? ROLE_MUTED : ROLE_TEXT, " %s", entry->sentence);
}

static void timeline_draw(struct view *view, const struct canvas *canvas, bool focused)
{
    struct timeline *timeline = (struct timeline *)view;
    struct list *list = &timeline->list;
    read_on(timeline);
    int count = 0;
    for (size_t i = 0; i < timeline->count; i++)
        count += is_listed(timeline, &timeline->entries[i]);
    if (!timeline->behind_the_end)
        list->cursor = count - 1;
    int detail_rows = focused && canvas->rows > 2 * DETAIL_ROWS ? DETAIL_ROWS : 0;
    struct canvas detail =
        canvas_part(canvas, canvas->rows - detail_rows + 1, 1, detail_rows - 1, canvas->cols - 2);
    list_fit(list, count, canvas->rows - detail_rows);
    if (timeline->problem)
        canvas_notice(canvas, "The log cannot be read", timeline->problem);
    else if (count == 0 && timeline->loaded)
        canvas_notice(canvas, *view->filter ? "Nothing matches the filter" : "Nothing has happened yet",
                      *view->filter ? "Esc clears it."
                                    : "Connections, answers and checkpoints are listed here.");

    int index = 0;
    for (size_t i = 0; !timeline->problem && i < timeline->count && index < list_end(list); i++) {
        if (!is_listed(timeline, &timeline->entries[i]) || index++ < list->first)
            continue;
        enum role role = focused && index - 1 == list->cursor ? ROLE_SELECTED : ROLE_TEXT;
        draw_entry(pen_on(canvas, index - 1 - list->first, role), &timeline->entries[i]);
        if (role == ROLE_SELECTED) {
            canvas_rule(canvas, canvas->rows - detail_rows);
            canvas_paragraph(&detail, 0, ROLE_TEXT, timeline->entries[i].sentence);
        }
    }
}

static void timeline_move(struct view *view, enum motion motion)
{
    struct timeline *timeline = (struct timeline *)view;
    list_move(&timeline->list, motion);
    timeline->behind_the_end = timeline->list.cursor < timeline->list.count - 1;
}

static void toggle_routine(struct view *view)
{
    struct timeline *timeline = (struct timeline *)view;
    timeline->shows_routine = !timeline->shows_routine;
    timeline->behind_the_end = false;
}

static const struct action actions[] = {
    {"routine_events", "v", "all events", "show or hide routine events, such as lookups",
     .run_in = toggle_routine},
    {0},
};

const struct view_class timeline_view = {
    .title = "Timeline",
    .size = sizeof(struct timeline),
    .actions = actions,
    .filters = true,
    .close = timeline_close,
    .draw = timeline_draw,
    .changed = timeline_changed,
    .shown = timeline_shown,
    .move = timeline_move,
};
