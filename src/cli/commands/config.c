#include "../shared/rules.h"

static const struct flag flags[] = {
    {"json", 0, NULL, "print JSON"},
    {0},
};

/* A row of --json. */
struct setting_row {
    const char *section, *key, *value, *origin;
    const char *file;
    unsigned line;
    const char *state;
};

SHAPE(setting_row, REQUIRED(section), REQUIRED(key), REQUIRED(value), REQUIRED(origin), NULLABLE(file),
      NULLABLE(line), REQUIRED(state))

static void describe(const struct settings *settings, const char *state, struct json_list *rows)
{
    for (const struct setting *each = settings->items; each != settings->items + settings->count; each++)
        JSON_ADD(rows, setting_row,
                 &(struct setting_row){each->section, each->key, each->value,
                                       each->file ? origin_name(each->origin) : "default", each->file,
                                       each->line, state});
}

static bool share_a_line(const struct setting *a, const struct setting *b)
{
    return str_equal(a->key, b->key) && str_equal(a->section, b->section) && str_equal(a->file, b->file) &&
           a->line == b->line;
}

/* The items of one list come one after the other, and share their line. Returns the index after them. */
static size_t print_line(const struct settings *settings, size_t first)
{
    enum { SOURCE_COLUMN = 44 };
    const struct setting *setting = &settings->items[first];
    AUTO_BUFFER struct buffer line = {0};
    size_t end = first;
    buffer_addf(&line, "%s = ", setting->key);
    for (; end < settings->count && share_a_line(&settings->items[end], setting); end++)
        buffer_addf(&line, "%s%s", end > first ? ", " : "", settings->items[end].value);
    print_toned(setting->file ? TONE_PLAIN : TONE_FAINT, "%-*s", SOURCE_COLUMN, buffer_text(&line));
    if (setting->file)
        print_toned(TONE_FAINT, "  ; %s:%u\n", setting->file, setting->line);
    else
        print_toned(TONE_FAINT, "  ; default\n");
    return end;
}

static void print_settings(const struct settings *settings)
{
    for (size_t i = 0; i < settings->count; i = print_line(settings, i))
        if (i == 0 || !str_equal(settings->items[i].section, settings->items[i - 1].section))
            print_toned(TONE_STRONG, "%s[%s]\n", i ? "\n" : "", settings->items[i].section);
}

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    const struct policy_report *report = load_policy((struct about){0}, false, &reply, err);
    if (!report)
        return -1;
    if (flag_given(arguments, "json")) {
        struct json_list rows = {0};
        describe(&report->in_force, "active", &rows);
        describe(&report->untrusted, "untrusted", &rows);
        print_json(&rows);
    } else {
        print_settings(&report->in_force);
    }
    say_notices(report);
    return EXIT_DONE;
}

const struct command cmd_config = {
    .name = "config",
    .group = GROUP_PROJECT,
    .rank = 40,
    .summary = "show the settings in force, and where each comes from",
    .details =
        "Merges /etc/weir/policy.ini, your own config.ini and the project's .weir.ini. It fails, with file "
        "and line, if one of them is not valid.",
    .flags = flags,
    .run = run,
};
