/* The link as its clients see it. */
#include "transport.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>

#include "weir/audit.h"

enum { LAUNCH_MS = 10 * 1000, MIRROR_ID_LENGTH = 20, STEP_BYTES = 64 << 10, SILENCE_MS = 2 * 60 * 1000 };

struct machine_place machine_place_of(const struct record *record)
{
    return (struct machine_place){record->options.machine, record->project.root, record->id, record->dir};
}

static int start_link(const struct machine_config *machine, const struct machine_place *place, int listener,
                      struct error *err)
{
    AUTO_CONFIG struct config *config =
        machine->kubernetes ? config_load(place->project, &(struct error){0}) : NULL;
    AUTO_FREE char *program = helper_path("link"), *state = path_state();
    AUTO_FREE char *key_file = machine->kubernetes ? path_join(place->session_dir, POD_KEY_FILE)
                                                   : str_format("%s/machines/%s.pem", state, machine->name);
    const struct link_order order = {machine->name, machine->kubernetes ? place->id : NULL, key_file,
                                     config ? config->limits.memory : 0};
    int pair[2];
    if (socket_pair(pair, err) < 0)
        return -1;
    AUTO_FD int ours = pair[0], theirs = pair[1];
    struct process launcher;
    const struct spawn spawn = {.argv = (char *[]){program, machine->name, NULL},
                                .directory = "/",
                                .fds = &(struct fd_move){theirs, HELPER_FD},
                                1,
                                .new_session = true,
                                .outlives_parent = true};
    if (message_send(ours, with_fd(MESSAGE_OF(link_open, &order), &listener), err) < 0 ||
        process_spawn(&spawn, &launcher, err) < 0)
        return -1;
    process_finish(&launcher, LAUNCH_MS);
    return 0;
}

/* A machine whose section has changed gets a new link. */
static char *socket_name(const struct machine_config *machine, const struct machine_place *place)
{
    AUTO_FREE char *state = path_state();
    AUTO_FREE char *all =
        str_format("%s\n%s\n%s\n%s\n%s\n%s", state, machine->name, machine->ssh ?: machine->kubernetes,
                   machine->weir ?: "", machine->image ?: "", machine->kubernetes ? place->id : "");
    return str_format("link-%016" PRIx64, bytes_hash(bytes_of(all)));
}

void link_forget(const struct machine_config *machine, const struct machine_place *place)
{
    AUTO_FREE char *runtime = path_runtime(), *name = socket_name(machine, place),
                   *path = path_join(runtime, name);
    unlink(path);
}

int machine_dial(const struct machine_place *place, struct error *err)
{
    AUTO_CONFIG struct config *config = config_load(NULL, err);
    const struct machine_config *machine = config ? config_machine(config, place->machine, err) : NULL;
    AUTO_FREE char *runtime = path_runtime(), *name = machine ? socket_name(machine, place) : NULL;
    AUTO_FD int folder = machine ? dir_open_private(runtime, err) : -1;
    AUTO_FD int lock = folder < 0 ? -1 : file_lock(folder, "link.lock", true, err);
    if (lock < 0)
        return -1;
    int socket = socket_connect_at(folder, name, err);
    if (socket >= 0)
        return socket;
    AUTO_FD int listener = socket_listen_at(folder, name, err);
    AUTO_FD int first = listener < 0 ? -1 : socket_connect_at(folder, name, err);
    return first < 0 || start_link(machine, place, listener, err) < 0 ? -1 : fd_take(&first);
}

struct link_joining machine_joining(bool patient, bool retries)
{
    return (struct link_joining){patient, retries, retries ? getenv("SSH_AUTH_SOCK") : NULL};
}

static int lost(const struct machine *machine, struct error *err)
{
    return error_coded(err, EHOSTUNREACH, "the connection to %s has dropped", machine->name);
}

static void hear_nothing(UNUSED void *owner, UNUSED const struct message *message)
{
}

/* A link that is just ending closes the socket with no word, so there is a second try. */
int machine_open(const struct machine_place *place, bool retries, struct machine *out, struct error *err)
{
    const struct link_joining joining = machine_joining(false, retries);
    *out = (struct machine){place->machine, -1};
    for (int try = 0; try < 2; try++) {
        AUTO_MESSAGE struct message reply = {0};
        fd_close(&out->link);
        if ((out->link = machine_dial(place, err)) < 0)
            return error_coded(err, EHOSTUNREACH, "%s", err->message);
        if (message_call(out->link, for_call(MESSAGE_OF(link_join, &joining), 1),
                         &(struct interim){&link_reports, hear_nothing}, -1, &reply, err) == 0) {
            out->greeting = TAKE_BODY(&reply, link_join_reply);
            return 0;
        }
        if (reply.type)
            return -1;
    }
    return lost(out, err);
}

int machine_check(const char *name, const struct greeting *greeting, struct outgoing request,
                  struct error *err)
{
    if (hello_check(&greeting->hello, request, err) == 0)
        return 0;
    return error_set(err,
                     "%s has weir %.40s, which does not know '%s' as weir " WEIR_VERSION
                     " means it; upgrade it there",
                     name, greeting->hello.release ?: "?", request.kind->type);
}

int machine_call(const struct machine *machine, struct outgoing request, const struct interim *interim,
                 struct message *reply, struct error *err)
{
    int pair[2];
    if (machine_check(machine->name, &machine->greeting, request, err) < 0 || socket_pair(pair, err) < 0)
        return -1;
    AUTO_FD int ours = pair[0], theirs = pair[1];
    if (message_send(machine->link, with_fd(MESSAGE(link_connect), &theirs), err) < 0)
        return lost(machine, err);
    fd_close(&theirs);
    if (message_call(ours, request, interim ?: &(struct interim){&service_reports, hear_nothing}, -1, reply,
                     err) == 0)
        return 0;
    return !reply->type && err->code == EPIPE ? lost(machine, err) : error_wrap(err, "%s", machine->name);
}

int machine_download(const struct machine *machine, int from, uint64_t size, int to, struct error *err)
{
    for (uint8_t chunk[STEP_BYTES]; size;) {
        ssize_t length = fd_wait(from, POLLIN, SILENCE_MS) > 0
                             ? read(from, chunk, size < sizeof chunk ? size : sizeof chunk)
                             : 0;
        if (length <= 0)
            return lost(machine, err);
        if (fd_write_all(to, (struct bytes){chunk, (size_t)length}) < 0)
            return error_errno(err, "cannot keep what %s sends", machine->name);
        size -= (uint64_t)length;
    }
    return lseek(to, 0, SEEK_SET) < 0 ? error_errno(err, "cannot read what %s has sent", machine->name) : 0;
}

void machine_close(struct machine *machine)
{
    if (machine->name)
        fd_close(&machine->link);
    RELEASE(greeting, &machine->greeting);
}

/* The project's folder keeps its name when the checkout is renamed. */
char *machine_mirror_name(const char *machine, const char *project_dir, struct error *err)
{
    AUTO_FREE char *state = path_state();
    struct audit_public_key key;
    if (audit_key_public(state, true, &key, err) < 0)
        return NULL;
    AUTO_FREE char *all = str_format("%s %s", audit_key_id(&key).hex, machine);
    return str_format("%.*s/%s", MIRROR_ID_LENGTH, audit_digest_of(bytes_of(all)).hex,
                      path_base(project_dir));
}
