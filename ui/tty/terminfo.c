/* ncurses draws 24-bit colour only for "direct" terminal types, which lose the palette and which few users
 * set. So weir derives an entry that has both, in the compiled format of term(5), and hands it over in
 * TERMINFO. */
#include <string.h>
#include <unistd.h>

#include "screen.h"
#include "weir/base.h"

#include <curses.h>
#include <term.h>

enum { MAGIC_WIDE_NUMBERS = 01036, ABSENT = -1 };

#define SET_COLOUR(basic, bright, extended)                                                       \
    "\033[%?%p1%{8}%<%t" basic "%p1%d%e%p1%{16}%<%t" bright "%p1%{8}%-%d%e%p1%{256}%<%t" extended \
    ";5;%p1%d%e" extended ";2;%p1%{256}%-%{65536}%/%d;%p1%{256}%-%{256}%/%{255}%&%d;%p1%{255}%&%d%;m"

static const char *string_for(const char *name)
{
    static const struct {
        const char *name, *value;
    } changes[] = {
        {"setaf", SET_COLOUR("3", "9", "38")},
        {"setab", SET_COLOUR("4", "10", "48")},
        {"prot", "\033[9m"},
        {"sgr", NULL}, /* it would be preferred to `prot` */
        {"initc", NULL},
        {"oc", NULL},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(changes); i++)
        if (str_equal(changes[i].name, name))
            return changes[i].value;
    const char *value = tigetstr(name);
    return (intptr_t)value == ABSENT ? NULL : value;
}

static int number_for(const char *name)
{
    if (str_equal(name, "colors"))
        return COLOUR_RGB(255, 255, 255) + 1;
    int value = tigetnum(name);
    return value < 0 ? ABSENT : value;
}

static void add_number(struct buffer *out, int value, int size)
{
    for (int i = 0; i < size; i++)
        buffer_add_char(out, (char)((uint32_t)value >> (8 * i)));
}

static void add_section(struct buffer *out, const struct buffer *section)
{
    buffer_add(out, section->data, section->length);
    if (out->length % 2)
        buffer_add_char(out, 0);
}

static void compile_current(const char *term, struct buffer *out)
{
    AUTO_BUFFER struct buffer flags = {0}, numbers = {0}, offsets = {0}, table = {0};
    for (size_t i = 0; boolnames[i]; i++)
        buffer_add_char(&flags, (char)(tigetflag(boolnames[i]) > 0 && !str_equal(boolnames[i], "ccc")));
    for (size_t i = 0; numnames[i]; i++)
        add_number(&numbers, number_for(numnames[i]), 4);
    for (size_t i = 0; strnames[i]; i++) {
        const char *value = string_for(strnames[i]);
        add_number(&offsets, value ? (int)table.length : ABSENT, 2);
        if (value)
            buffer_add(&table, value, strlen(value) + 1);
    }

    const size_t header[] = {MAGIC_WIDE_NUMBERS, strlen(term) + 1,   flags.length,
                             numbers.length / 4, offsets.length / 2, table.length};
    for (size_t i = 0; i < ARRAY_LENGTH(header); i++)
        add_number(out, (int)header[i], 2);
    buffer_add(out, term, strlen(term) + 1);
    add_section(out, &flags);
    add_section(out, &numbers);
    add_section(out, &offsets);
    add_section(out, &table);

    /* One extended flag, RGB. Without it ncurses would allocate a table of all the colours. */
    static const char extended[] = {1, 0, 0, 0, 0, 0, 1, 0, 4, 0, 1, 0, 0, 0, 'R', 'G', 'B', 0};
    buffer_add(out, extended, sizeof(extended));
}

char *terminfo_with_rgb(const char *term)
{
    int status;
    if (!term || setupterm(term, STDOUT_FILENO, &status) != OK)
        return NULL;
    AUTO_BUFFER struct buffer entry = {0};
    if (tigetnum("colors") >= 256)
        compile_current(term, &entry);
    del_curterm(cur_term);
    if (entry.length == 0)
        return NULL;
    AUTO_FREE char *hex = bytes_hex(buffer_bytes(&entry));
    return str_format("hex:%s", hex);
}
