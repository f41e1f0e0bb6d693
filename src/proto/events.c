#include "weir/proto/events.h"

SHAPE(start_event, REQUIRED(session), REQUIRED(project), REQUIRED(mode), REQUIRED(command), OPTIONAL(runtime),
      OPTIONAL(image), REQUIRED(resumed), OPTIONAL(machine), OPTIONAL(machine_key))
SHAPE(system_event, REQUIRED(sudo), REQUIRED(docker), REQUIRED(other_ids), REQUIRED(packages),
      REQUIRED(devices), REQUIRED(layers))
SHAPE(image_event, REQUIRED(image), REQUIRED(digest))
SHAPE(command_event, REQUIRED(command))
SHAPE(exit_event, REQUIRED(status))
SHAPE(send_event, REQUIRED(bytes))
SHAPE(copy_event, REQUIRED(direction), REQUIRED(path), REQUIRED(bytes))
SHAPE(rename_event, REQUIRED(from), REQUIRED(to))
SHAPE(reason_event, OPTIONAL(reason), OPTIONAL(by))
SHAPE(verify_event, REQUIRED(checks))
SHAPE(limits_event, REQUIRED(memory), REQUIRED(processes), REQUIRED(time_limit), OPTIONAL(memory_by),
      OPTIONAL(processes_by))
SHAPE(gate_event, REQUIRED(gate), REQUIRED(hosts))
SHAPE(policy_event, REQUIRED(rules), OPTIONAL(unrestricted), OPTIONAL(ask, .fallback = -1),
      REQUIRED(settings))
SHAPE(lookup_event, REQUIRED_AS(host, host), REQUIRED(type), REQUIRED_AS(decision, verdict), REQUIRED(by),
      REQUIRED(forwarded))
SHAPE(event_connection, INLINE(target, target), OPTIONAL(via))
SHAPE(decision_event, INLINE(connection, event_connection), REQUIRED_AS(decision, verdict), REQUIRED(by),
      OPTIONAL(rule), OPTIONAL(reason), OPTIONAL(question), OPTIONAL(command), OPTIONAL(quiet),
      OPTIONAL(address), OPTIONAL(method), OPTIONAL(path), OPTIONAL(gate), OPTIONAL(size))
SHAPE(unreachable_event, INLINE(connection, event_connection), REQUIRED(reason))
SHAPE(close_event, INLINE(connection, event_connection), REQUIRED(sent), REQUIRED(received))
SHAPE(upload_event, REQUIRED_AS(host, host), REQUIRED(sent))
SHAPE(overflow_event, REQUIRED(limit), REQUIRED(refused))
SHAPE(question_event, REQUIRED(id), INLINE(target, target), OPTIONAL(command), OPTIONAL(address),
      OPTIONAL(method), OPTIONAL(path), OPTIONAL(size, .fallback = -1), OPTIONAL(detail))
SHAPE(answer_event, OPTIONAL(id), OPTIONAL_AS(target.host, host, .key = "host"),
      OPTIONAL(target.port, .key = "port"), REQUIRED(rule), REQUIRED_AS(decision, verdict),
      REQUIRED_AS(scope, scope), REQUIRED(by))
SHAPE(revoke_event, OPTIONAL(id), REQUIRED(rule))
SHAPE(open_event, REQUIRED(seconds), OPTIONAL(why), OPTIONAL(read, .restricts = true))
SHAPE(package_event, REQUIRED(ecosystem), REQUIRED(name), REQUIRED(version), REQUIRED_AS(decision, verdict),
      OPTIONAL(reason))
SHAPE(call_event, REQUIRED(gate), REQUIRED(action), REQUIRED_AS(decision, verdict), REQUIRED(by))
SHAPE(port_event, REQUIRED(port), REQUIRED(host_port), OPTIONAL(removed))
SHAPE(network_event, REQUIRED(state), OPTIONAL(reason))
SHAPE(tripwire_event, REQUIRED(wire), REQUIRED(reason), REQUIRED(action))
SHAPE(checkpoint_event, REQUIRED(n), REQUIRED_AS(commit, work_id), REQUIRED(files), OPTIONAL(missing),
      OPTIONAL(tracked))
SHAPE(land_event, REQUIRED_AS(tree, work_id), REQUIRED_AS(commits, work_ids), REQUIRED_AS(head, work_id),
      REQUIRED(files), OPTIONAL(branch))
SHAPE(branch_event, OPTIONAL(branch), OPTIONAL(remote))
SHAPE(check_event, REQUIRED_AS(id, work_id), REQUIRED(command), REQUIRED(status))
SHAPE(fork_event, REQUIRED(from))
SHAPE(sync_event, REQUIRED_AS(commit, work_id))
SHAPE(rewind_event, REQUIRED(n))
SHAPE(discard_event, REQUIRED(files))
SHAPE(mode_event, REQUIRED(mode), OPTIONAL(seconds), OPTIONAL(why))
SHAPE(trust_event, REQUIRED(allowances), REQUIRED(lifted))

DEFINE_PROTOCOL(log_events, LOG_EVENTS, "Log events", .type_key = "event")
