/* The dashboard's state, and what the files of this folder do with it. Most views see only view.h. */
#ifndef WEIR_UI_STATE_UI_H
#define WEIR_UI_STATE_UI_H

#include "../tty/keys.h"
#include "../tty/screen.h"
#include "../widgets/dialog.h"
#include "session_list.h"
#include "view.h"

struct event;

enum tab { TAB_TERMINAL, TAB_CHANGES, TAB_NETWORK, TAB_TIMELINE, TAB_POLICY, TAB_SHELL, TAB_COUNT };
enum focus { FOCUS_SESSIONS, FOCUS_VIEW, FOCUS_INBOX };

/* The questions and alerts of all sessions. Each is known by its key: a question's id, or an alert's session
 * and kind. */
struct inbox_state {
    char *selected;
    char *painted;      /* the one that the last frame showed, which is the only one a key can answer */
    int64_t painted_ms; /* since when */
    bool picked;        /* the user moved to it */
    struct strings marked;
    struct list list;
    struct strings answered; /* pairs of a session's id and a question's, to take back */
};

/* What is typed while a new session starts. It goes to that session, or nowhere. */
struct typed_ahead {
    bool collecting;
    struct input *inputs; /* each owns its bytes */
    size_t count;
};

/* Where the last frame put things, for the mouse. What it did not show is empty. */
struct places {
    struct canvas sessions, main, view, tabs[TAB_COUNT], inbox, inbox_list;
};

struct ui {
    struct event_base *loop;
    struct screen *screen;
    struct config *config;
    struct keymap keymap;
    const struct view_class *const *classes; /* of each tab */
    struct client_watch *watch;
    struct rows rows;
    bool listed;                   /* the service has sent them all once */
    char *home;                    /* the root of the project in which the dashboard was started, or NULL */
    struct project_status project; /* that of the selected session, or else `home` */
    struct project_status home_project;
    char *project_asked; /* the root that the service was last asked about */

    /* What the user is looking at */
    char *selected; /* a session's id */
    char *awaited;  /* one that was just started, to be focused once it is listed */

    char *read;     /* an ended one whose terminal has had the focus; it is seen once the user moves on */
    int first_line; /* of the list of sessions */
    enum tab tab;
    enum focus focus;
    bool zoomed;
    struct view *views[TAB_COUNT]; /* of the selected session */
    struct view *told_visible;     /* what `shown` has last said */
    bool told_focused;
    struct editor session_filter, view_filters[TAB_COUNT];
    struct editor *filtering; /* the one that is being edited */
    struct inbox_state inbox;
    struct dialog *dialogs;
    char *unsent_task; /* of a start that failed */
    bool help;
    int help_scroll;
    struct places places;

    /* Input */
    struct input_decoder *decoder;
    bool prefixed; /* the last key was the prefix */
    bool typing;   /* keys were last meant for an agent, and the user has not said otherwise */
    bool burst;    /* the keys in hand came too many at once to have been typed */
    struct typed_ahead ahead;
    struct strings replies; /* from the user's terminal, for each terminal view */

    /* Messages, and work in the background */
    char *said;
    enum role said_role;
    int64_t said_until_ms;
    int64_t rang_ms;
    struct task *tasks;

    /* The loop */
    struct event *keys, *keys_settled, *frame, *tick;
    int64_t frame_debt_ms, tick_in_ms;
    char *attached; /* the session whose end is the dashboard's */
    bool attached_ended;
    bool quitting;
    char *lost; /* why the service cannot be reached any more */
    struct ending ending;
    int status;
};

/* terminal.c: frames, and job control */

void ui_quit(struct ui *ui, int status);
void ui_suspend(struct ui *ui);

/* state.c: selection, focus, messages and dialogs */

void ui_reload_project(struct ui *ui); /* asks the service */

void sessions_move(struct ui *ui, enum motion motion);
struct row *ui_selected(const struct ui *ui);
bool ui_lists(const struct ui *ui, const struct row *row); /* whether it passes the filter */
void ui_select(struct ui *ui, const char *id);
void ui_focus(struct ui *ui, enum focus focus);
void ui_show_tab(struct ui *ui, enum tab tab);

