/* What a rank waits for, and what must go on meanwhile. Most faults here show as a hang. */
#include "harness.h"

#include <pthread.h>

enum { LATE_MICROSECONDS = 20000 };

/* ---- Barrier ---- */

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t) time.tv_sec * 1000000000U + time.tv_nsec;
}

/* The ranks of a node share a clock, which gives the order of events. */
static void barrier_holds(void)
{
    MPI_Comm world = MPI_COMM_WORLD;
    for (int round = 0; round < 3 * size_of(world); round++) {
        const int late_rank = round % size_of(world);
        if (rank_in(world) == late_rank)
            sleep_microseconds(LATE_MICROSECONDS / 4);
        uint64_t entered = now();
        IN_SHM(MPI_Barrier(world));
        const uint64_t left = now();
        IN_SHM(MPI_Bcast(&entered, 1, MPI_UINT64_T, late_rank, world));
        REQUIRE(left >= entered, "left the barrier before rank %d entered it", late_rank);
    }
}

/* ---- Progress ---- */

enum { COLLECTIVES = 4 };

/* Rank 0 cannot finish any of these before rank 1 has begun it. */
static void wait_for_rank_1(int collective)
{
    MPI_Comm world = MPI_COMM_WORLD;
    const int one = 1;
    int value = rank_in(world) == 1 ? size_of(world) : 0;
    if (collective == 0)
        IN_SHM(MPI_Barrier(world));
    else if (collective == 1)
        IN_SHM(MPI_Bcast(&value, 1, MPI_INT, 1, world));
    else if (collective == 2)
        IN_SHM(MPI_Reduce(&one, &value, 1, MPI_INT, MPI_SUM, 0, world));
    else
        IN_SHM(MPI_Allreduce(&one, &value, 1, MPI_INT, MPI_SUM, world));
    REQUIRE(collective == 0 || rank_in(world) != 0 || value == size_of(world), "got %d", value);
}

/* Rank 1 comes to the collective only after a transfer that rank 0 has left pending. The data has
 * holes, so neither side can move it alone. */
static void transfer_across(int collective, int sender)
{
    enum { COUNT = 200000 };
    MPI_Comm world = MPI_COMM_WORLD;
    const int rank = rank_in(world);
    int *data = untouched_memory(2 * COUNT * sizeof *data);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Datatype every_other;
    MPI_Type_vector(COUNT, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&every_other);
    data[2 * COUNT - 2] = rank;

    if (rank == 1)
        sleep_microseconds(LATE_MICROSECONDS);
    if (rank == sender)
        MPI_Issend(data, 1, every_other, 1 - rank, 0, world, &request);
    else if (rank < 2)
        MPI_Irecv(data, 1, every_other, sender, 0, world, &request);
    if (rank == 1)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    wait_for_rank_1(collective);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    REQUIRE(rank > 1 || data[2 * COUNT - 2] == sender, "the transfer lost its data");
    MPI_Type_free(&every_other);
    free(data);
}

static void accumulate_across(void)
{
    /* MPICH 4.0 on UCX misplaces a window that does not start on a page. */
    static _Alignas(4096) int target;
    MPI_Win window;
    MPI_Win_create(&target, sizeof target, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
    if (rank_in(MPI_COMM_WORLD) == 1) {
        const int amount = 5;
        sleep_microseconds(LATE_MICROSECONDS);
        MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, window);
        MPI_Accumulate(&amount, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, window);
        MPI_Win_unlock(0, window);
    }
    wait_for_rank_1(0);
    MPI_Win_free(&window);
    REQUIRE(rank_in(MPI_COMM_WORLD) != 0 || target == 5, "the accumulate gave %d", target);
}

/* Rank 0 is the root of fewer bcasts than a ring holds, so it never has to wait. */
static void receive_without_waiting(void)
{
    enum { CALLS = 40 };
    MPI_Comm world = MPI_COMM_WORLD;
    static volatile int received;
    MPI_Request request = MPI_REQUEST_NULL;
    if (rank_in(world) == 0)
        MPI_Irecv((int *) &received, 1, MPI_INT, 1, 0, world, &request);
    IN_SHM(MPI_Barrier(world));
    if (rank_in(world) == 1) {
        sleep_microseconds(LATE_MICROSECONDS);
        MPI_Ssend(&(int){7}, 1, MPI_INT, 0, 0, world);
    }
    for (int call = 0; call < CALLS; call++) {
        if (rank_in(world) == 0 && !received)
            sleep_microseconds(LATE_MICROSECONDS * 5);
        IN_SHM(MPI_Bcast(&call, 1, MPI_INT, 0, world));
    }
    REQUIRE(rank_in(world) != 0 || received == 7, "the message did not arrive during the bcasts");
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void progress(void)
{
    MPI_Comm world = MPI_COMM_WORLD;
    shmcoll_test_each_collective(world, 1, "shm");

    /* A message that waits unreceived stops a probe from making progress. */
    enum { STRAY_TAG = 1 };
    MPI_Request stray = MPI_REQUEST_NULL;
    if (rank_in(world) == 1)
        MPI_Isend(NULL, 0, MPI_BYTE, 0, STRAY_TAG, world, &stray);

    for (int collective = 0; collective < COLLECTIVES; collective++) {
        transfer_across(collective, 0);
        transfer_across(collective, 1);
    }
    accumulate_across();
    receive_without_waiting();

    if (rank_in(world) == 0)
        MPI_Recv(NULL, 0, MPI_BYTE, 1, STRAY_TAG, world, MPI_STATUS_IGNORE);
    MPI_Wait(&stray, MPI_STATUS_IGNORE);
}

/* ---- Threads ---- */

enum { THREADS = 3 };

typedef struct {
    pthread_t thread;
    MPI_Comm comm;
    int turn;
} worker;

static void *work(void *argument)
{
    worker *self = argument;
    sleep_microseconds((long) self->turn * LATE_MICROSECONDS);
    for (int round = 0; round < 100; round++)
        shmcoll_test_each_collective(self->comm, round % 10 == 9 ? 40000 : 1 + round, "shm");
    MPI_Comm_free(&self->comm);
    return NULL;
}

/* Odd and even ranks make their first calls in opposite orders. */
static void threads(void)
{
    worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i].comm = duplicate(MPI_COMM_WORLD);
        workers[i].turn = rank_in(MPI_COMM_WORLD) % 2 ? THREADS - 1 - i : i;
    }
    for (int i = 0; i < THREADS; i++)
        REQUIRE(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0, "no thread");
    for (int i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        {"barrier-holds", barrier_holds, MPI_THREAD_SINGLE},
        {"progress", progress, MPI_THREAD_SINGLE},
        {"progress-multiple", progress, MPI_THREAD_MULTIPLE},
        {"threads", threads, MPI_THREAD_MULTIPLE},
    };
    return shmcoll_test_main(argc, argv, scenarios, LENGTH(scenarios));
}
