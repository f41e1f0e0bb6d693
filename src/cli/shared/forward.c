#include "forward.h"

int forward_command(const struct arguments *arguments, enum gateway_kind kind, struct error *err)
{
    struct forward forward = {.kind = kind};
    if (port_pair_parse(operand(arguments, 1), &forward.ports, err) < 0)
        return usage_error(arguments, "%s", err->message);
    AUTO_MESSAGE struct message reply = {0};
    bool remove = flag_given(arguments, "remove");
    uint16_t wanted = forward.ports.host;
    if (client_call(MESSAGE(service_forward, operand_session(arguments), forward, remove), NULL, &reply,
                    err) < 0)
        return -1;
    if (remove)
        return EXIT_DONE;
    forward = *BODY(&reply, service_forward_reply);
    if (kind == GATEWAY_HOST_PORT) {
        say("in %s, localhost:%u now reaches the host's port %u", operand(arguments, 0), forward.ports.inside,
            wanted);
        return EXIT_DONE;
    }
    if (forward.ports.host != wanted)
        say("the session's port %u is at the host's port %u, not %u", forward.ports.inside,
            forward.ports.host, wanted);
    print_toned(TONE_PLAIN, "localhost:%u\n", forward.ports.host);
    return EXIT_DONE;
}
