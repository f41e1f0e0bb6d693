/* Every listed session, kept current: records are read again when someone announces a change, and each
 * running supervisor pushes its own status. */
#include "client_private.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <sys/inotify.h>
#include <unistd.h>

/* Only while some session holds its lock and does not listen: if it is killed then, nobody announces it. */
static const struct timeval recheck_delay = {.tv_usec = 500000};
static const struct timeval at_once = {0};

struct entry {
    struct watch *watch;
    struct session_view view;
    struct channel *channel;
    bool unintelligible; /* its supervisor speaks another version of the protocol */
};

struct watch {
    struct event_base *loop;
    const struct watch_handlers *handlers;
    void *owner;
    int inotify;
    struct event *announced, *rescan;
    struct entry **entries;
    size_t count;
};

static void entry_free(struct entry *entry)
{
    channel_close(entry->channel);
    record_release(&entry->view.record);
    free(entry);
}

static void hang_up(struct entry *entry)
{
    channel_close(TAKE(entry->channel));
    evtimer_add(entry->watch->rescan, &at_once);
}

static void tell_notice(const struct entry *entry, const char *text)
{
    const struct watch *watch = entry->watch;
    if (watch->handlers->notice)
        watch->handlers->notice(watch->owner, &entry->view, text);
}

static void on_ended(struct entry *entry, const struct doc *ended)
{
    const struct watch *watch = entry->watch;
    session_view_update(&entry->view, ended);
    entry->view.state = STATE_STOPPED;
    AUTO(ending_release) struct ending ending;
    ending_decode(ended, &ending);
    hang_up(entry);
    if (watch->handlers->ended)
        watch->handlers->ended(watch->owner, &entry->view, &ending);
}

static void on_message(void *owner, struct message *message)
{
    struct entry *entry = owner;
    const struct watch *watch = entry->watch;
    if (str_equal(message->type, "status")) {
        session_view_update(&entry->view, message->body);
        watch->handlers->changed(watch->owner);
    } else if (str_equal(message->type, "event") && watch->handlers->event) {
        watch->handlers->event(watch->owner, &entry->view, doc_get(message->body, "event"));
    } else if (str_equal(message->type, "notice")) {
        tell_notice(entry, doc_string(message->body, "text", ""));
    } else if (str_equal(message->type, "ended")) {
        on_ended(entry, message->body);
    } else if (str_equal(message->type, "error")) {
        entry->unintelligible = true;
        tell_notice(entry, doc_string(message->body, "message", ""));
    }
}

static void on_closed(void *owner, const struct error *why)
{
    struct entry *entry = owner;
    if (why) {
        entry->unintelligible = true;
        tell_notice(entry, why->message);
    }
    hang_up(entry);
}

static void subscribe(struct entry *entry)
{
    static const struct channel_handlers handlers = {.message = on_message, .closed = on_closed};
    struct error err;
    int socket = client_dial(&entry->view.record, &err);
    entry->view.starting = socket < 0;
    if (socket < 0) {
        evtimer_add(entry->watch->rescan, &recheck_delay);
        return;
    }
    entry->channel = channel_open(entry->watch->loop, socket, &handlers, entry);
    AUTO_DOC struct doc *request = doc_message("subscribe");
    channel_send_doc(entry->channel, request, NULL);
}

static struct entry *take_entry(struct watch *watch, const char *id)
{
    for (size_t i = 0; i < watch->count; i++)
        if (watch->entries[i] && str_equal(watch->entries[i]->view.record.id, id))
            return TAKE(watch->entries[i]);
    struct entry *entry = NEW(struct entry);
    entry->watch = watch;
    return entry;
}

static void refresh(struct entry *entry, const struct record *record)
{
    if (entry->channel)
        return;
    record_release(&entry->view.record);
    record_copy(record, &entry->view.record);
    bool running = record_is_running(record);
    entry->view.state = running ? STATE_RUNNING : STATE_STOPPED;
    entry->view.starting = false;
    entry->unintelligible &= running;
    if (running && !entry->unintelligible)
        subscribe(entry);
}

static void scan(struct watch *watch)
{
    AUTO_RECORDS struct records records = {0};
    records_list(NULL, RECORDS_LISTED, &records, NULL);
    struct entry **entries = mem_zeroed(records.count + watch->count, sizeof *entries);
    size_t count = 0;
    for (; count < records.count; count++) {
        entries[count] = take_entry(watch, records.items[count].id);
        refresh(entries[count], &records.items[count]);
    }
    /* One that has left the lists stays until its supervisor has said how it ended. */
    for (size_t i = 0; i < watch->count; i++) {
        if (watch->entries[i] && watch->entries[i]->channel)
            entries[count++] = watch->entries[i];
        else if (watch->entries[i])
            entry_free(watch->entries[i]);
    }
    free(watch->entries);
    watch->entries = entries;
    watch->count = count;
}

static void on_rescan(evutil_socket_t fd UNUSED, short what UNUSED, void *argument)
{
    struct watch *watch = argument;
    char events[4096];
    while (read(watch->inotify, events, sizeof events) > 0)
        continue;
    scan(watch);
    watch->handlers->changed(watch->owner);
}

static int listen_for_announcements(struct error *err)
{
    AUTO_FREE char *state = path_state();
    AUTO_FREE char *bell = store_bell_path();
    if (dir_make(AT_FDCWD, state, 0700, err) < 0)
        return -1;
    if (!path_exists(AT_FDCWD, bell))
        store_announce();
    AUTO_FD int inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (inotify >= 0 && inotify_add_watch(inotify, bell, IN_CLOSE_WRITE) >= 0)
        return fd_take(&inotify);
    if (errno == EMFILE || errno == ENOSPC)
        return error_set(err, "cannot watch for sessions: raise the sysctls fs.inotify.max_user_instances "
                              "and max_user_watches");
    return error_errno(err, "cannot watch %s", bell);
}

struct watch *watch_open(struct event_base *loop, const struct watch_handlers *handlers, void *owner,
                         struct error *err)
{
    int inotify = listen_for_announcements(err);
    if (inotify < 0)
        return NULL;
    struct watch *watch = NEW(struct watch);
    *watch = (struct watch){
        .loop = loop,
        .handlers = handlers,
        .owner = owner,
        .inotify = inotify,
        .announced = event_new(loop, inotify, EV_READ | EV_PERSIST, on_rescan, watch),
        .rescan = evtimer_new(loop, on_rescan, watch),
    };
    event_add(watch->announced, NULL);
    scan(watch);
    return watch;
}

void watch_close(struct watch *watch)
{
    if (!watch)
        return;
    for (size_t i = 0; i < watch->count; i++)
        entry_free(watch->entries[i]);
    free(watch->entries);
    event_free(watch->announced);
    event_free(watch->rescan);
    fd_close(&watch->inotify);
    free(watch);
}

size_t watch_count(const struct watch *watch)
{
    return watch->count;
}

const struct session_view *watch_session(const struct watch *watch, size_t index)
{
    return &watch->entries[index]->view;
}

const struct session_view *watch_find(const struct watch *watch, const char *id)
{
    for (size_t i = 0; i < watch->count; i++)
        if (str_equal(watch->entries[i]->view.record.id, id))
            return &watch->entries[i]->view;
    return NULL;
}
