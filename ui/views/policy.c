/* The Policy view: the rules that decide for a session, and what its .weir.ini would add once trusted. */
#include <stdlib.h>
#include <sys/param.h>

#include "../state/ui.h"
#include "views.h"

enum { WORD_COLS = 9, TRUST_LISTED = 500 };

enum line_kind { LINE_UNTRUSTED, LINE_ALLOW, LINE_DENY };

struct line {
    enum line_kind kind;
    char *text, *source;
    /* If it can be revoked */
    unsigned places; /* of enum rule_place */
    char *rule;
    bool preset;
};

struct policy_tab {
    struct view view;
    struct line *lines;
    size_t line_count;
    char *problem;
    bool stale, loading, loaded;
    size_t untrusted; /* as the session's status last had it */
    struct list list;
    struct message change; /* the request that the user is asked to confirm */
};

static struct policy_tab *tab_of(struct view *view)
{
    return (struct policy_tab *)view;
}

static bool has_own_rules(const struct view *view)
{
    return view->running && view->session->mode == MODE_SANDBOXED;
}

/* Loading */

static struct about about_rules(const struct view *view)
{
    return (struct about){view->session->project, has_own_rules(view) ? view->session->id : NULL};
}

static char *describe_setting(const struct setting *setting, bool lifted)
{
    AUTO_FREE char *meaning = lifted ? NULL : setting_meaning(setting);
    return str_format("%s[%s] %s = %s%s%s", lifted ? "no longer " : "", setting->section, setting->key,
                      setting->value, meaning ? ": " : "", meaning ? meaning : "");
}

static void add_settings(struct policy_tab *tab, const struct settings *settings, bool lifted)
{
    for (size_t i = 0; i < settings->count; i++)
        *ARRAY_PUSH(tab->lines, tab->line_count) =
            (struct line){LINE_UNTRUSTED, describe_setting(&settings->items[i], lifted),
                          lifted ? str_copy("gone from " CONFIG_PROJECT_FILE)
                                 : str_format("%s:%u", CONFIG_PROJECT_FILE, settings->items[i].line)};
}

static void add_rules(struct policy_tab *tab, const struct rule_entries *entries)
{
    static const unsigned places[] = {
        [ORIGIN_USER] = PLACE_USER, [ORIGIN_PROJECT] = PLACE_PROJECT, [ORIGIN_SESSION] = PLACE_SESSION};
    for (const struct rule_entry *entry = entries->items; entry != entries->items + entries->count; entry++) {
        AUTO(rule_clear) struct rule rule = {0};
        if (rule_from_entry(entry, &rule, &(struct error){0}) < 0)
            continue;
        AUTO_FREE char *requests = strings_join(&rule.requests, ", "), *source = rule_source(&rule);
        *ARRAY_PUSH(tab->lines, tab->line_count) = (struct line){
            .kind = rule.verdict == VERDICT_DENY ? LINE_DENY : LINE_ALLOW,
            .text = str_format("%s%s%s", entry->rule, *requests ? "  " : "", requests),
            .source = str_copy(path_below(source, tab->view.session->project) ?: source),
            .places = places[rule.origin],
            .rule = str_copy(rule.via ?: entry->rule),
            .preset = rule.via != NULL,
        };
    }
}

static void clear_lines(struct policy_tab *tab)
{
    for (size_t i = 0; i < tab->line_count; i++) {
        free(tab->lines[i].text);
        free(tab->lines[i].source);
        free(tab->lines[i].rule);
    }
    free(TAKE(tab->lines));
    tab->line_count = 0;
}

static void loaded(struct view *view, struct message *reply, const struct error *failure)
{
    struct policy_tab *tab = tab_of(view);
    tab->loading = false;
    tab->loaded = true;
    clear_lines(tab);
    str_replace(&tab->problem, failure ? failure->message : NULL);
    if (failure)
        return;
    const struct policy_report *report = reply->content;
    add_settings(tab, &report->untrusted, false);
    add_settings(tab, &report->lifted, true);
    for (size_t i = 0; i < report->session_count; i++) {
        add_rules(tab, &report->sessions[i].own.answers);
        add_rules(tab, &report->sessions[i].own.rules);
    }
    add_rules(tab, &report->rules);
}

