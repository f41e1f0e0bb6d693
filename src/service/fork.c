#include "fork.h"

#include <stdlib.h>

enum { STEM_MAX_BYTES = 48, COPY_OUTPUT_MAX_BYTES = 1 << 20 };

void forking_release(struct forking *forking)
{
    if (forking->order.folder)
        tree_remove(AT_FDCWD, forking->order.folder, &(struct error){0});
    run_options_release(&forking->options);
    RELEASE(fork_order, &forking->order);
}

int forking_copy(const struct service_call *call, const char *name, const char *folder, struct error *err)
{
    AUTO_FREE char *from = path_join(call->session->dir, name);
    AUTO_OUTPUT struct process_output output = {0};
    const struct spawn copy = {.argv = (char *[]){"cp", "-RP", "--preserve=timestamps", "--reflink=auto",
                                                  "--", from, (char *)folder, NULL},
                               .directory = "/"};
    if (path_exists(AT_FDCWD, from) &&
        process_run(&copy, bytes_of(""), COPY_OUTPUT_MAX_BYTES, -1, &output, err) < 0)
        return -1;
    return output.status ? error_set(err, "cannot copy its %s: %s", name, buffer_text(&output.errors)) : 0;
}

/* The agent writes there, and could swap a folder for a link under cp. So it is paused, or kept from
 * starting. */
int forking_copy_conversations(const struct service_call *call, const char *folder, struct error *err)
{
    AUTO_FD int lock = record_lock(call->session, err);
    AUTO_FD int hold = lock < 0 ? supervisor_connect(call->session, err) : -1;
    if (lock < 0 && (hold < 0 || supervisor_exchange(call, hold, MESSAGE(control_hold), NULL, err) < 0))
        return -1;
    return forking_copy(call, SESSION_CONVERSATIONS_FOLDER, folder, err) < 0
               ? -1
               : forking_copy(call, SESSION_HISTORY_FILE, folder, err);
}

int forking_begin(const struct service_call *call, const char *suffix, struct forking *out, struct error *err)
{
    const struct record *source = call->session;
    AUTO_WORKSPACES struct workspaces workspaces = {0};
    AUTO_FREE char *word = random_word(8);
    if (!source->branch)
        return error_set(err, "'%s' has no files of its own to copy", source->name);
    COPY(run_options, &source->options, &out->options);
    str_replace(&out->options.task, NULL);
    str_replace(&out->options.mode, mode_name(source->mode));
    strings_copy(&out->options.command, &source->command);
    out->options.publish.count = 0;
    out->options.remove = out->options.acp = false;
    out->order = (struct fork_order){str_format("%.*s-%s", STEM_MAX_BYTES, source->name, suffix),
                                     str_format("%s/fork-%s", source->dir, word)};
    out->request =
        (struct start_request){&out->options, .directory = source->project.root, .fork = &out->order};
    workspaces_of(source, &workspaces);
    for (size_t i = 0; i < workspaces.count; i++) {
        const struct work_place *place = &workspaces.places[i];
        *ARRAY_PUSH(out->order.sources, out->order.source_count) =
            (struct work_source){str_copy(work_saved_stamp(place->session_dir) ? place->project_dir : ""),
                                 str_copy(place->session_dir)};
    }
    return dir_make(AT_FDCWD, out->order.folder, 0700, err) < 0
               ? -1
               : forking_copy(call, SESSION_RULES_FILE, out->order.folder, err);
}

int serve_fork(struct service_call *call, struct error *err)
{
    const struct fork_request *wanted = REQUEST(call, service_start_fork);
    AUTO_FORKING struct forking forking = {0};
    AUTO_WORKSPACES struct workspaces workspaces;
    AUTO(work_arrival_release) struct work_arrival arrival = {0};
    AUTO_RECORD struct record fork = {0};
    workspaces_of(call->session, &workspaces);
    if (forking_begin(call, "fork", &forking, err) < 0 ||
        session_preview(call, &(struct session_transfer){0}, &arrival, err) < 0 ||
        (wanted->checkpoint && check_checkpoint(&workspaces, wanted->checkpoint, err) < 0) ||
        (!call->session->options.machine && forking_copy_conversations(call, forking.order.folder, err) < 0))
        return -1;
    for (size_t i = 0; i < forking.order.source_count; i++)
        forking.order.sources[i].checkpoint = wanted->checkpoint;
    forking.order.resumes = !wanted->command.count;
    if (wanted->command.count)
        strings_copy(&forking.options.command, &wanted->command);
    forking.request.name = wanted->name;
    forking.request.extent = wanted->extent;
    if (path_is_dir(AT_FDCWD, call->session->directory))
        forking.request.directory = call->session->directory;
    int socket = session_start(call, &forking.request, call->request.fd_count == 3 ? call->request.fds : NULL,
                               &fork, err);
    if (socket < 0)
        return -1;
    call_attach(call, socket);
    call_log(call, &fork, MESSAGE(event_fork, call->session->name));
    status_of_record(&fork, REPLY(call, service_start_fork));
    return 0;
}
