/* Getting new tokens for a stored login: from the agent's own program, or for a user's profile that names an
 * OAuth endpoint, from there. The caller holds the login's lock. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "private.h"
#include "weir/channel.h"
#include "weir/proto/control.h"
#include "weir/sys.h"

enum {
    RENEW_TIMEOUT_MS = 60 * 1000,
    LOOK_EVERY_MS = 100,
    END_MS = 10 * 1000,
    OUTPUT_MAX_BYTES = 64 << 10,
    LIFETIME_MAX_SECONDS = 10 * 366 * 24 * 3600,
};

/* At an endpoint */

/* curl knows the user's proxy and certificates. The token goes through its input, not its arguments. */
static struct doc *ask_for_tokens(const struct profile *profile, const char *refresh, struct error *err)
{
    AUTO_DOC struct doc *request = doc_object();
    doc_set_string(request, "grant_type", "refresh_token");
    doc_set_string(request, "refresh_token", refresh);
    doc_set_string(request, "client_id", profile->login.client_id);
    AUTO_BUFFER struct buffer body = {0};
    doc_write(request, DOC_ONE_LINE, &body);

    AUTO_STRINGS struct strings argv = {0};
    STRINGS_ADD(&argv, "curl", "--disable", "--silent", "--show-error", "--fail", "--proto", "=https",
                "--user-agent", "weir/" WEIR_VERSION, "--header", "Content-Type: application/json",
                "--data-binary", "@-", "--url", profile->login.token_url);
    AUTO_OUTPUT struct process_output output = {0};
    struct spawn spawn = {.argv = argv.items, .directory = "/"};
    if (process_run(&spawn, buffer_bytes(&body), LOGIN_MAX_BYTES, RENEW_TIMEOUT_MS, &output, err) < 0)
        return NULL;

    AUTO_DOC struct doc *answer = output.status == 0 ? doc_parse(buffer_bytes(&output.out), err) : NULL;
    if (doc_string(answer, "access_token", NULL))
        return TAKE(answer);
    const char *why = output.errors.length ? str_trim(output.errors.data) : "an unexpected answer";
    error_format_set(err, "%s gave no new token: %s", profile->login.token_url, why);
    err->code = str_ends_with(why, ": 400") || str_ends_with(why, ": 401") ? EKEYREVOKED : 0;
    return NULL;
}

struct doc *renew_at_endpoint(const struct profile *profile, const struct doc *login, struct error *err)
{
    AUTO_DOC struct doc *answer = ask_for_tokens(profile, login_text(login, profile->login.refresh), err);
    if (!answer)
        return NULL;
    struct doc *renewed = doc_copy(login);
    const char *refresh = doc_string(answer, "refresh_token", NULL);
    int64_t lifetime = doc_int(answer, "expires_in", 0);
    bool known = lifetime > 0 && lifetime < LIFETIME_MAX_SECONDS;
    dotted_set(renewed, profile->login.access, doc_copy(doc_get(answer, "access_token")));
    if (refresh)
        dotted_set(renewed, profile->login.refresh, doc_of_string(refresh));
    if (profile->login.expires)
        dotted_set(renewed, profile->login.expires,
                   doc_of_int(known ? clock_unix_ms() + lifetime * 1000 : 0));
    return renewed;
}

/* By the agent. It runs in a session with no workspace, on a copy of the file that says it has expired. */

static struct doc *read_copy(const struct profile *profile)
{
    struct error ignored;
    AUTO_FREE char *path = login_renewal_folder(profile->name);
    AUTO_FD int folder = dir_open(AT_FDCWD, path, &ignored);
    AUTO_FD int file =
        folder < 0 ? -1 : file_open_beneath(folder, path_base(profile->login.file), O_RDONLY, 0);
    AUTO_BUFFER struct buffer text = {0};
    return file < 0 || fd_read_all(file, LOGIN_MAX_BYTES, &text, &ignored) < 0
               ? NULL
               : doc_parse(buffer_bytes(&text), &ignored);
}

struct doc *renewal_result(const struct profile *profile, const struct doc *login)
{
    AUTO_DOC struct doc *copy = read_copy(profile);
    const char *token = login_text(copy, profile->login.access);
    return token && !str_equal(token, login_text(login, profile->login.access)) ? TAKE(copy) : NULL;
}

static int write_copy(const struct profile *profile, const struct doc *login, struct error *err)
{
    AUTO_FREE char *folder = login_renewal_folder(profile->name),
                   *path = path_join(folder, path_base(profile->login.file));
    AUTO_DOC struct doc *copy = doc_copy(login);
    AUTO_BUFFER struct buffer text = {0};
    if (profile->login.expires)
        dotted_set(copy, profile->login.expires, doc_of_int(1));
    doc_write(copy, DOC_ONE_LINE, &text);
    if (tree_remove(AT_FDCWD, folder, err) < 0 || dir_make(AT_FDCWD, folder, 0700, err) < 0)
        return -1;
    return file_replace(AT_FDCWD, path, buffer_bytes(&text), 0600, DURABLE_ACROSS_KILL, err);
}

