/* The operations with a block for each rank, on buffers of unusual shapes. Random sequences of them
 * are in sequence.c. */
#include "harness.h"

#include <sys/mman.h>

enum { MOST_RANKS = 8, ROWS = 3000 };

static int rank;
static int size;

static MPI_Datatype resized(MPI_Datatype old, MPI_Aint extent)
{
    MPI_Datatype type;
    MPI_Type_create_resized(old, 0, extent, &type);
    MPI_Type_commit(&type);
    return type;
}

/* The ranks' blocks interleave. */
static void columns(void)
{
    static int matrix[ROWS * MOST_RANKS];
    static int own[ROWS];
    MPI_Datatype strided;
    MPI_Type_vector(ROWS, 1, size, MPI_INT, &strided);
    MPI_Datatype column = resized(strided, sizeof(int));

    for (int row = 0; row < ROWS; row++)
        own[row] = row * size + rank;
    IN_SHM(MPI_Allgather(own, ROWS, MPI_INT, matrix, 1, column, MPI_COMM_WORLD));
    for (int i = 0; i < ROWS * size; i++) {
        REQUIRE(matrix[i] == i, "allgather put %d at %d", matrix[i], i);
        matrix[i] = i * size + rank;
    }
    IN_SHM(MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, matrix, 1, column, MPI_COMM_WORLD));
    for (int i = 0; i < ROWS * size; i++)
        REQUIRE(matrix[i] == (i - i % size + rank) * size + i % size, "alltoall put %d at %d",
                matrix[i], i);
    MPI_Type_free(&column);
    MPI_Type_free(&strided);
}

static void extents_of_zero_and_below(void)
{
    const int root = size - 1;
    MPI_Datatype standing = resized(MPI_INT, 0);
    int one[2] = {rank + 7, 0};
    int got[2] = {0};
    IN_SHM(MPI_Scatter(one, 2, standing, got, 2, MPI_INT, root, MPI_COMM_WORLD));
    REQUIRE(got[0] == root + 7 && got[1] == root + 7, "scatter gave %d and %d", got[0], got[1]);

    MPI_Datatype backwards = resized(MPI_INT, -(MPI_Aint) sizeof(int));
    int all[MOST_RANKS] = {0};
    IN_SHM(MPI_Gather(&rank, 1, MPI_INT, &all[size - 1], 1, backwards, root, MPI_COMM_WORLD));
    for (int peer = 0; rank == root && peer < size; peer++)
        REQUIRE(all[size - 1 - peer] == peer, "gather put %d for rank %d", all[size - 1 - peer],
                peer);
    MPI_Type_free(&standing);
    MPI_Type_free(&backwards);
}

/* Every block has a type of its own, which holds its address. */
static void from_the_bottom(void)
{
    int values[2][MOST_RANKS] = {{0}};
    MPI_Datatype types[2][MOST_RANKS];
    int ones[MOST_RANKS];
    const int zeros[MOST_RANKS] = {0};
    for (int peer = 0; peer < size; peer++) {
        ones[peer] = 1;
        for (int side = 0; side < 2; side++) {
            MPI_Aint address;
            values[side][peer] = side ? -1 : rank * 100 + peer;
            MPI_Get_address(&values[side][peer], &address);
            MPI_Type_create_hindexed_block(1, 1, &address, MPI_INT, &types[side][peer]);
            MPI_Type_commit(&types[side][peer]);
        }
    }
    IN_SHM(MPI_Alltoallw(MPI_BOTTOM, ones, zeros, types[0], MPI_BOTTOM, ones, zeros, types[1],
                         MPI_COMM_WORLD));
    for (int peer = 0; peer < size; peer++) {
        REQUIRE(values[1][peer] == peer * 100 + rank, "rank %d sent %d", peer, values[1][peer]);
        MPI_Type_free(&types[0][peer]);
        MPI_Type_free(&types[1][peer]);
    }
}

