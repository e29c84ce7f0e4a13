/* What the library holds, and what it does when it can get no more. The driver checks the ledger;
 * these check what the kernel sees. */
#include "harness.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { SMALL = 2, LARGE = 100000 };

/* The bytes of the library's segments that this process maps. None may still have a name. */
static size_t mapped_bytes(void)
{
    char line[1024];
    size_t bytes = 0;
    meet();
    FILE *maps = fopen("/proc/self/maps", "r");
    REQUIRE(maps != NULL, "cannot read /proc/self/maps");
    while (fgets(line, sizeof line, maps)) {
        if (!strstr(line, " /dev/shm/shmcoll"))
            continue;
        REQUIRE(strstr(line, "(deleted)") != NULL, "a segment kept its name: %s", line);
        char *dash;
        const size_t start = strtoull(line, &dash, 16);
        bytes += strtoull(dash + 1, NULL, 16) - start;
    }
    fclose(maps);
    return bytes;
}

static int open_files(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    REQUIRE(folder != NULL, "cannot read /proc/self/fd");
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static long peak_resident_kib(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

static void use_a_duplicate(MPI_Comm comm, int count, const char *path)
{
    MPI_Comm copy = duplicate(comm);
    shmcoll_test_each_collective(copy, count, path);
    MPI_Comm_free(&copy);
}

static void cycles(void)
{
    shmcoll_test_each_collective(MPI_COMM_WORLD, SMALL, "shm");
    const size_t mapped = mapped_bytes();
    const int files = open_files();
    for (int cycle = shmcoll_test_number("cycles"); cycle > 0; cycle--)
        use_a_duplicate(MPI_COMM_WORLD, cycle % 50 == 1 ? LARGE : SMALL, "shm");
    REQUIRE(mapped_bytes() == mapped, "segments are still mapped");
    REQUIRE(open_files() == files, "%d files are open, not %d", open_files(), files);
}

static void small_messages(void)
{
    meet();
    const long before = shmcoll_test_status_kib("RssShmem");
    for (int round = 0; round < 1000; round++)
        shmcoll_test_each_collective(MPI_COMM_WORLD, 1 + round % 14, "shm");
    /* The kernel may map the pages around one that is touched. */
    const long cost = shmcoll_test_status_kib("RssShmem") - before;
    REQUIRE(cost <= 64, "the communicator touches %ld KiB", cost);
}

/* ---- Growth ---- */

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature. */
static void keep_right(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void) in, (void) inout, (void) count, (void) type;
}

static void use_buffer(int *buffer, int count, MPI_Datatype spaced)
{
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Op op;
    MPI_Op_create(keep_right, false, &op);
    IN_SHM(MPI_Bcast(buffer, count, MPI_INT, 0, world));
    IN_SHM(MPI_Bcast(buffer, count / 2, spaced, 1, world));
    IN_SHM(MPI_Allreduce(MPI_IN_PLACE, buffer, count, MPI_INT, MPI_MAX, world));
    IN_SHM(MPI_Allreduce(MPI_IN_PLACE, buffer, count / 2, spaced, op, world));
    IN_SHM(MPI_Reduce(buffer, buffer + count / 2, count / 2, MPI_INT, MPI_MAX, 0, world));
    IN_SHM(MPI_Reduce(buffer, buffer + count / 2, count / 4, spaced, op, 1, world));
    MPI_Op_free(&op);
}

static void growth(void)
{
    enum { COUNT = 16 * MIB };
    int *buffer = untouched_memory(COUNT * sizeof *buffer);
    /* Made once, because MPICH 4.0 leaks a little with each type. */
    MPI_Datatype spaced;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    use_buffer(buffer, COUNT / 16, spaced);
    const size_t mapped = mapped_bytes();
    const long resident = peak_resident_kib();

    use_buffer(buffer, COUNT, spaced);
    for (int round = 0; round < 30000; round++)
        use_buffer(buffer, 4 << round % 8, spaced);
    REQUIRE(mapped_bytes() == mapped, "shared memory grew");
    REQUIRE(peak_resident_kib() - resident < 1024, "the process grew by %ld KiB",
            peak_resident_kib() - resident);
    MPI_Type_free(&spaced);
    free(buffer);
}

/* ---- Running out ---- */

/* Without bulk cells, the host is faster at this. */
static void sum_long(MPI_Comm comm, const char *path)
{
    static int values[LARGE];
    values[LARGE - 1] = 1;
    ON_PATH(path, MPI_Allreduce(MPI_IN_PLACE, values, LARGE, MPI_INT, MPI_SUM, comm));
    REQUIRE(values[LARGE - 1] == size_of(comm), "the sum is %d", values[LARGE - 1]);
}

static MPI_Comm my_pair(void)
{
    MPI_Comm pair;
    MPI_Comm_split(MPI_COMM_WORLD, rank_in(MPI_COMM_WORLD) / 2, 0, &pair);
    return pair;
}

/* Takes at least a page for each of `count` new communicators, for as long as the limit allows. */
static void hoard(MPI_Comm comm, MPI_Comm *copies, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        copies[i] = duplicate(comm);
        shmcoll_test_each_collective(copies[i], i % 4 ? SMALL : LARGE, "any");
    }
}

