#include "transport/ring.h"

void shmcoll_ring_init(shmcoll_ring *ring, int32_t rank, shmcoll_strided heads,
                       shmcoll_ring_seen *seen)
{
    *ring = (shmcoll_ring){.heads = heads, .rank = rank, .awaited = -1, .seen = seen};
}

void shmcoll_ring_place(shmcoll_ring *ring, shmcoll_strided memory, size_t bytes)
{
    ring->memory = memory;
    ring->capacity = (uint32_t) (bytes / SHMCOLL_LINE_BYTES);
    ring->offset = 0;
    ring->loans_repaid = ring->loans_made;
    ring->free_below = ring->position + ring->capacity;
}

/* Without `look`, answers from what is known already and loads nothing. */
static bool repaid(shmcoll_ring *ring, const shmcoll_unacked_span *loan, bool look)
{
    if (loan->end <= ring->drained_by_all)
        return true;
    for (int32_t i = 0; i < loan->readers.count; i++) {
        const int32_t reader = loan->readers.rank[i];
        uint64_t *seen = &ring->seen[reader].drained;
        if (*seen >= loan->end || reader == ring->rank)
            continue;
        if (!look)
            return false;
        if (!shmcoll_counter_reached(&shmcoll_ring_head_of(ring, reader)->drained, seen,
                                     ring->position, loan->end)) {
            ring->awaited = reader;
            return false;
        }
    }
    return true;
}

bool shmcoll_ring_reclaim(shmcoll_ring *ring, uint64_t end)
{
    for (; ring->loans_repaid != ring->loans_made; ring->loans_repaid++) {
        const shmcoll_unacked_span *oldest =
            &ring->loans[ring->loans_repaid % SHMCOLL_RING_MOST_UNACKED];
        const bool in_the_way = oldest->start + ring->capacity < end ||
                                ring->spans - oldest->number >= SHMCOLL_RING_MOST_UNACKED;
        if (!repaid(ring, oldest, in_the_way)) {
            ring->free_below = oldest->start + ring->capacity;
            ring->oldest_number = oldest->number;
            return !in_the_way;
        }
    }
    /* The next loan is of a span that ends at `end` or later, so it starts no earlier than this. */
    ring->free_below = end + ring->capacity - ring->capacity / SHMCOLL_RING_SPANS;
    ring->oldest_number = ring->spans;
    return true;
}
