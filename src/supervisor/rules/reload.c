/* Applies a change of the configuration files to the running session. */
#include "state.h"

#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

/* An editor removes a file just before it writes the new one, so a removal gets some time to prove itself.
 * Watching starts after the same time, since a command that ends at once needs none. */
static const struct timeval grace = {.tv_usec = 250 * 1000};

/* Until then each decision looks at the files, but not more often than this. */
enum { LOOK_EVERY_MS = 3 };

static void warn(struct session *session, const char *kind, const char *text)
{
    rules_alert(session, kind, text);
    session_tell(session, "%s", text);
}

static void tell_news(struct session *session, const struct config *config)
{
    for (size_t i = 0; i < config->notices.count; i++)
        if (!strings_contain(&session->config->notices, config->notices.items[i]))
            session_tell(session, "%s", config->notices.items[i]);
    if (session->record.mode == MODE_TRUSTED && config->forbids_trusted) {
        AUTO_FREE char *text =
            str_format("%s now forbids trusted mode; this session stays unrestricted until it stops",
                       config->forbids_trusted->file);
        warn(session, "mode", text);
    }
}

int reload_now(struct session *session, struct error *err)
{
    struct config *config = config_load(session->record.project.root, err);
    if (!config) {
        AUTO_FREE char *text = str_format("%s (the last good policy stays in force)", err->message);
        warn(session, "config", text);
        return -1;
    }
    warning_dismiss(session, "config");
    tell_news(session, config);

    /* The log gets the new policy before any part acts on it. */
    struct config *old = session->config;
    session->config = config;
    policy_free(TAKE(session->rules->in_force));
    book_record_policy(session);
    session->config = old;
    session_replace_config(session, config);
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
        if (inotify_add_watch(fd, folder, events) >= 0 || str_equal(folder, "/") || str_equal(folder, "."))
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
    struct error reported;
    if (config_is_stale(session->config))
        reload_now(session, &reported);
    else
        warning_dismiss(session, "config");
}

static void on_file_events(evutil_socket_t fd, short what UNUSED, void *owner)
{
    struct session *session = owner;
    _Alignas(struct inotify_event) char bytes[4096];
    bool written = false, unsettled = false;
    for (ssize_t length; (length = read(fd, bytes, sizeof(bytes))) > 0;) {
        for (const char *at = bytes; at < bytes + length;) {
            const struct inotify_event *event = (const struct inotify_event *)at;
            at += sizeof(*event) + event->len;
            if (event->len && !strings_contain(&session->rules->watched_names, event->name))
                continue;
            written = event->mask & (IN_CLOSE_WRITE | IN_MOVED_TO) ||
                      (event->mask & IN_CREATE && event->mask & IN_ISDIR);
            unsettled |= !written;
        }
    }
    if (written)
        refresh(session);
    if (unsettled)
        evtimer_add(session->rules->reload_timer, &grace);
}

static void start_watching(struct session *session)
{
    struct rules *rules = session->rules;
    rules->watching = true;
    int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (fd < 0) {
        rules_alert(session, "watch",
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

void reload_begin(struct session *session)
{
    session->rules->reload_timer = evtimer_new(session->loop, on_timer, session);
    evtimer_add(session->rules->reload_timer, &grace);
}

void reload_check(struct session *session)
{
    struct rules *rules = session->rules;
    if (rules->file_events || (!rules->watching && clock_steady_ms() < rules->next_look))
        return;
    rules->next_look = clock_steady_ms() + LOOK_EVERY_MS;
    if (config_is_stale(session->config))
        event_active(rules->reload_timer, EV_TIMEOUT, 0);
}

void reload_release(struct session *session)
{
    struct rules *rules = session->rules;
    if (rules->file_events) {
        session_leave_closing(session, event_get_fd(rules->file_events));
        event_free(rules->file_events);
    }
    event_free(rules->reload_timer);
    strings_release(&rules->watched_names);
}
