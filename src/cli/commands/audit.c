#include <inttypes.h>
#include <string.h>

#include "../command.h"
#include "weir/client/log.h"

static int print_key(struct error *err)
{
    struct audit_public_key key;
    if (log_public_key(&key, err) < 0)
        return -1;
    AUTO_FREE char *pem = audit_key_to_pem(&key);
    print_toned(TONE_PLAIN, "%s", pem);
    return EXIT_DONE;
}

/* A session's name comes first, so that a file which an agent has landed cannot stand in for its log. */
static char *find_log(const char *target, struct error *err)
{
    if (strchr(target, '/'))
        return path_is_dir(AT_FDCWD, target) ? log_path(target) : str_copy(target);
    AUTO_RECORD struct record record = {0};
    if (client_find(target, &record, err) == 0)
        return log_path(record.dir);
    return path_exists(AT_FDCWD, target) ? str_copy(target) : NULL;
}

static int verify(const char *target, const char *key_path, struct error *err)
{
    AUTO_FREE char *path = find_log(target, err);
    struct audit_report report;
    if (!path || log_verify(path, key_path, &report, err) < 0)
        return -1;

    if (report.state == AUDIT_BROKEN)
        return error_set(err, "%s: %s", target, report.problem.message);
    if (report.state == AUDIT_UNSEALED)
        return error_set(err, "%s: %s; the %" PRIu64 " entries that it has are as they were written", target,
                         report.problem.message, report.entries);
    print_toned(TONE_GOOD, "%s: ok, %" PRIu64 " entries, %s\n", target, report.entries,
                report.state == AUDIT_SEALED ? "sealed" : "still being written");
    print_toned(TONE_PLAIN, "head %s\n", report.head.hex);
    return EXIT_DONE;
}

static int run(const struct arguments *arguments, struct error *err)
{
    const char *action = operand(arguments, 0);
    const char *target = operand(arguments, 1);
    if (str_equal(action, "verify")) {
        if (!target)
            return usage_error(arguments, "name the session, or the file, to verify");
        return verify(target, flag_value(arguments, "key"), err);
    }
    if (!str_equal(action, "key"))
        return usage_error(arguments, "'%s' is neither 'verify' nor 'key'", action);
    if (target || flag_given(arguments, "key"))
        return usage_error(arguments, "'weir audit key' takes nothing more");
    return print_key(err);
}

const struct command cmd_audit = {
    .name = "audit",
    .group = GROUP_EVIDENCE,
    .rank = 30,
    .operands = "verify NAME|FILE | key",
    .summary = "check a log's signatures, or print the key that checks them",
    .details = "'verify' fails, and names the line, when a log was changed or cut, or was left unsealed by a "
               "crash. 'key' prints your public key, for someone who is to check your logs and receipts.",
    .flags =
        (const struct flag[]){
            {"key", 0, "FILE", "the signer's public key (default: your own)"},
            {0},
        },
    .least_operands = 1,
    .most_operands = 2,
    .run = run,
};
