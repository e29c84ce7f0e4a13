/* A rank of the "mixed" scenario that makes every MPI call from C. */
#include "../mpi/harness.h"

void shmcoll_test_rank_in_c(void);

static void round_of_calls(MPI_Comm comm, const char *path)
{
    const int rank = rank_in(comm);
    const int last = size_of(comm) - 1;
    int value = rank;
    ON_PATH(path, MPI_Barrier(comm));
    ON_PATH(path, MPI_Bcast(&value, 1, MPI_INTEGER, last, comm));
    REQUIRE(value == last, "bcast gave %d", value);
    ON_PATH(path, MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INTEGER, MPI_SUM, comm));
    REQUIRE(value == last * (last + 1), "allreduce gave %d", value);
    ON_PATH(path, MPI_Reduce(&rank, &value, 1, MPI_INTEGER, MPI_MAX, 0, comm));
    REQUIRE(rank != 0 || value == last, "reduce gave %d", value);
}

static void mixed(void)
{
    for (int i = 0; i < 3; i++) {
        MPI_Comm comm = duplicate(MPI_COMM_WORLD);
        for (int round = 0; round < 3; round++)
            round_of_calls(comm, round == 0 ? "warm-up" : "shm");
        MPI_Comm_free(&comm);
    }
}

void shmcoll_test_rank_in_c(void)
{
    static const scenario only = {"mixed", mixed, MPI_THREAD_SINGLE};
    char *words[] = {(char[]){"in_c"}, (char[]){"mixed"}, NULL};
    shmcoll_test_main(2, words, &only, 1);
}
