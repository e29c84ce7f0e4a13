/* Rabenseifner's reduce and allreduce: a reduce-scatter, then an allgather. In each clique a rank
 * combines one slice of the chunk. The owners of a slice in all cliques combine theirs over a tree.
 * Then the ranks that want the result collect the slices from their own clique. An allreduce of
 * several chunks over several cliques takes the same steps in pipeline.c. */
#include "coll/alg/algs.h"

enum { COMBINE, UP, DOWN, COLLECT };

/* The root of a tree reads the message once for each child. With slices nobody reads it more than
 * three times, at the price of one more hand-over. */
bool shmcoll_sliced_suits(const shmcoll_call *call)
{
    return !call->info->rooted || (call->team->size - 1 > 3 && !call->team->config.crowded &&
                                   call->bytes >= SHMCOLL_HANDOVER_BYTES / 2);
}

shmcoll_slice shmcoll_slice_of(const shmcoll_call *call, size_t chunk_bytes, int32_t index)
{
    /* No chunk is as long as 2 GiB, and a narrow division is faster. */
    const uint32_t grain = (uint32_t) shmcoll_slice_grain(call);
    const uint32_t grains = howmany((uint32_t) chunk_bytes, grain);
    const size_t longest =
        (size_t) howmany(grains, (uint32_t) call->team->peers.slice_trees->slice_count) * grain;
    const size_t offset = MIN((size_t) index * longest, chunk_bytes);
    return (shmcoll_slice){offset, MIN(longest, chunk_bytes - offset)};
}

static shmcoll_slice slice_of(const shmcoll_call *call, int32_t index)
{
    return shmcoll_slice_of(call, call->chunk_bytes, index);
}

void shmcoll_slice_combine(shmcoll_call *call, char *out, const char *own, const char *theirs)
{
    shmcoll_step *step = &call->step;
    const int32_t index = call->team->peers.slice_trees->index;
    if (step->peers_read > 0 || index == 0)
        shmcoll_step_combine(step, out, step->value, theirs);
    else if (index == 1)
        shmcoll_step_combine(step, out, theirs, own);
    else
        step->value = theirs;
    if (index > 1 && step->peers_read + 1 == index)
        shmcoll_step_combine(step, out, step->value, own);
}

static bool stage_all_but(shmcoll_call *call, shmcoll_slice kept)
{
    shmcoll_step *step = &call->step;
    const size_t rest = kept.offset + kept.bytes;
    if (!shmcoll_step_claim(step))
        return false;
    char *cell = shmcoll_step_cell(step);
    shmcoll_cells_write(step->channel->streams, cell, call->source, kept.offset);
    shmcoll_cells_write(step->channel->streams, cell + rest, call->source + rest,
                        call->chunk_bytes - rest);
    shmcoll_step_publish(step, call->team->peers.slice_trees->clique);
    return true;
}

/* The reduce-scatter. Every rank stages the others' slices, and combines its own from the whole
 * clique into its place in the sink. Leaves the step sized for that slice. */
static bool reduce_own_slice(shmcoll_call *call, shmcoll_slice own)
{
    const shmcoll_slice_trees *trees = call->team->peers.slice_trees;
    shmcoll_step *step = &call->step;

    shmcoll_call_size_step(call, own.bytes);
    step->slack = call->chunk_bytes - own.bytes;
    shmcoll_step_begin(step, call->source + own.offset);
    /* In place, earlier operands would overwrite this rank's own, so that is staged too. */
    const bool stages_own = call->source == call->sink && trees->index > 1;
    if (!step->posted && !stage_all_but(call, stages_own ? (shmcoll_slice){0} : own))
        return false;
    const char *mine = stages_own ? shmcoll_step_cell(step) : call->source;
    for (; step->count && step->peers_read < trees->clique.count - 1; step->peers_read++) {
        const int32_t peer = trees->clique.rank[shmcoll_operand_index(trees, step->peers_read)];
        const char *theirs = shmcoll_step_read(step, peer);
        if (!theirs)
            return false;
        shmcoll_slice_combine(call, call->sink + own.offset, mine + own.offset,
                              theirs + own.offset);
    }
    shmcoll_step_deliver(step, call->sink + own.offset, step->value);
    step->slack = slice_of(call, 0).bytes - own.bytes;
    return shmcoll_step_end(step);
}

/* The allgather. Each rank posts its slice of the sink; one that has an output fills in the others.
 */
static bool collect_slices(shmcoll_call *call, shmcoll_slice own)
{
    const shmcoll_slice_trees *trees = call->team->peers.slice_trees;
    shmcoll_step *step = &call->step;

    shmcoll_step_begin(step, NULL);
    if (step->bytes && !shmcoll_step_post(step, call->sink + own.offset, &trees->clique))
        return false;
    for (; call->has_output && step->peers_read < trees->clique.count - 1; step->peers_read++) {
        const int32_t index = shmcoll_other_index(trees, step->peers_read);
        const shmcoll_slice slice = slice_of(call, index);
        if (slice.bytes == 0)
            continue;
        const void *theirs = shmcoll_step_read(step, trees->clique.rank[index]);
        if (!theirs)
            return false;
        shmcoll_copy(call->sink + slice.offset, theirs, slice.bytes);
    }
    return shmcoll_step_end(step);
}

/* Each slice is reduced up its slice tree, towards the root's clique. In an allreduce the results
 * come down again. */
bool shmcoll_sliced_across_cliques(shmcoll_call *call)
{
    const shmcoll_slice_trees *trees = call->team->peers.slice_trees;
    const shmcoll_slice slice = slice_of(call, trees->index);
    const shmcoll_links *tree = trees->towards[call->args.root];
    char *own = call->sink + slice.offset;
    shmcoll_step *step = &call->step;

    if (call->phase <= UP) {
        call->phase = UP;
        shmcoll_call_size_step(call, slice.bytes);
        step->slack = slice_of(call, 0).bytes - slice.bytes;
        /* Children go on the right, since the order of their ranks may differ between slices. */
        if (!shmcoll_step_gather_with(step, tree, own, own, 0))
            return false;
        call->phase = call->info->rooted ? COLLECT : DOWN;
    }
    if (call->phase == DOWN) {
        if (!shmcoll_step_release(step, tree, own, own))
            return false;
        call->phase = COLLECT;
    }
    return true;
}

/* In a reduce, the cliques other than the root's have nothing to collect. */
static bool finish_across_cliques(shmcoll_call *call, shmcoll_slice own)
{
    shmcoll_step *step = &call->step;
    if (!shmcoll_sliced_across_cliques(call))
        return false;
    if (call->info->rooted && call->team->peers.slice_trees->towards[call->args.root]->parent.count)
        return shmcoll_step_skip(step);
    if (!collect_slices(call, own))
        return false;
    /* The result depends on every rank, so all have begun this chunk and drained all before it. */
    if (call->has_output)
        step->channel->cells.drained_by_all = call->chunk_start;
    return true;
}

bool shmcoll_sliced_move(shmcoll_call *call)
{
    const shmcoll_slice_trees *trees = call->team->peers.slice_trees;
    const shmcoll_slice own = slice_of(call, trees->index);

    if (call->phase == COMBINE) {
        if (!reduce_own_slice(call, own))
            return false;
        call->chunk_start = call->step.span.start;
        call->phase = UP;
    }
    return trees->flat ? collect_slices(call, own) : finish_across_cliques(call, own);
}
