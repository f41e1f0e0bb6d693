#include "weir/config.h"

#include <string.h>

static char *hosts_of(const char *name)
{
    AUTO(preset_release) struct preset preset = {0};
    struct error ignored;
    if (preset_load(name, &preset, &ignored) < 0)
        return NULL;
    AUTO_STRINGS struct strings hosts = {0};
    char pattern[PATTERN_TEXT_SIZE];
    for (size_t i = 0; i < policy_count(preset.policy); i++)
        strings_add(&hosts, pattern_format(&policy_rule(preset.policy, i)->pattern, pattern));
    return strings_join(&hosts, ", ");
}

char *setting_meaning(const struct setting *setting)
{
    static const struct {
        const char *section, *key, *meaning;
    } meanings[] = {
        {"session", "command", "what `weir run` starts; in trusted mode, on the host"},
        {"session", "setup", "runs inside, before the command"},
        {"session", "hooks", "your git hooks for this project are copied in, and run there"},
        {"land", "check", "runs inside, before each land"},
        {"session", "gates", "lets the session use that gate's credential"},
        {"session", "mcp", "lets the session call that server's listed tools"},
        {"session", "image", "is pulled or built, and becomes the session's system"},
        {"session", "sudo", SUDO_EXPOSES},
        {"session", "docker", DOCKER_EXPOSES},
        {"session", "packages", "is installed as root in a sandbox, for this project's sessions"},
        {"files", "caches", "each session gets a copy, and can read all that is in it"},
        {"network", "host_ports", "reaches that service on this machine"},
        {"network", "publish", "opens that port on this machine's loopback"},
        {"files", "read", "can be read inside, with all that is below it"},
        {"files", "copy", "ignored files that are carried in"},
        {"resolve", NULL, "sends that name's connections to this address"},
    };
    bool session = str_equal(setting->section, "session");
    if (session && str_equal(setting->value, "no"))
        return NULL;
    if (session && str_equal(setting->key, "env") && !strchr(setting->value, '='))
        return str_copy("passes in its value from your environment");
    if (str_equal(setting->section, "network") && str_equal(setting->key, "presets"))
        return hosts_of(setting->value);
    for (size_t i = 0; i < ARRAY_LENGTH(meanings); i++)
        if (str_equal(setting->section, meanings[i].section) &&
            (!meanings[i].key || str_equal(setting->key, meanings[i].key)))
            return str_copy(meanings[i].meaning);
    return NULL;
}
