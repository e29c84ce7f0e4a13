/* A batch: a step in which a rank serves several peers at once. Its span is cut into equal slots.
 * The rank fills those that it has pieces for, posts a receive for each piece that it expects, and
 * takes them as they come. One store publishes its writes, and one acknowledges its reads. */
#ifndef SHMCOLL_TRANSPORT_BATCH_H
#define SHMCOLL_TRANSPORT_BATCH_H

#include "transport/step.h"

/* The rounds of a batch that this rank has a part in. */
typedef struct {
    const int32_t *partner; /* by round */
    int32_t first, end;
    int32_t round_of_slot_0;
    uint32_t slot_bytes; /* 0 if all rounds share one slot */
} shmcoll_batch;

/* Where the round's piece starts, in this rank's span and in its partner's. */
SHMCOLL_INLINE uint32_t shmcoll_batch_slot(const shmcoll_batch *batch, int32_t round)
{
    return (uint32_t) (round - batch->round_of_slot_0) * batch->slot_bytes;
}

/* The room that a slot for up to `bytes` takes in a span. */
SHMCOLL_INLINE size_t shmcoll_slot_bytes(shmcoll_carrier carrier, size_t bytes)
{
    /* Shorter slots are not padded: two readers sharing a line costs less than a further line. */
    enum { ALIGNED_FROM = 4 * SHMCOLL_LINE_BYTES };
    if (carrier == SHMCOLL_IN_LINES)
        return (size_t) shmcoll_lines_needed(bytes) * SHMCOLL_LINE_PAYLOAD;
    return bytes < ALIGNED_FROM ? bytes : bytes + -bytes % SHMCOLL_LINE_BYTES;
}

/* The lines of a piece that starts `offset` bytes into the step's span. */
SHMCOLL_INLINE shmcoll_span shmcoll_batch_lines(const shmcoll_step *step, uint32_t offset,
                                                size_t bytes)
{
    const uint64_t start = step->span.start + offset / SHMCOLL_LINE_PAYLOAD;
    return (shmcoll_span){start, start + shmcoll_lines_needed(bytes), .bytes = bytes};
}

/* The span must be claimed. */
SHMCOLL_INLINE void shmcoll_batch_write(shmcoll_step *step, uint32_t offset, const void *data,
                                        size_t bytes)
{
    shmcoll_channel *channel = step->channel;
    SHMCOLL_ASSERT(step->begun && offset + bytes <= step->bytes);
    if (step->carrier == SHMCOLL_IN_LINES) {
        const shmcoll_span lines = shmcoll_batch_lines(step, offset, bytes);
        shmcoll_lines_write(&channel->lines, &lines, data,
                            channel->signature.written | step->control);
    } else {
        shmcoll_cells_write(channel->streams, shmcoll_step_cell(step) + offset, data, bytes);
    }
}

SHMCOLL_INLINE void shmcoll_batch_publish(shmcoll_step *step, const shmcoll_batch *batch)
{
    shmcoll_step_publish(step,
                         (shmcoll_ranks){batch->partner + batch->first, batch->end - batch->first});
}

/* The piece, or NULL for now. Valid until the next read. */
SHMCOLL_INLINE const void *shmcoll_batch_read(const shmcoll_step *step,
                                              const shmcoll_receive *receive)
{
    shmcoll_channel *channel = step->channel;
    SHMCOLL_ASSERT(step->begun && receive->offset + receive->bytes <= step->bytes);
    if (step->carrier == SHMCOLL_IN_LINES) {
        const shmcoll_span lines = shmcoll_batch_lines(step, receive->offset, receive->bytes);
        return shmcoll_lines_read(&channel->lines, &channel->signature, receive->peer, &lines,
                                  channel->joined_lines);
    }
    const char *cell =
        shmcoll_cells_read(&channel->cells, &channel->signature, receive->peer, &step->span);
    return cell ? cell + receive->offset : NULL;
}

typedef void shmcoll_batch_taker(void *context, const shmcoll_receive *receive, const void *piece);

/* Hands each piece that has arrived to `take`; if `in_order`, only from the front of the posted
 * list. Returns true, and ends the step, when no receive is left. */
SHMCOLL_INLINE bool shmcoll_batch_poll(shmcoll_step *step, bool in_order, shmcoll_batch_taker *take,
                                       void *context)
{
    shmcoll_receives *receives = &step->channel->receives;
    for (shmcoll_receive **link = &receives->posted; *link;) {
        const void *piece = shmcoll_batch_read(step, *link);
        if (piece) {
            shmcoll_ring_infer_drained(shmcoll_step_ring(step), (*link)->peer, step->span.start);
            take(context, *link, piece);
            shmcoll_receives_retire(receives, link);
        } else if (in_order) {
            return false;
        } else {
            link = &(*link)->next;
        }
    }
    return !receives->posted && shmcoll_step_end(step);
}

#endif
