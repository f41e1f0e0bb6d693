#include "weir/parse/usage.h"

#include <string.h>

#include "weir/base/base64.h"

enum { TAIL_BYTES = 96, WRAPPED_MAX_BYTES = 8192, MAX_DIGITS = 12 };

/* Bedrock wraps each event of a model's own stream. */
#define WRAPPED "{\"bytes\":\""

static const struct {
    const char *key;
    enum usage_part part;
} keys[] = {
    {"\"input_tokens\"", USAGE_INPUT},
    {"\"prompt_tokens\"", USAGE_INPUT},
    {"\"promptTokenCount\"", USAGE_INPUT},
    {"\"inputTokens\"", USAGE_INPUT},
    {"\"cache_creation_input_tokens\"", USAGE_WRITTEN_TO_CACHE},
    {"\"cacheWriteInputTokens\"", USAGE_WRITTEN_TO_CACHE},
    {"\"output_tokens\"", USAGE_OUTPUT},
    {"\"completion_tokens\"", USAGE_OUTPUT},
    {"\"candidatesTokenCount\"", USAGE_OUTPUT},
    {"\"outputTokens\"", USAGE_OUTPUT},
    {"\"thoughtsTokenCount\"", USAGE_THOUGHTS},
    {"\"cache_read_input_tokens\"", USAGE_CACHED_APART},
    {"\"cacheReadInputTokens\"", USAGE_CACHED_APART},
    {"\"cached_tokens\"", USAGE_CACHED_WITHIN},
    {"\"cachedContentTokenCount\"", USAGE_CACHED_WITHIN},
};

/* A number that is cut short is lower than the whole, which the next piece brings. `text` ends in a NUL. */
static void scan(struct usage *usage, struct bytes text)
{
    const char *start = (const char *)text.data, *end = start + text.length;
    for (size_t i = 0; i < ARRAY_LENGTH(keys); i++) {
        size_t length = strlen(keys[i].key);
        for (const char *at = start; (at = memmem(at, (size_t)(end - at), keys[i].key, length));) {
            at += length - 1; /* its closing quote might open the next */
            const char *colon = at + 1 + strspn(at + 1, " \t\r\n"),
                       *digits = *colon == ':' ? colon + 1 + strspn(colon + 1, " \t\r\n") : "";
            uint64_t number = 0;
            for (size_t j = 0; j < MAX_DIGITS && digits[j] >= '0' && digits[j] <= '9'; j++)
                number = number * 10 + (uint64_t)(digits[j] - '0');
            if (number > usage->parts[keys[i].part])
                usage->parts[keys[i].part] = number;
        }
    }
}

/* Returns where one starts that is not whole yet, or NULL. */
static const char *scan_wrapped(struct usage *usage)
{
    const char *end = usage->tail.data + usage->tail.length;
    for (const char *at = usage->tail.data;
         (at = memmem(at, (size_t)(end - at), WRAPPED, strlen(WRAPPED)));) {
        const char *code = at + strlen(WRAPPED), *close = memchr(code, '"', (size_t)(end - code));
        if (!close)
            return end - at <= WRAPPED_MAX_BYTES ? at : NULL;
        AUTO_BUFFER struct buffer event = {0};
        if (base64_decode((struct bytes){(const uint8_t *)code, (size_t)(close - code)}, &event) &&
            event.length)
            scan(usage, buffer_bytes(&event));
        at = close;
    }
    return NULL;
}

void usage_feed(struct usage *usage, struct bytes piece)
{
    if (!piece.length)
        return;
    struct buffer *tail = &usage->tail;
    buffer_add(tail, piece.data, piece.length);
    scan(usage, buffer_bytes(tail));
    const char *unfinished = scan_wrapped(usage);
    size_t done = tail->length > TAIL_BYTES ? tail->length - TAIL_BYTES : 0;
    buffer_drop(tail, unfinished && (size_t)(unfinished - tail->data) < done
                          ? (size_t)(unfinished - tail->data)
                          : done);
}

void usage_release(struct usage *usage)
{
    buffer_release(&usage->tail);
    *usage = (struct usage){0};
}

uint64_t usage_input(const struct usage *usage)
{
    uint64_t all = usage->parts[USAGE_INPUT] + usage->parts[USAGE_WRITTEN_TO_CACHE],
             within = usage->parts[USAGE_CACHED_WITHIN];
    return all > within ? all - within : 0;
}

uint64_t usage_output(const struct usage *usage)
{
    return usage->parts[USAGE_OUTPUT] + usage->parts[USAGE_THOUGHTS];
}

uint64_t usage_cached(const struct usage *usage)
{
    return usage->parts[USAGE_CACHED_APART] + usage->parts[USAGE_CACHED_WITHIN];
}
