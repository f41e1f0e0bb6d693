#include "weir/proto/vm.h"

SHAPE(vm_plan, INLINE(settings, vm_settings), REQUIRED(qemu), REQUIRED(rust_virtiofsd), REQUIRED(uid),
      REQUIRED(gid), OPTIONAL(uid_map), OPTIONAL(gid_map), REQUIRED(has_root), REQUIRED(root_mounts),
      REQUIRED(nested_namespaces), REQUIRED(limited), REQUIRED(descriptors), REQUIRED(mounts))
SHAPE(vm_clock, REQUIRED(unix_ms))
SHAPE(vm_passed, REQUIRED_AS(message, json), ARRAY(carried, carried_count, carried_stream),
      OPTIONAL(connection))
SHAPE(vm_connection, REQUIRED(stream), REQUIRED_AS(address, address), REQUIRED(port))

DEFINE_PROTOCOL(vm_messages, VM_MESSAGES, "Between a microVM and its host")
