/* The built-in reductions, in a version for each instruction set. */
#ifndef SHMCOLL_KERNEL_REDUCE_H
#define SHMCOLL_KERNEL_REDUCE_H

#include "shmcoll.h"

enum { SHMCOLL_TYPE_COUNT = SHMCOLL_PAIR_DOUBLE_DOUBLE + 1, SHMCOLL_OP_COUNT = SHMCOLL_MAXLOC + 1 };

/* out[i] = left[i] op right[i]. `out` may be `left` or `right` but must not overlap them
 * otherwise. No pointer need be aligned. Every version gives the same bits. */
typedef void shmcoll_reduce_loop(void *out, const void *left, const void *right, size_t count);

typedef struct {
    const char *name;
    uint8_t element_bytes[SHMCOLL_TYPE_COUNT];
    shmcoll_reduce_loop *loop[SHMCOLL_TYPE_COUNT][SHMCOLL_OP_COUNT]; /* NULL if not defined */
} shmcoll_kernels;

/* In the order of SHMCOLL_CPU's choices. On Arm the baseline is NEON. */
typedef enum {
    SHMCOLL_ISA_AUTO,
    SHMCOLL_ISA_BASELINE,
    SHMCOLL_ISA_AVX2,
    SHMCOLL_ISA_AVX512
} shmcoll_isa;

/* The best version that this CPU runs, no wider than `widest`. */
const shmcoll_kernels *shmcoll_kernels_select(shmcoll_isa widest);

#endif
