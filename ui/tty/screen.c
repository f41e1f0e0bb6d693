#include "screen.h"

#include <langinfo.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

#include "../draw/grid.h"
#include "weir/sys.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>

enum { ZERO_WIDTH_JOINER = 0x200d, EMOJI_SELECTOR = 0xfe0f, PLACEHOLDER = 0xa0 };

struct screen {
    SCREEN *curses;
    struct grid frame;
    struct grid_cell *sent; /* what ncurses has of the last frame; NULL when it has nothing */
    int colours;
    bool mouse, entered;
    char *title, *report;
};

void screen_emit(const char *bytes, size_t length)
{
    fd_write_all(STDOUT_FILENO, (struct bytes){(const uint8_t *)bytes, length});
}

static void emit_text(const char *text)
{
    screen_emit(text, strlen(text));
}

/* tmux takes 24-bit colour always, and reduces it if its own terminal has none. */
static bool takes_rgb(void)
{
    const char *hint = getenv("COLORTERM"), *term = getenv("TERM");
    return str_equal(hint, "truecolor") || str_equal(hint, "24bit") || getenv("TMUX") ||
           (term && str_ends_with(term, "-direct"));
}

static SCREEN *open_curses(void)
{
    AUTO_FREE char *entry = takes_rgb() ? terminfo_with_rgb(getenv("TERM")) : NULL;
    AUTO_FREE char *folder = str_copy(getenv("TERMINFO"));
    if (entry)
        setenv("TERMINFO", entry, 1);
    use_env(false);
    use_tioctl(true);
    SCREEN *curses = newterm(NULL, stdout, stdin);
    if (folder)
        setenv("TERMINFO", folder, 1);
    else
        unsetenv("TERMINFO");
    /* A type that this machine has no entry for, as over ssh, is nearly always a kind of xterm. */
    return curses ? curses : newterm("xterm-256color", stdout, stdin);
}

static int start_colours(void)
{
    const char *no_colour = getenv("NO_COLOR");
    if ((no_colour && *no_colour) || !has_colors() || start_color() != OK)
        return 0;
    use_default_colors();
    if (COLORS > COLOUR_RGB(255, 255, 255))
        return COLORS;
    return COLORS > 256 || COLORS == 88 ? 8 : COLORS;
}

struct screen *screen_open(bool mouse, struct error *err)
{
    setlocale(LC_CTYPE, "");
    struct screen *screen = NEW(struct screen);
    screen->frame.utf8 = str_equal(nl_langinfo(CODESET), "UTF-8");
    screen->mouse = mouse;
    screen->curses = open_curses();
    if (!screen->curses || !tigetstr("cup")) {
        error_format_set(err, "this terminal cannot show the dashboard; set TERM, say to xterm-256color");
        screen_close(screen);
        return NULL;
    }
    screen->colours = start_colours();
    raw();
    noecho();
    nonl();
    typeahead(-1);
    def_prog_mode();
    screen_enter(screen);
    return screen;
}

int screen_use_theme(struct screen *screen, const char *name, struct error *err)
{
    if (theme_load(name, screen->colours, &screen->frame.theme, err) == 0)
        return 0;
    struct error ignored; /* what was read before the fault stays, and is plain text at worst */
    theme_load("dark", screen->colours, &screen->frame.theme, &ignored);
    return -1;
}

void screen_close(struct screen *screen)
{
    if (!screen)
        return;
    screen_leave(screen);
    if (screen->curses && !isendwin())
        endwin();
    if (screen->curses)
        delscreen(screen->curses);
    grid_release(&screen->frame);
    free(screen->sent);
    free(screen);
}

void screen_enter(struct screen *screen)
{
    if (screen->entered)
        return;
    screen->entered = true;
    reset_prog_mode();
    refresh();
    emit_text("\033[22;2t\033[?2004h\033[?1004h" INPUT_MODES_ON);
    if (screen->mouse)
        emit_text("\033[?1002h\033[?1006h");
    screen_reset(screen);
}

void screen_leave(struct screen *screen)
{
    if (!screen->entered)
        return;
    screen->entered = false;
    if (screen->title)
        emit_text("\033]2;\a"); /* for terminals that keep no stack of titles */
    free(TAKE(screen->title));
    if (screen->report)
        emit_text("\033]7501;state=clear\033\\");
    free(TAKE(screen->report));
    emit_text(SCREEN_MODES_OFF);
    endwin();
    tcflush(STDIN_FILENO, TCIFLUSH); /* reports that came too late would reach the user's shell */
}

