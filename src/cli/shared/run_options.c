#include "run_options.h"

#include <stdlib.h>

#include "rules.h"

enum { ASK_MAX_SECONDS = 24 * 60 * 60 };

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
static int read_as_key(const struct arguments *arguments, const char *section, const char *key,
                       const char *flag, struct strings *out, struct error *err)
{
    AUTO_STRINGS struct strings values = {0};
    flag_values(arguments, flag, &values);
    for (size_t i = 0; i < values.count; i++) {
        char *item = config_check_item(section, key, values.items[i], err);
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

int run_options_read(const struct arguments *arguments, struct run_options *out, struct error *err)
{
    flag_values(arguments, "allow", &out->allow);
    flag_values(arguments, "deny", &out->deny);
    for (size_t i = 0; i < out->allow.count; i++)
        warn_if_preset(out->allow.items[i], VERDICT_ALLOW);
    for (size_t i = 0; i < out->deny.count; i++)
        warn_if_preset(out->deny.items[i], VERDICT_DENY);
    flag_values(arguments, "gate", &out->gates);
    flag_values(arguments, "mcp", &out->mcp);
    out->mode = str_copy(flag_value(arguments, "mode"));
    out->runtime = str_copy(flag_value(arguments, "runtime"));
    out->machine = str_copy(flag_value(arguments, "on"));
    out->base = str_copy(flag_value(arguments, "base"));
    out->agent = str_copy(flag_value(arguments, "agent"));
    out->image = str_copy(flag_value(arguments, "image"));
    out->powers = (struct powers){flag_given(arguments, "sudo"), flag_given(arguments, "docker")};
    out->folder = flag_given(arguments, "folder");
    out->worktree = flag_given(arguments, "worktree");
    if (read_as_key(arguments, "session", "env", "env", &out->env, err) < 0 ||
        read_as_key(arguments, "files", "copy", "copy", &out->copy, err) < 0 ||
        read_as_key(arguments, "session", "devices", "device", &out->devices, err) < 0 ||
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
