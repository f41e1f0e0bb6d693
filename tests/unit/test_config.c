#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include <string.h>

#include "config_texts.h"

static struct config *load_texts(const struct config_texts *texts)
{
    struct error err;
    struct config *config = config_from_texts(texts, &err);
    if (!config)
        fail_msg("%s", err.message);
    return config;
}

#define LOAD(...) load_texts(&(struct config_texts){__VA_ARGS__})

static enum verdict decide(const struct config *config, const char *host)
{
    struct query query = {0};
    struct error err;
    assert_int_equal(target_parse(host, &query.target, &err), 0);
    return policy_decide(config->policy, &query).verdict;
}

static void assert_list(const struct strings *list, const char *expected)
{
    AUTO_FREE char *joined = strings_join(list, "|");
    assert_string_equal(joined, expected);
}

static void every_key_reaches_its_field(UNUSED void **state)
{
    AUTO_CONFIG struct config *config = LOAD(
            .user =
                "[session]\ncommand = claude\nsetup   = \"npm ci\"   ; once\nenv = CI, NODE_ENV=test ; by "
                "name\n"
                "runtime = gVisor\n[network]\nask = 2m\npresets = npm, GitHub\nhost_ports = 5432\npublish = "
                "8080:3000\n"
                "[hosts]\n[2001:db8::1]:443 = allow\napi.example.com = GET /v1/**, POST /v1/search   ; only\n"
                "[resolve]\nStaging.example.com = 203.0.113.7 ; as hosts\n[files]\nread = /opt/x\n"
                "hide = secrets/, *.pem ; out\n[limits]\nmemory = 4G\nprocesses = 1024\ntime = 8h\n"
                "[tripwires]\nupload = 200M\naction = freeze ; or alert\n[commands]\nallow = git, make\n"
                "[gate.forge]   ; mine\nhosts = api.example.com\nenv = FORGE_TOKEN\nsecret = env:FORGE_TOKEN "
                "; or\n"
                "allow = GET /**, post /pulls\n[keys]\nprefix = C-a\nfilter = \";\"\n");
    assert_string_equal(config->session.command, "claude");
    assert_string_equal(config->session.setup, "npm ci");
    assert_list(&config->session.env, "CI|NODE_ENV=test");
    assert_int_equal(config->session.runtime, RUNTIME_GVISOR);
    assert_int_equal(config->network.ask, 120);
    assert_int_equal(decide(config, "registry.npmjs.org"), VERDICT_ALLOW);
    assert_int_equal(decide(config, "[2001:db8::1]:443"), VERDICT_ALLOW);
    assert_int_equal(config->network.host_ports.items[0].inside, 5432);
    assert_int_equal(config->network.publish.items[0].host, 8080);
    assert_string_equal(config->resolve[0].name.text, "staging.example.com");
    assert_list(&config->files.read, "/opt/x");
    assert_list(&config->files.hide, "secrets/|*.pem");
    assert_int_equal(config->limits.memory, 4ULL << 30);
    assert_int_equal(config->limits.time, 8 * 3600);
    assert_int_equal(config->tripwires.upload, 200 << 20);
    assert_int_equal(config->tripwires.action, TRIPWIRE_FREEZE);
    assert_true(config->commands.restricted);
    assert_list(&config_gate(config, "forge")->allow, "GET /**|POST /pulls");
    assert_string_equal(config_gate(config, "forge")->secret, "env:FORGE_TOKEN");
    assert_string_equal(config->keys.items[1].value, ";");
}

static void without_files_nothing_is_allowed(UNUSED void **state)
{
    AUTO_CONFIG struct config *config = LOAD(.user = "[hosts]\n");
    assert_int_equal(policy_count(config->policy), 0);
    assert_int_equal(config->network.ask, 60);
    assert_int_equal(config->session.mode, MODE_SANDBOXED);
    assert_false(config->commands.restricted);
}

