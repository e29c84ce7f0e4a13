/* The pragmas and target attributes stand in for compiler flags, which a host's build chooses. */
#ifdef __clang__
/* Sanitizers and low optimisation levels leave loops scalar, and that is no fault. */
#pragma clang diagnostic ignored "-Wpass-failed"
#else
#pragma GCC optimize("tree-vectorize", "vect-cost-model=dynamic")
#endif

#include "kernel/reduce.h"

#include <float.h>

#include "kernel/reduce_loops.h"

/* ---- Rows of the table ---- */

#define ROW(type, bytes, ...) .element_bytes[type] = (bytes), .loop[type] = {__VA_ARGS__},

#define ORDER_CELLS(isa, name) [SHMCOLL_MIN] = isa##_min_##name, [SHMCOLL_MAX] = isa##_max_##name

#define INTEGER_ROW(isa, type, sign, bits)                                                \
    ROW(type, (bits) / 8, ORDER_CELLS(isa, sign##bits), [SHMCOLL_SUM] = isa##_sum_##bits, \
        [SHMCOLL_PROD] = isa##_prod_##bits, [SHMCOLL_LAND] = isa##_land_##bits,           \
        [SHMCOLL_LOR] = isa##_lor_##bits, [SHMCOLL_LXOR] = isa##_lxor_##bits,             \
        [SHMCOLL_BAND] = isa##_band_##bits, [SHMCOLL_BOR] = isa##_bor_##bits,             \
        [SHMCOLL_BXOR] = isa##_bxor_##bits)

#define REAL_ROWS(isa, TYPE, name, type)                                                        \
    ROW(SHMCOLL_##TYPE, sizeof(type), ORDER_CELLS(isa, name), [SHMCOLL_SUM] = isa##_sum_##name, \
        [SHMCOLL_PROD] = isa##_prod_##name)                                                     \
    ROW(SHMCOLL_COMPLEX_##TYPE, 2 * sizeof(type), [SHMCOLL_SUM] = isa##_complex_sum_##name,     \
        [SHMCOLL_PROD] = scalar_complex_prod_##name)

#define PAIR_ROW(TYPE, name)                                                               \
    ROW(SHMCOLL_PAIR_##TYPE, sizeof(pair_##name), [SHMCOLL_MINLOC] = scalar_minloc_##name, \
        [SHMCOLL_MAXLOC] = scalar_maxloc_##name)

/* ---- Loops that all versions share ---- */

#ifdef __SIZEOF_INT128__
INTEGER_LOOPS(scalar, 128, __int128_t, __uint128_t)
#define INT128_ROW INTEGER_ROW(scalar, SHMCOLL_INT128, int, 128)
#else
#define INT128_ROW
#endif

#if LDBL_MANT_DIG == 113
#define FLOAT128_ROWS REAL_ROWS(scalar, FLOAT128, long_double, long double)
#elif defined(__SIZEOF_FLOAT128__)
REAL_LOOPS(scalar, float128, __float128)
COMPLEX_PROD_LOOP(float128, __float128)
#define FLOAT128_ROWS REAL_ROWS(scalar, FLOAT128, float128, __float128)
#else
#define FLOAT128_ROWS
#endif

REAL_LOOPS(scalar, long_double, long double)
COMPLEX_PROD_LOOP(float, float)
COMPLEX_PROD_LOOP(double, double)
COMPLEX_PROD_LOOP(long_double, long double)
PAIR_LOOPS(int16_int32, int16_t, int32_t)
PAIR_LOOPS(int32_int32, int32_t, int32_t)
PAIR_LOOPS(int64_int32, int64_t, int32_t)
PAIR_LOOPS(int64_int64, int64_t, int64_t)
PAIR_LOOPS(float_int32, float, int32_t)
PAIR_LOOPS(double_int32, double, int32_t)
PAIR_LOOPS(long_double_int32, long double, int32_t)
PAIR_LOOPS(float_float, float, float)
PAIR_LOOPS(double_double, double, double)

/* ---- The versions ---- */

#define WORD_LOOPS(isa, bits)                               \
    INTEGER_LOOPS(isa, bits, int##bits##_t, uint##bits##_t) \
    ORDER_LOOPS(isa, uint##bits, uint##bits##_t)

#define WORD_ROWS(isa, bits)                       \
    INTEGER_ROW(isa, SHMCOLL_INT##bits, int, bits) \
    INTEGER_ROW(isa, SHMCOLL_UINT##bits, uint, bits)

/* clang-format off */
#define VERSION(isa)                                             \
    WORD_LOOPS(isa, 8)                                           \
    WORD_LOOPS(isa, 16)                                          \
    WORD_LOOPS(isa, 32)                                          \
    WORD_LOOPS(isa, 64)                                          \
    REAL_LOOPS(isa, float, float)                                \
    REAL_LOOPS(isa, double, double)                              \
    static const shmcoll_kernels isa = {                         \
        .name = #isa,                                            \
        WORD_ROWS(isa, 8)                                        \
        WORD_ROWS(isa, 16)                                       \
        WORD_ROWS(isa, 32)                                       \
        WORD_ROWS(isa, 64)                                       \
        INT128_ROW                                               \
        REAL_ROWS(isa, FLOAT, float, float)                      \
        REAL_ROWS(isa, DOUBLE, double, double)                   \
        REAL_ROWS(scalar, LONG_DOUBLE, long_double, long double) \
        FLOAT128_ROWS                                            \
        PAIR_ROW(INT16_INT32, int16_int32)                       \
        PAIR_ROW(INT32_INT32, int32_int32)                       \
        PAIR_ROW(INT64_INT32, int64_int32)                       \
        PAIR_ROW(INT64_INT64, int64_int64)                       \
        PAIR_ROW(FLOAT_INT32, float_int32)                       \
        PAIR_ROW(DOUBLE_INT32, double_int32)                     \
        PAIR_ROW(LONG_DOUBLE_INT32, long_double_int32)           \
        PAIR_ROW(FLOAT_FLOAT, float_float)                       \
        PAIR_ROW(DOUBLE_DOUBLE, double_double)                   \
    }
/* clang-format on */

/* The counting build computes nothing, and need not spend the time to compile these. */
#if defined(__x86_64__) && !defined(SHMCOLL_COUNTING)
#define WIDER_VERSIONS
#endif

VERSION(baseline);
#ifdef WIDER_VERSIONS
VERSION(avx2);
VERSION(avx512);
#endif

const shmcoll_kernels *shmcoll_kernels_select(shmcoll_isa widest)
{
    if (widest == SHMCOLL_ISA_BASELINE)
        return &baseline;
#ifdef WIDER_VERSIONS
    /* These tests also ask whether the kernel saves the wide registers. */
    __builtin_cpu_init();
    if (widest != SHMCOLL_ISA_AVX2 && __builtin_cpu_supports("avx512f") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512vl"))
        return &avx512;
    if (__builtin_cpu_supports("avx2"))
        return &avx2;
#endif
    return &baseline;
}

bool shmcoll_op_supported(shmcoll_op op, shmcoll_type type)
{
    return (unsigned) op < SHMCOLL_OP_COUNT && (unsigned) type < SHMCOLL_TYPE_COUNT &&
           baseline.loop[type][op] != NULL;
}
