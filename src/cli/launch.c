#include "launch.h"

#include "relay.h"

enum { STATUS_LINE_ROWS = 1 };

static int start_with_console(const struct start *start, struct record *record, struct error *err)
{
    struct console console;
    console_open(&console);
    int socket = client_start(start, &console.listener, record, err);
    console_clear(&console);
    return socket;
}

static int launch_on_pipes(struct start start, struct error *err)
{
    AUTO_RELAY struct relay relay;
    if (relay_open(&relay, err) < 0 || relay_join_streams(&relay, err) < 0)
        return -1;
    start.streams = relay.streams;
    start.interrupt = &relay.signals;
    AUTO_RECORD struct record record = {0};
    AUTO_FD int socket = start_with_console(&start, &record, err);
    return socket < 0 ? relay_failure_status(err) : relay_run(&relay, socket, err);
}

int launch(struct start start, bool detach, struct error *err)
{
    bool on_terminal = relay_terminal_size(&start.rows, &start.columns);
    if (!on_terminal && !detach)
        return launch_on_pipes(start, err);
    if (start.rows > STATUS_LINE_ROWS)
        start.rows -= STATUS_LINE_ROWS;

    AUTO_RECORD struct record record = {0};
    AUTO_FD int socket = start_with_console(&start, &record, err);
    if (socket < 0)
        return relay_failure_status(err);
    if (!detach)
        return dashboard_exec(record.id, err);
    print_toned(TONE_PLAIN, "%s\n", record.name);
    return EXIT_DONE;
}
