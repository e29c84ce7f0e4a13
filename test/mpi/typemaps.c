/* Derived types of every constructor, nested at random, with the host's packing as the reference;
 * and what large ones cost. */
#include "harness.h"

#include <sys/resource.h>

/* NOLINTBEGIN(clang-analyzer-optin.mpi.*): it cannot follow requests through functions. */

/* All ranks draw the same numbers. */
static int draw(int bound)
{
    static uint64_t drawn;
    return (int) (noise(shmcoll_test_number("seed"), drawn++) % (uint64_t) bound);
}

static MPI_Aint span_of(MPI_Datatype type)
{
    MPI_Aint lb, extent;
    MPI_Type_get_extent(type, &lb, &extent);
    return extent;
}

/* The _c constructors keep their arguments in another order. */
#if MPI_VERSION >= 4
#define EITHER_FORM(small, large) (draw(2) ? (small) : (large))
#define AS_COUNTS(array) ((MPI_Count[]){(array)[0], (array)[1], (array)[2]})
#else
#define EITHER_FORM(small, large) (draw(2), (small))
#endif

/* The dataloop engine of MPICH 5.0.1 packs the second row of this one from the wrong place. */
static bool host_can_pack_darrays(void)
{
    const int data[2][2] = {{0, 1}, {2, 3}};
    int packed[2];
    MPI_Datatype column;
    MPI_Type_create_darray(
        2, 1, 2, (int[]){2, 2}, (int[]){MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_BLOCK},
        (int[]){2, MPI_DISTRIBUTE_DFLT_DARG}, (int[]){1, 2}, MPI_ORDER_C, MPI_INT, &column);
    MPI_Type_commit(&column);
    MPI_Pack(data, 1, column, packed, sizeof packed, &(int){0}, MPI_COMM_WORLD);
    MPI_Type_free(&column);
    return packed[0] == 1 && packed[1] == 3;
}

static MPI_Datatype array_of(MPI_Datatype old, bool distributed)
{
    const int ways[] = {MPI_DISTRIBUTE_BLOCK, MPI_DISTRIBUTE_CYCLIC, MPI_DISTRIBUTE_NONE};
    const int dimensions = 1 + draw(3), order = draw(2) ? MPI_ORDER_C : MPI_ORDER_FORTRAN;
    int sizes[3] = {0}, lengths[3] = {0}, starts[3] = {0}, way[3], block[3], grid[3], ranks = 1;
    for (int i = 0; i < dimensions; i++) {
        sizes[i] = 6 + draw(dimensions == 1 ? 30 : 3);
        lengths[i] = 1 + draw(sizes[i]);
        starts[i] = draw(sizes[i] - lengths[i] + 1);
        way[i] = ways[draw(3)];
        grid[i] = way[i] == MPI_DISTRIBUTE_NONE ? 1 : 1 + draw(3);
        block[i] = way[i] == MPI_DISTRIBUTE_CYCLIC && draw(2) ? 2 : MPI_DISTRIBUTE_DFLT_DARG;
        ranks *= grid[i];
    }
    const int rank = draw(ranks);
    MPI_Datatype made;
    if (distributed)
        EITHER_FORM(MPI_Type_create_darray(ranks, rank, dimensions, sizes, way, block, grid, order,
                                           old, &made),
                    MPI_Type_create_darray_c(ranks, rank, dimensions, AS_COUNTS(sizes), way, block,
                                             grid, order, old, &made));
    else
        EITHER_FORM(MPI_Type_create_subarray(dimensions, sizes, lengths, starts, order, old, &made),
                    MPI_Type_create_subarray_c(dimensions, AS_COUNTS(sizes), AS_COUNTS(lengths),
                                               AS_COUNTS(starts), order, old, &made));
    return made;
}

/* No byte is in it twice, and all lie between 0 and its extent. NOLINTNEXTLINE(misc-no-recursion)
 */
