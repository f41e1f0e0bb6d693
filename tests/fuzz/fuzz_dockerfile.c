/* Any text as a Dockerfile, and as a file of settings whose URLs are to lose their credentials. */
#include <stdlib.h>
#include <string.h>

#include "weir/parse/recipe.h"
#include "weir/parse/url_secrets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = str_copy_n(size ? (const char *)data : "", size),
                   *safe = urls_without_secrets(text);
    AUTO_STRINGS struct strings sources = {0};
    dockerfile_sources(text, &sources);
    for (size_t i = 0; i < sources.count; i++)
        if (!*sources.items[i] || strpbrk(sources.items[i], " \t\n$"))
            abort();
    dockerfile_hosts(text, &sources);
    if (!url_find(text) && !str_equal(text, safe))
        abort();
    return 0;
}
