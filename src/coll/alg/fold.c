/* Reductions as one left fold in rank order, ((x0 op x1) op x2) ..., whatever the root, the length
 * and the machine. Each chunk goes along the chain of all ranks, then from the last to the root. */
#include "coll/alg/algs.h"

/* OUT is the phase after the chain; shmcoll_reduce_to_each uses the earlier ones. */
enum { OUT = 2, NOBODY = -1 };

/* Only a setting or a tuning rule chooses it. */
bool shmcoll_fold_suits(const shmcoll_call *call)
{
    (void) call;
    return false;
}

/* Leaves the total in the last rank's `work`. */
static bool fold_along(shmcoll_call *call, void *work)
{
    const shmcoll_team *team = call->team;
    const shmcoll_links chain = {shmcoll_one_rank(team, team->rank + 1),
                                 shmcoll_one_rank(team, team->rank - 1)};
    if (call->phase != OUT && !shmcoll_step_gather(&call->step, &chain, call->source, work))
        return false;
    call->phase = OUT;
    return true;
}

static bool fold_to(shmcoll_call *call, int32_t root)
{
    const shmcoll_team *team = call->team;
    const int32_t last = team->size - 1;
    /* In a reduce_scatter the sink is for this rank's own block alone. */
    void *work = call->info->in.per_rank ? team->scratch.source : call->sink;
    if (!fold_along(call, team->rank == root && root == last ? call->sink : work))
        return false;
    if (root == last)
        return true;
    const shmcoll_links hop = {shmcoll_one_rank(team, team->rank == root ? last : NOBODY),
                               shmcoll_one_rank(team, team->rank == last ? root : NOBODY)};
    return shmcoll_step_release(&call->step, &hop, work, call->sink);
}

bool shmcoll_fold_move(shmcoll_call *call)
{
    const shmcoll_team *team = call->team;
    if (call->args.operation == SHMCOLL_REDUCE)
        return fold_to(call, call->args.root);
    if (call->args.operation != SHMCOLL_ALLREDUCE)
        return shmcoll_reduce_to_each(call, fold_to);
    return fold_along(call, call->sink) &&
           shmcoll_step_release(&call->step, &team->peers.down[team->size - 1], call->sink,
                                call->sink);
}
