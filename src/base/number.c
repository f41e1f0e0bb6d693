#include "weir/base.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>

enum { MINUTE = 60, HOUR = 60 * MINUTE, DAY = 24 * HOUR, DURATION_MAX = 3650 * DAY };

/* Reads the digits at *text and moves past them. */
static bool take_digits(const char **text, int64_t *out)
{
    const char *start = *text;
    for (*out = 0; **text >= '0' && **text <= '9'; (*text)++)
        if (__builtin_mul_overflow(*out, 10, out) || __builtin_add_overflow(*out, **text - '0', out))
            return false;
    return *text != start;
}

bool number_parse(const char *text, int64_t least, int64_t most, int64_t *out)
{
    bool negative = *text == '-';
    text += negative;
    int64_t value = 0;
    if (!take_digits(&text, &value) || *text)
        return false;
    value = negative ? -value : value;
    if (value < least || value > most)
        return false;
    *out = value;
    return true;
}

/* The seconds in the unit at *text, or 0. Moves past it. */
static int64_t take_time_unit(const char **text)
{
    static const struct {
        const char *spellings[5];
        int64_t seconds;
    } units[] = {
        {{"s", "sec", "secs", "second", "seconds"}, 1},
        {{"m", "min", "mins", "minute", "minutes"}, MINUTE},
        {{"h", "hr", "hrs", "hour", "hours"}, HOUR},
        {{"d", "day", "days"}, DAY},
    };
    const char *word = *text + strspn(*text, " ");
    size_t length = strcspn(word, " 0123456789");
    *text = word + length + strspn(word + length, " ");
    for (size_t i = 0; i < ARRAY_LENGTH(units); i++) {
        for (size_t j = 0; j < ARRAY_LENGTH(units[i].spellings); j++) {
            const char *spelling = units[i].spellings[j];
            if (spelling && strlen(spelling) == length && strncasecmp(word, spelling, length) == 0)
                return units[i].seconds;
        }
    }
    return 0;
}

bool duration_parse(const char *text, int64_t *seconds)
{
    if (*text != '-' && number_parse(text, 0, DURATION_MAX, seconds))
        return true;
    int64_t total = 0;
    do {
        int64_t count = 0;
        if (!take_digits(&text, &count) || count > DURATION_MAX)
            return false;
        int64_t unit = take_time_unit(&text);
        total += count * unit;
        if (unit == 0 || total > DURATION_MAX)
            return false;
    } while (*text);
    *seconds = total;
    return true;
}

/* How far to shift for the unit that is all of `text`, or -1. */
static int size_shift(const char *text)
{
    static const char prefixes[] = "KMGT";
    if (!*text || strcasecmp(text, "B") == 0)
        return 0;
    const char *prefix = strchr(prefixes, toupper((unsigned char)*text));
    const char *rest = text + 1;
    if (!prefix || (*rest && strcasecmp(rest, "B") != 0 && strcasecmp(rest, "iB") != 0))
        return -1;
    return 10 * (int)(prefix - prefixes + 1);
}

bool size_parse(const char *text, uint64_t *bytes)
{
    int64_t whole = 0;
    int64_t hundredths = 0;
    if (!take_digits(&text, &whole))
        return false;
    if (*text == '.') {
        /* A fraction of exactly three digits is refused, because 1.500 means fifteen hundred in much of the
         * world. */
        const char *fraction = ++text;
        if (!take_digits(&text, &hundredths) || text - fraction > 2)
            return false;
        hundredths *= text - fraction == 1 ? 10 : 1;
    }
    int shift = size_shift(text + strspn(text, " "));
    if (shift < 0 || (shift == 0 && hundredths) || whole > (INT64_MAX / 2) >> shift)
        return false;
    *bytes = ((uint64_t)whole << shift) + ((uint64_t)hundredths << shift) / 100;
    return true;
}

static struct label two_units(int64_t seconds, int large, char large_name, int small, char small_name)
{
    struct label label;
    int rest = (int)(seconds % large / small);
    if (rest)
        snprintf(label.text, sizeof label.text, "%" PRId64 "%c%d%c", seconds / large, large_name, rest % 60,
                 small_name);
    else
        snprintf(label.text, sizeof label.text, "%" PRId64 "%c", seconds / large, large_name);
    return label;
}

struct label duration_label(int64_t seconds)
{
    if (seconds >= DAY)
        return two_units(seconds, DAY, 'd', HOUR, 'h');
    if (seconds >= HOUR)
        return two_units(seconds, HOUR, 'h', MINUTE, 'm');
    if (seconds >= MINUTE)
        return two_units(seconds, MINUTE, 'm', MINUTE, 'm');
    return two_units(seconds > 0 ? seconds : 0, 1, 's', 1, 's');
}

struct label size_label(uint64_t bytes)
{
    static const char *const units[] = {"B", "KB", "MB", "GB", "TB", "PB", "EB"};
    size_t unit = 0;
    uint64_t scale = 1;
    for (; bytes / scale >= 1024; unit++)
        scale *= 1024;

    struct label label;
    unsigned whole = (unsigned)(bytes / scale);
    if (unit && whole < 10)
        snprintf(label.text, sizeof label.text, "%u.%u %s", whole, (unsigned)(bytes % scale * 10 / scale),
                 units[unit]);
    else
        snprintf(label.text, sizeof label.text, "%u %s", whole, units[unit]);
    return label;
}

struct label count_label(uint64_t count)
{
    static const char *const units[] = {"", "k", "M", "G", "T", "P", "E"};
    size_t unit = 0;
    uint64_t scale = 1;
    for (; count / scale >= 1000; unit++)
        scale *= 1000;

    struct label label;
    unsigned whole = (unsigned)(count / scale), tenths = (unsigned)(count % scale * 10 / scale);
    if (tenths && whole < 100)
        snprintf(label.text, sizeof label.text, "%u.%u%s", whole, tenths, units[unit]);
    else
        snprintf(label.text, sizeof label.text, "%u%s", whole, units[unit]);
    return label;
}

struct label time_label(int64_t unix_ms)
{
    struct label label = {0};
    unix_ms = unix_ms > 0 ? unix_ms : 0;
    time_t seconds = unix_ms / 1000;
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    size_t length = strftime(label.text, sizeof label.text - sizeof ".000Z", "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(label.text + length, sizeof label.text - length, ".%03uZ", (unsigned)(unix_ms % 1000));
    return label;
}
