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

bool shmcoll_release_gather_reduce_scatter(shmcoll_call *call)
{
    enum { PACK, UP };
    shmcoll_team *team = call->team;

    for (; call->turn < team->size; call->turn++) {
        const shmcoll_piece piece = shmcoll_call_piece(call, &call->input, call->turn);
        if (piece.bytes == 0)
            continue;
        if (call->phase == PACK) {
            call->source = shmcoll_stream_read(&call->input, piece, team->scratch.source);
            shmcoll_call_size_step(call, piece.bytes);
            call->phase = UP;
        }
        if (!shmcoll_gather(&call->step, &shmcoll_call_routes(call)->up[call->turn], call->source,
                            call->turn == team->rank ? call->sink : team->scratch.source))
            return false;
        call->phase = PACK;
    }
    return true;
}
