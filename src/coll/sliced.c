#include "coll/sliced.h"

#include "coll/call.h"
#include "sync/slices.h"

bool shmcoll_sliced_reduce(shmcoll_call *call)
{
    enum { COMBINE, UP, DOWN, COLLECT };
    const shmcoll_lanes *lanes = call->team->routes.lanes;
    const shmcoll_slices slices =
        shmcoll_slices_cut(lanes, call->chunk_bytes, call->combiner.element_bytes);
    char *own = call->sink + shmcoll_slices_own_offset(&slices);

    if (call->phase == COMBINE) {
        if (!shmcoll_slices_combine(&call->step, &slices, call->source, call->sink))
            return false;
        call->phase = lanes->flat ? COLLECT : UP;
    }
    if (call->phase == UP) {
        if (!shmcoll_gather(&call->step, &lanes->across, own, own))
            return false;
        call->phase = DOWN;
    }
    if (call->phase == DOWN) {
        if (!shmcoll_release(&call->step, &lanes->across, own, own))
            return false;
        call->phase = COLLECT;
    }
    return shmcoll_slices_collect(&call->step, &slices, call->sink, call->takes);
}
