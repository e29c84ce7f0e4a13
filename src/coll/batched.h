/* The operations in which ranks hand each other blocks. A rank stages its pieces for a batch of
 * peers in one span, and takes theirs from one span each. The peers of a batch are its partners in
 * a run of turns, so it sends to those that it receives from and can work in place. A block that
 * several ranks want is staged only once. */
#ifndef SHMCOLL_COLL_BATCHED_H
#define SHMCOLL_COLL_BATCHED_H

#include "coll/call.h"
#include "coll/lengths.h"
#include "sync/batch.h"

/* The call's phase within a batch. */
enum { SHMCOLL_BATCH_SEND, SHMCOLL_BATCH_RECEIVE };

/* Begins the step of the batch that starts at the call's turn, for pieces of up to `bytes`. */
SHMCOLL_INLINE shmcoll_batch shmcoll_call_begin_batch(shmcoll_call *call, size_t bytes,
                                                      bool one_slot)
{
    const shmcoll_team *team = call->team;
    const shmcoll_turns *turns = team->routes.turns;
    const int32_t left = turns->count - call->turn;
    const int32_t count = left < call->cut.turns ? left : call->cut.turns;
    const size_t slot_bytes = shmcoll_slot_bytes(call->step.carrier, bytes);
    shmcoll_batch batch = {turns->partner, call->turn, call->turn + count, call->turn,
                           one_slot ? 0 : (uint32_t) slot_bytes};

    if (call->shape->rooted && team->rank != call->root) {
        const int32_t turn = turns->with[call->root];
        batch.end = turn >= batch.first && turn < batch.end ? turn + 1 : turn;
        batch.first = turn;
    }
    call->step.bytes = one_slot ? slot_bytes : slot_bytes * (size_t) count;
    if (call->operation == SHMCOLL_GATHER && call->step.carrier == SHMCOLL_IN_LINES)
        call->step.slack =
            slot_bytes < SHMCOLL_GATHER_SPAN_BYTES ? SHMCOLL_GATHER_SPAN_BYTES - slot_bytes : 0;
    shmcoll_step_begin(&call->step, call->step.value);
    return batch;
}

/* With a reduction the pieces are combined, in a fixed order that is not that of the ranks. */
bool shmcoll_batched_blocks(shmcoll_call *call);

/* Runs the collective to its end if it is one batch of stamped lines, between blocks that are
 * even, adjacent and contiguous. Otherwise does nothing and returns SHMCOLL_PENDING. */
shmcoll_status shmcoll_batched_straight(shmcoll_team *team, const shmcoll_collective *collective);

#endif
