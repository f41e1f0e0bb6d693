/* Applies the agent's profile: its hosts, variables, home and conversations. */
#include "agent.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../container/container.h"
#include "../services/services.h"
#include "weir/proto/service.h"

enum { HISTORY_TAIL_BYTES = 1 << 20, NOTE_MAX_BYTES = 64 << 10, HTTPS_PORT = 443 };

/* In the session's folder, so that it outlasts the home. */
#define HISTORY_FILE "agent-history"

struct agent {
    struct profile profile;
    bool logging_in;
    struct login_browser *browser;
};

const struct profile *agent_profile(const struct session *session)
{
    return session->agent && !session->agent->logging_in ? &session->agent->profile : NULL;
}

const char *agent_users_variable(const struct session *session, const char *name)
{
    const struct strings *flags = &session->record.options.env;
    const struct strings *wanted =
        strings_variable(flags, name) || strings_contain(flags, name) ? flags : &session->config->session.env;
    return strings_variable(wanted, name) ?: strings_contain(wanted, name) ? getenv(name) : NULL;
}

char *agent_inside(const char *path)
{
    AUTO_FREE char *home = sandbox_home();
    return path_join(home, path);
}

static int choose_profile(struct session *session, struct error *err)
{
    AUTO_STRINGS struct strings words = {0};
    profile_command_words(&session->record.command, &words);
    const char *named = session->record.options.agent;
    if (str_equal(named, PROFILE_NONE) || (!named && !words.count))
        return 0;

    AUTO_FREE char *name = str_copy(named ?: path_base(words.items[0]));
    AUTO_FREE struct agent *agent = NEW(struct agent);
    agent->logging_in = named && str_ends_with(name, LOGIN_AGENT_SUFFIX);
    if (agent->logging_in)
        name[strlen(name) - strlen(LOGIN_AGENT_SUFFIX)] = '\0';
    if (profile_load(name, &agent->profile, err) < 0)
        return !named && err->code == ENOENT ? 0 : error_wrap(err, "choosing the agent");
    session->agent = TAKE(agent);
    return 0;
}

/* A list of requests would limit a host that the user has allowed whole. */
static bool would_narrow(struct session *session, const struct rule *rule)
{
    if (!rule->limited || rule->pattern.kind != PATTERN_NAME)
        return false;
    const struct query query = {.target = {rule->pattern.name, rule->pattern.port ?: HTTPS_PORT}};
    const struct ruling ruling = decider_decide(session->decider, &query);
    return ruling.verdict == VERDICT_ALLOW && ruling.by == RULED_BY_RULE && !ruling.inspect;
}

static int add_rules(struct session *session, struct error *err)
{
    const struct profile *profile = &session->agent->profile;
    for (size_t i = 0; i < policy_count(profile->hosts); i++)
        if (!would_narrow(session, policy_rule(profile->hosts, i)))
            decider_lend_rule(session->decider, policy_rule(profile->hosts, i));
    for (size_t i = 0; session->agent->logging_in && i < profile->login.hosts.count; i++) {
        struct rule rule = {.verdict = VERDICT_ALLOW, .origin = ORIGIN_PROFILE, .via = profile->name};
        if (pattern_parse(profile->login.hosts.items[i], VERDICT_ALLOW, &rule.pattern, err) < 0)
            return -1;
        decider_lend_rule(session->decider, &rule);
    }
    return 0;
}

static void set_variables(struct session *session, const struct strings *variables, const struct doc *values)
{
    for (size_t i = 0; i < variables->count; i++) {
        const char *equals = strchr(variables->items[i], '=');
        AUTO_FREE char *name = str_copy_n(variables->items[i], (size_t)(equals - variables->items[i]));
        AUTO_FREE char *value = template_expand(equals + 1, values, TEMPLATE_PLAIN);
        container_setenv(session, name, agent_users_variable(session, name) ?: value);
    }
}