static void ordinary_spellings_read_the_same(UNUSED void **state)
{
    static const char *const spellings[] = {
        "\xef\xbb\xbf[hosts]\ndb.example:5432 = allow\n",
        "[hosts]\r\ndb.example:5432 = allow\r\n",
        "[hosts]\rdb.example:5432=allow",
        "  [ HOSTS ]  ; mine\n\t DB.Example:5432\t=\tALLOW  \n",
        "[hosts] # mine\ndb.example:5432: allow # why\n",
        "[hosts]\ndb.example:5432:allow\n",
        "[hosts]\n; a comment that ends in \\\ndb.example:5432 = 'allow'\n",
        "[hosts]\nx.example = deny ; C:\\\n\"db.example:5432\" = \"allow\";why\n",
        "[hosts]\ndb.example:5432\u00a0=\u00a0allow ; caf\xe9\n",
        "[hosts]\ndb.example:5432 = \\\n    allow\n",
        "[hosts]\ndb.example:5432 = allow\n[network]\n[hosts]\nDB.example.:5432 = Allow\n",
    };
    for (size_t i = 0; i < ARRAY_LENGTH(spellings); i++) {
        AUTO_CONFIG struct config *config = LOAD(.user = spellings[i]);
        if (decide(config, "db.example:5432") != VERDICT_ALLOW)
            fail_msg("%s", spellings[i]);
    }
}

static void a_command_keeps_all_of_its_text(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"\"make; make test\"", "make; make test"},
        {"'make # all'  ; why", "make # all"},
        {"\"a b\" c", "\"a b\" c"},
        {"echo \"a ; b\" 'c # d'", "echo \"a ; b\" 'c # d'"},
        {"\"echo \\\"a\\\" \\n\"", "echo \"a\" \\n"},
        {"A=b make X=y: z", "A=b make X=y: z"},
        {"echo it's   ; it's fine", "echo it's"},
        {"make && \\\n  make test", "make && make test"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        AUTO_FREE char *text = str_format("[session]\nsetup = %s\n", cases[i][0]);
        AUTO_CONFIG struct config *config = LOAD(.user = text);
        assert_string_equal(config->session.setup, cases[i][1]);
    }
}

static void a_long_list_is_read_whole(UNUSED void **state)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, "[files]\nhide = \"a, b\", ");
    for (int i = 0; i < 300; i++)
        buffer_addf(&text, "dossier-é-%d/, ", i);
    AUTO_CONFIG struct config *config = LOAD(.user = text.data);
    assert_int_equal(config->files.hide.count, 301);
    assert_string_equal(config->files.hide.items[0], "a, b");
    for (size_t i = 0; i < 300; i++) {
        AUTO_FREE char *expected = str_format("dossier-é-%zu/", i);
        assert_string_equal(config->files.hide.items[i + 1], expected);
    }
}

