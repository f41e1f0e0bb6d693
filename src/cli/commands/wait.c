#include "../shared/command.h"

#include <event2/event.h>
#include <stdio.h>
#include <stdlib.h>

enum { EXIT_TIMED_OUT = 124 };

static const struct flag flags[] = {
    {"until", 0, "ACTIVITY,...",
     "what to wait for: starting, working, idle, blocked, done or ended (default: the last three)"},
    {"timeout", 0, "DURATION", "give up after this long, with status 124"},
    {"any", 0, NULL, "return as soon as one of them gets there"},
    {0},
};

struct waiting {
    struct event_base *loop;
    unsigned wanted; /* a bit for each activity */
    bool any;
    struct strings ids, names; /* of those that are still waited for */
    struct strings listed;
    bool over;
    int status;
    struct error *err;
};

static void waiting_release(struct waiting *waiting)
{
    strings_release(&waiting->ids);
    strings_release(&waiting->names);
    strings_release(&waiting->listed);
    event_base_free(waiting->loop);
}

static int read_wanted(const char *list, unsigned *out, struct error *err)
{
    AUTO_STRINGS struct strings words = {0};
    strings_split(&words, list, ", ");
    for (size_t i = 0; i < words.count; i++) {
        enum activity activity = 0;
        while (activity <= ACTIVITY_ENDED && !str_equal(activity_name(activity), words.items[i]))
            activity++;
        if (activity > ACTIVITY_ENDED)
            return error_set(err, "--until: '%s' is no activity", words.items[i]);
        *out |= 1U << activity;
    }
    return *out ? 0 : error_set(err, "--until names no activity");
}

/* A session that has ended can get no further, so the wait for it is over in any case. */
static void hear_activity(struct waiting *waiting, const char *id, enum activity activity, bool failed)
{
    bool wanted = waiting->wanted & 1U << activity;
    for (size_t i = 0; i < waiting->ids.count && !waiting->over && (wanted || activity == ACTIVITY_ENDED);
         i++) {
        if (!str_equal(waiting->ids.items[i], id))
            continue;
        print_toned(TONE_PLAIN, "%s %s%s\n", waiting->names.items[i], activity_name(activity),
                    failed ? " with an error" : "");
        fflush(stdout);
        strings_remove(&waiting->ids, i);
        strings_remove(&waiting->names, i);
        waiting->status = !wanted ? EXIT_REFUSED : waiting->any ? EXIT_DONE : waiting->status;
        waiting->over = !waiting->ids.count || (waiting->any && wanted);
        return;
    }
}

static void on_report(void *owner, struct message *report)
{
    struct waiting *waiting = owner;
    const struct session_status *session = BODY_IF(report, service_says_session);
    if (session) {
        strings_add_once(&waiting->listed, session->id);
        if (!session->unheard)
            hear_activity(waiting, session->id, session_activity(session, NULL), session_has_failed(session));
    }
    if (report->kind == &service_says_left)
        hear_activity(waiting, BODY(report, service_says_left)->session, ACTIVITY_ENDED, false);
    for (size_t i = waiting->ids.count; report->kind == &service_says_listed && i-- > 0;)
        if (!strings_contain(&waiting->listed, waiting->ids.items[i]))
            hear_activity(waiting, waiting->ids.items[i], ACTIVITY_ENDED, false);
}

static void on_lost(void *owner, const struct error *why)
{
    struct waiting *waiting = owner;
    *waiting->err = *why;
    waiting->status = -1;
    waiting->over = true;
}

static void on_timeout(UNUSED evutil_socket_t fd, UNUSED short what, void *owner)
{
    struct waiting *waiting = owner;
    AUTO_FREE char *names = strings_join(&waiting->names, ", ");
    if (waiting->over)
        return;
    say("the time is up, with no end to the wait for %s", names);
    waiting->status = EXIT_TIMED_OUT;
    waiting->over = true;
}

static int run(const struct arguments *arguments, struct error *err)
{
    enum { LEAST_PATIENCE_MS = 500 /* to learn how they stand now */ };
    static const struct watch_handlers handlers = {on_report, on_lost};
    AUTO(waiting_release)
    struct waiting waiting = {event_base_new(), .any = flag_given(arguments, "any"), .err = err};
    const char *timeout = flag_value(arguments, "timeout");
    int64_t seconds = 0;
    if (read_wanted(flag_value(arguments, "until") ?: "blocked,done,ended", &waiting.wanted, err) < 0)
        return usage_error(arguments, "%s", err->message);
    if (timeout && !duration_parse(timeout, &seconds))
        return usage_error(arguments, "--timeout takes a time such as 90s or 15m, not '%s'", timeout);
    for (size_t i = 0; i < arguments->operands.count; i++) {
        AUTO_SESSION struct session_status session = {0};
        if (find_session(operand(arguments, i), &session, err) < 0)
            return -1;
        if (strings_contain(&waiting.ids, session.id))
            continue;
        strings_add(&waiting.ids, session.id);
        strings_add(&waiting.names, session.name);
    }

    struct client_watch *watch = client_watch_open(waiting.loop, &handlers, &waiting, err);
    if (!watch)
        return -1;
    struct event *timer = evtimer_new(waiting.loop, on_timeout, &waiting);
    if (timeout)
        timer_start(timer, seconds ? seconds * 1000 : LEAST_PATIENCE_MS);
    while (!waiting.over)
        event_base_loop(waiting.loop, EVLOOP_ONCE);
    event_free(timer);
    client_watch_close(watch);
    return waiting.status;
}

const struct command cmd_wait = {
    .name = "wait",
    .group = GROUP_SESSIONS,
    .rank = 34,
    .operands = "NAME...",
    .summary = "wait until agents need you, or are done",
    .details = "Prints `NAME ACTIVITY` for each session when it is blocked (it needs you), done or ended, "
               "and adds `with an error` if it failed. Returns when that is true of all of them. After `weir "
               "send`, it waits for the work on that message. If a session ends and --until does not include "
               "ended, the status is 1.",
    .flags = flags,
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .run = run,
};
