#include "../shared/landing.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void print_stat(const struct work_changes *changes)
{
    static const char letters[] = {
        [WORK_ADDED] = 'A', [WORK_MODIFIED] = 'M', [WORK_DELETED] = 'D', [WORK_RENAMED] = 'R'};
    long long added = 0;
    long long removed = 0;
    for (size_t i = 0; i < changes->files.count; i++) {
        const struct work_file *file = &changes->files.items[i];
        AUTO_FREE char *name =
            file->old_path ? str_format("%s => %s", file->old_path, file->path) : str_copy(file->path);
        AUTO_FREE char *shown = text_escape(name);
        print_toned(TONE_PLAIN, "%c ", letters[work_file_change(file)]);
        if (file->binary) {
            print_toned(TONE_FAINT, "%-14s", "binary");
        } else {
            print_toned(TONE_GOOD, "+%-5lld ", (long long)file->added);
            print_toned(TONE_BAD, "-%-5lld ", (long long)file->removed);
        }
        print_toned(TONE_PLAIN, "%s", shown);
        if (file->fresh && output_is_terminal())
            print_toned(TONE_ACCENT, "  new");
        if (file->flag)
            print_toned(TONE_WARNING, "  ! %s", file->flag);
        print_toned(TONE_PLAIN, "\n");
        added += file->added;
        removed += file->removed;
    }
    print_toned(TONE_STRONG, "%zu file%s changed, +%lld -%lld\n", changes->files.count,
                plural((int64_t)changes->files.count), added, removed);
}

static void print_patch_line(struct bytes line, bool *in_hunk)
{
    char first = (char)line.data[0];
    *in_hunk = first == '@' || (*in_hunk && first != 'd');
    enum tone tone = !*in_hunk      ? TONE_STRONG
                     : first == '@' ? TONE_ACCENT
                     : first == '+' ? TONE_GOOD
                     : first == '-' ? TONE_BAD
                                    : TONE_PLAIN;
    AUTO_BUFFER struct buffer shown = {0};
    line.length -= line.data[line.length - 1] == '\n';
    text_escape_lines(&shown, line);
    print_toned(tone, "%s", buffer_text(&shown));
    putchar('\n');
}

/* A terminal gets it escaped and coloured; anything else gets the exact bytes, for `git apply`. */
static int print_patch(const struct review_request *request, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    if (client_call(MESSAGE_OF(service_patch, request), NULL, &reply, err) < 0)
        return -1;
    FILE *stream = reply.fd_count ? fdopen(reply.fds[0], "r") : NULL;
    if (!stream)
        return error_errno(err, "cannot read the patch");
    fd_take(&reply.fds[0]);
    bool on_terminal = output_is_terminal();
    bool in_hunk = false;
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; !ferror(stdout) && (length = getline(&line, &capacity, stream)) > 0;)
        if (on_terminal)
            print_patch_line((struct bytes){(const uint8_t *)line, length}, &in_hunk);
        else
            fwrite(line, 1, length, stdout);
    fclose(stream);
    return 0;
}

/* As `git log -p` does, but oldest first. A merge is shown against its first parent. */
static int print_commits(struct review_request request, const struct work_arrival *arrival, struct error *err)
{
    request.of_commit = true;
    for (size_t i = 0; i < arrival->commit_count && !ferror(stdout); i++) {
        const struct work_commit *commit = &arrival->commits[i];
        AUTO_FREE char *author = text_escape(commit->author);
        print_toned(TONE_WARNING, "%scommit %s%s\n", i ? "\n" : "", commit->id.hex,
                    commit->merge ? " (merge)" : "");
        print_toned(TONE_PLAIN, "Author: %s\nDate:   %s\n\n", author, time_label(commit->time).text);
        for (const char *line = commit->message, *end; *line; line = end + (*end == '\n')) {
            end = strchrnul(line, '\n');
            print_toned(TONE_PLAIN, "    %.*s\n", (int)(end - line), line);
        }
        putchar('\n');
        request.from = commit->from;
        request.to = commit->to;
        request.workspace = commit->workspace;
        if (print_patch(&request, err) < 0)
            return -1;
    }
    return 0;
}

