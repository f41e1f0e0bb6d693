#include "weir/proto/sandbox.h"

NUMBER_SHAPE(runtime_number, enum runtime_kind, RUNTIME_BUBBLEWRAP, RUNTIME_HOST)
WORD_SHAPE(sandbox_access, SANDBOX_LAYERED, ONE_OF("read", "write", "layer"))
WORD_SHAPE(docker_socket, DOCKER_STARTS_ENGINE, ONE_OF("none", "explains", "engine"))
WORD_SHAPE(sandbox_enforcer, SANDBOX_BY_CGROUP, ONE_OF("nothing", "rlimit", "cgroup"))
WORD_SHAPE(spawn_streams, SPAWN_RELAYED, ONE_OF("given", "imported", "pty", "relayed"))

SHAPE(powers, OPTIONAL(sudo), OPTIONAL(docker))
SHAPE(sandbox_mount, REQUIRED_AS(access, sandbox_access), OPTIONAL(source), REQUIRED(target),
      OPTIONAL(content.length, .key = "length"))
SHAPE(vm_settings, OPTIONAL(kernel), OPTIONAL(memory_bytes), OPTIONAL(cpus), OPTIONAL(disk_bytes),
      OPTIONAL(emulated))
SHAPE(sandbox_plan, LIST(mounts, mount_count, sandbox_mount), REQUIRED(variables), OPTIONAL(image_root),
      REQUIRED(image_variables), OPTIONAL(program), REQUIRED(allowed, .restricts = true), OPTIONAL(layers),
      OPTIONAL(docker_layers), OPTIONAL(devices), INLINE(powers, powers), OPTIONAL(root_mounts),
      REQUIRED(nested_namespaces), REQUIRED(memory_bytes, .restricts = true),
      REQUIRED(processes, .restricts = true), OPTIONAL_AS(vm, vm_settings))
SHAPE(sandbox_limits, REQUIRED_AS(memory, sandbox_enforcer), REQUIRED_AS(processes, sandbox_enforcer))
SHAPE(keeper_opening, REQUIRED_AS(runtime, runtime_number), REQUIRED(folder), REQUIRED(project),
      REQUIRED(on_image), OPTIONAL(on_layers), OPTIONAL(other_ids))
SHAPE(keeper_paused, REQUIRED(escaped))
SHAPE(terminal_extent, REQUIRED(rows), REQUIRED(columns))
SHAPE(init_setup, REQUIRED(variables), REQUIRED(contained, .restricts = true), REQUIRED(uid), REQUIRED(gid),
      OPTIONAL_AS(docker, docker_socket))
SHAPE(init_limits, REQUIRED(memory_bytes), REQUIRED(processes))
SHAPE(init_command, REQUIRED(id), REQUIRED(directory), REQUIRED(argv), REQUIRED_AS(streams, spawn_streams),
      INLINE(extent, terminal_extent))
SHAPE(init_signal, REQUIRED(id), REQUIRED(signal))
SHAPE(init_socket, REQUIRED(inode))
SHAPE(init_port, REQUIRED_AS(kind, gateway_kind), REQUIRED(port))
SHAPE(init_exit, REQUIRED(id), REQUIRED(status))

#define REPLY_TYPE "done"
DEFINE_PROTOCOL(keeper_orders, KEEPER_ORDERS, "Supervisor to keeper")
DEFINE_PROTOCOL(init_orders, INIT_ORDERS, "To init")
DEFINE_PROTOCOL(init_reports, INIT_REPORTS, "From init")
