/* Times the kernel's single copy against the preloaded library, to see whether the library should
 * use it. Run it with SHMCOLL_WARM_UP=0 and one core for each rank.
 *
 * The single copy gets every advantage: a rank shows its buffer in shared memory, its peers read
 * it with one process_vm_readv each, and nothing is checked. Prints "op bytes ring_ns
 * single_copy_ns hop_ns" per line, from the round whose ratio is the median. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "rounds.h"

/* Written by its owner and read by all. The atomics are sequentially consistent. */
typedef struct {
    _Alignas(128) atomic_uint shown; /* calls whose buffer may be read */
    pid_t process;
    const char *buffer;
    _Alignas(128) atomic_uint finished; /* calls in which the owner has read all that it needs */
} seat;

static seat *seats;
static int rank, size;

static void show(const void *buffer)
{
    seats[rank].buffer = buffer;
    seats[rank].shown++;
}

static void fetch(void *to, int peer, size_t offset, size_t bytes)
{
    while (seats[peer].shown != seats[rank].shown)
        continue;
    const struct iovec local = {to, bytes}, remote = {(char *) seats[peer].buffer + offset, bytes};
    if (peer == rank) {
        memcpy(to, remote.iov_base, bytes);
    } else if (process_vm_readv(seats[peer].process, &local, 1, &remote, 1, 0) != (ssize_t) bytes) {
        perror("single_copy: process_vm_readv");
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static int finish(void)
{
    const unsigned call = ++seats[rank].finished;
    for (int peer = 0; peer < size; peer++)
        while ((int) (seats[peer].finished - call) < 0)
            continue;
    return MPI_SUCCESS;
}

static int bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    (void) type, (void) comm;
    show(buffer);
    if (rank != root)
        fetch(buffer, root, 0, (size_t) count * sizeof(double));
    return finish();
}

static int alltoall(const void *in, int count, MPI_Datatype type, void *out, int out_count,
                    MPI_Datatype out_type, MPI_Comm comm)
{
    (void) type, (void) out_count, (void) out_type, (void) comm;
    const size_t bytes = (size_t) count * sizeof(double);
    show(in);
    for (int turn = 0; turn < size; turn++) {
        const int peer = (rank + turn) % size;
        fetch((char *) out + (size_t) peer * bytes, peer, (size_t) rank * bytes, bytes);
    }
    return finish();
}

static perf_round measure(timed_op op, size_t bytes)
{
    static const timing_library single_copy = {.Bcast = bcast, .Alltoall = alltoall};
    const timing_result ring = timing_measure(&timing_linked, op, bytes);
    return (perf_round){ring.call_ns, timing_measure(&single_copy, op, bytes).call_ns, ring.hop_ns};
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    seats = perf_share((size_t) size * sizeof *seats);
    seats[rank] = (seat){.process = getpid()};
    MPI_Barrier(MPI_COMM_WORLD);

    timing_begin((timing_method){.single = true, .root = -1});
    for (size_t bytes = 16 << 10; bytes <= 16 << 20; bytes *= 4) {
        perf_print_median(measure, TIMED_BCAST, bytes);
        perf_print_median(measure, TIMED_ALLTOALL, bytes);
    }
    timing_end();
    perf_unshare();
    return MPI_Finalize();
}
