#include "weir/sys/versioned.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "weir/sys.h"

#define FLUSHED_SUFFIX ".flushed"

static struct doc *load(const char *path, const struct file_format *format, struct error *err)
{
    AUTO_BUFFER struct buffer text = {0};
    if (file_read(AT_FDCWD, path, format->max_bytes, &text, err) < 0)
        return NULL;
    AUTO_DOC struct doc *content = doc_parse(buffer_bytes(&text), err);
    int64_t found = doc_int(content, "version", 0);
    if (!content)
        error_format_wrap(err, "%s is damaged", path);
    else if (found < 1)
        error_format_set(err, "%s is damaged: it has no version", path);
    else if (found > format->version)
        (void)error_coded(err, EPROTONOSUPPORT,
                          "%s has format %" PRId64 ", from a newer weir; upgrade weir to use it", path,
                          found);
    else
        return TAKE(content);
    return NULL;
}

struct doc *versioned_load(const char *path, const struct file_format *format, struct error *err)
{
    struct doc *content = load(path, format, err);
    struct stat status;
    if (content || stat(path, &status) < 0 || status.st_size)
        return content;
    AUTO_FREE char *flushed = str_format("%s" FLUSHED_SUFFIX, path);
    return load(flushed, format, err);
}

int versioned_flush(const char *path, struct error *err)
{
    AUTO_FREE char *flushed = str_format("%s" FLUSHED_SUFFIX, path),
                   *draft = str_format("%s.%d", flushed, getpid());
    int result = link(path, draft) < 0 || file_flush(AT_FDCWD, draft, err) < 0 || rename(draft, flushed) < 0
                     ? error_errno(err, "cannot flush %s", path)
                     : 0;
    unlink(draft);
    return result;
}

int versioned_save(const char *path, const struct file_format *format, struct doc *content,
                   enum durability durability, struct error *err)
{
    doc_set_int(content, "version", format->version);
    AUTO_BUFFER struct buffer text = {0};
    doc_write(content, format->layout, &text);
    buffer_add_char(&text, '\n');
    if (text.length > format->max_bytes)
        return error_set(err, "%s would be larger than the limit of %s", path,
                         size_label(format->max_bytes).text);
    return file_replace(AT_FDCWD, path, buffer_bytes(&text), 0600, durability, err);
}
