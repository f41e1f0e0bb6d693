/* Lookups, and what only the guest's kernel knows of a connection. */
#include <string.h>
#include <unistd.h>

#include "../runtime/socket_owner.h"
#include "guest.h"

enum { LOOKUPS_A_TURN = 64, SWEEP_MS = 1000, OWNER_MS = 2000 };

void guest_pass_lookups(struct guest *guest, int resolver)
{
    uint8_t query[VM_DATAGRAM_BYTES];
    /* A program that floods the resolver loses lookups, as it would on any network. */
    for (int i = 0; i < LOOKUPS_A_TURN; i++) {
        struct guest_asker asker = {resolver};
        struct msghdr message = {&asker.peer, sizeof asker.peer, &(struct iovec){query, sizeof query},
                                 1,           asker.control,     sizeof asker.control};
        ssize_t length = recvmsg(resolver, &message, 0);
        if (length < (ssize_t)sizeof asker.id)
            return;
        if (guest->crossing.streams.to_send.length >
            STREAM_WINDOW_BYTES * (guest->crossing.streams.count + 1))
            continue;
        uint16_t place = (uint16_t)(guest->lookups++ % GUEST_MAX_LOOKUPS);
        memcpy(&asker.id, query, sizeof asker.id);
        memcpy(query, &place, sizeof place);
        asker.control_length = message.msg_controllen;
        guest->askers[place] = asker;
        streams_tell(&guest->crossing.streams,
                     with_payload(MESSAGE(vm_lookup), (struct bytes){query, (size_t)length}));
    }
}

/* It leaves from the address that was asked. */
void guest_answer_lookup(struct guest *guest, struct buffer *answer)
{
    uint16_t place;
    if (answer->length < sizeof place)
        return;
    memcpy(&place, answer->data, sizeof place);
    struct guest_asker *asker = &guest->askers[place % GUEST_MAX_LOOKUPS];
    memcpy(answer->data, &asker->id, sizeof asker->id);
    const struct msghdr message = {
        &asker->peer,   sizeof asker->peer,   &(struct iovec){answer->data, answer->length}, 1,
        asker->control, asker->control_length};
    sendmsg(asker->fd, &message, 0);
}

static bool ends_of(const struct stream *stream, struct sockaddr_storage *client,
                    struct sockaddr_storage *wanted)
{
    return getpeername(stream->fd, (struct sockaddr *)client, &(socklen_t){sizeof *client}) == 0 &&
           getsockname(stream->fd, (struct sockaddr *)wanted, &(socklen_t){sizeof *wanted}) == 0;
}

char *guest_owner_of(struct guest *guest, int stream)
{
    const struct stream *found = streams_find(&guest->crossing.streams, stream);
    struct sockaddr_storage client, wanted;
    return found && ends_of(found, &client, &wanted)
               ? socket_owner_within(getpid(), diag_client_inode(&guest->diag, &client, &wanted), OWNER_MS)
               : NULL;
}

static bool is_outbound(const struct stream *stream)
{
    return stream->id > 0 && stream->medium == STREAM_TCP;
}

static bool is_half_closed(const struct stream *stream)
{
    return is_outbound(stream) && !stream->reading && stream->writing;
}

/* Its end would be behind bytes that cannot be sent yet. */
static bool is_stalled(const struct stream *stream)
{
    return is_outbound(stream) && stream->reading && stream->sent - stream->taken >= STREAM_WINDOW_BYTES;
}

static size_t count_of(const struct streams *streams, bool (*is_wanted)(const struct stream *stream))
{
    size_t count = 0;
    for (size_t i = 0; i < streams->count; i++)
        count += is_wanted(streams->items[i]);
    return count;
}

static void sweep(struct guest *guest)
{
    struct streams *streams = &guest->crossing.streams;
    for (size_t i = 0; i < streams->count; i++) {
        struct sockaddr_storage client, wanted;
        struct stream *stream = streams->items[i];
        if (!(is_half_closed(stream) || is_stalled(stream)) ||
            (ends_of(stream, &client, &wanted) && !diag_client_has_left(&guest->diag, &client, &wanted)))
            continue;
        streams_tell(streams, MESSAGE(vm_left, stream->id));
        if (is_half_closed(stream))
            streams_drop(streams, stream);
    }
    guest->next_sweep = clock_steady_ms() + SWEEP_MS;
}

/* A client that has closed its socket looks like one that has only finished sending. Only this kernel can
 * tell them apart, and the gateway must know: an answer lets nothing out for a client that has left. */
int guest_report_left_clients(struct guest *guest)
{
    const struct streams *streams = &guest->crossing.streams;
    if (count_of(streams, is_half_closed) > guest->half_closed || clock_steady_ms() >= guest->next_sweep)
        sweep(guest);
    guest->half_closed = count_of(streams, is_half_closed);
    return guest->half_closed || count_of(streams, is_stalled) ? clock_ms_until(guest->next_sweep) : -1;
}
