#include "coll/fold.h"

#include "coll/arguments.h"
#include "coll/call.h"
#include "coll/release_gather.h"

/* The phase once the chunk has passed along the chain. Earlier ones are shmcoll_reduce_to_each's.
 */
enum { OUT = 2 };

enum { NOBODY = -1 };

/* Leaves the total in the last rank's `work`. */
static bool fold_along(shmcoll_call *call, void *work)
{
    const shmcoll_team *team = call->team;
    const shmcoll_links chain = {shmcoll_team_only(team, team->rank + 1),
                                 shmcoll_team_only(team, team->rank - 1)};
    if (call->phase != OUT && !shmcoll_gather(&call->step, &chain, call->source, work))
        return false;
    call->phase = OUT;
    return true;
}

static bool fold_to(shmcoll_call *call, int32_t root, void *work)
{
    const shmcoll_team *team = call->team;
    const int32_t last = team->size - 1;
    if (!fold_along(call, team->rank == root && root == last ? call->sink : work))
        return false;
    if (root == last)
        return true;
    const shmcoll_links hop = {shmcoll_team_only(team, team->rank == root ? last : NOBODY),
                               shmcoll_team_only(team, team->rank == last ? root : NOBODY)};
    return shmcoll_release(&call->step, &hop, work, call->sink);
}

bool shmcoll_fold_reduce(shmcoll_call *call)
{
    return fold_to(call, call->root, call->sink);
}

bool shmcoll_fold_allreduce(shmcoll_call *call)
{
    const shmcoll_team *team = call->team;
    return fold_along(call, call->sink) &&
           shmcoll_release(&call->step, &team->routes.down[team->size - 1], call->sink, call->sink);
}

static bool fold_block_to(shmcoll_call *call, int32_t root)
{
    return fold_to(call, root, call->team->scratch.source);
}

bool shmcoll_fold_reduce_scatter(shmcoll_call *call)
{
    return shmcoll_reduce_to_each(call, fold_block_to);
}

shmcoll_status shmcoll_reduce_local(const shmcoll_reduction *reduction, const void *left,
                                    void *right, size_t count)
{
    shmcoll_combiner combiner;
    size_t bytes;
    shmcoll_status status =
        shmcoll_combiner_from(&combiner, shmcoll_kernels_select(SHMCOLL_ISA_BASELINE), reduction);
    if (status || (status = shmcoll_check_count(&combiner, count, &bytes)) || count == 0)
        return status;
    if (!left || !right || left == right)
        return SHMCOLL_REFUSE("a local reduction needs two buffers");
    shmcoll_combine(&combiner, right, left, right, count);
    return combiner.failed ? shmcoll_fail(SHMCOLL_ERR_CALLBACK, "the function to combine failed")
                           : SHMCOLL_OK;
}
