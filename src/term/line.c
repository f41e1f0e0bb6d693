#include "line.h"

#include <stdlib.h>
#include <string.h>

/* An encoded line is UTF-8, one cell a character, with these control bytes between. */
enum mark {
    MARK_WRAPPED = 1, /* first, if at all */
    MARK_STYLE,       /* foreground, background and flags follow, as numbers */
    MARK_WIDE,        /* the next character takes two cells */
    MARK_JOIN,        /* the next character belongs to the last cell */
    MARK_LINK,        /* counted bytes follow: the target of the next cells, or nothing */
};

bool term_place_before(struct term_place a, struct term_place b)
{
    return a.line < b.line || (a.line == b.line && a.col < b.col);
}

void term_line_release(struct term_line *line)
{
    free(line->cells);
    strings_release(&line->links);
    *line = (struct term_line){0};
}

bool term_link_is_plain(struct bytes target)
{
    for (size_t i = 0; i < target.length; i++)
        if (target.data[i] <= ' ' || target.data[i] > '~')
            return false;
    return target.length > strlen("https://") && target.length <= TERM_LINK_MAX_BYTES &&
           (memcmp(target.data, "http://", strlen("http://")) == 0 ||
            memcmp(target.data, "https://", strlen("https://")) == 0);
}

static bool uses_link(const struct term_line *line, size_t link)
{
    for (int col = 0; col < line->length; col++)
        if (line->cells[col].link == link)
            return true;
    return false;
}

uint8_t line_link(struct term_line *line, const char *target)
{
    struct strings *links = &line->links;
    if (!target)
        return 0;
    for (size_t i = 0; i < links->count; i++)
        if (str_equal(links->items[i], target))
            return (uint8_t)(i + 1);
    if (links->count < TERM_LINE_LINKS) {
        strings_add(links, target);
        return (uint8_t)links->count;
    }
    for (size_t i = 0; i < links->count; i++) {
        if (!uses_link(line, i + 1)) {
            str_replace(&links->items[i], target);
            return (uint8_t)(i + 1);
        }
    }
    return 0;
}

const char *line_link_at(const struct term_line *line, int col)
{
    return line->cells[col].link ? line->links.items[line->cells[col].link - 1] : NULL;
}

bool style_same(struct term_style a, struct term_style b)
{
    return a.fg == b.fg && a.bg == b.bg && a.flags == b.flags;
}

bool point_may_lead(uint32_t point)
{
    return (point >= ' ' && point <= '~') || !text_is_unsafe(point);
}

bool point_may_follow(uint32_t point)
{
    bool variation_selector = point >= 0xfe00 && point <= 0xfe0f;
    return point == TERM_JOINER || variation_selector || (point > '~' && !text_is_unsafe(point));
}

static struct term_cell blank_on(term_colour background)
{
    return (struct term_cell){
        .points = {' '}, .style = {TERM_DEFAULT, background, 0}, .count = 1, .width = 1};
}

static void extend(struct term_line *line, int length)
{
    enum { STEP = 32 };
    if (length > line->capacity) {
        line->capacity = (length + STEP - 1) / STEP * STEP;
        line->cells = mem_resize(line->cells, (size_t)line->capacity, sizeof(*line->cells));
    }
    const struct term_cell blank = blank_on(TERM_DEFAULT);
    while (line->length < length)
        line->cells[line->length++] = blank;
}

/* Makes sure that no wide cell lies across the left edge of `col`. */
static void split_at(struct term_line *line, int col)
{
    if (col > 0 && col < line->length && line->cells[col].width == 0)
        line->cells[col - 1] = line->cells[col] = blank_on(line->cells[col - 1].style.bg);
}

void line_put(struct term_line *line, int col, const struct term_cell *cell)
{
    if (col == line->length && col + cell->width <= line->capacity) {
        line->length += cell->width; /* as most text comes: at the end, with nothing to mend or fill */
    } else {
        split_at(line, col);
        split_at(line, col + cell->width);
        extend(line, col + cell->width);
    }
    line->cells[col] = *cell;
    if (cell->width == 2)
        line->cells[col + 1] = (struct term_cell){.style = cell->style};
}

