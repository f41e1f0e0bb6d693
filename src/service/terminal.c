/* A session's terminal: viewing it, reading it as text, and sending it a follow-up. */
#include "handlers.h"
#include "weir/term.h"

#include <errno.h>
#include <poll.h>
#include <string.h>

static int read_saved(const struct record *record, struct buffer *saved, struct error *err)
{
    AUTO_FREE char *path = path_join(record->dir, TERM_SAVED_FILE);
    return file_read(AT_FDCWD, path, TERM_SAVED_MAX_BYTES, saved, err);
}

/* A helper of this call's own shows the saved screen, until the client hangs up. */
static int replay(const struct service_call *call, const int *viewer, struct error *err)
{
    AUTO_BUFFER struct buffer saved = {0};
    struct process helper = {0};
    AUTO_FD int socket = read_saved(call->session, &saved, err) < 0
                             ? -1
                             : helper_spawn("term", HELPER_BARE_ENVIRONMENT, &helper, err);
    int result =
        socket < 0 ||
                message_send(socket, with_payload(MESSAGE(term_order_replay), buffer_bytes(&saved)), err) < 0
            ? -1
            : message_send(socket, with_fd(MESSAGE(term_order_viewer), viewer), err);
    struct pollfd waits[] = {{call->interrupt, POLLIN}, {helper.pidfd, POLLIN}};
    while (result == 0 && poll(waits, ARRAY_LENGTH(waits), -1) < 0 && errno == EINTR)
        continue;
    process_finish(&helper, 0);
    return result;
}

int serve_view(struct service_call *call, struct error *err)
{
    const int *viewer = call->request.fds;
    if (call->request.fd_count != 1)
        return error_set(err, "a request to view a terminal must bring a socket");
    if (!REQUEST(call, service_view)->chosen)
        return replay(call, viewer, err);
    if (supervisor_ask(call, call->session, with_fd(MESSAGE(control_view), viewer), NULL, err) == 0)
        return 0;
    err->code = err->code ?: ENOTTY; /* release 0.1 gives that refusal no code */
    return -1;
}

int serve_shell(struct service_call *call, struct error *err)
{
    const struct outgoing request = MESSAGE_OF(control_shell, &REQUEST(call, service_shell)->extent);
    return supervisor_ask(call, call->session, with_fds(request, call->request.fds, call->request.fd_count),
                          NULL, err);
}

/* Takes the mark off a stopped session. One that was listed only for that goes, as it would have at its end.
 */
static int mark_seen(const struct service_call *call, struct error *err)
{
    AUTO_RECORD struct record record = {0};
    struct live_status live = {0};
    AUTO_FD int lock = record_lock(call->session, err);
    if (lock < 0 || record_load(call->project, call->session->id, &record, err) < 0)
        return err->code == EAGAIN ? 0 : -1;
    if (DECODE(live_status, record.status, &live, err) < 0)
        return -1;
    bool unseen = live.turn.unseen, has_work = live.work.files || live.work.unlanded || live.work.set_aside;
    live.turn.unseen = false;
    doc_free(record.status);
    record.status = ENCODE(live_status, &live);
    RELEASE(live_status, &live);
    if (!unseen || record_save(&record, err) < 0)
        return unseen ? -1 : 0;
    fd_close(&lock);
    store_announce();
    return has_work || record.retired || remove_session(call, &record, false, err) == 0 ||
                   err->code == ENOTEMPTY
               ? 0
               : -1;
}

int serve_seen(struct service_call *call, struct error *err)
{
    return mark_seen(call, err);
}

/* A session that is ending saves its screen before it lets go of its lock. */
static int read_screen(const struct service_call *call, struct buffer *out, struct error *err)
{
    enum { RETRY_MS = 20 };
    int64_t deadline = clock_steady_ms() + SUPERVISOR_TIMEOUT_MS;
    while (REQUEST(call, service_screen)->seen && record_is_running(call->session)) {
        AUTO_MESSAGE struct message reply = {0};
        if (supervisor_ask(call, call->session, MESSAGE(control_screen), &reply, err) == 0) {
            buffer_add(out, reply.payload.data, reply.payload.length);
            return 0;
        }
        if (err->code != ESRCH || !clock_ms_until(deadline))
            return -1;
        poll(NULL, 0, RETRY_MS);
    }
    return read_saved(call->session, out, err);
}

int serve_screen(struct service_call *call, struct error *err)
{
    const struct screen_request *request = REQUEST(call, service_screen);
    struct last_screen *screen = REPLY(call, service_screen);
    AUTO_BUFFER struct buffer saved = {0}, text = {0};
    unsigned how = (request->styled ? TEXT_STYLED : 0) | (request->history ? TEXT_WITH_HISTORY : 0);
    int result = read_screen(call, &saved, err);
    if (result == 0 && (result = term_saved_text(buffer_bytes(&saved), how, &text, err)) == 0)
        screen->text = buffer_take(&text);
    status_of_record(call->session, &screen->session);
    if (result < 0 && err->code != ENOENT) {
        error_format_wrap(err, "reading the screen of '%s'", call->session->name);
        if (request->seen)
            return -1;
        call_notice(call, err->message);
    }
    if (request->seen && screen->session.state == STATE_STOPPED && mark_seen(call, err) < 0)
        call_notice(call, err->message);
    return 0;
}

int session_send(const struct service_call *call, struct bytes text, struct error *err)
{
    enum { RETRY_MS = 200 };
    if (text.length > SEND_MAX_BYTES)
        return error_set(err, "a follow-up may have %s at most; `weir cp` takes a file in",
                         size_label(SEND_MAX_BYTES).text);
    while (supervisor_ask(call, call->session, with_payload(MESSAGE(control_send), text), NULL, err) < 0) {
        if (err->code != EINPROGRESS || poll(&(struct pollfd){call->interrupt, POLLIN}, 1, RETRY_MS) > 0)
            return error_wrap(err, "nothing was sent to %s", call->session->name);
    }
    return 0;
}

int serve_send(struct service_call *call, struct error *err)
{
    return session_send(call, bytes_of(REQUEST(call, service_send)->text ?: ""), err);
}
