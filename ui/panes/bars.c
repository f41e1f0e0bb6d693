/* The header, the key bar, the status line of a zoomed pane, and the terminal's title. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "panes.h"
#include "weir/base/base64.h"

/* On a narrower status line, a request needs all the room. */
enum { BADGE_LEAST_COLS = 72 };

/* How long until a Unix time, to the minute, and a frame for when that changes. */
static struct label time_left(struct ui *ui, int64_t until_ms)
{
    int64_t left = MAX(until_ms - clock_unix_ms(), 0), step = left > 60000 ? 60000 : 1000;
    if (left > 0)
        ui_redraw_in(ui, left % step + 1);
    return duration_label((left + step - 1) / step * step / 1000);
}

static void draw_mode(struct ui *ui, struct pen *pen, enum mode mode, int64_t until)
{
    if (mode == MODE_SANDBOXED)
        pen_text(pen, ROLE_GOOD, "sandboxed");
    else if (until)
        pen_printf(pen, ROLE_TRUSTED, " TRUSTED for %s ", time_left(ui, until * 1000).text);
    else
        pen_text(pen, ROLE_TRUSTED, " TRUSTED ");
}

static void draw_open(struct ui *ui, struct pen *pen, const struct row *row)
{
    if (row->session.live.inbox.open_until_ms)
        pen_printf(pen, ROLE_TRUSTED, " OPEN NETWORK for %s ",
                   time_left(ui, row->session.live.inbox.open_until_ms).text);
}

struct tally {
    size_t running, working, waiting, unseen, frozen;
};

static struct tally count_sessions(const struct ui *ui, const struct row *except)
{
    struct tally tally = {0};
    for (size_t i = 0; i < ui->rows.count; i++) {
        const struct row *row = ui->rows.items[i];
        tally.running += row != except && row->running;
        tally.working += row != except && (row->state == ROW_WORKING || row->state == ROW_STARTING);
        tally.waiting += row != except && row_needs_user(row);
        tally.unseen += row != except && row_is_unseen(row);
        tally.frozen += row != except && row->state == ROW_FROZEN;
    }
    return tally;
}

static void draw_tally(struct pen *pen, size_t count, const char *what)
{
    AUTO_FREE char *text = str_format("%s %zu %s ", canvas_glyph(&pen->canvas, GLYPH_DOT), count, what);
    if (count > 0)
        pen_right(pen, ROLE_WARNING, text);
}

void draw_header(struct ui *ui, const struct canvas *bar)
{
    struct pen pen = pen_on(bar, 0, ROLE_BAR);
    struct tally tally = count_sessions(ui, NULL);
    AUTO_FREE char *running = str_format(" %zu running ", tally.running - tally.frozen);
    draw_tally(&pen, tally.frozen, "frozen");
    draw_tally(&pen, tally.unseen, "done");
    draw_tally(&pen, tally.waiting, "waiting");
    pen_right(&pen, ROLE_TEXT, running);

    pen_text(&pen, ROLE_KEY, " weir  ");
    if (!ui->project.root)
        return;
    const char *name = path_base(ui->project.root);
    pen_column(&pen, ROLE_STRONG, name, MIN(pen_width(&pen, name), pen_room(&pen) / 2), FIT_LEFT);
    pen_printf(&pen, ROLE_MUTED, " %s ", canvas_glyph(bar, GLYPH_DOT));
    draw_mode(ui, &pen, ui->project.mode, ui->project.until);
    if (ui->project.mode == MODE_TRUSTED && ui->project.why)
        pen_printf(&pen, ROLE_TEXT, " %s", ui->project.why);
}

static void draw_fact(struct pen *pen, enum role role, const char *format, ...) PRINTF_LIKE(3, 4);

static void draw_fact(struct pen *pen, enum role role, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = str_vformat(format, arguments);
    va_end(arguments);
    if (pen_room(pen) < MIN(pen_width(pen, text) + 2, 24))
        return;
    pen_printf(pen, role, " %s ", text);
    pen->col++;
}

