/* The 16-bit floats, IEEE binary16 and bfloat16, to and from float. Widening is exact. Narrowing
 * rounds to nearest even whatever the rounding mode. There are no branches, so that loops
 * vectorise on any CPU. */
#ifndef SHMCOLL_KERNEL_HALF_H
#define SHMCOLL_KERNEL_HALF_H

#include <stdint.h>

#include "util/common.h"

typedef uint16_t float16, bfloat16;

typedef union {
    float value;
    uint32_t bits;
} float_bits;

SHMCOLL_INLINE uint32_t blend(int condition, uint32_t if_true, uint32_t if_false)
{
    const uint32_t mask = -(uint32_t) condition;
    return (if_true & mask) | (if_false & ~mask);
}

/* UNLESS_NAN of reduce_loops.h, in a form that GCC does not turn into a branch. */
SHMCOLL_INLINE float unless_nan(float left, float right)
{
    return (float_bits){.bits = blend(left == left, (float_bits){right}.bits, 0)}.value;
}

/* Drops the low `shift` bits, rounding to nearest even. */
SHMCOLL_INLINE uint32_t round_off(uint32_t bits, int shift)
{
    return (bits + (UINT32_C(1) << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

SHMCOLL_INLINE float widen_bfloat16(bfloat16 half)
{
    return (float_bits){.bits = (uint32_t) half << 16}.value;
}

/* A NaN that arithmetic makes from bfloat16 values has no low bits, so rounding leaves it alone. */
SHMCOLL_INLINE bfloat16 narrow_bfloat16(float value)
{
    return (bfloat16) round_off((float_bits){value}.bits, 16);
}

enum {
    HALF_SHIFT = 13, /* from binary16's mantissa to float's */
    HALF_LEAST_NORMAL = 0x0400,
    HALF_INFINITY = 0x7c00,
    HALF_REBIAS = (127 - 15) << 23, /* adding it twice takes infinity's exponent to float's */
    FLOAT_INFINITY = 0x7f800000
};

SHMCOLL_INLINE float widen_float16(float16 half)
{
    const int32_t magnitude = half & 0x7fff;
    const uint32_t normal = ((uint32_t) magnitude << HALF_SHIFT) + HALF_REBIAS +
                            blend(magnitude >= HALF_INFINITY, HALF_REBIAS, 0);
    const uint32_t subnormal = (float_bits){(float) magnitude * 0x1p-24F}.bits;
    const uint32_t sign = (uint32_t) (half & 0x8000) << 16;
    return (float_bits){.bits = sign | blend(magnitude < HALF_LEAST_NORMAL, subnormal, normal)}
        .value;
}

SHMCOLL_INLINE float16 narrow_float16(float value)
{
    const uint32_t bits = (float_bits){value}.bits;
    const int32_t magnitude = (int32_t) (bits & INT32_MAX);
    const int is_subnormal = magnitude < HALF_REBIAS + (HALF_LEAST_NORMAL << HALF_SHIFT);

    /* A subnormal counts units of 2^-24. Scaling, truncating and subtracting are all exact. */
    const float units =
        (float_bits){.bits = blend(is_subnormal, (uint32_t) magnitude, 0)}.value * 0x1p24F;
    const int32_t whole = (int32_t) units;
    const float rest = units - (float) whole;
    const int32_t subnormal = whole + ((rest > 0.5F) | ((rest == 0.5F) & whole));

    const int32_t rounded = (int32_t) round_off((uint32_t) (magnitude - HALF_REBIAS), HALF_SHIFT);
    const uint32_t normal = rounded < HALF_INFINITY ? (uint32_t) rounded : HALF_INFINITY;
    const uint32_t payload = blend(magnitude > FLOAT_INFINITY, bits >> HALF_SHIFT & 0x3ff, 0);
    return (float16) ((bits >> 16 & 0x8000) | payload |
                      blend(is_subnormal, (uint32_t) subnormal, normal));
}

#endif
