/* Times MPI collectives on one node the same way under every MPI library.
 *
 * usage: colltime MODE OPS SIZES [ROOT [OFFSET]]
 *   MODE    single: every rank enters one call at the same instant with freshly
 *                   written buffers; the figure is the median time until the
 *                   last rank returns. Needs one core per rank.
 *           stream: back-to-back calls; the figure is the mean time per call.
 *                   Also valid with more ranks than cores.
 *   OPS     comma-separated names from op_names below
 *   SIZES   comma-separated bytes per rank, multiples of 8 (MPI_DOUBLE, MPI_SUM)
 *   ROOT    a rank, or -1 (default) for a root that rotates
 *   OFFSET  bytes by which the buffers are moved off their page boundary
 *
 * Prints "op bytes nanoseconds hop" per line and aborts on a wrong result. hop is
 * the time for one cache line to pass between ranks 0 and 1, taken just before the
 * figure (0 with other than two ranks): it is the floor for any collective, and it
 * changes when a hypervisor moves the cores. The synchronisation around the timed
 * call uses no MPI collective. */
#include <mpi.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MAX_SAMPLES = 2000, WARMUP = 20, START_DELAY_NS = 2000, BUDGET_NS = 40000000 };

typedef enum {
    BARRIER,
    BCAST,
    REDUCE,
    ALLREDUCE,
    ALLGATHER,
    ALLTOALL,
    GATHER,
    SCATTER,
    REDUCE_SCATTER,
    IBCAST,
    IALLREDUCE,
    OP_COUNT
} op_t;

static const char *const op_names[OP_COUNT] = {
    "barrier", "bcast",   "reduce",         "allreduce", "allgather", "alltoall",
    "gather",  "scatter", "reduce_scatter", "ibcast",    "iallreduce"};

typedef struct {
    _Alignas(128) atomic_int arrived;
    _Alignas(128) atomic_int generation;
    int64_t released_at;
    _Alignas(128) _Atomic int64_t last_return;
    _Alignas(128) atomic_int ball;
} board_t;

static board_t *board;
static int rank, size, fixed_root = -1;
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
    return fixed_root >= 0 ? fixed_root % size : round % size;
}

static double value(int owner, size_t i, int round)
{
    return (double) (owner * 1024 + i % 251 + round % 509);
}

static int is_bcast(op_t op)
{
    return op == BCAST || op == IBCAST;
}

static size_t in_count(op_t op, size_t n)
{
    return op == ALLTOALL || op == SCATTER || op == REDUCE_SCATTER ? n * size : n;
}

static size_t out_count(op_t op, size_t n, int root)
{
    if (op == BARRIER || ((op == REDUCE || op == GATHER) && rank != root))
        return 0;
    return op == ALLGATHER || op == ALLTOALL || op == GATHER ? n * size : n;
}

static double expected(op_t op, size_t n, size_t i, int round)
{
    double sum = 0;
    switch (op) {
    case BCAST:
    case IBCAST:
        return value(root_of(round), i, round);
    case ALLGATHER:
    case GATHER:
        return value((int) (i / n), i % n, round);
    case ALLTOALL:
        return value((int) (i / n), rank * n + i % n, round);
    case SCATTER:
        return value(root_of(round), rank * n + i, round);
    default:
        for (int r = 0; r < size; r++)
            sum += value(r, op == REDUCE_SCATTER ? rank * n + i : i, round);
        return sum;
    }
}

static void produce(op_t op, size_t n, int round)
{
    if (op == BARRIER || ((is_bcast(op) || op == SCATTER) && rank != root_of(round)))
        return;
    double *buffer = is_bcast(op) ? out : in;
    for (size_t i = 0, count = in_count(op, n); i < count; i++)
        buffer[i] = value(rank, i, round);
}

