#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "decide_play.h"

static struct hold *hold_host(struct world *world, int64_t connection, const char *host)
{
    return decider_hold(world->decider, &(struct asking){connection, query_for(host), .size = -1});
}

static void hold_request(struct world *world, int64_t connection, const char *host, const char *detail)
{
    struct asking asking = {connection, query_for(host), detail, .size = -1};
    asking.query.method = "POST";
    asking.query.path = "/v2/x";
    decider_hold(world->decider, &asking);
}

/* Such as "1 allow user, 2 deny timeout". */
static void assert_rulings(struct world *world, const char *expected)
{
    AUTO_STRINGS struct strings rulings = {0};
    int64_t connection;
    struct ruling ruling;
    while (decider_take_ruling(world->decider, &connection, &ruling))
        strings_addf(&rulings, "%d %s %s", (int)connection, verdict_name(ruling.verdict),
                     ruled_by_name(ruling.by));
    AUTO_FREE char *joined = strings_join(&rulings, ", ");
    assert_string_equal(joined, expected);
}

static size_t count_questions(const struct world *world)
{
    struct inbox inbox;
    decider_inbox(world->decider, &inbox);
    size_t count = inbox.question_count;
    RELEASE(inbox, &inbox);
    return count;
}

static enum verdict verdict_for(struct world *world, const char *host)
{
    const struct query query = query_for(host);
    return decider_decide(world->decider, &query).verdict;
}

#define ANSWER(world, ...) world_answer(world, &(struct answer){__VA_ARGS__})

static void equal_connections_share_a_question_and_its_answer(UNUSED void **state)
{
    AUTO_WORLD struct world *world = world_new();
    hold_host(world, 1, "new.example");
    hold_host(world, 2, "new.example");
    hold_host(world, 3, "other.example");
    assert_int_equal(count_questions(world), 2);
    assert_rulings(world, "");
    assert_int_equal(ANSWER(world, "1", VERDICT_ALLOW, SCOPE_ONCE), 0);
    assert_rulings(world, "1 allow user, 2 allow user");
    assert_int_equal(verdict_for(world, "new.example"), VERDICT_ASK);
}

static void a_hold_runs_out_and_a_late_answer_serves_the_next_try(UNUSED void **state)
{
    AUTO_WORLD struct world *world = world_new();
    hold_host(world, 1, "new.example");
    world->now_ms = decider_deadline(world->decider) - 1;
    decider_expire(world->decider);
    assert_rulings(world, "");
    world->now_ms++;
    decider_expire(world->decider);
    assert_rulings(world, "1 deny timeout");

    assert_int_equal(ANSWER(world, "1", VERDICT_ALLOW, SCOPE_ONCE), 0);
    hold_host(world, 2, "new.example");
    hold_host(world, 3, "new.example");
    assert_rulings(world, "2 allow user");
}

static void an_answer_is_not_spent_on_a_client_that_has_left(UNUSED void **state)
{
    AUTO_WORLD struct world *world = world_new();
    decider_cancel(world->decider, hold_host(world, 1, "new.example"));
    assert_int_equal(ANSWER(world, "1", VERDICT_ALLOW, SCOPE_ONCE), 0);
    assert_rulings(world, "");
    hold_host(world, 2, "new.example");
    assert_rulings(world, "2 allow user");
}

static void one_answer_lets_one_request_through(UNUSED void **state)
{
    AUTO_WORLD struct world *world = world_new();
    hold_request(world, 1, "api.example", NULL);
    hold_request(world, 2, "api.example", NULL);
    assert_int_equal(ANSWER(world, "1", VERDICT_ALLOW, SCOPE_ONCE), 0);
    assert_rulings(world, "1 allow user");
    assert_int_equal(ANSWER(world, "1", VERDICT_ALLOW, SCOPE_ONCE), -1);
    assert_int_equal(ANSWER(world, "2", VERDICT_DENY, SCOPE_ONCE), 0);
    assert_rulings(world, "2 deny user");
}

static void no_rule_allows_a_push_that_is_in_question(UNUSED void **state)
{
    AUTO_WORLD struct world *world = world_new();
    hold_request(world, 1, "allowed.example", "push to refs/heads/main");
    assert_int_equal(ANSWER(world, "1", VERDICT_ALLOW, SCOPE_PROJECT), -1);
    assert_rulings(world, "");
    assert_int_equal(ANSWER(world, "1", VERDICT_ALLOW, SCOPE_SESSION), 0);
    hold_request(world, 2, "allowed.example", "push to refs/heads/main");
    hold_request(world, 3, "allowed.example", "delete refs/heads/main");
    assert_rulings(world, "1 allow user, 2 allow user");
}

static void a_wildcard_answers_the_other_questions_that_it_covers(UNUSED void **state)
{
    AUTO_WORLD struct world *world = world_new();
    hold_host(world, 1, "a.cdn.example");
    hold_host(world, 2, "b.cdn.example");
    hold_host(world, 3, "other.example");
    assert_int_equal(ANSWER(world, "1", VERDICT_ALLOW, SCOPE_SESSION, REACH_WILDCARD), 0);
    assert_rulings(world, "1 allow user, 2 allow user");
}

static void a_deny_that_comes_before_the_ruling_is_taken_wins(UNUSED void **state)
{
    AUTO_WORLD struct world *world = world_new();
    hold_host(world, 1, "new.example");
    assert_int_equal(ANSWER(world, "1", VERDICT_ALLOW, SCOPE_ONCE), 0);
    strings_add(&world->saved, "new.example=deny");
    world_reload(world);
    assert_rulings(world, "1 deny rule");
}

