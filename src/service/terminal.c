/* A session's terminal for a viewer: the live one, or the screen that it left. */
#include "handlers.h"
#include "weir/term.h"

#include <errno.h>
#include <poll.h>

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

int serve_screen(struct service_call *call, struct error *err)
{
    struct last_screen *screen = REPLY(call, service_screen);
    AUTO_BUFFER struct buffer saved = {0}, text = {0};
    status_of_record(call->session, &screen->session);
    int result = read_saved(call->session, &saved, err);
    if (result == 0 && (result = term_saved_text(buffer_bytes(&saved), REQUEST(call, service_screen)->chosen,
                                                 &text, err)) == 0)
        screen->text = buffer_take(&text);
    if (result < 0 && err->code != ENOENT) {
        error_format_wrap(err, "reading the last screen of '%s'", call->session->name);
        call_notice(call, err->message);
    }
    return 0;
}
