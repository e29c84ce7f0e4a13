/* What SHMCOLL_CHECK and SHMCOLL_REPRODUCIBLE promise. */
#include "harness.h"

#include <stdio.h>

enum { MOST_RANKS = 9 };

static int rank;
static int size;

/* ---- Calls that do not match ---- */

/* The message goes to stdout if the host's error string has it, and else to stderr already. */
static void require_mismatch(int code, int line)
{
    int class;
    int length;
    char text[MPI_MAX_ERROR_STRING];
    MPI_Error_class(code, &class);
    REQUIRE(class == MPI_ERR_TRUNCATE, "line %d: error class %d", line, class);
    MPI_Error_string(code, text, &length);
    if (rank == 0)
        puts(text);
}

#define MISMATCHED(call) require_mismatch(IN_SHM(call), __LINE__)

/* NOLINTNEXTLINE(readability-non-const-parameter): MPI fixes the signature. */
static void must_not_run(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void) in, (void) inout, (void) count, (void) type;
    REQUIRE(false, "a call that does not match combined its data");
}

/* Rank 2 of 3 is the odd one. Each call is the first on its communicator, or follows an error. */
static void mismatches(void)
{
    MPI_Comm comm = duplicate(MPI_COMM_WORLD);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    rank = rank_in(comm);
    const bool odd = rank == 2;
    const int in[9] = {0};
    int *out = untouched_memory(sizeof in);
    MPI_Op function;
    MPI_Op_create(must_not_run, false, &function);

    if (odd)
        MISMATCHED(MPI_Barrier(comm));
    else
        MISMATCHED(MPI_Allreduce(in, out, 1, MPI_INT, MPI_SUM, comm));
    MISMATCHED(MPI_Bcast(out, 1, MPI_INT, odd ? 2 : 0, comm));
    MISMATCHED(MPI_Bcast(out, odd ? 2 : 1, MPI_INT, 0, comm));
    MISMATCHED(MPI_Reduce(in, out, odd ? 5 : 3, MPI_INT, MPI_SUM, 0, comm));
    MISMATCHED(MPI_Allreduce(in, out, 1, MPI_INT, odd ? MPI_MAX : MPI_SUM, comm));
    MISMATCHED(MPI_Scan(in, out, 1, odd ? MPI_FLOAT : MPI_INT, MPI_SUM, comm));
    MISMATCHED(MPI_Allreduce(in, out, 1, MPI_INT, odd ? function : MPI_SUM, comm));
    const int ones[] = {1, 1, 1};
    const int wanted[] = {1, odd ? 3 : 1, 1};
    const int at[] = {0, 3, 6};
    MISMATCHED(MPI_Alltoallv(in, ones, at, MPI_INT, out, wanted, at, MPI_INT, comm));
    /* MPICH answers an empty call before the library inside it could. */
    if (getenv("LD_PRELOAD"))
        MISMATCHED(MPI_Allreduce(in, out, odd ? 0 : 7, MPI_INT, MPI_SUM, comm));

    REQUIRE(is_untouched(out, sizeof in), "a call that does not match wrote its output");
    shmcoll_test_each_collective(comm, 1000, "shm");
    free(out);
    MPI_Op_free(&function);
    MPI_Comm_free(&comm);
}

/* ---- Sums that depend on the order ---- */

static double term(int owner, int index)
{
    const uint64_t bits = noise(owner + 1, index);
    return ((double) (bits >> 11) - 0x1p52) / (double) (UINT64_C(1) << bits % 32);
}

static void require_fold(const char *call, const double *got, int first, int count, int last)
{
    for (int i = 0; i < count && last >= 0; i++) {
        double sum = term(0, first + i);
        for (int owner = 1; owner <= last; owner++)
            sum += term(owner, first + i);
        REQUIRE(got[i] == sum, "%s of %d gave %a at %d, not %a", call, count, got[i], i, sum);
    }
}

static void fold_each_way(MPI_Comm comm, int count, int root, bool in_place)
{
    const char *path = shmcoll_test_text("path");
    const size_t bytes = (size_t) count * sizeof(double);
    double *in = untouched_memory(bytes);
    double *out = untouched_memory(bytes);
    for (int i = 0; i < count; i++)
        in[i] = term(rank, i);
#define OPERANDS (in_place ? (memcpy(out, in, bytes), MPI_IN_PLACE) : in), out

    ON_PATH(path, MPI_Allreduce(OPERANDS, count, MPI_DOUBLE, MPI_SUM, comm));
    require_fold("allreduce", out, 0, count, size - 1);
    ON_PATH(path, MPI_Reduce(in, out, count, MPI_DOUBLE, MPI_SUM, root, comm));
    require_fold("reduce", out, 0, rank == root ? count : 0, size - 1);
    ON_PATH(path, MPI_Scan(OPERANDS, count, MPI_DOUBLE, MPI_SUM, comm));
    require_fold("scan", out, 0, count, rank);
    ON_PATH(path, MPI_Exscan(OPERANDS, count, MPI_DOUBLE, MPI_SUM, comm));
    require_fold("exscan", out, 0, count, rank - 1);

    const int share = count / size;
    ON_PATH(path, MPI_Reduce_scatter_block(OPERANDS, share, MPI_DOUBLE, MPI_SUM, comm));
    require_fold("reduce_scatter_block", out, rank * share, share, size - 1);
    int counts[MOST_RANKS] = {1};
    counts[size - 1] += count - 1;
    ON_PATH(path, MPI_Reduce_scatter(OPERANDS, counts, MPI_DOUBLE, MPI_SUM, comm));
    require_fold("reduce_scatter", out, rank > 0, counts[rank], size - 1);
    free(in);
    free(out);
}

/* Each size begins on a new communicator, so that its first calls are tested too. */
static void folds(void)
{
    static const int counts[] = {MOST_RANKS, 50, 3000, 150000};
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    REQUIRE(size <= MOST_RANKS, "too many ranks");
    for (size_t i = 0; i < LENGTH(counts); i++) {
        MPI_Comm comm = duplicate(MPI_COMM_WORLD);
        fold_each_way(comm, counts[i], (int) i % size, false);
        fold_each_way(comm, counts[i], size - 1, true);
        MPI_Comm_free(&comm);
    }
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        {"mismatches", mismatches, MPI_THREAD_SINGLE},
        {"folds", folds, MPI_THREAD_SINGLE},
    };
    return shmcoll_test_main(argc, argv, scenarios, LENGTH(scenarios));
}
