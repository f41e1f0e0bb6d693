#include "../shared/outcome.h"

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
            print_toned(TONE_GOOD, "+%-6lld", (long long)file->added);
            print_toned(TONE_BAD, "-%-6lld", (long long)file->removed);
        }
        print_toned(TONE_PLAIN, "%s", shown);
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
static int print_patch(struct about about, const struct work_changes *changes, bool binary, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    if (client_call(MESSAGE(service_patch, about, changes->from, changes->to, .binary = binary), NULL, &reply,
                    err) < 0)
        return -1;
    FILE *stream = reply.fd_count ? fdopen(reply.fds[0], "r") : NULL;
    if (!stream)
        return error_errno(err, "cannot read the patch");
    fd_take(&reply.fds[0]);
    bool on_terminal = isatty(STDOUT_FILENO);
    bool in_hunk = false;
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; !ferror(stdout) && (length = getline(&line, &capacity, stream)) > 0;)
        if (on_terminal)
            print_patch_line((struct bytes){(const uint8_t *)line, length}, &in_hunk);
        else
            fwrite(line, 1, length, stdout);
    fclose(stream);
    fflush(stdout);
    for (size_t i = 0; i < changes->files.count; i++) {
        const struct work_file *file = &changes->files.items[i];
        AUTO_FREE char *shown = file->flag ? text_escape(file->path) : NULL;
        if (shown)
            say("read %s with care: %s", shown, file->flag);
    }
    return 0;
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

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    struct review_request request = {operand_session(arguments)};
    const char *checkpoint = flag_value(arguments, "checkpoint");
    if ((checkpoint && aim_at_checkpoint(checkpoint, &request, err) < 0) ||
        client_call(MESSAGE_OF(service_changes, &request), NULL, &reply, err) < 0)
        return -1;
    const struct work_changes *changes = reply.content;
    if (!changes->files.count)
        say("'%s' has no changed files", operand(arguments, 0));
    else if (flag_given(arguments, "stat"))
        print_stat(changes);
    else if (print_patch(operand_session(arguments), changes, flag_given(arguments, "binary"), err) < 0)
        return -1;
    fflush(stdout);
    for (size_t i = 0; i < changes->omissions.count; i++) {
        AUTO_FREE char *shown = text_escape(changes->omissions.items[i]);
        say("%s", shown);
    }
    return EXIT_DONE;
}

const struct command cmd_diff = {
    .name = "diff",
    .group = GROUP_WORK,
    .rank = 10,
    .basic = true,
    .operands = "NAME",
    .summary = "show what a session has changed and not yet landed",
    .details =
        "Committed or not, without your own uncommitted work. Files that would run on this machine once "
        "landed are pointed out.",
    .flags = (const struct flag[]){{"stat", 0, NULL, "list the files, with counts of lines"},
                                   {"checkpoint", 0, "N", "show the changes as they were at that checkpoint"},
                                   {"binary", 0, NULL, "include binary files, for `git apply`"},
                                   {0}},
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
