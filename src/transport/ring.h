/* A ring of shared memory on every rank, with one writer and several readers, and its flow control.
 *
 * A rank writes only its own ring. All ranks cut a call into the same spans, and advance their
 * position past each span whether or not they write it. So a position names the same step on every
 * rank, however roots, trees and sizes change.
 *
 * The writer of a span records who will read it. A reader acknowledges by raising its `drained`
 * counter when it has read all that it needs below a position. Before the writer reuses the memory
 * it claims it: it checks the counters of just those readers, and only once the ring has wrapped
 * around. So no call waits for an acknowledgement before it returns, and no rank forwards one.
 *
 * There is no deadlock: a rank drains one span before it takes the next, and a claim waits only for
 * earlier spans to be drained, so the rank furthest behind can always move. */
#ifndef SHMCOLL_TRANSPORT_RING_H
#define SHMCOLL_TRANSPORT_RING_H

#include "kernel/copy.h"
#include "kernel/probe.h"
#include "topo/peers.h"
#include "util/common.h"

/* ---- Counters ----
 *
 * A counter only grows, and has one writer. Ranks count in 64 bits and share the low 32, which
 * every CPU stores atomically. A reader restores the high bits from its own count, so the two
 * counts must stay within 2^31 of each other. */

/* A rank that neither reads nor writes could get further ahead, so it waits after this many. */
enum { SHMCOLL_MOST_LEAD_LINES = 1 << 24 };

/* Padded to two cache lines against false sharing, since some CPUs fetch lines in pairs. */
typedef struct {
    _Alignas(128) shmcoll_word low_bits;
    union {
        shmcoll_word header; /* beside a `filled` counter: a copy of the latest cell's */
        shmcoll_word closed; /* beside the cells' `drained` counter: see stream.h */
    };
} shmcoll_counter;

SHMCOLL_INLINE void shmcoll_counter_raise(shmcoll_counter *counter, uint64_t value)
{
    SHMCOLL_ASSERT((int32_t) ((uint32_t) value - shmcoll_load_relaxed(&counter->low_bits)) >= 0);
    /* Pairs with the acquire in shmcoll_counter_reached. */
    shmcoll_flag_raise(&counter->low_bits, (uint32_t) value);
}

/* Whether the counter has reached `goal`. `seen` caches the last value read, so the shared line is
 * loaded only when that value is too small. `own` is the reader's count. */
SHMCOLL_INLINE bool shmcoll_counter_reached(const shmcoll_word *counter, uint64_t *seen,
                                            uint64_t own, uint64_t goal)
{
    if (*seen >= goal)
        return true;
    /* Pairs with the release in shmcoll_counter_raise, or for a stream with those in stream.h. */
    const uint32_t low_bits = shmcoll_flag_poll(counter, (uint32_t) goal);
    *seen = own + (uint64_t) (int64_t) (int32_t) (low_bits - (uint32_t) own);
    return *seen >= goal;
}

/* ---- Rings ---- */

enum {
    SHMCOLL_RING_SPANS = 4,        /* at least this many fit, so that writing overlaps reading */
    SHMCOLL_RING_MOST_UNACKED = 64 /* span n may be written only once span n - 64 is drained */
};

typedef struct {
    /* The owner writes. Whoever sees n may read the spans below n that the owner wrote. */
    shmcoll_counter filled;
    /* The owner writes. Whoever sees n knows that the owner will read no more below n. */
    shmcoll_counter drained;
} shmcoll_ring_head;

/* One object for each rank, at equal distances. */
typedef struct {
    char *first;
    size_t stride;
} shmcoll_strided;

/* Positions and offsets count cache lines. */
typedef struct {
    uint64_t start, end;
    uint32_t offset;
    size_t bytes;
} shmcoll_span;

/* A span that this rank wrote, and that its readers may not have drained yet. */
typedef struct {
    uint64_t start, end;
    uint32_t number; /* of its span */
    shmcoll_ranks readers;
} shmcoll_unacked_span;

