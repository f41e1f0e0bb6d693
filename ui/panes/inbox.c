/* The inbox's pane, and its one-line form under a zoomed terminal. */
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "../views/traffic.h"
#include "panes.h"

enum { PANE_ROWS = 5, HOST_LEAST_COLS = 24, NAME_COLS = 16, LIST_MAX_ROWS = 12 };

/* The cells that a target needs to show who owns it. */
static int domain_cols(const struct target *target)
{
    const char *domain = host_registrable(target->host.text);
    return (int)strlen(domain ? domain : target->host.text) + (int)sizeof("~[]:65535");
}

static char *caution_for(const struct question *question)
{
    const char *class = question->address_class;
    if (question->lookalike)
        return str_format("looks like %s, but is another site", question->lookalike);
    if (question->address)
        return str_format("resolves to %s (%s)", question->address, class ? class : "not public");
    if (host_is_address(&question->target.host, NULL) && class && !str_equal(class, "public"))
        return str_format("a bare address (%s), with no name", class);
    return host_is_address(&question->target.host, NULL) ? str_copy("a bare address, with no name") : NULL;
}

static bool has_caution(const struct question *question)
{
    return question->lookalike || question->address || host_is_address(&question->target.host, NULL);
}

static struct label hold_label(struct ui *ui, const struct question *question)
{
    struct label label = {"queued"};
    int64_t left = question->deadline_ms - clock_unix_ms();
    if (!question->held || left <= 0)
        return label;
    ui_redraw_in(ui, left % 1000 + 1);
    snprintf(label.text, sizeof(label.text), "held %d:%02d", (int)(left / 60000), (int)(left / 1000 % 60));
    return label;
}

static void draw_count(struct pen *pen, unsigned count)
{
    if (count > 1)
        pen_printf(pen, ROLE_TEXT, "  %s%u", canvas_glyph(&pen->canvas, GLYPH_TIMES), count);
}

/* The session's name, with its project's when that alone could mislead. */
static void draw_asker(const struct ui *ui, struct pen *pen, const struct row *row, int most)
{
    bool foreign = !str_equal(row->session.project, ui->project.root);
    AUTO_FREE char *name = str_format("%s%s%s", foreign ? path_base(row->session.project) : "",
                                      foreign ? "/" : "", row->session.name);
    pen_column(pen, ROLE_ACCENT, name, MIN(pen_width(pen, name), most), FIT_LEFT);
}

/* Keeps both ends of a long chain: the agent, and the command that asked. */
static void draw_chain(struct pen *pen, const char *chain)
{
    AUTO_BUFFER struct buffer text = {0};
    size_t last = 0;
    chain = chain ? chain : "an unknown command";
    for (const char *link; (link = strstr(chain, " › ")); chain = link + strlen(" › ")) {
        buffer_add(&text, chain, (size_t)(link - chain));
        buffer_addf(&text, " %s ", canvas_glyph(&pen->canvas, GLYPH_CHAIN));
        last = text.length;
    }
    AUTO_FREE char *parents = str_copy_n(buffer_text(&text), last);
    int room = pen_room(pen), spare = MAX(room - pen_width(pen, chain), room / 4);
    int cols = pen_width(pen, parents);
    if (cols > spare && spare > 8) {
        pen_column(pen, ROLE_MUTED, parents, spare - 3, FIT_LEFT);
        pen_printf(pen, ROLE_MUTED, " %s ", canvas_glyph(&pen->canvas, GLYPH_CHAIN));
    } else if (cols <= spare) {
        pen_text(pen, ROLE_MUTED, parents);
    }
    pen_text(pen, ROLE_TEXT, chain);
}

enum key_set { KEYS_BRIEF, KEYS_PLAIN, KEYS_OFFERS, KEYS_ALL };

static bool in_set(const char *action, enum key_set set)
{
    bool offer = str_equal(action, "wildcard") || str_equal(action, "preset");
    if (set == KEYS_BRIEF)
        return str_equal(action, "allow") || str_equal(action, "deny") || str_equal(action, "dismiss");
    return set == KEYS_ALL || offer == (set == KEYS_OFFERS);
}

static char *label_for(const struct action *action, const struct question *question)
{
    if (question && str_equal(action->name, "preset"))
        return str_format("read %s", question->preset);
    return str_copy(question && str_equal(action->name, "wildcard") ? question->wildcard : action->label);
}

