/* Seeded random sequences of collectives with nothing between them, so that ranks run ahead of one
 * another and cells are reused while the root, the size and the algorithm change. */
#include "harness.h"

#include <stdio.h>

/* Buffers repeat after a prime number of elements. That makes them quick to fill and check, and
 * data from the wrong cell still differs. */
enum { PERIOD = 1021, MAX_EXTENT = 16, MARGIN = 128 };

/* ---- Elements ---- */

/* A value is kept as an integer, small enough for sums to be exact in every type. */
typedef struct {
    const char *name;
    MPI_Datatype type;
    MPI_Op op;
    size_t extent;
    uint32_t mask;
    uint32_t (*combine)(uint32_t left, uint32_t right);
    void (*store)(char *element, uint32_t value);
} element_kind;

#define DEFINE_STORE(name, type)                    \
    static void name(char *element, uint32_t value) \
    {                                               \
        const type converted = (type) value;        \
        memcpy(element, &converted, sizeof(type));  \
    }
DEFINE_STORE(store_uint8, uint8_t)
DEFINE_STORE(store_uint16, uint16_t)
DEFINE_STORE(store_uint32, uint32_t)
DEFINE_STORE(store_float, float)
DEFINE_STORE(store_double, double)

static uint32_t add(uint32_t left, uint32_t right)
{
    return left + right;
}

static uint32_t larger(uint32_t left, uint32_t right)
{
    return left > right ? left : right;
}

static void combine_elements(uint32_t (*combine)(uint32_t, uint32_t), const char *in, char *inout,
                             int count, MPI_Datatype type)
{
    MPI_Aint lower_bound;
    MPI_Aint extent;
    MPI_Type_get_extent(type, &lower_bound, &extent);
    for (MPI_Aint at = 0; at < count * extent; at += extent) {
        uint32_t left;
        uint32_t right;
        memcpy(&left, in + at, sizeof left);
        memcpy(&right, inout + at, sizeof right);
        store_uint32(inout + at, combine(left, right));
    }
}

/* NOLINTBEGIN(readability-non-const-parameter): MPI fixes the signatures. */
static void add_elements(void *in, void *inout, int *count, MPI_Datatype *type)
{
    combine_elements(add, in, inout, *count, *type);
}

static void compose_elements(void *in, void *inout, int *count, MPI_Datatype *type)
{
    combine_elements(compose, in, inout, *count, *type);
}
/* NOLINTEND(readability-non-const-parameter) */

/* ---- One call ---- */

typedef struct {
    char description[160];
    const char *path;
    uint64_t stream;
    const element_kind *kind;
    int count;
    int root;
    bool in_place;
    char *in;
    char *out;
} call;

static int rank;
static int size;

static size_t bytes_of(const call *c)
{
    return c->count * c->kind->extent;
}

/* One period of the combined data of ranks `first` to `last`. Returns its size. */
static size_t make_period(const call *c, int first, int last, char *period)
{
    const element_kind *kind = c->kind;
    const size_t count = c->count < PERIOD ? c->count : PERIOD;
    memset(period, UNTOUCHED, count * kind->extent);
    for (size_t i = 0; i < count; i++) {
        uint32_t value = noise(c->stream + first, i) & kind->mask;
        for (int owner = first + 1; owner <= last; owner++)
            value = kind->combine(value, noise(c->stream + owner, i) & kind->mask);
        kind->store(period + i * kind->extent, value);
    }
    return count * kind->extent;
}

static void fill(const call *c, char *buffer)
{
    char period[PERIOD * MAX_EXTENT];
    const size_t step = make_period(c, rank, rank, period);
    for (size_t at = 0, end = bytes_of(c); at < end; at += step)
        memcpy(buffer + at, period, end - at < step ? end - at : step);
}

static void require_data(const call *c, const char *buffer, int first, int last)
{
    char period[PERIOD * MAX_EXTENT];
    const size_t step = make_period(c, first, last, period);
    for (size_t at = 0, end = bytes_of(c); at < end; at += step)
        REQUIRE(memcmp(buffer + at, period, end - at < step ? end - at : step) == 0,
                "%s: wrong %s after byte %zu", c->description, buffer == c->in ? "input" : "output",
                at);
}

