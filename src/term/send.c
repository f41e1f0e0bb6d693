/* A follow-up: a paste, and then Enter. The same bytes would answer a permission dialog, so the program's
 * output is read to its end, and its state checked, before each of the two. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>

#include "host.h"

enum {
    STEP_MS = 50,
    READY_PATIENCE_MS = 25 * 1000,
    STILL_MS = 200,           /* a program takes an Enter that comes with a paste for a part of it */
    STILL_PATIENCE_MS = 1000, /* one that works is never still */
};

struct sending {
    int64_t call;
    struct buffer text;
    struct event *step;
    int64_t began, pasted; /* the second is 0 until then */
};

void sending_end(struct term_host *host, const struct error *failure)
{
    AUTO_FREE struct sending *sending = TAKE(host->sending);
    if (!sending)
        return;
    channel_send(host->owner,
                 for_call(failure ? FAILURE(failure) : MESSAGE(term_order_send_reply), sending->call));
    buffer_release(&sending->text);
    event_free(sending->step);
}

/* Until a known agent asks for bracketed pastes, it is still loading, or would take the text for keys. */
static bool is_ready(const struct term_host *host)
{
    const struct tracker *tracker = &host->tracker;
    return host->pty >= 0 && tracker->turn.activity != ACTIVITY_STARTING &&
           (!tracker_has_rules(tracker) || emulator_brackets_pastes(host->emulator));
}

/* Keys that a working agent does not read would wait for its next dialog. One that edits whole lines reads
 * none, and one that has read a paste shows it. */
static bool is_listening(const struct term_host *host, int64_t pasted)
{
    struct termios settings;
    if (host->tracker.turn.activity != ACTIVITY_WORKING || !tracker_knows_dialogs(&host->tracker))
        return true;
    return tcgetattr(host->pty, &settings) == 0 && !(settings.c_lflag & ICANON) &&
           host->tracker.printed >= pasted;
}

static int check_text(const struct term_host *host, const char *text, struct error *err)
{
    const struct strings *rules = &host->tracker.rules.blocked;
    if (tracker_knows_dialogs(&host->tracker) && !emulator_brackets_pastes(host->emulator) &&
        strchr(text, '\n'))
        return error_set(
            err,
            "it takes no pastes, so a second line could answer a dialog that the first opens; send one line");
    for (size_t i = 0; i < rules->count && !host->tracker.record_count; i++) {
        const char *sign = str_after(rules->items[i], "screen:");
        if (sign && strstr(text, sign))
            return error_set(err, "on its screen, '%s' would look like a dialog; put that in other words",
                             sign);
    }
    return 0;
}

static bool is_still(const struct term_host *host, int64_t since, int64_t now)
{
    return now - since >= STILL_PATIENCE_MS || now - host->tracker.printed >= STILL_MS;
}

/* Returns 1 once it is sent. */
static int advance(struct term_host *host, struct error *err)
{
    struct sending *sending = host->sending;
    int64_t now = clock_steady_ms();
    host_catch_up(host);
    if (host->tracker.turn.activity == ACTIVITY_BLOCKED)
        return error_coded(
            err, EBUSY,
            sending->pasted ? "it has just become blocked, so the text was pasted, and Enter was not pressed"
                            : "it is blocked, and text could answer its dialog");
    bool ready = is_ready(host) && is_listening(host, sending->pasted) && !evbuffer_get_length(host->input);
    if (!ready && now - sending->began > READY_PATIENCE_MS)
        return error_set(err, sending->pasted
                                  ? "it has not read the text, so Enter was not pressed"
                                  : "it is not ready for input; `weir wait` waits for its turn to end");
    if (!ready || !is_still(host, sending->pasted ?: sending->began, now) || now - sending->pasted < STILL_MS)
        return 0;

    if (!sending->pasted && check_text(host, buffer_text(&sending->text), err) < 0)
        return -1;
    host_accepts_input(host, 0, true);
    if (!sending->pasted) {
        emulator_paste(host->emulator, buffer_bytes(&sending->text));
        sending->pasted = now;
        return 0;
    }
    emulator_key(host->emulator, bytes_of("\r"));
    tracker_hear_sent(&host->tracker, now);
    host_catch_up(host);
    return 1;
}

static void on_step(UNUSED int fd, UNUSED short what, void *owner)
{
    struct term_host *host = owner;
    struct error err;
    int result = advance(host, &err);
    if (result)
        sending_end(host, result < 0 ? &err : NULL);
    else
        timer_start(host->sending->step, STEP_MS);
}

void sending_begin(struct term_host *host, const struct message *call)
{
    static const struct error busy = {EAGAIN, "another follow-up is on its way"};
    if (host->sending) {
        channel_send(host->owner, for_call(FAILURE(&busy), call->call));
        return;
    }
    host->sending = NEW(struct sending);
    *host->sending = (struct sending){call->call, .step = evtimer_new(host->loop, on_step, host),
                                      .began = clock_steady_ms()};
    term_plain_text(buffer_bytes(&call->payload), &host->sending->text);
    on_step(-1, 0, host);
}
