#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "weir/audit/receipt.h"
#include "weir/sys.h"

struct place {
    char *dir, *path, *head;
    struct audit_options options;
    struct audit_public_key key;
    struct error err;
};

static int make_place(void **state)
{
    struct place *place = *state = NEW(struct place);
    place->dir = mkdtemp(str_copy("/tmp/weir-audit-XXXXXX"));
    place->path = path_join(place->dir, AUDIT_LOG_FILE);
    place->head = path_join(place->dir, AUDIT_HEAD_FILE);
    place->options = (struct audit_options){.dir = place->dir, .key_dir = place->dir, .name = "fix"};
    return audit_key_public(place->dir, true, &place->key, &place->err);
}

static int remove_place(void **state)
{
    AUTO_FREE struct place *place = *state;
    int result = tree_remove(AT_FDCWD, place->dir, &place->err);
    free(place->dir);
    free(place->path);
    free(place->head);
    return result;
}

static struct audit *open_log(struct place *place)
{
    struct audit *log = NULL;
    assert_int_equal(audit_open(&place->options, &log, &place->err), 0);
    return log;
}

/* JSON with single quotes. */
static struct doc *parse(const char *text)
{
    AUTO_FREE char *json = str_copy(text);
    for (char *at = strchr(json, '\''); at; at = strchr(at, '\''))
        *at = '"';
    struct error err;
    struct doc *doc = doc_parse(bytes_of(json), &err);
    assert_non_null(doc);
    return doc;
}

static int append(struct place *place, struct audit *log, const char *text)
{
    AUTO_DOC struct doc *event = parse(text);
    return log ? audit_append(log, event, &place->err)
               : audit_append_once(&place->options, event, &place->err);
}

#define CONNECT "{'event':'connect','host':'a.example','port':443,'decision':'allow','by':'rule'}"

/* Six lines: the first entry, four connections and the seal. */
static void write_log(struct place *place)
{
    struct audit *log = open_log(place);
    for (int i = 0; i < 4; i++)
        assert_int_equal(append(place, log, CONNECT), 0);
    assert_int_equal(audit_close(log, &place->err), 0);
}

static char *content(struct place *place)
{
    AUTO_BUFFER struct buffer text = {0};
    assert_int_equal(file_read(AT_FDCWD, place->path, 1 << 24, &text, &place->err), 0);
    return buffer_take(&text);
}

static struct audit_report verify_fd(struct place *place, int fd, struct bytes head)
{
    struct audit_report report;
    struct audit_check check = {.fd = fd, .key = &place->key, .head_file = head};
    assert_int_equal(audit_verify(&check, &report, &place->err), 0);
    return report;
}

static struct audit_report verify(struct place *place)
{
    AUTO_BUFFER struct buffer head = {0};
    file_read(AT_FDCWD, place->head, 4096, &head, &place->err);
    AUTO_FD int fd = open(place->path, O_RDONLY | O_CLOEXEC);
    return verify_fd(place, fd, buffer_bytes(&head));
}

static struct audit_report verify_bytes(struct place *place, struct bytes text)
{
    AUTO_FD int fd = fd_in_memory("log", text, &place->err);
    return verify_fd(place, fd, (struct bytes){0});
}

#define assert_report(call, expected_state, expected_line) \
    do {                                                   \
        struct audit_report report_ = (call);              \
        assert_int_equal(report_.state, expected_state);   \
        assert_int_equal(report_.line, expected_line);     \
    } while (0)

#define assert_contains(text, part) assert_non_null(strstr(text, part))

static void a_log_is_open_and_then_sealed(void **state)
{
    struct place *place = *state;
    struct audit *log = open_log(place);
    assert_int_equal(append(place, log, CONNECT), 0);
    assert_report(verify(place), AUDIT_OPEN, 0);
    assert_int_equal(audit_close(log, &place->err), 0);
    assert_report(verify(place), AUDIT_SEALED, 0);

    assert_int_equal(append(place, NULL, "{'event':'undo'}"), 0);
    assert_report(verify(place), AUDIT_SEALED, 0);
    assert_int_equal(verify(place).entries, 5);
}

