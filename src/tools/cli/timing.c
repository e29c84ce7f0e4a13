/* The timed loops, the checks of their results, and the start of a job that runs them. */
#include "tools/cli/timing.h"

#include <limits.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "util/common.h"

enum { LEAST_SAMPLES = 11, MOST_SAMPLES = 2000, WARMUP = 20 };
enum { START_DELAY_NS = 2000, BUDGET_NS = 40000000, SPINS_PER_YIELD = 4096 };

/* In a window that all ranks share. Accesses that name no order are sequentially consistent. */
typedef struct {
    _Alignas(128) atomic_int arrived;          /* ranks in the current spin_barrier */
    _Alignas(128) atomic_int generation;       /* barriers completed */
    int64_t released_at;                       /* written before `generation` grows */
    _Alignas(128) _Atomic int64_t last_return; /* from a timed call, on any rank */
    _Alignas(128) atomic_int hops;             /* ranks 0 and 1 add 1 alternately */
} shared_state;

enum { NEIGHBORS = 2 };

static MPI_Comm ring;
static MPI_Win window;
static shared_state *shared;
static int rank, size;
static timing_method chosen;

/* ---- Calling an MPI ---- */

/* One for each value of the table's column `arguments`, without the communicator. */
#define SEND call->in, call->count, MPI_DOUBLE
#define RECEIVE call->out, call->count, MPI_DOUBLE
#define SEND_V call->in, call->counts, call->displacements, MPI_DOUBLE
#define RECEIVE_V call->out, call->counts, call->displacements, MPI_DOUBLE
#define BOTH_W(at) call->in, call->counts, at, call->types, call->out, call->counts, at, call->types
#define ARGUMENTS_BARRIER
#define ARGUMENTS_BCAST RECEIVE, call->root,
#define ARGUMENTS_ALLREDUCE call->in, RECEIVE, MPI_SUM,
#define ARGUMENTS_REDUCE ARGUMENTS_ALLREDUCE call->root,
#define ARGUMENTS_REDUCE_SCATTER call->in, call->out, call->counts, MPI_DOUBLE, MPI_SUM,
#define ARGUMENTS_ALLGATHER SEND, RECEIVE,
#define ARGUMENTS_ALLGATHERV SEND, RECEIVE_V,
#define ARGUMENTS_GATHER SEND, RECEIVE, call->root,
#define ARGUMENTS_GATHERV SEND, RECEIVE_V, call->root,
#define ARGUMENTS_SCATTERV SEND_V, RECEIVE, call->root,
#define ARGUMENTS_ALLTOALLV SEND_V, RECEIVE_V,
#define ARGUMENTS_ALLTOALLW BOTH_W(call->offsets),
#define ARGUMENTS_NEIGHBOR_ALLGATHERV ARGUMENTS_ALLGATHERV
#define ARGUMENTS_NEIGHBOR_ALLTOALLV ARGUMENTS_ALLTOALLV
#define ARGUMENTS_NEIGHBOR_ALLTOALLW BOTH_W(call->addresses),

#define CASES(operation, blocking, nonblocking, ...) \
    case operation:                                  \
        side->blocking(__VA_ARGS__);                 \
        break;                                       \
    case TIMED_NONBLOCKING + (operation):            \
        side->nonblocking(__VA_ARGS__, &request);    \
        side->Wait(&request, MPI_STATUS_IGNORE);     \
        break;

