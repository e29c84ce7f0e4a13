/* A ring of cells, for messages too long for stamped lines. A cell is a span of any length, and
 * the owner's `filled` counter says which have been written. A cell's first line is its header,
 * which holds the call's signature, and the data follows. */
#ifndef SHMCOLL_SYNC_CELLS_H
#define SHMCOLL_SYNC_CELLS_H

#include "sync/ring.h"
#include "sync/signature.h"

/* In the order of SHMCOLL_STREAMING's choices. */
typedef enum {
    SHMCOLL_STREAMING_AUTO,
    SHMCOLL_STREAMING_OFF,
    SHMCOLL_STREAMING_ON
} shmcoll_streaming;

/* Chooses how a rank writes its cells. Through the caches is best when the readers share one with
 * the writer; through memory can be several times as fast when they do not. A virtual machine hides
 * which is the case and changes it at will, so the writer measures now and then. Readers need not
 * know.
 */
typedef struct {
    shmcoll_streaming setting;
    int32_t votes; /* for streaming if positive */
    int32_t cells_until_probe;
} shmcoll_cell_writer;

SHMCOLL_INLINE shmcoll_span shmcoll_cells_next(shmcoll_ring *ring, size_t bytes)
{
    const uint32_t lines = 1 + (uint32_t) ((bytes + SHMCOLL_LINE_BYTES - 1) / SHMCOLL_LINE_BYTES);
    if (ring->offset + lines > ring->capacity) {
        ring->position += ring->capacity - ring->offset;
        ring->offset = 0;
    }
    const shmcoll_span span = {ring->position, ring->position + lines, ring->offset, bytes};
    ring->position += lines;
    ring->offset += lines;
    return span;
}

/* Fills part of a claimed span of this rank's. */
void shmcoll_cells_write(shmcoll_cell_writer *writer, const shmcoll_ring *ring, char *cell,
                         const void *data, size_t bytes);

/* Expecting to write another cell of `bytes`, starts to bring its lines into this rank's cache. */
void shmcoll_cells_prepare(const shmcoll_cell_writer *writer, const shmcoll_ring *ring,
                           size_t bytes);

/* Mixed into a header, so that one from an earlier round of the ring does not pass for new. */
SHMCOLL_INLINE uint32_t shmcoll_cells_salt(const shmcoll_span *span)
{
    return (uint32_t) span->start << SHMCOLL_LENGTH_BITS;
}

/* Whether this rank may fill the span now. Writes the header if so. */
SHMCOLL_INLINE bool shmcoll_cells_claim(shmcoll_ring *ring, const shmcoll_signature *signature,
                                        const shmcoll_span *span)
{
    if (!shmcoll_ring_claim(ring, span))
        return false;
    /* Relaxed, here and for the reader: the `filled` counter orders it like the data. */
    shmcoll_store_relaxed(shmcoll_ring_at(ring, ring->rank, span->offset),
                          signature->written ^ shmcoll_cells_salt(span));
    return true;
}

SHMCOLL_INLINE char *shmcoll_cells_own(const shmcoll_ring *ring, const shmcoll_span *span)
{
    return shmcoll_ring_at(ring, ring->rank, span->offset + 1);
}

SHMCOLL_INLINE void shmcoll_cells_publish(shmcoll_ring *ring, const shmcoll_span *span)
{
    shmcoll_counter_raise(&shmcoll_ring_head_of(ring, ring->rank)->filled, span->end);
}

/* The bytes of a span that `writer` wrote, or NULL if they are not there yet. */
SHMCOLL_INLINE const void *shmcoll_cells_read(shmcoll_ring *ring, shmcoll_signature *signature,
                                              int32_t writer, const shmcoll_span *span)
{
    if (!shmcoll_counter_reached(&shmcoll_ring_head_of(ring, writer)->filled,
                                 &ring->seen[writer].filled, ring->position, span->end)) {
        ring->awaited = writer;
        return NULL;
    }
    const shmcoll_word *header = shmcoll_ring_at(ring, writer, span->offset);
    shmcoll_header_read(header);
    shmcoll_signature_compare(signature, writer,
                              shmcoll_load_relaxed(header) ^ shmcoll_cells_salt(span));
    return (const char *) header + SHMCOLL_LINE_BYTES;
}

SHMCOLL_INLINE void shmcoll_cells_finish(shmcoll_ring *ring)
{
    shmcoll_ring_drain(ring);
    shmcoll_store_relaxed(&shmcoll_ring_head_of(ring, ring->rank)->beacon.low_bits, 0);
    if (shmcoll_ring_refresh_due(ring))
        shmcoll_counter_raise(&shmcoll_ring_head_of(ring, ring->rank)->filled, ring->position);
}

#endif
