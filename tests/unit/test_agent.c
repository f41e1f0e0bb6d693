#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>

#include "weir/agent.h"

static void template_values_stay_values(UNUSED void **state)
{
    AUTO_DOC struct doc *values = doc_object();
    doc_set_string(doc_child_object(values, "a"), "b", "x\"${a.b}");
    AUTO_FREE char *json = template_expand("[${a.b}, ${none}] ${", values, TEMPLATE_JSON);
    AUTO_FREE char *plain = template_expand("${a.b}/${none}", values, TEMPLATE_PLAIN);
    assert_string_equal(json, "[\"x\\\"${a.b}\", null] ${");
    assert_string_equal(plain, "x\"${a.b}/");
}

static void the_last_conversation_is_found_unless_it_could_be_a_flag(UNUSED void **state)
{
    AUTO_FREE char *id = profile_conversation_id(bytes_of("{\"id\":\"a-1\"}\n{\"id\":\"b-2\"}\n"), "id");
    assert_string_equal(id, "b-2");
    assert_null(profile_conversation_id(bytes_of("{\"id\":\"--yolo\"}"), "id"));
    assert_null(profile_conversation_id(bytes_of("{\"id\":\"a b\"}"), "id"));
    assert_null(profile_conversation_id(bytes_of("{\"id\":\"cut"), "id"));
}

static void resuming_keeps_the_flags_and_drops_the_task(UNUSED void **state)
{
    AUTO_PROFILE struct profile profile = {.name = str_copy("bot"), .resume.history = str_copy("history")};
    STRINGS_ADD(&profile.resume.arguments, "--resume", "${id}");
    STRINGS_ADD(&profile.resume.keep, "--fast", "--model=", "--deny...");
    STRINGS_ADD(&profile.resume.drop, "-p=", "--resume?");
    AUTO_STRINGS struct strings first = {0}, other = {0}, again = {0};
    STRINGS_ADD(&first, "/bin/bot", "--model", "big", "-p", "fix it", "--mode=plan", "--deny", "a", "b",
                "--resume", "--new", "x", "--fast", "task", "--", "--fast");
    STRINGS_ADD(&other, "sh", "-c", "make && bot");

    assert_false(profile_resume_command(&profile, &first, NULL, &again));
    assert_false(profile_resume_command(&profile, &other, "7", &again));
    assert_true(profile_resume_command(&profile, &first, "7", &again));
    AUTO_FREE char *line = strings_join(&again, " ");
    assert_string_equal(line, "/bin/bot --resume 7 --model big --mode=plan --deny a b --new x --fast");
}

static void remotes_are_reached_over_https_without_their_credentials(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"https://forge.example/acme/shop.git", "https://forge.example/acme/shop.git"},
        {"https://me:t0@ken@Forge.Example:8443/acme/shop/", "https://forge.example:8443/acme/shop"},
        {"git@forge.example:acme/shop.git", "https://forge.example/acme/shop.git"},
        {"ssh://git@forge.example:2222/acme/shop.git", "https://forge.example/acme/shop.git"},
        {"http://forge.example/shop.git", NULL},
        {"../shop.git", NULL},
        {"https://me:t0ken@forge.example", NULL},
        {"https://forge.example/*/**", NULL},
        {"https://a\nhost=b@forge.example/shop", NULL},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        AUTO_REMOTE struct remote remote = {0};
        struct error err;
        assert_int_equal(remote_parse(cases[i][0], &remote, &err), cases[i][1] ? 0 : -1);
        if (cases[i][1])
            assert_string_equal(remote.url, cases[i][1]);
        else
            assert_null(strstr(err.message, "t0ken"));
    }
}

static void only_pages_on_login_hosts_are_opened(UNUSED void **state)
{
    static const char *const refused[] = {
        "http://login.example/",
        "https://login.example.evil.example/",
        "https://login.example@evil.example/",
        "https://login.example/\033]52;",
        "https://login.example/$(id)",
        "file:///etc/passwd",
    };
    AUTO_STRINGS struct strings hosts = {0};
    strings_add(&hosts, "login.example");
    uint16_t port;
    assert_true(login_page_check("https://login.example/?redirect_uri=http%3A%2F%2Flocalhost%3A1455%2Fa",
                                 &hosts, &port));
    assert_int_equal(port, 1455);
    assert_true(
        login_page_check("https://login.example/?redirect_uri=http://localhost:65558/", &hosts, &port));
    assert_int_equal(port, 0);
    for (size_t i = 0; i < ARRAY_LENGTH(refused); i++)
        assert_false(login_page_check(refused[i], &hosts, &port));
}

static void a_web_token_tells_when_it_expires(UNUSED void **state)
{
    assert_int_equal(login_jwt_expiry("e30.eyJ4IjoiPz8_Pj4-IiwiZXhwIjoxMjN9.c2ln"), 123000);
    assert_int_equal(login_jwt_expiry("opaque"), 0);
}

static void keys_beside_certificates_stay_behind(UNUSED void **state)
{
    AUTO_BUFFER struct buffer out = {0};
    certificates_copy("-----BEGIN CERTIFICATE-----\ncut\n"
                      "-----BEGIN PRIVATE KEY-----\nAAAA\n-----END PRIVATE KEY-----\n"
                      "-----BEGIN CERTIFICATE-----\nBBBB\n-----END CERTIFICATE-----",
                      &out);
    assert_string_equal(buffer_text(&out), "-----BEGIN CERTIFICATE-----\nBBBB\n-----END CERTIFICATE-----\n");
}

static void a_secret_is_one_line_that_a_header_can_carry(UNUSED void **state)
{
    AUTO_SECRET struct secret secret = {0};
    struct error err;
    assert_int_equal(secret_read("command:printf ' s3cret \\r\\nnotes'", NULL, NULL, &secret, &err), 0);
    assert_string_equal(secret.value, "s3cret");
    secret_release(&secret);

    static const char *const refused[] = {
        "command:printf 's3cret\\033'",
        "command:echo s3cret; echo s3cret >&2; false",
        "command:head -c 20000 /dev/zero | tr '\\0' a",
        "command:true",
        "file:/dev/zero",
        "env:WEIR_TEST_UNSET",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(refused); i++) {
        assert_int_equal(secret_read(refused[i], NULL, NULL, &secret, &err), -1);
        assert_null(strstr(err.message, "s3cret"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {

        cmocka_unit_test(template_values_stay_values),
        cmocka_unit_test(the_last_conversation_is_found_unless_it_could_be_a_flag),
        cmocka_unit_test(resuming_keeps_the_flags_and_drops_the_task),
        cmocka_unit_test(remotes_are_reached_over_https_without_their_credentials),
        cmocka_unit_test(only_pages_on_login_hosts_are_opened),
        cmocka_unit_test(a_web_token_tells_when_it_expires),
        cmocka_unit_test(keys_beside_certificates_stay_behind),
        cmocka_unit_test(a_secret_is_one_line_that_a_header_can_carry),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
