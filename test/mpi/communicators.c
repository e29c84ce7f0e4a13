/* Communicators of each kind, through their whole lives. */
#include "harness.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <limits.h>
#include <signal.h>
#include <sys/mman.h>

enum { SMALL = 3, LARGE = 50000 };

/* Each collective, small and large, on the path that the driver names. */
static void world(void)
{
    shmcoll_test_each_collective(MPI_COMM_WORLD, SMALL, shmcoll_test_text("path"));
    shmcoll_test_each_collective(MPI_COMM_WORLD, LARGE, shmcoll_test_text("path"));
}

/* Each communicator counts its own calls. */
static void warm_up(void)
{
    MPI_Comm comms[] = {MPI_COMM_WORLD, duplicate(MPI_COMM_WORLD)};
    const int size = size_of(MPI_COMM_WORLD);
    const int host_calls = shmcoll_test_number("host-calls");
    for (int call = 0; call < 20; call++)
        for (size_t i = 0; i < LENGTH(comms); i++) {
            int sum = call;
            ON_PATH(call < host_calls ? "warm-up" : "shm",
                    MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comms[i]));
            REQUIRE(sum == call * size, "call %d gave %d", call, sum);
        }
    MPI_Comm_free(&comms[1]);
}

/* Overlapping communicators, with their ranks in other orders, used in turn. */
static void subsets(void)
{
    const int rank = rank_in(MPI_COMM_WORLD);
    MPI_Comm comms[] = {MPI_COMM_WORLD, MPI_COMM_SELF, MPI_COMM_NULL, MPI_COMM_NULL};
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, -rank, &comms[2]);
    MPI_Comm_split(MPI_COMM_WORLD, rank / 3, rank, &comms[3]);
    for (int round = 0; round < 20; round++)
        for (size_t i = 0; i < LENGTH(comms); i++)
            shmcoll_test_each_collective(comms[i], round % 4 ? SMALL : LARGE, "shm");
    /* The other one is never freed, which a program may do. */
    MPI_Comm_free(&comms[2]);
}

static void intercommunicator(void)
{
    const int rank = rank_in(MPI_COMM_WORLD);
    const int side = rank % 2;
    MPI_Comm half;
    MPI_Comm inter;
    MPI_Comm merged;
    MPI_Comm_split(MPI_COMM_WORLD, side, rank, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - side, 0, &inter);
    int remote_size;
    MPI_Comm_remote_size(inter, &remote_size);

    const int root = side == 1 ? 0 : rank == 0 ? MPI_ROOT : MPI_PROC_NULL;
    const int one = 1;
    int value = rank == 0 ? 42 : 0;
    ON_PATH("intercomm", MPI_Barrier(inter));
    ON_PATH("intercomm", MPI_Bcast(&value, 1, MPI_INT, root, inter));
    REQUIRE(value == (root == MPI_PROC_NULL ? 0 : 42), "bcast gave %d", value);
    ON_PATH("intercomm", MPI_Reduce(&one, &value, 1, MPI_INT, MPI_SUM, root, inter));
    REQUIRE(rank != 0 || value == remote_size, "reduce gave %d", value);
    ON_PATH("intercomm", MPI_Allreduce(&side, &value, 1, MPI_INT, MPI_SUM, inter));
    REQUIRE(value == (1 - side) * remote_size, "allreduce gave %d", value);

    MPI_Intercomm_merge(inter, side, &merged);
    shmcoll_test_each_collective(merged, SMALL, "shm");
    MPI_Comm_free(&merged);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

/* The children have the launcher's environment, which may or may not preload the library. */
static void spawn(void)
{
    MPI_Comm inter;
    MPI_Comm_get_parent(&inter);
    const bool is_child = inter != MPI_COMM_NULL;
    if (is_child) {
        shmcoll_test_speak_as(-1);
    } else {
        char self[PATH_MAX];
        REQUIRE(realpath("/proc/self/exe", self) != NULL, "cannot find this program");
        MPI_Comm_spawn(self, (char *[]){"spawn", NULL}, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD, &inter,
                       MPI_ERRCODES_IGNORE);
    }

    MPI_Comm merged;
    MPI_Intercomm_merge(inter, is_child, &merged);
    for (int round = 0; round < 3; round++) {
        ON_PATH("intercomm", MPI_Barrier(inter));
        shmcoll_test_each_collective(merged, SMALL, "other-job");
        shmcoll_test_each_collective(MPI_COMM_WORLD, SMALL, "shm");
    }
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&inter);
}

