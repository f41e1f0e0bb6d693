/* Any lines as the proxy variables. Nothing in them may add a line to a request. */
#include <stdlib.h>

#include "../../src/gateway/relay/proxy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = str_copy_n((const char *)data, size);
    AUTO_STRINGS struct strings variables = {0};
    strings_split(&variables, text, "\n");
    AUTO(proxies_release) struct proxies proxies;
    proxies_read(&proxies, &variables);

    const struct target targets[] = {{{"a.example"}, 80}, {{"203.0.113.7"}, 443}, {{"2001:db8::1"}, 22}};
    for (size_t i = 0; i < ARRAY_LENGTH(targets); i++) {
        const struct proxy *proxy = proxy_for(&proxies, &targets[i]);
        if (!proxy)
            continue;
        AUTO_BUFFER struct buffer request = {0};
        AUTO_STRINGS struct strings lines = {0};
        proxy_write_connect(proxy, &targets[i], &request);
        strings_split(&lines, request.data, "\r\n");
        if (lines.count != (proxy->authorization ? 3U : 2U))
            abort();
    }
    return 0;
}
