#include "weir/proto/message.h"

#include "weir/sys.h"

#include <errno.h>
#include <stdlib.h>

SHAPE(failure, OPTIONAL(message), OPTIONAL(code))
SHAPE(sentence, REQUIRED(text))
SHAPE(hello, OPTIONAL(release), OPTIONAL(capabilities))
DEFINE_TELL(any_error, "error", failure, NULL)

struct outgoing with_payload(struct outgoing message, struct bytes payload)
{
    message.payload = payload;
    return message;
}

struct outgoing with_fds(struct outgoing message, const int *fds, size_t count)
{
    message.fds = fds;
    message.fd_count = count;
    return message;
}

struct outgoing with_fd(struct outgoing message, const int *fd)
{
    return with_fds(message, fd, *fd >= 0);
}

struct outgoing for_call(struct outgoing message, int64_t call)
{
    message.call = call;
    return message;
}

static const char *type_key(const struct protocol *protocol)
{
    return protocol && protocol->type_key ? protocol->type_key : "type";
}

struct doc *message_encode(const struct protocol *protocol, struct outgoing message)
{
    struct doc *json = doc_object();
    doc_set_string(json, type_key(protocol), message.kind->type);
    shape_encode_into(message.kind->shape(), message.body, json);
    if (message.call)
        doc_set_int(json, "call", message.call);
    AUTO_STRINGS struct strings restrictions = {0};
    shape_restrictions(message.kind->shape(), message.body, &restrictions);
    if (restrictions.count)
        doc_set_strings(json, "must", &restrictions);
    return json;
}

static const struct message_kind *find_kind(const struct protocol *protocol, const char *type)
{
    for (size_t i = 0; protocol && protocol->kinds[i]; i++)
        if (str_equal(protocol->kinds[i]->type, type))
            return protocol->kinds[i];
    return str_equal(type, any_error.type) ? &any_error : NULL;
}

static int check_restrictions(const struct message_kind *kind, const struct doc *must, struct error *err)
{
    AUTO_STRINGS struct strings known = {0};
    if (must && kind)
        shape_restrictions(kind->shape(), NULL, &known);
    for (size_t i = 0; i < doc_length(must); i++)
        if (!strings_contain(&known, doc_as_string(doc_at(must, i), "")))
            return error_set(err,
                             "it holds the restriction '%.60s', which weir " WEIR_VERSION " does not know",
                             doc_as_string(doc_at(must, i), ""));
    return 0;
}

int message_decode(struct message *message, const struct protocol *protocol, const struct message_kind *reply,
                   struct error *err)
{
    if (protocol && protocol->complete)
        protocol->complete(message->body);
    message->type = doc_string(message->body, type_key(protocol), "");
    message->call = doc_int(message->body, "call", 0);
    const struct message_kind *kind =
        reply && str_equal(reply->type, message->type) ? reply : find_kind(protocol, message->type);
    AUTO_FREE void *content = kind ? mem_zeroed(1, kind->shape()->size) : NULL;
    if (check_restrictions(kind, doc_get(message->body, "must"), err) < 0 ||
        (kind && shape_decode(kind->shape(), message->body, content, err) < 0)) {
        err->code = EPROTO;
        return error_wrap(err, "cannot read the message '%.60s'", message->type);
    }
    message->kind = kind;
    message->content = TAKE(content);
    return 0;
}

void *message_content(const struct message *message, const struct message_kind *kind)
{
    if (message->kind != kind) {
        say("a message was taken for '%s', which it is not", kind->type);
        abort();
    }
    return message->content;
}

int message_failure(const struct message *message, struct error *err)
{
    const struct failure *failure = BODY_IF(message, any_error);
    return failure ? error_coded(err, failure->code, "%s", failure->message ?: "an unknown failure") : 0;
}

struct message message_reply_to(const struct message_kind *call)
{
    const struct message_kind *kind = call ? call->reply : NULL;
    return kind ? (struct message){kind->type, kind, mem_zeroed(1, kind->shape()->size)}
                : (struct message){0};
}

struct outgoing message_again(const struct message *message)
{
    return (struct outgoing){message->kind, message->content, buffer_bytes(&message->payload), message->fds,
                             message->fd_count};
}

void message_copy(struct outgoing message, struct message *out)
{
    const struct shape *shape = message.kind->shape();
    *out = (struct message){message.kind->type, message.kind, mem_zeroed(1, shape->size)};
    shape_copy(shape, message.body, out->content);
}

void message_release(struct message *message)
{
    if (message->kind)
        shape_release(message->kind->shape(), message->content);
    free(message->content);
    doc_free(message->body);
    buffer_release(&message->payload);
    for (size_t i = 0; i < message->fd_count; i++)
        fd_close(&message->fds[i]);
    *message = (struct message){0};
}

/* With a body, only the restrictions that it sets. */
static void add_capabilities(const struct message_kind *kind, const void *body, struct strings *out)
{
    AUTO_STRINGS struct strings keys = {0};
    shape_restrictions(kind->shape(), body, &keys);
    strings_add(out, kind->type);
    for (size_t i = 0; i < keys.count; i++)
        strings_addf(out, "%s.%s", kind->type, keys.items[i]);
}

void hello_of(const struct protocol *protocol, struct hello *out)
{
    *out = (struct hello){str_copy(WEIR_VERSION)};
    for (size_t i = 0; protocol->kinds[i]; i++)
        add_capabilities(protocol->kinds[i], NULL, &out->capabilities);
}

int hello_check(const struct hello *peer, struct outgoing message, struct error *err)
{
    AUTO_STRINGS struct strings needed = {0};
    add_capabilities(message.kind, message.body, &needed);
    for (size_t i = 0; i < needed.count; i++)
        if (!strings_contain(&peer->capabilities, needed.items[i]))
            return error_coded(err, EOPNOTSUPP,
                               "the other side runs weir %.20s, which lacks '%s'; upgrade it",
                               peer->release ?: "of an unknown release", needed.items[i]);
    return 0;
}
