/* What is generated in the container's /etc. */
#include <unistd.h>

#include "rootfs.h"
#include "weir/sys.h"

static char *accounts(const struct rootfs *rootfs)
{
    const char *shell = strings_variable(&rootfs->variables, "SHELL");
    const char *user = strings_variable(&rootfs->variables, "USER");
    return str_format("%s:x:%u:%u::%s:%s\n%snobody:x:65534:65534::/nonexistent:/bin/false\n",
                      user ? user : "user", geteuid(), getegid(), rootfs->home, shell ? shell : "/bin/sh",
                      geteuid() == 0 ? "" : "root:x:0:0::/root:/bin/sh\n");
}

static char *groups(const struct rootfs *rootfs)
{
    const char *user = strings_variable(&rootfs->variables, "USER");
    AUTO_FREE char *own = getegid() == 0 ? NULL : str_format("%s:x:%u:\n", user ? user : "user", getegid());
    return str_format("%sroot:x:0:\nnogroup:x:65534:\n", own ? own : "");
}

static char *login_profile(const struct rootfs *rootfs)
{
    AUTO_STRINGS struct strings path = {0};
    const char *value = strings_variable(&rootfs->variables, "PATH");
    strings_add(&path, value ? value : "");
    AUTO_FREE char *quoted = strings_quoted(&path);
    return str_format("# A login shell resets PATH. This is the session's.\nexport PATH=%s\n", quoted);
}

int etc_generate(struct rootfs *rootfs, struct error *err)
{
    AUTO_FREE char *passwd = accounts(rootfs);
    AUTO_FREE char *group = groups(rootfs);
    AUTO_FREE char *profile = login_profile(rootfs);
    const struct {
        const char *path, *text;
    } files[] = {
        {"/etc/passwd", passwd},
        {"/etc/group", group},
        {"/etc/profile.d/zz-weir.sh", profile},
        {"/etc/hostname", ROOTFS_HOST_NAME "\n"},
        {"/etc/hosts", "127.0.0.1 localhost\n::1 localhost ip6-localhost\n127.0.1.1 " ROOTFS_HOST_NAME "\n"},
        {"/etc/resolv.conf", "nameserver " SANDBOX_ADDRESS_4 "\n"},
        {"/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(files); i++)
        if (rootfs_add_file(rootfs, files[i].path, bytes_of(files[i].text), err) < 0)
            return -1;
    return 0;
}
