#include "state.h"
#include "weir/work.h"

#include <stdlib.h>
#include <string.h>

struct inside_command {
    LIST_ENTRY(inside_command) link;
    struct container *container;
    int id;                                 /* 0 until it runs */
    int early_signal;                       /* one that came before then */
    const struct inside_handlers *handlers; /* NULL once forgotten */
    void *owner;
};

struct sandbox_plan *container_plan(const struct session *session)
{
    return &session->container->plan;
}

void container_mount(struct session *session, enum sandbox_access access, const char *source,
                     const char *target)
{
    sandbox_plan_mount(&session->container->plan, access, source, target);
}

void container_file(struct session *session, const char *target, struct bytes content)
{
    sandbox_plan_file(&session->container->plan, target, content);
}

void container_setenv(struct session *session, const char *name, const char *value)
{
    strings_addf(&session->container->plan.variables, "%s%s%s", name, value ? "=" : "", value ? value : "");
}

/* First, so that what other features set, such as a secret's placeholder, wins. */
static void pass_variables(struct session *session)
{
    AUTO_STRINGS struct strings all = {0};
    const struct strings *wanted = &all;
    if (!session_is_builder(session))
        strings_add_all(&all, session->config->session.env.items);
    strings_add_all(&all, session->record.options.env.items);
    for (size_t i = 0; i < wanted->count; i++) {
        const char *item = wanted->items[i];
        if (strchr(item, '='))
            strings_add(&session->container->plan.variables, item);
        else if (getenv(item))
            container_setenv(session, item, getenv(item));
    }
    container_setenv(session, "WEIR_SESSION", session->record.name);
    container_setenv(session, "WEIR_MODE", mode_name(session->record.mode));
}

static void on_ended(void *owner, int id, int status)
{
    const struct session *session = owner;
    AUTO_FREE struct inside_command *command = LIST_FIRST(&session->container->commands);
    while (command && command->id != id)
        command = LIST_NEXT(command, link);
    if (!command)
        return;
    LIST_REMOVE(command, link);
    if (command->handlers)
        command->handlers->exited(command->owner, status);
}

static void on_gone(void *session)
{
    session_fail(session,
                 &(struct error){.message = "the session's container was killed; its work is kept, and "
                                            "`weir resume` goes on"});
}

static void on_wanted(void *owner, struct powers wanted)
{
    struct session *session = owner;
    const char *name = wanted.docker ? "docker" : "sudo";
    if (session->config->forbids_nested || strings_contain(&session->config->session.forbid, name) ||
        !(session->runtime->can & CAN_ROOT))
        return;
    AUTO_FREE char *text =
        str_format("a command wants %s, which the session lacks; `weir resume %s --%s` restarts it with that",
                   wanted.docker ? "Docker" : "sudo", session->record.name, name);
    decider_alert(session->decider, name, text);
    session_follow_up(session);
}

bool container_has_layers(const struct session *session)
{
    return session->container->has_layers;
}

bool container_names_commands(const struct session *session)
{
    return session->runtime->socket_owner || session->runtime->can & CAN_BOOT;
}

bool container_is_guest(const struct session *session)
{
    return session->runtime->can & CAN_BOOT && session->container->sandbox;
}

struct call *container_ask(struct session *session, struct outgoing order, call_done *done, void *owner)
{
    return sandbox_ask(session->container->sandbox, order, done, owner);
}

void container_tell(struct session *session, struct outgoing order)
{
    sandbox_tell(session->container->sandbox, order);
}

int container_begin(struct session *session, struct error *err)
{
    const struct config *config = session->config;
    const struct record *record = &session->record;
    struct container *container = session->container = NEW(struct container);
    container->has_layers = session->powers.sudo || session_packages(session)->count;
    container->plan.powers = session->powers;
    container->plan.root_mounts = session->powers.docker || record->options.build.kind == BUILD_IMAGE;
    container->plan.nested_namespaces = config->session.nested_namespaces;
    container->plan.memory_bytes = config->limits.memory;
    container->plan.processes = config->limits.processes;
    pass_variables(session);
    if (session_is_deputy(session))
        return 0;
    if (session_is_isolated(session) && !container_names_commands(session) && !session->resumed)
        session_tell(session,
                     "under %s, a question cannot name the command that asks; `weir doctor` lists what else "
                     "differs",
                     session->runtime->name);
    if (record->emulated)
        session_tell(session,
                     "this microVM is emulated ([microvm] accelerator), so it is no hardware boundary");

    const struct keeper_opening opening = {record_runtime(record), record->dir,
                                           record->project.root,   record->image != NULL,
                                           container->has_layers,  session->other_ids};
    const struct sandbox_handlers handlers = {on_ended, on_gone, session, &session->over, on_wanted};
    container->sandbox = sandbox_open(session->loop, &opening, &handlers, err);
    return container->sandbox ? 0 : -1;
}