void screen_reset(struct screen *screen)
{
    struct winsize size;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0)
        resize_term(MIN(size.ws_row, SCREEN_MAX_ROWS), MIN(size.ws_col, SCREEN_MAX_COLS));
    free(TAKE(screen->sent));
    clear();
}

void screen_set_title(struct screen *screen, const char *title)
{
    if (!screen->entered || str_equal(screen->title, title))
        return;
    str_replace(&screen->title, title);
    AUTO_FREE char *safe = text_escape(title);
    AUTO_FREE char *sequence = str_format("\033]2;%s\a", safe);
    emit_text(sequence);
}

void screen_report(struct screen *screen, const char *fields)
{
    if (!screen->entered || str_equal(screen->report, fields))
        return;
    str_replace(&screen->report, fields);
    AUTO_FREE char *sequence = str_format("\033]7501;%s\033\\", fields);
    emit_text(sequence);
}

struct canvas screen_begin(struct screen *screen)
{
    return grid_begin(&screen->frame, LINES, COLS);
}

static struct grid_cluster cluster_of(const struct grid *grid, const struct grid_cell *cell)
{
    return cell->cluster ? grid->clusters[cell->cluster - 1] : (struct grid_cluster){{cell->point}, 1};
}

/* Whether ncurses cannot hold the cell, or could disagree with the terminal on its width and so shift the
 * rest of the row. ncurses gets a placeholder for such a cell, and the text is written over that, by
 * position. */
static bool is_irregular(const struct grid *grid, const struct grid_cell *cell)
{
    if (cell->point < 0x80 && !cell->cluster)
        return false;
    struct grid_cluster cluster = cluster_of(grid, cell);
    for (size_t i = 1; i < cluster.count; i++) {
        uint32_t point = cluster.points[i];
        if (point == ZERO_WIDTH_JOINER || point == EMOJI_SELECTOR || wcwidth((wchar_t)point) != 0)
            return true;
    }
    return cluster.count > CCHARW_MAX || wcwidth((wchar_t)cell->point) != cell->width;
}

/* The most columns that a terminal which joins none of its characters may give an irregular cell. */
static int widest(const struct grid *grid, const struct grid_cell *cell)
{
    return 2 * (int)cluster_of(grid, cell).count;
}

static const struct {
    enum style_flag flag;
    attr_t attribute;
    int code;
} attributes[] = {
    {STYLE_BOLD, A_BOLD, 1},           {STYLE_DIM, A_DIM, 2},        {STYLE_ITALIC, A_ITALIC, 3},
    {STYLE_UNDERLINE, A_UNDERLINE, 4}, {STYLE_BLINK, A_BLINK, 5},    {STYLE_REVERSE, A_REVERSE, 7},
    {STYLE_HIDDEN, A_INVIS, 8},        {STYLE_STRIKE, A_PROTECT, 9},
};

static void send_cell(const struct screen *screen, int row, int col, const struct grid_cell *cell)
{
    attr_t look = A_NORMAL;
    for (size_t i = 0; i < ARRAY_LENGTH(attributes); i++)
        look |= cell->flags & attributes[i].flag ? attributes[i].attribute : 0;
    colour fg = colour_reduce(cell->fg, screen->colours), bg = colour_reduce(cell->bg, screen->colours);
    int pair = fg == bg && (fg == COLOUR_DEFAULT || cell->fg != cell->bg) ? 0 : alloc_pair(fg, bg);
    pair = MAX(pair, 0);

    bool irregular = is_irregular(&screen->frame, cell);
    struct grid_cluster cluster = cluster_of(&screen->frame, cell);
    wchar_t text[CCHARW_MAX + 1] = {PLACEHOLDER};
    for (size_t i = 0; !irregular && i < cluster.count; i++)
        text[i] = (wchar_t)cluster.points[i];
    cchar_t character;
    setcchar(&character, text, look, 0, &pair);
    for (int i = 0; i < (irregular ? cell->width : 1); i++)
        mvadd_wchnstr(row, col + i, &character, 1);
}

