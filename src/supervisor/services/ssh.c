/* Git over ssh. The user's own ssh runs outside, with a command that was built when the session started. The
 * agent chooses only between fetching and pushing. */
#include <stdlib.h>
#include <unistd.h>

#include "state.h"

enum { ERRORS_BYTES = 600, SSH_FAILED = 255 };

char *services_own_ref(const struct session *session)
{
    const char *branch = session->record.branch;
    return branch ? str_format("refs/heads/%s", branch) : NULL;
}

static void hear(struct pipeline *pipeline, const struct message *message)
{
    const struct filtered_call *push = BODY(message, filter_asks);
    const struct target *target = &pipeline->session->services->ssh_target;
    AUTO_FREE char *own_ref = services_own_ref(pipeline->session), *question = push_sentence(push, own_ref),
                   *sentence = push_sentence(push, NULL), *preview = push_preview(push->digest);
    if (question)
        pipeline_ask(pipeline, message,
                     &(struct asking){.query = {*target, .admitted = true},
                                      question,
                                      .size = -1,
                                      .preview = preview,
                                      .digest = push->digest,
                                      .once_only = push->deleted.count > 0});
    else
        pipeline_permit(pipeline, message, sentence ?: "push nothing", target);
}

static void on_ssh_ended(UNUSED evutil_socket_t fd, UNUSED short what, void *owner)
{
    struct pipeline *pipeline = owner;
    char errors[ERRORS_BYTES] = {0};
    int status = process_finish(&pipeline->server, 0);
    bool explains = status != 0 && pread(pipeline->errors, errors, sizeof errors - 1, 0) > 0;
    AUTO_FREE char *failure =
        explains || status == SSH_FAILED ? str_format("ssh on the host: %s", str_trim(errors)) : NULL;
    /* A server that is hung up on complains, which would hide why. */
    pipeline_server_ended(pipeline, pipeline->refused ? NULL : failure);
}

static int start_ssh(struct pipeline *pipeline, bool pushes, const int fds[2], struct error *err)
{
    struct session *session = pipeline->session;
    const struct services *services = session->services;
    if (network_permit(session, GATE_GIT, pushes ? "connect over ssh, to push" : "fetch over ssh",
                       &services->ssh_target, err) < 0 ||
        (pipeline->errors = fd_in_memory("errors", bytes_of(""), err)) < 0)
        return -1;
    AUTO_STRINGS struct strings variables = {0}, folders = {0};
    search_path_without(session->record.project.root, &folders);
    AUTO_FREE char *home = path_home(), *path = strings_join(&folders, ":");
    strings_add_all(&variables, environ);
    strings_set_variable(&variables, "PATH", path);
    const struct fd_move moves[] = {
        {fds[0], STDIN_FILENO}, {fds[1], STDOUT_FILENO}, {pipeline->errors, STDERR_FILENO}};
    const struct spawn spawn = {
        NULL, services->ssh_commands[pushes].items, variables.items, home, moves, ARRAY_LENGTH(moves)};
    if (process_spawn(&spawn, &pipeline->server, err) < 0)
        return -1;
    pipeline->server_end = event_new(session->loop, pipeline->server.pidfd, EV_READ, on_ssh_ended, pipeline);
    return event_add(pipeline->server_end, NULL) < 0 ? error_set(err, "cannot wait for ssh") : 0;
}

void ssh_serve(struct session *session, bool pushes, int socket)
{
    int fds[2];
    struct error err;
    struct pipeline *pipeline =
        pipeline_open(session, GATE_GIT, socket, &(struct filter_setup){true, pushes}, fds);
    if (!pipeline)
        return;
    pipeline->hear = hear;
    if (start_ssh(pipeline, pushes, fds, &err) < 0)
        pipeline_server_ended(pipeline, err.message);
    fd_close(&fds[0]);
    fd_close(&fds[1]);
}
