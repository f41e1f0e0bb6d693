/* The Network view: each host that the session has tried, with its live connections below it. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "../tty/input.h"
#include "traffic.h"
#include "views.h"
#include "weir/sys.h"

/* Under a flood of changes the report is fetched this often. */
enum { FETCH_PAUSE_MS = 300 };

enum { VERDICT_COLS = 10, BYTES_COLS = 9, SPARKLINE_COLS = 10, RULE_LEAST_COLS = 8, DETAIL_ROWS = 3 };

/* A host, or one of its connections. */
struct entry {
    const struct network_host *host;
    const struct network_connection *connection;
};

struct network_tab {
    struct view view;
    struct network_report report;
    bool fetched, fetching;
    int64_t revision, fetched_ms;
    char *problem;
    struct list list;
    int list_top;
};

static void take_report(struct view *view, struct message *reply, const struct error *failure)
{
    struct network_tab *tab = (struct network_tab *)view;
    tab->fetching = false;
    tab->fetched = true;
    tab->fetched_ms = clock_steady_ms();
    str_replace(&tab->problem, failure ? failure->message : NULL);
    if (failure)
        return;
    RELEASE(network_report, &tab->report);
    tab->report = TAKE_BODY(reply, service_network_reply);
}

static void keep_current(struct network_tab *tab, const struct network_status *status)
{
    static const struct view_call fetching = {NULL, take_report};
    if (!tab->view.running || tab->fetching || (tab->fetched && tab->revision == status->revision))
        return;
    int64_t pause = clock_ms_until(tab->fetched_ms + FETCH_PAUSE_MS);
    if (pause > 0) {
        ui_redraw_in(tab->view.ui, pause);
        return;
    }
    tab->revision = status->revision;
    tab->fetching = true;
    view_call(&tab->view, &fetching,
              MESSAGE(service_network, tab->view.session->project, tab->view.session->id));
}

static const char *verdict_word(enum verdict verdict)
{
    return verdict == VERDICT_ALLOW ? "allowed" : verdict == VERDICT_DENY ? "denied" : "asking";
}

static size_t list_entries(const struct network_tab *tab, struct entry **entries)
{
    const struct network_report *report = &tab->report;
    const char *filter = tab->view.filter;
    size_t count = 0, live = tab->view.running ? report->connection_count : 0;
    for (const struct network_host *host = report->hosts; host != report->hosts + report->host_count;
         host++) {
        if (!filter_matches(filter, host->target.host.text) &&
            !filter_matches(filter, verdict_word(host->verdict)))
            continue;
        *ARRAY_PUSH(*entries, count) = (struct entry){host, NULL};
        for (size_t i = 0; (host->open || host->verdict == VERDICT_ASK) && i < live; i++)
            if (target_equal(&report->connections[i].target, &host->target))
                *ARRAY_PUSH(*entries, count) = (struct entry){host, &report->connections[i]};
    }
    return count;
}

struct columns {
    int host, rule, sparkline;
};

static struct columns share_out(int cols)
{
    int rest = cols - 2 - VERDICT_COLS - 2 * BYTES_COLS;
    struct columns columns = {.sparkline = rest >= 60 ? SPARKLINE_COLS + 2 : 0};
    rest -= columns.sparkline;
    columns.host = rest >= 28 + RULE_LEAST_COLS ? MAX(rest * 11 / 20, 28) : rest;
    columns.rule = rest - columns.host;
    return columns;
}

static void draw_bytes(struct pen *pen, enum role role, uint64_t sent, uint64_t received)
{
    pen_column(pen, role, sent ? size_label(sent).text : "", BYTES_COLS, FIT_RIGHT);
    pen_column(pen, role, received ? size_label(received).text : "", BYTES_COLS, FIT_RIGHT);
}

static const char *ground_of(const struct network_host *host)
{
    if (host->rule)
        return host->rule;
    if (host->verdict == VERDICT_ASK || !host->by)
        return "";
    return str_equal(host->by, "user") ? "your answer" : str_equal(host->by, "open") ? "weir open" : host->by;
}

static void draw_host(struct ui *ui, struct pen pen, const struct network_host *host, struct columns columns)
{
    static const struct {
        enum role role;
        enum glyph glyph;
    } looks[] = {[VERDICT_ASK] = {ROLE_WARNING, GLYPH_WAITING},
                 [VERDICT_ALLOW] = {ROLE_GOOD, GLYPH_YES},
                 [VERDICT_DENY] = {ROLE_DANGER, GLYPH_NO}};
    pen_printf(&pen, looks[host->verdict].role, " %s %s",
               canvas_glyph(&pen.canvas, looks[host->verdict].glyph), verdict_word(host->verdict));
    pen.col = 1 + VERDICT_COLS;
    draw_target(&pen, &host->target, columns.host - (columns.rule > 0));
    pen.col = 1 + VERDICT_COLS + columns.host;
    pen_column(&pen, ROLE_MUTED, ground_of(host), columns.rule, FIT_LEFT);
    draw_bytes(&pen, ROLE_TEXT, host->traffic.sent, host->traffic.received);
    pen.col += 2;
    draw_recent_traffic(ui, &pen, &host->traffic, columns.sparkline - 2);
}

static void draw_connection(struct pen pen, const struct network_connection *connection,
                            struct columns columns)
{
    const char *what = connection->request ? connection->request : connection->command;
    AUTO_FREE char *text = str_format("%s %s%s%s", canvas_glyph(&pen.canvas, GLYPH_CHAIN),
                                      connection->held ? "held" : "open", what ? "  " : "", what ? what : "");
    pen.col = 1 + VERDICT_COLS;
    pen_column(&pen, ROLE_MUTED, text, columns.host + columns.rule, FIT_LEFT);
    draw_bytes(&pen, ROLE_MUTED, connection->sent, connection->received);
}

