#include "scratch.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>

enum { GIT_OUTPUT_MAX_BYTES = 1 << 20, GIT_TIMEOUT_MS = 60 * 1000 };

/* With none of the user's settings, which might sign, or run hooks. */
static int run_git(const char *directory, const char *script, struct error *err)
{
    AUTO_STRINGS struct strings argv = {0}, environment = {0};
    AUTO_OUTPUT struct process_output output = {0};
    STRINGS_ADD(&argv, "/bin/sh", "-ec", script);
    strings_add(&environment, "GIT_CONFIG_NOSYSTEM=1");
    strings_set_variable(&environment, "PATH", getenv("PATH"));
    struct spawn spawn = {.argv = argv.items, .environment = environment.items, .directory = directory};
    if (process_run(&spawn, bytes_of(""), GIT_OUTPUT_MAX_BYTES, GIT_TIMEOUT_MS, &output, err) < 0)
        return -1;
    if (output.status != 0)
        return error_set(err, "making a repository in %s: %s", directory, buffer_text(&output.errors));
    return 0;
}

int scratch_create(const char *project_name, struct scratch *out, struct error *err)
{
    const char *temporary = getenv("TMPDIR");
    AUTO_FREE char *folder = path_join(temporary && temporary[0] == '/' ? temporary : "/tmp", "weir-XXXXXX");
    *out = (struct scratch){0};
    if (!mkdtemp(folder) || !(out->folder = realpath(folder, NULL)))
        return error_errno(err, "making %s", folder);
    AUTO_FREE char *root = path_join(out->folder, project_name);
    if (dir_make(AT_FDCWD, root, 0700, err) < 0)
        return -1;
    project_at(root, &out->project);
    return run_git(
        root, "git init -q -b main; git config user.name weir; git config user.email weir@localhost", err);
}

int scratch_commit(const struct scratch *scratch, struct error *err)
{
    return run_git(scratch->project.root, "git add -A; git commit -q --allow-empty -m Start", err);
}

int scratch_hold_signals(struct error *err)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    int fd = signalfd(-1, &signals, SFD_CLOEXEC);
    return fd < 0 ? error_errno(err, "waiting for signals") : fd;
}

static void stop_sessions(const struct project *project)
{
    AUTO_RECORDS struct records records = {0};
    records_list(project, RECORDS_LISTED, &records, NULL);
    for (size_t i = 0; i < records.count; i++) {
        struct ending ending = {0};
        struct error err;
        if (client_stop(&records.items[i], &ending, &err) < 0)
            say("%s", err.message);
        ending_release(&ending);
    }
}

static void remove_folder(const char *path)
{
    struct error err;
    if (path && tree_remove(AT_FDCWD, path, &err) < 0)
        say("%s", err.message);
}

void scratch_remove(struct scratch *scratch)
{
    if (scratch->project.root)
        stop_sessions(&scratch->project);
    remove_folder(scratch->project.state);
    remove_folder(scratch->folder);
    project_release(&scratch->project);
    free(TAKE(scratch->folder));
}
