/* What a rank knows about its team. */
#ifndef SHMCOLL_COLL_TEAM_H
#define SHMCOLL_COLL_TEAM_H

#include "base/settings.h"
#include "coll/bulk.h"
#include "coll/routes.h"
#include "coll/select.h"
#include "kernel/reduce.h"
#include "shm/region.h"
#include "sync/channel.h"
#include "sync/wait.h"

/* What all ranks must see alike. The leader leaves it in the region's note. */
typedef struct {
    shmcoll_settings settings;
    uint32_t crowded;
} shmcoll_terms;

struct shmcoll_team {
    shmcoll_channel channel;
    int32_t rank, size;
    shmcoll_routes routes;
    shmcoll_choices choices;
    const shmcoll_kernels *kernels;
    shmcoll_wait_policy wait;
    shmcoll_scratch scratch;
    uint64_t calls[SHMCOLL_ALGORITHM_COUNT];
    shmcoll_bulk bulk;
    shmcoll_region region;
    shmcoll_terms terms;
};

static inline int64_t shmcoll_team_setting(const shmcoll_team *team, shmcoll_setting setting)
{
    return team->terms.settings.value[setting];
}

#endif
