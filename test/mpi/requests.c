/* Nonblocking and persistent collectives: progress, lifetimes, set-up and threads. Random sequences
 * of them are in sequence.c. */
#include "calls.h"

#include <fenv.h>
#include <pthread.h>

/* NOLINTBEGIN(clang-analyzer-optin.mpi.*): it cannot follow requests through functions. */

enum { SMALL = 3, LARGE = 300000, TOKEN_TAG = 1 };

static element_kinds kinds;

static void start(call *c, MPI_Comm comm, const char *path, operation which, int count,
                  uint64_t key)
{
    *c = (call){comm,
                path,
                key,
                which,
                &kinds.kind[key % kinds.count],
                count,
                .root = (int) (key % size_of(comm)),
                .nonblocking = true};
    shmcoll_test_call_issue(c);
}

static void finish(call *c)
{
    MPI_Wait(&c->request, MPI_STATUS_IGNORE);
    shmcoll_test_call_check(c);
}

/* Between these two, ranks take turns in ascending order. */
static void await_turn(void)
{
    const int rank = rank_in(MPI_COMM_WORLD);
    if (rank > 0)
        MPI_Recv(NULL, 0, MPI_BYTE, rank - 1, TOKEN_TAG, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void pass_turn(void)
{
    const int next = rank_in(MPI_COMM_WORLD) + 1;
    if (next < size_of(MPI_COMM_WORLD))
        MPI_Send(NULL, 0, MPI_BYTE, next, TOKEN_TAG, MPI_COMM_WORLD);
}

/* ---- Setting up ---- */

/* No rank starts a call until those below it have started theirs. `path` is the one in the end. */
static void only_nonblocking(MPI_Comm comm, int calls, int at_once, const char *path)
{
    enum { SURELY_SET_UP = 4 };
    call *pending = untouched_memory(at_once * sizeof *pending);
    for (int first = 0; first < calls; first += at_once) {
        await_turn();
        for (int i = 0; i < at_once; i++)
            start(&pending[i], comm, first + i < SURELY_SET_UP ? "any" : path,
                  i % 2 ? BARRIER : ALLREDUCE, SMALL, 2 + 8 * (first + i));
        pass_turn();
        for (int i = 0; i < at_once; i++)
            finish(&pending[i]);
    }
    free(pending);
}

/* The communicator is freed, or first used by a blocking call, before and after its warm-up. */
static void first_calls(void)
{
    const char *path = shmcoll_test_text("path");
    for (int calls = 1; calls <= 10; calls++) {
        for (int blocks = 0; blocks < 2; blocks++) {
            MPI_Comm comm = duplicate(MPI_COMM_WORLD);
            only_nonblocking(comm, calls, 1, path);
            if (blocks && !shmcoll_test_given("never-blocking"))
                shmcoll_test_each_collective(comm, SMALL, calls < 4 ? "any" : path);
            MPI_Comm_free(&comm);
        }
    }
    MPI_Comm comm = duplicate(MPI_COMM_WORLD);
    only_nonblocking(comm, 30, 1, path);
    MPI_Comm_free(&comm);
    comm = duplicate(MPI_COMM_WORLD);
    only_nonblocking(comm, 60, 12, path);
    MPI_Comm_free(&comm);
    /* This one is never freed. */
    only_nonblocking(duplicate(MPI_COMM_WORLD), 5, 1, path);
}

static void without_a_hook(void)
{
    if (shmcoll_test_host_has_hook()) {
        shmcoll_test_skip("this MPI can advance requests");
        return;
    }
    for (int which = 0; which < OPERATION_COUNT; which++) {
        call c;
        start(&c, MPI_COMM_WORLD, "no-hook", (operation) which, SMALL, 2);
        finish(&c);
    }
}

/* ---- Progress ---- */

/* A rank sits in MPI_Recv until the one below it has finished, which takes all ranks. */
static void inside_a_receive(void)
{
    for (int which = 0; which < OPERATION_COUNT; which++) {
        call c;
        start(&c, MPI_COMM_WORLD, "shm", (operation) which, LARGE / 4, which);
        await_turn();
        finish(&c);
        pass_turn();
    }
}

/* Likewise, but it sits in a blocking collective on another communicator. */
static void inside_a_collective(void)
{
    MPI_Comm other = duplicate(MPI_COMM_WORLD);
    for (int round = 0; round < 4; round++) {
        call c;
        start(&c, MPI_COMM_WORLD, "shm", ALLREDUCE, LARGE, round);
        const bool waits_first = rank_in(MPI_COMM_WORLD) == round % 2;
        if (waits_first)
            finish(&c);
        IN_SHM(MPI_Barrier(other));
        if (!waits_first)
            finish(&c);
    }
    MPI_Comm_free(&other);
}

/* Longer than a ring, so the call needs rank 0 after its start. Odd rounds have a derived type. */
static void start_long_move(call *c, int round)
{
    start(c, MPI_COMM_WORLD, "shm", round / 2 ? ALLTOALL : BCAST, 4 * LARGE,
          (uint64_t) 8 * size_of(MPI_COMM_WORLD) * round + (round % 2 ? 5 : 2));
}

/* MPICH runs no progress hook in the waits of one-sided synchronisation. */
static void inside_a_window_wait(void)
{
    const int rank = rank_in(MPI_COMM_WORLD);
    static _Alignas(4096) int exposed;
    MPI_Win window;
    MPI_Group all;
    MPI_Group other;
    MPI_Win_create(&exposed, sizeof exposed, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    MPI_Comm_group(MPI_COMM_WORLD, &all);
    MPI_Group_incl(all, 1, &(int){rank == 0}, &other);
    for (int round = 0; round < 4; round++) {
        call c;
        start_long_move(&c, round);
        if (rank == 0) {
            MPI_Win_post(other, 0, window);
            MPI_Win_wait(window);
        }
        finish(&c);
        if (rank == 1) {
            MPI_Win_start(other, 0, window);
            MPI_Win_complete(window);
        }
    }
    MPI_Win_free(&window);
    MPI_Group_free(&other);
    MPI_Group_free(&all);
}

/* Rank 0 waits outside MPI, for so long that whatever watches it has begun to doze. */
static void outside_mpi(void)
{
    const int rank = rank_in(MPI_COMM_WORLD);
    volatile int *finished;
    MPI_Aint bytes;
    int unit;
    MPI_Win window;
    MPI_Win_allocate_shared(sizeof *finished, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &finished, &window);
    MPI_Win_shared_query(window, 0, &bytes, &unit, &finished);
    *finished = false;
    meet();

    call c;
    sleep_microseconds(rank == 1 ? 300000 : 100000);
    start_long_move(&c, 3);
    while (rank == 0 && !*finished)
        sleep_microseconds(1000);
    finish(&c);
    *finished = true;
    MPI_Win_free(&window);
}

/* While rank 0 sleeps, its part of the sum is done for it, after the rounding has changed. */
static void with_the_programs_rounding(void)
{
    const int rank = rank_in(MPI_COMM_WORLD);
    double value = rank == 0 ? 1 : rank == 1 ? 0x1p-60 : 0;
    MPI_Request request;
    fesetround(FE_UPWARD);
    sleep_microseconds(rank == 0 ? 0 : 20000);
    IN_SHM(MPI_Iallreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request));
    sleep_microseconds(rank == 0 ? 200000 : 0);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    fesetround(FE_TONEAREST);
    REQUIRE(value == 1 + 0x1p-52, "the sum is %a", value);
}

/* The root's buffer is constant, and its type has holes. */
static void scatter_in_place(void)
{
    static const int table[] = {1, 0, 2, 3, 0, 4, 5, 0, 6};
    const int rank = rank_in(MPI_COMM_WORLD);
    int pair[2] = {1, 2};
    MPI_Datatype alternate;
    MPI_Request request;
    MPI_Type_vector(2, 1, 2, MPI_INT, &alternate);
    MPI_Type_commit(&alternate);
    IN_SHM(MPI_Iscatter(table, 1, alternate, rank == 0 ? MPI_IN_PLACE : pair, 2, MPI_INT, 0,
                        MPI_COMM_WORLD, &request));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    REQUIRE(pair[0] == 2 * rank + 1 && pair[1] == 2 * rank + 2, "got %d, %d", pair[0], pair[1]);
    MPI_Type_free(&alternate);
}

/* The engine's structs have padding, which MPI's pairs must keep. */
static void pairs_with_padding(void)
{
    const int rank = rank_in(MPI_COMM_WORLD);
    struct {
        long double value;
        int index;
    } pairs[2] = {{rank, rank}, {-rank, rank}};
    MPI_Request request;
    IN_SHM(MPI_Iallreduce(MPI_IN_PLACE, pairs, 2, MPI_LONG_DOUBLE_INT, MPI_MAXLOC, MPI_COMM_WORLD,
                          &request));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    REQUIRE(pairs[0].index == size_of(MPI_COMM_WORLD) - 1 && pairs[1].index == 0, "wrong places");
}

static bool all_null(const MPI_Request *requests, int count)
{
    while (count > 0 && requests[count - 1] == MPI_REQUEST_NULL)
        count--;
    return count == 0;
}

enum { MIXED = 4, WAYS = 8 };

static void complete_some(int way, MPI_Request requests[MIXED])
{
    MPI_Status statuses[MIXED];
    int indices[MIXED];
    int flag = 0;
    int first = 0;
    while (requests[first] == MPI_REQUEST_NULL)
        first++;
    switch (way) {
    case 0:
        MPI_Waitall(MIXED, requests, statuses);
        break;
    case 1:
        MPI_Waitany(MIXED, requests, indices, statuses);
        break;
    case 2:
        MPI_Waitsome(MIXED, requests, &flag, indices, statuses);
        break;
    case 3:
        MPI_Testall(MIXED, requests, &flag, statuses);
        break;
    case 4:
        MPI_Testany(MIXED, requests, indices, &flag, statuses);
        break;
    case 5:
        MPI_Testsome(MIXED, requests, &flag, indices, statuses);
        break;
    case 6:
        MPI_Test(&requests[first], &flag, statuses);
        break;
    default:
        MPI_Request_get_status(requests[first], &flag, statuses);
        if (flag)
            MPI_Wait(&requests[first], statuses);
    }
}

static void among_ordinary_requests(void)
{
    MPI_Comm world = MPI_COMM_WORLD;
    const int rank = rank_in(world);
    const int size = size_of(world);
    for (int way = 0; way < WAYS; way++) {
        call calls[2];
        MPI_Request requests[MIXED];
        int received = -1;
        MPI_Irecv(&received, 1, MPI_INT, (rank + 1) % size, 0, world, &requests[0]);
        start(&calls[0], world, "shm", ALLREDUCE, LARGE / 4, way);
        start(&calls[1], world, "shm", BCAST, SMALL, way);
        MPI_Isend(&rank, 1, MPI_INT, (rank + size - 1) % size, 0, world, &requests[2]);
        requests[1] = calls[0].request;
        requests[3] = calls[1].request;
        while (!all_null(requests, MIXED))
            complete_some(way, requests);
        REQUIRE(received == (rank + 1) % size, "way %d received %d", way, received);
        shmcoll_test_call_check(&calls[0]);
        shmcoll_test_call_check(&calls[1]);
    }
}

static void progress(void)
{
    inside_a_receive();
    inside_a_collective();
    inside_a_window_wait();
    outside_mpi();
    with_the_programs_rounding();
    scatter_in_place();
    pairs_with_padding();
    among_ordinary_requests();
}

/* ---- Lifetimes ---- */

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature. */
static void must_not_run(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void) in, (void) inout, (void) count, (void) type;
    REQUIRE(false, "an operation ran that only has the handle of a freed one");
}

/* Each rank frees everything before the next has even started, and makes other things that would
 * get the same handles. */
static void freed_before_the_wait(void)
{
    MPI_Comm comm = duplicate(MPI_COMM_WORLD);
    IN_SHM(MPI_Barrier(comm));
    static call calls[2 * OPERATION_COUNT];
    await_turn();
    /* Keys 5 and 7 choose the derived type, with each of the user's operations. */
    size_t started = 0;
    for (size_t i = 0; i < LENGTH(calls); i++) {
        const uint64_t key = 8 * i + (i % 2 ? 5 : 7);
#ifdef OPEN_MPI /* its own requests crash once their communicator is freed, also without shmcoll \
                 */
        const call planned = {.path = "shm",
                              .operation = (operation) (i / 2),
                              .kind = &kinds.kind[key % kinds.count],
                              .count = 5000};
        if (strcmp(shmcoll_test_path_of_request(&planned), "shm") != 0)
            continue;
#endif
        start(&calls[started++], comm, "shm", (operation) (i / 2), 5000, key);
    }
    shmcoll_test_kinds_free(&kinds);
    MPI_Comm_free(&comm);

    MPI_Op ops[2];
    MPI_Datatype type;
    MPI_Op_create(must_not_run, true, &ops[0]);
    MPI_Op_create(must_not_run, true, &ops[1]);
    MPI_Type_vector(3, 1, 7, MPI_CHAR, &type);
    MPI_Type_commit(&type);
    comm = duplicate(MPI_COMM_SELF);
    pass_turn();

    for (size_t i = 0; i < started; i++)
        finish(&calls[i]);
    MPI_Comm_free(&comm);
    MPI_Type_free(&type);
    MPI_Op_free(&ops[0]);
    MPI_Op_free(&ops[1]);
    shmcoll_test_kinds_create(&kinds);
}

/* The wait reports it. Some hosts raise errors of such requests on a predefined communicator. */
static void bcast_mismatch(void)
{
    const int rank = rank_in(MPI_COMM_WORLD);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    int values[2] = {rank, rank};
    MPI_Request request;
    IN_SHM(MPI_Ibcast(values, rank == 1 ? 1 : 2, MPI_INT, 0, MPI_COMM_WORLD, &request));
    const int error = MPI_Wait(&request, MPI_STATUS_IGNORE);
    REQUIRE((error != MPI_SUCCESS) == (rank == 1), "the wait returned %d", error);
    REQUIRE(values[0] == (rank == 1) && values[1] == (rank == 1), "wrong data");
    shmcoll_test_each_collective(MPI_COMM_WORLD, SMALL, "shm");
}

/* ---- Threads ---- */

enum { THREADS = 4 };

static void *use_own_communicator(void *comm)
{
    for (uint64_t round = 0; round < 30; round++) {
        call calls[3];
        for (size_t i = 0; i < LENGTH(calls); i++) {
            const uint64_t key = noise(round, i);
            start(&calls[i], *(MPI_Comm *) comm, "shm", (operation) (key / 8 % OPERATION_COUNT),
                  round % 5 ? SMALL : 20000, key);
        }
        IN_SHM(MPI_Barrier(*(MPI_Comm *) comm));
        for (size_t i = LENGTH(calls); i-- > 0;)
            finish(&calls[i]);
    }
    return NULL;
}

static void threads(void)
{
    MPI_Comm comms[THREADS];
    pthread_t ids[THREADS];
    for (int i = 0; i < THREADS; i++) {
        comms[i] = duplicate(MPI_COMM_WORLD);
        IN_SHM(MPI_Barrier(comms[i]));
    }
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&ids[i], NULL, use_own_communicator, &comms[i]) == 0, "no thread");
    for (int i = 0; i < THREADS; i++) {
        pthread_join(ids[i], NULL);
        MPI_Comm_free(&comms[i]);
    }
}

