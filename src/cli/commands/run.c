#include "../shared/launch.h"
#include "../shared/rules.h"
#include <stdlib.h>

enum { ASK_MAX_SECONDS = 24 * 60 * 60 };

static const struct flag flags[] = {
    {"name", 'n', "NAME", "name the session, and its branch weir/NAME"},
    {"detach", 'd', NULL, "print the name and return"},
    {"rm", 0, NULL, "discard its work at exit"},
    {"base", 0, "REF", "start from REF, not from the checkout as it stands"},
    {"worktree", 0, NULL, "in trusted mode too, work on a worktree, to be landed"},
    {"folder", 0, NULL, "this folder is the project, though it is no git repository"},
    {"with", 0, "PATH", "also work on another repository or folder; repeatable"},
    {"read", 0, "PATH", "let it read a file or folder of yours; repeatable"},
    {"env", 0, "NAME[=VALUE]", "pass a variable in, or set one; repeatable"},
    {"copy", 0, "PATTERN", "copy ignored files in; repeatable"},
    {"allow", 0, "RULE", "allow a host for this session; repeatable"},
    {"deny", 0, "RULE", "deny a host for this session; repeatable"},
    {"ask", 0, "SECONDS", "how long a connection is held (default 60; 0 refuses at once)"},
    {"mode", 0, "sandboxed|trusted", "instead of the project's mode"},
    {"agent", 0, "PROFILE", "the agent's profile, or none (default: by the command's name)"},
    {"host-port", 0, "PORT", "reach the host's localhost:PORT from inside; repeatable"},
    {"publish", 0, "[HOSTPORT:]PORT", "reach the session's PORT on the host's loopback; repeatable"},
    {"gate", 0, "NAME", "use a gate, weir's own or yours; repeatable"},
    {"image", 0, "REF", "run on an OCI image, not on the host's tools"},
    {"runtime", 0, "bubblewrap|gvisor", "gvisor keeps the host's kernel out of reach"},
    {0},
};

static int read_ports(const struct arguments *arguments, const char *flag, struct port_pairs *out,
                      struct error *err)
{
    AUTO_STRINGS struct strings values = {0};
    flag_values(arguments, flag, &values);
    for (size_t i = 0; i < values.count; i++)
        if (port_pair_parse(values.items[i], ARRAY_PUSH(out->items, out->count), err) < 0)
            return error_wrap(err, "--%s", flag);
    return 0;
}

/* For a flag that is one item of the key of its name. */
static int read_as_key(const struct arguments *arguments, const char *section, const char *flag,
                       struct strings *out, struct error *err)
{
    AUTO_STRINGS struct strings values = {0};
    flag_values(arguments, flag, &values);
    for (size_t i = 0; i < values.count; i++) {
        char *item = config_check_item(section, flag, values.items[i], err);
        if (!item)
            return error_wrap(err, "--%s", flag);
        strings_take(out, item);
    }
    return 0;
}

static int read_paths(const struct arguments *arguments, const char *flag, struct strings *out,
                      struct error *err)
{
    AUTO_STRINGS struct strings values = {0};
    flag_values(arguments, flag, &values);
    for (size_t i = 0; i < values.count; i++) {
        char *path = client_is_remote() ? str_copy(values.items[i]) : realpath(values.items[i], NULL);
        if (!path)
            return error_errno(err, "--%s %s", flag, values.items[i]);
        strings_take(out, path);
    }
    return 0;
}

static int read_options(const struct arguments *arguments, struct run_options *out, struct error *err)
{
    strings_add_all(&out->command, arguments->tail.items);
    flag_values(arguments, "allow", &out->allow);
    flag_values(arguments, "deny", &out->deny);
    for (size_t i = 0; i < out->allow.count; i++)
        warn_if_preset(out->allow.items[i], VERDICT_ALLOW);
    for (size_t i = 0; i < out->deny.count; i++)
        warn_if_preset(out->deny.items[i], VERDICT_DENY);
    flag_values(arguments, "gate", &out->gates);
    out->mode = str_copy(flag_value(arguments, "mode"));
    out->runtime = str_copy(flag_value(arguments, "runtime"));
    out->base = str_copy(flag_value(arguments, "base"));
    out->agent = str_copy(flag_value(arguments, "agent"));
    out->image = str_copy(flag_value(arguments, "image"));
    out->remove = flag_given(arguments, "rm");
    out->folder = flag_given(arguments, "folder");
    out->worktree = flag_given(arguments, "worktree");
    if (read_as_key(arguments, "session", "env", &out->env, err) < 0 ||
        read_as_key(arguments, "files", "copy", &out->copy, err) < 0 ||
        read_paths(arguments, "read", &out->read, err) < 0 ||
        read_paths(arguments, "with", &out->with, err) < 0)
        return -1;

    const char *ask = flag_value(arguments, "ask");
    if (ask && (!duration_parse(ask, &out->ask) || out->ask > ASK_MAX_SECONDS))
        return error_set(err, "--ask takes from 0 to %d seconds, not '%s'", ASK_MAX_SECONDS, ask);
    if (read_ports(arguments, "host-port", &out->host_ports, err) < 0)
        return -1;
    return read_ports(arguments, "publish", &out->publish, err);
}

static int run(const struct arguments *arguments, struct error *err)
{
    AUTO(run_options_release) struct run_options options = RUN_OPTIONS_EMPTY;
    if (read_options(arguments, &options, err) < 0)
        return -1;
    return launch((struct launch_request){.options = &options, flag_value(arguments, "name")},
                  flag_given(arguments, "detach"), err);
}

const struct command cmd_run = {
    .name = "run",
    .group = GROUP_SESSIONS,
    .rank = 10,
    .operands = "[--] [COMMAND...]",
    .summary = "start a session",
    .details =
        "Runs COMMAND (default: [session] command, else $SHELL) in a container, on its own worktree of "
        "this project. On a terminal it opens the dashboard, zoomed on the session, which goes on when "
        "you leave. With pipes or files it passes them through, and the session ends with it.\n\n"
        "Exits with the command's status; 125 when weir fails, 126 when the command cannot be run, 127 "
        "when it is not found.",
    .flags = flags,
    .tail = TAIL_COMMAND,
    .exits_like_env = true,
    .run = run,
};
