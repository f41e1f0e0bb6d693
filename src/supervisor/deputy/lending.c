/* What a deputy gives its machine: the work, the policy, the agent's set-up and the gates. */
#include "state.h"

#include <stdlib.h>

#include "../agent/agent.h"
#include "../command/command.h"
#include "../container/container.h"
#include "../work/work.h"
#include "weir/audit.h"
#include "weir/base/base64.h"

enum { TEND_EVERY_MS = 30 * 1000 };

int deputy_check_options(struct session *session, struct error *err)
{
    const struct run_options *options = &session->record.options;
    const struct config *config = session->config;
    const char *image = session->record.image ?: "";
    const struct {
        const char *flag, *key;
        bool given, configured;
    } staying[] = {
        {"--with", "[files] with", options->with.count, config->files.with.count},
        {"--read", "[files] read", options->read.count, config->files.read.count},
        {"--mcp", "[session] mcp", options->mcp.count, config->session.mcp.count},
        {"--device", "[session] devices", options->devices.count, config->session.devices.count},
        {"an image that is built from the project", NULL,
         str_starts_with(image, "dockerfile:") || str_starts_with(image, "devcontainer:")},
        {NULL, "[files] caches", false, config->files.caches.count},
        {NULL, "[session] hooks", false, config->session.hooks},
    };
    AUTO_STRINGS struct strings left = {0};
    if (!config_machine(config, options->machine, err))
        return -1;
    for (size_t i = 0; i < ARRAY_LENGTH(staying); i++) {
        if (staying[i].given)
            return error_set(err, "%s works only on this machine, so not with --on", staying[i].flag);
        if (staying[i].configured)
            strings_add(&left, staying[i].key);
    }
    AUTO_FREE char *list = strings_join(&left, ", ");
    if (left.count)
        session_tell(session, "on %s it goes without %s", options->machine, list);
    enum runtime_kind required = config_required_runtime(config);
    return session->record.runtime < required ? config_check_runtime(config, session->record.runtime, err)
                                              : 0;
}

int deputy_reach(struct session *session, struct error *err)
{
    const struct greeting *greeting = &session->deputy->greeting;
    AUTO_FREE char *text = str_format("connecting to %s", session->deputy->machine);
    struct audit_public_key key;
    session_progress(session, text);
    if (remote_reconnect(session, err) < 0 || audit_key_from_pem(greeting->key, &key, err) < 0)
        return -1;
    session_progress(session, NULL);
    if (*greeting->home != '/')
        return error_set(err, "%s has no proper home", session->deputy->machine);
    session->far_home = path_tidy(greeting->home);
    return session_log_start(session, audit_key_id(&key).hex, err);
}

static void hosting_release(struct hosting *hosting)
{
    gates_wipe(&hosting->gates);
    RELEASE(hosting, hosting);
}

static int describe_hosting(struct session *session, struct hosting *out, struct error *err)
{
    const struct record *record = &session->record;
    const struct config *config = session->config;
    const struct sandbox_plan *plan = container_plan(session);
    *out = (struct hosting){str_copy(record->id), str_copy(record->project.root), str_copy(record->directory),
                            .resumes = session->fork.resumes};
    strings_copy(&out->variables, &plan->variables);
    if (record->options.env.count || config->session.env.count)
        strings_add(&out->uses, "env");
    if (record->options.copy.count || config->files.copy.count || config->files.worktreeinclude.count)
        strings_add(&out->uses, "copy");
    for (size_t i = 0; i < plan->mount_count; i++) {
        struct buffer text = {0};
        if (plan->mounts[i].source)
            continue;
        base64_encode(buffer_bytes(&plan->mounts[i].content), &text);
        *ARRAY_PUSH(out->files, out->file_count) =
            (struct lent_file){str_copy(plan->mounts[i].target), buffer_take(&text)};
    }
    gates_lend(session, &out->gates);
    session->gates_changed = false;
    return agent_lend_profile(session, out, err);
}

/* The options borrow from the record. What has been done here, such as choosing the agent, is left out. */
static struct run_options far_options(const struct record *record)
{
    const struct run_options *own = &record->options;
    return (struct run_options){record->command,
                                own->allow,
                                own->deny,
                                .host_ports = own->host_ports,
                                own->publish,
                                own->ask,
                                (char *)mode_name(MODE_SANDBOXED),
                                own->runtime,
                                .image = record->image,
                                .powers = own->powers,
                                .task = own->task};
}

