/* The arguments that come before the communicator, for each shape in operations.def.
 *
 *   _PARAMETERS     as MPICH declares them
 *   _ARGUMENTS(T)   as they are passed on, with T() around each datatype
 *   _SKIPPED        whether the call is empty and MPICH may not have offered it on every rank
 *
 * The bindings return at once from some operations on a rank whose count is 0, while another rank
 * may describe the same empty message with a datatype of size 0. That rank must return too. */
#ifndef SHMCOLL_MPI_CH4_SHAPES_H
#define SHMCOLL_MPI_CH4_SHAPES_H

#include "mpi/ch4/versions.h"

static inline bool is_empty(MPI_Aint count, MPI_Datatype datatype)
{
    MPI_Aint size = 0;
    if (count != 0)
        MPIR_Datatype_get_size_macro(datatype, size);
    return size == 0;
}

/* clang-format off */
#define BARRIER_PARAMETERS
#define BARRIER_ARGUMENTS(T)
#define BARRIER_SKIPPED false

#define BCAST_PARAMETERS void *buffer, MPI_Aint count, MPI_Datatype datatype, int root,
#define BCAST_ARGUMENTS(T) buffer, count, T(datatype), root,
#define BCAST_SKIPPED (MPICH_SINCE(4, 1) && is_empty(count, datatype))

#define ALLREDUCE_PARAMETERS \
    const void *sendbuf, void *recvbuf, MPI_Aint count, MPI_Datatype datatype, MPI_Op op,
#define ALLREDUCE_ARGUMENTS(T) sendbuf, recvbuf, count, T(datatype), op,
#define ALLREDUCE_SKIPPED false

#define REDUCE_PARAMETERS ALLREDUCE_PARAMETERS int root,
#define REDUCE_ARGUMENTS(T) ALLREDUCE_ARGUMENTS(T) root,
#define REDUCE_SKIPPED false

#define SEND_PARAMETERS const void *sendbuf, MPI_Aint sendcount, MPI_Datatype sendtype,
#define SEND_ARGUMENTS(T) sendbuf, sendcount, T(sendtype),
#define SENDV_PARAMETERS \
    const void *sendbuf, const MPI_Aint *sendcounts, const MPI_Aint *sdispls, MPI_Datatype sendtype,
#define SENDV_ARGUMENTS(T) sendbuf, sendcounts, sdispls, T(sendtype),
#define RECV_PARAMETERS void *recvbuf, MPI_Aint recvcount, MPI_Datatype recvtype,
#define RECV_ARGUMENTS(T) recvbuf, recvcount, T(recvtype),
#define RECVV_PARAMETERS \
    void *recvbuf, const MPI_Aint *recvcounts, const MPI_Aint *rdispls, MPI_Datatype recvtype,
#define RECVV_ARGUMENTS(T) recvbuf, recvcounts, rdispls, T(recvtype),

#define ALLGATHER_PARAMETERS SEND_PARAMETERS RECV_PARAMETERS
#define ALLGATHER_ARGUMENTS(T) SEND_ARGUMENTS(T) RECV_ARGUMENTS(T)
#define ALLGATHER_SKIPPED is_empty(recvcount, recvtype)

#define ALLGATHERV_PARAMETERS SEND_PARAMETERS RECVV_PARAMETERS
#define ALLGATHERV_ARGUMENTS(T) SEND_ARGUMENTS(T) RECVV_ARGUMENTS(T)
#define ALLGATHERV_SKIPPED false

#define GATHER_PARAMETERS ALLGATHER_PARAMETERS int root,
#define GATHER_ARGUMENTS(T) ALLGATHER_ARGUMENTS(T) root,
#define GATHER_SKIPPED \
    (comm->rank == root ? is_empty(recvcount, recvtype) : is_empty(sendcount, sendtype))

#define GATHERV_PARAMETERS ALLGATHERV_PARAMETERS int root,
#define GATHERV_ARGUMENTS(T) ALLGATHERV_ARGUMENTS(T) root,
#define GATHERV_SKIPPED false

#define SCATTER_PARAMETERS GATHER_PARAMETERS
#define SCATTER_ARGUMENTS(T) GATHER_ARGUMENTS(T)
#define SCATTER_SKIPPED \
    (comm->rank == root ? is_empty(sendcount, sendtype) : is_empty(recvcount, recvtype))

#define SCATTERV_PARAMETERS SENDV_PARAMETERS RECV_PARAMETERS int root,
#define SCATTERV_ARGUMENTS(T) SENDV_ARGUMENTS(T) RECV_ARGUMENTS(T) root,
#define SCATTERV_SKIPPED false

#define ALLTOALLV_PARAMETERS SENDV_PARAMETERS RECVV_PARAMETERS
#define ALLTOALLV_ARGUMENTS(T) SENDV_ARGUMENTS(T) RECVV_ARGUMENTS(T)
#define ALLTOALLV_SKIPPED false

/* Its datatypes stay internal ones, which types.c understands too. */
#define ALLTOALLW_PARAMETERS                                                  \
    const void *sendbuf, const MPI_Aint *sendcounts, const MPI_Aint *sdispls, \
    const MPI_Datatype *sendtypes, void *recvbuf, const MPI_Aint *recvcounts, \
    const MPI_Aint *rdispls, const MPI_Datatype *recvtypes,
#define ALLTOALLW_ARGUMENTS(T) \
    sendbuf, sendcounts, sdispls, sendtypes, recvbuf, recvcounts, rdispls, recvtypes,
#define ALLTOALLW_SKIPPED false

#define REDUCE_SCATTER_PARAMETERS                                                          \
    const void *sendbuf, void *recvbuf, const MPI_Aint *recvcounts, MPI_Datatype datatype, \
    MPI_Op op,
#define REDUCE_SCATTER_ARGUMENTS(T) sendbuf, recvbuf, recvcounts, T(datatype), op,
#define REDUCE_SCATTER_SKIPPED false
/* clang-format on */

#endif
