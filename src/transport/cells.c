/* Writes cells, with ordinary or with streaming stores, whichever probes show to be faster. */
#include "transport/cells.h"

enum {
    /* Below this the fence after streaming costs more than the stores can save. */
    STREAMING_LEAST_BYTES = 2048,
    /* In a longer copy the hardware soon fetches ahead by itself. */
    PREFETCH_MOST_BYTES = 8192,
    /* A probe takes about a microsecond, so a settled choice is tested this rarely. */
    CELLS_PER_PROBE = 64,
    /* Hysteresis: one disturbed probe must not reverse the choice. */
    MOST_SCORE = 3
};

/* The farthest reader of the latest span written, which is the last in its list; -1 if none. */
static int32_t farthest_reader(const shmcoll_ring *ring)
{
    const shmcoll_ranks readers =
        ring->unacked[(ring->unacked_end - 1) % SHMCOLL_RING_MOST_UNACKED].readers;
    for (int32_t i = readers.count - 1; i >= 0; i--)
        if (readers.rank[i] != ring->rank)
            return readers.rank[i];
    return -1;
}

static void probe(shmcoll_cell_writer *writer, const shmcoll_ring *ring, const char *cell)
{
    const int32_t reader = farthest_reader(ring);
    if (reader < 0) {
        writer->cells_until_probe = 0;
        return;
    }
    const bool faster =
        shmcoll_streaming_is_faster(cell + -(uintptr_t) cell % SHMCOLL_LINE_BYTES,
                                    &shmcoll_ring_head_of(ring, reader)->probe_target.low_bits);
    const int32_t score = writer->score + (faster ? 1 : -1);
    const bool settled = score > MOST_SCORE || score < -MOST_SCORE;
    if (!settled)
        writer->score = score;
    writer->cells_until_probe = settled ? CELLS_PER_PROBE : CELLS_PER_PROBE / 16;
}

static bool streams(const shmcoll_cell_writer *writer)
{
    return writer->setting == SHMCOLL_STREAMING_ON || writer->score > 0;
}

void shmcoll_cells_write(shmcoll_cell_writer *writer, const shmcoll_ring *ring, char *cell,
                         const void *data, size_t bytes)
{
    SHMCOLL_ASSERT(ring->position <= ring->free_below); /* the latest span is claimed */
    const bool may_stream = bytes >= STREAMING_LEAST_BYTES;
    if (may_stream && writer->setting == SHMCOLL_STREAMING_AUTO && writer->cells_until_probe-- <= 0)
        probe(writer, ring, cell);
    if (may_stream && streams(writer))
        shmcoll_copy_streaming(cell, data, bytes);
    else
        shmcoll_copy(cell, data, bytes);
}

void shmcoll_cells_prefetch(const shmcoll_cell_writer *writer, const shmcoll_ring *ring,
                            size_t bytes)
{
    const uint32_t lines = (uint32_t) (bytes / SHMCOLL_LINE_BYTES);
    if (bytes < STREAMING_LEAST_BYTES || bytes > PREFETCH_MOST_BYTES || streams(writer) ||
        ring->offset + lines > ring->capacity || ring->position + lines > ring->free_below)
        return;
    for (uint32_t i = 0; i < lines; i++)
        shmcoll_prefetch_for_write(shmcoll_ring_at(ring, ring->rank, ring->offset + i));
}
