#include "weir/proto/terminal.h"

NUMBER_SHAPE(term_activity_number, enum term_activity, TERM_IDLE, TERM_CALLING)
TUPLE(term_span, REQUIRED(start.line), REQUIRED(start.col), REQUIRED(end.line), REQUIRED(end.col))

SHAPE(term_size, REQUIRED(rows), REQUIRED(cols))
SHAPE(term_activity_report, REQUIRED_AS(state, term_activity_number), OPTIONAL(text))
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
