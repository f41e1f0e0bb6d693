/* weir-engine. Init starts it as root, with Docker's listening socket as HELPER_FD. It ends when dockerd
 * does. */
#include <poll.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <unistd.h>

#include "engine.h"

#define CONTAINERS_INIT ENGINE_RUNTIME "/docker-init"
#define CONTAINERD_SETTINGS "/run/containerd/config.toml"
#define CONTAINERD_SOCKET "/run/containerd/containerd.sock"

enum { INIT_MAX_BYTES = 64 << 20, CONTAINERD_WAIT_MS = 5 * 60 * 1000, CONTAINERD_LOOK_MS = 200 };

/* dockerd gives a containerd of its own 15 seconds to start, which is too few in an emulator. */
static int start_containerd(struct error *err)
{
    static const char settings[] = "version = 2\n"
                                   "root = '" ENGINE_DATA "/containerd/daemon'\n"
                                   "disabled_plugins = ['io.containerd.grpc.v1.cri']\n";
    char *const argv[] = {"containerd", "--config=" CONTAINERD_SETTINGS, "--log-level=warn", NULL};
    struct process containerd;
    if (file_replace(AT_FDCWD, CONTAINERD_SETTINGS, bytes_of(settings), 0600, DURABLE_ACROSS_KILL, err) < 0 ||
        process_spawn(&(struct spawn){.argv = argv}, &containerd, err) < 0)
        return -1;
    AUTO_FD int ended = containerd.pidfd;
    for (int64_t deadline = clock_steady_ms() + CONTAINERD_WAIT_MS;
         !path_exists(AT_FDCWD, CONTAINERD_SOCKET);)
        if (fd_wait(ended, POLLIN, CONTAINERD_LOOK_MS) != 0 || !clock_ms_until(deadline))
            return error_set(err, "containerd did not start");
    return 0;
}

/* dockerd takes the socket as it would from systemd. */
static _Noreturn void become_dockerd(bool has_containerd)
{
    AUTO_FREE char *pid = str_format("%d", getpid());
    setenv("LISTEN_PID", pid, 1);
    setenv("LISTEN_FDS", "1", 1);
    setenv("HOME", ROOTFS_DOCKER "/home", 1);
    setenv("XDG_RUNTIME_DIR", ENGINE_RUNTIME, 1);
    execlp("dockerd", "dockerd", "--rootless", "--host=fd://", "--init-path=" CONTAINERS_INIT,
           "--default-cgroupns-mode=host", "--pidfile=" ENGINE_RUNTIME "/pid", "--data-root=" ENGINE_DATA,
           "--storage-driver=overlay2", "--userland-proxy-path=" ROOTFS_ENGINE,
           "--host-gateway-ip=" SANDBOX_ADDRESS_4, "--log-level=warn",
           has_containerd ? "--containerd=" CONTAINERD_SOCKET : NULL, NULL);
    say("cannot run dockerd: %m");
    _exit(1);
}

/* For `docker run --init`. runc cannot mount the original, whose mount has locked flags. */
static void copy_init(void)
{
    AUTO_FREE char *path = path_find_program("docker-init", NULL);
    AUTO_FD int from = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    AUTO_FD int to = from < 0 ? -1 : open(CONTAINERS_INIT, O_WRONLY | O_CREAT | O_CLOEXEC, 0755);
    if (to >= 0)
        fd_copy(from, to, INIT_MAX_BYTES, &(uint64_t){0}, &(struct error){0});
}

/* What dockerd leaves in /run would mislead the next one. */
static int prepare(struct error *err)
{
    static const char *const folders[] = {ENGINE_RUNTIME, "/run/docker", "/run/containerd"};
    AUTO_FREE char *path =
        str_format("%s:/usr/sbin:/usr/bin:/sbin:/bin", getenv("WEIR_ENGINE_PATH") ?: "/usr/local/bin");
    setenv("PATH", path, 1);
    fd_raise_limit();
    for (size_t i = 0; i < ARRAY_LENGTH(folders); i++) {
        if (dir_make(AT_FDCWD, folders[i], 0700, err) < 0)
            return -1;
        if (mount("tmpfs", folders[i], "tmpfs", MS_NOSUID | MS_NODEV, "mode=0711") < 0)
            return error_errno(err, "mounting %s", folders[i]);
    }
    copy_init();
    return store_take_shared(err);
}

int main(int argc, char **argv)
{
    if (argc > 0 && (str_equal(argv[0], ENGINE_CARRIER) || str_equal(argv[0], "dockerd")))
        _exit(relay_carrier_main());
    if (argc > 1)
        _exit(port_proxy_main(argv));
    struct error err;
    struct entrance entrances[2];
    if (!path_exists(AT_FDCWD, ROOTFS_ENGINE)) {
        say("weir-engine is started by weir, and not by hand");
        return 2;
    }
    bool slow = getenv("WEIR_ENGINE_IS_SLOW");
    if (prepare(&err) < 0 || sockets_serve(&err) < 0 || network_make(entrances, &err) < 0 ||
        (slow && start_containerd(&err) < 0)) {
        say("%s", err.message);
        _exit(1);
    }
    pid_t dockerd = fork_bound();
    if (dockerd == 0)
        become_dockerd(slow);
    close(HELPER_FD);
    if (dockerd > 0)
        relay_serve(entrances, ARRAY_LENGTH(entrances), dockerd);
    _exit(1);
}
