/* Pushing a branch that a session has landed on, and opening its pull request. The user's own git, gh and
 * glab do both, on the host and with the user's credentials. As ever, git runs no hook. */
#include "writer.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "weir/sys/git.h"

enum {
    FORGE_OUTPUT_MAX_BYTES = 1 << 20,
    FORGE_TIMEOUT_MS = 120 * 1000,
    TITLE_MAX_BYTES = 200,
    BODY_MAX_BYTES = 30000
};

/* What git prints, trimmed; or NULL if it fails or prints nothing. */
static char *ask_git(const struct service_call *call, const char *const *arguments)
{
    AUTO_BUFFER struct buffer output = {0};
    bool answered =
        git_run(&(struct git_run){call->project->root, arguments}, &output, &(struct error){0}) == 0;
    return answered && output.length && *str_trim(output.data) ? str_copy(str_trim(output.data)) : NULL;
}

static char *branch_setting(const struct service_call *call, const char *branch, const char *name)
{
    AUTO_FREE char *key = str_format("branch.%s.%s", branch ?: "", name);
    return branch ? ask_git(call, GIT_ARGUMENTS("config", "--get", key)) : NULL;
}

/* A new branch has no remote yet, so it goes where the checkout's own would. */
static char *choose_remote(const struct service_call *call, const char *branch, const char *current,
                           struct error *err)
{
    AUTO_FREE char *all = ask_git(call, GIT_ARGUMENTS("remote"));
    AUTO_STRINGS struct strings remotes = {0};
    strings_split(&remotes, all ?: "", "\n");
    AUTO_FREE char *chosen = branch_setting(call, branch, "pushRemote") ?: ask_git(call, GIT_ARGUMENTS("config", "--get", "remote.pushDefault"))
        ?: branch_setting(call, branch, "remote") ?: branch_setting(call, current, "pushRemote") ?: branch_setting(call, current, "remote");
    const char *name = chosen && strings_contain(&remotes, chosen) ? chosen
                       : remotes.count == 1                        ? remotes.items[0]
                                                                   : "origin";
    if (!strings_contain(&remotes, name))
        error_format_set(
            err, "it is not clear where to push; add a remote named origin, or set remote.pushDefault");
    return strings_contain(&remotes, name) ? str_copy(name) : NULL;
}

/* LFS sends its files from a hook, so it is asked directly. */
static int push_branch(const struct service_call *call, const struct push_request *request,
                       const char *remote, struct error *err)
{
    static char *const quiet[] = {"GIT_TERMINAL_PROMPT=0", "SSH_ASKPASS_REQUIRE=force", NULL};
    AUTO_FREE char *refspec = str_format("refs/heads/%s:refs/heads/%s", request->branch, request->branch),
                   *ref = str_format("refs/heads/%s", request->branch),
                   *doing = str_format("pushing %s to %s", request->branch, remote),
                   *large = ask_git(call, GIT_ARGUMENTS("lfs", "ls-files", "--name-only", ref));
    struct git_run run = {call->project->root, GIT_ARGUMENTS("lfs", "push", "--", remote, ref),
                          .variables = request->no_prompts ? quiet : NULL};
    if (request->no_prompts)
        call_say(call, MESSAGE(service_says_progress, doing));
    if (large && git_run(&run, NULL, err) < 0)
        return -1;
    run.arguments = GIT_ARGUMENTS("push", "--quiet", "--set-upstream", "--no-follow-tags",
                                  "--recurse-submodules=no", "--", remote, refspec);
    AUTO_DOC struct doc *entry = message_encode(&log_events, MESSAGE(event_pushed, request->branch, remote));
    return git_run(&run, NULL, err) < 0 ? -1 : log_for_session(call->session, entry, err);
}

/* A zero-width space keeps a forge from acting on a mention, or on a line that starts like a command. */
static void make_inert(struct buffer *text)
{
    AUTO_FREE char *given = buffer_take(text);
    bool starts_line = true;
    for (const char *at = given; *at; at++) {
        buffer_addf(text, *at == '/' && starts_line ? "\u200b%c" : *at == '@' ? "%c\u200b" : "%c", *at);
        starts_line = *at == '\n' || *at == '\r' || (starts_line && (*at == ' ' || *at == '\t'));
    }
}

/* Unless a title is given, the first commit's subject serves. */
static int describe(const struct service_call *call, const struct push_request *request, struct buffer *title,
                    struct buffer *body, struct error *err)
{
    AUTO_FREE char *ref = str_format("refs/heads/%s", request->branch);
    AUTO_FREE char *subjects =
        ask_git(call, GIT_ARGUMENTS("log", "--no-show-signature", "--reverse", "--first-parent",
                                    "--format=%s", "--ignore-missing", ref, "^HEAD", "--"));
    AUTO_FREE char *last =
        ask_git(call, GIT_ARGUMENTS("log", "--no-show-signature", "-1", "--format=%b", ref, "--"));
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, subjects ?: request->branch, "\n");
    const char *words = request->title ?: subjects ?: request->branch ?: "";
    buffer_addf(title, "%.*s", (int)strcspn(words, "\n"), words);
    buffer_truncate(title, strnlen(buffer_text(title), TITLE_MAX_BYTES));
    for (size_t i = 0; lines.count > 1 && i < lines.count && body->length < BODY_MAX_BYTES; i++)
        buffer_addf(body, "- %.*s\n", TITLE_MAX_BYTES, lines.items[i]);
    if (last)
        buffer_addf(body, "%s%.*s\n", body->length ? "\n" : "", BODY_MAX_BYTES, last);
    make_inert(title);
    make_inert(body);
    AUTO_FREE char *receipt = request->receipt ? log_receipt(call->session, true, err) : NULL;
    if (receipt)
        buffer_addf(body, "%s%s", body->length ? "\n" : "", receipt);
    return request->receipt && !receipt ? -1 : 0;
}

