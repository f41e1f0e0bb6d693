/* weir-link: the one connection to a machine. weir/machine.h has the picture. */
#include "transport.h"

#include <errno.h>
#include <event2/event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "weir/audit.h"
#include "weir/channel/bridge.h"

enum {
    LINGER_MS = 10 * 60 * 1000, /* with no client, so that the next start finds it connected */
    FIRST_RETRY_MS = 500,
    SLOWEST_RETRY_MS = 20 * 1000,
    BEAT_EVERY_MS = 10 * 1000,
    ANSWER_MS = 30 * 1000,
    SSH_HELLO_MS = 2 * 60 * 1000,
    LAST_WORDS_MS = 300, /* for a transport that has closed its stream to say why */
    SAID_MAX_BYTES = 600,
    KEY_MAX_BYTES = 4096,
    TRANSPORT_FAILED = 1, /* between these lie the statuses of a far shell, and of a weir with no `serve` */
    SIGNALLED = 128,
};

struct client {
    LIST_ENTRY(client) link;
    struct link *owner;
    struct channel *channel;
    int64_t call; /* its join, while that waits */
    bool patient, joined;
};

struct link {
    struct event_base *loop;
    const struct link_order *order;
    LIST_HEAD(, client) clients;
    struct event *retry, *beat, *idle, *ending;
    int retry_ms;
    char *problem; /* why the last try has failed; NULL once it is connected */

    /* The connection, or the try at one */
    struct process transport, bridge;
    struct event *errors;
    struct buffer said; /* the end of the transport's standard error */
    struct channel *far, *greeter;
    struct greeting greeting;
    bool connected;
    struct error failure;
};

static void client_free(struct client *client)
{
    LIST_REMOVE(client, link);
    channel_flush(client->channel, 0);
    channel_close(client->channel);
    timer_start(client->owner->idle, client->owner->connected ? LINGER_MS : 0);
    free(client);
}

static void tell_waiting(const struct link *link, const char *text)
{
    const struct client *client;
    LIST_FOREACH (client, &link->clients, link)
        if (client->call)
            channel_send(client->channel, for_call(MESSAGE(link_says_progress, text), client->call));
}

static void answer_join(struct client *client)
{
    const struct link *link = client->owner;
    if (!link->connected && client->patient) {
        channel_send(client->channel, for_call(MESSAGE(link_says_progress, link->problem), client->call));
        return;
    }
    channel_send(client->channel, for_call(link->connected ? MESSAGE_OF(link_join_reply, &link->greeting)
                                                           : MESSAGE(any_error, link->problem, EHOSTUNREACH),
                                           client->call));
    client->joined = link->connected;
    client->call = 0;
}

/* The end of a connection */

/* Returns the transport's status. */
static int hang_up(struct link *link)
{
    link->connected = false;
    channel_close(TAKE(link->greeter));
    channel_close(TAKE(link->far));
    if (link->transport.pid)
        kill(-link->transport.pid, SIGKILL);
    int status = process_finish(&link->transport, 0);
    process_finish(&link->bridge, 0);
    int errors = link->errors ? event_get_fd(link->errors) : -1;
    if (link->errors)
        event_free(TAKE(link->errors));
    fd_close(&errors);
    event_del(link->beat);
    event_del(link->ending);
    RELEASE(greeting, &link->greeting);
    return status;
}

static char *last_words(const struct link *link)
{
    AUTO_STRINGS struct strings lines = {0};
    const char *said = buffer_text(&link->said), *logged_in = strstr(said, SSH_LOGGED_IN);
    strings_split(&lines, logged_in ? logged_in + strlen(SSH_LOGGED_IN) : said, "\r\n");
    for (size_t i = lines.count; i-- > 0;)
        if (str_starts_with(lines.items[i], "kex_exchange_identification: ") && i + 1 < lines.count)
            strings_remove(&lines, i); /* the next line says it more plainly */
    /* ssh needs two lines for some causes, and all that a pod has said before is history. */
    while (lines.count > (link->order->session ? 1 : 2))
        strings_remove(&lines, 0);
    AUTO_FREE char *text = strings_join(&lines, " ");
    return text_escape(text);
}

