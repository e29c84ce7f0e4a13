/* Allreduce in the fewest waits: the ranks of a small clique all post and all read. In a larger
 * team the others gather to those few and are released by them. */
#include "coll/alg/algs.h"

/* In a clique of w, an exchange moves w times the message through each rank. `sliced` moves less
 * than three times it and shares the arithmetic, but waits twice. In a full clique, or in several,
 * the two cost the same at about a dozen lines. */
bool shmcoll_exchange_suits(const shmcoll_call *call)
{
    const size_t width = MIN((size_t) call->team->size, SHMCOLL_CLIQUE_WIDTH);
    const size_t handover =
        call->team->config.crowded ? SHMCOLL_CROWDED_HANDOVER_BYTES : SHMCOLL_HANDOVER_BYTES;
    return call->bytes <= (size_t) 12 * SHMCOLL_LINE_BYTES ||
           call->bytes <= 8 * handover / (width * (width - 1) + 1);
}

bool shmcoll_exchange_move(shmcoll_call *call)
{
    /* The source may be in the scratch buffer that is passed as the spare. That is safe: the spare
     * is written only if the source is the sink, or has already been combined into it. */
    return shmcoll_exchange_over_forest(&call->step, &call->phase, shmcoll_call_peers(call)->forest,
                                        call->source, call->sink, call->team->scratch.source);
}
