/* A region: a segment that is charged to the node's ledger. It has a header, a common area, and one
 * slab for each rank.
 *
 * The leader creates it and sends the segment id to the others. Every rank, the leader too, then
 * joins. Once the ranks have agreed on how that went, all seal its segment or all leave. */
#ifndef SHMCOLL_SYS_REGION_H
#define SHMCOLL_SYS_REGION_H

#include <sys/types.h>

#include "sys/segment.h"
#include "util/atomic.h"

/* ---- The ledger, in ledger.c: the count of shared memory that a job holds on a node ---- */

/* Equal in two processes only if they count in the same ledger. */
typedef struct {
    uint64_t word[2];
} shmcoll_ledger_id;

typedef struct {
    /* Written before any other rank sees the ledger, and never again. */
    shmcoll_ledger_id id;
    uint64_t limit_bytes;
    /* Any rank changes these, by atomic updates. They publish no other data. */
    shmcoll_word used_kib;
    shmcoll_word peak_kib;
} shmcoll_ledger;

/* A private one until shmcoll_node_attach succeeds. A ledger lasts until the process exits. */
shmcoll_ledger *shmcoll_ledger_current(void);

shmcoll_ledger_id shmcoll_ledger_identify(const shmcoll_ledger *ledger);

/* False, with nothing charged, if the limit would be passed. */
bool shmcoll_ledger_charge(shmcoll_ledger *ledger, uint64_t bytes);

void shmcoll_ledger_refund(shmcoll_ledger *ledger, uint64_t bytes);

/* Prepares zeroed shared memory as a ledger with this process's limit. */
void shmcoll_ledger_init(shmcoll_ledger *ledger, int ranks);

/* The private ledger's default limit is for the most ranks that it has been told of here. */
void shmcoll_ledger_expect(int ranks);

/* Makes `ledger` the current one; it must then stay mapped. False if another thread of this process
 * has already adopted it through a mapping of its own. */
bool shmcoll_ledger_adopt(shmcoll_ledger *ledger);

/* What shmcoll_node_query reports from now on. */
void shmcoll_ledger_set_crowded(bool is_crowded);

/* ---- Regions ---- */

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
