/* Multi-leader allgather and reduce_scatter. The work between the cliques is striped over their
 * members, so the data enters each group of the machine once and no rank carries all of it.
 *
 * An allgather is one step for each clique. The block of its member j goes down slice tree j, and
 * each rank takes the other members' blocks from its own clique. A reduce_scatter is pipeline.c. */
#include "coll/alg/algs.h"

/* Ranks that share a cache already share what they fetch. So an allgather gains only where a group
 * has several caches, and a reduce_scatter, whose readers share nothing, with any groups. */
bool shmcoll_striped_suits(const shmcoll_call *call)
{
    const shmcoll_team *team = call->team;
    const shmcoll_slice_trees *trees = team->peers.slice_trees;
    if (team->config.crowded || trees->flat)
        return false;
    if (!call->info->combines)
        return trees->levels > trees->shares_caches && call->bytes >= SHMCOLL_HANDOVER_BYTES / 4;
    return (trees->levels >= 1 &&
            call->bytes >= 2 * SHMCOLL_HANDOVER_BYTES / (size_t) team->size) ||
           (team->size >= SHMCOLL_MANY_RANKS && call->bytes <= (size_t) 4 * SHMCOLL_LINE_BYTES);
}

/* Up to one member of a clique for each slice, whose blocks move in one step. */
typedef struct {
    const int32_t *rank;
    int32_t count;
    bool are_here; /* in this rank's clique */
} givers;

static shmcoll_piece piece_of(const shmcoll_call *call, const givers *from, int32_t slice)
{
    return slice < from->count ? shmcoll_call_piece(call, &call->args.out, from->rank[slice])
                               : (shmcoll_piece){.rank = -1};
}

/* The slice that this rank writes in the step: its own block's, or the one that it owns. */
static int32_t slice_to_write(const shmcoll_call *call, const givers *from)
{
    for (int32_t slice = 0; slice < from->count; slice++)
        if (from->rank[slice] == call->team->rank)
            return slice;
    return call->team->peers.slice_trees->index;
}

static bool pass_on(shmcoll_call *call, const givers *from, shmcoll_piece piece)
{
    const shmcoll_slice_trees *trees = call->team->peers.slice_trees;
    shmcoll_step *step = &call->step;
    if (piece.rank == call->team->rank)
        return shmcoll_step_post(step, call->source, &trees->nearby);
    const char *data = shmcoll_step_read(
        step, from->are_here ? piece.rank : trees->towards[piece.rank]->parent.rank[0]);
    if (!data || !shmcoll_step_post(step, data, &trees->nearby))
        return false;
    shmcoll_call_write_long(call, piece, data);
    return true;
}

static bool spread(shmcoll_call *call, const givers *from)
{
    const shmcoll_slice_trees *trees = call->team->peers.slice_trees;
    shmcoll_step *step = &call->step;
    const shmcoll_piece own = piece_of(call, from, slice_to_write(call, from));

    step->bytes = own.bytes;
    step->slack = call->chunk_bytes - own.bytes;
    shmcoll_step_begin(step, NULL);
    if (own.bytes && !step->posted && !pass_on(call, from, own))
        return false;
    for (; step->peers_read < trees->clique.count - 1; step->peers_read++) {
        const int32_t slice = shmcoll_other_index(trees, step->peers_read);
        const shmcoll_piece piece = piece_of(call, from, slice);
        if (piece.bytes == 0 || piece.rank == call->team->rank)
            continue;
        const char *data = shmcoll_step_read(step, trees->clique.rank[slice]);
        if (!data)
            return false;
        shmcoll_call_write_long(call, piece, data);
    }
    return shmcoll_step_end(step);
}

/* `phase` counts the cliques, and `round` is the position of the step's first giver. */
bool shmcoll_striped_move(shmcoll_call *call)
{
    const shmcoll_team *team = call->team;
    const shmcoll_slice_trees *trees = team->peers.slice_trees;
    while (call->round < team->size) {
        const int32_t end = trees->starts[call->phase + 1];
        const givers from = {&trees->order[call->round], MIN(end - call->round, trees->slice_count),
                             call->phase == trees->own_clique};
        if (!spread(call, &from))
            return false;
        call->round += from.count;
        call->phase += call->round == end;
    }
    const shmcoll_piece own = shmcoll_call_piece(call, &call->args.out, team->rank);
    if (!shmcoll_same_memory(own.block, shmcoll_block_of(&call->args.in, team->rank)))
        shmcoll_piece_write(&call->unpacker, own, call->source);
    return true;
}