static void draw_answer_keys(const struct ui *ui, struct pen *pen, const struct question *question,
                             enum key_set set)
{
    if (rows_find(&ui->rows, ui->inbox.painted))
        draw_hint(pen, set == KEYS_BRIEF ? ROLE_STRONG : ROLE_KEY, ui_key_for(ui, "next_in_need"),
                  "go to it");
    bool armed = inbox_armed(ui);
    enum role role = set == KEYS_BRIEF ? (armed ? ROLE_STRONG : ROLE_TEXT) : (armed ? ROLE_KEY : ROLE_MUTED);
    for (const struct action *action = inbox_actions; action->name; action++) {
        if (!action->label || !in_set(action->name, set) || !action->applies(ui))
            continue;
        AUTO_FREE char *label = label_for(action, question);
        draw_hint(pen, role, ui_key_for(ui, action->name), label);
    }
}

static void draw_prefix(const struct ui *ui, struct pen *pen)
{
    if (!ui_captured(ui) || ui->prefixed)
        return;
    pen_text(pen, ROLE_STRONG, ui_key_for(ui, "prefix"));
    pen_text(pen, ROLE_TEXT, " then  ");
}

/* Offers get a row of their own rather than crowd out the ways to refuse. */
static int key_rows(const struct ui *ui, const struct inbox_item *item, const struct canvas *area)
{
    if (!item || !item->question)
        return 1;
    struct pen unseen = pen_at(area, -1, 0);
    unseen.canvas.cols = INT16_MAX;
    draw_prefix(ui, &unseen);
    draw_answer_keys(ui, &unseen, item->question, KEYS_ALL);
    return unseen.col - hint_gap(&unseen) > area->cols ? 2 : 1;
}

static bool is_agents(const struct inbox_item *item)
{
    return item && !item->question && !item->alert;
}

/* Quoted, and with none of the colours or keys of a question. */
static void draw_agents_word(struct pen *pen, const struct row *row, bool with_message)
{
    const struct turn *turn = &row->session.live.turn.turn;
    pen_printf(pen, ROLE_TEXT, "says that it waits for %s", need_phrase(turn->need));
    if (with_message && turn->message)
        pen_printf(pen, ROLE_TEXT, ": \"%s\"", turn->message);
}

static void draw_blocked_agent(const struct ui *ui, const struct canvas *area, const struct row *row)
{
    struct pen pen = pen_at(area, 0, 0);
    draw_asker(ui, &pen, row, area->cols / 3);
    pen_text(&pen, ROLE_TEXT, ": the agent ");
    draw_agents_word(&pen, row, false);
    pen = pen_at(area, 1, 0);
    if (row->session.live.turn.turn.message)
        pen_printf(&pen, ROLE_MUTED, "in its own words: \"%s\"", row->session.live.turn.turn.message);
}

static void draw_question(struct ui *ui, const struct canvas *area, const struct inbox_item *item)
{
    const struct question *question = item->question;
    int row = 0;
    struct pen pen = pen_at(area, row++, 0);
    draw_asker(ui, &pen, item->row, MAX(area->cols - domain_cols(&question->target) - 14, 4));
    pen_text(&pen, ROLE_TEXT, " wants ");
    draw_target(&pen, &question->target, MAX(pen_room(&pen) - 7, domain_cols(&question->target)));
    draw_count(&pen, question->count);
    const char *history =
        question->seen_before ? "   asked before in this project" : "   first time in this project";
    if (pen_width(&pen, history) > pen_room(&pen))
        history = question->seen_before ? "  seen before" : "  first time";
    if (pen_width(&pen, history) <= pen_room(&pen) && !question->method)
        pen_text(&pen, question->seen_before ? ROLE_MUTED : ROLE_WARNING, history);

    AUTO_FREE char *caution = caution_for(question);
    if (caution) {
        pen = pen_at(area, row++, 0);
        pen_printf(&pen, ROLE_DANGER, "%s %s", canvas_glyph(area, GLYPH_WARNING), caution);
    }
    if (question->method) {
        pen = pen_at(area, row++, 0);
        AUTO_FREE char *size = str_format("  sends %s", size_label((uint64_t)question->size).text);
        pen_right(&pen, ROLE_WARNING, question->size > 0 ? size : question->size < 0 ? "  size unknown" : "");
        pen_printf(&pen, ROLE_STRONG, "%s %s", question->method, question->path ? question->path : "");
    }
    if (question->detail) {
        pen = pen_at(area, row++, 0);
        pen_text(&pen, ROLE_WARNING, question->detail);
    }
    if (question->preview) {
        AUTO_FREE char *line = text_escape(question->preview);
        pen = pen_at(area, row++, 0);
        pen_text(&pen, ROLE_MUTED, line);
    }
    pen = pen_at(area, row++, 0);
    draw_chain(&pen, question->command);
}

