/* The list of all keys, from the tables of actions. */
#include <stdlib.h>
#include <sys/param.h>

#include "panes.h"

enum { COLUMN_COLS = 58, KEY_COLS = 14 };

struct help_line {
    const char *action; /* NULL for a heading or a gap */
    const char *text;
};

struct help {
    struct help_line *lines;
    size_t count;
};

static void add_line(struct help *help, const char *action, const char *text)
{
    *ARRAY_PUSH(help->lines, help->count) = (struct help_line){action, text};
}

static void add_group(struct help *help, struct action_group group)
{
    if (!group.actions->name)
        return;
    add_line(help, NULL, group.title);
    for (const struct action *action = group.actions; action->name; action++)
        add_line(help, action->name, action->help);
    add_line(help, NULL, "");
}

/* The view that has the focus comes first. */
static void collect(const struct ui *ui, struct help *help)
{
    int focused = ui->focus == FOCUS_VIEW ? OWN_GROUP_COUNT + (int)ui->tab : -1;
    if (focused >= 0)
        add_group(help, action_group(ui, focused));
    for (int group = 0; group < ACTION_GROUP_COUNT; group++)
        if (group != focused)
            add_group(help, action_group(ui, group));
    help->count--;
}

static void draw_line(const struct ui *ui, struct pen pen, const struct help_line *line)
{
    if (!line->action) {
        pen_text(&pen, ROLE_STRONG, line->text);
        return;
    }
    const struct binding *binding = keymap_find(&ui->keymap, line->action);
    AUTO_BUFFER struct buffer keys = {0};
    for (size_t i = 0; i < binding->count && keys.length < KEY_COLS / 2; i++)
        buffer_addf(&keys, "%s%s", i ? " " : "", key_name(binding->keys[i]).text);
    pen_column(&pen, ROLE_KEY, buffer_text(&keys), KEY_COLS, FIT_LEFT);
    pen_text(&pen, ROLE_TEXT, line->text);
}

void help_draw(struct ui *ui, const struct canvas *screen)
{
    struct help help = {0};
    collect(ui, &help);
    int count = (int)help.count, columns = MAX(MIN((screen->cols - 4) / COLUMN_COLS, 3), 1);
    int height = (count + columns - 1) / columns;
    int width = columns == 1 ? COLUMN_COLS + 12 : columns * COLUMN_COLS;
    struct canvas box = draw_box(screen, MIN(height + 2, screen->rows - 6), width, ROLE_FOCUS, "Keys");

    int page = box.rows - 2, step = box.cols / columns;
    ui->help_scroll = MAX(MIN(ui->help_scroll, height - page), 0);
    for (int i = 0; i < count; i++) {
        struct canvas column = canvas_part(&box, 0, i / height * step, page, step - (columns > 1));
        draw_line(ui, pen_at(&column, i % height - ui->help_scroll, 0), &help.lines[i]);
    }
    struct pen pen = pen_at(&box, box.rows - 1, 0);
    if (ui->help_scroll < height - page)
        draw_hint(&pen, ROLE_KEY, ui_key_for(ui, "down"), "more");
    draw_hint(&pen, ROLE_KEY, "esc", "close");
    pen_right(&pen, ROLE_MUTED, "[keys] in your config.ini rebinds them");
    free(help.lines);
}
