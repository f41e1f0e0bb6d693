/* Which sessions a command line means. */
#include "command.h"

struct about operand_session(const struct arguments *arguments)
{
    return (struct about){.session = operand(arguments, 0)};
}

int find_session(const char *name, struct session_status *out, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    if (client_call(MESSAGE(service_find, .session = name), NULL, &reply, err) < 0)
        return -1;
    *out = TAKE_BODY(&reply, service_find_reply);
    return 0;
}

int list_sessions(struct list_request request, struct session_list *out, struct error *err)
{
    AUTO_MESSAGE struct message reply = {0};
    if (client_call(MESSAGE_OF(service_list, &request), NULL, &reply, err) < 0)
        return -1;
    *out = TAKE_BODY(&reply, service_list_reply);
    return 0;
}

void session_status_release(struct session_status *session)
{
    RELEASE(session_status, session);
}

void session_list_release(struct session_list *list)
{
    RELEASE(session_list, list);
}
