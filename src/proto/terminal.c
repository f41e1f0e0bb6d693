#include "weir/proto/terminal.h"

const char *activity_name(enum activity activity)
{
    static const char *const names[] = {"starting", "working", "idle", "blocked", "done", "ended"};
    return names[activity];
}

const char *need_phrase(enum need need)
{
    static const char *const phrases[] = {"you", "your permission", "your answer", "a login"};
    return phrases[need];
}

WORD_SHAPE(activity, ACTIVITY_ENDED, activity_name(value))
WORD_SHAPE(need, NEED_LOGIN, ONE_OF("unsaid", "permission", "question", "auth"))
TUPLE(term_span, REQUIRED(start.line), REQUIRED(start.col), REQUIRED(end.line), REQUIRED(end.col))

SHAPE(term_size, REQUIRED(rows), REQUIRED(cols))
SHAPE(turn, REQUIRED_AS(activity, activity), OPTIONAL_AS(need, need), OPTIONAL(message), OPTIONAL(failed),
      OPTIONAL(notable))
SHAPE(term_program, REQUIRED(rules.blocked, .key = "blocked"), REQUIRED(rules.working, .key = "working"),
      REQUIRED(has_task))
SHAPE(term_switch, REQUIRED(value))
SHAPE(term_pointer, REQUIRED(row), REQUIRED(col), REQUIRED(button), REQUIRED(pressed), REQUIRED(mods))
SHAPE(term_colours, REQUIRED(fg), REQUIRED(bg))
SHAPE(term_scroll, REQUIRED(top))
SHAPE(term_search, REQUIRED(text), REQUIRED_AS(from, term_span), REQUIRED(backward))
SHAPE(term_selection, POINTER(span, term_span))

#define REPLY_TYPE "saved"
DEFINE_PROTOCOL(term_orders, TERM_ORDERS, "Supervisor to terminal")
DEFINE_PROTOCOL(term_reports, TERM_REPORTS, "Terminal to supervisor")
DEFINE_PROTOCOL(viewer_input, VIEWER_INPUT, "Viewer to terminal")
DEFINE_PROTOCOL(viewer_output, VIEWER_OUTPUT, "Terminal to viewer")
