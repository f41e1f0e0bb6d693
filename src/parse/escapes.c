#include "weir/parse/escapes.h"

#include <string.h>

enum { ENQUIRY = 0x05, BELL = 0x07, CANCEL = 0x18, ESCAPE = 0x1b, LAST_C1_CONTROL = 0x9f };

static void hold(struct escape_filter *filter, uint8_t byte)
{
    if (filter->held_length < sizeof filter->held)
        filter->held[filter->held_length++] = byte;
}

static void settle(struct escape_filter *filter, bool is_harmless, struct buffer *out)
{
    if (is_harmless && filter->held_length < sizeof filter->held)
        buffer_add(out, filter->held, filter->held_length);
    filter->state = FILTER_TEXT;
}

static void take_text(struct escape_filter *filter, uint8_t byte, struct buffer *out)
{
    filter->held_length = 0;
    hold(filter, byte);
    if (byte == ESCAPE)
        filter->state = FILTER_ESCAPE;
    else if (byte >= 0xc2)
        filter->state = FILTER_CHARACTER;
    else
        settle(filter, byte < 0x80 && byte != ENQUIRY, out);
}

static void take_character(struct escape_filter *filter, uint8_t byte, struct buffer *out)
{
    hold(filter, byte);
    uint32_t code_point = 0;
    if (utf8_decode((struct bytes){filter->held, filter->held_length}, &code_point) ||
        filter->held_length == 4)
        settle(filter, code_point > LAST_C1_CONTROL, out);
}

static void take_escape(struct escape_filter *filter, uint8_t byte, struct buffer *out)
{
    bool is_first = filter->held_length == 1;
    hold(filter, byte);
    if (is_first && byte == '[')
        filter->state = FILTER_SEQUENCE;
    else if (is_first && strchr("]P_^Xk", byte))
        filter->state = FILTER_STRING;
    else if (byte >= '0')
        settle(filter, byte != '\\', out);
}

static void take_sequence(struct escape_filter *filter, uint8_t byte, struct buffer *out)
{
    hold(filter, byte);
    if (byte >= '@')
        settle(filter, byte != 't' && byte != 'i', out);
}

/* A byte that cannot continue the unfinished sequence cancels that sequence, and is read as text. */
static void take(struct escape_filter *filter, uint8_t byte, struct buffer *out)
{
    bool is_printable = byte >= ' ' && byte <= '~';
    if (filter->state == FILTER_CHARACTER && (byte & 0xc0) == 0x80)
        take_character(filter, byte, out);
    else if (filter->state == FILTER_ESCAPE && is_printable)
        take_escape(filter, byte, out);
    else if (filter->state == FILTER_SEQUENCE && is_printable)
        take_sequence(filter, byte, out);
    else if (filter->state == FILTER_STRING && byte != ESCAPE)
        filter->state = byte == BELL || byte == CANCEL ? FILTER_TEXT : FILTER_STRING;
    else
        take_text(filter, byte, out);
}

void escape_filter_feed(struct escape_filter *filter, struct bytes input, struct buffer *out)
{
    for (size_t i = 0; i < input.length; i++)
        take(filter, input.data[i], out);
}
