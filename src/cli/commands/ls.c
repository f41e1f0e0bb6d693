#include <stdio.h>
#include <string.h>

#include "../shared/command.h"

enum { COMMAND_COLUMN_BYTES = 40 };

static const struct flag flags[] = {
    {"all", 'a', NULL, "every project's sessions"},
    {"json", 0, NULL, "print JSON"},
    {0},
};

static bool has_exit(const struct session_status *session)
{
    return session->state == STATE_STOPPED && session->exit != EXIT_UNKNOWN;
}

struct port_row {
    uint16_t port, host_port; /* the second is 0 unless it is published */
};

SHAPE(port_row, REQUIRED(port), NULLABLE(host_port))

/* A row of --json. */
struct session_row {
    const char *name, *project, *state, *mode, *command;
    const char *branch, *worktree;
    int pid;
    size_t pending;
    int exit;
    const char *id;
    const char *runtime, *image, *digest;
    const char *created;
    const char *problem, *machine;
    bool failed, emulated;
    struct tokens tokens;
    const char *activity, *activity_since, *message, *task;
    struct port_row *ports;
    size_t port_count;
};

SHAPE(session_row, REQUIRED(name), REQUIRED(project), REQUIRED(state), REQUIRED(mode), REQUIRED(command),
      NULLABLE(branch), NULLABLE(worktree), NULLABLE(pid), REQUIRED(pending),
      NULLABLE(exit, .fallback = EXIT_UNKNOWN), REQUIRED(id), NULLABLE(runtime), OPTIONAL(emulated),
      NULLABLE(image), NULLABLE(digest), REQUIRED(created), OPTIONAL(problem), NULLABLE(machine),
      REQUIRED(activity), REQUIRED(failed), REQUIRED_AS(tokens, tokens), REQUIRED(activity_since),
      NULLABLE(message), NULLABLE(task), LIST(ports, port_count, port_row))

/* What keeps it from working, or what it waits for; or NULL. */
static const char *problem_of(const struct session_status *session)
{
    return session_silence(session) ?: session->live.log_problem ?: session->live.waits_for;
}

static size_t list_ports(const struct session_status *session, struct port_row *out)
{
    const struct network_status *network = &session->live.network;
    size_t count = 0;
    for (size_t i = 0; i < network->forward_count; i++)
        if (network->forwards[i].kind == GATEWAY_PUBLISHED)
            out[count++] =
                (struct port_row){network->forwards[i].ports.inside, network->forwards[i].ports.host};
    for (size_t i = 0; i < network->server_count; i++)
        out[count++] = (struct port_row){network->servers[i]};
    return session->state == STATE_STOPPED ? 0 : count;
}

static void describe(const struct session_status *session, struct json_list *rows)
{
    AUTO_FREE char *command = strings_quoted(&session->command);
    struct port_row ports[GATEWAY_MAX_FORWARDS + GATEWAY_MAX_SERVERS];
    int64_t since_ms;
    enum activity activity = session_activity(session, &since_ms);
    const struct label created = time_label(session->created), since = time_label(since_ms);
    const struct session_row row = {
        .name = session->name,
        .project = session->project,
        .state =
            session->machine && session->unreachable ? "unreachable" : session_state_name(session->state),
        .machine = session->machine,
        .mode = mode_name(session->mode),
        .command = command,
        .branch = session->branch,
        .worktree = session->worktree,
        .pid = session->state == STATE_STOPPED ? 0 : session->pid,
        .pending = session->live.pending,
        .exit = has_exit(session) ? session->exit : EXIT_UNKNOWN,
        .id = session->id,
        .emulated = session->emulated,
        .runtime = session->mode == MODE_TRUSTED ? NULL : runtime_kind_name(session->runtime),
        .image = session->image,
        .digest = session->image_digest,
        .created = created.text,
        .problem = problem_of(session),
        .activity = activity_name(activity),
        .failed = session_has_failed(session),
        .tokens = session->live.tokens,
        .activity_since = since.text,
        .message = session->live.turn.turn.message,
        .task = session->task,
        .ports = ports,
        .port_count = list_ports(session, ports),
    };
    JSON_ADD(rows, session_row, &row);
}

