/* Checks MPI's arguments, and turns them into a shmcoll_collective.
 *
 * An invalid call goes to the host. But some arguments matter on one rank only, and if the host
 * accepted them, that rank would wait there for ranks that have gone to shared memory. So only what
 * every host refuses is invalid here. One buffer given as both input and output is taken to mean
 * MPI_IN_PLACE, unless this host refuses that. */
#include "mpi/plan.h"

#include <stdlib.h>

/* ---- Space ---- */

void shmcoll_mpi_space_free(shmcoll_mpi_space *space)
{
    free(space->blocks);
    free(space->types);
    *space = (shmcoll_mpi_space){0};
}

/* The neighbours that a side has blocks for, or NULL if it has one for each rank. */
static const shmcoll_mpi_neighbors *neighbors_of(const shmcoll_mpi_plan *plan,
                                                 const shmcoll_data *data)
{
    if (shmcoll_operations[plan->collective.operation].lengths != SHMCOLL_NEIGHBORS)
        return NULL;
    return data == &plan->collective.out ? &plan->topology->sources : &plan->topology->destinations;
}

static int count_blocks(const shmcoll_mpi_plan *plan, const shmcoll_data *data)
{
    return neighbors_of(plan, data) ? neighbors_of(plan, data)->count : plan->size;
}

/* Both lists have one width, which is enough for both sides. */
static void fit_space(shmcoll_mpi_plan *plan)
{
    const size_t width = (size_t) MAX(
        MAX(count_blocks(plan, &plan->collective.in), count_blocks(plan, &plan->collective.out)),
        1);
    if (plan->space->width >= width)
        return;
    shmcoll_mpi_space_free(plan->space);
    plan->space->width = width;
}

static void *allocate(shmcoll_mpi_plan *plan, size_t entry_bytes)
{
    void *entries = calloc(2 * plan->space->width, entry_bytes);
    plan->out_of_memory = !entries;
    return entries;
}

/* Makes `data` a list of blocks, for the caller to fill. */
static shmcoll_block *list_blocks(shmcoll_mpi_plan *plan, shmcoll_data *data)
{
    shmcoll_mpi_space *space = plan->space;
    fit_space(plan);
    if (!space->blocks && !(space->blocks = allocate(plan, sizeof *space->blocks)))
        return NULL;
    shmcoll_block *blocks = space->blocks + (data == &plan->collective.out ? space->width : 0);
    *data = (shmcoll_data){.each = blocks};
    return blocks;
}

static bool make_room_for_types(shmcoll_mpi_plan *plan)
{
    fit_space(plan);
    if (!plan->space->types)
        plan->space->types = allocate(plan, sizeof *plan->space->types);
    plan->derived = plan->space->types;
    return plan->derived != NULL;
}

/* ---- Blocks ---- */

static const shmcoll_mpi_type *describe_derived(shmcoll_mpi_plan *plan, MPI_Datatype handle)
{
    shmcoll_mpi_type *next = &plan->derived[plan->derived_count];
    if (plan->derived_count > 0 && next[-1].handle == handle)
        return &next[-1];
    const shmcoll_mpi_type *type = shmcoll_mpi_type_describe(handle, next, &plan->out_of_memory);
    plan->derived_count += type != NULL;
    return type;
}

SHMCOLL_INLINE const shmcoll_mpi_type *read_type(shmcoll_mpi_plan *plan, MPI_Datatype handle)
{
    const shmcoll_mpi_type *type = *shmcoll_mpi_type_slot(handle);
    return plan->type = type ? type : describe_derived(plan, handle);
}

/* Wraps round, since the displacement of an empty block may be anything. */
SHMCOLL_INLINE MPI_Count extents(const shmcoll_mpi_type *type, MPI_Count count)
{
    return (MPI_Count) ((uint64_t) count * (uint64_t) type->bounds.extent);
}