/* An agent whose settings are TOML gets its MCP gates in the profile's own files. */
static void add_mcp_sections(const struct session *session, char **text)
{
    AUTO_STRINGS struct strings names = {0};
    services_mcp_names(session, &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_DOC struct doc *values = doc_object();
        doc_set_string(values, "name", names.items[i]);
        AUTO_FREE char *before = *text, *section = template_load(&session->agent->profile, "mcp.toml", values,
                                                                 &(struct error){0});
        *text = str_format("%s\n%s", before, section ?: "");
    }
}

static int add_system_files(struct session *session, const struct doc *values, struct error *err)
{
    const struct profile *profile = &session->agent->profile;
    AUTO_FREE char *folder = path_join(profile->folder, "etc");
    AUTO_STRINGS struct strings files = {0};
    agent_list_files(folder, &files);
    for (size_t i = 0; i < files.count; i++) {
        AUTO_FREE char *target = path_join("/etc", files.items[i]);
        if (path_exists(AT_FDCWD, target))
            continue; /* the administrator's */
        AUTO_FREE char *text = template_load(profile, target + 1, values, err);
        if (!text)
            return -1;
        if (str_ends_with(target, ".toml"))
            add_mcp_sections(session, &text);
        container_file(session, target, bytes_of(text));
    }
    return 0;
}

static int furnish_home(struct session *session, const struct doc *values, struct error *err)
{
    AUTO_FREE char *user_home = path_home(), *note_path = data_path("config/agents/note.md");
    AUTO_BUFFER struct buffer note = {0};
    if (file_read(AT_FDCWD, note_path, NOTE_MAX_BYTES, &note, err) < 0 ||
        dir_make(session->dir, "home", 0700, err) < 0)
        return -1;
    AUTO_FD int home = dir_open(session->dir, "home", err);
    if (home < 0)
        return -1;

    AUTO_STRINGS struct strings notices = {0};
    const struct furnishing furnishing = {&session->agent->profile, user_home, home, values,
                                          buffer_text(&note)};
    agent_furnish_home(&furnishing, &notices);
    AUTO_STRINGS struct strings servers = {0};
    services_mcp_names(session, &servers);
    if (servers.count && furnishing.profile->mcp_file && agent_register_mcp(&furnishing, &servers, err) < 0)
        session_tell(session, "%s was not told of its MCP gates: %s", furnishing.profile->name, err->message);
    if (notices.count)
        session_tell(session, "%s%s", notices.items[0], notices.count > 1 ? " (and more)" : "");
    return 0;
}

static int share_folder(struct session *session, const char *source, const char *path, struct error *err)
{
    AUTO_FREE char *target = agent_inside(path);
    if (dir_make(AT_FDCWD, source, 0700, err) < 0)
        return -1;
    container_mount(session, SANDBOX_WRITABLE, source, target);
    return 0;
}

static int share_conversations(struct session *session, struct error *err)
{
    const struct profile *profile = &session->agent->profile;
    for (size_t i = 0; i < profile->conversations.count; i++) {
        /* The sources are kept side by side in one folder, so that none lies in a folder that an agent
         * writes. */
        AUTO_STRINGS struct strings parts = {0};
        strings_split(&parts, profile->conversations.items[i], "/");
        AUTO_FREE char *flat = strings_join(&parts, "-");
        AUTO_FREE char *source =
            str_format("%s/conversations/%s/%s", session->record.project.state, profile->name, flat);
        if (share_folder(session, source, profile->conversations.items[i], err) < 0)
            return -1;
    }
    return 0;
}

static char *last_conversation(int history, const char *key)
{
    AUTO_FREE uint8_t *tail = mem_zeroed(HISTORY_TAIL_BYTES, 1);
    off_t size = lseek(history, 0, SEEK_END);
    ssize_t length =
        pread(history, tail, HISTORY_TAIL_BYTES, size > HISTORY_TAIL_BYTES ? size - HISTORY_TAIL_BYTES : 0);
    return length > 0 ? profile_conversation_id((struct bytes){tail, (size_t)length}, key) : NULL;
}

/* The project's sessions share their conversations, so "the latest" may be another's. Each has a history of
 * its own, which names the right one. */