static int send_work(struct session *session, struct mirror_state *mirror, struct error *err)
{
    AUTO_FREE char *home = path_join(session->record.dir, "home");
    const struct fork_order *fork = &session->fork;
    const char *source = fork->source_count && !fork->checks ? path_base(fork->sources[0].session_dir) : NULL;
    session->deputy->policy = config_lend(session->config);
    const struct work_dispatch order = {
        .home = agent_profile(session) ? home : NULL, source, session->deputy->policy};
    if (work_await(session, err) < 0 || record_save(&session->record, err) < 0 ||
        work_dispatch(session, order, mirror, err) < 0)
        return -1;
    return tree_remove(AT_FDCWD, home, err);
}

static void mirror_state_release(struct mirror_state *mirror)
{
    RELEASE(mirror_state, mirror);
}

static void on_tending_due(UNUSED evutil_socket_t fd, UNUSED short what, void *owner)
{
    struct session *session = owner;
    if (gates_tend(session))
        timer_start(session->deputy->tending, TEND_EVERY_MS);
}

static int send_start(struct session *session, const struct start_request *wish, struct error *err)
{
    AUTO(mirror_state_release) struct mirror_state mirror = {0};
    AUTO(hosting_release) struct hosting hosting = {0};
    const struct record *record = &session->record;
    gates_tend(session);
    if (send_work(session, &mirror, err) < 0 || far_log_begin(session, !mirror.has_record, err) < 0)
        return -1;
    while (gates_are_reading(session) && !session->over)
        event_base_loop(session->loop, EVLOOP_ONCE);
    if (session->over || describe_hosting(session, &hosting, err) < 0)
        return -1;
    struct run_options options = far_options(record);
    options.task = session->resumed ? NULL : options.task;
    if (!mirror.has_record && session->command_given)
        options.command = session->command;
    const struct start_request request = {mirror.has_record ? NULL : &options,
                                          record->name,
                                          mirror.root,
                                          mirror.root,
                                          mirror.has_record ? record->id : NULL,
                                          wish->command,
                                          .extent = session->extent,
                                          record->options.powers,
                                          .hosting = &hosting};
    return remote_start(session, &request, session->on_terminal ? NULL : command_streams(session), err);
}

int deputy_launch(struct session *session, const struct start_request *request, struct error *err)
{
    struct deputy *deputy = session->deputy;
    int result = send_start(session, request, err);
    command_close_streams(session);
    if (result < 0)
        return -1;
    session->never_ran = false;
    far_ports_follow(session);
    while (!deputy->started && !deputy->ended && deputy->far)
        event_base_loop(session->loop, EVLOOP_ONCE);
    session->over = deputy->ended;
    if (deputy->ended && session->failure) {
        *err = *session->failure;
        return -1;
    }
    return 0;
}

void lending_send_policy(struct session *session, struct policy_change change, call_done *done, void *owner)
{
    struct deputy *deputy = session->deputy;
    free(deputy->policy);
    change.policy = deputy->policy = config_lend(session->config);
    if (done)
        channel_call(deputy->far, MESSAGE_OF(control_policy, &change), -1, done, owner);
    else
        remote_tell(session, MESSAGE_OF(control_policy, &change));
}

void lending_follow_up(struct session *session, bool policy_changed)
{
    struct deputy *deputy = session->deputy;
    AUTO_FREE char *policy = policy_changed ? config_lend(session->config) : NULL;
    if (policy && !str_equal(policy, deputy->policy))
        free(TAKE(deputy->policy));
    session->gates_changed |= policy_changed;
    if (!deputy->heard)
        return;
    if (!deputy->policy)
        lending_send_policy(session, (struct policy_change){0}, NULL, NULL);
    if (!session->gates_changed)
        return;
    if (!deputy->tending)
        deputy->tending = evtimer_new(session->loop, on_tending_due, session);
    if (!evtimer_pending(deputy->tending, NULL))
        on_tending_due(-1, 0, session);
    AUTO(gates_wipe) struct lent_gates gates;
    gates_lend(session, &gates);
    session->gates_changed = false;
    remote_tell(session, MESSAGE_OF(control_gates, &gates));
}
