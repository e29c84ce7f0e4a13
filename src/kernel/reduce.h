/* The built-in reductions, in a version for each instruction set. */
#ifndef SHMCOLL_KERNEL_REDUCE_H
#define SHMCOLL_KERNEL_REDUCE_H

#include "shmcoll.h"
#include "util/common.h"

enum {
#define TYPE(NAME, ...) SHMCOLL_ROW_OF_##NAME,
#include "kernel/types.def"
#undef TYPE
    SHMCOLL_TYPE_COUNT,
    SHMCOLL_OP_COUNT = SHMCOLL_MAXLOC + 1
};

extern const char *const shmcoll_type_names[SHMCOLL_TYPE_COUNT];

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

/* ---- Combiners ----
 *
 * One way to call a reduction, whether it is built in or the caller's. */

typedef struct {
    shmcoll_reduce_loop *loop; /* NULL for the caller's operation */
    size_t element_bytes;
    const shmcoll_reduction *reduction;
    void *spare; /* for the caller's operation: room for the longest operand */
    bool failed; /* the caller's operation returned an error */
} shmcoll_combiner;

void shmcoll_combine_by_callback(shmcoll_combiner *combiner, void *out, const void *left,
                                 const void *right, size_t count);

/* From this length on, fetching an operand ahead gains more than cutting it up costs. */
enum { SHMCOLL_FETCH_AHEAD_BYTES = 8192 };

/* The built-in loop, a stretch at a time, with `distant` fetched ahead. That is the operand that a
 * peer wrote: hardware prefetchers stop at each of its pages, and it is read only once. */
void shmcoll_combine_fetching(const shmcoll_combiner *combiner, char *out, const char *left,
                              const char *right, size_t count, const char *distant);

/* out = left op right, where `out` may be either operand. */
SHMCOLL_INLINE void shmcoll_combine(shmcoll_combiner *combiner, void *out, const void *left,
                                    const void *right, size_t count)
{
    if (combiner->loop)
        combiner->loop(out, left, right, count);
    else
        shmcoll_combine_by_callback(combiner, out, left, right, count);
}

#endif