static void verify(op_t op, size_t n, int round)
{
    size_t count = out_count(op, n, root_of(round));
    for (size_t i = 0; i<count; i += count - i> 8 ? 7 : 1)
        if (out[i] != expected(op, n, i, round)) {
            fprintf(stderr, "%s: wrong element %zu of %zu on rank %d\n", op_names[op], i, count,
                    rank);
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
}

static void call(op_t op, int n, int root)
{
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Datatype type = MPI_DOUBLE;
    MPI_Request request;
    switch (op) {
    case BARRIER:
        MPI_Barrier(world);
        break;
    case BCAST:
        MPI_Bcast(out, n, type, root, world);
        break;
    case REDUCE:
        MPI_Reduce(in, out, n, type, MPI_SUM, root, world);
        break;
    case ALLREDUCE:
        MPI_Allreduce(in, out, n, type, MPI_SUM, world);
        break;
    case ALLGATHER:
        MPI_Allgather(in, n, type, out, n, type, world);
        break;
    case ALLTOALL:
        MPI_Alltoall(in, n, type, out, n, type, world);
        break;
    case GATHER:
        MPI_Gather(in, n, type, out, n, type, root, world);
        break;
    case SCATTER:
        MPI_Scatter(in, n, type, out, n, type, root, world);
        break;
    case REDUCE_SCATTER:
        MPI_Reduce_scatter_block(in, out, n, type, MPI_SUM, world);
        break;
    default:
        if (op == IBCAST)
            MPI_Ibcast(out, n, type, root, world, &request);
        else
            MPI_Iallreduce(in, out, n, type, MPI_SUM, world, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
}

static int by_value(const void *a, const void *b)
{
    return (*(const int64_t *) a > *(const int64_t *) b) -
           (*(const int64_t *) a < *(const int64_t *) b);
}

static double time_single(op_t op, int n)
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

static double time_stream(op_t op, int n)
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
        fprintf(stderr, "colltime: no memory for %zu bytes\n", bytes);
        exit(2);
    }
    return memset(memory, 0, bytes + offset);
}

static void time_sizes(op_t op, const char *sizes, int single, size_t offset)
{
    for (char *next = (char *) sizes; *next; next += *next == ',') {
        size_t bytes = strtoull(next, &next, 10);
        double *in_base = buffer_of(bytes * size, offset),
               *out_base = buffer_of(bytes * size, offset);
        in = in_base + offset / 8;
        out = out_base + offset / 8;
        double hop = time_hop();
        double ns = (single ? time_single : time_stream)(op, (int) (bytes / 8));
        if (rank == 0)
            printf("%s %zu %.0f %.0f\n", op_names[op], op == BARRIER ? 0 : bytes, ns, hop);
        fflush(stdout);
        free(in_base);
        free(out_base);
        if (op == BARRIER)
            return;
    }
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
    if (argc < 4 || strspn(argv[3], "0123456789,") != strlen(argv[3])) {
        fprintf(stderr, "usage: colltime single|stream OPS SIZES [ROOT [OFFSET]]\n");
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    fixed_root = argc > 4 ? (int) strtol(argv[4], NULL, 10) : -1;
    size_t offset = argc > 5 ? strtoull(argv[5], NULL, 10) : 0;

    MPI_Win_allocate_shared(rank ? 0 : 4096, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    MPI_Win_shared_query(window, 0, &window_bytes, &unit, &base);
    board = (board_t *) (base + (-(uintptr_t) base & 127));
    if (rank == 0)
        memset(board, 0, sizeof *board);
    MPI_Barrier(MPI_COMM_WORLD);

    for (char *name = strtok(argv[2], ","); name; name = strtok(NULL, ",")) {
        op_t op = 0;
        while (op < OP_COUNT && strcmp(name, op_names[op]) != 0)
            op++;
        if (op == OP_COUNT) {
            fprintf(stderr, "colltime: no operation named %s\n", name);
            MPI_Abort(MPI_COMM_WORLD, 2);
        }
        time_sizes(op, argv[3], strcmp(argv[1], "single") == 0, offset);
    }
    MPI_Win_free(&window);
    return MPI_Finalize();
}
