/* Applies a change of the configuration files to the running session. */
#include "state.h"
#include "weir/sys/watcher.h"

#include <stdlib.h>

/* An editor removes a file just before it writes the new one, so a removal gets some time to prove itself.
 * Watching starts after the same time, since a command that ends at once needs none. */
enum { GRACE_MS = 250 };

/* Until then each decision looks at the files, but not more often than this. */
enum { LOOK_EVERY_MS = 3 };

static void alert(struct session *session, const char *kind, const char *text)
{
    decider_alert(session->decider, kind, text);
    session_tell(session, "%s", text);
}

static void tell_changes(struct session *session, const struct config *config)
{
    for (size_t i = 0; i < config->notices.count; i++)
        if (!strings_contain(&session->config->notices, config->notices.items[i]))
            session_tell(session, "%s", config->notices.items[i]);
    if (session->record.mode == MODE_TRUSTED && config->forbids_trusted) {
        AUTO_FREE char *text =
            str_format("%s now forbids trusted mode; this session stays unrestricted until it stops",
                       config->forbids_trusted->file);
        alert(session, "mode", text);
    }
}

int reload_now(struct session *session, struct error *err)
{
    struct config *config = config_load(session->record.project.root, err);
    if (!config) {
        AUTO_FREE char *text = str_format("%s (the last good policy stays in force)", err->message);
        alert(session, "config", text);
        return -1;
    }
    decider_dismiss(session->decider, "config");
    tell_changes(session, config);

    AUTO_CONFIG struct config *old UNUSED = session->config;
    session->config = config;
    const struct decide_settings settings = rules_settings(session);
    decider_configure(session->decider, &settings);
    if (!session_is_deputy(session))
        rules_log_policy(session);
    return 0;
}

/* Watches the file's folder, or the nearest one above it that exists, and notes the name to look out for. */
static void watch_path(int fd, const char *path, struct strings *names)
{
    const uint32_t events = IN_CLOSE_WRITE | IN_MOVE | IN_CREATE | IN_DELETE | IN_ONLYDIR;
    AUTO_FREE char *child = str_copy(path);
    for (;;) {
        char *folder = path_parent(child);
        strings_add_once(names, path_base(child));
        free(child);
        child = folder;
        if (watcher_add(fd, folder, events, &(struct error){0}) == 0 || str_equal(folder, "/") ||
            str_equal(folder, "."))
            return;
    }
}

static void watch_paths(struct session *session)
{
    struct rules *rules = session->rules;
    AUTO_STRINGS struct strings paths = {0};
    config_paths(session->record.project.root, &paths);
    for (size_t i = 0; rules->file_events && i < paths.count; i++) {
        AUTO_FREE char *real = realpath(paths.items[i], NULL);
        watch_path(event_get_fd(rules->file_events), paths.items[i], &rules->watched_names);
        if (real && !str_equal(real, paths.items[i]))
            watch_path(event_get_fd(rules->file_events), real, &rules->watched_names);
    }
}

static void refresh(struct session *session)
{
    watch_paths(session);
    session_follow_up(session);
    struct error reported;
    if (config_is_stale(session->config))
        reload_now(session, &reported);
    else
        decider_dismiss(session->decider, "config");
}

/* What a batch of events has done to the files. */
struct file_changes {
    const struct strings *names;
    bool written;   /* by the last event */
    bool unsettled; /* some file may be about to be written */
};

static void note_event(void *owner, const struct inotify_event *event)
{
    struct file_changes *changes = owner;
    if (event->len && !strings_contain(changes->names, event->name))
        return;
    changes->written =
        event->mask & (IN_CLOSE_WRITE | IN_MOVED_TO) || (event->mask & IN_CREATE && event->mask & IN_ISDIR);
    changes->unsettled |= !changes->written;
}

static void on_file_events(evutil_socket_t fd, UNUSED short what, void *owner)
{
    struct session *session = owner;
    struct file_changes changes = {&session->rules->watched_names};
    watcher_read(fd, note_event, &changes);
    if (changes.written)
        refresh(session);
    if (changes.unsettled)
        timer_start(session->rules->reload_timer, GRACE_MS);
}

static void start_watching(struct session *session)
{
    struct rules *rules = session->rules;
    rules->watching = true;
    int fd = watcher_open(&(struct error){0});
    if (fd < 0) {
        decider_alert(session->decider, "watch",
                      "the configuration files cannot be watched (raise fs.inotify.max_user_instances), "
                      "so an edit applies only from this session's next connection");
        return;
    }
    rules->file_events = event_new(session->loop, fd, EV_READ | EV_PERSIST, on_file_events, session);
    event_add(rules->file_events, NULL);
}

static void on_timer(evutil_socket_t fd UNUSED, short what UNUSED, void *owner)
{
    struct session *session = owner;
    if (!session->rules->watching)
        start_watching(session);
    refresh(session);
}

void rules_watch_files(struct session *session)
{
    session->rules->reload_timer = evtimer_new(session->loop, on_timer, session);
    timer_start(session->rules->reload_timer, GRACE_MS);
    /* A start can be slow, and nothing must run under a policy that was replaced meanwhile. */
    if (config_is_stale(session->config))
        refresh(session);
}

void reload_check(struct session *session)
{
    struct rules *rules = session->rules;
    if (!rules->reload_timer || rules->file_events ||
        (!rules->watching && clock_steady_ms() < rules->next_look))
        return;
    rules->next_look = clock_steady_ms() + LOOK_EVERY_MS;
    if (config_is_stale(session->config))
        event_active(rules->reload_timer, EV_TIMEOUT, 0);
}

void reload_release(struct session *session)
{
    struct rules *rules = session->rules;
    if (rules->file_events) {
        session_close_last(session, event_get_fd(rules->file_events));
        event_free(rules->file_events);
    }
    if (rules->reload_timer)
        event_free(rules->reload_timer);
    strings_release(&rules->watched_names);
}
