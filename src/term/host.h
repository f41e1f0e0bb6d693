/* The helper `weir-term`: one program's pty, its emulator, and the clients that view it. */
#ifndef WEIR_TERM_HOST_H
#define WEIR_TERM_HOST_H

#include <event2/buffer.h>
#include <event2/event.h>
#include <sys/queue.h>

#include "activity.h"
#include "emulator.h"
#include "weir/channel.h"
#include "weir/sys.h"

struct viewer;

struct term_host {
    struct event_base *loop;
    struct channel *owner;
    struct emulator *emulator;
    TAILQ_HEAD(, viewer) viewers; /* the one that was last in use comes first, and sets the size */

    int pty; /* or -1 */
    struct event *readable, *writable;
    struct evbuffer *input; /* that the program has not yet read */
    struct buffer held;     /* output behind a question about colours */
    struct event *colour_wait;
    int64_t colour_deadline;
    term_colour colours[2]; /* the user's foreground and background, or TERM_DEFAULT until a viewer tells */

    struct tracker tracker;
    struct turn told; /* to the owner */
    struct event *next_look, *turn_due, *output_report;
    int64_t rang; /* when the viewers last heard a bell */
    struct sending *sending;

    struct event *next_frame;
    int64_t last_frame;
    bool half_drawn; /* the program holds its screen back, and no frame may go out */
    bool watched;
};

/* Serves the socket to whoever started the helper until that closes. */
void host_run(int socket);

void host_resize(struct term_host *host, int rows, int cols);
void host_set_colours(struct term_host *host, term_colour foreground, term_colour background);

/* Call before giving the program input. False when it has too much unread to take `length` more. */
bool host_accepts_input(struct term_host *host, size_t length, bool typed);

/* Reads all that the program has printed, and tells the owner how its turn stands now. */
void host_catch_up(struct term_host *host);

/* send.c: a follow-up. The call is answered once Enter has been pressed, or cannot be. */
void sending_begin(struct term_host *host, const struct message *call);
void sending_end(struct term_host *host, const struct error *failure); /* if one is under way */

void host_report_watched(struct term_host *host, bool watched);

void viewers_add(struct term_host *host, int socket);
void viewers_show(struct term_host *host); /* a frame to each that is ready for one, if anything changed */
void viewers_tell(struct term_host *host, struct outgoing message);
void viewers_close(struct term_host *host);

#endif
