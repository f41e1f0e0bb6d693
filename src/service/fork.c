/* Starting a copy of a session: a fork, or the throwaway one in which [land] check runs. */
#include "writer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STEM_MAX_BYTES = 48, COPY_OUTPUT_MAX_BYTES = 1 << 20, READ_BYTES = 64 << 10, TAIL_BYTES = 16 << 10 };

struct forking {
    struct run_options options;
    struct fork_order order;
    struct start_request request;
};

static void forking_release(struct forking *forking)
{
    if (forking->order.folder)
        tree_remove(AT_FDCWD, forking->order.folder, &(struct error){0});
    run_options_release(&forking->options);
    RELEASE(fork_order, &forking->order);
}

#define AUTO_FORKING AUTO(forking_release)

static int copy_in(const struct service_call *call, const char *name, const char *folder, struct error *err)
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
static int copy_conversations(const struct service_call *call, const char *folder, struct error *err)
{
    AUTO_FD int lock = record_lock(call->session, err);
    AUTO_FD int hold = lock < 0 ? supervisor_connect(call->session, err) : -1;
    if (lock < 0 && (hold < 0 || supervisor_exchange(call, hold, MESSAGE(control_hold), NULL, err) < 0))
        return -1;
    return copy_in(call, SESSION_CONVERSATIONS_FOLDER, folder, err) < 0
               ? -1
               : copy_in(call, SESSION_HISTORY_FILE, folder, err);
}

/* Its ports on the host stay the source's. */
static int forking_begin(const struct service_call *call, const char *suffix, struct forking *out,
                         struct error *err)
{
    const struct record *source = call->session;
    AUTO_WORKSPACES struct workspaces workspaces;
    AUTO_FREE char *word = random_word(8);
    if (!source->worktree)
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
               : copy_in(call, SESSION_RULES_FILE, out->order.folder, err);
}

static void log_event(const struct service_call *call, const struct record *session, struct outgoing event)
{
    AUTO_DOC struct doc *entry = message_encode(&log_events, event);
    struct error err;
    if (log_for_session(session, entry, &err) < 0)
        call_notice(call, err.message);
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
        copy_conversations(call, forking.order.folder, err) < 0)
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
    log_event(call, &fork, MESSAGE(event_fork, call->session->name));
    status_of_record(&fork, REPLY(call, service_start_fork));
    return 0;
}

/* The check */

struct printed {
    struct buffer tail;
    size_t unsaid; /* bytes at its end, which are no whole line yet */
};

static void printed_release(struct printed *printed)
{
    buffer_release(&printed->tail);
}

/* Returns whether there may be more. */
static bool pass_output_on(const struct service_call *call, int output, struct printed *printed)
{
    struct buffer *tail = &printed->tail;
    char chunk[READ_BYTES];
    ssize_t length = output < 0 ? 0 : read(output, chunk, sizeof chunk);
    size_t start = tail->length - printed->unsaid;
    if (length > 0)
        buffer_add(tail, chunk, (size_t)length);
    struct bytes fresh = bytes_from(buffer_bytes(tail), start);
    const uint8_t *end =
        length > 0 && fresh.length < TAIL_BYTES ? memrchr(fresh.data, '\n', fresh.length) : NULL;
    size_t whole = length <= 0 || fresh.length >= TAIL_BYTES ? fresh.length
                   : end                                     ? (size_t)(end - fresh.data) + 1
                                                             : 0;
    if (whole)
        call_say(call, with_payload(MESSAGE(service_says_output), (struct bytes){fresh.data, whole}));
    printed->unsaid = fresh.length - whole;
    if (tail->length > TAIL_BYTES) {
        memmove(tail->data, tail->data + tail->length - TAIL_BYTES, TAIL_BYTES);
        buffer_truncate(tail, TAIL_BYTES);
    }
    return length > 0;
}

