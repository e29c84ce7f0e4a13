/* Bulk cells: a second, larger region that replaces the small cells when a long message comes.
 * The ranks agree on it through their stamped lines, with no call to the host. */
#ifndef SHMCOLL_COLL_BULK_H
#define SHMCOLL_COLL_BULK_H

#include "coll/notice.h"
#include "coll/scratch.h"
#include "shm/region.h"

typedef struct {
    shmcoll_region region;
    uint64_t requests; /* calls that wanted bulk cells; after a refusal, few of them ask again */

    /* An attempt under way. */
    int phase;
    shmcoll_notice notice;
    shmcoll_ticket ticket;
    uint64_t failed;
    shmcoll_scratch scratch;
} shmcoll_bulk;

/* Whether a call of `bytes` should make an attempt first. Asked once per call, on every rank. */
bool shmcoll_bulk_wanted(shmcoll_team *team, size_t bytes);

/* Advances the attempt; true when it is over. If it failed, the small cells go on serving. */
bool shmcoll_bulk_attempt(shmcoll_team *team);

#endif
