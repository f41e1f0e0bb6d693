#include "clearing.h"

struct clearing {
    bool dry, any_removed, any_failed;
};

static void hear(void *owner, const struct message *report)
{
    struct clearing *clearing = owner;
    const struct cleared *cleared = BODY_IF(report, service_says_cleared);
    if (report->kind == &service_says_notice)
        say("%s", BODY(report, service_says_notice)->text);
    if (!cleared)
        return;
    struct label size = size_label(cleared->size);
    if (cleared->problem)
        say("keeping %s: %s", cleared->what, cleared->problem);
    else if (cleared->unlanded)
        say("keeping %s (%s): it has work that has not landed", cleared->what, size.text);
    else
        print_toned(TONE_PLAIN, "%s %s (%s)\n", clearing->dry ? "would remove" : "removed", cleared->what,
                    size.text);
    clearing->any_failed |= cleared->problem != NULL;
    clearing->any_removed |= !cleared->problem && !cleared->unlanded;
}

int clear_away(const struct message_kind *kind, const struct clearing_request *request, const char *nothing,
               struct error *err)
{
    struct clearing clearing = {request->dry};
    if (client_call((struct outgoing){kind, request}, &(struct interim){&service_reports, hear, &clearing},
                    NULL, err) < 0)
        return -1;
    if (!clearing.any_removed)
        say("%s", nothing);
    return clearing.any_failed ? EXIT_REFUSED : EXIT_DONE;
}