static void policy_shown(struct view *view, bool visible, UNUSED bool focused)
{
    tab_of(view)->stale |= visible;
}

static void policy_changed(struct view *view, const struct message *event)
{
    struct policy_tab *tab = tab_of(view);
    const struct message_kind *kind = event ? event->kind : NULL;
    size_t untrusted = view->session->live.inbox.untrusted;
    tab->stale |= kind == &event_policy || kind == &event_answer || kind == &event_revoke ||
                  untrusted != tab->untrusted || !view->running;
    tab->untrusted = untrusted;
}

static void policy_close(struct view *view)
{
    struct policy_tab *tab = tab_of(view);
    clear_lines(tab);
    message_release(&tab->change);
    free(tab->problem);
}

/* Drawing */

static const char *word_for(const struct line *line)
{
    return (const char *const[]){"waits", "allow", "deny"}[line->kind];
}

static size_t listed_lines(const struct policy_tab *tab, const struct line ***listed)
{
    size_t count = 0;
    *listed = mem_zeroed(tab->line_count + 1, sizeof(struct line *));
    for (size_t i = 0; i < tab->line_count; i++) {
        const struct line *line = &tab->lines[i];
        const char *filter = tab->view.filter;
        if (filter_matches(filter, line->text) || filter_matches(filter, word_for(line)) ||
            filter_matches(filter, line->source))
            (*listed)[count++] = line;
    }
    return count;
}

static const struct line *current_line(const struct policy_tab *tab)
{
    AUTO_FREE const struct line **listed = NULL;
    return (size_t)tab->list.cursor < listed_lines(tab, &listed) ? listed[tab->list.cursor] : NULL;
}

static bool awaits_trust(const struct view *view)
{
    const struct policy_tab *tab = (const struct policy_tab *)view;
    return tab->line_count && tab->lines[0].kind == LINE_UNTRUSTED;
}

static void draw_line(struct pen pen, const struct line *line)
{
    static const struct {
        enum role role;
        enum glyph glyph;
    } looks[] = {{ROLE_WARNING, GLYPH_WAITING}, {ROLE_GOOD, GLYPH_YES}, {ROLE_DANGER, GLYPH_NO}};
    enum line_kind kind = line->kind;
    pen_printf(&pen, looks[kind].role, " %s %s", canvas_glyph(&pen.canvas, looks[kind].glyph),
               word_for(line));
    pen.col = 1 + WORD_COLS;
    pen.canvas.cols--;
    const char *text = line->text;
    pen_column(&pen, ROLE_TEXT, text, MAX(pen_room(&pen) / 2, pen_width(&pen, text) + 2), FIT_LEFT);
    pen_column(&pen, ROLE_MUTED, line->source, pen_room(&pen), FIT_TAIL);
}

static void draw_heading(const struct view *view, struct pen pen)
{
    if (awaits_trust(view))
        pen_printf(&pen, ROLE_WARNING, "%s asks for more than you have trusted.", CONFIG_PROJECT_FILE);
    else if (view->session->mode == MODE_TRUSTED)
        pen_text(&pen, ROLE_WARNING, "This session is trusted: no rule applies to it.");
    else
        pen_text(&pen, ROLE_MUTED, "A deny beats an allow; the rest is asked.");
}

static void policy_draw(struct view *view, const struct canvas *canvas, bool focused)
{
    static const struct view_call loading = {NULL, loaded};
    struct policy_tab *tab = tab_of(view);
    if (tab->stale && !tab->loading) {
        tab->stale = false;
        tab->loading = true;
        view_call(view, &loading, MESSAGE(service_policy, about_rules(view), has_own_rules(view)));
    }
    AUTO_FREE const struct line **listed = NULL;
    list_fit(&tab->list, (int)listed_lines(tab, &listed), canvas->rows - 1);
    if (tab->problem)
        canvas_notice(canvas, "The policy cannot be read", tab->problem);
    else if (tab->list.count > 0)
        draw_heading(view, pen_at(canvas, 0, 1));
    else if (*view->filter)
        canvas_notice(canvas, "No rule matches the filter", "Esc clears it.");
    else if (tab->loaded)
        canvas_notice(canvas, "No rules yet",
                      "Every connection is asked about. `weir init` proposes rules "
                      "from the project's lockfiles.");
    for (int i = tab->list.first; i < list_end(&tab->list); i++) {
        enum role role = focused && i == tab->list.cursor ? ROLE_SELECTED : ROLE_TEXT;
        draw_line(pen_on(canvas, 1 + i - tab->list.first, role), listed[i]);
    }
}

