/* Times collectives on MPI_COMM_WORLD, which must lie on one node. `shmcoll bench` and
 * maint/compare both measure with this. It uses nothing of the library, and the synchronisation
 * around a timed call uses no MPI collective. Every function is collective. */
#ifndef SHMCOLL_TOOLS_CLI_TIMING_H
#define SHMCOLL_TOOLS_CLI_TIMING_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

#include "tools/cli/timed.h"

#define TIMING_FUNCTIONS(ROW) \
    ROW(Barrier)              \
    ROW(Bcast)                \
    ROW(Reduce)               \
    ROW(Allreduce)            \
    ROW(Allgather)            \
    ROW(Alltoall)             \
    ROW(Gather)               \
    ROW(Scatter)              \
    ROW(Reduce_scatter_block) \
    ROW(Ibcast)               \
    ROW(Iallreduce)           \
    ROW(Wait)

/* Whose collectives are timed. */
typedef struct {
#define TIMING_FIELD(name) __typeof__(MPI_##name) *(name);
    TIMING_FUNCTIONS(TIMING_FIELD)
#undef TIMING_FIELD
} timing_library;

/* The functions that any program gets: a preloaded library's, or else the MPI's. */
extern const timing_library timing_linked;

typedef struct {
    /* true:  every rank enters one call at the same instant with freshly written buffers; the
     *        figure is the median time until the last rank returns. Needs one core per rank.
     * false: back-to-back calls; the figure is the mean time per call. */
    bool single;
    int root;      /* -1 for one that rotates */
    size_t offset; /* bytes by which the buffers are moved off their page boundary */
} timing_method;

typedef struct {
    double call_ns;
    /* The time for one cache line to pass between ranks 0 and 1, taken just before; 0 with other
     * than two ranks. It is the floor for any collective, and it changes when a hypervisor moves
     * the cores. */
    double hop_ns;
} timing_result;

void timing_begin(timing_method method);

/* `bytes` per rank, as MPI_DOUBLE with MPI_SUM. Aborts the job on a wrong result. */
timing_result timing_measure(const timing_library *library, timed_op op, size_t bytes);

void timing_end(void);

#endif
