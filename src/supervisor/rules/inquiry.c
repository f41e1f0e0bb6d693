#include "state.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Past this many open questions, dashboards hear of new ones in batches. */
enum { PROMPT_QUESTIONS = 16 };

#define COUNTER_HEADER "1 " /* the version of the file that counts questions */

void subject_copy(const struct subject *subject, struct subject *out)
{
    *out = *subject;
    out->query.method = out->method = str_copy(subject->method);
    out->query.path = out->path = str_copy(subject->path);
    out->detail = str_copy(subject->detail);
}

void subject_release(struct subject *subject)
{
    free(subject->method);
    free(subject->path);
    free(subject->detail);
    *subject = (struct subject){0};
}

struct target subject_target(const struct subject *subject)
{
    struct target target = subject->query.target;
    if (subject->ground == GROUND_ADDRESS)
        host_from_address(&subject->query.address, &target.host);
    return target;
}

static bool subject_equal(const struct subject *a, const struct subject *b)
{
    return a->ground == b->ground && target_equal(&a->query.target, &b->query.target) &&
           (a->ground != GROUND_ADDRESS || address_equal(&a->query.address, &b->query.address)) &&
           str_equal(a->method, b->method) && str_equal(a->path, b->path) &&
           str_equal(a->detail, b->detail) && a->size == b->size;
}

/* All of a user's sessions count in one file. Without it, the clock gives a longer id that is just as new. */
static char *new_id(void)
{
    AUTO_FREE char *state = path_state(), *path = path_join(state, "questions");
    struct error ignored;
    AUTO_FD int lock = file_lock(AT_FDCWD, path, true, &ignored);
    AUTO_FD int fd = lock < 0 ? -1 : open(path, O_RDWR | O_CLOEXEC);
    char text[32] = {0};
    ssize_t length = fd < 0 ? -1 : read(fd, text, sizeof(text) - 1);
    const char *count = str_after(str_trim(text), COUNTER_HEADER);
    int64_t last = 0;
    if (length == 0 || (count && number_parse(count, 0, INT64_MAX - 1, &last))) {
        AUTO_FREE char *next = str_format(COUNTER_HEADER "%" PRId64 "\n", last + 1);
        if (pwrite(fd, next, strlen(next), 0) == (ssize_t)strlen(next))
            return str_format("%" PRId64, last + 1);
    }
    uint16_t salt;
    random_fill(&salt, sizeof(salt));
    return str_format("%" PRId64 "%05u", clock_unix_ms(), salt);
}

static char *seen_path(const struct session *session, const struct inquiry *inquiry)
{
    return str_format("%s/seen/%s", session->record.project.state, inquiry->subject.query.target.host.text);
}

/* Only an answer makes a host known, so an agent cannot make one look familiar by asking. */
void inquiry_mark_seen(const struct session *session, const struct inquiry *inquiry)
{
    AUTO_FREE char *path = seen_path(session, inquiry), *folder = path_parent(path);
    struct error ignored;
    AUTO_FD int fd UNUSED = dir_make(AT_FDCWD, folder, 0700, &ignored) < 0
                                ? -1
                                : open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
}

static char *wildcard_for(const struct target *target)
{
    const char *domain = host_registrable(target->host.text);
    if (!domain || domain == target->host.text)
        return NULL;
    const char *parent = strchr(target->host.text, '.');
    AUTO_FREE char *text = target->port == 80 || target->port == 443
                               ? str_format("*%s", parent)
                               : str_format("*%s:%u", parent, target->port);
    struct pattern pattern;
    struct error refused;
    return pattern_parse(text, VERDICT_ALLOW, &pattern, &refused) < 0 ? NULL : TAKE(text);
}