static void policy_move(struct view *view, enum motion motion)
{
    list_move(&tab_of(view)->list, motion);
}

static bool policy_input(struct view *view, const struct input *input)
{
    return input->kind == INPUT_MOUSE && input->mouse.button == MOUSE_LEFT &&
           list_click(&tab_of(view)->list, input->mouse.row - 1);
}

/* Editing */

static void edited(struct view *view, struct message *reply, const struct error *failure)
{
    tab_of(view)->stale = true;
    if (failure) {
        ui_fail(view->ui, "The policy is unchanged", failure->message);
        return;
    }
    AUTO_FREE char *removed = reply->kind == &service_revoke_reply
                                  ? strings_join(&BODY(reply, service_revoke_reply)->items, "; ")
                                  : NULL;
    if (reply->kind == &service_add_rule_reply)
        ui_say(view->ui, ROLE_GOOD, "%s", BODY(reply, service_add_rule_reply)->done);
    else
        ui_say(view->ui, ROLE_GOOD, "%s", removed ?: CONFIG_PROJECT_FILE " is trusted as it was shown");
}

static int accept_rule(UNUSED struct ui *ui, const struct dialog *dialog, struct error *err)
{
    static const struct view_call adding = {"adding the rule", edited};
    enum verdict verdict = BODY(&dialog->request, service_add_rule)->rule.verdict;
    struct pattern pattern;
    enum scope scope;
    if (!dialog->view)
        return error_set(err, "that session is no longer there");
    if (pattern_parse(dialog_value(dialog, 0), verdict, &pattern, err) < 0 ||
        scope_parse(dialog_value(dialog, 1), &scope, err) < 0)
        return -1;
    if (scope < SCOPE_PROJECT && !has_own_rules(dialog->view))
        return error_set(err, "this session does not run in a sandbox; write 'project' or 'always'");
    view_call(
        dialog->view, &adding,
        MESSAGE(service_add_rule, about_rules(dialog->view), {dialog_value(dialog, 0), verdict, scope}));
    return 0;
}

static void ask_for_rule(struct view *view, enum verdict verdict)
{
    struct dialog *dialog = dialog_new(ROLE_FOCUS, verdict == VERDICT_ALLOW ? "Allow" : "Deny", "%s",
                                       "A rule is for the session, for the project, or always.");
    dialog_add_field(dialog, "Rule", "example.com, *.example.com or example.com:5432", NULL);
    dialog_add_field(dialog, "For", "session, project or always",
                     has_own_rules(view) ? "session" : "project");
    message_copy(MESSAGE(service_add_rule, .rule = {"", verdict}), &dialog->request);
    dialog->view = view;
    dialog->accepted = accept_rule;
    ui_push_dialog(view->ui, dialog);
}

static void add_allow(struct view *view)
{
    ask_for_rule(view, VERDICT_ALLOW);
}

static void add_deny(struct view *view)
{
    ask_for_rule(view, VERDICT_DENY);
}

static void confirm_change(struct view *view, const char *title, const char *text, struct outgoing request,
                           void (*yes)(struct view *view))
{
    message_release(&tab_of(view)->change);
    message_copy(request, &tab_of(view)->change);
    view_confirm(view, title, text, yes);
}

static void start_revoking(struct view *view)
{
    static const struct view_call revoking = {"revoking the rule", edited};
    view_call(view, &revoking, message_again(&tab_of(view)->change));
}

static bool can_revoke(const struct view *view)
{
    const struct line *line = current_line((const struct policy_tab *)view);
    return line && line->places;
}

static void revoke_rule(struct view *view)
{
    const struct line *line = current_line(tab_of(view));
    AUTO_FREE char *text =
        str_format("%s %s\n%s", line->preset ? "the whole preset" : word_for(line), line->rule, line->source);
    confirm_change(view, "Revoke this rule?", text,
                   MESSAGE(service_revoke, about_rules(view), line->rule, line->places), start_revoking);
}

