/* The source of the reduction loops, as macros that reduce.c expands for each type and each
 * instruction set. */
#ifndef SHMCOLL_KERNEL_REDUCE_LOOPS_H
#define SHMCOLL_KERNEL_REDUCE_LOOPS_H

#include <stddef.h>

#include "kernel/half.h"

/* ---- Operations on one element ---- */

/* For unsigned types. 1U keeps the narrow ones from being promoted to int, which could overflow. */
#define WRAPPING_SUM(l, r) ((l) + (r))
#define WRAPPING_PROD(l, r) (1U * (l) * (r))

/* Given two NaNs a CPU returns the one that it was handed first, and compilers swap operands at
 * will. So if the left operand is a NaN, the right one is replaced by 0. */
#define UNLESS_NAN(l, r) ((l) == (l) ? (r) : 0)
#define REAL_SUM(l, r) ((l) + UNLESS_NAN(l, r))
#define REAL_PROD(l, r) ((l) *UNLESS_NAN(l, r))

/* The left operand stays unless the right one beats it, which settles NaNs and signed zeros. */
#define BELOW(a, b) ((a) < (b))
#define ABOVE(a, b) ((a) > (b))
#define LESSER(l, r) (BELOW(r, l) ? (r) : (l))
#define GREATER(l, r) (ABOVE(r, l) ? (r) : (l))

#define LOGICAL_AND(l, r) (((l) != 0) & ((r) != 0))
#define LOGICAL_OR(l, r) (((l) | (r)) != 0)
#define LOGICAL_XOR(l, r) (((l) != 0) ^ ((r) != 0))
#define BITWISE_AND(l, r) ((l) & (r))
#define BITWISE_OR(l, r) ((l) | (r))
#define BITWISE_XOR(l, r) ((l) ^ (r))

/* ---- Loops ---- */

/* No iteration reads what another writes, even when `out` is an operand. Told so, the compiler
 * vectorises with no test for overlap. */
#ifdef __clang__
#define VECTORISED _Pragma("clang loop vectorize(assume_safety) interleave_count(2)")
#else
#define VECTORISED _Pragma("GCC ivdep") _Pragma("GCC unroll 2")
#endif

/* The attribute and the loop hint of each instruction set. `scalar` is for loops that none helps.
 */
#define TARGET_scalar
#define TARGET_baseline
/* Every CPU with AVX2 has F16C too. */
#define TARGET_avx2 __attribute__((target("avx2,f16c")))
#define TARGET_avx512 __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl,f16c")))
#define HINT_scalar
#define HINT_baseline VECTORISED
#define HINT_avx2 VECTORISED
#define HINT_avx512 VECTORISED

/* Declares `name` as `type` at any address, in memory of any declared type. */
#define UNALIGNED(name, type) typedef type name __attribute__((aligned(1), may_alias))

#define LOOP_HEAD(name) \
    static void name(void *out, const void *left, const void *right, size_t count)

#define COMBINE_AT(index, type, OP)                      \
    do {                                                 \
        const type l = ((const element *) left)[index];  \
        const type r = ((const element *) right)[index]; \
        ((element *) out)[index] = (type) OP(l, r);      \
    } while (0)

#define LOOP(isa, name, type, OP)                                              \
    TARGET_##isa LOOP_HEAD(isa##_##name)                                       \
    {                                                                          \
        UNALIGNED(element, type);                                              \
        if (__builtin_expect(count == 1, 1)) {                                 \
            COMBINE_AT(0, type, OP);                                           \
            return;                                                            \
        }                                                                      \
        HINT_##isa for (size_t i = 0; i < count; i++) COMBINE_AT(i, type, OP); \
    }

/* The textbook formula, without C's recovery of infinities. Volatile products cannot be fused
 * with the sums under any flags, whereas GCC 12's vectoriser fuses them even when told not to. */
