/* Every predefined operation on every type that allows it, against a scalar model. */
#include "harness.h"

#ifdef OPEN_MPI
#include <mpi-ext.h>
#endif

/* Fortran's REAL*16 is IEEE binary128, which x86's long double is not. */
#ifdef __SIZEOF_FLOAT128__
typedef __float128 quad;
#else
typedef long double quad;
#endif

/* ---- The model ---- */

typedef enum { NONE, SIGNED, UNSIGNED, BOOLEAN, FLOAT, DOUBLE, LONG_DOUBLE, QUAD } format;

typedef struct {
    format format;
    size_t bytes;
    size_t offset;
} field;

/* An integer is in `bits`, sign-extended; a floating-point number is in `real`. */
typedef struct {
    uint64_t bits;
    double real;
} scalar;

/* `second` is the imaginary part of a complex number, or the index of a pair. */
typedef struct {
    scalar first;
    scalar second;
} value;

typedef enum { SUM, PROD, MIN, MAX, LAND, LOR, LXOR, BAND, BOR, BXOR, MINLOC, MAXLOC } operation;

/* The sets of operations that the standard allows on its groups of types. */
enum {
    COMPLEX = 1 << SUM | 1 << PROD,
    REAL = COMPLEX | 1 << MIN | 1 << MAX,
    LOGICAL = 1 << LAND | 1 << LOR | 1 << LXOR,
    BYTE = 1 << BAND | 1 << BOR | 1 << BXOR,
    INTEGER = REAL | BYTE,
    C_INTEGER = INTEGER | LOGICAL,
    PAIR = 1 << MINLOC | 1 << MAXLOC
};

typedef struct {
    const char *name;
    MPI_Datatype handle;
    unsigned operations;
    format first;
    format second;
    size_t first_bytes; /* 0: the fields share the type's size equally */
    size_t second_offset;
} type_row;

typedef struct {
    field first;
    field second;
    size_t extent;
} shape;

static shape shape_of(const type_row *type)
{
    int size;
    MPI_Aint lower_bound;
    MPI_Aint extent;
    MPI_Type_size(type->handle, &size);
    MPI_Type_get_extent(type->handle, &lower_bound, &extent);
    const size_t share = type->second == NONE ? size : size / 2;
    const size_t bytes = type->first_bytes ? type->first_bytes : share;
    const size_t offset = type->first_bytes ? type->second_offset : share;
    return (shape){{type->first, bytes, 0}, {type->second, size - bytes, offset}, extent};
}

#define ACCESS(type, member)                                   \
    do {                                                       \
        if (write)                                             \
            *(type *) address = (type) s->member;              \
        s->member = (__typeof__(s->member)) *(type *) address; \
    } while (0)

/* Reads a field, after writing it if asked to. Both together cut a value to the field's width. */
static void access_field(field f, void *element, scalar *s, bool write)
{
    void *address = (char *) element + f.offset;
    if (f.format == FLOAT)
        ACCESS(float, real);
    else if (f.format == DOUBLE)
        ACCESS(double, real);
    else if (f.format == LONG_DOUBLE)
        ACCESS(long double, real);
    else if (f.format == QUAD)
        ACCESS(quad, real);
    else if (f.bytes == 1)
        ACCESS(uint8_t, bits);
    else if (f.bytes == 2)
        ACCESS(uint16_t, bits);
    else if (f.bytes == 4)
        ACCESS(uint32_t, bits);
    else if (f.bytes == 8)
        ACCESS(uint64_t, bits);
    if (f.format == SIGNED) {
        const uint64_t sign = (uint64_t) 1 << (8 * f.bytes - 1);
        s->bits = (s->bits ^ sign) - sign;
    }
}

static value store(const shape *s, void *element, value v)
{
    access_field(s->first, element, &v.first, true);
    access_field(s->second, element, &v.second, true);
    return v;
}

static value load(const shape *s, void *element)
{
    value v = {0};
    access_field(s->first, element, &v.first, false);
    access_field(s->second, element, &v.second, false);
    return v;
}

/* Integers use their full range, which shows saturation and wrong signedness. Floating-point
 * numbers are small, so that any order of operations is exact, and so are those that should tie. */
static scalar random_scalar(format f, bool small, uint64_t bits)
{
    const int little = (int) (bits % 7) - 3;
    if (f == NONE)
        return (scalar){0};
    if (f == BOOLEAN)
        return (scalar){.bits = bits % 3 != 0};
    if (f == SIGNED || f == UNSIGNED)
        return (scalar){.bits = small || (bits >> 8) % 2 ? (uint64_t) little : bits};
    return (scalar){.real = little};
}