static int resume_conversation(struct session *session, struct error *err)
{
    const struct profile *profile = &session->agent->profile;
    AUTO_FREE char *id = NULL;
    if (profile->resume.history) {
        AUTO_FREE char *source = path_join(session->record.dir, HISTORY_FILE);
        AUTO_FREE char *target = agent_inside(profile->resume.history);
        AUTO_FD int history = file_open_beneath(session->dir, HISTORY_FILE, O_RDONLY | O_CREAT, 0600);
        if (history < 0)
            return error_errno(err, "opening %s", source);
        container_mount(session, SANDBOX_WRITABLE, source, target);
        id = last_conversation(history, profile->resume.id_key);
    }

    struct strings command = {0};
    if (session->resumed && !session->command_given &&
        profile_resume_command(profile, &session->command, id, &command)) {
        strings_release(&session->command);
        session->command = command;
    }
    return 0;
}

/* `weir login` collects the credential from the session's login/ folder. */
static int prepare_login(struct session *session, struct error *err)
{
    struct agent *agent = session->agent;
    if (!agent->profile.login.command.count)
        return error_set(err, "%s has no [login] command", agent->profile.file);
    AUTO_FREE char *source = path_join(session->record.dir, "login");
    AUTO_FREE char *folder = path_parent(agent->profile.login.file);
    if (share_folder(session, source, folder, err) < 0)
        return -1;
    agent->browser = login_browser_open(session, &agent->profile, err);
    return agent->browser ? 0 : -1;
}

static bool gives_task(const struct session *session)
{
    return session->record.options.task && !session->resumed;
}

/* With a task given apart, the command holds none, and can be remembered whole. */
static void remember(const struct session *session, const struct profile *profile)
{
    const struct record *record = &session->record;
    AUTO_STRINGS struct strings command = {0};
    if (gives_task(session))
        strings_copy(&command, &record->command);
    else
        profile_bare_command(profile, &record->command, &command);
    if (gives_task(session) || (command.count && str_equal(path_base(command.items[0]), profile->name)))
        last_agent_save(record->project.state, profile->name, &command);
}

int agent_choose(struct session *session, struct error *err)
{
    if (choose_profile(session, err) < 0)
        return -1;
    const struct profile *profile = agent_profile(session);
    if (profile && session->on_terminal && !session->resumed)
        remember(session, profile);
    if (gives_task(session))
        profile_add_task(profile, session->record.options.task, &session->command);
    return 0;
}

struct term_program agent_program(const struct session *session)
{
    const struct profile *profile = agent_profile(session);
    struct term_program program = {.has_task = gives_task(session)};
    if (profile)
        program.rules = profile->activity;
    return program;
}

int agent_prepare(struct session *session, struct error *err)
{
    if (!session->agent)
        return 0;

    AUTO_DOC struct doc *values = doc_object();
    AUTO_FREE char *home = sandbox_home();
    doc_set_string(values, "home", home);
    doc_set_string(values, "project", session->record.project.root);
    const struct profile *profile = &session->agent->profile;
    AUTO_FREE char *login = login_path(profile->name);
    set_variables(session, &profile->variables, values);
    if (session->agent->logging_in || path_exists(AT_FDCWD, login))
        set_variables(session, &profile->login.variables, values);
    if (profile->nested_namespaces && !session->config->forbids_nested)
        container_plan(session)->nested_namespaces = true;
    if (add_rules(session, err) < 0 || add_system_files(session, values, err) < 0)
        return -1;
    if (session->agent->logging_in)
        return prepare_login(session, err);
    if (furnish_home(session, values, err) < 0 || share_conversations(session, err) < 0)
        return -1;
    return resume_conversation(session, err);
}

void agent_hear_started(struct session *session)
{
    if (session->agent && session->agent->browser)
        login_browser_start(session->agent->browser);
}

void agent_describe(const struct session *session, struct live_status *status)
{
    if (!session->agent)
        return;
    status->agent.profile = str_copy(session->agent->profile.name);
    if (session->agent->browser && session->phase != PHASE_ENDING)
        status->agent.login_url = str_copy(login_browser_url(session->agent->browser));
}

void agent_release(struct session *session)
{
    if (!session->agent)
        return;
    login_browser_close(session->agent->browser);
    profile_release(&session->agent->profile);
    free(TAKE(session->agent));
}
