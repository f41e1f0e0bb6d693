/* What sudo and the Docker engine need in a rootfs. */
#include <stdlib.h>
#include <sys/stat.h>

#include "rootfs.h"
#include "weir/sys.h"

int sandbox_docker_programs(struct strings *out, struct error *err)
{
    static const char *const names[] = {"dockerd", "containerd", "runc", "iptables"};
    AUTO_FREE char *path = str_format("%s:/usr/sbin:/sbin", getenv("PATH") ?: "/usr/bin");
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        char *program = path_find_program(names[i], path);
        if (!program)
            return error_set(err,
                             "%s is missing; as root, run: apt install docker.io (its service need not run)",
                             names[i]);
        strings_take(out, program);
    }
    return 0;
}

/* The engine is the host's on an image too. It lays these over the image's, in a namespace of its own. */
static int lend_engine(struct rootfs *rootfs, const struct strings *folders, struct error *err)
{
    static const char *const system[] = ROOTFS_ENGINE_SYSTEM;
    static const char *const plugins[] = {"/usr/libexec/docker/cli-plugins", "/usr/lib/docker/cli-plugins"};
    for (size_t i = 0; i < ARRAY_LENGTH(system); i++) {
        AUTO_FREE char *inside = str_format(ROOTFS_LENT "/system%s", system[i]);
        if (path_is_dir(AT_FDCWD, system[i]))
            rootfs_add(rootfs, ROOTFS_READ_ONLY, system[i], inside);
    }
    for (size_t i = 0; i < folders->count; i++)
        if (!path_below(folders->items[i], "/usr") && !path_below(folders->items[i], "/sbin") &&
            !path_below(folders->items[i], "/bin"))
            rootfs_add(rootfs, ROOTFS_READ_ONLY, folders->items[i], folders->items[i]);
    for (size_t i = 0; i < ARRAY_LENGTH(plugins); i++)
        if (path_is_dir(AT_FDCWD, plugins[i]) && !image_has(rootfs->root, plugins[i]))
            rootfs_add(rootfs, ROOTFS_READ_ONLY, plugins[i], plugins[i]);
    return image_lend(rootfs, "docker", err);
}

static int add_engine(struct rootfs *rootfs, const struct sandbox_plan *plan, struct error *err)
{
    AUTO_STRINGS struct strings programs = {0}, folders = {0};
    AUTO_FREE char *engine = helper_path("engine");
    if (sandbox_docker_programs(&programs, err) < 0 ||
        rootfs_add_own_folder(rootfs, "docker", ROOTFS_DOCKER, err) < 0)
        return -1;
    /* dockerd writes there, and must not read the host's daemon.json. */
    AUTO_FREE char *settings = path_join(rootfs->stage, "docker");
    if (dir_make(AT_FDCWD, settings, 0755, err) < 0 ||
        rootfs_add_planned(rootfs, &(struct sandbox_mount){SANDBOX_WRITABLE, settings, "/etc/docker"}, err) <
            0)
        return -1;
    rootfs_add(rootfs, ROOTFS_READ_ONLY, engine, ROOTFS_ENGINE);
    for (size_t i = 0; i < programs.count; i++) {
        AUTO_FREE char *folder = path_parent(programs.items[i]), *real = realpath(folder, NULL);
        strings_add_once(&folders, real ?: folder);
    }
    AUTO_FREE char *path = strings_join(&folders, ":");
    strings_set_variable(&rootfs->variables, "WEIR_ENGINE_PATH", path);
    if (plan->vm.emulated)
        strings_set_variable(&rootfs->variables, "WEIR_ENGINE_IS_SLOW", "1");
    /* The reaper of Testcontainers asks to be privileged, and does not need it. */
    strings_set_variable(&rootfs->variables, "TESTCONTAINERS_RYUK_CONTAINER_PRIVILEGED", "false");
    for (size_t i = 0; i < plan->docker_layers.count; i++) {
        const char *store = plan->docker_layers.items[i];
        AUTO_FREE char *inside = str_format(ROOTFS_DOCKER_LAYERS "/%03zu", i);
        rootfs_add(rootfs, ROOTFS_READ_ONLY, store, inside);
    }
    return plan->image_root ? lend_engine(rootfs, &folders, err) : 0;
}

int powers_add(struct rootfs *rootfs, const struct sandbox_plan *plan, struct error *err)
{
    if (rootfs->root_namespace < 0)
        return 0;
    AUTO_FREE char *namespace = str_format("/proc/self/fd/%d", rootfs->root_namespace);
    AUTO_FREE char *scripts = data_path("config/system");
    rootfs_add(rootfs, ROOTFS_READ_ONLY, namespace, ROOTFS_ROOT_NAMESPACE);
    rootfs_add(rootfs, ROOTFS_READ_ONLY, scripts, SANDBOX_SCRIPTS);
    rootfs_add(rootfs, ROOTFS_LINK, "init", SANDBOX_AS_ROOT);
    rootfs_add(rootfs, ROOTFS_SHARED_MEMORY, NULL, "/run/lock");
    if (plan->powers.sudo)
        rootfs_add(rootfs, ROOTFS_LINK, "init", ROOTFS_SUDO_MARK);

    /* On the host, the session's own folder keeps other users out. */
    static const char *const temporary[] = {"tmp", "var-tmp"};
    for (size_t i = 0; i < ARRAY_LENGTH(temporary); i++) {
        AUTO_FREE char *path = path_join(rootfs->folder, temporary[i]);
        if (chmod(path, 01777) < 0)
            return error_errno(err, "opening %s to every account", path);
    }
    return plan->powers.docker ? add_engine(rootfs, plan, err) : 0;
}
