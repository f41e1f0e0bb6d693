/* gVisor runs inside bubblewrap, so a way out of its kernel leads only into a container. It uses the
 * network namespace that it is started in, and so the same gateway. */
#include <stdlib.h>
#include <unistd.h>

#include "rows.h"
#include "weir/base/doc.h"
#include "weir/sys.h"

#define ROOT "/rootfs"

static void add_mount(struct doc *mounts, const struct rootfs_entry *entry)
{
    AUTO_FREE char *source = str_format(ROOT "%s", entry->target);
    struct doc *mount = doc_append_object(mounts);
    doc_set_string(mount, "destination", entry->target);
    doc_set_string(mount, "type", "bind");
    doc_set_string(mount, "source", source);
    struct doc *options = doc_child_array(mount, "options");
    doc_append(options, doc_of_string("rbind"));
    doc_append(options, doc_of_string(entry->kind == ROOTFS_READ_ONLY ? "ro" : "rw"));
}

/* Every entry is in place already. gVisor caches the root, and looks again at each listed mount. */
static int write_spec(const struct rootfs *rootfs, const char *path, struct error *err)
{
    static const char fixed[] =
        "{\"ociVersion\": \"1.0.0\", \"hostname\": \"" ROOTFS_HOST_NAME "\", \"root\": {\"path\": \"" ROOT
        "\"},"
        " \"process\": {\"args\": [\"" ROOTFS_INIT "\"], \"cwd\": \"/\", \"capabilities\": {},"
        " \"user\": {\"uid\": 0, \"gid\": 0}},"
        " \"linux\": {\"namespaces\": [{\"type\": \"pid\"}, {\"type\": \"ipc\"}, {\"type\": \"uts\"},"
        " {\"type\": \"mount\"}]}}";
    AUTO_DOC struct doc *spec = doc_parse(bytes_of(fixed), err);
    if (!spec)
        return -1;
    for (size_t i = 0; i < rootfs->count; i++) {
        const struct rootfs_entry *entry = &rootfs->entries[i];
        if (entry->kind != ROOTFS_LINK && !entry->steady)
            add_mount(doc_child_array(spec, "mounts"), entry);
    }
    AUTO_BUFFER struct buffer text = {0};
    doc_write(spec, DOC_ONE_LINE, &text);
    return file_replace(AT_FDCWD, path, buffer_bytes(&text), 0644, DURABLE_ACROSS_KILL, err);
}

/* What runsc itself sees. */
static void describe_surroundings(struct rootfs *outer, const char *runsc, const char *spec, const char *root)
{
    static const char *const system[] = {"/usr", "/lib", "/lib64"};
    for (size_t i = 0; i < ARRAY_LENGTH(system); i++)
        if (path_is_dir(AT_FDCWD, system[i]))
            rootfs_add(outer, ROOTFS_READ_ONLY, system[i], system[i]);
    AUTO_FREE char *init = helper_path("init");
    rootfs_add(outer, ROOTFS_READ_ONLY, init, GVISOR_STARTER);
    rootfs_add(outer, ROOTFS_READ_ONLY, runsc, "/runsc");
    rootfs_add(outer, ROOTFS_READ_ONLY, spec, "/config.json");
    rootfs_add(outer, ROOTFS_MEMORY, NULL, "/tmp");
    rootfs_add(outer, ROOTFS_WRITABLE, root, ROOT);
}

static int command(struct rootfs *rootfs, struct strings *argv, struct error *err)
{
    AUTO_FREE char *runsc = path_find_program("runsc", NULL);
    if (!runsc)
        return error_set(err, "gVisor is missing: no runsc on PATH; as root, run: apt install runsc");
    AUTO_FREE char *spec = path_join(rootfs->stage, "config.json");
    AUTO_FREE char *root = rootfs_assemble(rootfs, err);
    if (!root || write_spec(rootfs, spec, err) < 0)
        return -1;
    AUTO(rootfs_clear) struct rootfs outer = {.stage = rootfs->stage, .agent_namespace = -1};
    describe_surroundings(&outer, runsc, spec, root);
    if (bubblewrap_begin(&outer, &(struct strings){0}, argv, err) < 0)
        return -1;

    /* runsc maps its caller to user 0 in a new user namespace. A caller that is user 0 already needs a
     * capability for that. */
    if (geteuid() == 0)
        STRINGS_ADD(argv, "--uid", "1", "--gid", "1");
    STRINGS_ADD(argv, "--dir", ROOT "/proc", "--dir", ROOT "/dev", "--dir", ROOT "/sys");
    if (!rootfs->writable)
        STRINGS_ADD(argv, "--remount-ro", ROOT);
    STRINGS_ADD(argv, "--", GVISOR_STARTER, "/runsc", "--rootless", "--network=host", "--ignore-cgroups",
                "--root=/tmp/state", "run", "--bundle=/", "session");
    return 0;
}

static int start(struct rootfs *rootfs, const struct sandbox_plan *plan, struct strings *argv,
                 struct error *err)
{
    AUTO_FREE char *library = helper_path("automount");
    rootfs_add(rootfs, ROOTFS_READ_ONLY, library, ROOTFS_AUTOMOUNT_LIBRARY)->steady = true;
    return rootfs_finish(rootfs, plan, err) < 0 ? -1 : command(rootfs, argv, err);
}

const struct runtime runtime_gvisor = {
    .name = "gVisor",
    .strength = STRENGTH_USER_KERNEL,
    .can = CAN_ISOLATE,
    .differences = "a question cannot name the command that asks\n"
                   "[limits] memory and processes need a cgroup\n"
                   "user namespaces cannot be forbidden\n"
                   "file watchers miss what sync and rewind change\n"
                   "the host's sockets in [files] read do not connect\n"
                   "there is no sudo, Docker or device\n"
                   "on Debian 12: no /dev/tty, ss or extended attributes\n"
                   "on Debian 12: recvfrom() with an address on a TCP socket ends the session\n"
                   "on Debian 12: reading a pty that a program has opened never ends",
    .chatter = "membarrier",
    .start = start,
    .pause = freezer_start,
    .resume = freezer_end,
    .stop = freezer_kill_all,
    .pipes = SPAWN_IMPORTED,
    .terminal = SPAWN_RELAYED,
};