static void release(MPI_Comm *copies, size_t count)
{
    for (size_t i = 0; i < count; i++)
        MPI_Comm_free(&copies[i]);
}

/* For four ranks and a limit of 64 KiB. What one pair holds, the other cannot have. */
static void shared_limit(void)
{
    MPI_Comm pair = my_pair();
    MPI_Comm copies[16];
    const bool first_pair = rank_in(MPI_COMM_WORLD) < 2;
    const size_t hoarded = first_pair ? 0 : LENGTH(copies);

    hoard(pair, copies, hoarded);
    meet();
    if (first_pair)
        use_a_duplicate(pair, SMALL, "limit");
    meet();
    release(copies, hoarded);
    meet();
    if (first_pair) {
        MPI_Comm copy = duplicate(pair);
        shmcoll_test_each_collective(copy, SMALL, "shm");
        sum_long(copy, "limit");
        MPI_Comm_free(&copy);
    }
    meet();

    /* Now both race for it. */
    hoard(pair, copies, LENGTH(copies) / 2);
    release(copies, LENGTH(copies) / 2);
    MPI_Comm_free(&pair);
}

/* Returns a nameless file that holds all the room. */
static int fill_dev_shm(void)
{
    struct statvfs room;
    REQUIRE(statvfs("/dev/shm", &room) == 0 && room.f_blocks * room.f_frsize == 63 * MIB,
            "/dev/shm is not the driver's private one, so it is left alone");
    const int file = open("/dev/shm", O_TMPFILE | O_RDWR, 0600);
    REQUIRE(file >= 0, "cannot make a file in /dev/shm");
    /* The host may take a page after the room was measured. */
    while (room.f_bavail > 0 && posix_fallocate(file, 0, (off_t) (room.f_bavail * room.f_frsize)))
        room.f_bavail--;
    REQUIRE(statvfs("/dev/shm", &room) == 0 && room.f_bavail == 0, "cannot fill /dev/shm");
    return file;
}

static void full(void)
{
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Comm refused = duplicate(world);
    shmcoll_test_each_collective(world, SMALL, "shm");
    meet();
    const int filler = rank_in(world) == 0 ? fill_dev_shm() : -1;
    meet();

    shmcoll_test_each_collective(refused, SMALL, "shm-full");
    /* No bulk cells are to be had, so the first goes through the small rings. */
    shmcoll_test_each_collective(world, KIB, "shm");
    /* An MPICH with its own shared memory would die of this one, with or without the library. */
    if (!shmcoll_test_built_in())
        sum_long(world, "shm-full");

    if (filler >= 0)
        close(filler);
    meet();
    use_a_duplicate(world, LARGE, "shm");
    MPI_Comm_free(&refused);
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        {"cycles", cycles, MPI_THREAD_SINGLE},
        {"small-messages", small_messages, MPI_THREAD_SINGLE},
        {"growth", growth, MPI_THREAD_SINGLE},
        {"shared-limit", shared_limit, MPI_THREAD_SINGLE},
        {"full", full, MPI_THREAD_SINGLE},
    };
    return shmcoll_test_main(argc, argv, scenarios, LENGTH(scenarios));
}
