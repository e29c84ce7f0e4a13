/* What the benchmarks that set the library beside something else have in common. Collective. */
#ifndef SHMCOLL_TEST_PERF_ROUNDS_H
#define SHMCOLL_TEST_PERF_ROUNDS_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "tools/cli/timing.h"

/* Two times that were taken one after the other, since the hop may change at any moment. */
typedef struct {
    double library_ns, other_ns, hop_ns;
} perf_round;

static inline int perf_by_ratio(const void *left, const void *right)
{
    const perf_round *a = left, *b = right;
    const double gap = a->library_ns * b->other_ns - b->library_ns * a->other_ns;
    return (gap > 0) - (gap < 0);
}

static inline void perf_print_median(perf_round (*measure)(timed_op, size_t), timed_op op,
                                     size_t bytes)
{
    enum { ROUNDS = 5 };
    perf_round rounds[ROUNDS];
    int rank;

    for (int round = 0; round < ROUNDS; round++)
        rounds[round] = measure(op, bytes);
    qsort(rounds, ROUNDS, sizeof *rounds, perf_by_ratio);
    const perf_round *median = &rounds[ROUNDS / 2];
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0)
        printf("%s %zu %.0f %.0f %.0f\n", timed_name(op), bytes, median->library_ns,
               median->other_ns, median->hop_ns);
}

static MPI_Win perf_window;

/* Memory that all ranks see, aligned to a pair of lines. */
static inline void *perf_share(size_t bytes)
{
    enum { ALIGNMENT = 128 };
    MPI_Aint window_bytes;
    int rank, unit;
    char *base;

    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Win_allocate_shared(rank ? 0 : (MPI_Aint) bytes + ALIGNMENT, 1, MPI_INFO_NULL,
                            MPI_COMM_WORLD, &base, &perf_window);
    MPI_Win_shared_query(perf_window, 0, &window_bytes, &unit, &base);
    return base + -(uintptr_t) base % ALIGNMENT;
}

static inline void perf_unshare(void)
{
    MPI_Win_free(&perf_window);
}

#endif
