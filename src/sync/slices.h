/* Steps that share a reduction out: each lane of a circle combines one slice of a chunk.
 * They resume like those of step.h, and use cells. */
#ifndef SHMCOLL_SYNC_SLICES_H
#define SHMCOLL_SYNC_SLICES_H

#include "sync/step.h"
#include "topo/circle.h"

typedef struct {
    const shmcoll_lanes *lanes;
    size_t chunk_bytes;
    size_t slice_bytes; /* the last slices may be shorter, or empty */
    size_t element_bytes;
} shmcoll_slices;

shmcoll_slices shmcoll_slices_cut(const shmcoll_lanes *lanes, size_t bytes, size_t element_bytes);

/* Where this rank's slice starts in the chunk. */
size_t shmcoll_slices_own_offset(const shmcoll_slices *slices);

/* Every rank stages the slices of the others, and combines its own from the whole circle into its
 * place in `sink`. Leaves `step` sized for that slice. */
bool shmcoll_slices_combine(shmcoll_step *step, const shmcoll_slices *slices, const char *source,
                            char *sink);

/* Each lane posts its slice of `sink`; a rank that `collects` fills in the others. */
bool shmcoll_slices_collect(shmcoll_step *step, const shmcoll_slices *slices, char *sink,
                            bool collects);

#endif