static void draw_offers(struct ui *ui, struct pen *pen, const struct row *row)
{
    uint16_t port =
        row->running && row->session.live.network.server_count ? row->session.live.network.servers[0] : 0;
    if (row->session.live.inbox.untrusted)
        draw_fact(pen, ROLE_WARNING, ".weir.ini asks for more: see Policy");
    if (row->session.live.agent.login_url)
        draw_fact(pen, ROLE_ACCENT, "%s copies the login's address", ui_keys_now(ui, "copy_login").text);
    else if (port)
        draw_fact(pen, ROLE_ACCENT, "port %u is listening: %s publishes", port,
                  ui_keys_now(ui, "publish").text);
}

/* A reference that does not fit loses its registry or folder first: the end tells images apart. */
static void draw_runtime(struct pen *pen, const struct session_status *session)
{
    const char *runtime = runtime_label(session->runtime, session->emulated);
    const char *image = session->image ? session->image : "", *slash = strrchr(image, '/');
    int room = pen_room(pen) - pen_width(pen, runtime) - (int)strlen("  on  ");
    bool cut = slash && pen_width(pen, image) > room;
    draw_fact(pen, ROLE_MUTED, "%s%s%s%s", runtime, *image ? " on " : "",
              cut ? canvas_glyph(&pen->canvas, GLYPH_ELLIPSIS) : "", cut ? slash : image);
}

void draw_session_facts(struct ui *ui, struct pen *pen, const struct row *row)
{
    const struct session_status *session = &row->session;
    const struct work_drift *behind = &row->drift.behind;
    if (session->mode == MODE_TRUSTED)
        draw_fact(pen, ROLE_TRUSTED, "TRUSTED: no sandbox");
    if (row->session.unreachable)
        draw_fact(pen, ROLE_WARNING, "%s", session_silence(session));
    else if (session->machine)
        draw_fact(pen, ROLE_ACCENT, "on %s", session->machine);
    if (row->session.live.waits_for)
        draw_fact(pen, ROLE_WARNING, "%s", row->session.live.waits_for);
    draw_open(ui, pen, row);
    draw_offers(ui, pen, row);
    if (row->overlap.paths.count == 1)
        draw_fact(pen, ROLE_WARNING, "%s also changed %s", row->overlap.with, row->overlap.paths.items[0]);
    else if (row->overlap.paths.count)
        draw_fact(pen, ROLE_WARNING, "%s changed %zu of these files too", row->overlap.with,
                  row->overlap.paths.count);
    int64_t count = behind->commits ? behind->commits : behind->files;
    if (count)
        draw_fact(pen, ROLE_ACCENT, "%lld %s%s behind: %s syncs", (long long)count,
                  behind->commits ? "commit" : "file", plural((int64_t)count), ui_keys_now(ui, "sync").text);

    if (session->mode == MODE_SANDBOXED)
        draw_runtime(pen, session);
    if (session->branch)
        draw_fact(pen, ROLE_MUTED, "%s", session->branch);
    if (row->drift.disk)
        draw_fact(pen, ROLE_MUTED, "%s on disk", size_label(row->drift.disk).text);
}

bool draw_messages(struct ui *ui, struct pen *pen)
{
    if (tasks_draw_progress(ui, pen))
        return true;
    int64_t left = ui->said ? clock_ms_until(ui->said_until_ms) : 0;
    if (left <= 0)
        return false;
    ui_redraw_in(ui, left);
    pen_printf(pen, ui->said_role, " %s ", ui->said);
    return true;
}

static bool hidden_by_view(const struct ui *ui, const struct view *view, const char *name)
{
    const struct binding *binding = keymap_find(&ui->keymap, name);
    for (const struct action *action = view ? view->class->actions : NULL; action && action->name; action++)
        if (binding->count && keymap_binds(&ui->keymap, action->name, binding->keys[0]) &&
            (!action->yields || action_applies(ui, action)))
            return true;
    return false;
}

static void draw_group_keys(const struct ui *ui, struct pen *pen, const struct action *actions,
                            const struct view *view)
{
    for (const struct action *action = actions; action->name; action++)
        if (action->label && action_applies(ui, action) && !hidden_by_view(ui, view, action->name))
            draw_hint(pen, ROLE_KEY, ui_key_for(ui, action->name), action->label);
}

