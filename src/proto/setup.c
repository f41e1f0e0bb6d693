#include "weir/proto/setup.h"

SHAPE(left_part, REQUIRED(what), REQUIRED(why), NULLABLE(remedy))
SHAPE(setup_report, REQUIRED(agent), REQUIRED(brought), REQUIRED(providers), NULLABLE(problem),
      LIST(left, left_count, left_part))
SHAPE(setup_reports, LIST(items, count, setup_report, .key = "agents"))
