/* The Changes tab: the files that the session changed, and the diff of one. changes.c has the keys,
 * changes_load.c the reading, changes_work.c the marks and what is done with them, changes_remarks.c the
 * remarks, and changes_draw.c the drawing. */
#ifndef WEIR_UI_VIEWS_CHANGES_H
#define WEIR_UI_VIEWS_CHANGES_H

#include "../state/view.h"
#include "weir/client.h"

enum {
    CHANGES_MAX_FILES = 20000,     /* that are listed */
    CHANGES_MAX_LINE_BYTES = 4000, /* that are shown of one line */
    CHANGES_MAX_DIFF_BYTES = 2 << 20,
};

enum { ORIGIN_HUNK = '@' };

/* A line of a diff or the head of a hunk, escaped and with its tabs spread. */
struct diff_line {
    char origin; /* as in struct work_line, or ORIGIN_HUNK */
    char *text;
    int64_t number;
    size_t hunk;
    const char *counterpart; /* the text that it replaces or is replaced by, or NULL */
    bool fresh;              /* it has come since the user's last look */
};

/* As much of a line as fits on a row. */
struct diff_row {
    const struct diff_line *line;
    size_t offset, length;
};

struct shown_diff {
    char *path;    /* NULL when there is none */
    char *problem; /* why it could not be read */
    struct diff_line *lines;
    size_t line_count, hunk_count;
    bool cut;
    int64_t highest_number;
    struct diff_row *rows;
    size_t row_count;
    int width; /* that `rows` were made for */
};

struct changes_tab {
    struct view view;
    bool focused;

    const struct work_saved *saved; /* the row's */
    bool stepping;                  /* a checkpoint is on show, in place of the session's work */
    int64_t checkpoint;             /* its number */
    size_t commit;                  /* counted from 1: the one of `arrival` that is on show instead; or 0 */
    char *other;                    /* the id of a session that it is compared with instead; or NULL */
    struct work_id from, to;        /* what should be on show */

    struct work_arrival arrival;
    struct work_id previewed; /* the review that `arrival` was last asked for */
    bool previewing;
    struct work_id looked; /* the look against which what is on show is marked */

    struct work_changes changes; /* what is on show */
    bool shows_step;             /* whether that is something else than its work */

    struct shown_diff diff;
    bool loading;
    bool loading_files, loading_step; /* what was asked for */
    int64_t loading_since;
    char *problem;

    size_t *listed; /* the files that pass the filter, as indexes */
    char *chosen;   /* the path under the cursor */
    struct list files, rows;
    bool reading;                          /* the keys move in the diff */
    struct canvas files_place, diff_place; /* from the view's corner, for the mouse */

    struct selection marks; /* while there are any, what is on show stays */
    struct work_options
        order; /* what the user is asked to confirm; it does not move with the screen behind */
    bool working;
};

/* Loading */

/* Brings the list in step with the filter, and starts to read whatever should be on show and is not. */
void changes_refresh(struct changes_tab *tab);
void changes_choose(struct changes_tab *tab); /* call after moving the cursor of `files` */
bool changes_are_current(const struct changes_tab *tab);
void shown_diff_release(struct shown_diff *diff);

/* Each is NULL when there is none. The diff is the chosen file's, once that has been read. */
const struct work_file *changes_chosen_file(const struct changes_tab *tab);
const struct shown_diff *changes_chosen_diff(const struct changes_tab *tab);
const struct diff_line *changes_chosen_line(const struct changes_tab *tab); /* only while reading */
const struct work_checkpoint *changes_checkpoint(const struct changes_tab *tab);

const struct work_commit *changes_commit(const struct changes_tab *tab);
const struct row *changes_other(const struct changes_tab *tab);
bool changes_is_aside(const struct changes_tab *tab); /* something else than its work should be on show */

/* Remarks, and looks */

const struct work_remark *changes_remark_on(const struct changes_tab *tab,
                                            const struct diff_line *line); /* NULL: the file */
void changes_remark(struct view *view);
void changes_send_remarks(struct view *view);
void changes_note_look(struct changes_tab *tab); /* the user has seen what is on show */

/* Marks, and work */

const struct selected_path *marks_find(const struct selection *marks, const char *path);
bool mark_covers(const struct selected_path *mark, size_t hunk); /* false for NULL */

/* Marks or unmarks what is under the cursor: a hunk while reading, else the file. */
void changes_toggle(const struct changes_tab *tab, struct selection *marks);

/* Each asks first. They take what is marked, else what is under the cursor. */
void changes_land(struct view *view);
void changes_discard(struct view *view);
void changes_rewind(struct view *view);

void changes_draw(struct view *view, const struct canvas *canvas, bool focused);

#endif
