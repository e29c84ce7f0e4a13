/* The blocking collectives. A contiguous message that is one span of lines takes the fast path, and
 * any other becomes a shmcoll_call. */
#include "coll/alg/algs.h"
#include "coll/fast_path.h"

/* Compiles `code` twice, so that the copy for one line has none of the loops over several. */
#define FOR_ONE_LINE_OR_MORE(bytes, code)       \
    /* NOLINTNEXTLINE(bugprone-branch-clone) */ \
    ((bytes) <= SHMCOLL_LINE_PAYLOAD ? (code) : (code))

static shmcoll_status run_as_call(shmcoll_team *team, const shmcoll_collective *collective)
{
    shmcoll_call call;
    const shmcoll_status status = shmcoll_call_init(&call, team, collective);
    if (status != SHMCOLL_OK)
        return status;
    call.may_decline = true;
    return call.team->selection[call.args.operation].left_to_host ? SHMCOLL_DECLINED_SETTING
                                                                  : shmcoll_call_run(&call);
}

/* The general path. Not inlined, so that the fast path needs no stack frame for a description. */
static __attribute__((noinline)) shmcoll_status
run(shmcoll_team *team, shmcoll_operation operation, int root, const void *in, void *out,
    size_t bytes, const shmcoll_reduction *reduction, const shmcoll_layout *layout)
{
    const shmcoll_collective collective = {operation,
                                           root,
                                           {(void *) in, bytes, layout, 0, NULL},
                                           {out, bytes, layout, 0, NULL},
                                           reduction};
    return run_as_call(team, &collective);
}

shmcoll_status shmcoll_run_internal(shmcoll_team *team, const shmcoll_collective *collective)
{
    shmcoll_call call;
    shmcoll_status status;
    if ((status = shmcoll_call_init(&call, team, collective)) || (status = shmcoll_call_run(&call)))
        return status;
    --*shmcoll_call_tally(&call); /* the counts are of the user's calls */
    return SHMCOLL_OK;
}

shmcoll_status shmcoll_run(shmcoll_team *team, const shmcoll_collective *collective)
{
    const shmcoll_status status =
        team && collective ? shmcoll_batched_fast(team, collective) : SHMCOLL_PENDING;
    return status == SHMCOLL_PENDING ? run_as_call(team, collective) : status;
}

/* False if a peer is lost, here and in gather_lines. */
SHMCOLL_INLINE bool exchange_lines(shmcoll_team *team, const void *in, void *out, size_t count,
                                   size_t bytes, shmcoll_combiner *combiner)
{
    shmcoll_channel *channel = &team->channel;
    shmcoll_step step = {channel, SHMCOLL_IN_LINES, .bytes = bytes, .count = count,
                         .combiner = combiner};
    const uint64_t start = channel->lines.position;
    shmcoll_wait wait = {0};
    int phase = 0;

    while (!shmcoll_exchange_over_forest(&step, &phase, team->peers.nearest_first.forest, in, out,
                                         team->scratch.source))
        if (!shmcoll_team_wait(team, &wait))
            return false;
    /* Every rank has entered this call, so all have drained the spans of earlier calls. */
    channel->lines.drained_by_all = start;
    return true;
}

shmcoll_status shmcoll_barrier(shmcoll_team *team)
{
    if (!shmcoll_fast_path_applies(team, SHMCOLL_BARRIER, 0, 0))
        return run(team, SHMCOLL_BARRIER, 0, NULL, NULL, 0, NULL, NULL);
    shmcoll_team_sign(team, SHMCOLL_BARRIER, 0, 0);
    return shmcoll_fast_path_finish(
        team, SHMCOLL_BARRIER,
        exchange_lines(team, team->scratch.sink, team->scratch.sink, 0, 0, NULL));
}

/* False, with nothing done, if the root sends some other number of bytes; or if a peer is lost,
 * which any further call then reports. */
SHMCOLL_INLINE bool bcast_lines(shmcoll_team *team, void *buffer, size_t bytes, int root)
{
    const shmcoll_links *links = &team->peers.down[root];
    shmcoll_step step = {&team->channel, SHMCOLL_IN_LINES, .bytes = bytes};
    shmcoll_wait wait = {0};

    shmcoll_team_sign(team, SHMCOLL_BCAST, root, bytes);
    if (links->parent.count &&
        !shmcoll_fast_path_length_matches(team, links->parent.rank[0], bytes))
        return false;
    while (!shmcoll_step_release(&step, links, buffer, buffer))
        if (!shmcoll_team_wait(team, &wait))
            return false;
    return true;
}

