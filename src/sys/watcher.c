#include "weir/sys/watcher.h"

#include <errno.h>
#include <unistd.h>

static int explain(const char *what, struct error *err)
{
    if (errno != EMFILE && errno != ENOSPC)
        return error_errno(err, "cannot watch %s", what);
    return error_set(
        err, "cannot watch %s: raise the sysctls fs.inotify.max_user_instances and max_user_watches", what);
}

int watcher_open(struct error *err)
{
    int watcher = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    return watcher < 0 ? explain("files", err) : watcher;
}

int watcher_add(int watcher, const char *path, uint32_t events, struct error *err)
{
    return inotify_add_watch(watcher, path, events) < 0 ? explain(path, err) : 0;
}

uint32_t watcher_read(int watcher, void (*each)(void *owner, const struct inotify_event *event), void *owner)
{
    _Alignas(struct inotify_event) char bytes[4096];
    uint32_t sum = 0;
    for (ssize_t length; (length = read(watcher, bytes, sizeof bytes)) > 0;) {
        for (const char *at = bytes; at < bytes + length;) {
            const struct inotify_event *event = (const struct inotify_event *)at;
            at += sizeof *event + event->len;
            sum |= event->mask;
            if (each)
                each(owner, event);
        }
    }
    return sum;
}
