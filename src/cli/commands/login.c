#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "../scratch.h"
#include "weir/agent.h"

#define SESSION_NAME "login"

/* Returns the status of `weir run`, which has this terminal meanwhile. */
static int run_session(const struct profile *profile, const struct scratch *scratch, int signals,
                       struct error *err)
{
    AUTO_STRINGS struct strings argv = {0};
    strings_take(&argv, program_path());
    STRINGS_ADD(&argv, "run", "--name", SESSION_NAME, "--mode", "sandboxed", "--rm", "--agent");
    strings_addf(&argv, "%s" PROFILE_LOGIN_SUFFIX, profile->name);
    strings_add(&argv, "--");
    strings_add_all(&argv, profile->login.command.items);

    const struct fd_move streams[] = {{STDIN_FILENO, STDIN_FILENO}, {STDOUT_FILENO, STDOUT_FILENO}};
    struct spawn spawn = {.argv = argv.items,
                          .directory = scratch->project.root,
                          .fds = streams,
                          .fd_count = ARRAY_LENGTH(streams)};
    struct process process;
    if (process_spawn(&spawn, &process, err) < 0)
        return -1;
    struct pollfd waits[] = {{.fd = process.pidfd, .events = POLLIN}, {.fd = signals, .events = POLLIN}};
    while (poll(waits, ARRAY_LENGTH(waits), -1) < 0 && errno == EINTR)
        continue;
    if (waits[1].revents)
        process_signal(&process, SIGTERM);
    int status = process_finish(&process, -1);
    if (status == EXIT_NOT_FOUND)
        return error_set(err, "nothing has changed; install %s, then log in again",
                         profile->login.command.items[0]);
    return status;
}

static int keep_credential(const struct profile *profile, const struct scratch *scratch, struct error *err)
{
    AUTO_RECORD struct record record = {0};
    if (record_find(&scratch->project, SESSION_NAME, &record, err) < 0)
        return error_set(err, "the login did not start, so nothing has changed");
    AUTO_FD int dir = dir_open(AT_FDCWD, record.dir, err);
    AUTO_FREE char *path = path_join("login", path_base(profile->login.file));
    AUTO_FD int file = dir < 0 ? -1 : file_open_beneath(dir, path, O_RDONLY, 0);
    if (file < 0)
        return error_set(err, "%s stored no credential, so nothing has changed; try again", profile->name);
    AUTO_BUFFER struct buffer content = {0};
    if (fd_read_all(file, LOGIN_MAX_BYTES, &content, err) < 0)
        return error_wrap(err, "reading %s's credential", profile->name);
    return login_save(profile, buffer_bytes(&content), err);
}

static int log_in(const struct profile *profile, struct error *err)
{
    AUTO_FD int signals = scratch_hold_signals(err);
    AUTO_SCRATCH struct scratch scratch = {0};
    if (signals < 0 || scratch_create(profile->name, &scratch, err) < 0 ||
        scratch_commit(&scratch, err) < 0 || run_session(profile, &scratch, signals, err) < 0 ||
        keep_credential(profile, &scratch, err) < 0)
        return -1;
    say("%s is logged in for all new sessions; %s", profile->name,
        profile->login.access ? "its tokens stay outside them" : "they can read its token");
    return EXIT_DONE;
}

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_PROFILE struct profile profile = {0};
    secret_forbid_core_dumps();
    if (profile_load(operand(arguments, 0), &profile, err) < 0)
        return -1;
    if (!profile.login.command.count)
        return error_set(err, "%s has no login; give it a key through one of the gates in %s", profile.name,
                         profile.file);
    if (!flag_given(arguments, "forget"))
        return log_in(&profile, err);

    int removed = login_forget(profile.name, err);
    if (removed < 0)
        return -1;
    say(removed ? "forgot %s's login" : "%s was not logged in", profile.name);
    return EXIT_DONE;
}

const struct command cmd_login = {
    .name = "login",
    .group = GROUP_SETUP,
    .rank = 30,
    .operands = "AGENT",
    .summary = "log an agent in, once for all sessions",
    .details =
        "Runs the agent's own login in an empty sandbox, opens its page in your browser, and keeps only "
        "the credential. The agent's login outside weir is neither read nor changed.",
    .flags = (const struct flag[]){{"forget", 0, NULL, "remove the stored credential"}, {0}},
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
