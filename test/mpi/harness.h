/* What the MPI test programs share. They know nothing of the library: each checks its own results,
 * and rank 0 prints the path that each of its collective calls should take. The driver compares
 * those lines with the library's report. */
#ifndef SHMCOLL_TEST_HARNESS_H
#define SHMCOLL_TEST_HARNESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <mpi.h>

#define LENGTH(array) (sizeof(array) / sizeof *(array))

/* Ends the job with a printf-style message unless the condition holds. */
#define REQUIRE(condition, ...) \
    ((condition) ? (void) 0 : shmcoll_test_fail(__FILE__, __LINE__, __VA_ARGS__))

/* Every collective call goes through one of these, which yield its error code. A path is "shm",
 * one of the report's reasons for going to the host, or "any". */
#define ON_PATH(path, call) (shmcoll_test_announce(path, #call), (call))
#define IN_SHM(call) (shmcoll_test_announce("shm", #call), (call))

enum { KIB = 1024, MIB = 1024 * KIB };

/* Fills the bytes that no call may write. */
enum { UNTOUCHED = 0xA5 };

/* In place of a thread level: the scenario starts and ends MPI itself. */
enum { WITHOUT_INIT = -1 };

typedef struct {
    const char *name;
    void (*run)(void);
    int thread_level;
} scenario;

/* Runs the scenario that argv[1] names between MPI_Init and MPI_Finalize. With an argument
 * across=VALUE it is skipped unless the job has several nodes. */
int shmcoll_test_main(int argc, char **argv, const scenario *scenarios, size_t count);

/* The value of the argument NAME=VALUE, which must be there. */
const char *shmcoll_test_text(const char *name);
int shmcoll_test_number(const char *name);

bool shmcoll_test_given(const char *name);

void shmcoll_test_announce(const char *path, const char *call);

/* Where the rank in MPI_COMM_WORLD will not do. Only rank 0 announces. */
void shmcoll_test_speak_as(int rank);

/* Tells the driver that the scenario cannot run. The caller then returns from it. */
void shmcoll_test_skip(const char *reason);

/* Whether the library is part of the MPI, and not preloaded. */
bool shmcoll_test_built_in(void);

/* Whether nonblocking calls can use shared memory under this MPI. The second also skips the
 * scenario if not, and the third then sets MPI_COMM_WORLD up with a barrier. */
bool shmcoll_test_host_has_hook(void);
bool shmcoll_test_require_hook(void);
bool shmcoll_test_ready_for_requests(void);

/* Whether the nonblocking calls with arrays of counts take the path "host-request". */
bool shmcoll_test_host_keeps_uneven_requests(void);

/* Past the preloaded library, as a binding does that finds the MPI's functions with dlsym. The
 * first makes a communicator with the ranks in the opposite order. */
MPI_Comm shmcoll_test_reverse_unseen(MPI_Comm comm);
void shmcoll_test_free_unseen(MPI_Comm *comm);

/* A figure of /proc/self/status, such as "RssShmem". */
long shmcoll_test_status_kib(const char *name);

/* For a job that is run with across=VALUE: the lowest rank on the node of that rank. */
int shmcoll_test_node_of(int rank);

_Noreturn void shmcoll_test_fail(const char *file, int line, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Whether all ranks of MPI_COMM_WORLD pass the same value; the answer is right at rank 0. Uses no
 * collective, and returns only when all ranks have come. */
bool shmcoll_test_agree(uint64_t value);

/* Runs barrier, bcast, reduce and allreduce once each on `count` ints, and checks the results. */
void shmcoll_test_each_collective(MPI_Comm comm, int count, const char *path);

static inline void meet(void)
{
    shmcoll_test_agree(0);
}

static inline int rank_in(MPI_Comm comm)
{
    int rank;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

static inline int size_of(MPI_Comm comm)
{
    int size;
    MPI_Comm_size(comm, &size);
    return size;
}

static inline MPI_Comm duplicate(MPI_Comm comm)
{
    MPI_Comm copy;
    MPI_Comm_dup(comm, &copy);
    return copy;
}

static inline void *untouched_memory(size_t bytes)
{
    void *memory = malloc(bytes + 1);
    REQUIRE(memory != NULL, "no memory for %zu bytes", bytes);
    return memset(memory, UNTOUCHED, bytes);
}

static inline bool is_untouched(const void *memory, size_t bytes)
{
    const unsigned char *byte = memory;
    return bytes == 0 || (byte[0] == UNTOUCHED && memcmp(byte, byte + 1, bytes - 1) == 0);
}

static inline void sleep_microseconds(long microseconds)
{
    nanosleep(&(struct timespec){.tv_nsec = microseconds * 1000}, NULL);
}

/* Random bits that depend on the arguments alone, so any rank can work out another's data. */
static inline uint64_t noise(uint64_t stream, uint64_t index)
{
    uint64_t bits = stream * 0xD1342543DE82EF95U + (index + 1) * 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return bits ^ bits >> 31;
}

/* Associative but not commutative: composes maps x -> ax + b modulo 2^16, with a in the high half.
 * An odd a makes the map invertible, so that every operand shows in the result. */
static inline uint32_t compose(uint32_t left, uint32_t right)
{
    const uint32_t left_factor = left >> 16 | 1;
    const uint32_t right_factor = right >> 16 | 1;
    return (left_factor * right_factor) << 16 | ((left_factor * right + left) & 0xFFFF);
}

#endif
