/* Rabenseifner's reduce and allreduce: a reduce-scatter, then an allgather. In each clique a rank
 * combines one slice of the chunk. The owners of a slice in all cliques combine theirs over a tree.
 * Then the ranks that want the result collect the slices from their own clique. */
#include "coll/alg/algs.h"

enum { COMBINE, UP, DOWN, COLLECT };

typedef struct {
    const shmcoll_slice_trees *trees;
    size_t chunk_bytes;
    size_t slice_bytes; /* the last slices may be shorter, or empty */
    size_t element_bytes;
} slicing;

/* The root of a tree reads the message once for each child. With slices nobody reads it more than
 * three times, at the price of one more hand-over. */
bool shmcoll_sliced_suits(const shmcoll_call *call)
{
    return !call->info->rooted || (call->team->size - 1 > 3 && !call->team->config.crowded &&
                                   call->bytes >= SHMCOLL_HANDOVER_BYTES / 2);
}

static slicing cut_slices(const shmcoll_slice_trees *trees, size_t bytes, size_t element_bytes)
{
    /* Whole lines where the elements allow, so that no line goes to two readers. */
    const size_t grain = SHMCOLL_LINE_BYTES % element_bytes ? element_bytes : SHMCOLL_LINE_BYTES;
    const size_t grain_for_all = grain * (size_t) trees->slice_count;
    return (slicing){trees, bytes, MIN((bytes + grain_for_all - 1) / grain_for_all * grain, bytes),
                     element_bytes};
}

static size_t offset_of(const slicing *slices, int32_t index)
{
    return MIN((size_t) index * slices->slice_bytes, slices->chunk_bytes);
}

static size_t length_of(const slicing *slices, int32_t index)
{
    return offset_of(slices, index + 1) - offset_of(slices, index);
}

/* The index of the n-th other member of the clique. Each rank starts after its own, so that they do
 * not all read the same peer at once. */
static int32_t other_index(const shmcoll_slice_trees *trees, int32_t n)
{
    return (trees->index + 1 + n) % trees->clique.count;
}

static bool stage_others(shmcoll_step *step, const slicing *slices, const char *source)
{
    shmcoll_channel *channel = step->channel;
    const size_t own = offset_of(slices, slices->trees->index);
    const size_t rest = offset_of(slices, slices->trees->index + 1);

    if (!shmcoll_step_claim(step))
        return false;
    char *cell = shmcoll_cells_own(&channel->cells, &step->span);
    shmcoll_cells_write(channel->streams, cell, source, own);
    shmcoll_cells_write(channel->streams, cell + rest, source + rest, slices->chunk_bytes - rest);
    shmcoll_cells_publish(&channel->cells, &channel->signature, &step->span);
    shmcoll_ring_track(&channel->cells, &step->span, slices->trees->clique);
    step->posted = true;
    return true;
}

/* The reduce-scatter. Every rank stages the others' slices, and combines its own from the whole
 * clique into its place in `sink`. Leaves `step` sized for that slice. */
static bool reduce_own_slice(shmcoll_step *step, const slicing *slices, const char *source,
                             char *sink)
{
    const shmcoll_slice_trees *trees = slices->trees;
    const size_t own = offset_of(slices, slices->trees->index);

    step->bytes = length_of(slices, trees->index);
    step->count = step->bytes / slices->element_bytes;
    step->slack = slices->chunk_bytes - step->bytes;
    shmcoll_step_begin(step, source + own);
    if (!step->posted && !stage_others(step, slices, source))
        return false;
    for (; step->count && step->peers_read < trees->clique.count - 1; step->peers_read++) {
        const int32_t peer = trees->clique.rank[other_index(trees, step->peers_read)];
        const char *theirs = shmcoll_step_read(step, peer);
        if (!theirs)
            return false;
        shmcoll_step_combine(step, sink + own, step->value, theirs + own);
    }
    shmcoll_step_deliver(step, sink + own, step->value);
    step->slack = slices->slice_bytes - step->bytes;
    return shmcoll_step_end(step);
}

/* The allgather. Each rank posts its slice of `sink`; one that `collects` fills in the others. */
static bool collect_slices(shmcoll_step *step, const slicing *slices, char *sink, bool collects)
{
    const shmcoll_slice_trees *trees = slices->trees;

    shmcoll_step_begin(step, NULL);
    if (step->bytes &&
        !shmcoll_step_post(step, sink + offset_of(slices, slices->trees->index), &trees->clique))
        return false;
    for (; collects && step->peers_read < trees->clique.count - 1; step->peers_read++) {
        const int32_t index = other_index(trees, step->peers_read);
        if (length_of(slices, index) == 0)
            continue;
        const void *theirs = shmcoll_step_read(step, trees->clique.rank[index]);
        if (!theirs)
            return false;
        shmcoll_copy(sink + offset_of(slices, index), theirs, length_of(slices, index));
    }
    return shmcoll_step_end(step);
}

static slicing slices_of(const shmcoll_call *call)
{
    return cut_slices(call->team->peers.slice_trees, call->chunk_bytes,
                      call->combiner.element_bytes);
}

shmcoll_slice shmcoll_sliced_own_slice(const shmcoll_call *call)
{
    const slicing slices = slices_of(call);
    return (shmcoll_slice){offset_of(&slices, slices.trees->index),
                           length_of(&slices, slices.trees->index)};
}

/* Each slice is reduced up its slice tree, towards the root's clique. In an allreduce the results
 * come down again. */
bool shmcoll_sliced_across_cliques(shmcoll_call *call)
{
    const slicing slices = slices_of(call);
    const shmcoll_links *tree = slices.trees->towards[call->args.root];
    char *own = call->sink + offset_of(&slices, slices.trees->index);
    shmcoll_step *step = &call->step;

    if (call->phase <= UP) {
        call->phase = UP;
        shmcoll_call_size_step(call, length_of(&slices, slices.trees->index));
        step->slack = slices.slice_bytes - step->bytes;
        if (!shmcoll_step_gather(step, tree, own, own))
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
static bool finish_across_cliques(shmcoll_call *call, const slicing *slices)
{
    shmcoll_step *step = &call->step;
    if (!shmcoll_sliced_across_cliques(call))
        return false;
    if (call->info->rooted && slices->trees->towards[call->args.root]->parent.count)
        return shmcoll_step_skip(step);
    if (!collect_slices(step, slices, call->sink, call->has_output))
        return false;
    /* The result depends on every rank, so all have begun this chunk and drained all before it. */
    if (call->has_output)
        step->channel->cells.drained_by_all = call->chunk_start;
    return true;
}

bool shmcoll_sliced_move(shmcoll_call *call)
{
    const shmcoll_slice_trees *trees = call->team->peers.slice_trees;
    const slicing slices = slices_of(call);

    if (call->phase == COMBINE) {
        if (!reduce_own_slice(&call->step, &slices, call->source, call->sink))
            return false;
        call->chunk_start = call->step.span.start;
        call->phase = UP;
    }
    return trees->flat ? collect_slices(&call->step, &slices, call->sink, call->has_output)
                       : finish_across_cliques(call, &slices);
}
