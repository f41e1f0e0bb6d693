/* The inner ends of the services that run outside. Nothing here is trusted: the port alone says what is
 * wanted.
 *
 *     weir-mcp NAME
 *     weir-ssh DESTINATION PATH SSH_ARGUMENTS...    as git's ssh; any other remote goes to the real one */
#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "init.h"
#include "weir/sys.h"

enum { FILE_MAX_BYTES = 1 << 20, CHUNK_BYTES = 64 << 10 };

/* Under gVisor, read() does not wait on a TCP socket. */
static void copy(int from, int to)
{
    uint8_t data[CHUNK_BYTES];
    for (ssize_t length; (length = read(from, data, sizeof data)) != 0;)
        if (length > 0 ? fd_write_all(to, (struct bytes){data, (size_t)length}) < 0
                       : errno != EAGAIN || fd_wait(from, POLLIN, -1) < 0)
            return;
}

static char *last_refusal(void)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_STRINGS struct strings lines = {0};
    /* A microVM would otherwise believe the size that it saw a moment ago. */
    statx(AT_FDCWD, SANDBOX_REFUSALS, AT_STATX_FORCE_SYNC, STATX_SIZE, &(struct statx){0});
    file_read(AT_FDCWD, SANDBOX_REFUSALS, FILE_MAX_BYTES, &text, &(struct error){0});
    strings_split(&lines, buffer_text(&text), "\n");
    return lines.count ? str_copy(lines.items[lines.count - 1]) : NULL;
}

static int join(size_t port, const char *gate, struct error *err)
{
    struct sockaddr_in place = {AF_INET, htons((uint16_t)port), {inet_addr(SANDBOX_SERVICES)}};
    AUTO_FREE char *before = last_refusal();
    AUTO_FD int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&place, sizeof place) < 0)
        return error_errno(err, "reaching gate %s", gate);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    pid_t sender = fork();
    if (sender < 0)
        return error_errno(err, "reaching gate %s", gate);
    if (sender == 0) {
        close(STDOUT_FILENO);
        copy(STDIN_FILENO, fd);
        _exit(shutdown(fd, SHUT_WR) < 0);
    }
    copy(fd, STDOUT_FILENO);
    kill(sender, SIGKILL);
    AUTO_FREE char *after = last_refusal(), *about = str_format(" gate %s: ", gate);
    const char *reason = after && !str_equal(before, after) ? str_after(strchrnul(after, ' '), about) : NULL;
    if (reason)
        say("%s", reason);
    return 0;
}

int mcp_main(int argc, char **argv, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_STRINGS struct strings names = {0};
    if (argc != 2)
        return error_set(err, "usage: weir-mcp NAME");
    file_read(AT_FDCWD, SANDBOX_MCP_SERVERS, FILE_MAX_BYTES, &text, err);
    strings_split(&names, buffer_text(&text), "\n");
    for (size_t i = 0; i < names.count; i++)
        if (str_equal(names.items[i], argv[1]))
            return join(SERVICE_FIRST_MCP + i, argv[1], err);
    return error_set(
        err, "this session has no MCP gate '%s'; the developer can start one with `weir run --mcp %s`",
        argv[1], argv[1]);
}

int ssh_main(int argc, char **argv, struct error *err)
{
    enum { DESTINATION = 1, PATH, LEAST_COUNT = PATH + 3 };
    if (argc < LEAST_COUNT)
        return error_set(err, "only git runs weir-ssh");
    AUTO_FREE char *fetch = str_format("git-upload-pack '%s'", argv[PATH]),
                   *push = str_format("git-receive-pack '%s'", argv[PATH]);
    const char *wanted = str_equal(argv[argc - 2], argv[DESTINATION]) ? argv[argc - 1] : NULL;
    if (str_equal(wanted, fetch) || str_equal(wanted, push))
        return join(str_equal(wanted, push) ? SERVICE_GIT_PUSH : SERVICE_GIT_FETCH, "git", err);
    argv[PATH] = "ssh";
    execvp("ssh", argv + PATH);
    return error_errno(err, "ssh");
}
