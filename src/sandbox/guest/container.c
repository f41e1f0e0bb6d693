/* The container in the guest. The host has mounted its files, and keeps the read-only ones so. */
#include <linux/mount.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../process/namespaces.h"
#include "../runtime/rows.h"
#include "guest.h"

enum { USUAL_DESCRIPTORS = 1024 };

static int make_network(struct guest *guest, struct error *err)
{
    enum { DIAG, TCP4, DNS4, TCP6, DNS6 };
    struct message sockets = {0};
    if (netns_prepare(&sockets, err) < 0 || !firewall_install(err))
        return -1;
    bool has_ipv6 = sockets.fd_count > DNS6;
    struct crossing *crossing = &guest->crossing;
    guest->diag.fd = sockets.fds[DIAG];
    guest->resolvers[0] = sockets.fds[DNS4];
    guest->resolvers[1] = has_ipv6 ? sockets.fds[DNS6] : -1;
    crossing->entrances[crossing->entrance_count++] = (struct entrance){sockets.fds[TCP4]};
    if (has_ipv6)
        crossing->entrances[crossing->entrance_count++] = (struct entrance){sockets.fds[TCP6]};
    return 0;
}

static int describe_files(struct guest *guest, struct rootfs *rootfs, struct error *err)
{
    const struct vm_plan *plan = &guest->plan;
    if (plan->has_root) {
        if (bubblewrap_make_root(rootfs, plan->root_mounts, plan->nested_namespaces, err) < 0)
            return -1;
        AUTO_FREE char *namespace = str_format("/proc/self/fd/%d", rootfs->root_namespace);
        rootfs_add(rootfs, ROOTFS_READ_ONLY, namespace, ROOTFS_ROOT_NAMESPACE);
    }
    if (plan->root_mounts) {
        rootfs_add(rootfs, ROOTFS_WRITABLE, GUEST_DISK, ROOTFS_DOCKER);
        guest->disk = open(GUEST_DISK, O_RDONLY | O_CLOEXEC);
        guest->store = (int)syscall(SYS_open_tree, AT_FDCWD, GUEST_DISK, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
    }
    return sysfs_add(rootfs, true, err);
}

int guest_container_start(struct guest *guest, struct error *err)
{
    AUTO(rootfs_clear)
    struct rootfs rootfs = {
        .stage = "/tmp", .root = GUEST_ROOTFS, .writable = true, .agent_namespace = -1, .root_namespace = -1};
    AUTO_STRINGS struct strings argv = {0};
    int pair[2];
    if (make_network(guest, err) < 0 || describe_files(guest, &rootfs, err) < 0 ||
        bubblewrap_begin(&rootfs, &(struct strings){0}, &argv, err) < 0 || socket_pair(pair, err) < 0)
        return -1;
    STRINGS_ADD(&argv, "--", ROOTFS_INIT);
    guest->init = pair[0];
    AUTO_FD int theirs = pair[1];
    const struct fd_move moves[] = {
        {theirs, STDIN_FILENO}, {theirs, STDOUT_FILENO}, {rootfs.agent_namespace, RUNTIME_NAMESPACE_FD}};
    const struct spawn spawn = {argv.items[0], argv.items, (char *[]){NULL}, .fds = moves,
                                .fd_count = ARRAY_LENGTH(moves) - (rootfs.agent_namespace < 0)};
    struct rlimit limit;
    struct process bubblewrap;
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){USUAL_DESCRIPTORS, limit.rlim_max});
    int result = process_spawn(&spawn, &bubblewrap, err);
    fd_raise_limit();
    return result;
}
