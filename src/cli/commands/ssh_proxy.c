#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "../shared/command.h"
#include "../shared/launch.h"
#include "../shared/ssh.h"

enum { SCRIPT_MAX_BYTES = 64 << 10 };

/* With `ssh -F FILE`, the usual configuration does not know the host, and says nothing of this connection. */
static int run(const struct arguments *arguments, struct error *err)
{
    const char *host = operand(arguments, 0);
    AUTO_FREE char *name =
        str_copy_n(host, strlen(host) - (str_ends_with(host, SSH_SUFFIX) ? strlen(SSH_SUFFIX) : 0));
    AUTO_FREE char *path = data_path("config/system/serve-ssh"), *key = ssh_public_key(err);
    AUTO_BUFFER struct buffer script = {0};
    AUTO_STRINGS struct strings command = {0};
    if (!key || file_read(AT_FDCWD, path, SCRIPT_MAX_BYTES, &script, err) < 0 ||
        (ssh_check(host, err) < 0 && err->code != ENOENT))
        return -1;
    STRINGS_ADD(&command, "sh", "-c", buffer_text(&script), "serve-ssh", str_trim(key));
    return launch_inside(&(struct session_exec){{.session = name}, {command}}, err);
}

const struct command cmd_ssh_proxy = {
    .name = "ssh-proxy",
    .group = GROUP_HIDDEN,
    .operands = "HOST",
    .summary = "be ssh's ProxyCommand for NAME.weir",
    .least_operands = 1,
    .most_operands = 1,
    .run = run,
};
