/* Every version of the loops that this CPU runs, against expectations worked out one element at a
 * time. */
#include <float.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "kernel/reduce.h"

#define LENGTH(array) (sizeof(array) / sizeof *(array))

#ifdef __SIZEOF_INT128__
typedef __uint128_t widest_integer;
#else
typedef uint64_t widest_integer;
#endif

#if LDBL_MANT_DIG == 113
typedef long double float128;
#define HAVE_FLOAT128 1
#elif defined(__SIZEOF_FLOAT128__)
typedef __float128 float128;
#define HAVE_FLOAT128 1
#endif

enum { MOST = 523, LARGEST_ELEMENT = 32, ROOM = (MOST + 2) * LARGEST_ELEMENT, UNTOUCHED = 0xa5 };

/* One operation on one type. Padding is UNTOUCHED in all three arrays. */
typedef struct {
    shmcoll_type type;
    shmcoll_op op;
    size_t bytes;
    unsigned char left[ROOM];
    unsigned char right[ROOM];
    unsigned char expected[ROOM];
} example;

typedef void element_maker(shmcoll_op op, void *left, void *right, void *expected);

static uint64_t random_bits(void)
{
    static uint64_t state = 88172645463325252U;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

/* ---- Integers ---- */

static widest_integer random_integer(widest_integer top_bit)
{
    const widest_integer any = (widest_integer) random_bits() << 32 << 32 | random_bits();
    const widest_integer choices[] = {0, 0, 1, top_bit, top_bit - 1, ~(widest_integer) 0, any, any};
    return choices[random_bits() % LENGTH(choices)];
}

static widest_integer integer_result(shmcoll_op op, widest_integer l, widest_integer r, bool l_less)
{
    const widest_integer results[] = {
        [SHMCOLL_SUM] = l + r,          [SHMCOLL_PROD] = l * r,  [SHMCOLL_MIN] = l_less ? l : r,
        [SHMCOLL_MAX] = l_less ? r : l, [SHMCOLL_LAND] = l && r, [SHMCOLL_LOR] = l || r,
        [SHMCOLL_LXOR] = !l != !r,      [SHMCOLL_BAND] = l & r,  [SHMCOLL_BOR] = l | r,
        [SHMCOLL_BXOR] = l ^ r};
    return results[op];
}

#define INTEGER_MAKER(type)                                                           \
    static void make_##type(shmcoll_op op, void *left, void *right, void *expected)   \
    {                                                                                 \
        const widest_integer top_bit = (widest_integer) 1 << (8 * sizeof(type) - 1);  \
        const type l = (type) random_integer(top_bit);                                \
        const type r = (type) random_integer(top_bit);                                \
        const type result =                                                           \
            (type) integer_result(op, (widest_integer) l, (widest_integer) r, l < r); \
        memcpy(left, &l, sizeof l);                                                   \
        memcpy(right, &r, sizeof r);                                                  \
        memcpy(expected, &result, sizeof result);                                     \
    }

/* ---- Floating point ---- */

/* The x87 format fills only the start of its type. */
#define VALUE_BYTES(type)                                       \
    _Generic((type) 0, long double                              \
             : LDBL_MANT_DIG == 64 ? 10 : sizeof(type), default \
             : sizeof(type))

#define PUT(type, to, offset, value) \
    memcpy((char *) (to) + (offset), &(type){value}, VALUE_BYTES(type))

static double random_finite(void)
{
    return (double) (int32_t) random_bits() / 3e7;
}

static double random_real(void)
{
    static const double odd[] = {
        0.0,      -0.0,      1.0,     NAN,          -NAN,
        INFINITY, -INFINITY, FLT_MAX, FLT_TRUE_MIN, __builtin_nan("0x7000000000000")};
    return random_bits() % 2 == 0 ? odd[random_bits() % LENGTH(odd)] : random_finite();
}

/* Volatile keeps the expectation from being fused or held at a higher precision. */
#define REAL_MAKERS(name, type)                                                                   \
    static void make_##name(shmcoll_op op, void *left, void *right, void *expected)               \
    {                                                                                             \
        const volatile type l = (type) random_real();                                             \
        const volatile type r = (type) random_real();                                             \
        const type results[] = {[SHMCOLL_SUM] = r != r ? r : l + r,                               \
                                [SHMCOLL_PROD] = r != r ? r : l * r,                              \
                                [SHMCOLL_MIN] = l > r ? r : l,                                    \
                                [SHMCOLL_MAX] = l < r ? r : l};                                   \
        PUT(type, left, 0, l);                                                                    \
        PUT(type, right, 0, r);                                                                   \
        PUT(type, expected, 0, l != l ? l : results[op]);                                         \
    }                                                                                             \
    static void make_complex_##name(shmcoll_op op, void *left, void *right, void *expected)       \
    {                                                                                             \
        type l[2];                                                                                \
        type r[2];                                                                                \
        for (size_t part = 0; part < 2; part++) {                                                 \
            PUT(type, left, part * sizeof(type), l[part] = (type) random_finite() / 3);           \
            PUT(type, right, part * sizeof(type), r[part] = (type) random_finite() / 3);          \
        }                                                                                         \
        const volatile type terms[] = {l[0] * r[0], l[1] * r[1], l[0] * r[1], l[1] * r[0]};       \
        PUT(type, expected, 0, op == SHMCOLL_SUM ? l[0] + r[0] : terms[0] - terms[1]);            \
        PUT(type, expected, sizeof(type), op == SHMCOLL_SUM ? l[1] + r[1] : terms[2] + terms[3]); \
    }

/* ---- 16-bit floats, from their definition ---- */

/* Infinity's pattern counts as the next power of two, which is where rounding puts the border. */
static double magnitude_of(uint32_t bits, int mantissa_bits)
{
    const int exponent = (int) (bits >> mantissa_bits), bias = (1 << (14 - mantissa_bits)) - 1;
    const uint32_t mantissa = bits % (1U << mantissa_bits) + (exponent ? 1U << mantissa_bits : 0);
    return ldexp(mantissa, (exponent ? exponent : 1) - bias - mantissa_bits);
}

static uint16_t infinity_of(int mantissa_bits)
{
    return (uint16_t) (0x7fff >> mantissa_bits << mantissa_bits);
}

static float value_of(uint16_t bits, int mantissa_bits)
{
    const uint16_t rest = bits & 0x7fff, infinity = infinity_of(mantissa_bits);
    const float magnitude = rest > infinity    ? NAN
                            : rest == infinity ? INFINITY
                                               : (float) magnitude_of(rest, mantissa_bits);
    return bits >> 15 ? -magnitude : magnitude;
}

/* Searches the patterns, which are in order of magnitude. */
static uint16_t nearest_to(float value, int mantissa_bits)
{
    const double wanted = fabsf(value);
    uint32_t below = 0, above = infinity_of(mantissa_bits);
    while (above - below > 1)
        *(magnitude_of((below + above) / 2, mantissa_bits) <= wanted ? &below : &above) =
            (below + above) / 2;
    const double middle =
        (magnitude_of(below, mantissa_bits) + magnitude_of(above, mantissa_bits)) / 2;
    const uint32_t nearest = wanted > middle || (wanted == middle && below % 2) ? above : below;
    return (uint16_t) (nearest | (signbit(value) ? 0x8000 : 0));
}

static uint16_t half_result(shmcoll_op op, uint16_t left, uint16_t right, int mantissa_bits)
{
    const volatile float l = value_of(left, mantissa_bits), r = value_of(right, mantissa_bits);
    const uint16_t quiet = (uint16_t) (1U << (mantissa_bits - 1));
    if (op == SHMCOLL_MIN || op == SHMCOLL_MAX)
        return (op == SHMCOLL_MIN ? l > r : l < r) ? right : left;
    if (isnan(l) || isnan(r))
        return (isnan(l) ? left : right) | quiet;
    const float result = op == SHMCOLL_SUM ? l + r : l * r;
    return nearest_to(isnan(result) ? copysignf(INFINITY, result) : result, mantissa_bits) |
           (isnan(result) ? quiet : 0);
}

#define HALF_MAKER(name, mantissa_bits)                                             \
    static void make_##name(shmcoll_op op, void *left, void *right, void *expected) \
    {                                                                               \
        const uint16_t l = (uint16_t) random_bits(), r = (uint16_t) random_bits();  \
        PUT(uint16_t, left, 0, l);                                                  \
        PUT(uint16_t, right, 0, r);                                                 \
        PUT(uint16_t, expected, 0, half_result(op, l, r, mantissa_bits));           \
    }

/* ---- Pairs, from so few values that ties are common ---- */

#define PAIR_MAKER(name, value_type, index_type)                                                 \
    typedef struct {                                                                             \
        value_type value;                                                                        \
        index_type index;                                                                        \
    } pair_##name;                                                                               \
    static void make_##name(shmcoll_op op, void *left, void *right, void *expected)              \
    {                                                                                            \
        int values[3];                                                                           \
        int indices[3];                                                                          \
        for (int side = 0; side < 2; side++) {                                                   \
            values[side] = (int) (random_bits() % 3) - 1;                                        \
            indices[side] = (int) (random_bits() % 200000) - 100000;                             \
        }                                                                                        \
        int winner = op == SHMCOLL_MINLOC ? values[1] < values[0] : values[1] > values[0];       \
        if (values[0] == values[1])                                                              \
            winner = indices[1] < indices[0];                                                    \
        values[2] = values[winner];                                                              \
        indices[2] = indices[winner];                                                            \
        void *const to[] = {left, right, expected};                                              \
        for (int side = 0; side < 3; side++) {                                                   \
            PUT(value_type, to[side], 0, (value_type) values[side]);                             \
            PUT(index_type, to[side], offsetof(pair_##name, index), (index_type) indices[side]); \
        }                                                                                        \
    }

INTEGER_MAKER(int8_t)
INTEGER_MAKER(int16_t)
INTEGER_MAKER(int32_t)
INTEGER_MAKER(int64_t)
INTEGER_MAKER(uint8_t)
INTEGER_MAKER(uint16_t)
INTEGER_MAKER(uint32_t)
INTEGER_MAKER(uint64_t)
#ifdef __SIZEOF_INT128__
INTEGER_MAKER(__int128_t)
#endif
REAL_MAKERS(float, float)
REAL_MAKERS(double, double)
REAL_MAKERS(long_double, long double)
#ifdef HAVE_FLOAT128
REAL_MAKERS(float128, float128)
#endif
HALF_MAKER(float16, 10)
HALF_MAKER(bfloat16, 7)
PAIR_MAKER(short_int, int16_t, int32_t)
PAIR_MAKER(int_int, int32_t, int32_t)
PAIR_MAKER(long_int, int64_t, int32_t)
PAIR_MAKER(long_long, int64_t, int64_t)
PAIR_MAKER(float_int, float, int32_t)
PAIR_MAKER(double_int, double, int32_t)
PAIR_MAKER(long_double_int, long double, int32_t)
PAIR_MAKER(float_float, float, float)
PAIR_MAKER(double_double, double, double)

#define INTEGER(type)                                        \
    {                                                        \
        make_##type, sizeof(type), SHMCOLL_SUM, SHMCOLL_BXOR \
    }
#define REAL(name, type)                                    \
    {                                                       \
        make_##name, sizeof(type), SHMCOLL_SUM, SHMCOLL_MAX \
    }
#define COMPLEX(name, type)                                              \
    {                                                                    \
        make_complex_##name, 2 * sizeof(type), SHMCOLL_SUM, SHMCOLL_PROD \
    }
#define PAIR(name)                                                       \
    {                                                                    \
        make_##name, sizeof(pair_##name), SHMCOLL_MINLOC, SHMCOLL_MAXLOC \
    }

static const struct {
    element_maker *make;
    size_t bytes;
    shmcoll_op first_op;
    shmcoll_op last_op;
} types[SHMCOLL_TYPE_COUNT] = {
    [SHMCOLL_INT8] = INTEGER(int8_t),
    [SHMCOLL_INT16] = INTEGER(int16_t),
    [SHMCOLL_INT32] = INTEGER(int32_t),
    [SHMCOLL_INT64] = INTEGER(int64_t),
#ifdef __SIZEOF_INT128__
    [SHMCOLL_INT128] = INTEGER(__int128_t),
#endif
    [SHMCOLL_UINT8] = INTEGER(uint8_t),
    [SHMCOLL_UINT16] = INTEGER(uint16_t),
    [SHMCOLL_UINT32] = INTEGER(uint32_t),
    [SHMCOLL_UINT64] = INTEGER(uint64_t),
    [SHMCOLL_FLOAT] = REAL(float, float),
    [SHMCOLL_DOUBLE] = REAL(double, double),
    [SHMCOLL_LONG_DOUBLE] = REAL(long_double, long double),
    [SHMCOLL_COMPLEX_FLOAT] = COMPLEX(float, float),
    [SHMCOLL_COMPLEX_DOUBLE] = COMPLEX(double, double),
    [SHMCOLL_COMPLEX_LONG_DOUBLE] = COMPLEX(long_double, long double),
#ifdef HAVE_FLOAT128
    [SHMCOLL_FLOAT128] = REAL(float128, float128),
    [SHMCOLL_COMPLEX_FLOAT128] = COMPLEX(float128, float128),
#endif
    [SHMCOLL_PAIR_INT16_INT32] = PAIR(short_int),
    [SHMCOLL_PAIR_INT32_INT32] = PAIR(int_int),
    [SHMCOLL_PAIR_INT64_INT32] = PAIR(long_int),
    [SHMCOLL_PAIR_INT64_INT64] = PAIR(long_long),
    [SHMCOLL_PAIR_FLOAT_INT32] = PAIR(float_int),
    [SHMCOLL_PAIR_DOUBLE_INT32] = PAIR(double_int),
    [SHMCOLL_PAIR_LONG_DOUBLE_INT32] = PAIR(long_double_int),
    [SHMCOLL_PAIR_FLOAT_FLOAT] = PAIR(float_float),
    [SHMCOLL_PAIR_DOUBLE_DOUBLE] = PAIR(double_double),
    [SHMCOLL_FLOAT16] = REAL(float16, uint16_t),
    [SHMCOLL_BFLOAT16] = REAL(bfloat16, uint16_t),
};

static bool allowed(shmcoll_op op, shmcoll_type type)
{
    return types[type].make != NULL && op >= types[type].first_op && op <= types[type].last_op;
}

/* ---- Running the loops ---- */

enum { OUT, LEFT, RIGHT };

/* Runs `count` elements from `first` on, with the result going to the buffer `target`. */
static void run(const shmcoll_kernels *kernels, const example *given, size_t first, size_t count,
                int target)
{
    static _Alignas(64) unsigned char buffers[3][ROOM];
    static unsigned char wanted[ROOM];
    const size_t start = first * given->bytes;
    const size_t bytes = count * given->bytes;
    const size_t shift[] = {random_bits() % 32, random_bits() % 32, random_bits() % 32};
    memset(buffers, UNTOUCHED, sizeof buffers);
    memset(wanted, UNTOUCHED, sizeof wanted);
    memcpy(&buffers[LEFT][shift[LEFT]], &given->left[start], bytes);
    memcpy(&buffers[RIGHT][shift[RIGHT]], &given->right[start], bytes);
    memcpy(&wanted[shift[target]], &given->expected[start], bytes);

    kernels->loop[given->type][given->op](&buffers[target][shift[target]],
                                          &buffers[LEFT][shift[LEFT]],
                                          &buffers[RIGHT][shift[RIGHT]], count);
    if (memcmp(buffers[target], wanted, ROOM) != 0)
        fail_msg("%s: type %d, operation %d, count %zu, into buffer %d", kernels->name, given->type,
                 given->op, count, target);
}

static void check(const shmcoll_kernels *kernels, shmcoll_type type, shmcoll_op op)
{
    static example given;
    memset(&given, UNTOUCHED, sizeof given);
    given.type = type;
    given.op = op;
    given.bytes = types[type].bytes;
    assert_int_equal(kernels->element_bytes[type], given.bytes);
    for (size_t at = 0; at < MOST * given.bytes; at += given.bytes)
        types[type].make(op, &given.left[at], &given.right[at], &given.expected[at]);

    static const size_t counts[] = {0, 2, 3, 4, 7, 8, 15, 17, 31, 33, 64, 97, 128, 255, MOST};
    for (size_t i = 0; i < LENGTH(counts); i++)
        for (int target = OUT; target <= RIGHT; target++)
            run(kernels, &given, 0, counts[i], target);
    for (size_t first = 0; first < MOST; first++)
        run(kernels, &given, first, 1, (int) (first % 3));
}

static void every_version_gives_the_expected_bits(void **state)
{
    (void) state;
    const shmcoll_kernels *previous = NULL;
    for (shmcoll_isa isa = SHMCOLL_ISA_BASELINE; isa <= SHMCOLL_ISA_AVX512; isa++) {
        const shmcoll_kernels *kernels = shmcoll_kernels_select(isa);
        if (kernels == previous)
            continue;
        previous = kernels;
        print_message("checking %s\n", kernels->name);
        for (int type = 0; type < SHMCOLL_TYPE_COUNT; type++)
            for (int op = 0; op < SHMCOLL_OP_COUNT; op++)
                if (allowed(op, type))
                    check(kernels, type, op);
    }
}

/* Every pattern meets zeros, infinities, the least values, and some that make ties and overflow. */
static void check_all_halves(shmcoll_type type, shmcoll_op op, int mantissa_bits)
{
    enum { ALL = 1 << 16 };
    static uint16_t left[ALL], right[ALL], expected[ALL], out[ALL];
    const uint16_t infinity = infinity_of(mantissa_bits);
    const uint16_t partners[] = {0,
                                 0x8000,
                                 1,
                                 infinity,
                                 infinity - 1,
                                 infinity + 1,
                                 nearest_to(0.5F, mantissa_bits),
                                 nearest_to(-1.5F, mantissa_bits)};
    for (size_t round = 0; round < LENGTH(partners); round++) {
        for (uint32_t i = 0; i < ALL; i++) {
            left[i] = (uint16_t) i;
            right[i] = partners[round];
            expected[i] = half_result(op, left[i], right[i], mantissa_bits);
        }
        for (shmcoll_isa isa = SHMCOLL_ISA_BASELINE; isa <= SHMCOLL_ISA_AVX512; isa++) {
            shmcoll_kernels_select(isa)->loop[type][op](out, left, right, ALL);
            assert_memory_equal(out, expected, sizeof out);
        }
    }
}

static void halves_round_to_nearest_even(void **state)
{
    (void) state;
    assert_int_equal(nearest_to(1, 10), 0x3c00);
    assert_int_equal(nearest_to(65520, 10), 0x7c00);
    assert_int_equal(nearest_to(-2, 7), 0xc000);
    for (shmcoll_op op = SHMCOLL_SUM; op <= SHMCOLL_MAX; op++) {
        check_all_halves(SHMCOLL_FLOAT16, op, 10);
        check_all_halves(SHMCOLL_BFLOAT16, op, 7);
    }
}

static void only_what_mpi_allows_is_supported(void **state)
{
    (void) state;
    for (int type = 0; type < SHMCOLL_TYPE_COUNT; type++)
        for (int op = 0; op < SHMCOLL_OP_COUNT; op++)
            assert_int_equal(shmcoll_op_supported(op, type), allowed(op, type));
    assert_false(shmcoll_op_supported((shmcoll_op) -1, SHMCOLL_INT8));
    assert_false(shmcoll_op_supported((shmcoll_op) SHMCOLL_OP_COUNT, SHMCOLL_INT8));
    assert_false(shmcoll_op_supported(SHMCOLL_SUM, (shmcoll_type) -1));
    assert_false(shmcoll_op_supported(SHMCOLL_SUM, (shmcoll_type) SHMCOLL_TYPE_COUNT));
}

static void selection_respects_the_limit(void **state)
{
    (void) state;
    assert_string_equal(shmcoll_kernels_select(SHMCOLL_ISA_BASELINE)->name, "baseline");
    assert_string_not_equal(shmcoll_kernels_select(SHMCOLL_ISA_AVX2)->name, "avx512");
    assert_ptr_equal(shmcoll_kernels_select(SHMCOLL_ISA_AUTO),
                     shmcoll_kernels_select(SHMCOLL_ISA_AVX512));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_version_gives_the_expected_bits),
        cmocka_unit_test(halves_round_to_nearest_even),
        cmocka_unit_test(only_what_mpi_allows_is_supported),
        cmocka_unit_test(selection_respects_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
