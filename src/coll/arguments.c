/* Checks a caller's description of a collective, and begins a call from it. */
#include "coll/neighbors.h"

SHMCOLL_INLINE shmcoll_status check_block(shmcoll_call *call, shmcoll_block block)
{
    const shmcoll_layout *layout = block.layout;
    if (block.bytes == 0)
        return SHMCOLL_OK;
    if (block.bytes > PTRDIFF_MAX)
        return SHMCOLL_REFUSE("no buffer can have %zu bytes", block.bytes);
    if (!layout && !block.buffer)
        return SHMCOLL_REFUSE("a buffer of %zu bytes is NULL", block.bytes);
    call->has_layout |= layout != NULL;
    call->calls_back |= layout && !call->team->trusts_layouts;
    if (layout && (!layout->pack || !layout->unpack))
        return SHMCOLL_REFUSE("a layout needs both pack and unpack");
    if (layout && call->info->combines && layout->element_bytes != call->combiner.element_bytes)
        return SHMCOLL_REFUSE("the layout's elements are not the reduction's");

    const size_t element = layout ? layout->element_bytes : call->combiner.element_bytes;
    if (element != 1 && (element == 0 || block.bytes % element))
        return SHMCOLL_REFUSE("%zu bytes are not whole elements of %zu", block.bytes, element);
    return SHMCOLL_OK;
}

static shmcoll_status check_each(shmcoll_call *call, const shmcoll_block *each, int side)
{
    const shmcoll_graph *graph =
        call->info->lengths == SHMCOLL_NEIGHBORS ? call->team->graph : NULL;
    for (int32_t rank = 0, count = graph ? graph->degree[side] : call->team->size; rank < count;
         rank++) {
        if (graph && graph->listed[side][rank].rank == SHMCOLL_NO_NEIGHBOR)
            continue;
        const shmcoll_status status = check_block(call, each[rank]);
        if (status != SHMCOLL_OK)
            return status;
        if (call->info->lengths == SHMCOLL_EVEN && each[rank].bytes != each[0].bytes)
            return SHMCOLL_REFUSE("%s needs equal blocks, not of %zu and %zu bytes",
                                  call->info->name, each[0].bytes, each[rank].bytes);
        call->own_bytes = MAX(call->own_bytes, each[rank].bytes);
    }
    return SHMCOLL_OK;
}

/* `data` is NULL on a rank that has no such side. */
SHMCOLL_INLINE shmcoll_status copy_side(shmcoll_call *call, shmcoll_data *side,
                                        const shmcoll_data *data, bool per_rank)
{
    *side = (shmcoll_data){0};
    if (!data)
        return SHMCOLL_OK;
    if (data->each) {
        side->each = data->each;
        return per_rank ? check_each(call, data->each,
                                     side == &call->args.in ? SHMCOLL_INPUT : SHMCOLL_OUTPUT)
                        : SHMCOLL_REFUSE("%s takes one block there, not one for each rank",
                                         call->info->name);
    }
    side->buffer = data->buffer;
    side->bytes = data->bytes;
    side->layout = data->layout;
    if (per_rank)
        side->stride = data->stride ? data->stride : (ptrdiff_t) data->bytes;
    call->own_bytes = MAX(call->own_bytes, data->bytes);
    return check_block(call, (shmcoll_block){data->buffer, data->bytes, data->layout});
}

shmcoll_status shmcoll_call_init(shmcoll_call *call, shmcoll_team *team,
                                 const shmcoll_collective *collective)
{
    if (!collective)
        return SHMCOLL_REFUSE("the collective is NULL");
    if ((unsigned) collective->operation >= SHMCOLL_OPERATION_COUNT)
        return SHMCOLL_REFUSE("there is no operation %d", (int) collective->operation);
    const shmcoll_operation_info *info = &shmcoll_operations[collective->operation];
    const int root = info->rooted ? collective->root : 0;
    shmcoll_status status = shmcoll_validate_team(team, root);
    if (status != SHMCOLL_OK)
        return status;

    /* Field by field: zeroing the whole call would cost a small message more than its data does. */
    const shmcoll_who role = team->rank == root ? SHMCOLL_ROOT : SHMCOLL_OTHERS;
    call->team = team;
    call->args.operation = collective->operation;
    call->info = info;
    call->args.root = root;
    call->has_input = info->in.who & role;
    call->has_output = info->out.who & role;
    if (info->lengths == SHMCOLL_NEIGHBORS) {
        if (!team->graph)
            return SHMCOLL_REFUSE("%s needs shmcoll_team_set_neighbors first", info->name);
        call->has_input = team->graph->has_edges[SHMCOLL_INPUT];
        call->has_output = team->graph->has_edges[SHMCOLL_OUTPUT];
    }
    call->own_bytes = 0;
    call->may_decline = call->pins_bulk = call->has_layout = call->offered = call->timed =
        call->in_short_laps = false;
    call->teams_scratch.source = NULL;
    call->offset = 0;
    call->stage = 0;
    call->status = SHMCOLL_OK;
    call->control.step.begun = false;
    call->control.phase = 0;
    call->packer = (shmcoll_packer){.split_elements = team->split_elements};
    call->unpacker = (shmcoll_packer){.split_elements = team->split_elements + team->size};
    call->combiner = (shmcoll_combiner){.element_bytes = 1};
    if (info->combines &&
        (status = shmcoll_combiner_init(&call->combiner, team->kernels, collective->reduction)))
        return status;
    call->args.reduction = collective->reduction;
    call->calls_back = call->combiner.reduction != NULL;
    call->ordered = call->combiner.reduction && call->combiner.reduction->ordered;

    const shmcoll_data *in =
        call->args.operation == SHMCOLL_BCAST ? &collective->out : &collective->in;
    if ((status =
             copy_side(call, &call->args.in, call->has_input ? in : NULL, info->in.per_rank)) ||
        (status = copy_side(call, &call->args.out, call->has_output ? &collective->out : NULL,
                            info->out.per_rank)))
        return status;

    if (!info->combines)
        return SHMCOLL_OK;
    const size_t given = shmcoll_block_of(&call->args.in, team->rank).bytes;
    const size_t taken = shmcoll_block_of(&call->args.out, team->rank).bytes;
    if (call->has_input && call->has_output && given != taken)
        return SHMCOLL_REFUSE("%s: rank %d's own block has %zu bytes going in and %zu coming out",
                              info->name, (int) team->rank, given, taken);
    return SHMCOLL_OK;
}
