/* Every option here is in bubblewrap 0.6. */
#include <stdlib.h>
#include <unistd.h>

#include "runtimes.h"
#include "weir/sys.h"

/* They come last, and so cover whatever else was to be mounted in /dev. */
static void add_devices(struct view *view)
{
    static const char *const devices[] = {"/dev/null",   "/dev/zero",    "/dev/full",
                                          "/dev/random", "/dev/urandom", "/dev/tty"};
    view_add(view, VIEW_MEMORY, NULL, "/dev");
    for (size_t i = 0; i < ARRAY_LENGTH(devices); i++)
        view_add(view, VIEW_DEVICE, devices[i], devices[i]);
    view_add(view, VIEW_MEMORY, NULL, "/dev/shm");
    view_add(view, VIEW_TERMINALS, NULL, "/dev/pts");
    view_add(view, VIEW_LINK, "pts/ptmx", "/dev/ptmx");
    view_add(view, VIEW_LINK, "/proc/self/fd", "/dev/fd");
    view_add(view, VIEW_LINK, "/proc/self/fd/0", "/dev/stdin");
    view_add(view, VIEW_LINK, "/proc/self/fd/1", "/dev/stdout");
    view_add(view, VIEW_LINK, "/proc/self/fd/2", "/dev/stderr");
}

int bubblewrap_begin(struct view *view, struct strings *argv, struct error *err)
{
    char *program = path_find_program("bwrap", NULL);
    if (!program)
        return error_set(err,
                         "bubblewrap is missing: no bwrap on PATH; as root, run: apt install bubblewrap");
    strings_take(argv, program);
    /* Without --unshare-user, --uid and --cap-drop, root would keep its power over the keeper's network. */
    STRINGS_ADD(argv, "--unshare-user", "--uid");
    strings_addf(argv, "%u", geteuid());
    strings_add(argv, "--gid");
    strings_addf(argv, "%u", getegid());
    STRINGS_ADD(argv, "--cap-drop", "ALL", "--unshare-pid", "--unshare-ipc", "--unshare-uts",
                "--unshare-cgroup-try", "--hostname", VIEW_HOST_NAME, "--die-with-parent", "--new-session",
                "--as-pid-1", "--chdir", "/");

    add_devices(view);
    AUTO_FREE char *root = view_assemble(view, err);
    if (!root)
        return -1;
    /* Every mount but the devices' own is already closed to devices. */
    STRINGS_ADD(argv, "--dev-bind", root, "/", "--proc", "/proc");
    if (!view->root)
        STRINGS_ADD(argv, "--remount-ro", "/");
    return 0;
}

static int command(struct view *view, struct strings *argv, struct error *err)
{
    if (bubblewrap_begin(view, argv, err) < 0)
        return -1;
    STRINGS_ADD(argv, "--", VIEW_INIT);
    return 0;
}

const struct runtime runtime_bubblewrap = {.name = "bubblewrap", .command = command};
