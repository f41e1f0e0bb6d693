#include "activity.h"

#include <stdlib.h>
#include <string.h>

#include "weir/base/base64.h"
#include "weir/sys.h"

enum {
    ECHO_MS = 300, /* output this soon after input is no sign of work */
    QUIET_MS = 2000,
    RULES_SETTLE_MS = 1000, /* a screen is drawn anew between two steps of one turn */
    TURN_BEGINS_MS = 10 * 1000,
    FIRST_TURN_BEGINS_MS = 30 * 1000,
    LONG_WORK_MS = 10 * 1000,
    FIELDS_MAX_BYTES = 8192,
};

static void drop_record(struct tracker *tracker, size_t index)
{
    free(tracker->records[index].id);
    free(tracker->records[index].message);
    tracker->records[index] = tracker->records[--tracker->record_count];
}

void tracker_release(struct tracker *tracker)
{
    while (tracker->record_count)
        drop_record(tracker, 0);
    strings_release(&tracker->rules.blocked);
    strings_release(&tracker->rules.working);
    free(tracker->rang_with);
    free(tracker->turn.message);
    *tracker = (struct tracker){0};
}

void tracker_start(struct tracker *tracker, const struct term_program *program, int64_t now)
{
    tracker_release(tracker);
    strings_copy(&tracker->rules.blocked, &program->rules.blocked);
    strings_copy(&tracker->rules.working, &program->rules.working);
    tracker->begun_by_weir = program->has_task;
    tracker->awaits = program->has_task ? AWAITS_FIRST_TURN : AWAITS_NOTHING;
    tracker->awaited_since = now;
}

bool tracker_has_rules(const struct tracker *tracker)
{
    return tracker->rules.blocked.count || tracker->rules.working.count;
}

bool tracker_knows_dialogs(const struct tracker *tracker)
{
    return tracker->record_count || tracker_has_rules(tracker);
}

/* Output */

/* A program that rang and then goes on printing new lines was not waiting after all. */
void tracker_hear_output(struct tracker *tracker, int64_t line, int64_t now)
{
    tracker->printed = now;
    if (tracker->calling && now - tracker->rang < QUIET_MS)
        tracker->rang_at_line = line;
    if (tracker->calling ? line <= tracker->rang_at_line : now - tracker->prompted < ECHO_MS)
        return;
    tracker->calling = false;
    tracker->printed_unasked = now;
}

void tracker_hear_bell(struct tracker *tracker, const char *notification, int64_t line, int64_t now)
{
    if (!notification && now - tracker->prompted < ECHO_MS)
        return;
    if (notification || !tracker->calling) {
        free(tracker->rang_with);
        tracker->rang_with = notification ? str_format("%.*s", TURN_MESSAGE_MAX_BYTES, notification) : NULL;
    }
    tracker->calling = true;
    tracker->rang = now;
    tracker->rang_at_line = line;
}

void tracker_hear_input(struct tracker *tracker, bool typed, int64_t now)
{
    tracker->prompted = now;
    if (typed && tracker->calling) {
        tracker->calling = false;
        tracker->printed_unasked = 0;
    }
}

void tracker_hear_sent(struct tracker *tracker, int64_t now)
{
    tracker->queued = tracker->turn.activity == ACTIVITY_WORKING;
    tracker->begun_by_weir = true;
    tracker->awaits = AWAITS_TURN;
    tracker->awaited_since = now;
    tracker->prompted = 0;
}

/* Reports */

static int word_index(const char *word, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (str_equal(word, words[i]))
            return (int)i;
    return -1;
}

static char *decoded_message(const char *base64)
{
    AUTO_BUFFER struct buffer text = {0};
    if (!base64 || !base64_decode(bytes_of(base64), &text) || !*buffer_text(&text))
        return NULL;
    return str_format("%.*s", TURN_MESSAGE_MAX_BYTES, buffer_text(&text));
}

/* At the limit the least urgent record gives way, so that no flood of them can hide a blocked one. */
static void make_room(struct tracker *tracker)
{
    size_t least = 0;
    for (size_t i = 1; i < tracker->record_count; i++)
        least = tracker->records[i].state < tracker->records[least].state ? i : least;
    if (tracker->record_count == ACTIVITY_MAX_RECORDS)
        drop_record(tracker, least);
}

void tracker_hear_report(struct tracker *tracker, const char *fields)
{
    static const char *const states[] = {"idle", "done", "error", "working", "blocked"};
    static const char *const needs[] = {"", "permission", "question", "auth"};
    AUTO_STRINGS struct strings values = {0};
    AUTO_FREE char *bounded = str_format("%.*s", FIELDS_MAX_BYTES, fields);
    strings_split(&values, bounded, ":");
    const char *id = strings_variable(&values, "id") ?: "", *word = strings_variable(&values, "state");
    int state = word_index(word, states, ARRAY_LENGTH(states));
    int need = word_index(strings_variable(&values, "kind"), needs, ARRAY_LENGTH(needs));
    bool clears = str_equal(word, "clear");
    if (state < 0 && !clears)
        return;

    for (size_t i = tracker->record_count; i-- > 0;)
        if (clears ? !*id || path_below(tracker->records[i].id, id) : str_equal(tracker->records[i].id, id))
            drop_record(tracker, i);
    if (clears)
        return;
    make_room(tracker);
    tracker->records[tracker->record_count++] =
        (struct activity_record){str_copy(id), decoded_message(strings_variable(&values, "msg")),
                                 (enum reported)state, need < 0 ? NEED_UNSAID : (enum need)need};
    if (state == REPORTED_DONE || state == REPORTED_ERROR)
        tracker->awaits = AWAITS_NOTHING;
}