/* ---- Operations ---- */

static void run_barrier(const call *c)
{
    ON_PATH(c->path, MPI_Barrier(MPI_COMM_WORLD));
}

static void run_bcast(const call *c)
{
    if (rank == c->root)
        fill(c, c->out);
    ON_PATH(c->path, MPI_Bcast(c->out, c->count, c->kind->type, c->root, MPI_COMM_WORLD));
    require_data(c, c->out, c->root, c->root);
}

static void run_reduce(const call *c)
{
    const bool in_place = c->in_place && rank == c->root;
    /* The output matters at the root only, so the others may pass anything. */
    char *out = c->in_place && rank != c->root ? NULL : c->out;
    fill(c, in_place ? c->out : c->in);
    ON_PATH(c->path, MPI_Reduce(in_place ? MPI_IN_PLACE : c->in, out, c->count, c->kind->type,
                                c->kind->op, c->root, MPI_COMM_WORLD));
    if (rank == c->root)
        require_data(c, c->out, 0, size - 1);
    else
        REQUIRE(is_untouched(c->out, bytes_of(c)), "%s: wrote off the root", c->description);
    if (!in_place)
        require_data(c, c->in, rank, rank);
}

static void run_allreduce(const call *c)
{
    fill(c, c->in_place ? c->out : c->in);
    ON_PATH(c->path, MPI_Allreduce(c->in_place ? MPI_IN_PLACE : c->in, c->out, c->count,
                                   c->kind->type, c->kind->op, MPI_COMM_WORLD));
    require_data(c, c->out, 0, size - 1);
    if (!c->in_place)
        require_data(c, c->in, rank, rank);
}

static const struct {
    const char *name;
    void (*run)(const call *c);
} operations[] = {
    {"barrier", run_barrier},
    {"bcast", run_bcast},
    {"reduce", run_reduce},
    {"allreduce", run_allreduce},
};

/* ---- The sequence ---- */

static uint64_t seed;

/* All ranks draw the same numbers. */
static size_t draw(size_t bound)
{
    static uint64_t drawn;
    return noise(seed, drawn++) % bound;
}

/* Thresholds lie at powers of two and at multiples of a line's payload, so half of the sizes fall
 * within an element of those. The others are spread over every order of magnitude. */
static int draw_count(size_t extent, size_t max_bytes)
{
    size_t orders = 1;
    while ((size_t) 1 << orders <= max_bytes)
        orders++;
    const size_t power = (size_t) 1 << draw(orders);
    size_t bytes = power + draw(power);
    if (draw(2))
        bytes = draw(4) ? power : (48 + 4 * draw(4)) * (1 + draw(16));
    const int count = (int) ((bytes < max_bytes ? bytes : max_bytes) / extent + draw(3)) - 1;
    return count < 0 ? 0 : count;
}

/* Differs between ranks. Mostly whole elements, sometimes any byte. */
static size_t draw_offset(size_t extent)
{
    const size_t offset = noise(draw(SIZE_MAX), rank) % 64;
    return MARGIN + (draw(4) ? offset / extent * extent : offset);
}

/* With across=N the job has several nodes, and SHMCOLL_MULTI_NODE is N. */
static const char *path_of(const call *c, void (*run)(const call *))
{
    if (!shmcoll_test_given("across") || run == run_barrier || c->count == 0)
        return "shm";
    int type_size;
    MPI_Type_size(c->kind->type, &type_size);
    if (c->count * type_size > shmcoll_test_number("across"))
        return "multi-node-size";
    for (int r = 1; r < size && run != run_bcast && c->kind->combine == compose; r++)
        if (shmcoll_test_node_of(r) < shmcoll_test_node_of(r - 1))
            return "multi-node-order";
    return "shm";
}

