/* What a log proves: checking it, and the receipts that are made from it. */
#include "handlers.h"
#include "weir/audit/receipt.h"
#include "weir/sys/git.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

/* The git notes that hold receipts. */
#define RECEIPT_NOTES_REF "refs/notes/weir"

enum { SMALL_FILE_MAX_BYTES = 64 << 10, GIT_TIMEOUT_MS = 30 * 1000 };

/* A log that is open for checking. */
struct evidence {
    struct audit_check check;
    struct audit_public_key key;
    struct buffer head_file;
};

static void evidence_release(struct evidence *evidence)
{
    fd_close(&evidence->check.fd);
    buffer_release(&evidence->head_file);
}

int serve_key(struct service_call *call, struct error *err)
{
    AUTO_FREE char *key_dir = path_state();
    struct audit_public_key key;
    if (audit_key_public(key_dir, true, &key, err) < 0)
        return -1;
    REPLY(call, service_key)->text = audit_key_to_pem(&key);
    return 0;
}

static int load_key(const char *key_pem, struct audit_public_key *out, struct error *err)
{
    if (key_pem)
        return audit_key_from_pem(key_pem, out, err) < 0 ? error_coded(err, ENOKEY, "%s", err->message) : 0;
    AUTO_FREE char *key_dir = path_state();
    int result = audit_key_public(key_dir, false, out, err);
    if (result < 0 && err->code == ENOENT)
        return error_set(err, "there is no audit key in %s; give the signer's public key with --key",
                         key_dir);
    return result;
}

static int evidence_open(const char *path, const char *key_pem, struct evidence *out, struct error *err)
{
    /* First, so that the log is at least as new as its head file. */
    if (str_equal(path_base(path), AUDIT_LOG_FILE)) {
        AUTO_FREE char *head_path = str_format("%.*s" AUDIT_HEAD_FILE, (int)(path_base(path) - path), path);
        file_read(AT_FDCWD, head_path, SMALL_FILE_MAX_BYTES, &out->head_file, err);
    }
    out->check = (struct audit_check){
        .fd = audit_open_file(path, err), .key = &out->key, .head_file = buffer_bytes(&out->head_file)};
    return out->check.fd < 0 ? -1 : load_key(key_pem, &out->key, err);
}

int log_verify(const char *path, const char *key_pem, struct audit_report *out, struct error *err)
{
    AUTO(evidence_release) struct evidence evidence = {0};
    if (evidence_open(path, key_pem, &evidence, err) < 0)
        return -1;
    return audit_verify(&evidence.check, out, err);
}

/* A session's name comes first, so that a file which an agent has landed cannot stand in for its log. */
static char *find_log(const struct log_check *request, struct error *err)
{
    const char *target = request->target;
    if (strchr(target, '/'))
        return path_is_dir(AT_FDCWD, target) ? log_path(target) : str_copy(target);
    AUTO_RECORD struct record record = {0};
    if (session_find(&(struct about){request->about.project, target}, &record, err) == 0)
        return log_path(record.dir);
    return path_exists(AT_FDCWD, target) ? str_copy(target) : NULL;
}

/* The copies of another machine's logs lie beside the session's own, each with the key that was pinned. While
 * the session runs, the newest is not sealed yet. */
static int check_far_logs(const struct service_call *call, const char *own_path, bool is_open,
                          struct error *err)
{
    AUTO_FREE char *folder = path_parent(own_path);
    for (unsigned n = 1; str_equal(path_base(own_path), AUDIT_LOG_FILE); n++) {
        AUTO_FREE char *copy = str_format("%s/" SESSION_FAR_LOG_STEM "%u", folder, n), *path = log_path(copy),
                       *key_path = path_join(copy, AUDIT_KEY_FILE);
        AUTO_BUFFER struct buffer pem = {0};
        struct audit_public_key key;
        struct audit_report report;
        if (!path_exists(AT_FDCWD, copy))
            break;
        if (file_read(AT_FDCWD, key_path, SMALL_FILE_MAX_BYTES, &pem, err) < 0 ||
            audit_key_from_pem(buffer_text(&pem), &key, err) < 0 ||
            log_verify(path, buffer_text(&pem), &report, err) < 0)
            return -1;
        if (report.state == AUDIT_BROKEN || (report.state == AUDIT_UNSEALED && !is_open && report.entries))
            return error_set(err, "the log of its machine, %s: %s", path, report.problem.message);
        AUTO_FREE char *text =
            str_format("its machine's log has %" PRIu64 " entries, signed with the key %.16s: %s",
                       report.entries, audit_key_id(&key).hex, path);
        call_notice(call, text);
    }
    return 0;
}

