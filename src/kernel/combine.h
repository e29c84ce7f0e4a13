/* One way to call a reduction, whether it is built in or the caller's. */
#ifndef SHMCOLL_KERNEL_COMBINE_H
#define SHMCOLL_KERNEL_COMBINE_H

#include "base/compiler.h"
#include "kernel/reduce.h"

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
