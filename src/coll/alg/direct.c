/* Single copy: ranks read and write each other's own buffers, and share the work. coll/reach.c
 * finds the way to them. A reduction combines in the order of the algorithm that it stands in for,
 * so its bits do not depend on the buffers, nor on which way was timed faster. */
#include "coll/alg/algs.h"

/* It is chosen by timing; see coll/transfer.c. */
bool shmcoll_direct_suits(const shmcoll_call *call)
{
    (void) call;
    return false;
}

static bool is_sliced(const shmcoll_call *call)
{
    return call->ring_algorithm == SHMCOLL_ALG_SLICED;
}

bool shmcoll_direct_can_stand_in(const shmcoll_call *call)
{
    const shmcoll_algorithm ring = call->ring_algorithm;
    if (shmcoll_is_sparse(call->info))
        return call->team->size > 1;
    if (!shmcoll_serves(SHMCOLL_ALG_DIRECT, call->args.operation) || ring == SHMCOLL_ALG_LINES ||
        !shmcoll_reach_is_possible(call))
        return false;
    return !call->info->combines ||
           (call->combiner.loop &&
            (ring == SHMCOLL_ALG_SLICED || ring == SHMCOLL_ALG_BATCHED ||
             (ring == SHMCOLL_ALG_RELEASE_GATHER && call->args.operation == SHMCOLL_REDUCE &&
              call->team->size <= SHMCOLL_MOST_STAR_RANKS)));
}

bool shmcoll_direct_may_win(const shmcoll_call *call)
{
    return call->bytes >= SHMCOLL_DIRECT_LEAST_BYTES && shmcoll_direct_can_stand_in(call);
}

/* Of a reduce's trees, only a star is known from the root's offer alone. */
bool shmcoll_direct_keeps_order(const shmcoll_call *call)
{
    return call->args.operation != SHMCOLL_REDUCE || is_sliced(call) ||
           call->root_children[call->team->size - 2] >= 0;
}

static bool in_clique(const shmcoll_team *team, int32_t rank)
{
    const shmcoll_ranks clique = team->peers.slice_trees->clique;
    for (int32_t i = 0; i < clique.count; i++)
        if (clique.rank[i] == rank)
            return true;
    return false;
}

size_t shmcoll_direct_bytes_used(const shmcoll_call *call, int32_t rank, int side)
{
    const shmcoll_operation_info *info = call->info;
    const shmcoll_who role = rank == call->args.root ? SHMCOLL_ROOT : SHMCOLL_OTHERS;
    if (!((side == SHMCOLL_INPUT ? info->in.who : info->out.who) & role))
        return 0;
    if (call->args.operation == SHMCOLL_BCAST)
        return (side == SHMCOLL_INPUT ? call->has_output : call->has_input) ? call->bytes : 0;
    if (info->combines && !info->in.per_rank)
        return !is_sliced(call) || in_clique(call->team, rank) ? call->bytes : 0;
    /* The senders of a gather write, so that the root does not do all the work. Elsewhere ranks
     * read. */
    if (info->out.who == SHMCOLL_ROOT)
        return side == SHMCOLL_OUTPUT ? call->args.in.bytes : 0;
    return side == SHMCOLL_INPUT ? shmcoll_block_of(&call->args.out, rank).bytes : 0;
}

/* Where part `index` of `parts` begins. Parts are whole lines, so that no line has two writers. */
static size_t part_at(const shmcoll_call *call, int32_t index, int32_t parts)
{
    const size_t grain = shmcoll_slice_grain(call);
    return MIN(howmany(call->bytes, grain * (size_t) parts) * grain * (size_t) index, call->bytes);
}

/* ---- Moving ---- */

static void pull(shmcoll_call *call, int32_t rank, size_t offset, size_t bytes, char *to)
{
    const char *data = bytes ? shmcoll_reach_read(call, rank, offset, bytes, to) : to;
    if (data != to)
        memcpy(to, data, bytes);
}

/* The root writes as much of each receiver's copy as leaves all ranks the same work. */
static void bcast(shmcoll_call *call)
{
    const shmcoll_team *team = call->team;
    const size_t pushed = part_at(call, 1, team->size);
    if (call->has_output)
        pull(call, call->args.root, pushed, call->bytes - pushed,
             (char *) call->args.out.buffer + pushed);
    for (int32_t rank = 0; call->has_input && rank < team->size; rank++)
        if (rank != team->rank)
            shmcoll_reach_write(call, rank, 0, call->args.in.buffer, pushed);
}

/* In the order of the pairwise exchange, so that no rank is read by all at once. */
static void move_blocks(shmcoll_call *call)
{
    const shmcoll_team *team = call->team;
    const shmcoll_schedule *schedule = team->peers.schedule;
    if (call->has_input && call->has_output)
        shmcoll_call_move_own_block(call);
    for (int32_t round = 0; round < schedule->count; round++) {
        const int32_t rank = schedule->partner[round];
        if (rank == team->rank)
            continue;
        pull(call, rank, 0, shmcoll_direct_bytes_used(call, rank, SHMCOLL_INPUT),
             shmcoll_block_of(&call->args.out, rank).buffer);
        if (shmcoll_direct_bytes_used(call, rank, SHMCOLL_OUTPUT))
            shmcoll_reach_write(call, rank, 0, call->args.in.buffer, call->args.in.bytes);
    }
}

