#include "scan.h"

#include "weir/sys.h"

#include <errno.h>
#include <iconv.h>
#include <string.h>

static const struct {
    const char *name, *mark;
} encodings[] = {
    [ENCODING_UTF8] = {"UTF-8", ""},
    [ENCODING_UTF8_BOM] = {"UTF-8", "\xef\xbb\xbf"},
    [ENCODING_UTF16_LE] = {"UTF-16LE", "\xff\xfe"},
    [ENCODING_UTF16_BE] = {"UTF-16BE", "\xfe\xff"},
};

/* Takes the byte-order mark off `file`. */
static enum encoding take_mark(struct bytes *file)
{
    for (enum encoding encoding = ENCODING_UTF8_BOM; encoding <= ENCODING_UTF16_BE; encoding++) {
        struct bytes mark = bytes_of(encodings[encoding].mark);
        if (file->length >= mark.length && memcmp(file->data, mark.data, mark.length) == 0) {
            *file = bytes_from(*file, mark.length);
            return encoding;
        }
    }
    /* Release 0.1 read UTF-16 without a mark too, so such files exist. They start with an ASCII character. */
    if (file->length >= 2 && !file->data[0] != !file->data[1])
        return file->data[0] ? ENCODING_UTF16_LE : ENCODING_UTF16_BE;
    return ENCODING_UTF8;
}

/* UTF-8 is left as it is: the scan checks it line by line, and lets any byte stand in a comment. */
static bool convert(struct bytes text, const char *from, const char *to, struct buffer *out)
{
    if (str_equal(from, to)) {
        buffer_add(out, text.data, text.length);
        return true;
    }
    iconv_t converter = iconv_open(to, from);
    if ((intptr_t)converter == -1)
        return false;
    size_t room = 2 * text.length, left = room;
    char *input = (char *)text.data, *output = buffer_reserve(out, room);
    bool converted = iconv(converter, &input, &text.length, &output, &left) != (size_t)-1;
    buffer_commit(out, room - left);
    iconv_close(converter);
    return converted;
}

int scan_decode(const char *path, struct bytes file, struct buffer *out, enum encoding *encoding,
                struct error *err)
{
    *encoding = take_mark(&file);
    if (!convert(file, encodings[*encoding].name, "UTF-8", out) || strlen(buffer_text(out)) != out->length)
        return error_set(err, "%s:1: this is not a text file; save it as UTF-8", path);
    return 0;
}

int scan_encode(const char *text, enum encoding encoding, struct buffer *out, struct error *err)
{
    buffer_add_text(out, encodings[encoding].mark);
    if (!convert(bytes_of(text), "UTF-8", encodings[encoding].name, out))
        return error_errno(err, "cannot write the text as %s", encodings[encoding].name);
    return 0;
}

int scan_read(const char *path, struct buffer *out, enum encoding *encoding, struct error *err)
{
    AUTO_BUFFER struct buffer file = {0};
    *encoding = ENCODING_UTF8;
    if (file_read(AT_FDCWD, path, INI_MAX_BYTES, &file, err) < 0) {
        if (err->code == EFBIG)
            return error_set(err, "%s is larger than 1 MB, the limit for a configuration file", path);
        /* A dangling link is an error. If it were taken for an absent file, that file's denies would vanish.
         */
        if (err->code == ENOENT && path_exists(AT_FDCWD, path))
            return error_set(err, "%s is a link that leads nowhere; mend it or remove it", path);
        return err->code == ENOENT || err->code == ENOTDIR ? 0 : -1;
    }
    return scan_decode(path, buffer_bytes(&file), out, encoding, err) < 0 ? -1 : 1;
}