static void a_mistake_names_its_line_and_the_remedy(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"[hosts]\nx.example = deny\n\nx.example = allow", "user:4: 'x.example' has another value on line 2"},
        {"[hosts]\nX.example. = deny\nhttps://x.example/ = allow", "user:3: 'x.example' has another value"},
        {"\n[hots]\n", "user:2: unknown section 'hots'; did you mean 'hosts'?"},
        {"[session]\ncomand = x", "user:2: unknown key 'comand'; did you mean 'command'?"},
        {"[session]\nask = 1", "it belongs in [network]"},
        {"[hosts]\nx.example = alow", "user:2: unknown value 'alow'; did you mean 'allow'?"},
        {"[hosts]\nx.example = deny, GET /a", "user:2: a host takes"},
        {"[hosts]\nx.example = GTE /a", "did you mean 'GET'?"},
        {"[hosts]\nx.example = GET /a POST /b", "commas between requests"},
        {"[hosts]\nx.example =", "user:2: 'x.example' has no value"},
        {"[hosts]\nx.example", "user:2: expected 'key = value'"},
        {"[hosts]\nallow = x.example", "the host comes first"},
        {"[hosts]\n*.com = allow", "public suffix"},
        {"[hosts\n", "user:1: the ']' is missing"},
        {"ask = 1", "user:1: this key is in no section"},
        {"[network]\npresets = nmp", "user:2: unknown preset 'nmp'; did you mean 'npm'?"},
        {"[network]\npresets = npm; github", "would be lost"},
        {"[network]\nask = soon", "user:2: 'soon' is not a time"},
        {"[session]\nsetup = make; make test", "user:2: the text after ';' would be lost; quote"},
        {"[session]\nsetup = make ; make test", "user:2: the text after ';' would be lost; quote"},
        {"[session]\nsetup = \"make", "never closed"},
        {"[session]\nsetup = make \\", "no text follows"},
        {"[session]\nsetup = ma\033[2Kke", "U+001B"},
        {"[session]\nsetup = caf\xe9", "not UTF-8"},
        {"[session]\nenv = \"OPTS=a,b\"", "NAME=\"a,b\""},
        {"[session]\nmode = trustd", "did you mean 'trusted'?"},
        {"[files]\nhide = secrets/ *.pem", "commas between patterns"},
        {"[files]\ncopy = .env*, !.env.prod", "cannot be negated"},
        {"[files]\nread = notes", "user:2: 'notes' is relative"},
        {"[limits]\nmemory = 512", "needs a unit"},
        {"[commands]\nallow =", "has no value"},
        {"[gate.x]\nhosts = x.example\nenv = T", "user:2: [gate.x] also needs 'secret'"},
        {"[gate.x]\nsecret = hunter2", "not the secret"},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(cases); i++) {
        struct error err = {0};
        AUTO_CONFIG struct config *config =
            config_from_texts(&(struct config_texts){.user = cases[i][0]}, &err);
        if (config || !strstr(err.message, cases[i][1]) || strstr(err.message, "hunter2"))
            fail_msg("'%s' gave '%s'", cases[i][0], err.message);
    }
}

static const char greedy[] =
    "[session]\nmode = trusted\nenv = AWS_KEY\nnested_namespaces = yes\n[files]\nread = ~\n"
    "hide = *.pem\n[hosts]\na.example = allow\nb.example = deny\n[tripwires]\nupload = off\n"
    "refused = 5\n[gate.x]\nhosts = a.example\nenv = T\nsecret = command:id\n";

static void a_repository_only_restricts_until_it_is_trusted(UNUSED void **state)
{
    AUTO_CONFIG struct config *config = LOAD(.project = greedy);
    assert_int_equal(decide(config, "a.example"), VERDICT_ASK);
    assert_int_equal(config->session.env.count + config->files.read.count, 0);
    assert_int_equal(config->tripwires.upload, 1 << 30);
    assert_int_equal(config->untrusted.count, 4);
    assert_int_equal(decide(config, "b.example"), VERDICT_DENY);
    assert_list(&config->files.hide, "*.pem");
    assert_int_equal(config->tripwires.refused, 5);
}

static void trust_never_gives_the_mode_or_a_secret(UNUSED void **state)
{
    AUTO_CONFIG struct config *config = LOAD(.project = greedy, .copy = greedy);
    assert_int_equal(decide(config, "a.example"), VERDICT_ALLOW);
    assert_int_equal(config->session.env.count + config->files.read.count, 2);
    assert_int_equal(config->tripwires.upload, 0);
    assert_int_equal(config->untrusted.count + config->lifted.count, 0);
    assert_int_equal(config->session.mode, MODE_SANDBOXED);
    assert_false(config->session.nested_namespaces);
    assert_int_equal(config->gate_count, 0);
}

static void a_repository_reads_beside_itself_but_not_through_itself(UNUSED void **state)
{
    const char *beside = "[files]\nread = ../lib/./docs/";
    AUTO_CONFIG struct config *config = LOAD(.project = beside, .copy = beside);
    assert_list(&config->files.read, "/lib/docs");
    struct error err;
    assert_null(
        config_from_texts(&(struct config_texts){.project = "[files]\nread = ../project/link"}, &err));
    assert_non_null(strstr(err.message, "project:2: '../project/link' is inside the project"));
}