/* Their size is less than their extent. */
static void padded_pairs(void)
{
    struct {
        double value;
        int index;
    } in[2 * MOST_RANKS], out[2];
    for (int i = 0; i < 2 * size; i++) {
        in[i].value = (rank + i) % size;
        in[i].index = rank;
    }
    IN_SHM(MPI_Reduce_scatter_block(in, out, 2, MPI_DOUBLE_INT, MPI_MINLOC, MPI_COMM_WORLD));
    for (int i = 0; i < 2; i++)
        REQUIRE(out[i].value == 0 && (out[i].index + 2 * rank + i) % size == 0,
                "reduce_scatter_block found %g at %d", out[i].value, out[i].index);
    IN_SHM(MPI_Scan(in, out, 2, MPI_DOUBLE_INT, MPI_MAXLOC, MPI_COMM_WORLD));
    REQUIRE(out[0].value == rank && out[0].index == rank, "scan found %g at %d", out[0].value,
            out[0].index);
}

/* The displacements fit an int, but the bytes that they stand for do not, and some are negative. */
static void far_apart(void)
{
    const size_t step = sizeof(size_t) > 4 ? 1 << 29 : 1 << 20;
    const size_t bytes = (size - 1) * step * sizeof(double) + sizeof(double);
    double *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    REQUIRE(memory != MAP_FAILED, "cannot map %zu bytes", bytes);
    int ones[MOST_RANKS];
    int displacements[MOST_RANKS];
    for (int peer = 0; peer < size; peer++) {
        ones[peer] = 1;
        displacements[peer] = (peer - 1) * (int) step;
    }
    const double mine = rank + 1;
    IN_SHM(MPI_Allgatherv(&mine, 1, MPI_DOUBLE, memory + step, ones, displacements, MPI_DOUBLE,
                          MPI_COMM_WORLD));
    for (int peer = 0; peer < size; peer++)
        REQUIRE(memory[peer * step] == peer + 1, "rank %d sent %g", peer, memory[peer * step]);
    munmap(memory, bytes);
}

/* Ranks describe nothing in different ways, and with null buffers. */
static void nothing(void)
{
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Datatype hollow;
    MPI_Type_contiguous(0, MPI_INT, &hollow);
    MPI_Type_commit(&hollow);
    const int count = rank % 2 ? 5 : 0;
    MPI_Datatype type = rank % 2 ? hollow : MPI_INT;
    const int zeros[MOST_RANKS] = {0};
    char spare[2];
    IN_SHM(MPI_Allgather(spare, count, type, NULL, 0, MPI_INT, world));
    IN_SHM(MPI_Gather(spare, count, type, NULL, 0, MPI_INT, 0, world));
    IN_SHM(MPI_Scatter(NULL, 0, MPI_INT, spare, count, type, 0, world));
    IN_SHM(MPI_Alltoall(spare, count, type, spare + 1, count, type, world));
    IN_SHM(MPI_Gatherv(spare, count, type, NULL, zeros, zeros, MPI_INT, 0, world));
    IN_SHM(MPI_Alltoallv(spare, zeros, zeros, type, NULL, zeros, zeros, MPI_INT, world));
    IN_SHM(MPI_Reduce_scatter(spare, NULL, zeros, MPI_INT, MPI_SUM, world));
    IN_SHM(MPI_Exscan(spare, NULL, 0, MPI_INT, MPI_SUM, world));
    MPI_Type_free(&hollow);
}

static void shapes(void)
{
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    REQUIRE(size >= 2 && size <= 4, "this needs 2 to 4 ranks");
    nothing();
    columns();
    extents_of_zero_and_below();
    from_the_bottom();
    padded_pairs();
    far_apart();

    /* Built in, an operation must have had one call that is not empty. */
    int ones[MOST_RANKS] = {1, 1, 1, 1};
    int sum = 0;
    IN_SHM(MPI_Reduce_scatter(ones, &sum, ones, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    REQUIRE(sum == size, "reduce_scatter gave %d", sum);
    IN_SHM(MPI_Exscan(ones, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD));
    REQUIRE(rank == 0 || sum == rank, "exscan gave %d", sum);
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {{"shapes", shapes, MPI_THREAD_SINGLE}};
    return shmcoll_test_main(argc, argv, scenarios, LENGTH(scenarios));
}
