#include "../verdict.h"

#include "weir/client/rules.h"

static const struct flag flags[] = {
    {"yes", 'y', NULL, "do not ask"},
    {0},
};

static void print_settings(const char *heading, const struct settings *settings, const char *mark)
{
    if (settings->count)
        print_toned(TONE_STRONG, "%s\n", heading);
    for (size_t i = 0; i < settings->count; i++) {
        AUTO_FREE char *text = setting_text(&settings->items[i]);
        AUTO_FREE char *meaning = setting_meaning(&settings->items[i]);
        print_toned(TONE_WARNING, "  %s %s", mark, text);
        print_toned(TONE_FAINT, "%s%s\n", meaning ? "   ; " : "", meaning ? meaning : "");
    }
}

int trust_run(const struct arguments *arguments, struct error *err)
{
    AUTO_PROJECT struct project project = {0};
    if (project_find(NULL, &project, err) < 0)
        return -1;
    AUTO_CONFIG struct config *config = config_load(project.root, err);
    if (!config)
        return -1;
    AUTO_FREE char *path = config_path(ORIGIN_PROJECT, project.root);
    bool widens = config->untrusted.count || config->lifted.count;
    if (!widens && !path_exists(AT_FDCWD, path))
        return error_set(err, "there is no %s to trust; `weir init` writes one", path);

    for (size_t i = 0; i < config->ignored.count; i++)
        say("%s", config->ignored.items[i]);
    print_settings(CONFIG_PROJECT_FILE " would allow:", &config->untrusted, "+");
    print_settings(CONFIG_PROJECT_FILE " would no longer restrict:", &config->lifted, "-");
    if ((widens && confirm(arguments, "trust it?", err) < 0) || rulebook_trust(&project, config, err) < 0)
        return -1;
    say(widens ? "trusted %s as it is now" : "%s widens nothing that you have not trusted", path);
    return EXIT_DONE;
}

const struct command cmd_trust = {
    .name = "trust",
    .group = GROUP_PROJECT,
    .rank = 30,
    .summary = "approve what the project's .weir.ini allows",
    .details =
        "Shows what the file would widen, and keeps a copy. From then on an allowance counts when it is in "
        "both the file and the copy, and a restriction when it is in either.",
    .flags = flags,
    .run = trust_run,
};
