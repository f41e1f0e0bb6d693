/* A box over the dashboard that takes all keys: a message, a choice by one key, or a form. */
#ifndef WEIR_UI_WIDGETS_DIALOG_H
#define WEIR_UI_WIDGETS_DIALOG_H

#include "editor.h"
#include "weir/proto/message.h"

struct ui;
struct view;

/* A question or a choice ignores keys for this long after it is first painted. */
enum { ARMING_MS = 500 };

enum { DIALOG_MAX_CHOICES = 4, DIALOG_MAX_FIELDS = 6 };

struct dialog_choice {
    char key;
    const char *label;
};

struct dialog_field {
    const char *label;
    const char *hint; /* shown while it is empty */
    struct editor editor;
};

struct dialog {
    struct dialog *next;
    enum role role; /* of its frame */
    char *title, *text;
    struct dialog_choice choices[DIALOG_MAX_CHOICES];
    size_t choice_count;
    struct dialog_field fields[DIALOG_MAX_FIELDS];
    size_t field_count, field;

    /* Called when a choice is made or a form is entered. To refuse the form, fail: it then stays, with the
     * reason. */
    int (*accepted)(struct ui *ui, const struct dialog *dialog, struct error *err);
    char chosen;
    bool unasked; /* it comes when some work is done, and not from a key */

    /* What it is about, for `accepted`. */
    char *subject;
    struct message request; /* optional: what it is to ask of the service, as far as that is known */
    struct view *view;
    void (*view_confirmed)(struct view *view);
    void (*view_chosen)(struct view *view, char key);

    char *problem;
    int scroll;
    int64_t painted_ms; /* 0 until then */
};

struct dialog *dialog_new(enum role role, const char *title, const char *format, ...) PRINTF_LIKE(3, 4);
void dialog_add_choice(struct dialog *dialog, char key, const char *label);
void dialog_add_field(struct dialog *dialog, const char *label, const char *hint, const char *initial);
const char *dialog_value(const struct dialog *dialog, size_t field);
void dialog_free(struct dialog *dialog);

enum dialog_outcome { DIALOG_STAYS, DIALOG_DECLINED, DIALOG_ACCEPTED };

/* `typed` is false for a key that may be part of a paste, which then chooses nothing. */
enum dialog_outcome dialog_input(struct dialog *dialog, const struct input *input, bool typed,
                                 int64_t now_ms);
void dialog_draw(struct dialog *dialog, const struct canvas *screen, int64_t now_ms);

/* Draws a titled box in the middle of `screen`, and returns the room inside its margins. */
struct canvas draw_box(const struct canvas *screen, int rows, int cols, enum role role, const char *title);

/* Writes "KEY label" and a gap, if all of it fits. */
bool draw_hint(struct pen *pen, enum role key_role, const char *key, const char *label);
int hint_gap(const struct pen *pen);

#endif