static MPI_Datatype random_type(int depth)
{
    const MPI_Datatype basic[] = {MPI_CHAR,   MPI_SHORT,      MPI_INT,
                                  MPI_DOUBLE, MPI_DOUBLE_INT, MPI_SHORT_INT};
    MPI_Datatype made, bounded;
    if (depth == 0) {
        MPI_Type_dup(basic[draw(LENGTH(basic))], &made);
        return made;
    }
    MPI_Datatype old = random_type(depth - 1), other = random_type(draw(depth));
    const MPI_Aint unit = span_of(old) > span_of(other) ? span_of(old) : span_of(other);
    const int length = 1 + draw(3), count = 1 + draw(5), stride = length + draw(3), first = draw(3);
    /* Three blocks in some order, of which one may be empty. */
    const int lengths[] = {length, draw(length + 1), length};
    const int places[] = {first * stride, (first + 1) % 3 * stride, (first + 2) % 3 * stride};
    const MPI_Aint bytes[] = {places[0] * unit, places[1] * unit, places[2] * unit};
    MPI_Aint extent = 5 * stride * unit;

    const int kind = draw(10);
    if (kind == 0)
        MPI_Type_contiguous(count, old, &made);
    else if (kind == 1)
        EITHER_FORM(MPI_Type_vector(count, length, stride, old, &made),
                    MPI_Type_vector_c(count, length, stride, old, &made));
    else if (kind == 2)
        MPI_Type_create_hvector(count, length, stride * unit, old, &made);
    else if (kind == 3)
        EITHER_FORM(MPI_Type_indexed(3, lengths, places, old, &made),
                    MPI_Type_indexed_c(3, AS_COUNTS(lengths), AS_COUNTS(places), old, &made));
    else if (kind == 4)
        MPI_Type_create_hindexed(3, lengths, bytes, old, &made);
    else if (kind == 5)
        MPI_Type_create_indexed_block(3, length, places, old, &made);
    else if (kind == 6)
        MPI_Type_create_hindexed_block(3, length, bytes, old, &made);
    else if (kind == 7)
        MPI_Type_create_struct(3, lengths, bytes, (MPI_Datatype[]){old, other, old}, &made);
    else
        made = array_of(old, kind == 8 && host_can_pack_darrays());
    if (kind == 0 || kind >= 8)
        extent = span_of(made);
    MPI_Type_create_resized(made, 0, extent, &bounded);
    MPI_Type_free(&made);
    MPI_Type_free(&other);
    MPI_Type_free(&old);
    return bounded;
}

static void bcast_either_way(void *buffer, int count, MPI_Datatype type, int root, bool blocking)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (blocking || !shmcoll_test_host_has_hook())
        IN_SHM(MPI_Bcast(buffer, count, type, root, MPI_COMM_WORLD));
    else
        IN_SHM(MPI_Ibcast(buffer, count, type, root, MPI_COMM_WORLD, &request));
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Rank 0 has the type and the others have bytes, so a fault in packing cannot hide one in
 * unpacking. */
static void random_types(void)
{
    const bool typed = rank_in(MPI_COMM_WORLD) == 0;
    for (int round = 0; round < shmcoll_test_number("types"); round++) {
        MPI_Datatype type = random_type(1 + round % 3);
        MPI_Type_commit(&type);
        int size, position = 0;
        MPI_Type_size(type, &size);
        const int wanted = 1 + draw(round % 2 ? 3 : 200);
        const int count = wanted * span_of(type) > 2 * MIB ? 1 : wanted;
        const size_t bytes = (size_t) count * span_of(type);
        if (size == 0 || bytes > 2 * MIB) {
            MPI_Type_free(&type);
            continue;
        }
        unsigned char *data = untouched_memory(bytes), *expected = untouched_memory(bytes);
        unsigned char *packed = untouched_memory(bytes), *reference = untouched_memory(bytes);
        for (size_t i = 0; i < bytes; i++)
            data[i] = (unsigned char) noise(round, i);
        MPI_Pack(data, count, type, reference, (int) bytes, &position, MPI_COMM_WORLD);
        MPI_Unpack(reference, position, &(int){0}, expected, count, type, MPI_COMM_WORLD);

        for (int root = 0; root < 2; root++) {
            bcast_either_way(typed ? data : packed, typed ? count : position,
                             typed ? type : MPI_BYTE, root, draw(2));
            REQUIRE(typed ? root == 0 || memcmp(data, expected, bytes) == 0
                          : memcmp(packed, reference, position) == 0,
                    "type %d was %s wrongly", round, typed ? "unpacked" : "packed");
            memset(data, UNTOUCHED, bytes);
        }
        free(data), free(expected), free(packed), free(reference);
        MPI_Type_free(&type);
    }
}

/* ---- Cost ---- */