void line_cut(struct term_line *line, int length)
{
    split_at(line, length);
    if (line->length > length)
        line->length = length;
}

void line_erase(struct term_line *line, int from, int to, term_colour background)
{
    if (background == TERM_DEFAULT && to >= line->length) {
        line_cut(line, from);
        return;
    }
    split_at(line, from);
    split_at(line, to);
    extend(line, to);
    for (int col = from; col < to; col++)
        line->cells[col] = blank_on(background);
}

void line_shift(struct term_line *line, int from, int to, int by, term_colour background)
{
    int kept = to - from - abs(by);
    if (kept <= 0) {
        line_erase(line, from, to, background);
        return;
    }

    int source = by > 0 ? from : from - by;
    extend(line, to);
    split_at(line, from);
    split_at(line, to);
    split_at(line, source);
    split_at(line, source + kept);
    memmove(&line->cells[source + by], &line->cells[source], (size_t)kept * sizeof(*line->cells));

    int gap = by > 0 ? from : from + kept;
    for (int col = gap; col < gap + abs(by); col++)
        line->cells[col] = blank_on(background);
}

static bool is_plain_blank(const struct term_cell *cell)
{
    return cell->count == 1 && cell->width == 1 && cell->points[0] == ' ' && cell->style.bg == TERM_DEFAULT &&
           !(cell->style.flags & (TERM_UNDERLINE | TERM_REVERSE | TERM_STRIKE));
}

int line_extent(const struct term_line *line)
{
    int length = line->length;
    while (!line->wrapped && length > 0 && is_plain_blank(&line->cells[length - 1]))
        length--;
    return length;
}

void line_text(const struct term_line *line, int from, int to, struct buffer *out)
{
    for (int col = from; col < to && col < line->length; col++)
        for (int i = 0; i < line->cells[col].count; i++)
            buffer_add_utf8(out, line->cells[col].points[i]);
}

void packed_put_number(struct buffer *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        buffer_add_char(out, (char)(number | 0x80));
    buffer_add_char(out, (char)number);
}

void packed_put_bytes(struct buffer *out, struct bytes bytes)
{
    packed_put_number(out, bytes.length);
    buffer_add(out, bytes.data, bytes.length);
}

int64_t packed_number(struct packed *reader, int64_t most)
{
    int64_t number = 0;
    for (int shift = 0; shift < 63 && reader->rest.length && !reader->failed; shift += 7) {
        uint8_t byte = reader->rest.data[0];
        reader->rest = bytes_from(reader->rest, 1);
        number |= (int64_t)(byte & 0x7f) << shift;
        if (number > most)
            break;
        if (!(byte & 0x80))
            return number;
    }
    reader->failed = true;
    return 0;
}

struct bytes packed_bytes(struct packed *reader)
{
    size_t length = (size_t)packed_number(reader, INT32_MAX);
    if (length > reader->rest.length) {
        reader->failed = true;
        length = 0;
    }
    struct bytes counted = {reader->rest.data, length};
    reader->rest = bytes_from(reader->rest, length);
    return counted;
}

/* Encodes the cells from `col` on that are plain ASCII in `style`, as most are, and returns where they end.
 */
static int encode_ascii(const struct term_line *line, int col, int end, struct term_style style, uint8_t link,
                        struct buffer *out)
{
    char *text = buffer_reserve(out, (size_t)(end - col));
    size_t length = 0;
    for (; col < end; col++) {
        const struct term_cell *cell = &line->cells[col];
        if (cell->count != 1 || cell->width != 1 || cell->points[0] > '~' ||
            !style_same(cell->style, style) || cell->link != link)
            break;
        text[length++] = (char)cell->points[0];
    }
    buffer_commit(out, length);
    return col;
}

