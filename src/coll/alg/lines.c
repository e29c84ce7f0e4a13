/* Short messages. Each operation uses its pattern with the fewest waits, in the ring of lines,
 * where a flag and its data arrive in one cache-line transfer. */
#include "coll/alg/algs.h"

bool shmcoll_lines_suits(const shmcoll_call *call)
{
    return call->bytes < call->team->selection[call->args.operation].lines_suit_below;
}

bool shmcoll_lines_move(shmcoll_call *call)
{
    if (call->info->in.per_rank || call->info->out.per_rank)
        return shmcoll_batched_move(call);
    if (call->info->rooted)
        return shmcoll_release_gather_move(call);
    return call->args.operation == SHMCOLL_SCAN || call->args.operation == SHMCOLL_EXSCAN
               ? shmcoll_doubling_move(call)
               : shmcoll_exchange_move(call);
}
