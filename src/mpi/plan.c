/* Some arguments matter on one rank only. If that rank went to a host that then accepted them, it
 * would wait there for ranks that have gone to shared memory. So only what every host refuses is
 * invalid here. Buffers that are aliased where MPI_IN_PLACE was due work in place, unless this
 * host is known to refuse them. */
#include "mpi/plan.h"

#include <stdlib.h>

#define INLINE static inline __attribute__((always_inline))

/* ---- Space ---- */

void shmcoll_mpi_space_free(shmcoll_mpi_space *space)
{
    free(space->blocks);
    free(space->types);
    *space = (shmcoll_mpi_space){0};
}

static void *allocate(shmcoll_mpi_plan *plan, size_t entry_bytes)
{
    void *entries = calloc(2 * (size_t) plan->size, entry_bytes);
    plan->out_of_memory = !entries;
    return entries;
}

/* Makes `data` a list of blocks, for the caller to fill. */
static shmcoll_block *list_blocks(shmcoll_mpi_plan *plan, shmcoll_data *data)
{
    shmcoll_mpi_space *space = plan->space;
    if (!space->blocks && !(space->blocks = allocate(plan, sizeof *space->blocks)))
        return NULL;
    shmcoll_block *blocks = space->blocks + (data == &plan->engine.out ? plan->size : 0);
    *data = (shmcoll_data){.each = blocks};
    return blocks;
}

static bool make_room_for_types(shmcoll_mpi_plan *plan)
{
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
    const shmcoll_mpi_type *type = shmcoll_mpi_type_describe(handle, next);
    plan->derived_count += type != NULL;
    return type;
}

INLINE const shmcoll_mpi_type *read_type(shmcoll_mpi_plan *plan, MPI_Datatype handle)
{
    const shmcoll_mpi_type *type = *shmcoll_mpi_type_slot(handle);
    return plan->type = type ? type : describe_derived(plan, handle);
}

static MPI_Count entry(shmcoll_mpi_array array, int rank)
{
    if (array.width == sizeof(int))
        return ((const int *) array.values)[rank];
    /* MPI_Aint and MPI_Count may be different types of one width. */
    MPI_Count value;
    __builtin_memcpy(&value, (const char *) array.values + (size_t) rank * sizeof value,
                     sizeof value);
    return value;
}

/* Wraps round, since the displacement of an empty block may be anything. */
INLINE MPI_Count extents(const shmcoll_mpi_type *type, MPI_Count count)
{
    return (MPI_Count) ((uint64_t) count * (uint64_t) type->bounds.extent);
}

/* `count` elements that lie `offset` bytes into the buffer, and are moved through `layout`. */
INLINE bool make_block(const shmcoll_mpi_type *type, const shmcoll_layout *layout,
                       const void *buffer, MPI_Count offset, MPI_Count count, shmcoll_block *block)
{
    void *data = shmcoll_mpi_type_data(type, buffer);
    block->buffer = shmcoll_mpi_offset(data, offset);
    block->layout = layout;
    const size_t element_bytes = layout ? layout->element_bytes : (size_t) type->bounds.size;
    if (count < 0 || __builtin_mul_overflow(count, element_bytes, &block->bytes))
        return false;
    /* MPI_BOTTOM is null too, but then the type or the displacement begins at an address. */
    return block->bytes == 0 || (!shmcoll_mpi_in_place(buffer) && block->buffer);
}

INLINE void set_block(shmcoll_data *data, shmcoll_block block)
{
    *data = (shmcoll_data){block.buffer, block.bytes, block.layout, 0, NULL};
}

/* Repeats the one block in `data` for each rank. */
INLINE bool repeat(shmcoll_mpi_plan *plan, shmcoll_data *data, MPI_Count stride)
{
    data->stride = (ptrdiff_t) stride;
    if (stride != 0 || data->bytes == 0)
        return true;
    /* The engine has no way to say that all blocks are the same memory. */
    const shmcoll_block only = shmcoll_mpi_block_of(data, 0);
    shmcoll_block *blocks = list_blocks(plan, data);
    for (int rank = 0; blocks && rank < plan->size; rank++)
        blocks[rank] = only;
    return blocks != NULL;
}

/* ---- Operations that move data ---- */

INLINE bool read_one(shmcoll_mpi_plan *plan, const shmcoll_mpi_side *side, shmcoll_data *data)
{
    const shmcoll_mpi_type *type = read_type(plan, side->type);
    shmcoll_block block = {0};
    /* Some hosts do not look at the type of an empty block. */
    if (!type ? side->count != 0
              : !make_block(type, shmcoll_mpi_type_layout(type, side->count), side->buffer, 0,
                            side->count, &block))
        return false;
    set_block(data, block);
    return true;
}

