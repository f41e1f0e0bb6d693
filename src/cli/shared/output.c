/* Standard output: colour, JSON and tables. */
#include "command.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <wchar.h>

enum { COLUMN_GAP = 2 };

struct table_cell {
    enum tone tone;
    char *text; /* escaped */
};

bool output_has_colour(void)
{
    const char *no_colour = getenv("NO_COLOR");
    return !(no_colour && *no_colour) && !str_equal(getenv("TERM"), "dumb") && output_is_terminal();
}

static void put_toned(enum tone tone, const char *safe_text)
{
    static const char *const codes[] = {
        [TONE_STRONG] = "1",     [TONE_FAINT] = "2", [TONE_GOOD] = "32",
        [TONE_WARNING] = "1;33", [TONE_BAD] = "31",  [TONE_ACCENT] = "36",
    };
    if (codes[tone] && output_has_colour())
        printf("\033[%sm%s\033[m", codes[tone], safe_text);
    else
        fputs(safe_text, stdout);
}

void print_toned(enum tone tone, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = str_vformat(format, arguments);
    va_end(arguments);
    AUTO_BUFFER struct buffer safe = {0};
    text_escape_lines(&safe, bytes_of(text));
    put_toned(tone, buffer_text(&safe));
}

void print_json(struct json_list *list)
{
    AUTO_FREE char *text = json_list_take(list);
    puts(text);
}

void table_headings(struct table *table, ...)
{
    va_list arguments;
    va_start(arguments, table);
    for (const char *heading; (heading = va_arg(arguments, const char *)); table->columns++)
        table_add(table, TONE_FAINT, "%s", heading);
    va_end(arguments);
}

void table_add(struct table *table, enum tone tone, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = str_vformat(format, arguments);
    va_end(arguments);
    *ARRAY_PUSH(table->cells, table->count) = (struct table_cell){tone, text_escape(text)};
}

static int width_of(const char *safe_text)
{
    int width = 0;
    uint32_t code_point;
    size_t length;
    for (struct bytes rest = bytes_of(safe_text); (length = utf8_decode(rest, &code_point));
         rest = bytes_from(rest, length))
        width += abs(wcwidth((wchar_t)code_point));
    return width;
}

/* A longer cell pushes its own row along, and leaves the others as they are. */
enum { ALIGNED_MAX_WIDTH = 120 };

void table_print(struct table *table)
{
    setlocale(LC_CTYPE, "C.UTF-8");
    size_t columns = table->columns ? table->columns : 1;
    AUTO_FREE int *widths = mem_zeroed(columns, sizeof *widths);
    for (size_t i = 0; i < table->count; i++)
        if (width_of(table->cells[i].text) > widths[i % columns] &&
            width_of(table->cells[i].text) <= ALIGNED_MAX_WIDTH)
            widths[i % columns] = width_of(table->cells[i].text);

    int owed_spaces = 0;
    for (size_t i = 0; i < table->count; i++) {
        const struct table_cell *cell = &table->cells[i];
        if (*cell->text) {
            printf("%*s", owed_spaces, "");
            owed_spaces = 0;
            put_toned(cell->tone, cell->text);
        }
        int unused = widths[i % columns] - width_of(cell->text);
        owed_spaces += (unused > 0 ? unused : 0) + COLUMN_GAP;
        if (i % columns == columns - 1) {
            putchar('\n');
            owed_spaces = 0;
        }
        free(cell->text);
    }
    free(table->cells);
    *table = (struct table){0};
}
