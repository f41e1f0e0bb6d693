#include "runtime.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

#include "runtime_state.h"
#include "weir/work.h"
#include "work.h"

struct runtime_process {
    struct runtime *runtime;
    int id;
    runtime_exited *exited;
    void *owner;
    LIST_ENTRY(runtime_process) link;
};

void runtime_mount(struct session *session, enum sandbox_access access, const char *source,
                   const char *target)
{
    sandbox_plan_mount(&session->runtime->plan, access, source, target);
}

void runtime_file(struct session *session, const char *target, struct bytes content)
{
    sandbox_plan_file(&session->runtime->plan, target, content);
}

void runtime_setenv(struct session *session, const char *name, const char *value)
{
    strings_addf(&session->runtime->plan.variables, "%s%s%s", name, value ? "=" : "", value ? value : "");
}

void runtime_use_image(struct session *session, const char *root, const struct strings *variables)
{
    str_replace(&session->runtime->plan.image_root, root);
    strings_add_all(&session->runtime->plan.image_variables, variables->items);
}

int runtime_take_network(struct session *session, struct sandbox_network *out, struct error *err)
{
    struct sandbox *sandbox = session->runtime->sandbox;
    return sandbox ? sandbox_take_network(sandbox, out, err) : error_set(err, "the container has ended");
}

pid_t runtime_pid(const struct session *session)
{
    return session->runtime->sandbox ? sandbox_pid(session->runtime->sandbox) : 0;
}

static void command_ended(struct runtime *runtime, int id, int status)
{
    struct runtime_process *process;
    LIST_FOREACH (process, &runtime->processes, link) {
        if (process->id != id)
            continue;
        LIST_REMOVE(process, link);
        if (process->exited)
            process->exited(process->owner, status);
        free(process);
        return;
    }
}

static void on_sandbox_event(UNUSED evutil_socket_t fd, UNUSED short what, void *argument)
{
    struct session *session = argument;
    struct runtime *runtime = session->runtime;
    int id, status;
    enum sandbox_event event = sandbox_next_event(runtime->sandbox, &id, &status);
    if (event == SANDBOX_COMMAND_ENDED)
        command_ended(runtime, id, status);
    if (event == SANDBOX_GONE) {
        event_del(runtime->events);
        struct error why;
        error_format_set(&why,
                         "the session's container was killed; its work is kept, and `weir resume` goes on");
        session_fail(session, &why);
    }
}

/* The keeper would make such a mount's place while the writer makes the same folders. */
static bool mounts_among_the_files(const struct sandbox_plan *plan, const char *project)
{
    for (size_t i = 0; i < plan->mount_count; i++) {
        const char *below = path_below(plan->mounts[i].target, project);
        if (below && *below && !str_equal(below, ".git"))
            return true;
    }
    return false;
}

static int launch(struct session *session, struct error *err)
{
    struct runtime *runtime = session->runtime;
    if (mounts_among_the_files(&runtime->plan, session->record.project.root) && work_await(session, err) < 0)
        return -1;
    if (sandbox_launch(runtime->sandbox, &runtime->plan, &runtime->enforcers, err) == 0)
        return 0;
    /* A writer that fails takes away what was to be mounted, and knows why. */
    struct error cause;
    if (work_await(session, &cause) < 0)
        *err = cause;
    return -1;
}

int runtime_start(struct session *session, struct error *err)
{
    struct runtime *runtime = session->runtime;
    struct sandbox_plan *plan = &runtime->plan;
    if (session->record.mode == MODE_SANDBOXED && session->record.image && !plan->image_root)
        return error_set(err, "the image %s was not prepared", session->record.image);
    if (session->command.count > 0)
        str_replace(&plan->program, session->command.items[0]);
    if (session->record.mode == MODE_TRUSTED && session->config->commands.restricted) {
        strings_add_all(&plan->allowed, session->config->commands.allow.items);
        strings_add(&plan->allowed, plan->program ? plan->program : "");
    }
    if (launch(session, err) < 0)
        return -1;
    runtime->events = event_new(session->loop, sandbox_event_fd(runtime->sandbox), EV_READ | EV_PERSIST,
                                on_sandbox_event, session);
    if (!runtime->events || event_add(runtime->events, NULL) < 0)
        return error_set(err, "cannot watch the session's container");
    return 0;
}

void runtime_kill(struct session *session)
{
    struct runtime *runtime = session->runtime;
    if (!runtime)
        return;
    if (runtime->events)
        event_free(TAKE(runtime->events));
    if (runtime->deadline)
        event_free(TAKE(runtime->deadline));
    sandbox_close(TAKE(runtime->sandbox));
    session->frozen = false;
}

struct runtime_process *runtime_spawn(struct session *session, const struct sandbox_command *command,
                                      int *master, runtime_exited *exited, void *owner, struct error *err)
{
    struct runtime *runtime = session->runtime;
    struct sandbox_command placed = *command;
    if (!placed.directory)
        placed.directory = session->record.directory;
    int id;
    if (!runtime->events)
        id = error_set(err, "%s is not running", session->record.name);
    else if (session->frozen)
        id = error_set(err, "%s is frozen; `weir thaw %s` lets it go on", session->record.name,
                       session->record.name);
    else if (runtime->pauses > 0)
        id = error_set(err, "%s is paused while its files change; try again in a moment",
                       session->record.name);
    else
        id = sandbox_spawn(runtime->sandbox, &placed, master, err);
    if (id < 0)
        return NULL;
    struct runtime_process *process = NEW(struct runtime_process);
    *process = (struct runtime_process){.runtime = runtime, .id = id, .exited = exited, .owner = owner};
    LIST_INSERT_HEAD(&runtime->processes, process, link);
    return process;
}

