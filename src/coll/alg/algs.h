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

/* The three hand-overs of a direct call must cost less than the copy that it saves. */
enum { SHMCOLL_DIRECT_LEAST_BYTES = 4 * SHMCOLL_HANDOVER_BYTES };

/* From here on, polling every peer costs more than the waits of a hierarchy. */
enum { SHMCOLL_MANY_RANKS = 8 * SHMCOLL_CLIQUE_WIDTH };

static inline const shmcoll_reduction_peers *shmcoll_call_peers(const shmcoll_call *call)
{
    return call->ordered ? &call->team->peers.rank_order : &call->team->peers.nearest_first;
}

/* Writes a piece of an output that has a block for each rank. A long output leaves any core's share
 * of the caches before the program reads it, so fetching its lines to overwrite them is wasted. */
SHMCOLL_INLINE void shmcoll_call_write_long(shmcoll_call *call, shmcoll_piece piece,
                                            const char *data)
{
    enum { LEAST_BYTES = 16 << 20 };
    const shmcoll_team *team = call->team;
    const size_t blocks = call->info->lengths == SHMCOLL_EVEN ? (size_t) team->size : 2;
    if (piece.bytes >= SHMCOLL_HANDOVER_BYTES && !piece.block.layout &&
        call->bytes >= LEAST_BYTES / blocks &&
        team->config.settings.value[SHMCOLL_SETTING_STREAMING] != SHMCOLL_STREAMING_OFF)
        shmcoll_copy_streaming((char *) piece.block.buffer + piece.offset, data, piece.bytes);
    else
        shmcoll_piece_write(&call->unpacker, piece, data);
}

/* A reduce_scatter as one reduce to each rank. `reduce` finds that rank's piece in the call's
 * source, and resumes like a step. It starts in phase 1 and may use the later ones. */
bool shmcoll_reduce_to_each(shmcoll_call *call, bool (*reduce)(shmcoll_call *call, int32_t root));

/* ---- Slices, in sliced.c ---- */

typedef struct {
    size_t offset, bytes;
} shmcoll_slice;

/* Slices are whole lines where the elements allow, so that no line goes to two readers. */
static inline size_t shmcoll_slice_grain(const shmcoll_call *call)
{
    const size_t element_bytes = call->combiner.element_bytes;
    return SHMCOLL_LINE_BYTES % element_bytes ? element_bytes : SHMCOLL_LINE_BYTES;
}

/* The part of a chunk that a clique's member `index` owns. The first is the longest. */
shmcoll_slice shmcoll_slice_of(const shmcoll_call *call, size_t chunk_bytes, int32_t index);

/* The index of the n-th other member of the clique. Each rank starts after its own, so that they do
 * not all read the same peer at once. */
static inline int32_t shmcoll_other_index(const shmcoll_slice_trees *trees, int32_t n)
{
    return (trees->index + 1 + n) % trees->clique.count;
}

/* A slice's operands are combined in the clique's order, whoever owns it. Slices end where the
 * ring's size puts them, and a result's bits must not depend on that. This gives the index of the
 * n-th other member in that order. */
static inline int32_t shmcoll_operand_index(const shmcoll_slice_trees *trees, int32_t n)
{
    return n + (n >= trees->index);
}

/* Combines the operand of the other member number `peers_read`, and this rank's own if it is next.
 * The step's value begins as `own`, which only the first two members may have in `out`. */
void shmcoll_slice_combine(shmcoll_call *call, char *out, const char *own, const char *theirs);

/* The steps that combine this rank's slice, in the call's sink, with those of the other cliques.
 * They start in phase 0. */
bool shmcoll_sliced_across_cliques(shmcoll_call *call);

/* ---- Reductions whose chunks overlap between the cliques, in pipeline.c ---- */

/* Three elements must fit in the shortest span. */
enum { SHMCOLL_PIPELINE_MOST_ELEMENT_BYTES = SHMCOLL_SMALL_SPAN_BYTES / 3 };

/* Whether the call's chunks are those of the pipeline, and their length within spans of `span`. */
bool shmcoll_pipeline_cuts(const shmcoll_call *call);
size_t shmcoll_pipeline_chunk_bytes(const shmcoll_call *call, size_t span);

/* If it applies, it moves all chunks in place of the algorithm's `move`. */
static inline bool shmcoll_pipeline_applies(const shmcoll_call *call)
{
    return call->algorithm != SHMCOLL_ALG_LINES && shmcoll_pipeline_cuts(call) &&
           (call->info->in.per_rank || call->bytes > call->chunking.chunk_bytes);
}

void shmcoll_pipeline_begin(shmcoll_call *call);
bool shmcoll_pipeline_move(shmcoll_call *call);

/* ---- The parts of `relayed` ---- */

/* These move `bytes` of each block from `offset` on. They start and end in phase 0. */
bool shmcoll_relayed_scatter(shmcoll_call *call, size_t offset, size_t bytes);
bool shmcoll_relayed_alltoall(shmcoll_call *call, size_t offset, size_t bytes);

/* The most pieces that one rank stages in a span: in any call, and in an alltoall. */
size_t shmcoll_relayed_slots(const shmcoll_call *call);
size_t shmcoll_relayed_alltoall_slots(const shmcoll_team *team);

/* A gather's first step, in place of shmcoll_lengths_agree. It cannot begin if the ring has no span
 * that long. */
size_t shmcoll_relayed_gather_span_bytes(const shmcoll_team *team);
bool shmcoll_relayed_gather_begin(shmcoll_call *call);
bool shmcoll_relayed_gather(shmcoll_call *call);

/* ---- Batches ---- */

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
