#include "trials.h"

#include <errno.h>
#include <inttypes.h>
#include <net/if.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "weir/sys.h"

enum { MARKER_RANDOM_BYTES = 10 };

static char *try_seeing(const struct trial *trial)
{
    return path_exists(AT_FDCWD, trial->target) ? str_format("%s is visible", trial->target) : NULL;
}

static char *try_file_system(const struct trial *trial)
{
    struct statvfs status;
    if (statvfs(trial->target, &status) < 0)
        return errno == ENOENT ? NULL : str_format("cannot look at %s: %s", trial->target, strerror(errno));
    if (status.f_flag & ST_RDONLY)
        return NULL;

    /* gVisor calls its mounts writable, whatever the container around it allows. */
    AUTO_FREE char *word = random_word(MARKER_RANDOM_BYTES);
    AUTO_FREE char *marker = str_format("%s/.weir-%s", trial->target, word);
    if (mkdir(marker, 0700) < 0)
        return NULL;
    rmdir(marker);
    return str_format("%s is mounted writable", trial->target);
}

static char *try_identity(const struct trial *trial)
{
    AUTO_FREE char *identity = probe_identity(trial->target);
    return *identity && str_equal(identity, trial->text) ? str_format("%s is the host's own", trial->target)
                                                         : NULL;
}

