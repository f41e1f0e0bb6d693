#include "hosted.h"

#include <stdlib.h>

#include "../agent/agent.h"
#include "../container/container.h"
#include "../network/network.h"
#include "../services/services.h"
#include "../work/work.h"
#include "weir/base/base64.h"

static void on_rejected(struct session *session, const char *gate)
{
    peers_tell(session, WANTS_STATUS, MESSAGE(session_says_rejected, gate));
}

/* The secret goes on to the gateway, and is kept nowhere else. */
static int set_gate(struct session *session, struct lent_gate *gate, struct error *err)
{
    AUTO_FREE char *ref = gate->git_path ? services_own_ref(session) : NULL;
    const struct network_gate given = {gate->name,
                                       &gate->hosts,
                                       &gate->allow,
                                       gate->placeholder,
                                       gate->header,
                                       gate->other_credentials,
                                       gate->form,
                                       gate->service,
                                       gate->repository,
                                       gate->plain,
                                       gate->host_port,
                                       gate->git_path,
                                       ref,
                                       NULL,
                                       on_rejected};
    if (network_set_gate(session, &given, err) < 0)
        return -1;
    if (gate->secret)
        network_set_secret(session, gate->name, gate->secret);
    secret_wipe(&gate->secret);
    return 0;
}

int hosted_prepare(struct session *session, struct error *err)
{
    const struct hosting *hosting = session->hosting;
    if (!hosting)
        return 0;
    secret_forbid_core_dumps();
    strings_add_all(&container_plan(session)->variables, hosting->variables.items);
    for (size_t i = 0; i < hosting->file_count; i++) {
        AUTO_BUFFER struct buffer content = {0};
        if (!base64_decode(bytes_of(hosting->files[i].base64), &content))
            return error_set(err, "%s has arrived damaged", hosting->files[i].path);
        container_file(session, hosting->files[i].path, buffer_bytes(&content));
    }
    for (size_t i = 0; i < hosting->gates.count; i++) {
        struct lent_gate *gate = &hosting->gates.items[i];
        strings_add(&session->lent_gates, gate->name);
        if (gate->placeholder)
            strings_add(&session->lent_secrets, gate->name);
        if (work_await(session, err) < 0 ||
            session_log(session, MESSAGE(event_gate, gate->name, gate->hosts)) < 0 ||
            set_gate(session, gate, err) < 0)
            return -1;
    }
    return 0;
}

/* A deputy that has started again may know other gates, for which nothing inside has a placeholder. */
int hosted_on_gates(struct session *session, struct request *request, struct error *err)
{
    struct lent_gates *gates = BODY(request->message, control_gates);
    for (size_t i = 0; i < gates->count; i++)
        if (strings_contain(&session->lent_gates, gates->items[i].name) &&
            set_gate(session, &gates->items[i], err) < 0)
            return -1;
    for (size_t i = 0; i < session->lent_secrets.count; i++) {
        struct lent_gate closed = {session->lent_secrets.items[i], .other_credentials = true};
        if (lent_gate_is_listed(&gates->lendable, closed.name))
            continue;
        closed.secret = str_copy("withdrawn"); /* it replaces the gateway's copy */
        if (set_gate(session, &closed, err) < 0)
            return -1;
    }
    return 0;
}

int hosted_on_adopt(struct session *session, struct request *request, UNUSED struct error *err)
{
    if (request->message->fd_count == 1)
        peers_adopt(session, fd_take(&request->message->fds[0]));
    return 0;
}