static void add_colour(struct buffer *out, colour value, int base)
{
    if (value >= COLOUR_RGB_BASE) {
        value -= COLOUR_RGB_BASE;
        buffer_addf(out, ";%d;2;%d;%d;%d", base + 8, value >> 16, value >> 8 & 0xff, value & 0xff);
    } else if (value >= 8) {
        buffer_addf(out, ";%d;5;%d", base + 8, value);
    } else if (value != COLOUR_DEFAULT) {
        buffer_addf(out, ";%d", base + value);
    }
}

static void add_overlay(const struct screen *screen, int row, int col, struct buffer *out)
{
    const struct grid_cell *cell = grid_at(&screen->frame, row, col);
    buffer_addf(out, "\033[%d;%dH\033[0", row + 1, col + 1);
    for (size_t i = 0; i < ARRAY_LENGTH(attributes); i++)
        if (cell->flags & attributes[i].flag)
            buffer_addf(out, ";%d", attributes[i].code);
    add_colour(out, colour_reduce(cell->fg, screen->colours), 30);
    add_colour(out, colour_reduce(cell->bg, screen->colours), 40);
    buffer_add_char(out, 'm');
    struct grid_cluster cluster = cluster_of(&screen->frame, cell);
    while (cluster.count > 1 && cluster.points[cluster.count - 1] == ZERO_WIDTH_JOINER)
        cluster.count--; /* it would swallow whatever is written next */
    for (size_t i = 0; i < cluster.count; i++)
        buffer_add_utf8(out, cluster.points[i]);
}

/* ncurses knows no hyperlinks, so their cells are overlays too. The id joins the rows of one. */
static void change_link(const struct screen *screen, uint32_t *open, uint32_t wanted, struct buffer *out)
{
    const char *target = *open == wanted ? NULL : grid_link(&screen->frame, wanted);
    if (target)
        buffer_addf(out, "\033]8;id=weir%x;%s\033\\", wanted, target);
    else if (*open != wanted)
        buffer_add_text(out, "\033]8;;\033\\");
    *open = wanted;
}

/* Overlays are written for the whole row, because ncurses may repaint more of it than has changed. */
static void send_row(const struct screen *screen, int row, const struct grid_cell *sent,
                     struct buffer *overlays)
{
    const struct grid_cell *cells = grid_at(&screen->frame, row, 0);
    int first = 0, last = screen->frame.cols - 1;
    while (first < last && memcmp(&cells[first], &sent[first], sizeof *sent) == 0)
        first++;
    while (last > first && memcmp(&cells[last], &sent[last], sizeof *sent) == 0)
        last--;
    uint32_t link = 0;
    int spill_end = 0; /* what an overlay may have run over, such as a pane's border, is written again */
    for (int col = 0; col < screen->frame.cols; col++) {
        const struct grid_cell *cell = &cells[col];
        if (sent[col].link && !cell->link)
            wredrawln(stdscr, row, 1);
        if (cell->width == 0)
            continue;
        /* One more on each side, for the other half of a wide character. */
        if (col >= first - 1 && col <= last + 1)
            send_cell(screen, row, col, cell);
        change_link(screen, &link, cell->link, overlays);
        if (is_irregular(&screen->frame, cell))
            spill_end = MAX(spill_end, col + widest(&screen->frame, cell));
        if (link || col < spill_end)
            add_overlay(screen, row, col, overlays);
    }
    change_link(screen, &link, 0, overlays);
}

void screen_show(struct screen *screen)
{
    const struct grid *frame = &screen->frame;
    if (!screen->entered)
        return;
    size_t row_bytes = (size_t)frame->cols * sizeof(struct grid_cell);
    if (!screen->sent)
        screen->sent = mem_zeroed((size_t)frame->rows, row_bytes);

    AUTO_BUFFER struct buffer overlays = {0};
    for (int row = 0; row < frame->rows; row++) {
        struct grid_cell *sent = &screen->sent[(size_t)row * (size_t)frame->cols];
        if (memcmp(sent, grid_at(frame, row, 0), row_bytes) == 0)
            continue;
        send_row(screen, row, sent, &overlays);
        memcpy(sent, grid_at(frame, row, 0), row_bytes);
    }

    bool cursor = frame->cursor_row >= 0;
    if (!cursor)
        curs_set(0);
    move(MAX(frame->cursor_row, 0), MAX(frame->cursor_col, 0));
    refresh();
    if (overlays.length) {
        AUTO_FREE char *kept = str_format("\0337\033[?7l%s\033[?7h\0338", overlays.data);
        emit_text(kept);
    }
    if (cursor)
        curs_set(1);
}
