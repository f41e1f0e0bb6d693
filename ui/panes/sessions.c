/* The list of sessions: a few lines each, under their project's name when there are several. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "../views/traffic.h"
#include "panes.h"

enum { SPARKLINE_SECONDS = 8 };

enum line_kind {
    LINE_PROJECT,
    LINE_NAME,
    LINE_STATE,
    LINE_CHECK,
    LINE_TASK,
    LINE_MESSAGE,
    LINE_TOKENS,
    LINE_PORTS
};

struct line {
    enum line_kind kind;
    const struct row *row;
};

struct lines {
    struct line *items;
    size_t count;
};

static void lines_release(struct lines *lines)
{
    free(lines->items);
}

static bool has_ports(const struct row *row)
{
    const struct network_status *network = &row->session.live.network;
    size_t count = network->server_count;
    for (size_t i = 0; i < network->forward_count; i++)
        count += network->forwards[i].kind == GATEWAY_PUBLISHED;
    return row->running && count;
}

static uint64_t tokens_used(const struct row *row)
{
    return row->session.live.tokens.input + row->session.live.tokens.output;
}

static struct lines lay_out(const struct ui *ui)
{
    struct lines lines = {0};
    const struct rows *rows = &ui->rows;
    const char *project = NULL;
    bool grouped = rows->count &&
                   !str_equal(rows->items[0]->session.project, rows->items[rows->count - 1]->session.project);
    for (size_t i = 0; i < rows->count; i++) {
        const struct row *row = rows->items[i];
        if (!ui_lists(ui, row))
            continue;
        if (grouped && !str_equal(project, row->session.project))
            *ARRAY_PUSH(lines.items, lines.count) = (struct line){LINE_PROJECT, row};
        project = row->session.project;
        const bool has[] = {[LINE_NAME] = true,
                            [LINE_STATE] = true,
                            [LINE_CHECK] = row->work.review.check.command && row->work.summary.unlanded,
                            [LINE_TASK] = row->session.task,
                            [LINE_MESSAGE] = row->session.live.turn.turn.message,
                            [LINE_TOKENS] = tokens_used(row) > 0,
                            [LINE_PORTS] = has_ports(row)};
        for (enum line_kind kind = LINE_NAME; kind <= LINE_PORTS; kind++)
            if (has[kind])
                *ARRAY_PUSH(lines.items, lines.count) = (struct line){kind, row};
    }
    return lines;
}

void sessions_click(struct ui *ui, int line)
{
    AUTO(lines_release) struct lines lines = lay_out(ui);
    size_t index = (size_t)ui->first_line + (size_t)line;
    if (index < lines.count)
        ui_select(ui, lines.items[index].row->session.id);
}

static const struct {
    enum glyph glyph;
    enum role role;
} looks[] = {
    [ROW_STARTING] = {GLYPH_RUNNING, ROLE_MUTED},
    [ROW_WORKING] = {GLYPH_RUNNING, ROLE_GOOD},
    [ROW_IDLE] = {GLYPH_RUNNING, ROLE_MUTED},
    [ROW_WAITING] = {GLYPH_WAITING, ROLE_WARNING},
    [ROW_FROZEN] = {GLYPH_FROZEN, ROLE_ACCENT},
    [ROW_DONE] = {GLYPH_YES, ROLE_GOOD},
    [ROW_BLOCKED] = {GLYPH_WAITING, ROLE_WARNING},
    [ROW_ENDED] = {GLYPH_STOPPED, ROLE_GOOD},
    [ROW_FAILED] = {GLYPH_NO, ROLE_DANGER},
    [ROW_STOPPED] = {GLYPH_STOPPED, ROLE_MUTED},
    [ROW_UNREACHABLE] = {GLYPH_WARNING, ROLE_WARNING},
};

/* At most four cells, so that the counts of a large change still fit. */
static void draw_number(struct pen *pen, enum role role, const char *sign, int64_t number)
{
    const char *unit = number >= 10000000 ? "M" : number >= 10000 ? "k" : "";
    int64_t shown = *unit == 'M' ? number / 1000000 : *unit ? number / 1000 : number;
    pen_printf(pen, role, "%s%lld%s", sign, (long long)shown, unit);
}

