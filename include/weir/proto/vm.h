/* What weir-vm, beside QEMU, and weir-guest, inside it, say to each other between a bridge's messages. Both
 * start with their session. Nothing that the guest says is trusted. */
#ifndef WEIR_PROTO_VM_H
#define WEIR_PROTO_VM_H

#include "weir/proto/bridge.h"
#include "weir/proto/sandbox.h"

/* The keeper leaves this in a file for both. */
struct vm_plan {
    struct vm_settings settings;
    char *qemu;
    bool rust_virtiofsd;
    unsigned uid, gid;
    char *uid_map, *gid_map; /* with subordinate ids, the keeper's; else NULL */
    bool has_root, root_mounts, nested_namespaces, limited;
    uint64_t descriptors;  /* that virtiofsd can hold */
    struct strings mounts; /* their places in the container */
};

struct vm_clock {
    int64_t unix_ms;
};

/* A message to or from init. */
struct vm_passed {
    struct doc *message;
    struct carried_stream carried[SOCKET_MAX_FDS]; /* its descriptors; an id of 0 is /dev/null */
    size_t carried_count;
    int connection; /* the stream that `owner` asks about */
};

struct vm_connection {
    int stream;
    struct address address;
    uint16_t port;
};

/* clang-format off */
#define VM_MESSAGES(TELL, CALL) \
    TELL(vm_booted, "booted", nothing, "The guest's first word.") \
    TELL(vm_time, "time", vm_clock, "The answer to that, and again when the host has slept or its clock was set.") \
    TELL(vm_pass, "pass", vm_passed, "A message to or from init, with its payload.") \
    TELL(vm_connect, "connect", vm_connection, "A connection was accepted; make it again on your side.") \
    TELL(vm_left, "left", bridge_mark, "No program has that connection any more, though its bytes may still come.") \
    TELL(vm_lookup, "lookup", nothing, "The payload is a DNS query, or its answer.")
/* clang-format on */

DECLARE_PROTOCOL(vm_messages, VM_MESSAGES)

shape_getter vm_plan_shape;

#endif