void runtime_signal(struct runtime_process *process, int signal)
{
    if (process->runtime->sandbox)
        sandbox_signal(process->runtime->sandbox, process->id, signal);
}

void runtime_forget(struct runtime_process *process)
{
    process->exited = NULL;
}

static enum sandbox_runtime runtime_of(const struct record *record)
{
    if (record->mode == MODE_TRUSTED)
        return SANDBOX_UNCONFINED;
    return record->runtime == RUNTIME_GVISOR ? SANDBOX_GVISOR : SANDBOX_BUBBLEWRAP;
}

/* First, so that what other parts set in `prepare`, such as a secret's placeholder, wins. */
static void pass_variables(struct session *session)
{
    const struct strings *wanted = &session->config->session.env;
    for (size_t i = 0; i < wanted->count; i++) {
        const char *item = wanted->items[i];
        if (strchr(item, '='))
            strings_add(&session->runtime->plan.variables, item);
        else if (getenv(item))
            runtime_setenv(session, item, getenv(item));
    }
    runtime_setenv(session, "WEIR_SESSION", session->record.name);
    runtime_setenv(session, "WEIR_MODE", mode_name(session->record.mode));
}

static int begin(struct session *session, struct error *err)
{
    struct runtime *runtime = session->runtime = NEW(struct runtime);
    runtime->plan.nested_namespaces = session->config->session.nested_namespaces;
    runtime->plan.memory_bytes = session->config->limits.memory;
    runtime->plan.processes = session->config->limits.processes;
    pass_variables(session);
    struct sandbox_options options = {.runtime = runtime_of(&session->record),
                                      .folder = session->record.dir,
                                      .project = session->record.project.root,
                                      .on_image = session->record.image != NULL};
    runtime->sandbox = sandbox_open(&options, err);
    return runtime->sandbox ? 0 : -1;
}

void runtime_allow_nesting(struct session *session)
{
    session->runtime->plan.nested_namespaces = !session->config->forbids_nested;
}

/* A link among the project's files stays as it is, and leads to the same place inside as outside. */
static int spare_link(struct session *session, struct sandbox_mount *shared, struct error *err)
{
    const char *below = path_below(shared->target, session->record.project.root);
    if (!below)
        return 0;
    AUTO_FD int tree = work_await(session, err) < 0 ? -1 : dir_open(AT_FDCWD, session->record.worktree, err);
    if (tree < 0)
        return -1;
    AUTO_FD int found = file_open_beneath(tree, below, O_RDONLY, 0);
    if (found < 0 && errno == ELOOP)
        str_replace(&shared->target, shared->source);
    return 0;
}

static int share(struct session *session, const char *path, struct strings *warnings, struct error *err)
{
    struct sandbox_plan *plan = &session->runtime->plan;
    size_t before = plan->mount_count;
    if (sandbox_plan_share(plan, path, session->record.project.root, warnings, err) < 0)
        return -1;
    return plan->mount_count > before ? spare_link(session, &plan->mounts[before], err) : 0;
}

static int prepare(struct session *session, struct error *err)
{
    const struct strings *paths = &session->config->files.read;
    AUTO_STRINGS struct strings warnings = {0};
    for (size_t i = 0; session->record.mode == MODE_SANDBOXED && i < paths->count; i++)
        if (share(session, paths->items[i], &warnings, err) < 0)
            return -1;
    if (runtime_of(&session->record) == SANDBOX_GVISOR && !session->resumed)
        strings_add(&warnings, "under gVisor, a question cannot name the command that asks; `weir doctor` "
                               "lists what else differs");
    for (size_t i = 0; i < warnings.count; i++)
        session_tell(session, "%s", warnings.items[i]);
    return 0;
}

static void describe(const struct session *session, struct doc *status)
{
    if (session->frozen)
        doc_set_string(doc_child_object(status, "runtime"), "frozen_because",
                       session->runtime->frozen_because);
}

static void finish(struct session *session)
{
    runtime_kill(session);
    struct error err;
    AUTO_FREE char *trash = work_trash_path(session->record.project.state);
    if (!session->keeps_work && sandbox_remove_files(session->record.dir, trash, &err) < 0)
        session_tell(session, "%s", err.message);
}

static void release(struct session *session)
{
    AUTO_FREE struct runtime *runtime = TAKE(session->runtime);
    for (struct runtime_process *next, *process = LIST_FIRST(&runtime->processes); process; process = next) {
        next = LIST_NEXT(process, link);
        free(process);
    }
    sandbox_plan_release(&runtime->plan);
    free(runtime->frozen_because);
}

const struct part part_runtime = {
    .rank = PART_RUNTIME,
    .begin = begin,
    .prepare = prepare,
    .ready = runtime_limits_begin,
    .describe = describe,
    .finish = finish,
    .release = release,
    .requests = runtime_freeze_requests,
};
