/* What a front end's entry points call: one function each for the blocking, the nonblocking and the
 * persistent collectives. Each returns MPI_SUCCESS, an error code that the communicator's handler
 * has seen, or SHMCOLL_MPI_USE_HOST. */
#ifndef SHMCOLL_MPI_COLLECTIVES_H
#define SHMCOLL_MPI_COLLECTIVES_H

#include "mpi/arguments.h"
#include "mpi/comm.h"

/* ---- Blocking: collectives.c ---- */

/* The general path, for any call. */
int shmcoll_mpi_run(const shmcoll_mpi_args *args, MPI_Comm handle);

/* The fast paths, which hand over to the general one what they cannot take. The first is for
 * operations that move equally long blocks. */
int shmcoll_mpi_run_even(const shmcoll_mpi_args *args, MPI_Comm handle);
int shmcoll_mpi_barrier(MPI_Comm handle);
int shmcoll_mpi_bcast(void *buffer, MPI_Count count, MPI_Datatype datatype, int root,
                      MPI_Comm handle);
int shmcoll_mpi_reduce(const void *in, void *out, MPI_Count count, MPI_Datatype datatype, MPI_Op op,
                       int root, MPI_Comm handle);
int shmcoll_mpi_allreduce(const void *in, void *out, MPI_Count count, MPI_Datatype datatype,
                          MPI_Op op, MPI_Comm handle);

/* The operation is a constant in each entry point. So only one call remains of this, and for the
 * first four the arguments stay in registers. */
SHMCOLL_INLINE int shmcoll_mpi_blocking(const shmcoll_mpi_args *args, MPI_Comm handle)
{
    const shmcoll_operation_info *info = &shmcoll_operations[args->operation];
    const shmcoll_mpi_side *out = &args->out;
    switch (args->operation) {
    case SHMCOLL_BARRIER:
        return shmcoll_mpi_barrier(handle);
    case SHMCOLL_BCAST:
        return shmcoll_mpi_bcast((void *) out->buffer, out->count, out->type, args->root, handle);
    case SHMCOLL_REDUCE:
        return shmcoll_mpi_reduce(args->in.buffer, (void *) out->buffer, out->count, out->type,
                                  args->op, args->root, handle);
    case SHMCOLL_ALLREDUCE:
        return shmcoll_mpi_allreduce(args->in.buffer, (void *) out->buffer, out->count, out->type,
                                     args->op, handle);
    default:
        return !args->in.arrays && !args->out.arrays && !info->combines
                   ? shmcoll_mpi_run_even(args, handle)
                   : shmcoll_mpi_run(args, handle);
    }
}

/* ---- The thread that advances requests: progress_thread.c ---- */

enum {
    SHMCOLL_MPI_THREAD_ABSENT,
    SHMCOLL_MPI_THREAD_ACTIVE, /* the program has started or polled a request since it last woke */
    SHMCOLL_MPI_THREAD_WATCHING, /* it has not, and the thread will soon wake by itself */
    SHMCOLL_MPI_THREAD_ASLEEP    /* for so long that the next request must wake it */
};

/* Orders nothing: a change that is missed only delays the thread by one sleep. */
extern shmcoll_word shmcoll_mpi_progress_thread_state;

void shmcoll_mpi_progress_thread_wake(void);

/* Marks the program as active. The thread advances requests once a sleep passes without this. */
static inline void shmcoll_mpi_progress_thread_defer(void)
{
    if (shmcoll_load_relaxed(&shmcoll_mpi_progress_thread_state) != SHMCOLL_MPI_THREAD_ACTIVE)
        shmcoll_mpi_progress_thread_wake();
}

/* Waits for it to end. No other thread may be using MPI. */
void shmcoll_mpi_progress_thread_stop(void);

/* ---- Nonblocking and persistent: requests.c ---- */

/* Waits for nobody, and keeps no pointer into `args`. A call that it takes never goes to the host
 * later. */
int shmcoll_mpi_start(const shmcoll_mpi_args *args, MPI_Comm handle, MPI_Request *request);

/* Call it only while one of our requests is open. Never waits. */
static inline void shmcoll_mpi_progress(void)
{
    shmcoll_mpi_progress_thread_defer();
    shmcoll_progress();
}

typedef struct shmcoll_mpi_request shmcoll_mpi_request;

/* Makes a persistent request. Collective, and may wait. The communicator's handle must stay valid
 * until `made` is freed. */
int shmcoll_mpi_prepare(const shmcoll_mpi_args *args, MPI_Comm handle, shmcoll_mpi_request **made);

/* `inner` is new for each start, from shmcoll_front_request_create(). */
int shmcoll_mpi_persistent_start(shmcoll_mpi_request *request, MPI_Request *inner);

/* Local. The request must not be pending. */
void shmcoll_mpi_request_free(shmcoll_mpi_request *request);

#endif