static void any_changed_byte_is_found_on_its_line(void **state)
{
    struct place *place = *state;
    assert_int_equal(append(place, NULL, CONNECT), 0);
    AUTO_FREE char *text = content(place);
    uint64_t line = 1;
    for (size_t i = 0; text[i + 1]; line += text[i++] == '\n') {
        text[i] ^= 1;
        assert_report(verify_bytes(place, bytes_of(text)), AUDIT_BROKEN, line);
        text[i] ^= 1;
    }
}

/* `order` holds a digit for each line to keep. */
static struct audit_report verify_in_order(struct place *place, const struct strings *lines,
                                           const char *order)
{
    AUTO_BUFFER struct buffer text = {0};
    for (; *order; order++)
        buffer_addf(&text, "%s\n", lines->items[*order - '1']);
    return verify_bytes(place, buffer_bytes(&text));
}

static void dropped_swapped_and_foreign_lines_are_named(void **state)
{
    struct place *place = *state;
    AUTO_STRINGS struct strings lines = {0};
    write_log(place);
    AUTO_FREE char *text = content(place);
    strings_split(&lines, text, "\n");
    assert_int_equal(unlink(place->path) + unlink(place->head), 0);
    place->options.name = "other";
    assert_int_equal(append(place, NULL, CONNECT), 0);
    AUTO_FREE char *other = content(place);
    strings_split(&lines, other, "\n");

    assert_report(verify_in_order(place, &lines, "123456"), AUDIT_SEALED, 0);
    assert_report(verify_in_order(place, &lines, "12456"), AUDIT_BROKEN, 3);
    assert_report(verify_in_order(place, &lines, "23456"), AUDIT_BROKEN, 1);
    assert_report(verify_in_order(place, &lines, "124356"), AUDIT_BROKEN, 3);
    assert_report(verify_in_order(place, &lines, "1233456"), AUDIT_BROKEN, 4);
    assert_report(verify_in_order(place, &lines, "183456"), AUDIT_BROKEN, 2);
    assert_report(verify_in_order(place, &lines, "129"), AUDIT_BROKEN, 3);
    assert_report(verify_in_order(place, &lines, "12345"), AUDIT_UNSEALED, 6);
    assert_report(verify_in_order(place, &lines, ""), AUDIT_UNSEALED, 1);
}

static void a_forger_who_mends_the_chain_is_still_found(void **state)
{
    struct place *place = *state;
    write_log(place);
    AUTO_FREE char *text = content(place);
    AUTO_STRINGS struct strings lines = {0};
    strings_split(&lines, text, "\n");
    strstr(lines.items[2], "a.example")[0] = 'b';
    for (size_t i = 3; i < lines.count; i++)
        memcpy(strstr(lines.items[i], "prev") + 7, audit_digest_of(bytes_of(lines.items[i - 1])).hex, 64);
    assert_report(verify_in_order(place, &lines, "123456"), AUDIT_BROKEN, 3);
}

static void a_log_cut_back_to_an_older_seal_is_found(void **state)
{
    struct place *place = *state;
    write_log(place);
    AUTO_FREE char *older = content(place);
    assert_int_equal(append(place, NULL, CONNECT), 0);
    assert_int_equal(truncate(place->path, (off_t)strlen(older)), 0);
    assert_report(verify(place), AUDIT_BROKEN, 7);

    write_log(place);
    assert_report(verify(place), AUDIT_UNSEALED, 7);
}

static void a_crash_stays_visible_after_the_log_goes_on(void **state)
{
    struct place *place = *state;
    write_log(place);
    AUTO_FREE char *text = content(place);
    assert_int_equal(truncate(place->path, (off_t)strlen(text) - 10) + unlink(place->head), 0);
    assert_report(verify(place), AUDIT_UNSEALED, 6);

    write_log(place);
    assert_report(verify(place), AUDIT_UNSEALED, 6);
    assert_int_equal(verify(place).entries, 11);
}