static struct {
    void *pages;
    const void *host_library;
    volatile bool touched, by_host;
} device;

/* The fault is synchronous, so the functions called here are safe.
 * NOLINTBEGIN(bugprone-signal-handler, cert-sig30-c) */
static void note_first_touch(int signal_number)
{
    void *frames[128];
    Dl_info found;
    for (int i = backtrace(frames, LENGTH(frames)) - 1; i >= 0; i--)
        device.by_host |= dladdr(frames[i], &found) && found.dli_fbase == device.host_library;
    device.touched = true;
    mprotect(device.pages, KIB, PROT_READ | PROT_WRITE);
    signal(signal_number, SIG_DFL);
}
/* NOLINTEND(bugprone-signal-handler, cert-sig30-c) */

/* Memory that faults stands in for a GPU's, which only the host knows how to reach. */
static bool host_touches_buffer_first(const char *path)
{
    Dl_info host;
    void *frame;
    backtrace(&frame, 1); /* loads the unwinder */
    REQUIRE(dladdr(dlsym(RTLD_DEFAULT, "PMPI_Comm_rank"), &host), "the host is in no library");
    device.host_library = host.dli_fbase;
    device.pages = mmap(NULL, KIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    signal(SIGSEGV, note_first_touch);
    ON_PATH(path, MPI_Allreduce(MPI_IN_PLACE, device.pages, 2, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    REQUIRE(device.touched, "nobody touched the buffer");
    munmap(device.pages, KIB);
    return device.by_host;
}

/* A runtime may be loaded by something other than the MPI. */
static void gpu(void)
{
    const char *runtime = getenv("TEST_GPU_RUNTIME");
    REQUIRE(!runtime || dlopen(runtime, RTLD_NOW | RTLD_LOCAL), "cannot load %s", runtime);
    const char *path = shmcoll_test_text("path");
    REQUIRE(host_touches_buffer_first(path) == (strcmp(path, "gpu") == 0),
            "on the path %s, the wrong library touched the buffer", path);
    shmcoll_test_each_collective(MPI_COMM_WORLD, SMALL, path);
    shmcoll_test_each_collective(MPI_COMM_SELF, SMALL, "shm");
}

/* The last rank is as if under a profiler of its own. */
static void either_name(void)
{
    MPI_Comm comm = duplicate(MPI_COMM_WORLD);
    const bool profiled = rank_in(comm) == size_of(comm) - 1;
    for (int round = 0; round < 10; round++) {
        int value = rank_in(comm) == 0 ? round : -1;
        if (profiled) {
            PMPI_Bcast(&value, 1, MPI_INT, 0, comm);
            PMPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, comm);
        } else {
            IN_SHM(MPI_Bcast(&value, 1, MPI_INT, 0, comm));
            IN_SHM(MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, MPI_SUM, comm));
        }
        REQUIRE(value == round * size_of(comm), "round %d gave %d", round, value);
    }
    (profiled ? PMPI_Comm_free : MPI_Comm_free)(&comm);
}

/* ---- Collectives inside attribute callbacks ---- */

static int use_while_finalizing(MPI_Comm self, int key, void *attribute, void *extra)
{
    (void) self, (void) key, (void) extra;
    MPI_Comm *old = attribute;
    MPI_Comm fresh = duplicate(MPI_COMM_WORLD);
    shmcoll_test_each_collective(MPI_COMM_WORLD, SMALL, "shm");
    shmcoll_test_each_collective(*old, LARGE, "shm");
    shmcoll_test_each_collective(fresh, SMALL, "shm");
    MPI_Comm_free(&fresh);
    return MPI_Comm_free(old);
}

/* An optimising compiler ends this in a jump, so the barrier seems to be called by the MPI. */
static int end_in_a_barrier(MPI_Comm self, int key, void *attribute, void *extra)
{
    (void) self, (void) key, (void) attribute, (void) extra;
    return IN_SHM(MPI_Barrier(MPI_COMM_WORLD));
}

/* Only rank 0 comes to the barrier through a callback. */
static void callback_on_one_rank(void)
{
    int key;
    IN_SHM(MPI_Barrier(MPI_COMM_WORLD));
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, end_in_a_barrier, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    if (rank_in(MPI_COMM_WORLD) == 0)
        MPI_Comm_delete_attr(MPI_COMM_SELF, key);
    else
        MPI_Barrier(MPI_COMM_WORLD);
    if (rank_in(MPI_COMM_WORLD) == 0)
        MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_free_keyval(&key);
}

/* The library's own attribute may be gone by now, so any path will do. */
static int use_while_freeing(MPI_Comm comm, int key, void *attribute, void *extra)
{
    (void) key, (void) attribute, (void) extra;
    shmcoll_test_each_collective(comm, SMALL, "any");
    return MPI_SUCCESS;
}

static void call_on_delete(MPI_Comm comm, MPI_Comm_delete_attr_function *callback, void *attribute)
{
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, callback, &key, NULL);
    MPI_Comm_set_attr(comm, key, attribute);
    MPI_Comm_free_keyval(&key);
}