static void say_what_to_mind(const char *name, const struct work_changes *changes, bool listed)
{
    size_t fresh = 0;
    for (size_t i = 0; i < changes->files.count && !listed; i++) {
        const struct work_file *file = &changes->files.items[i];
        AUTO_FREE char *shown = file->flag ? text_escape(file->path) : NULL;
        fresh += file->fresh;
        if (shown)
            say("read %s with care: %s", shown, file->flag);
    }
    if (fresh)
        say("%zu file%s of '%s' changed since you last looked; --new shows only such changes", fresh,
            plural((int64_t)fresh), name);
    for (size_t i = 0; i < changes->omissions.count; i++) {
        AUTO_FREE char *shown = text_escape(changes->omissions.items[i]);
        say("%s", shown);
    }
}

static int aim_at_checkpoint(const char *number, struct review_request *request, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    if (client_call(MESSAGE(service_work, request->about), NULL, &reply, err) < 0)
        return -1;
    const struct work_saved *saved = BODY(&reply, service_work_reply);
    for (size_t i = 0; i < saved->checkpoint_count; i++) {
        AUTO_FREE char *n = str_format("%lld", (long long)saved->checkpoints[i].n);
        if (str_equal(n, number)) {
            request->from = saved->checkpoints[i].base;
            request->to = saved->checkpoints[i].tree;
            return 0;
        }
    }
    return error_set(err, "'%s' has no checkpoint %s; `weir checkpoints %s` lists them",
                     request->about.session, number, request->about.session);
}

/* What is shown: the files, and if they are the session's present ones, what a land would bring. */
struct showing {
    struct review_request request;
    struct work_changes changes;
    struct work_arrival arrival;
};

static void showing_release(struct showing *showing)
{
    strings_release(&showing->request.paths);
    RELEASE(work_changes, &showing->changes);
    RELEASE(work_arrival, &showing->arrival);
}

/* A second listing keeps what the first has said of the snapshot. */
static int list_files(struct showing *showing, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    if (client_call(MESSAGE_OF(service_changes, &showing->request), NULL, &reply, err) < 0)
        return -1;
    struct work_changes changes = TAKE_BODY(&reply, service_changes_reply);
    strings_add_all(&changes.omissions, showing->changes.omissions.items);
    RELEASE(work_changes, &showing->changes);
    showing->changes = changes;
    showing->request.from = changes.from;
    showing->request.to = changes.to;
    return 0;
}

/* The agent may have gone on in between, and the files and the commits must agree. */
static int add_arrival(struct showing *showing, bool only_new, struct error *err)
{
    struct review_request *request = &showing->request;
    AUTO_MESSAGE struct message reply = {0}, saved = {0};
    if (client_call(MESSAGE(service_preview, request->about, {.as_saved = true}), NULL, &reply, err) < 0 ||
        (only_new && client_call(MESSAGE(service_work, request->about), NULL, &saved, err) < 0))
        return -1;
    showing->arrival = TAKE_BODY(&reply, service_preview_reply);
    const struct work_id *looked = only_new ? &BODY(&saved, service_work_reply)->review.look.tree : NULL;
    const struct work_id from = looked && *looked->hex ? *looked : showing->arrival.base;
    if (str_equal(from.hex, request->from.hex) && str_equal(showing->arrival.tree.hex, request->to.hex))
        return 0;
    request->from = from;
    request->to = showing->arrival.tree;
    request->marks_new = !only_new;
    return list_files(showing, err);
}

static int gather(const struct arguments *arguments, struct showing *out, struct error *err)
{
    const char *checkpoint = flag_value(arguments, "checkpoint"), *other = operand(arguments, 1);
    AUTO_SESSION struct session_status session = {0};
    out->request =
        (struct review_request){operand_session(arguments), .binary = flag_given(arguments, "binary"),
                                .marks_new = !checkpoint && !other, .other = other};
    if (arguments->tail.count && find_session(operand(arguments, 0), &session, err) < 0)
        return -1;
    tail_paths(arguments, session.project, &out->request.paths);
    if ((checkpoint && aim_at_checkpoint(checkpoint, &out->request, err) < 0) || list_files(out, err) < 0)
        return -1;
    if (checkpoint || other || !*out->changes.to.hex ||
        add_arrival(out, flag_given(arguments, "new"), err) == 0)
        return 0;
    if (flag_given(arguments, "commits") || flag_given(arguments, "id") || flag_given(arguments, "new"))
        return -1;
    say("its commits cannot be listed: %s", err->message);
    return 0;
}

