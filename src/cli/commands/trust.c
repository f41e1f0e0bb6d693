#include "../shared/rules.h"
#include <string.h>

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
    AUTO_MESSAGE struct message reply = {0};
    const struct policy_report *report = client_call(MESSAGE(service_project), NULL, NULL, err) < 0
                                             ? NULL
                                             : load_policy((struct about){0}, false, &reply, err);
    if (!report)
        return -1;
    const char *path = report->file;
    bool widens = report->untrusted.count || report->lifted.count;
    if (!widens && !report->file_text)
        return error_set(err, "there is no %s to trust; `weir init` writes one", path);

    for (size_t i = 0; i < report->ignored.count; i++)
        say("%s", report->ignored.items[i]);
    print_settings(CONFIG_PROJECT_FILE " would allow:", &report->untrusted, "+");
    print_settings(CONFIG_PROJECT_FILE " would no longer restrict:", &report->lifted, "-");
    if ((widens && confirm(arguments, "trust it?", err) < 0) ||
        client_call(MESSAGE(service_trust, .text = report->file_text ?: ""), NULL, NULL, err) < 0)
        return -1;
    bool includes = report->file_text && strstr(report->file_text, "\nworktreeinclude = ");
    if (widens)
        say("trusted %s%s as it is now", includes ? CONFIG_INCLUDE_FILE ", with any " : "", path);
    else
        say("%s widens nothing that you have not trusted", path);
    return EXIT_DONE;
}

const struct command cmd_trust = {
    .name = "trust",
    .group = GROUP_PROJECT,
    .rank = 30,
    .summary = "approve what the project's .weir.ini allows",
    .details = "Shows what the file would allow, and keeps a copy of what you approve. If the file changes "
               "later, a new allowance counts only once you approve it. A restriction counts if it is in "
               "either the file or the copy.",
    .flags = flags,
    .run = trust_run,
};
