/* Hierarchical collectives for short blocks, which are packed together so that no rank polls every
 * peer. In an allgather they are gathered up the forest, exchanged among its roots and released
 * together, so each block enters a package once. The other operations have files of their own. */
#include "coll/alg/algs.h"

/* Each level copies the blocks again, so it beats `batched` only for short ones on many ranks. A
 * gather's senders do not know each other's lengths, so it takes all that may differ. */
bool shmcoll_relayed_suits(const shmcoll_call *call)
{
    const size_t most_bytes = call->args.operation == SHMCOLL_GATHER ? SHMCOLL_GATHER_SPAN_BYTES
                              : call->info->in.per_rank              ? SHMCOLL_LINE_BYTES
                                                                     : 2 * SHMCOLL_LINE_BYTES;
    return call->bytes <= most_bytes && call->team->size >= SHMCOLL_MANY_RANKS &&
           !call->team->config.crowded;
}

/* A slot for each rank, in the forest's order, so that every subtree's are together. */
typedef struct {
    const shmcoll_forest *forest;
    int32_t rank, size;
    char *slots;
    size_t slot_bytes;
} slot_array;

static char *slot_of(const slot_array *all, int32_t rank)
{
    return all->slots + (size_t) all->forest->position[rank] * all->slot_bytes;
}

/* Takes the subtree of the n-th of `leaders`. The last one's ends at position `end`. */
static bool take_subtree(const shmcoll_step *step, const slot_array *all, shmcoll_ranks leaders,
                         int32_t n, int32_t end)
{
    const int32_t *position = all->forest->position;
    const int32_t leader = leaders.rank[n];
    if (leader == all->rank)
        return true;
    const void *theirs = shmcoll_step_read(step, leader);
    if (!theirs)
        return false;
    if (n + 1 < leaders.count)
        end = position[leaders.rank[n + 1]];
    shmcoll_copy(slot_of(all, leader), theirs, (size_t) (end - position[leader]) * all->slot_bytes);
    return true;
}

/* One step, after which the members of the clique have every slot. */
static bool collect(shmcoll_step *step, const slot_array *all)
{
    const shmcoll_forest *forest = all->forest;
    const shmcoll_ranks children = forest->links.children;
    const int32_t end = forest->position[all->rank] + forest->subtree_size;
    const bool in_clique = forest->links.parent.count == 0;

    step->bytes = (size_t) forest->subtree_size * all->slot_bytes;
    step->slack = (size_t) (all->size - forest->subtree_size) * all->slot_bytes;
    shmcoll_step_begin(step, NULL);
    for (; step->peers_read < children.count; step->peers_read++)
        if (!take_subtree(step, all, children, step->peers_read, end))
            return false;
    if (!shmcoll_step_post(step, slot_of(all, all->rank),
                           in_clique ? &forest->clique : &forest->links.parent))
        return false;
    for (; in_clique && step->peers_read < children.count + forest->clique.count;
         step->peers_read++)
        if (!take_subtree(step, all, forest->clique, step->peers_read - children.count, all->size))
            return false;
    step->bytes += step->slack;
    step->slack = 0;
    return shmcoll_step_end(step);
}

static bool allgather(shmcoll_call *call, size_t offset, size_t bytes)
{
    enum { FILL, UP, DOWN };
    const shmcoll_team *team = call->team;
    const slot_array all = {team->peers.nearest_first.forest, team->rank, team->size,
                            team->scratch.sink, bytes};
    if (call->phase == FILL) {
        shmcoll_copy(slot_of(&all, team->rank), call->source + (offset - call->offset),
                     shmcoll_piece_of(&call->args.in, team->rank, offset, bytes).bytes);
        call->phase = UP;
    }
    if (call->phase == UP && !collect(&call->step, &all))
        return false;
    call->phase = DOWN;
    if (!shmcoll_step_release(&call->step, &all.forest->links, all.slots, all.slots))
        return false;
    for (int32_t rank = 0; rank < team->size; rank++)
        shmcoll_piece_write(&call->unpacker, shmcoll_piece_of(&call->args.out, rank, offset, bytes),
                            slot_of(&all, rank));
    call->phase = FILL;
    return true;
}

size_t shmcoll_relayed_slots(const shmcoll_call *call)
{
    return call->args.operation == SHMCOLL_ALLTOALL ? shmcoll_relayed_alltoall_slots(call->team)
                                                    : (size_t) call->team->size;
}

bool shmcoll_relayed_move(shmcoll_call *call)
{
    const bool is_alltoall = call->args.operation == SHMCOLL_ALLTOALL;
    const size_t room = shmcoll_call_room(call) / shmcoll_relayed_slots(call);
    /* A gather that gets here has missed its tree, which is taken before the length is known. */
    if (room == 0 || call->args.operation == SHMCOLL_GATHER)
        return shmcoll_batched_move(call);

    /* All slots must fit in one span. `round` counts the bytes of the chunk that are done. */
    bool (*const move)(shmcoll_call *, size_t, size_t) = is_alltoall ? shmcoll_relayed_alltoall
                                                         : call->info->rooted
                                                             ? shmcoll_relayed_scatter
                                                             : allgather;
    for (; (size_t) call->round < call->chunk_bytes; call->round += (int32_t) room)
        if (!move(call, call->offset + (size_t) call->round,
                  MIN(call->chunk_bytes - (size_t) call->round, room)))
            return false;
    call->sink = NULL; /* there is nothing to write back */
    return true;
}