#define COMPLEX_PROD_LOOP(type)                                         \
    LOOP_HEAD(scalar_complex_prod_##type)                               \
    {                                                                   \
        UNALIGNED(part, type);                                          \
        const part *l = left;                                           \
        const part *r = right;                                          \
        for (size_t re = 0, im = 1; re < 2 * count; re += 2, im += 2) { \
            const volatile type re_re = l[re] * r[re];                  \
            const volatile type im_im = l[im] * r[im];                  \
            const volatile type re_im = l[re] * r[im];                  \
            const volatile type im_re = l[im] * r[re];                  \
            ((part *) out)[re] = re_re - im_im;                         \
            ((part *) out)[im] = re_im + im_re;                         \
        }                                                               \
    }

/* Padding is neither read nor written: a buffer may end with its last index. */
#define LOCATION_LOOP(name, pair, value_type, index_type, BEATS)                           \
    LOOP_HEAD(scalar_##name)                                                               \
    {                                                                                      \
        UNALIGNED(value, value_type);                                                      \
        UNALIGNED(index, index_type);                                                      \
        for (size_t at = 0; at < count * sizeof(pair); at += sizeof(pair)) {               \
            const size_t index_at = at + offsetof(pair, index);                            \
            const value_type l = *(const value *) ((const char *) left + at);              \
            const value_type r = *(const value *) ((const char *) right + at);             \
            const index_type l_index = *(const index *) ((const char *) left + index_at);  \
            const index_type r_index = *(const index *) ((const char *) right + index_at); \
            const bool right_wins = BEATS(r, l) || (r == l && r_index < l_index);          \
            *(value *) ((char *) out + at) = right_wins ? r : l;                           \
            *(index *) ((char *) out + index_at) = right_wins ? r_index : l_index;         \
        }                                                                                  \
    }

/* ---- All the loops of a type ---- */

#define ORDER_LOOPS(isa, name, type)    \
    LOOP(isa, min_##name, type, LESSER) \
    LOOP(isa, max_##name, type, GREATER)

/* Only MIN and MAX depend on the sign. */
#define INTEGER_LOOPS(isa, bits, signed_type, unsigned_type) \
    ORDER_LOOPS(isa, int##bits, signed_type)                 \
    LOOP(isa, sum_##bits, unsigned_type, WRAPPING_SUM)       \
    LOOP(isa, prod_##bits, unsigned_type, WRAPPING_PROD)     \
    LOOP(isa, land_##bits, unsigned_type, LOGICAL_AND)       \
    LOOP(isa, lor_##bits, unsigned_type, LOGICAL_OR)         \
    LOOP(isa, lxor_##bits, unsigned_type, LOGICAL_XOR)       \
    LOOP(isa, band_##bits, unsigned_type, BITWISE_AND)       \
    LOOP(isa, bor_##bits, unsigned_type, BITWISE_OR)         \
    LOOP(isa, bxor_##bits, unsigned_type, BITWISE_XOR)

#define REAL_LOOPS(isa, type)                          \
    ORDER_LOOPS(isa, type, type)                       \
    LOOP(isa, sum_##type, type, REAL_SUM)              \
    LOOP(isa, prod_##type, type, REAL_PROD)            \
    LOOP_HEAD(isa##_complex_sum_##type)                \
    {                                                  \
        isa##_sum_##type(out, left, right, 2 * count); \
    }

/* A 16-bit float is computed on as a float. MIN and MAX return an operand's own bits. */
#define HALF_LOOPS(isa, type)                   \
    LOOP(isa, min_##type, type, lesser_##type)  \
    LOOP(isa, max_##type, type, greater_##type) \
    LOOP(isa, sum_##type, type, add_##type)     \
    LOOP(isa, prod_##type, type, multiply_##type)

#define HALF_OPERATION(name, type, result)                           \
    SHMCOLL_INLINE type name##_##type(type left, type right)         \
    {                                                                \
        const float l = widen_##type(left), r = widen_##type(right); \
        return result;                                               \
    }
#define HALF_OPERATIONS(type)                                      \
    HALF_OPERATION(lesser, type, BELOW(r, l) ? right : left)       \
    HALF_OPERATION(greater, type, ABOVE(r, l) ? right : left)      \
    HALF_OPERATION(add, type, narrow_##type(l + unless_nan(l, r))) \
    HALF_OPERATION(multiply, type, narrow_##type(l *unless_nan(l, r)))
HALF_OPERATIONS(float16)
HALF_OPERATIONS(bfloat16)

/* F16C converts eight float16 in one instruction, with the same results as half.h. Compilers do not
 * use it in loops by themselves. `result` is made from the operands, or from their floats. */
#define F16C_LOOP(isa, name, result)                                        \
    TARGET_##isa LOOP_HEAD(isa##_##name)                                    \
    {                                                                       \
        size_t i = 0;                                                       \
        for (; i < count / 8; i++) {                                        \
            const __m128i a = _mm_loadu_si128((const __m128i *) left + i);  \
            const __m128i b = _mm_loadu_si128((const __m128i *) right + i); \
            const __m256 l = _mm256_cvtph_ps(a), r = _mm256_cvtph_ps(b);    \
            _mm_storeu_si128((__m128i *) out + i, result);                  \
        }                                                                   \
        baseline_##name((__m128i *) out + i, (const __m128i *) left + i,    \
                        (const __m128i *) right + i, count % 8);            \
    }
#define F16C_NARROW(floats) _mm256_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT)
#define F16C_UNLESS_NAN(l, r) _mm256_and_ps(r, _mm256_cmp_ps(l, l, _CMP_EQ_OQ))
/* A comparison gives NaNs with all bits set, which stay so when narrowed. */
#define F16C_PICK(a, b, takes_b) _mm_blendv_epi8(a, b, F16C_NARROW(takes_b))
#define F16C_LOOPS(isa)                                                               \
    F16C_LOOP(isa, min_float16, F16C_PICK(a, b, _mm256_cmp_ps(r, l, _CMP_LT_OQ)))     \
    F16C_LOOP(isa, max_float16, F16C_PICK(a, b, _mm256_cmp_ps(r, l, _CMP_GT_OQ)))     \
    F16C_LOOP(isa, sum_float16, F16C_NARROW(_mm256_add_ps(l, F16C_UNLESS_NAN(l, r)))) \
    F16C_LOOP(isa, prod_float16, F16C_NARROW(_mm256_mul_ps(l, F16C_UNLESS_NAN(l, r))))

#define PAIR_LOOPS(name, value_type, index_type)                             \
    typedef struct {                                                         \
        value_type value;                                                    \
        index_type index;                                                    \
    } pair_##name;                                                           \
    LOCATION_LOOP(minloc_##name, pair_##name, value_type, index_type, BELOW) \
    LOCATION_LOOP(maxloc_##name, pair_##name, value_type, index_type, ABOVE)

#endif
