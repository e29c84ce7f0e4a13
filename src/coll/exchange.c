#include "coll/exchange.h"

#include "coll/call.h"

bool shmcoll_exchange_allreduce(shmcoll_call *call)
{
    /* The spare is used only once the source has been combined into the sink, or is the sink. */
    return shmcoll_exchange_over_crown(&call->step, &call->phase, shmcoll_call_routes(call)->crown,
                                       call->source, call->sink, call->team->scratch.source);
}
