#include "../shared/landing.h"

#include <stdlib.h>

/* Says what may not be as the user expects. A terminal is asked; a script goes on. */
static int raise_doubts(const struct arguments *arguments, const char *name,
                        const struct work_arrival *arrival, struct work_options *options, struct error *err)
{
    bool may_squash = false, changed = has_changed_since_shown(arrival);
    if (flag_given(arguments, "reviewed"))
        changed = false;
    for (size_t i = 0; i < arrival->commit_count && !options->squash && !options->selection.count; i++)
        may_squash |= arrival->commits[i].beyond;
    if (may_squash)
        say_commits(name, arrival);
    if (changed)
        say("'%s' has changed since it was last shown; `weir diff %s`, with --new or --commits, shows how",
            name, name);
    if (arrival->started_on)
        say("the checkout was on %s when '%s' last followed it, and is now on %s", arrival->started_on, name,
            arrival->branch ?: "a detached HEAD");
    if (!(may_squash || changed || arrival->started_on) || flag_given(arguments, "yes") ||
        flag_given(arguments, "reviewed") || !can_ask())
        return 0;
    may_squash = arrival->commit_count && !options->squash && !options->selection.count;
    char answer = may_squash ? ask_letter("Land it as it is, or as one commit (--squash)? [y/s/N]",
                                          (const char *[]){"yes", "squash", NULL})
                             : ask_letter("Land it? [y/N]", (const char *[]){"yes", NULL});
    options->squash |= answer == 's';
    return answer ? 0 : error_set(err, "not confirmed; nothing was changed");
}

static int run(const struct arguments *arguments, struct error *err)
{
    struct work_options options = {
        .squash = flag_given(arguments, "squash"),
        .markers = flag_given(arguments, "markers"),
        .branch = flag_value(arguments, "branch"),
        .message = flag_value(arguments, "message"),
    };
    const char *reviewed = flag_value(arguments, "reviewed");
    if (arguments->tail.count && (options.squash || options.branch))
        return usage_error(arguments, "paths land uncommitted, so not with --squash or --branch");
    if (options.markers && options.branch)
        return usage_error(arguments, "--markers is for the checkout, so not with --branch");
    if (options.message && !options.squash && !options.branch)
        return usage_error(arguments,
                           "-m is the message of a commit that weir makes, so it needs --squash or --branch");
    AUTO_SESSION struct session_status session = {0};
    AUTO_MESSAGE struct message reply = {0};
    if (find_session(operand(arguments, 0), &session, err) < 0 ||
        call_at_console(-1, MESSAGE(service_preview, about_session(&session), options), &reply, err) < 0)
        return -1;
    const struct work_arrival *arrival = BODY(&reply, service_preview_reply);
    if (reviewed && !str_equal(reviewed, arrival->id.hex))
        return error_set(err, "'%s' is not as it was reviewed: its id is now %s; nothing was changed",
                         session.name, arrival->id.hex);

    AUTO_STRINGS struct strings paths = {0};
    AUTO_FREE struct selected_path *selected = mem_zeroed(arguments->tail.count + 1, sizeof *selected);
    tail_paths(arguments, session.project, &paths);
    for (size_t i = 0; i < paths.count; i++)
        selected[i].path = paths.items[i];
    options.selection = (struct selection){selected, paths.count};
    if (raise_doubts(arguments, session.name, arrival, &options, err) < 0)
        return -1;
    int status =
        land_arrival(arguments, (struct session_transfer){about_session(&session), options}, arrival, err);
    if (status == EXIT_DONE && flag_given(arguments, "rm"))
        return client_call(MESSAGE(service_remove, about_session(&session)), NULL, NULL, err);
    return status;
}

const struct command cmd_land = {
    .name = "land",
    .group = GROUP_WORK,
    .rank = 20,
    .basic = true,
    .operands = "NAME [-- PATH...]",
    .summary = "bring a session's work into your checkout",
    .details =
        "Commits land as commits on the current branch, and the rest lands uncommitted. Your own staged and "
        "unstaged work stays as it is. A conflict changes nothing. With paths, only those land, uncommitted.",
    .flags =
        (const struct flag[]){
            {"squash", 0, NULL, "land all of it as one commit"},
            {"markers", 0, NULL, "land despite conflicts, with conflict markers in the files"},
            {"branch", 0, "BRANCH", "put only the agent's work on this branch instead"},
            {"message", 'm', "TEXT", "the message of the squash, or of the branch's last commit"},
            {"reviewed", 0, "ID", "refuse unless `weir diff --id` still gives this"},
            {"no-check", 0, NULL, "do not run [land] check"},
            {"rm", 0, NULL, "then remove the session"},
            {"yes", 'y', NULL, "do not ask, even about secrets or files that could run on this machine"},
            {0}},
    .least_operands = 1,
    .most_operands = 1,
    .tail = TAIL_AFTER_DASHES,
    .run = run,
};
