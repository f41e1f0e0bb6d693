/* The container's /etc.
 *
 * A file mounted over the host's comes off when the host replaces that file, and one that the host lacks
 * has no place to be mounted. So generated files go into a mirror, a folder of the keeper's, which is
 * laid over the host's /etc. Where no overlay can be mounted, the mirror gets a link for each of the
 * host's entries to /.etc, where relative links still lead where they did. For root, who could read every
 * secret there, it gets a copy of what all users may read. */
#include <string.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "rootfs.h"
#include "weir/sys.h"

enum { MAX_DEPTH = 16, COPY_MAX_BYTES = 64 << 20, SSH_CONFIG_MAX_BYTES = 1 << 20 };

static void copy_file(int from_dir, int to_dir, const char *name, const struct stat *status)
{
    AUTO_FD int from = openat(from_dir, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    AUTO_FD int to = openat(to_dir, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, status->st_mode & 0755);
    while (from >= 0 && to >= 0 && sendfile(to, from, NULL, COPY_MAX_BYTES) > 0)
        continue;
}

/* Each of the next two returns whether the entry is a folder to go into. What is there already stays. */

static bool link_entry(int from, int to, const char *path)
{
    const char *name = path_base(path);
    AUTO_FREE char *link = path_read_link(from, name);
    if (!link)
        link = str_format("/.etc%s", path);
    struct stat present;
    return symlinkat(link, to, name) < 0 && fstatat(to, name, &present, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(present.st_mode);
}

static bool copy_entry(int from, int to, const char *path)
{
    const char *name = path_base(path);
    struct stat status;
    if (fstatat(from, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || !(status.st_mode & S_IROTH))
        return false;
    if (S_ISLNK(status.st_mode))
        return link_entry(from, to, path);
    if (S_ISREG(status.st_mode) && status.st_size <= COPY_MAX_BYTES)
        copy_file(from, to, name, &status);
    return S_ISDIR(status.st_mode) && (status.st_mode & S_IXOTH);
}

/* Fills the mirror of /etc`path`. What cannot be read is left out. */
static int fill(const struct rootfs *rootfs, const char *path, int depth, struct error *err)
{
    AUTO_FREE char *host = str_format("/etc%s", path);
    AUTO_FREE char *mirror = str_format("%s%s", rootfs->stage, host);
    AUTO_FD int to = dir_make(AT_FDCWD, mirror, 0755, err) < 0 ? -1 : dir_open(AT_FDCWD, mirror, err);
    AUTO_FD int from = open(host, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_STRINGS struct strings names = {0};
    if (to < 0 || (from >= 0 && dir_list(from, ".", &names, err) < 0))
        return -1;
    bool (*add_entry)(int, int, const char *) = geteuid() == 0 ? copy_entry : link_entry;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *below = str_format("%s/%s", path, names.items[i]);
        if (add_entry(from, to, below) && depth < MAX_DEPTH && fill(rootfs, below, depth + 1, err) < 0)
            return -1;
    }
    return 0;
}

/* ssh rejects a configuration whose owner is neither root nor the user, and root has no id inside. */
static int copy_ssh_configuration(struct rootfs *rootfs, struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    dir_list(AT_FDCWD, "/etc/ssh/ssh_config.d", &names, err);
    for (size_t i = 0; i <= names.count; i++) {
        AUTO_FREE char *path = i < names.count ? path_join("/etc/ssh/ssh_config.d", names.items[i])
                                               : str_copy("/etc/ssh/ssh_config");
        AUTO_BUFFER struct buffer text = {0};
        if (file_read(AT_FDCWD, path, SSH_CONFIG_MAX_BYTES, &text, err) == 0 &&
            rootfs_add_file(rootfs, path, buffer_bytes(&text), err) < 0)
            return -1;
    }
    return 0;
}

int etc_begin(struct rootfs *rootfs, struct error *err)
{
    AUTO_FREE char *mirror = path_join(rootfs->stage, "etc");
    AUTO_FREE char *alone = path_join(rootfs->stage, "host-etc");
    rootfs_add(rootfs, ROOTFS_READ_ONLY, mirror, "/etc")->steady = true;
    if (geteuid() == 0)
        return fill(rootfs, "", 0, err);
    if (dir_make(AT_FDCWD, mirror, 0755, err) < 0 || dir_make(AT_FDCWD, alone, 0755, err) < 0)
        return -1;
    /* Like an overlay, this fails when something is mounted in /etc, as under Docker. */
    rootfs->etc_state = mount("/etc", alone, NULL, MS_BIND, NULL) == 0 ? ETC_BARE : ETC_FILLED;
    if (rootfs->etc_state == ETC_FILLED && fill(rootfs, "", 0, err) < 0)
        return -1;
    return copy_ssh_configuration(rootfs, err);
}

/* Makes the mirror of /etc`path` a folder, which hides none of the host's entries. */
static int unfold(struct rootfs *rootfs, const char *path, struct error *err)
{
    AUTO_FREE char *host = str_format("/etc%s", path);
    AUTO_FREE char *place = str_format("%s%s", rootfs->stage, host);
    if (unlink(place) == 0)
        return fill(rootfs, path, 0, err);
    /* An overlay merges two folders, but not a folder and a link to one. */
    AUTO_FREE char *host_link = path_read_link(AT_FDCWD, host);
    if (host_link && rootfs->etc_state == ETC_BARE)
        rootfs->etc_state = ETC_TO_FILL;
    return dir_make(AT_FDCWD, place, 0755, err);
}

char *etc_vacate(struct rootfs *rootfs, const char *path, struct error *err)
{
    for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/')) {
        AUTO_FREE char *parent = str_format("/%.*s", (int)(slash - path), path);
        if (unfold(rootfs, parent, err) < 0)
            return NULL;
    }
    AUTO_FREE char *place = str_format("%s/etc/%s", rootfs->stage, path);
    return tree_remove(AT_FDCWD, place, err) < 0 ? NULL : TAKE(place);
}

static bool lay_over_host(const struct rootfs *rootfs)
{
    AUTO_FREE char *mirror = path_join(rootfs->stage, "etc");
    AUTO_FD int above = open(mirror, O_PATH | O_CLOEXEC);
    AUTO_FREE char *options = str_format("lowerdir=/proc/self/fd/%d:/etc,userxattr", above);
    return mount("overlay", mirror, "overlay", MS_RDONLY | MS_NOSUID | MS_NODEV, options) == 0;
}

int etc_finish(struct rootfs *rootfs, struct error *err)
{
    if (geteuid() == 0 || (rootfs->etc_state == ETC_BARE && lay_over_host(rootfs)))
        return 0;
    rootfs_add(rootfs, ROOTFS_READ_ONLY, "/etc", "/.etc")->steady = true;
    return rootfs->etc_state == ETC_FILLED ? 0 : fill(rootfs, "", 0, err);
}
