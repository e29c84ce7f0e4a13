/* For a job on several nodes, real or simulated. Random sequences of calls are in sequence.c. */
#include "harness.h"

enum { SMALL = 3, LARGE = 50000, MOST_SPANS = 32 };

static void world(void)
{
    shmcoll_test_each_collective(MPI_COMM_WORLD, SMALL, shmcoll_test_text("path"));
}

/* Four ranks, dealt round-robin to two nodes. */
static void subsets(void)
{
    const int rank = rank_in(MPI_COMM_WORLD);
    MPI_Comm node;
    MPI_Comm backwards;
    MPI_Comm three;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &backwards);
    MPI_Comm_split(MPI_COMM_WORLD, rank == 1, (rank + 1) % 4, &three);
    for (int round = 0; round < 5; round++) {
        shmcoll_test_each_collective(node, LARGE, "shm");
        shmcoll_test_each_collective(backwards, SMALL, "shm");
        shmcoll_test_each_collective(three, 1000, "shm");
    }
    MPI_Comm_free(&node);
    MPI_Comm_free(&backwards);
    /* The other one is never freed, which a program may do. */
}

static void require_sum(MPI_Comm comm, const char *path)
{
    int sum = 1;
    ON_PATH(path, MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm));
    REQUIRE(sum == size_of(comm), "the sum is %d", sum);
}

/* The library keeps few of the host's communicators, and gives them back. */
static void many(void)
{
    MPI_Comm comms[MOST_SPANS + 1];
    for (int i = 0; i <= MOST_SPANS; i++) {
        comms[i] = duplicate(MPI_COMM_WORLD);
        require_sum(comms[i], i < MOST_SPANS ? "shm" : "multi-node-count");
    }
    MPI_Comm_free(&comms[0]);
    require_sum(comms[MOST_SPANS], "shm");
    for (int i = 1; i <= MOST_SPANS; i++)
        MPI_Comm_free(&comms[i]);
}

/* One rank has used them all up. Errors are fatal on the world, and must stay so. */
static void exhausted(void)
{
    static MPI_Comm hoard[1 << 16];
    size_t held = 0;
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    while (rank_in(MPI_COMM_WORLD) == 0 && held < LENGTH(hoard) &&
           MPI_Comm_dup(MPI_COMM_SELF, &hoard[held]) == MPI_SUCCESS)
        held++;
    require_sum(MPI_COMM_WORLD, held < LENGTH(hoard) ? "multi-node-count" : "shm");
    while (held > 0)
        MPI_Comm_free(&hoard[--held]);
    require_sum(MPI_COMM_WORLD, "shm");

    MPI_Errhandler handler;
    MPI_Comm_get_errhandler(MPI_COMM_WORLD, &handler);
    REQUIRE(handler == MPI_ERRORS_ARE_FATAL, "the error handler has changed");
    MPI_Errhandler_free(&handler);
}

/* While this is set, the next large allocation fails. */
static volatile bool starving;

void *__libc_malloc(size_t bytes); /* NOLINT(bugprone-reserved-identifier, cert-dcl*) */

void *malloc(size_t size)
{
    if (!starving || size < 16 * KIB)
        return __libc_malloc(size);
    starving = false;
    return NULL;
}

/* The other ranks must not be left waiting for the one that has no memory. */
static void starved(void)
{
    enum { COUNT = 4000 };
    static int in[COUNT], out[COUNT];
    MPI_Comm world = MPI_COMM_WORLD;
    in[COUNT - 1] = 1;
    require_sum(world, "shm");
    for (int round = 0; round < 2; round++) {
        starving = round == 0 && rank_in(world) == size_of(world) - 1;
        ON_PATH(round == 0 ? "system" : "shm",
                MPI_Reduce(in, out, COUNT, MPI_INT, MPI_SUM, 0, world));
        REQUIRE(rank_in(world) > 0 || out[COUNT - 1] == size_of(world), "the sum is wrong");
    }
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        {"world", world, MPI_THREAD_SINGLE},         {"subsets", subsets, MPI_THREAD_SINGLE},
        {"many", many, MPI_THREAD_SINGLE},           {"starved", starved, MPI_THREAD_SINGLE},
        {"exhausted", exhausted, MPI_THREAD_SINGLE},
    };
    return shmcoll_test_main(argc, argv, scenarios, LENGTH(scenarios));
}
