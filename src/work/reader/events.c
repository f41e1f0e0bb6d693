#include "events.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <time.h>
#include <unistd.h>

#include <inotifytools/inotifytools.h>

enum { MAX_COLLECTED = 1 << 16, CATCH_UP_MS = 2000, INTERRUPT_EVERY_MS = 1 };

struct collector {
    pthread_t thread;
    int wake;
    pthread_mutex_t lock; /* guards all that follows */
    pthread_cond_t caught_up;
    struct file_events events;
    int marker; /* the watch whose removal is waited for, or 0 */
    bool woken, stopping;
};

static void collect(struct collector *collector, const struct inotify_event *event)
{
    struct file_events *events = &collector->events;
    if (event->wd == collector->marker) {
        collector->marker = 0;
        pthread_cond_signal(&collector->caught_up);
        return;
    }
    /* A moved folder keeps its watch, under a path that is now wrong. */
    if (event->mask & IN_Q_OVERFLOW || (event->mask & IN_ISDIR && event->mask & IN_MOVED_FROM) ||
        events->count == MAX_COLLECTED) {
        events->lost = true;
        pthread_cond_signal(&collector->caught_up);
    } else if (!events->count || events->watches[events->count - 1] != event->wd) {
        *ARRAY_PUSH(events->watches, events->count) = event->wd;
    }
    events->removed += (event->mask & IN_IGNORED) != 0;
    if (!collector->woken)
        eventfd_write(collector->wake, 1);
    collector->woken = true;
}

static void *run(void *argument)
{
    struct collector *collector = argument;
    for (bool stopping = false; !stopping;) {
        const struct inotify_event *event = inotifytools_next_event(-1);
        pthread_mutex_lock(&collector->lock);
        if (event)
            collect(collector, event);
        stopping = collector->stopping;
        pthread_mutex_unlock(&collector->lock);
    }
    return NULL;
}

static void interrupt(UNUSED int number)
{
}

struct collector *collector_start(void)
{
    if (!inotifytools_initialize())
        return NULL;
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = interrupt}, NULL);
    struct collector *collector = NEW(struct collector);
    *collector = (struct collector){.wake = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .caught_up = PTHREAD_COND_INITIALIZER};
    if (collector->wake >= 0 && pthread_create(&collector->thread, NULL, run, collector) == 0)
        return collector;
    close(collector->wake);
    free(collector);
    inotifytools_cleanup();
    return NULL;
}

static struct timespec from_now(long ms)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    long nanoseconds = now.tv_nsec + ms * 1000000;
    return (struct timespec){now.tv_sec + nanoseconds / 1000000000, nanoseconds % 1000000000};
}

void collector_stop(struct collector *collector)
{
    pthread_mutex_lock(&collector->lock);
    collector->stopping = true;
    pthread_mutex_unlock(&collector->lock);
    /* A signal ends the library's wait, unless it comes just before that wait. */
    struct timespec until;
    do {
        pthread_kill(collector->thread, SIGUSR1);
        until = from_now(INTERRUPT_EVERY_MS);
    } while (pthread_timedjoin_np(collector->thread, NULL, &until) != 0);
    inotifytools_cleanup();
    close(collector->wake);
    free(collector->events.watches);
    free(collector);
}

int collector_fd(const struct collector *collector)
{
    return collector->wake;
}

/* Removing a watch puts an event at the end of the kernel's queue. When that one has come, so have all
 * before it. The watch is on the root folder, which nothing else here watches. */
bool collector_catch_up(struct collector *collector)
{
    int marker = inotifytools_watch_file("/", IN_DELETE_SELF) ? inotifytools_wd_from_filename("/") : -1;
    if (marker <= 0)
        return false;
    const struct timespec until = from_now(CATCH_UP_MS);
    pthread_mutex_lock(&collector->lock);
    collector->marker = marker;
    bool waiting = inotifytools_remove_watch_by_wd(marker);
    while (waiting && collector->marker && !collector->events.lost)
        waiting = pthread_cond_timedwait(&collector->caught_up, &collector->lock, &until) == 0;
    bool reached = !collector->marker;
    pthread_mutex_unlock(&collector->lock);
    return reached;
}

struct file_events collector_take(struct collector *collector)
{
    pthread_mutex_lock(&collector->lock);
    struct file_events events = collector->events;
    collector->events = (struct file_events){0};
    collector->woken = false;
    eventfd_read(collector->wake, &(eventfd_t){0});
    pthread_mutex_unlock(&collector->lock);
    return events;
}
