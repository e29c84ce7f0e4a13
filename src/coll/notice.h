/* Short messages of the engine's own, sent in stamped lines. They resume like steps. */
#ifndef SHMCOLL_COLL_NOTICE_H
#define SHMCOLL_COLL_NOTICE_H

#include "shmcoll.h"
#include "sync/step.h"

/* Starts zeroed, and can be used again when done. */
typedef struct {
    shmcoll_step step;
    int phase;
} shmcoll_notice;

/* Cheaper than zeroing. */
static inline void shmcoll_notice_init(shmcoll_notice *notice)
{
    notice->step.begun = false;
    notice->phase = 0;
}

/* The root's `value`, of up to a line, reaches all: down the usual tree, or along `links`. */
bool shmcoll_notice_spread(shmcoll_notice *notice, shmcoll_team *team, int32_t root, void *value,
                           size_t bytes);
bool shmcoll_notice_release(shmcoll_notice *notice, shmcoll_team *team, const shmcoll_links *links,
                            void *value, size_t bytes);

/* Every rank's `value` becomes the largest of all. */
bool shmcoll_notice_largest(shmcoll_notice *notice, shmcoll_team *team, uint64_t *value);

#endif
