/* Communicators that only some MPIs have, and that must stay with the host. The functions are
 * looked up, because mpi.h may be older than the host or keep them in another header. */
#include "harness.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>

enum { SMALL = 3, ROUNDS = 8 };

static void *look_up(const char *name)
{
    return dlsym(RTLD_DEFAULT, name);
}

static bool host_has(const char *name)
{
    if (!look_up(name) || shmcoll_test_built_in())
        shmcoll_test_skip("this needs a preloaded MPI with that extension");
    return look_up(name) && !shmcoll_test_built_in();
}

#define CALL(name, parameters, ...) ((int(*) parameters) look_up(name))(__VA_ARGS__)

/* ---- MPICH's thread communicators ---- */

static void *be_a_rank(void *argument)
{
    MPI_Comm comm = *(MPI_Comm *) argument;
    CALL("MPIX_Threadcomm_start", (MPI_Comm), comm);
    const int size = size_of(comm);
    for (int round = 0; round < ROUNDS; round++) {
        const int mine = rank_in(comm) + 1;
        int sum = 0;
        ON_PATH("threadcomm", MPI_Allreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, comm));
        REQUIRE(sum == size * (size + 1) / 2, "the sum over %d threads is %d", size, sum);
    }
    CALL("MPIX_Threadcomm_finish", (MPI_Comm), comm);
    return NULL;
}

static void thread_communicator(void)
{
    if (!host_has("MPIX_Threadcomm_init"))
        return;
    MPI_Comm comm;
    pthread_t second;
    CALL("MPIX_Threadcomm_init", (MPI_Comm, int, MPI_Comm *), MPI_COMM_WORLD, 2, &comm);
    REQUIRE(pthread_create(&second, NULL, be_a_rank, &comm) == 0, "no thread");
    be_a_rank(&comm);
    pthread_join(second, NULL);
    CALL("MPIX_Threadcomm_free", (MPI_Comm *), &comm);
    shmcoll_test_each_collective(MPI_COMM_WORLD, SMALL, "shm");
}

/* ---- MPICH's streams ---- */

/* Rank 1 comes to the collective only when rank 0, which waits there, has matched its send. */
static void stream(void)
{
    if (!host_has("MPIX_Stream_create"))
        return;
    int own;
    MPI_Comm comm;
    CALL("MPIX_Stream_create", (MPI_Info, int *), MPI_INFO_NULL, &own);
    CALL("MPIX_Stream_comm_create", (MPI_Comm, int, MPI_Comm *), MPI_COMM_WORLD, own, &comm);
    for (int round = 0; round < ROUNDS; round++) {
        int received = round;
        int all[2];
        MPI_Request request = MPI_REQUEST_NULL;
        if (rank_in(comm) == 1)
            MPI_Ssend(&round, 1, MPI_INT, 0, 0, comm);
        else
            MPI_Irecv(&received, 1, MPI_INT, 1, 0, comm, &request);
        ON_PATH("streams", MPI_Allgather(&round, 1, MPI_INT, all, 1, MPI_INT, comm));
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        REQUIRE(all[0] == round && all[1] == round && received == round, "wrong data");
    }
    MPI_Comm_free(&comm);
    CALL("MPIX_Stream_free", (int *), &own);
}

/* ---- Open MPI's fault tolerance ---- */

#if defined(OPEN_MPI) && defined(MPI_ERR_REVOKED)
static int class_of(int code)
{
    int class;
    MPI_Error_class(code, &class);
    return class;
}

static MPI_Comm used_duplicate(const char *path)
{
    MPI_Comm comm = duplicate(MPI_COMM_WORLD);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    shmcoll_test_each_collective(comm, SMALL, path);
    return comm;
}

/* Without fault tolerance, a rank revokes a communicator only for itself. */
static void revoked_by_all(void)
{
    MPI_Comm comm = used_duplicate("shm");
    CALL("MPIX_Comm_revoke", (MPI_Comm), comm);
    const int class = class_of(ON_PATH("fault-tolerance", MPI_Barrier(comm)));
    REQUIRE(class == MPI_ERR_REVOKED, "the barrier gave class %d", class);
    MPI_Comm_free(&comm);
}

/* The last rank revokes the communicator or dies, while the others wait for it. */
static void deserted(void)
{
    const bool dies = shmcoll_test_number("dies");
    MPI_Comm comm = used_duplicate("fault-tolerance");
    meet();
    if (rank_in(comm) == size_of(comm) - 1) {
        sleep_microseconds(200000);
        if (dies)
            raise(SIGKILL);
    } else {
        int sum = 1;
        const int class = class_of(ON_PATH(
            "fault-tolerance", MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm)));
        REQUIRE(class == MPI_ERR_REVOKED || (dies && class == MPI_ERR_PROC_FAILED),
                "the allreduce gave class %d", class);
    }
    MPI_Comm healed;
    CALL("MPIX_Comm_revoke", (MPI_Comm), comm);
    CALL("MPIX_Comm_shrink", (MPI_Comm, MPI_Comm *), comm, &healed);
    REQUIRE(size_of(healed) == size_of(comm) - dies, "%d ranks are left", size_of(healed));
    shmcoll_test_each_collective(healed, SMALL, "fault-tolerance");
}
#else
static void revoked_by_all(void)
{
    shmcoll_test_skip("this MPI cannot revoke a communicator");
}

#define deserted revoked_by_all
#endif

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        {"thread-communicator", thread_communicator, MPI_THREAD_MULTIPLE},
        {"stream", stream, MPI_THREAD_MULTIPLE},
        {"revoked-by-all", revoked_by_all, MPI_THREAD_SINGLE},
        {"deserted", deserted, MPI_THREAD_SINGLE},
    };
    return shmcoll_test_main(argc, argv, scenarios, LENGTH(scenarios));
}
