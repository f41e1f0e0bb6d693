#include "weir/sys/versioned.h"

#include <inttypes.h>

#include "weir/sys.h"

struct doc *store_load(const char *path, int version, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(AT_FDCWD, path, RECORD_MAX_BYTES, &text, err) < 0)
        return NULL;
    AUTO_DOC struct doc *content = doc_parse(buffer_bytes(&text), err);
    int64_t found = doc_int(content, "version", 0);
    if (!content)
        error_format_wrap(err, "%s is damaged", path);
    else if (found < 1)
        error_format_set(err, "%s is damaged: it has no version", path);
    else if (found > version)
        error_format_set(err, "%s has format %" PRId64 ", from a newer weir; upgrade weir to use it", path,
                         found);
    else
        return TAKE(content);
    return NULL;
}

int store_save(const char *path, int version, struct doc *content, struct error *err)
{
    doc_set_int(content, "version", version);
    AUTO_BUFFER struct buffer text = {0};
    doc_write(content, DOC_INDENTED, &text);
    buffer_add_char(&text, '\n');
    if (text.length > RECORD_MAX_BYTES)
        return error_set(err, "%s would be larger than the limit of %s", path,
                         size_label(RECORD_MAX_BYTES).text);
    return file_replace(AT_FDCWD, path, buffer_bytes(&text), 0600, DURABLE_ACROSS_KILL, err);
}
