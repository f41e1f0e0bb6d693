#include "layout.h"
enum { READER_GRACE_SECONDS = 5 };
struct doc *work_request(const char *type, const struct work_place *place)
{
    struct doc *request = doc_message(type);
    doc_set_string(request, "checkout", place->checkout);
    doc_set_string(request, "project_dir", place->project_dir);
    doc_set_string(request, "session_dir", place->session_dir);
    doc_set_string(request, "id", place->id);
    doc_set_string(request, "name", place->name);
    return request;
}

int work_call_send(const struct work_call *call, const struct doc *request, int fd, struct error *err)
{
    return message_write(call->socket, request, &(struct attachment){.fds = &fd, .fd_count = fd >= 0}, err);
}

bool work_listener_hear(const struct work_listener *listener, const struct message *message)
{
    static const struct work_listener deaf;
    listener = listener ? listener : &deaf;
    const char *text = doc_string(message->body, "text", "");
    if (str_equal(message->type, "progress")) {
        if (listener->progress)
            listener->progress(listener->owner, text);
    } else if (str_equal(message->type, "note")) {
        if (listener->note)
            listener->note(listener->owner, text);
    } else if (str_equal(message->type, "event")) {
        if (listener->event)
            listener->event(listener->owner, doc_get(message->body, "entry"));
    } else {
        return false;
    }
    return true;
}

struct doc *work_call_answer(const struct work_call *call, const struct work_listener *listener,
                             struct error *err)
{
    bool reader = call->helper == WORK_READER;
    int timeout_ms = reader ? (WORK_READER_SECONDS + READER_GRACE_SECONDS) * 1000 : -1;
    for (;;) {
        AUTO_MESSAGE struct message message = {0};
        if (message_read(call->socket, timeout_ms, &message, err) < 0) {
            error_format_set(err, "weir's %s helper ended before it was done; nothing is lost, so try again",
                             reader ? "reader" : "writer");
            return NULL;
        }
        if (!work_listener_hear(listener, &message))
            return message_check(&message, err) < 0 ? NULL : TAKE(message.body);
    }
}

struct doc *work_call_ask(const struct work_call *call, const struct doc *request, int fd,
                          const struct work_listener *listener, struct error *err)
{
    return work_call_send(call, request, fd, err) < 0 ? NULL : work_call_answer(call, listener, err);
}

struct doc *work_call(enum work_helper helper, const struct doc *request, int fd,
                      const struct work_listener *listener, struct error *err)
{
    AUTO_WORK_CALL struct work_call call = WORK_NO_CALL;
    return work_call_open(helper, &call, err) < 0 ? NULL : work_call_ask(&call, request, fd, listener, err);
}

struct work_summary work_summary_read(const struct doc *summary)
{
    return (struct work_summary){
        .files = doc_int(summary, "files", 0),
        .added = doc_int(summary, "added", 0),
        .removed = doc_int(summary, "removed", 0),
        .unlanded = doc_bool(summary, "unlanded"),
        .set_aside = doc_bool(summary, "set_aside"),
        .tree = work_id_read(summary, "tree"),
        .base = work_id_read(summary, "base"),
    };
}

struct doc *work_stored_state(const char *session_dir, struct error *err)
{
    return work_record_load(session_dir, WORK_STATE_FILE, err);
}

void work_files_read(const struct doc *array, struct work_files *out)
{
    for (size_t i = 0; i < doc_length(array); i++) {
        const struct doc *each = doc_at(array, i);
        struct work_file *file = ARRAY_PUSH(out->items, out->count);
        *file = (struct work_file){
            .path = str_copy(doc_string(each, "path", "")),
            .old_path = str_copy(doc_string(each, "old_path", NULL)),
            .old_mode = doc_int(each, "old_mode", 0),
            .new_mode = doc_int(each, "new_mode", 0),
            .added = doc_int(each, "added", 0),
            .removed = doc_int(each, "removed", 0),
            .binary = doc_bool(each, "binary"),
            .flag = str_copy(doc_string(each, "flag", NULL)),
        };
    }
}
