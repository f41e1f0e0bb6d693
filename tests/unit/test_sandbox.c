#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../src/sandbox/process/stub.h"
#include "../../src/sandbox/rootfs/host_table.h"
#include "../../src/sandbox/rootfs/plan.h"
#include "../../src/sandbox/rootfs/program.h"
#include "../../src/sandbox/rootfs/rootfs.h"
#include "weir/sys.h"

#define AUTO_PLAN AUTO(sandbox_plan_release)

static int carry(struct sandbox_plan *sent, struct sandbox_plan *received, struct error *err)
{
    AUTO_BUFFER struct buffer files = {0};
    AUTO_DOC struct doc *json = ENCODE(sandbox_plan, sent);
    AUTO_PLAN struct sandbox_plan arrived = {0};
    plan_join_files(sent, &files);
    assert_int_equal(DECODE(sandbox_plan, json, &arrived, err), 0);
    return plan_take(&arrived, buffer_bytes(&files), received, err);
}

static void a_plan_arrives_whole(UNUSED void **state)
{
    static const uint8_t binary[] = {0, 0xff, '\n', 0x9a};
    AUTO_PLAN struct sandbox_plan sent = {.nested_namespaces = true, .memory_bytes = 1ULL << 40}, got = {0};
    sandbox_plan_mount(&sent, SANDBOX_WRITABLE, "/a b", "/c\nd");
    sandbox_plan_file(&sent, "/etc/binary", (struct bytes){binary, sizeof binary});
    sandbox_plan_file(&sent, "/etc/empty", bytes_of(""));
    STRINGS_ADD(&sent.variables, "A=", "B");
    struct error err;
    assert_int_equal(carry(&sent, &got, &err), 0);

    assert_int_equal(got.mount_count, 3);
    assert_int_equal(got.mounts[0].access, SANDBOX_WRITABLE);
    assert_string_equal(got.mounts[0].source, "/a b");
    assert_string_equal(got.mounts[0].target, "/c\nd");
    assert_true(bytes_equal(buffer_bytes(&got.mounts[1].content), (struct bytes){binary, sizeof binary}));
    assert_null(got.mounts[2].source);
    assert_string_equal(got.variables.items[1], "B");
    assert_true(got.nested_namespaces && got.memory_bytes == 1ULL << 40 && got.processes == 0);
}

static void a_target_must_be_plain(UNUSED void **state)
{
    static const char *const targets[] = {"/", "", "relative", "/a/../b", "/a/..", "/a/./b", "/a//b", "/a/"};
    for (size_t i = 0; i < ARRAY_LENGTH(targets); i++) {
        AUTO_PLAN struct sandbox_plan sent = {0}, got = {0};
        sandbox_plan_mount(&sent, SANDBOX_READ_ONLY, "/usr", targets[i]);
        struct error err;
        assert_int_equal(carry(&sent, &got, &err), -1);
    }
    assert_true(plan_path_is_plain("/a/..b/.c/..."));
}

static void mounts_are_bounded(UNUSED void **state)
{
    AUTO_PLAN struct sandbox_plan sent = {0}, full = {0}, over = {0};
    for (int i = 0; i < SANDBOX_MAX_MOUNTS; i++)
        sandbox_plan_mount(&sent, SANDBOX_READ_ONLY, "/usr", "/usr");
    struct error err;
    assert_int_equal(carry(&sent, &full, &err), 0);
    sandbox_plan_mount(&sent, SANDBOX_READ_ONLY, "/usr", "/usr");
    assert_int_equal(carry(&sent, &over, &err), -1);
}

static void the_table_follows_a_tools_variable(UNUSED void **state)
{
    static const char *const cases[][3] = {
        {"tool ~/.a/bin", "/h/.a/bin", NULL},
        {" tool\t$UNSET:~/.a/bin \r", "/h/.a/bin", NULL},
        {"tool $SET:~/.a/pkg/mod", "/else where/pkg/mod", "SET"},
        {"tool $SET:~/.local/share/a", "/else where", "SET"},
        {"tool $RELATIVE:~/.a", "/h/.a", NULL},
        {"tool $LIST:~/go/bin", "/h/go/bin", NULL},
    };
    AUTO_STRINGS struct strings environment = {0};
    STRINGS_ADD(&environment, "SET=/else where", "RELATIVE=here", "LIST=/a:/b");
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        AUTO(host_table_release) struct host_table table = {0};
        struct error err;
        assert_int_equal(host_table_parse(cases[i][0], "/h", &environment, &table, &err), 0);
        assert_string_equal(table.entries[0].path, cases[i][1]);
        assert_true(str_equal(table.entries[0].variable, cases[i][2]));
    }
}

