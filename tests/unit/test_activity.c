#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

#include "../../src/term/activity.h"

static enum activity at(struct tracker *tracker, int64_t now)
{
    tracker_update(tracker, now);
    return tracker->turn.activity;
}

static void the_most_urgent_record_counts_until_it_is_cleared(UNUSED void **state)
{
    AUTO(tracker_release) struct tracker tracker = {0};
    tracker_hear_report(&tracker, "state=working");
    tracker_hear_report(&tracker, "msg=cm0gLXJm:id=tool/shell:kind=permission:state=blocked");
    tracker_hear_report(&tracker, "state=asleep");
    for (int i = 0; i < 2 * ACTIVITY_MAX_RECORDS; i++) {
        AUTO_FREE char *flood = str_format("state=idle:id=%d", i);
        tracker_hear_report(&tracker, flood);
    }
    assert_int_equal(at(&tracker, 1000), ACTIVITY_BLOCKED);
    assert_int_equal(tracker.turn.need, NEED_PERMISSION);
    assert_string_equal(tracker.turn.message, "rm -rf");
    tracker_hear_report(&tracker, "state=clear:id=to");
    assert_int_equal(at(&tracker, 1001), ACTIVITY_BLOCKED);
    tracker_hear_report(&tracker, "state=clear:id=tool");
    assert_int_equal(at(&tracker, 1002), ACTIVITY_WORKING);
}

static void done_lasts_until_the_next_turn(UNUSED void **state)
{
    AUTO(tracker_release) struct tracker tracker = {0};
    tracker_start(&tracker, &(struct term_program){.has_task = true}, 1000);
    tracker_hear_report(&tracker, "state=idle");
    assert_int_equal(at(&tracker, 2000), ACTIVITY_STARTING);
    tracker_hear_report(&tracker, "state=error:msg=bm8=");
    assert_int_equal(at(&tracker, 3000), ACTIVITY_DONE);
    tracker_hear_report(&tracker, "state=idle");
    assert_int_equal(at(&tracker, 4000), ACTIVITY_DONE);
    assert_true(tracker.turn.failed);
    assert_string_equal(tracker.turn.message, "no");
    tracker_hear_sent(&tracker, 5000);
    assert_int_equal(at(&tracker, 14000), ACTIVITY_WORKING);
    assert_int_equal(at(&tracker, 15000), ACTIVITY_DONE);
}

static void a_known_agent_that_never_begins_its_task_is_blocked(UNUSED void **state)
{
    AUTO(tracker_release) struct tracker tracker = {0};
    tracker_start(&tracker, &(struct term_program){.has_task = true}, 1000);
    tracker_hear_report(&tracker, "state=idle");
    assert_int_equal(tracker_update(&tracker, 2000), 31000);
    assert_int_equal(at(&tracker, 31000), ACTIVITY_BLOCKED);
    tracker_hear_report(&tracker, "state=working");
    assert_int_equal(at(&tracker, 32000), ACTIVITY_WORKING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_most_urgent_record_counts_until_it_is_cleared),
        cmocka_unit_test(done_lasts_until_the_next_turn),
        cmocka_unit_test(a_known_agent_that_never_begins_its_task_is_blocked),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
