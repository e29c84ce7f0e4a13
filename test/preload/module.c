/* An MPI program in a module, for load.py. */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#include "../mpi/harness.h"

int shmcoll_test_module(int argc, char **argv);

static void collectives(void)
{
    shmcoll_test_each_collective(MPI_COMM_WORLD, 100, shmcoll_test_text("path"));
}

/* As mpi4py does, so that one build uses the _c forms wherever it finds them. */
static void *look_up(const char *name, const char *path)
{
    void *function = dlsym(RTLD_DEFAULT, name);
    REQUIRE(function != NULL, "%s was not found", name);
    shmcoll_test_announce(path, name);
    return function;
}

static void large_allreduce(const char *path)
{
    const int size = size_of(MPI_COMM_WORLD);
    int (*allreduce)(const void *, void *, MPI_Count, MPI_Datatype, MPI_Op, MPI_Comm) =
        look_up("MPI_Allreduce_c", path);
    int values[] = {1, 2, 3};
    allreduce(MPI_IN_PLACE, values, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    REQUIRE(values[0] == size && values[1] == 2 * size && values[2] == 3, "the sums are wrong");
}

enum { RANKS = 3 };
static const MPI_Count ones[RANKS] = {1, 1, 1};
static const MPI_Aint reversed[RANKS] = {2, 1, 0};

/* Only the root has arrays. */
static void large_gatherv(const char *path)
{
    const int rank = rank_in(MPI_COMM_WORLD);
    int all[RANKS] = {0};
    int (*gatherv)(const void *, MPI_Count, MPI_Datatype, void *, const MPI_Count *,
                   const MPI_Aint *, MPI_Datatype, int, MPI_Comm) = look_up("MPI_Gatherv_c", path);
    gatherv(&rank, 1, MPI_INT, all, rank == 0 ? ones : NULL, rank == 0 ? reversed : NULL, MPI_INT,
            0, MPI_COMM_WORLD);
    REQUIRE(rank != 0 || (all[0] == 2 && all[1] == 1), "gatherv is wrong");
}

/* Several are pending at once, and later ones get the handles of earlier ones. */
static void large_iallgathervs(const char *path)
{
    enum { PENDING = 4 };
    const int rank = rank_in(MPI_COMM_WORLD);
    int all[PENDING][RANKS] = {{0}};
    MPI_Request requests[PENDING];
    for (int i = 0; i < PENDING; i++) {
        int (*start)(const void *, MPI_Count, MPI_Datatype, void *, const MPI_Count *,
                     const MPI_Aint *, MPI_Datatype, MPI_Comm, MPI_Request *) =
            look_up("MPI_Iallgatherv_c", path);
        start(&rank, 1, MPI_INT, all[i], ones, reversed, MPI_INT, MPI_COMM_WORLD, &requests[i]);
    }
    for (int i = 0; i < PENDING; i++) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        REQUIRE(all[i][0] == 2 && all[i][1] == 1 && all[i][2] == 0, "allgatherv is wrong");
    }
}

static void looked_up(void)
{
    const char *path = shmcoll_test_text("path");
    REQUIRE(size_of(MPI_COMM_WORLD) == RANKS, "this needs %d ranks", RANKS);
    large_allreduce(path);
    large_gatherv(path);
    for (int round = 0; round < 3; round++)
        large_iallgathervs(!shmcoll_test_host_has_hook()               ? "no-hook"
                           : shmcoll_test_host_keeps_uneven_requests() ? "host-request"
                                                                       : path);
}

static void too_large(void)
{
    if (dlsym(RTLD_DEFAULT, "PMPI_Type_size_c") || sizeof(MPI_Aint) == sizeof(int)) {
        shmcoll_test_skip("the host takes any displacement");
        return;
    }
    int (*allgatherv)(const void *, MPI_Count, MPI_Datatype, void *, const MPI_Count *,
                      const MPI_Aint *, MPI_Datatype, MPI_Comm) =
        look_up("MPI_Allgatherv_c", "limit");
    const MPI_Aint far[RANKS] = {0, 1, INTPTR_MAX / 8};
    int all[RANKS] = {0};
    char message[MPI_MAX_ERROR_STRING];
    int length = 0;
    int error_class = MPI_SUCCESS;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    const int code = allgatherv(MPI_IN_PLACE, 0, MPI_INT, all, ones, far, MPI_INT, MPI_COMM_WORLD);
    MPI_Error_class(code, &error_class);
    MPI_Error_string(code, message, &length);
    REQUIRE(error_class == MPI_ERR_COUNT && strstr(message, "displacement"), "got %s", message);
}

static void beside_stubs(void)
{
    void *serial = dlopen(shmcoll_test_text("library"), RTLD_NOW | RTLD_LOCAL);
    int (*solve)(int) = serial ? (int (*)(int)) dlsym(serial, "shmcoll_test_solve") : NULL;
    REQUIRE(solve != NULL, "%s", dlerror());
    for (int round = 1; round <= 3; round++) {
        shmcoll_test_each_collective(MPI_COMM_WORLD, 100, "shm");
        REQUIRE(solve(round) == round, "the serial library did not get its own stand-ins");
    }
}

static void one_request(void)
{
    int sum = 1;
    MPI_Request request;
    IN_SHM(MPI_Barrier(MPI_COMM_WORLD));
    ON_PATH(shmcoll_test_text("path"),
            MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD, &request));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    REQUIRE(sum == size_of(MPI_COMM_WORLD), "the sum is %d", sum);
}

/* Runs only on a rank that lacks the library, since the others never leave MPI_Init. */
static void give_up(void)
{
    sleep((unsigned) shmcoll_test_number("seconds"));
    _Exit(EXIT_FAILURE);
}

int shmcoll_test_module(int argc, char **argv)
{
    static const scenario scenarios[] = {{"collectives", collectives, MPI_THREAD_MULTIPLE},
                                         {"beside-stubs", beside_stubs, MPI_THREAD_SINGLE},
                                         {"one-request", one_request, MPI_THREAD_MULTIPLE},
                                         {"give-up", give_up, MPI_THREAD_SINGLE},
                                         {"looked-up", looked_up, MPI_THREAD_SINGLE},
                                         {"too-large", too_large, MPI_THREAD_SINGLE}};
    const int status = shmcoll_test_main(argc, argv, scenarios, LENGTH(scenarios));
    fflush(stdout);
    return status;
}
