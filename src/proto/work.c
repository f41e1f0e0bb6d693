#include "weir/proto/work.h"

#include <string.h>

static struct doc *encode_id(const void *value)
{
    return doc_of_string(((const struct work_id *)value)->hex);
}

static bool decode_id(const struct doc *json, void *value)
{
    struct work_id *id = value;
    const char *text = doc_as_string(json, "?");
    size_t length = strspn(text, "0123456789abcdef");
    if (text[length] || (length && length != sizeof id->hex - 1))
        return false;
    memcpy(id->hex, text, length);
    return true;
}

enum work_change work_file_change(const struct work_file *file)
{
    return file->old_path    ? WORK_RENAMED
           : !file->old_mode ? WORK_ADDED
           : !file->new_mode ? WORK_DELETED
                             : WORK_MODIFIED;
}

char *work_commit_line(const struct work_commit *commit)
{
    enum { SUBJECT_MAX_BYTES = 100 };
    size_t length = strcspn(commit->message, "\n");
    AUTO_FREE char *line = str_format("%.7s %.*s (%s)", commit->id.hex,
                                      length < SUBJECT_MAX_BYTES ? (int)length : SUBJECT_MAX_BYTES,
                                      commit->message, commit->author);
    return text_escape(line);
}

CUSTOM_SHAPE(work_id, struct work_id, encode_id, decode_id)
LIST_SHAPE(work_ids, work_id)
WORD_SHAPE(work_result, WORK_CHECK_FAILED, ONE_OF("done", "nothing", "conflict", "flagged", "check_failed"))

SHAPE(work_place, REQUIRED(checkout), REQUIRED(project_dir), OPTIONAL(session_dir), OPTIONAL(id),
      OPTIONAL(name), OPTIONAL(workspace), OPTIONAL(workspace_count), OPTIONAL(memory), OPTIONAL(machine),
      OPTIONAL(inside))
SHAPE(work_summary, REQUIRED(files), REQUIRED(added), REQUIRED(removed), REQUIRED(commits),
      REQUIRED(unlanded), OPTIONAL(set_aside), REQUIRED_AS(tree, work_id), REQUIRED_AS(base, work_id),
      OPTIONAL_AS(id, work_id))
SHAPE(work_version, REQUIRED_AS(id, work_id), REQUIRED_AS(tree, work_id), REQUIRED_AS(head, work_id),
      REQUIRED_AS(selected, work_id))
LIST_SHAPE(work_versions, work_version)
SHAPE(work_look, REQUIRED_AS(id, work_id), REQUIRED_AS(tree, work_id), REQUIRED_AS(trees, work_ids))
SHAPE(work_check, REQUIRED_AS(id, work_id), OPTIONAL(command), REQUIRED(status), OPTIONAL(output))
SHAPE(work_remark, REQUIRED(path), REQUIRED(line), OPTIONAL(removed), OPTIONAL(quote), REQUIRED(text))
SHAPE(work_review, OPTIONAL_AS(look, work_look), OPTIONAL_AS(check, work_check),
      LIST(remarks, remark_count, work_remark))
SHAPE(work_checkpoint, REQUIRED(n), REQUIRED(time), REQUIRED(files), REQUIRED_AS(commit, work_id),
      REQUIRED_AS(tree, work_id), REQUIRED_AS(base, work_id), REQUIRED(why))
SHAPE(work_saved, REQUIRED(exists), REQUIRED(in_place), OPTIONAL(has_landed),
      REQUIRED_AS(summary, work_summary), REQUIRED(paths),
      LIST(checkpoints, checkpoint_count, work_checkpoint), OPTIONAL_AS(review, work_review))
SHAPE(work_file, REQUIRED(path), OPTIONAL(old_path), REQUIRED(old_mode), REQUIRED(new_mode), OPTIONAL(added),
      OPTIONAL(removed), OPTIONAL(binary), OPTIONAL(flag), OPTIONAL(fresh))
LIST_SHAPE(work_files, work_file)
TUPLE(work_line, REQUIRED(origin), REQUIRED(old_number), REQUIRED(new_number), REQUIRED(text))
SHAPE(work_hunk, REQUIRED(header), LIST(lines, line_count, work_line), LIST(fresh, fresh_count, uint64))
SHAPE(work_diff, LIST(hunks, hunk_count, work_hunk), OPTIONAL(cut))
SHAPE(work_counts, REQUIRED(files), REQUIRED(added), REQUIRED(removed), REQUIRED(paths))
SHAPE(work_commit, REQUIRED_AS(id, work_id), REQUIRED_AS(from, work_id), REQUIRED_AS(to, work_id),
      OPTIONAL(workspace), REQUIRED(author), REQUIRED(message), REQUIRED(time), OPTIONAL(merge),
      OPTIONAL(beyond))
SHAPE(work_arrival, REQUIRED_AS(id, work_id), REQUIRED_AS(base, work_id), REQUIRED_AS(tree, work_id),
      OPTIONAL_AS(looked, work_id), INLINE(counts, work_counts), REQUIRED_AS(versions, work_versions),
      LIST(commits, commit_count, work_commit), OPTIONAL_AS(flagged, work_files), OPTIONAL(branch),
      OPTIONAL(started_on), OPTIONAL(landed_on), OPTIONAL(unpushed), OPTIONAL(check))
