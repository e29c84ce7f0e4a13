/* The steps that every algorithm is made of: release, gather and exchange.
 *
 * Each moves one chunk and uses one span. It returns false when a peer is not ready, and is then
 * called again with the same arguments; when it returns true the shmcoll_step is ready for the
 * next. They are inlined, so that a caller with a constant carrier has no branch on it. */
#ifndef SHMCOLL_TRANSPORT_STEP_H
#define SHMCOLL_TRANSPORT_STEP_H

#include "kernel/reduce.h"
#include "transport/channel.h"

typedef struct {
    shmcoll_channel *channel;
    shmcoll_carrier carrier;
    size_t bytes;
    size_t slack; /* padding that makes the span equal on ranks whose `bytes` differ */
    size_t count; /* of elements; with 0 the steps only synchronise */
    shmcoll_combiner *combiner; /* needed if `count` is not 0 */
    uint32_t control;           /* SHMCOLL_CONTROL_LINE, or 0 for the user's data */

    /* How far the current step has come. */
    bool begun, posted, own_operand_read;
    int32_t peers_read;
    shmcoll_span span;
    const void *value; /* what has been combined so far */
} shmcoll_step;

/* Sets all but the sizes, field by field: zeroing the whole struct would slow a short call. */
SHMCOLL_INLINE void shmcoll_step_init(shmcoll_step *step, shmcoll_channel *channel,
                                      shmcoll_carrier carrier, shmcoll_combiner *combiner,
                                      uint32_t control)
{
    step->channel = channel;
    step->carrier = carrier;
    step->slack = 0;
    step->combiner = combiner;
    step->control = control;
    step->begun = false;
    step->value = NULL;
}

SHMCOLL_INLINE shmcoll_ring *shmcoll_step_ring(const shmcoll_step *step)
{
    return step->carrier == SHMCOLL_IN_LINES ? &step->channel->lines : &step->channel->cells;
}

/* Takes the next span, unless the step is being resumed. */
SHMCOLL_INLINE void shmcoll_step_begin(shmcoll_step *step, const void *value)
{
    if (step->begun)
        return;
    step->begun = true;
    step->posted = false;
    step->own_operand_read = false;
    step->peers_read = 0;
    step->value = value;
    step->span = step->carrier == SHMCOLL_IN_LINES
                     ? shmcoll_lines_next(&step->channel->lines, step->bytes, step->slack)
                     : shmcoll_cells_next(&step->channel->cells, step->bytes + step->slack);
}

/* Acknowledges the span. Always true, so that a step can end with it. */
SHMCOLL_INLINE bool shmcoll_step_end(shmcoll_step *step)
{
    SHMCOLL_ASSERT(step->begun);
    if (step->carrier == SHMCOLL_IN_LINES) {
        shmcoll_lines_finish(&step->channel->lines, step->bytes);
    } else {
        shmcoll_cells_finish(&step->channel->cells);
        if (step->posted)
            shmcoll_cells_prefetch(step->channel->streams, &step->channel->cells, step->bytes);
    }
    step->begun = false;
    return true;
}

/* Whether this rank may write the span now. */
SHMCOLL_INLINE bool shmcoll_step_claim(shmcoll_step *step)
{
    SHMCOLL_ASSERT(step->begun && !step->posted);
    return step->carrier == SHMCOLL_IN_LINES
               ? shmcoll_lines_claim(&step->channel->lines, &step->span)
               : shmcoll_cells_claim(&step->channel->cells, &step->span);
}

/* After this rank has written the parts of a claimed span. */
SHMCOLL_INLINE void shmcoll_step_publish(shmcoll_step *step, shmcoll_ranks readers)
{
    if (step->carrier == SHMCOLL_IN_CELLS)
        shmcoll_cells_publish(&step->channel->cells, &step->channel->signature, &step->span);
    shmcoll_ring_track(shmcoll_step_ring(step), &step->span, readers);
    step->posted = true;
}

/* The memory of a claimed span of cells. */
SHMCOLL_INLINE char *shmcoll_step_cell(const shmcoll_step *step)
{
    return shmcoll_cells_own(&step->channel->cells, &step->span);
}

/* Writes the span once, if anybody reads it. */
SHMCOLL_INLINE bool shmcoll_step_post(shmcoll_step *step, const void *data,
                                      const shmcoll_ranks *readers)
{
    shmcoll_ring *ring = shmcoll_step_ring(step);
    if (step->posted || readers->count == 0)
        return true;
    if (!shmcoll_step_claim(step))
        return false;
    if (step->carrier == SHMCOLL_IN_LINES)
        shmcoll_lines_write(ring, &step->span, data,
                            step->channel->signature.written | step->control);
    else
        shmcoll_cells_write(step->channel->streams, shmcoll_step_cell(step), data, step->bytes);
    shmcoll_step_publish(step, *readers);
    return true;
}

/* What `writer` posted, or NULL for now. It stays in shared memory until the step ends, unless it
 * has to be put together in `room`. */
SHMCOLL_INLINE const void *shmcoll_step_read_with(const shmcoll_step *step, int32_t writer,
                                                  void *room)
{
    shmcoll_channel *channel = step->channel;
    SHMCOLL_ASSERT(step->begun && writer != shmcoll_step_ring(step)->rank);
    const void *data =
        step->carrier == SHMCOLL_IN_LINES
            ? shmcoll_lines_read(&channel->lines, &channel->signature, writer, &step->span, room)
            : shmcoll_cells_read(&channel->cells, &channel->signature, writer, &step->span);
    if (data)
        shmcoll_ring_infer_drained(shmcoll_step_ring(step), writer, step->span.start);
    return data;
}

