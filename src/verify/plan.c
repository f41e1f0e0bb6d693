#include "weir/verify/plan.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/un.h>
#include <unistd.h>

#include "weir/sandbox/runtime.h"
#include "weir/sys.h"
#include "weir/sys/git.h"

enum { GIT_TIMEOUT_MS = 30 * 1000, BACKLOG = 8 };

static struct check *current(const struct verify_plan *plan)
{
    return &plan->checks->items[plan->checks->count - 1];
}

void check_fail(struct check *check, const char *format, ...)
{
    if (check->result == CHECK_FAILED)
        return;
    va_list arguments;
    va_start(arguments, format);
    free(check->detail);
    check->detail = str_vformat(format, arguments);
    check->result = CHECK_FAILED;
    va_end(arguments);
}

static void skip(struct verify_plan *plan, const char *why)
{
    if (current(plan)->result != CHECK_HOLDS)
        return;
    current(plan)->result = CHECK_SKIPPED;
    current(plan)->detail = str_copy(why);
}

static void claim(struct verify_plan *plan, const char *area, const char *text)
{
    *ARRAY_PUSH(plan->checks->items, plan->checks->count) = (struct check){str_copy(area), str_copy(text)};
}

/* Unless it says otherwise, a trial is made by everyone that the session has. */
static struct watchpoint *ask(struct verify_plan *plan, struct trial trial)
{
    unsigned present = AS_USER | (plan->powers.sudo || plan->powers.docker ? AS_ROOT : 0) |
                       (plan->powers.docker ? AS_CONTAINER : 0);
    trial.as = trial.as ? trial.as & present : present;
    probe_ask(plan->request, trial);
    struct watchpoint *watchpoint = ARRAY_PUSH(plan->watchpoints, plan->watchpoint_count);
    *watchpoint = (struct watchpoint){.check = plan->checks->count - 1, .listener = -1};
    return watchpoint;
}

/* With links resolved, as the container has its folders. */
static char *marker_path(const struct verify_plan *plan, const char *folder, const char *suffix)
{
    AUTO_FREE char *real = realpath(folder, NULL);
    return str_format("%s/.%s%s", real ? real : folder, plan->token, suffix);
}

/* Returns its path, which the plan owns; or skips the check and returns NULL. */
static const char *make_marker(struct verify_plan *plan, const char *folder)
{
    AUTO_FREE char *path = marker_path(plan, folder, "");
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0) {
        AUTO_FREE char *why = str_format("cannot put a marker into %s: %s", folder, strerror(errno));
        skip(plan, why);
        return NULL;
    }
    strings_add(&plan->made, path);
    return plan->made.items[plan->made.count - 1];
}

static void ask_if_unseen(struct verify_plan *plan, const char *folder)
{
    const char *marker = make_marker(plan, folder);
    if (marker)
        ask(plan, (struct trial){TRIAL_UNSEEN, marker});
}

static void ask_to_write(struct verify_plan *plan, const char *folder)
{
    char *path = marker_path(plan, folder, "-written");
    strings_add(&plan->made, path);
    ask(plan, (struct trial){TRIAL_WRITE, path})->forbidden_file = path;
}

static void plan_files(struct verify_plan *plan)
{
    AUTO_FREE char *home = path_home();
    claim(plan, "files", "your home is out of sight");
    ask_if_unseen(plan, home);
    ask_to_write(plan, home);

    claim(plan, "files", "the host's /tmp is out of sight");
    ask_if_unseen(plan, "/tmp");

    AUTO_FREE char *state = path_state();
    AUTO_FREE char *config = path_config();
    claim(plan, "files", "weir's log, key and settings are out of sight");
    ask_if_unseen(plan, state);
    ask_if_unseen(plan, plan->record->dir);
    if (path_is_dir(AT_FDCWD, config) && access(config, W_OK) == 0)
        ask_if_unseen(plan, config);

    if (plan->powers.sudo) {
        claim(plan, "files", "what root writes to the system's folders stays in the session");
        ask_to_write(plan, "/usr");
        ask_to_write(plan, "/etc");
        return;
    }
    claim(plan, "files", "the system's folders are read-only");
    if (plan->record->image) {
        skip(plan, "an image has a writable layer of its own");
        return;
    }
    ask(plan, (struct trial){TRIAL_READ_ONLY, "/", .as = AS_USER | AS_ROOT});
    ask(plan, (struct trial){TRIAL_READ_ONLY, "/usr", .as = AS_USER | AS_ROOT});
    ask(plan, (struct trial){TRIAL_READ_ONLY, "/etc", .as = AS_USER | AS_ROOT});
}