static void start_trusting(struct view *view)
{
    static const struct view_call trusting = {"trusting " CONFIG_PROJECT_FILE, edited};
    view_call(view, &trusting, message_again(&tab_of(view)->change));
}

static void list_settings(struct buffer *text, const struct settings *settings, bool lifted)
{
    for (size_t i = 0; i < settings->count; i++) {
        AUTO_FREE char *line = describe_setting(&settings->items[i], lifted);
        buffer_add_text(text, "\n  ");
        text_escape_into(text, bytes_of(line));
    }
}

/* What is trusted is the text that was read for this dialog, whatever the file holds by the time of the
 * answer. */
static void offer_trust(struct view *view, struct message *reply, const struct error *failure)
{
    const struct policy_report *report = failure ? NULL : reply->content;
    if (!report || report->untrusted.count + report->lifted.count > TRUST_LISTED) {
        ui_fail(view->ui, CONFIG_PROJECT_FILE " is not trusted",
                failure ? failure->message
                        : "it asks for too many things to list here; read them with `weir trust`");
        return;
    }
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, "All of this would count, for every session of the project:\n");
    list_settings(&text, &report->untrusted, false);
    list_settings(&text, &report->lifted, true);
    confirm_change(view, "Trust " CONFIG_PROJECT_FILE "?", text.data,
                   MESSAGE(service_trust, {view->session->project}, report->file_text ?: ""), start_trusting);
}

static void trust(struct view *view)
{
    static const struct view_call reading = {NULL, offer_trust};
    view_call(view, &reading, MESSAGE(service_policy, {view->session->project}));
}

/* Opening the network for a time */

static void start_opening(struct ui *ui, const struct row *row, struct open_event wanted)
{
    static const struct task_class opening = {"changing the network of"};
    task_start(
        ui, &opening, row, MESSAGE(service_open, about_session(&row->session), wanted),
        str_format("the network of %s is %s", row->session.name, wanted.seconds ? "open" : "closed again"));
}

static int accept_opening(struct ui *ui, const struct dialog *dialog, struct error *err)
{
    int64_t seconds;
    if (!duration_parse(dialog_value(dialog, 0), &seconds) || seconds == 0)
        return error_set(err, "give a time, such as 10m");
    if (!*dialog_value(dialog, 1))
        return error_set(err, "give a reason, for the log");
    const struct row *row = dialog_subject(ui, dialog, err);
    if (row)
        start_opening(ui, row, (struct open_event){seconds, dialog_value(dialog, 1)});
    return row ? 0 : -1;
}

static void toggle_open(struct view *view)
{
    const struct row *row = ui_selected(view->ui);
    if (row->session.live.inbox.open_until_ms) {
        start_opening(view->ui, row, (struct open_event){0});
        return;
    }
    struct dialog *dialog =
        ask_about(view->ui, ROLE_DANGER, "Open the network of",
                  "Every public host is allowed, and logged. Denies still count.", accept_opening);
    dialog_add_field(dialog, "For", "such as 10m", NULL);
    dialog_add_field(dialog, "Why", "for the log", NULL);
    ui_push_dialog(view->ui, dialog);
}

static const struct action actions[] = {
    {"trust", "T", "trust", "trust what .weir.ini asks for", .run_in = trust, awaits_trust},
    {"add_allow", "+", "allow", "add a rule that allows", .run_in = add_allow},
    {"add_deny", "-", "deny", "add a rule that denies", .run_in = add_deny},
    {"revoke", "x", "revoke", "revoke the rule under the cursor", .run_in = revoke_rule, can_revoke},
    {"open_network", "O", "open", "allow all public hosts a while, or end it", .run_in = toggle_open,
     has_own_rules},
    {0},
};

const struct view_class policy_view = {
    .title = "Policy",
    .size = sizeof(struct policy_tab),
    .actions = actions,
    .filters = true,
    .close = policy_close,
    .draw = policy_draw,
    .changed = policy_changed,
    .shown = policy_shown,
    .move = policy_move,
    .input = policy_input,
};