static void add_hints(struct session *session, struct inquiry *inquiry)
{
    const struct target *target = &inquiry->subject.query.target;
    AUTO_FREE char *seen = seen_path(session, inquiry);
    inquiry->seen_before = path_exists(AT_FDCWD, seen);
    if (inquiry->subject.ground != GROUND_NO_RULE || host_is_address(&target->host, NULL))
        return;
    inquiry->lookalike = str_copy(policy_lookalike(rules_policy(session), target->host.text));
    inquiry->wildcard = wildcard_for(target);
    inquiry->preset = preset_for(target);
}

/* Cuts the middle, and says so: both ends of a path or a chain of commands matter. */
static char *shortened(const char *text)
{
    size_t length = text ? strlen(text) : 0;
    if (length <= SHOWN_MAX_BYTES)
        return str_copy(text);
    return str_format("%.*s[%zu bytes left out]%s", SHOWN_MAX_BYTES / 2, text, length - SHOWN_MAX_BYTES,
                      text + length - SHOWN_MAX_BYTES / 2);
}

static void add_identity(const struct inquiry *inquiry, struct doc *doc)
{
    const struct subject *subject = &inquiry->subject;
    doc_set_string(doc, "id", inquiry->id);
    doc_set_string(doc, "host", subject->query.target.host.text);
    doc_set_int(doc, "port", subject->query.target.port);
    if (inquiry->command)
        doc_set_string(doc, "command", inquiry->command);
    char address[ADDRESS_TEXT_SIZE];
    if (subject->ground == GROUND_ADDRESS)
        doc_set_string(doc, "address", address_format(&subject->query.address, address));
    if (subject->method) {
        AUTO_FREE char *path = shortened(subject->path);
        doc_set_string(doc, "method", subject->method);
        doc_set_string(doc, "path", path);
        doc_set_int(doc, "size", subject->size);
    }
    if (subject->detail)
        doc_set_string(doc, "detail", subject->detail);
}

static void announce(struct session *session, const struct inquiry *inquiry)
{
    const struct subject *subject = &inquiry->subject;
    char text[PATTERN_TEXT_SIZE];
    AUTO_BUFFER struct buffer what = {0};
    buffer_add_text(&what, target_format(&subject->query.target, text));
    if (subject->ground == GROUND_ADDRESS)
        buffer_addf(&what, ", which is at %s", address_format(&subject->query.address, text));
    if (subject->method)
        buffer_addf(&what, " (%s %.200s)", subject->method, subject->path);
    if (subject->detail)
        buffer_addf(&what, " (%.200s)", subject->detail);

    AUTO_FREE char *line = text_escape(buffer_text(&what));
    uint64_t seconds = hold_seconds(session);
    if (seconds)
        session_tell(session, "holding a connection to %s for %s: `weir allow %s` or `weir deny %s`", line,
                     duration_label((int64_t)seconds).text, inquiry->id, inquiry->id);
    else
        session_tell(session,
                     "refused a connection to %s: `weir allow %s` lets the next one through, as --allow does "
                     "in a new session",
                     line, inquiry->id);
}

static int publish(struct session *session, struct inquiry *inquiry)
{
    free(inquiry->id);
    inquiry->id = new_id();
    AUTO_DOC struct doc *event = doc_event("question");
    add_identity(inquiry, event);
    if (session_record(session, event) < 0)
        return -1;
    if (session->streams == STREAMS_PIPES)
        announce(session, inquiry);
    if (session->rules->inquiry_count <= PROMPT_QUESTIONS)
        session_changed(session);
    return 0;
}

void inquiry_renew(struct session *session, struct inquiry *inquiry)
{
    publish(session, inquiry);
    session_changed(session);
}

static struct inquiry *find_equal(const struct rules *rules, const struct subject *subject)
{
    struct inquiry *inquiry;
    TAILQ_FOREACH (inquiry, &rules->inquiries, link)
        if (subject_equal(&inquiry->subject, subject))
            break;
    return inquiry;
}

