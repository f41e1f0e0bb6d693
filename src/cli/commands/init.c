#include "../verdict.h"

#include "weir/client/init.h"

#include <unistd.h>

static const struct flag flags[] = {
    {"print", 0, NULL, "show the file, and write nothing"},
    {"yes", 'y', NULL, "also trust it, without asking"},
    {0},
};

static int offer_trust(const struct arguments *arguments, const struct project *project, struct error *err)
{
    AUTO_CONFIG struct config *config = config_load(project->root, err);
    if (!config)
        return -1;
    bool can_answer = flag_given(arguments, "yes") || (isatty(STDIN_FILENO) && isatty(STDERR_FILENO));
    if (config->untrusted.count && (!can_answer || trust_run(arguments, err) < 0))
        say("what it allows counts once you have run `weir trust`");
    return EXIT_DONE;
}

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_PROJECT struct project project = {0};
    if (project_find(NULL, &project, err) < 0)
        return -1;
    AUTO_STRINGS struct strings notes = {0};
    AUTO_FREE char *text = init_propose(&project, &notes);
    bool print = flag_given(arguments, "print");
    if (print)
        print_toned(TONE_PLAIN, "%s", text);
    else if (init_write(&project, text, err) < 0)
        return -1;
    else
        say("wrote %s/" CONFIG_PROJECT_FILE, project.root);
    for (size_t i = 0; i < notes.count; i++)
        say("%s", notes.items[i]);
    return print ? EXIT_DONE : offer_trust(arguments, &project, err);
}

const struct command cmd_init = {
    .name = "init",
    .group = GROUP_PROJECT,
    .rank = 20,
    .summary = "write a first .weir.ini for this project",
    .details =
        "Proposes presets from the project's lockfiles, brings your registry mirrors along without their "
        "tokens, and takes image, containerEnv, postCreateCommand and forwardPorts from a devcontainer.json.",
    .flags = flags,
    .run = run,
};