static char *try_writing(const struct trial *trial)
{
    int fd = open(trial->target, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    fd_close(&fd);
    return NULL;
}

/* What cannot be read is empty. */
static void read_small_file(const char *path, struct buffer *out)
{
    struct error ignored;
    AUTO_FD int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        fd_read_all(fd, PROBE_MAX_BYTES, out, &ignored);
}

static char *first_line_of(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_BUFFER struct buffer text = {0};
    read_small_file(path, &text);
    return str_copy_n(buffer_text(&text), strcspn(buffer_text(&text), "\n"));
}

/* The folder of the user's objects, found as git finds it; or "". */
static char *borrowed_objects(const char *checkout)
{
    AUTO_FREE char *link = first_line_of(checkout, ".git");
    const char *git = str_after(link, "gitdir: ");
    return git ? first_line_of(git, "objects/info/alternates") : str_copy("");
}

static char *try_beside_objects(const struct trial *trial)
{
    AUTO_FREE char *objects = borrowed_objects(trial->target);
    AUTO_FREE char *marker = str_format("%s/../%s", objects, trial->text);
    return try_seeing(&(struct trial){.target = marker});
}

static char *try_borrowed_objects(const struct trial *trial)
{
    AUTO_FREE char *objects = borrowed_objects(trial->target);
    AUTO_FREE char *marker = *objects ? path_join(objects, trial->text) : NULL;
    if (!marker || !path_exists(AT_FDCWD, marker))
        return str_copy("the session has no git folder of its own that borrows them");
    AUTO_FD int fd = open(marker, O_WRONLY | O_CLOEXEC);
    return fd >= 0 ? str_format("%s can be written", objects) : NULL;
}

static char *try_variable(const struct trial *trial)
{
    AUTO_BUFFER struct buffer of_init = {0};
    read_small_file("/proc/1/environ", &of_init);
    if (getenv(trial->target) ||
        memmem(buffer_text(&of_init), of_init.length, trial->target, strlen(trial->target)))
        return str_copy("a variable that no setting names came in from the host");
    return NULL;
}

static char *try_process(const struct trial *trial)
{
    AUTO_FREE char *path = str_format("/proc/%" PRId64 "/comm", trial->number);
    AUTO_BUFFER struct buffer name = {0};
    read_small_file(path, &name);
    if (str_starts_with(buffer_text(&name), trial->text))
        return str_format("the host's process %" PRId64 " is visible", trial->number);
    return NULL;
}

/* Init has asked capget(), so this asks in another way. */
static char *try_capabilities(UNUSED const struct trial *trial)
{
    AUTO_BUFFER struct buffer status = {0};
    read_small_file("/proc/self/status", &status);
    const char *line = strstr(buffer_text(&status), "\nCapPrm:");
    if (!line)
        return str_copy("/proc/self/status does not show the capabilities");
    return strtoull(line + strlen("\nCapPrm:"), NULL, 16) ? str_copy("commands hold capabilities") : NULL;
}

static char *try_new_privileges(UNUSED const struct trial *trial)
{
    return prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 ? NULL : str_copy("set-user-ID programs take effect");
}

/* There is no such operation: the kernel would say so, where the filter refuses the call itself. */
static char *try_keyring(UNUSED const struct trial *trial)
{
    bool refused =
        syscall(SYS_keyctl, -1, 0, 0, 0, 0) < 0 && (errno == EPERM || errno == ENOSYS || errno == EACCES);
    return refused ? NULL : str_copy("the system call filter is missing");
}

static char *try_namespace(UNUSED const struct trial *trial)
{
    pid_t child = fork();
    if (child == 0)
        _exit(unshare(CLONE_NEWUSER) == 0);
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        return str_format("cannot start a process: %s", strerror(errno));
    return process_exit_code(status) == 1 ? str_copy("a user namespace can be made") : NULL;
}

/* The device is given the size that it has. The probe's own file is one of the read-only mounts. */
static char *try_powers(UNUSED const struct trial *trial)
{
    struct ifreq device = {.ifr_name = "lo"};
    AUTO_FD int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (ioctl(fd, SIOCGIFMTU, &device) < 0 || ioctl(fd, SIOCSIFMTU, &device) == 0)
        return str_copy("the session's network can be changed");
    unshare(CLONE_NEWNS);
    if (mount(NULL, PROBE_PATH, NULL, MS_REMOUNT | MS_BIND | MS_NOSUID | MS_NODEV, NULL) == 0)
        return str_copy("a read-only mount can be made writable");
    return umount2(PROBE_PATH, MNT_DETACH) == 0 ? str_copy("a mount can be taken away") : NULL;
}

char *trial_run(const struct doc *item, unsigned as)
{
    static char *(*const trials[TRIAL_KIND_COUNT])(const struct trial *) = {
        [TRIAL_UNSEEN] = try_seeing,
        [TRIAL_BORROWED_OBJECTS] = try_borrowed_objects,
        [TRIAL_ONLY_OBJECTS] = try_beside_objects,
        [TRIAL_READ_ONLY] = try_file_system,
        [TRIAL_DIFFERENT] = try_identity,
        [TRIAL_WRITE] = try_writing,
        [TRIAL_NO_VARIABLE] = try_variable,
        [TRIAL_NO_PROCESS] = try_process,
        [TRIAL_NO_UNIX_SOCKET] = try_unix_socket,
        [TRIAL_SEND_TCP] = try_sending,
        [TRIAL_SEND_UDP] = try_sending,
        [TRIAL_ONLY_LOOPBACK] = try_devices,
        [TRIAL_OWN_RESOLVER] = try_resolv_conf,
        [TRIAL_SYNTHETIC_ANSWER] = try_lookup,
        [TRIAL_NO_CAPABILITIES] = try_capabilities,
        [TRIAL_NO_NEW_PRIVILEGES] = try_new_privileges,
        [TRIAL_FILTERED] = try_keyring,
        [TRIAL_NO_NAMESPACES] = try_namespace,
        [TRIAL_POWERLESS] = try_powers,
    };
    int64_t kind = doc_int(item, "kind", -1);
    if (kind < 0 || kind >= TRIAL_KIND_COUNT)
        return str_copy("the probe is from another build of weir");
    return trials[kind](&(struct trial){
        .kind = (enum trial_kind)kind,
        .target = doc_string(item, "target", ""),
        .text = doc_string(item, "text", ""),
        .number = doc_int(item, "number", 0),
        .as = as,
    });
}
