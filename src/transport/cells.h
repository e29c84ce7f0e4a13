/* The ring of cells, for messages too long for the ring of lines. A cell is a contiguous span of
 * any length, and the owner's `filled` counter says which have been written.
 *
 * A cell's header holds its call's signature. Headers lie apart from the data, so that a cell can
 * fill whole pages: readers' prefetchers stop at a page's end, and leave the next cell alone. */
#ifndef SHMCOLL_TRANSPORT_CELLS_H
#define SHMCOLL_TRANSPORT_CELLS_H

#include "transport/ring.h"
#include "transport/signature.h"

typedef struct {
    shmcoll_ring_head ring;
    /* By span number. The owner writes one before it raises `filled`, which publishes it. */
    shmcoll_word headers[SHMCOLL_RING_MOST_UNACKED];
} shmcoll_cells_head;

/* In the order of SHMCOLL_STREAMING's choices. */
typedef enum {
    SHMCOLL_STREAMING_AUTO,
    SHMCOLL_STREAMING_OFF,
    SHMCOLL_STREAMING_ON
} shmcoll_streaming;

/* Takes the next span. A cell never wraps: one that does not fit starts at the ring's beginning. */
SHMCOLL_INLINE shmcoll_span shmcoll_cells_next(shmcoll_ring *ring, size_t bytes)
{
    const uint32_t lines = bytes ? (uint32_t) ((bytes - 1) / SHMCOLL_LINE_BYTES + 1) : 1;
    SHMCOLL_ASSERT(lines <= ring->capacity / SHMCOLL_RING_SPANS);
    if (ring->offset + lines > MAX(ring->lap, lines * SHMCOLL_RING_SPANS)) {
        ring->position += ring->capacity - ring->offset;
        ring->offset = 0;
    }
    const shmcoll_span span = {ring->position, ring->position + lines, ring->offset, bytes};
    ring->position += lines;
    ring->offset += lines;
    ring->spans++;
    return span;
}

/* Fills part of a claimed span of this rank's. Streaming stores bypass the caches, which can be
 * much faster when the readers share none with the writer. Readers need not know. */
void shmcoll_cells_write(bool streams, char *cell, const void *data, size_t bytes);

/* Prefetches the lines of the next cell for writing, on the guess that it also has `bytes`. */
void shmcoll_cells_prefetch(bool streams, const shmcoll_ring *ring, size_t bytes);

SHMCOLL_INLINE bool shmcoll_cells_claim(shmcoll_ring *ring, const shmcoll_span *span)
{
    return (span->end <= ring->free_below &&
            ring->spans - ring->oldest_number < SHMCOLL_RING_MOST_UNACKED) ||
           shmcoll_ring_reclaim(ring, span->end);
}

SHMCOLL_INLINE char *shmcoll_cells_own(const shmcoll_ring *ring, const shmcoll_span *span)
{
    return shmcoll_ring_at(ring, ring->rank, span->offset);
}

/* XORed into a header, so that one left by an earlier span of the same call does not match. */
SHMCOLL_INLINE uint32_t shmcoll_cells_salt(const shmcoll_span *span)
{
    return (uint32_t) span->start << SHMCOLL_LENGTH_BITS;
}

/* The header of the latest span in `rank`'s ring. */
SHMCOLL_INLINE shmcoll_word *shmcoll_cells_header(const shmcoll_ring *ring, int32_t rank)
{
    shmcoll_cells_head *head = (shmcoll_cells_head *) shmcoll_ring_head_of(ring, rank);
    return &head->headers[ring->spans % SHMCOLL_RING_MOST_UNACKED];
}

SHMCOLL_INLINE void shmcoll_cells_publish(shmcoll_ring *ring, const shmcoll_signature *signature,
                                          const shmcoll_span *span)
{
    shmcoll_counter *filled = &shmcoll_ring_head_of(ring, ring->rank)->filled;
    const uint32_t header = signature->written ^ shmcoll_cells_salt(span);
    shmcoll_store_relaxed(shmcoll_cells_header(ring, ring->rank), header);
    shmcoll_store_relaxed(&filled->header, header);
    shmcoll_counter_raise(filled, span->end);
}

/* The bytes of the latest span as `writer` wrote them, or NULL if they are not there yet. */
SHMCOLL_INLINE const void *shmcoll_cells_read(shmcoll_ring *ring, shmcoll_signature *signature,
                                              int32_t writer, const shmcoll_span *span)
{
    const shmcoll_counter *filled = &shmcoll_ring_head_of(ring, writer)->filled;
    uint64_t *seen = &ring->seen[writer].filled;
    if (!shmcoll_counter_reached(&filled->low_bits, seen, ring->position, span->end)) {
        ring->awaited = writer;
        return NULL;
    }
    /* If this span is the writer's latest, a copy of its header is in the counter's cache line,
     * which saves fetching the line of the header itself. */
    const uint32_t salt = shmcoll_cells_salt(span);
    if (*seen != span->end || (shmcoll_load_relaxed(&filled->header) ^ salt) != signature->expected)
        shmcoll_signature_compare(signature, writer,
                                  shmcoll_load_relaxed(shmcoll_cells_header(ring, writer)) ^ salt);
    return shmcoll_ring_at(ring, writer, span->offset);
}

SHMCOLL_INLINE void shmcoll_cells_finish(shmcoll_ring *ring)
{
    shmcoll_ring_drain(ring);
    if (shmcoll_ring_refresh_due(ring))
        shmcoll_counter_raise(&shmcoll_ring_head_of(ring, ring->rank)->filled, ring->position);
}

#endif