int serve_check_log(struct service_call *call, struct error *err)
{
    const struct log_check *request = REQUEST(call, service_check_log);
    AUTO_FREE char *path = find_log(request, err);
    struct audit_report report;
    if (!path || log_verify(path, request->key, &report, err) < 0)
        return -1;
    if (report.state == AUDIT_BROKEN)
        return error_set(err, "%s: %s", request->target, report.problem.message);
    if (report.state == AUDIT_UNSEALED)
        return error_set(err, "%s: %s; the %" PRIu64 " entries that it has are as they were written",
                         request->target, report.problem.message, report.entries);
    if (check_far_logs(call, path, report.state == AUDIT_OPEN, err) < 0)
        return error_wrap(err, "%s", request->target);
    *REPLY(call, service_check_log) =
        (struct log_finding){report.entries, report.state == AUDIT_SEALED, str_copy(report.head.hex)};
    return 0;
}

static char *make_receipt(const struct record *record, int tally_dir, bool markdown, struct error *err)
{
    AUTO_FREE char *path = log_path(record->dir);
    AUTO(evidence_release) struct evidence evidence = {0};
    if (evidence_open(path, NULL, &evidence, err) < 0)
        return NULL;
    AUTO_DOC struct doc *statement = audit_receipt_statement(&evidence.check, tally_dir, err);
    if (!statement)
        return NULL;
    if (markdown)
        return audit_receipt_markdown(statement);

    AUTO_FREE char *key_dir = path_state();
    AUTO_DOC struct doc *envelope = audit_receipt_envelope(statement, key_dir, err);
    if (!envelope)
        return NULL;
    AUTO_BUFFER struct buffer text = {0};
    doc_write(envelope, DOC_ONE_LINE, &text);
    buffer_add_char(&text, '\n');
    return buffer_take(&text);
}

char *log_receipt(const struct record *record, bool markdown, struct error *err)
{
    return make_receipt(record, -1, markdown, err);
}

static bool hear_network(void *session, UNUSED size_t index, struct message *reply,
                         const struct error *failure)
{
    if (failure)
        return false;
    const struct network_report *report = reply->content;
    for (size_t i = 0; i < report->host_count; i++) {
        struct close_event open = {{report->hosts[i].target}};
        for (const struct network_connection *each = report->connections;
             each < report->connections + report->connection_count; each++) {
            bool counts = each->kind != GATEWAY_PUBLISHED &&
                          each->target.port == open.connection.target.port &&
                          str_equal(each->target.host.text, open.connection.target.host.text);
            open.sent += counts ? each->sent : 0;
            open.received += counts ? each->received : 0;
        }
        AUTO_DOC struct doc *entry =
            open.sent || open.received ? message_encode(&log_events, MESSAGE_OF(event_traffic, &open)) : NULL;
        if (entry)
            log_for_session(session, entry, &(struct error){0});
    }
    return false;
}

void log_open_connections(const struct record *record)
{
    struct record session = *record;
    if (record->mode == MODE_SANDBOXED && record_is_running(record))
        supervisors_ask(
            &(struct records){&session, 1},
            &(struct round){MESSAGE(control_network), STATUS_TIMEOUT_MS, .hear = hear_network, &session});
}

int serve_receipt(struct service_call *call, struct error *err)
{
    log_open_connections(call->session);
    const char *text = REPLY(call, service_receipt)->text =
        log_receipt(call->session, REQUEST(call, service_receipt)->chosen, err);
    return text ? 0 : -1;
}

int log_attach_receipt(const struct record *record, const char *commit, struct error *err)
{
    /* The user may have no identity, and the note is weir's anyway. */
    static char *const identity[] = {"GIT_AUTHOR_NAME=weir",
                                     "GIT_AUTHOR_EMAIL=weir@localhost",
                                     "GIT_AUTHOR_DATE",
                                     "GIT_COMMITTER_NAME=weir",
                                     "GIT_COMMITTER_EMAIL=weir@localhost",
                                     "GIT_COMMITTER_DATE",
                                     NULL};
    AUTO_FD int dir = dir_open(AT_FDCWD, record->dir, err);
    AUTO_FREE char *receipt = make_receipt(record, dir, false, err);
    if (!receipt)
        return -1;
    const struct git_run run = {
        record->project.root,
        GIT_ARGUMENTS("notes", "--ref", RECEIPT_NOTES_REF, "append", "--file=-", "--", commit),
        bytes_of(receipt), .variables = identity, GIT_TIMEOUT_MS};
    return git_run(&run, NULL, err) < 0 ? error_wrap(err, "storing the receipt") : 0;
}
