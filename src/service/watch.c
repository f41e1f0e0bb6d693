/* Keeps a client's list of sessions current. The records are read again when someone announces a change, and
 * each running supervisor pushes its own status. Nothing here waits, and nothing polls. */
#include "handlers.h"
#include "weir/sys/watcher.h"
#include "weir/work.h"
#include "weir/work/workspaces.h"

#include <event2/event.h>
#include <stdlib.h>
#include <sys/queue.h>

enum {
    /* Only while some session holds its lock and does not listen: if it is killed then, nobody announces it.
     */
    RECHECK_MS = 500,
    REVIVE_EVERY_MS = 5000,
    BACKLOG_MAX_BYTES = 4 << 20, /* past this, supervisors are not read until the client has caught up */
    GIT_FILE_MAX_BYTES = 8192,
};

struct entry {
    TAILQ_ENTRY(entry) link;
    struct service_watch *watch;
    struct record record;
    bool listed;
    struct channel *supervisor;
    bool unintelligible; /* it speaks another version of the protocol */
    int64_t next_revival;
    /* What the client has been told */
    struct session_status status;
    struct session_overlap overlap;
    struct work_saved work;
    uint64_t work_stamp;
};

struct service_watch {
    struct event_base *loop;
    struct channel *client;
    int watcher;
    struct event *files_changed, *rescan, *mode_ends;
    TAILQ_HEAD(, entry) entries;
    struct strings checkouts; /* whose HEAD is watched */
    bool overlaps_stale;
    struct project project; /* that the client has named */
    struct project_status project_told;
};

static void tell(const struct service_watch *watch, struct outgoing message)
{
    channel_send(watch->client, message);
}

/* Work */

static void find_overlap(const struct service_watch *watch, const struct entry *entry,
                         struct session_overlap *out)
{
    const struct entry *other;
    *out = (struct session_overlap){str_copy(entry->record.id)};
    TAILQ_FOREACH (other, &watch->entries, link) {
        /* Two trusted sessions see the same files, so each has all the other's changes. */
        if (other == entry || (entry->work.in_place && other->work.in_place) ||
            !str_equal(other->record.project.root, entry->record.project.root))
            continue;
        strings_intersect(&entry->work.paths, &other->work.paths, &out->paths);
        if (out->paths.count) {
            out->with = str_copy(other->record.name);
            return;
        }
    }
}

static void tell_overlaps(struct service_watch *watch)
{
    struct entry *entry;
    if (!watch->overlaps_stale)
        return;
    watch->overlaps_stale = false;
    TAILQ_FOREACH (entry, &watch->entries, link) {
        struct session_overlap overlap;
        find_overlap(watch, entry, &overlap);
        if ((overlap.with || entry->overlap.with) && !EQUAL(session_overlap, &overlap, &entry->overlap))
            tell(watch, MESSAGE_OF(service_says_overlap, &overlap));
        RELEASE(session_overlap, &entry->overlap);
        entry->overlap = overlap;
    }
}

static void tell_work(struct entry *entry)
{
    struct error err;
    AUTO_WORKSPACES struct workspaces workspaces;
    workspaces_of(&entry->record, &workspaces);
    uint64_t stamp = workspaces_stamp(&workspaces);
    if (stamp == entry->work_stamp)
        return;
    entry->work_stamp = stamp;
    work_saved_release(&entry->work);
    bool failed = workspaces_load(&workspaces, &entry->work, &err) < 0;
    strings_sort(&entry->work.paths);
    tell(entry->watch,
         MESSAGE(service_says_work, entry->record.id, entry->work, failed ? err.message : NULL));
    entry->watch->overlaps_stale = true;
}

/* Takes over `status`. */
static void tell_status(struct entry *entry, struct session_status status)
{
    if (!EQUAL(session_status, &status, &entry->status))
        tell(entry->watch, MESSAGE_OF(service_says_session, &status));
    entry->watch->overlaps_stale |= !str_equal(status.name, entry->status.name);
    RELEASE(session_status, &entry->status);
    entry->status = status;
    tell_work(entry);
}

/* The project */

static void tell_project(struct service_watch *watch, bool even_if_same)
{
    struct project_status status;
    project_describe(watch->project.root ? &watch->project : NULL, &status);
    if (even_if_same || !EQUAL(project_status, &status, &watch->project_told))
        tell(watch, MESSAGE_OF(service_says_project, &status));
    RELEASE(project_status, &watch->project_told);
    watch->project_told = status;
    int64_t left = status.until * 1000 - clock_unix_ms();
    if (status.until)
        timer_start(watch->mode_ends, left > 0 ? left + 1 : 1);
}

static void on_mode_ends(UNUSED evutil_socket_t fd, UNUSED short what, void *watch)
{
    tell_project(watch, false);
}