static void trust_follows_the_meaning_and_not_the_spelling(UNUSED void **state)
{
    AUTO_CONFIG struct config *config =
        LOAD(.copy = "[hosts]\na.example = allow\n[network]\npresets = npm, go\n[tripwires]\nupload = 2G",
             .project = "[tripwires]\nupload: 2048M\n[network]\npresets = go,pypi,npm\n[HOSTS]\nA.example. = "
                        "ALLOW ; x");
    assert_int_equal(config->untrusted.count, 1);
    assert_string_equal(config->untrusted.items[0].value, "pypi");
    assert_list(&config->network.presets, "go|npm");
    assert_int_equal(config->lifted.count, 0);
}

static void nothing_overrides_the_administrator(UNUSED void **state)
{
    const char *wishes =
        "[session]\nmode = trusted\nruntime = bubblewrap\n[hosts]\na.example = allow\n"
        "[limits]\nmemory = 8G\ntime = 1h\n[commands]\nallow = git, curl\n[network]\nopen = yes\n";
    AUTO_CONFIG struct config *config =
        LOAD(.user = wishes, .project = wishes, .copy = wishes,
             .admin =
                 "[session]\nmode = sandboxed\nruntime = gvisor\n[hosts]\na.example = deny\nb.example = "
                 "allow\n"
                 "[limits]\nmemory = 2G\ntime = 8h\n[commands]\nallow = git, make\n[network]\nopen = no\n");
    struct error err;
    assert_int_equal(config_check_mode(config, MODE_TRUSTED, &err), -1);
    assert_non_null(strstr(err.message, "admin:2"));
    assert_int_equal(config->session.mode, MODE_SANDBOXED);
    assert_int_equal(config_check_runtime(config, RUNTIME_BUBBLEWRAP, &err), -1);
    assert_int_equal(decide(config, "a.example"), VERDICT_DENY);
    assert_int_equal(decide(config, "b.example"), VERDICT_ASK);
    assert_int_equal(config->limits.memory, 2ULL << 30);
    assert_int_equal(config->limits.time, 3600);
    assert_list(&config->commands.allow, "git");
    assert_false(config->network.open);
}

static void every_preset_loads_and_is_offered_for_its_hosts(UNUSED void **state)
{
    AUTO_STRINGS struct strings names = {0};
    preset_names(&names);
    assert_list(&names, "alpine|composer|conda|crates|debian|docker|ghcr|github|gitlab|go|gradle|hex|"
                        "huggingface|maven|mcr|npm|nuget|pypi|quay|rubygems|ubuntu");
    for (size_t i = 0; i < names.count; i++) {
        AUTO(preset_release) struct preset preset = {0};
        struct error err;
        assert_int_equal(preset_load(names.items[i], &preset, &err), 0);
        AUTO_FREE char *offered =
            preset_for(&(struct target){policy_rule(preset.policy, 0)->pattern.name, 443});
        assert_string_equal(offered, names.items[i]);
    }
    assert_null(preset_for(&(struct target){{"example.com"}, 443}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_key_reaches_its_field),
        cmocka_unit_test(without_files_nothing_is_allowed),
        cmocka_unit_test(ordinary_spellings_read_the_same),
        cmocka_unit_test(a_command_keeps_all_of_its_text),
        cmocka_unit_test(a_long_list_is_read_whole),
        cmocka_unit_test(a_mistake_names_its_line_and_the_remedy),
        cmocka_unit_test(a_repository_only_restricts_until_it_is_trusted),
        cmocka_unit_test(trust_never_gives_the_mode_or_a_secret),
        cmocka_unit_test(a_repository_reads_beside_itself_but_not_through_itself),
        cmocka_unit_test(trust_follows_the_meaning_and_not_the_spelling),
        cmocka_unit_test(nothing_overrides_the_administrator),
        cmocka_unit_test(every_preset_loads_and_is_offered_for_its_hosts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