/* Returns the command's status. Closing the socket ends the session. */
static int follow_check(const struct service_call *call, int socket, int output, struct printed *printed,
                        struct error *err)
{
    struct pollfd entries[] = {{output, POLLIN}, {socket, POLLIN}, {call->interrupt, POLLIN}};
    for (;;) {
        AUTO_MESSAGE struct message message = {0};
        if (poll(entries, ARRAY_LENGTH(entries), -1) < 0)
            continue;
        if (entries[2].revents)
            return error_coded(err, EINTR, "the check was interrupted");
        if (entries[0].revents && !pass_output_on(call, output, printed))
            entries[0].fd = -1;
        if (entries[0].revents || !entries[1].revents)
            continue;
        if (message_receive(socket, &control_reports, -1, &message, err) < 0 ||
            message_failure(&message, err) < 0)
            return -1;
        supervisor_relay(call, &message);
        if (message.kind != &session_says_ended)
            continue;
        pass_output_on(call, -1, printed);
        const struct ending *ending = &BODY(&message, session_says_ended)->ending;
        buffer_add_text(&printed->tail, ending->exit_summary ?: "");
        return ending->status < 0 ? EXIT_WEIR_FAILED : ending->status;
    }
}

static int keep_result(const struct service_call *call, const struct work_check *check, struct error *err)
{
    AUTO_WORK_REVIEW struct work_review review = {0};
    AUTO_FD int lock = work_review_open(call->session->dir, &review, err);
    work_check_release(&review.check);
    COPY(work_check, check, &review.check);
    if (lock < 0 || work_review_save(call->session->dir, &review, err) < 0)
        return -1;
    store_announce();
    return 0;
}

int session_check(const struct service_call *call, const struct work_arrival *arrival, struct work_check *out,
                  struct error *err)
{
    AUTO_FORKING struct forking forking = {0};
    AUTO_RECORD struct record fork = {0};
    AUTO(printed_release) struct printed printed = {0};
    int ends[2];
    if (forking_begin(call, "check", &forking, err) < 0)
        return -1;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_errno(err, "cannot make a pipe");
    AUTO_FD int output = ends[0], theirs = ends[1], nothing = open("/dev/null", O_RDONLY | O_CLOEXEC);
    for (size_t i = 0; i < forking.order.source_count && i < arrival->versions.count; i++)
        forking.order.sources[i].version = arrival->versions.items[i];
    strings_release(&forking.options.command);
    strings_release(&forking.options.mcp);
    STRINGS_ADD(&forking.options.command, "sh", "-c", arrival->check);
    str_replace(&forking.options.agent, "none");
    str_replace(&forking.options.mode, mode_name(MODE_SANDBOXED));
    forking.options.remove = true;
    AUTO_FREE char *doing = str_format("checking: %s", arrival->check);
    call_say(call, MESSAGE(service_says_progress, doing));
    AUTO_FD int socket = session_start(call, &forking.request, (int[]){nothing, theirs, theirs}, &fork, err);
    fd_close(&theirs);
    int status = socket < 0 ? -1 : follow_check(call, socket, output, &printed, err);
    if (status < 0)
        return -1;
    AUTO_BUFFER struct buffer text = {0};
    text_escape_lines(&text, buffer_bytes(&printed.tail));
    *out = (struct work_check){work_versions_id(&arrival->versions), str_copy(arrival->check), status,
                               buffer_take(&text)};
    log_event(call, call->session, MESSAGE(event_check, out->id, out->command, status));
    return *out->id.hex ? keep_result(call, out, err) : 0;
}

void work_check_release(struct work_check *check)
{
    RELEASE(work_check, check);
}

int serve_check(struct service_call *call, struct error *err)
{
    AUTO(work_arrival_release) struct work_arrival arrival = {0};
    if (session_preview(call, &(struct session_transfer){0}, &arrival, err) < 0)
        return -1;
    if (!arrival.check)
        return error_set(
            err,
            "no check is set; add `check = \"make test\"` under [land] in .weir.ini, and run `weir trust`");
    return session_check(call, &arrival, REPLY(call, service_check), err);
}
