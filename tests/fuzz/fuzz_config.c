/* Any bytes as a data file, as the user's configuration, and as a repository's that is not trusted. */
#include <stdlib.h>

#include "../unit/config_texts.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_nothing_is_allowed(const struct config *config)
{
    for (size_t i = 0; i < policy_count(config->policy); i++)
        if (policy_rule(config->policy, i)->verdict == VERDICT_ALLOW)
            abort();
    if (config->session.command || config->session.setup || config->session.env.count ||
        config->files.read.count || config->gate_count || config->session.mode != MODE_SANDBOXED)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err;
    AUTO_INI struct ini ini = {0};
    ini_parse("fuzz", (const char *)data, size, &ini, &err);

    AUTO_FREE char *text = str_copy_n((const char *)data, size);
    config_free(config_from_texts(&(struct config_texts){.admin = text, .user = text, .copy = text}, &err));
    AUTO_CONFIG struct config *config = config_from_texts(&(struct config_texts){.project = text}, &err);
    if (config)
        check_nothing_is_allowed(config);
    return 0;
}
