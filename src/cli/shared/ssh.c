#include "ssh.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "weir/sys.h"

enum { OUTPUT_MAX_BYTES = 1 << 20, TIMEOUT_MS = 30 * 1000 };

static char *key_path(void)
{
    AUTO_FREE char *cache = path_cache();
    return path_join(cache, "ssh-key");
}

char *ssh_stanza(struct error *err)
{
    AUTO_FREE char *key = key_path(), *program = program_path();
    AUTO_STRINGS struct strings words = {0};
    if (strpbrk(key, "%\"\n") || strpbrk(program, "%\n")) {
        error_format_set(err, "ssh's configuration cannot name %s or %s", program, key);
        return NULL;
    }
    strings_add(&words, program);
    AUTO_FREE char *quoted = strings_quoted(&words);
    return str_format("Host *" SSH_SUFFIX "\n"
                      "    ProxyCommand %s ssh-proxy %%n\n"
                      "    IdentityFile \"%s\"\n"
                      "    IdentitiesOnly yes\n"
                      "    IdentityAgent none\n"
                      "    PreferredAuthentications publickey\n"
                      "    ForwardAgent no\n"
                      "    ForwardX11 no\n"
                      "    GSSAPIDelegateCredentials no\n"
                      "    ControlPath none\n"
                      "    CanonicalizeHostname no\n"
                      "    StrictHostKeyChecking no\n"
                      "    UserKnownHostsFile /dev/null\n"
                      "    LogLevel ERROR\n"
                      "Host *\n",
                      quoted, key);
}

static int run_program(char *const *argv, struct process_output *output, struct error *err)
{
    if (process_run(&(struct spawn){.argv = argv}, bytes_of(""), OUTPUT_MAX_BYTES, TIMEOUT_MS, output, err) <
        0)
        return error_coded(err, 0, "cannot run %s; install OpenSSH's client", argv[0]);
    return output->status == 0 ? 0 : error_set(err, "%s: %s", argv[0], buffer_text(&output->errors));
}

char *ssh_public_key(struct error *err)
{
    AUTO_FREE char *key = key_path(), *folder = path_parent(key), *lock_path = str_format("%s.lock", key);
    AUTO_OUTPUT struct process_output made = {0}, public = {0};
    AUTO_FD int lock =
        dir_make(AT_FDCWD, folder, 0700, err) < 0 ? -1 : file_lock(AT_FDCWD, lock_path, true, err);
    if (lock < 0 ||
        (!path_exists(AT_FDCWD, key) &&
         run_program((char *[]){"ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "weir", "-f", key, NULL},
                     &made, err) < 0) ||
        run_program((char *[]){"ssh-keygen", "-y", "-f", key, NULL}, &public, err) < 0)
        return NULL;
    return buffer_take(&public.out);
}

/* Distributions send the locale to every host, which a session has anyway. */
static bool gives_something(const char *line)
{
    static const char *const harmless[] = {"forwardagent no",
                                           "forwardx11 no",
                                           "sendenv LANG",
                                           "sendenv LC_",
                                           "sendenv COLORTERM",
                                           "sendenv NO_COLOR",
                                           "gssapidelegatecredentials no"};
    static const char *const keys[] = {"forwardagent ", "forwardx11 ",    "sendenv ",
                                       "setenv ",       "remoteforward ", "gssapidelegatecredentials "};
    bool gives = false;
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++)
        gives |= str_starts_with(line, keys[i]);
    for (size_t i = 0; i < ARRAY_LENGTH(harmless); i++)
        gives &= str_ends_with(harmless[i], "_") ? !str_starts_with(line, harmless[i])
                                                 : !str_equal(line, harmless[i]);
    return gives;
}

int ssh_check(const char *host, struct error *err)
{
    AUTO_OUTPUT struct process_output output = {0};
    AUTO_STRINGS struct strings lines = {0};
    if (run_program((char *[]){"ssh", "-G", "--", (char *)host, NULL}, &output, err) < 0)
        return -1;
    if (!strstr(buffer_text(&output.out), " ssh-proxy "))
        return error_coded(err, ENOENT,
                           "ssh does not know *" SSH_SUFFIX
                           " yet; put what `weir ssh-config` prints at the top of ~/.ssh/config");
    strings_split(&lines, buffer_text(&output.out), "\n");
    for (size_t i = 0; i < lines.count; i++)
        if (gives_something(lines.items[i]))
            return error_set(err,
                             "your ssh configuration has `%.*s` for *" SSH_SUFFIX
                             ", which would give a session something of the host's; "
                             "put weir's stanza first, or write that line's block as `Host * !*" SSH_SUFFIX
                             "`",
                             (int)strcspn(lines.items[i], "="), lines.items[i]);
    return 0;
}
