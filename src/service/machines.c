/* The user's other machines, and what the service asks of them for a session that runs there. */
#include "handlers.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { REVIVAL_MS = 10 * 1000 };

/* Of two that start at once, one gets the lock, and the other fails with no harm. */
void session_revive(const struct record *record)
{
    if (!record_is_away(record) || record_is_running(record))
        return;
    struct error ignored;
    AUTO_FD int socket = session_start_own(
        &(struct start_request){.project = record->project.root, record->id, .rejoins = true}, NULL,
        &ignored);
    for (bool waits = socket >= 0; waits;) {
        AUTO_MESSAGE struct message message = {0};
        waits = message_receive(socket, &control_reports, REVIVAL_MS, &message, &ignored) == 0 &&
                message.kind != &session_says_started && message.kind != &any_error;
    }
}

void sessions_revive(const struct records *records)
{
    for (size_t i = 0; i < records->count; i++)
        session_revive(&records->items[i]);
}

static void hear_far(void *call, const struct message *report)
{
    if (report->kind == &service_says_notice)
        call_notice(call, BODY(report, service_says_notice)->text);
}

int far_ask(const struct service_call *call, const struct record *session, struct outgoing request,
            struct machine *machine, struct message *reply, struct error *err)
{
    const struct machine_place place = machine_place_of(session);
    return machine_open(&place, true, machine, err) < 0
               ? -1
               : machine_call(machine, request, &(struct interim){&service_reports, hear_far, (void *)call},
                              reply, err);
}

static int is_in_cluster(const struct record *session, struct error *err)
{
    AUTO_CONFIG struct config *config = config_load(NULL, err);
    const struct machine_config *machine =
        config ? config_machine(config, session->options.machine, err) : NULL;
    return machine ? machine->kubernetes != NULL : -1;
}

int far_remove(const struct service_call *call, const struct record *session, struct error *err)
{
    const struct machine_place place = machine_place_of(session);
    AUTO_MACHINE struct machine machine = {0};
    AUTO_MESSAGE struct message reply = {0};
    int in_cluster = is_in_cluster(session, err);
    if (in_cluster)
        return in_cluster < 0 ? -1 : machine_remove_pod(&place, POD_AND_VOLUME, true, err);
    return far_ask(call, session, MESSAGE(host_clear, {.session = session->id}, true), &machine, &reply,
                   err) < 0 &&
                   err->code != ENOENT
               ? -1
               : 0;
}

/* Files. The far side is not believed about what could run here, or that a file has come whole. */

static int ask_about_files(const struct service_call *call, struct outgoing request, struct machine *machine,
                           struct message *reply, struct error *err)
{
    int in_cluster = record_is_running(call->session) ? 0 : is_in_cluster(call->session, err);
    if (in_cluster)
        return in_cluster < 0
                   ? -1
                   : error_set(
                         err,
                         "'%s' has no pod while it is stopped; `weir resume %s -- sleep 1h` gives it one",
                         call->session->name, call->session->name);
    return far_ask(call, call->session, request, machine, reply, err);
}

int serve_far_put(struct service_call *call, struct error *err)
{
    struct file_to_put request = *REQUEST(call, service_put);
    AUTO_MACHINE struct machine machine = {0};
    AUTO_MESSAGE struct message reply = {0};
    struct stat status;
    request.about = (struct about){.session = call->session->id};
    if (call->request.fd_count && fstat(call->request.fds[0], &status) == 0 && S_ISREG(status.st_mode))
        request.size = (uint64_t)status.st_size;
    if (ask_about_files(
            call, with_fds(MESSAGE_OF(service_put, &request), call->request.fds, call->request.fd_count),
            &machine, &reply, err) < 0)
        return -1;
    *REPLY(call, service_put) = TAKE_BODY(&reply, service_put_reply);
    return 0;
}

