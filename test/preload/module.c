/* An MPI program in a module, for load.py. */
#include <dlfcn.h>
#include <stdio.h>

#include "../mpi/harness.h"

int shmcoll_test_module(int argc, char **argv);

static void collectives(void)
{
    shmcoll_test_each_collective(MPI_COMM_WORLD, 100, shmcoll_test_text("path"));
}

/* As mpi4py does, so that one build uses the _c forms wherever it finds them. */
static void *look_up(const char *name)
{
    void *function = dlsym(RTLD_DEFAULT, name);
    REQUIRE(function != NULL, "%s was not found", name);
    shmcoll_test_announce(shmcoll_test_text("path"), name);
    return function;
}

static void looked_up(void)
{
    const int size = size_of(MPI_COMM_WORLD);
    int (*allreduce)(const void *, void *, MPI_Count, MPI_Datatype, MPI_Op, MPI_Comm) =
        look_up("MPI_Allreduce_c");
    int values[] = {1, 2, 3};
    allreduce(MPI_IN_PLACE, values, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    REQUIRE(values[0] == size && values[1] == 2 * size && values[2] == 3, "the sums are wrong");
}

int shmcoll_test_module(int argc, char **argv)
{
    static const scenario scenarios[] = {{"collectives", collectives, MPI_THREAD_MULTIPLE},
                                         {"looked-up", looked_up, MPI_THREAD_SINGLE}};
    const int status = shmcoll_test_main(argc, argv, scenarios, LENGTH(scenarios));
    fflush(stdout);
    return status;
}