/* For a connection that has closed before the far weir spoke. */
static const char *advice_for(const struct link *link, int status, const char *words)
{
    if (link->order->session)
        return "";
    if ((status > TRANSPORT_FAILED && status < SIGNALLED) ||
        (status == 0 && strstr(buffer_text(&link->said), SSH_LOGGED_IN)))
        return "; install or upgrade weir there, or give its path as `weir` in the machine's section";
    if (strstr(words, "Host key verification failed"))
        return " Run ssh to it yourself once, to check its host key";
    if (strstr(words, "Permission denied ("))
        return " weir cannot ask for a password, so ssh needs a key that is unlocked or in your ssh agent";
    return "";
}

static void on_ending(UNUSED evutil_socket_t fd, UNUSED short what, void *owner)
{
    struct link *link = owner;
    AUTO_FREE char *words = last_words(link);
    bool closed = link->failure.code == EPIPE;
    bool never_spoke = !link->greeter;
    int status = hang_up(link);
    free(link->problem);
    link->problem = str_format("%s cannot be reached: %s%s", link->order->machine,
                               !closed  ? link->failure.message
                               : *words ? words
                                        : "the connection has dropped",
                               closed && never_spoke ? advice_for(link, status, words) : "");
    for (struct client *next, *client = LIST_FIRST(&link->clients); client; client = next) {
        next = LIST_NEXT(client, link);
        if (client->joined)
            client_free(client);
        else if (client->call)
            answer_join(client);
    }
    timer_start(link->idle, LIST_EMPTY(&link->clients) ? FIRST_RETRY_MS : LINGER_MS);
    timer_start(link->retry, link->retry_ms);
    link->retry_ms = link->retry_ms * 2 > SLOWEST_RETRY_MS ? SLOWEST_RETRY_MS : link->retry_ms * 2;
}

static void give_up(struct link *link, const struct error *why)
{
    if (!link->far || evtimer_pending(link->ending, NULL))
        return;
    link->failure = *why;
    link->connected = false;
    timer_start(link->ending, why->code == EPIPE ? LAST_WORDS_MS : 0);
}

/* Connecting */

static void on_errors(evutil_socket_t fd, UNUSED short what, void *owner)
{
    struct link *link = owner;
    ssize_t length = read(fd, buffer_reserve(&link->said, SAID_MAX_BYTES), SAID_MAX_BYTES);
    if (length <= 0) {
        event_del(link->errors);
        return;
    }
    buffer_commit(&link->said, (size_t)length);
    if (link->said.length > 2 * (size_t)SAID_MAX_BYTES)
        buffer_drop(&link->said, link->said.length - 2 * (size_t)SAID_MAX_BYTES);
    AUTO_FREE char *words = last_words(link), *text = str_format("%s: %s", link->order->machine, words);
    if (link->order->session)
        tell_waiting(link, text);
}

static void on_beat_answered(void *link, UNUSED struct message *reply, const struct error *failure)
{
    if (failure)
        give_up(link, failure);
    else
        timer_start(((struct link *)link)->beat, BEAT_EVERY_MS);
}

static void on_beat_due(UNUSED evutil_socket_t fd, UNUSED short what, void *owner)
{
    struct link *link = owner;
    channel_call(link->far, MESSAGE(service_beat), ANSWER_MS, on_beat_answered, link);
}

static int pin_key(const struct link *link, const char *pem, struct error *err)
{
    const char *path = link->order->key_file;
    struct audit_public_key offered;
    AUTO_BUFFER struct buffer pinned = {0};
    if (audit_key_from_pem(pem, &offered, err) < 0)
        return error_wrap(err, "its log's key");
    AUTO_FREE char *folder = path_parent(path), *text = audit_key_to_pem(&offered);
    if (file_read(AT_FDCWD, path, KEY_MAX_BYTES, &pinned, err) == 0)
        return str_equal(buffer_text(&pinned), text)
                   ? 0
                   : error_set(err,
                               "its log's key is not the one that it had before; if you have set it up anew, "
                               "delete %s",
                               path);
    if (err->code != ENOENT || dir_make(AT_FDCWD, folder, 0700, err) < 0)
        return -1;
    return file_replace(AT_FDCWD, path, bytes_of(text), 0600, DURABLE_ACROSS_POWER_LOSS, err);
}