static void add_state(struct table *table, const struct session_status *session)
{
    enum activity activity = session_activity(session, NULL);
    if (session->machine && session->unreachable)
        table_add(table, TONE_WARNING, "unreachable");
    else if (session->live.pending)
        table_add(table, TONE_WARNING, "%s, %zu waiting", session_state_name(session->state),
                  session->live.pending);
    else if (session->state == STATE_RUNNING && (session->starting || session->ending))
        table_add(table, TONE_PLAIN, "running, %s", session->ending ? "ending" : "starting");
    else if (session->landed && session->state != STATE_FROZEN)
        table_add(table, TONE_GOOD, "%s, landed", session_state_name(session->state));
    else if (has_exit(session) && session->exit)
        table_add(table, TONE_BAD, "stopped (%d)", session->exit);
    else if (session->state == STATE_STOPPED)
        table_add(table, TONE_PLAIN, has_exit(session) ? "stopped" : "stopped (killed)");
    else if (session->state == STATE_FROZEN)
        table_add(table, TONE_WARNING, "%s", session_state_name(session->state));
    else
        table_add(table, activity == ACTIVITY_BLOCKED ? TONE_WARNING : TONE_GOOD, "running, %s%s",
                  activity_name(activity), session_has_failed(session) ? " with an error" : "");
}

static void add_mode(struct table *table, const struct session_status *session)
{
    const char *runtime = runtime_label(session->runtime, session->emulated);
    if (session->mode == MODE_TRUSTED)
        table_add(table, TONE_WARNING, "trusted");
    else if (session->image)
        table_add(table, TONE_PLAIN, "sandboxed (%s, %s)", runtime, session->image);
    else
        table_add(table, TONE_PLAIN, "sandboxed (%s)", runtime);
}

static void add_command(struct table *table, const struct session_status *session)
{
    AUTO_FREE char *program = strings_quoted(&session->command);
    AUTO_FREE char *command =
        session->task ? str_format("%s: %.*s", program, (int)strcspn(session->task, "\n"), session->task)
                      : TAKE(program);
    int length = (int)strnlen(command, COMMAND_COLUMN_BYTES);
    while ((command[length] & 0xc0) == 0x80 && length)
        length--;
    table_add(table, TONE_PLAIN, "%.*s%s", length, command, command[length] ? "..." : "");
}

static void print_table(const struct session_list *list, bool all)
{
    struct table table = {0};
    bool any_far = false;
    for (size_t i = 0; i < list->count; i++)
        any_far |= list->items[i].machine != NULL;
    table_headings(&table, "NAME", "STATE", "MODE", "AGE", "COMMAND", all ? "PROJECT" : "",
                   any_far ? "MACHINE" : NULL, NULL);
    for (size_t i = 0; i < list->count; i++) {
        const struct session_status *session = &list->items[i];
        table_add(&table, TONE_STRONG, "%s", session->name);
        add_state(&table, session);
        add_mode(&table, session);
        table_add(&table, TONE_PLAIN, "%s", duration_label((clock_unix_ms() - session->created) / 1000).text);
        add_command(&table, session);
        table_add(&table, TONE_PLAIN, "%s", all ? session->project : "");
        if (any_far)
            table_add(&table, TONE_PLAIN, "%s", session->machine ?: "");
    }
    table_print(&table);
}

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_SESSION_LIST struct session_list list = {0};
    if (list_sessions((struct list_request){.all = flag_given(arguments, "all")}, &list, err) < 0)
        return -1;
    if (flag_given(arguments, "json")) {
        struct json_list rows = {0};
        for (size_t i = 0; i < list.count; i++)
            describe(&list.items[i], &rows);
        print_json(&rows);
        return EXIT_DONE;
    }
    if (list.count)
        print_table(&list, list.all);
    else
        say("no sessions%s; `weir run -- COMMAND` starts one", list.all ? "" : " in this project");
    fflush(stdout);
    for (size_t i = 0; i < list.count; i++)
        if (problem_of(&list.items[i]))
            say("%s: %s", list.items[i].name, problem_of(&list.items[i]));
    return EXIT_DONE;
}

const struct command cmd_ls = {
    .name = "ls",
    .group = GROUP_SESSIONS,
    .rank = 20,
    .basic = true,
    .summary = "list this project's sessions",
    .details = "Outside a project it lists every project's. A session that has ended with nothing to land is "
               "not listed.",
    .flags = flags,
    .run = run,
};