/* ---- Persistent requests ---- */

#if MPI_VERSION >= 4
/* Neighbouring ranks start them in opposite orders, after the type, the operation and the
 * communicator have been freed. */
static void persistent(void)
{
    enum { COUNT = 20000, STRIDE = 3, REQUESTS = 6 };
    static uint32_t in[COUNT * STRIDE], sent[COUNT], sums[COUNT], maps[COUNT * STRIDE];
    static uint32_t spaced[COUNT * STRIDE];
    const char *path = shmcoll_test_text("path");
    const element_kind *ordered = &kinds.kind[kinds.count - 1];
    MPI_Comm comm = duplicate(MPI_COMM_WORLD);
    const int rank = rank_in(comm);
    const int size = size_of(comm);
    const int root = size - 1;
    MPI_Info none = MPI_INFO_NULL;
    MPI_Request requests[REQUESTS];
    ON_PATH(path, MPI_Barrier_init(comm, none, &requests[0]));
    ON_PATH(path, MPI_Bcast_init(sent, COUNT, MPI_UINT32_T, root, comm, none, &requests[1]));
    ON_PATH(path, MPI_Reduce_init(in, sums, SMALL, MPI_UINT32_T, MPI_SUM, root, comm, none,
                                  &requests[2]));
    ON_PATH("user-op", MPI_Allreduce_init(in, maps, COUNT, ordered->type, ordered->op, comm, none,
                                          &requests[3]));
    ON_PATH(path, MPI_Bcast_init(spaced, COUNT, ordered->type, root, comm, none, &requests[5]));
    ON_PATH("any", MPI_Allreduce_init(in, sums, 0, MPI_INT, MPI_SUM, comm, none, &requests[4]));
    shmcoll_test_kinds_free(&kinds);
    MPI_Comm_free(&comm);

    for (uint32_t round = 0; round < 10; round++) {
        for (uint32_t i = 0; i < COUNT * STRIDE; i++)
            in[i] = noise(round * size + rank, i);
        for (uint32_t i = 0; i < COUNT; i++)
            sent[i] = spaced[i * STRIDE] = rank == root ? round + i : 0;
        if (round % 3 == 0)
            MPI_Startall(REQUESTS, requests);
        for (int i = 0; round % 3 != 0 && i < REQUESTS; i++)
            MPI_Start(&requests[rank % 2 ? REQUESTS - 1 - i : i]);
        MPI_Status statuses[REQUESTS];
        MPI_Waitall(REQUESTS, requests, statuses);

        for (uint32_t i = 0; i < COUNT; i++) {
            uint32_t sum = 0;
            uint32_t map = 0;
            for (int peer = 0; peer < size; peer++) {
                const uint32_t value = noise(round * size + peer, i * STRIDE);
                sum += noise(round * size + peer, i);
                map = peer ? compose(map, value) : value;
            }
            REQUIRE(sent[i] == round + i && spaced[i * STRIDE] == sent[i] &&
                        maps[i * STRIDE] == map && (rank != root || i >= SMALL || sums[i] == sum),
                    "round %u is wrong at element %u", round, i);
        }
    }
    for (int i = 0; i < REQUESTS; i++)
        MPI_Request_free(&requests[i]);
    shmcoll_test_kinds_create(&kinds);
}
#else
static void persistent(void)
{
    shmcoll_test_skip("this MPI has no persistent collectives");
}
#endif

