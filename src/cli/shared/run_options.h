/* The flags that `weir run` and `weir new` share. */
#ifndef WEIR_CLI_SHARED_RUN_OPTIONS_H
#define WEIR_CLI_SHARED_RUN_OPTIONS_H

#include "command.h"

/* clang-format off */
#define RUN_FLAGS \
    {"on", 0, "MACHINE", "run it on another machine of yours; see `weir machines`"}, \
    {"base", 0, "REF", "start from REF, not from the checkout as it stands"}, \
    {"worktree", 0, NULL, "in trusted mode too, work on a worktree, to be landed"}, \
    {"folder", 0, NULL, "this folder is the project, though it is no git repository"}, \
    {"with", 0, "PATH", "also work on another repository or folder; repeatable"}, \
    {"read", 0, "PATH", "let it read a file or folder of yours; repeatable"}, \
    {"env", 0, "NAME[=VALUE]", "pass a variable in, or set one; repeatable"}, \
    {"copy", 0, "PATTERN", "copy ignored files in; repeatable"}, \
    {"allow", 0, "RULE", "allow a host for this session; repeatable"}, \
    {"deny", 0, "RULE", "deny a host for this session; repeatable"}, \
    {"ask", 0, "SECONDS", "how long a connection is held (default 60; 0 refuses at once)"}, \
    {"mode", 0, "sandboxed|trusted", "trusted is no sandbox at all (default: see `weir mode`)"}, \
    {"agent", 0, "PROFILE", "the agent's profile, or none (default: by the command's name)"}, \
    {"host-port", 0, "PORT", "reach the host's localhost:PORT from inside; repeatable"}, \
    {"publish", 0, "[HOSTPORT:]PORT", "reach the session's PORT on the host's loopback; repeatable"}, \
    {"gate", 0, "NAME", "let it use a credential that it cannot see; repeatable"}, \
    {"mcp", 0, "NAME", "use an MCP server of your config.ini; repeatable"}, \
    {"image", 0, "REF", "run on an OCI image, or on dockerfile:PATH or devcontainer:PATH"}, \
    {"sudo", 0, NULL, "let it be root over its own files, to install packages"}, \
    {"docker", 0, NULL, "give it a Docker engine of its own"}, \
    {"device", 0, "PATH", "let it use a device, such as a GPU's; repeatable"}, \
    {"runtime", 0, "bubblewrap|gvisor|microvm", "the kind of sandbox; the last two have a kernel of their own"}
/* clang-format on */

int run_options_read(const struct arguments *arguments, struct run_options *out, struct error *err);

#endif