static char *git_folder(const char *root)
{
    AUTO_FREE char *path = path_join(root, ".git");
    AUTO_BUFFER struct buffer text = {0};
    struct error is_a_folder;
    const char *target = file_read(AT_FDCWD, path, GIT_FILE_MAX_BYTES, &text, &is_a_folder) == 0 && text.data
                             ? str_after(str_trim(text.data), "gitdir: ")
                             : NULL;
    return !target ? TAKE(path) : *target == '/' ? str_copy(target) : path_join(root, target);
}

/* git writes its reflog whenever HEAD moves. */
static void watch_head(struct service_watch *watch, const char *root)
{
    if (strings_contain(&watch->checkouts, root))
        return;
    AUTO_FREE char *folder = git_folder(root), *logs = path_join(folder, "logs");
    if (watcher_add(watch->watcher, logs, IN_CLOSE_WRITE, &(struct error){0}) == 0)
        strings_add(&watch->checkouts, root);
}

/* Supervisors */

static void hang_up(struct entry *entry)
{
    channel_close(TAKE(entry->supervisor));
    timer_start(entry->watch->rescan, 0);
}

static void hear_end(struct entry *entry, struct last_word *last)
{
    struct session_status status;
    if (last->record)
        record_take(&entry->record, last->record);
    status_of_record(&entry->record, &status);
    status.state = STATE_STOPPED;
    tell_status(entry, status);
    tell(entry->watch, MESSAGE(service_says_ended, entry->record.id, last->ending));
    hang_up(entry);
}

static void hear_event(struct entry *entry, struct doc *event)
{
    const char *type = doc_string(event, log_events.type_key, NULL);
    tell(entry->watch, MESSAGE(service_says_event, entry->record.id, event));
    if (str_equal(type, event_checkpoint.type))
        tell_work(entry);
    if (str_equal(type, event_policy.type))
        tell_project(entry->watch, false);
}

static void on_supervisor(void *owner, struct message *message)
{
    struct entry *entry = owner;
    struct service_watch *watch = entry->watch;
    struct session_status status;
    struct error err;
    if (message->kind == &session_says_status) {
        status_of_report(&entry->record, BODY(message, session_says_status), &status);
        tell_status(entry, status);
    } else if (message->kind == &session_says_event) {
        hear_event(entry, BODY(message, session_says_event)->event);
    } else if (message->kind == &session_says_notice) {
        tell(watch, MESSAGE(service_says_session_notice, entry->record.id,
                            BODY(message, session_says_notice)->text));
    } else if (message->kind == &session_says_ended) {
        hear_end(entry, BODY(message, session_says_ended));
    } else if (message_failure(message, &err) < 0) {
        entry->unintelligible = true;
        tell(watch, MESSAGE(service_says_session_notice, entry->record.id, err.message));
    }
    tell_overlaps(watch);
    if (entry->supervisor && channel_backlog(watch->client) > BACKLOG_MAX_BYTES)
        channel_pause(entry->supervisor, true);
}

static void on_supervisor_gone(void *owner, const struct error *why)
{
    struct entry *entry = owner;
    entry->unintelligible |= why != NULL;
    if (why)
        tell(entry->watch, MESSAGE(service_says_session_notice, entry->record.id, why->message));
    hang_up(entry);
}

static void subscribe(struct entry *entry, struct session_status *status)
{
    static const struct channel_handlers handlers = {on_supervisor, on_supervisor_gone,
                                                     .protocol = &control_reports};
    int socket = supervisor_dial(&entry->record, &(struct error){0});
    status->starting = status->unheard = !status->unreachable; /* until it says otherwise */
    if (socket < 0) {
        timer_start(entry->watch->rescan, RECHECK_MS);
        return;
    }
    status->unreachable = process_is_stopped(socket_peer(socket));
    entry->supervisor = channel_open(entry->watch->loop, socket, &handlers, entry);
    channel_send(entry->supervisor, MESSAGE(control_subscribe));
}

/* The list */

static struct entry *entry_for(struct service_watch *watch, const char *id)
{
    struct entry *entry;
    TAILQ_FOREACH (entry, &watch->entries, link)
        if (str_equal(entry->record.id, id))
            return entry;
    entry = NEW(struct entry);
    entry->watch = watch;
    TAILQ_INSERT_TAIL(&watch->entries, entry, link);
    return entry;
}

static void entry_free(struct entry *entry)
{
    TAILQ_REMOVE(&entry->watch->entries, entry, link);
    channel_close(entry->supervisor);
    record_release(&entry->record);
    RELEASE(session_status, &entry->status);
    RELEASE(session_overlap, &entry->overlap);
    work_saved_release(&entry->work);
    free(entry);
}

