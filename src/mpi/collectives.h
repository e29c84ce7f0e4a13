/* The collectives, with MPI's arguments in MPI's order. Arrays of counts and of displacements may
 * be of int, MPI_Aint or MPI_Count. Each returns MPI_SUCCESS, an error code that the communicator's
 * handler has seen, or SHMCOLL_MPI_USE_HOST. */
#ifndef SHMCOLL_MPI_COLLECTIVES_H
#define SHMCOLL_MPI_COLLECTIVES_H

#include "mpi/comm.h"
#include "mpi/progress_thread.h"

#define SHMCOLL_MPI_AS(form, OPERATION, ARGUMENTS, ...) \
    SHMCOLL_MPI_WITH_##ARGUMENTS(shmcoll_mpi_##form, SHMCOLL_##OPERATION, __VA_ARGS__)

/* ---- Blocking ---- */

int shmcoll_mpi_run(const shmcoll_mpi_call *call, MPI_Comm handle);

/* These have a short cut for predefined types. The first is for even blocks that only move. */
int shmcoll_mpi_run_even(const shmcoll_mpi_call *call, MPI_Comm handle);

int shmcoll_mpi_barrier(MPI_Comm handle);

int shmcoll_mpi_bcast(void *buffer, MPI_Count count, MPI_Datatype datatype, int root,
                      MPI_Comm handle);

int shmcoll_mpi_reduce(const void *in, void *out, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                       int root, MPI_Comm handle);

int shmcoll_mpi_allreduce(const void *in, void *out, MPI_Count count, MPI_Datatype datatype,
                          MPI_Op op, MPI_Comm handle);

#define shmcoll_mpi_allgather(...) SHMCOLL_MPI_AS(run_even, ALLGATHER, EVEN, __VA_ARGS__)
#define shmcoll_mpi_allgatherv(...) SHMCOLL_MPI_AS(run, ALLGATHERV, V_OUT, __VA_ARGS__)
#define shmcoll_mpi_gather(...) SHMCOLL_MPI_AS(run_even, GATHER, EVEN_ROOT, __VA_ARGS__)
#define shmcoll_mpi_gatherv(...) SHMCOLL_MPI_AS(run, GATHERV, V_OUT_ROOT, __VA_ARGS__)
#define shmcoll_mpi_scatter(...) SHMCOLL_MPI_AS(run_even, SCATTER, EVEN_ROOT, __VA_ARGS__)
#define shmcoll_mpi_scatterv(...) SHMCOLL_MPI_AS(run, SCATTERV, V_IN_ROOT, __VA_ARGS__)
#define shmcoll_mpi_alltoall(...) SHMCOLL_MPI_AS(run_even, ALLTOALL, EVEN, __VA_ARGS__)
#define shmcoll_mpi_alltoallv(...) SHMCOLL_MPI_AS(run, ALLTOALLV, V, __VA_ARGS__)
#define shmcoll_mpi_alltoallw(...) SHMCOLL_MPI_AS(run, ALLTOALLW, W, __VA_ARGS__)
#define shmcoll_mpi_reduce_scatter(...) SHMCOLL_MPI_AS(run, REDUCE_SCATTER, OP_COUNTS, __VA_ARGS__)
#define shmcoll_mpi_reduce_scatter_block(...) \
    SHMCOLL_MPI_AS(run, REDUCE_SCATTER_BLOCK, OP, __VA_ARGS__)
#define shmcoll_mpi_scan(...) SHMCOLL_MPI_AS(run, SCAN, OP, __VA_ARGS__)
#define shmcoll_mpi_exscan(...) SHMCOLL_MPI_AS(run, EXSCAN, OP, __VA_ARGS__)

/* ---- Nonblocking ---- */

/* Waits for nobody, and keeps no pointer into `call`. USE_HOST is decided here or never. */
int shmcoll_mpi_start(const shmcoll_mpi_call *call, MPI_Comm handle, MPI_Request *request);

/* Only while one of our requests is open. Never waits. Returns whether any request is still
 * pending. */
