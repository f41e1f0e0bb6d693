/* Logging an agent in. The client runs the agent's own login in a throwaway project, as a session named
 * LOGIN_SESSION; only the credential that it leaves is kept. */
#include "handlers.h"
#include "weir/agent.h"

static int load_profile(const char *name, struct profile *out, struct error *err)
{
    secret_forbid_core_dumps();
    if (profile_load(name, out, err) < 0)
        return -1;
    if (!out->login.command.count)
        return error_set(err, "%s has no login; give it a key through one of the gates in %s", out->name,
                         out->file);
    return 0;
}

int serve_login(struct service_call *call, struct error *err)
{
    struct scratch *scratch = REPLY(call, service_login);
    AUTO_PROFILE struct profile profile = {0};
    if (load_profile(REQUEST(call, service_login)->text, &profile, err) < 0)
        return -1;
    strings_copy(&scratch->command, &profile.login.command);
    if (scratch_create(profile.name, scratch, err) == 0 && scratch_commit(scratch, err) == 0)
        return 0;
    scratch_remove(call, scratch->root);
    return -1;
}

static int keep_credential(const struct profile *profile, const struct project *project, bool inside,
                           struct error *err)
{
    AUTO_RECORD struct record record = {0};
    if (record_find(project, LOGIN_SESSION, &record, err) < 0)
        return error_set(err, "the login did not start, so nothing has changed");
    AUTO_FD int dir = dir_open(AT_FDCWD, record.dir, err);
    AUTO_FREE char *path = path_join("login", path_base(profile->login.file));
    AUTO_FD int file = dir < 0 ? -1 : file_open_beneath(dir, path, O_RDONLY, 0);
    if (file < 0)
        return error_set(err, "%s stored no credential, so nothing has changed; try again", profile->name);
    AUTO_BUFFER struct buffer content = {0};
    if (fd_read_all(file, LOGIN_MAX_BYTES, &content, err) < 0)
        return error_wrap(err, "reading %s's credential", profile->name);
    return login_save(profile, buffer_bytes(&content), inside, err);
}

int serve_keep_login(struct service_call *call, struct error *err)
{
    AUTO_PROFILE struct profile profile = {0};
    const struct login_keeping *request = REQUEST(call, service_keep_login);
    if (load_profile(request->text, &profile, err) < 0 ||
        keep_credential(&profile, call->project, request->inside, err) < 0)
        return -1;
    REPLY(call, service_keep_login)->done =
        str_format("%s is logged in for all new sessions; %s", profile.name,
                   !login_is_inside(&profile) ? "its tokens stay outside them" : "they can read its token");
    return 0;
}

int serve_forget_login(struct service_call *call, struct error *err)
{
    AUTO_PROFILE struct profile profile = {0};
    int removed = load_profile(REQUEST(call, service_forget_login)->text, &profile, err) < 0
                      ? -1
                      : login_forget(profile.name, err);
    if (removed < 0)
        return -1;
    REPLY(call, service_forget_login)->done =
        str_format(removed ? "forgot %s's login" : "%s was not logged in", profile.name);
    return 0;
}

int serve_names(struct service_call *call, struct error *err)
{
    AUTO_CONFIG struct config *config =
        config_load(NULL, err); /* without it, weir's own gates are still known */
    profile_names(&REPLY(call, service_names)->profiles);
    gate_spec_names(config, &REPLY(call, service_names)->gates);
    for (size_t i = 0; config && i < config->machine_count; i++)
        strings_add(&REPLY(call, service_names)->machines, config->machines[i].name);
    return 0;
}