static void a_bad_table_line_is_named(UNUSED void **state)
{
    static const char *const lines[] = {"tool",     "tool ~",       "tool ~/../x",
                                        "system /", "variable A=B", "mount /x"};
    for (size_t i = 0; i < ARRAY_LENGTH(lines); i++) {
        AUTO(host_table_release) struct host_table table = {0};
        AUTO_FREE char *text = str_format("# comment\n\n%s\n", lines[i]);
        struct error err;
        assert_int_equal(host_table_parse(text, "/h", &(struct strings){0}, &table, &err), -1);
        assert_true(str_starts_with(err.message, "line 3: "));
    }
}

static void a_programs_needs_are_read_from_its_head(UNUSED void **state)
{
    AUTO_NEEDS struct program_needs script, direct, binary;
    program_needs_parse(bytes_of("#! /usr/bin/env -S A=b node --flag\r\nrest"), &script);
    assert_string_equal(script.interpreter, "/usr/bin/env");
    assert_string_equal(script.delegate, "node");
    program_needs_parse(bytes_of("#!/bin/sh -e"), &direct);
    assert_null(direct.delegate);
    program_needs_read("/proc/self/exe", &binary);
    assert_int_equal(access(binary.loader, X_OK), 0);
}

static void a_mount_point_is_made_through_no_link(UNUSED void **state)
{
    char root[] = "/tmp/weir-test-XXXXXX";
    struct error err;
    AUTO_FD int dir = dir_open(AT_FDCWD, mkdtemp(root), &err);
    assert_int_equal(mkdirat(dir, "victim", 0700), 0);
    assert_int_equal(symlinkat("victim", dir, "folder"), 0);
    assert_int_equal(symlinkat("victim/new", dir, "file"), 0);
    assert_int_equal(mkfifoat(dir, "fifo", 0600), 0);

    assert_int_equal(mount_point_make(root, "folder/a/b", true, &err), 0);
    assert_int_equal(mount_point_make(root, "file", false, &err), 0);
    assert_int_equal(mount_point_make(root, "fifo", false, &err), 0);
    assert_int_equal(mount_point_make(root, "folder/a/b", true, &err), 0);

    AUTO_STRINGS struct strings in_victim = {0}, in_root = {0};
    dir_list(dir, "victim", &in_victim, &err);
    dir_list(dir, ".", &in_root, &err);
    assert_int_equal(in_victim.count, 0);
    assert_int_equal(in_root.count, 6); /* the links were moved aside; the FIFO can be mounted over */
    assert_true(path_is_dir(dir, "folder/a/b"));
    assert_int_equal(tree_remove(AT_FDCWD, root, &err), 0);
}

static bool stubs_work(void)
{
    const uint32_t chosen = 1001;
    if (stub_calls((const int[]){SYS_fchown, SYS_fchdir}, 2, NULL, 0) < 0 ||
        stub_calls((const int[]){SYS_fsync}, 1, &chosen, ENOLINK) < 0)
        return false;
    return fchown(-1, 0, 0) == 0 && fchdir(-1) == 0 && fchmod(-1, 0) < 0 && errno == EBADF &&
           fsync(1001) < 0 && errno == ENOLINK && fsync(1002) < 0 && errno == EBADF;
}

static void only_the_chosen_calls_are_stubbed(UNUSED void **state)
{
    int status = -1;
    pid_t child = fork();
    if (child == 0)
        _exit(!stubs_work());
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_plan_arrives_whole),
        cmocka_unit_test(a_target_must_be_plain),
        cmocka_unit_test(mounts_are_bounded),
        cmocka_unit_test(the_table_follows_a_tools_variable),
        cmocka_unit_test(a_bad_table_line_is_named),
        cmocka_unit_test(a_programs_needs_are_read_from_its_head),
        cmocka_unit_test(a_mount_point_is_made_through_no_link),
        cmocka_unit_test(only_the_chosen_calls_are_stubbed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
