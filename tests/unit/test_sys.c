#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "weir/sys.h"

static int enter_scratch(void **state)
{
    char *path = str_copy("/tmp/weir-test-XXXXXX");
    *state = path;
    return mkdtemp(path) ? chdir(path) : -1;
}

static int remove_scratch(void **state)
{
    struct error err;
    AUTO_FREE char *path = *state;
    return tree_remove(AT_FDCWD, path, &err);
}

static void put(const char *path, const char *text)
{
    struct error err;
    AUTO_FREE char *parent = path_parent(path);
    assert_int_equal(dir_make(AT_FDCWD, parent, 0700, &err), 0);
    assert_int_equal(file_replace(AT_FDCWD, path, bytes_of(text), 0600, DURABLE_ACROSS_KILL, &err), 0);
}

static int read_failure(const char *path, size_t limit)
{
    struct error err;
    AUTO_BUFFER struct buffer text = {0};
    return file_read(AT_FDCWD, path, limit, &text, &err) < 0 ? err.code : 0;
}

static void reading_refuses_what_is_large_or_no_file(void **state UNUSED)
{
    put("five", "12345");
    assert_int_equal(mkfifo("fifo", 0600), 0);
    assert_int_equal(read_failure("five", 5), 0);
    assert_int_equal(read_failure("five", 4), EFBIG);
    assert_int_equal(read_failure("fifo", 5), EINVAL);
    assert_int_equal(read_failure("/dev/zero", 5), EINVAL);
    assert_int_equal(read_failure("absent", 5), ENOENT);
}

static void sniff_beneath_follows_no_link(void **state UNUSED)
{
    struct error err;
    put("top/real/file", "x");
    assert_int_equal(symlink("real", "top/link"), 0);
    AUTO_FD int top = dir_open(AT_FDCWD, "top", &err);
    AUTO_FD int file = file_open_beneath(top, "real/file", O_RDONLY, 0);
    assert_true(file >= 0);
    assert_int_equal(file_open_beneath(top, "link/file", O_RDONLY, 0), -1);
    assert_int_equal(file_open_beneath(top, "../top/real/file", O_RDONLY, 0), -1);
}

static void removal_takes_any_depth_and_follows_no_link(void **state UNUSED)
{
    struct error err;
    put("kept/file", "x");
    put("doomed/locked/file", "x");
    assert_int_equal(symlink("../kept", "doomed/link"), 0);
    assert_int_equal(chmod("doomed/locked", 0), 0);
    AUTO_FD int dir = dir_open(AT_FDCWD, "doomed", &err);
    for (int depth = 0; depth < 3000; depth++) {
        assert_int_equal(mkdirat(dir, "deep", 0700), 0);
        AUTO_FD int parent = dir;
        dir = dir_open(parent, "deep", &err);
    }
    assert_int_equal(tree_remove(AT_FDCWD, "doomed", &err), 0);
    assert_false(path_exists(AT_FDCWD, "doomed"));
    assert_true(path_exists(AT_FDCWD, "kept/file"));
}

static void a_lock_lasts_until_it_is_closed(void **state UNUSED)
{
    struct error err;
    int lock = file_lock(AT_FDCWD, "lock", false, &err);
    assert_true(file_is_locked(AT_FDCWD, "lock"));
    assert_int_equal(file_lock(AT_FDCWD, "lock", false, &err), -1);
    assert_int_equal(err.code, EAGAIN);
    fd_close(&lock);
    assert_false(file_is_locked(AT_FDCWD, "lock"));
}

static void below_needs_a_whole_name(void **state UNUSED)
{
    assert_string_equal(path_below("/a/b/c", "/a"), "b/c");
    assert_string_equal(path_below("/a", "/a"), "");
    assert_string_equal(path_below("/a", "/"), "a");
    assert_null(path_below("/ab", "/a"));
}

static int run_script(const char *script, size_t limit, int timeout_ms, struct process_output *output)
{
    struct error err;
    const struct spawn spawn = {.argv = (char *[]){"sh", "-c", (char *)script, NULL}};
    return process_run(&spawn, bytes_of("input"), limit, timeout_ms, output, &err) < 0 ? err.code : 0;
}

static void a_program_gets_only_its_streams_and_is_bounded(void **state UNUSED)
{
    AUTO_FD int inheritable = fcntl(STDERR_FILENO, F_DUPFD, 9);
    AUTO_OUTPUT struct process_output output = {0};
    assert_int_equal(run_script("cat; test -e /proc/self/fd/9 || echo no >&2; exit 3", 99, -1, &output), 0);
    assert_string_equal(buffer_text(&output.out), "input");
    assert_string_equal(buffer_text(&output.errors), "no\n");
    assert_int_equal(output.status, 3);
    assert_int_equal(run_script("exec sleep 60", 99, 10, &output), ETIMEDOUT);
    assert_int_equal(run_script("exec yes", 99, -1, &output), EFBIG);
}

enum power {
    READS_INSIDE = 1,
    READS_OUTSIDE = 2,
    WRITES = 4,
    DIALS = 8,
    SIGNALS = 16,
    MAKES_UNIX_SOCKETS = 32
};

static int powers_under(const struct confinement *confinement)
{
    pid_t parent = getpid();
    struct process child = {fork(), -1};
    if (child.pid != 0)
        return process_finish(&child, -1);
    struct error err;
    if (confinement && confine_self(confinement, &err) < 0)
        _exit(255);
    _exit((read_failure("inside/file", 9) == 0) * READS_INSIDE +
          (read_failure("outside", 9) == 0) * READS_OUTSIDE + (open("inside/file", O_WRONLY) >= 0) * WRITES +
          (socket(AF_INET, SOCK_STREAM, 0) >= 0) * DIALS + (kill(parent, 0) == 0) * SIGNALS +
          (socket(AF_UNIX, SOCK_STREAM, 0) >= 0) * MAKES_UNIX_SOCKETS);
}

static void a_confined_helper_keeps_only_what_it_asked_for(void **state UNUSED)
{
    if (confine_landlock_version() == 0) {
        print_message("this kernel has no Landlock\n");
        skip();
    }
    put("inside/file", "x");
    put("outside", "x");
    const char *const inside[] = {"inside", NULL};
    assert_int_equal(powers_under(NULL), 63);
    assert_int_equal(powers_under(&(struct confinement){0}), 0);
    assert_int_equal(powers_under(&(struct confinement){CONFINE_READ_FILES, inside}), READS_INSIDE);
    assert_int_equal(powers_under(&(struct confinement){CONFINE_WRITE_FILES | CONFINE_NETWORK, NULL, inside}),
                     READS_INSIDE | WRITES | DIALS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(reading_refuses_what_is_large_or_no_file),
        cmocka_unit_test(sniff_beneath_follows_no_link),
        cmocka_unit_test(removal_takes_any_depth_and_follows_no_link),
        cmocka_unit_test(a_lock_lasts_until_it_is_closed),
        cmocka_unit_test(below_needs_a_whole_name),
        cmocka_unit_test(a_program_gets_only_its_streams_and_is_bounded),
        cmocka_unit_test(a_confined_helper_keeps_only_what_it_asked_for),
    };
    return cmocka_run_group_tests(tests, enter_scratch, remove_scratch);
}
