/* The checks on a collective's arguments. Each fails with SHMCOLL_ERR_ARGUMENT. */
#ifndef SHMCOLL_COLL_ARGUMENTS_H
#define SHMCOLL_COLL_ARGUMENTS_H

#include "base/error.h"
#include "coll/team.h"

SHMCOLL_INLINE shmcoll_status shmcoll_check_team(const shmcoll_team *team, int root)
{
    if (!team)
        return SHMCOLL_REFUSE("the team is NULL");
    if (root < 0 || root >= team->size)
        return SHMCOLL_REFUSE("root %d is not in a team of %d", root, (int) team->size);
    return SHMCOLL_OK;
}

SHMCOLL_INLINE shmcoll_status shmcoll_combiner_from(shmcoll_combiner *combiner,
                                                    const shmcoll_kernels *kernels,
                                                    const shmcoll_reduction *reduction)
{
    if (!reduction)
        return SHMCOLL_REFUSE("the reduction is NULL");
    if (reduction->apply) {
        *combiner =
            (shmcoll_combiner){.element_bytes = reduction->element_bytes, .reduction = reduction};
        return reduction->element_bytes ? SHMCOLL_OK
                                        : SHMCOLL_REFUSE("a reduction's elements have no bytes");
    }
    const unsigned type = reduction->type, op = reduction->op;
    if (type >= SHMCOLL_TYPE_COUNT || op >= SHMCOLL_OP_COUNT || !kernels->loop[type][op])
        return SHMCOLL_REFUSE("operation %u is not defined on type %u", op, type);
    *combiner = (shmcoll_combiner){.loop = kernels->loop[type][op],
                                   .element_bytes = kernels->element_bytes[type]};
    return SHMCOLL_OK;
}

SHMCOLL_INLINE shmcoll_status shmcoll_check_count(const shmcoll_combiner *combiner, size_t count,
                                                  size_t *bytes)
{
    if (__builtin_mul_overflow(count, combiner->element_bytes, bytes) || *bytes > PTRDIFF_MAX)
        return SHMCOLL_REFUSE("%zu elements are too many", count);
    return SHMCOLL_OK;
}

SHMCOLL_INLINE shmcoll_status shmcoll_combiner_init(shmcoll_combiner *combiner,
                                                    const shmcoll_team *team,
                                                    const shmcoll_reduction *reduction)
{
    return shmcoll_combiner_from(combiner, team->kernels, reduction);
}

#endif