static inline bool shmcoll_mpi_progress(void)
{
    shmcoll_mpi_progress_thread_defer();
    return shmcoll_progress();
}

#define shmcoll_mpi_ibarrier(...) SHMCOLL_MPI_AS(start, BARRIER, NOTHING, __VA_ARGS__)
#define shmcoll_mpi_ibcast(...) SHMCOLL_MPI_AS(start, BCAST, BUFFER, __VA_ARGS__)
#define shmcoll_mpi_ireduce(...) SHMCOLL_MPI_AS(start, REDUCE, OP_ROOT, __VA_ARGS__)
#define shmcoll_mpi_iallreduce(...) SHMCOLL_MPI_AS(start, ALLREDUCE, OP, __VA_ARGS__)
#define shmcoll_mpi_iallgather(...) SHMCOLL_MPI_AS(start, ALLGATHER, EVEN, __VA_ARGS__)
#define shmcoll_mpi_iallgatherv(...) SHMCOLL_MPI_AS(start, ALLGATHERV, V_OUT, __VA_ARGS__)
#define shmcoll_mpi_igather(...) SHMCOLL_MPI_AS(start, GATHER, EVEN_ROOT, __VA_ARGS__)
#define shmcoll_mpi_igatherv(...) SHMCOLL_MPI_AS(start, GATHERV, V_OUT_ROOT, __VA_ARGS__)
#define shmcoll_mpi_iscatter(...) SHMCOLL_MPI_AS(start, SCATTER, EVEN_ROOT, __VA_ARGS__)
#define shmcoll_mpi_iscatterv(...) SHMCOLL_MPI_AS(start, SCATTERV, V_IN_ROOT, __VA_ARGS__)
#define shmcoll_mpi_ialltoall(...) SHMCOLL_MPI_AS(start, ALLTOALL, EVEN, __VA_ARGS__)
#define shmcoll_mpi_ialltoallv(...) SHMCOLL_MPI_AS(start, ALLTOALLV, V, __VA_ARGS__)
#define shmcoll_mpi_ialltoallw(...) SHMCOLL_MPI_AS(start, ALLTOALLW, W, __VA_ARGS__)
#define shmcoll_mpi_ireduce_scatter(...) \
    SHMCOLL_MPI_AS(start, REDUCE_SCATTER, OP_COUNTS, __VA_ARGS__)
#define shmcoll_mpi_ireduce_scatter_block(...) \
    SHMCOLL_MPI_AS(start, REDUCE_SCATTER_BLOCK, OP, __VA_ARGS__)
#define shmcoll_mpi_iscan(...) SHMCOLL_MPI_AS(start, SCAN, OP, __VA_ARGS__)
#define shmcoll_mpi_iexscan(...) SHMCOLL_MPI_AS(start, EXSCAN, OP, __VA_ARGS__)

/* ---- Persistent ---- */

typedef struct shmcoll_mpi_persistent shmcoll_mpi_persistent;

/* Collective, and may wait. The communicator's handle must stay valid until `made` is freed. */
int shmcoll_mpi_prepare(const shmcoll_mpi_call *call, MPI_Comm handle,
                        shmcoll_mpi_persistent **made);

/* `inner` is new for each start, from shmcoll_front_request_create(). */
int shmcoll_mpi_persistent_start(shmcoll_mpi_persistent *made, MPI_Request *inner);

/* Local. Its last start must have completed. */
void shmcoll_mpi_persistent_free(shmcoll_mpi_persistent *made);

#define shmcoll_mpi_barrier_init(...) SHMCOLL_MPI_AS(prepare, BARRIER, NOTHING, __VA_ARGS__)
#define shmcoll_mpi_bcast_init(...) SHMCOLL_MPI_AS(prepare, BCAST, BUFFER, __VA_ARGS__)
#define shmcoll_mpi_reduce_init(...) SHMCOLL_MPI_AS(prepare, REDUCE, OP_ROOT, __VA_ARGS__)
#define shmcoll_mpi_allreduce_init(...) SHMCOLL_MPI_AS(prepare, ALLREDUCE, OP, __VA_ARGS__)

#endif
