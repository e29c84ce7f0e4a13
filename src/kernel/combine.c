/* The two ways to combine that are more than one call of a loop. */
#include "kernel/reduce.h"

#include <string.h>

#include "kernel/copy.h"

void shmcoll_combine_fetching(const shmcoll_combiner *combiner, char *out, const char *left,
                              const char *right, size_t count, const char *distant)
{
    enum { STRETCH_BYTES = 512, AHEAD_BYTES = 2048 };
    const size_t bytes = count * combiner->element_bytes;
    const size_t elements = STRETCH_BYTES / combiner->element_bytes;
    const size_t stretch = elements * combiner->element_bytes;
    size_t done = 0, fetched = 0;

    for (; done + stretch + AHEAD_BYTES <= bytes; done += stretch, count -= elements) {
        for (; fetched < done + stretch + AHEAD_BYTES; fetched += SHMCOLL_LINE_BYTES)
            shmcoll_prefetch_for_one_read(distant + fetched);
        combiner->loop(out + done, left + done, right + done, elements);
    }
    combiner->loop(out + done, left + done, right + done, count);
}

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
