/* weir-guest. The machine ends with it. */
#include <errno.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/reboot.h>
#include <termios.h>
#include <unistd.h>

#include "../process/namespaces.h"
#include "../process/root.h"
#include "guest.h"

enum { NAMESPACES = CLONE_NEWNET | CLONE_NEWNS, PARENT = 3, LINK };

/* The guest's own clock is right only to a second, which would confuse make. */
static int ask_for_time(struct streams *streams, struct error *err)
{
    AUTO_MESSAGE struct message message = {0};
    streams_tell(streams, MESSAGE(vm_booted));
    while (!streams->peer_gone && !streams_receive(streams, &vm_messages, &message))
        streams_turn(streams, NULL, 0, -1);
    const struct vm_clock *clock = BODY_IF(&message, vm_time);
    return clock ? guest_set_clock(clock, err) : error_set(err, "the guest did not get the time");
}

/* With subordinate ids, the parent maps them when it has read a byte, and then sends one. */
static int become_keeper(const struct vm_plan *plan, struct error *err)
{
    if (setgroups(0, NULL) < 0 || setresgid(plan->gid, plan->gid, plan->gid) < 0 ||
        setresuid(plan->uid, plan->uid, plan->uid) < 0 || prctl(PR_SET_DUMPABLE, 1) < 0)
        return error_errno(err, "becoming the user in the guest");
    if (!plan->uid_map)
        return namespaces_enter(NAMESPACES, err);
    char byte = 0;
    if (unshare(CLONE_NEWUSER | NAMESPACES) < 0 || write(PARENT, &byte, 1) != 1 ||
        read(PARENT, &byte, 1) != 1)
        return error_errno(err, "making the guest's namespaces");
    return 0;
}

static int map_ids(const struct vm_plan *plan, pid_t child, int socket, struct error *err)
{
    char byte;
    if (!plan->uid_map || read(socket, &byte, 1) != 1)
        return 0;
    return root_write_map(child, "uid_map", plan->uid_map, false, err) < 0 ||
                   root_write_map(child, "gid_map", plan->gid_map, false, err) < 0
               ? -1
               : fd_write_all(socket, bytes_of("m"));
}

static bool serve_host(struct guest *guest)
{
    struct streams *streams = &guest->crossing.streams;
    bool going = true;
    for (struct message message; going && streams_receive(streams, &vm_messages, &message);
         message_release(&message)) {
        if (message.kind == &vm_pass)
            going = guest_take_order(guest, &message);
        else if (message.kind == &vm_connect)
            crossing_connect(&guest->crossing, BODY(&message, vm_connect));
        else if (message.kind == &vm_lookup)
            guest_answer_lookup(guest, &message.payload);
        else if (message.kind == &vm_time)
            send(PARENT, BODY(&message, vm_time), sizeof(struct vm_clock), MSG_NOSIGNAL);
    }
    return going && !streams->peer_gone;
}

static void serve(struct guest *guest)
{
    while (serve_host(guest)) {
        guest_report_ends(guest);
        struct pollfd waits[] = {
            {guest->init, POLLIN}, {guest->resolvers[0], POLLIN}, {guest->resolvers[1], POLLIN}};
        crossing_turn(&guest->crossing, waits, ARRAY_LENGTH(waits), guest_report_left_clients(guest));
        if (waits[0].revents && !guest_hear_init(guest))
            return;
        for (size_t i = 1; i < ARRAY_LENGTH(waits); i++)
            if (waits[i].revents)
                guest_pass_lookups(guest, waits[i].fd);
    }
}

static int keep(struct guest *guest, struct error *err)
{
    guest->crossing.streams.from_peer = guest->crossing.streams.to_peer = LINK;
    if (become_keeper(&guest->plan, err) < 0 || guest_container_start(guest, err) < 0)
        return -1;
    serve(guest);
    return 0;
}

static int run(struct guest *guest, struct error *err)
{
    int pair[2];
    struct process keeper;
    if (vm_plan_load(GUEST_PLAN, &guest->plan, err) < 0 || guest_system_prepare(&guest->plan, err) < 0)
        return -1;
    int link = guest_open_link(err);
    if (link < 0)
        return -1;
    crossing_open(&guest->crossing, link);
    if (ask_for_time(&guest->crossing.streams, err) < 0 || socket_pair(pair, err) < 0 ||
        process_fork((int[]){-1, -1, STDERR_FILENO, pair[1], link}, LINK + 1, &keeper, err) < 0)
        return -1;
    if (keeper.pid == 0)
        return keep(guest, err);
    close(pair[1]);
    if (map_ids(&guest->plan, keeper.pid, pair[0], err) < 0)
        return -1;
    return guest_system_tend(&guest->plan, &keeper, pair[0], err);
}

int main(void)
{
    static struct guest guest = {.disk = -1, .store = -1};
    struct error err;
    if (getpid() != 1 || !path_exists(AT_FDCWD, GUEST_PLAN)) {
        say("weir-guest is started by weir, and not by hand");
        return 2;
    }
    if (run(&guest, &err) < 0)
        say("%s", err.message);
    tcdrain(STDERR_FILENO);
    if (getpid() == 1)
        reboot(RB_AUTOBOOT);
    _exit(1);
}