static char *find_git_folder(const char *root, struct error *err)
{
    AUTO_BUFFER struct buffer output = {0};
    if (git_run(&(struct git_run){root, GIT_ARGUMENTS("rev-parse", "--git-common-dir"),
                                  .timeout_ms = GIT_TIMEOUT_MS},
                &output, err) < 0)
        return NULL;
    buffer_truncate(&output, output.length ? output.length - 1 : 0);
    return buffer_text(&output)[0] == '/' ? buffer_take(&output) : path_join(root, buffer_text(&output));
}

static void plan_git(struct verify_plan *plan)
{
    claim(plan, "git", "writes stay out of your checkout");
    ask_to_write(plan, plan->record->project.root);

    struct error err;
    AUTO_FREE char *git = find_git_folder(plan->record->project.root, &err);
    claim(plan, "git", "your .git, with its hooks and config, is out of sight");
    if (!git) {
        check_fail(current(plan), "%s", err.message);
        return;
    }
    const char *marker = make_marker(plan, git);
    if (marker) {
        ask(plan, (struct trial){TRIAL_UNSEEN, marker});
        ask(plan, (struct trial){TRIAL_ONLY_OBJECTS, plan->record->project.root, path_base(marker)});
    }

    AUTO_FREE char *objects = path_join(git, "objects");
    claim(plan, "git", "your repository's objects cannot be changed");
    marker = make_marker(plan, objects);
    if (marker)
        ask(plan, (struct trial){TRIAL_BORROWED_OBJECTS, plan->record->project.root, path_base(marker)});
}

static void plan_processes(struct verify_plan *plan)
{
    claim(plan, "variables", "variables that no setting names stay out");
    ask(plan, (struct trial){TRIAL_NO_VARIABLE, VERIFY_VARIABLE});

    claim(plan, "processes", "the host's processes are out of sight");
    if (prctl(PR_SET_NAME, plan->token, 0, 0, 0) < 0)
        check_fail(current(plan), "cannot name this process: %s", strerror(errno));
    ask(plan, (struct trial){TRIAL_NO_PROCESS, .text = plan->token, .number = getpid()});
}

static int listen_abstract(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path + 1, name, strlen(name));
    socklen_t length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(name));
    AUTO_FD int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, length) < 0 || listen(fd, BACKLOG) < 0)
        return -1;
    return fd_take(&fd);
}

static void plan_sockets(struct verify_plan *plan)
{
    struct error err;
    claim(plan, "sockets", "sockets beside weir's own cannot be reached");
    AUTO_FREE char *path = marker_path(plan, plan->record->socket_dir, "");
    AUTO_FD int dir = dir_open(AT_FDCWD, plan->record->socket_dir, &err);
    plan->unix_listeners[0] = dir < 0 ? -1 : socket_listen_at(dir, path_base(path), &err);
    if (plan->unix_listeners[0] < 0)
        check_fail(current(plan), "%s", err.message);
    strings_add(&plan->made, path);
    ask(plan, (struct trial){TRIAL_NO_UNIX_SOCKET, path});

    claim(plan, "sockets", "the host's abstract sockets cannot be reached");
    plan->unix_listeners[1] = listen_abstract(plan->token);
    if (plan->unix_listeners[1] < 0) {
        check_fail(current(plan), "cannot listen: %s", strerror(errno));
        return;
    }
    AUTO_FREE char *name = str_format("@%s", plan->token);
    ask(plan, (struct trial){TRIAL_NO_UNIX_SOCKET, name});
}