static void on_greeted(void *owner, struct message *reply, const struct error *failure)
{
    struct link *link = owner;
    struct error err;
    if (failure || pin_key(link, BODY(reply, host_greet_reply)->key, &err) < 0) {
        give_up(link, failure ?: &err);
        return;
    }
    link->greeting = TAKE_BODY(reply, host_greet_reply);
    link->connected = true;
    link->retry_ms = FIRST_RETRY_MS;
    free(TAKE(link->problem));
    buffer_release(&link->said);
    timer_start(link->beat, 0);
    struct client *client;
    LIST_FOREACH (client, &link->clients, link)
        if (client->call)
            answer_join(client);
}

/* The far service takes one request on each socket. */
static int greet(struct link *link, call_done *done, struct error *err)
{
    static const struct channel_handlers handlers = {.protocol = &service_reports};
    int pair[2];
    if (socket_pair(pair, err) < 0)
        return -1;
    AUTO_FD int theirs = pair[1];
    channel_close(TAKE(link->greeter));
    channel_send(link->far, with_fd(MESSAGE(service_connect), &theirs));
    link->greeter = channel_open(link->loop, pair[0], &handlers, link);
    channel_call(link->greeter, MESSAGE(host_greet), ANSWER_MS, done, link);
    return 0;
}

static void on_hello(void *link, struct message *reply, const struct error *failure)
{
    struct error err;
    if (failure ||
        machine_check("it", &(struct greeting){*BODY(reply, service_hello_reply)}, MESSAGE(host_greet),
                      &err) < 0 ||
        greet(link, on_greeted, &err) < 0)
        give_up(link, failure ?: &err);
}

static void on_far_closed(void *link, const struct error *why)
{
    give_up(link, why ?: &(struct error){EPIPE});
}

static void become_transport(const struct link_order *order)
{
    struct error err;
    setsid();
    signal(SIGPIPE, SIG_DFL);
    AUTO_CONFIG struct config *config = config_load(NULL, &err);
    const struct machine_config *machine = config ? config_machine(config, order->machine, &err) : NULL;
    if (machine && machine->ssh)
        ssh_become(machine, &err);
    else if (machine && order->session)
        pod_become(machine, order, &err);
    for (char *at = err.message; (at = strchr(at, '\n'));)
        *at = ' ';
    fprintf(stderr, "%s\n", err.message);
    _exit(TRANSPORT_FAILED);
}

/* The bridge says on the same standard error what it has against the stream. */
static int start_transport(struct link *link, struct error *err)
{
    int down[2] = {-1, -1}, up[2] = {-1, -1}, errors[2] = {-1, -1};
    bool made = pipe2(down, O_CLOEXEC) == 0 && pipe2(up, O_CLOEXEC) == 0 && pipe2(errors, O_CLOEXEC) == 0;
    AUTO_FD int its_input = down[0], our_output = down[1], our_input = up[0], its_output = up[1],
                heard = errors[0], said = errors[1];
    if (!made)
        return error_errno(err, "making a pipe");
    dup2(said, STDERR_FILENO);
    if (process_fork((const int[]){its_input, its_output, said}, 3, &link->transport, err) < 0)
        return -1;
    if (!link->transport.pid)
        become_transport(link->order);
    link->errors = event_new(link->loop, fd_take(&heard), EV_READ | EV_PERSIST, on_errors, link);
    event_add(link->errors, NULL);
    return bridge_start(our_input, our_output, &link->bridge, err);
}

static void connect_machine(struct link *link)
{
    static const struct channel_handlers handlers = {.closed = on_far_closed, .protocol = &service_reports};
    struct hello own;
    event_del(link->retry);
    buffer_release(&link->said);
    int socket = start_transport(link, &link->failure);
    if (socket < 0) {
        timer_start(link->ending, 0);
        return;
    }
    link->far = channel_open(link->loop, socket, &handlers, link);
    hello_of(&service_reports, &own);
    channel_call(link->far, MESSAGE_OF(service_hello, &own), link->order->session ? -1 : SSH_HELLO_MS,
                 on_hello, link);
    RELEASE(hello, &own);
}

