/* The built-in reductions' loops and tables. Inside MPICH we do not choose the compiler's flags, so
 * vectorisation is asked for by pragmas and target attributes. */
#ifdef __clang__
/* Sanitizers and low optimisation levels leave loops scalar, and that is no fault. */
#pragma clang diagnostic ignored "-Wpass-failed"
#else
#pragma GCC optimize("tree-vectorize", "vect-cost-model=dynamic")
#endif

#include "kernel/reduce.h"

#include <float.h>

#include "kernel/reduce_loops.h"

/* ---- Loops that no instruction set speeds up ---- */

#ifdef __SIZEOF_INT128__
INTEGER_LOOPS(scalar, 128, __int128_t, __uint128_t)
#define IF_INT128(...) __VA_ARGS__
#else
#define IF_INT128(...) 0, NULL
#endif

#if LDBL_MANT_DIG == 113 || defined(__SIZEOF_FLOAT128__)
#if LDBL_MANT_DIG == 113
typedef long double float128;
#else
typedef __float128 float128;
#endif
REAL_LOOPS(scalar, float128)
COMPLEX_PROD_LOOP(float128)
#define IF_FLOAT128(...) __VA_ARGS__
#else
#define IF_FLOAT128(...) 0, NULL
#endif

typedef long double long_double;
REAL_LOOPS(scalar, long_double)
COMPLEX_PROD_LOOP(float)
COMPLEX_PROD_LOOP(double)
COMPLEX_PROD_LOOP(long_double)
PAIR_LOOPS(int16_int32, int16_t, int32_t)
PAIR_LOOPS(int32_int32, int32_t, int32_t)
PAIR_LOOPS(int64_int32, int64_t, int32_t)
PAIR_LOOPS(int64_int64, int64_t, int64_t)
PAIR_LOOPS(float_int32, float, int32_t)
PAIR_LOOPS(double_int32, double, int32_t)
PAIR_LOOPS(long_double_int32, long double, int32_t)
PAIR_LOOPS(float_float, float, float)
PAIR_LOOPS(double_double, double, double)

/* ---- Loops with a version for each instruction set ---- */

#define WORD_LOOPS(isa, bits)                               \
    INTEGER_LOOPS(isa, bits, int##bits##_t, uint##bits##_t) \
    ORDER_LOOPS(isa, uint##bits, uint##bits##_t)

#define VECTOR_LOOPS(isa)   \
    WORD_LOOPS(isa, 8)      \
    WORD_LOOPS(isa, 16)     \
    WORD_LOOPS(isa, 32)     \
    WORD_LOOPS(isa, 64)     \
    REAL_LOOPS(isa, float)  \
    REAL_LOOPS(isa, double) \
    HALF_LOOPS(isa, bfloat16)

/* ---- The tables ---- */

/* Each gives the size of an element, and then its loops. */
#define CELL(OP, isa, name) [SHMCOLL_##OP] = isa##_##name
#define ORDER(isa, name) CELL(MIN, isa, min_##name), CELL(MAX, isa, max_##name)
#define INTEGER(isa, sign, bits)                                                                  \
    (bits) / 8, ORDER(isa, sign##bits), CELL(SUM, isa, sum_##bits), CELL(PROD, isa, prod_##bits), \
        CELL(LAND, isa, land_##bits), CELL(LOR, isa, lor_##bits), CELL(LXOR, isa, lxor_##bits),   \
        CELL(BAND, isa, band_##bits), CELL(BOR, isa, bor_##bits), CELL(BXOR, isa, bxor_##bits)
#define REAL(isa, type) \
    sizeof(type), ORDER(isa, type), CELL(SUM, isa, sum_##type), CELL(PROD, isa, prod_##type)
#define COMPLEX(isa, type) \
    2 * sizeof(type), CELL(SUM, isa, complex_sum_##type), CELL(PROD, scalar, complex_prod_##type)
#define PAIR(name) \
    sizeof(pair_##name), CELL(MINLOC, scalar, minloc_##name), CELL(MAXLOC, scalar, maxloc_##name)

#define ROW(type, bytes, ...) .element_bytes[type] = (bytes), .loop[type] = {__VA_ARGS__},
#define TYPE(NAME, name, ...) ROW(SHMCOLL_##NAME, __VA_ARGS__)

VECTOR_LOOPS(baseline)
HALF_LOOPS(baseline, float16)
static const shmcoll_kernels baseline = {
    .name = "baseline",
#define ISA baseline
#include "kernel/types.def"
#undef ISA
};

/* The counting build computes nothing, and need not spend the time to compile these. */
#if defined(__x86_64__) && !defined(SHMCOLL_COUNTING)
#define WIDER_VERSIONS
#include <immintrin.h>

VECTOR_LOOPS(avx2)
F16C_LOOPS(avx2)
static const shmcoll_kernels avx2 = {
    .name = "avx2",
#define ISA avx2
#include "kernel/types.def"
#undef ISA
};

VECTOR_LOOPS(avx512)
F16C_LOOPS(avx512)
static const shmcoll_kernels avx512 = {
    .name = "avx512",
#define ISA avx512
#include "kernel/types.def"
};
#endif

#undef TYPE
#define TYPE(NAME, name, ...) [SHMCOLL_##NAME] = (name),
const char *const shmcoll_type_names[SHMCOLL_TYPE_COUNT] = {
#include "kernel/types.def"
};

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