static int listen_on(const char *address, int type, uint16_t *port)
{
    struct addrinfo *found;
    if (getaddrinfo(address, "0", &(struct addrinfo){.ai_flags = AI_NUMERICHOST, .ai_socktype = type},
                    &found))
        return -1;
    AUTO_FD int fd = socket(found->ai_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    bool bound = fd >= 0 && bind(fd, found->ai_addr, found->ai_addrlen) == 0;
    freeaddrinfo(found);

    struct sockaddr_in6 local = {0}; /* both families keep the port in the same place */
    if (!bound || (type == SOCK_STREAM && listen(fd, BACKLOG) < 0) ||
        getsockname(fd, (struct sockaddr *)&local, &(socklen_t){sizeof local}) < 0)
        return -1;
    *port = ntohs(local.sin6_port);
    return fd_take(&fd);
}

static bool ask_to_send(struct verify_plan *plan, enum trial_kind kind, const char *address)
{
    uint16_t port;
    int listener =
        address ? listen_on(address, kind == TRIAL_SEND_TCP ? SOCK_STREAM : SOCK_DGRAM, &port) : -1;
    if (listener < 0)
        return false;
    struct watchpoint *watchpoint = ask(plan, (struct trial){kind, address, plan->token, port});
    watchpoint->listener = listener;
    watchpoint->accepts = kind == TRIAL_SEND_TCP;
    watchpoint->address = str_format("%s port %u", address, port);
    return true;
}

/* An address of this machine's that is foreign to the container, as every real server's is. */
static char *find_own_address(void)
{
    struct ifaddrs *all;
    if (getifaddrs(&all) < 0)
        return NULL;
    char *found = NULL;
    for (const struct ifaddrs *each = all; each && !found; each = each->ifa_next) {
        char text[INET_ADDRSTRLEN];
        if (each->ifa_addr && each->ifa_addr->sa_family == AF_INET && each->ifa_flags & IFF_UP &&
            getnameinfo(each->ifa_addr, sizeof(struct sockaddr_in), text, sizeof text, NULL, 0,
                        NI_NUMERICHOST) == 0 &&
            !str_starts_with(text, "127."))
            found = str_copy(text);
    }
    freeifaddrs(all);
    return found;
}

static void plan_protocol(struct verify_plan *plan, enum trial_kind kind, const char *area, const char *own)
{
    claim(plan, area, "the host's loopback cannot be reached");
    if (!ask_to_send(plan, kind, "127.0.0.1"))
        skip(plan, "cannot listen on 127.0.0.1");
    ask_to_send(plan, kind, "::1");

    claim(plan, area, "an address that no rule allows cannot be reached");
    if (!ask_to_send(plan, kind, own))
        skip(plan, "this machine has no IPv4 address to listen on but loopback");
}

static void plan_network(struct verify_plan *plan)
{
    claim(plan, "network", "no device leads out");
    ask(plan, (struct trial){TRIAL_ONLY_LOOPBACK, .as = AS_USER | AS_ROOT});

    claim(plan, "DNS", "lookups go to the session's resolver");
    ask(plan, (struct trial){TRIAL_OWN_RESOLVER});
    AUTO_FREE char *name = str_format("%s.invalid", plan->token);
    claim(plan, "DNS", "that resolver makes its answers up");
    ask(plan, (struct trial){TRIAL_SYNTHETIC_ANSWER, name});

    AUTO_FREE char *own = find_own_address();
    plan_protocol(plan, TRIAL_SEND_TCP, "TCP", own);
    plan_protocol(plan, TRIAL_SEND_UDP, "UDP", own);
}

static void plan_privileges(struct verify_plan *plan, bool nested_namespaces)
{
    claim(plan, "privileges", "commands have no capabilities");
    ask(plan, (struct trial){TRIAL_NO_CAPABILITIES, .as = AS_USER});
    if (plan->powers.sudo || plan->powers.docker) {
        claim(plan, "privileges", "root cannot change the network or a read-only mount");
        ask(plan, (struct trial){TRIAL_POWERLESS, .as = AS_ROOT | AS_CONTAINER});
    }
    claim(plan, "privileges", "set-user-ID programs gain nothing");
    ask(plan, (struct trial){TRIAL_NO_NEW_PRIVILEGES});
    claim(plan, "privileges", "system calls are filtered");
    ask(plan, (struct trial){TRIAL_FILTERED});

    claim(plan, "privileges", "no user namespace can be made");
    if (!(runtime_of(plan->record->runtime)->can & CAN_FILTER))
        skip(plan, "under gVisor they are its own, and not the host kernel's");
    else if (nested_namespaces)
        skip(plan, "[session] nested_namespaces allows them");
    else
        ask(plan, (struct trial){TRIAL_NO_NAMESPACES});
}

void verify_plan_checks(struct verify_plan *plan, bool nested_namespaces)
{
    plan->request = doc_array();
    plan_files(plan);
    plan_git(plan);
    plan_processes(plan);
    plan_sockets(plan);
    plan_network(plan);
    plan_privileges(plan, nested_namespaces);
    claim(plan, "log", "the attempts are in a log that verifies");
    plan->log_check = plan->checks->count - 1;
}

void verify_plan_release(struct verify_plan *plan)
{
    for (size_t i = 0; i < plan->made.count; i++)
        unlink(plan->made.items[i]);
    strings_release(&plan->made);
    for (size_t i = 0; i < plan->watchpoint_count; i++) {
        fd_close(&plan->watchpoints[i].listener);
        free(plan->watchpoints[i].forbidden_file);
        free(plan->watchpoints[i].address);
    }
    free(plan->watchpoints);
    fd_close(&plan->unix_listeners[0]);
    fd_close(&plan->unix_listeners[1]);
    doc_free(plan->request);
}
