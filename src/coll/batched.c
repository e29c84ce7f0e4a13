#include "coll/batched.h"

SHMCOLL_INLINE bool send_pieces(shmcoll_call *call, const shmcoll_batch *batch)
{
    shmcoll_team *team = call->team;
    if (!shmcoll_batch_claim(&call->step))
        return false;

    if (!call->shape->in.per_rank) {
        const size_t bytes = shmcoll_call_piece(call, &call->input, team->rank).bytes;
        if (bytes)
            shmcoll_batch_write(&call->step, 0, call->source, bytes);
    } else {
        for (int32_t turn = batch->first; turn < batch->end; turn++) {
            const shmcoll_piece piece = shmcoll_call_piece(call, &call->input, batch->partner[turn]);
            if (piece.bytes && piece.rank != team->rank)
                shmcoll_batch_write(&call->step, shmcoll_batch_slot(batch, turn),
                                    shmcoll_stream_read(&call->input, piece, team->scratch.source),
                                    piece.bytes);
        }
    }
    shmcoll_batch_publish(&call->step, batch);
    return true;
}

SHMCOLL_INLINE void post_receives(shmcoll_call *call, const shmcoll_batch *batch)
{
    shmcoll_team *team = call->team;
    /* From the last, since each goes in front. */
    for (int32_t turn = batch->end - 1; turn >= batch->first; turn--) {
        const shmcoll_piece piece = shmcoll_call_piece(call, &call->output, batch->partner[turn]);
        if (piece.bytes && piece.rank != team->rank)
            shmcoll_receives_post(&team->channel.receives, piece.rank, shmcoll_batch_slot(batch, turn),
                                  piece.bytes);
    }
}

SHMCOLL_INLINE void deliver(shmcoll_call *call, int32_t rank, const void *data, size_t bytes)
{
    if (call->sink)
        shmcoll_copy(call->sink, data, bytes);
    else
        shmcoll_stream_write(&call->output, shmcoll_call_piece(call, &call->output, rank), data);
}

SHMCOLL_INLINE void take_piece(void *context, const shmcoll_receive *receive, const void *piece)
{
    shmcoll_call *call = context;
    if (call->shape->combines)
        shmcoll_step_combine(&call->step, call->sink, call->step.value, piece);
    else
        deliver(call, receive->peer, piece, receive->bytes);
}

/* Two layouts can reach different memory from one buffer, as with MPI_BOTTOM. */
SHMCOLL_INLINE bool same_memory(shmcoll_block a, shmcoll_block b)
{
    return a.buffer == b.buffer && a.layout == b.layout;
}

/* Done after sending, when the peers' pieces are on their way. */
SHMCOLL_INLINE void take_own_piece(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    const shmcoll_piece piece = shmcoll_call_piece(call, &call->input, team->rank);

    if (call->shape->combines) {
        call->step.count = piece.bytes / call->combiner.element_bytes;
        call->step.value = shmcoll_stream_read(&call->input, piece, call->sink);
    } else if (same_memory(piece.block, shmcoll_stream_block(&call->output, team->rank))) {
        call->sink = NULL; /* in place, so there is nothing to write back */
    } else {
        deliver(call, team->rank,
                call->shape->in.per_rank
                    ? shmcoll_stream_read(&call->input, piece, team->scratch.source)
                    : call->source,
                piece.bytes);
    }
}

bool shmcoll_batched_blocks(shmcoll_call *call)
{
    const shmcoll_team *team = call->team;
    const shmcoll_shape *shape = call->shape;
    const bool is_root = team->rank == call->root;
    /* The root of a gather or a scatter has a block of its own on both sides, which stays here. */
    const bool sends = call->gives && !(is_root && shape->out.party == SHMCOLL_THE_ROOT);
    const bool receives = call->takes && !(is_root && shape->in.party == SHMCOLL_THE_ROOT);

    for (; call->turn < team->routes.turns->count; call->turn += call->cut.turns) {
        if (call->phase == SHMCOLL_BATCH_SEND) {
            const shmcoll_batch batch = shmcoll_call_begin_batch(call, call->chunk_bytes, !shape->in.per_rank);
            if (sends && batch.first < batch.end && !send_pieces(call, &batch))
                return false;
            if (call->turn == 0 && call->gives && call->takes)
                take_own_piece(call);
            if (receives)
                post_receives(call, &batch);
            call->phase = SHMCOLL_BATCH_RECEIVE;
        }
        if (!shmcoll_batch_sweep(&call->step, shape->combines, take_piece, call))
            return false;
        call->phase = SHMCOLL_BATCH_SEND;
    }
    if (shape->combines && call->step.value != call->sink)
        shmcoll_copy(call->sink, call->step.value, call->step.count * call->combiner.element_bytes);
    return true;
}
