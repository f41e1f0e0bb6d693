/* Any bytes as a devcontainer.json. What is taken from it must stay on the lines that it is given. */
#include <stdlib.h>

#include "../../src/service/init/proposal.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(proposal_release) struct proposal proposal = {0};
    struct error err;
    if (proposal_read_devcontainer(&proposal, ".devcontainer.json", (struct bytes){data, size}, &err) < 0)
        return 0;

    AUTO_FREE char *env = strings_join(&proposal.env, ", ");
    AUTO_BUFFER struct buffer text = {0};
    buffer_addf(&text, "[session]\nimage = %s\nsetup = %s\nenv = %s\n", proposal.image ? proposal.image : "",
                proposal.setup ? proposal.setup : "", env);
    AUTO_INI struct ini ini = {0};
    if (text.length < INI_VALUE_MAX_BYTES &&
        (ini_parse("fuzz", text.data, text.length, &ini, &err) < 0 || ini.count != 3))
        abort();
    AUTO_STRINGS struct strings variables = {0};
    ini_split(ini_get(&ini, "session", "env"), &variables);
    if (ini.count && variables.count != proposal.env.count)
        abort();
    return 0;
}
