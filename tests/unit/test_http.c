#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "weir/parse/git_push.h"
#include "weir/parse/http.h"
#include "weir/parse/mask.h"

#define OLD "1111111111111111111111111111111111111111"

static enum parse parse_request(const char *text, struct http_head *head)
{
    struct error err;
    return http_request_parse(bytes_of(text), head, &err);
}

static void a_head_is_written_anew(UNUSED void **state)
{
    const char *sent =
        "\r\nQUERY /a?b=c HTTP/1.1\nHost:x.example \r\nEmpty:\r\nContent-Length: 4\r\n\r\nbody";
    AUTO_HEAD struct http_head head = {0};
    struct error err;
    for (size_t length = 0; length < strlen(sent) - 4; length++)
        assert_int_equal(http_request_parse((struct bytes){(const uint8_t *)sent, length}, &head, &err),
                         PARSE_MORE);
    assert_int_equal(parse_request(sent, &head), PARSE_DONE);
    assert_int_equal(head.wire_length, strlen(sent) - 4);
    assert_int_equal(head.body_length, 4);

    AUTO_BUFFER struct buffer written = {0};
    http_head_write(&head, &written);
    assert_string_equal(written.data,
                        "QUERY /a?b=c HTTP/1.1\r\nHost: x.example\r\nEmpty: \r\nContent-Length: 4\r\n\r\n");
}

static void ambiguous_requests_are_bad(UNUSED void **state)
{
    static const char *const headers[] = {
        "Content-Length: 1\r\nContent-Length: 1",
        "Content-Length: 1\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding: chunked\r\nContent-Length: 1",
        "Transfer-Encoding: gzip, chunked",
        "Transfer-Encoding: xchunked",
        "Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked",
        "Transfer-Encoding : chunked",
        "Content-Length: +1",
        "Content-Length: 1, 1",
        "Content-Length: 99999999999999999999",
        "Content-Length:",
        "A: b\r\n c",
        "A: b\rC: d",
        "Host: a\r\nHost: a",
        "No colon",
        "Content-Length: 1\r\nConnection: close\r\nConnection: a,content-length",
        "Host: a\r\nConnection: Host",
        "Content-Length: 1\r\nTransfer_Encoding: chunked",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(headers); i++) {
        AUTO_FREE char *text = str_format("POST / HTTP/1.1\r\n%s\r\n\r\n", headers[i]);
        AUTO_HEAD struct http_head head = {0};
        if (parse_request(text, &head) != PARSE_BAD)
            fail_msg("accepted: %s", headers[i]);
    }

    static const char *const whole[] = {
        "CONNECT b.example:443 HTTP/1.1\r\n\r\n",
        "GET /\r\n\r\n",
        "GET *@b.example/ HTTP/1.1\r\n\r\n",
        "GET /a\tb HTTP/1.1\r\n\r\n",
        "GET / HTTP/2.0\r\n\r\n",
        "POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(whole); i++) {
        AUTO_HEAD struct http_head head = {0};
        if (parse_request(whole[i], &head) != PARSE_BAD)
            fail_msg("accepted: %s", whole[i]);
    }
}

static void a_head_has_a_limit(UNUSED void **state)
{
    AUTO_FREE char *fits = str_format("GET / HTTP/1.1\r\nA: %0*d\r\n\r\n", HTTP_HEAD_MAX_BYTES - 23, 0);
    AUTO_FREE char *too_long = str_format("GET / HTTP/1.1\r\nA: %0*d\r\n\r\n", HTTP_HEAD_MAX_BYTES - 22, 0);
    AUTO_HEAD struct http_head head = {0};
    assert_int_equal(parse_request(too_long, &head), PARSE_BAD);
    assert_int_equal(parse_request(fits, &head), PARSE_DONE);
}

