/* Which session this supervisor runs, and how: its record, mode, runtime and command. */
#include "deputy/deputy.h"
#include "life.h"
#include "system/system.h"
#include "weir/agent.h"
#include "weir/work/workspaces.h"
#include "work/work.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int load_config(struct session *session, struct error *err)
{
    session->config = config_load(session->record.project.root, err);
    if (!session->config)
        return -1;
    for (size_t i = 0; i < session->config->notices.count; i++)
        session_tell(session, "%s", session->config->notices.items[i]);
    return 0;
}

/* The mode that the flag asks for, or else the project's. */
static int wanted_mode(const struct session *session, enum mode *out, struct error *err)
{
    if (session_is_deputy(session) && !str_equal(session->record.options.mode, mode_name(MODE_TRUSTED))) {
        *out = MODE_SANDBOXED;
        return 0;
    }
    if (session->record.options.mode)
        return mode_parse(session->record.options.mode, out, err);
    AUTO(project_mode_clear) struct project_mode current = {0};
    if (project_mode_load(session->config, &current, err) < 0)
        return -1;
    *out = current.mode;
    return 0;
}

static int refuse_in_trusted_mode(const struct run_options *options, struct error *err)
{
    const struct {
        const char *flag;
        bool given;
    } restrictions[] = {
        {"--deny", options->deny.count > 0},
        {"--gate", options->gates.count > 0},
        {"--base", options->base && !options->worktree},
        {"--image", options->image != NULL},
        {"--runtime", options->runtime != NULL},
        {"--sudo", options->powers.sudo},
        {"--docker", options->powers.docker},
        {"--on", options->machine != NULL},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(restrictions); i++)
        if (restrictions[i].given)
            return error_set(err,
                             "%s needs the sandbox, and this session would be trusted; add --mode sandboxed",
                             restrictions[i].flag);
    return 0;
}

/* A session that has run sandboxed keeps its image, and never gets a weaker runtime than it had. */
static int choose_container(struct session *session, bool was_sandboxed, struct error *err)
{
    struct record *record = &session->record;
    if (config_check_mode(session->config, record->mode, err) < 0)
        return -1;
    if (record->mode == MODE_TRUSTED)
        return refuse_in_trusted_mode(&record->options, err);

    if (!was_sandboxed ||
        runtime_of(record->runtime)->strength < runtime_of(session->config->session.runtime)->strength)
        record->runtime = session->config->session.runtime;
    if (record->options.runtime && runtime_kind_parse(record->options.runtime, &record->runtime, err) < 0)
        return -1;
    if (!was_sandboxed)
        str_replace(&record->image, record->options.image || session_is_builder(session)
                                        ? record->options.image
                                        : session->config->session.image);
    if (session_is_deputy(session))
        return deputy_check_options(session, err);
    record->emulated = config_emulates(session->config, record->runtime);
    return config_check_runtime(session->config, record->runtime, err);
}

/* The project's own command serves if it starts that agent, since it may have flags. */
static int choose_agent(struct session *session, struct error *err)
{
    struct record *record = &session->record;
    const char *line = session->config->session.command,
               *agent = record->options.agent ?: session->config->session.agent;
    AUTO_STRINGS struct strings last_command = {0}, words = {0};
    AUTO_FREE char *last = NULL;
    AUTO_PROFILE struct profile profile = {0};
    if (line)
        strings_from_command_line(&record->command, line);
    profile_command_words(&record->command, &words);
    const char *program = words.count ? path_base(words.items[0]) : NULL;
    if (!agent && program && profile_load(program, &profile, err) == 0)
        agent = program;
    if (!agent)
        last_agent_load(record->project.state, &last, &last_command);
    if (!(agent = agent ?: last))
        return error_set(
            err,
            "no agent has been used yet; name one, as in `weir new --agent claude`, or set [session] agent");
    if (!profile.name && profile_load(agent, &profile, err) < 0)
        return -1;
    if (last_command.count) {
        strings_copy(&record->command, &last_command);
    } else if (!str_equal(agent, program)) {
        strings_release(&record->command);
        strings_add(&record->command, agent);
    }
    return 0;
}

/* "Fix the login page, please" gives "fix-login-page". NULL if it has no word in ASCII. */
static char *name_for_task(const char *task)
{
    enum { WORDS = 3, WORD_BYTES = 12 };
    AUTO_STRINGS struct strings fillers = {0}, words = {0};
    strings_split(&fillers, "a an the to of in on for and or is it this that please can you we i", " ");
    for (const char *at = task; words.count < WORDS && *(at += strcspn(at, ALPHANUMERIC));) {
        size_t length = strspn(at, ALPHANUMERIC);
        AUTO_FREE char *word = str_copy_n(at, length < WORD_BYTES ? length : WORD_BYTES);
        bool whole = (at == task || isascii(at[-1])) && isascii(at[length]);
        str_lower(word);
        if (whole && !strings_contain(&fillers, word))
            strings_add(&words, word);
        at += length;
    }
    return words.count ? strings_join(&words, "-") : NULL;
}