static void finalize_callback(void)
{
    static MPI_Comm old;
    old = duplicate(MPI_COMM_WORLD);
    call_on_delete(MPI_COMM_SELF, use_while_finalizing, &old);
    shmcoll_test_each_collective(old, SMALL, "shm");
}

/* Rank 0 comes to the barrier inside MPI_Finalize, and the others before it. */
static void finalize_callback_on_one_rank(void)
{
    IN_SHM(MPI_Barrier(MPI_COMM_WORLD));
    if (rank_in(MPI_COMM_WORLD) == 0)
        call_on_delete(MPI_COMM_SELF, end_in_a_barrier, NULL);
    else
        IN_SHM(MPI_Barrier(MPI_COMM_WORLD));
}

/* A freed handle is used again at once, and must not bring its old ranks with it. */
static void free_callback(void)
{
    const int rank = rank_in(MPI_COMM_WORLD);
    for (int round = 0; round < 4; round++) {
        MPI_Comm comm;
        MPI_Comm_split(MPI_COMM_WORLD, 0, round % 2 ? -rank : rank, &comm);
        call_on_delete(comm, use_while_freeing, NULL);
        shmcoll_test_each_collective(comm, SMALL, "shm");
        call_on_delete(comm, use_while_freeing, NULL);
        MPI_Comm_free(&comm);
    }
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        {"world", world, MPI_THREAD_SINGLE},
        {"warm-up", warm_up, MPI_THREAD_SINGLE},
        {"subsets", subsets, MPI_THREAD_SINGLE},
        {"intercommunicator", intercommunicator, MPI_THREAD_SINGLE},
        {"spawn", spawn, MPI_THREAD_SINGLE},
        {"either-name", either_name, MPI_THREAD_SINGLE},
        {"callback-on-one-rank", callback_on_one_rank, MPI_THREAD_SINGLE},
        {"gpu", gpu, MPI_THREAD_SINGLE},
        {"finalize-callback", finalize_callback, MPI_THREAD_SINGLE},
        {"finalize-callback-on-one-rank", finalize_callback_on_one_rank, MPI_THREAD_SINGLE},
        {"free-callback", free_callback, MPI_THREAD_SINGLE},
    };
    return shmcoll_test_main(argc, argv, scenarios, LENGTH(scenarios));
}
