/* A thread that advances requests which the program has left alone.
 *
 * The host's progress hook is not enough. MPICH does not run it in the waits of one-sided
 * synchronisation, nor any host while it waits for its launcher or for a file lock; and a host's
 * own short message is on its way once it is started, even if the program then waits outside MPI.
 *
 * The thread moves data and never calls the host, so it needs no thread level. Completions are left
 * to the hook. It starts with the first request that does not end at once. */
#ifndef SHMCOLL_MPI_PROGRESS_THREAD_H
#define SHMCOLL_MPI_PROGRESS_THREAD_H

#include "util/atomic.h"

enum {
    SHMCOLL_MPI_THREAD_ABSENT,
    SHMCOLL_MPI_THREAD_ACTIVE, /* the program has started or polled a request since it last woke */
    SHMCOLL_MPI_THREAD_WATCHING, /* it has not, and the thread will soon wake by itself */
    SHMCOLL_MPI_THREAD_ASLEEP    /* for so long that the next request must wake it */
};

/* Orders nothing: a change that is missed only delays the thread by one sleep. */
extern shmcoll_word shmcoll_mpi_progress_thread_state;

void shmcoll_mpi_progress_thread_wake(void);

/* Has the thread wake soon. It then advances requests, unless this has been called again. */
static inline void shmcoll_mpi_progress_thread_defer(void)
{
    if (shmcoll_load_relaxed(&shmcoll_mpi_progress_thread_state) != SHMCOLL_MPI_THREAD_ACTIVE)
        shmcoll_mpi_progress_thread_wake();
}

/* Gives the thread the calling one's floating-point mode: its rounding and its flushing to zero. */
void shmcoll_mpi_progress_thread_share_rounding(void);

/* Waits for it to end. No other thread may be using MPI. */
void shmcoll_mpi_progress_thread_stop(void);

#endif
