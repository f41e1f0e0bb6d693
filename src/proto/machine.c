#include "weir/proto/machine.h"

bool lent_gate_is_listed(const struct strings *lendable, const char *name)
{
    const char *number = str_after(name, "npm-");
    return strings_contain(lendable, name) ||
           (number && number_parse(number, 2, INT_MAX, &(int64_t){0}) && strings_contain(lendable, "npm"));
}

SHAPE(link_joining, OPTIONAL(patient), OPTIONAL(retries), OPTIONAL(ssh_agent))
SHAPE(link_order, REQUIRED(machine), OPTIONAL(session), REQUIRED(key_file), OPTIONAL(memory))
SHAPE(greeting, INLINE(hello, hello), REQUIRED(home), REQUIRED(key))
SHAPE(repository_state, REQUIRED(refs), OPTIONAL_AS(head, work_id), REQUIRED(config),
      REQUIRED(included_config), REQUIRED(general_config), REQUIRED(excludes), REQUIRED(attributes),
      REQUIRED(shallow), REQUIRED(absent))
SHAPE(work_position, OPTIONAL_AS(tree, work_id), OPTIONAL_AS(head, work_id))
SHAPE(shipment, REQUIRED_AS(repository, repository_state), REQUIRED(branch), REQUIRED(hide), REQUIRED(copied),
      OPTIONAL_AS(from, work_position), REQUIRED_AS(to, work_position), OPTIONAL_AS(base, work_id),
      OPTIONAL_AS(base_head, work_id), OPTIONAL_AS(user_head, work_id), OPTIONAL_AS(copies, work_id),
      OPTIONAL_AS(setup, work_id), REQUIRED(last_checkpoint), REQUIRED(what), OPTIONAL(token),
      OPTIONAL(keeps_files))
SHAPE(mirror_state, REQUIRED(root), REQUIRED_AS(tips, work_ids), REQUIRED_AS(setups, work_ids),
      REQUIRED_AS(held, work_ids), REQUIRED(has_record), REQUIRED(has_files))
SHAPE(far_checkpoint, REQUIRED(n), REQUIRED(time), INLINE(position, work_position), REQUIRED(why),
      OPTIONAL(of_commit))
SHAPE(far_work, INLINE(position, work_position), LIST(kept, kept_count, named_id),
      LIST(checkpoints, checkpoint_count, far_checkpoint), REQUIRED(omissions), OPTIONAL(token),
      REQUIRED(pack_bytes))
SHAPE(fetch_wish, REQUIRED_AS(held, work_ids), REQUIRED(since), REQUIRED(last_checkpoint), OPTIONAL(as_saved))
SHAPE(work_fetch, INLINE(place, work_place), INLINE(wish, fetch_wish))
SHAPE(work_receipt, INLINE(place, work_place), REQUIRED_AS(shipment, shipment), REQUIRED(starts))
SHAPE(work_dispatch, INLINE(place, work_place), OPTIONAL(home), OPTIONAL(source), REQUIRED(policy))
SHAPE(lent_gate, REQUIRED(name), REQUIRED(hosts), REQUIRED(allow), OPTIONAL(placeholder), OPTIONAL(header),
      OPTIONAL(other_credentials), OPTIONAL(plain), REQUIRED_AS(form, secret_form), OPTIONAL(service),
      OPTIONAL(repository), OPTIONAL(git_path), OPTIONAL(host_port), OPTIONAL(secret))
SHAPE(lent_gates, LIST(items, count, lent_gate, .key = "gates"), REQUIRED(lendable))
SHAPE(lent_file, REQUIRED(path), REQUIRED(base64))
SHAPE(hosting, REQUIRED(id), REQUIRED(project), REQUIRED(directory), OPTIONAL(profile),
      OPTIONAL(profile_text), OPTIONAL(resumes), REQUIRED(variables), REQUIRED(uses),
      LIST(files, file_count, lent_file), INLINE(gates, lent_gates))
SHAPE(policy_change, REQUIRED(policy), POINTER(answer, answer), OPTIONAL(taken_back))

#define REPLY_TYPE "reply"
DEFINE_PROTOCOL(link_requests, LINK_REQUESTS, "To the link of a machine")
DEFINE_PROTOCOL(link_reports, LINK_REPORTS, "From the link of a machine")