static int choose_acp_command(struct session *session, struct error *err)
{
    struct record *record = &session->record;
    AUTO_PROFILE struct profile profile = {0};
    AUTO_STRINGS struct strings last_command = {0};
    AUTO_FREE char *last = NULL;
    last_agent_load(record->project.state, &last, &last_command);
    const char *agent = record->options.agent ?: session->config->session.agent ?: last;
    if (!agent)
        return error_set(
            err, "name an agent, as in `weir acp --agent gemini`, or a command that speaks the protocol");
    if (profile_load(agent, &profile, err) < 0)
        return -1;
    if (!profile.acp.count)
        return error_set(err, "%s has no [agent] acp; name a command that speaks the protocol", profile.file);
    strings_copy(&record->command, &profile.acp);
    str_replace(&record->options.agent, profile.name);
    return 0;
}

static int choose_command(struct session *session, struct error *err)
{
    struct record *record = &session->record;
    strings_add_all(&record->command, record->options.command.items);
    if (record->options.task && strlen(record->options.task) > TASK_MAX_BYTES)
        return error_set(err, "a task may have %s at most; put it in a file, and name that",
                         size_label(TASK_MAX_BYTES).text);
    if (record->options.acp && !record->command.count)
        return choose_acp_command(session, err);
    if (record->options.task && !record->command.count)
        return choose_agent(session, err);
    if (record->command.count == 0 && session->config->session.command)
        strings_from_command_line(&record->command, session->config->session.command);
    /* An image need not have the user's shell. */
    const char *shell = record->image || session_is_deputy(session) ? NULL : getenv("SHELL");
    if (record->command.count == 0)
        strings_add(&record->command, shell && *shell ? shell : "/bin/sh");
    return 0;
}

static int check_forbidden(const struct session *session, struct error *err)
{
    const struct run_options *options = &session->record.options;
    const struct config *config = session->config;
    AUTO_FREE char *repository = path_join(session->record.project.root, ".git");
    const struct {
        const char *name;
        bool used;
    } uses[] = {
        {"with", options->with.count || config->files.with.count || session->record.workspaces.count},
        {"read", options->read.count || config->files.read.count},
        {"env", options->env.count || config->session.env.count},
        {"copy", options->copy.count || config->files.copy.count || config->files.worktreeinclude.count ||
                     config->files.caches.count},
        {"folder", !path_exists(AT_FDCWD, repository)},
        {"worktree", options->worktree},
        {"sudo", options->powers.sudo || config->session.sudo},
        {"docker", options->powers.docker || config->session.docker},
        {"device", options->devices.count || config->session.devices.count},
        {"kernel", config->microvm.kernel && session->record.runtime == RUNTIME_MICROVM},
        {"machine", options->machine || session->hosting},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(uses); i++)
        if ((uses[i].used || (session->hosting && strings_contain(&session->hosting->uses, uses[i].name))) &&
            strings_contain(&config->session.forbid, uses[i].name))
            return error_set(
                err, "[session] forbid rules out '%s', as a flag and as a key; `weir config` shows where",
                uses[i].name);
    return 0;
}

/* `roots` are those of the workspaces so far. */
static int add_workspace(struct record *record, const char *path, struct strings *roots, struct error *err)
{
    AUTO_FREE char *real = realpath(path, NULL);
    AUTO_PROJECT struct project around = {0}, project = {0};
    if (!real)
        return error_errno(err, "cannot find it");
    if (strings_contain(roots, real))
        return 0;
    for (size_t i = 0; i < roots->count; i++)
        if (path_below(real, roots->items[i]) || path_below(roots->items[i], real))
            return error_set(err, "it overlaps %s, which the session has already", roots->items[i]);
    if (project_find(real, &around, err) == 0 && !str_equal(around.root, real))
        return error_set(err, "it is a part of %s; name that", around.root);
    if (roots->count == WORKSPACES_MAX - 1)
        return error_set(err, "a session can have at most %d workspaces", WORKSPACES_MAX - 1);
    if (project_find_or_adopt(real, &project, err) < 0 || project_create(&project, err) < 0)
        return -1;
    strings_add(roots, real);
    strings_add(&record->workspaces, project.state);
    return 0;
}

