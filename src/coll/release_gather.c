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

bool shmcoll_reduce_to_each(shmcoll_call *call, bool (*reduce)(shmcoll_call *call, int32_t root))
{
    shmcoll_team *team = call->team;

    for (; call->turn < team->size; call->turn++, call->phase = 0) {
        const shmcoll_piece piece = shmcoll_call_piece(call, &call->input, call->turn);
        if (piece.bytes == 0)
            continue;
        if (call->phase == 0) {
            call->source = shmcoll_stream_read(&call->input, piece, team->scratch.source);
            shmcoll_call_size_step(call, piece.bytes);
            call->phase = 1;
        }
        if (!reduce(call, call->turn))
            return false;
    }
    return true;
}

static bool reduce_block_to(shmcoll_call *call, int32_t root)
{
    return shmcoll_gather(&call->step, &shmcoll_call_routes(call)->up[root], call->source,
                          root == call->team->rank ? call->sink : call->team->scratch.source);
}

bool shmcoll_release_gather_reduce_scatter(shmcoll_call *call)
{
    return shmcoll_reduce_to_each(call, reduce_block_to);
}