void draw_line_counts(struct pen *pen, const struct row *row)
{
    const struct work_summary *work = &row->work.summary;
    if (work->files == 0)
        return;
    if (!work->unlanded && !row->work.in_place) {
        pen_text(pen, ROLE_GOOD, "landed");
        return;
    }
    draw_number(pen, ROLE_ADDED, "+", work->added);
    pen->col++;
    draw_number(pen, ROLE_REMOVED, canvas_glyph(&pen->canvas, GLYPH_MINUS), work->removed);
}

static void draw_name_line(struct pen *pen, const struct row *row)
{
    const char *name = row->session.name;
    enum row_state look =
        row->state == ROW_DONE && row->session.live.turn.turn.failed ? ROW_FAILED : row->state;
    pen_glyph(pen, looks[look].role, looks[look].glyph);
    pen->col++;
    if (row->session.mode == MODE_TRUSTED || row->session.live.inbox.open_until_ms) {
        pen_right(pen, ROLE_TRUSTED, row->session.mode == MODE_TRUSTED ? "trusted" : "open");
        pen->canvas.cols--;
    }
    bool behind = row->drift.behind.commits || row->drift.behind.files;
    int marks =
        2 * (behind + (row->overlap.paths.count > 0)) + (row_is_unseen(row) ? (int)strlen(" new") : 0);
    pen_column(pen, ROLE_STRONG, name, MIN(pen_width(pen, name), pen_room(pen) - marks), FIT_LEFT);
    if (row_is_unseen(row))
        pen_text(pen, ROLE_KEY, " new");
    if (behind)
        pen_printf(pen, ROLE_ACCENT, " %s", canvas_glyph(&pen->canvas, GLYPH_DOWN));
    if (row->overlap.paths.count)
        pen_printf(pen, ROLE_WARNING, " %s", canvas_glyph(&pen->canvas, GLYPH_WARNING));
    if (row->session.machine)
        pen_printf(pen, ROLE_ACCENT, " @%s", row->session.machine);
    pen->col++;
    if (pen_room(pen) >= MIN(pen_width(pen, row_program(row)), 5))
        pen_column(pen, ROLE_MUTED, row_program(row), pen_room(pen), FIT_RIGHT);
}

/* To the minute, so that a dashboard at rest hardly ever wakes. */
static void draw_age(struct ui *ui, struct pen *pen, const struct row *row)
{
    enum { MINUTE_MS = 60 * 1000, HOUR_MS = 60 * MINUTE_MS };
    int64_t since;
    session_activity(&row->session, &since);
    int64_t age = MAX(clock_unix_ms() - since, 0), step = age < HOUR_MS ? MINUTE_MS : HOUR_MS;
    ui_redraw_in(ui, step - age % step);
    pen_printf(pen, ROLE_MUTED, " %s",
               age < MINUTE_MS ? "<1m" : duration_label(age / step * step / 1000).text);
}

static void draw_ports(struct pen *pen, const struct network_status *network)
{
    for (size_t i = 0; i < network->forward_count; i++)
        if (network->forwards[i].kind == GATEWAY_PUBLISHED)
            pen_printf(pen, ROLE_ACCENT, "localhost:%u ", network->forwards[i].ports.host);
    for (size_t i = 0; i < network->server_count; i++)
        pen_printf(pen, ROLE_MUTED, ":%u ", network->servers[i]);
}

static void draw_check(struct pen *pen, const struct work_saved *work)
{
    const struct work_check *check = &work->review.check;
    bool stale = !str_equal(check->id.hex, work->summary.id.hex);
    pen_printf(pen,
               stale           ? ROLE_MUTED
               : check->status ? ROLE_DANGER
                               : ROLE_GOOD,
               "check %s%s", check->status ? "failed" : "passed", stale ? ", stale" : "");
}

static void draw_detail(struct pen *pen, const struct line *line)
{
    const struct session_status *session = &line->row->session;
    const char *text = line->kind == LINE_TASK ? session->task : session->live.turn.turn.message;
    pen->col += 2;
    if (line->kind == LINE_PORTS)
        draw_ports(pen, &session->live.network);
    else if (line->kind == LINE_CHECK)
        draw_check(pen, &line->row->work);
    else if (line->kind == LINE_TOKENS)
        pen_printf(pen, ROLE_MUTED, "%s tokens", count_label(tokens_used(line->row)).text);
    else if (line->kind == LINE_TASK)
        pen_printf(pen, ROLE_TEXT, "%.*s", (int)MIN(strcspn(text, "\n"), TURN_MESSAGE_MAX_BYTES), text);
    else
        pen_printf(pen, session->live.turn.turn.failed ? ROLE_DANGER : ROLE_MUTED, "\"%.*s\"",
                   (int)strcspn(text, "\n"), text);
}

