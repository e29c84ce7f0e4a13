/* Agreement: each rank tries something, and all learn whether all succeeded.
 *
 * A rank that fails still casts its vote, since its peers wait for it. Every set-up ends this way:
 * that of a node, a team, bulk cells, a board, and an MPI communicator. */
#ifndef SHMCOLL_TEAM_AGREE_H
#define SHMCOLL_TEAM_AGREE_H

#include "sys/segment.h"

enum { SHMCOLL_VOTE_FIGURES = 6, SHMCOLL_VOTE_WORDS = 1 + SHMCOLL_VOTE_FIGURES };

/* Starts zeroed, and fits in one line. Each word becomes the largest that any rank gave, so one
 * rank can hand a value to the others if they leave it 0. */
typedef union {
    uint64_t word[SHMCOLL_VOTE_WORDS];
    struct {
        uint64_t objection; /* written by shmcoll_agree */
        union {
            uint64_t figure[SHMCOLL_VOTE_FIGURES];
            struct {
                shmcoll_segment_id segment_id;
                uint64_t size, inverted_size; /* the maximum of ~size gives the minimum of `size` */
            };
        };
    };
} shmcoll_vote;

/* Collective: makes each word the largest over all ranks. It may return SHMCOLL_PENDING. */
typedef shmcoll_status shmcoll_vote_allreduce(void *context, shmcoll_vote *vote);

/* `objection` is 0, a positive reason, or a negative status, which the other ranks see as
 * SHMCOLL_DECLINED_SYSTEM. Returns the lowest objecting rank's, 0 if there is none, or the status
 * of an allreduce that has not succeeded. After SHMCOLL_PENDING, call it again. It is inline
 * because the MPI front ends link only to the engine's public functions. */
static inline int shmcoll_agree(int rank, int objection, shmcoll_vote *vote,
                                shmcoll_vote_allreduce *allreduce, void *context)
{
    const uint32_t reason = (uint32_t) (objection < 0 ? SHMCOLL_DECLINED_SYSTEM : objection);
    if (objection)
        vote->objection = MAX(vote->objection, (uint64_t) (INT32_MAX - rank) << 32 | reason);
    const shmcoll_status status = allreduce(context, vote);
    if (status != SHMCOLL_OK)
        return status;
    return objection < 0 ? objection : (int) (uint32_t) vote->objection;
}

/* The last step of an allreduce that is made from an allgather. */
static inline void shmcoll_votes_merge(shmcoll_vote *vote, const shmcoll_vote *all, int ranks)
{
    for (int rank = 0; rank < ranks; rank++)
        for (int i = 0; i < SHMCOLL_VOTE_WORDS; i++)
            vote->word[i] = MAX(vote->word[i], all[rank].word[i]);
}

/* ---- Through the host's exchange ---- */

enum { SHMCOLL_EXCHANGE_BYTES = sizeof(shmcoll_card) };

/* A series of the host's allgathers, of up to that many bytes each. A rank that skipped one for
 * lack of memory would leave its peers waiting, so the receive buffer is found before the first, on
 * the stack if it fits. */
typedef struct {
    const shmcoll_host *host;
    void *all; /* what each rank gave to the last exchange, in rank order */
    uint64_t on_stack[256 * SHMCOLL_EXCHANGE_BYTES / sizeof(uint64_t)];
} shmcoll_exchanges;

/* Fails with SHMCOLL_ERR_ARGUMENT unless the host has a valid rank and size. */
shmcoll_status shmcoll_host_check(const shmcoll_host *host);

/* Checks the host. Holds nothing if it fails. */
shmcoll_status shmcoll_exchanges_begin(shmcoll_exchanges *exchanges, const shmcoll_host *host);
void shmcoll_exchanges_end(shmcoll_exchanges *exchanges);

/* Collective: an allgather, and shmcoll_agree over one. They fail with SHMCOLL_ERR_CALLBACK. */
shmcoll_status shmcoll_exchanges_run(shmcoll_exchanges *exchanges, const void *mine, size_t bytes);
shmcoll_status shmcoll_exchanges_agree(shmcoll_exchanges *exchanges, shmcoll_status mine,
                                       shmcoll_vote *vote);

#endif
