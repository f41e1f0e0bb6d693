#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <errno.h>
#include <event2/event.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "weir/channel.h"
#include "weir/sys.h"

struct count {
    uint64_t n;
};
SHAPE(count, REQUIRED(n))

#define REPLY_TYPE "done"
#define TEST_MESSAGES(TELL, CALL) \
    TELL(tell_count, "count", count, "") CALL(ask_count, "ask", count, count, "")
DECLARE_PROTOCOL(test_messages, TEST_MESSAGES)
DEFINE_PROTOCOL(test_messages, TEST_MESSAGES, "")

struct pair {
    struct event_base *loop;
    int near, far;
    struct channel *receiver;
    size_t received, payload_bytes;
    bool closed, broken;
};

static void on_message(void *owner, struct message *message)
{
    struct pair *pair = owner;
    assert_int_equal(BODY(message, tell_count)->n, pair->received);
    assert_int_equal(message->fd_count, pair->received++ % 3);
    pair->payload_bytes += message->payload.length;
}

static void on_closed(void *owner, const struct error *why)
{
    struct pair *pair = owner;
    pair->closed = true;
    pair->broken = why != NULL;
    channel_close(TAKE(pair->receiver));
}

static const struct channel_handlers handlers = {on_message, on_closed, .protocol = &test_messages};

static int open_pair(void **state)
{
    struct error err;
    int fds[2];
    struct pair *pair = *state = NEW(struct pair);
    assert_int_equal(socket_pair(fds, &err), 0);
    *pair = (struct pair){event_base_new(), fds[0], fds[1]};
    return 0;
}

static int close_pair(void **state)
{
    AUTO_FREE struct pair *pair = *state;
    channel_close(pair->receiver);
    fd_close(&pair->near);
    fd_close(&pair->far);
    event_base_free(pair->loop);
    return 0;
}

static void a_backlog_arrives_in_order_with_its_descriptors(void **state)
{
    enum { COUNT = 50, SIZE = 100000 };
    struct pair *pair = *state;
    pair->receiver = channel_open(pair->loop, fd_take(&pair->far), &handlers, pair);
    struct channel *sender = channel_open(pair->loop, fd_take(&pair->near), &handlers, pair);
    AUTO_FREE uint8_t *payload = mem_zeroed(SIZE, 1);
    for (size_t n = 0; n < COUNT; n++) {
        struct outgoing count = with_payload(MESSAGE(tell_count, n), (struct bytes){payload, SIZE});
        channel_send(sender, with_fds(count, (int[]){1, 2}, n % 3));
    }
    assert_true(channel_backlog(sender) > 0);
    while (channel_backlog(sender))
        event_base_loop(pair->loop, EVLOOP_ONCE);
    channel_close(sender);
    event_base_dispatch(pair->loop);
    assert_int_equal(pair->payload_bytes, COUNT * SIZE);
    assert_true(pair->closed && !pair->broken);
}

static void a_message_may_come_a_byte_at_a_time(void **state)
{
    struct pair *pair = *state;
    struct error err;
    pair->receiver = channel_open(pair->loop, fd_take(&pair->far), &handlers, pair);
    AUTO_DOC struct doc *body = doc_parse(bytes_of("{\"type\":\"count\",\"n\":0}"), &err);
    AUTO_BUFFER struct buffer frame = {0};
    assert_int_equal(frame_write(body, 0, 0, &frame, &err), 0);
    for (size_t i = 0; i < frame.length; i++) {
        assert_int_equal(pair->received, 0);
        assert_int_equal(write(pair->near, frame.data + i, 1), 1);
        event_base_loop(pair->loop, EVLOOP_ONCE);
    }
    assert_int_equal(pair->received, 1);
}

static void leave_open(void *owner, const struct error *why UNUSED)
{
    ((struct pair *)owner)->closed = true;
}

static void a_peer_that_has_stopped_writing_hears_a_last_word(void **state)
{
    static const struct channel_handlers lingering = {on_message, leave_open};
    struct pair *pair = *state;
    pair->receiver = channel_open(pair->loop, fd_take(&pair->far), &lingering, pair);
    assert_int_equal(shutdown(pair->near, SHUT_WR), 0);
    event_base_dispatch(pair->loop);
    assert_true(pair->closed);

    struct error err;

    AUTO_MESSAGE struct message heard = {0};
    channel_send(pair->receiver, MESSAGE(tell_count, 7));
    assert_int_equal(message_receive(pair->near, &test_messages, 0, &heard, &err), 0);
    assert_int_equal(BODY(&heard, tell_count)->n, 7);
}

