/* The receiver's half of a sparse exchange: it takes each message as it becomes ready. */
#include "coll/alg/algs.h"
#include "coll/sparse.h"

/* The whole of a peer's header, or NULL for now. */
static const uint8_t *read_header(shmcoll_call *call, int32_t peer, size_t *bytes)
{
    shmcoll_channel *channel = &call->team->channel;
    const uint64_t start = call->step.span.start;
    const shmcoll_line *first =
        shmcoll_line_read(&channel->lines, &channel->signature, peer, start);
    if (!first)
        return NULL;
    *bytes = shmcoll_line_length(first);
    if (*bytes > call->team->sparse->header_room)
        shmcoll_signature_poison(&channel->signature, peer, first->header);
    /* What a peer in another call has posted is no header. */
    if (shmcoll_signature_poisoned(&channel->signature))
        return NULL;
    shmcoll_ring_infer_drained(&channel->lines, peer, start);
    shmcoll_ring_infer_drained(&channel->cells, peer, call->team->sparse->window.start);
    const shmcoll_span span = {start, start + shmcoll_lines_needed(*bytes), .bytes = *bytes};
    return shmcoll_lines_read(&channel->lines, &channel->signature, peer, &span,
                              channel->joined_lines);
}

static int32_t count_bits_below(const uint8_t *bitmap, int32_t end)
{
    int32_t count = 0;
    for (int32_t bit = 0; bit < end; bit += NBBY)
        for (unsigned rest = bitmap[bit / NBBY] & ((1U << MIN(end - bit, NBBY)) - 1); rest;
             rest &= rest - 1)
            count++;
    return count;
}

static void fit(shmcoll_call *call, shmcoll_flow *receive, uint64_t bytes)
{
    if (bytes > receive->block.bytes)
        shmcoll_call_note_mismatch(call, receive->peer, receive->block.bytes, bytes);
    else
        receive->block.bytes = (size_t) bytes;
}

static void take_from_header(shmcoll_call *call, shmcoll_flow *receive, const uint8_t *lengths,
                             int32_t index, int32_t count)
{
    const uint8_t *data = lengths + (size_t) count * sizeof(shmcoll_short_length);
    shmcoll_short_length bytes = 0;
    for (int32_t i = 0; i <= index; i++) {
        data += bytes;
        memcpy(&bytes, lengths + (size_t) i * sizeof bytes, sizeof bytes);
    }
    fit(call, receive, bytes);
    shmcoll_piece_write(&call->unpacker, shmcoll_piece_in(receive->block, receive->peer, 0, bytes),
                        (const char *) data);
}

/* Returns whether it has copied the block. */
static bool answer_offer(shmcoll_call *call, const shmcoll_flow *receive)
{
    const shmcoll_envelope *envelope = &receive->stream.envelope;
    const bool copied =
        !receive->block.layout && !receive->twin &&
        shmcoll_reach_pull(call, receive->peer, envelope->address, envelope->has_arena,
                           receive->block.buffer, receive->block.bytes);
    shmcoll_stream_acknowledge(&receive->stream,
                               copied ? SHMCOLL_STREAM_COPIED : SHMCOLL_STREAM_BEGUN);
    if (copied)
        call->algorithm = SHMCOLL_ALG_DIRECT;
    return copied;
}

/* In place, only what this rank has sent may be overwritten. */
static uint64_t writable_bytes(const shmcoll_sparse *sparse, const shmcoll_flow *receive)
{
    const shmcoll_flow *twin = receive->twin;
    return !twin || twin < &sparse->sends[sparse->next_send] ? UINT64_MAX : twin->stream.done;
}

typedef enum { NOT_READY, PARTLY_TAKEN, TAKEN } outcome;

static outcome take_header(shmcoll_call *call, shmcoll_flow *receive)
{
    shmcoll_team *team = call->team;
    const shmcoll_sparse *sparse = team->sparse;
    size_t bytes;
    const uint8_t *header = read_header(call, receive->peer, &bytes);
    if (!header)
        return NOT_READY;
    if (isclr(header, receive->bit))
        return TAKEN;
    const int32_t index = count_bits_below(header, receive->bit);
    const int32_t count = count_bits_below(header, (int32_t) sparse->bitmap_bytes * NBBY);
    if (bytes > sparse->bitmap_bytes) {
        if (writable_bytes(sparse, receive) < bytes)
            return NOT_READY;
        take_from_header(call, receive, header + sparse->bitmap_bytes, index, count);
        return TAKEN;
    }
    receive->awaits_header = false;
    shmcoll_sparse_note_window(call);
    shmcoll_stream_locate(&receive->stream, &team->channel.cells, receive->peer, &sparse->window,
                          index, count);
    shmcoll_stream_open(&receive->stream);
    fit(call, receive, receive->stream.envelope.bytes);
    return receive->stream.envelope.address && answer_offer(call, receive) ? TAKEN : PARTLY_TAKEN;
}

/* What does not fit the room is taken too, and dropped. */
static outcome take_piece(shmcoll_call *call, shmcoll_flow *receive)
{
    shmcoll_stream *stream = &receive->stream;
    size_t bytes = shmcoll_stream_available(stream);
    if (bytes == 0)
        call->team->channel.cells.awaited = receive->peer;
    bytes = (size_t) MIN(MIN(bytes, stream->envelope.capacity / 2),
                         writable_bytes(call->team->sparse, receive) - stream->done);
    if (bytes == 0)
        return NOT_READY;
    const char *data = shmcoll_stream_next(stream, &bytes);
    shmcoll_call_write_long(
        call, shmcoll_piece_in(receive->block, receive->peer, (size_t) stream->done, bytes), data);
    stream->done += bytes;
    call->offset += bytes;
    shmcoll_stream_acknowledge(stream, SHMCOLL_STREAM_BEGUN + stream->done);
    return stream->done == stream->envelope.bytes ? TAKEN : PARTLY_TAKEN;
}

bool shmcoll_sparse_receive_more(shmcoll_call *call)
{
    shmcoll_sparse *sparse = call->team->sparse;
    bool moved = false;
    int32_t left = 0;
    for (int32_t i = 0; i < sparse->receive_count; i++) {
        shmcoll_flow *receive = &sparse->receives[i];
        outcome now = receive->awaits_header ? take_header(call, receive) : NOT_READY;
        moved |= now != NOT_READY;
        if (now != TAKEN && !receive->awaits_header)
            now = take_piece(call, receive);
        moved |= now != NOT_READY;
        if (now != TAKEN && left++ != i)
            sparse->receives[left - 1] = *receive;
    }
    sparse->receive_count = left;
    return moved;
}