static void an_answer_that_is_taken_back_is_asked_again(UNUSED void **state)
{
    for (enum scope scope = SCOPE_SESSION; scope <= SCOPE_ALWAYS; scope++) {
        AUTO_WORLD struct world *world = world_new();
        struct error err;
        hold_host(world, 1, "new.example");
        assert_int_equal(ANSWER(world, "1", VERDICT_ALLOW, scope), 0);
        assert_int_equal(verdict_for(world, "new.example"), VERDICT_ALLOW);
        assert_int_equal(decider_take_back(world->decider, "1", &err), 0);
        world_reload(world);
        assert_int_equal(verdict_for(world, "new.example"), VERDICT_ASK);
        assert_int_equal(count_questions(world), 1);
        assert_int_equal(decider_take_back(world->decider, "1", &err), -1);
    }
}

static void nothing_is_asked_or_allowed_while_the_log_is_full(UNUSED void **state)
{
    AUTO_WORLD struct world *world = world_new();
    struct error err;
    hold_host(world, 1, "new.example");
    world->log_is_full = true;
    hold_host(world, 2, "other.example");
    assert_int_equal(ANSWER(world, "1", VERDICT_ALLOW, SCOPE_SESSION), -1);
    assert_int_equal(decider_open(world->decider, &(struct open_event){10, "why"}, &err), -1);
    assert_rulings(world, "2 deny weir");
    world->log_is_full = false;
    assert_int_equal(ANSWER(world, "1", VERDICT_ALLOW, SCOPE_SESSION), 0);
    assert_rulings(world, "1 allow user");
}

static void an_open_network_spares_denies_and_closes_in_time(UNUSED void **state)
{
    AUTO_WORLD struct world *world = world_new();
    struct error err;
    hold_host(world, 1, "new.example");
    assert_int_equal(decider_open(world->decider, &(struct open_event){10, "why"}, &err), 0);
    assert_rulings(world, "1 allow open");
    assert_int_equal(verdict_for(world, "denied.example"), VERDICT_DENY);
    world->now_ms = decider_deadline(world->decider);
    decider_expire(world->decider);
    assert_int_equal(verdict_for(world, "new.example"), VERDICT_ASK);
}

static void a_full_inbox_refuses_and_alerts(UNUSED void **state)
{
    AUTO_WORLD struct world *world = world_new();
    for (int i = 0; i <= DECIDE_MAX_QUESTIONS; i++) {
        AUTO_FREE char *host = str_format("h%d.example", i);
        hold_host(world, i, host);
    }
    assert_rulings(world, "256 deny weir");
    struct inbox inbox;
    decider_inbox(world->decider, &inbox);
    assert_int_equal(inbox.alert_count, 1);
    RELEASE(inbox, &inbox);
}

static void a_resume_keeps_lasting_answers_and_no_others(UNUSED void **state)
{
    AUTO_WORLD struct world *world = world_new(), *resumed = world_new();
    struct error err;
    hold_host(world, 1, "kept.example");
    decider_cancel(world->decider, hold_host(world, 2, "once.example"));
    assert_int_equal(ANSWER(world, "1", VERDICT_ALLOW, SCOPE_SESSION), 0);
    assert_int_equal(ANSWER(world, "2", VERDICT_ALLOW, SCOPE_ONCE), 0);
    struct session_rules saved = {0};
    decider_own_rules(world->decider, false, &saved);
    assert_int_equal(decider_restore(resumed->decider, &saved, &err), 0);
    RELEASE(session_rules, &saved);
    hold_host(resumed, 1, "kept.example");
    hold_host(resumed, 2, "once.example");
    assert_rulings(resumed, "1 allow rule");
}

static void the_promises_hold_through_random_days(UNUSED void **state)
{
    enum { DAYS = 400, MOVES = 400 };
    size_t allowed = 0, refused = 0;
    for (unsigned day = 0; day < DAYS; day++) {
        uint8_t moves[MOVES];
        unsigned seed = day;
        for (size_t i = 0; i < MOVES; i++)
            moves[i] = (uint8_t)rand_r(&seed);
        const struct play play = decide_play((struct bytes){moves, MOVES});
        if (play.broken)
            fail_msg("seed %u: %s", day, play.broken);
        allowed += play.allowed;
        refused += play.refused;
    }
    assert_true(allowed > DAYS && refused > DAYS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_connections_share_a_question_and_its_answer),
        cmocka_unit_test(a_hold_runs_out_and_a_late_answer_serves_the_next_try),
        cmocka_unit_test(an_answer_is_not_spent_on_a_client_that_has_left),
        cmocka_unit_test(one_answer_lets_one_request_through),
        cmocka_unit_test(no_rule_allows_a_push_that_is_in_question),
        cmocka_unit_test(a_wildcard_answers_the_other_questions_that_it_covers),
        cmocka_unit_test(a_deny_that_comes_before_the_ruling_is_taken_wins),
        cmocka_unit_test(an_answer_that_is_taken_back_is_asked_again),
        cmocka_unit_test(nothing_is_asked_or_allowed_while_the_log_is_full),
        cmocka_unit_test(an_open_network_spares_denies_and_closes_in_time),
        cmocka_unit_test(a_full_inbox_refuses_and_alerts),
        cmocka_unit_test(a_resume_keeps_lasting_answers_and_no_others),
        cmocka_unit_test(the_promises_hold_through_random_days),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
