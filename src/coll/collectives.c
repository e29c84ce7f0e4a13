/* The public collectives: check the arguments, then run the call. A contiguous message that is one
 * chunk of stamped lines goes straight to its step; its peers cannot tell the difference. */
#include "base/error.h"
#include "coll/call.h"
#include "coll/exchange.h"

/* Compiles `code` twice, so that the copy for one line has none of the loops over several. */
#define FOR_ONE_LINE_OR_MORE(bytes, code) ((bytes) <= SHMCOLL_LINE_PAYLOAD ? (code) : (code))

static shmcoll_status check_team(const shmcoll_team *team, int root)
{
    if (!team)
        return shmcoll_fail(SHMCOLL_ERR_ARGUMENT, "the team is NULL");
    if (root < 0 || root >= team->size)
        return shmcoll_fail(SHMCOLL_ERR_ARGUMENT, "root %d is not in a team of %d", root,
                            (int) team->size);
    return SHMCOLL_OK;
}

static inline shmcoll_status check_buffer(const void *buffer, size_t bytes,
                                          const shmcoll_layout *layout)
{
    if (bytes == 0)
        return SHMCOLL_OK;
    if (!layout)
        return buffer ? SHMCOLL_OK
                      : shmcoll_fail(SHMCOLL_ERR_ARGUMENT, "a buffer of %zu bytes is NULL", bytes);
    if (!layout->pack || !layout->unpack)
        return shmcoll_fail(SHMCOLL_ERR_ARGUMENT, "a layout needs both pack and unpack");
    if (layout->element_bytes == 0 || bytes % layout->element_bytes)
        return shmcoll_fail(SHMCOLL_ERR_ARGUMENT, "%zu bytes are not whole elements of %zu", bytes,
                            layout->element_bytes);
    return SHMCOLL_OK;
}

static inline shmcoll_status make_combiner(const shmcoll_team *team,
                                           const shmcoll_reduction *reduction,
                                           shmcoll_combiner *combiner)
{
    if (!reduction)
        return shmcoll_fail(SHMCOLL_ERR_ARGUMENT, "the reduction is NULL");
    if (reduction->apply) {
        *combiner =
            (shmcoll_combiner){.element_bytes = reduction->element_bytes, .reduction = reduction};
        return reduction->element_bytes
                   ? SHMCOLL_OK
                   : shmcoll_fail(SHMCOLL_ERR_ARGUMENT, "a reduction's elements have no bytes");
    }
    const unsigned type = reduction->type, op = reduction->op;
    if (type >= SHMCOLL_TYPE_COUNT || op >= SHMCOLL_OP_COUNT || !team->kernels->loop[type][op])
        return shmcoll_fail(SHMCOLL_ERR_ARGUMENT, "operation %u is not defined on type %u", op,
                            type);
    *combiner = (shmcoll_combiner){.loop = team->kernels->loop[type][op],
                                   .element_bytes = team->kernels->element_bytes[type]};
    return SHMCOLL_OK;
}

/* Not inlined, so that the straight paths do not pay for a call's state. */
static __attribute__((noinline)) shmcoll_status run(shmcoll_team *team, shmcoll_operation operation,
                                                    int32_t root, const void *in, void *out,
                                                    size_t bytes, const shmcoll_combiner *combiner,
                                                    const shmcoll_layout *layout)
{
    if (team->choices.left_to_host[operation])
        return SHMCOLL_DECLINED_SETTING;
    const bool is_root = root == team->rank;
    const bool gives = operation != SHMCOLL_BCAST || is_root;
    const bool takes =
        operation == SHMCOLL_BCAST ? !is_root : operation != SHMCOLL_REDUCE || is_root;
    shmcoll_call call = {
        .team = team,
        .operation = operation,
        .root = root,
        .bytes = bytes,
        .input = {gives, (void *) in, layout},
        .output = {takes, out, layout},
        .combiner = combiner ? *combiner : (shmcoll_combiner){.element_bytes = 1},
        .ordered = combiner && combiner->reduction && combiner->reduction->ordered,
    };
    return shmcoll_call_run(&call);
}

SHMCOLL_INLINE void exchange_lines(shmcoll_team *team, const void *in, void *out, size_t count,
                                   size_t bytes, shmcoll_combiner *combiner)
{
    shmcoll_channel *channel = &team->channel;
    shmcoll_step step = {channel, SHMCOLL_IN_LINES, .bytes = bytes, .count = count,
                         .combiner = combiner};
    const uint64_t start = channel->lines.position;
    shmcoll_wait wait = {0};
    int phase = 0;

    while (!shmcoll_exchange_over_crown(&step, &phase, team->routes.nearest_first.crown, in, out,
                                        team->scratch.source))
        shmcoll_wait_once(&team->wait, &wait);
    /* Every rank has entered this call, which acknowledges all earlier ones for free. */
    channel->lines.drained_by_all = start;
}

