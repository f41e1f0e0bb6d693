/* [land] check: running it in a throwaway fork, and keeping its result. */
#include "fork.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum { READ_BYTES = 64 << 10, TAIL_BYTES = 16 << 10 };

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

static void work_check_release(struct work_check *check)
{
    RELEASE(work_check, check);
}

/* A check would run the agent's code, with the network that the freeze has cut. */
static bool is_frozen(const struct service_call *call)
{
    AUTO_MESSAGE struct message reply = {0};
    return supervisor_ask(call, call->session, MESSAGE(control_status), &reply, &(struct error){0}) == 0 &&
           BODY(&reply, control_status_reply)->frozen;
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

static int session_check(const struct service_call *call, const struct work_arrival *arrival,
                         struct work_check *out, struct error *err)
{
    AUTO_FORKING struct forking forking = {0};
    AUTO_RECORD struct record fork = {0};
    AUTO(printed_release) struct printed printed = {0};
    int ends[2];
    if (is_frozen(call))
        return error_set(err, "'%s' is frozen, so none of its code is run", call->session->name);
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
    strings_release(&forking.options.gates);
    forking.order.checks = true;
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
    call_log(call, call->session, MESSAGE(event_check, out->id, out->command, status));
    return *out->id.hex ? keep_result(call, out, err) : 0;
}

bool check_is_untrusted(const struct config *config)
{
    for (size_t i = 0; i < config->untrusted.count; i++)
        if (str_equal(config->untrusted.items[i].section, "land"))
            return true;
    return false;
}

int serve_check(struct service_call *call, struct error *err)
{
    AUTO(work_arrival_release) struct work_arrival arrival = {0};
    if (session_preview(call, &(struct session_transfer){0}, &arrival, err) < 0)
        return -1;
    AUTO_CONFIG struct config *config = config_load(call->project->root, err);
    if (!config || (!arrival.check && check_is_untrusted(config)))
        return config ? error_set(err, CHECK_IS_UNTRUSTED) : -1;
    if (!arrival.check)
        return error_set(
            err,
            "no check is set; add `check = \"make test\"` under [land] in .weir.ini, and run `weir trust`");
    return session_check(call, &arrival, REPLY(call, service_check), err);
}

int check_before_land(struct service_call *call, struct session_transfer *request,
                      struct work_arrival *arrival, struct error *err)
{
    AUTO_WORKSPACES struct workspaces workspaces;
    AUTO_WORK_SAVED struct work_saved saved = {0};
    AUTO(work_check_release) struct work_check check = {0};
    workspaces_of(call->session, &workspaces);
    if (session_preview(call, request, arrival, err) < 0 || workspaces_load(&workspaces, &saved, err) < 0)
        return -1;
    if (request->shown.count == arrival->versions.count && !request->options.selection.count)
        memcpy(arrival->versions.items, request->shown.items,
               request->shown.count * sizeof *request->shown.items);
    request->shown = request->shown.count ? request->shown : arrival->versions;
    const struct work_check *last = &saved.review.check;
    bool is_empty = !saved.summary.files && !saved.summary.commits &&
                    str_equal(work_versions_id(&arrival->versions).hex, saved.summary.id.hex);
    if (!arrival->check || saved.in_place || is_empty ||
        (!last->status && str_equal(last->command, arrival->check) &&
         str_equal(last->id.hex, work_versions_id(&arrival->versions).hex)))
        return 1;
    if (session_check(call, arrival, &check, err) < 0)
        return error_wrap(err, "[land] check could not run (--no-check does without it)");
    if (check.status)
        *REPLY(call, service_land) =
            (struct work_outcome){WORK_CHECK_FAILED,
                                  str_format("the check of '%s' failed with status %d, so nothing has landed",
                                             call->session->name, check.status),
                                  str_copy("--no-check does without it"), .output = TAKE(check.output)};
    return !check.status;
}
