/* A session in a microVM:
 *
 *     keeper -- bubblewrap -- weir-vm -+- virtiofsd, which serves the container's files
 *                                      `- QEMU -- weir-guest -- bubblewrap -- init -- commands
 *
 * The guest holds the same container as the host would, with the same network of nothing but `lo`. It has no
 * network card. One serial port, the link, carries init's messages, each command's streams, lookups and
 * connections; weir-vm makes each connection again in the session's network, where the gateway meets it.
 *
 * So the guest's kernel can reach what a command in a plain container can, and no more. */
#ifndef WEIR_SANDBOX_VM_VM_H
#define WEIR_SANDBOX_VM_VM_H

#include "weir/channel/streams.h"
#include "weir/proto/vm.h"

/* In weir-vm's container */
#define VM_PROGRAM "/weir-vm"
#define VM_VIRTIOFSD "/virtiofsd"
#define VM_APPEND_LIBRARY "/append.so"
#define VM_INITRAMFS "/initramfs"
#define VM_DISK "/disk"
#define VM_SHARE "/share" /* the guest's root; its tag too */

/* In the guest */
#define GUEST_BOOT "/init" /* weir-init, in the initramfs */
#define GUEST_PROGRAMS "/weir"
#define GUEST_PROGRAM GUEST_PROGRAMS "/weir-guest"
#define GUEST_PLAN GUEST_PROGRAMS "/plan.json"
#define GUEST_KERNEL "/kernel"
#define GUEST_ROOTFS "/rootfs"
#define GUEST_DISK "/tmp/disk"

enum {
    VM_PLAN_VERSION = 1,
    VM_MAX_STREAMS = GATEWAY_MAX_CONNECTIONS + 3 * 256, /* the rest are for commands */
    VM_CACHE_MS = 1000, /* how long the guest believes what it knows of a file */
    VM_DATAGRAM_BYTES = 64 << 10,
    VM_DNS_PORT = 53,
};

/* plan.c */
int vm_plan_save(const char *path, const struct vm_plan *plan, struct error *err);
int vm_plan_load(const char *path, struct vm_plan *out, struct error *err);

/* initramfs.c */
int initramfs_write(const char *kernel, const char *path, struct error *err);

/* machine.c: starts virtiofsd and QEMU, and returns the link, which closes when the machine has ended. */
int machine_start(const struct vm_plan *plan, struct error *err);

/* crossing.c: connections, at either end of the link. */
struct crossing {
    struct streams streams;
    struct entrance {
        int fd;
        uint16_t port; /* 0 for a transparent listener */
    } entrances[2 * GATEWAY_MAX_FORWARDS + 2];
    size_t entrance_count;
};

enum { CROSSING_MAX_OWN_WAITS = 4 };

void crossing_open(struct crossing *crossing, int link);
int crossing_listen(struct crossing *crossing, uint16_t port, struct error *err); /* on the loopback */
void crossing_unlisten(struct crossing *crossing, uint16_t port);
void crossing_connect(struct crossing *crossing, const struct vm_connection *connection);
void crossing_turn(struct crossing *crossing, struct pollfd *own, size_t own_count, int timeout_ms);

#endif