/* Valid until the next read. */
SHMCOLL_INLINE const void *shmcoll_step_read(const shmcoll_step *step, int32_t writer)
{
    return shmcoll_step_read_with(step, writer, step->channel->joined_lines);
}

SHMCOLL_INLINE void shmcoll_step_combine(shmcoll_step *step, void *out, const void *left,
                                         const void *right)
{
    /* The last argument is the peer's operand, which is the one worth prefetching. */
    if (step->carrier == SHMCOLL_IN_CELLS && step->count && step->combiner->loop &&
        step->count * step->combiner->element_bytes >= SHMCOLL_FETCH_AHEAD_BYTES)
        shmcoll_combine_fetching(step->combiner, out, left, right, step->count,
                                 left == step->value ? right : left);
    else if (step->count)
        shmcoll_combine(step->combiner, out, left, right, step->count);
    step->value = out;
}

SHMCOLL_INLINE void shmcoll_step_deliver(const shmcoll_step *step, void *sink, const void *data)
{
    if (sink != data)
        shmcoll_copy(sink, data, step->bytes);
}

/* Down a tree: the root's `source` reaches every other rank's `sink`. */
SHMCOLL_INLINE bool shmcoll_step_release(shmcoll_step *step, const shmcoll_links *links,
                                         const void *source, void *sink)
{
    shmcoll_step_begin(step, source);
    const void *data = source;
    if (links->parent.count && !(data = shmcoll_step_read_with(step, links->parent.rank[0], sink)))
        return false;
    /* Forward before copying out, since the whole subtree waits for it. */
    if (!shmcoll_step_post(step, data, &links->children))
        return false;
    if (links->parent.count)
        shmcoll_step_deliver(step, sink, data);
    return shmcoll_step_end(step);
}

/* Up a tree: each rank combines its `source` with its children's results, in `work`, which may be
 * the same memory. Children below `left_below` go on the left. The root's `work` ends up with the
 * result. */
SHMCOLL_INLINE bool shmcoll_step_gather_with(shmcoll_step *step, const shmcoll_links *links,
                                             const void *source, void *work, int32_t left_below)
{
    shmcoll_step_begin(step, source);
    for (; step->peers_read < links->children.count; step->peers_read++) {
        const int32_t child = links->children.rank[step->peers_read];
        const void *theirs = shmcoll_step_read(step, child);
        if (!theirs)
            return false;
        if (child < left_below)
            shmcoll_step_combine(step, work, theirs, step->value);
        else
            shmcoll_step_combine(step, work, step->value, theirs);
    }
    if (links->parent.count == 0)
        shmcoll_step_deliver(step, work, step->value);
    return shmcoll_step_post(step, step->value, &links->parent) && shmcoll_step_end(step);
}

/* Lower ranks stay on the left. */
SHMCOLL_INLINE bool shmcoll_step_gather(shmcoll_step *step, const shmcoll_links *links,
                                        const void *source, void *work)
{
    return shmcoll_step_gather_with(step, links, source, work, shmcoll_step_ring(step)->rank);
}

/* Within a clique: every member combines all members' `source` into `sink`, in the clique's order,
 * and so gets the same bits. If the two are the same memory, `spare` is used too. */
SHMCOLL_INLINE bool shmcoll_step_exchange(shmcoll_step *step, const shmcoll_ranks *clique,
                                          const void *source, void *sink, void *spare)
{
    const int32_t rank = shmcoll_step_ring(step)->rank;
    shmcoll_step_begin(step, source);
    if (!shmcoll_step_post(step, source, clique))
        return false;
    for (; step->peers_read < clique->count; step->peers_read++) {
        const int32_t peer = clique->rank[step->peers_read];
        const void *theirs = peer == rank ? source : shmcoll_step_read(step, peer);
        if (peer != rank && !theirs)
            return false;
        /* In place, the source must stay intact until this rank's own operand has been read. */
        step->own_operand_read |= peer == rank;
        void *out = source == sink && !step->own_operand_read ? spare : sink;
        if (step->peers_read > 0)
            shmcoll_step_combine(step, out, step->value, theirs);
        else if (theirs == step->channel->joined_lines) /* the next read would overwrite it */
            step->value = memcpy(out, theirs, step->bytes);
        else
            step->value = theirs;
    }
    shmcoll_step_deliver(step, sink, step->value);
    return shmcoll_step_end(step);
}

/* Takes the span of a step that this rank has no part in. */
SHMCOLL_INLINE bool shmcoll_step_skip(shmcoll_step *step)
{
    shmcoll_step_begin(step, step->value);
    return shmcoll_step_end(step);
}

/* An allreduce in the fewest waits: gather to the forest's roots, exchange among them, release.
 * With no bytes it is a barrier. `phase` starts at 0 and is 0 again at the end. */
SHMCOLL_INLINE bool shmcoll_exchange_over_forest(shmcoll_step *step, int *phase,
                                                 const shmcoll_forest *forest, const void *source,
                                                 void *sink, void *spare)
{
    enum { UP, ACROSS, DOWN };
    const shmcoll_links *links = &forest->links;

    if (*phase == UP && !forest->flat) {
        if (!shmcoll_step_gather(step, links, source, sink))
            return false;
        *phase = ACROSS;
    }
    if (*phase != DOWN) {
        if (links->parent.count)
            shmcoll_step_skip(step);
        else if (!shmcoll_step_exchange(step, &forest->clique, forest->flat ? source : sink, sink,
                                        spare))
            return false;
        *phase = DOWN;
    }
    if (!forest->flat && !shmcoll_step_release(step, links, sink, sink))
        return false;
    *phase = UP;
    return true;
}

#endif
