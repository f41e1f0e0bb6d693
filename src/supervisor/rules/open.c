#include "state.h"

#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>

void open_release(struct rules *rules)
{
    if (rules->open_end) {
        int timer = event_get_fd(rules->open_end);
        event_free(TAKE(rules->open_end));
        fd_close(&timer);
    }
    free(TAKE(rules->open_why));
    rules->open_until_ms = 0;
}

void open_end(struct session *session)
{
    if (!session->rules->open_until_ms)
        return;
    open_release(session->rules);
    policy_free(TAKE(session->rules->in_force));
    AUTO_DOC struct doc *event = doc_event("open_end");
    session_record(session, event);
}

static void on_end(evutil_socket_t fd UNUSED, short what UNUSED, void *owner)
{
    struct session *session = owner;
    open_end(session);
    session_replace_config(session, session->config);
}

static int check(const struct session *session, int64_t seconds, const char *why, struct error *err)
{
    if (session->record.mode == MODE_TRUSTED)
        return error_set(err, "%s runs in trusted mode, where the network is open already",
                         session->record.name);
    if (!session->config->network.open)
        return error_set(err, "`weir open` is switched off by 'open = no'; `weir config` shows where");
    if (seconds < 1 || seconds > OPEN_MAX_SECONDS)
        return error_set(err, "the network can be opened for up to 24h");
    if (!*why || strlen(why) > WHY_MAX_BYTES)
        return error_set(err, "give a reason of 1 to %d bytes", WHY_MAX_BYTES);
    return 0;
}

int open_handle(struct session *session, struct request *request, struct error *err)
{
    struct rules *rules = session->rules;
    int64_t seconds = doc_int(request->message->body, "seconds", -1);
    const char *why = doc_string(request->message->body, "why", "");
    if (seconds == 0) {
        on_end(-1, 0, session);
        return 0;
    }
    if (check(session, seconds, why, err) < 0)
        return -1;

    /* The loop's own timers stand still while the machine sleeps. */
    AUTO_FD int timer = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC | TFD_NONBLOCK);
    if (timer < 0 || timerfd_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = seconds}, NULL) < 0)
        return error_errno(err, "cannot set the timer that would close the network again");
    AUTO_DOC struct doc *event = doc_event("open");
    doc_set_int(event, "seconds", seconds);
    doc_set_string(event, "why", why);
    if (session_record(session, event) < 0)
        return error_set(err, "the session's log cannot be written, so its network stays closed");

    open_release(rules);
    rules->open_end = event_new(session->loop, fd_take(&timer), EV_READ, on_end, session);
    if (event_add(rules->open_end, NULL) < 0) {
        session_replace_config(session, session->config);
        return error_set(err, "cannot wait for the timer that would close the network again");
    }
    rules->open_until_ms = clock_unix_ms() + seconds * 1000;
    rules->open_why = str_copy(why);
    session_replace_config(session, session->config);
    return 0;
}
