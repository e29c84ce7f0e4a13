/* Times the preloaded library beside the least that two cores could do. Run it with two ranks, one
 * on each core.
 *
 * usage: floor single|stream
 *
 * The floor of a message of one line is the hop. A longer one adds the time that a core needs only
 * to read it, in a bare copy or sum, from the other core's cache or from memory, whichever is
 * faster. Getting it there is not counted. Prints "op bytes library_ns floor_ns hop_ns" per line,
 * from the round whose ratio is the median. */
#include <stdio.h>
#include <stdlib.h>

#include "kernel/copy.h"
#include "kernel/reduce.h"
#include "rounds.h"
#include "tools/cli/timing.h"
#include "util/common.h"

enum { MOST_BYTES = 16 << 20, READS = 9 };

static int rank;
static char *shared, *own, *result;

static uint64_t time_one_read(timed_op op, size_t bytes, bool from_memory)
{
    /* An allreduce sums half of the message and copies the other half. */
    const size_t summed = op == SHMCOLL_BCAST ? 0 : op == SHMCOLL_REDUCE ? bytes : bytes / 2;
    shmcoll_reduce_loop *sum =
        shmcoll_kernels_select(SHMCOLL_ISA_AUTO)->loop[SHMCOLL_DOUBLE][SHMCOLL_SUM];

    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1 && from_memory)
        shmcoll_copy_streaming(shared, own, bytes);
    else if (rank == 1)
        memcpy(shared, own, bytes);
    MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 1)
        return 0;

    const uint64_t before = shmcoll_now_ns(), start = shmcoll_now_ns();
    sum(result, own, shared, summed / sizeof(double));
    memcpy(result + summed, shared + summed, bytes - summed);
    return shmcoll_now_ns() - start - (start - before);
}

static double time_read(timed_op op, size_t bytes)
{
    int64_t least = INT64_MAX;
    for (int read = 0; read < 2 * READS; read++) {
        const int64_t ns = (int64_t) time_one_read(op, bytes, read >= READS);
        least = ns < least ? ns : least;
    }
    return (double) least;
}

static perf_round measure(timed_op op, size_t bytes)
{
    const timing_result library = timing_measure(&timing_linked, op, bytes);
    const double read_ns = bytes > SHMCOLL_LINE_BYTES ? time_read(op, bytes) : 0;
    return (perf_round){library.call_ns, library.hop_ns + read_ns, library.hop_ns};
}

int main(int argc, char **argv)
{
    static const size_t sizes[] = {8, 256, 4096, 65536, 1 << 20, MOST_BYTES};
    int size;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    own = aligned_alloc(SHMCOLL_LINE_BYTES, 2 * (size_t) MOST_BYTES);
    if (size != 2 || argc != 2 || !own) {
        fputs(own ? "usage: mpiexec -n 2 floor single|stream\n" : "floor: no memory\n", stderr);
        MPI_Abort(MPI_COMM_WORLD, 2);
        return 2;
    }
    result = (char *) memset(own, 0, 2 * (size_t) MOST_BYTES) + MOST_BYTES;
    shared = perf_share(MOST_BYTES);

    timing_begin((timing_method){
        .mode = strcmp(argv[1], "single") == 0 ? TIMED_SINGLE : TIMED_STREAM, .root = -1});
    perf_print_median(measure, SHMCOLL_BARRIER, 0);
    for (timed_op op = SHMCOLL_BCAST; op <= SHMCOLL_ALLREDUCE; op++)
        for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++)
            perf_print_median(measure, op, sizes[i]);
    timing_end();
    perf_unshare();
    free(own);
    return MPI_Finalize();
}
