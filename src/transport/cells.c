/* Writes cells, with ordinary or with streaming stores. */
#include "transport/cells.h"

enum {
    /* Below this the fence after streaming costs more than the stores can save. */
    STREAMING_LEAST_BYTES = 2048,
    /* In a longer copy the hardware soon fetches ahead by itself. */
    PREFETCH_MOST_BYTES = 8192
};

void shmcoll_cells_write(bool streams, char *cell, const void *data, size_t bytes)
{
    if (streams && bytes >= STREAMING_LEAST_BYTES)
        shmcoll_copy_streaming(cell, data, bytes);
    else
        shmcoll_copy(cell, data, bytes);
}

void shmcoll_cells_prefetch(bool streams, const shmcoll_ring *ring, size_t bytes)
{
    const uint32_t lines = (uint32_t) (bytes / SHMCOLL_LINE_BYTES);
    if (bytes < STREAMING_LEAST_BYTES || bytes > PREFETCH_MOST_BYTES || streams ||
        ring->offset + lines > ring->lap || ring->position + lines > ring->free_below)
        return;
    for (uint32_t i = 0; i < lines; i++)
        shmcoll_prefetch_for_write(shmcoll_ring_at(ring, ring->rank, ring->offset + i));
}
