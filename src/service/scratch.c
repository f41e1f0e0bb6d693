/* Throwaway projects, for a login and for the demo. */
#include "handlers.h"
#include "weir/agent.h"
#include "weir/sys/git.h"
#include "weir/sys/ids.h"

#include <stdlib.h>

enum { GIT_TIMEOUT_MS = 60 * 1000, FILE_MAX_BYTES = 1 << 20 };

/* In a scratch's folder, so that nothing else can be removed as one. */
#define MARKER ".weir-scratch"

/* With none of the user's settings, which might sign. */
static int run_git(const struct scratch *scratch, const char *const *arguments, struct error *err)
{
    static char *const variables[] = {"GIT_CONFIG_NOSYSTEM=1",
                                      "GIT_CONFIG_GLOBAL=/dev/null",
                                      "GIT_CONFIG_COUNT",
                                      "GIT_CONFIG_PARAMETERS",
                                      "HOME",
                                      "XDG_CONFIG_HOME",
                                      NULL};
    if (git_run(&(struct git_run){scratch->root, arguments, .variables = variables, GIT_TIMEOUT_MS}, NULL,
                err) < 0)
        return error_wrap(err, "making a repository in %s", scratch->root);
    return 0;
}

int scratch_create(const char *project_name, struct scratch *out, struct error *err)
{
    const char *temporary = getenv("TMPDIR");
    AUTO_FREE char *folder = path_join(temporary && temporary[0] == '/' ? temporary : "/tmp", "weir-XXXXXX");
    if (!mkdtemp(folder) || !(out->folder = realpath(folder, NULL)))
        return error_errno(err, "making %s", folder);
    out->root = path_join(out->folder, project_name);
    AUTO_FREE char *marker = path_join(out->folder, MARKER);
    if (dir_make(AT_FDCWD, marker, 0700, err) < 0 || dir_make(AT_FDCWD, out->root, 0700, err) < 0 ||
        run_git(out, GIT_ARGUMENTS("init", "-q", "-b", "main"), err) < 0 ||
        run_git(out, GIT_ARGUMENTS("config", "user.name", "weir"), err) < 0)
        return -1;
    return run_git(out, GIT_ARGUMENTS("config", "user.email", "weir@localhost"), err);
}

int scratch_commit(const struct scratch *scratch, struct error *err)
{
    if (run_git(scratch, GIT_ARGUMENTS("add", "-A"), err) < 0)
        return -1;
    return run_git(scratch, GIT_ARGUMENTS("commit", "-q", "--allow-empty", "-m", "Start"), err);
}

void scratch_remove(const struct service_call *call, const char *root)
{
    struct error err;
    AUTO_FREE char *folder = path_parent(root ?: "/"), *marker = path_join(folder, MARKER);
    if (!path_exists(AT_FDCWD, marker))
        return;
    AUTO_PROJECT struct project project = {0};
    AUTO_RECORDS struct records records = {0};
    project_at(root, &project);
    running_records(&project, &records);
    for (size_t i = 0; i < records.count; i++) {
        AUTO(ending_release) struct ending ending = {0};
        if (session_end(NULL, &records.items[i], &ending, &err) < 0)
            call_notice(call, err.message);
    }
    if (ids_remove_tree(AT_FDCWD, project.state, &err) < 0)
        call_notice(call, err.message);
    if (tree_remove(AT_FDCWD, folder, &err) < 0)
        call_notice(call, err.message);
}

int serve_scrap(struct service_call *call, UNUSED struct error *err)
{
    scratch_remove(call, REQUEST(call, service_scrap)->project);
    return 0;
}

static int copy_demo_files(const struct scratch *scratch, uint16_t port, struct error *err)
{
    AUTO_FREE char *source = data_path("config/demo"), *port_text = str_format("%u", port);
    AUTO_DOC struct doc *values = doc_object();
    doc_set_string(values, "port", port_text);
    doc_set_string(values, "demo", scratch->folder);
    AUTO_STRINGS struct strings files = {0};
    template_list(source, &files);
    if (!files.count)
        return error_set(err, "%s is missing; install weir again", source);

    for (size_t i = 0; i < files.count; i++) {
        AUTO_FREE char *from = path_join(source, files.items[i]),
                       *to = path_join(scratch->folder, files.items[i]);
        AUTO_FREE char *folder = path_parent(to);
        AUTO_BUFFER struct buffer template = {0};
        if (file_read(AT_FDCWD, from, FILE_MAX_BYTES, &template, err) < 0 ||
            dir_make(AT_FDCWD, folder, 0700, err) < 0)
            return -1;
        AUTO_FREE char *text = template_expand(buffer_text(&template), values, TEMPLATE_PLAIN);
        mode_t mode = str_starts_with(text, "#!") ? 0755 : 0644;
        if (file_replace(AT_FDCWD, to, bytes_of(text), mode, DURABLE_ACROSS_KILL, err) < 0)
            return -1;
    }
    return 0;
}

int serve_demo(struct service_call *call, struct error *err)
{
    struct scratch *scratch = REPLY(call, service_demo);
    if (scratch_create("shop", scratch, err) == 0 &&
        copy_demo_files(scratch, REQUEST(call, service_demo)->port, err) == 0 &&
        scratch_commit(scratch, err) == 0)
        return 0;
    scratch_remove(call, scratch->root);
    return -1;
}