static void draw_pane_keys(struct ui *ui, struct pen *pen)
{
    const struct view *view = ui->focus == FOCUS_VIEW ? ui_view(ui) : NULL;
    if (ui->focus == FOCUS_INBOX) {
        draw_hint(pen, ROLE_KEY, ui_key_for(ui, "down"), "next");
        draw_hint(pen, ROLE_KEY, ui_key_for(ui, "up"), "previous");
        draw_hint(pen, ROLE_KEY, ui_key_for(ui, "mark_request"), "mark");
    }
    if (ui->focus != FOCUS_INBOX && someone_needs_user(ui))
        draw_hint(pen, ROLE_KEY, ui_key_for(ui, "next_in_need"), "needs you");
    if (ui->focus == FOCUS_SESSIONS && ui_has_session(ui))
        draw_hint(pen, ROLE_KEY, ui_key_for(ui, "focus"), "focus");
    else if (ui->focus != FOCUS_SESSIONS)
        draw_hint(pen, ROLE_KEY, ui_key_for(ui, "back"), "back");

    if (view && ui->tab == TAB_CHANGES)
        draw_group_keys(ui, pen, work_actions, view);
    if (view)
        draw_group_keys(ui, pen, action_group(ui, tab_group(ui->tab)).actions, NULL);
    if (ui->focus != FOCUS_INBOX && ui_has_session(ui))
        draw_hint(pen, ROLE_KEY, ui_key_for(ui, "next_tab"), "views");
    if (ui->focus == FOCUS_SESSIONS) {
        draw_group_keys(ui, pen, work_actions, NULL);
        draw_group_keys(ui, pen, session_actions, NULL);
    }
    if (ui->focus != FOCUS_INBOX)
        draw_group_keys(ui, pen, moving_actions, view);
}

static bool draw_filter(struct ui *ui, struct pen *pen)
{
    const struct editor *filter = ui->focus == FOCUS_VIEW ? &ui->view_filters[ui->tab] : &ui->session_filter;
    if (ui->filtering) {
        pen_right(pen, ROLE_MUTED, "  enter keeps it   esc clears it ");
        pen_text(pen, ROLE_KEY, "/");
        editor_draw(ui->filtering, pen, true);
    } else if (filter->text.length) {
        pen_printf(pen, ROLE_MATCH, "/%.20s", filter->text.data);
        pen->col += 2;
    }
    return ui->filtering != NULL;
}

static void draw_keys(struct ui *ui, struct pen *pen)
{
    pen->col++;
    if (draw_filter(ui, pen))
        return;
    if (ui_captured(ui) && !ui->prefixed) {
        AUTO_FREE char *leave = str_format("%s %s", ui_key_for(ui, "prefix"), ui_key_for(ui, "back"));
        bool live =
            ui->ahead.collecting || (ui->focus == FOCUS_VIEW && ui_selected(ui) && ui_selected(ui)->running);
        draw_hint(pen, ROLE_KEY, live ? leave : ui_key_for(ui, "back"), "leave the terminal");
        if (live)
            draw_hint(pen, ROLE_KEY, ui_key_for(ui, "prefix"), "weir's keys");
        pen_right(pen, ROLE_MUTED,
                  !live                  ? "the session has ended "
                  : ui->tab == TAB_SHELL ? "all other keys are the shell's "
                                         : "all other keys are the agent's ");
        return;
    }
    const char *quit = pen->canvas.cols >= 120 ? "quit (sessions keep running)" : "quit";
    struct pen right = *pen;
    pen->canvas.cols -= pen_width(pen, ui_key_for(ui, "help")) + pen_width(pen, ui_key_for(ui, "quit")) +
                        pen_width(pen, quit) + (int)sizeof(" help ") + 2 * hint_gap(pen);
    right.col = pen->canvas.cols + hint_gap(pen);
    draw_hint(&right, ROLE_KEY, ui_key_for(ui, "help"), "help");
    draw_hint(&right, ROLE_KEY, ui_key_for(ui, "quit"), quit);
    draw_pane_keys(ui, pen);
}

void draw_key_bar(struct ui *ui, const struct canvas *bar)
{
    struct pen pen = pen_at(bar, 0, 0);
    draw_keys(ui, &pen);
}

