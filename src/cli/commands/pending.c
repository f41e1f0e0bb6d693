#include "../command.h"

#include "weir/client/inbox.h"

static const struct flag flags[] = {
    {"json", 0, NULL, "for scripts"},
    {"dismiss", 0, NULL, "clear the alerts, once they are shown"},
    {0},
};

static void describe(const struct record *session, const struct question *question, struct doc *out)
{
    doc_set_string(out, "id", question->id);
    doc_set_string(out, "session", session->name);
    doc_set_string(out, "host", question->target.host.text);
    doc_set_int(out, "port", question->target.port);
    doc_set_string(out, "command", question->command ? question->command : "unknown");
    doc_set_int(out, "count", question->count);
    doc_set_string(out, "state", question->held ? "held" : "queued");
    doc_set_string(out, "project", session->project.root);
    doc_set_string(out, "asked", time_label(question->asked_ms).text);
    doc_set_string(out, "address", question->address);
    doc_set_string(out, "method", question->method);
    doc_set_string(out, "path", question->path);
    doc_set(out, "size", question->size >= 0 ? doc_of_int(question->size) : NULL);
    doc_set_string(out, "detail", question->detail);
    doc_set_bool(out, "seen_before", question->seen_before);
    doc_set_string(out, "lookalike", question->lookalike);
    doc_set_string(out, "wildcard", question->wildcard);
    doc_set_string(out, "preset", question->preset);
}

static char *wish_of(const struct question *question)
{
    char target[PATTERN_TEXT_SIZE];
    struct buffer wish = {0};
    buffer_add_text(&wish, target_format(&question->target, target));
    if (question->address)
        buffer_addf(&wish, " at %s (%s)", question->address, question->address_class);
    else if (question->bare_address)
        buffer_addf(&wish, " (a bare address, %s)", question->address_class);
    if (question->method)
        buffer_addf(&wish, " %s %s", question->method, question->path);
    if (question->size > 0)
        buffer_addf(&wish, " (%s)", size_label((uint64_t)question->size).text);
    if (question->detail)
        buffer_addf(&wish, ": %s", question->detail);
    if (question->lookalike)
        buffer_addf(&wish, " (resembles %s)", question->lookalike);
    if (question->preset)
        buffer_addf(&wish, " (preset %s)", question->preset);
    return buffer_take(&wish);
}

static void add_row(const struct record *session, const struct question *question, struct table *table)
{
    AUTO_FREE char *wish = wish_of(question);
    bool doubtful = question->lookalike || question->address_class;
    table_add(table, TONE_STRONG, "%s", question->id);
    table_add(table, TONE_PLAIN, "%s", session->name);
    table_add(table, question->held ? TONE_WARNING : TONE_FAINT, question->held ? "held" : "queued");
    table_add(table, TONE_PLAIN, "%u", question->count);
    table_add(table, doubtful ? TONE_BAD : TONE_STRONG, "%s", wish);
    table_add(table, TONE_PLAIN, "%s", question->command ? question->command : "unknown");
}

static int say_alerts(const struct inboxes *inboxes, bool dismiss, struct error *err)
{
    for (size_t i = 0; i < inboxes->sessions.count; i++) {
        const struct record *session = &inboxes->sessions.items[i].record;
        for (size_t j = 0; j < inboxes->items[i].alert_count; j++) {
            const struct alert *alert = &inboxes->items[i].alerts[j];
            say("%s: %s", session->name, alert->text);
            if (dismiss && inbox_dismiss(session, alert->kind, err) < 0)
                return -1;
        }
    }
    return EXIT_DONE;
}

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO(inboxes_release) struct inboxes inboxes = {0};
    inboxes_load(&inboxes);
    bool json = flag_given(arguments, "json");
    AUTO_DOC struct doc *list = doc_array();
    struct table table = {0};
    for (size_t i = 0; i < inboxes.sessions.count; i++) {
        const struct record *session = &inboxes.sessions.items[i].record;
        for (size_t j = 0; j < inboxes.items[i].question_count; j++) {
            if (!json && table.count == 0)
                table_headings(&table, "ID", "SESSION", "STATE", "TRIES", "WANTS", "ASKED BY", NULL);
            if (json)
                describe(session, &inboxes.items[i].questions[j], doc_append_object(list));
            else
                add_row(session, &inboxes.items[i].questions[j], &table);
        }
    }
    if (json)
        print_json(list);
    else if (table.count)
        table_print(&table);
    else
        say("no question is waiting");
    return say_alerts(&inboxes, flag_given(arguments, "dismiss"), err);
}

const struct command cmd_pending = {
    .name = "pending",
    .group = GROUP_NETWORK,
    .rank = 10,
    .summary = "list the open questions of all sessions",
    .details =
        "A held question has a connection waiting. A queued one has given up or timed out, and the answer "
        "serves its next try. Answer with `weir allow ID` or `weir deny ID`.",
    .flags = flags,
    .run = run,
};