struct inquiry *inquiry_open(struct session *session, const struct subject *subject, const char *command)
{
    struct rules *rules = session->rules;
    struct inquiry *inquiry = find_equal(rules, subject);
    session_changed_lazily(session);
    if (inquiry) {
        inquiry->count++;
        if (!inquiry->command)
            inquiry->command = shortened(command);
        return inquiry;
    }
    if (rules->inquiry_count == RULES_MAX_QUESTIONS) {
        rules_alert(session, "inbox", "the inbox is full, so other hosts are refused until you answer some");
        return NULL;
    }

    inquiry = NEW(struct inquiry);
    *inquiry = (struct inquiry){.command = shortened(command), .count = 1, .asked_ms = clock_unix_ms()};
    subject_copy(subject, &inquiry->subject);
    TAILQ_INIT(&inquiry->holds);
    add_hints(session, inquiry);
    TAILQ_INSERT_TAIL(&rules->inquiries, inquiry, link);
    rules->inquiry_count++;
    /* Those who observe the event may change the rules, and so close the question. */
    return publish(session, inquiry) < 0 ? NULL : find_equal(rules, subject);
}

struct inquiry *inquiry_find(const struct rules *rules, const char *id)
{
    struct inquiry *inquiry;
    TAILQ_FOREACH (inquiry, &rules->inquiries, link)
        if (str_equal(inquiry->id, id))
            break;
    return inquiry;
}

void inquiry_close(struct session *session, struct inquiry *inquiry, enum verdict verdict, enum ruled_by by)
{
    while (!TAILQ_EMPTY(&inquiry->holds))
        hold_settle(TAILQ_FIRST(&inquiry->holds), verdict, by);
    TAILQ_REMOVE(&session->rules->inquiries, inquiry, link);
    session->rules->inquiry_count--;
    subject_release(&inquiry->subject);
    free(inquiry->id);
    free(inquiry->command);
    free(inquiry->lookalike);
    free(inquiry->wildcard);
    free(inquiry->preset);
    free(inquiry);
    warning_dismiss(session, "inbox");
    session_changed(session);
}

void inquiries_review(struct session *session, enum ruled_by by)
{
    for (struct inquiry *next, *inquiry = TAILQ_FIRST(&session->rules->inquiries); inquiry; inquiry = next) {
        next = TAILQ_NEXT(inquiry, link);
        enum verdict verdict = policy_decide(rules_policy(session), &inquiry->subject.query).verdict;
        if (verdict == VERDICT_DENY || (verdict == VERDICT_ALLOW && !inquiry->subject.detail))
            inquiry_close(session, inquiry, verdict, by);
    }
}

static const char *address_class_of(const struct subject *subject)
{
    struct target target = subject_target(subject);
    struct address address;
    if (!host_is_address(&target.host, &address))
        return NULL;
    enum address_class class = address_classify(&address);
    return subject->query.own_address && class != ADDRESS_LOOPBACK ? "this machine's"
                                                                   : address_class_name(class);
}

void inquiries_describe(const struct rules *rules, struct doc *inbox)
{
    struct doc *array = doc_child_array(inbox, "questions");
    const struct inquiry *inquiry;
    TAILQ_FOREACH (inquiry, &rules->inquiries, link) {
        struct doc *doc = doc_append_object(array);
        add_identity(inquiry, doc);
        doc_set_int(doc, "count", inquiry->count);
        doc_set_bool(doc, "held", !TAILQ_EMPTY(&inquiry->holds));
        doc_set_int(doc, "asked", inquiry->asked_ms);
        doc_set_int(doc, "deadline", inquiry->deadline_ms);
        doc_set_bool(doc, "seen_before", inquiry->seen_before);
        doc_set_string(doc, "address_class", address_class_of(&inquiry->subject));
        doc_set_string(doc, "lookalike", inquiry->lookalike);
        doc_set_string(doc, "wildcard", inquiry->wildcard);
        doc_set_string(doc, "preset", inquiry->preset);
    }
}
