/* QEMU and virtiofsd run inside bubblewrap, so a way out of either leads only into a container. ../vm/vm.h
 * has the picture. */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../process/root.h"
#include "../vm/vm.h"
#include "rows.h"
#include "weir/sandbox/microvm.h"

#define ROOT VM_SHARE GUEST_ROOTFS

enum { TOOL_MS = 60 * 1000, TOOL_OUTPUT_BYTES = 64 << 10, CLOCK_SLACK_MS = 100 };

/* The guest shows its own /sys. */
static void note_mounts(struct rootfs *rootfs, struct vm_plan *vm)
{
    for (size_t i = 0; i < rootfs->count; i++)
        if (rootfs->entries[i].kind != ROOTFS_LINK && !path_below(rootfs->entries[i].target, "/sys"))
            strings_add(&vm->mounts, rootfs->entries[i].target);
}

static int describe(const struct rootfs *rootfs, const struct sandbox_plan *plan, const char *virtiofsd,
                    struct vm_plan *vm, struct error *err)
{
    AUTO_OUTPUT struct process_output help = {0};
    uint64_t descriptors;
    if (process_run(&(struct spawn){virtiofsd, (char *[]){"virtiofsd", "--help", NULL}}, bytes_of(""),
                    TOOL_OUTPUT_BYTES, TOOL_MS, &help, err) < 0)
        return -1;
    if (microvm_count_descriptors(&descriptors, err) < 0)
        return -1;
    *vm = (struct vm_plan){plan->vm,
                           .rust_virtiofsd = strstr(buffer_text(&help.out), "--shared-dir") != NULL,
                           .uid = geteuid(),
                           .gid = getegid(),
                           .has_root = rootfs->root_namespace >= 0,
                           .root_mounts = plan->root_mounts,
                           .nested_namespaces = plan->nested_namespaces,
                           .limited = plan->memory_bytes || plan->processes,
                           .descriptors = descriptors};
    vm->settings.kernel = NULL;
    if (rootfs->other_ids &&
        (!(vm->uid_map = root_read_map("uid_map", err)) || !(vm->gid_map = root_read_map("gid_map", err))))
        return -1;
    return (vm->qemu = microvm_find_qemu(err)) ? 0 : -1;
}

static void vm_plan_release(struct vm_plan *vm)
{
    RELEASE(vm_plan, vm);
}

/* Overlays, which hold Docker's images, cannot lie on virtio-fs. The file is sparse. */
static int make_disk(const char *path, uint64_t bytes, struct error *err)
{
    if (path_exists(AT_FDCWD, path))
        return 0;
    AUTO_FREE char *program = microvm_find("mke2fs", "e2fsprogs", err), *draft = str_format("%s.new", path);
    if (!program)
        return -1;
    AUTO_FD int file = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (file < 0 || ftruncate(file, (off_t)bytes) < 0)
        return error_errno(err, "making the microVM's disk");
    AUTO_OUTPUT struct process_output output = {0};
    char *const argv[] = {
        "mke2fs", "-qF", "-t", "ext4", "-m", "0", "-E", "lazy_itable_init,lazy_journal_init", draft, NULL};
    if (process_run(&(struct spawn){program, argv}, bytes_of(""), TOOL_OUTPUT_BYTES, TOOL_MS, &output, err) <
        0)
        return -1;
    if (output.status != 0)
        return error_set(err, "making the microVM's disk: %s", buffer_text(&output.errors));
    return rename(draft, path) < 0 ? error_errno(err, "making the microVM's disk") : 0;
}

/* weir's helpers, QEMU and modprobe are the host's programs, on an image too. */
static void add_system(struct rootfs *outer, const char *top)
{
    static const char *const system[] = {"/usr", "/lib", "/lib64", "/bin", "/sbin", "/etc/ld.so.cache"};
    for (size_t i = 0; i < ARRAY_LENGTH(system); i++) {
        AUTO_FREE char *place = str_format("%s%s", top, system[i]),
                       *link = path_read_link(AT_FDCWD, system[i]);
        if (path_exists(AT_FDCWD, system[i]))
            rootfs_add(outer, link ? ROOTFS_LINK : ROOTFS_READ_ONLY, link ?: system[i], place);
    }
}

static int add_share(struct rootfs *outer, const struct sandbox_plan *plan, const struct vm_plan *vm,
                     const char *root, struct error *err)
{
    AUTO_FREE char *guest = helper_path("guest"), *bubblewrap = path_find_program("bwrap", NULL),
                   *file = path_join(outer->stage, "vm.json");
    add_system(outer, VM_SHARE);
    rootfs_add(outer, ROOTFS_READ_ONLY, guest, VM_SHARE GUEST_PROGRAM);
    if (bubblewrap) /* or else bubblewrap_begin() says so */
        rootfs_add(outer, ROOTFS_READ_ONLY, bubblewrap, VM_SHARE GUEST_PROGRAMS "/bwrap");
    rootfs_add(outer, ROOTFS_READ_ONLY, file, VM_SHARE GUEST_PLAN);
    rootfs_add(outer, ROOTFS_READ_ONLY, plan->vm.kernel, VM_SHARE GUEST_KERNEL);
    rootfs_add(outer, ROOTFS_WRITABLE, root, ROOT);
    return vm_plan_save(file, vm, err);
}