static void limit_growth_to(long kib)
{
    const rlim_t most = (rlim_t) (shmcoll_test_status_kib("VmSize") + kib) * KIB;
    REQUIRE(setrlimit(RLIMIT_AS, &(struct rlimit){most, RLIM_INFINITY}) == 0, "no limit");
}

/* For two ranks. One element of 1 GiB, or two of half that, with a hole in each row. */
static void one_large_element(void)
{
    enum { ROWS = 1024, USED = MIB, ROW = USED + 64 };
    const int rank = rank_in(MPI_COMM_WORLD), ones[] = {1, 1}, zeros[] = {0, 0};
    unsigned char *data = untouched_memory((size_t) ROWS * ROW),
                  *last = data + (size_t) (ROWS - 1) * ROW;
    MPI_Datatype whole, halves[2];
    MPI_Type_vector(ROWS, USED, ROW, MPI_BYTE, &whole);
    MPI_Type_commit(&whole);
    for (int i = 0; i < 2; i++) {
        MPI_Type_create_subarray(2, (int[]){ROWS, ROW}, (int[]){ROWS, USED / 2},
                                 (int[]){0, i * USED / 2}, MPI_ORDER_C, MPI_BYTE, &halves[i]);
        MPI_Type_commit(&halves[i]);
    }
    limit_growth_to(100 * KIB); /* most of it for a thread's stack and its heap */

    for (int root = 0; root < 2; root++) {
        last[USED - 1] = last[USED] = (unsigned char) (10 * root + rank);
        bcast_either_way(data, 1, whole, root, root == 0);
        REQUIRE(last[USED - 1] == 11 * root && last[USED] == 10 * root + rank, "bcast %d is wrong",
                root);
    }
    last[0] = last[USED / 2] = (unsigned char) rank;
    IN_SHM(MPI_Alltoallw(MPI_IN_PLACE, ones, zeros, halves, data, ones, zeros, halves,
                         MPI_COMM_WORLD));
    REQUIRE(last[0] == 0 && last[USED / 2] == 1, "the transpose is wrong");
    MPI_Type_free(&whole), MPI_Type_free(&halves[0]), MPI_Type_free(&halves[1]);
    free(data);
}

static void move_in_little_memory(MPI_Datatype type)
{
    MPI_Type_commit(&type);
    unsigned char *data = untouched_memory(span_of(type)), *last = data + span_of(type) - 1;
    *last = (unsigned char) rank_in(MPI_COMM_WORLD);
    const long before = shmcoll_test_status_kib("VmHWM");
    IN_SHM(MPI_Bcast(data, 1, type, 1, MPI_COMM_WORLD));
    const long grown = shmcoll_test_status_kib("VmHWM") - before;
    REQUIRE(*last == 1 && grown < 40 * KIB, "it gave %d and took %ld KiB", *last, grown);
    MPI_Type_free(&type);
    free(data);
}

/* Reading a copy of each member for each time that it occurs would take gigabytes. */
static void many_members(void)
{
    enum { MEMBERS = 200000, LEVELS = 18 };
    static int ones[MEMBERS];
    static MPI_Aint places[MEMBERS];
    static MPI_Datatype types[MEMBERS];
    MPI_Datatype part, type;
    MPI_Type_contiguous(3, MPI_DOUBLE, &part);
    for (int i = 0; i < MEMBERS; i++)
        ones[i] = 1, places[i] = 24 * (MPI_Aint) i, types[i] = part;
    MPI_Type_create_struct(MEMBERS, ones, places, types, &type);
    MPI_Type_free(&part);
    move_in_little_memory(type);

    MPI_Type_contiguous(1, MPI_BYTE, &type);
    for (int level = 0; level < LEVELS; level++) {
        part = type;
        MPI_Type_create_struct(2, ones, (MPI_Aint[]){0, span_of(part)},
                               (MPI_Datatype[]){part, part}, &type);
        MPI_Type_free(&part);
    }
    move_in_little_memory(type);
}

/* NOLINTEND(clang-analyzer-optin.mpi.*) */

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        {"random", random_types, MPI_THREAD_SINGLE},
        {"one-large-element", one_large_element, MPI_THREAD_SINGLE},
        {"many-members", many_members, MPI_THREAD_SINGLE},
    };
    return shmcoll_test_main(argc, argv, scenarios, LENGTH(scenarios));
}
