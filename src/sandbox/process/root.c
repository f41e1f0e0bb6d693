#include "root.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "namespaces.h"
#include "weir/sandbox.h"
#include "weir/sys.h"

enum { MAP_MAX_BYTES = 4096, EXTENT_WORDS = 3 };

char *root_read_map(const char *name, struct error *err)
{
    AUTO_FREE char *path = path_join("/proc/self", name);
    AUTO_FD int file = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER struct buffer text = {0};
    return fd_read_all(file, MAP_MAX_BYTES, &text, err) < 0 ? NULL : buffer_take(&text);
}

int root_write_map(pid_t child, const char *name, const char *ids, bool for_root, struct error *err)
{
    AUTO_FREE char *theirs = str_format("/proc/%d/%s", child, name);
    AUTO_BUFFER struct buffer map = {0};
    AUTO_STRINGS struct strings words = {0};
    strings_split(&words, ids, " \n");
    for (size_t i = 0; i + EXTENT_WORDS <= words.count; i += EXTENT_WORDS)
        buffer_addf(&map, "%s %s %s\n", for_root && words.count == EXTENT_WORDS ? "0" : words.items[i],
                    words.items[i], words.items[i + 2]);
    return kernel_setting_write(theirs, buffer_text(&map)) < 0 ? error_errno(err, "writing %s", theirs) : 0;
}

static int copy_map(pid_t child, const char *name, bool for_root, struct error *err)
{
    AUTO_FREE char *ids = root_read_map(name, err);
    return ids ? root_write_map(child, name, ids, for_root, err) : -1;
}

/* Returns a new user namespace below this process's. */
static int make_namespace(bool for_root, struct error *err)
{
    int pair[2];
    struct process child;
    if (socket_pair(pair, err) < 0)
        return -1;
    AUTO_FD int ours = pair[0], theirs = pair[1];
    if (process_fork(&theirs, 1, &child, err) < 0)
        return -1;
    char byte = 0;
    if (child.pid == 0)
        _exit(unshare(CLONE_NEWUSER) < 0 || write(0, &byte, 1) < 0 || read(0, &byte, 1) < 0);
    fd_close(&theirs);

    AUTO_FREE char *path = str_format("/proc/%d/ns/user", child.pid);
    int namespace = -1;
    if (read(ours, &byte, 1) != 1)
        error_format_set(err, "cannot make a further user namespace");
    else if (copy_map(child.pid, "uid_map", for_root, err) == 0 &&
             copy_map(child.pid, "gid_map", for_root, err) == 0 &&
             (namespace = open(path, O_RDONLY | O_CLOEXEC)) < 0)
        error_format_errno(err, "opening %s", path);
    process_finish(&child, 0);
    return namespace;
}

/* The limits are set in the agent's namespace, since root could raise those of its own. */
static int make_roots(int agent, enum root_reach reach, struct error *err)
{
    if (setns(agent, CLONE_NEWUSER) < 0)
        return error_errno(err, "entering the agent's namespace");
    if ((reach < ROOT_MAKES_ANY && kernel_setting_write("/proc/sys/user/max_cgroup_namespaces", "1") < 0) ||
        (reach == ROOT_MAKES_NONE && (kernel_setting_write("/proc/sys/user/max_net_namespaces", "0") < 0 ||
                                      kernel_setting_write("/proc/sys/user/max_mnt_namespaces", "1") < 0)))
        return error_errno(err, "limiting root's namespaces in /proc/sys/user");
    return make_namespace(true, err);
}

int root_make_namespaces(enum root_reach reach, int *agent, int *root, struct error *err)
{
    int pair[2];
    struct process child;
    if ((*agent = make_namespace(false, err)) < 0 || socket_pair(pair, err) < 0)
        return -1;
    AUTO_FD int ours = pair[0], theirs = pair[1];
    if (process_fork((int[]){theirs, *agent}, 2, &child, err) < 0)
        return -1;
    if (child.pid == 0) {
        int made = make_roots(1, reach, err);
        _exit(socket_send(0, (struct bytes){(const uint8_t *)err, sizeof *err}, &made, made >= 0) < 0);
    }
    process_finish(&child, SANDBOX_REPLY_MS);
    int fds[SOCKET_MAX_FDS];
    size_t count = 0;
    if (socket_receive(ours, err, sizeof *err, fds, &count) <= 0)
        return error_set(err, "root's namespace was not made");
    *root = count ? fds[0] : -1;
    return count ? 0 : -1;
}
