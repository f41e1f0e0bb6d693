/* Any bytes as a model's response, whole and in two pieces, and as the path of a package. */
#include <stdlib.h>
#include <string.h>

#include "weir/parse/package.h"
#include "weir/parse/usage.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(usage_release) struct usage whole = {0}, cut = {0};
    usage_feed(&whole, (struct bytes){data, size});
    usage_feed(&cut, (struct bytes){data, size / 2});
    usage_feed(&cut, (struct bytes){data + size / 2, size - size / 2});
    if (usage_input(&whole) != usage_input(&cut) || usage_output(&whole) != usage_output(&cut))
        abort();

    AUTO_FREE char *path = str_copy_n((const char *)data, size);
    AUTO(package_release) struct package package = {0};
    if (package_of_path(path, &package) && package.name[strspn(package.name, ALPHANUMERIC "@/._+!-")])
        abort();
    return 0;
}