static void draw_heading(struct pen pen, struct columns columns)
{
    pen.col = 1;
    pen_column(&pen, ROLE_MUTED, "VERDICT", VERDICT_COLS, FIT_LEFT);
    pen_column(&pen, ROLE_MUTED, "HOST", columns.host, FIT_LEFT);
    pen_column(&pen, ROLE_MUTED, "RULE", columns.rule, FIT_LEFT);
    pen_column(&pen, ROLE_MUTED, "SENT", BYTES_COLS, FIT_RIGHT);
    pen_column(&pen, ROLE_MUTED, "RECEIVED", BYTES_COLS, FIT_RIGHT);
    pen_column(&pen, ROLE_MUTED, "  LAST 10s", columns.sparkline, FIT_LEFT);
}

/* What the columns have no room for, of the host under the cursor. */
static void draw_details(struct ui *ui, const struct canvas *area, const struct network_host *host)
{
    canvas_rule(area, 0);
    struct pen pen = pen_at(area, 1, 1);
    draw_target(&pen, &host->target, pen_room(&pen));
    pen_printf(&pen, ROLE_TEXT, "  %llu connection%s, %zu open  ", (unsigned long long)host->connections,
               plural((int64_t)host->connections), host->open);
    draw_recent_traffic(ui, &pen, &host->traffic, pen_room(&pen) - 1);
    pen = pen_at(area, 2, 1);
    if (host->reason)
        pen_text(&pen, ROLE_WARNING, host->reason);
    else if (*ground_of(host))
        pen_printf(&pen, ROLE_MUTED, "decided by: %s", ground_of(host));
}

/* Returns the rows that it took. */
static int draw_state(const struct canvas *canvas, const struct network_status *status)
{
    int row = 0;
    if (status->cut) {
        struct pen pen = pen_at(canvas, row++, 1);
        pen_text(&pen, ROLE_DANGER, "The network is cut.");
    }
    for (size_t i = 0; i < status->forward_count && row < canvas->rows / 3; i++) {
        const struct forward *forward = &status->forwards[i];
        struct pen pen = pen_at(canvas, row++, 1);
        if (forward->kind == GATEWAY_PUBLISHED)
            pen_printf(&pen, ROLE_ACCENT, "port %u is published at localhost:%u", forward->ports.inside,
                       forward->ports.host);
        else
            pen_printf(&pen, ROLE_ACCENT, "this machine's port %u is open to the session",
                       forward->ports.host);
    }
    return row;
}

static void draw_nothing(const struct network_tab *tab, const struct canvas *canvas)
{
    if (*tab->view.filter && tab->report.host_count)
        canvas_notice(canvas, "No host matches the filter", "Esc clears it.");
    else if (!tab->view.running)
        canvas_notice(canvas, "The session is not running", "The Timeline has the connections that it made.");
    else if (tab->problem)
        canvas_notice(canvas, "The session does not answer", tab->problem);
    else if (tab->fetched)
        canvas_notice(canvas, "No connections yet", "Each host that the session tries is listed here.");
}

static void draw_table(struct network_tab *tab, const struct canvas *canvas, bool focused)
{
    AUTO_FREE struct entry *entries = NULL;
    size_t count = list_entries(tab, &entries);
    int detail_rows = canvas->rows > 2 * DETAIL_ROWS ? DETAIL_ROWS : 0;
    struct list *list = &tab->list;
    list_fit(list, (int)count, canvas->rows - 1 - detail_rows);
    if (count == 0) {
        draw_nothing(tab, canvas);
        return;
    }
    struct columns columns = share_out(canvas->cols);
    draw_heading(pen_at(canvas, 0, 0), columns);
    for (int i = list->first; i < list_end(list); i++) {
        enum role role = i != list->cursor ? ROLE_TEXT : focused ? ROLE_SELECTED : ROLE_CURRENT;
        struct pen pen = pen_on(canvas, 1 + i - list->first, role);
        if (entries[i].connection)
            draw_connection(pen, entries[i].connection, columns);
        else
            draw_host(tab->view.ui, pen, entries[i].host, columns);
    }
    struct canvas details = canvas_part(canvas, canvas->rows - detail_rows, 0, detail_rows, canvas->cols);
    draw_details(tab->view.ui, &details, entries[list->cursor].host);
}

static void network_draw(struct view *view, const struct canvas *canvas, bool focused)
{
    struct network_tab *tab = (struct network_tab *)view;
    if (view->session->mode == MODE_TRUSTED) {
        canvas_notice(canvas, "This session is trusted",
                      "It uses the real network, which weir does not see.");
        return;
    }
    const struct network_status *status = &view->session->live.network;
    keep_current(tab, status);
    int top = view->running ? draw_state(canvas, status) : 0;
    struct canvas table = canvas_part(canvas, top, 0, canvas->rows - top, canvas->cols);
    tab->list_top = top + 1;
    draw_table(tab, &table, focused);
}

static void network_move(struct view *view, enum motion motion)
{
    list_move(&((struct network_tab *)view)->list, motion);
}

static bool network_input(struct view *view, const struct input *input)
{
    struct network_tab *tab = (struct network_tab *)view;
    return input->kind == INPUT_MOUSE && input->mouse.button == MOUSE_LEFT &&
           list_click(&tab->list, input->mouse.row - tab->list_top);
}

static void network_close(struct view *view)
{
    struct network_tab *tab = (struct network_tab *)view;
    RELEASE(network_report, &tab->report);
    free(tab->problem);
}

const struct view_class network_view = {
    .title = "Network",
    .size = sizeof(struct network_tab),
    .filters = true,
    .close = network_close,
    .draw = network_draw,
    .move = network_move,
    .input = network_input,
};