static void draw_alert(const struct ui *ui, const struct canvas *area, const struct inbox_item *item)
{
    struct pen pen = pen_at(area, 0, 0);
    draw_asker(ui, &pen, item->row, area->cols / 2);
    pen_printf(&pen, ROLE_DANGER, "  %s alert: %s", canvas_glyph(area, GLYPH_WARNING), item->alert->kind);
    draw_count(&pen, item->alert->count);
    if (item->row->state == ROW_FROZEN)
        pen_text(&pen, ROLE_WARNING, "   the session is frozen");
    canvas_paragraph(area, 1, ROLE_TEXT, item->alert->text);
}

static int detail_rows(const struct inbox_item *item, const struct canvas *area)
{
    const struct question *question = item ? item->question : NULL;
    if (question)
        return 2 + has_caution(question) + !!question->method + !!question->detail + !!question->preview;
    return item && item->alert ? 1 + MIN(canvas_paragraph(area, area->rows, ROLE_TEXT, item->alert->text), 3)
                               : 2;
}

int inbox_pane_rows(const struct ui *ui, const struct inbox_list *list, const struct canvas *screen)
{
    struct canvas area = canvas_part(screen, 0, 0, 0, screen->cols - 4);
    int rows = MAX(detail_rows(list->current, &area) + key_rows(ui, list->current, &area) + 2, PANE_ROWS);
    if (ui->focus != FOCUS_INBOX || list->count == 0)
        return rows;
    return rows + MAX(MIN(MIN((int)list->count, LIST_MAX_ROWS) + 1, screen->rows - rows - 7), 0);
}

static void draw_item(struct ui *ui, struct pen pen, const struct inbox_item *item, bool current)
{
    bool marked = strings_contain(&ui->inbox.marked, item->key);
    const struct question *question = item->question;
    pen_column(&pen, ROLE_KEY, current ? canvas_glyph(&pen.canvas, GLYPH_POINTER) : "", 2, FIT_LEFT);
    pen_text(&pen, marked ? ROLE_KEY : ROLE_MUTED, !question ? "    " : marked ? "[x] " : "[ ] ");
    int start = pen.col;
    draw_asker(ui, &pen, item->row, NAME_COLS);
    pen.col = start + NAME_COLS + 1;
    if (is_agents(item)) {
        pen_text(&pen, ROLE_TEXT, "the agent ");
        draw_agents_word(&pen, item->row, true);
        return;
    }
    if (!question) {
        pen_printf(&pen, ROLE_DANGER, "%s %s", canvas_glyph(&pen.canvas, GLYPH_WARNING), item->alert->text);
        return;
    }
    pen_right(&pen, ROLE_MUTED, hold_label(ui, question).text);
    pen.canvas.cols--;
    draw_target(&pen, &question->target, pen_room(&pen) - 3);
    if (has_caution(question))
        pen_printf(&pen, ROLE_DANGER, " %s", canvas_glyph(&pen.canvas, GLYPH_WARNING));
    draw_count(&pen, question->count);
    if (question->method)
        pen_printf(&pen, ROLE_TEXT, "  %s %s", question->method, question->path ? question->path : "");
}

static void draw_list(struct ui *ui, const struct canvas *area, const struct inbox_list *list)
{
    struct list *view = &ui->inbox.list;
    view->cursor = (int)(list->current - list->items);
    list_fit(view, (int)list->count, area->rows - 1);
    if (area->rows < 2)
        return;
    ui->places.inbox_list = canvas_part(area, 0, 0, area->rows - 1, area->cols);
    for (int i = view->first; i < list_end(view); i++) {
        bool current = i == view->cursor;
        draw_item(ui, pen_on(area, i - view->first, current ? ROLE_SELECTED : ROLE_TEXT), &list->items[i],
                  current);
    }
    canvas_rule(area, area->rows - 1);
}

static void draw_title(struct ui *ui, const struct inbox_list *list, const struct canvas *pane)
{
    struct pen pen = pen_at(pane, 0, 1);
    pen.canvas.cols -= 2;
    if (list->current && list->current->question) {
        AUTO_FREE char *hold = str_format(" %s ", hold_label(ui, list->current->question).text);
        pen_right(&pen, ROLE_WARNING, hold);
    }
    pen_text(&pen, list->count ? ROLE_STRONG : ROLE_MUTED, " Inbox ");
    if (list->count)
        pen_printf(&pen, ROLE_STRONG, "%zu ", list->count);
    if (list->current && list->items[0].alert && !list->current->alert)
        pen_printf(&pen, ROLE_DANGER, "%s an alert waits ", canvas_glyph(pane, GLYPH_WARNING));
    if (ui->inbox.marked.count)
        pen_printf(&pen, ROLE_KEY, "%s keys answer the %zu marked ", canvas_glyph(pane, GLYPH_DOT),
                   ui->inbox.marked.count);
    else if (ui->focus != FOCUS_INBOX && list->count > 1)
        pen_printf(&pen, ROLE_MUTED, "%s %s lists them ", canvas_glyph(pane, GLYPH_DOT),
                   ui_key_for(ui, "inbox"));
}

