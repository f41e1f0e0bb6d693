#include "../shared/command.h"

static void print_finding(void *owner, const struct message *report)
{
    static const struct {
        const char *word;
        enum tone tone;
    } looks[] = {[FINDING_OK] = {"ok", TONE_GOOD},
                 [FINDING_ABSENT] = {"absent", TONE_WARNING},
                 [FINDING_FAILED] = {"FAILED", TONE_BAD},
                 [FINDING_UNTRIED] = {"untried", TONE_FAINT}};
    const struct finding *finding = BODY_IF(report, service_says_finding);
    if (!finding)
        return;
    *(bool *)owner &= finding->result != FINDING_FAILED;
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, finding->text, "\n");
    print_toned(looks[finding->result].tone, "%-8s ", looks[finding->result].word);
    print_toned(TONE_PLAIN, "%-14s %s\n", finding->name, lines.count ? lines.items[0] : "");
    for (size_t i = 1; i < lines.count; i++)
        print_toned(TONE_FAINT, "%23s - %s\n", "", lines.items[i]);
}

static int run(UNUSED const struct arguments *arguments, struct error *err)
{
    bool healthy = true;
    if (client_call(MESSAGE(service_doctor), &(struct interim){&service_reports, print_finding, &healthy},
                    NULL, err) < 0)
        return -1;
    print_toned(TONE_STRONG, "\n%s\n",
                healthy ? "weir can run sessions here."
                        : "weir cannot run sessions here until what FAILED is mended.");
    return healthy ? EXIT_DONE : EXIT_REFUSED;
}

const struct command cmd_doctor = {
    .name = "doctor",
    .group = GROUP_SETUP,
    .rank = 10,
    .basic = true,
    .summary = "check that this machine has what weir needs",
    .details =
        "Starts real containers, and gives the remedy for each thing that does not work. What is marked "
        "absent is optional, and does not change the exit status.",
    .run = run,
};