int serve_far_files(struct service_call *call, struct error *err)
{
    const struct files_request *request = REQUEST(call, service_files);
    struct listed_files *files = REPLY(call, service_files);
    AUTO_MACHINE struct machine machine = {0};
    AUTO_MESSAGE struct message reply = {0};
    if (ask_about_files(call, MESSAGE(service_files, {.session = call->session->id}, request->path, "/"),
                        &machine, &reply, err) < 0)
        return -1;
    *files = TAKE_BODY(&reply, service_files_reply);
    return files->count > COPY_MAX_FILES
               ? error_set(err, "%s has listed more than %d files", machine.name, COPY_MAX_FILES)
               : files_flag(request->destination, files, err);
}

int serve_far_get(struct service_call *call, struct error *err)
{
    AUTO_MACHINE struct machine machine = {0};
    AUTO_MESSAGE struct message reply = {0};
    if (ask_about_files(
            call, MESSAGE(service_get, {.session = call->session->id}, REQUEST(call, service_get)->text),
            &machine, &reply, err) < 0)
        return -1;
    uint64_t size = REPLY(call, service_get)->size = BODY(&reply, service_get_reply)->size;
    if (reply.fd_count != 1 || size > COPY_MAX_FILE_BYTES)
        return error_set(err, "%s has sent no file, or one of more than %s", machine.name,
                         size_label(COPY_MAX_FILE_BYTES).text);
    AUTO_FREE char *word = random_word(8), *path = str_format("%s/copy-%s", call->session->dir, word);
    AUTO_FD int file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
                reading = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0 || reading < 0 || unlink(path) < 0)
        return error_errno(err, "cannot write %s", path);
    if (machine_download(&machine, reply.fds[0], size, file, err) < 0)
        return -1;
    call_attach(call, fd_take(&reading));
    return 0;
}

/* Trying them */

static void try_ssh(int link, struct machine_status *out)
{
    AUTO_MESSAGE struct message reply = {0};
    struct audit_public_key key;
    struct error err;
    int state = 0;
    for (; state == 0; state = message_await(link, &link_join, NULL, -1, &reply, &err))
        message_release(&reply);
    if (state < 0 || audit_key_from_pem(BODY(&reply, link_join_reply)->key, &key, &err) < 0) {
        out->problem = str_copy(err.message);
        return;
    }
    out->release = str_copy(BODY(&reply, link_join_reply)->hello.release);
    out->key = str_copy(audit_key_id(&key).hex);
}

/* All the links connect at once, before any is waited for. */
int serve_machines(struct service_call *call, struct error *err)
{
    struct machine_list *list = REPLY(call, service_machines);
    AUTO_CONFIG struct config *config = config_load(NULL, err);
    AUTO_RECORDS struct records records = {0};
    if (!config)
        return -1;
    AUTO_FREE int *links = mem_zeroed(config->machine_count + 1, sizeof *links);
    const struct link_joining joining = machine_joining(false, true);
    records_list(NULL, RECORDS_LISTED, &records, NULL);
    for (size_t i = 0; i < config->machine_count; i++) {
        const struct machine_config *machine = &config->machines[i];
        struct machine_status *status = ARRAY_PUSH(list->items, list->count);
        *status = (struct machine_status){str_copy(machine->name), str_copy(machine->ssh),
                                          str_copy(machine->kubernetes)};
        strings_copy(&status->gates, &machine->gates);
        for (size_t each = 0; each < records.count; each++)
            status->sessions += str_equal(records.items[each].options.machine, machine->name);
        links[i] = machine->ssh ? machine_dial(&(struct machine_place){machine->name}, err) : -1;
        if (machine->ssh &&
            (links[i] < 0 || message_send(links[i], MESSAGE_OF(link_join, &joining), err) < 0))
            status->problem = str_copy(err->message);
    }
    for (size_t i = 0; i < list->count; i++) {
        if (links[i] >= 0 && !list->items[i].problem)
            try_ssh(links[i], &list->items[i]);
        if (config->machines[i].kubernetes && machine_try_cluster(&config->machines[i], err) < 0)
            list->items[i].problem = str_copy(err->message);
        fd_close(&links[i]);
    }
    return 0;
}
