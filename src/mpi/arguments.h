/* MPI's lists of arguments for the collectives, one for each value of the column `arguments` in
 * coll/ops.def. Both front ends make their entry points from them. There are only macros here,
 * because the preload's entry library sees no mpi.h.
 *
 * SHMCOLL_MPI_LIST_<arguments> calls X(type, name, mark) for each parameter that comes before the
 * communicator. C and D are the types of a count and of a displacement. The mark tells the
 * large-count shim how to convert the argument:
 *
 *   SAME              it has one type in both forms
 *   COUNT             one count
 *   PER_MEMBER        an array with an entry for each rank of the local group
 *   PER_PEER          the same, but for the remote group of an intercommunicator
 *   AT_ROOT           like PER_PEER, and read only at the root
 *   UNLESS_IN_PLACE   like PER_PEER, and not read if sendbuf is MPI_IN_PLACE
 *   PER_SOURCE        an array with an entry for each neighbour that this rank receives from
 *   PER_DESTINATION   the same for those that it sends to
 *
 * SHMCOLL_MPI_FIELDS_<arguments> puts those parameters into a shmcoll_mpi_args. */
#ifndef SHMCOLL_MPI_ARGUMENTS_H
#define SHMCOLL_MPI_ARGUMENTS_H

/* ---- What is made from a list ---- */

/* Both end with a comma unless they are empty, so the communicator follows without one. */
#define SHMCOLL_MPI_PARAMETERS(LIST, Count, Displacement) \
    SHMCOLL_MPI_LIST_##LIST(SHMCOLL_MPI_PARAMETER, Count, Displacement)
#define SHMCOLL_MPI_ARGUMENTS(LIST) SHMCOLL_MPI_LIST_##LIST(SHMCOLL_MPI_ARGUMENT, , )

#define SHMCOLL_MPI_PARAMETER(type, name, mark) type name,
#define SHMCOLL_MPI_ARGUMENT(type, name, mark) name,