/* Rules */

static bool holds(const struct strings *rules, const char *place, const char *text)
{
    for (size_t i = 0; i < rules->count; i++)
        if (str_after(rules->items[i], place) && strstr(text, str_after(rules->items[i], place)))
            return true;
    return false;
}

void tracker_look(struct tracker *tracker, const char *title, const struct term_grid *grid)
{
    AUTO_BUFFER struct buffer screen = {0};
    if (tracker->record_count || !tracker_has_rules(tracker))
        return;
    term_grid_copy(grid, (struct term_span){{term_grid_top(grid), 0}, {term_grid_end(grid), 0}}, &screen);
    /* The screen comes first, since a title can stay as it was after a dialog has closed. */
    const char *const places[][2] = {{"screen:", buffer_text(&screen)}, {"title:", title}};
    tracker->ruled = ACTIVITY_IDLE;
    for (size_t i = 0; i < ARRAY_LENGTH(places) && tracker->ruled == ACTIVITY_IDLE; i++) {
        if (holds(&tracker->rules.blocked, places[i][0], places[i][1]))
            tracker->ruled = ACTIVITY_BLOCKED;
        else if (holds(&tracker->rules.working, places[i][0], places[i][1]))
            tracker->ruled = ACTIVITY_WORKING;
    }
}

/* The turn */

/* What the best source says now. It borrows its message. */
static struct activity_record sign_of(const struct tracker *tracker, int64_t now)
{
    const struct activity_record *urgent = tracker->records;
    for (size_t i = 1; i < tracker->record_count; i++)
        urgent = tracker->records[i].state > urgent->state ? &tracker->records[i] : urgent;
    if (tracker->record_count)
        return *urgent;
    if (tracker_has_rules(tracker))
        return (struct activity_record){.state = tracker->ruled == ACTIVITY_BLOCKED   ? REPORTED_BLOCKED
                                                 : tracker->ruled == ACTIVITY_WORKING ? REPORTED_WORKING
                                                                                      : REPORTED_IDLE};
    if (tracker->calling)
        return (struct activity_record){.message = tracker->rang_with, REPORTED_BLOCKED};
    bool printing = tracker->printed_unasked && now - tracker->printed_unasked < QUIET_MS;
    return (struct activity_record){.state = printing ? REPORTED_WORKING : REPORTED_IDLE};
}

static void become(struct tracker *tracker, struct turn turn)
{
    turn.message = str_copy(turn.message);
    free(tracker->turn.message);
    tracker->turn = turn;
}

/* An agent whose profile knows its screens, and that shows none of them, is at some dialog of its start. */
static int64_t await_first_turn(struct tracker *tracker, int64_t now)
{
    int64_t due = (tracker->printed ?: tracker->awaited_since) + FIRST_TURN_BEGINS_MS;
    enum activity overdue = tracker_knows_dialogs(tracker) ? ACTIVITY_BLOCKED : ACTIVITY_DONE;
    become(tracker, (struct turn){now < due ? ACTIVITY_STARTING : overdue});
    return now < due ? due : 0;
}

static int64_t come_to_rest(struct tracker *tracker, const struct activity_record *sign, int64_t now)
{
    bool by_output = !tracker_knows_dialogs(tracker);
    bool was_busy = tracker->turn.activity == ACTIVITY_WORKING || tracker->turn.activity == ACTIVITY_BLOCKED;
    if (sign->state == REPORTED_IDLE && !tracker->working_since && tracker->turn.activity != ACTIVITY_DONE) {
        become(tracker, (struct turn){ACTIVITY_IDLE});
        return 0;
    }
    tracker->resting_since = tracker->resting_since ?: now;
    int64_t due = tracker->resting_since + (by_output               ? 0
                                            : tracker->queued       ? QUIET_MS
                                            : tracker->record_count ? 0
                                                                    : RULES_SETTLE_MS);
    if (was_busy && now < due)
        return due;
    if (tracker->turn.activity == ACTIVITY_DONE && sign->state == REPORTED_IDLE)
        return 0;
    bool notable = !by_output || tracker->begun_by_weir || now - tracker->working_since >= LONG_WORK_MS;
    become(tracker,
           (struct turn){ACTIVITY_DONE, .message = sign->message, sign->state == REPORTED_ERROR, notable});
    tracker->begun_by_weir = tracker->queued = false;
    return 0;
}

int64_t tracker_update(struct tracker *tracker, int64_t now)
{
    const struct activity_record sign = sign_of(tracker, now);
    bool works = sign.state == REPORTED_WORKING, blocked = sign.state == REPORTED_BLOCKED;
    bool awaited = tracker->awaits == AWAITS_TURN && now < tracker->awaited_since + TURN_BEGINS_MS;
    if (works || (tracker->awaits == AWAITS_TURN && (blocked || !awaited)))
        tracker->awaits = AWAITS_NOTHING;
    if ((works || awaited) && tracker->turn.activity != ACTIVITY_WORKING)
        tracker->working_since = now;
    if (works || blocked || awaited) {
        tracker->resting_since = 0;
        become(tracker, blocked ? (struct turn){ACTIVITY_BLOCKED, sign.need, sign.message}
                                : (struct turn){ACTIVITY_WORKING, .message = works ? sign.message : NULL});
        bool printing = works && now < tracker->printed_unasked + QUIET_MS;
        return printing                         ? tracker->printed_unasked + QUIET_MS
               : tracker->awaits == AWAITS_TURN ? tracker->awaited_since + TURN_BEGINS_MS
                                                : 0;
    }
    return tracker->awaits == AWAITS_FIRST_TURN ? await_first_turn(tracker, now)
                                                : come_to_rest(tracker, &sign, now);
}
