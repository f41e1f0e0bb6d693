#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "../../src/work/refs.h"
#include "../../src/work/writer/private_config.h"
#include "../../src/work/writer/task.h"

#define ID "0123456789012345678901234567890123456789"

static uint32_t next_random(uint32_t *seed, uint32_t below)
{
    *seed = *seed * 1664525 + 1013904223;
    return (*seed >> 16) % below;
}

static char *random_path(uint32_t *seed, const char *const *parts, size_t count)
{
    struct buffer path = {0};
    for (uint32_t left = 1 + next_random(seed, 3); left--;)
        buffer_addf(&path, "%s%s", parts[next_random(seed, count)], left ? "/" : "");
    return buffer_take(&path);
}

static void random_ignores(uint32_t *seed, struct buffer *out)
{
    static const char *const parts[] = {"a", "b", "*", "**", "*.c", "a?c", "[ab]", "[!a]*", "\\#", "a\\ "};
    for (int line = 0; line < 4; line++) {
        AUTO_FREE char *pattern = random_path(seed, parts, ARRAY_LENGTH(parts));
        buffer_addf(out, "%s%s%s%s%s\n", next_random(seed, 4) ? "" : "!", next_random(seed, 4) ? "" : "/",
                    pattern, next_random(seed, 4) ? "" : "/", next_random(seed, 4) ? "" : " \r");
    }
}

static void run_git(const char *folder, char *const *argv, struct bytes input, struct process_output *output)
{
    struct error err;
    char *environment[] = {"GIT_CONFIG_NOSYSTEM=1", NULL};
    const struct spawn spawn = {.argv = argv, .directory = folder, .environment = environment};
    assert_int_equal(process_run(&spawn, input, 1 << 20, -1, output, &err), 0);
    assert_in_range(output->status, 0, 1);
}

static void ignore_rules_agree_with_git(UNUSED void **state)
{
    static const char *const names[] = {"a", "b", "a.c", "#", "a ", ".c"};
    char folder[] = "/tmp/weir-ignores-XXXXXX";
    struct error err;
    assert_non_null(mkdtemp(folder));
    AUTO_OUTPUT struct process_output made = {0};
    run_git(folder, (char *[]){"git", "init", "-q", NULL}, bytes_of(""), &made);
    AUTO_FREE char *file = path_join(folder, ".gitignore");
    size_t ignored = 0;
    for (uint32_t seed = 1, round = 0; round < 150; round++) {
        AUTO_BUFFER struct buffer rules = {0};
        AUTO_BUFFER struct buffer paths = {0};
        AUTO_BUFFER struct buffer expected = {0};
        AUTO_GLOBS struct globs globs = {0};
        AUTO_OUTPUT struct process_output output = {0};
        random_ignores(&seed, &rules);
        globs_add(&globs, buffer_bytes(&rules));
        for (int i = 0; i < 40; i++) {
            AUTO_FREE char *path = random_path(&seed, names, ARRAY_LENGTH(names));
            buffer_addf(&paths, "%s\n", path);
            if (globs_cover(&globs, path, false))
                buffer_addf(&expected, "%s\n", path);
        }
        assert_int_equal(file_replace(AT_FDCWD, file, buffer_bytes(&rules), 0600, DURABLE_ACROSS_KILL, &err),
                         0);
        run_git(folder, (char *[]){"git", "check-ignore", "--stdin", NULL}, buffer_bytes(&paths), &output);
        if (!str_equal(buffer_text(&output.out), buffer_text(&expected)))
            fail_msg("with\n%sgit ignores\n%sand weir\n%s", rules.data, buffer_text(&output.out),
                     buffer_text(&expected));
        ignored += expected.length;
    }
    assert_true(ignored > 1000);
    assert_int_equal(tree_remove(AT_FDCWD, folder, &err), 0);
}

static void every_spelling_of_dot_git_is_unsafe(UNUSED void **state)
{
    const char *unsafe[] = {"",       ".",     "..",     "a/b",     ".git",      ".GiT",
                            ".git. ", "GIT~1", ".git:x", "a\\.git", ".g\u200cit"};
    const char *safe[] = {"git", ".gitignore", ".git.x", "...", "a\\b", "new\nline", "\xff", ".gi"};
    for (size_t i = 0; i < ARRAY_LENGTH(unsafe); i++)
        assert_false(entry_name_is_safe(unsafe[i]));
    for (size_t i = 0; i < ARRAY_LENGTH(safe); i++)
        assert_true(entry_name_is_safe(safe[i]));
}