static value input(const shape *s, operation op, int rank, size_t index)
{
    _Alignas(max_align_t) char scratch[64];
    const uint64_t bits = noise(rank, index);
    return store(s, scratch,
                 (value){random_scalar(s->first.format, op == MINLOC || op == MAXLOC, bits),
                         random_scalar(s->second.format, false, noise(bits, 0))});
}

static bool less(format f, scalar a, scalar b)
{
    if (f == SIGNED)
        return (int64_t) a.bits < (int64_t) b.bits;
    return f == UNSIGNED ? a.bits < b.bits : a.real < b.real;
}

static bool equal(scalar a, scalar b)
{
    return a.bits == b.bits && a.real == b.real;
}

static value combine(const shape *s, operation op, value a, value b)
{
    const scalar x = a.first;
    const scalar y = b.first;
    switch (op) {
    case SUM:
        return (value){{x.bits + y.bits, x.real + y.real}, {0, a.second.real + b.second.real}};
    case PROD:
        return (value){{x.bits * y.bits, x.real * y.real - a.second.real * b.second.real},
                       {0, x.real * b.second.real + a.second.real * y.real}};
    case LAND:
        return (value){.first.bits = x.bits && y.bits};
    case LOR:
        return (value){.first.bits = x.bits || y.bits};
    case LXOR:
        return (value){.first.bits = !x.bits != !y.bits};
    case BAND:
        return (value){.first.bits = x.bits & y.bits};
    case BOR:
        return (value){.first.bits = x.bits | y.bits};
    case BXOR:
        return (value){.first.bits = x.bits ^ y.bits};
    default:
        if (equal(x, y))
            return less(s->second.format, a.second, b.second) ? a : b;
        return less(s->first.format, x, y) == (op == MIN || op == MINLOC) ? a : b;
    }
}

/* ---- Predefined operations ---- */

typedef struct {
    const char *name;
    MPI_Op handle;
    operation model;
} op_row;

static void require_result(const type_row *type, const op_row *op, char *out, int count)
{
    const shape s = shape_of(type);
    const size_t end = s.second.offset + s.second.bytes;
    const int size = size_of(MPI_COMM_WORLD);
    for (int i = 0; i < count; i++) {
        _Alignas(max_align_t) char scratch[64];
        char *element = out + i * s.extent;
        value expected = input(&s, op->model, 0, i);
        for (int rank = 1; rank < size; rank++)
            expected = combine(&s, op->model, expected, input(&s, op->model, rank, i));
        expected = store(&s, scratch, expected);

        const value got = load(&s, element);
        REQUIRE(equal(got.first, expected.first) && equal(got.second, expected.second),
                "%s on %s: element %d of %d is wrong", op->name, type->name, i, count);
        REQUIRE(is_untouched(element + s.first.bytes, s.second.offset - s.first.bytes) &&
                    is_untouched(element + end, s.extent - end),
                "%s on %s: wrote the padding of element %d of %d", op->name, type->name, i, count);
    }
}

static void reduce_both_ways(const type_row *type, const op_row *op, int count)
{
    MPI_Comm world = MPI_COMM_WORLD;
    const shape s = shape_of(type);
    const size_t bytes = count * s.extent;
    const int rank = rank_in(world);
    const int root = count % size_of(world);
    /* The input's padding differs from the output's, so that a copy of it shows. */
    char *in = memset(untouched_memory(bytes), 0x11, bytes);
    char *out = untouched_memory(bytes);
    for (int i = 0; i < count; i++)
        store(&s, in + i * s.extent, input(&s, op->model, rank, i));

    IN_SHM(MPI_Allreduce(in, out, count, type->handle, op->handle, world));
    require_result(type, op, out, count);
    memset(out, UNTOUCHED, bytes);
    IN_SHM(MPI_Reduce(in, out, count, type->handle, op->handle, root, world));
    require_result(type, op, out, rank == root ? count : 0);
    free(in);
    free(out);
}

/* clang-format off */
#define OP(name) {"MPI_" #name, MPI_##name, name}
#define TYPE(handle, operations, format) {#handle, handle, operations, format, NONE, 0, 0}
#define TWO(handle, operations, format) {#handle, handle, operations, format, format, 0, 0}
#define WITH_INT(handle, type, format) \
    {#handle, handle, PAIR, format, SIGNED, sizeof(type), \
     sizeof(type) < sizeof(int) ? sizeof(int) : sizeof(type)}
