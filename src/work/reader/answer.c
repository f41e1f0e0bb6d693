/* Answering one call, from a client or from a writer. */
#include "reader.h"

#include <unistd.h>

static int dispatch(struct reader *reader, const struct message *call, struct message *reply,
                    struct error *err)
{
    int output = call->fd_count ? call->fds[0] : -1;
    if (reader_refresh(reader, err) < 0)
        return -1;
    if (call->kind == &reader_refs)
        return reader_list_refs(reader, BODY(reply, reader_refs_reply), err);
    if (call->kind == &reader_pack)
        return reader_pack_commits(reader, BODY(call, reader_pack), output, BODY(reply, reader_pack_reply),
                                   err);
    if (call->kind == &reader_snapshot)
        return reader_take_snapshot(reader, BODY(call, reader_snapshot), output,
                                    BODY(reply, reader_snapshot_reply), err);
    if (call->kind == &reader_changes)
        return reader_list_changes(reader, BODY(call, reader_changes), BODY(reply, reader_changes_reply),
                                   err);
    if (call->kind == &reader_hunks)
        return reader_list_hunks(reader, BODY(call, reader_hunks), BODY(reply, reader_hunks_reply), err);
    if (call->kind == &reader_patch)
        return reader_write_patch(reader, BODY(call, reader_patch), output, err);
    return error_set(err, "the reader knows no request '%s'; stop and resume the session", call->type);
}

int reader_answer(struct reader *reader, int socket, struct message *message, struct error *err)
{
    AUTO_MESSAGE struct message reply = message_reply_to(message->kind);
    alarm(WORK_READER_SECONDS);
    int result = dispatch(reader, message, &reply, err);
    alarm(0);
    return message_answer(socket, message, result, message_again(&reply), err);
}