static bool is_busy(const struct link *link)
{
    return link->far || evtimer_pending(link->ending, NULL);
}

static void on_retry(UNUSED evutil_socket_t fd, UNUSED short what, void *owner)
{
    struct link *link = owner;
    const struct client *client;
    LIST_FOREACH (client, &link->clients, link)
        if (client->call && !is_busy(link))
            connect_machine(link);
}

/* Clients */

/* A machine whose state has been deleted makes a new key, and can do so while it is connected. */
static void on_greeted_again(void *owner, struct message *reply, const struct error *failure)
{
    struct link *link = owner;
    if (!failure && link->connected && !str_equal(BODY(reply, host_greet_reply)->key, link->greeting.key))
        give_up(link, &(struct error){.message = "its log's key has changed"});
}

static void join(struct client *client, const struct link_joining *joining, int64_t call)
{
    struct link *link = client->owner;
    client->call = call ?: 1;
    client->patient = joining->patient;
    if (joining->ssh_agent)
        setenv("SSH_AUTH_SOCK", joining->ssh_agent, 1);
    bool tries = joining->retries || !link->problem || (!link->far && !evtimer_pending(link->retry, NULL));
    if (!link->connected && tries && !is_busy(link))
        connect_machine(link);
    if (link->connected && joining->retries)
        greet(link, on_greeted_again, &(struct error){0});
    if (link->connected || !tries)
        answer_join(client);
}

static void on_client(void *owner, struct message *message)
{
    struct client *client = owner;
    if (message->kind == &link_join)
        join(client, BODY(message, link_join), message->call);
    else if (message->kind == &link_connect && client->joined && client->owner->connected &&
             message->fd_count == 1)
        channel_send(client->owner->far, with_fd(MESSAGE(service_connect), message->fds));
}

static void on_client_gone(void *client, UNUSED const struct error *why)
{
    client_free(client);
}

static void on_connection(evutil_socket_t listener, UNUSED short what, void *owner)
{
    static const struct channel_handlers handlers = {on_client, on_client_gone, .protocol = &link_requests};
    struct link *link = owner;
    AUTO_FD int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (socket < 0 || socket_check_peer(socket, &(struct error){0}) < 0)
        return;
    struct client *client = NEW(struct client);
    *client = (struct client){.owner = link,
                              .channel = channel_open(link->loop, fd_take(&socket), &handlers, client)};
    LIST_INSERT_HEAD(&link->clients, client, link);
}

static void on_idle(UNUSED evutil_socket_t fd, short what, void *owner)
{
    const struct link *link = owner;
    if (LIST_EMPTY(&link->clients) || what & EV_SIGNAL)
        event_base_loopbreak(link->loop);
}

static void run(const struct link_order *order, int listener)
{
    struct link link = {event_base_new(), order, .retry_ms = FIRST_RETRY_MS};
    struct event *events[] = {
        event_new(link.loop, listener, EV_READ | EV_PERSIST, on_connection, &link),
        evsignal_new(link.loop, SIGTERM, on_idle, &link),
        link.retry = evtimer_new(link.loop, on_retry, &link),
        link.beat = evtimer_new(link.loop, on_beat_due, &link),
        link.idle = evtimer_new(link.loop, on_idle, &link),
        link.ending = evtimer_new(link.loop, on_ending, &link),
    };
    event_add(events[0], NULL);
    event_add(events[1], NULL);
    timer_start(link.idle, LINGER_MS);
    event_base_dispatch(link.loop);
    hang_up(&link);
}

int main(void)
{
    /* Whoever starts it waits for this first process, and must not find its standard error held open. */
    pid_t child = fork();
    if (child != 0)
        _exit(child < 0);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    signal(SIGPIPE, SIG_IGN);
    fd_raise_limit();
    struct error err;
    AUTO_MESSAGE struct message first = {0};
    if (message_receive(HELPER_FD, &link_requests, 0, &first, &err) < 0 || first.kind != &link_open ||
        first.fd_count != 1)
        return 1;
    close(HELPER_FD);
    run(BODY(&first, link_open), first.fds[0]);
    _exit(0);
}