static int choose_workspaces(struct session *session, struct error *err)
{
    AUTO_STRINGS struct strings paths = {0}, roots = {0};
    strings_add(&roots, session->record.project.root);
    strings_add_all(&paths, session->config->files.with.items);
    strings_add_all(&paths, session->record.options.with.items);
    for (size_t i = 0; i < paths.count && !session_is_builder(session) && !session_is_deputy(session); i++)
        if (add_workspace(&session->record, paths.items[i], &roots, err) < 0)
            return error_wrap(err, "with %s", paths.items[i]);
    return 0;
}

static int choose_runtime(struct session *session, struct error *err)
{
    session->runtime = runtime_of(record_runtime(&session->record));
    return session_is_deputy(session) ? 0 : system_choose_powers(session, err);
}

static void mark_running(struct record *record)
{
    free(record->socket_dir);
    record->socket_dir = path_runtime();
    record->pid = getpid();
    record->started = clock_unix_ms();
    record->ended = 0;
    record->interrupted = false;
    record->exit = EXIT_UNKNOWN;
}

static int take_over(struct session *session, const struct fork_order *fork, struct error *err)
{
    AUTO_FD int folder = dir_open(AT_FDCWD, fork->folder, err);
    AUTO_STRINGS struct strings names = {0};
    if (!session->hosting)
        COPY(fork_order, fork, &session->fork);
    session->fork.resumes = fork->resumes;
    if (folder < 0 || dir_list(folder, ".", &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(session->record.dir, names.items[i]);
        if (renameat(folder, names.items[i], AT_FDCWD, path) < 0)
            return error_errno(err, "cannot take %s over", names.items[i]);
    }
    return 0;
}

/* The other machine's names are unique, but a session that it has given up may still hold one here. */
static char *hosted_name(const struct record *record, const char *name)
{
    AUTO_RECORD struct record holder = {0};
    bool taken = record_find(&record->project, name, &holder, &(struct error){0}) == 0 && !holder.retired &&
                 !str_equal(holder.id, record->id);
    return taken ? str_format("%.*s-%s", SESSION_NAME_MAX_BYTES - SESSION_ID_LENGTH - 1, name, record->id)
                 : str_copy(name);
}

static int find_directory(struct session *session, const char *directory, struct error *err)
{
    struct record *record = &session->record;
    const struct hosting *hosting = session->hosting;
    const char *below = hosting ? path_below(hosting->directory, hosting->project) : NULL;
    if (hosting) {
        str_replace(&record->inside, hosting->project);
        record->directory =
            below && *below ? path_join(record->project.root, below) : str_copy(record->project.root);
        return 0;
    }
    record->directory = realpath(directory ?: ".", NULL);
    return record->directory ? 0 : error_errno(err, "cannot find the current folder");
}

static int create_hosted(struct session *session, const char *name, struct error *err)
{
    struct record *record = &session->record;
    if (session_check_name(session->hosting->id, err) < 0)
        return -1;
    record->id = str_copy(session->hosting->id);
    AUTO_FREE char *own_name = hosted_name(record, name ?: record->id),
                   *taken = str_format("%s/" PROJECT_ARRIVALS_FOLDER "/" ARRIVALS_TAKEN_FOLDER,
                                       record->project.state, record->id);
    session->lock = record_create(record, own_name, NULL, err);
    return session->lock >= 0 && path_exists(AT_FDCWD, taken)
               ? take_over(session,
                           &(struct fork_order){.folder = taken, .resumes = session->hosting->resumes}, err)
               : session->lock;
}

static int create(struct session *session, const struct start_request *request, struct error *err)
{
    struct record *record = &session->record;
    const char *directory = request->directory;
    if (!request->options)
        return error_set(err, "the request to start names neither options nor a session");
    COPY(run_options, request->options, &record->options);
    record->status = doc_object();
    record->set_up = session_is_builder(session);
    if ((record->options.folder ? project_find_or_adopt : project_find)(directory, &record->project, err) < 0)
        return -1;
    if (find_directory(session, directory, err) < 0 || load_config(session, err) < 0 ||
        wanted_mode(session, &record->mode, err) < 0 || choose_container(session, false, err) < 0 ||
        check_forbidden(session, err) < 0 || choose_runtime(session, err) < 0 ||
        choose_workspaces(session, err) < 0 || choose_command(session, err) < 0)
        return -1;
    mark_running(record);
    if (session->hosting)
        return create_hosted(session, request->name, err);
    AUTO_FREE char *stem = request->fork          ? str_copy(request->fork->stem)
                           : record->options.task ? name_for_task(record->options.task)
                                                  : NULL;
    session->lock = record_create(record, request->name, stem ?: path_base(record->command.items[0]), err);
    return session->lock >= 0 && request->fork ? take_over(session, request->fork, err) : session->lock;
}

/* Read again under the lock, since it may have changed until then. */
static int lock_and_load(const char *root, const char *id, struct record *out, struct error *err)
{
    AUTO_PROJECT struct project project = {0};
    project_at(root, &project);
    AUTO_RECORD struct record unlocked = {0};
    if (record_load(&project, id, &unlocked, err) < 0)
        return -1;
    AUTO_FD int lock = record_lock(&unlocked, err);
    if (lock < 0 || record_load(&project, id, out, err) < 0)
        return -1;
    if (!path_is_dir(AT_FDCWD, root))
        return error_set(err, "its project, %s, is no longer there; move it back to resume %s", root,
                         out->name);
    return fd_take(&lock);
}

/* Takes over `lock`. A failure here leaves the session as it is, since it goes on where it runs. */
static int rejoin(struct session *session, int lock, struct error *err)
{
    struct record *record = &session->record;
    AUTO_FD int held = lock;
    int64_t started = record->started;
    if (!record_is_away(record))
        return error_set(err, "%s has stopped", record->name);
    if (load_config(session, err) < 0)
        return -1;
    session->runtime = runtime_of(record->runtime);
    session->resumed = session->keeps_work = true;
    mark_running(record);
    record->started = started;
    return record_save(record, err) < 0 ? -1 : (session->lock = fd_take(&held));
}

/* A resumed session can go from trusted to sandboxed, never the other way. */
static int resume(struct session *session, const struct start_request *request, struct error *err)
{
    struct record *record = &session->record;
    AUTO_FD int lock = lock_and_load(request->project ?: "/", request->resume, record, err);
    if (lock < 0)
        return -1;
    if (session_is_builder(session))
        return error_set(err, "%s was weir's own, to build something, and cannot be resumed", record->name);
    if (session_is_hosted(session) != (session->hosting != NULL))
        return error_set(err, "%s belongs to another machine; resume it from there", record->name);
    if (request->rejoins)
        return rejoin(session, fd_take(&lock), err);
    if (session->hosting) {
        free(TAKE(record->directory));
        find_directory(session, NULL, err);
    }
    if (session->hosting && record->retired) {
        AUTO_FREE char *name = TAKE(record->name);
        record->name = hosted_name(record, name);
    }
    record->options.powers.sudo |= request->powers.sudo;
    record->options.powers.docker |= request->powers.docker;
    if (load_config(session, err) < 0 || check_forbidden(session, err) < 0)
        return -1;
    bool was_sandboxed = record->mode == MODE_SANDBOXED;
    if (request->sandboxed)
        str_replace(&record->options.mode, mode_name(MODE_SANDBOXED));
    if ((!was_sandboxed && wanted_mode(session, &record->mode, err) < 0) ||
        choose_container(session, was_sandboxed, err) < 0 || choose_runtime(session, err) < 0)
        return -1;
    if (!was_sandboxed && record->mode == MODE_SANDBOXED)
        session_tell(session, "%s ran trusted, and goes on sandboxed", record->name);

    if (!path_below(record->directory, record->project.root))
        str_replace(&record->directory, record->project.root); /* the project has moved */
    session->resumed = true;
    session->keeps_work = !record->retired;
    record->set_up &= !record->retired;
    strings_copy(&session->command, &request->command);
    session->command_given = session->command.count > 0;
    mark_running(record);
    if ((record->retired ? record_restore(record, err) : record_save(record, err)) < 0)
        return -1;
    return session->lock = fd_take(&lock);
}

int identity_establish(struct session *session, const struct start_request *request, struct error *err)
{
    session->hosting = request->hosting;
    if ((request->resume ? resume(session, request, err) : create(session, request, err)) < 0)
        return -1;
    if (session->record.mode == MODE_TRUSTED && !session->record.options.mode)
        session_tell(session, "this project is in trusted mode, so %s has no sandbox", session->record.name);
    if (!session->command_given)
        strings_add_all(&session->command, session->record.command.items);
    return 0;
}

int identity_on_rename(struct session *session, struct request *request, struct error *err)
{
    AUTO_FREE char *old_name = str_copy(session->record.name);
    if (record_rename(&session->record, BODY(request->message, control_rename)->name, err) < 0)
        return -1;
    session_log(session, MESSAGE(event_rename, old_name, session->record.name));
    session_changed(session);
    work_follow_name(session, request->caller);
    return REPLY_LATER;
}
