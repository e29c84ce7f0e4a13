/* Times MPI collectives on one node the same way under every MPI library.
 *
 * usage: colltime MODE OPS SIZES [ROOT [OFFSET [MEMORY]]]
 *   MODE    single, stream or cycle
 *   OPS     comma-separated names, as for shmcoll bench
 *   SIZES   comma-separated bytes per rank, multiples of 8 (MPI_DOUBLE, MPI_SUM)
 *   ROOT    a rank, or -1 (default) for a root that rotates
 *   OFFSET  bytes by which the buffers are moved off their page boundary
 *   MEMORY  malloc (default) or alloc_mem
 *
 * Prints "op bytes nanoseconds hop" per line and aborts on a wrong result. In src/tools/cli,
 * timed.h describes the modes and timing.h the hop. */
#include <stdio.h>
#include <stdlib.h>

#include "tools/cli/timing.h"

static void time_sizes(timed_op op, char *sizes, bool printing)
{
    const bool is_barrier = timed_operation(op) == SHMCOLL_BARRIER;
    for (char *next = sizes; *next; next += *next == ',') {
        const size_t bytes = strtoull(next, &next, 10);
        const timing_result result = timing_measure(&timing_linked, op, bytes);
        if (printing)
            printf("%s %zu %.0f %.0f\n", timed_name(op), is_barrier ? 0 : bytes, result.call_ns,
                   result.hop_ns);
        fflush(stdout);
        if (is_barrier)
            return;
    }
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (argc < 4 || timed_mode_find(argv[1]) == TIMED_MODES ||
        strspn(argv[3], "0123456789,") != strlen(argv[3])) {
        fprintf(stderr, "usage: colltime single|stream|cycle OPS SIZES [ROOT [OFFSET [MEMORY]]]\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    timing_begin((timing_method){.mode = timed_mode_find(argv[1]),
                                 .alloc_mem = argc > 6 && strcmp(argv[6], "alloc_mem") == 0,
                                 .root = argc > 4 ? (int) strtol(argv[4], NULL, 10) : -1,
                                 .offset = argc > 5 ? strtoull(argv[5], NULL, 10) : 0});

    for (char *name = strtok(argv[2], ","); name; name = strtok(NULL, ",")) {
        const timed_op op = timed_find(name);
        if (op == TIMED_COUNT) {
            fprintf(stderr, "colltime: no operation named %s\n", name);
            MPI_Abort(MPI_COMM_WORLD, 2);
        }
        time_sizes(op, argv[3], rank == 0);
    }
    timing_end();
    return MPI_Finalize();
}
