#include "weir/proto/service.h"

bool session_has_failed(const struct session_status *session)
{
    enum activity activity = session_activity(session, NULL);
    return activity == ACTIVITY_ENDED ? session->exit != 0
                                      : activity == ACTIVITY_DONE && session->live.turn.turn.failed;
}

enum activity session_activity(const struct session_status *session, int64_t *since)
{
    static const enum activity by_output[] = {[OUTPUT_NO_TERMINAL] = ACTIVITY_WORKING,
                                              [OUTPUT_QUIET] = ACTIVITY_IDLE,
                                              [OUTPUT_PRINTING] = ACTIVITY_WORKING,
                                              [OUTPUT_RANG] = ACTIVITY_BLOCKED};
    const struct live_status *live = &session->live;
    enum activity activity = live->turn.since ? live->turn.turn.activity : by_output[live->output];
    int64_t time = live->turn.since ?: session->started;
    if (session->starting)
        activity = ACTIVITY_STARTING;
    for (size_t i = 0; i < live->inbox.question_count && activity != ACTIVITY_BLOCKED; i++) {
        if (live->inbox.questions[i].held) {
            activity = ACTIVITY_BLOCKED;
            time = live->inbox.questions[i].asked_ms;
        }
    }
    if (session->state == STATE_STOPPED) {
        activity = ACTIVITY_ENDED;
        time = session->ended ?: time;
    }
    if (since)
        *since = time;
    return activity;
}

const char *session_silence(const struct session_status *session)
{
    return session->unreachable ? session->live.link_problem ?: "its supervisor does not answer" : NULL;
}

const char *session_state_name(enum session_state state)
{
    static const char *const names[] = {"running", "frozen", "stopped"};
    return names[state];
}

WORD_SHAPE(session_state, STATE_STOPPED, session_state_name(value))
WORD_SHAPE(log_weight, LOG_ALARMING, ONE_OF("routine", "plain", "granted", "waiting", "alarming"))
WORD_SHAPE(check_result, CHECK_SKIPPED, ONE_OF("ok", "failed", "skipped"))
WORD_SHAPE(finding_result, FINDING_UNTRIED, ONE_OF("ok", "absent", "failed", "untried"))

SHAPE(setting, REQUIRED(section), REQUIRED(key), REQUIRED(value), REQUIRED_AS(origin, origin), OPTIONAL(file),
      OPTIONAL(line))
LIST_SHAPE(settings, setting)
SHAPE(about, OPTIONAL(project), OPTIONAL(session))
SHAPE(session_status, REQUIRED(id), REQUIRED(name), REQUIRED(project), REQUIRED_AS(state, session_state),
      OPTIONAL(machine), OPTIONAL(starting), OPTIONAL(ending), OPTIONAL(unreachable), OPTIONAL(unheard),
      OPTIONAL(task), OPTIONAL(ended), OPTIONAL(finished), OPTIONAL(retired), OPTIONAL(landed),
      REQUIRED(command), REQUIRED_AS(mode, mode), REQUIRED_AS(runtime, runtime_kind), OPTIONAL(emulated),
      OPTIONAL(image), OPTIONAL(image_digest), OPTIONAL(branch), OPTIONAL(worktree), REQUIRED(created),
      REQUIRED(started), REQUIRED(pid), REQUIRED(exit), REQUIRED_AS(live, live_status))
SHAPE(list_request, INLINE(about, about), OPTIONAL(all), OPTIONAL(quick))
SHAPE(session_list, LIST(items, count, session_status), REQUIRED(all))
SHAPE(launch_request, INLINE(about, about), POINTER(options, run_options), OPTIONAL(name), OPTIONAL(command),
      OPTIONAL(sandboxed, .restricts = true), OPTIONAL(restart), INLINE(extent, terminal_extent),
      INLINE(powers, powers))
