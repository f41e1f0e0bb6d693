/* What weir parses of a repository by itself: ignore rules, names, ref files, URLs, and its file of stamps.
 */
#include <stdlib.h>
#include <string.h>

#include "../../src/work/refs.h"
#include "../../src/work/scan.h"
#include "../../src/work/writer/private_config.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerInitialize(UNUSED int *argc, UNUSED char ***argv)
{
    objects_start();
    return 0;
}

static void check_refs(struct bytes input)
{
    AUTO_TIPS struct tips refs = {0};
    AUTO_TIPS struct tips logged = {0};
    refs_parse_packed(input, "refs/", &refs);
    for (size_t i = 0; i < refs.count; i++)
        if (strstr(refs.items[i].name, "..") || !oid_is_set(refs.items[i].id))
            abort();
    refs_parse_log(input, 3, &logged);
    if (logged.count > 3)
        abort();
}

static void check_stamps(struct bytes input)
{
    AUTO_STAMPED struct stamped root = {0};
    AUTO_STAMPED struct stamped again = {0};
    AUTO_BUFFER struct buffer stored = {0};
    if (!stamps_decode(input, &root))
        return;
    stamps_encode(&root, &stored);
    if (!stamps_decode(buffer_bytes(&stored), &again) || again.count != root.count)
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct bytes input = {data, size};
    AUTO_FREE char *first_line = str_copy_n((const char *)data, size < 256 ? size : 256);
    first_line[strcspn(first_line, "\n")] = '\0';
    AUTO_GLOBS struct globs globs = {0};
    globs_add(&globs, bytes_from(input, strlen(first_line)));
    globs_cover(&globs, first_line, size % 2);
    if (entry_name_is_safe(first_line) && (strchr(first_line, '/') || strcasecmp(first_line, ".git") == 0))
        abort();
    AUTO_FREE char *url = remote_url_without_secrets(first_line);
    if (str_starts_with(first_line, "https://") && strchr(url, '@'))
        abort();
    check_refs(input);
    check_stamps(input);
    return 0;
}
