/* One collective call on one rank, which can stop whenever a peer is not ready and go on later.
 * The call cuts every block into chunks at the same offsets; its algorithm moves one chunk. */
#ifndef SHMCOLL_COLL_CALL_H
#define SHMCOLL_COLL_CALL_H

#include "coll/stream.h"
#include "coll/team.h"

struct shmcoll_call {
    /* The request. */
    shmcoll_team *team;
    shmcoll_operation operation;
    const shmcoll_shape *shape;
    int32_t root;
    bool gives, takes; /* whether this rank has an input, and an output */
    bool ordered;
    bool calls_back;                    /* it has a layout or an operation of the caller's */
    const shmcoll_reduction *reduction; /* if the operation combines */
    size_t own_bytes;                   /* the longest block that this rank knows of */
    shmcoll_stream input, output;
    shmcoll_combiner combiner; /* without a reduction, only element_bytes, which is 1 */

    /* The current chunk, for the algorithm. */
    size_t offset, chunk_bytes;
    const char *source; /* if the input is one block */
    char *sink;         /* if the output is one block; private memory on a rank that has none */
    shmcoll_step step;
    int phase; /* these two are the algorithm's own, and 0 at the start of a chunk */
    int32_t turn;
    uint64_t mark; /* the algorithm's own too, for a position in a ring */

    int stage;
    size_t bytes; /* the longest block of any rank */
    const shmcoll_algorithm *algorithm;
    shmcoll_cut cut;
    shmcoll_notice notice;
    uint64_t agreed_bytes;
    shmcoll_status status;
    struct {
        int32_t peer;
        uint64_t expected_bytes, sent_bytes;
    } mismatch;                  /* if that is the status, and the next two do not explain it */
    shmcoll_signature signature; /* if that is the status: spoilt if a peer is in another call */
    shmcoll_finding finding;     /* if the team checks its calls */
};

/* Checks the arguments and makes the call ready to advance. Touches nothing that a pending call
 * uses. Fails with SHMCOLL_ERR_ARGUMENT. */
shmcoll_status shmcoll_call_init(shmcoll_call *call, shmcoll_team *team,
                                 const shmcoll_collective *collective);

/* Goes on as far as the peers allow. True when the call is over. */
bool shmcoll_call_advance(shmcoll_call *call);

/* Ends a call that needs a peer who is gone. */
void shmcoll_call_abandon(shmcoll_call *call);

/* For a call that is over. Gives the calling thread the cause of an error. */
shmcoll_status shmcoll_call_result(const shmcoll_call *call);

/* Waits for the calls that are pending on the team, and then runs this one to its end. */
shmcoll_status shmcoll_call_run(shmcoll_call *call);

static inline const shmcoll_reduction_routes *shmcoll_call_routes(const shmcoll_call *call)
{
    return call->ordered ? &call->team->routes.rank_order : &call->team->routes.nearest_first;
}

/* For a call of the engine's own that is over: the tallies are of the user's. */
static inline void shmcoll_call_uncount(const shmcoll_call *call)
{
    call->team->calls[call->operation][call->algorithm - shmcoll_algorithms[call->operation]]--;
}

static inline void shmcoll_call_note_mismatch(shmcoll_call *call, int32_t peer,
                                              uint64_t expected_bytes, uint64_t sent_bytes)
{
    call->status = SHMCOLL_ERR_MISMATCH;
    call->signature = (shmcoll_signature){0};
    call->mismatch.peer = peer;
    call->mismatch.expected_bytes = expected_bytes;
    call->mismatch.sent_bytes = sent_bytes;
}

/* What the current chunk covers of a rank's block. */
SHMCOLL_INLINE shmcoll_piece shmcoll_call_piece(const shmcoll_call *call,
                                                const shmcoll_stream *stream, int32_t rank)
{
    return shmcoll_stream_piece(stream, rank, call->offset, call->chunk_bytes);
}

/* Sizes the step for a piece that is shorter than the chunk. */
SHMCOLL_INLINE void shmcoll_call_size_step(shmcoll_call *call, size_t bytes)
{
    call->step.bytes = bytes;
    /* No span is as long as 4 GiB, and a narrow division is faster. */
    call->step.count = (uint32_t) bytes / (uint32_t) call->combiner.element_bytes;
}

#endif
