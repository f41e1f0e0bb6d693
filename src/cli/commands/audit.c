#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "../shared/command.h"

static int print_key(struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    if (client_call(MESSAGE(service_key), NULL, &reply, err) < 0)
        return -1;
    print_toned(TONE_PLAIN, "%s", BODY(&reply, service_key_reply)->text);
    return EXIT_DONE;
}

/* Not file_read(), which refuses the pipe of `--key <(ssh host weir audit key)`. */
static int read_key(const char *path, struct buffer *pem, struct error *err)
{
    enum { KEY_MAX_BYTES = 64 << 10 };
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, "reading the key %s", path);
    return fd_read_all(fd, KEY_MAX_BYTES, pem, err) < 0 ? error_wrap(err, "reading the key %s", path) : 0;
}

static int verify(const char *target, const char *key_path, struct error *err)
{
    AUTO_BUFFER struct buffer pem = {0};
    AUTO_MESSAGE struct message reply = {0};
    if (key_path && read_key(key_path, &pem, err) < 0)
        return -1;
    if (client_call(MESSAGE(service_check_log, .target = target, key_path ? buffer_text(&pem) : NULL), NULL,
                    &reply, err) < 0)
        return err->code == ENOKEY ? error_wrap(err, "reading the key %s", key_path) : -1;
    const struct log_finding *finding = BODY(&reply, service_check_log_reply);
    print_toned(TONE_GOOD, "%s: ok, %" PRIu64 " entries, %s\n", target, finding->entries,
                finding->sealed ? "sealed" : "still being written");
    print_toned(TONE_PLAIN, "head %s\n", finding->head);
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