/* `count` elements that lie `offset` bytes into the buffer, and are moved through `layout`. */
SHMCOLL_INLINE bool make_block(const shmcoll_mpi_type *type, const shmcoll_layout *layout,
                               const void *buffer, MPI_Count offset, MPI_Count count,
                               shmcoll_block *block)
{
    void *data = shmcoll_mpi_type_data(type, buffer);
    block->buffer = shmcoll_mpi_offset(data, offset);
    block->layout = layout;
    const size_t element_bytes =
        layout == &type->structs ? layout->element_bytes : (size_t) type->bounds.size;
    if (count < 0 || __builtin_mul_overflow(count, element_bytes, &block->bytes))
        return false;
    /* MPI_BOTTOM is null too, but then the type or the displacement begins at an address. */
    return block->bytes == 0 || (!shmcoll_mpi_in_place(buffer) && block->buffer);
}

SHMCOLL_INLINE void set_block(shmcoll_data *data, shmcoll_block block)
{
    *data = (shmcoll_data){block.buffer, block.bytes, block.layout, 0, NULL};
}

/* Repeats the one block in `data` for each rank. */
SHMCOLL_INLINE bool repeat(shmcoll_mpi_plan *plan, shmcoll_data *data, MPI_Count stride)
{
    data->stride = (ptrdiff_t) stride;
    if (stride != 0 || data->bytes == 0)
        return true;
    /* The engine reads a stride of 0 as adjacent blocks, so a type of extent 0 needs a list. */
    const shmcoll_block only = shmcoll_block_of(data, 0);
    shmcoll_block *blocks = list_blocks(plan, data);
    for (int i = 0; blocks && i < count_blocks(plan, data); i++)
        blocks[i] = only;
    return blocks != NULL;
}

/* ---- Operations that move data ---- */

SHMCOLL_INLINE bool read_one(shmcoll_mpi_plan *plan, const shmcoll_mpi_side *side,
                             shmcoll_data *data)
{
    const shmcoll_mpi_type *type = read_type(plan, side->type);
    shmcoll_block block = {0};
    /* Some hosts do not look at the type of an empty block. */
    if (!type ? side->count != 0 || plan->out_of_memory
              : !make_block(type, shmcoll_mpi_type_layout(type, side->count), side->buffer, 0,
                            side->count, &block))
        return false;
    set_block(data, block);
    return true;
}

static bool has_types(shmcoll_operation operation)
{
    return operation == SHMCOLL_ALLTOALLW || operation == SHMCOLL_NEIGHBOR_ALLTOALLW;
}

static bool read_arrays(shmcoll_mpi_plan *plan, const shmcoll_mpi_side *side, shmcoll_data *data)
{
    const shmcoll_mpi_arrays *arrays = side->arrays;
    const bool typed = has_types(plan->collective.operation);
    const shmcoll_mpi_neighbors *neighbors = neighbors_of(plan, data);
    if (!arrays->counts.values || !arrays->displacements.values || (typed && !arrays->types))
        return false;
    const shmcoll_mpi_type *type = typed ? NULL : read_type(plan, side->type);
    shmcoll_block *blocks = list_blocks(plan, data);

    for (int rank = 0, end = count_blocks(plan, data); blocks && rank < end; rank++) {
        const MPI_Count count = shmcoll_mpi_array_at(arrays->counts, rank);
        const MPI_Count at = shmcoll_mpi_array_at(arrays->displacements, rank);
        blocks[rank] = (shmcoll_block){0};
        if (count == 0 || (neighbors && neighbors->list[rank].rank == SHMCOLL_NO_NEIGHBOR))
            continue;
        if (typed)
            type = read_type(plan, arrays->types[rank]);
        if (!type || !make_block(type, shmcoll_mpi_type_layout(type, count), side->buffer,
                                 typed ? at : extents(type, at), count, &blocks[rank]))
            return false;
    }
    return blocks != NULL;
}

SHMCOLL_INLINE bool read_each(shmcoll_mpi_plan *plan, const shmcoll_mpi_side *side,
                              shmcoll_data *data)
{
    if (side->arrays)
        return read_arrays(plan, side, data);
    return read_one(plan, side, data) &&
           repeat(plan, data, plan->type ? extents(plan->type, side->count) : 0);
}

/* The gathers and the scatters: one side has a block for each rank, if this rank `has_all`. */
SHMCOLL_INLINE bool read_fan(shmcoll_mpi_plan *plan, bool has_all, const shmcoll_mpi_side *all_side,
                             shmcoll_data *all, const shmcoll_mpi_side *own_side, shmcoll_data *own)
{
    if (!has_all)
        *all = (shmcoll_data){0};
    else if (!read_each(plan, all_side, all))
        return false;

    if (has_all && shmcoll_mpi_in_place(own_side->buffer))
        set_block(own, shmcoll_block_of(all, plan->rank));
    else if (!read_one(plan, own_side, own))
        return false;
    plan->empty = !all_side->arrays && own->bytes == 0 && all->bytes == 0 && !all->each;
    return true;
}

