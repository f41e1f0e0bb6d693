/* One frame, as cells. Canvases draw on it, and the screen sends what differs from the last frame. */
#ifndef WEIR_UI_DRAW_GRID_H
#define WEIR_UI_DRAW_GRID_H

#include "canvas.h"
#include "weir/base.h"

enum { CLUSTER_MAX_POINTS = 12 };

/* Has no padding, so that rows can be compared as bytes. */
struct grid_cell {
    uint32_t point;
    uint32_t cluster_hash;
    uint32_t link; /* the hash of one of the grid's links; or 0 */
    colour fg, bg;
    uint16_t cluster; /* 1 + an index into the grid's clusters, when there is more than `point` */
    uint8_t flags;
    uint8_t width; /* 0 in the right half of a wide character */
};

struct grid_cluster {
    uint32_t points[CLUSTER_MAX_POINTS];
    size_t count;
};

struct grid {
    int rows, cols;
    struct grid_cell *cells;
    struct grid_cluster *clusters;
    size_t cluster_count;
    struct strings links;       /* each is "HASH;TARGET" */
    int cursor_row, cursor_col; /* -1 when hidden */
    bool utf8;
    struct theme theme;
};

/* Starts a blank frame of this size, and returns the whole of it. */
struct canvas grid_begin(struct grid *grid, int rows, int cols);
void grid_release(struct grid *grid);
const char *grid_link(const struct grid *grid, uint32_t hash); /* or NULL */

static inline struct grid_cell *grid_at(const struct grid *grid, int row, int col)
{
    return &grid->cells[(size_t)row * (size_t)grid->cols + (size_t)col];
}

#endif