static void a_request_names_one_host(UNUSED void **state)
{
    static const struct {
        const char *target, *header, *host;
        bool same;
    } cases[] = {
        {"/", "X.Example.:8080", "x.example", true},
        {"/", "[2001:DB8::1]:80", "2001:db8::1", true},
        {"/", "[2001:db8::1]", "2001:db8::1", true},
        {"/?u=http://y.example/", "x.example", "x.example", true},
        {"http://x.example/a", "x.example", "x.example", true},
        {"http://y.example/a", "x.example", "x.example", false},
        {"http://x.example@y.example/", "x.example", "x.example", false},
        {"/", "x.example:80@y.example", "x.example", false},
        {"/", "x.example, y.example", "x.example", false},
        {"/", "", "x.example", false},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        AUTO_FREE char *text =
            str_format("GET %s HTTP/1.1\r\nHost: %s\r\n\r\n", cases[i].target, cases[i].header);
        AUTO_HEAD struct http_head head = {0};
        struct host host;
        assert_true(host_from_wire(cases[i].host, strlen(cases[i].host), &host));
        assert_int_equal(parse_request(text, &head), PARSE_DONE);
        if (http_request_is_for(&head, &host) != cases[i].same)
            fail_msg("misjudged: %s", text);
    }
}

static void a_pinned_host_names_the_port_that_was_dialled(UNUSED void **state)
{
    static const struct {
        const char *sent, *pinned;
        uint16_t port;
    } cases[] = {
        {NULL, "x.example", 443},
        {"x.example:8443", "x.example", 443},
        {"x.example:443", "x.example:443", 443},
        {"x.example", "x.example:8443", 8443},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        AUTO_HEAD struct http_head head = {0};
        http_header_set(&head, "Host", cases[i].sent);
        http_request_pin_host(&head, &(struct target){{"x.example"}, cases[i].port}, 443);
        assert_string_equal(http_header(&head, "Host"), cases[i].pinned);
    }
}

static void some_responses_have_no_body(UNUSED void **state)
{
    static const struct {
        const char *method, *head;
        enum http_framing framing;
        uint64_t length;
    } cases[] = {
        {"GET", "200 OK\r\nContent-Length: 5", HTTP_FRAMED_BY_LENGTH, 5},
        {"HEAD", "200 OK\r\nContent-Length: 5", HTTP_FRAMED_BY_LENGTH, 0},
        {"GET", "304 Not Modified\r\nContent-Length: 5", HTTP_FRAMED_BY_LENGTH, 0},
        {"GET", "204", HTTP_FRAMED_BY_LENGTH, 0},
        {"GET", "101 Go\r\nConnection: upgrade\r\nUpgrade: websocket", HTTP_FRAMED_BY_LENGTH, 0},
        {"GET", "200 OK\r\nTransfer-Encoding: Chunked", HTTP_FRAMED_IN_CHUNKS, 0},
        {"GET", "200 ", HTTP_FRAMED_BY_CLOSE, 0},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        AUTO_FREE char *text = str_format("HTTP/1.1 %s\r\n\r\n", cases[i].head);
        AUTO_HEAD struct http_head head = {0};
        struct error err;
        assert_int_equal(http_response_parse(bytes_of(text), cases[i].method, &head, &err), PARSE_DONE);
        assert_int_equal(head.framing, cases[i].framing);
        assert_int_equal(head.body_length, cases[i].length);
    }
}

/* Feeds `text` in pieces of `size`. */
static enum parse read_chunks(const char *text, size_t size, struct buffer *out)
{
    struct http_body body = http_body_start(&(struct http_head){.framing = HTTP_FRAMED_IN_CHUNKS});
    enum parse parse = PARSE_MORE;
    for (struct bytes rest = bytes_of(text); rest.length > 0 && parse == PARSE_MORE;
         rest = bytes_from(rest, size)) {
        struct bytes input = {rest.data, rest.length < size ? rest.length : size}, content;
        while (input.length > 0 && parse == PARSE_MORE) {
            parse = http_body_next(&body, &input, &content);
            buffer_add(out, content.data, content.length);
        }
    }
    return parse;
}

static void chunks_are_read_however_they_are_cut(UNUSED void **state)
{
    const char *text = "3;a=b\r\none\r\n00A\r\n\r\n0\r\n\r\nten\r\n0\r\nSum: 1\r\n\r\nnext";
    for (size_t size = 1; size <= strlen(text); size++) {
        AUTO_BUFFER struct buffer content = {0};
        assert_int_equal(read_chunks(text, size, &content), PARSE_DONE);
        assert_string_equal(content.data, "one\r\n0\r\n\r\nten");
    }

    static const char *const bad[] = {"\r\n",   "1\nx\r\n", "1\r\nxy\r\n",          "1;a\rb\r\n",
                                      "-1\r\n", "0x1\r\n",  "10000000000000000\r\n"};
    for (size_t i = 0; i < ARRAY_LENGTH(bad); i++) {
        AUTO_BUFFER struct buffer content = {0};
        assert_int_equal(read_chunks(bad[i], 1, &content), PARSE_BAD);
    }
}