shmcoll_status shmcoll_bcast(shmcoll_team *team, void *buffer, size_t bytes,
                             const shmcoll_layout *layout, int root)
{
    if (buffer && !layout && shmcoll_fast_path_applies(team, SHMCOLL_BCAST, root, bytes) &&
        FOR_ONE_LINE_OR_MORE(bytes, bcast_lines(team, buffer, bytes, root)))
        return shmcoll_fast_path_finish(team, SHMCOLL_BCAST, true);
    return run(team, SHMCOLL_BCAST, root, buffer, buffer, bytes, NULL, layout);
}

SHMCOLL_INLINE bool gather_lines(shmcoll_team *team, const void *in, void *work, size_t count,
                                 size_t bytes, shmcoll_combiner *combiner, int root)
{
    shmcoll_step step = {&team->channel, SHMCOLL_IN_LINES, .bytes = bytes, .count = count,
                         .combiner = combiner};
    shmcoll_wait wait = {0};

    while (!shmcoll_step_gather(&step, &team->peers.nearest_first.up[root], in, work))
        if (!shmcoll_team_wait(team, &wait))
            return false;
    return true;
}

SHMCOLL_INLINE shmcoll_status count_to_bytes(const shmcoll_combiner *combiner, size_t count,
                                             size_t *bytes)
{
    if (__builtin_mul_overflow(count, combiner->element_bytes, bytes) || *bytes > PTRDIFF_MAX)
        return SHMCOLL_REFUSE("%zu elements are too many", count);
    return SHMCOLL_OK;
}

SHMCOLL_INLINE shmcoll_status reduce(shmcoll_team *team, shmcoll_operation operation,
                                     const void *in, void *out, size_t count,
                                     const shmcoll_reduction *reduction,
                                     const shmcoll_layout *layout, int root)
{
    shmcoll_combiner combiner;
    size_t bytes;
    shmcoll_status status;

    if ((status = shmcoll_validate_team(team, root)) ||
        (status = shmcoll_combiner_init(&combiner, team->kernels, reduction)) ||
        (status = count_to_bytes(&combiner, count, &bytes)))
        return status;

    const bool has_output = operation == SHMCOLL_ALLREDUCE || root == team->rank;
    if (!in || (has_output && !out) || layout || !combiner.loop || bytes == 0 ||
        !shmcoll_fast_path_applies(team, operation, root, bytes))
        return run(team, operation, root, in, out, bytes, reduction, layout);
    /* Read the scratch pointer only now that no call is pending: a long one replaces it. */
    void *work = has_output ? out : team->scratch.sink;
    shmcoll_team_sign(team, operation, root, bytes);
    const bool ended =
        operation == SHMCOLL_ALLREDUCE
            ? FOR_ONE_LINE_OR_MORE(bytes, exchange_lines(team, in, work, count, bytes, &combiner))
            : FOR_ONE_LINE_OR_MORE(bytes,
                                   gather_lines(team, in, work, count, bytes, &combiner, root));
    return shmcoll_fast_path_finish(team, operation, ended);
}

shmcoll_status shmcoll_reduce(shmcoll_team *team, const void *in, void *out, size_t count,
                              const shmcoll_reduction *reduction, const shmcoll_layout *layout,
                              int root)
{
    return reduce(team, SHMCOLL_REDUCE, in, out, count, reduction, layout, root);
}

shmcoll_status shmcoll_allreduce(shmcoll_team *team, const void *in, void *out, size_t count,
                                 const shmcoll_reduction *reduction, const shmcoll_layout *layout)
{
    return reduce(team, SHMCOLL_ALLREDUCE, in, out, count, reduction, layout, 0);
}

shmcoll_status shmcoll_reduce_local(const shmcoll_reduction *reduction, const void *left,
                                    void *right, size_t count)
{
    shmcoll_combiner combiner;
    size_t bytes;
    shmcoll_status status =
        shmcoll_combiner_init(&combiner, shmcoll_kernels_select(SHMCOLL_ISA_BASELINE), reduction);
    if (status || (status = count_to_bytes(&combiner, count, &bytes)) || count == 0)
        return status;
    if (!left || !right || left == right)
        return SHMCOLL_REFUSE("a local reduction needs two buffers");
    shmcoll_combine(&combiner, right, left, right, count);
    return combiner.failed ? shmcoll_fail(SHMCOLL_ERR_CALLBACK, "the function to combine failed")
                           : SHMCOLL_OK;
}
