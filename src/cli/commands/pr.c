#include "../shared/landing.h"

static int ask_to_publish(const struct arguments *arguments, struct push_request *push, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    struct push_request dry = *push;
    dry.dry = true;
    if (client_call(MESSAGE_OF(service_push, &dry), NULL, &reply, err) < 0)
        return -1;
    say("%s", BODY(&reply, service_push_reply)->done);
    if (flag_given(arguments, "yes"))
        return 0;
    char answer = push->receipt
                      ? ask_letter("Push it, and open a pull request? [y/N]", (const char *[]){"yes", NULL})
                      : ask_letter("Push it, and open a pull request? r adds the receipt. [y/r/N]",
                                   (const char *[]){"yes", "receipt", NULL});
    push->receipt |= answer == 'r';
    if (answer == 'r')
        return ask_to_publish(arguments, push, err);
    return answer ? 0 : error_set(err, "nothing was pushed; the work stays on the branch %s", push->branch);
}

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_SESSION struct session_status session = {0};
    AUTO_MESSAGE struct message earlier = {0}, reply = {0}, pushed = {0};
    struct work_options options = {.squash = flag_given(arguments, "squash"),
                                   .branch = flag_value(arguments, "branch"),
                                   .message = flag_value(arguments, "message")};
    if (find_session(operand(arguments, 0), &session, err) < 0 ||
        client_call(MESSAGE(service_preview, about_session(&session), {.as_saved = true}), NULL, &earlier,
                    err) < 0)
        return -1;
    options.branch = options.branch ?: BODY(&earlier, service_preview_reply)->landed_on ?: session.name;
    if (call_at_console(-1, MESSAGE(service_preview, about_session(&session), options), &reply, err) < 0)
        return -1;
    const struct work_arrival *arrival = BODY(&reply, service_preview_reply);
    if (has_changed_since_shown(arrival))
        return error_set(err, "'%s' has changed since it was last shown; read `weir diff %s --new` first",
                         session.name, session.name);

    struct push_request push = {about_session(&session),
                                options.branch,
                                options.message,
                                .pull_request = true,
                                flag_given(arguments, "draft"),
                                flag_given(arguments, "receipt")};
    if (!can_ask() && confirm(arguments, "", err) < 0)
        return -1;
    if (!options.squash)
        say_commits(session.name, arrival);
    if (arrival->unpushed)
        say("%lld commit%s of your own, which no remote has, would be pushed under it",
            (long long)arrival->unpushed, plural(arrival->unpushed));
    int status = land_arrival(arguments, (struct session_transfer){push.about, options}, arrival, err);
    if (status != EXIT_DONE)
        return status;
    if (ask_to_publish(arguments, &push, err) < 0 ||
        call_at_console(-1, MESSAGE_OF(service_push, &push), &pushed, err) < 0)
        return -1;
    say("%s", BODY(&pushed, service_push_reply)->done);
    return EXIT_DONE;
}

const struct command cmd_pr = {
    .name = "pr",
    .group = GROUP_WORK,
    .rank = 25,
    .basic = true,
    .operands = "NAME",
    .summary = "land on a branch, push it, and open a pull request",
    .details = "Uses your own git, and your gh or glab. The checkout stays as it is. It refuses work that "
               "has changed since you last looked at it with `weir diff`. Run it again to add newer work to "
               "the same pull request.",
    .flags =
        (const struct flag[]){
            {"branch", 0, "BRANCH",
             "the branch to push (default: the one that the session last landed on with --branch, else the "
             "session's name)"},
            {"message", 'm', "TEXT", "the last commit's message, and the title"},
            {"squash", 0, NULL, "land it as one commit"},
            {"draft", 0, NULL, "open it as a draft"},
            {"receipt", 0, NULL, "add the signed receipt to its body; see `weir help receipt`"},
            {"no-check", 0, NULL, "do not run [land] check"},
            {"yes", 'y', NULL, "do not ask, even about secrets or files that could run on this machine"},
            {0}},
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