static void writers_in_several_processes_make_one_chain(void **state)
{
    enum { WRITERS = 3, EACH = 40 };
    struct place *place = *state;
    struct audit *log = open_log(place);
    for (int i = 0; i < WRITERS; i++) {
        if (fork() != 0)
            continue;
        int failures = 0;
        for (int n = 0; n < EACH; n++)
            failures += append(place, NULL, CONNECT) < 0;
        _exit(failures);
    }
    for (int n = 0; n < EACH; n++)
        assert_int_equal(append(place, log, CONNECT), 0);
    for (int status; wait(&status) > 0;)
        assert_int_equal(status, 0);
    assert_int_equal(audit_close(log, &place->err), 0);

    assert_report(verify(place), AUDIT_SEALED, 0);
    assert_int_equal(verify(place).entries, 2 + (WRITERS + 1) * EACH);
}

static void a_write_that_fails_leaves_no_half_line(void **state)
{
    struct place *place = *state;
    struct audit *log = open_log(place);
    AUTO_FREE char *before = content(place);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    assert_true(signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){strlen(before) + 20, usual.rlim_max});
    int result = append(place, log, CONNECT);
    setrlimit(RLIMIT_FSIZE, &usual);

    assert_int_equal(result, -1);
    assert_contains(place->err.message, place->path);
    assert_int_equal(append(place, log, CONNECT), 0);
    assert_int_equal(audit_close(log, &place->err), 0);
    assert_report(verify(place), AUDIT_SEALED, 0);
}

static void a_full_log_refuses_the_agent_but_not_the_user(void **state)
{
    struct place *place = *state;
    place->options.max_bytes = 4096;
    struct audit *log = open_log(place);
    int accepted = 0;
    while (accepted < 100 && append(place, log, CONNECT) == 0)
        accepted++;
    assert_in_range(accepted, 5, 20);
    assert_int_equal(place->err.code, EFBIG);
    assert_int_equal(append(place, log, "{'event':'exit','status':0}"), 0);
    assert_int_equal(audit_close(log, &place->err), 0);
    assert_report(verify(place), AUDIT_SEALED, 0);
}

static void a_removed_log_takes_no_entry(void **state)
{
    struct place *place = *state;
    struct audit *log = open_log(place);
    assert_int_equal(unlink(place->path), 0);
    assert_int_equal(append(place, log, CONNECT), -1);
    assert_int_equal(audit_close(log, &place->err), -1);
}

static void another_key_neither_verifies_nor_continues_a_log(void **state)
{
    struct place *place = *state;
    write_log(place);
    AUTO_FREE char *elsewhere = path_join(place->dir, "other");
    assert_int_equal(audit_key_public(elsewhere, true, &place->key, &place->err), 0);
    assert_report(verify(place), AUDIT_BROKEN, 1);
    place->options.key_dir = elsewhere;
    assert_int_equal(append(place, NULL, CONNECT), -1);
    assert_contains(place->err.message, "another key");
}

static void a_newer_format_is_refused(void **state)
{
    struct place *place = *state;
    struct bytes line = bytes_of("{\"seq\":1,\"event\":\"log\",\"version\":2}\n");
    assert_int_equal(file_replace(AT_FDCWD, place->path, line, 0600, DURABLE_ACROSS_KILL, &place->err), 0);
    assert_int_equal(append(place, NULL, CONNECT), -1);
    assert_contains(place->err.message, "upgrade weir");
}

static void queries_and_arguments_stay_out(void **state)
{
    static const char *const events[] = {
        "{'event':'request','path':'/v1/search?key=SECRET','seq':99,'sig':'SECRET'}",
        "{'event':'answer','rule':'why? GET a.example/v1?key=SECRET once'}",
        "{'event':'start','command':['curl','https://a.example/?SECRET']}",
        "{'event':'exec','command':['mysql','-p','secret']}",
        "{'event':'connect','command':'claude \\u203a npm install vitest \\u203a TOKEN=SECRET node x.js'}",
    };
    struct place *place = *state;
    for (size_t i = 0; i < ARRAY_LENGTH(events); i++)
        assert_int_equal(append(place, NULL, events[i]), 0);
    AUTO_FREE char *text = content(place);
    assert_null(strcasestr(text, "secret"));
    assert_contains(text, "\"/v1/search\"");
    assert_contains(text, "[\"curl\",\"...\"]");
    assert_contains(text, "npm install vitest");
    assert_contains(text, "why? GET a.example/v1 once");
    assert_report(verify(place), AUDIT_SEALED, 0);
}

