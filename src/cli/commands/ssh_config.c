#include <errno.h>
#include <stdlib.h>

#include "../shared/command.h"
#include "../shared/ssh.h"

static int run(UNUSED const struct arguments *arguments, struct error *err)
{
    AUTO_FREE char *stanza = ssh_stanza(err), *key = stanza ? ssh_public_key(err) : NULL;
    if (!key)
        return -1;
    print_toned(TONE_PLAIN, "%s", stanza);
    if (ssh_check("session" SSH_SUFFIX, err) < 0)
        say("%s", err->code == ENOENT ? "put this at the top of ~/.ssh/config; then `ssh NAME" SSH_SUFFIX
                                        "` reaches that session"
                                      : err->message);
    return EXIT_DONE;
}

const struct command cmd_ssh_config = {
    .name = "ssh-config",
    .group = GROUP_SETUP,
    .rank = 34,
    .summary = "print the ssh settings that make `ssh NAME.weir` work",
    .details = "Put it at the top of ~/.ssh/config. ssh, sftp, scp and forwarded ports then reach any "
               "running session, through OpenSSH's own server inside. No port is opened.",
    .run = run,
};
