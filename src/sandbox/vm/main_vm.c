/* weir-vm: the first process of a microVM's container, and the host's end of its link. To its caller it is
 * init. It ends with the caller, QEMU or virtiofsd, and so does all the rest. */
#include <arpa/inet.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "vm.h"
#include "weir/sandbox.h"
#include "weir/sandbox/diag.h"

enum { CALLER = STDIN_FILENO };

struct vm {
    struct crossing crossing;
    int resolver;
    int clock_changes;
    bool booted; /* orders wait until then, so that the guest has the time first */
};

static bool is_null_device(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISCHR(status.st_mode) && !isatty(fd);
}

static int carry_streams(struct vm *vm, struct message *order, struct vm_passed *passed, struct error *err)
{
    int fds[SOCKET_MAX_FDS];
    size_t places[SOCKET_MAX_FDS], count = 0;
    struct carried_stream carried[SOCKET_MAX_FDS];
    for (size_t i = 0; i < order->fd_count; i++) {
        if (is_null_device(order->fds[i]))
            continue;
        fd_set_nonblocking(order->fds[i], true);
        places[count] = i;
        fds[count++] = fd_take(&order->fds[i]);
    }
    if (!streams_carry(&vm->crossing.streams, fds, count, carried))
        return error_set(err, "the microVM has too many streams open");
    for (size_t i = 0; i < count; i++)
        passed->carried[places[i]] = carried[i];
    passed->carried_count = order->fd_count;
    return 0;
}

static int stream_with_inode(const struct streams *streams, uint32_t inode)
{
    struct stat status;
    for (size_t i = 0; i < streams->count; i++)
        if (streams->items[i]->id < 0 && fstat(streams->items[i]->fd, &status) == 0 && status.st_ino == inode)
            return -streams->items[i]->id;
    return 0;
}

/* A published port is reached from this side, and a host port from the guest's. */
static bool serve_order(struct vm *vm)
{
    struct error err;
    AUTO_MESSAGE struct message order = {0};
    if (message_receive(CALLER, &init_orders, -1, &order, &err) < 0)
        return false;
    const struct init_port *opening = BODY_IF(&order, init_order_forward),
                           *closing = BODY_IF(&order, init_order_unforward);
    const struct init_socket *socket = BODY_IF(&order, init_order_owner);
    struct vm_passed passed = {order.body};
    if (socket)
        passed.connection = stream_with_inode(&vm->crossing.streams, socket->inode);

    if (opening && opening->kind == GATEWAY_PUBLISHED)
        message_answer(CALLER, &order, crossing_listen(&vm->crossing, opening->port, &err),
                       MESSAGE(init_order_forward_reply), &err);
    else if (closing && closing->kind == GATEWAY_PUBLISHED)
        crossing_unlisten(&vm->crossing, closing->port);
    else if (order.kind == &init_order_spawn && carry_streams(vm, &order, &passed, &err) < 0)
        message_answer(CALLER, &order, -1, MESSAGE(init_order_spawn_reply), &err);
    else
        streams_tell(&vm->crossing.streams,
                     with_payload(MESSAGE_OF(vm_pass, &passed), buffer_bytes(&order.payload)));
    return true;
}

/* The caller checks it, as it would any init's. */
static bool pass_report(const struct vm_passed *passed)
{
    AUTO_BUFFER struct buffer frame = {0};
    return passed->message && frame_write(passed->message, 0, 0, &frame, &(struct error){0}) == 0 &&
           fd_write_all(CALLER, buffer_bytes(&frame)) == 0;
}

static void mark_left(const struct streams *streams, int far_id)
{
    const struct stream *stream = far_id > 0 ? streams_find(streams, -far_id) : NULL;
    if (stream)
        diag_mark_left(stream->fd);
}

/* A guest's clock stands still while the host sleeps. The kernel cancels this timer, which never runs out,
 * when the host wakes or its clock is set. */
static void tell_time(struct vm *vm)
{
    timerfd_settime(vm->clock_changes, TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET,
                    &(struct itimerspec){.it_value.tv_sec = UINT32_MAX}, NULL);
    streams_tell(&vm->crossing.streams, MESSAGE(vm_time, clock_unix_ms()));
}

static bool serve_guest(struct vm *vm)
{
    struct streams *streams = &vm->crossing.streams;
    bool going = true;
    for (struct message message; going && streams_receive(streams, &vm_messages, &message);
         message_release(&message)) {
        if (message.kind == &vm_pass)
            going = pass_report(BODY(&message, vm_pass));
        else if (message.kind == &vm_connect)
            crossing_connect(&vm->crossing, BODY(&message, vm_connect));
        else if (message.kind == &vm_left)
            mark_left(streams, BODY(&message, vm_left)->stream);
        else if (message.kind == &vm_lookup)
            send(vm->resolver, message.payload.data, message.payload.length, 0);
        else if (message.kind == &vm_booted)
            tell_time(vm);
        vm->booted = true;
    }
    return going && !streams->peer_gone;
}

static void pass_answers(struct vm *vm)
{
    uint8_t answer[VM_DATAGRAM_BYTES];
    for (ssize_t length; (length = recv(vm->resolver, answer, sizeof answer, 0)) > 0;)
        streams_tell(&vm->crossing.streams,
                     with_payload(MESSAGE(vm_lookup), (struct bytes){answer, (size_t)length}));
}

static int run(struct error *err)
{
    struct vm_plan plan;
    if (getpid() != 1)
        return error_set(err, "weir-vm is started by weir, and not by hand");
    fd_raise_limit();
    sigset_t ends;
    sigemptyset(&ends);
    sigaddset(&ends, SIGCHLD);
    sigprocmask(SIG_BLOCK, &ends, NULL);
    signal(SIGPIPE, SIG_IGN);
    AUTO_FD int ended = signalfd(-1, &ends, SFD_CLOEXEC);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP}, NULL);

    struct vm vm = {.resolver = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                    .clock_changes = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC)};
    const struct sockaddr_in resolver = {AF_INET, htons(VM_DNS_PORT), {inet_addr(SANDBOX_ADDRESS_4)}};
    if (ended < 0 || vm.resolver < 0 || connect(vm.resolver, &resolver, sizeof resolver) < 0)
        return error_errno(err, "reaching the session's resolver");
    int link = vm_plan_load(VM_SHARE GUEST_PLAN, &plan, err) < 0 ? -1 : machine_start(&plan, err);
    if (link < 0)
        return -1;
    crossing_open(&vm.crossing, link);
    for (bool going = true; going;) {
        struct pollfd waits[] = {{ended, POLLIN},
                                 {vm.booted ? CALLER : -1, POLLIN},
                                 {vm.resolver, POLLIN},
                                 {vm.clock_changes, POLLIN}};
        crossing_turn(&vm.crossing, waits, ARRAY_LENGTH(waits), -1);
        if (waits[2].revents)
            pass_answers(&vm);
        if (waits[3].revents)
            tell_time(&vm);
        going = serve_guest(&vm) && !waits[0].revents && (!waits[1].revents || serve_order(&vm));
    }
    return 0;
}

int main(void)
{
    struct error err;
    if (run(&err) < 0)
        say("%s", err.message);
    _exit(1);
}
