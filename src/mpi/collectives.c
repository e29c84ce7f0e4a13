/* The blocking collectives. Every one takes the same steps: enter, be admitted, run, leave.
 *
 * Invalid arguments go to the host, so that its error handler sees them as it would without us.
 * For valid ones the path depends only on the number of calls so far and on whether the message
 * is empty, which all ranks see alike. */
#include "mpi/collectives.h"

#include "mpi/fold.h"

#define INLINE static inline __attribute__((always_inline))

INLINE int leave(shmcoll_mpi_comm *comm, shmcoll_mpi_operation operation, shmcoll_status status,
                 bool empty)
{
    if (status != SHMCOLL_OK)
        return shmcoll_mpi_comm_leave(comm, operation, status, empty);
    shmcoll_mpi_comm_count(comm, operation);
    return MPI_SUCCESS;
}

static int fall_back(shmcoll_mpi_comm *comm, const shmcoll_mpi_plan *plan)
{
    int result = SHMCOLL_MPI_USE_HOST;
    if (comm->reproducible && plan->valid && plan->engine.reduction) {
        const shmcoll_layout *layout = plan->reduction.layout;
        result = shmcoll_mpi_fold(
            comm, &plan->engine, layout ? layout->element_bytes : (size_t) plan->type->bounds.size);
    }
    if (!comm->team)
        shmcoll_mpi_space_free(&comm->space);
    return result;
}

int shmcoll_mpi_run(const shmcoll_mpi_call *call, MPI_Comm handle)
{
    const shmcoll_mpi_operation operation = (shmcoll_mpi_operation) call->operation;
    int result;
    shmcoll_mpi_comm *comm = shmcoll_mpi_comm_enter(handle, operation, &result);
    if (!comm)
        return result;

    shmcoll_mpi_plan plan;
    plan.space = &comm->space;
    plan.valid = false;
    shmcoll_team *team;
    result = shmcoll_mpi_comm_admit(comm, SHMCOLL_MPI_TO_RUN, call, &plan, &team);
    if (result == SHMCOLL_MPI_USE_TEAM)
        result = leave(comm, operation, shmcoll_run(team, &plan.engine), plan.empty);
    else if (result == SHMCOLL_MPI_USE_SPAN)
        result = comm->spanner->run(comm, call, &plan);
    return result == SHMCOLL_MPI_USE_HOST ? fall_back(comm, &plan) : result;
}

/* ---- Short cuts ----
 *
 * They take valid calls, with a team and a predefined type that has no holes. Any other call takes
 * the long way; the engine gives peers no means to tell the two apart. */

INLINE shmcoll_mpi_comm *with_team(MPI_Comm handle, int root)
{
    shmcoll_mpi_comm *comm = shmcoll_front_comm_find(handle);
    return comm && (unsigned) root < comm->short_cut_roots ? comm : NULL;
}

/* The limit on the count keeps the number of bytes from overflowing. */
INLINE const shmcoll_mpi_type *plain_type(MPI_Datatype datatype, MPI_Count count)
{
    const shmcoll_mpi_type *type = *shmcoll_mpi_type_slot(datatype);
    return type && type->contiguous && (uint64_t) count - 1 < SIZE_MAX / 64 ? type : NULL;
}

INLINE bool is_memory(const void *buffer)
{
    return buffer && !shmcoll_mpi_in_place(buffer);
}

__attribute__((noinline)) static int long_way(shmcoll_operation operation, const void *in,
                                              void *out, MPI_Count count, MPI_Datatype datatype,
                                              MPI_Op op, int root, MPI_Comm handle)
{
    return SHMCOLL_MPI_WITH_OP_ROOT(shmcoll_mpi_run, operation, in, out, count, datatype, op, root,
                                    handle);
}

int shmcoll_mpi_barrier(MPI_Comm handle)
{
    shmcoll_mpi_comm *comm = shmcoll_front_comm_find(handle);
    if (!comm || !comm->team)
        return long_way(SHMCOLL_BARRIER, NULL, NULL, 0, MPI_DATATYPE_NULL, MPI_OP_NULL, 0, handle);
    return leave(comm, SHMCOLL_MPI_BARRIER, shmcoll_barrier(comm->team), false);
}