/* The last values read from one rank's head. */
typedef struct {
    uint64_t filled, drained;
} shmcoll_ring_seen;

/* One rank's private view. */
typedef struct {
    shmcoll_strided heads, memory;
    int32_t rank;
    uint32_t capacity;
    uint32_t lap;      /* the part of it that short cells use; equal on all ranks */
    uint64_t position; /* where the next span starts */
    uint32_t offset;   /* of `position` in the ring */
    uint32_t spans;    /* of cells so far, which is the latest one's number */
    uint32_t unacked_end, unacked_first; /* indices of the queue `unacked`, which only grow */
    uint32_t oldest_number;              /* no unacknowledged span has a lower number */
    uint64_t free_below;     /* spans that end here or earlier overlap no unacknowledged one */
    uint64_t drained_by_all; /* a position that all are known to have drained */
    uint64_t refresh_at;     /* see shmcoll_ring_refresh_due */
    int32_t awaited;         /* the peer last found not ready, for the watchdog; or -1 */
    shmcoll_ring_seen *seen; /* by rank */
    shmcoll_unacked_span unacked[SHMCOLL_RING_MOST_UNACKED];
} shmcoll_ring;

/* Gives the ring its memory. Any earlier memory must have been drained by all. */
void shmcoll_ring_place(shmcoll_ring *ring, shmcoll_strided memory, size_t bytes);

/* The slow path of a claim: drops acknowledged spans from `unacked`, and returns whether this rank
 * may now write the latest span, which ends at `end`. */
bool shmcoll_ring_reclaim(shmcoll_ring *ring, uint64_t end);

SHMCOLL_INLINE shmcoll_ring_head *shmcoll_ring_head_of(const shmcoll_ring *ring, int32_t rank)
{
    return (shmcoll_ring_head *) (ring->heads.first + (size_t) rank * ring->heads.stride);
}

SHMCOLL_INLINE void *shmcoll_ring_at(const shmcoll_ring *ring, int32_t rank, uint32_t offset)
{
    return ring->memory.first + (size_t) rank * ring->memory.stride +
           (size_t) offset * SHMCOLL_LINE_BYTES;
}

/* Records who must acknowledge a span that this rank has written. The list of `readers` must live
 * as long as the ring, and may include this rank. */
SHMCOLL_INLINE void shmcoll_ring_track(shmcoll_ring *ring, const shmcoll_span *span,
                                       shmcoll_ranks readers)
{
    SHMCOLL_ASSERT(span->end <= ring->position && span->end <= ring->free_below);
    SHMCOLL_ASSERT(ring->unacked_end - ring->unacked_first < SHMCOLL_RING_MOST_UNACKED);
    ring->unacked[ring->unacked_end++ % SHMCOLL_RING_MOST_UNACKED] =
        (shmcoll_unacked_span){span->start, span->end, ring->spans, readers};
}

/* Data is an implicit acknowledgement: a rank that has written a span has drained all earlier ones.
 * Recording that saves a load of its counter later. */
SHMCOLL_INLINE void shmcoll_ring_infer_drained(shmcoll_ring *ring, int32_t writer,
                                               uint64_t span_start)
{
    ring->seen[writer].drained = span_start;
}

/* Acknowledges all spans so far: this rank will read them no more. */
SHMCOLL_INLINE void shmcoll_ring_drain(shmcoll_ring *ring)
{
    shmcoll_counter_raise(&shmcoll_ring_head_of(ring, ring->rank)->drained, ring->position);
}

/* Shared counters and stamps have 32 bits, so one that is not written for long would wrap around
 * and look new. Returns whether it is time for this rank to rewrite its own. */
SHMCOLL_INLINE bool shmcoll_ring_refresh_due(shmcoll_ring *ring)
{
    enum { REFRESH_LINES = 1 << 28 };
    if (!SHMCOLL_RARELY(ring->position >= ring->refresh_at))
        return false;
    ring->refresh_at = ring->position + REFRESH_LINES;
    return true;
}

#endif
