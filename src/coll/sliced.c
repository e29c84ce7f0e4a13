#include "coll/sliced.h"

#include "coll/call.h"
#include "sync/slices.h"

enum { COMBINE, UP, DOWN, COLLECT };

/* Each lane adds its slice up towards the root's circle. In an allreduce the sums come down again;
 * in a reduce the other circles are done. */
static bool finish_across_circles(shmcoll_call *call, const shmcoll_slices *slices)
{
    const shmcoll_links *lane = slices->lanes->towards[call->root];
    char *own = call->sink + shmcoll_slices_own_offset(slices);
    shmcoll_step *step = &call->step;

    if (call->phase == UP) {
        if (!shmcoll_gather(step, lane, own, own))
            return false;
        if (call->shape->rooted && lane->parent.count)
            return shmcoll_step_skip(step);
        call->phase = call->shape->rooted ? COLLECT : DOWN;
    }
    if (call->phase == DOWN) {
        if (!shmcoll_release(step, lane, own, own))
            return false;
        call->phase = COLLECT;
    }
    if (!shmcoll_slices_collect(step, slices, call->sink, call->takes))
        return false;
    /* The result has every rank's share of this chunk, which acknowledges all earlier spans. */
    if (call->takes)
        step->channel->cells.drained_by_all = call->mark;
    return true;
}

bool shmcoll_sliced_reduce(shmcoll_call *call)
{
    const shmcoll_lanes *lanes = call->team->routes.lanes;
    const shmcoll_slices slices =
        shmcoll_slices_cut(lanes, call->chunk_bytes, call->combiner.element_bytes);

    if (call->phase == COMBINE) {
        if (!shmcoll_slices_combine(&call->step, &slices, call->source, call->sink))
            return false;
        call->mark = call->step.span.start;
        call->phase = UP;
    }
    return lanes->flat ? shmcoll_slices_collect(&call->step, &slices, call->sink, call->takes)
                       : finish_across_circles(call, &slices);
}
