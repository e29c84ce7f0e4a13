/* The set-up of a ring, and the slow path of a claim. ring.h describes the protocol. */
#include "transport/ring.h"

void shmcoll_ring_place(shmcoll_ring *ring, shmcoll_strided memory, size_t bytes)
{
    ring->memory = memory;
    ring->lap = ring->capacity = (uint32_t) (bytes / SHMCOLL_LINE_BYTES);
    ring->offset = 0;
    SHMCOLL_ASSERT(ring->capacity >= SHMCOLL_RING_SPANS);
    ring->unacked_first = ring->unacked_end;
    ring->free_below = ring->position + ring->capacity;
}

/* Whether all readers have drained the span. Without `may_load`, uses only cached counters. */
static bool is_acked(shmcoll_ring *ring, const shmcoll_unacked_span *span, bool may_load)
{
    if (span->end <= ring->drained_by_all)
        return true;
    for (int32_t i = 0; i < span->readers.count; i++) {
        const int32_t reader = span->readers.rank[i];
        uint64_t *seen = &ring->seen[reader].drained;
        if (*seen >= span->end || reader == ring->rank)
            continue;
        if (!may_load)
            return false;
        if (!shmcoll_counter_reached(&shmcoll_ring_head_of(ring, reader)->drained.low_bits, seen,
                                     ring->position, span->end)) {
            ring->awaited = reader;
            return false;
        }
    }
    return true;
}

bool shmcoll_ring_reclaim(shmcoll_ring *ring, uint64_t end)
{
    for (; ring->unacked_first != ring->unacked_end; ring->unacked_first++) {
        const shmcoll_unacked_span *oldest =
            &ring->unacked[ring->unacked_first % SHMCOLL_RING_MOST_UNACKED];
        const bool in_the_way = oldest->start + ring->capacity < end ||
                                ring->spans - oldest->number >= SHMCOLL_RING_MOST_UNACKED;
        if (!is_acked(ring, oldest, in_the_way)) {
            ring->free_below = oldest->start + ring->capacity;
            ring->oldest_number = oldest->number;
            return !in_the_way;
        }
    }
    /* Nothing is unacknowledged. The next span that this rank writes ends at `end` or later and is
     * at most a quarter of the ring long, so the ring is free for three quarters beyond `end`. */
    ring->free_below = end + ring->capacity - ring->capacity / SHMCOLL_RING_SPANS;
    ring->oldest_number = ring->spans;
    return true;
}