static void refresh(struct entry *entry, const struct record *record)
{
    struct session_status status;
    entry->listed = true;
    if (entry->supervisor) {
        tell_work(entry);
        return;
    }
    record_release(&entry->record);
    record_copy(record, &entry->record);
    if (record_is_away(record) && !record_is_running(record) && !clock_ms_until(entry->next_revival)) {
        entry->next_revival = clock_steady_ms() + REVIVE_EVERY_MS;
        session_revive(record);
    }
    status_of_record(record, &status);
    entry->unintelligible &= status.state != STATE_STOPPED;
    if (status.state != STATE_STOPPED && !entry->unintelligible)
        subscribe(entry, &status);
    tell_status(entry, status);
    watch_head(entry->watch, record->project.root);
}

static void scan(struct service_watch *watch)
{
    AUTO_RECORDS struct records records = {0};
    records_list(NULL, RECORDS_LISTED, &records, NULL);
    for (size_t i = 0; i < records.count; i++)
        refresh(entry_for(watch, records.items[i].id), &records.items[i]);
    /* One that has left the lists stays until its supervisor has said how it ended. */
    for (struct entry *next, *entry = TAILQ_FIRST(&watch->entries); entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        bool stays = entry->listed || entry->supervisor;
        entry->listed = false;
        if (stays)
            continue;
        tell(watch, MESSAGE(service_says_left, .session = entry->record.id));
        entry_free(entry);
        watch->overlaps_stale = true;
    }
    tell_overlaps(watch);
    tell_project(watch, false);
    tell(watch, MESSAGE(service_says_listed));
}

static void on_rescan(UNUSED evutil_socket_t fd, UNUSED short what, void *watch)
{
    scan(watch);
}

struct file_changes {
    bool announced, moved;
};

/* The bell is watched as a file, so its events have no name. */
static void note_file(void *owner, const struct inotify_event *event)
{
    struct file_changes *changes = owner;
    changes->announced |= !event->len;
    changes->moved |= event->len > 0;
}

static void on_files_changed(evutil_socket_t fd, UNUSED short what, void *watch)
{
    struct file_changes changes = {0};
    watcher_read(fd, note_file, &changes);
    if (changes.announced)
        scan(watch);
    if (changes.moved)
        tell(watch, MESSAGE(service_says_moved));
}

/* The client */

void watch_hear(struct service_watch *watch, const struct message *request)
{
    if (request->kind != &service_watch)
        return;
    project_release(&watch->project);
    project_find(BODY(request, service_watch)->project, &watch->project, &(struct error){0});
    tell_project(watch, true);
    if (!event_pending(watch->files_changed, EV_READ, NULL)) {
        event_add(watch->files_changed, NULL);
        scan(watch);
    }
}

static void on_client(void *watch, struct message *message)
{
    watch_hear(watch, message);
}

static void on_client_gone(void *watch, UNUSED const struct error *why)
{
    event_base_loopbreak(((struct service_watch *)watch)->loop);
}

static void on_client_drained(void *owner)
{
    const struct service_watch *watch = owner;
    const struct entry *entry;
    TAILQ_FOREACH (entry, &watch->entries, link)
        if (entry->supervisor)
            channel_pause(entry->supervisor, false);
}

static int listen_for_announcements(struct error *err)
{
    AUTO_FREE char *state = path_state(), *bell = store_bell_path();
    if (dir_make(AT_FDCWD, state, 0700, err) < 0)
        return -1;
    if (!path_exists(AT_FDCWD, bell))
        store_announce();
    AUTO_FD int watcher = watcher_open(err);
    return watcher < 0 || watcher_add(watcher, bell, IN_CLOSE_WRITE, err) < 0 ? -1 : fd_take(&watcher);
}

struct service_watch *service_watch_open(struct event_base *loop, int socket, struct error *err)
{
    static const struct channel_handlers handlers = {on_client, on_client_gone, on_client_drained,
                                                     &service_requests};
    int watcher = listen_for_announcements(err);
    if (watcher < 0) {
        message_send(socket, FAILURE(err), &(struct error){0});
        fd_close(&socket);
        return NULL;
    }
    struct service_watch *watch = NEW(struct service_watch);
    *watch = (struct service_watch){
        .loop = loop,
        .client = channel_open(loop, socket, &handlers, watch),
        .watcher = watcher,
        .files_changed = event_new(loop, watcher, EV_READ | EV_PERSIST, on_files_changed, watch),
        .rescan = evtimer_new(loop, on_rescan, watch),
        .mode_ends = evtimer_new(loop, on_mode_ends, watch),
    };
    TAILQ_INIT(&watch->entries);
    return watch;
}

void service_watch_close(struct service_watch *watch)
{
    if (!watch)
        return;
    for (struct entry *next, *entry = TAILQ_FIRST(&watch->entries); entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        entry_free(entry);
    }
    channel_close(watch->client);
    event_free(watch->files_changed);
    event_free(watch->rescan);
    event_free(watch->mode_ends);
    fd_close(&watch->watcher);
    strings_release(&watch->checkouts);
    project_release(&watch->project);
    RELEASE(project_status, &watch->project_told);
    free(watch);
}