SHMCOLL_INLINE bool read_alltoall(shmcoll_mpi_plan *plan, const shmcoll_mpi_args *args)
{
    shmcoll_collective *collective = &plan->collective;
    if (!read_each(plan, &args->out, &collective->out))
        return false;
    if (shmcoll_mpi_in_place(args->in.buffer))
        collective->in = collective->out;
    else if (!read_each(plan, &args->in, &collective->in))
        return false;
    plan->empty = !args->out.arrays && shmcoll_block_of(&collective->out, 0).bytes == 0 &&
                  shmcoll_block_of(&collective->in, 0).bytes == 0;
    return true;
}

/* A side without edges is not read, since some hosts accept anything there. */
static bool read_neighborhood(shmcoll_mpi_plan *plan, const shmcoll_mpi_args *args)
{
    shmcoll_collective *collective = &plan->collective;
    const shmcoll_mpi_topology *topology = plan->topology;
    collective->in = collective->out = (shmcoll_data){0};
    if (!topology->exists ||
        (topology->sources.has_edges && !read_each(plan, &args->out, &collective->out)))
        return false;
    return !topology->destinations.has_edges || (shmcoll_operations[args->operation].in.per_rank
                                                     ? read_each(plan, &args->in, &collective->in)
                                                     : read_one(plan, &args->in, &collective->in));
}

/* ---- Reductions ---- */

SHMCOLL_INLINE bool read_operands(shmcoll_mpi_plan *plan, const void *buffer, MPI_Count count,
                                  shmcoll_data *data)
{
    shmcoll_block block;
    if (!make_block(plan->type, plan->reduction.layout, buffer, 0, count, &block))
        return false;
    set_block(data, block);
    return true;
}

/* Sets `in` to the buffer that has the operands. */
SHMCOLL_INLINE bool read_op(shmcoll_mpi_plan *plan, const shmcoll_mpi_args *args, MPI_Count count,
                            bool may_be_in_place, const void **in)
{
    *in = may_be_in_place && shmcoll_mpi_in_place(args->in.buffer) ? args->out.buffer
                                                                   : args->in.buffer;
    plan->collective.reduction = &plan->reduction.engine;
    return read_type(plan, args->out.type) &&
           shmcoll_mpi_reduction_init(&plan->reduction, args->op, plan->type, count);
}

SHMCOLL_INLINE bool read_reduction(shmcoll_mpi_plan *plan, const shmcoll_mpi_args *args,
                                   bool receives)
{
    shmcoll_collective *collective = &plan->collective;
    const MPI_Count count = args->out.count;
    const void *in;
    if (!read_op(plan, args, count, receives || args->operation == SHMCOLL_EXSCAN, &in) ||
        !read_operands(plan, in, count, &collective->in) ||
        !read_operands(plan, args->out.buffer, receives ? count : 0, &collective->out))
        return false;
    plan->empty = collective->in.bytes == 0;
    return true;
}

static bool list_operands(shmcoll_mpi_plan *plan, const void *in, shmcoll_mpi_array counts)
{
    shmcoll_block *blocks = list_blocks(plan, &plan->collective.in);
    MPI_Count before = 0;
    plan->empty = true;
    for (int rank = 0; blocks && rank < plan->size; rank++) {
        const MPI_Count count = shmcoll_mpi_array_at(counts, rank);
        if (!make_block(plan->type, plan->reduction.layout, in, extents(plan->type, before), count,
                        &blocks[rank]) ||
            __builtin_add_overflow(before, count, &before))
            return false;
        plan->empty &= blocks[rank].bytes == 0;
    }
    return blocks != NULL;
}

