/* Colours have roles, not values. A theme, read from themes/NAME.ini, gives each role its look. */
#ifndef WEIR_UI_DRAW_THEME_H
#define WEIR_UI_DRAW_THEME_H

#include <stdbool.h>
#include <stdint.h>

struct error;

/* The terminal's default, an index into its palette (0 to 255), or 24 bits. */
typedef int32_t colour;
#define COLOUR_DEFAULT ((colour)-1)
#define COLOUR_RGB_BASE 256
#define COLOUR_RGB(red, green, blue) ((colour)(COLOUR_RGB_BASE + ((red) << 16 | (green) << 8 | (blue))))

enum style_flag {
    STYLE_BOLD = 1 << 0,
    STYLE_DIM = 1 << 1,
    STYLE_ITALIC = 1 << 2,
    STYLE_UNDERLINE = 1 << 3,
    STYLE_REVERSE = 1 << 4,
    STYLE_BLINK = 1 << 5,
    STYLE_STRIKE = 1 << 6,
    STYLE_HIDDEN = 1 << 7,
};

struct style {
    colour fg, bg;
    unsigned flags; /* of enum style_flag */
};

#define STYLE_PLAIN ((struct style){COLOUR_DEFAULT, COLOUR_DEFAULT, 0})

enum role {
    ROLE_TEXT,
    ROLE_MUTED,
    ROLE_STRONG,
    ROLE_ACCENT,
    ROLE_KEY,
    ROLE_GOOD,
    ROLE_WARNING,
    ROLE_DANGER,
    ROLE_BORDER,
    ROLE_FOCUS,    /* the frame of the focused pane */
    ROLE_TAB,      /* the tab that is showing */
    ROLE_SELECTED, /* the row under the cursor, in the focused pane */
    ROLE_CURRENT,  /* the same, in another pane */
    ROLE_BAR,      /* the header, and the status line of a zoomed terminal */
    ROLE_QUESTION, /* the status line while a request waits */
    ROLE_TRUSTED,  /* the badge of trusted mode */
    ROLE_MATCH,    /* a search hit */
    ROLE_ADDED,
    ROLE_REMOVED,
    ROLE_ADDED_WORD,
    ROLE_REMOVED_WORD,
    ROLE_HUNK,
    ROLE_COUNT,
};

struct theme {
    struct style styles[ROLE_COUNT];
};

/* Loads the theme `name`: the user's own, else one that is installed. A role may list several looks, and gets
 * the first that a terminal with `colours` colours can show; with none, the theme is `monochrome`. */
int theme_load(const char *name, int colours, struct theme *out, struct error *err);

/* Reads looks such as "bold yellow on 236 | reverse". */
int style_parse(const char *text, int colours, struct style *out, struct error *err);

/* The nearest to `wanted` that a terminal with `colours` colours has. */
colour colour_reduce(colour wanted, int colours);

#endif
