#include "theme.h"

#include <stdlib.h>
#include <string.h>

#include "weir/config/ini.h"
#include "weir/sys.h"

enum { THEME_VERSION = 1 };

static const char *const role_names[ROLE_COUNT + 1] = {
    [ROLE_TEXT] = "text",
    [ROLE_MUTED] = "muted",
    [ROLE_STRONG] = "strong",
    [ROLE_ACCENT] = "accent",
    [ROLE_KEY] = "key",
    [ROLE_GOOD] = "good",
    [ROLE_WARNING] = "warning",
    [ROLE_DANGER] = "danger",
    [ROLE_BORDER] = "border",
    [ROLE_FOCUS] = "focus",
    [ROLE_TAB] = "tab",
    [ROLE_SELECTED] = "selected",
    [ROLE_CURRENT] = "current",
    [ROLE_BAR] = "bar",
    [ROLE_QUESTION] = "request",
    [ROLE_TRUSTED] = "trusted",
    [ROLE_MATCH] = "match",
    [ROLE_ADDED] = "added",
    [ROLE_REMOVED] = "removed",
    [ROLE_ADDED_WORD] = "added_word",
    [ROLE_REMOVED_WORD] = "removed_word",
    [ROLE_HUNK] = "hunk",
};

/* In the order of enum style_flag, and of the palette. */
static const char *const flag_names[] = {"bold", "dim", "italic", "underline", "reverse", NULL};
static const char *const colour_names[] = {"black",   "red",  "green", "yellow", "blue",
                                           "magenta", "cyan", "white", NULL};

static int index_of(const char *const *names, const char *word)
{
    for (int i = 0; names[i]; i++)
        if (str_equal(names[i], word))
            return i;
    return -1;
}

static bool colour_parse(const char *word, colour *out)
{
    const char *bright = str_after(word, "bright-"), *hex = str_after(word, "0x");
    int named = index_of(colour_names, bright ? bright : word);
    int64_t number;
    if (str_equal(word, "default"))
        *out = COLOUR_DEFAULT;
    else if (named >= 0)
        *out = named + (bright ? 8 : 0);
    else if (hex && strlen(hex) == 6 && strspn(hex, "0123456789abcdef") == 6)
        *out = COLOUR_RGB_BASE + (colour)strtol(hex, NULL, 16);
    else if (number_parse(word, 0, 255, &number))
        *out = (colour)number;
    else
        return false;
    return true;
}

static int look_parse(char *text, struct style *out, struct error *err)
{
    AUTO_STRINGS struct strings words = {0};
    str_lower(text);
    strings_split(&words, text, " \t");
    *out = STYLE_PLAIN;
    for (size_t i = 0; i < words.count; i++) {
        int flag = index_of(flag_names, words.items[i]);
        bool background = str_equal(words.items[i], "on") && i + 1 < words.count;
        i += background;
        if (flag >= 0)
            out->flags |= 1u << flag;
        else if (!colour_parse(words.items[i], background ? &out->bg : &out->fg))
            return error_set(err,
                             "'%s' is no colour or attribute; write, say, 'bold red on 236' or '0xff8700'",
                             words.items[i]);
    }
    return 0;
}

int style_parse(const char *text, int colours, struct style *out, struct error *err)
{
    AUTO_STRINGS struct strings looks = {0};
    strings_split(&looks, text, "|");
    if (looks.count == 0)
        return error_set(err, "a role needs a look, such as 'default'");
    bool chosen = false;
    for (size_t i = 0; i < looks.count; i++) {
        struct style look;
        if (look_parse(looks.items[i], &look, err) < 0)
            return -1;
        if (!chosen)
            *out = look;
        chosen = chosen || (look.fg < colours && look.bg < colours);
    }
    return 0;
}