SHAPE(selected_path, REQUIRED(path), OPTIONAL(old_path), LIST(hunks, hunk_count, uint64))
SHAPE(selection, LIST(paths, count, selected_path, .key = "picks", .restricts = true),
      OPTIONAL_AS(seen_from, work_id), OPTIONAL_AS(seen_to, work_id, .restricts = true))
SHAPE(work_options, INLINE(selection, selection), OPTIONAL(squash), OPTIONAL(markers),
      OPTIONAL(branch, .restricts = true), OPTIONAL(yes), OPTIONAL_AS(confirmed, work_id),
      OPTIONAL(checkpoint, .key = "n"), OPTIONAL(dry, .restricts = true), OPTIONAL(message),
      OPTIONAL_AS(shown, work_version, .restricts = true), OPTIONAL(as_saved))
SHAPE(work_outcome, REQUIRED_AS(result, work_result, .key = "verdict"), REQUIRED(message), OPTIONAL(advice),
      OPTIONAL(checkpoint), OPTIONAL(paths), OPTIONAL_AS(flagged, work_files),
      OPTIONAL_AS(confirmation, work_id), OPTIONAL(files), OPTIONAL(commits), OPTIONAL(has_remote),
      OPTIONAL_AS(moved, work_id), OPTIONAL(output), OPTIONAL(session_id, .key = "id"))
SHAPE(work_drift, REQUIRED(commits), REQUIRED(files))

SHAPE(work_rules, REQUIRED(hide, .restricts = true), REQUIRED(copy), OPTIONAL(store_limit), OPTIONAL(caches),
      OPTIONAL(bare, .restricts = true), OPTIONAL(local), OPTIONAL(secrets), OPTIONAL(hooks))
SHAPE(work_source, REQUIRED(project_dir), REQUIRED(session_dir), OPTIONAL(checkpoint),
      OPTIONAL_AS(version, work_version))
SHAPE(work_patterns, INLINE(place, work_place), REQUIRED(patterns))
SHAPE(work_opening, INLINE(place, work_place), REQUIRED(in_place), OPTIONAL(base), INLINE(rules, work_rules),
      OPTIONAL(on_host), OPTIONAL(own_store), POINTER(source, work_source, .restricts = true))
SHAPE(work_ending, INLINE(place, work_place), REQUIRED(discard), OPTIONAL(keep), OPTIONAL(leave_trash))
SHAPE(work_survey, INLINE(place, work_place), REQUIRED(session_dirs))
SHAPE(work_findings, REQUIRED(unlanded))
SHAPE(work_removal, INLINE(place, work_place), REQUIRED(force), REQUIRED(only_check, .restricts = true))
SHAPE(work_transfer, INLINE(place, work_place), INLINE(options, work_options), INLINE(rules, work_rules))
SHAPE(work_mount, REQUIRED(source), REQUIRED(target), REQUIRED(writable))
SHAPE(work_report, POINTER(summary, work_summary), OPTIONAL(branch), LIST(mounts, mount_count, work_mount),
      OPTIONAL(git_config), OPTIONAL(omissions, .key = "warnings"), REQUIRED(kept), OPTIONAL(fingerprint),
      OPTIONAL(exit_summary, .key = "farewell"))
SHAPE(work_notice, REQUIRED(text), OPTIONAL(waits))
SHAPE(work_event, REQUIRED_AS(entry, json))

SHAPE(work_comparison, INLINE(place, work_place), REQUIRED_AS(from, work_id), REQUIRED_AS(to, work_id),
      OPTIONAL(path), OPTIONAL(old_path), OPTIONAL(most), OPTIONAL(binary), OPTIONAL(prefix),
      OPTIONAL_AS(seen, work_id), OPTIONAL(paths), OPTIONAL(other))
SHAPE(work_listing, REQUIRED_AS(files, work_files), REQUIRED(count))
SHAPE(named_id, REQUIRED(name), REQUIRED_AS(id, work_id))
SHAPE(origin_refs, REQUIRED_AS(head, work_id), OPTIONAL(head_ref), LIST(own, own_count, named_id),
      LIST(made, made_count, named_id))
SHAPE(refs_report, OPTIONAL(omissions), LIST(origins, count, origin_refs))
SHAPE(pack_request, INLINE(place, work_place), REQUIRED(origin), REQUIRED_AS(tips, work_ids))
SHAPE(snapshot_request, INLINE(place, work_place), REQUIRED_AS(head, work_id), REQUIRED(full))
SHAPE(pack_report, OPTIONAL(objects))
SHAPE(snapshot_report, INLINE(pack, pack_report), REQUIRED_AS(tree, work_id), INLINE(counts, work_counts),
      REQUIRED(omissions, .key = "warnings"), OPTIONAL(missing), OPTIONAL(tracked))

#define REPLY_TYPE "done"
DEFINE_PROTOCOL(writer_orders, WRITER_ORDERS, "To the writer")
DEFINE_PROTOCOL(writer_reports, WRITER_REPORTS, "From the writer, before its reply")
DEFINE_PROTOCOL(reader_orders, READER_ORDERS, "To the reader")
DEFINE_PROTOCOL(reader_reports, READER_REPORTS, "From a watching reader")