/* clang-format on */

/* Hosts differ in which of the two gets an error that belongs to no communicator. */
static void handle_errors_by(MPI_Errhandler handler)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, handler);
}

/* Built in, a call that MPICH's bindings refuse is never offered. Those of 4.3 refuse
 * MPI_COMPLEX32. */
static bool is_offered(const type_row *type, const op_row *op)
{
    _Alignas(max_align_t) char in[64] = {0}, inout[64] = {0};
    if (!shmcoll_test_built_in() || strcmp(type->name, "MPI_COMPLEX32") != 0)
        return true;
    handle_errors_by(MPI_ERRORS_RETURN);
    const int error = MPI_Reduce_local(in, inout, 0, type->handle, op->handle);
    handle_errors_by(MPI_ERRORS_ARE_FATAL);
    return error == MPI_SUCCESS;
}

/* An MPI that was built without Fortran or C++ lacks their types, or leaves them empty. */
static int size_or_zero(MPI_Datatype type)
{
    int bytes = 0;
    handle_errors_by(MPI_ERRORS_RETURN);
    const bool known = type != MPI_DATATYPE_NULL && MPI_Type_size(type, &bytes) == MPI_SUCCESS;
    handle_errors_by(MPI_ERRORS_ARE_FATAL);
    return known ? bytes : 0;
}

static void reduce_with_each_op(const type_row *type)
{
    const op_row ops[] = {OP(SUM),  OP(PROD), OP(MIN), OP(MAX),  OP(LAND),   OP(LOR),
                          OP(LXOR), OP(BAND), OP(BOR), OP(BXOR), OP(MINLOC), OP(MAXLOC)};
    static const int counts[] = {1, 6, 131, 9001};
    if (size_or_zero(type->handle) == 0)
        return;
    for (size_t i = 0; i < LENGTH(ops); i++)
        if (type->operations & 1U << ops[i].model && is_offered(type, &ops[i]))
            for (size_t j = 0; j < LENGTH(counts); j++)
                reduce_both_ways(type, &ops[i], counts[j]);
}

static void predefined(void)
{
    const type_row types[] = {
#include "types.def"
    };
    for (size_t i = 0; i < LENGTH(types); i++)
        reduce_with_each_op(&types[i]);
}

/* Built without Fortran, MPICH 4 lacks these, and in MPICH 5 they make no type. */
#pragma weak MPI_Type_create_f90_integer
#pragma weak MPI_Type_create_f90_real
#pragma weak MPI_Type_create_f90_complex

/* The standard counts these among the predefined types, though they have no names. */
static void fortran_kinds(void)
{
    MPI_Datatype integer_9 = MPI_DATATYPE_NULL;
    MPI_Datatype real_6;
    MPI_Datatype real_15;
    MPI_Datatype complex_15;
    if (MPI_Type_create_f90_integer)
        MPI_Type_create_f90_integer(9, &integer_9);
    if (integer_9 == MPI_DATATYPE_NULL) {
        shmcoll_test_skip("the MPI was built without Fortran");
        return;
    }
    MPI_Type_create_f90_real(6, MPI_UNDEFINED, &real_6);
    MPI_Type_create_f90_real(15, MPI_UNDEFINED, &real_15);
    MPI_Type_create_f90_complex(15, MPI_UNDEFINED, &complex_15);
    const type_row types[] = {TYPE(integer_9, INTEGER, SIGNED), TYPE(real_6, REAL, FLOAT),
                              TYPE(real_15, REAL, DOUBLE), TWO(complex_15, COMPLEX, DOUBLE)};
    for (size_t i = 0; i < LENGTH(types); i++)
        reduce_with_each_op(&types[i]);
}

/* ---- 16-bit floats ---- */

/* Patterns of the first power of two above which odd numbers are not exact, and of 1. */
typedef struct {
    const char *name;
    MPI_Datatype handle;
    uint16_t large, one;
} half_row;

/* Rank 0 has large + 2 * i. The last rank has 1, so every sum is a tie. The others have 0. */
static void reduce_halves(const half_row *type, int count)
{
    const int rank = rank_in(MPI_COMM_WORLD), last = size_of(MPI_COMM_WORLD) - 1;
    uint16_t *in = untouched_memory(3 * sizeof *in * count), *sum = in + count, *most = sum + count;
    for (int i = 0; i < count; i++)
        in[i] = rank == 0 ? type->large + i % 100 : rank == last ? type->one : 0;
    IN_SHM(MPI_Allreduce(in, sum, count, type->handle, MPI_SUM, MPI_COMM_WORLD));
    IN_SHM(MPI_Allreduce(in, most, count, type->handle, MPI_MAX, MPI_COMM_WORLD));
    for (int i = 0; i < count; i++)
        REQUIRE(sum[i] == type->large + i % 100 + i % 2 && most[i] == type->large + i % 100,
                "element %d of %d %s has sum %#x and maximum %#x", i, count, type->name, sum[i],
                most[i]);
    free(in);
}