int container_start(struct session *session, struct error *err)
{
    struct container *container = session->container;
    struct sandbox_plan *plan = &container->plan;
    if (session->command.count > 0)
        str_replace(&plan->program, session->command.items[0]);
    if (!session_is_isolated(session) && session->config->commands.restricted) {
        strings_add_all(&plan->allowed, session->config->commands.allow.items);
        strings_add(&plan->allowed, plan->program ? plan->program : "");
    }
    return sandbox_launch(container->sandbox, plan, &container->enforcers, err);
}

int container_take_network(struct session *session, struct sandbox_network *out, struct error *err)
{
    struct sandbox *sandbox = session->container->sandbox;
    return sandbox ? sandbox_take_network(sandbox, out, err) : error_set(err, "the container has ended");
}

pid_t container_pid(const struct session *session)
{
    return session->container->sandbox ? sandbox_pid(session->container->sandbox) : 0;
}

void container_wake(struct session *session)
{
    if (session->container->sandbox)
        sandbox_wake(session->container->sandbox);
}

void container_kill(struct session *session)
{
    struct container *container = session->container;
    if (!container)
        return;
    if (container->deadline)
        event_free(TAKE(container->deadline));
    sandbox_close(TAKE(container->sandbox));
}

void container_remove_files(struct session *session)
{
    struct error err;
    AUTO_FREE char *trash = work_trash_path(session->record.project.state);
    if (session->container && sandbox_remove_files(session->record.dir, trash, &err) < 0)
        session_tell(session, "%s", err.message);
}

void container_release(struct session *session)
{
    AUTO_FREE struct container *container = TAKE(session->container);
    if (!container)
        return;
    for (struct inside_command *next, *command = LIST_FIRST(&container->commands); command; command = next) {
        next = LIST_NEXT(command, link);
        free(command);
    }
    sandbox_plan_release(&container->plan);
}

/* Commands */

static void on_spawned(void *owner, int id, int master, const struct error *failure)
{
    struct inside_command *command = owner;
    command->id = id;
    if (!failure && command->early_signal)
        container_signal(command, command->early_signal);
    if (command->handlers)
        command->handlers->started(command->owner, master, failure);
    else
        fd_close(&master);
    if (failure) {
        LIST_REMOVE(command, link);
        free(command);
    }
}

struct inside_command *container_spawn(struct session *session, const struct sandbox_command *wanted,
                                       const struct inside_handlers *handlers, void *owner, struct error *err)
{
    struct container *container = session->container;
    struct sandbox_command placed = *wanted;
    const struct record *record = &session->record;
    const char *below = session_is_hosted(session) || (record->worktree && !session_is_isolated(session))
                            ? path_below(record->directory, record->project.root)
                            : NULL;
    AUTO_FREE char *in_worktree = below ? path_join(record->inside ?: record->worktree, below) : NULL;
    if (!placed.directory)
        placed.directory = !session_has_files(session) ? "/" : in_worktree ?: record->directory;
    AUTO_FREE struct inside_command *command = NEW(struct inside_command);
    *command = (struct inside_command){.container = container, .handlers = handlers, .owner = owner};
    if (!container->sandbox) {
        error_format_set(err, "%s is not running", session->record.name);
        return NULL;
    }
    if (sandbox_spawn(container->sandbox, &placed, on_spawned, command, err) < 0)
        return NULL;
    LIST_INSERT_HEAD(&container->commands, command, link);
    return TAKE(command);
}

void container_signal(struct inside_command *command, int signal)
{
    if (!command->id)
        command->early_signal = signal;
    else if (command->container->sandbox)
        sandbox_signal(command->container->sandbox, command->id, signal);
}

void container_forget(struct inside_command *command)
{
    command->handlers = NULL;
}

/* Pausing */

struct pausing {
    struct session *session;
    container_paused *done;
    void *owner;
};

static void on_paused(void *owner, struct message *reply, const struct error *failure)
{
    AUTO_FREE struct pausing *pausing = owner;
    struct session *session = pausing->session;
    const char *name = session->record.name;
    size_t escaped = failure ? 0 : BODY(reply, keeper_pause_reply)->escaped;
    struct error err = {0};
    if (failure)
        error_format_set(&err, "pausing %s: %s", name, failure->message);
    else if (escaped && session_is_isolated(session))
        error_format_set(&err, "%s starts processes faster than they can be stopped", name);
    else if (escaped)
        session_tell(session, "%zu threads of %s, such as those under sudo, could not be stopped", escaped,
                     name);
    pausing->done(session, pausing->owner, *err.message ? &err : NULL);
}

void container_pause(struct session *session, container_paused *done, void *owner)
{
    struct pausing *pausing = NEW(struct pausing);
    *pausing = (struct pausing){session, done, owner};
    session->container->pauses++;
    sandbox_pause(session->container->sandbox, on_paused, pausing);
}

static void on_resumed(void *session, UNUSED struct message *reply, const struct error *failure)
{
    if (failure)
        session_fail(session, failure);
}

void container_resume(struct session *session)
{
    struct container *container = session->container;
    if (--container->pauses == 0 && container->sandbox)
        sandbox_resume(container->sandbox, on_resumed, session);
}

bool container_is_paused(const struct session *session)
{
    return session->container->pauses > 0;
}