void line_encode(const struct term_line *line, struct buffer *out)
{
    struct term_style style = TERM_PLAIN;
    int end = line_extent(line), changes = 0;
    uint8_t link = 0;
    if (line->wrapped)
        buffer_add_char(out, MARK_WRAPPED);
    for (int col = 0; (col = encode_ascii(line, col, end, style, link, out)) < end; col++) {
        const struct term_cell *cell = &line->cells[col];
        if (!style_same(cell->style, style)) {
            style = cell->style;
            buffer_add_char(out, MARK_STYLE);
            packed_put_number(out, (uint32_t)(style.fg - TERM_DEFAULT));
            packed_put_number(out, (uint32_t)(style.bg - TERM_DEFAULT));
            packed_put_number(out, style.flags);
        }
        if (cell->width && cell->link != link) {
            link = cell->link;
            buffer_add_char(out, MARK_LINK);
            /* Or two links in turn would be spelled out for each cell. */
            packed_put_bytes(out,
                             bytes_of(link && changes++ < TERM_LINE_LINKS ? line_link_at(line, col) : ""));
        }
        for (int i = 0; i < cell->count; i++) {
            if (i > 0 || cell->width == 2)
                buffer_add_char(out, i > 0 ? MARK_JOIN : MARK_WIDE);
            buffer_add_utf8(out, cell->points[i]);
        }
    }
}

bool line_encoded_is_wrapped(struct bytes encoded)
{
    return encoded.length > 0 && encoded.data[0] == MARK_WRAPPED;
}

static struct term_style read_style(struct packed *reader)
{
    struct term_style style;
    style.fg = (term_colour)packed_number(reader, TERM_COLOUR_MAX - TERM_DEFAULT) + TERM_DEFAULT;
    style.bg = (term_colour)packed_number(reader, TERM_COLOUR_MAX - TERM_DEFAULT) + TERM_DEFAULT;
    style.flags = (uint8_t)packed_number(reader, UINT8_MAX);
    return style;
}

static bool join_last(struct term_line *line, uint32_t point)
{
    if (line->length == 0 || !point_may_follow(point))
        return false;
    struct term_cell *cell = &line->cells[line->length - 1];
    cell -= cell->width == 0;
    if (cell->count == TERM_CELL_POINTS)
        return false;
    cell->points[cell->count++] = point;
    return true;
}

static bool decode_character(struct packed *reader, uint8_t mark, struct term_style style, uint8_t link,
                             struct term_line *line)
{
    struct term_cell cell = {.style = style, .count = 1, .width = mark == MARK_WIDE ? 2 : 1, .link = link};
    size_t length = reader->rest.length ? utf8_decode(reader->rest, &cell.points[0]) : 0;
    if (length == 0)
        return false;
    reader->rest = bytes_from(reader->rest, length);

    if (mark == MARK_JOIN)
        return join_last(line, cell.points[0]);
    if (!point_may_lead(cell.points[0]) || line->length + cell.width > TERM_MAX_COLS)
        return false;
    line_put(line, line->length, &cell);
    return true;
}

static uint8_t read_link(struct packed *reader, struct term_line *line)
{
    struct bytes target = packed_bytes(reader);
    AUTO_FREE char *text =
        term_link_is_plain(target) ? str_copy_n((const char *)target.data, target.length) : NULL;
    return line_link(line, text);
}

bool line_decode(struct bytes encoded, struct term_line *out)
{
    uint8_t link = 0;
    strings_release(&out->links);
    out->length = 0;
    out->wrapped = line_encoded_is_wrapped(encoded);

    struct packed reader = {bytes_from(encoded, out->wrapped)};
    struct term_style style = TERM_PLAIN;
    while (reader.rest.length && !reader.failed) {
        uint8_t mark = reader.rest.data[0];
        if (mark >= MARK_STYLE && mark <= MARK_LINK)
            reader.rest = bytes_from(reader.rest, 1);
        if (mark == MARK_STYLE)
            style = read_style(&reader);
        else if (mark == MARK_LINK)
            link = read_link(&reader, out);
        else if (!decode_character(&reader, mark, style, link, out))
            return false;
    }
    return !reader.failed;
}

void term_plain_text(struct bytes text, struct buffer *out)
{
    while (text.length) {
        uint32_t point = 0;
        size_t length = utf8_decode(text, &point);
        if (length && (point == '\n' || point == '\t' || point == TERM_JOINER || !text_is_unsafe(point)))
            buffer_add(out, text.data, length);
        text = bytes_from(text, length ? length : 1);
    }
}
