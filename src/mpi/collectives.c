/* The blocking collectives. Every one takes the same steps: begin, be admitted, run, finish.
 *
 * Invalid arguments go to the host, so that its error handler sees them as it would without us.
 * For valid ones the path depends only on the number of calls so far and on whether the message
 * is empty, which all ranks see alike. */
#include "mpi/collectives.h"

SHMCOLL_INLINE int finish(shmcoll_mpi_comm *comm, shmcoll_operation operation,
                          shmcoll_status status, bool empty)
{
    if (status != SHMCOLL_OK)
        return shmcoll_mpi_comm_finish_call(comm, operation, status, empty);
    shmcoll_mpi_comm_count(comm, operation);
    return MPI_SUCCESS;
}

/* For a call that is to go to the host. A reproducible reduction is folded here instead. */
static int fall_back(const shmcoll_mpi_comm *comm, const shmcoll_mpi_plan *plan)
{
    int result = SHMCOLL_MPI_USE_HOST;
    if (comm->reproducible && plan->valid && plan->collective.reduction) {
        const shmcoll_layout *layout = plan->reduction.layout;
        result =
            shmcoll_mpi_fold(comm, &plan->collective,
                             layout ? layout->element_bytes : (size_t) plan->type->bounds.size);
    }
    return result;
}

int shmcoll_mpi_run(const shmcoll_mpi_args *args, MPI_Comm handle)
{
    int result;
    shmcoll_mpi_comm *comm = shmcoll_mpi_comm_begin_call(handle, args->operation, &result);
    if (!comm)
        return result;

    shmcoll_mpi_plan plan;
    plan.space = &comm->space;
    plan.valid = false;
    shmcoll_team *team;
    result = shmcoll_mpi_comm_admit(comm, SHMCOLL_MPI_BLOCKING, args, &plan, &team);
    if (plan.valid)
        shmcoll_mpi_plan_retain(&plan);
    if (result == SHMCOLL_MPI_USE_TEAM)
        result = finish(comm, args->operation, shmcoll_run(team, &plan.collective), plan.empty);
    else if (result == SHMCOLL_MPI_USE_MULTI_NODE)
        result = comm->multi_node_functions->run(comm, args, &plan);
    if (result == SHMCOLL_MPI_USE_HOST)
        result = fall_back(comm, &plan);
    if (plan.valid)
        shmcoll_mpi_plan_release(&plan);
    if (!comm->team)
        shmcoll_mpi_space_free(&comm->space);
    return result;
}

/* ---- Fast paths ----
 *
 * They take valid calls, with a team and a predefined type that has no holes. Any other call takes
 * the general path. Ranks may differ in this, because both paths do the same in shared memory. */

SHMCOLL_INLINE shmcoll_mpi_comm *with_team(MPI_Comm handle, int root)
{
    shmcoll_mpi_comm *comm = shmcoll_front_comm_find(handle);
    return comm && (unsigned) root < comm->fast_path_roots ? comm : NULL;
}

/* No predefined type has more than 64 bytes, so the bound on the count rules out an overflow. */
SHMCOLL_INLINE const shmcoll_mpi_type *plain_type(MPI_Datatype datatype, MPI_Count count)
{
    const shmcoll_mpi_type *type = *shmcoll_mpi_type_slot(datatype);
    return type && type->contiguous && (uint64_t) count - 1 < SIZE_MAX / 64 ? type : NULL;
}

SHMCOLL_INLINE bool is_memory(const void *buffer)
{
    return buffer && !shmcoll_mpi_in_place(buffer);
}

/* Not inlined, so that the fast paths need no room on the stack for the struct. */
__attribute__((noinline)) static int general_path(shmcoll_operation operation, const void *sendbuf,
                                                  void *recvbuf, MPI_Count count,
                                                  MPI_Datatype datatype, MPI_Op op, int root,
                                                  MPI_Comm handle)
{
    return shmcoll_mpi_run(SHMCOLL_MPI_ARGS(operation, REDUCE), handle);
}

