#include "coll/release_gather.h"

#include "coll/call.h"

bool shmcoll_release_gather_bcast(shmcoll_call *call)
{
    return shmcoll_release(&call->step, &call->team->routes.down[call->root], call->source,
                           call->sink);
}

static bool reduce_to(shmcoll_call *call, int32_t root)
{
    return shmcoll_gather(&call->step, &shmcoll_call_routes(call)->up[root], call->source,
                          call->sink);
}

bool shmcoll_release_gather_reduce(shmcoll_call *call)
{
    return reduce_to(call, call->root);
}

bool shmcoll_release_gather_allreduce(shmcoll_call *call)
{
    enum { UP, DOWN };
    if (call->phase == UP && !reduce_to(call, 0))
        return false;
    call->phase = DOWN;
    return shmcoll_release(&call->step, &call->team->routes.down[0], call->sink, call->sink);
}
