#include "../shared/command.h"
#include "../shared/question.h"

static const struct flag flags[] = {
    {"json", 0, NULL, "print JSON"},
    {"dismiss", 0, NULL, "clear the alerts, once they are shown"},
    {0},
};

/* A row of --json. */
struct question_row {
    const char *id, *session;
    struct target target;
    const char *command;
    unsigned count;
    const char *state, *project, *asked;
    const char *address, *method, *path;
    int64_t size;
    const char *detail;
    bool seen_before;
    const char *lookalike, *wildcard, *preset;
    const char *action, *preview, *machine;
};

SHAPE(question_row, REQUIRED(id), REQUIRED(session), INLINE(target, target), REQUIRED(command),
      REQUIRED(count), REQUIRED(state), REQUIRED(project), REQUIRED(asked), NULLABLE(address),
      NULLABLE(method), NULLABLE(path), NULLABLE(size, .fallback = -1), NULLABLE(detail),
      REQUIRED(seen_before), NULLABLE(lookalike), NULLABLE(wildcard), NULLABLE(preset), NULLABLE(action),
      NULLABLE(preview), NULLABLE(machine))

static void describe(const struct session_status *session, const struct question *question,
                     struct json_list *rows)
{
    const struct label asked = time_label(question->asked_ms);
    const struct question_row row = {question->id,        session->name,
                                     question->target,    question->command ?: "unknown",
                                     question->count,     question->held ? "held" : "queued",
                                     session->project,    asked.text,
                                     question->address,   question->method,
                                     question->path,      question->size,
                                     question->detail,    question->seen_before,
                                     question->lookalike, question->wildcard,
                                     question->preset,    question->detail,
                                     question->preview,   session->machine};
    JSON_ADD(rows, question_row, &row);
}

static void add_row(const struct session_status *session, const struct question *question,
                    struct table *table)
{
    AUTO_FREE char *wish = question_text(question);
    bool doubtful = question->lookalike || question->address_class;
    table_add(table, TONE_STRONG, "%s", question->id);
    table_add(table, TONE_PLAIN, "%s", session->name);
    table_add(table, question->held ? TONE_WARNING : TONE_FAINT, question->held ? "held" : "queued");
    table_add(table, TONE_PLAIN, "%u", question->count);
    table_add(table, doubtful ? TONE_BAD : TONE_STRONG, "%s", wish);
    table_add(table, TONE_PLAIN, "%s", question->command ? question->command : "unknown");
}

static int say_alerts(const struct session_list *list, bool dismiss, struct error *err)
{
    for (size_t i = 0; i < list->count; i++) {
        const struct session_status *session = &list->items[i];
        if (session->unreachable)
            say("%s does not answer, so its questions are not listed%s%s", session->name,
                session->machine ? ": " : "", session->machine ? session_silence(session) : "");
        for (size_t j = 0; j < session->live.inbox.alert_count; j++) {
            const struct alert *alert = &session->live.inbox.alerts[j];
            say("%s: %s", session->name, alert->text);
            if (dismiss && client_call(MESSAGE(service_dismiss, about_session(session), alert->kind), NULL,
                                       NULL, err) < 0)
                return -1;
        }
    }
    return EXIT_DONE;
}

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_SESSION_LIST struct session_list list = {0};
    if (list_sessions((struct list_request){.all = true}, &list, err) < 0)
        return -1;
    bool json = flag_given(arguments, "json");
    struct json_list rows = {0};
    struct table table = {0};
    for (size_t i = 0; i < list.count; i++) {
        const struct session_status *session = &list.items[i];
        for (size_t j = 0; j < session->live.inbox.question_count; j++) {
            if (!json && table.count == 0)
                table_headings(&table, "ID", "SESSION", "STATE", "TRIES", "WANTS", "ASKED BY", NULL);
            if (json)
                describe(session, &session->live.inbox.questions[j], &rows);
            else
                add_row(session, &session->live.inbox.questions[j], &table);
        }
    }
    if (json)
        print_json(&rows);
    else if (table.count)
        table_print(&table);
    else
        say("no question is waiting");
    return say_alerts(&list, flag_given(arguments, "dismiss"), err);
}

const struct command cmd_pending = {
    .name = "pending",
    .group = GROUP_NETWORK,
    .rank = 10,
    .basic = true,
    .summary = "list the open questions of all sessions",
    .details = "weir asks a question when no rule decides a connection. If the question is held, the "
               "connection is still waiting. If it is queued, the connection has given up or timed out, and "
               "your answer applies to the next try. Answer with `weir allow ID` or `weir deny ID`.",
    .flags = flags,
    .run = run,
};