static int add_machine(struct rootfs *outer, const struct rootfs *rootfs, const struct sandbox_plan *plan,
                       const char *qemu, const char *virtiofsd, struct error *err)
{
    AUTO_FREE char *program = helper_path("vm"), *library = helper_path("append"),
                   *initramfs = path_join(outer->stage, "initramfs"),
                   *disk = path_join(rootfs->folder, SANDBOX_VM_DISK), *programs = path_parent(qemu),
                   *prefix = path_parent(programs),
                   *namespace = str_format("/proc/self/fd/%d", rootfs->root_namespace);
    add_system(outer, "");
    if (!path_below(qemu, "/usr")) {
        static const char *const parts[] = {"bin", "lib", "share/qemu"};
        for (size_t i = 0; i < ARRAY_LENGTH(parts); i++) {
            AUTO_FREE char *part = path_join(prefix, parts[i]);
            if (path_is_dir(AT_FDCWD, part))
                rootfs_add(outer, ROOTFS_READ_ONLY, part, part);
        }
    }
    rootfs_add(outer, ROOTFS_READ_ONLY, program, VM_PROGRAM);
    rootfs_add(outer, ROOTFS_READ_ONLY, virtiofsd, VM_VIRTIOFSD);
    rootfs_add(outer, ROOTFS_READ_ONLY, library, VM_APPEND_LIBRARY);
    rootfs_add(outer, ROOTFS_READ_ONLY, initramfs, VM_INITRAMFS);
    rootfs_add(outer, ROOTFS_SHARED_MEMORY, NULL, "/tmp");
    if (rootfs->other_ids)
        rootfs_add(outer, ROOTFS_READ_ONLY, namespace, ROOTFS_ROOT_NAMESPACE);
    if (plan->root_mounts)
        rootfs_add(outer, ROOTFS_WRITABLE, disk, VM_DISK);
    return plan->root_mounts && make_disk(disk, plan->vm.disk_bytes, err) < 0
               ? -1
               : initramfs_write(plan->vm.kernel, initramfs, err);
}

static int command(struct rootfs *rootfs, const struct sandbox_plan *plan, struct strings *argv,
                   struct error *err)
{
    AUTO(vm_plan_release) struct vm_plan vm = {0};
    AUTO(rootfs_clear)
    struct rootfs outer = {.stage = rootfs->stage, .agent_namespace = rootfs->agent_namespace};
    AUTO_STRINGS struct strings devices = {0};
    AUTO_FREE char *virtiofsd = microvm_find_virtiofsd(err),
                   *root = virtiofsd ? rootfs_assemble(rootfs, err) : NULL;
    if (!root || describe(rootfs, plan, virtiofsd, &vm, err) < 0)
        return -1;
    note_mounts(rootfs, &vm);
    if (!plan->vm.emulated)
        strings_add(&devices, "/dev/kvm");
    if (add_machine(&outer, rootfs, plan, vm.qemu, virtiofsd, err) < 0 ||
        add_share(&outer, plan, &vm, root, err) < 0)
        return -1;
    /* The mount points that the guest needs come before the root is made read-only. */
    static const char *const folders[] = {"/proc", "/dev", "/sys"};
    outer.writable = true;
    if (bubblewrap_begin(&outer, &devices, argv, err) < 0)
        return -1;
    for (size_t i = 0; i < ARRAY_LENGTH(folders); i++) {
        AUTO_FREE char *own = str_format(VM_SHARE "%s", folders[i]),
                       *containers = str_format(ROOT "%s", folders[i]);
        STRINGS_ADD(argv, "--dir", own, "--dir", containers);
    }
    STRINGS_ADD(argv, "--dir", VM_SHARE "/tmp", "--remount-ro", "/");
    if (!rootfs->writable)
        STRINGS_ADD(argv, "--remount-ro", ROOT);
    /* User 0 needs this to map itself into virtiofsd's user namespace. weir-vm then gives it up. */
    if (geteuid() == 0 && !rootfs->other_ids)
        STRINGS_ADD(argv, "--cap-add", "CAP_SETFCAP");
    STRINGS_ADD(argv, "--", VM_PROGRAM);
    return 0;
}

static int start(struct rootfs *rootfs, const struct sandbox_plan *plan, struct strings *argv,
                 struct error *err)
{
    if (!plan->vm.kernel)
        return error_set(err, "the microVM has no kernel");
    /* This root only serves the files. The session's is in the guest. */
    if ((plan->powers.sudo || plan->root_mounts) && bubblewrap_make_root(rootfs, false, false, err) < 0)
        return -1;
    if (plan->root_mounts && !plan->powers.docker)
        rootfs_add(rootfs, ROOTFS_MEMORY, NULL, ROOTFS_DOCKER);
    return rootfs_finish(rootfs, plan, err) < 0 ? -1 : command(rootfs, plan, argv, err);
}

/* The files may have been changed meanwhile, by a sync or a rewind. The guest's clock goes on while it is
 * paused, so after this long it believes nothing that it knew of them. */
static void resume(struct freezer *freezer)
{
    if (freezer)
        poll(NULL, 0, clock_ms_until(freezer_since(freezer) + VM_CACHE_MS + CLOCK_SLACK_MS));
    freezer_end(freezer);
}

const struct runtime runtime_microvm = {
    .name = "the microVM",
    .strength = STRENGTH_HARDWARE,
    .can = CAN_ISOLATE | CAN_FILTER | CAN_ROOT | CAN_BOOT,
    .differences = "file watchers miss what sync and rewind change\n"
                   "what the host changes takes up to a second to show\n"
                   "the host's sockets in [files] read do not connect\n"
                   "shared files have no extended attributes or O_TMPFILE\n"
                   "there is no device, and Docker's images are not shared between sessions",
    .stale_ms = VM_CACHE_MS + CLOCK_SLACK_MS,
    .start = start,
    .pause = freezer_start,
    .resume = resume,
    .stop = freezer_kill_all,
    .pipes = SPAWN_IMPORTED,
    .terminal = SPAWN_RELAYED,
};
