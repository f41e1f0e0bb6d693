#include "../shared/outcome.h"

#include <stdlib.h>
#include <unistd.h>

/* As git takes it: from the current folder if that is in the project, else from the project's root. A path in
 * another workspace stays whole. */
static char *path_in_project(const char *root, const char *typed)
{
    AUTO_FREE char *here = getcwd(NULL, 0);
    AUTO_FREE char *full =
        typed[0] == '/' ? str_copy(typed) : path_join(here && path_below(here, root) ? here : root, typed);
    AUTO_FREE char *plain = path_tidy(full);
    return str_copy(path_below(plain, root) ?: plain);
}

static int land(const struct arguments *arguments, struct session_transfer *request, struct error *err)
{
    for (;;) {
        int status = work_command(MESSAGE_OF(service_land, request), &request->options.confirmed, err);
        if (status < 0 || !*request->options.confirmed.hex)
            return status;
        if (confirm(arguments, "Have you read them, and shall they land?", err) < 0)
            return -1;
    }
}

static int run(const struct arguments *arguments, struct error *err)
{
    struct work_options options = {
        .squash = flag_given(arguments, "squash"),
        .markers = flag_given(arguments, "markers"),
        .branch = flag_value(arguments, "branch"),
        .yes = flag_given(arguments, "yes"),
    };
    if (arguments->tail.count && (options.squash || options.branch))
        return usage_error(arguments, "paths land uncommitted, so not with --squash or --branch");
    if (options.markers && options.branch)
        return usage_error(arguments, "--markers is for the checkout, so not with --branch");
    AUTO_SESSION struct session_status session = {0};
    if (find_session(operand(arguments, 0), &session, err) < 0)
        return -1;
    AUTO_STRINGS struct strings paths = {0};
    AUTO_FREE struct selected_path *selected = mem_zeroed(arguments->tail.count + 1, sizeof *selected);
    for (size_t i = 0; i < arguments->tail.count; i++) {
        char *path = path_in_project(session.project, arguments->tail.items[i]);

        strings_take(&paths, path);
        selected[i].path = path;
    }
    options.selection = (struct selection){selected, paths.count};
    int status = land(arguments, &(struct session_transfer){about_session(&session), options}, err);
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
    .summary = "bring a session's work into the checkout",
    .details =
        "Commits land as commits on the current branch, and the rest lands uncommitted. Your own staged and "
        "unstaged work stays as it is. A conflict changes nothing. With paths, only those land, uncommitted.",
    .flags =
        (const struct flag[]){{"squash", 0, NULL, "land all of it as one commit"},
                              {"markers", 0, NULL, "take conflicts as conflict markers"},
                              {"branch", 0, "BRANCH", "put only the agent's work on this branch instead"},
                              {"rm", 0, NULL, "then remove the session"},
                              {"yes", 'y', NULL, "also land files that would run on this machine"},
                              {0}},
    .least_operands = 1,
    .most_operands = 1,
    .tail = TAIL_AFTER_DASHES,
    .run = run,
};