struct view *ui_view(struct ui *ui); /* the one on show, opened if need be; NULL with no session */
void ui_tell_views(struct ui *ui, const struct message *event);
void ui_tell_shown(struct ui *ui);
void ui_close_views(struct ui *ui);
void ui_close_view(struct ui *ui, enum tab tab);
void ui_leave_read(struct ui *ui); /* tells the service of `read` */
bool ui_shows_tab(const struct ui *ui, enum tab tab);
bool ui_captured(const struct ui *ui); /* whether keys are an agent's, or were until it ended */
struct label ui_keys_now(const struct ui *ui, const char *action); /* with the prefix, if it is needed */
void ui_push_dialog(struct ui *ui, struct dialog *dialog);
void ui_close_dialog(struct ui *ui, struct dialog *dialog);
struct dialog *ui_dialog(const struct ui *ui); /* the one on screen */

/* A dialog about the selected session, titled "VERB NAME". */
struct dialog *ask_about(struct ui *ui, enum role role, const char *verb, const char *text,
                         int (*accepted)(struct ui *ui, const struct dialog *dialog, struct error *err));
/* The session that a dialog is about, if it is still listed. */
const struct row *dialog_subject(const struct ui *ui, const struct dialog *dialog, struct error *err);

/* ahead.c */

void ahead_begin(struct ui *ui);
void ahead_add(struct ui *ui, const struct input *input);
void ahead_end(struct ui *ui, struct view *view); /* for NULL, it is dropped */

/* reports.c */

void ui_take_report(struct ui *ui, struct message *report); /* from the watch */
void ui_look_for_awaited(struct ui *ui);
void ui_refresh(struct ui *ui); /* before each frame */

/* task.c: calls to the service, which the screen does not wait for */

struct task;

struct task_class {
    const char *doing;                                      /* as in struct view_call */
    void (*done)(struct task *task, struct message *reply); /* optional */
    void (*failed)(struct task *task);                      /* optional; the failure is shown as well */
};

struct task {
    struct task *next;
    struct ui *ui;
    const struct task_class *class;
    const struct view_call *view_call; /* instead of a class */
    struct view *view;
    struct message request; /* a copy */
    char *name;             /* of the session that it is about, or NULL */
    char *said;             /* what is shown if it succeeds, or NULL */
    struct client_ask *ask;
    int64_t started_ms;
    char *progress;
    struct strings notices;
};

/* Takes over `said`. Both it and `row` may be NULL. */
void task_start(struct ui *ui, const struct task_class *class, const struct row *row, struct outgoing request,
                char *said);
bool task_is_running(const struct ui *ui, const struct task_class *class);
void tasks_forget_view(struct ui *ui, const struct view *view);
void tasks_abandon(struct ui *ui);
bool tasks_draw_progress(struct ui *ui, struct pen *pen); /* false when nothing is slow */

/* drift.c: how far each session is behind its checkout, and the disk that it takes */

void drift_continue(struct ui *ui);
void drift_look_at_selected(struct ui *ui);
void drift_look_at_all(struct ui *ui);

/* inbox.c */

struct inbox_item {
    const struct row *row;
    const struct question *question; /* one of these two; or neither, for an agent that says it is blocked */
    const struct alert *alert;
    char *key;
    int64_t time_ms;
};

struct inbox_list {
    struct inbox_item
        *items; /* alerts, held questions, blocked agents, queued questions; each oldest first */
    size_t count;
    const struct inbox_item *current; /* NULL when there are none */
};

void inbox_list_load(const struct ui *ui, struct inbox_list *out);
void inbox_list_release(struct inbox_list *list);

#define AUTO_INBOX_LIST AUTO(inbox_list_release)

void inbox_painted(struct ui *ui, const struct inbox_item *item); /* NULL: this frame shows none */
void inbox_drop_stale_marks(struct ui *ui);
void inbox_unmark(struct ui *ui); /* marks last only while their list has the focus */
bool inbox_armed(const struct ui *ui);
void inbox_move(struct ui *ui, enum motion motion);
void inbox_pick(struct ui *ui, size_t index);
void inbox_release(struct inbox_state *inbox);

/* Whether the painted item may be acted on now. If so, the next one has to wait again. */
bool inbox_take_turn(struct ui *ui);
/* The item with this key, or a zeroed one if it is no longer open. It lasts until the loop next turns. */
struct inbox_item inbox_look_up(const struct ui *ui, const char *key);

#endif