static void run_mpi(const timing_side *side, const timing_call *call)
{
    MPI_Request request;
    switch (call->op) {
#define OPERATION(NAME, name, Name, in, out, lengths, work, arguments, ...) \
    CASES(SHMCOLL_##NAME, Name, I##name,                                    \
          ARGUMENTS_##arguments SHMCOLL_##lengths == SHMCOLL_NEIGHBORS ? ring : MPI_COMM_WORLD)
#include "coll/ops.def"
    default:
        abort();
    }
}

const timing_side timing_linked = {
    .run = run_mpi,
    .Wait = MPI_Wait,
    .Alloc_mem = MPI_Alloc_mem,
    .Free_mem = MPI_Free_mem,
#define OPERATION(NAME, name, Name, ...) .Name = MPI_##Name, .I##name = MPI_I##name,
#include "coll/ops.def" /* NOLINT(readability-duplicate-include) */
};

/* ---- The clock ---- */

static int64_t now(void)
{
    return (int64_t) shmcoll_now_ns();
}

/* Returns the instant at which the last rank arrived. A rank that waits long drives the MPI, since
 * a peer may need that to finish its call. */
static int64_t spin_barrier(void)
{
    int generation = atomic_load(&shared->generation), flag;
    if (atomic_fetch_add(&shared->arrived, 1) == size - 1) {
        atomic_store(&shared->arrived, 0);
        shared->released_at = now();
        atomic_fetch_add(&shared->generation, 1);
    }
    for (int spins = 1; atomic_load(&shared->generation) == generation; spins++)
        if (spins % SPINS_PER_YIELD == 0) {
            MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
            sched_yield();
        }
    return shared->released_at;
}

static double time_hop(void)
{
    enum { HOPS = 4000 };
    static int done;
    if (size != 2)
        return 0;
    int64_t start = spin_barrier();
    /* Each acquire pairs with the other rank's release of the previous value. */
    for (int hop = done + rank; hop < done + HOPS; hop += 2) {
        for (int spins = 1; atomic_load_explicit(&shared->hops, memory_order_acquire) != hop;
             spins++)
            if (spins % SPINS_PER_YIELD == 0)
                sched_yield();
        atomic_store_explicit(&shared->hops, hop + 1, memory_order_release);
    }
    done += HOPS;
    return (double) (spin_barrier() - start) / HOPS;
}

/* ---- The data ---- */

static const shmcoll_operation_info *info_of(timed_op op)
{
    return &shmcoll_operations[timed_operation(op)];
}

static int root_of(bool rooted, int round)
{
    return rooted ? (chosen.root >= 0 ? chosen.root : round) % size : 0;
}

static int blocks_of(timed_op op)
{
    return info_of(op)->lengths == SHMCOLL_NEIGHBORS ? NEIGHBORS : size;
}

static size_t length_of(shmcoll_side buffer, const timing_call *call)
{
    return (size_t) call->count * (buffer.per_rank ? (size_t) blocks_of(call->op) : 1);
}

/* 0 if this rank does not have that buffer. */
static size_t own_length(shmcoll_side buffer, const timing_call *call)
{
    const shmcoll_who role = rank == call->root ? SHMCOLL_ROOT : SHMCOLL_OTHERS;
    return buffer.who & role ? length_of(buffer, call) : 0;
}

/* Small whole numbers, so that a sum is exact in any order. */
static double value(int owner, size_t i, int round)
{
    return (double) (owner * 1024 + i % 251 + round % 509);
}

/* Chooses the round's root and writes the input. Both neighbours get the same, because MPIs differ
 * on which block is whose in a ring of two. */
static void prepare(timing_call *call, int round)
{
    call->root = root_of(info_of(call->op)->rooted, round);
    const size_t length = own_length(info_of(call->op)->in, call);
    const size_t period =
        info_of(call->op)->lengths == SHMCOLL_NEIGHBORS ? (size_t) call->count : length;
    for (size_t i = 0; i < length; i++)
        call->in[i] = value(rank, i < period ? i : i - period, round);
}

static double expected(const timing_call *call, size_t i, int round)
{
    const shmcoll_operation operation = timed_operation(call->op);
    const shmcoll_operation_info *info = info_of(call->op);
    const size_t count = (size_t) call->count;
    if (info->lengths == SHMCOLL_NEIGHBORS)
        return value((rank + (i < count ? size - 1 : 1)) % size, i % count, round);
    const size_t source = (info->in.per_rank ? rank * count : 0) + i % count;
    if (!info->combines)
        return value(info->out.per_rank ? (int) (i / count) : call->root, source, round);

    const int terms = operation == SHMCOLL_SCAN     ? rank + 1
                      : operation == SHMCOLL_EXSCAN ? rank
                                                    : size;
    double sum = 0;
    for (int owner = 0; owner < terms; owner++)
        sum += value(owner, source, round);
    return sum;
}

/* Checks every seventh element and the last few. A bcast's root checks its buffer too. */
static void verify(const timing_call *call, int round)
{
    const size_t length =
        call->in == call->out ? (size_t) call->count : own_length(info_of(call->op)->out, call);
    for (size_t i = 0; i < length; i += (length - i > 8) ? 7 : 1)
        if (call->out[i] != expected(call, i, round)) {
            fprintf(stderr, "%s: wrong element %zu of %zu on rank %d\n", timed_name(call->op), i,
                    length, rank);
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
}

/* ---- Measuring ---- */

static int by_value(const void *a, const void *b)
{
    return (*(const int64_t *) a > *(const int64_t *) b) -
           (*(const int64_t *) a < *(const int64_t *) b);
}

static double time_single(const timing_side *side, timing_call *call)
{
    static int64_t samples[MOST_SAMPLES];
    int64_t deadline = 0;
    int taken = 0;
    for (int round = 0; taken < MOST_SAMPLES; round++) {
        prepare(call, round);
        int64_t start = spin_barrier() + START_DELAY_NS;
        while (now() < start)
            ;
        side->run(side, call);
        int64_t end = now();
        spin_barrier();
        for (int64_t seen = 0;
             seen < end && !atomic_compare_exchange_weak(&shared->last_return, &seen, end);)
            ;
        verify(call, round);
        int64_t instant = spin_barrier();
        if (round < WARMUP) {
            deadline = instant + BUDGET_NS;
            continue;
        }
        samples[taken++] = atomic_load(&shared->last_return) - start;
        if (instant > deadline && taken >= LEAST_SAMPLES)
            break;
    }
    qsort(samples, taken, sizeof *samples, by_value);
    const int middle = taken / 2;
    return (double) samples[middle];
}

/* The least that a program does around a call: one pass over each buffer. */
static void run_cycle(const timing_side *side, const timing_call *call, int round)
{
    static volatile uint64_t result;
    memset(call->in, round % 2 ? 0x3f : 0,
           own_length(info_of(call->op)->in, call) * sizeof(double));
    side->run(side, call);
    uint64_t bits = 0, word;
    for (size_t i = 0, length = own_length(info_of(call->op)->out, call); i < length; i++) {
        memcpy(&word, &call->out[i], sizeof word);
        bits ^= word;
    }
    result += bits;
}

static double time_stream(const timing_side *side, timing_call *call)
{
    const bool rooted = info_of(call->op)->rooted;
    for (int calls = 8;; calls *= 4) {
        prepare(call, 0);
        int64_t start = spin_barrier();
        for (int i = 0; i < calls; i++) {
            call->root = root_of(rooted, i);
            if (chosen.mode == TIMED_CYCLE)
                run_cycle(side, call, i);
            else
                side->run(side, call);
        }
        int64_t elapsed = spin_barrier() - start;
        prepare(call, calls);
        side->run(side, call);
        verify(call, calls);
        if (calls > 8 && elapsed > BUDGET_NS / 2)
            return (double) elapsed / calls;
    }
}

static void *allocated(void *memory, size_t bytes)
{
    if (!memory) {
        fprintf(stderr, "no memory for a buffer of %zu bytes\n", bytes);
        exit(2);
    }
    return memset(memory, 0, bytes);
}

static double *allocate(const timing_side *side, size_t length)
{
    const size_t bytes = (length * sizeof(double) + chosen.offset + 8191) / 4096 * 4096;
    void *memory = chosen.alloc_mem ? NULL : aligned_alloc(4096, bytes);
    if (chosen.alloc_mem)
        side->Alloc_mem((MPI_Aint) bytes, MPI_INFO_NULL, &memory);
    return allocated(memory, bytes);
}

static void release(const timing_side *side, double *memory)
{
    if (chosen.alloc_mem)
        side->Free_mem(memory);
    else
        free(memory);
}

/* One block of memory, which starts at `addresses`. */
static void list_blocks(timing_call *call)
{
    const size_t blocks = (size_t) blocks_of(call->op);
    const size_t bytes = blocks * (sizeof(MPI_Aint) + sizeof(MPI_Datatype) + 3 * sizeof(int));
    const size_t unit = timed_operation(call->op) == SHMCOLL_ALLTOALLW ? sizeof(double) : 1;
    if (info_of(call->op)->lengths != SHMCOLL_EVEN && (blocks - 1) * call->count * unit > INT_MAX) {
        fprintf(stderr, "%s: the blocks are too long for MPI's displacements\n",
                timed_name(call->op));
        MPI_Abort(MPI_COMM_WORLD, 2);
    }
    call->addresses = allocated(malloc(bytes), bytes);
    call->types = (MPI_Datatype *) (call->addresses + blocks);
    call->counts = (int *) (call->types + blocks);
    call->displacements = call->counts + blocks;
    call->offsets = call->displacements + blocks;
    for (size_t i = 0; i < blocks; i++) {
        call->types[i] = MPI_DOUBLE;
        call->counts[i] = call->count;
        call->displacements[i] = (int) (i * call->count);
        call->addresses[i] = (MPI_Aint) (i * call->count * sizeof(double));
        call->offsets[i] = (int) call->addresses[i];
    }
}

timing_result timing_measure(const timing_side *side, timed_op op, size_t bytes)
{
    const size_t offset = chosen.offset / sizeof(double);
    timing_call call = {op, .count = (int) (bytes / sizeof(double))};
    double *in = allocate(side, length_of(info_of(op)->in, &call));
    double *out = allocate(side, length_of(info_of(op)->out, &call));
    call.in = (timed_operation(op) == SHMCOLL_BCAST ? out : in) + offset;
    call.out = out + offset;
    list_blocks(&call);

    timing_result result = {.hop_ns = time_hop()};
    result.call_ns = (chosen.mode == TIMED_SINGLE ? time_single : time_stream)(side, &call);
    free(call.addresses);
    release(side, in);
    release(side, out);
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
    MPI_Cart_create(MPI_COMM_WORLD, 1, &size, (const int[]){true}, false, &ring);
    MPI_Win_allocate_shared(rank ? 0 : 4096, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &window);
    MPI_Win_shared_query(window, 0, &window_bytes, &unit, &base);
    shared = (shared_state *) (base + (-(uintptr_t) base & 127));
    if (rank == 0)
        memset(shared, 0, sizeof *shared);
    MPI_Barrier(MPI_COMM_WORLD);
}

void timing_end(void)
{
    MPI_Win_free(&window);
    MPI_Comm_free(&ring);
}

/* ---- The programs that the command launches ---- */

static const char *program_name;

void timing_job_give_up(const char *why)
{
    if (rank == 0)
        fprintf(stderr, "%s: %s\n", program_name, why);
    MPI_Finalize();
    exit(EXIT_FAILURE);
}

void timing_job_init(const char *program, int *argc, char ***argv, int *own_rank, int *job_size)
{
    MPI_Comm node;
    program_name = program;
    MPI_Init(argc, argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size < 2)
        timing_job_give_up("the job has one rank; does the launcher belong to this MPI?");
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_size(node, job_size);
    MPI_Comm_free(&node);
    if (*job_size != size)
        timing_job_give_up("the ranks must all be on one node");
    *own_rank = rank;
}

timed_op timing_job_operation(const char *name)
{
    const timed_op op = timed_find(name);
    if (op == TIMED_COUNT)
        timing_job_give_up("an operation is unknown; is this program as new as the command?");
    return op;
}

static bool enough_cpus(const timing_side *host)
{
    cpu_set_t mine, all;
    if (sched_getaffinity(0, sizeof mine, &mine) != 0)
        memset(&mine, 0xff, sizeof mine); /* there are more than a cpu_set_t holds */
    host->Allreduce(&mine, &all, sizeof mine, MPI_BYTE, MPI_BOR, MPI_COMM_WORLD);
    return CPU_COUNT(&all) >= size;
}

void timing_job_begin(const char *mode_name, bool alloc_mem, const timing_side *host)
{
    timed_mode mode = timed_mode_find(mode_name);
    if (mode == TIMED_MODES)
        mode = enough_cpus(host) ? TIMED_SINGLE : TIMED_STREAM;
    if (rank == 0) {
        char name[MPI_MAX_LIBRARY_VERSION_STRING];
        int length;
        MPI_Get_library_version(name, &length);
        name[strcspn(name, ",\n")] = '\0';
        printf("job %d %s", size, timed_mode_name(mode));
        for (const char *word = strtok(name, " \t"); word; word = strtok(NULL, " \t"))
            if (strcmp(word, "Version:") != 0)
                printf(" %s", word);
        putchar('\n');
        fflush(stdout);
    }
    timing_begin((timing_method){mode, alloc_mem, .root = -1});
}