SHMCOLL_INLINE bool read_reduce_scatter(shmcoll_mpi_plan *plan, const shmcoll_mpi_args *args)
{
    enum { SEVERAL = 2 };
    shmcoll_collective *collective = &plan->collective;
    const shmcoll_mpi_arrays *arrays = args->out.arrays;
    const void *in;
    if ((arrays && !arrays->counts.values) || !read_op(plan, args, SEVERAL, true, &in))
        return false;

    const MPI_Count count =
        arrays ? shmcoll_mpi_array_at(arrays->counts, plan->rank) : args->out.count;
    if (!read_operands(plan, args->out.buffer, count, &collective->out))
        return false;
    if (arrays)
        return list_operands(plan, in, arrays->counts);
    plan->empty = collective->out.bytes == 0;
    return read_operands(plan, in, count, &collective->in) &&
           repeat(plan, &collective->in, extents(plan->type, count));
}

/* ---- Aliased buffers ---- */

/* Finds only the aliasing that hosts check for: equal addresses, with equal types and counts. */
static bool is_aliased(const shmcoll_mpi_plan *plan, const shmcoll_mpi_args *args)
{
    const shmcoll_mpi_side *in = &args->in, *out = &args->out;
    const bool same_buffer = in->buffer == out->buffer && in->buffer && !plan->empty;
    const shmcoll_operation_info *info = &shmcoll_operations[args->operation];
    if (info->combines)
        return same_buffer && (!info->rooted || plan->rank == args->root);
    if ((!info->in.per_rank && !info->out.per_rank) || info->lengths == SHMCOLL_NEIGHBORS)
        return false;
    if (info->in.per_rank && info->out.per_rank)
        return same_buffer && in->type == out->type &&
               (in->arrays ? in->arrays->types == out->arrays->types &&
                                 in->arrays->counts.values == out->arrays->counts.values
                           : in->count == out->count);
    const shmcoll_block given = shmcoll_block_of(&plan->collective.in, plan->rank);
    const shmcoll_block taken = shmcoll_block_of(&plan->collective.out, plan->rank);
    return given.buffer == taken.buffer && given.bytes && taken.bytes && in->type == out->type &&
           !shmcoll_mpi_in_place(in->buffer) && !shmcoll_mpi_in_place(out->buffer) &&
           (in->arrays || out->arrays || in->count == out->count) &&
           plan->type->bounds.extent == plan->type->bounds.size;
}

/* ---- Any operation ---- */

SHMCOLL_INLINE bool read_call(shmcoll_mpi_plan *plan, const shmcoll_mpi_args *args, int rank,
                              int size)
{
    shmcoll_collective *collective = &plan->collective;
    /* Field by field: most of a plan is for rare cases, and clearing it would be slow. */
    plan->rank = rank;
    plan->size = size;
    plan->empty = plan->out_of_memory = false;
    plan->type = NULL;
    plan->derived = plan->own_derived;
    plan->derived_count = 0;
    collective->operation = args->operation;
    collective->root = args->root;
    collective->reduction = NULL;
    if (args->root < 0 || args->root >= size)
        return false;

    const shmcoll_operation_info *info = &shmcoll_operations[args->operation];
    const shmcoll_who role = rank == args->root ? SHMCOLL_ROOT : SHMCOLL_OTHERS;
    const shmcoll_mpi_side *in = &args->in, *out = &args->out;
    if (info->combines)
        return info->in.per_rank ? read_reduce_scatter(plan, args)
                                 : read_reduction(plan, args, info->out.who & role);
    if (has_types(args->operation) && !make_room_for_types(plan))
        return false;
    if (info->lengths == SHMCOLL_NEIGHBORS)
        return read_neighborhood(plan, args);
    if (info->in.per_rank && info->out.per_rank)
        return read_alltoall(plan, args);
    if (info->out.per_rank)
        return read_fan(plan, info->out.who & role, out, &collective->out, in, &collective->in);
    if (info->in.per_rank)
        return read_fan(plan, info->in.who & role, in, &collective->in, out, &collective->out);
    if (args->operation == SHMCOLL_BCAST)
        return read_fan(plan, false, in, &collective->in, out, &collective->out) && plan->type;
    collective->in = collective->out = (shmcoll_data){0};
    return true;
}

bool shmcoll_mpi_plan_make(shmcoll_mpi_plan *plan, const shmcoll_mpi_args *args, int rank, int size)
{
    return read_call(plan, args, rank, size) &&
           (!is_aliased(plan, args) ||
            shmcoll_front_allows_aliases(args->operation, args->out.count != 1));
}