static void a_secret_is_masked_however_it_is_cut(UNUSED void **state)
{
    const char *text = "sesesecret-one, secret-two and secret-o";
    for (size_t size = 1; size <= strlen(text); size++) {
        AUTO(mask_release) struct mask mask = {0};
        mask_add(&mask, "secret-one");
        mask_add(&mask, "secret-two");
        AUTO_BUFFER struct buffer out = {0};
        for (struct bytes rest = bytes_of(text); rest.length > 0; rest = bytes_from(rest, size)) {
            bool last = rest.length <= size;
            struct bytes given = mask_feed(&mask, (struct bytes){rest.data, last ? rest.length : size}, last);
            buffer_add(&out, given.data, given.length);
        }
        assert_string_equal(out.data, "sese**********, ********** and secret-o");
    }
}

static void masking_holds_back_only_what_may_be_a_secret(UNUSED void **state)
{
    AUTO(mask_release) struct mask mask = {0};
    mask_add(&mask, "secret-one");
    assert_true(bytes_equal(mask_feed(&mask, bytes_of("data: sec\n\n"), false), bytes_of("data: sec\n\n")));
    assert_true(bytes_equal(mask_feed(&mask, bytes_of("data: sec"), false), bytes_of("data: ")));
}

/* A '|' stands for the NUL before capabilities. */
static void add_line(struct buffer *body, const char *line)
{
    buffer_addf(body, "%04zx", strlen(line) + 4);
    for (; *line; line++)
        buffer_add_char(body, *line == '|' ? '\0' : *line);
}

static void a_push_names_its_refs(UNUSED void **state)
{
    AUTO_BUFFER struct buffer body = {0};
    add_line(&body, "shallow " OLD "\n");
    add_line(&body, OLD " " OLD " refs/heads/weir/s| report-status");
    add_line(&body, OLD " " OLD " refs/heads/main| push-options\n");
    buffer_add_text(&body, "0000");

    AUTO(git_push_release) struct git_push push = {0};
    struct error err;
    for (size_t length = 0; length < body.length; length++)
        assert_int_equal(git_push_parse((struct bytes){(uint8_t *)body.data, length}, &push, &err),
                         PARSE_MORE);
    assert_int_equal(git_push_parse(buffer_bytes(&body), &push, &err), PARSE_DONE);
    AUTO_FREE char *refs = strings_join(&push.refs, " ");
    assert_string_equal(refs, "refs/heads/weir/s refs/heads/main");
    assert_true(push.has_options);
}

static void a_push_that_cannot_be_judged_is_bad(UNUSED void **state)
{
    static const char *const lines[] = {"push-cert| atomic", OLD " refs/heads/a",
                                        OLD " " OLD " refs/heads/a b", OLD " " OLD " a\n" OLD " " OLD " b",
                                        ""};
    for (size_t i = 0; i < ARRAY_LENGTH(lines); i++) {
        AUTO_BUFFER struct buffer body = {0};
        add_line(&body, lines[i]);
        AUTO(git_push_release) struct git_push push = {0};
        struct error err;
        assert_int_equal(git_push_parse(buffer_bytes(&body), &push, &err), PARSE_BAD);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_head_is_written_anew),
        cmocka_unit_test(ambiguous_requests_are_bad),
        cmocka_unit_test(a_head_has_a_limit),
        cmocka_unit_test(a_request_names_one_host),
        cmocka_unit_test(a_pinned_host_names_the_port_that_was_dialled),
        cmocka_unit_test(some_responses_have_no_body),
        cmocka_unit_test(chunks_are_read_however_they_are_cut),
        cmocka_unit_test(a_secret_is_masked_however_it_is_cut),
        cmocka_unit_test(masking_holds_back_only_what_may_be_a_secret),
        cmocka_unit_test(a_push_names_its_refs),
        cmocka_unit_test(a_push_that_cannot_be_judged_is_bad),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
