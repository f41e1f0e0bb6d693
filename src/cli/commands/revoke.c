#include "../shared/rules.h"

#include <errno.h>

static const struct flag flags[] = {
    {"session", 's', "NAME", "remove it only from that session"},
    {0},
};

static int take_back(const char *id, struct error *err)
{
    if (client_call(MESSAGE(service_take_back, .text = id), NULL, NULL, err) < 0)
        return -1;
    say("took back the answer to %s; `weir pending` has the question again", id);
    return EXIT_DONE;
}

static int run(const struct arguments *arguments, struct error *err)
{
    if (is_question_id(operand(arguments, 0)))
        return take_back(operand(arguments, 0), err);
    const struct about about = flagged_session(arguments);
    AUTO_MESSAGE struct message reply = {0};
    if (client_call(
            MESSAGE(service_revoke, about, operand(arguments, 0), about.session ? PLACE_SESSION : PLACE_ANY),
            NULL, &reply, err) < 0)
        return -1;
    const struct strings *done = &BODY(&reply, service_revoke_reply)->items;
    for (size_t i = 0; i < done->count; i++)
        say("%s", done->items[i]);
    return EXIT_DONE;
}

const struct command cmd_revoke = {
    .name = "revoke",
    .group = GROUP_NETWORK,
    .rank = 50,
    .operands = "RULE|ID",
    .summary = "remove a rule or a preset, or take an answer back",
    .details = "Takes an allow or a deny out of the running session, the project's .weir.ini and your own "
               "config.ini, wherever it is. Connections that relied on it are closed. With an ID, undoes the "
               "answer to that question.",
    .flags = flags,
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