static int check_flags(const struct arguments *arguments)
{
    int kinds = flag_given(arguments, "commits") + flag_given(arguments, "id") +
                flag_given(arguments, "new") + flag_given(arguments, "checkpoint") +
                (arguments->operands.count > 1);
    if (kinds > 1)
        return usage_error(arguments,
                           "give only one of --commits, --id, --new, --checkpoint and a second session");
    if (flag_given(arguments, "stat") && (flag_given(arguments, "commits") || flag_given(arguments, "id")))
        return usage_error(arguments, "--stat lists files, so not with --commits or --id");
    return flag_given(arguments, "id") && arguments->tail.count
               ? usage_error(arguments, "an id stands for all the work, so not with paths")
               : 0;
}

static int print(const struct arguments *arguments, const struct showing *showing, struct error *err)
{
    int result = 0;
    pager_open();
    if (flag_given(arguments, "commits"))
        result = print_commits(showing->request, &showing->arrival, err);
    else if (flag_given(arguments, "stat"))
        print_stat(&showing->changes);
    else
        result = print_patch(&showing->request, err);
    pager_close();
    return result;
}

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO(showing_release) struct showing showing = {0};
    const struct work_arrival *arrival = &showing.arrival;
    const char *name = operand(arguments, 0), *other = operand(arguments, 1);
    bool commits = flag_given(arguments, "commits"), listed = commits || flag_given(arguments, "stat");
    if (check_flags(arguments))
        return EXIT_USAGE;
    if (gather(arguments, &showing, err) < 0)
        return -1;
    if (flag_given(arguments, "id"))
        return *arrival->id.hex ? (puts(arrival->id.hex), EXIT_DONE)
                                : error_set(err, "'%s' has no work", name);
    if (commits ? arrival->commit_count : showing.changes.files.count) {
        if (print(arguments, &showing, err) < 0)
            return -1;
    } else if (other) {
        say("'%s' and '%s' have the same files", name, other);
    } else {
        say("'%s' has no %s%s", name, commits ? "commits to land" : "changed files",
            flag_given(arguments, "new") ? " since you last looked"
            : arguments->tail.count      ? " there"
                                         : "");
    }
    if (!commits)
        say_commits(name, arrival);
    say_what_to_mind(name, &showing.changes, listed);
    if (*arrival->id.hex && !listed && !arguments->tail.count)
        client_call(MESSAGE(service_looked, showing.request.about, arrival->id, arrival->tree), NULL, NULL,
                    err);
    return EXIT_DONE;
}

const struct command cmd_diff = {
    .name = "diff",
    .group = GROUP_WORK,
    .rank = 10,
    .basic = true,
    .operands = "NAME [OTHER] [-- PATH...]",
    .summary = "show what a session has changed and not yet landed",
    .details = "Shows the session's changes, committed or not, without your own uncommitted work. The "
               "commits, and whatever would need a confirmation to land, are named on standard error. With "
               "OTHER, it compares the files of the two sessions.",
    .flags = (const struct flag[]){{"stat", 0, NULL, "list the files, with counts of lines"},
                                   {"commits", 0, NULL, "show each commit that would land"},
                                   {"new", 0, NULL, "only what has changed since you last looked"},
                                   {"id", 0, NULL,
                                    "print only an id of what would land, for `weir land --reviewed`"},
                                   {"checkpoint", 0, "N", "show the changes as they were at that checkpoint"},
                                   {"binary", 0, NULL, "include binary files, for `git apply`"},
                                   {0}},
    .least_operands = 1,
    .most_operands = 2,
    .tail = TAIL_AFTER_DASHES,
    .run = run,
};
