/* Communicators from their first call to their free, under the default warm-up. */
#include "harness.h"

#include <stdio.h>

/* NOLINTBEGIN(clang-analyzer-optin.mpi.*): it cannot follow requests through functions. */

enum { SMALL = 3, LARGE = 100000, HOST_CALLS = 4 };

static void sum_ranks(MPI_Comm comm, const char *path)
{
    int sum = rank_in(comm);
    ON_PATH(path, MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm));
    REQUIRE(sum == size_of(comm) * (size_of(comm) - 1) / 2, "the sum is %d", sum);
}

/* ---- Constructors ---- */

enum {
    DUP,
    IDUP,
    DUP_WITH_INFO,
    SPLIT,
    SPLIT_TYPE,
    CREATE,
    CREATE_GROUP,
    CART,
    CART_SUB,
    GRAPH,
    DIST_GRAPH,
    ADJACENT,
    CONSTRUCTORS
};

/* MVAPICH 4.1 hangs in it, with or without the library. */
static bool host_has_dist_graph_create(void)
{
    char version[MPI_MAX_LIBRARY_VERSION_STRING];
    MPI_Get_library_version(version, &(int){0});
    return !strstr(version, "MVAPICH");
}

/* Some leave the last rank out, and some turn the order round. */
static MPI_Comm construct(int how, MPI_Comm parent)
{
    const int rank = rank_in(parent), size = size_of(parent), most = size > 1 ? size - 1 : 1;
    const int next = (rank + 1) % size, previous = (rank + size - 1) % size, one = 1;
    int none[8] = {0};
    MPI_Comm made = MPI_COMM_NULL;
    MPI_Request request;
    MPI_Group all, some;
    MPI_Comm_group(parent, &all);
    MPI_Group_range_incl(all, 1, (int[][3]){{most - 1, 0, -1}}, &some);
    if (how == DUP)
        made = duplicate(parent);
    if (how == IDUP && MPI_Comm_idup(parent, &made, &request) == MPI_SUCCESS)
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (how == DUP_WITH_INFO)
        MPI_Comm_dup_with_info(parent, MPI_INFO_NULL, &made);
    if (how == SPLIT)
        MPI_Comm_split(parent, rank % 2, -rank, &made);
    if (how == SPLIT_TYPE)
        MPI_Comm_split_type(parent, MPI_COMM_TYPE_SHARED, -rank, MPI_INFO_NULL, &made);
    /* MPICH compares the ranks' hints by taking the largest MPI_CHAR. */
    if (how == SPLIT_TYPE && shmcoll_test_built_in())
        shmcoll_test_announce("invalid", "MPI_Allreduce()");
    if (how == CREATE)
        MPI_Comm_create(parent, some, &made);
    if (how == CREATE_GROUP && rank < most)
        MPI_Comm_create_group(parent, some, 0, &made);
    if (how == CART || how == CART_SUB)
        MPI_Cart_create(parent, 2, (int[]){most, 1}, none, true, &made);
    if (how == CART_SUB && made != MPI_COMM_NULL) {
        MPI_Comm grid = made;
        MPI_Cart_sub(grid, (int[]){true, false}, &made);
        MPI_Comm_free(&grid);
    }
    if (how == GRAPH)
        MPI_Graph_create(parent, most, none, none, false, &made);
    if (how == DIST_GRAPH && host_has_dist_graph_create())
        MPI_Dist_graph_create(parent, 1, &rank, &one, &next, &one, MPI_INFO_NULL, false, &made);
    if (how == ADJACENT)
        MPI_Dist_graph_create_adjacent(parent, 1, &previous, &one, 1, &next, &one, MPI_INFO_NULL,
                                       false, &made);
    MPI_Group_free(&some);
    MPI_Group_free(&all);
    return made;
}

/* Siblings with the same ranks are first used in an order that differs between them. */
static void constructors(void)
{
    for (int how = 0; how < CONSTRUCTORS; how++) {
        MPI_Comm twins[] = {construct(how, MPI_COMM_WORLD), construct(how, MPI_COMM_WORLD)};
        if (twins[0] == MPI_COMM_NULL)
            continue;
        int values[] = {-1, -1};
        MPI_Request requests[] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
        for (int turn = 0; turn < 2 && shmcoll_test_host_has_hook(); turn++) {
            const int i = (turn + rank_in(twins[0])) % 2;
            values[i] = rank_in(twins[i]) == 0 ? i : -1;
            IN_SHM(MPI_Ibcast(&values[i], 1, MPI_INT, 0, twins[i], &requests[i]));
        }
        for (int i = 0; i < 2; i++) {
            MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
            REQUIRE(!shmcoll_test_host_has_hook() || values[i] == i,
                    "constructor %d: twin %d got %d", how, i, values[i]);
            sum_ranks(twins[i], "shm");
        }
        MPI_Comm child = construct((how + 3) % CONSTRUCTORS, twins[1]);
        if (child != MPI_COMM_NULL) {
            sum_ranks(child, "shm");
            MPI_Comm_free(&child);
        }
        MPI_Comm_free(&twins[0]);
        MPI_Comm_free(&twins[1]);
    }
}

/* The handle of a communicator that was freed unseen is used again for one with another order. */
static void unseen(void)
{
    for (int round = 0; round < 3; round++) {
        MPI_Comm comm = duplicate(MPI_COMM_WORLD);
        sum_ranks(comm, "shm");
        shmcoll_test_free_unseen(&comm);

        comm = shmcoll_test_reverse_unseen(MPI_COMM_WORLD);
        MPI_Comm comms[] = {comm, duplicate(comm), construct(SPLIT_TYPE, comm)};
        for (size_t i = 0; i < LENGTH(comms); i++) {
            for (int call = 0; call < HOST_CALLS; call++)
                sum_ranks(comms[i], "warm-up");
            shmcoll_test_each_collective(comms[i], LARGE, "shm");
            shmcoll_test_free_unseen(&comms[i]);
        }
    }
}

