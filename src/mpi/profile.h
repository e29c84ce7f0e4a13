/* Times the collectives for the report, whether they run in shared memory or in the host. */
#ifndef SHMCOLL_MPI_PROFILE_H
#define SHMCOLL_MPI_PROFILE_H

#include "mpi/comm.h"

/* Whether calls are timed. Written only while MPI starts and ends. */
extern bool shmcoll_mpi_timing;

/* The processor's counter, where a program can read it; the clock takes three times as long. */
static inline uint64_t shmcoll_mpi_ticks(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t ticks;
    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return shmcoll_now_ns();
#endif
}

/* ---- The run: profile.c ---- */

/* Local, once the job has agreed on its settings. Starts timing if they ask for a report. */
void shmcoll_mpi_profile_start(void);

/* Ends the timing, and gives this process's sums in seconds, and the run's length. */
double shmcoll_mpi_profile_stop(double (*totals)[SHMCOLL_MPI_MEASURE_COUNT]);

/* ---- One call: profile.c ---- */

typedef struct {
    struct shmcoll_mpi_profile *profile;
    shmcoll_mpi_comm *comm;
    shmcoll_mpi_function function;
    unsigned size_class;
    uint64_t calls_in_shm, start;
} shmcoll_mpi_timer;

/* Whether this thread is inside a timed call. What that calls in turn is part of its time. */
bool shmcoll_mpi_timer_is_running(void);

/* False if the call is not timed; else it must be stopped. Without `comm`, `args` is not read. */
bool shmcoll_mpi_timer_start(shmcoll_mpi_timer *timer, shmcoll_mpi_function function,
                             const shmcoll_mpi_args *args, shmcoll_mpi_comm *comm);
void shmcoll_mpi_timer_stop(const shmcoll_mpi_timer *timer);

/* ---- All ranks: profile_merge.c ---- */

/* MPI_Reduce of doubles to rank 0. */
typedef int shmcoll_mpi_reducer(const double *in, double *out, int count, MPI_Op op);

/* Stops the timing, if it runs, and hands the times to the report. Collective over the job's
 * `ranks`, unless `reduce` is NULL. */
void shmcoll_mpi_profile_merge(shmcoll_mpi_reducer *reduce, int ranks);

#endif
