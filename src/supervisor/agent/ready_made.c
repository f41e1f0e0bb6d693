/* Gates that need no configuration: git, npm, the forges and AWS. Each reads its secret at the start, so that
 * a missing login is said then. */
#include <stdlib.h>
#include <string.h>

#include "../container/container.h"
#include "../services/services.h"
#include "../work/work.h"
#include "open_gates.h"
#include "secret_source.h"

#define NPM_SETTINGS "/run/weir-npmrc"

/* Git */

static void configure_git(struct session *session, const struct strings *pairs)
{
    AUTO_FREE char *count = str_format("%zu", pairs->count / 2);
    container_setenv(session, "GIT_CONFIG_COUNT", count);
    for (size_t i = 0; i < pairs->count; i++) {
        AUTO_FREE char *name = str_format("GIT_CONFIG_%s_%zu", i % 2 ? "VALUE" : "KEY", i / 2);
        container_setenv(session, name, pairs->items[i]);
    }
}

static void add_rewrite(struct strings *pairs, const char *from, const char *to)
{
    if (!from)
        return;
    strings_addf(pairs, "url.%s.insteadOf", to);
    strings_add(pairs, from);
}

/* The credential is offered to the whole host, which a redirect and LFS need. The gateway decides where it
 * goes. */
static void lead_git_to_https(struct session *session, const struct remote *remote, bool has_credential)
{
    AUTO_STRINGS struct strings pairs = {0};
    AUTO_FREE char *placeholder = gate_placeholder(session->record.id, GATE_GIT, NULL);
    add_rewrite(&pairs, remote->short_form, remote->url);
    if (remote->over_ssh)
        add_rewrite(&pairs, remote->written, remote->url);
    if (has_credential) {
        strings_addf(&pairs, "credential.%.*s.helper", (int)(strlen(remote->url) - strlen(remote->path)),
                     remote->url);
        strings_addf(&pairs, "!echo username=weir; echo password=%s; :", placeholder);
    }
    configure_git(session, &pairs);
}

static void lead_git_to_ssh(struct session *session, const struct remote *remote)
{
    AUTO_STRINGS struct strings pairs = {0}, words = {0};
    STRINGS_ADD(&words, SANDBOX_SSH, remote->ssh_destination, remote->ssh_path);
    STRINGS_ADD(&pairs, "ssh.variant", "ssh", "core.sshCommand");
    strings_take(&pairs, strings_quoted(&words));
    add_rewrite(&pairs, remote->short_form, remote->written);
    configure_git(session, &pairs);
    services_add_ssh(session, remote);
}

/* A flush tells the server that nothing is wanted. */
static bool ssh_works(struct session *session, const struct remote *remote)
{
    AUTO_STRINGS struct strings command = {0};
    AUTO_SECRET struct secret ignored = {0};
    remote_ssh_command(session->record.project.root, remote, "git-upload-pack", &command);
    AUTO_FREE char *line = strings_quoted(&command),
                   *source = str_format("command:printf 0000 | %s >/dev/null && echo yes", line);
    struct error err;
    const struct query query = {{remote->target.host, remote->ssh_port ?: SSH_PORT}};
    if (decider_decide(session->decider, &query).verdict != VERDICT_DENY &&
        secret_await(session, source, "waiting for ssh", &ignored, &err) == 0)
        return true;
    session_tell(session, "ssh does not reach %s unattended, or may not, so the git gate uses HTTPS",
                 remote->written);
    return false;
}

int gate_open_git(struct session *session, struct error *err)
{
    AUTO_REMOTE struct remote remote = {0};
    /* The session's branch is known only once its worktree is. */
    if (remote_of_project(session->record.project.root, &remote, err) < 0 || work_await(session, err) < 0)
        return -1;
    AUTO(secret_wipe) char *source = str_format("git:%s", remote.over_ssh ? remote.url : remote.written);
    AUTO_SECRET struct secret secret = {0};
    AUTO_GATE_SPEC struct gate_spec spec = {str_copy(GATE_GIT), .form = SECRET_BASIC_PAIR};
    if (secret_await(session, source, "waiting for git's credential helper", &secret, err) == 0) {
        strings_add(&spec.sources, source);
    } else if (remote.over_ssh && !session_is_deputy(session) && ssh_works(session, &remote)) {
        lead_git_to_ssh(session, &remote);
        return gate_open(session, &spec, NULL, NULL, err);
    } else {
        session_tell(session, "the git gate has no credential for %s: %s", remote.url, err->message);
    }
    char host[PATTERN_TEXT_SIZE];
    strings_add(&spec.hosts, target_format(&remote.target, host));
    lead_git_to_https(session, &remote, secret.value);
    return gate_open(session, &spec, secret.value, remote.path, err);
}