/* ---- The first calls ---- */

/* For three ranks, whose sum depends on its order. */
static void same_bits(void)
{
    const double terms[] = {1, 0x1p-53, 0x1p-53};
    for (int turn = 0; turn < 3; turn++) {
        MPI_Comm comm = duplicate(MPI_COMM_WORLD);
        double first = 0, sum;
        for (int call = 0; call < 10; call++) {
            IN_SHM(MPI_Allreduce(&terms[(rank_in(comm) + turn) % 3], &sum, 1, MPI_DOUBLE, MPI_SUM,
                                 comm));
            first = call == 0 ? sum : first;
            REQUIRE(sum == first, "call %d gave %a after %a", call, sum, first);
        }
        MPI_Comm_free(&comm);
    }
}

/* One rank takes its MPI_Comm_idup further than the others before the call that sets up. */
static void pending_idup(void)
{
    const bool seen = !shmcoll_test_given("unseen");
    for (int round = 0; round < 10; round++) {
        MPI_Comm parent =
            seen ? duplicate(MPI_COMM_WORLD) : shmcoll_test_reverse_unseen(MPI_COMM_WORLD);
        MPI_Comm child;
        MPI_Request request;
        for (int call = 0; call < shmcoll_test_number("host-calls"); call++)
            sum_ranks(parent, "warm-up");
        MPI_Comm_idup(parent, &child, &request);
        for (int poll = 0, done; poll < 20 && rank_in(parent) == round % size_of(parent); poll++) {
            sleep_microseconds(100);
            MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
        }
        sum_ranks(parent, shmcoll_test_text("path"));
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Comm_free(&child);
        MPI_Comm_free(&parent);
    }
}

/* Rank 1 makes its only call after rank 0 has made its own and freed the communicator. */
static void free_is_local(void)
{
    const int rank = rank_in(MPI_COMM_WORLD);
    for (int round = 0; round < 4; round++) {
        MPI_Comm comm = duplicate(MPI_COMM_WORLD);
        MPI_Request request = MPI_REQUEST_NULL;
        int value = rank == 0 ? round : -1;
        if (rank == 1)
            MPI_Recv(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        if (round % 2 && shmcoll_test_host_has_hook())
            IN_SHM(MPI_Ibcast(&value, 1, MPI_INT, 0, comm, &request));
        else
            IN_SHM(MPI_Bcast(&value, 1, MPI_INT, 0, comm));
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Comm_free(&comm);
        if (rank == 0)
            MPI_Send(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD);
        REQUIRE(value == round, "round %d gave %d", round, value);
    }
}

/* ---- Memory ---- */

static void rounds(void)
{
    const int count = shmcoll_test_number("count");
    long own_kib = 0, shared_kib = 0;
    for (int round = 0; round < count; round++) {
        MPI_Comm comm = construct(round % 2 ? SPLIT_TYPE : DUP, MPI_COMM_WORLD);
        if (round % 101 == 0)
            shmcoll_test_each_collective(comm, LARGE, "shm");
        else
            sum_ranks(comm, "shm");
        MPI_Comm_free(&comm);
        if (round == count / 10) {
            own_kib = shmcoll_test_status_kib("RssAnon");
            shared_kib = shmcoll_test_status_kib("RssShmem");
        }
    }
    /* A slow rank may have made the others cut one more team, with its cells. */
    shared_kib = shmcoll_test_status_kib("RssShmem") - shared_kib;
    own_kib = shmcoll_test_status_kib("RssAnon") - own_kib;
    REQUIRE(shared_kib < 9 * KIB, "shared memory grew by %ld KiB", shared_kib);
    REQUIRE(own_kib < KIB, "the process grew by %ld KiB", own_kib);
}

/* Without the cells of the idle ones, the limit would send long calls to the host. */
static void taking_turns(void)
{
    MPI_Comm comms[100];
    shmcoll_test_each_collective(MPI_COMM_WORLD, LARGE, "shm");
    const long own_kib = shmcoll_test_status_kib("VmData");
    for (size_t i = 0; i < LENGTH(comms); i++)
        comms[i] = duplicate(MPI_COMM_WORLD);
    for (size_t i = 0; i < 2 * LENGTH(comms); i++)
        shmcoll_test_each_collective(comms[i % LENGTH(comms)], LARGE, "shm");
    const long grown = shmcoll_test_status_kib("VmData") - own_kib;
    REQUIRE(grown < 20 * KIB, "the process grew by %ld KiB", grown);
    for (size_t i = 0; i < LENGTH(comms); i++)
        MPI_Comm_free(&comms[i]);
}

static void alone(void)
{
    shmcoll_test_each_collective(MPI_COMM_SELF, 10 * LARGE, "shm");
    shmcoll_test_each_collective(MPI_COMM_WORLD, SMALL, "shm");
}

/* NOLINTEND(clang-analyzer-optin.mpi.*) */

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        {"constructors", constructors, MPI_THREAD_SINGLE},
        {"unseen", unseen, MPI_THREAD_SINGLE},
        {"same-bits", same_bits, MPI_THREAD_SINGLE},
        {"pending-idup", pending_idup, MPI_THREAD_SINGLE},
        {"free-is-local", free_is_local, MPI_THREAD_SINGLE},
        {"rounds", rounds, MPI_THREAD_SINGLE},
        {"taking-turns", taking_turns, MPI_THREAD_SINGLE},
        {"alone", alone, MPI_THREAD_SINGLE},
    };
    return shmcoll_test_main(argc, argv, scenarios, LENGTH(scenarios));
}
