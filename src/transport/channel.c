/* The set-up of a channel, and the rare refresh of the stamps in its ring of lines. */
#include "transport/channel.h"

#include <stdlib.h>

#define FIELD_OF(slabs, field) \
    ((shmcoll_strided){(slabs).first + offsetof(shmcoll_channel_slab, field), (slabs).stride})

bool shmcoll_channel_init(shmcoll_channel *channel, int32_t rank, int32_t size,
                          shmcoll_strided slabs)
{
    SHMCOLL_ASSERT(rank < size && slabs.stride > offsetof(shmcoll_channel_slab, second_bank));
    shmcoll_ring_seen *seen = calloc(2 * (size_t) size, sizeof *seen);
    shmcoll_receive *pool = calloc((size_t) size, sizeof *pool);
    if (!seen || !pool) {
        free(seen);
        free(pool);
        return false;
    }

    for (int32_t i = 0; i + 1 < size; i++)
        pool[i].next = &pool[i + 1];
    channel->receives = (shmcoll_receives){.pool = pool, .spare = pool};
    channel->lines = (shmcoll_ring){
        .heads = FIELD_OF(slabs, lines_head), .rank = rank, .awaited = -1, .seen = seen};
    shmcoll_ring_place(&channel->lines, FIELD_OF(slabs, first_bank),
                       SHMCOLL_LINES * sizeof(shmcoll_line));
    channel->cells = (shmcoll_ring){
        .heads = FIELD_OF(slabs, cells_head), .rank = rank, .awaited = -1, .seen = seen + size};
    shmcoll_ring_place(&channel->cells, FIELD_OF(slabs, small_cells), SHMCOLL_SMALL_CELLS_BYTES);
    return true;
}

void shmcoll_channel_destroy(shmcoll_channel *channel)
{
    free(channel->lines.seen);
    free(channel->receives.pool);
}

void shmcoll_lines_refresh(shmcoll_ring *ring)
{
    /* No reader lags this far: each ring on the path between two ranks adds at most its length. */
    const uint32_t long_ago = UINT32_C(1) << 27;
    const uint32_t now = (uint32_t) ring->position;

    for (uint32_t i = 0; i < SHMCOLL_LINES; i++) {
        shmcoll_word *stamp = &shmcoll_line_at(ring, ring->rank, i)->stamp;
        /* Relaxed: this rank is the only writer, and no reader accepts either value. */
        if (now - shmcoll_load_relaxed(stamp) > long_ago)
            shmcoll_store_relaxed(stamp, now - long_ago);
    }
}
