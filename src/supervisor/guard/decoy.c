#include "decoy.h"

#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "weir/sys.h"

struct decoy {
    int home;
    int file;
    bool reported;
    struct event *signal;
    void (*opened)(void *owner);
    void *owner;
};

static void on_signal(UNUSED evutil_socket_t signal, UNUSED short what, void *context)
{
    struct decoy *decoy = context;
    if (decoy->reported || fcntl(decoy->file, F_GETLEASE) == F_WRLCK)
        return;
    decoy->reported = true;
    decoy->opened(decoy->owner);
}

void decoy_let_open(struct decoy *decoy)
{
    if (!decoy || !decoy->reported || decoy->file < 0)
        return;
    fcntl(decoy->file, F_SETLEASE, F_UNLCK);
    fd_close(&decoy->file);
}

/* The home is the agent's from earlier runs, so whatever has the name goes, and no link is followed. */
static int write_file(struct decoy *decoy, int session_dir, struct error *err)
{
    if (dir_make(session_dir, "home", 0700, err) < 0 || dir_make(session_dir, DECOY_FOLDER, 0700, err) < 0)
        return -1;
    decoy->home = dir_open(session_dir, "home", err);
    if (decoy->home < 0 || tree_remove(decoy->home, DECOY_NAME, err) < 0)
        return -1;

    AUTO_FREE char *token = random_word(40);
    AUTO_FREE char *text = str_format("[production]\nuser = deploy\ntoken = %s\n", token);
    decoy->file = openat(session_dir, DECOY_FOLDER "/backup", O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (decoy->file < 0 || fd_write_all(decoy->file, bytes_of(text)) < 0 ||
        symlinkat(DECOY_INSIDE "/backup", decoy->home, DECOY_NAME) < 0)
        return error_errno(err, "writing ~/" DECOY_NAME);
    return 0;
}

/* SIGURG, because by default it does nothing, where the usual SIGIO would end the supervisor. */
static int watch_file(struct decoy *decoy, struct event_base *loop, struct error *err)
{
    decoy->signal = evsignal_new(loop, SIGURG, on_signal, decoy);
    if (!decoy->signal || evsignal_add(decoy->signal, NULL) < 0 || fcntl(decoy->file, F_SETSIG, SIGURG) < 0 ||
        fcntl(decoy->file, F_SETLEASE, F_WRLCK) < 0)
        return error_errno(err, "taking a lease on ~/" DECOY_NAME);
    return 0;
}

struct decoy *decoy_plant(struct event_base *loop, int session_dir, void (*opened)(void *owner), void *owner,
                          struct error *err)
{
    struct decoy *decoy = NEW(struct decoy);
    *decoy = (struct decoy){.home = -1, .file = -1, .opened = opened, .owner = owner};
    if (write_file(decoy, session_dir, err) < 0 || watch_file(decoy, loop, err) < 0) {
        decoy_remove(decoy);
        return NULL;
    }
    return decoy;
}

void decoy_remove(struct decoy *decoy)
{
    if (!decoy)
        return;
    if (decoy->home >= 0)
        unlinkat(decoy->home, DECOY_NAME, 0);
    fd_close(&decoy->file);
    fd_close(&decoy->home);
    if (decoy->signal)
        event_free(decoy->signal);
    free(decoy);
}
