/* A rank's private buffers, each as long as the longest span. */
#ifndef SHMCOLL_COLL_SCRATCH_H
#define SHMCOLL_COLL_SCRATCH_H

#include <stdlib.h>

#include "kernel/copy.h"

typedef struct {
    char *source; /* a chunk of input, packed */
    char *sink;   /* a chunk of output before it is unpacked, or a partial result */
    char *spare;  /* for the combiner, or for an element that two chunks share */
} shmcoll_scratch;

/* One block, freed through `source`. All NULL if out of memory. */
static inline shmcoll_scratch shmcoll_scratch_create(size_t span_bytes)
{
    char *block = aligned_alloc(SHMCOLL_LINE_BYTES, 3 * span_bytes);
    if (!block)
        return (shmcoll_scratch){0};
    return (shmcoll_scratch){block, block + span_bytes, block + 2 * span_bytes};
}

#endif
