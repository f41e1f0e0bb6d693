/* What a program is at. It does no I/O, and the clock is passed in. The first of these that exists is
 * believed:
 *
 *     its reports   OSC 7501, one record for each id; the most urgent counts
 *     its rules     texts of its profile, looked for in its title and on its screen
 *     its output    printing is working, and a bell is blocked until the next key
 *
 * A program at rest is idle until it has had a turn, and done after that. A turn that weir has begun counts
 * as under way until the program shows it, or has had time to. */
#ifndef WEIR_TERM_ACTIVITY_H
#define WEIR_TERM_ACTIVITY_H

#include "grid.h"

enum { ACTIVITY_MAX_RECORDS = 64 };

/* In the order of urgency. */
enum reported { REPORTED_IDLE, REPORTED_DONE, REPORTED_ERROR, REPORTED_WORKING, REPORTED_BLOCKED };

struct activity_record {
    char *id, *message;
    enum reported state;
    enum need need;
};

/* Zeroed is ready. */
struct tracker {
    struct turn turn;

    struct activity_record records[ACTIVITY_MAX_RECORDS];
    size_t record_count;
    struct activity_rules rules;
    enum activity ruled; /* blocked, working, or anything else for neither */

    int64_t printed, printed_unasked; /* the last output; the last that was no echo */
    int64_t prompted;                 /* the last input or new size */
    bool calling;
    int64_t rang, rang_at_line;
    char *rang_with;

    enum { AWAITS_NOTHING, AWAITS_FIRST_TURN, AWAITS_TURN } awaits;
    int64_t awaited_since;
    bool begun_by_weir, queued; /* the second: it was sent more while it worked */
    int64_t working_since;      /* 0 until its first turn */
    int64_t resting_since;      /* 0 unless a turn seems to be over */
};

void tracker_release(struct tracker *tracker);
void tracker_start(struct tracker *tracker, const struct term_program *program, int64_t now);
bool tracker_has_rules(const struct tracker *tracker);
bool tracker_knows_dialogs(const struct tracker *tracker); /* by reports or rules */

/* `line` is the number of the screen's first. */
void tracker_hear_output(struct tracker *tracker, int64_t line, int64_t now);
void tracker_hear_bell(struct tracker *tracker, const char *notification, int64_t line, int64_t now);
void tracker_hear_input(struct tracker *tracker, bool typed, int64_t now);
void tracker_hear_report(struct tracker *tracker, const char *fields);
void tracker_hear_sent(struct tracker *tracker, int64_t now);

/* Applies the rules. */
void tracker_look(struct tracker *tracker, const char *title, const struct term_grid *grid);

/* Brings `turn` up to date. Returns when that is next due with nothing heard, or 0. */
int64_t tracker_update(struct tracker *tracker, int64_t now);

#endif
