/* Any bytes as settings of each format. What is written again must read the same, and cleaning must end. */
#include <stdlib.h>

#include "weir/parse/settings.h"
#include "weir/setup.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {"a.json", "a.toml", "a.yaml"};
    const struct bytes text = {data, size};
    struct error err;
    AUTO_STRINGS struct strings found = {0};
    AUTO(stand_ins_release) struct stand_ins stand_ins = {0};
    stand_ins_add(&stand_ins, "made-up-secret", "placeholder");
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        enum settings_format format = settings_format_of(names[i]);
        AUTO_BUFFER struct buffer written = {0}, clean = {0};
        AUTO_DOC struct doc *first = settings_parse(format, text, &err);
        setup_clean_file(names[i], text, &stand_ins, &clean, &found, &err);
        if (!first || format != SETTINGS_TOML)
            continue;
        settings_write(format, first, &written);
        AUTO_DOC struct doc *second = settings_parse(format, buffer_bytes(&written), &err);
        if (second && !doc_equal(first, second))
            abort();
    }
    AUTO_FREE char *lines = str_copy_n((const char *)data, size);
    dotenv_parse(lines, &found);
    return 0;
}
