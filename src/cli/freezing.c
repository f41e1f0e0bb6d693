#include "freezing.h"

const struct flag freezing_flags[] = {
    {"all", 0, NULL, "every running session, of every project"},
    {0},
};

static int change_one(const struct arguments *arguments, enum freeze_change change, struct strings *done,
                      struct error *err)
{
    AUTO_RECORD struct record record = {0};
    if (session_operand(arguments, &record, err) < 0 || freeze_session(&record, change, err) < 0)
        return -1;
    strings_add(done, record.name);
    return 0;
}

int freezing_run(const struct arguments *arguments, enum freeze_change change, struct error *err)
{
    bool all = flag_given(arguments, "all");
    if (all == (arguments->operands.count == 1))
        return usage_error(arguments, "give either a session's name or --all");
    AUTO_STRINGS struct strings done = {0};
    int result = all ? freeze_all(change, &done, err) : change_one(arguments, change, &done, err);
    for (size_t i = 0; i < done.count; i++)
        say("%s is %s", done.items[i], change == FREEZE ? "frozen" : "running");
    if (result == 0 && done.count == 0)
        say("no session is running");
    return result;
}