void inbox_draw_pane(struct ui *ui, const struct inbox_list *list, const struct canvas *pane)
{
    bool focused = ui->focus == FOCUS_INBOX;
    const struct inbox_item *item = list->current;
    enum role role = !item || is_agents(item) ? (focused ? ROLE_FOCUS : ROLE_BORDER)
                     : item->alert            ? ROLE_DANGER
                                              : ROLE_WARNING;
    struct canvas inside = canvas_frame(pane, role, focused);
    inside = canvas_part(&inside, 0, 1, inside.rows, inside.cols - 2);
    ui->places.inbox = *pane;
    draw_title(ui, list, pane);
    if (!item) {
        struct pen pen = pen_at(&inside, 1, 0);
        const struct row *row = ui_selected(ui);
        bool trusted = (row ? row->session.mode : ui->project.mode) == MODE_TRUSTED;
        pen_printf(&pen, ROLE_MUTED, "Nothing waits. %s",
                   trusted ? "A trusted session connects anywhere, and never asks."
                           : "A connection that no rule covers is held, and shown here.");
        return;
    }

    int rows = detail_rows(item, &inside), keys = key_rows(ui, item, &inside);
    int top = inside.rows - rows - keys;
    struct canvas above = canvas_part(&inside, 0, 0, top, inside.cols);
    struct canvas details = canvas_part(&inside, top, 0, rows, inside.cols);
    draw_list(ui, &above, list);
    if (item->question)
        draw_question(ui, &details, item);
    else if (item->alert)
        draw_alert(ui, &details, item);
    else
        draw_blocked_agent(ui, &details, item->row);
    struct pen pen = pen_at(&inside, inside.rows - keys, 0);
    draw_prefix(ui, &pen);
    struct pen offers = pen_at(&inside, inside.rows - 1, pen.col);
    draw_answer_keys(ui, &pen, item->question, keys == 1 ? KEYS_ALL : KEYS_PLAIN);
    if (keys > 1)
        draw_answer_keys(ui, &offers, item->question, KEYS_OFFERS);
}

void inbox_draw_line(struct ui *ui, const struct inbox_list *list, struct pen *pen)
{
    const struct inbox_item *item = list->current;
    const struct question *question = item->question;
    int needed = question ? MAX(domain_cols(&question->target), HOST_LEAST_COLS) : HOST_LEAST_COLS;
    int keys = (int)sizeof(" a allow  d deny  ") + hint_gap(pen) - 2 +
               (ui_captured(ui) && !ui->prefixed ? pen_width(pen, ui_key_for(ui, "prefix")) + 7 : 0);
    if (pen_room(pen) >= needed + keys + 14) {
        struct pen right = *pen;
        right.col = pen->canvas.cols - keys + 2;
        pen->canvas.cols -= keys;
        draw_prefix(ui, &right);
        draw_answer_keys(ui, &right, question, KEYS_BRIEF);
    }

    /* On this one colour, the text is all of one role. */
    pen_text(pen, ROLE_TEXT, " ");
    if (list->count > 1)
        pen_printf(pen, ROLE_STRONG, "%zu/%zu ", (size_t)(item - list->items) + 1, list->count);
    if (item->alert || (question && has_caution(question)))
        pen_printf(pen, ROLE_STRONG, "%s ", canvas_glyph(&pen->canvas, GLYPH_WARNING));
    const char *name = item->row->session.name;
    if (item->row != ui_selected(ui)) {
        pen_column(pen, ROLE_STRONG, name, MIN(pen_width(pen, name), MAX(pen_room(pen) - needed - 7, 4)),
                   FIT_LEFT);
        pen_text(pen, ROLE_TEXT, " ");
    }
    if (is_agents(item)) {
        draw_agents_word(pen, item->row, true);
        return;
    }
    if (!question) {
        pen_text(pen, ROLE_TEXT, item->alert->text);
        return;
    }
    pen_text(pen, ROLE_TEXT, "wants ");
    draw_target(pen, &question->target, pen_room(pen));
    draw_count(pen, question->count);
    pen_text(pen, ROLE_TEXT, pen_room(pen) > 2 ? "  " : "");

    AUTO_FREE char *caution = caution_for(question);
    const char *chain = question->command ? question->command : "";
    for (const char *link; (link = strstr(chain, " › "));)
        chain = link + strlen(" › ");
    if (caution || question->detail)
        pen_text(pen, ROLE_STRONG, caution ? caution : question->detail);
    else if (question->method)
        pen_printf(pen, ROLE_STRONG, "%s %s", question->method, question->path ? question->path : "");
    else
        pen_text(pen, ROLE_TEXT, chain);
}