static void syslog_gets_each_line_and_is_never_waited_for(void **state)
{
    struct place *place = *state;
    AUTO_FREE char *path = path_join(place->dir, "syslog");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    memcpy(address.sun_path, path, strlen(path));
    AUTO_FD int listener = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof address), 0);
    place->options.syslog = true;
    place->options.syslog_socket = path;

    struct audit *log = open_log(place);
    for (int i = 0; i < 1000; i++)
        assert_int_equal(append(place, log, CONNECT), 0);
    assert_int_equal(audit_close(log, &place->err), 0);

    AUTO_FREE char *text = content(place);
    assert_contains(text, "syslog_lost");
    char message[1024] = {0};
    assert_true(recv(listener, message, sizeof message - 1, 0) > 0);
    AUTO_FREE char *expected = str_format("<14>weir[%d]: fix %.*s", getpid(), (int)strcspn(text, "\n"), text);
    assert_string_equal(message, expected);
}

static void events_read_as_safe_sentences(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {CONNECT, "allowed a.example:443 by rule"},
        {"{'event':'close','host':'a','port':80,'sent':12,'received':1536}",
         "closed a:80, 12 B out, 1.5 KB in"},
        {"{'event':'start','command':['make','test'],'resumed':false,'mode':'trusted'}",
         "started make test (trusted)"},
        {"{'event':'exit','status':3,'more':[1,'b']}", "ended with status 3 more=1,b"},
        {"{'event':'novel','text':'a\\u001b[2J\\nb'}", "novel text=a\\x1b[2J\\nb"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        AUTO_DOC struct doc *event = parse(cases[i][0]);
        AUTO_FREE char *sentence = audit_describe(event);
        assert_string_equal(sentence, cases[i][1]);
    }
}

static void a_receipt_is_of_the_last_landing_that_stands(void **state)
{
    static const char *const events[] = {
        "{'event':'start','session':'a`|<b>','project':'/home/me/shop','mode':'sandboxed'}",
        CONNECT,
        "{'event':'close','host':'a.example','port':443,'sent':7,'received':9}",
        "{'event':'connect','host':'chosen-by-agent.example','port':443,'decision':'deny'}",
        "{'event':'land','tree':'1111','commits':['2222']}",
        "{'event':'connect','host':'later.example','port':443,'decision':'allow'}",
        "{'event':'land','tree':'3333'}",
        "{'event':'undo'}",
    };
    struct place *place = *state;
    for (size_t i = 0; i < ARRAY_LENGTH(events); i++)
        assert_int_equal(append(place, NULL, events[i]), 0);
    AUTO_FD int fd = open(place->path, O_RDWR | O_CLOEXEC);
    struct audit_check check = {.fd = fd, .key = &place->key};
    AUTO_DOC struct doc *statement = audit_receipt_statement(&check, -1, &place->err);

    AUTO_DOC struct doc *subjects = parse(
        "[{'name':'tree','digest':{'gitTree':'1111'}},{'name':'commit','digest':{'gitCommit':'2222'}}]");
    AUTO_DOC struct doc *hosts =
        parse("[{'host':'a.example','port':443,'by':['rule'],'connections':1,'sent':7,'received':9}]");
    assert_true(doc_equal(doc_get(statement, "subject"), subjects));
    assert_true(doc_equal(doc_get(doc_get(statement, "predicate"), "hosts"), hosts));
    AUTO_FREE char *markdown = audit_receipt_markdown(statement);
    assert_contains(markdown, "for `a\\x60\\x7c<b>`\n");
    assert_contains(markdown, "| Refused | 1 |");

    assert_int_equal(pwrite(fd, "9", 1, 20), 1);
    assert_null(audit_receipt_statement(&check, -1, &place->err));
}

