#include "../verdict.h"

#include "weir/client/inbox.h"
#include "weir/client/rules.h"

#include <errno.h>

static const struct flag flags[] = {
    {"session", 's', "NAME", "remove it only from that session"},
    {0},
};

static int take_back(const char *id, struct error *err)
{
    AUTO_RECORDS struct records records = {0};
    records_list(NULL, RECORDS_LISTED, &records, NULL);
    for (size_t i = 0; i < records.count; i++) {
        if (!record_is_running(&records.items[i]))
            continue;
        if (inbox_take_back(&records.items[i], id, err) == 0) {
            say("took back the answer to %s; `weir pending` has the question again", id);
            return EXIT_DONE;
        }
        if (err->code != ENOENT && err->code != ESRCH)
            return -1;
    }
    return error_set(err, "no running session remembers an answer to %s; `weir revoke RULE` removes its rule",
                     id);
}

static int run(const struct arguments *arguments, struct error *err)
{
    if (is_question_id(operand(arguments, 0)))
        return take_back(operand(arguments, 0), err);
    AUTO_PLACE struct place place = {0};
    if (place_find(arguments, &place, err) < 0)
        return -1;
    AUTO_STRINGS struct strings done = {0};
    int result = rulebook_revoke(place.project, place.session, operand(arguments, 0),
                                 place.session ? PLACE_SESSION : PLACE_ANY, &done, err);
    for (size_t i = 0; i < done.count; i++)
        say("%s", done.items[i]);
    return result < 0 ? -1 : EXIT_DONE;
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