static bool read_arrays(shmcoll_mpi_plan *plan, const shmcoll_mpi_side *side, shmcoll_data *data)
{
    const shmcoll_mpi_arrays *arrays = side->arrays;
    const bool typed = plan->engine.operation == SHMCOLL_ALLTOALLW;
    if (!arrays->counts.values || !arrays->displacements.values || (typed && !arrays->types))
        return false;
    const shmcoll_mpi_type *type = typed ? NULL : read_type(plan, side->type);
    shmcoll_block *blocks = list_blocks(plan, data);

    for (int rank = 0; blocks && rank < plan->size; rank++) {
        const MPI_Count count = entry(arrays->counts, rank);
        const MPI_Count at = entry(arrays->displacements, rank);
        blocks[rank] = (shmcoll_block){0};
        if (count == 0)
            continue;
        if (typed)
            type = read_type(plan, arrays->types[rank]);
        if (!type || !make_block(type, shmcoll_mpi_type_layout(type, count), side->buffer,
                                 typed ? at : extents(type, at), count, &blocks[rank]))
            return false;
    }
    return blocks != NULL;
}

INLINE bool read_each(shmcoll_mpi_plan *plan, const shmcoll_mpi_side *side, shmcoll_data *data)
{
    if (side->arrays)
        return read_arrays(plan, side, data);
    return read_one(plan, side, data) &&
           repeat(plan, data, plan->type ? extents(plan->type, side->count) : 0);
}

/* The gathers and the scatters: one side has a block for each rank, on the ranks that `hold_all`.
 */
INLINE bool read_fan(shmcoll_mpi_plan *plan, bool holds_all, const shmcoll_mpi_side *all_side,
                     shmcoll_data *all, const shmcoll_mpi_side *own_side, shmcoll_data *own)
{
    if (!holds_all)
        *all = (shmcoll_data){0};
    else if (!read_each(plan, all_side, all))
        return false;

    if (holds_all && shmcoll_mpi_in_place(own_side->buffer))
        set_block(own, shmcoll_mpi_block_of(all, plan->rank));
    else if (!read_one(plan, own_side, own))
        return false;
    plan->empty = !all_side->arrays && own->bytes == 0 && all->bytes == 0 && !all->each;
    return true;
}

INLINE bool read_alltoall(shmcoll_mpi_plan *plan, const shmcoll_mpi_call *call)
{
    shmcoll_collective *engine = &plan->engine;
    if (!read_each(plan, &call->out, &engine->out))
        return false;
    if (shmcoll_mpi_in_place(call->in.buffer))
        engine->in = engine->out;
    else if (!read_each(plan, &call->in, &engine->in))
        return false;
    plan->empty = !call->out.arrays && shmcoll_mpi_block_of(&engine->out, 0).bytes == 0 &&
                  shmcoll_mpi_block_of(&engine->in, 0).bytes == 0;
    return true;
}

/* ---- Reductions ---- */

INLINE bool read_operands(shmcoll_mpi_plan *plan, const void *buffer, MPI_Count count,
                          shmcoll_data *data)
{
    shmcoll_block block;
    if (!make_block(plan->type, plan->reduction.layout, buffer, 0, count, &block))
        return false;
    set_block(data, block);
    return true;
}

/* Sets `in` to the buffer that has the operands. */
INLINE bool read_op(shmcoll_mpi_plan *plan, const shmcoll_mpi_call *call, MPI_Count count,
                    bool may_be_in_place, const void **in)
{
    *in = may_be_in_place && shmcoll_mpi_in_place(call->in.buffer) ? call->out.buffer
                                                                   : call->in.buffer;
    plan->engine.reduction = &plan->reduction.engine;
    return read_type(plan, call->out.type) &&
           shmcoll_mpi_reduction_init(&plan->reduction, call->op, plan->type, count);
}

INLINE bool read_reduction(shmcoll_mpi_plan *plan, const shmcoll_mpi_call *call, bool receives)
{
    shmcoll_collective *engine = &plan->engine;
    const MPI_Count count = call->out.count;
    const void *in;
    if (!read_op(plan, call, count, receives || call->operation == SHMCOLL_EXSCAN, &in) ||
        !read_operands(plan, in, count, &engine->in) ||
        !read_operands(plan, call->out.buffer, receives ? count : 0, &engine->out))
        return false;
    plan->empty = engine->in.bytes == 0;
    return true;
}

static bool list_operands(shmcoll_mpi_plan *plan, const void *in, shmcoll_mpi_array counts)
{
    shmcoll_block *blocks = list_blocks(plan, &plan->engine.in);
    MPI_Count before = 0;
    plan->empty = true;
    for (int rank = 0; blocks && rank < plan->size; rank++) {
        const MPI_Count count = entry(counts, rank);
        if (!make_block(plan->type, plan->reduction.layout, in, extents(plan->type, before), count,
                        &blocks[rank]) ||
            __builtin_add_overflow(before, count, &before))
            return false;
        plan->empty &= blocks[rank].bytes == 0;
    }
    return blocks != NULL;
}

