/* Noticing that the agent's writes have settled. */
#include "events.h"
#include "reader.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <event2/event.h>
#include <inotifytools/inotifytools.h>

enum {
    SETTLE_MS = 300,           /* of quiet */
    LONGEST_WAIT_MS = 5000,    /* while writes go on */
    UNWATCHED_EVERY_MS = 1000, /* past the watch limit; and never more than a twentieth of the time */
    MAX_DEAD_WATCHES = 10000,  /* the library cannot forget a removed folder */
    MAX_REF_FOLDER_DEPTH = 8,
    BYTES_PER_MS = 2000, /* so that a big file that keeps changing does not fill the repository */
    LONGEST_REST_MS = 60 * 1000,
    EVENTS = IN_MODIFY | IN_ATTRIB | IN_CLOSE_WRITE | IN_MOVE | IN_CREATE | IN_DELETE | IN_ONLYDIR |
             IN_DONT_FOLLOW | IN_EXCL_UNLINK,
};

struct file_watch {
    struct reader *reader;
    int supervisor;
    struct event_base *loop;
    struct event *timer, *readable;
    struct collector *collector; /* NULL without inotify */
    bool restart;                /* the watches can no longer be trusted */
    bool incomplete;             /* some folder could not be watched */
    size_t dead;
    int64_t first_event; /* since the last look, or 0 */
    int64_t rest_until;
    struct refs_report refs; /* as last reported */
    struct work_summary summary;
};

static void look_after(struct file_watch *watch, int64_t ms)
{
    int64_t rest = clock_ms_until(watch->rest_until);
    ms = ms > rest ? ms : rest;
    event_add(watch->timer, &(struct timeval){ms / 1000, ms % 1000 * 1000});
}

static void look_when_settled(struct file_watch *watch)
{
    int64_t now = clock_steady_ms();
    watch->first_event = watch->first_event ? watch->first_event : now;
    int64_t left = clock_ms_until(watch->first_event + LONGEST_WAIT_MS);
    look_after(watch, left < SETTLE_MS ? left : SETTLE_MS);
}

static bool add_watch(struct file_watch *watch, const char *path)
{
    bool added = watch->collector && inotifytools_watch_file(path, EVENTS);
    watch->incomplete |= !added;
    return added;
}

static bool watch_folder(struct scan *scan, const char *path)
{
    struct reader *reader = (struct reader *)scan;
    AUTO_FREE char *full = str_format("%s/%s", reader->root, path);
    return add_watch(reader->watch, full);
}

static void watch_below(struct file_watch *watch, const char *path, size_t depth)
{
    AUTO_STRINGS struct strings names = {0};
    struct stat status;
    struct error ignored;
    if (lstat(path, &status) < 0 || !S_ISDIR(status.st_mode) || !add_watch(watch, path) || !depth)
        return;
    dir_list(AT_FDCWD, path, &names, &ignored);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *child = path_join(path, names.items[i]);
        watch_below(watch, child, depth - 1);
    }
}

static void watch_state_and_refs(struct file_watch *watch)
{
    const struct reader *reader = watch->reader;
    AUTO_FREE char *work = path_join(reader->session_dir, WORK_FOLDER);
    add_watch(watch, work);
    for (size_t i = 0; !reader->state.in_place && i < reader->state.origin_count; i++) {
        AUTO_FREE char *folder = str_format("%s/" WORK_GIT_FOLDER, reader->session_dir, i);
        AUTO_FREE char *refs = path_join(folder, "refs");
        AUTO_FREE char *branches = path_join(refs, "heads");
        watch_below(watch, folder, 0);
        watch_below(watch, refs, 0);
        watch_below(watch, branches, MAX_REF_FOLDER_DEPTH);
    }
}

static void take_events(struct file_watch *watch)
{
    struct file_events events = collector_take(watch->collector);
    watch->dead += events.removed;
    watch->restart |= events.lost || watch->dead > MAX_DEAD_WATCHES;
    for (size_t i = 0; i < events.count; i++) {
        const char *folder = inotifytools_filename_from_wd(events.watches[i]);
        const char *path = folder ? path_below(folder, watch->reader->root) : NULL;
        if (path)
            stamped_touch(&watch->reader->files, path);
    }
    if (events.count || events.lost)
        look_when_settled(watch);
    free(events.watches);
}

void reader_take_events(struct reader *reader)
{
    struct file_watch *watch = reader->watch;
    if (!watch || !watch->collector)
        return;
    bool complete = collector_catch_up(watch->collector);
    take_events(watch);
    reader->scan.everything |= !complete || watch->restart;
}

