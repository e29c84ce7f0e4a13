/* Pipelined trees. Chunks follow each other down or up a tree with any rank at its root. Each inner
 * rank copies a chunk into its own ring, so the chunk crosses each boundary of the machine once. */
#include "coll/alg/algs.h"

bool shmcoll_release_gather_suits(const shmcoll_call *call)
{
    (void) call;
    return true;
}

static bool release_from(shmcoll_call *call, int32_t root, const char *source)
{
    return shmcoll_step_release(&call->step, &call->team->peers.down[root], source, call->sink);
}

/* A bcast's step for a rank whose buffer has a layout, with no copy between that and the cells. */
static bool release_packing(shmcoll_call *call)
{
    shmcoll_step *step = &call->step;
    const int32_t rank = call->team->rank;
    const shmcoll_links *links = &call->team->peers.down[call->args.root];
    shmcoll_step_begin(step, NULL);
    if (links->parent.count) {
        const char *data = shmcoll_step_read(step, links->parent.rank[0]);
        if (!data || !shmcoll_step_post(step, data, &links->children))
            return false;
        shmcoll_piece_write(&call->unpacker, shmcoll_call_piece(call, &call->args.out, rank), data);
    } else if (links->children.count) {
        if (!shmcoll_step_claim(step))
            return false;
        shmcoll_piece_read(&call->packer, shmcoll_call_piece(call, &call->args.in, rank),
                           shmcoll_step_cell(step));
        shmcoll_step_publish(step, links->children);
    }
    call->sink = NULL; /* there is nothing to write back */
    return shmcoll_step_end(step);
}

static bool reduce_to(shmcoll_call *call, int32_t root)
{
    /* In a reduce_scatter the sink is for this rank's own block alone. */
    const bool for_another = call->info->in.per_rank && root != call->team->rank;
    return shmcoll_step_gather(&call->step, &shmcoll_call_peers(call)->up[root], call->source,
                               for_another ? call->team->scratch.source : call->sink);
}

/* With no bytes, a barrier. */
static bool allreduce(shmcoll_call *call)
{
    enum { UP, DOWN };
    if (call->phase == UP && !reduce_to(call, 0))
        return false;
    call->phase = DOWN;
    return release_from(call, 0, call->sink);
}

bool shmcoll_reduce_to_each(shmcoll_call *call, bool (*reduce)(shmcoll_call *call, int32_t root))
{
    shmcoll_team *team = call->team;

    for (; call->round < team->size; call->round++, call->phase = 0) {
        const shmcoll_piece piece = shmcoll_call_piece(call, &call->args.in, call->round);
        if (piece.bytes == 0)
            continue;
        if (call->phase == 0) {
            call->source = shmcoll_piece_read(&call->packer, piece, team->scratch.source);
            shmcoll_call_size_step(call, piece.bytes);
            call->phase = 1;
        }
        if (!reduce(call, call->round))
            return false;
    }
    return true;
}

/* A scan as a chain: each rank adds its operand to what the rank below it passes up. */
static bool scan(shmcoll_call *call)
{
    const shmcoll_team *team = call->team;
    const shmcoll_ranks next = shmcoll_one_rank(team, team->rank + 1);
    const bool inclusive = call->args.operation == SHMCOLL_SCAN;
    shmcoll_step *step = &call->step;
    const void *below = NULL;

    shmcoll_step_begin(step, call->source);
    if (team->rank > 0 && !(below = shmcoll_step_read(step, team->rank - 1)))
        return false;
    if (below && step->peers_read == 0 && (inclusive || next.count))
        shmcoll_step_combine(step, inclusive ? call->sink : team->scratch.source, below,
                             call->source);
    /* So that a resumed step does not combine again. */
    step->peers_read = 1;
    if (!shmcoll_step_post(step, step->value, &next))
        return false;
    if (inclusive || below)
        shmcoll_step_deliver(step, call->sink, inclusive ? step->value : below);
    return shmcoll_step_end(step);
}

bool shmcoll_release_gather_move(shmcoll_call *call)
{
    switch (call->args.operation) {
    case SHMCOLL_BCAST:
        return shmcoll_call_packs_in_cells(call)
                   ? release_packing(call)
                   : release_from(call, call->args.root, call->source);
    case SHMCOLL_REDUCE:
        return reduce_to(call, call->args.root);
    case SHMCOLL_BARRIER:
    case SHMCOLL_ALLREDUCE:
        return allreduce(call);
    case SHMCOLL_SCAN:
    case SHMCOLL_EXSCAN:
        return scan(call);
    default:
        /* This algorithm has no `batches` in algs.def, so each batch has a single peer. */
        return call->info->combines ? shmcoll_reduce_to_each(call, reduce_to)
                                    : shmcoll_batched_move(call);
    }
}