int shmcoll_mpi_barrier(MPI_Comm handle)
{
    shmcoll_mpi_comm *comm = shmcoll_front_comm_find(handle);
    if (!comm || !comm->team)
        return general_path(SHMCOLL_BARRIER, NULL, NULL, 0, 0, 0, 0, handle);
    return finish(comm, SHMCOLL_BARRIER, shmcoll_barrier(comm->team), false);
}

int shmcoll_mpi_bcast(void *buffer, MPI_Count count, MPI_Datatype datatype, int root,
                      MPI_Comm handle)
{
    shmcoll_mpi_comm *comm = with_team(handle, root);
    const shmcoll_mpi_type *type = comm ? plain_type(datatype, count) : NULL;
    if (!type || !is_memory(buffer))
        return general_path(SHMCOLL_BCAST, NULL, buffer, count, datatype, 0, root, handle);
    const size_t bytes = (size_t) count * (size_t) type->bounds.size;
    return finish(comm, SHMCOLL_BCAST, shmcoll_bcast(comm->team, buffer, bytes, NULL, root), false);
}

SHMCOLL_INLINE bool plain_blocks(const shmcoll_mpi_side *side, shmcoll_data *data)
{
    const shmcoll_mpi_type *type = plain_type(side->type, side->count);
    if (!type || !is_memory(side->buffer))
        return false;
    data->buffer = (void *) side->buffer;
    data->bytes = (size_t) side->count * (size_t) type->bounds.size;
    return true;
}

SHMCOLL_INLINE bool may_be_aliased(const shmcoll_collective *blocks, int rank)
{
    const uintptr_t in = (uintptr_t) blocks->in.buffer, out = (uintptr_t) blocks->out.buffer;
    const uintptr_t own = (uintptr_t) rank * blocks->in.bytes;
    return in == out || in == out + own || out == in + own;
}

int shmcoll_mpi_run_even(const shmcoll_mpi_args *args, MPI_Comm handle)
{
    shmcoll_mpi_comm *comm = with_team(handle, args->root);
    if (!comm ||
        (shmcoll_is_sparse(&shmcoll_operations[args->operation]) && !comm->team_has_neighbors))
        return shmcoll_mpi_run(args, handle);
    const bool gives = args->operation != SHMCOLL_SCATTER || args->root == comm->rank;
    const bool takes = args->operation != SHMCOLL_GATHER || args->root == comm->rank;
    shmcoll_collective blocks = {args->operation, .root = args->root};
    if ((gives && !plain_blocks(&args->in, &blocks.in)) ||
        (takes && !plain_blocks(&args->out, &blocks.out)) ||
        (gives && takes && may_be_aliased(&blocks, comm->rank)))
        return shmcoll_mpi_run(args, handle);
    return finish(comm, args->operation, shmcoll_run(comm->team, &blocks), false);
}

/* Reduce, or allreduce, which has root 0. */
SHMCOLL_INLINE int reduce(shmcoll_operation operation, const void *in, void *out, MPI_Count count,
                          MPI_Datatype datatype, MPI_Op op, int root, MPI_Comm handle)
{
    const bool rooted = operation == SHMCOLL_REDUCE;
    shmcoll_mpi_comm *comm = with_team(handle, root);
    const shmcoll_mpi_type *type = comm ? plain_type(datatype, count) : NULL;
    shmcoll_mpi_reduction how;
    if (!type || !in ||
        (!rooted || root == comm->rank ? !is_memory(out) || in == out : shmcoll_mpi_in_place(in)) ||
        !shmcoll_mpi_reduction_init(&how, op, type, count))
        return general_path(operation, in, out, count, datatype, op, root, handle);

    if (shmcoll_mpi_in_place(in))
        in = out;
    const shmcoll_status status =
        rooted ? shmcoll_reduce(comm->team, in, out, (size_t) count, &how.engine, NULL, root)
               : shmcoll_allreduce(comm->team, in, out, (size_t) count, &how.engine, NULL);
    return finish(comm, operation, status, false);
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