SHAPE(session_exec, INLINE(about, about), INLINE(exec, exec_request))
SHAPE(about_text, INLINE(about, about), REQUIRED(text))
SHAPE(about_choice, INLINE(about, about), REQUIRED(chosen))
SHAPE(policy_request, INLINE(about, about), REQUIRED(chosen), POINTER(target, target))
SHAPE(sentences, REQUIRED(items))
SHAPE(reached, REQUIRED(names), OPTIONAL(problem))
SHAPE(screen_request, INLINE(about, about), OPTIONAL(styled), OPTIONAL(history), OPTIONAL(seen))
SHAPE(shell_request, INLINE(about, about), INLINE(extent, terminal_extent))
SHAPE(file_put, REQUIRED(text), OPTIONAL(stale_ms))
SHAPE(file_to_put, INLINE(about, about), OPTIONAL(path), OPTIONAL(name), REQUIRED(folder),
      REQUIRED(executable), OPTIONAL(size))
SHAPE(file_size, OPTIONAL(size))
SHAPE(files_request, INLINE(about, about), REQUIRED(path), REQUIRED(destination))
SHAPE(listed_file, REQUIRED(path), REQUIRED(folder), REQUIRED(executable), OPTIONAL(flag))
SHAPE(listed_files, LIST(items, count, listed_file, .key = "files"))
SHAPE(last_screen, REQUIRED_AS(session, session_status), OPTIONAL(text))
SHAPE(project_status, OPTIONAL(root), REQUIRED_AS(mode, mode), OPTIONAL(until), OPTIONAL(why),
      OPTIONAL(mode_problem), OPTIONAL(trusted_refusal), OPTIONAL(has_command), OPTIONAL(agent_command),
      OPTIONAL(has_machines))
SHAPE(mode_change, INLINE(about, about), REQUIRED_AS(mode, mode), OPTIONAL(seconds, .restricts = true),
      OPTIONAL(why))
SHAPE(proposal_report, REQUIRED(text), REQUIRED(path), REQUIRED(notes))
SHAPE(session_answer, INLINE(about, about), INLINE(answer, answer))
SHAPE(session_opening, INLINE(about, about), INLINE(opening, open_event))
SHAPE(session_forward, INLINE(about, about), INLINE(forward, forward), OPTIONAL(remove, .restricts = true))
SHAPE(rule_change, INLINE(about, about), INLINE(rule, rule_request))
SHAPE(rule_removal, INLINE(about, about), REQUIRED(rule), REQUIRED(places))
SHAPE(named_rules, REQUIRED(session), INLINE(own, session_rules))
SHAPE(policy_report, REQUIRED_AS(rules, rule_entries), LIST(sessions, session_count, named_rules),
      REQUIRED_AS(in_force, settings), REQUIRED_AS(untrusted, settings), REQUIRED_AS(lifted, settings),
      REQUIRED(notices), REQUIRED(ignored), OPTIONAL(file), OPTIONAL(file_text))
SHAPE(review_request, INLINE(about, about), OPTIONAL_AS(from, work_id), OPTIONAL_AS(to, work_id),
      OPTIONAL(listed), OPTIONAL(most_files), OPTIONAL(with_diff), OPTIONAL(path), OPTIONAL(old_path),
      OPTIONAL(binary), OPTIONAL(paths), OPTIONAL(other, .restricts = true), OPTIONAL(marks_new),
      OPTIONAL(of_commit), OPTIONAL(workspace))
SHAPE(work_changes, REQUIRED_AS(from, work_id), REQUIRED_AS(to, work_id), REQUIRED_AS(files, work_files),
      OPTIONAL(unlisted), REQUIRED(omissions), OPTIONAL(diff_path), OPTIONAL(diff_problem),
      REQUIRED_AS(diff, work_diff))
SHAPE(session_transfer, INLINE(about, about), INLINE(options, work_options),
      OPTIONAL_AS(shown, work_versions, .key = "versions", .restricts = true), OPTIONAL(unchecked))
