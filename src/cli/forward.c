#include "forward.h"

#include "weir/client/network.h"

int forward_command(const struct arguments *arguments, enum gateway_kind kind, struct error *err)
{
    struct forward forward = {.kind = kind};
    if (port_pair_parse(operand(arguments, 1), &forward.ports, err) < 0)
        return usage_error(arguments, "%s", err->message);
    AUTO_RECORD struct record record = {0};
    if (session_operand(arguments, &record, err) < 0)
        return -1;
    if (flag_given(arguments, "remove"))
        return client_unforward(&record, &forward, err);

    uint16_t wanted = forward.ports.host;
    if (client_forward(&record, &forward, err) < 0)
        return -1;
    if (kind == GATEWAY_HOST_PORT) {
        say("in %s, localhost:%u now reaches the host's port %u", record.name, forward.ports.inside, wanted);
        return EXIT_DONE;
    }
    if (forward.ports.host != wanted)
        say("the session's port %u is at the host's port %u, not %u", forward.ports.inside,
            forward.ports.host, wanted);
    print_toned(TONE_PLAIN, "localhost:%u\n", forward.ports.host);
    return EXIT_DONE;
}
