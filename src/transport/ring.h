/* A ring of shared memory on every rank, and the rule for reusing it.
 *
 * A rank writes only its own ring. All ranks cut a call into the same spans, and move one position
 * past each span whether or not they write it, so a position names the same step on every rank
 * however roots, trees and sizes change.
 *
 * Writing a span lends it to the ranks that will read it. A rank raises its `drained` counter when
 * it has read all that it needs below a position. Before it overwrites a span, the owner looks at
 * the counters of just those readers, and only once the ring has come round. So nobody waits for
 * an acknowledgement to return from a call, and nobody has to pass one on.
 *
 * A rank drains one span before it takes the next, and a claim waits only for earlier spans to be
 * drained. The rank furthest behind can therefore always move. */
#ifndef SHMCOLL_TRANSPORT_RING_H
#define SHMCOLL_TRANSPORT_RING_H

#include "kernel/copy.h"
#include "kernel/probe.h"
#include "topo/peers.h"
#include "util/common.h"

/* ---- Counters ----
 *
 * A number that only grows, written by one rank and read by others.
 *
 * Ranks count in 64 bits and share the low 32, which every CPU stores in one piece. A reader
 * restores the rest from its own count, so the two must stay within 2^31 of each other. */

/* Two lines, since some CPUs fetch them in pairs. */
typedef struct {
    _Alignas(128) shmcoll_word low_bits;
    shmcoll_word header; /* beside a `filled` counter: a copy of the latest cell's */
} shmcoll_counter;

SHMCOLL_INLINE void shmcoll_counter_raise(shmcoll_counter *counter, uint64_t value)
{
    /* Pairs with the acquire in shmcoll_counter_reached. */
    shmcoll_flag_raise(&counter->low_bits, (uint32_t) value);
}

/* `seen` remembers the last value read, so that one load serves until the reader has used it up.
 * `own` is the reader's count. */
SHMCOLL_INLINE bool shmcoll_counter_reached(const shmcoll_counter *counter, uint64_t *seen,
                                            uint64_t own, uint64_t goal)
{
    if (*seen >= goal)
        return true;
    /* Pairs with the release in shmcoll_counter_raise. */
    const uint32_t low_bits = shmcoll_flag_poll(&counter->low_bits, (uint32_t) goal);
    *seen = own + (uint64_t) (int64_t) (int32_t) (low_bits - (uint32_t) own);
    return *seen >= goal;
}

/* ---- Rings ----
 *
 * A ring of shared memory on every rank, and the rule for reusing it.
 *
 * A rank writes only its own ring. All ranks cut a call into the same spans, and move one position
 * past each span whether or not they write it, so a position names the same step on every rank
 * however roots, trees and sizes change.
 *
 * Writing a span lends it to the ranks that will read it. A rank raises its `drained` counter when
 * it has read all that it needs below a position. Before it overwrites a span, the owner looks at
 * the counters of just those readers, and only once the ring has come round. So nobody waits for
 * an acknowledgement to return from a call, and nobody has to pass one on.
 *
 * A rank drains one span before it takes the next, and a claim waits only for earlier spans to be
 * drained. The rank furthest behind can therefore always move. */

enum {
    SHMCOLL_RING_SPANS = 4, /* at least this many fit, so that writing overlaps reading */
    SHMCOLL_RING_MOST_UNACKED =
        64 /* a cell is written only when the one that many before it is drained */
};

typedef struct {
    /* The owner writes. Whoever sees n may read the spans below n that the owner wrote. */
    shmcoll_counter filled;
    /* The owner writes. Whoever sees n may overwrite what it lent to the owner below n. */
    shmcoll_counter drained;
    /* The owner keeps writing it, and others time a load of it. Its value means nothing. */
    shmcoll_counter probe_target;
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
    uint64_t position;   /* where the next span starts */
    uint32_t offset;     /* of `position` in the ring */
    uint32_t spans;      /* of cells so far, which is the latest one's number */
    uint32_t loans_made; /* these two count up; loans between them are outstanding */
    uint32_t loans_repaid;
    uint32_t oldest_number;  /* no outstanding loan has a lower one */
    uint64_t free_below;     /* spans that end here or earlier overlap no loan */
    uint64_t drained_by_all; /* known without looking at any counter */
    uint64_t refresh_at;
    int32_t awaited;         /* the peer that was last found not ready, for coll/watch.c; or -1 */
    shmcoll_ring_seen *seen; /* by rank */
    shmcoll_unacked_span loans[SHMCOLL_RING_MOST_UNACKED];
} shmcoll_ring;

/* `seen` is zeroed, with an entry for each rank. */
void shmcoll_ring_init(shmcoll_ring *ring, int32_t rank, shmcoll_strided heads,
                       shmcoll_ring_seen *seen);

/* Gives the ring its memory. Any earlier memory must have been drained by all. */
void shmcoll_ring_place(shmcoll_ring *ring, shmcoll_strided memory, size_t bytes);

/* The slow half of a claim: whether this rank may write and lend the latest span now. */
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

/* The list of `readers` must live as long as the ring, and may include the owner. */
SHMCOLL_INLINE void shmcoll_ring_track(shmcoll_ring *ring, const shmcoll_span *span,
                                       shmcoll_ranks readers)
{
    ring->loans[ring->loans_made++ % SHMCOLL_RING_MOST_UNACKED] =
        (shmcoll_unacked_span){span->start, span->end, ring->spans, readers};
}

/* A rank that has written a span has drained all before it, which spares a look at its counter. */
SHMCOLL_INLINE void shmcoll_ring_heard(shmcoll_ring *ring, int32_t writer, uint64_t span_start)
{
    ring->seen[writer].drained = span_start;
}

/* This rank has read all that it will of the spans so far. */
SHMCOLL_INLINE void shmcoll_ring_drain(shmcoll_ring *ring)
{
    shmcoll_counter_raise(&shmcoll_ring_head_of(ring, ring->rank)->drained, ring->position);
}

/* Whether it is time to renew the shared words that this rank may not have written for long,
 * before they come within wrapping distance and look new. */
SHMCOLL_INLINE bool shmcoll_ring_refresh_due(shmcoll_ring *ring)
{
    enum { REFRESH_LINES = 1 << 28 };
    if (!SHMCOLL_RARELY(ring->position >= ring->refresh_at))
        return false;
    ring->refresh_at = ring->position + REFRESH_LINES;
    return true;
}

#endif
