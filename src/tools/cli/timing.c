#include "tools/cli/timing.h"

#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MAX_SAMPLES = 2000, WARMUP = 20, START_DELAY_NS = 2000, BUDGET_NS = 40000000 };

/* In a window that all ranks share. */
typedef struct {
    _Alignas(128) atomic_int arrived;
    _Alignas(128) atomic_int generation;
    int64_t released_at;
    _Alignas(128) _Atomic int64_t last_return;
    _Alignas(128) atomic_int ball;
} board_t;

#define LINKED(name) .name = MPI_##name,
const timing_library timing_linked = {TIMING_FUNCTIONS(LINKED)};

static MPI_Win window;
static board_t *board;
static int rank, size;
static timing_method chosen;

/* Of the measurement under way. */
static const timing_library *timed;
static double *in, *out;

static int64_t now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1000000000LL + t.tv_nsec;
}

/* Meets the other ranks and returns an instant that all of them agree on. */
static int64_t meet(void)
{
    int generation = atomic_load(&board->generation), flag;
    if (atomic_fetch_add(&board->arrived, 1) == size - 1) {
        atomic_store(&board->arrived, 0);
        board->released_at = now();
        atomic_fetch_add(&board->generation, 1);
    }
    for (int spins = 1; atomic_load(&board->generation) == generation; spins++)
        if (spins % 4096 == 0) {
            MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
            sched_yield();
        }
    return board->released_at;
}

static double time_hop(void)
{
    enum { HOPS = 4000 };
    static int played;
    if (size != 2)
        return 0;
    int64_t start = meet();
    for (int turn = played + rank; turn < played + HOPS; turn += 2) {
        for (int spins = 1; atomic_load_explicit(&board->ball, memory_order_acquire) != turn;
             spins++)
            if (spins % 4096 == 0)
                sched_yield();
        atomic_store_explicit(&board->ball, turn + 1, memory_order_release);
    }
    played += HOPS;
    return (double) (meet() - start) / HOPS;
}

static int root_of(int round)
{
    return chosen.root >= 0 ? chosen.root % size : round % size;
}

static double value(int owner, size_t i, int round)
{
    return (double) (owner * 1024 + i % 251 + round % 509);
}

static int is_bcast(timed_op op)
{
    return op == TIMED_BCAST || op == TIMED_IBCAST;
}

static size_t in_count(timed_op op, size_t n)
{
    return op == TIMED_ALLTOALL || op == TIMED_SCATTER || op == TIMED_REDUCE_SCATTER ? n * size : n;
}

static size_t out_count(timed_op op, size_t n, int root)
{
    if (op == TIMED_BARRIER || ((op == TIMED_REDUCE || op == TIMED_GATHER) && rank != root))
        return 0;
    return op == TIMED_ALLGATHER || op == TIMED_ALLTOALL || op == TIMED_GATHER ? n * size : n;
}

static double expected(timed_op op, size_t n, size_t i, int round)
{
    double sum = 0;
    switch (op) {
    case TIMED_BCAST:
    case TIMED_IBCAST:
        return value(root_of(round), i, round);
    case TIMED_ALLGATHER:
    case TIMED_GATHER:
        return value((int) (i / n), i % n, round);
    case TIMED_ALLTOALL:
        return value((int) (i / n), rank * n + i % n, round);
    case TIMED_SCATTER:
        return value(root_of(round), rank * n + i, round);
    default:
        for (int r = 0; r < size; r++)
            sum += value(r, op == TIMED_REDUCE_SCATTER ? rank * n + i : i, round);
        return sum;
    }
}

static void produce(timed_op op, size_t n, int round)
{
    if (op == TIMED_BARRIER || ((is_bcast(op) || op == TIMED_SCATTER) && rank != root_of(round)))
        return;
    double *buffer = is_bcast(op) ? out : in;
    for (size_t i = 0, count = in_count(op, n); i < count; i++)
        buffer[i] = value(rank, i, round);
}

