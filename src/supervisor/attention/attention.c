#include <event2/event.h>
#include <stdlib.h>
#include <unistd.h>

#include "attention.h"

enum {
    GAP_MS = 10 * 1000, /* between notifications, of all the user's sessions together */

    AT_ONCE_MS = 1000, /* whoever started a command that ends this soon is still looking */

};

/* When two notifications wait, the one that comes later in this enum is shown. */
enum occasion { OCCASION_NONE, OCCASION_DONE, OCCASION_BLOCKED, OCCASION_QUESTION, OCCASION_ENDED };

struct attention {
    enum occasion waiting;
    char *text;
    char *question; /* the id of the one that `text` is about */
    struct event *gap;
};

/* One line of plain text: notification servers read markup, and notify-send reads backslash escapes. */
static char *shown_text(const char *text)
{
    AUTO_FREE char *shortened = str_format("%.*s", TERM_NOTIFICATION_MAX_BYTES, text);
    AUTO_FREE char *escaped = text_escape(shortened);
    struct buffer out = {0};

    for (const char *at = escaped; *at; at++) {
        const char *written = *at == '&' ? "&amp;" : *at == '<' ? "&lt;" : *at == '>' ? "&gt;" : NULL;
        if (written || *at == '\\')
            buffer_add_text(&out, written ? written : "\\\\");
        else
            buffer_add_char(&out, *at);
    }
    return buffer_take(&out);
}

/* Returns 0 and takes the turn, or how long the last notification of any session still needs. */
static int64_t take_turn(const struct session *session)
{
    AUTO_FREE char *path = path_join(session->record.socket_dir, "notified");
    AUTO_BUFFER struct buffer text = {0};
    struct error ignored;
    int64_t last = 0, now = clock_unix_ms();

    AUTO_FD int lock = file_lock(AT_FDCWD, path, false, &ignored);
    if (lock < 0)
        return GAP_MS;
    if (file_read(AT_FDCWD, path, 32, &text, &ignored) == 0 &&
        number_parse(buffer_text(&text), 0, now, &last) && now - last < GAP_MS)
        return GAP_MS - (now - last);

    AUTO_FREE char *stamp = str_format("%lld", (long long)now);
    AUTO_FD int file = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
    if (file >= 0)
        fd_write_all(file, bytes_of(stamp));
    return 0;
}

static void notify(struct session *session, const char *program)
{
    struct attention *attention = session->attention;
    AUTO_FREE char *title = str_format("weir: %s", session->record.name);
    AUTO_FREE char *body = shown_text(attention->text);
    AUTO_STRINGS struct strings argv = {0};
    STRINGS_ADD(&argv, "notify-send", "--app-name=weir", "--", title, body);

    struct error err;
    struct process notifier;
    if (process_spawn(&(struct spawn){.program = program, .argv = argv.items, .outlives_parent = true},
                      &notifier, &err) < 0) {
        say("showing a notification: %s", err.message);
        return;
    }
    session_reap(session, &notifier);
}

/* The three ways in which notify-send finds a session bus. Over ssh or on a server there is usually none. */
static bool has_desktop(void)
{
    const char *address = getenv("DBUS_SESSION_BUS_ADDRESS"), *display = getenv("DISPLAY");
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    AUTO_FREE char *bus = runtime ? path_join(runtime, "bus") : NULL;
    return (address && *address) || (display && *display) || (bus && access(bus, F_OK) == 0);
}

static void deliver(struct session *session)
{
    struct attention *attention = session->attention;
    bool wanted = attention->waiting != OCCASION_NONE && session->config->attention.desktop &&
                  !session->watched && has_desktop();
    AUTO_FREE char *program = wanted ? path_find_program("notify-send", NULL) : NULL;

    int64_t wait = program ? take_turn(session) : 0;
    if (wait > 0) {
        timer_start(attention->gap, wait);
        return;
    }
    if (program)
        notify(session, program);
    attention->waiting = OCCASION_NONE;
}

static void on_gap(UNUSED int fd, UNUSED short what, void *owner)
{
    deliver(owner);
}

static void announce(struct session *session, enum occasion occasion, const char *text)
{
    struct attention *attention = session->attention;
    if (!attention || occasion < attention->waiting)
        return;
    attention->waiting = occasion;
    str_replace(&attention->text, text);
    deliver(session);
}

void attention_hear_turn(struct session *session, const struct turn *turn)
{
    struct attention *attention = session->attention;
    bool blocked = turn->activity == ACTIVITY_BLOCKED;
    if (attention->waiting <= OCCASION_BLOCKED)
        attention->waiting = OCCASION_NONE;
    if (!blocked && !turn->notable)
        return;
    AUTO_FREE char *text = str_format("%s%s.%s%s",
                                      blocked        ? "Waits for "
                                      : turn->failed ? "Its turn failed"
                                                     : "Has finished its turn",
                                      blocked ? need_phrase(turn->need) : "",
                                      turn->message ? " The program says: " : "", turn->message ?: "");
    announce(session, blocked ? OCCASION_BLOCKED : OCCASION_DONE, text);
}

void attention_hear(struct session *session, const struct message *event)
{
    struct attention *attention = session->attention;
    const struct question_event *question = BODY_IF(event, event_question);
    const struct answer_event *answer = BODY_IF(event, event_answer);
    const struct tripwire_event *tripwire = BODY_IF(event, event_tripwire);
    if (!attention)
        return;
    if (question || tripwire) {
        AUTO_FREE char *text = question ? str_format("Wants %s:%u. Answer in weir.",
                                                     question->target.host.text, question->target.port)
                                        : str_format("Alert: %s", tripwire->reason);
        str_replace(&attention->question, question ? question->id : NULL);
        announce(session, OCCASION_QUESTION, text);
    } else if (answer && answer->id && attention->waiting == OCCASION_QUESTION &&
               str_equal(answer->id, attention->question)) {
        attention->waiting = OCCASION_NONE;
    }
}

void attention_begin(struct session *session)
{
    session->attention = NEW(struct attention);
    session->attention->gap = evtimer_new(session->loop, on_gap, session);
}

/* The supervisor is about to exit and cannot wait, so an end that comes too soon after another notification
 * is not announced. */
void attention_finish(struct session *session)
{
    const struct record *record = &session->record;
    if (clock_unix_ms() - record->started < AT_ONCE_MS || !session->on_terminal ||
        !session->command_started || session->stopping)
        return;
    AUTO_FREE char *text =
        record->exit == 0 ? str_copy("Done.") : str_format("Failed, with status %d.", record->exit);
    announce(session, OCCASION_ENDED, text);
}

void attention_release(struct session *session)
{
    struct attention *attention = TAKE(session->attention);
    if (!attention)
        return;
    event_free(attention->gap);
    free(attention->text);
    free(attention->question);
    free(attention);
}
