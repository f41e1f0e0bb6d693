/* Finds the agent's profile and provider, and applies the profile's hosts, variables and system files. */
#include "agent.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../container/container.h"
#include "../services/services.h"
#include "open_gates.h"
#include "secret_source.h"
#include "state.h"
#include "weir/config/ini.h"
#include "weir/proto/service.h"
#include "weir/work/workspaces.h"

enum { HTTPS_PORT = 443 };

const struct profile *agent_profile(const struct session *session)
{
    return session->agent && session->agent->errand == ERRAND_WORK ? &session->agent->profile : NULL;
}

const struct setup *agent_setup(const struct session *session)
{
    return &session->agent->setup;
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

/* The user's profile comes along, since this machine's may differ or be missing. */
static int take_lent_profile(struct session *session, struct error *err)
{
    const struct hosting *hosting = session->hosting;
    AUTO_FREE char *path = path_join(session->record.dir, "profile.ini");
    AUTO_FREE struct agent *agent = NEW(struct agent);
    if (!hosting->profile || !hosting->profile_text)
        return 0;
    if (file_replace(AT_FDCWD, path, bytes_of(hosting->profile_text), 0600, DURABLE_ACROSS_KILL, err) < 0 ||
        profile_load_file(hosting->profile, path, &agent->profile, err) < 0)
        return error_wrap(err, "weir " WEIR_VERSION " cannot read the profile of %s, so upgrade it there",
                          hosting->profile);
    session->agent = TAKE(agent);
    return 0;
}

int agent_lend_profile(const struct session *session, struct hosting *out, struct error *err)
{
    const struct profile *profile = agent_profile(session);
    struct buffer text = {0};
    if (!profile)
        return 0;
    int result = file_read(AT_FDCWD, profile->file, INI_MAX_BYTES, &text, err);
    out->profile = str_copy(profile->name);
    out->profile_text = buffer_take(&text);
    return result;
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
    agent->errand = named && str_ends_with(name, LOGIN_AGENT_SUFFIX)      ? ERRAND_LOGIN
                    : session->record.options.build.kind == BUILD_RENEWAL ? ERRAND_RENEWAL
                                                                          : ERRAND_WORK;
    /* An adapter such as codex-acp has its agent's profile. */
    if (agent->errand || (!named && str_ends_with(name, "-acp")))
        *strchrnul(name, agent->errand ? '+' : '-') = '\0';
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
    const struct setup *setup = &session->agent->setup;
    const struct strings *hosts = session->agent->errand ? &profile->login.hosts
                                  : setup->uses_login && login_is_inside(profile) && !setup->gate_count
                                      ? &profile->login.gate_hosts
                                      : &(struct strings){0};
    for (size_t i = 0; i < hosts->count; i++) {
        struct rule rule = {.verdict = VERDICT_ALLOW, .origin = ORIGIN_PROFILE, .via = profile->name};
        if (pattern_parse(hosts->items[i], VERDICT_ALLOW, &rule.pattern, err) < 0)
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
    template_list(folder, &files);
    for (size_t i = 0; i < files.count; i++) {
        AUTO_FREE char *target = path_join("/etc", files.items[i]);
        if (path_exists(AT_FDCWD, target))
            continue; /* the administrator's */
        AUTO_FREE char *text = template_load(profile, target + 1, values, err);
        if (!text)
            return -1;
        if (str_ends_with(target, ".toml") && !session_is_deputy(session))
            add_mcp_sections(session, &text);
        container_file(session, target, bytes_of(text));
    }
    return 0;
}

/* `weir login` collects the credential from the session's login/ folder. */
static int prepare_login(struct session *session, struct error *err)
{
    struct agent *agent = session->agent;
    if (agent->errand == ERRAND_LOGIN && !agent->profile.login.command.count)
        return error_set(err, "%s has no [login] command", agent->profile.file);
    AUTO_FREE char *source = agent->errand == ERRAND_RENEWAL ? login_renewal_folder(agent->profile.name)
                                                             : path_join(session->record.dir, "login");
    AUTO_FREE char *folder = path_parent(agent->profile.login.file);
    if (agent_mount_folder(session, source, folder, err) < 0)
        return -1;
    /* An agent may not start without them. */
    for (size_t i = 0; i < agent->profile.conversations.count; i++) {
        AUTO_FREE char *empty =
            conversations_folder(session->record.dir, &agent->profile, agent->profile.conversations.items[i]);
        if (agent_mount_folder(session, empty, agent->profile.conversations.items[i], err) < 0)
            return -1;
    }
    if (agent->errand == ERRAND_RENEWAL)
        return 0;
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

static int choose_provider(struct session *session, struct error *err)
{
    struct setup *setup = &session->agent->setup;
    AUTO_WORKSPACES struct workspaces workspaces;
    AUTO_STRINGS struct strings checkouts = {0}, words = {0};
    AUTO_FREE char *home = str_copy(session->far_home) ?: sandbox_home();
    workspaces_of(&session->record, &workspaces);
    for (size_t i = 0; i < workspaces.count && !workspaces.places[i].memory; i++)
        strings_add(&checkouts, workspaces.places[i].checkout);
    profile_command_words(&session->command, &words);
    secret_forbid_core_dumps();
    setup_begin(setup, &session->agent->profile, session->config, &session->record.options, home, &checkouts);
    setup->session_id = session->record.id;
    if (setup_choose_provider(setup, &words, err) < 0 || conversations_check_provider(session, err) < 0)
        return -1;
    if (setup->notice && session_is_deputy(session) && !setup->report.providers.count)
        session_tell(session, "%s has no credential on %s; " LOGIN_IS_NOT_LENT, setup->profile->name,
                     session->record.options.machine);
    else if (setup->notice)
        session_tell(session, "%s", setup->notice);
    if (session_is_deputy(session)) {
        strings_release(&setup->mcp_gates);
        return setup->uses_login
                   ? error_set(err, "%s would use your login, and " LOGIN_IS_NOT_LENT, setup->profile->name)
                   : 0;
    }
    if (conversations_add_memory(session, err) < 0)
        session_tell(session, "what %s remembers will stay in this session: %s", setup->profile->name,
                     err->message);
    return 0;
}

int agent_choose(struct session *session, struct error *err)
{
    if ((session->hosting ? take_lent_profile : choose_profile)(session, err) < 0)
        return -1;
    const struct profile *profile = agent_profile(session);
    if (profile && session->on_terminal && !session->resumed && !session->hosting)
        remember(session, profile);
    if (profile && session_is_isolated(session) && !session->hosting && choose_provider(session, err) < 0)
        return -1;
    if (gives_task(session))
        profile_add_task(profile, session->record.options.task, &session->command);
    return 0;
}

void agent_work_rules(const struct session *session, struct work_rules *out)
{
    AUTO_STRINGS struct strings gates = {0};
    if (!session_is_isolated(session) || session_is_hosted(session))
        return;
    strings_add_all(&gates, session->record.options.gates.items);
    strings_add_all(&gates, session->config->session.gates.items);
    services_mcp_names(session, &gates);
    gate_secrets_at_hand(session->config, &gates, &out->secrets);
    const struct setup *setup = agent_profile(session) ? agent_setup(session) : NULL;
    for (size_t i = 0; setup && i < setup->gate_count; i++) {
        char *secret = secret_at_hand(gate_spec_source(&setup->gates[i]));
        if (secret)
            strings_take(&out->secrets, secret);
    }
    if (setup && !strings_contain(&session->config->session.forbid, "copy"))
        strings_copy(&out->local, &setup->profile->local);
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

    AUTO_FREE char *home = str_copy(session->far_home) ?: sandbox_home();
    AUTO_DOC struct doc *values = setup_values(home, record_inside(&session->record));
    const struct profile *profile = &session->agent->profile;
    set_variables(session, &profile->variables, values);
    if (session->agent->errand || session->agent->setup.uses_login)
        set_variables(session, &profile->login.variables, values);
    if (profile->nested_namespaces && !session->config->forbids_nested)
        container_plan(session)->nested_namespaces = true;
    if (add_rules(session, err) < 0 || (!session->hosting && add_system_files(session, values, err) < 0))
        return -1;
    if (session_is_deputy(session))
        return 0;
    return session->agent->errand ? prepare_login(session, err) : conversations_prepare(session, err);
}

int agent_furnish(struct session *session, struct error *err)
{
    return agent_profile(session) && !session->hosting ? home_furnish(session, err) : 0;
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
    if (session->agent->token)
        secret_source_free(session->agent->token);
    setup_release(&session->agent->setup);
    profile_release(&session->agent->profile);
    free(TAKE(session->agent));
}
