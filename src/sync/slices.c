#include "sync/slices.h"

#include <sys/param.h>

shmcoll_slices shmcoll_slices_cut(const shmcoll_lanes *lanes, size_t bytes, size_t element_bytes)
{
    /* Whole lines where the elements allow, so that no line goes to two readers. */
    const size_t grain = SHMCOLL_LINE_BYTES % element_bytes ? element_bytes : SHMCOLL_LINE_BYTES;
    const size_t row = grain * (size_t) lanes->lanes;
    return (shmcoll_slices){lanes, bytes, MIN((bytes + row - 1) / row * grain, bytes),
                            element_bytes};
}

static size_t offset_of(const shmcoll_slices *slices, int32_t seat)
{
    return MIN((size_t) seat * slices->slice_bytes, slices->chunk_bytes);
}

static size_t length_of(const shmcoll_slices *slices, int32_t seat)
{
    return offset_of(slices, seat + 1) - offset_of(slices, seat);
}

size_t shmcoll_slices_own_offset(const shmcoll_slices *slices)
{
    return offset_of(slices, slices->lanes->seat);
}

/* The n-th of the other seats. Starting after its own, each rank reads a different one. */
static int32_t other_seat(const shmcoll_lanes *lanes, int32_t n)
{
    return (lanes->seat + 1 + n) % lanes->circle.count;
}

static bool stage_others(shmcoll_step *step, const shmcoll_slices *slices, const char *source)
{
    shmcoll_channel *channel = step->channel;
    const size_t own = shmcoll_slices_own_offset(slices);
    const size_t rest = offset_of(slices, slices->lanes->seat + 1);

    if (!shmcoll_step_claim(step))
        return false;
    char *cell = shmcoll_cells_own(&channel->cells, &step->span);
    shmcoll_cells_write(&channel->writer, &channel->cells, cell, source, own);
    shmcoll_cells_write(&channel->writer, &channel->cells, cell + rest, source + rest,
                        slices->chunk_bytes - rest);
    shmcoll_cells_publish(&channel->cells, &channel->signature, &step->span);
    shmcoll_ring_lend(&channel->cells, &step->span, slices->lanes->circle);
    step->posted = true;
    return true;
}

bool shmcoll_slices_combine(shmcoll_step *step, const shmcoll_slices *slices, const char *source,
                            char *sink)
{
    const shmcoll_lanes *lanes = slices->lanes;
    const size_t own = shmcoll_slices_own_offset(slices);

    step->bytes = length_of(slices, lanes->seat);
    step->count = step->bytes / slices->element_bytes;
    step->slack = slices->chunk_bytes - step->bytes;
    shmcoll_step_begin(step, source + own);
    if (!step->posted && !stage_others(step, slices, source))
        return false;
    for (; step->count && step->peers_read < lanes->circle.count - 1; step->peers_read++) {
        const int32_t peer = lanes->circle.rank[other_seat(lanes, step->peers_read)];
        const char *theirs = shmcoll_step_read(step, peer);
        if (!theirs)
            return false;
        shmcoll_step_combine(step, sink + own, step->value, theirs + own);
    }
    shmcoll_step_deliver(step, sink + own, step->value);
    step->slack = slices->slice_bytes - step->bytes;
    return shmcoll_step_end(step);
}

bool shmcoll_slices_collect(shmcoll_step *step, const shmcoll_slices *slices, char *sink,
                            bool collects)
{
    const shmcoll_lanes *lanes = slices->lanes;

    shmcoll_step_begin(step, NULL);
    if (step->bytes &&
        !shmcoll_step_post(step, sink + shmcoll_slices_own_offset(slices), &lanes->circle))
        return false;
    for (; collects && step->peers_read < lanes->circle.count - 1; step->peers_read++) {
        const int32_t seat = other_seat(lanes, step->peers_read);
        if (length_of(slices, seat) == 0)
            continue;
        const void *theirs = shmcoll_step_read(step, lanes->circle.rank[seat]);
        if (!theirs)
            return false;
        shmcoll_copy(sink + offset_of(slices, seat), theirs, length_of(slices, seat));
    }
    return shmcoll_step_end(step);
}