/* ---- Combining ---- */

/* The rank that has operand number `n`, in the order of the ring's algorithm; or -1 past the last.
 */
static int32_t operand(const shmcoll_call *call, int32_t n)
{
    const shmcoll_team *team = call->team;
    const shmcoll_slice_trees *trees = team->peers.slice_trees;
    const shmcoll_schedule *schedule = team->peers.schedule;
    if (is_sliced(call))
        return n < trees->clique.count ? trees->clique.rank[n] : -1;
    if (n >= team->size)
        return -1;
    if (call->args.operation == SHMCOLL_REDUCE)
        return n == 0 ? call->args.root : call->root_children[n - 1];
    /* With an odd number of ranks, this one has a round without a partner. */
    const bool past_idle_round = schedule->count == team->size && n > schedule->with[team->rank];
    return n == 0 ? team->rank : schedule->partner[n - 1 + past_idle_round];
}

/* Combines those bytes of all operands, and returns the result. It is in `out` unless that is NULL.
 * Only the last step writes there, because in place it is one of the operands. */
static const char *combine(shmcoll_call *call, size_t offset, size_t bytes, char *out)
{
    const shmcoll_scratch *scratch = &call->team->scratch;
    const bool in_star = call->args.operation == SHMCOLL_REDUCE && !is_sliced(call);
    const char *value = shmcoll_reach_read(call, operand(call, 0), offset, bytes, scratch->spare);
    for (int32_t n = 1, rank; (rank = operand(call, n)) >= 0; n++) {
        const char *theirs = shmcoll_reach_read(call, rank, offset, bytes, scratch->source);
        const bool on_left = in_star && rank < call->args.root;
        char *result = out && operand(call, n + 1) < 0 ? out : scratch->spare;
        shmcoll_combine_fetching(&call->combiner, result, on_left ? theirs : value,
                                 on_left ? value : theirs, bytes / call->combiner.element_bytes,
                                 rank == call->team->rank ? value : theirs);
        value = result;
    }
    return out && value != out ? memcpy(out, value, bytes) : value;
}

/* To every rank that wants it and is served by this one. */
static void deliver(shmcoll_call *call, size_t offset, const char *data, size_t bytes)
{
    const shmcoll_ranks takers = call->info->rooted ? shmcoll_one_rank(call->team, call->args.root)
                                                    : call->team->peers.slice_trees->clique;
    for (int32_t i = 0; bytes && i < takers.count; i++)
        if (shmcoll_direct_bytes_used(call, takers.rank[i], SHMCOLL_OUTPUT))
            shmcoll_reach_write(call, takers.rank[i], offset, data, bytes);
}

/* In stretches that stay in the core's cache between the steps. Delivers them unless `kept` is
 * given, which is then where the result goes. */
static void combine_range(shmcoll_call *call, size_t first, size_t bytes, char *kept)
{
    enum { STRETCH_BYTES = 128 << 10 };
    const size_t room =
        MIN(shmcoll_channel_most_bytes(&call->team->channel, SHMCOLL_IN_CELLS), STRETCH_BYTES);
    const size_t stretch = room - room % call->combiner.element_bytes;
    const int32_t taker = call->info->rooted ? call->args.root : call->team->rank;
    char *output = kept ? NULL : call->team->peer_buffers[taker].mapped[SHMCOLL_OUTPUT];
    for (size_t done = 0; done < bytes; done += stretch) {
        const size_t now = MIN(bytes - done, stretch);
        const char *result = combine(call, first + done, now,
                                     kept     ? kept + done
                                     : output ? output + first + done
                                              : NULL);
        if (!kept)
            deliver(call, first + done, result, now);
    }
}

/* As `sliced`, whose steps between the cliques still go through the ring. */
static bool reduce_slice(shmcoll_call *call)
{
    const shmcoll_slice slice =
        shmcoll_slice_of(call, call->chunk_bytes, call->team->peers.slice_trees->index);
    const size_t first = call->offset + slice.offset;
    const bool flat = call->team->peers.slice_trees->flat;
    if (call->phase == 0)
        combine_range(call, first, slice.bytes, flat ? NULL : call->sink + slice.offset);
    if (flat)
        return true;
    if (!shmcoll_sliced_across_cliques(call))
        return false;
    deliver(call, first, call->sink + slice.offset, slice.bytes);
    return true;
}

bool shmcoll_direct_move(shmcoll_call *call)
{
    const shmcoll_team *team = call->team;
    bool moved = true;
    shmcoll_reach_enter(call);
    if (call->args.operation == SHMCOLL_BCAST) {
        bcast(call);
    } else if (!call->info->combines) {
        move_blocks(call);
    } else if (call->info->in.per_rank) {
        combine_range(call, 0, call->args.out.bytes, call->args.out.buffer);
    } else if (!is_sliced(call)) {
        const size_t first = part_at(call, team->rank, team->size);
        combine_range(call, first, part_at(call, team->rank + 1, team->size) - first, NULL);
    } else {
        moved = reduce_slice(call);
    }
    shmcoll_reach_leave(call);
    if (moved)
        call->sink = NULL; /* there is nothing to write back */
    return moved;
}
