#include "coll/relayed.h"

#include "coll/batched.h"
#include "coll/call.h"

/* A slot for each rank, in the crown's order, so that every subtree's are together. */
typedef struct {
    const shmcoll_crown *crown;
    int32_t rank, size;
    char *slots;
    size_t slot_bytes;
} tray;

static char *slot_of(const tray *all, int32_t rank)
{
    return all->slots + (size_t) all->crown->position[rank] * all->slot_bytes;
}

/* Takes the subtree of the n-th of `leaders`. The last one's ends at position `end`. */
static bool take_subtree(const shmcoll_step *step, const tray *all, shmcoll_ranks leaders,
                         int32_t n, int32_t end)
{
    const int32_t *position = all->crown->position;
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

/* One step, after which the members of the circle have every slot. */
static bool collect(shmcoll_step *step, const tray *all)
{
    const shmcoll_crown *crown = all->crown;
    const shmcoll_ranks children = crown->links.children;
    const int32_t end = crown->position[all->rank] + crown->reach;
    const bool in_circle = crown->links.parent.count == 0;

    step->bytes = (size_t) crown->reach * all->slot_bytes;
    step->slack = (size_t) (all->size - crown->reach) * all->slot_bytes;
    shmcoll_step_begin(step, NULL);
    for (; step->peers_read < children.count; step->peers_read++)
        if (!take_subtree(step, all, children, step->peers_read, end))
            return false;
    if (!shmcoll_step_post(step, slot_of(all, all->rank),
                           in_circle ? &crown->circle : &crown->links.parent))
        return false;
    for (; in_circle && step->peers_read < children.count + crown->circle.count; step->peers_read++)
        if (!take_subtree(step, all, crown->circle, step->peers_read - children.count, all->size))
            return false;
    step->bytes += step->slack;
    step->slack = 0;
    return shmcoll_step_end(step);
}

static shmcoll_piece piece_of(const shmcoll_call *call, const shmcoll_stream *stream,
                              const tray *all, int32_t rank)
{
    return shmcoll_stream_piece(stream, rank, call->offset + (size_t) call->turn, all->slot_bytes);
}

bool shmcoll_relayed_allgather(shmcoll_call *call)
{
    enum { FILL, UP, DOWN };
    const shmcoll_team *team = call->team;
    const size_t room =
        shmcoll_channel_most_bytes(&team->channel, SHMCOLL_IN_CELLS) / (size_t) team->size;
    if (room == 0)
        return shmcoll_batched_blocks(call);

    /* All slots must fit in one span. `turn` counts the bytes of the chunk that are done. */
    for (; (size_t) call->turn < call->chunk_bytes; call->turn += (int32_t) room) {
        const size_t left = call->chunk_bytes - (size_t) call->turn;
        const tray all = {team->routes.nearest_first.crown, team->rank, team->size,
                          team->scratch.sink, left < room ? left : room};
        if (call->phase == FILL) {
            shmcoll_copy(slot_of(&all, team->rank), call->source + call->turn,
                         piece_of(call, &call->input, &all, team->rank).bytes);
            call->phase = UP;
        }
        if (call->phase == UP && !collect(&call->step, &all))
            return false;
        call->phase = DOWN;
        if (!shmcoll_release(&call->step, &all.crown->links, all.slots, all.slots))
            return false;
        for (int32_t rank = 0; rank < team->size; rank++)
            shmcoll_stream_write(&call->output, piece_of(call, &call->output, &all, rank),
                                 slot_of(&all, rank));
        call->phase = FILL;
    }
    return true;
}
