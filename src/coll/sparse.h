/* The sparse exchange, for operations in which a rank knows only its own blocks. Each length
 * travels with its block, and a rank waits only for peers that it has a message from or a long one
 * to.
 *
 * Peers are taken in batches of rounds of the pairwise exchange; with bulk cells, up to 256 ranks
 * are one batch. In a batch every rank takes a span of lines and a window of cells, and writes a
 * header in the lines. That has a bit for each peer that it sends to. The messages then travel as
 *
 *   lines            in the header itself, after their lengths
 *   batched          streams through the window; see transport/stream.h
 *   release_gather   the same, but published one by one
 *   direct           offers: the receiver copies from the sender's buffer, or asks for the stream
 *
 * Each sender chooses among these for itself. */
#ifndef SHMCOLL_COLL_SPARSE_H
#define SHMCOLL_COLL_SPARSE_H

#include "coll/call.h"
#include "transport/stream.h"

enum { SHMCOLL_SPARSE_MOST_ROUNDS = 256 };

/* The length of a message that is in a header. */
typedef uint16_t shmcoll_short_length;

/* One message of a batch, at either end. */
typedef struct shmcoll_flow {
    shmcoll_block block;
    int32_t peer;
    int32_t bit; /* in the sender's header */
    /* In place: the message in the other direction, which lies in the same memory; or NULL.
     * Receives are moved as others end, so a send only tests it. */
    const struct shmcoll_flow *twin;
    bool awaits_header; /* at the receiver */
    bool awaits_answer; /* at the sender, to its offer */
    shmcoll_stream stream;
} shmcoll_flow;

/* The state of the team's current exchange. */
typedef struct shmcoll_sparse {
    int32_t first_round, end_round;
    int32_t next_neighbor;
    size_t bitmap_bytes, header_room;
    shmcoll_span window;
    bool has_way, offers; /* how the call's streams travel is chosen for its first window */
    bool own_block_moved, closed;
    size_t least_offered, piece_bytes;
    /* Those before `next_send` are written, and those before `oldest_send` are out of the window.
     */
    shmcoll_flow *sends;
    int32_t send_count, next_send, oldest_send;
    shmcoll_flow *receives; /* that are not over */
    int32_t receive_count;
    /* The readers of the windows that may be unacknowledged, a list as long as the team for each.
     */
    int32_t *readers;
    uint32_t windows_written;
} shmcoll_sparse;

/* One block for free(), or NULL if out of memory. */
shmcoll_sparse *shmcoll_sparse_create(int32_t size);

/* The shortest block with which messages to all possible peers no longer fit in a header. */
size_t shmcoll_sparse_lines_end(const shmcoll_team *team, shmcoll_operation operation);

/* The second resumes like a step. It never ends if the signature is poisoned. */
void shmcoll_sparse_begin(shmcoll_call *call);
bool shmcoll_sparse_move(shmcoll_call *call);

/* ---- The two halves of a batch, in sparse_send.c and sparse_receive.c ---- */

/* For the listed messages: decides how they travel, and sizes the call's step for their header. */
void shmcoll_sparse_plan_sends(shmcoll_call *call);

/* Resumes like a step. */
bool shmcoll_sparse_post(shmcoll_call *call);

/* Each does a little, and returns whether it could. */
bool shmcoll_sparse_send_more(shmcoll_call *call);
bool shmcoll_sparse_receive_more(shmcoll_call *call);

/* A call is counted under the algorithm for the longest messages that this rank has seen in it. */
static inline void shmcoll_sparse_note_window(shmcoll_call *call)
{
    if (call->algorithm == SHMCOLL_ALG_LINES)
        call->algorithm = SHMCOLL_ALG_BATCHED;
}

#endif