static void on_events(UNUSED evutil_socket_t fd, UNUSED short what, void *watch)
{
    take_events(watch);
}

static void stop_watching(struct file_watch *watch)
{
    if (!watch->collector)
        return;
    event_free(watch->readable);
    collector_stop(TAKE(watch->collector));
}

static void start_watching(struct file_watch *watch)
{
    stop_watching(watch);
    watch->collector = collector_start();
    if (watch->collector) {
        watch->readable =
            event_new(watch->loop, collector_fd(watch->collector), EV_READ | EV_PERSIST, on_events, watch);
        event_add(watch->readable, NULL);
    }
    watch->restart = false;
    watch->dead = 0;
    watch->reader->scan.watch = watch_folder;
    watch->reader->scan.everything = true;
}

static void tell(const struct file_watch *watch, struct outgoing report)
{
    message_send(watch->supervisor, report, &(struct error){0});
}

static bool has_unsaved_work(struct file_watch *watch)
{
    struct reader *reader = watch->reader;
    struct refs_report refs = {0};
    struct error err;
    bool failed = reader_list_refs(reader, &refs, &err) < 0 ||
                  reader_scan(reader, work_state_head(&reader->state), &err) < 0;
    bool moved = !EQUAL(refs_report, &watch->refs, &refs);
    RELEASE(refs_report, &watch->refs);
    watch->refs = refs;
    /* On a failure the writer will meet it too, and report it. */
    return moved || failed || !oid_same(reader->tree, reader->state.tree) ||
           !(reader->state.anchored || reader->state.legacy);
}

static void look(UNUSED evutil_socket_t fd, UNUSED short what, void *owner)
{
    struct file_watch *watch = owner;
    struct reader *reader = watch->reader;
    struct error err;
    if (reader_refresh(reader, &err) < 0)
        return;
    int64_t started = clock_steady_ms();
    alarm(WORK_READER_SECONDS);
    if (watch->restart || !watch->collector)
        start_watching(watch);
    watch->incomplete = false;
    watch->first_event = 0;
    watch_state_and_refs(watch);
    const struct work_summary summary = work_state_summary(&reader->state);
    if (!EQUAL(work_summary, &watch->summary, &summary))
        tell(watch, MESSAGE(reader_saved));
    watch->summary = summary;
    reader->scan.hashed_bytes = 0;
    if (has_unsaved_work(watch)) {
        uint64_t pause = reader->scan.hashed_bytes / BYTES_PER_MS;
        watch->rest_until = clock_steady_ms() + (int64_t)(pause < LONGEST_REST_MS ? pause : LONGEST_REST_MS);
        tell(watch, MESSAGE(reader_settled));
    }
    alarm(0);
    int64_t rest = 20 * (clock_steady_ms() - started);
    if (watch->incomplete && !evtimer_pending(watch->timer, NULL))
        look_after(watch, rest > UNWATCHED_EVERY_MS ? rest : UNWATCHED_EVERY_MS);
}

static void serve_writer(struct file_watch *watch, int writer)
{
    for (;;) {
        AUTO_MESSAGE struct message message = {0};
        struct error err;
        if (message_receive(writer, &reader_orders, -1, &message, &err) < 0 ||
            reader_answer(watch->reader, writer, &message, &err) < 0)
            return;
    }
}

static void on_supervisor(evutil_socket_t fd, UNUSED short what, void *owner)
{
    struct file_watch *watch = owner;
    AUTO_MESSAGE struct message message = {0};
    struct error err;
    if (message_receive(fd, &reader_orders, -1, &message, &err) < 0)
        event_base_loopbreak(watch->loop);
    else if (message.kind == &reader_serve && message.fd_count)
        serve_writer(watch, message.fds[0]);
}

int reader_watch_files(struct reader *reader, int supervisor, struct error *err)
{
    struct file_watch watch = {.reader = reader, .supervisor = supervisor, .loop = event_base_new()};
    if (!watch.loop)
        return error_set(err, "cannot make an event loop");
    reader->watch = &watch;
    watch.timer = evtimer_new(watch.loop, look, &watch);
    struct event *requests = event_new(watch.loop, supervisor, EV_READ | EV_PERSIST, on_supervisor, &watch);
    event_add(requests, NULL);
    /* Not at once: a short command is over sooner, and closing an inotify descriptor is slow. */
    look_after(&watch, SETTLE_MS);
    event_base_dispatch(watch.loop);

    stop_watching(&watch);
    event_free(requests);
    event_free(watch.timer);
    event_base_free(watch.loop);
    RELEASE(refs_report, &watch.refs);
    reader->watch = NULL;
    return 0;
}