/* npm */

static int open_registry(struct session *session, const struct npm_login *login, const char *name,
                         struct error *err)
{
    const char *place = login->prefix + strlen("//"), *path = strchrnul(place, '/');
    int path_length = (int)strlen(path) - str_ends_with(path, "/");
    AUTO_FREE char *authority = str_copy_n(place, (size_t)(path - place));
    AUTO_GATE_SPEC struct gate_spec spec = {str_copy(name)};
    AUTO_SECRET struct secret secret = {0};
    struct target target;
    strings_addf(&spec.hosts, "%s%s", authority, strchr(authority, ':') ? "" : ":443");
    strings_addf(&spec.sources, "npm:%s", login->prefix);
    strings_addf(&spec.allow, "GET %.*s/**", path_length, path);
    strings_addf(&spec.allow, "HEAD %.*s/**", path_length, path);
    strings_addf(&spec.allow, "POST %.*s/-/npm/v1/security/**", path_length, path);
    if (login->variable)
        strings_add(&spec.variables, login->variable);
    if (target_parse(spec.hosts.items[0], &target, err) < 0 ||
        secret_read(spec.sources.items[0], NULL, NULL, &secret, err) < 0)
        return error_wrap(err, "the login for %s in ~/.npmrc", login->prefix);
    return gate_open(session, &spec, secret.value, NULL, err);
}

/* Each login is a gate: npm, npm-2 and so on. */
int gate_open_npm(struct session *session, struct error *err)
{
    AUTO(npm_logins_release) struct npm_logins logins = {0};
    if (npm_logins_read(&logins, err) < 0)
        return -1;
    for (size_t i = 0; i < logins.count; i++) {
        AUTO_FREE char *name = i ? str_format(GATE_NPM "-%zu", i + 1) : str_copy(GATE_NPM),
                       *placeholder = gate_placeholder(session->record.id, name, NULL);
        if (open_registry(session, &logins.items[i], name, err) < 0)
            return -1;
        strings_addf(&logins.registries, "%s:%s=%s", logins.items[i].prefix, logins.items[i].key,
                     placeholder);
    }
    strings_add(&logins.registries, "");
    AUTO_FREE char *text = strings_join(&logins.registries, "\n");
    container_file(session, NPM_SETTINGS, bytes_of(text));
    container_setenv(session, "NPM_CONFIG_GLOBALCONFIG", NPM_SETTINGS);
    return 0;
}

/* Services */

static int read_login(struct session *session, const struct gate_spec *spec, struct secret *out,
                      struct error *err)
{
    AUTO_FREE char *progress = str_format("waiting for the login of gate %s", spec->name);
    const char *source = gate_spec_source(spec);
    if (source && secret_await(session, source, progress, out, err) == 0)
        return 0;
    return error_set(err, "you are not logged in; %s", spec->remedy ?: "log in outside");
}

static int open_aws(struct session *session, const struct gate_spec *spec, struct error *err)
{
    AUTO_SECRET struct secret secret = {0};
    if (read_login(session, spec, &secret, err) < 0)
        return -1;
    container_setenv(session, "AWS_REGION", secret.user);
    container_setenv(session, "AWS_DEFAULT_REGION", secret.user);
    container_setenv(session, "AWS_SESSION_TOKEN", NULL);
    container_setenv(session, "AWS_EC2_METADATA_DISABLED", "true");
    /* Credentials that expire are read again at their first use, which learns when. */
    return gate_open(session, spec, secret.expires ? NULL : secret.value, NULL, err);
}

int gate_open_service(struct session *session, const struct gate_spec *usual, struct error *err)
{
    if (usual->form == SECRET_SIGNS_AWS)
        return open_aws(session, usual, err);
    AUTO_REMOTE struct remote remote = {0};
    AUTO_GATE_SPEC struct gate_spec spec = {0};
    AUTO_SECRET struct secret secret = {0};
    const struct remote *known =
        remote_of_project(session->record.project.root, &remote, err) == 0 ? &remote : NULL;
    if (gate_spec_of_forge(usual->name, known, true, &spec, err) <= 0 ||
        read_login(session, &spec, &secret, err) < 0) {
        gate_spec_release(&spec);
        if (gate_spec_of_forge(usual->name, known, false, &spec, err) < 0 ||
            read_login(session, &spec, &secret, err) < 0)
            return -1;
    }
    if (!spec.repository)
        session_tell(session,
                     "the project's remote is not on the host of gate %s, so each query is a question",
                     spec.name);
    return gate_open(session, &spec, secret.value, NULL, err);
}
