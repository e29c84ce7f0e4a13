/* The functions of the algorithms in algs.def, and the code that several of them share. */
#ifndef SHMCOLL_COLL_ALG_ALGS_H
#define SHMCOLL_COLL_ALG_ALGS_H

#include "coll/call.h"
#include "transport/batch.h"

/* `move` moves the call's current chunk, and returns false if it must be called again. */
#define ALGORITHM(NAME, name, ...)                  \
    bool shmcoll_##name##_move(shmcoll_call *call); \
    bool shmcoll_##name##_suits(const shmcoll_call *call);
#include "coll/alg/algs.def"

/* The cost of handing one chunk from rank to rank, as the bytes that a core copies in that time:
 * when each rank has a core, and when the hand-over is a switch of processes. */
enum { SHMCOLL_HANDOVER_BYTES = 4096, SHMCOLL_CROWDED_HANDOVER_BYTES = 65536 };

static inline const shmcoll_reduction_peers *shmcoll_call_peers(const shmcoll_call *call)
{
    return call->ordered ? &call->team->peers.rank_order : &call->team->peers.nearest_first;
}

/* A reduce_scatter as one reduce to each rank. `reduce` finds that rank's piece in the call's
 * source, and resumes like a step. It starts in phase 1 and may use the later ones. */
bool shmcoll_reduce_to_each(shmcoll_call *call, bool (*reduce)(shmcoll_call *call, int32_t root));

/* The parts of `sliced` that `direct` shares: this rank's slice of the chunk, and the steps that
 * combine it, in the call's sink, with those of the other cliques. They start in phase 0. */
typedef struct {
    size_t offset, bytes;
} shmcoll_slice;

shmcoll_slice shmcoll_sliced_own_slice(const shmcoll_call *call);
bool shmcoll_sliced_across_cliques(shmcoll_call *call);

/* The call's phase within a batch. */
enum { SHMCOLL_BATCH_SEND, SHMCOLL_BATCH_RECEIVE };

/* Begins the step of the batch that starts at the call's round, for pieces of up to `bytes`. */
SHMCOLL_INLINE shmcoll_batch shmcoll_call_begin_batch(shmcoll_call *call, size_t bytes,
                                                      bool one_slot)
{
    const shmcoll_team *team = call->team;
    const shmcoll_schedule *schedule = team->peers.schedule;
    const int32_t count = MIN(schedule->count - call->round, call->chunking.rounds);
    const size_t slot_bytes = shmcoll_slot_bytes(call->step.carrier, bytes);
    shmcoll_batch batch = {schedule->partner, call->round, call->round + count, call->round,
                           one_slot ? 0 : (uint32_t) slot_bytes};

    /* In a rooted call, the other ranks take part only in their round with the root. */
    if (call->info->rooted && team->rank != call->args.root) {
        const int32_t round = schedule->with[call->args.root];
        batch.end = round >= batch.first && round < batch.end ? round + 1 : round;
        batch.first = round;
    }
    call->step.bytes = one_slot ? slot_bytes : slot_bytes * (size_t) count;
    if (call->args.operation == SHMCOLL_GATHER && call->step.carrier == SHMCOLL_IN_LINES)
        call->step.slack =
            slot_bytes < SHMCOLL_GATHER_SPAN_BYTES ? SHMCOLL_GATHER_SPAN_BYTES - slot_bytes : 0;
    shmcoll_step_begin(&call->step, call->step.value);
    return batch;
}

/* The fast path for blocks. Runs the collective to its end if it is one batch of lines, between
 * blocks that are equal, adjacent and contiguous. Otherwise returns SHMCOLL_PENDING. */
shmcoll_status shmcoll_batched_fast(shmcoll_team *team, const shmcoll_collective *collective);

#endif
