/* Times the kernel's single copy against the preloaded library, to see whether the library should
 * use it. Run it with one core for each rank.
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
} rank_state;

static rank_state *states;
static int rank, size;

static void show(const void *buffer)
{
    states[rank].buffer = buffer;
    states[rank].shown++;
}

static void fetch(void *to, int peer, size_t offset, size_t bytes)
{
    while (states[peer].shown != states[rank].shown)
        continue;
    const struct iovec local = {to, bytes}, remote = {(char *) states[peer].buffer + offset, bytes};
    if (peer == rank) {
        memcpy(to, remote.iov_base, bytes);
    } else if (process_vm_readv(states[peer].process, &local, 1, &remote, 1, 0) !=
               (ssize_t) bytes) {
        perror("single_copy: process_vm_readv");
        MPI_Abort(MPI_COMM_WORLD, 1);
    }
}

static void finish(void)
{
    const unsigned call = ++states[rank].finished;
    for (int peer = 0; peer < size; peer++)
        while ((int) (states[peer].finished - call) < 0)
            continue;
}

/* A bcast or an alltoall. */
static void run(const timing_side *side, const timing_call *call)
{
    const size_t bytes = (size_t) call->count * sizeof(double);
    (void) side;
    show(call->in);
    if (call->op == SHMCOLL_BCAST && rank != call->root)
        fetch(call->out, call->root, 0, bytes);
    for (int i = 0; call->op == SHMCOLL_ALLTOALL && i < size; i++) {
        const int peer = (rank + i) % size;
        fetch((char *) call->out + (size_t) peer * bytes, peer, (size_t) rank * bytes, bytes);
    }
    finish();
}

static perf_round measure(timed_op op, size_t bytes)
{
    static const timing_side single_copy = {.run = run};
    const timing_result ring = timing_measure(&timing_linked, op, bytes);
    return (perf_round){ring.call_ns, timing_measure(&single_copy, op, bytes).call_ns, ring.hop_ns};
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    states = perf_share((size_t) size * sizeof *states);
    states[rank] = (rank_state){.process = getpid()};
    MPI_Barrier(MPI_COMM_WORLD);

    timing_begin((timing_method){.single = true, .root = -1});
    for (size_t bytes = 16 << 10; bytes <= 16 << 20; bytes *= 4) {
        perf_print_median(measure, SHMCOLL_BCAST, bytes);
        perf_print_median(measure, SHMCOLL_ALLTOALL, bytes);
    }
    timing_end();
    perf_unshare();
    return MPI_Finalize();
}
