#include "weir/proto/control.h"

SHAPE(record, REQUIRED(id), REQUIRED(name), REQUIRED_AS(options, run_options), REQUIRED(command),
      REQUIRED(directory), REQUIRED_AS(mode, mode), REQUIRED_AS(runtime, runtime_kind), NULLABLE(image),
      NULLABLE(image_digest), NULLABLE(branch), NULLABLE(worktree), REQUIRED(socket_dir), REQUIRED(set_up),
      REQUIRED(created), REQUIRED(started), REQUIRED(ended), REQUIRED(pid), REQUIRED(exit),
      REQUIRED_AS(status, json), OPTIONAL(workspaces), OPTIONAL(interrupted), OPTIONAL(layers),
      OPTIONAL(memory), OPTIONAL(emulated), OPTIONAL(inside))
SHAPE(fork_order, REQUIRED(stem), REQUIRED(folder), OPTIONAL(checks, .restricts = true), OPTIONAL(resumes),
      LIST(sources, source_count, work_source))
SHAPE(start_request, POINTER(options, run_options), OPTIONAL(name), OPTIONAL(directory), OPTIONAL(project),
      OPTIONAL(resume), OPTIONAL(command), OPTIONAL(sandboxed, .restricts = true),
      INLINE(extent, terminal_extent), INLINE(powers, powers), POINTER(fork, fork_order, .restricts = true),
      POINTER(hosting, hosting, .restricts = true), OPTIONAL(rejoins, .restricts = true))
SHAPE(session_report, REQUIRED_AS(record, record), REQUIRED(frozen), REQUIRED(starting), OPTIONAL(ending),
      OPTIONAL(watched), INLINE(hello, hello), OPTIONAL(project), OPTIONAL(dir))
SHAPE(last_word, INLINE(ending, ending), POINTER(record, record))
SHAPE(logged_event, REQUIRED_AS(event, json))
SHAPE(exec_request, REQUIRED(command), INLINE(extent, terminal_extent), REQUIRED(detached))
SHAPE(signal_request, REQUIRED(signal))
SHAPE(new_name, REQUIRED(name))
SHAPE(question_id, REQUIRED(id))
SHAPE(alert_kind, REQUIRED(kind))
SHAPE(rule_request, REQUIRED(rule), REQUIRED_AS(verdict, verdict), REQUIRED_AS(scope, scope),
      OPTIONAL(read, .restricts = true))
SHAPE(revocation, OPTIONAL(rule), OPTIONAL(preset))
SHAPE(confirmation, REQUIRED(done))

#define REPLY_TYPE "reply"
DEFINE_PROTOCOL(control_requests, CONTROL_REQUESTS, "Service to supervisor")
DEFINE_PROTOCOL(control_reports, CONTROL_REPORTS, "Supervisor to service")