static struct doc *receipt_of(struct place *place, bool with_tally)
{
    AUTO_FD int fd = open(place->path, O_RDONLY | O_CLOEXEC),
                dir = with_tally ? dir_open(AT_FDCWD, place->dir, &place->err) : -1;
    return audit_receipt_statement(&(struct audit_check){fd, &place->key}, dir, &place->err);
}

static void assert_tally_changes_nothing(struct place *place)
{
    AUTO_DOC struct doc *whole = receipt_of(place, false), *quick = receipt_of(place, true);
    assert_true(whole && doc_equal(whole, quick));
}

static void spoil(const char *path, off_t at)
{
    AUTO_FD int fd = open(path, O_WRONLY | O_CLOEXEC);
    assert_int_equal(pwrite(fd, "#", 1, at), 1);
}

static void a_tally_gives_the_receipt_of_the_whole_log(void **state)
{
    static const char *const events[] = {
        "{'event':'start','session':'fix','project':'/shop'}",
        "{'event':'image','image':'debian'}",
        CONNECT,
        "{'event':'traffic','host':'a.example','port':443,'sent':20,'received':3}",
        "{'event':'close','host':'a.example','port':443,'sent':7,'received':9}",
        "{'event':'package','ecosystem':'npm','name':'a','version':'1','decision':'allow'}",
        "{'event':'checkpoint','commit':'4444'}",
        "{'event':'request','decision':'deny'}",
    };
    struct place *place = *state;
    struct audit *log = open_log(place);
    for (size_t i = 1; i < 3000; i++) {
        assert_int_equal(append(place, log, events[i % ARRAY_LENGTH(events)]), 0);
        if (i % 500 == 0) {
            assert_tally_changes_nothing(place);
            append(place, log, i <= 1000 ? "{'event':'land','tree':'1111'}" : "{'event':'undo'}");
        }
    }
    audit_close(log, &place->err);
    assert_tally_changes_nothing(place);

    spoil(place->path, 20);
    AUTO_DOC struct doc *unread = receipt_of(place, true);
    assert_true(unread && !receipt_of(place, false));
    AUTO_FREE char *tally = path_join(place->dir, "audit.tally");
    AUTO_BUFFER struct buffer kept = {0};
    file_read(AT_FDCWD, tally, 1 << 20, &kept, &place->err);
    spoil(tally, strstr(kept.data, "a.example") - kept.data);
    assert_null(receipt_of(place, true));

    file_replace(AT_FDCWD, tally, buffer_bytes(&kept), 0600, DURABLE_ACROSS_KILL, &place->err);
    unlink(place->path);
    unlink(place->head);
    write_log(place);
    assert_tally_changes_nothing(place);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, make_place, remove_place)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_log_is_open_and_then_sealed),
        TEST(any_changed_byte_is_found_on_its_line),
        TEST(dropped_swapped_and_foreign_lines_are_named),
        TEST(a_forger_who_mends_the_chain_is_still_found),
        TEST(a_log_cut_back_to_an_older_seal_is_found),
        TEST(a_crash_stays_visible_after_the_log_goes_on),
        TEST(writers_in_several_processes_make_one_chain),
        TEST(a_write_that_fails_leaves_no_half_line),
        TEST(a_full_log_refuses_the_agent_but_not_the_user),
        TEST(a_removed_log_takes_no_entry),
        TEST(another_key_neither_verifies_nor_continues_a_log),
        TEST(a_newer_format_is_refused),
        TEST(queries_and_arguments_stay_out),
        TEST(syslog_gets_each_line_and_is_never_waited_for),
        cmocka_unit_test(events_read_as_safe_sentences),
        TEST(a_receipt_is_of_the_last_landing_that_stands),
        TEST(a_tally_gives_the_receipt_of_the_whole_log),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
