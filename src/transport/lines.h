/* The ring of lines, for small messages. Each cache line holds a payload and a sequence number, the
 * stamp, so a reader pays for one cache-line transfer where a flag and its data would cost two.
 *
 * That saving needs the writer to have its next lines in its own cache. If the lines lay in order,
 * the readers' hardware prefetchers would fetch them early, and the writer would have to get them
 * back first. So they are shuffled, and runs of eight alternate between two pages, the banks. */
#ifndef SHMCOLL_TRANSPORT_LINES_H
#define SHMCOLL_TRANSPORT_LINES_H

#include "transport/ring.h"
#include "transport/signature.h"

enum {
    SHMCOLL_LINE_PAYLOAD = 56,
    SHMCOLL_LINES = 64,
    SHMCOLL_RUN_LINES = 8,
    SHMCOLL_BANK_LINES = SHMCOLL_LINES / 2, /* in each of the two pages */
    SHMCOLL_BANK_DISTANCE = 160,            /* in lines */
    SHMCOLL_LINES_MOST_BYTES = SHMCOLL_LINES / SHMCOLL_RING_SPANS * SHMCOLL_LINE_PAYLOAD
};

/* The owner writes all three fields, the stamp last. */
typedef struct {
    _Alignas(SHMCOLL_LINE_BYTES) char payload[SHMCOLL_LINE_PAYLOAD];
    /* The call's signature, and below it the message's length or SHMCOLL_CONTROL_LINE. */
    uint32_t header;
    /* The line's position plus one, so that zeroed memory holds no message. */
    shmcoll_word stamp;
} shmcoll_line;

_Static_assert(sizeof(shmcoll_line) == SHMCOLL_LINE_BYTES, "a stamp shares a line with its data");

/* In place of a length: the line holds a control message, and none of the user's data. */
#define SHMCOLL_CONTROL_LINE SHMCOLL_LENGTH_MASK
_Static_assert(SHMCOLL_LINES_MOST_BYTES < SHMCOLL_CONTROL_LINE, "a header holds any length");

/* Rewrites stamps that are so old that they could wrap around and match a future position. */
void shmcoll_lines_refresh(shmcoll_ring *ring);

SHMCOLL_INLINE shmcoll_line *shmcoll_line_at(const shmcoll_ring *ring, int32_t rank,
                                             uint64_t position)
{
    /* Odd, so that it permutes a bank; and large, so that prefetchers see no stride. */
    enum { SHUFFLE = 13 };
    const uint32_t run = (uint32_t) position / SHMCOLL_RUN_LINES;
    const uint32_t in_bank = run / 2 * SHMCOLL_RUN_LINES + (uint32_t) position % SHMCOLL_RUN_LINES;
    return shmcoll_ring_at(
        ring, rank, run % 2 * SHMCOLL_BANK_DISTANCE + in_bank * SHUFFLE % SHMCOLL_BANK_LINES);
}

SHMCOLL_INLINE bool shmcoll_line_arrived(const shmcoll_line *line, uint64_t position)
{
    const uint32_t stamp = (uint32_t) (position + 1);
    /* Pairs with the release in shmcoll_line_write. */
    return shmcoll_flag_poll(&line->stamp, stamp) == stamp;
}

SHMCOLL_INLINE uint32_t shmcoll_lines_needed(size_t bytes)
{
    return bytes <= SHMCOLL_LINE_PAYLOAD
               ? 1
               : ((uint32_t) bytes + SHMCOLL_LINE_PAYLOAD - 1) / SHMCOLL_LINE_PAYLOAD;
}

/* Takes the next span. The position advances as if the message had `slack` more bytes. */
SHMCOLL_INLINE shmcoll_span shmcoll_lines_next(shmcoll_ring *ring, size_t bytes, size_t slack)
{
    const uint64_t start = ring->position, end = start + shmcoll_lines_needed(bytes + slack);
    SHMCOLL_ASSERT(bytes + slack <= SHMCOLL_LINES_MOST_BYTES);
    /* A read of several lines makes the CPU prefetch others of their page, so after such a span the
     * next one starts a new run, which is in the other page. */
    ring->position = bytes + slack <= SHMCOLL_LINE_PAYLOAD ? end : end + -end % SHMCOLL_RUN_LINES;
    return (shmcoll_span){start, start + shmcoll_lines_needed(bytes), .bytes = bytes};
}

/* `unacked` has an entry for every line of the ring, so it cannot overflow and is not checked. */
SHMCOLL_INLINE bool shmcoll_lines_claim(shmcoll_ring *ring, const shmcoll_span *span)
{
    _Static_assert((int) SHMCOLL_LINES <= (int) SHMCOLL_RING_MOST_UNACKED, "one entry per line");
    return span->end <= ring->free_below || shmcoll_ring_reclaim(ring, span->end);
}

