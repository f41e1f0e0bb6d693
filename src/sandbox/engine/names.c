/* Which container a connection comes from, as dockerd says. */
#include <arpa/inet.h>
#include <poll.h>
#include <string.h>
#include <sys/time.h>

#include "engine.h"
#include "weir/base/doc.h"

/* A container can connect before dockerd has noted its address. */
enum { ANSWER_MS = 1000, TRIES = 4, RETRY_MS = 50, LIST_MAX_BYTES = 16 << 20 };

static struct doc *list_containers(void)
{
    struct error err;
    AUTO_BUFFER struct buffer reply = {0};
    AUTO_FD int folder = dir_open(AT_FDCWD, "/run", &err);
    AUTO_FD int server = socket_connect_at(folder, path_base(SANDBOX_DOCKER_SOCKET), &err);
    if (server < 0 || fd_set_nonblocking(server, false) < 0 ||
        setsockopt(server, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ANSWER_MS / 1000},
                   sizeof(struct timeval)) < 0 ||
        fd_write_all(server, bytes_of("GET /containers/json HTTP/1.0\r\n\r\n")) < 0 ||
        fd_read_all(server, LIST_MAX_BYTES, &reply, &err) < 0)
        return NULL;
    const char *body = strstr(buffer_text(&reply), "\r\n\r\n");
    return body ? doc_parse(bytes_of(body), &err) : NULL;
}

static const char *name_among(const struct doc *containers, const char *address)
{
    for (size_t i = 0; i < doc_length(containers); i++) {
        const struct doc *container = doc_at(containers, i),
                         *networks = doc_get(doc_get(container, "NetworkSettings"), "Networks");
        for (const char *key = doc_next_key(networks, NULL); key; key = doc_next_key(networks, key))
            if (str_equal(doc_string(doc_get(networks, key), "IPAddress", NULL), address))
                return path_base(doc_as_string(doc_at(doc_get(container, "Names"), 0), address));
    }
    return NULL;
}

char *container_at(struct in_addr address)
{
    char text[INET_ADDRSTRLEN];
    if (str_equal(inet_ntop(AF_INET, &address, text, sizeof text), ENGINE_ADDRESS))
        return NULL;
    for (int tries = 0; tries < TRIES; tries++) {
        AUTO_DOC struct doc *containers = list_containers();
        if (name_among(containers, text))
            return str_copy(name_among(containers, text));
        if (!containers)
            break;
        poll(NULL, 0, RETRY_MS);
    }
    return str_format("at %s", text);
}
