#include "kernel/combine.h"

#include <string.h>

void shmcoll_combine_by_callback(shmcoll_combiner *combiner, void *out, const void *left,
                                 const void *right, size_t count)
{
    const shmcoll_reduction *reduction = combiner->reduction;
    const size_t bytes = count * combiner->element_bytes;

    /* The callback overwrites its right operand, and the operands must not change sides. */
    if (out == left)
        left = memcpy(combiner->spare, left, bytes);
    if (out != right)
        memcpy(out, right, bytes);
    if (reduction->apply(reduction->context, left, out, count))
        combiner->failed = true;
}