struct renewal {
    int control, input, output;
    struct doc *script; /* the profile's renew.json, or NULL */
    struct buffer printed;
    struct doc *result; /* as it was first seen, since the stop may cut a second writing short */
};

static void renewal_release(struct renewal *renewal)
{
    fd_close(&renewal->control);
    fd_close(&renewal->input);
    fd_close(&renewal->output);
    doc_free(renewal->script);
    doc_free(renewal->result);
    buffer_release(&renewal->printed);
}

static int start(const struct profile *profile, const char *directory, struct renewal *renewal,
                 struct error *err)
{
    int input[2] = {-1, -1}, output[2] = {-1, -1};
    bool made = pipe2(input, O_CLOEXEC) == 0 && pipe2(output, O_CLOEXEC) == 0;
    AUTO_FD int its_input = input[0], its_output = output[1];
    renewal->input = input[1];
    renewal->output = output[0];
    if (!made)
        return error_errno(err, "making a pipe");
    AUTO_BUFFER struct buffer lines = {0};
    for (size_t i = 0; i < doc_length(doc_get(renewal->script, "input")); i++) {
        doc_write(doc_at(doc_get(renewal->script, "input"), i), DOC_ONE_LINE, &lines);
        buffer_add_char(&lines, '\n');
    }
    if (write(renewal->input, buffer_text(&lines), lines.length < PIPE_BUF ? lines.length : PIPE_BUF) <= 0)
        fd_close(&renewal->input);
    AUTO_FREE char *agent = str_format("%s" RENEWAL_AGENT_SUFFIX, profile->name);
    struct run_options options = {profile->login.renew, .mode = "sandboxed", .agent = agent, .remove = true,
                                  .build.kind = BUILD_RENEWAL};
    renewal->control = session_start_own(&(struct start_request){&options, .directory = directory},
                                         (const int[]){its_input, its_output, its_output}, err);
    return renewal->control;
}

static bool has_printed(const struct renewal *renewal, const char *key)
{
    AUTO_STRINGS struct strings signs = {0};
    doc_strings(renewal->script, key, &signs);
    for (size_t i = 0; i < signs.count; i++)
        if (strstr(buffer_text(&renewal->printed), signs.items[i]))
            return true;
    return false;
}

/* Until the program has ended, has written new tokens, or has printed that it is done. */
static void watch(const struct profile *profile, const struct doc *login, struct renewal *renewal)
{
    for (int64_t deadline = clock_steady_ms() + RENEW_TIMEOUT_MS; clock_ms_until(deadline);) {
        renewal->result = renewal_result(profile, login);
        if (renewal->result || has_printed(renewal, "done"))
            return;
        if (fd_wait(renewal->output, POLLIN, LOOK_EVERY_MS) <= 0)
            continue;
        ssize_t length = read(renewal->output, buffer_reserve(&renewal->printed, PIPE_BUF), PIPE_BUF);
        if (length <= 0)
            return;
        buffer_commit(&renewal->printed, (size_t)length);
        buffer_drop(&renewal->printed, renewal->printed.length > OUTPUT_MAX_BYTES ? PIPE_BUF : 0);
    }
}

/* Fails if the session did not start. */
static int finish(struct renewal *renewal, struct error *err)
{
    message_send(renewal->control, MESSAGE(control_stop), &(struct error){0});
    for (;;) {
        AUTO_MESSAGE struct message message = {0};
        if (message_receive(renewal->control, &control_reports, END_MS, &message, err) < 0 ||
            message.kind == &session_says_ended)
            return 0;
        if (message_failure(&message, err) < 0)
            return -1;
    }
}

/* What the program printed may hold a token, so it is not passed on. */
struct doc *renew_by_agent(const struct profile *profile, const struct doc *login, const char *directory,
                           struct error *err)
{
    AUTO_FREE char *script = template_load(profile, "renew.json", NULL, err),
                   *line = strings_join(&profile->login.renew, " ");
    AUTO(renewal_release)
    struct renewal renewal = {-1, -1, -1, script ? doc_parse(bytes_of(script), err) : NULL};
    if (write_copy(profile, login, err) < 0 || start(profile, directory, &renewal, err) < 0)
        return NULL;
    watch(profile, login, &renewal);
    int finished = finish(&renewal, err);
    struct doc *renewed = renewal_result(profile, login) ?: TAKE(renewal.result);
    AUTO_DOC struct doc *left = read_copy(profile);
    if (renewed || finished < 0)
        return renewed;
    bool dead =
        has_printed(&renewal, "dead") || !login_text(left, profile->login.refresh ?: profile->login.access);
    error_format_set(err, dead ? "`%s` was refused a new token" : "`%s` got no new token", line);
    err->code = dead ? EKEYREVOKED : 0;
    return NULL;
}