static bool is_for_glab(const struct service_call *call, const char *remote)
{
    AUTO_FREE char *url = ask_git(call, GIT_ARGUMENTS("remote", "get-url", "--", remote)),
                   *gh = path_find_program("gh", NULL), *glab = path_find_program("glab", NULL);
    return url && !strstr(url, "github") && (strstr(url, "gitlab") || (glab && !gh));
}

static char *last_url(const char *text)
{
    const char *url = NULL;
    for (const char *at = text; (at = strstr(at, "http")); at++)
        url = str_starts_with(at, "https://") || str_starts_with(at, "http://") ? at : url;
    return url ? str_copy_n(url, strcspn(url, " \r\n")) : NULL;
}

/* Returns a sentence. Each text is one argument that starts with its flag, so none can be taken for a flag.
 */
static char *open_pull_request(const struct service_call *call, const struct push_request *request,
                               const char *remote, const char *current, struct error *err)
{
    AUTO_BUFFER struct buffer title = {0}, body = {0};
    AUTO_STRINGS struct strings argv = {0};
    AUTO_OUTPUT struct process_output output = {0};
    AUTO_FREE char *upstream = branch_setting(call, current, "merge");
    const char *base = str_after(upstream ?: "", "refs/heads/");
    bool glab = is_for_glab(call, remote);
    if (describe(call, request, &title, &body, err) < 0)
        return NULL;
    STRINGS_ADD(&argv, glab ? "glab" : "gh", glab ? "mr" : "pr", "create", glab ? "--yes" : "--body-file=-");
    strings_addf(&argv, "--%s=%s", glab ? "source-branch" : "head", request->branch);
    strings_addf(&argv, "--title=%s", buffer_text(&title));
    if (glab)
        strings_addf(&argv, "--description=%s", buffer_text(&body));
    if (base && !str_equal(base, request->branch))
        strings_addf(&argv, "--%s=%s", glab ? "target-branch" : "base", base);
    if (request->draft)
        strings_add(&argv, "--draft");
    const struct spawn spawn = {.argv = argv.items, .directory = call->project->root, .new_session = true};
    if (process_run(&spawn, buffer_bytes(&body), FORGE_OUTPUT_MAX_BYTES, FORGE_TIMEOUT_MS, &output, err) < 0)
        return NULL;
    AUTO_FREE char *url = last_url(buffer_text(output.status ? &output.errors : &output.out));
    if (!output.status)
        return str_format("opened %s", url ?: "a pull request");
    if (strstr(buffer_text(&output.errors), "already exists"))
        return str_format("its pull request is open already%s%s", url ? ": " : "", url ?: "");
    error_format_set(err, "%s failed: %s", argv.items[0],
                     output.errors.length ? str_trim(output.errors.data) : "it gave no reason");
    return NULL;
}

static char *foretell(const struct service_call *call, const struct push_request *request, const char *remote,
                      struct error *err)
{
    AUTO_BUFFER struct buffer title = {0}, body = {0};
    AUTO_FREE char *ref = str_format("refs/heads/%s", request->branch),
                   *pushed = str_format("--remotes=%s", remote);
    AUTO_FREE char *url = ask_git(call, GIT_ARGUMENTS("remote", "get-url", "--push", "--", remote));
    AUTO_FREE char *commits =
        ask_git(call, GIT_ARGUMENTS("log", "--no-show-signature", "--max-count=200", "--format=- %h %s (%an)",
                                    ref, "--not", pushed, "--"));
    const char *login_end = url ? strrchr(url, '@') : NULL;
    if (describe(call, request, &title, &body, err) < 0)
        return NULL;
    AUTO_FREE char *text = str_format("%s goes to %s (%s), with:\n%s\n\nTitle: %s\n%s", request->branch, remote, login_end ? login_end + 1 : url ?: "", commits ?: "no new commit", buffer_text(&title), buffer_text(&body));
    struct buffer safe = {0};
    text_escape_lines(&safe, bytes_of(text));
    return buffer_take(&safe);
}

int serve_push(struct service_call *call, struct error *err)
{
    const struct push_request *request = REQUEST(call, service_push);
    AUTO(work_arrival_release) struct work_arrival arrival = {0};
    if (session_preview(call, &(struct session_transfer){.options.as_saved = true}, &arrival, err) < 0)
        return -1;
    if (!str_equal(arrival.landed_on, request->branch))
        return error_set(err,
                         "'%s' has landed nothing on the branch %s, so nothing was pushed; if its work is in "
                         "the checkout, `weir undo` gives it back",
                         call->session->name, request->branch);
    AUTO_FREE char *remote = choose_remote(call, request->branch, arrival.branch, err);
    if (remote && request->dry)
        return (REPLY(call, service_push)->done = foretell(call, request, remote, err)) ? 0 : -1;
    if (!remote || push_branch(call, request, remote, err) < 0)
        return error_wrap(err, "the work is on %s, but was not pushed", request->branch);
    AUTO_FREE char *opened =
        request->pull_request ? open_pull_request(call, request, remote, arrival.branch, err) : NULL;
    if (request->pull_request && !opened)
        return error_wrap(err, "%s was pushed to %s, but has no pull request", request->branch, remote);
    REPLY(call, service_push)->done =
        str_format("pushed %s to %s%s%s", request->branch, remote, opened ? "; " : "", opened ?: "");
    return 0;
}
