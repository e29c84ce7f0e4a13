/* A region: a segment that is charged to the node's ledger. It has a header, a common area, and one
 * slab for each rank.
 *
 * The leader creates it and sends the segment id to the others. Every rank, the leader too, then
 * joins. Once the ranks have agreed on how that went, all seal its segment or all leave. */
#ifndef SHMCOLL_SYS_REGION_H
#define SHMCOLL_SYS_REGION_H

#include <sys/types.h>

#include "sys/ledger.h"
#include "sys/segment.h"

/* All zero when nothing is held. */
typedef struct {
    shmcoll_segment segment;
    char *slabs; /* rank r's zeroed slab starts at slabs + r * slab_bytes */
    size_t slab_bytes;
    void *common; /* zeroed, and aligned to 128; the leader may fill it before the others join */
    /* Set while this rank has a reference. The last rank to drop one refunds this ledger. */
    shmcoll_ledger *ledger;
    pid_t process; /* that created or joined it */
} shmcoll_region;

/* What a region costs. `slab_bytes` is rounded up to whole pages, here and below. */
uint64_t shmcoll_region_bytes(int ranks, uint64_t slab_bytes, uint64_t common_bytes);

/* Declines with LIMIT, FULL or SYSTEM, holding nothing. */
shmcoll_status shmcoll_region_create(shmcoll_region *region, int ranks, size_t slab_bytes,
                                     size_t common_bytes);

/* Maps the region unless this rank created it, checks its header, and reserves this rank's slab.
 * Keeps no descriptor. Declines with APART, FULL or SYSTEM; the caller must still leave. */
shmcoll_status shmcoll_region_join(shmcoll_region *region, const shmcoll_segment_id *segment_id,
                                   int rank);

/* Whether this is a forked child's copy. The child's exit handlers may free a team, but the parent
 * is still the rank, so the child must change nothing that is shared. */
bool shmcoll_region_inherited(const shmcoll_region *region);

/* Local, and safe in any state. */
void shmcoll_region_leave(shmcoll_region *region);

#endif