SHAPE(session_look, INLINE(about, about), REQUIRED_AS(id, work_id), REQUIRED_AS(tree, work_id))
SHAPE(session_remark, INLINE(about, about), INLINE(remark, work_remark))
SHAPE(fork_request, INLINE(about, about), OPTIONAL(name), OPTIONAL(checkpoint), OPTIONAL(command),
      INLINE(extent, terminal_extent))
SHAPE(push_request, INLINE(about, about), REQUIRED(branch), OPTIONAL(title), OPTIONAL(pull_request),
      OPTIONAL(draft, .restricts = true), OPTIONAL(receipt), OPTIONAL(no_prompts),
      OPTIONAL(dry, .restricts = true))
SHAPE(undo_request, INLINE(about, about), OPTIONAL(branch, .restricts = true))
SHAPE(session_drift, INLINE(behind, work_drift), REQUIRED(disk))
SHAPE(clearing_request, INLINE(about, about), OPTIONAL(all), OPTIONAL(dry, .restricts = true))
SHAPE(cleared, REQUIRED(what), REQUIRED(size), OPTIONAL(unlanded), OPTIONAL(problem))
SHAPE(log_request, INLINE(about, about), OPTIONAL(last, .fallback = -1), OPTIONAL(offset), OPTIONAL(follow),
      OPTIONAL(stored))
SHAPE(log_entry, REQUIRED(time_ms), REQUIRED_AS(weight, log_weight), REQUIRED(event), REQUIRED(sentence))
SHAPE(log_entries, LIST(items, count, log_entry), REQUIRED(offset))
SHAPE(log_check, INLINE(about, about), REQUIRED(target), OPTIONAL(key))
SHAPE(log_finding, REQUIRED(entries), REQUIRED(sealed), REQUIRED(head))
SHAPE(image_status, REQUIRED(digest), REQUIRED(references), REQUIRED(sessions), REQUIRED(size),
      REQUIRED(pulled))
SHAPE(image_list, LIST(items, count, image_status))
SHAPE(check, REQUIRED(area), REQUIRED(claim, .key = "check"), REQUIRED_AS(result, check_result),
      NULLABLE(detail))
SHAPE(checks, LIST(items, count, check))
SHAPE(finding, REQUIRED(name), REQUIRED_AS(result, finding_result), REQUIRED(text))
SHAPE(known_names, REQUIRED(profiles), REQUIRED(gates), OPTIONAL(machines))
SHAPE(scratch, REQUIRED(folder), REQUIRED(root), OPTIONAL(command))
SHAPE(login_keeping, INLINE(about, about), REQUIRED(text), OPTIONAL(inside))
SHAPE(demo_request, INLINE(about, about), REQUIRED(port))
SHAPE(machine_status, REQUIRED(name), NULLABLE(ssh), NULLABLE(kubernetes), REQUIRED(gates),
      REQUIRED(sessions), NULLABLE(release), NULLABLE(key), NULLABLE(problem))
SHAPE(machine_list, LIST(items, count, machine_status))
SHAPE(mirror_request, INLINE(about, about), REQUIRED(mirror), OPTIONAL(policy, .restricts = true))
SHAPE(shipping_request, INLINE(to, mirror_request), REQUIRED_AS(shipment, shipment), REQUIRED(starts),
      OPTIONAL(source))
SHAPE(fetch_request, INLINE(about, about), INLINE(wish, fetch_wish))
SHAPE(session_work, REQUIRED(id), REQUIRED_AS(saved, work_saved), OPTIONAL(problem))
SHAPE(session_overlap, REQUIRED(id), OPTIONAL(with), REQUIRED(paths))
SHAPE(session_event, REQUIRED(id), REQUIRED_AS(event, json))
SHAPE(session_notice, REQUIRED(id), REQUIRED(text))
SHAPE(session_ending, REQUIRED(id), INLINE(ending, ending))

#define REPLY_TYPE "reply"
DEFINE_PROTOCOL(service_requests, SERVICE_REQUESTS, "Client to service")
DEFINE_PROTOCOL(service_reports, SERVICE_REPORTS, "Service to client")
