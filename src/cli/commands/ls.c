#include <inttypes.h>
#include <string.h>

#include "../command.h"

enum { COMMAND_COLUMN_BYTES = 40 };

static const struct flag flags[] = {
    {"all", 'a', NULL, "every project's sessions"},
    {"json", 0, NULL, "for scripts"},
    {0},
};

static int64_t pending_count(const struct session_view *view)
{
    return view->state == STATE_STOPPED ? 0 : doc_int(view->record.status, "pending", 0);
}

static bool has_exit(const struct session_view *view)
{
    return view->state == STATE_STOPPED && view->record.exit != EXIT_UNKNOWN;
}

static void describe(const struct session_view *view, struct doc *out)
{
    const struct record *record = &view->record;
    AUTO_FREE char *command = strings_quoted(&record->command);
    doc_set_string(out, "name", record->name);
    doc_set_string(out, "project", record->project.root);
    doc_set_string(out, "state", session_state_name(view->state));
    doc_set_string(out, "mode", mode_name(record->mode));
    doc_set_string(out, "command", command);
    doc_set_string(out, "branch", record->branch);
    doc_set_string(out, "worktree", record->worktree);
    doc_set(out, "pid", view->state == STATE_STOPPED ? NULL : doc_of_int(record->pid));
    doc_set_int(out, "pending", pending_count(view));
    doc_set(out, "exit", has_exit(view) ? doc_of_int(record->exit) : NULL);
    doc_set_string(out, "id", record->id);
    doc_set_string(out, "runtime", record->mode == MODE_TRUSTED ? NULL : runtime_kind_name(record->runtime));
    doc_set_string(out, "image", record->image);
    doc_set_string(out, "digest", record->image_digest);
    doc_set_string(out, "created", time_label(record->created).text);
}

static void add_state(struct table *table, const struct session_view *view)
{
    if (pending_count(view))
        table_add(table, TONE_WARNING, "%s, %" PRId64 " waiting", session_state_name(view->state),
                  pending_count(view));
    else if (has_exit(view) && view->record.exit)
        table_add(table, TONE_BAD, "stopped (%d)", view->record.exit);
    else if (view->state == STATE_STOPPED)
        table_add(table, TONE_PLAIN, has_exit(view) ? "stopped" : "stopped (killed)");
    else
        table_add(table, view->state == STATE_FROZEN ? TONE_WARNING : TONE_GOOD, "%s",
                  session_state_name(view->state));
}

static void add_mode(struct table *table, const struct record *record)
{
    if (record->mode == MODE_TRUSTED)
        table_add(table, TONE_WARNING, "trusted");
    else if (record->image)
        table_add(table, TONE_PLAIN, "sandboxed (%s, %s)", runtime_kind_name(record->runtime), record->image);
    else
        table_add(table, TONE_PLAIN, "sandboxed (%s)", runtime_kind_name(record->runtime));
}

static void add_command(struct table *table, const struct record *record)
{
    AUTO_FREE char *command = strings_quoted(&record->command);
    int length = (int)strnlen(command, COMMAND_COLUMN_BYTES);
    while ((command[length] & 0xc0) == 0x80 && length)
        length--;
    table_add(table, TONE_PLAIN, "%.*s%s", length, command, command[length] ? "..." : "");
}

static void print_table(const struct session_views *views, bool all)
{
    struct table table = {0};
    table_headings(&table, "NAME", "STATE", "MODE", "AGE", "COMMAND", all ? "PROJECT" : "", NULL);
    for (size_t i = 0; i < views->count; i++) {
        const struct record *record = &views->items[i].record;
        table_add(&table, TONE_STRONG, "%s", record->name);
        add_state(&table, &views->items[i]);
        add_mode(&table, record);
        table_add(&table, TONE_PLAIN, "%s", duration_label((clock_unix_ms() - record->created) / 1000).text);
        add_command(&table, record);
        table_add(&table, TONE_PLAIN, "%s", all ? record->project.root : "");
    }
    table_print(&table);
}

static int run(const struct arguments *arguments, struct error *err UNUSED)
{
    AUTO_SESSION_VIEWS struct session_views views = {0};
    bool all = sessions_in_scope(flag_given(arguments, "all"), &views);
    if (flag_given(arguments, "json")) {
        AUTO_DOC struct doc *list = doc_array();
        for (size_t i = 0; i < views.count; i++)
            describe(&views.items[i], doc_append_object(list));
        print_json(list);
    } else if (views.count) {
        print_table(&views, all);
    } else {
        say("no sessions%s; `weir run -- COMMAND` starts one", all ? "" : " in this project");
    }
    return EXIT_DONE;
}

const struct command cmd_ls = {
    .name = "ls",
    .group = GROUP_SESSIONS,
    .rank = 20,
    .summary = "list this project's sessions",
    .details = "Outside a project it lists every project's. A session that has ended with nothing to land is "
               "not listed.",
    .flags = flags,
    .run = run,
};