static void draw_summary(struct ui *ui, struct pen *pen, const struct row *row)
{
    AUTO_FREE char *keys = str_format("  %s for weir's keys ", ui_key_for(ui, "prefix"));
    pen_right(pen, ROLE_MUTED, keys);
    draw_tally(pen, count_sessions(ui, row).unseen, "done");
    draw_tally(pen, count_sessions(ui, row).waiting, "waiting");
    pen_text(pen, ROLE_KEY, " weir  ");
    pen_column(pen, ROLE_STRONG, row->session.name, MIN(pen_width(pen, row->session.name), 24), FIT_LEFT);
    pen_text(pen, ROLE_TEXT, "  ");
    if (row->session.mode == MODE_SANDBOXED)
        pen_text(pen, ROLE_GOOD, "sandboxed  ");
    if (row->session.machine)
        pen_printf(pen, row->session.unreachable ? ROLE_WARNING : ROLE_ACCENT, "on %s%s  ",
                   row->session.machine, row->session.unreachable ? ", unreachable" : "");
    if (row->state == ROW_FROZEN)
        pen_printf(pen, ROLE_WARNING, "frozen: %s thaws  ", ui_keys_now(ui, "thaw").text);
    draw_line_counts(pen, row);
    pen->col++;
    draw_offers(ui, pen, row);
}

void draw_status_line(struct ui *ui, const struct inbox_list *list, const struct canvas *bar)
{
    const struct row *row = ui_selected(ui);
    bool asks = list && list->current && !ui->filtering;
    struct pen pen =
        pen_on(bar, 0, asks && (list->current->question || list->current->alert) ? ROLE_QUESTION : ROLE_BAR);

    bool trusted = (row && row->session.mode == MODE_TRUSTED) || ui->project.mode == MODE_TRUSTED;
    if (trusted && (!asks || bar->cols >= BADGE_LEAST_COLS))
        pen_right(&pen, ROLE_TRUSTED,
                  row && row->session.mode != MODE_TRUSTED ? " project TRUSTED " : " TRUSTED ");
    if (asks) {
        inbox_draw_line(ui, list, &pen);
        return;
    }
    if (row)
        draw_open(ui, &pen, row);
    if (list && !ui->prefixed && !ui->filtering && draw_messages(ui, &pen))
        return;
    if (row && row->running && ui_captured(ui) && !ui->prefixed) {
        draw_summary(ui, &pen, row);
        return;
    }
    if (row && ui->focus == FOCUS_VIEW && !ui->prefixed && !ui->filtering)
        pen_printf(&pen, ROLE_STRONG, " %.16s: %s ", row->session.name, ui->classes[ui->tab]->title);
    draw_keys(ui, &pen);
}

void update_title(struct ui *ui, const struct inbox_list *list)
{
    if (!ui->config->attention.title)
        return;
    const struct row *row = ui->zoomed ? ui_selected(ui) : NULL;
    size_t waiting = MAX(count_sessions(ui, NULL).waiting, list->count);
    AUTO_BUFFER struct buffer title = {0};
    if (waiting)
        buffer_addf(&title, "(%zu waiting) ", waiting);
    buffer_add_text(&title, "weir");
    if (row)
        buffer_addf(&title, ": %s", row->session.name);
    if (!row && ui->rows.count && count_sessions(ui, NULL).running == 0)
        buffer_add_text(&title, ": all ended");
    screen_set_title(ui->screen, title.data);
}

void report_outward(struct ui *ui, const struct inbox_list *list)
{
    const struct tally tally = count_sessions(ui, NULL);
    const struct row *named = list->count ? list->items[0].row : NULL;
    for (size_t i = 0; !named && i < ui->rows.count; i++)
        if (tally.waiting ? row_needs_user(ui->rows.items[i]) : row_is_unseen(ui->rows.items[i]))
            named = ui->rows.items[i];
    bool blocked = list->count || tally.waiting;
    AUTO_BUFFER struct buffer fields = {0};
    buffer_addf(&fields, "state=%s:app=weir",
                blocked         ? "blocked:kind=question"
                : tally.unseen  ? "done"
                : tally.working ? "working"
                                : "idle");
    if (named) {
        AUTO_FREE char *message = str_format("%s %s", named->session.name, blocked ? "needs you" : "is done");
        buffer_add_text(&fields, ":msg=");
        base64_encode(bytes_of(message), &fields);
    }
    if (ui->config->attention.title)
        screen_report(ui->screen, fields.data);
}
