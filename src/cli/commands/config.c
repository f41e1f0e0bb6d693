#include "../verdict.h"

static const struct flag flags[] = {
    {"json", 0, NULL, "for scripts"},
    {0},
};

static void describe(const struct settings *settings, const char *state, struct doc *list)
{
    for (size_t i = 0; i < settings->count; i++) {
        const struct setting *setting = &settings->items[i];
        struct doc *doc = doc_append_object(list);
        doc_set_string(doc, "section", setting->section);
        doc_set_string(doc, "key", setting->key);
        doc_set_string(doc, "value", setting->value);
        doc_set_string(doc, "origin", setting->file ? origin_name(setting->origin) : "default");
        doc_set_string(doc, "file", setting->file);
        doc_set(doc, "line", setting->file ? doc_of_int(setting->line) : NULL);
        doc_set_string(doc, "state", state);
    }
}

/* The items of one list come one after the other, and share their line. Returns the index after them. */
static size_t print_line(const struct settings *settings, size_t first)
{
    enum { SOURCE_COLUMN = 44 };
    const struct setting *setting = &settings->items[first];
    AUTO_BUFFER struct buffer line = {0};
    size_t end = first;
    buffer_addf(&line, "%s = ", setting->key);
    for (; end < settings->count && settings->items[end].key == setting->key; end++)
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
    AUTO_PROJECT struct project project = {0};
    AUTO_CONFIG struct config *config =
        config_load(project_find(NULL, &project, err) < 0 ? NULL : project.root, err);
    if (!config)
        return -1;
    if (flag_given(arguments, "json")) {
        AUTO_DOC struct doc *list = doc_array();
        describe(&config->in_force, "active", list);
        describe(&config->untrusted, "untrusted", list);
        print_json(list);
    } else {
        print_settings(&config->in_force);
    }
    say_notices(config);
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