static void verify(timed_op op, size_t n, int round)
{
    size_t count = out_count(op, n, root_of(round));
    for (size_t i = 0; i < count; i += (count - i > 8) ? 7 : 1)
        if (out[i] != expected(op, n, i, round)) {
            fprintf(stderr, "%s: wrong element %zu of %zu on rank %d\n", timed_name(op), i, count,
                    rank);
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
}

static void call(timed_op op, int n, int root)
{
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Datatype type = MPI_DOUBLE;
    MPI_Request request;
    switch (op) {
    case TIMED_BARRIER:
        timed->Barrier(world);
        break;
    case TIMED_BCAST:
        timed->Bcast(out, n, type, root, world);
        break;
    case TIMED_REDUCE:
        timed->Reduce(in, out, n, type, MPI_SUM, root, world);
        break;
    case TIMED_ALLREDUCE:
        timed->Allreduce(in, out, n, type, MPI_SUM, world);
        break;
    case TIMED_ALLGATHER:
        timed->Allgather(in, n, type, out, n, type, world);
        break;
    case TIMED_ALLTOALL:
        timed->Alltoall(in, n, type, out, n, type, world);
        break;
    case TIMED_GATHER:
        timed->Gather(in, n, type, out, n, type, root, world);
        break;
    case TIMED_SCATTER:
        timed->Scatter(in, n, type, out, n, type, root, world);
        break;
    case TIMED_REDUCE_SCATTER:
        timed->Reduce_scatter_block(in, out, n, type, MPI_SUM, world);
        break;
    default:
        if (op == TIMED_IBCAST)
            timed->Ibcast(out, n, type, root, world, &request);
        else
            timed->Iallreduce(in, out, n, type, MPI_SUM, world, &request);
        timed->Wait(&request, MPI_STATUS_IGNORE);
    }
}

static int by_value(const void *a, const void *b)
{
    return (*(const int64_t *) a > *(const int64_t *) b) -
           (*(const int64_t *) a < *(const int64_t *) b);
}

static double time_single(timed_op op, int n)
{
    static int64_t samples[MAX_SAMPLES];
    int64_t deadline = 0;
    int taken = 0;
    for (int round = 0; taken < MAX_SAMPLES; round++) {
        produce(op, n, round);
        int64_t start = meet() + START_DELAY_NS;
        while (now() < start)
            ;
        call(op, n, root_of(round));
        int64_t end = now();
        meet();
        for (int64_t seen = 0;
             seen < end && !atomic_compare_exchange_weak(&board->last_return, &seen, end);)
            ;
        verify(op, n, round);
        int64_t instant = meet();
        if (round < WARMUP) {
            deadline = instant + BUDGET_NS;
            continue;
        }
        samples[taken++] = atomic_load(&board->last_return) - start;
        if (instant > deadline && taken >= 11)
            break;
    }
    qsort(samples, taken, sizeof *samples, by_value);
    const int middle = taken / 2;
    return (double) samples[middle];
}

static double time_stream(timed_op op, int n)
{
    for (int calls = 8;; calls *= 4) {
        produce(op, n, 0);
        int64_t start = meet();
        for (int i = 0; i < calls; i++)
            call(op, n, root_of(i));
        int64_t elapsed = meet() - start;
        produce(op, n, calls);
        call(op, n, root_of(calls));
        verify(op, n, calls);
        if (calls > 8 && elapsed > BUDGET_NS / 2)
            return (double) elapsed / calls;
    }
}

static double *buffer_of(size_t bytes, size_t offset)
{
    char *memory = aligned_alloc(4096, (bytes + offset + 8191) / 4096 * 4096);
    if (!memory) {
        fprintf(stderr, "no memory for a buffer of %zu bytes\n", bytes);
        exit(2);
    }
    return memset(memory, 0, bytes + offset);
}

timing_result timing_measure(const timing_library *library, timed_op op, size_t bytes)
{
    const size_t n = bytes / sizeof(double);
    double *in_base = buffer_of(in_count(op, n) * sizeof(double), chosen.offset);
    double *out_base = buffer_of(out_count(op, n, rank) * sizeof(double), chosen.offset);
    in = in_base + chosen.offset / sizeof(double);
    out = out_base + chosen.offset / sizeof(double);
    timed = library;

    timing_result result = {.hop_ns = time_hop()};
    result.call_ns = (chosen.single ? time_single : time_stream)(op, (int) n);
    free(in_base);
    free(out_base);
    return result;
}

void timing_begin(timing_method method)
{
    MPI_Aint window_bytes;
    int unit;
    char *base;

    chosen = method;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Win_allocate_shared(rank ? 0 : 4096, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    MPI_Win_shared_query(window, 0, &window_bytes, &unit, &base);
    board = (board_t *) (base + (-(uintptr_t) base & 127));
    if (rank == 0)
        memset(board, 0, sizeof *board);
    MPI_Barrier(MPI_COMM_WORLD);
}

void timing_end(void)
{
    MPI_Win_free(&window);
}
