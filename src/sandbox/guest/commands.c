/* Init's messages, on their way in and out. A command's end is reported only once all that it wrote has come
 * out at the host, which may then kill the machine. */
#include <errno.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "../process/cgroup.h"
#include "guest.h"

static void pass_out(struct guest *guest, struct doc *message)
{
    streams_tell(&guest->crossing.streams, MESSAGE(vm_pass, message));
}

static void report(struct guest *guest, struct outgoing message)
{
    AUTO_DOC struct doc *json = message_encode(NULL, message);
    pass_out(guest, json);
}

static void answer(struct guest *guest, const struct message *order, int result, struct outgoing reply,
                   const struct error *failure)
{
    report(guest, for_call(result < 0 ? FAILURE(failure) : reply, order->call));
}

static int make_streams(struct guest *guest, const struct vm_passed *passed, struct message *order,
                        struct error *err)
{
    struct streams *streams = &guest->crossing.streams;
    int result = 0;
    for (size_t i = 0; i < passed->carried_count; i++) {
        const struct carried_stream *carried = &passed->carried[i];
        int fd = !carried->id                         ? open("/dev/null", O_RDWR | O_CLOEXEC)
                 : i && carried->id == carried[-1].id ? fcntl(order->fds[i - 1], F_DUPFD_CLOEXEC, 0)
                                                      : streams_stand_in(streams, carried);
        order->fds[order->fd_count++] = fd;
        if (fd < 0) {
            result = error_errno(err, "making the command's streams in the guest");
            streams_refuse(streams, carried->id);
        }
    }
    return result;
}

static int note_command(struct guest *guest, const struct vm_passed *passed, const struct message *order,
                        struct error *err)
{
    const struct init_command *wanted = BODY(order, init_order_spawn);
    const struct carried_stream *carried = passed->carried;
    bool terminal = wanted->streams == SPAWN_RELAYED;
    for (size_t i = 0; i < ARRAY_LENGTH(guest->commands); i++) {
        if (guest->commands[i].id)
            continue;
        guest->commands[i] = (struct guest_command){
            wanted->id, order->call, {-carried[terminal ? 0 : 1].id, terminal ? 0 : -carried[2].id}};
        return 0;
    }
    return error_set(err, "a session runs %d commands at most; wait for one to end", SANDBOX_MAX_COMMANDS);
}

static int keep_limits(const struct init_limits *limits, struct error *err)
{
    AUTO_FREE char *cgroup = cgroup_confine(limits->memory_bytes, limits->processes);
    return cgroup ? 0 : error_set(err, "the guest's kernel has no cgroup to keep [limits]");
}

/* Returns false for an order that is init's. */
static bool serve_order(struct guest *guest, const struct vm_passed *passed, const struct message *order)
{
    struct error err;
    if (order->kind == &init_order_owner) {
        AUTO_FREE char *owner = guest_owner_of(guest, passed->connection);
        answer(guest, order, 0, MESSAGE(init_order_owner_reply, owner ?: ""), NULL);
    } else if (order->kind == &init_order_servers) {
        struct listening_ports ports = {0};
        diag_listening_ports(&guest->diag, &ports);
        answer(guest, order, 0, MESSAGE_OF(init_order_servers_reply, &ports), NULL);
    } else if (order->kind == &init_order_forward) {
        answer(guest, order, crossing_listen(&guest->crossing, BODY(order, init_order_forward)->port, &err),
               MESSAGE(init_order_forward_reply), &err);
    } else if (order->kind == &init_order_unforward) {
        crossing_unlisten(&guest->crossing, BODY(order, init_order_unforward)->port);
    } else if (order->kind == &init_order_limit) {
        answer(guest, order, keep_limits(BODY(order, init_order_limit), &err),
               MESSAGE(init_order_limit_reply), &err);
    } else {
        return false;
    }
    return true;
}

bool guest_take_order(struct guest *guest, struct message *message)
{
    struct error err;
    struct vm_passed *passed = BODY(message, vm_pass);
    AUTO_MESSAGE struct message order = {.body = TAKE(passed->message)};
    if (message_decode(&order, &init_orders, NULL, &err) < 0 || !order.kind)
        return false;
    if (serve_order(guest, passed, &order))
        return true;
    if (order.kind == &init_order_spawn &&
        (make_streams(guest, passed, &order, &err) < 0 || note_command(guest, passed, &order, &err) < 0)) {
        answer(guest, &order, -1, MESSAGE(init_order_spawn_reply), &err);
        return true;
    }
    if (order.kind == &init_order_setup && guest->store >= 0)
        order.fds[order.fd_count++] = fd_take(&guest->store);
    return message_send(
               guest->init,
               for_call(with_payload(message_again(&order), buffer_bytes(&message->payload)), order.call),
               &err) == 0;
}

static void note_end(struct guest *guest, struct guest_command *command, int status)
{
    command->ended = true;
    command->status = status;
    for (size_t i = 0; i < ARRAY_LENGTH(command->outputs); i++) {
        const struct stream *stream = streams_find(&guest->crossing.streams, command->outputs[i]);
        int unread = 0;
        if (stream && ioctl(stream->fd, FIONREAD, &unread) == 0)
            command->until[i] = stream->sent + (uint64_t)unread;
    }
    if (guest->disk >= 0)
        syncfs(guest->disk);
}

bool guest_hear_init(struct guest *guest)
{
    AUTO_MESSAGE struct message message = {0};
    if (message_receive(guest->init, &init_reports, -1, &message, &(struct error){0}) < 0)
        return false;
    const struct init_exit *exit = BODY_IF(&message, init_report_ended);
    for (size_t i = 0; i < ARRAY_LENGTH(guest->commands); i++) {
        struct guest_command *command = &guest->commands[i];
        if (exit && command->id == exit->id)
            note_end(guest, command, exit->status);
        else if (message.kind == &any_error && command->call == message.call)
            *command = (struct guest_command){0};
    }
    if (!exit)
        pass_out(guest, message.body);
    return true;
}

static bool has_come_out(const struct guest *guest, const struct guest_command *command)
{
    for (size_t i = 0; i < ARRAY_LENGTH(command->outputs); i++) {
        const struct stream *stream = streams_find(&guest->crossing.streams, command->outputs[i]);
        if (stream && stream->taken < (stream->reading ? command->until[i] : stream->sent))
            return false;
    }
    return true;
}

void guest_report_ends(struct guest *guest)
{
    for (size_t i = 0; i < ARRAY_LENGTH(guest->commands); i++) {
        struct guest_command *command = &guest->commands[i];
        if (!command->ended || !has_come_out(guest, command))
            continue;
        report(guest, MESSAGE(init_report_ended, command->id, command->status));
        *command = (struct guest_command){0};
    }
}
