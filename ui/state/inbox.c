/* The one inbox of all sessions, and the rules under which a key answers. */
#include <stdlib.h>
#include <string.h>

#include "ui.h"

/* Whether it can wait: no connection is held for it. */
static bool is_queued(const struct inbox_item *item)
{
    return item->question ? !item->question->held : !item->alert;
}

static int compare_items(const void *left, const void *right)
{
    const struct inbox_item *a = left, *b = right;
    int order = (a->alert == NULL) - (b->alert == NULL);
    if (order == 0)
        order = is_queued(a) - is_queued(b);
    if (order == 0)
        order = (a->question != NULL) - (b->question != NULL);
    if (order == 0)
        order = (a->time_ms > b->time_ms) - (a->time_ms < b->time_ms);
    return order ? order : strcmp(a->key, b->key);
}

static const struct inbox_item *find(const struct inbox_list *list, const char *key)
{
    for (size_t i = 0; i < list->count; i++)
        if (str_equal(list->items[i].key, key))
            return &list->items[i];
    return NULL;
}

/* The agent whose terminal has the keys shows its own dialog, which needs the room. */
static bool lists_agent(const struct ui *ui, const struct row *row)
{
    bool in_front = row == ui_selected(ui) && ui->focus == FOCUS_VIEW && ui->tab == TAB_TERMINAL;
    return row->session.state == STATE_RUNNING && row->session.live.turn.turn.activity == ACTIVITY_BLOCKED &&
           !in_front;
}

void inbox_list_load(const struct ui *ui, struct inbox_list *out)
{
    *out = (struct inbox_list){0};
    for (size_t i = 0; i < ui->rows.count; i++) {
        const struct row *row = ui->rows.items[i];
        if (lists_agent(ui, row))
            *ARRAY_PUSH(out->items, out->count) =
                (struct inbox_item){row, .key = str_copy(row->session.id), row->session.live.turn.since};
        for (size_t n = 0; n < row->session.live.inbox.alert_count; n++) {
            const struct alert *alert = &row->session.live.inbox.alerts[n];
            char *key = str_format("%s/%s", row->session.id, alert->kind);
            *ARRAY_PUSH(out->items, out->count) = (struct inbox_item){row, NULL, alert, key, alert->time_ms};
        }
        for (size_t n = 0; n < row->session.live.inbox.question_count; n++) {
            const struct question *question = &row->session.live.inbox.questions[n];
            char *key = str_format("%s:%s", row->session.id, question->id);
            *ARRAY_PUSH(out->items, out->count) =
                (struct inbox_item){row, question, NULL, key, question->asked_ms};
        }
    }
    if (out->count == 0)
        return;
    qsort(out->items, out->count, sizeof(*out->items), compare_items);
    out->current = find(out, ui->inbox.selected);
    /* A question that can wait gives way to one that cannot, unless the user is going through the list. */
    bool gives_way = out->current && is_queued(out->current) && !is_queued(out->items) &&
                     ui->focus != FOCUS_INBOX && !ui->inbox.picked;
    if (!out->current || gives_way)
        out->current = out->items;
}

void inbox_list_release(struct inbox_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i].key);
    free(list->items);
}

void inbox_release(struct inbox_state *inbox)
{
    free(inbox->selected);
    free(inbox->painted);
    strings_release(&inbox->marked);
    strings_release(&inbox->answered);
}

void inbox_painted(struct ui *ui, const struct inbox_item *item)
{
    struct inbox_state *inbox = &ui->inbox;
    const char *key = item ? item->key : NULL;
    if (!str_equal(inbox->painted, key)) {
        inbox->picked = key && inbox->picked && str_equal(inbox->selected, key);
        inbox->painted_ms = clock_steady_ms();
        str_replace(&inbox->painted, key);
    }
    if (!key)
        return;
    /* It stays the current one, though others that sort before it may arrive. */
    str_replace(&inbox->selected, key);
    if (!inbox_armed(ui))
        ui_redraw_in(ui, clock_ms_until(inbox->painted_ms + ARMING_MS));
}

bool inbox_armed(const struct ui *ui)
{
    return ui->inbox.painted && clock_steady_ms() - ui->inbox.painted_ms >= ARMING_MS;
}

void inbox_pick(struct ui *ui, size_t index)
{
    AUTO_INBOX_LIST struct inbox_list list;
    inbox_list_load(ui, &list);
    if (!list.items || index >= list.count)
        return;
    str_replace(&ui->inbox.selected, list.items[index].key);
    ui->inbox.picked = true;
}

void inbox_move(struct ui *ui, enum motion motion)
{
    list_move(&ui->inbox.list, motion);
    inbox_pick(ui, (size_t)ui->inbox.list.cursor);
}

struct inbox_item inbox_look_up(const struct ui *ui, const char *key)
{
    for (size_t i = 0; key && i < ui->rows.count; i++) {
        const struct row *row = ui->rows.items[i];
        const char *rest = str_after(key, row->session.id);
        for (size_t n = 0; rest && *rest == '/' && n < row->session.live.inbox.alert_count; n++)
            if (str_equal(rest + 1, row->session.live.inbox.alerts[n].kind))
                return (struct inbox_item){.row = row, .alert = &row->session.live.inbox.alerts[n]};
        for (size_t n = 0; rest && *rest == ':' && n < row->session.live.inbox.question_count; n++)
            if (str_equal(rest + 1, row->session.live.inbox.questions[n].id))
                return (struct inbox_item){.row = row, .question = &row->session.live.inbox.questions[n]};
    }
    return (struct inbox_item){0};
}

void inbox_drop_stale_marks(struct ui *ui)
{
    struct strings *marked = &ui->inbox.marked;
    for (size_t i = marked->count; i-- > 0;) {
        if (inbox_look_up(ui, marked->items[i]).question)
            continue;
        strings_remove(marked, i);
        inbox_painted(ui, NULL); /* the next key may have been meant for that one */
    }
}

void inbox_unmark(struct ui *ui)
{
    if (ui->inbox.marked.count == 0)
        return;
    strings_release(&ui->inbox.marked);
    inbox_painted(ui, NULL); /* the next key may have been meant for them */
}

bool inbox_take_turn(struct ui *ui)
{
    if (ui->burst || !inbox_armed(ui))
        return false;
    ui->inbox.painted_ms = clock_steady_ms();
    ui->inbox.picked = false;
    return true;
}
