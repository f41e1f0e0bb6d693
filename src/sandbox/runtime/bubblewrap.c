/* Every option here is in bubblewrap 0.6. */
#include <stdlib.h>
#include <unistd.h>

#include "../process/root.h"
#include "rows.h"
#include "socket_owner.h"
#include "weir/sys.h"

/* They come last, and so cover whatever else was to be mounted in /dev. */
static void add_devices(struct rootfs *rootfs, const struct strings *given)
{
    static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                          "/dev/random", "/dev/urandom", "/dev/tty"};
    rootfs_add(rootfs, ROOTFS_MEMORY, NULL, "/dev");
    for (size_t i = 0; i < ARRAY_LENGTH(devices); i++)
        rootfs_add(rootfs, ROOTFS_DEVICE, devices[i], devices[i]);
    for (size_t i = 0; i < given->count; i++)
        rootfs_add(rootfs, ROOTFS_DEVICE, given->items[i], given->items[i]);
    rootfs_add(rootfs, ROOTFS_SHARED_MEMORY, NULL, "/dev/shm");
    rootfs_add(rootfs, ROOTFS_TERMINALS, NULL, "/dev/pts");
    rootfs_add(rootfs, ROOTFS_LINK, "pts/ptmx", "/dev/ptmx");
    rootfs_add(rootfs, ROOTFS_LINK, "/proc/self/fd", "/dev/fd");
    rootfs_add(rootfs, ROOTFS_LINK, "/proc/self/fd/0", "/dev/stdin");
    rootfs_add(rootfs, ROOTFS_LINK, "/proc/self/fd/1", "/dev/stdout");
    rootfs_add(rootfs, ROOTFS_LINK, "/proc/self/fd/2", "/dev/stderr");
}

int bubblewrap_begin(struct rootfs *rootfs, const struct strings *devices, struct strings *argv,
                     struct error *err)
{
    char *program = path_find_program("bwrap", NULL);
    if (!program)
        return error_set(err,
                         "bubblewrap is missing: no bwrap on PATH; as root, run: apt install bubblewrap");
    strings_take(argv, program);
    /* Without --unshare-user, --uid and --cap-drop, root would keep its power over the keeper's network. */
    if (rootfs->agent_namespace < 0) {
        strings_add(argv, "--unshare-user");
    } else {
        strings_add(argv, "--userns");
        strings_addf(argv, "%d", RUNTIME_NAMESPACE_FD);
    }
    strings_add(argv, "--uid");
    strings_addf(argv, "%u", geteuid());
    strings_add(argv, "--gid");
    strings_addf(argv, "%u", getegid());
    STRINGS_ADD(argv, "--cap-drop", "ALL", "--unshare-pid", "--unshare-ipc", "--unshare-uts",
                "--unshare-cgroup-try", "--hostname", ROOTFS_HOST_NAME, "--die-with-parent", "--new-session",
                "--as-pid-1", "--chdir", "/");

    add_devices(rootfs, devices);
    AUTO_FREE char *root = rootfs_assemble(rootfs, err);
    if (!root)
        return -1;
    /* Every mount but the devices' own is already closed to devices. */
    STRINGS_ADD(argv, "--dev-bind", root, "/", "--proc", "/proc");
    if (!rootfs->writable)
        STRINGS_ADD(argv, "--remount-ro", "/");
    return 0;
}

int bubblewrap_make_root(struct rootfs *rootfs, bool root_mounts, bool nested_namespaces, struct error *err)
{
    enum root_reach reach = nested_namespaces ? ROOT_MAKES_ANY
                            : root_mounts     ? ROOT_MAKES_MOUNTS_AND_NETWORKS
                                              : ROOT_MAKES_NONE;
    return root_make_namespaces(reach, &rootfs->agent_namespace, &rootfs->root_namespace, err);
}

static int start(struct rootfs *rootfs, const struct sandbox_plan *plan, struct strings *argv,
                 struct error *err)
{
    if ((plan->powers.sudo || plan->root_mounts) &&
        bubblewrap_make_root(rootfs, plan->root_mounts, plan->nested_namespaces, err) < 0)
        return -1;
    if (sysfs_add(rootfs, plan->root_mounts || plan->devices.count, err) < 0 ||
        rootfs_finish(rootfs, plan, err) < 0 || bubblewrap_begin(rootfs, &plan->devices, argv, err) < 0)
        return -1;
    STRINGS_ADD(argv, "--", ROOTFS_INIT);
    return 0;
}

const struct runtime runtime_bubblewrap = {
    .name = "bubblewrap",
    .strength = STRENGTH_NAMESPACES,
    .can = CAN_ISOLATE | CAN_FILTER | CAN_RLIMIT | CAN_ROOT | CAN_DEVICES,
    .start = start,
    .pause = freezer_start,
    .resume = freezer_end,
    .stop = freezer_kill_all,
    .pipes = SPAWN_GIVEN,
    .terminal = SPAWN_PTY,
    .socket_owner = sandbox_socket_owner,
};
