/* A machine that OpenSSH reaches. Whatever the user's configuration says, it gets no agent, display, port or
 * variable of this one's. */
#include "transport.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SETTINGS_MAX_BYTES = 1 << 20, SETTINGS_TIMEOUT_MS = 30 * 1000 };

/* ssh keeps the first value that it is given for each. */
static void add_options(struct strings *argv)
{
    static const char *const options[] = {
        "BatchMode=yes",           "ForwardAgent=no",    "ForwardX11=no",
        "ClearAllForwardings=yes", "Tunnel=no",          "GSSAPIDelegateCredentials=no",
        "PermitLocalCommand=no",   "RemoteCommand=none", "RequestTTY=no",
        "SetEnv=WEIR_LINK=1",      "ConnectTimeout=20",  "ControlMaster=no"};
    for (size_t i = 0; i < ARRAY_LENGTH(options); i++)
        STRINGS_ADD(argv, "-o", options[i]);
}

static void unset_matching(const char *pattern)
{
    AUTO_STRINGS struct strings variables = {0};
    strings_add_all(&variables, environ);
    for (size_t i = 0; i < variables.count; i++) {
        *strchrnul(variables.items[i], '=') = '\0';
        if (fnmatch(pattern, variables.items[i], 0) == 0)
            unsetenv(variables.items[i]);
    }
}

/* No option turns SendEnv off, so ssh does not get the variables that it would send. */
static int withhold_variables(const char *program, const struct strings *arguments, struct error *err)
{
    AUTO_STRINGS struct strings argv = {0}, lines = {0};
    AUTO_OUTPUT struct process_output output = {0};
    STRINGS_ADD(&argv, program, "-G");
    strings_add_all(&argv, arguments->items);
    if (process_run(&(struct spawn){program, argv.items}, bytes_of(""), SETTINGS_MAX_BYTES,
                    SETTINGS_TIMEOUT_MS, &output, err) < 0)
        return -1;
    if (output.status)
        return error_set(err, "%s", buffer_text(&output.errors));
    strings_split(&lines, buffer_text(&output.out), "\n");
    for (size_t i = 0; i < lines.count; i++)
        if (str_after(lines.items[i], "sendenv "))
            unset_matching(str_after(lines.items[i], "sendenv "));
    return 0;
}

/* A login shell has the PATH on which the agent is. What it prints is kept out of the stream. */
static char *far_command(const struct machine_config *machine)
{
    const char *path = machine->weir ?: "weir", *in_home = str_after(path, "~/");
    AUTO_STRINGS struct strings program = {0}, outer = {0};
    strings_add(&program, in_home ?: path);
    AUTO_FREE char *quoted = strings_quoted(&program),
                   *serve = str_format("echo " SSH_LOGGED_IN "; exec %s%s serve --stdio >&3",
                                       in_home ? "~/" : "", quoted);
    STRINGS_ADD(&outer, "exec", "sh", "-c", "exec \"${SHELL:-sh}\" -l -c \"$0\" 3>&1 >&2", serve);
    return strings_quoted(&outer);
}

void ssh_become(const struct machine_config *machine, struct error *err)
{
    AUTO_FREE char *program = path_find_program("ssh", NULL);
    AUTO_STRINGS struct strings arguments = {0}, argv = {0};
    if (!program) {
        error_format_set(err, "ssh is not installed; install OpenSSH's client");
        return;
    }
    add_options(&arguments);
    strings_split(&arguments, machine->ssh, " \t");
    if (withhold_variables(program, &arguments, err) < 0)
        return;
    strings_add(&argv, "ssh");
    strings_add_all(&argv, arguments.items);
    strings_take(&argv, far_command(machine));
    execv(program, argv.items);
    error_format_errno(err, "cannot run %s", program);
}
