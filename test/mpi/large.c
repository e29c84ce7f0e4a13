/* The entry points with MPI_Count, and messages whose size does not fit 32 signed bits. */
#include "harness.h"

/* A prime, so that data which lands a power of two away from its place differs. */
enum { PERIOD = 65521 };

/* The bytewise sum of the data of ranks `first` to `last`. */
static void make_period(int first, int last, uint8_t *period)
{
    memset(period, 0, PERIOD);
    for (int rank = first; rank <= last; rank++)
        for (size_t i = 0; i < PERIOD; i++)
            period[i] += noise(rank, i);
}

static void fill(uint8_t *buffer, size_t bytes)
{
    uint8_t period[PERIOD];
    make_period(rank_in(MPI_COMM_WORLD), rank_in(MPI_COMM_WORLD), period);
    for (size_t at = 0; at < bytes; at += PERIOD)
        memcpy(buffer + at, period, bytes - at < PERIOD ? bytes - at : PERIOD);
}

static void require_sum(const char *call, const uint8_t *buffer, size_t bytes, int first, int last)
{
    uint8_t period[PERIOD];
    make_period(first, last, period);
    for (size_t at = 0; at < bytes; at += PERIOD)
        REQUIRE(memcmp(buffer + at, period, bytes - at < PERIOD ? bytes - at : PERIOD) == 0,
                "%s of %zu bytes is wrong after byte %zu", call, bytes, at);
}

#if MPI_VERSION >= 4
/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature. */
static void add_bytes(void *in, void *inout, MPI_Count *count, MPI_Datatype *type)
{
    REQUIRE(*type == MPI_UINT8_T, "a user function was given another datatype");
    for (MPI_Count i = 0; i < *count; i++)
        ((uint8_t *) inout)[i] += ((const uint8_t *) in)[i];
}

static void call_with_counts(uint8_t *buffer, MPI_Count bytes, MPI_Op op)
{
    MPI_Comm world = MPI_COMM_WORLD;
    const int last = size_of(world) - 1;
    const bool is_root = rank_in(world) == last;

    fill(buffer, bytes);
    IN_SHM(MPI_Bcast_c(buffer, bytes, MPI_BYTE, last, world));
    require_sum("MPI_Bcast_c", buffer, bytes, last, last);

    fill(buffer, bytes);
    IN_SHM(MPI_Allreduce_c(MPI_IN_PLACE, buffer, bytes, MPI_UINT8_T, op, world));
    require_sum("MPI_Allreduce_c", buffer, bytes, 0, last);

    fill(buffer, bytes);
    IN_SHM(MPI_Reduce_c(is_root ? MPI_IN_PLACE : buffer, is_root ? buffer : NULL, bytes,
                        MPI_UINT8_T, op, last, world));
    require_sum("MPI_Reduce_c", buffer, is_root ? bytes : 0, 0, last);
}

static void count_entries(void)
{
    MPI_Comm world = MPI_COMM_WORLD;
    uint8_t *buffer = untouched_memory(MIB);
    MPI_Op user_op;
    MPI_Op_create_c(add_bytes, true, &user_op);
    for (int bytes = 1; bytes < MIB; bytes *= 13) {
        call_with_counts(buffer, bytes, MPI_SUM);
        call_with_counts(buffer, bytes, user_op);

        /* The two forms are one collective. */
        fill(buffer, bytes);
        if (rank_in(world) % 2)
            IN_SHM(MPI_Allreduce_c(MPI_IN_PLACE, buffer, bytes, MPI_UINT8_T, user_op, world));
        else
            IN_SHM(MPI_Allreduce(MPI_IN_PLACE, buffer, bytes, MPI_UINT8_T, user_op, world));
        require_sum("MPI_Allreduce in both forms", buffer, bytes, 0, size_of(world) - 1);
    }
    MPI_Op_free(&user_op);
    free(buffer);
}
#else
static void count_entries(void)
{
    shmcoll_test_skip("this mpi.h has no functions with MPI_Count");
}
#endif

static void over_2_gib(void)
{
    const size_t bytes = (size_t) 2048 * MIB + 4104;
    uint8_t *buffer = untouched_memory(bytes);
    fill(buffer, bytes);
    IN_SHM(MPI_Bcast(buffer, (int) (bytes / sizeof(uint64_t)), MPI_UINT64_T, 0, MPI_COMM_WORLD));
    require_sum("MPI_Bcast", buffer, bytes, 0, 0);
#if MPI_VERSION >= 4
    call_with_counts(buffer, (MPI_Count) bytes, MPI_SUM);
#endif
    free(buffer);
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        {"count-entries", count_entries, MPI_THREAD_SINGLE},
        {"over-2-gib", over_2_gib, MPI_THREAD_SINGLE},
    };
    return shmcoll_test_main(argc, argv, scenarios, LENGTH(scenarios));
}
