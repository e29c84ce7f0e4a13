#include "coll/batched.h"

#include "coll/call.h"
#include "sync/batch.h"

enum { SEND, RECEIVE };

/* The turns of the current batch that this rank has a part in. */
typedef struct {
    const int32_t *partner;
    int32_t first, end;
    uint32_t slot_bytes; /* 0 if all turns share one slot */
} batch;

SHMCOLL_INLINE batch begin_batch(shmcoll_call *call)
{
    const shmcoll_team *team = call->team;
    const shmcoll_turns *turns = team->routes.turns;
    const int32_t left = turns->count - call->turn;
    const int32_t count = left < call->cut.turns ? left : call->cut.turns;
    const size_t slot_bytes = shmcoll_slot_bytes(call->step.carrier, call->chunk_bytes);
    const bool shared = !call->shape->in.per_rank;
    batch this = {turns->partner, call->turn, call->turn + count,
                  shared ? 0 : (uint32_t) slot_bytes};

    if (call->shape->rooted && team->rank != call->root) {
        const int32_t turn = turns->with[call->root];
        this.end = turn >= this.first && turn < this.end ? turn + 1 : turn;
        this.first = turn;
    }
    call->step.bytes = shared ? slot_bytes : slot_bytes * (size_t) count;
    shmcoll_step_begin(&call->step, call->step.value);
    return this;
}

SHMCOLL_INLINE uint32_t slot_of(const shmcoll_call *call, const batch *this, int32_t turn)
{
    return (uint32_t) (turn - call->turn) * this->slot_bytes;
}

SHMCOLL_INLINE bool send_pieces(shmcoll_call *call, const batch *this)
{
    shmcoll_team *team = call->team;
    if (!shmcoll_batch_claim(&call->step))
        return false;

    if (!call->shape->in.per_rank) {
        const size_t bytes = shmcoll_call_piece(call, &call->input, team->rank).bytes;
        if (bytes)
            shmcoll_batch_write(&call->step, 0, call->source, bytes);
    } else {
        for (int32_t turn = this->first; turn < this->end; turn++) {
            const shmcoll_piece piece = shmcoll_call_piece(call, &call->input, this->partner[turn]);
            if (piece.bytes && piece.rank != team->rank)
                shmcoll_batch_write(&call->step, slot_of(call, this, turn),
                                    shmcoll_stream_read(&call->input, piece, team->scratch.source),
                                    piece.bytes);
        }
    }
    shmcoll_batch_publish(&call->step,
                          (shmcoll_ranks){this->partner + this->first, this->end - this->first});
    return true;
}

SHMCOLL_INLINE void post_receives(shmcoll_call *call, const batch *this)
{
    shmcoll_team *team = call->team;
    /* From the last, since each goes in front. */
    for (int32_t turn = this->end - 1; turn >= this->first; turn--) {
        const shmcoll_piece piece = shmcoll_call_piece(call, &call->output, this->partner[turn]);
        if (piece.bytes && piece.rank != team->rank)
            shmcoll_receives_post(&team->channel.receives, piece.rank, slot_of(call, this, turn),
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
        if (call->phase == SEND) {
            const batch this = begin_batch(call);
            if (sends && this.first < this.end && !send_pieces(call, &this))
                return false;
            if (call->turn == 0 && call->gives && call->takes)
                take_own_piece(call);
            if (receives)
                post_receives(call, &this);
            call->phase = RECEIVE;
        }
        if (!shmcoll_batch_sweep(&call->step, shape->combines, take_piece, call))
            return false;
        call->phase = SEND;
    }
    if (shape->combines && call->step.value != call->sink)
        shmcoll_copy(call->sink, call->step.value, call->step.count * call->combiner.element_bytes);
    return true;
}
