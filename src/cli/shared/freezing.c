#include "freezing.h"

const struct flag freezing_flags[] = {
    {"all", 0, NULL, "every running session, of every project"},
    {0},
};

int freezing_run(const struct arguments *arguments, const struct message_kind *request, struct error *err)
{
    bool all = flag_given(arguments, "all");
    if (all == (arguments->operands.count == 1))
        return usage_error(arguments, "give either a session's name or --all");
    const struct about about = operand_session(arguments);
    AUTO_MESSAGE struct message reply = {0};
    if (client_call((struct outgoing){request, &about}, NULL, &reply, err) < 0)
        return -1;
    const struct reached *reached = reply.content;
    for (size_t i = 0; i < reached->names.count; i++)
        say("%s is %s", reached->names.items[i], request == &service_freeze ? "frozen" : "running");
    if (!reached->problem && reached->names.count == 0)
        say("no session is running");
    return reached->problem ? error_set(err, "%s", reached->problem) : EXIT_DONE;
}