int shmcoll_mpi_bcast(void *buffer, MPI_Count count, MPI_Datatype datatype, int root,
                      MPI_Comm handle)
{
    shmcoll_mpi_comm *comm = with_team(handle, root);
    const shmcoll_mpi_type *type = comm ? plain_type(datatype, count) : NULL;
    if (!type || !is_memory(buffer))
        return long_way(SHMCOLL_BCAST, NULL, buffer, count, datatype, MPI_OP_NULL, root, handle);
    const size_t bytes = (size_t) count * (size_t) type->bounds.size;
    return leave(comm, SHMCOLL_MPI_BCAST, shmcoll_bcast(comm->team, buffer, bytes, NULL, root),
                 false);
}

INLINE bool plain_blocks(const shmcoll_mpi_side *side, shmcoll_data *data)
{
    const shmcoll_mpi_type *type = plain_type(side->type, side->count);
    if (!type || !is_memory(side->buffer))
        return false;
    data->buffer = (void *) side->buffer;
    data->bytes = (size_t) side->count * (size_t) type->bounds.size;
    return true;
}

INLINE bool may_be_aliased(const shmcoll_collective *blocks, int rank)
{
    const uintptr_t in = (uintptr_t) blocks->in.buffer, out = (uintptr_t) blocks->out.buffer;
    const uintptr_t own = (uintptr_t) rank * blocks->in.bytes;
    return in == out || in == out + own || out == in + own;
}

int shmcoll_mpi_run_even(const shmcoll_mpi_call *call, MPI_Comm handle)
{
    shmcoll_mpi_comm *comm = with_team(handle, call->root);
    if (!comm)
        return shmcoll_mpi_run(call, handle);
    const bool gives = call->operation != SHMCOLL_SCATTER || call->root == comm->rank;
    const bool takes = call->operation != SHMCOLL_GATHER || call->root == comm->rank;
    shmcoll_collective blocks = {call->operation, .root = call->root};
    if ((gives && !plain_blocks(&call->in, &blocks.in)) ||
        (takes && !plain_blocks(&call->out, &blocks.out)) ||
        (gives && takes && may_be_aliased(&blocks, comm->rank)))
        return shmcoll_mpi_run(call, handle);
    return leave(comm, (shmcoll_mpi_operation) call->operation, shmcoll_run(comm->team, &blocks),
                 false);
}

/* Reduce, or allreduce, which has root 0. */
INLINE int reduce(shmcoll_operation operation, const void *in, void *out, MPI_Count count,
                  MPI_Datatype datatype, MPI_Op op, int root, MPI_Comm handle)
{
    const bool rooted = operation == SHMCOLL_REDUCE;
    shmcoll_mpi_comm *comm = with_team(handle, root);
    const shmcoll_mpi_type *type = comm ? plain_type(datatype, count) : NULL;
    shmcoll_mpi_reduction how;
    if (!type || !in ||
        (!rooted || root == comm->rank ? !is_memory(out) || in == out : shmcoll_mpi_in_place(in)) ||
        !shmcoll_mpi_reduction_init(&how, op, type, count))
        return long_way(operation, in, out, count, datatype, op, root, handle);

    if (shmcoll_mpi_in_place(in))
        in = out;
    const shmcoll_status status =
        rooted ? shmcoll_reduce(comm->team, in, out, (size_t) count, &how.engine, NULL, root)
               : shmcoll_allreduce(comm->team, in, out, (size_t) count, &how.engine, NULL);
    return leave(comm, (shmcoll_mpi_operation) operation, status, false);
}

int shmcoll_mpi_reduce(const void *in, void *out, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                       int root, MPI_Comm handle)
{
    return reduce(SHMCOLL_REDUCE, in, out, count, datatype, op, root, handle);
}

int shmcoll_mpi_allreduce(const void *in, void *out, MPI_Count count, MPI_Datatype datatype,
                          MPI_Op op, MPI_Comm handle)
{
    return reduce(SHMCOLL_ALLREDUCE, in, out, count, datatype, op, 0, handle);
}
