/* Calls whose times and sizes the report must show. */
#include "harness.h"

#include <stdio.h>

/* By the clock that the ranks share, which MPI_Wtime need not be. */
static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double) now.tv_sec + (double) now.tv_nsec / 1e9;
}

/* The last rank comes late to each call. Rank 0 prints for how long it had to wait in all, since a
 * sleep may last longer than it was asked to, and how long its calls took. */
static void late_rank(void)
{
    enum { ROUNDS = 10, LATE_MICROSECONDS = 30000 };
    MPI_Comm world = MPI_COMM_WORLD;
    const int last = size_of(world) - 1, count = shmcoll_test_number("count");
    const char *path = shmcoll_test_text("path");
    int *values =
        memset(untouched_memory(sizeof(int) * (size_t) count), 0, sizeof(int) * (size_t) count);
    double entered[ROUNDS], theirs[ROUNDS], waited = 0, took = 0;
    for (int round = 0; round < ROUNDS; round++) {
        meet();
        if (rank_in(world) == last)
            sleep_microseconds(LATE_MICROSECONDS);
        entered[round] = seconds_now();
        ON_PATH(path, MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_INT, MPI_SUM, world));
        took += seconds_now() - entered[round];
    }
    free(values);

    if (rank_in(world) == last)
        MPI_Send(entered, ROUNDS, MPI_DOUBLE, 0, 0, world);
    if (rank_in(world) != 0)
        return;
    MPI_Recv(theirs, ROUNDS, MPI_DOUBLE, last, 0, world, MPI_STATUS_IGNORE);
    for (int round = 0; round < ROUNDS; round++)
        waited += theirs[round] - entered[round];
    printf("waited %f\ntook %f\n", waited, took);
}

/* MPICH's binding returns at once on rank 0, and passes the call on in the others. */
static void late_after_empty_bcast(void)
{
    MPI_Datatype nothing;
    MPI_Type_contiguous(0, MPI_INT, &nothing);
    MPI_Type_commit(&nothing);
    IN_SHM(MPI_Barrier(MPI_COMM_WORLD));
    MPI_Bcast(&(int){0}, rank_in(MPI_COMM_WORLD), nothing, 0, MPI_COMM_WORLD);
    MPI_Type_free(&nothing);
    late_rank();
}

/* Sizes at the edges of their classes, a call that only the odd ranks make, and one never served.
 */
static void classes(void)
{
    static char bytes[8 * KIB];
    MPI_Comm world = MPI_COMM_WORLD, half;
    const int rank = rank_in(world);
    REQUIRE(size_of(world) == 4, "this needs 4 ranks");
    for (const int *count = (const int[]){1, 64, 65, 512, 513, 0}; *count; count++)
        IN_SHM(MPI_Bcast(bytes, *count, MPI_BYTE, 0, world));

    const int counts[] = {1, 1, 1, 1000}, places[] = {0, 1, 2, 3};
    IN_SHM(MPI_Gatherv(bytes + 4 * KIB, counts[rank], MPI_BYTE, bytes, counts, places, MPI_BYTE, 0,
                       world));

    MPI_Comm_split(world, rank % 2, 0, &half);
    for (int i = 0; i < 6 * (rank % 2); i++)
        MPI_Scan(MPI_IN_PLACE, bytes, 1, MPI_BYTE, MPI_BOR, half);
    MPI_Comm_free(&half);
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        {"late", late_rank, MPI_THREAD_SINGLE},
        {"late-after-empty", late_after_empty_bcast, MPI_THREAD_SINGLE},
        {"classes", classes, MPI_THREAD_SINGLE}};
    return shmcoll_test_main(argc, argv, scenarios, LENGTH(scenarios));
}
