#include "weir/parse/git_push.h"

#include <string.h>

#include "reader.h"

enum { LENGTH_DIGITS = 4, SHA1_DIGITS = 40, SHA256_DIGITS = 64 };

static int read_line_length(struct bytes digits)
{
    int length = 0;
    for (size_t i = 0; i < digits.length; i++) {
        if (hex_digit(digits.data[i]) < 0)
            return -1;
        length = length << 4 | hex_digit(digits.data[i]);
    }
    return length;
}

/* Returns what follows an object's id and a space, or NULL. */
static const char *after_id(const char *text)
{
    size_t digits = strspn(text, "0123456789abcdefABCDEF");
    return (digits == SHA1_DIGITS || digits == SHA256_DIGITS) && text[digits] == ' ' ? text + digits + 1
                                                                                     : NULL;
}

static bool is_ref(const char *name)
{
    size_t length = 0;
    while ((uint8_t)name[length] > ' ')
        length++;
    return length > 0 && length <= GIT_PUSH_REF_MAX_BYTES && name[length] == '\0';
}

static int read_command(struct bytes line, struct git_push *push, struct error *err)
{
    if (line.length > 0 && line.data[line.length - 1] == '\n')
        line.length--;
    /* Capabilities follow a NUL, where this copy ends. */
    AUTO_FREE char *command = str_copy_n((const char *)line.data, line.length);
    if (str_starts_with(command, "shallow "))
        return 0;
    if (str_starts_with(command, "push-cert"))
        return error_set(err, "it is signed; push with --no-signed");

    const char *new_id = after_id(command);
    const char *ref = new_id ? after_id(new_id) : NULL;
    if (!ref || !is_ref(ref))
        return error_set(err, "one of its commands is not valid");
    strings_add(&push->refs, ref);
    buffer_addf(&push->commits, "%.*s", (int)(ref - new_id), new_id);
    if (new_id[strspn(new_id, "0")] == ' ')
        strings_add(&push->deleted, ref);

    struct bytes capabilities = bytes_from(line, strlen(command));
    if (capabilities.length > 0 &&
        memmem(capabilities.data, capabilities.length, "push-options", strlen("push-options")))
        push->has_options = true;
    return 0;
}

enum parse git_push_parse(struct bytes body, struct git_push *push, struct error *err)
{
    for (;;) {
        struct reader reader = {bytes_from(body, push->offset)};
        int length = read_line_length(reader_bytes(&reader, LENGTH_DIGITS));
        if (reader.failed)
            return PARSE_MORE;
        if (length == 0)
            return PARSE_DONE;
        if (length <= LENGTH_DIGITS) {
            error_format_set(err, "it is not in git's protocol");
            return PARSE_BAD;
        }
        if (push->offset + (size_t)length > GIT_PUSH_COMMANDS_MAX_BYTES) {
            error_format_set(err, "its commands are longer than %d bytes; push fewer refs at once",
                             GIT_PUSH_COMMANDS_MAX_BYTES);
            return PARSE_BAD;
        }

        struct bytes line = reader_bytes(&reader, (size_t)length - LENGTH_DIGITS);
        if (reader.failed)
            return PARSE_MORE;
        if (read_command(line, push, err) < 0)
            return PARSE_BAD;
        push->offset += (size_t)length;
    }
}

void git_push_release(struct git_push *push)
{
    strings_release(&push->refs);
    strings_release(&push->deleted);
    buffer_release(&push->commits);
    *push = (struct git_push){0};
}
