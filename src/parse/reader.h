/* Bounds-checked reading of big-endian binary formats. After the first overrun every read gives zeros,
 * so a parser checks `failed` once, at its end. */
#ifndef WEIR_PARSE_READER_H
#define WEIR_PARSE_READER_H

#include "weir/base.h"

struct reader {
    struct bytes rest;
    bool failed;
};

static inline struct bytes reader_bytes(struct reader *reader, size_t length)
{
    if (reader->failed || length > reader->rest.length) {
        *reader = (struct reader){.failed = true};
        return (struct bytes){0};
    }
    struct bytes taken = {reader->rest.data, length};
    reader->rest = bytes_from(reader->rest, length);
    return taken;
}

static inline uint32_t reader_number(struct reader *reader, size_t width)
{
    struct bytes digits = reader_bytes(reader, width);
    uint32_t number = 0;
    for (size_t i = 0; i < digits.length; i++)
        number = number << 8 | digits.data[i];
    return number;
}

/* A field that begins with its own length, in `width` bytes. */
static inline struct reader reader_field(struct reader *reader, size_t width)
{
    struct bytes field = reader_bytes(reader, reader_number(reader, width));
    return (struct reader){field, reader->failed};
}

/* Its value, or -1. */
static inline int hex_digit(uint8_t byte)
{
    if (byte >= '0' && byte <= '9')
        return byte - '0';
    byte |= 'a' - 'A';
    return byte >= 'a' && byte <= 'f' ? byte - 'a' + 10 : -1;
}

#endif
