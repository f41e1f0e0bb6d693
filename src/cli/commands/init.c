#include "../shared/rules.h"

#include <unistd.h>

static const struct flag flags[] = {
    {"print", 0, NULL, "show the file, and write nothing"},
    {"yes", 'y', NULL, "also trust it, without asking"},
    {0},
};

static int offer_trust(const struct arguments *arguments, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    const struct policy_report *report = load_policy((struct about){0}, false, &reply, err);
    if (!report)
        return -1;
    bool can_answer = flag_given(arguments, "yes") || (isatty(STDIN_FILENO) && isatty(STDERR_FILENO));
    if (report->untrusted.count && (!can_answer || trust_run(arguments, err) < 0))
        say("what it allows counts once you have run `weir trust`");
    return EXIT_DONE;
}

static int run(const struct arguments *arguments, struct error *err)
{
    bool print = flag_given(arguments, "print");
    AUTO_MESSAGE struct message reply = {0};
    if (client_call(MESSAGE(service_init, .chosen = !print), NULL, &reply, err) < 0)
        return -1;
    const struct proposal_report *proposal = reply.content;
    if (print)
        print_toned(TONE_PLAIN, "%s", proposal->text);
    else
        say("wrote %s", proposal->path);
    for (size_t i = 0; i < proposal->notes.count; i++)
        say("%s", proposal->notes.items[i]);
    return print ? EXIT_DONE : offer_trust(arguments, err);
}

const struct command cmd_init = {
    .name = "init",
    .group = GROUP_PROJECT,
    .rank = 20,
    .basic = true,
    .summary = "write a first .weir.ini for this project",
    .details = "Proposes presets, which are ready-made lists of hosts, from the project's lockfiles, copies "
               "your registry mirrors without their tokens, and takes image, containerEnv, postCreateCommand "
               "and forwardPorts from a devcontainer.json.",
    .flags = flags,
    .run = run,
};
