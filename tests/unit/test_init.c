/* Init over a plain byte stream, as it would be reached in a virtual machine. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <unistd.h>

#include "weir/channel.h"
#include "weir/channel/bridge.h"
#include "weir/proto/sandbox.h"

enum { WAIT_MS = 60 * 1000 };

static void call(int init, struct outgoing request)
{
    struct error err;
    AUTO_MESSAGE struct message reply = {0};
    if (message_call(init, for_call(request, 1), NULL, WAIT_MS, &reply, &err) < 0)
        fail_msg("%s", err.message);
}

/* Pipes carry no descriptors. */
static int start_over_pipes(struct process *init, struct process *bridge)
{
    struct error err;
    int up[2], down[2];
    assert_int_equal(pipe2(up, O_CLOEXEC) | pipe2(down, O_CLOEXEC), 0);
    AUTO_FD int its_input = down[0], our_output = down[1], our_input = up[0], its_output = up[1];
    AUTO_FREE char *program = helper_path("init");
    const struct fd_move streams[] = {{its_input, STDIN_FILENO}, {its_output, STDOUT_FILENO}};
    const struct spawn spawn = {
        .program = program, .argv = (char *[]){"init", "--stream", NULL}, .fds = streams, .fd_count = 2};
    if (process_spawn(&spawn, init, &err) < 0)
        fail_msg("%s", err.message);
    return bridge_start(our_input, our_output, bridge, &err);
}

static void a_command_gets_its_streams_and_reports_its_status(UNUSED void **state)
{
    struct error err;
    struct process process, bridge;
    AUTO_FD int init = start_over_pipes(&process, &bridge);
    AUTO_STRINGS struct strings variables = {0}, argv = {0};
    STRINGS_ADD(&variables, "PATH=/usr/bin:/bin");
    STRINGS_ADD(&argv, "sh", "-c", "tr a-z A-Z; exit 7");
    call(init, MESSAGE(init_order_setup, variables));

    int input[2], output[2];
    assert_int_equal(pipe2(input, O_CLOEXEC) | pipe2(output, O_CLOEXEC), 0);
    call(init, with_fds(MESSAGE(init_order_spawn, 1, "/", argv, SPAWN_GIVEN),
                        (int[]){input[0], output[1], output[1]}, 3));
    assert_int_equal(write(input[1], "hello", 5), 5);
    close(input[0]);
    close(input[1]);
    close(output[1]);

    char heard[8] = "";
    AUTO_MESSAGE struct message ended = {0};
    assert_int_equal(read(output[0], heard, sizeof heard), 5);
    assert_string_equal(heard, "HELLO");
    assert_int_equal(message_receive(init, &init_reports, WAIT_MS, &ended, &err), 0);
    assert_int_equal(BODY(&ended, init_report_ended)->status, 7);
    close(output[0]);
    fd_close(&init);
    assert_int_equal(process_finish(&process, WAIT_MS), 0);
    process_finish(&bridge, WAIT_MS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_command_gets_its_streams_and_reports_its_status)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