static int apply_role(const struct ini_entry *entry, int colours, struct theme *theme, struct error *err)
{
    if (str_equal(entry->section, "theme")) {
        if (!str_equal(entry->key, "version"))
            return error_set(err, "unknown key '%s'; [theme] has only 'version'", entry->key);
        int64_t version;
        if (!number_parse(entry->value, 1, THEME_VERSION, &version))
            return error_set(err, "this weir reads themes of version %d, not '%s'; upgrade weir",
                             THEME_VERSION, entry->value);
        return 0;
    }
    if (!str_equal(entry->section, "roles"))
        return ini_unknown("section", entry->section, (const char *const[]){"theme", "roles", NULL}, err);
    int role = index_of(role_names, entry->key);
    if (role < 0)
        return ini_unknown("role", entry->key, role_names, err);
    return style_parse(entry->value, colours, &theme->styles[role], err);
}

/* Lays FOLDER/NAME.ini over the theme. Returns 0 when there is no such file. */
static int apply_file(const char *folder, const char *name, int colours, struct theme *theme,
                      struct error *err)
{
    AUTO_FREE char *path = str_format("%s/%s.ini", folder, name);
    AUTO_INI struct ini ini = {0};
    int found = ini_load(path, &ini, err);
    for (size_t i = 0; found > 0 && i < ini.count; i++)
        if (apply_role(&ini.entries[i], colours, theme, err) < 0)
            return error_wrap(err, "%s:%u", path, ini.entries[i].line);
    return found;
}

int theme_load(const char *name, int colours, struct theme *out, struct error *err)
{
    AUTO_FREE char *installed = data_path("themes");
    AUTO_FREE char *config = path_config();
    AUTO_FREE char *own = path_join(config, "themes");
    if (colours == 0)
        name = "monochrome";
    for (int role = 0; role < ROLE_COUNT; role++)
        out->styles[role] = STYLE_PLAIN;

    /* The user's file needs only the roles that it changes. */
    int shipped = apply_file(installed, name, colours, out, err);
    if (shipped < 0 || (shipped == 0 && apply_file(installed, "dark", colours, out, err) < 0))
        return -1;
    int added = apply_file(own, name, colours, out, err);
    if (added == 0 && shipped == 0)
        return error_set(err,
                         "no theme '%s'; choose dark, light, high-contrast or monochrome, or write %s/%s.ini",
                         name, own, name);
    return added < 0 ? -1 : 0;
}

/* What xterm shows for a palette entry, or the 24 bits themselves. */
static uint32_t colour_rgb(colour wanted)
{
    static const uint32_t basic[16] = {0x000000, 0xcd0000, 0x00cd00, 0xcdcd00, 0x0000ee, 0xcd00cd,
                                       0x00cdcd, 0xe5e5e5, 0x7f7f7f, 0xff0000, 0x00ff00, 0xffff00,
                                       0x5c5cff, 0xff00ff, 0x00ffff, 0xffffff};
    static const uint32_t steps[6] = {0, 95, 135, 175, 215, 255};
    if (wanted >= COLOUR_RGB_BASE)
        return (uint32_t)(wanted - COLOUR_RGB_BASE);
    if (wanted < 16)
        return basic[wanted];
    if (wanted >= 232)
        return (uint32_t)(8 + (wanted - 232) * 10) * 0x010101;
    wanted -= 16;
    return steps[wanted / 36] << 16 | steps[wanted / 6 % 6] << 8 | steps[wanted % 6];
}

static int distance(uint32_t a, uint32_t b)
{
    int sum = 0;
    for (int shift = 0; shift < 24; shift += 8) {
        int difference = (int)(a >> shift & 0xff) - (int)(b >> shift & 0xff);
        sum += difference * difference;
    }
    return sum;
}

colour colour_reduce(colour wanted, int colours)
{
    if (wanted < colours)
        return wanted;
    if (colours < 8)
        return COLOUR_DEFAULT;
    /* Bright black is the usual grey: as black it would vanish. */
    if (wanted < 16)
        return wanted == 8 ? COLOUR_DEFAULT : wanted - 8;

    /* Users redefine the first 16, so the fixed part of the palette serves better where there is one. */
    uint32_t rgb = colour_rgb(wanted);
    colour best = colours >= 256 ? 16 : 0, end = colours >= 256 ? 256 : 8;
    int least = distance(rgb, colour_rgb(best));
    for (colour each = best + 1; each < end; each++) {
        int far = distance(rgb, colour_rgb(each));
        if (far < least) {
            best = each;
            least = far;
        }
    }
    return best;
}
