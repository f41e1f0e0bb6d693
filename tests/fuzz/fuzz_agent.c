/* Any bytes as an agent's history, template, token, login page, remote and certificates. */
#include <stdlib.h>
#include <string.h>

#include "weir/agent.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_as_urls(const char *text)
{
    AUTO_STRINGS struct strings hosts = {0};
    strings_add(&hosts, "login.example");
    uint16_t port;
    if (login_page_check(text, &hosts, &port) && strpbrk(text, " \n\033\"'`$\\"))
        abort();

    AUTO_REMOTE struct remote remote = {0};
    struct error err;
    if (remote_parse(text, &remote, &err) == 0 && strpbrk(remote.url, "@*\n "))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct bytes bytes = {data, size};
    AUTO_BUFFER struct buffer out = {0};
    AUTO_FREE char *id = profile_conversation_id(bytes, "id");
    if (id && (id[0] == '-' || strpbrk(id, " /\n")))
        abort();

    AUTO_FREE char *text = str_copy_n((const char *)data, size);
    AUTO_DOC struct doc *values = doc_event("value");
    free(template_expand(text, values, TEMPLATE_JSON));
    if (login_jwt_expiry(text) < 0)
        abort();
    certificates_copy(text, &out);
    certificates_for_java(text, &out);
    read_as_urls(text);
    return 0;
}