/* NOLINTEND(clang-analyzer-optin.mpi.*) */

static void with_kinds(void (*run)(void))
{
    shmcoll_test_kinds_create(&kinds);
    run();
    shmcoll_test_kinds_free(&kinds);
}

#define SCENARIO(function, condition) \
    static void run_##function(void)  \
    {                                 \
        if (condition)                \
            with_kinds(function);     \
    }
SCENARIO(first_calls, shmcoll_test_require_hook())
SCENARIO(without_a_hook, true)
SCENARIO(progress, shmcoll_test_ready_for_requests())
SCENARIO(freed_before_the_wait, shmcoll_test_ready_for_requests())
SCENARIO(bcast_mismatch, shmcoll_test_ready_for_requests())
SCENARIO(threads, shmcoll_test_ready_for_requests())
SCENARIO(persistent, true)

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        {"first-calls", run_first_calls, MPI_THREAD_SINGLE},
        {"without-a-hook", run_without_a_hook, MPI_THREAD_SINGLE},
        {"progress", run_progress, MPI_THREAD_SINGLE},
        {"progress-multiple", run_progress, MPI_THREAD_MULTIPLE},
        {"freed-before-the-wait", run_freed_before_the_wait, MPI_THREAD_SINGLE},
        {"bcast-mismatch", run_bcast_mismatch, MPI_THREAD_SINGLE},
        {"threads", run_threads, MPI_THREAD_MULTIPLE},
        {"persistent", run_persistent, MPI_THREAD_SINGLE},
    };
    return shmcoll_test_main(argc, argv, scenarios, LENGTH(scenarios));
}