static void draw_state_line(struct ui *ui, struct pen *pen, const struct row *row)
{
    pen->col += 2;
    pen_text(pen, looks[row->state].role, row_state_name(row->state));
    if (row->state == ROW_FAILED)
        pen_printf(pen, ROLE_DANGER, " %d", row->session.exit);
    draw_age(ui, pen, row);
    pen->col = MAX(pen->col + 1, 11);
    draw_line_counts(pen, row);
    pen->col++;

    const struct traffic *traffic = &row->session.live.network.traffic;
    struct label total = size_label(traffic->sent + traffic->received);
    struct pen right = *pen;
    right.col = MAX(pen->col, pen->canvas.cols - SPARKLINE_SECONDS);
    if (!draw_recent_traffic(ui, &right, traffic, pen_room(&right)) && traffic->sent + traffic->received > 0)
        pen_right(pen, ROLE_MUTED, total.text);
}

static void draw_line(struct ui *ui, const struct canvas *area, int at, const struct line *line)
{
    if (line->kind == LINE_PROJECT) {
        struct pen pen = pen_at(area, at, 1);
        pen_text(&pen, ROLE_ACCENT, path_base(line->row->session.project));
        return;
    }
    bool selected = str_equal(line->row->session.id, ui->selected);
    struct pen pen = pen_on(area, at,
                            !selected                     ? ROLE_TEXT
                            : ui->focus == FOCUS_SESSIONS ? ROLE_SELECTED
                                                          : ROLE_CURRENT);
    pen.canvas.cols--;
    if (selected && line->kind == LINE_NAME)
        pen_glyph(&pen, ROLE_KEY, GLYPH_POINTER);
    pen.col = 1;
    if (line->kind == LINE_NAME)
        draw_name_line(&pen, line->row);
    else if (line->kind == LINE_STATE)
        draw_state_line(ui, &pen, line->row);
    else
        draw_detail(&pen, line);
}

static void scroll_to_selected(struct ui *ui, const struct lines *lines, int page)
{
    int top = -1, bottom = 0;
    for (int i = 0; i < (int)lines->count; i++) {
        if (str_equal(lines->items[i].row->session.id, ui->selected)) {
            top = top < 0 ? i : top;
            bottom = i;
        }
    }
    ui->first_line = MIN(MAX(ui->first_line, bottom - page + 1), top);
    ui->first_line = MAX(MIN(ui->first_line, (int)lines->count - page), 0);
}

void sessions_draw(struct ui *ui, const struct canvas *pane)
{
    bool focused = ui->focus == FOCUS_SESSIONS;
    struct canvas area = canvas_frame(pane, focused ? ROLE_FOCUS : ROLE_BORDER, focused);
    AUTO(lines_release) struct lines lines = lay_out(ui);
    ui->places.sessions = area;
    scroll_to_selected(ui, &lines, area.rows);

    struct pen title = pen_at(pane, 0, 1);
    title.canvas.cols--;
    pen_text(&title, ROLE_STRONG, " Sessions ");
    if (ui->session_filter.text.length)
        pen_printf(&title, ROLE_ACCENT, "/%s ", ui->session_filter.text.data);
    for (int i = 0; i < area.rows && (size_t)ui->first_line + (size_t)i < lines.count; i++)
        draw_line(ui, &area, i, &lines.items[ui->first_line + i]);

    int below = 0;
    for (size_t i = (size_t)ui->first_line + (size_t)area.rows; lines.items && i < lines.count; i++)
        below += lines.items[i].kind == LINE_STATE;
    struct pen foot = pen_at(pane, pane->rows - 1, 2);
    if (below > 0)
        pen_printf(&foot, ROLE_MUTED, " %s %d more ", canvas_glyph(pane, GLYPH_DOWN), below);
    if (ui->first_line > 0)
        pen_printf(&title, ROLE_MUTED, "%s ", canvas_glyph(pane, GLYPH_UP));
}
