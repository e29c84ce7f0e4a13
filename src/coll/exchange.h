/* Allreduce in as few handovers as possible: a few ranks all post and all read. In a larger team
 * the others gather to those few and are released by them. With no bytes, a barrier. */
#ifndef SHMCOLL_COLL_EXCHANGE_H
#define SHMCOLL_COLL_EXCHANGE_H

#include "coll/select.h"
#include "sync/step.h"
#include "topo/circle.h"

/* Resumes like a step. `phase` starts at 0 and is 0 again at the end. */
SHMCOLL_INLINE bool shmcoll_exchange_over_crown(shmcoll_step *step, int *phase,
                                                const shmcoll_crown *crown, const void *source,
                                                void *sink, void *spare)
{
    enum { UP, ROUND, DOWN };
    const shmcoll_links *links = &crown->links;

    if (*phase == UP && !crown->flat) {
        if (!shmcoll_gather(step, links, source, sink))
            return false;
        *phase = ROUND;
    }
    if (*phase != DOWN) {
        if (links->parent.count)
            shmcoll_step_skip(step);
        else if (!shmcoll_exchange(step, &crown->circle, crown->flat ? source : sink, sink, spare))
            return false;
        *phase = DOWN;
    }
    if (!crown->flat && !shmcoll_release(step, links, sink, sink))
        return false;
    *phase = UP;
    return true;
}

bool shmcoll_exchange_allreduce(shmcoll_call *call);

#endif
