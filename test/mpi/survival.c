/* Jobs that are killed, held up, or short of room. cases_survival.py looks at what they leave. */
#include "harness.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

enum { SMALL = 2, LARGE = 100000 };

static double seconds_on(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double) time.tv_sec + (double) time.tv_nsec / 1e9;
}

/* ---- Short of room ---- */

/* What the host may want of /dev/shm after the library has taken all that it will. */
static void use_host_memory(void)
{
    MPI_Win window;
    char *mine;
    MPI_Win_allocate_shared(2 * MIB, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &mine, &window);
    memset(mine, 1, 2 * MIB);
    const int rank = rank_in(MPI_COMM_WORLD), size = size_of(MPI_COMM_WORLD);
    for (int bytes = 1; bytes <= MIB; bytes *= 2)
        MPI_Sendrecv(mine, bytes, MPI_BYTE, (rank + 1) % size, 0, mine + MIB, bytes, MPI_BYTE,
                     (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Win_free(&window);
}

static void hoard(void)
{
    const int count = shmcoll_test_number("count");
    MPI_Comm *comms = untouched_memory(count * sizeof(MPI_Comm));
    for (int i = 0; i < count; i++) {
        comms[i] = duplicate(MPI_COMM_WORLD);
        shmcoll_test_each_collective(comms[i], i % 200 ? SMALL : LARGE, shmcoll_test_text("path"));
    }
    use_host_memory();
    for (int i = 0; i < count; i++) {
        shmcoll_test_each_collective(comms[i], SMALL, shmcoll_test_text("path"));
        MPI_Comm_free(&comms[i]);
    }
    meet();
    comms[0] = duplicate(MPI_COMM_WORLD);
    shmcoll_test_each_collective(comms[0], LARGE, "shm");
    MPI_Comm_free(&comms[0]);
    free(comms);
}

static void hoard_nonblocking(void)
{
    const int count = shmcoll_test_number("count");
    MPI_Comm *comms = untouched_memory(count * sizeof(MPI_Comm));
    for (int i = 0; i < count; i++) {
        MPI_Request request;
        comms[i] = duplicate(MPI_COMM_WORLD);
        ON_PATH("any", MPI_Ibarrier(comms[i], &request));
        MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    shmcoll_test_each_collective(MPI_COMM_WORLD, LARGE, "shm");
    for (int i = 0; i < count; i++)
        MPI_Comm_free(&comms[i]);
    free(comms);
}

/* ---- In the middle of set-up ---- */

static void (*while_named)(void);

/* Takes the place of the C library's. A segment has a name until all ranks have opened it. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int shm_open(const char *name, int flags, mode_t mode)
{
    const int descriptor =
        ((__typeof__(shm_open) *) dlsym(RTLD_NEXT, "shm_open"))(name, flags, mode);
    if (while_named && descriptor >= 0 && strstr(name, "shmcoll") && !(flags & O_CREAT))
        while_named();
    return descriptor;
}

/* ---- Killed ---- */

static void die(void)
{
    raise(SIGKILL);
}

static void arm_sigkill(void)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    const long microseconds = shmcoll_test_number("microseconds");
    const struct itimerspec when = {
        .it_value = {microseconds / 1000000, microseconds % 1000000 * 1000 + 1}};
    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 &&
                timer_settime(timer, 0, &when, NULL) == 0,
            "no timer");
}

/* Does little but set teams up, until the victim's time is over. With no victim given, every rank
 * is one, and its time runs from before MPI_Init. */
static void churn(void)
{
    const bool after_init = shmcoll_test_given("victim");
    if (shmcoll_test_given("while-named"))
        while_named = die;
    else if (!after_init)
        arm_sigkill();
    MPI_Init(NULL, NULL);
    if (after_init && rank_in(MPI_COMM_WORLD) == shmcoll_test_number("victim"))
        arm_sigkill();
    shmcoll_test_speak_as(1); /* nobody reads the announcements */
    for (int cycle = 0;; cycle++) {
        MPI_Comm comm = duplicate(MPI_COMM_WORLD);
        shmcoll_test_each_collective(comm, cycle % 4 ? SMALL : LARGE / 20, "any");
        MPI_Comm_free(&comm);
    }
}

/* ---- Held up ---- */

static void await_file(void)
{
    while (access(shmcoll_test_text("until"), F_OK) != 0)
        sleep_microseconds(1000);
}

/* The job waits in the middle of set-up until the driver makes a file. */
static void held_in_set_up(void)
{
    while_named = await_file;
    MPI_Init(NULL, NULL);
    shmcoll_test_speak_as(rank_in(MPI_COMM_WORLD));
    shmcoll_test_each_collective(MPI_COMM_WORLD, LARGE, "shm");
    MPI_Finalize();
}

static void late(void)
{
    MPI_Comm comm = MPI_COMM_WORLD;
    if (shmcoll_test_given("name")) {
        comm = duplicate(comm);
        MPI_Comm_set_name(comm, shmcoll_test_text("name"));
    }
    shmcoll_test_each_collective(comm, SMALL, "shm");
    if (rank_in(comm) == 1)
        sleep(3);
    shmcoll_test_each_collective(comm, SMALL, "shm");
    if (comm != MPI_COMM_WORLD)
        MPI_Comm_free(&comm);
}

/* Rank 0 waits in bcasts of the time at which rank 1 came. Returns the delay of its waking. */
static double wait_for_rank_1(long microseconds)
{
    if (rank_in(MPI_COMM_WORLD) == 1)
        usleep(microseconds);
    double came = seconds_on(CLOCK_MONOTONIC);
    IN_SHM(MPI_Bcast(&came, 1, MPI_DOUBLE, 1, MPI_COMM_WORLD));
    return seconds_on(CLOCK_MONOTONIC) - came;
}

static int compare_doubles(const void *a, const void *b)
{
    const double left = *(const double *) a, right = *(const double *) b;
    return (left > right) - (left < right);
}

/* Rank 1 sends a message that needs an answer from rank 0's MPI, deep in rank 0's wait. */
static void sleeper(void)
{
    enum { WAKINGS = 31 };
    const int rank = rank_in(MPI_COMM_WORLD);
    MPI_Request request = MPI_REQUEST_NULL;
    shmcoll_test_each_collective(MPI_COMM_WORLD, SMALL, "shm");
    const double began = seconds_on(CLOCK_MONOTONIC), used = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    if (rank == 0) {
        MPI_Irecv(NULL, 0, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
    } else {
        sleep(2);
        MPI_Ssend(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_WORLD);
    }
    wait_for_rank_1(999999);
    const double share =
        (seconds_on(CLOCK_PROCESS_CPUTIME_ID) - used) / (seconds_on(CLOCK_MONOTONIC) - began);
    MPI_Wait(&request, MPI_STATUS_IGNORE);

    double delays[WAKINGS];
    for (int i = 0; i < WAKINGS; i++)
        delays[i] = wait_for_rank_1(25000 + 37 * i);
    qsort(delays, WAKINGS, sizeof *delays, compare_doubles);
    if (rank == 0)
        printf("waiting took %.2f%% of a core; waking took %.2f ms (median), %.2f ms (longest)\n",
               100 * share, 1e3 * delays[WAKINGS / 2], 1e3 * delays[WAKINGS - 1]);
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        {"hoard", hoard, MPI_THREAD_SINGLE},
        {"hoard-nonblocking", hoard_nonblocking, MPI_THREAD_SINGLE},
        {"churn", churn, WITHOUT_INIT},
        {"held-in-set-up", held_in_set_up, WITHOUT_INIT},
        {"late", late, MPI_THREAD_SINGLE},
        {"sleeper", sleeper, MPI_THREAD_SINGLE},
    };
    return shmcoll_test_main(argc, argv, scenarios, LENGTH(scenarios));
}
