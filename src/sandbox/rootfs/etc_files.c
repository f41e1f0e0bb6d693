/* What is generated in the container's /etc. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "rootfs.h"
#include "weir/sys.h"

enum { ACCOUNTS_MAX_BYTES = 16 << 20, FIRST_PERSON = 1000, NOBODY = 65534 };

/* The user's line, then those of the system beneath the layers, if any, then root and nobody. Of two lines
 * with one name, the first stays. The host's other people are left out. */
static char *merge_accounts(const struct rootfs *rootfs, const struct sandbox_plan *plan, const char *path,
                            const char *own, const char *least)
{
    const char *system = plan->image_root
                             ?: plan->layers.count > 1 ? plan->layers.items[plan->layers.count - 2]
                                                       : NULL;
    AUTO_FD int file =
        rootfs->generates_layer && system ? image_open_file(system, path, O_RDONLY | O_NONBLOCK) : -1;
    AUTO_BUFFER struct buffer text = {0};
    AUTO_STRINGS struct strings lines = {0}, names = {0};
    if (file >= 0)
        fd_read_all(file, ACCOUNTS_MAX_BYTES, &text, &(struct error){0});
    strings_add(&lines, own);
    strings_split(&lines, buffer_text(&text), "\n");
    strings_split(&lines, least, "\n");

    struct buffer merged = {0};
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i], *password = strchr(line, ':'),
                   *number = password ? strchr(password + 1, ':') : NULL;
        AUTO_FREE char *name = str_copy_n(line, strcspn(line, ":"));
        long id = number ? strtol(number + 1, NULL, 10) : -1;
        if (id < 0 || strings_contain(&names, name) ||
            (i && !plan->image_root && id >= FIRST_PERSON && id != NOBODY))
            continue;
        strings_add(&names, name);
        buffer_addf(&merged, "%s\n", line);
    }
    return buffer_take(&merged);
}

static char *accounts(const struct rootfs *rootfs, const struct sandbox_plan *plan)
{
    const char *shell = strings_variable(&rootfs->variables, "SHELL");
    const char *user = strings_variable(&rootfs->variables, "USER");
    AUTO_FREE char *own = str_format("%s:x:%u:%u::%s:%s", user ?: "user", geteuid(), getegid(), rootfs->home,
                                     shell ?: "/bin/sh");
    return merge_accounts(rootfs, plan, "/etc/passwd", own,
                          "nobody:x:65534:65534::/nonexistent:/bin/false\nroot:x:0:0::/root:/bin/sh");
}

static char *groups(const struct rootfs *rootfs, const struct sandbox_plan *plan)
{
    const char *user = getegid() == 0 ? "root" : strings_variable(&rootfs->variables, "USER");
    AUTO_FREE char *own = str_format("%s:x:%u:", user ?: "user", getegid());
    return merge_accounts(rootfs, plan, "/etc/group", own, "root:x:0:\nnogroup:x:65534:");
}

/* su looks an account up there. None has a password. */
static char *shadow_of(const char *passwd)
{
    AUTO_STRINGS struct strings lines = {0};
    struct buffer shadow = {0};
    strings_split(&lines, passwd, "\n");
    for (size_t i = 0; i < lines.count; i++)
        buffer_addf(&shadow, "%.*s:*:::::::\n", (int)strcspn(lines.items[i], ":"), lines.items[i]);
    return buffer_take(&shadow);
}

static char *login_profile(const struct rootfs *rootfs)
{
    AUTO_STRINGS struct strings path = {0};
    const char *value = strings_variable(&rootfs->variables, "PATH");
    strings_add(&path, value ? value : "");
    AUTO_FREE char *quoted = strings_quoted(&path);
    return str_format("# A login shell resets PATH. This is the session's.\nexport PATH=%s\n", quoted);
}

int etc_generate(struct rootfs *rootfs, const struct sandbox_plan *plan, struct error *err)
{
    AUTO_FREE char *passwd = accounts(rootfs, plan);
    AUTO_FREE char *group = groups(rootfs, plan);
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
        if ((rootfs->generates_layer
                 ? system_add_file(rootfs, files[i].path, files[i].text, err)
                 : rootfs_add_file(rootfs, files[i].path, bytes_of(files[i].text), err)) < 0)
            return -1;
    AUTO_FREE char *shadow = rootfs->generates_layer ? shadow_of(passwd) : NULL;
    return shadow ? system_add_file(rootfs, "/etc/shadow", shadow, err) : 0;
}
