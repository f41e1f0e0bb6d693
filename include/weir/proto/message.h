/* Messages. Each direction of each channel is a protocol: one table of message types, with the struct that
 * each carries. Both ends, the fuzzer and docs/protocol.md read that table.
 *
 *     channel_send(gateway, MESSAGE(order_close, .id = 7));
 *     const struct connection_id *closing = BODY(message, order_close);
 *
 * A table has two kinds of row. TELL(name, type, body, summary) is only sent. CALL(name, type, body, reply,
 * summary) is answered, by NAME_reply or by an error. */
#ifndef WEIR_PROTO_MESSAGE_H
#define WEIR_PROTO_MESSAGE_H

#include "weir/proto/frame.h"
#include "weir/proto/shape.h"

struct message_kind {
    const char *type;
    shape_getter *shape;
    const char *summary;
    const struct message_kind *reply; /* NULL unless it is a call */
};

struct protocol {
    const char *title;
    const struct message_kind *const *kinds; /* up to a NULL */
    const char *type_key;                    /* NULL: "type" */
    void (*complete)(struct doc *json);      /* optional: adds what an older sender leaves out */
};

/* Every protocol, up to a NULL. */
extern const struct protocol *const all_protocols[];

#define DECLARE_TELL(name, type, body, summary) \
    extern const struct message_kind name;      \
    typedef struct body name##_body;            \
    shape_getter body##_shape;
#define DECLARE_CALL(name, type, body, reply, summary) \
    DECLARE_TELL(name, , body, ) DECLARE_TELL(name##_reply, , reply, )
#define DECLARE_PROTOCOL(name, rows) rows(DECLARE_TELL, DECLARE_CALL) extern const struct protocol name;

/* A file that defines a protocol with calls first defines REPLY_TYPE, the type of their replies. */
#define DEFINE_TELL(name, type, body, summary) const struct message_kind name = {type, body##_shape, summary};
#define DEFINE_CALL(name, type, body, reply, summary)  \
    DEFINE_TELL(name##_reply, REPLY_TYPE, reply, NULL) \
    const struct message_kind name = {type, body##_shape, summary, &name##_reply};
#define KIND_ADDRESS(name, ...) &(name),
#define DEFINE_PROTOCOL(name, rows, title, ...)                                               \
    rows(DEFINE_TELL, DEFINE_CALL) static const struct message_kind *const name##_kinds[] = { \
        rows(KIND_ADDRESS, KIND_ADDRESS) NULL};                                               \
    const struct protocol name = {title, name##_kinds, __VA_ARGS__};

/* Sending. An outgoing message owns nothing: it is copied when it is sent. */

struct outgoing {
    const struct message_kind *kind;
    const void *body;
    struct bytes payload;
    const int *fds;
    size_t fd_count;
    int64_t call; /* the number of the call that it is or belongs to, or 0 */
};

#define MESSAGE(name, ...) ((struct outgoing){&(name), &(const name##_body){__VA_ARGS__}})
#define MESSAGE_OF(name, body) ((struct outgoing){&(name), 1 ? (body) : (const name##_body *)NULL})
#define FAILURE(err) MESSAGE(any_error, (err)->message, (err)->code)

struct outgoing with_payload(struct outgoing message, struct bytes payload);
struct outgoing with_fds(struct outgoing message, const int *fds, size_t count);
struct outgoing with_fd(struct outgoing message, const int *fd); /* none, if that is -1 */
struct outgoing for_call(struct outgoing message, int64_t call);

/* `protocol` may be NULL, unless it has a `type_key`. */
struct doc *message_encode(const struct protocol *protocol, struct outgoing message) RETURNS_NONNULL;

/* Receiving. A message owns all that it holds: keep a descriptor with fd_take(), and a text by copying it. */

struct message {
    const char *type;
    const struct message_kind *kind; /* NULL for a type that the protocol lacks */
    void *content;
    int64_t call;
    struct doc *body;
    struct buffer payload;
    int fds[FRAME_MAX_FDS];
    size_t fd_count;
};

/* The message's struct. BODY is for a message whose kind is known, and ends the process if it is another.
 * BODY_IF is NULL for another kind. */
#define BODY(message, name) ((name##_body *)message_content(message, &(name)))
#define BODY_IF(message, name) ((message)->kind == &(name) ? BODY(message, name) : NULL)
void *message_content(const struct message *message, const struct message_kind *kind) RETURNS_NONNULL;

/* Moves the struct out of a message of that kind. Release it with RELEASE(). */
#define TAKE_BODY(message, name)                                  \
    ({                                                            \
        name##_body *body_ = (message)->content, taken_ = *body_; \
        *body_ = (name##_body){0};                                \
        taken_;                                                   \
    })

/* Reads a message's JSON: as `reply` if it has that type, else as an error or as what `protocol` says. Either
 * may be NULL. Fails when it is malformed, or holds a restriction that this release does not know. */
int message_decode(struct message *message, const struct protocol *protocol, const struct message_kind *reply,
                   struct error *err);
/* For an error message, -1 and its error; else 0. */
int message_failure(const struct message *message, struct error *err);
struct message message_reply_to(const struct message_kind *call); /* zeroed, for a handler to fill in */
struct outgoing message_again(const struct message *message);     /* to pass it on */
void message_copy(struct outgoing message, struct message *out);  /* without payload and descriptors */
void message_release(struct message *message);
#define AUTO_MESSAGE AUTO(message_release)

/* What every protocol shares */

struct failure {
    const char *message;
    int code; /* an errno value, or 0 */
};
DECLARE_TELL(any_error, , failure, )

struct sentence {
    const char *text;
};

/* A peer's release, and its capabilities: each message type that it reads, and TYPE.KEY for each
 * restriction that it knows. */
struct hello {
    const char *release;
    struct strings capabilities;
};
shape_getter hello_shape, sentence_shape;

void hello_of(const struct protocol *protocol, struct hello *out);
/* Fails, naming what is lacking, unless the peer would understand all that `message` restricts. */
int hello_check(const struct hello *peer, struct outgoing message, struct error *err);

#endif