SHMCOLL_INLINE void shmcoll_line_write(shmcoll_ring *ring, uint64_t position, const char *data,
                                       size_t bytes, uint32_t header)
{
    shmcoll_line *line = shmcoll_line_at(ring, ring->rank, position);
    shmcoll_copy_short(line->payload, data, bytes);
    line->header = header;
    /* Pairs with the acquire in shmcoll_line_arrived. */
    shmcoll_flag_raise(&line->stamp, (uint32_t) (position + 1));
}

/* The span must be claimed. */
SHMCOLL_INLINE void shmcoll_lines_write(shmcoll_ring *ring, const shmcoll_span *span,
                                        const char *data, uint32_t header)
{
    uint64_t position = span->start;
    size_t left = span->bytes;
    SHMCOLL_ASSERT(span->end <= ring->free_below);
    header |= (uint32_t) span->bytes;
    for (; left > SHMCOLL_LINE_PAYLOAD; left -= SHMCOLL_LINE_PAYLOAD, data += SHMCOLL_LINE_PAYLOAD)
        shmcoll_line_write(ring, position++, data, SHMCOLL_LINE_PAYLOAD, header);
    shmcoll_line_write(ring, position, data, left, header);
}

/* The line at `position`, or NULL if `writer` has not written it yet. */
SHMCOLL_INLINE const shmcoll_line *shmcoll_line_read(shmcoll_ring *ring,
                                                     shmcoll_signature *signature, int32_t writer,
                                                     uint64_t position)
{
    const shmcoll_line *line = shmcoll_line_at(ring, writer, position);
    if (!shmcoll_line_arrived(line, position)) {
        ring->awaited = writer;
        return NULL;
    }
    shmcoll_signature_compare(signature, writer, line->header);
    return line;
}

/* The bytes of a span that `writer` wrote, or NULL if they have not all arrived. Those of several
 * lines are put together in `joined`. */
SHMCOLL_INLINE const void *shmcoll_lines_read(shmcoll_ring *ring, shmcoll_signature *signature,
                                              int32_t writer, const shmcoll_span *span,
                                              char *joined)
{
    const shmcoll_line *first = shmcoll_line_read(ring, signature, writer, span->start);
    if (span->bytes <= SHMCOLL_LINE_PAYLOAD)
        return first ? first->payload : NULL;
    /* No early exit, so that the cache misses of all lines overlap. */
    bool arrived = first != NULL;
    for (uint64_t position = span->start + 1; position < span->end; position++)
        arrived &= shmcoll_line_arrived(shmcoll_line_at(ring, writer, position), position);
    if (!arrived) {
        ring->awaited = writer;
        return NULL;
    }
    uint64_t position = span->start;
    size_t done = 0;
    for (; position < span->end - 1; done += SHMCOLL_LINE_PAYLOAD)
        memcpy(joined + done, shmcoll_line_at(ring, writer, position++)->payload,
               SHMCOLL_LINE_PAYLOAD);
    shmcoll_copy_short(joined + done, shmcoll_line_at(ring, writer, position)->payload,
                       span->bytes - done);
    return joined;
}

/* The first line of the span that `writer` writes next, or NULL for now. The ring does not move on.
 * The lines that would follow in a message of `bytes` are fetched meanwhile. */
SHMCOLL_INLINE const shmcoll_line *
shmcoll_lines_peek(shmcoll_ring *ring, shmcoll_signature *signature, int32_t writer, size_t bytes)
{
    for (uint32_t i = 1, lines = shmcoll_lines_needed(bytes); i < lines; i++)
        shmcoll_prefetch_for_read(shmcoll_line_at(ring, writer, ring->position + i));
    return shmcoll_line_read(ring, signature, writer, ring->position);
}

SHMCOLL_INLINE uint32_t shmcoll_line_length(const shmcoll_line *line)
{
    return line->header & SHMCOLL_LENGTH_MASK;
}

/* Ends a step: drains the ring, and prefetches the lines of another span of `bytes` for writing, so
 * that the next write finds them in this rank's cache. */
SHMCOLL_INLINE void shmcoll_lines_finish(shmcoll_ring *ring, size_t bytes)
{
    shmcoll_ring_drain(ring);
    if (shmcoll_ring_refresh_due(ring))
        shmcoll_lines_refresh(ring);
    for (uint32_t i = 0, lines = shmcoll_lines_needed(bytes); i < lines; i++)
        shmcoll_prefetch_for_write(shmcoll_line_at(ring, ring->rank, ring->position + i));
}

#endif