static void replies_find_their_calls_in_any_order(void **state)
{
    struct pair *pair = *state;
    struct error err;
    AUTO_AWAITED struct awaited first = {0}, second = {0};
    AUTO_MESSAGE struct message asked_first = {0}, asked_second = {0};
    pair->receiver = channel_open(pair->loop, fd_take(&pair->far), &handlers, pair);
    struct call *call = channel_call(pair->receiver, MESSAGE(ask_count, 1), -1, awaited_done, &first);
    channel_call(pair->receiver, MESSAGE(ask_count, 2), -1, awaited_done, &second);
    assert_int_equal(message_receive(pair->near, &test_messages, 0, &asked_first, &err), 0);
    assert_int_equal(message_receive(pair->near, &test_messages, 0, &asked_second, &err), 0);
    message_answer(pair->near, &asked_second, -1, MESSAGE(ask_count_reply),
                   &(struct error){ENOENT, "no two"});
    message_answer(pair->near, &asked_first, 0, MESSAGE(ask_count_reply, 10), NULL);

    assert_int_equal(call_await(pair->loop, call, &first, NULL, &err), 0);
    assert_int_equal(BODY(&first.reply, ask_count_reply)->n, 10);
    assert_int_equal(second.failure.code, ENOENT);
    assert_string_equal(second.failure.message, "no two");
}

static void a_call_ends_at_its_deadline_or_with_its_peer(void **state)
{
    struct pair *pair = *state;
    struct error err;
    AUTO_AWAITED struct awaited late = {0}, orphaned = {0};
    pair->receiver = channel_open(pair->loop, fd_take(&pair->far), &handlers, pair);
    struct call *patient = channel_call(pair->receiver, MESSAGE(ask_count), -1, awaited_done, &orphaned);
    struct call *hasty = channel_call(pair->receiver, MESSAGE(ask_count), 1, awaited_done, &late);
    assert_int_equal(call_await(pair->loop, hasty, &late, NULL, &err), -1);
    assert_int_equal(err.code, ETIMEDOUT);
    assert_false(orphaned.done);

    fd_close(&pair->near);
    assert_int_equal(call_await(pair->loop, patient, &orphaned, NULL, &err), -1);
    assert_int_equal(err.code, EPIPE);
}

static int refusal_of(const struct pair *pair, const char *header, struct error *err)
{
    assert_int_equal(write(pair->near, header, FRAME_HEADER_BYTES), FRAME_HEADER_BYTES);
    AUTO_MESSAGE struct message message = {0};
    assert_int_equal(message_receive(pair->far, &test_messages, 0, &message, err), -1);
    return err->code;
}

static void a_huge_or_foreign_frame_is_refused_from_its_header(void **state)
{
    struct error err;
    assert_int_equal(refusal_of(*state, "W\1\0\0\x7f\0\0\0\0\0\0\0", &err), EMSGSIZE);
    assert_int_equal(refusal_of(*state, "W\2\0\0\0\0\0\0\0\0\0\0", &err), EPROTONOSUPPORT);
    assert_non_null(strstr(err.message, "weir resume"));
}

static void any_bytes_survive_as_a_string_or_a_key(void **state UNUSED)
{
    static const char *const texts[] = {"plain",    "\xff\xc3", "\xf4\x8f\xbe\x80",
                                        "\x7f\033", "\\uDBFF",  "\xc3\xa9\x80"};
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++) {
        struct error err;
        AUTO_DOC struct doc *doc = doc_object();
        doc_set_string(doc, texts[i], texts[i]);
        AUTO_BUFFER struct buffer text = {0};
        doc_write(doc, DOC_ONE_LINE, &text);
        for (size_t at = 0; at < text.length; at++)
            assert_in_range(text.data[at], ' ', '~');
        AUTO_DOC struct doc *back = doc_parse(buffer_bytes(&text), &err);
        assert_string_equal(doc_string(back, texts[i], "lost"), texts[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_backlog_arrives_in_order_with_its_descriptors, open_pair,
                                        close_pair),
        cmocka_unit_test_setup_teardown(a_message_may_come_a_byte_at_a_time, open_pair, close_pair),
        cmocka_unit_test_setup_teardown(a_huge_or_foreign_frame_is_refused_from_its_header, open_pair,
                                        close_pair),
        cmocka_unit_test_setup_teardown(a_peer_that_has_stopped_writing_hears_a_last_word, open_pair,
                                        close_pair),
        cmocka_unit_test_setup_teardown(replies_find_their_calls_in_any_order, open_pair, close_pair),
        cmocka_unit_test_setup_teardown(a_call_ends_at_its_deadline_or_with_its_peer, open_pair, close_pair),
        cmocka_unit_test(any_bytes_survive_as_a_string_or_a_key),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
