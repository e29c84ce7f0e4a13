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

#include "cli/timing.h"

enum { ROUNDS = 5 };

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

typedef struct {
    timing_result ring, single_copy;
} pair;

static int by_ratio(const void *left, const void *right)
{
    const pair *a = left, *b = right;
    const double gap =
        a->ring.call_ns / a->single_copy.call_ns - b->ring.call_ns / b->single_copy.call_ns;
    return (gap > 0) - (gap < 0);
}

static void compare(timed_op op, size_t bytes)
{
    static const timing_library single_copy = {.Bcast = bcast, .Alltoall = alltoall};
    pair rounds[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        rounds[round].ring = timing_measure(&timing_linked, op, bytes);
        rounds[round].single_copy = timing_measure(&single_copy, op, bytes);
    }
    qsort(rounds, ROUNDS, sizeof *rounds, by_ratio);
    const pair *median = &rounds[ROUNDS / 2];
    if (rank == 0)
        printf("%s %zu %.0f %.0f %.0f\n", timed_name(op), bytes, median->ring.call_ns,
               median->single_copy.call_ns, median->single_copy.hop_ns);
}

int main(int argc, char **argv)
{
    MPI_Win window;
    MPI_Aint window_bytes;
    int unit;
    char *base;

    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Win_allocate_shared(rank ? 0 : (size + 1) * (MPI_Aint) sizeof(seat), 1, MPI_INFO_NULL,
                            MPI_COMM_WORLD, &base, &window);
    MPI_Win_shared_query(window, 0, &window_bytes, &unit, &base);
    seats = (seat *) (base + -(uintptr_t) base % _Alignof(seat));
    seats[rank] = (seat){.process = getpid()};
    MPI_Barrier(MPI_COMM_WORLD);

    timing_begin((timing_method){.single = true, .root = -1});
    for (size_t bytes = 16 << 10; bytes <= 16 << 20; bytes *= 4) {
        compare(TIMED_BCAST, bytes);
        compare(TIMED_ALLTOALL, bytes);
    }
    timing_end();
    MPI_Win_free(&window);
    return MPI_Finalize();
}