static void run_calls(const element_kind *kinds, size_t kind_count)
{
    const size_t max_bytes = shmcoll_test_number("bytes");
    const int calls = shmcoll_test_number("calls");
    char *in = untouched_memory(max_bytes + 4 * MARGIN);
    char *out = untouched_memory(max_bytes + 4 * MARGIN);
    size_t operation = 0;
    int root = 0;
    int slow_rank = 0;

    for (int number = 0; number < calls; number++) {
        /* Runs of one operation from one root let some ranks get far enough ahead to fill a ring.
         */
        if (number % 128 < 96 || number % 32 == 0) {
            operation = draw(LENGTH(operations));
            root = (int) draw(size);
        }
        if (number % 32 == 0)
            slow_rank = (int) draw(size);

        call c = {.kind = &kinds[draw(kind_count)], .root = root};
        c.stream = draw(SIZE_MAX);
        c.count = draw_count(c.kind->extent, max_bytes);
        c.in_place = draw(3) == 0;
        c.in = in + draw_offset(c.kind->extent);
        c.out = out + draw_offset(c.kind->extent);
        c.path = path_of(&c, operations[operation].run);
        /* MPICH 4.0 crashes on this. */
        if (operations[operation].run == run_reduce && shmcoll_test_given("across") && root != 0 &&
            strcmp(c.path, "shm") != 0)
            c.in_place = false;
        snprintf(c.description, sizeof c.description, "call %d, %s of %d %s, root %d%s", number,
                 operations[operation].name, c.count, c.kind->name, root,
                 c.in_place ? ", in place" : "");

        memset(c.out - MARGIN, UNTOUCHED, bytes_of(&c) + 2 * MARGIN);
        if (draw(8) == 0 && rank == slow_rank)
            sleep_microseconds(500);
        operations[operation].run(&c);
        REQUIRE(is_untouched(c.out - MARGIN, MARGIN) && is_untouched(c.out + bytes_of(&c), MARGIN),
                "%s: wrote outside the buffer", c.description);
    }
    free(in);
    free(out);
}

static void random_calls(void)
{
    rank = rank_in(MPI_COMM_WORLD);
    size = size_of(MPI_COMM_WORLD);
    seed = shmcoll_test_number("seed");

    MPI_Op ordered;
    MPI_Op commutative;
    MPI_Datatype spaced;
    MPI_Op_create(compose_elements, false, &ordered);
    MPI_Op_create(add_elements, true, &commutative);
    MPI_Type_create_resized(MPI_UINT32_T, 0, 12, &spaced);
    MPI_Type_commit(&spaced);
    /* Between nodes the host combines, and MPICH 4.0 compares unsigned numbers as signed. */
    const uint32_t uint16_mask = shmcoll_test_given("across") ? 0x7FFF : 0xFFFF;
    const element_kind kinds[] = {
        {"uint8 sums", MPI_UINT8_T, MPI_SUM, 1, 0xFF, add, store_uint8},
        {"uint16 maxima", MPI_UINT16_T, MPI_MAX, 2, uint16_mask, larger, store_uint16},
        {"int sums", MPI_INT, MPI_SUM, 4, 0xFFFFF, add, store_uint32},
        {"float sums", MPI_FLOAT, MPI_SUM, 4, 0xFFFF, add, store_float},
        {"double sums", MPI_DOUBLE, MPI_SUM, 8, 0xFFFFF, add, store_double},
        {"sums with holes", spaced, commutative, 12, UINT32_MAX, add, store_uint32},
        {"ordered maps", MPI_UINT32_T, ordered, 4, UINT32_MAX, compose, store_uint32},
        {"ordered maps with holes", spaced, ordered, 12, UINT32_MAX, compose, store_uint32},
    };
    size_t kind_count = LENGTH(kinds);
    while (!shmcoll_test_number("ordered") && kinds[kind_count - 1].op == ordered)
        kind_count--;
    run_calls(kinds, kind_count);
    MPI_Type_free(&spaced);
    MPI_Op_free(&ordered);
    MPI_Op_free(&commutative);
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {{"random", random_calls, MPI_THREAD_SINGLE}};
    return shmcoll_test_main(argc, argv, scenarios, LENGTH(scenarios));
}
