#include "call.h"

void call_say(const struct service_call *call, struct outgoing report)
{
    /* It only lends its parts, so it is not released. */
    const struct message message = {report.kind->type, report.kind, (void *)report.body,
                                    .payload = {(char *)report.payload.data, report.payload.length}};
    if (call && call->interim)
        call->interim->hear(call->interim->owner, &message);
}

void call_notice(const struct service_call *call, const char *text)
{
    call_say(call, MESSAGE(service_says_notice, text));
}

void call_attach(struct service_call *call, int fd)
{
    call->reply.fds[call->reply.fd_count++] = fd;
}
