/* Init as the first program of a microVM's kernel: it loads the modules beside it, and mounts the host's
 * files. */
#include <errno.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../vm/vm.h"
#include "init.h"

int boot_main(struct error *err)
{
    AUTO_STRINGS struct strings names = {0};
    if (dir_list(AT_FDCWD, "/", &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FD int module = str_ends_with(names.items[i], ".ko") ? open(names.items[i], O_RDONLY) : -1;
        /* A module for a processor that this is not has a plain one after it. */
        if (module >= 0 && syscall(SYS_finit_module, module, "", 0) < 0 && errno != ENODEV)
            return error_errno(err, "loading the guest's %s", names.items[i]);
    }
    if (mkdir(VM_SHARE, 0755) < 0 || mount(VM_SHARE, VM_SHARE, "virtiofs", MS_NOSUID | MS_NODEV, NULL) < 0 ||
        chdir(VM_SHARE) < 0 || mount(".", "/", NULL, MS_MOVE, NULL) < 0 || chroot(".") < 0)
        return error_errno(err, "mounting the guest's files");
    execve(GUEST_PROGRAM, (char *[]){"weir-guest", NULL}, (char *[]){"PATH=" GUEST_PROGRAMS, NULL});
    return error_errno(err, "starting " GUEST_PROGRAM);
}