/* A pointer to the calling function's arguments as a struct. It is valid until the block ends. */
#define SHMCOLL_MPI_ARGS(operation, LIST) \
    (&(shmcoll_mpi_args){operation, SHMCOLL_MPI_FIELDS_##LIST})

/* ---- Parts that several lists have ---- */

/* clang-format off */
#define SHMCOLL_MPI_SEND(X, C) \
    X(const void *, sendbuf, SAME) X(C, sendcount, COUNT) X(MPI_Datatype, sendtype, SAME)
#define SHMCOLL_MPI_RECV(X, C) \
    X(void *, recvbuf, SAME) X(C, recvcount, COUNT) X(MPI_Datatype, recvtype, SAME)
#define SHMCOLL_MPI_SENDV(X, C, D, mark) \
    X(const void *, sendbuf, SAME) X(const C *, sendcounts, mark) X(const D *, sdispls, mark)
#define SHMCOLL_MPI_RECVV(X, C, D, mark) \
    X(void *, recvbuf, SAME) X(const C *, recvcounts, mark) X(const D *, rdispls, mark)

/* Initializers of a shmcoll_mpi_side. They give every field, so that the compiler does not clear
 * the whole struct first. */
#define SHMCOLL_MPI_EVEN(buffer, count, type) {buffer, count, type, NULL}
#define SHMCOLL_MPI_BARE(buffer) SHMCOLL_MPI_EVEN(buffer, 0, 0)
#define SHMCOLL_MPI_UNEVEN(buffer, counts, displacements, type, types) \
    {buffer, 0, type, &(shmcoll_mpi_arrays){{counts, sizeof *(counts)}, \
                                            {displacements, sizeof *(displacements)}, types}}
#define SHMCOLL_MPI_IN SHMCOLL_MPI_EVEN(sendbuf, sendcount, sendtype)
#define SHMCOLL_MPI_OUT SHMCOLL_MPI_EVEN(recvbuf, recvcount, recvtype)
#define SHMCOLL_MPI_IN_V SHMCOLL_MPI_UNEVEN(sendbuf, sendcounts, sdispls, sendtype, NULL)
#define SHMCOLL_MPI_OUT_V SHMCOLL_MPI_UNEVEN(recvbuf, recvcounts, rdispls, recvtype, NULL)

/* ---- The lists. The fields are the root, the MPI_Op, the input and the output. ---- */

#define SHMCOLL_MPI_LIST_BARRIER(X, C, D)
#define SHMCOLL_MPI_FIELDS_BARRIER 0, 0, SHMCOLL_MPI_BARE(NULL), SHMCOLL_MPI_BARE(NULL)

#define SHMCOLL_MPI_LIST_BCAST(X, C, D) \
    X(void *, buffer, SAME) X(C, count, COUNT) X(MPI_Datatype, datatype, SAME) X(int, root, SAME)
#define SHMCOLL_MPI_FIELDS_BCAST \
    root, 0, SHMCOLL_MPI_BARE(NULL), SHMCOLL_MPI_EVEN(buffer, count, datatype)

#define SHMCOLL_MPI_LIST_ALLREDUCE(X, C, D) \
    X(const void *, sendbuf, SAME) X(void *, recvbuf, SAME) X(C, count, COUNT) \
    X(MPI_Datatype, datatype, SAME) X(MPI_Op, op, SAME)
#define SHMCOLL_MPI_FIELDS_ALLREDUCE \
    0, op, SHMCOLL_MPI_BARE(sendbuf), SHMCOLL_MPI_EVEN(recvbuf, count, datatype)

#define SHMCOLL_MPI_LIST_REDUCE(X, C, D) SHMCOLL_MPI_LIST_ALLREDUCE(X, C, D) X(int, root, SAME)
#define SHMCOLL_MPI_FIELDS_REDUCE \
    root, op, SHMCOLL_MPI_BARE(sendbuf), SHMCOLL_MPI_EVEN(recvbuf, count, datatype)

#define SHMCOLL_MPI_LIST_REDUCE_SCATTER(X, C, D) \
    X(const void *, sendbuf, SAME) X(void *, recvbuf, SAME) X(const C *, recvcounts, PER_MEMBER) \
    X(MPI_Datatype, datatype, SAME) X(MPI_Op, op, SAME)
#define SHMCOLL_MPI_FIELDS_REDUCE_SCATTER 0, op, SHMCOLL_MPI_BARE(sendbuf), \
    SHMCOLL_MPI_UNEVEN(recvbuf, recvcounts, recvcounts, datatype, NULL)

#define SHMCOLL_MPI_LIST_ALLGATHER(X, C, D) SHMCOLL_MPI_SEND(X, C) SHMCOLL_MPI_RECV(X, C)
#define SHMCOLL_MPI_FIELDS_ALLGATHER 0, 0, SHMCOLL_MPI_IN, SHMCOLL_MPI_OUT

#define SHMCOLL_MPI_LIST_GATHER(X, C, D) SHMCOLL_MPI_LIST_ALLGATHER(X, C, D) X(int, root, SAME)
#define SHMCOLL_MPI_FIELDS_GATHER root, 0, SHMCOLL_MPI_IN, SHMCOLL_MPI_OUT

#define SHMCOLL_MPI_LIST_ALLGATHERV(X, C, D) \
    SHMCOLL_MPI_SEND(X, C) SHMCOLL_MPI_RECVV(X, C, D, PER_PEER) X(MPI_Datatype, recvtype, SAME)
#define SHMCOLL_MPI_FIELDS_ALLGATHERV 0, 0, SHMCOLL_MPI_IN, SHMCOLL_MPI_OUT_V

#define SHMCOLL_MPI_LIST_GATHERV(X, C, D) \
    SHMCOLL_MPI_SEND(X, C) SHMCOLL_MPI_RECVV(X, C, D, AT_ROOT) X(MPI_Datatype, recvtype, SAME) \
    X(int, root, SAME)
#define SHMCOLL_MPI_FIELDS_GATHERV root, 0, SHMCOLL_MPI_IN, SHMCOLL_MPI_OUT_V

#define SHMCOLL_MPI_LIST_SCATTERV(X, C, D) \
    SHMCOLL_MPI_SENDV(X, C, D, AT_ROOT) X(MPI_Datatype, sendtype, SAME) SHMCOLL_MPI_RECV(X, C) \
    X(int, root, SAME)
#define SHMCOLL_MPI_FIELDS_SCATTERV root, 0, SHMCOLL_MPI_IN_V, SHMCOLL_MPI_OUT

#define SHMCOLL_MPI_LIST_ALLTOALLV(X, C, D) \
    SHMCOLL_MPI_SENDV(X, C, D, UNLESS_IN_PLACE) X(MPI_Datatype, sendtype, SAME) \
    SHMCOLL_MPI_RECVV(X, C, D, PER_PEER) X(MPI_Datatype, recvtype, SAME)
#define SHMCOLL_MPI_FIELDS_ALLTOALLV 0, 0, SHMCOLL_MPI_IN_V, SHMCOLL_MPI_OUT_V

#define SHMCOLL_MPI_LIST_ALLTOALLW(X, C, D) \
    SHMCOLL_MPI_SENDV(X, C, D, UNLESS_IN_PLACE) X(const MPI_Datatype *, sendtypes, SAME) \
    SHMCOLL_MPI_RECVV(X, C, D, PER_PEER) X(const MPI_Datatype *, recvtypes, SAME)
#define SHMCOLL_MPI_FIELDS_ALLTOALLW 0, 0, \
    SHMCOLL_MPI_UNEVEN(sendbuf, sendcounts, sdispls, 0, sendtypes), \
    SHMCOLL_MPI_UNEVEN(recvbuf, recvcounts, rdispls, 0, recvtypes)

#define SHMCOLL_MPI_LIST_NEIGHBOR_ALLGATHERV(X, C, D) \
    SHMCOLL_MPI_SEND(X, C) SHMCOLL_MPI_RECVV(X, C, D, PER_SOURCE) X(MPI_Datatype, recvtype, SAME)
#define SHMCOLL_MPI_FIELDS_NEIGHBOR_ALLGATHERV SHMCOLL_MPI_FIELDS_ALLGATHERV

#define SHMCOLL_MPI_LIST_NEIGHBOR_ALLTOALLV(X, C, D) \
    SHMCOLL_MPI_SENDV(X, C, D, PER_DESTINATION) X(MPI_Datatype, sendtype, SAME) \
    SHMCOLL_MPI_RECVV(X, C, D, PER_SOURCE) X(MPI_Datatype, recvtype, SAME)
#define SHMCOLL_MPI_FIELDS_NEIGHBOR_ALLTOALLV SHMCOLL_MPI_FIELDS_ALLTOALLV

/* Its displacements are addresses in both forms. */
#define SHMCOLL_MPI_LIST_NEIGHBOR_ALLTOALLW(X, C, D) \
    X(const void *, sendbuf, SAME) X(const C *, sendcounts, PER_DESTINATION) \
    X(const MPI_Aint *, soffsets, SAME) X(const MPI_Datatype *, sendtypes, SAME) \
    X(void *, recvbuf, SAME) X(const C *, recvcounts, PER_SOURCE) \
    X(const MPI_Aint *, roffsets, SAME) X(const MPI_Datatype *, recvtypes, SAME)
#define SHMCOLL_MPI_FIELDS_NEIGHBOR_ALLTOALLW 0, 0, \
    SHMCOLL_MPI_UNEVEN(sendbuf, sendcounts, soffsets, 0, sendtypes), \
    SHMCOLL_MPI_UNEVEN(recvbuf, recvcounts, roffsets, 0, recvtypes)
/* clang-format on */

#endif