static void halves(void)
{
    const half_row types[] = {
#ifdef MPIX_C_FLOAT16
        {"MPIX_C_FLOAT16", MPIX_C_FLOAT16, 0x6800, 0x3c00},
#endif
#ifdef MPIX_SHORT_FLOAT
        {"MPIX_SHORT_FLOAT", MPIX_SHORT_FLOAT, 0x6800, 0x3c00},
#endif
#ifdef MPI_REAL2
        {"MPI_REAL2", MPI_REAL2, 0x6800, 0x3c00},
#endif
#ifdef MPIX_BFLOAT16
        {"MPIX_BFLOAT16", MPIX_BFLOAT16, 0x4380, 0x3f80},
#endif
        {"none", MPI_DATATYPE_NULL, 0, 0}};
    bool any = false;
    for (size_t i = 0; i < LENGTH(types); i++) {
        const int bytes = size_or_zero(types[i].handle);
        for (int count = 3; bytes == 2 && count < 100000; count *= 29)
            reduce_halves(&types[i], count);
        any |= bytes == 2;
    }
    if (!any)
        shmcoll_test_skip("the MPI has no 16-bit float");
}

/* ---- The same bits everywhere ---- */

/* Numbers whose sum depends on the order, zeros of either sign, and NaNs with different payloads.
 */
static uint64_t awkward_double(int rank, size_t index)
{
    const uint64_t sign = (uint64_t) 1 << 63;
    const uint64_t bits = noise(rank, index);
    const uint64_t sign_and_fraction = bits & (sign | (((uint64_t) 1 << 52) - 1));
    if (index % 5 == 1)
        return bits & sign;
    if (index % 5 == 2 && bits % 2)
        return sign_and_fraction | (uint64_t) 0xFFF << 51;
    return sign_and_fraction | (1013 + (bits >> 52) % 20) << 52;
}

static uint64_t digest_of_allreduce(MPI_Op op, int count, int late_rank)
{
    const int rank = rank_in(MPI_COMM_WORLD);
    /* Ranks align their buffers differently, so one's vector loop is another's scalar tail. */
    uint64_t *memory = untouched_memory((count + rank) * sizeof *memory);
    uint64_t *data = memory + rank;
    for (int i = 0; i < count; i++)
        data[i] = awkward_double(rank, i);
    if (rank == late_rank)
        sleep_microseconds(500);
    IN_SHM(MPI_Allreduce(MPI_IN_PLACE, data, count, MPI_DOUBLE, op, MPI_COMM_WORLD));

    uint64_t digest = 0;
    for (int i = 0; i < count; i++)
        digest = noise(digest, data[i]);
    free(memory);
    return digest;
}

static void same_bits(void)
{
    const op_row ops[] = {OP(SUM), OP(PROD), OP(MIN), OP(MAX)};
    static const int counts[] = {3, 7, 40, 1001, 40003};
    const int last = size_of(MPI_COMM_WORLD) - 1;
    uint64_t digest = 0;
    for (size_t i = 0; i < LENGTH(ops); i++)
        for (size_t j = 0; j < LENGTH(counts); j++) {
            const uint64_t first = digest_of_allreduce(ops[i].handle, counts[j], 0);
            REQUIRE(digest_of_allreduce(ops[i].handle, counts[j], last) == first,
                    "%s of %d doubles depends on which rank comes last", ops[i].name, counts[j]);
            digest = noise(digest, first);
        }
    REQUIRE(shmcoll_test_agree(digest), "the ranks' results differ");
}

int main(int argc, char **argv)
{
    static const scenario scenarios[] = {
        {"predefined", predefined, MPI_THREAD_SINGLE},
        {"fortran-kinds", fortran_kinds, MPI_THREAD_SINGLE},
        {"halves", halves, MPI_THREAD_SINGLE},
        {"same-bits", same_bits, MPI_THREAD_SINGLE},
    };
    return shmcoll_test_main(argc, argv, scenarios, LENGTH(scenarios));
}