shmcoll_status shmcoll_barrier(shmcoll_team *team)
{
    const shmcoll_status status = check_team(team, 0);
    if (status != SHMCOLL_OK)
        return status;
    if (team->choices.lines_below[SHMCOLL_BARRIER] == 0)
        return run(team, SHMCOLL_BARRIER, 0, NULL, NULL, 0, NULL, NULL);
    exchange_lines(team, team->scratch.sink, team->scratch.sink, 0, 0, NULL);
    team->calls[SHMCOLL_BARRIER]++;
    return SHMCOLL_OK;
}

/* False, with nothing done, if the root sends some other number of bytes. */
SHMCOLL_INLINE bool bcast_lines(shmcoll_team *team, void *buffer, size_t bytes,
                                const shmcoll_links *links)
{
    shmcoll_step step = {&team->channel, SHMCOLL_IN_LINES, .bytes = bytes,
                         .note = (uint32_t) bytes};
    shmcoll_wait wait = {0};
    uint32_t note = step.note;

    while (links->parent.count &&
           !shmcoll_lines_peek(&team->channel.lines, links->parent.rank[0], bytes, &note))
        shmcoll_wait_once(&team->wait, &wait);
    if (note != step.note)
        return false;
    while (!shmcoll_release(&step, links, buffer, buffer))
        shmcoll_wait_once(&team->wait, &wait);
    team->calls[SHMCOLL_BCAST]++;
    return true;
}

shmcoll_status shmcoll_bcast(shmcoll_team *team, void *buffer, size_t bytes,
                             const shmcoll_layout *layout, int root)
{
    shmcoll_status status = check_team(team, root);
    if (status != SHMCOLL_OK || (status = check_buffer(buffer, bytes, layout)) != SHMCOLL_OK)
        return status;
    if (!layout && bytes < team->choices.lines_below[SHMCOLL_BCAST] &&
        FOR_ONE_LINE_OR_MORE(bytes, bcast_lines(team, buffer, bytes, &team->routes.down[root])))
        return SHMCOLL_OK;
    return run(team, SHMCOLL_BCAST, root, buffer, buffer, bytes, NULL, layout);
}

SHMCOLL_INLINE void gather_lines(shmcoll_team *team, const void *in, void *out, size_t count,
                                 size_t bytes, shmcoll_combiner *combiner, int root)
{
    shmcoll_step step = {&team->channel, SHMCOLL_IN_LINES, .bytes = bytes, .count = count,
                         .combiner = combiner};
    shmcoll_wait wait = {0};

    while (!shmcoll_gather(&step, &team->routes.nearest_first.up[root], in,
                           root == team->rank ? out : team->scratch.sink))
        shmcoll_wait_once(&team->wait, &wait);
}

SHMCOLL_INLINE shmcoll_status reduce(shmcoll_team *team, shmcoll_operation operation,
                                     const void *in, void *out, size_t count,
                                     const shmcoll_reduction *reduction,
                                     const shmcoll_layout *layout, int root)
{
    shmcoll_combiner combiner = {0};
    size_t bytes;
    shmcoll_status status = check_team(team, root);

    if (status != SHMCOLL_OK || (status = make_combiner(team, reduction, &combiner)) != SHMCOLL_OK)
        return status;
    if (__builtin_mul_overflow(count, combiner.element_bytes, &bytes))
        return shmcoll_fail(SHMCOLL_ERR_ARGUMENT, "%zu elements are too many", count);
    if (layout && layout->element_bytes != combiner.element_bytes)
        return shmcoll_fail(SHMCOLL_ERR_ARGUMENT, "the layout's elements are not the reduction's");
    const bool takes = operation == SHMCOLL_ALLREDUCE || root == team->rank;
    if ((status = check_buffer(in, bytes, layout)) != SHMCOLL_OK ||
        (takes && (status = check_buffer(out, bytes, layout)) != SHMCOLL_OK))
        return status;

    if (layout || !combiner.loop || bytes == 0 || bytes >= team->choices.lines_below[operation])
        return run(team, operation, root, in, out, bytes, &combiner, layout);
    if (operation == SHMCOLL_ALLREDUCE)
        FOR_ONE_LINE_OR_MORE(bytes, exchange_lines(team, in, out, count, bytes, &combiner));
    else
        FOR_ONE_LINE_OR_MORE(bytes, gather_lines(team, in, out, count, bytes, &combiner, root));
    team->calls[operation]++;
    return SHMCOLL_OK;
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