INLINE bool read_reduce_scatter(shmcoll_mpi_plan *plan, const shmcoll_mpi_call *call)
{
    enum { SEVERAL = 2 };
    shmcoll_collective *engine = &plan->engine;
    const shmcoll_mpi_arrays *arrays = call->out.arrays;
    const void *in;
    if ((arrays && !arrays->counts.values) || !read_op(plan, call, SEVERAL, true, &in))
        return false;

    const MPI_Count count = arrays ? entry(arrays->counts, plan->rank) : call->out.count;
    if (!read_operands(plan, call->out.buffer, count, &engine->out))
        return false;
    if (arrays)
        return list_operands(plan, in, arrays->counts);
    plan->empty = engine->out.bytes == 0;
    return read_operands(plan, in, count, &engine->in) &&
           repeat(plan, &engine->in, extents(plan->type, count));
}

/* ---- Aliased buffers ---- */

/* No more than the hosts themselves look for: equal addresses, with equal types and counts. */
static bool is_aliased(const shmcoll_mpi_plan *plan, const shmcoll_mpi_call *call)
{
    const shmcoll_mpi_side *in = &call->in, *out = &call->out;
    const bool same_buffer = in->buffer == out->buffer && in->buffer && !plan->empty;
    switch (call->operation) {
    case SHMCOLL_BARRIER:
    case SHMCOLL_BCAST:
        return false;
    case SHMCOLL_REDUCE:
        return same_buffer && plan->rank == call->root;
    case SHMCOLL_ALLTOALL:
        return same_buffer && in->type == out->type && in->count == out->count;
    case SHMCOLL_ALLTOALLV:
    case SHMCOLL_ALLTOALLW:
        return same_buffer && in->type == out->type && in->arrays->types == out->arrays->types &&
               in->arrays->counts.values == out->arrays->counts.values;
    default:
        if (plan->engine.reduction)
            return same_buffer;
    }
    const shmcoll_block given = shmcoll_mpi_block_of(&plan->engine.in, plan->rank);
    const shmcoll_block taken = shmcoll_mpi_block_of(&plan->engine.out, plan->rank);
    return given.buffer == taken.buffer && given.bytes && taken.bytes && in->type == out->type &&
           !shmcoll_mpi_in_place(in->buffer) && !shmcoll_mpi_in_place(out->buffer) &&
           (in->arrays || out->arrays || in->count == out->count) &&
           plan->type->bounds.extent == plan->type->bounds.size;
}

/* ---- Any operation ---- */

INLINE bool read_call(shmcoll_mpi_plan *plan, const shmcoll_mpi_call *call, int rank, int size)
{
    shmcoll_collective *engine = &plan->engine;
    /* Field by field, because most of a plan is for rare cases. */
    plan->rank = rank;
    plan->size = size;
    plan->empty = plan->out_of_memory = false;
    plan->type = NULL;
    plan->derived = plan->own_derived;
    plan->derived_count = 0;
    engine->operation = call->operation;
    engine->root = call->root;
    engine->reduction = NULL;
    if (call->root < 0 || call->root >= size)
        return false;

    const bool is_root = rank == call->root;
    const shmcoll_mpi_side *in = &call->in;
    const shmcoll_mpi_side *out = &call->out;
    switch (call->operation) {
    case SHMCOLL_BARRIER:
        engine->in = engine->out = (shmcoll_data){0};
        return true;
    case SHMCOLL_BCAST:
        return read_fan(plan, false, in, &engine->in, out, &engine->out) && plan->type;
    case SHMCOLL_ALLGATHER:
    case SHMCOLL_ALLGATHERV:
        return read_fan(plan, true, out, &engine->out, in, &engine->in);
    case SHMCOLL_GATHER:
    case SHMCOLL_GATHERV:
        return read_fan(plan, is_root, out, &engine->out, in, &engine->in);
    case SHMCOLL_SCATTER:
    case SHMCOLL_SCATTERV:
        return read_fan(plan, is_root, in, &engine->in, out, &engine->out);
    case SHMCOLL_ALLTOALL:
    case SHMCOLL_ALLTOALLV:
    case SHMCOLL_ALLTOALLW:
        return (call->operation != SHMCOLL_ALLTOALLW || make_room_for_types(plan)) &&
               read_alltoall(plan, call);
    case SHMCOLL_REDUCE_SCATTER:
    case SHMCOLL_REDUCE_SCATTER_BLOCK:
        return read_reduce_scatter(plan, call);
    default:
        return read_reduction(plan, call,
                              call->operation == SHMCOLL_REDUCE
                                  ? is_root
                                  : call->operation != SHMCOLL_EXSCAN || rank > 0);
    }
}

bool shmcoll_mpi_plan_make(shmcoll_mpi_plan *plan, const shmcoll_mpi_call *call, int rank, int size)
{
    return read_call(plan, call, rank, size) &&
           (!is_aliased(plan, call) ||
            shmcoll_front_allows_aliases(call->operation, call->out.count != 1));
}