static void a_remotes_url_loses_its_secrets(UNUSED void **state)
{
    const char *cases[][2] = {
        {"https://token@forge.example/a.git", "https://forge.example/a.git"},
        {"https://ann:p@s/s@forge.example/a.git?token=x", "https://forge.example/a.git"},
        {"ssh://git:secret@forge.example:22/a.git", "ssh://git@forge.example:22/a.git"},
        {"git@forge.example:a.git", "git@forge.example:a.git"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        AUTO_FREE char *url = remote_url_without_secrets(cases[i][0]);
        assert_string_equal(url, cases[i][1]);
    }
}

static void malformed_refs_are_skipped(UNUSED void **state)
{
    AUTO_TIPS struct tips refs = {0};
    refs_parse_packed(
        bytes_of("# header\n" ID " refs/heads/../../config\n^" ID "\n" ID "\n" ID " refs/heads/ok"), "refs/",
        &refs);
    assert_int_equal(refs.count, 1);
    assert_string_equal(refs.items[0].name, "refs/heads/ok");

    AUTO_TIPS struct tips logged = {0};
    refs_parse_log(bytes_of(ID " " ID " A\told\n" ID " " ID " A\tcommit: new\nshort\n"), 2, &logged);
    assert_int_equal(logged.count, 1);
    assert_string_equal(logged.items[0].name, "commit: new");
}

static void a_file_written_in_this_tick_has_no_stamp(UNUSED void **state)
{
    const struct stat status = {.st_mtim = {100, 500000000}, .st_ctim = {100, 500000000}};
    const struct stat coarse = {.st_mtim = {100, 0}, .st_ctim = {100, 0}};
    assert_false(stamp_matches(stamp_of(&status, 100505), &status));
    assert_true(stamp_matches(stamp_of(&status, 100600), &status));
    assert_false(stamp_matches(stamp_of(&coarse, 101900), &coarse));
}

static void checkpoints_thin_out_with_age(UNUSED void **state)
{
    enum { EVERY_MS = 10 * 1000, TAKEN = 8640, SYNCED_AT = 1234 };
    AUTO_WORK_STATE struct work_state work = {0};
    for (int64_t n = 1; n <= TAKEN; n++) {
        *ARRAY_PUSH(work.checkpoints, work.checkpoint_count) =
            (struct checkpoint){n, n * EVERY_MS, .why = str_copy(n == SYNCED_AT ? "before sync" : "edits")};
        checkpoints_thin(&work, n * EVERY_MS);
    }
    assert_in_range(work.checkpoint_count, 40, 120);
    assert_int_equal(work.checkpoints[0].n, 1);
    assert_int_equal(work.checkpoints[work.checkpoint_count - 30].n, TAKEN - 29);
    bool has_sync = false;
    for (size_t i = 1; i < work.checkpoint_count; i++) {
        int64_t older = work.checkpoints[i - 1].n;
        has_sync |= older == SYNCED_AT;
        assert_true(work.checkpoints[i].n - older <= 1 + (TAKEN - older) / 3);
    }
    assert_true(has_sync);
}

/* The bytes are those of the first release, which stored a whole git_oid of libgit2 1.5. */
static void stamps_are_stored_alike_with_every_libgit2(UNUSED void **state)
{
    const struct {
        uint64_t stamp[4];
        uint32_t mode, count, name_length;
        char id[20];
    } node = {{1, 2, 3, 4}, GIT_FILEMODE_TREE, 0, 0, {0x01, 0x23, [19] = 0x45}};
    AUTO_BUFFER struct buffer stored = {0};
    AUTO_BUFFER struct buffer again = {0};
    AUTO_STAMPED struct stamped root = {0};
    buffer_add_text(&stored, "weir stamps 1\n");
    buffer_add(&stored, &node, sizeof node);
    assert_true(stamps_decode(buffer_bytes(&stored), &root));
    assert_string_equal(oid_text(root.leaf.id).hex, "0123000000000000000000000000000000000045");
    stamps_encode(&root, &again);
    assert_true(bytes_equal(buffer_bytes(&stored), buffer_bytes(&again)));
}

static void an_id_from_text_is_the_one_that_libgit2_makes(UNUSED void **state)
{
    const git_oid made = blob_id_of(bytes_of("")),
                  parsed = oid_parse("e69de29bb2d1d6434b8b29ae775ad8c2e48c5391\n");
    assert_true(git_oid_equal(&made, &parsed));
    assert_true(oid_same(made, parsed));
    assert_false(oid_is_set(oid_parse("e69de29bb2d1d6434b8b29ae775ad8c2e48c539")));
    assert_true(oid_same(NO_OID, (git_oid){0}));
}

/* It is stored, and compared between machines: the id of a blob that holds four ids of 20 bytes. */
static void a_reviews_id_is_the_same_with_every_libgit2(UNUSED void **state)
{
    const struct work_state work = {0};
    assert_string_equal(oid_text(work_state_review_id(&work, oid_parse(ID), NO_OID)).hex,
                        "179d0cef15dc487657479a0a5af889d28c863874");
}

int main(void)
{
    objects_start();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ignore_rules_agree_with_git),
        cmocka_unit_test(every_spelling_of_dot_git_is_unsafe),
        cmocka_unit_test(a_remotes_url_loses_its_secrets),
        cmocka_unit_test(malformed_refs_are_skipped),
        cmocka_unit_test(a_file_written_in_this_tick_has_no_stamp),
        cmocka_unit_test(stamps_are_stored_alike_with_every_libgit2),
        cmocka_unit_test(an_id_from_text_is_the_one_that_libgit2_makes),
        cmocka_unit_test(a_reviews_id_is_the_same_with_every_libgit2),
        cmocka_unit_test(checkpoints_thin_out_with_age),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
