/* Ranks in nested groups: by cache, NUMA node and package. */
#ifndef SHMCOLL_TOPO_HIERARCHY_H
#define SHMCOLL_TOPO_HIERARCHY_H

#include "topo/place.h"

typedef struct shmcoll_hierarchy shmcoll_hierarchy;

/* With NULL `places`, all ranks form one group in rank order. NULL if out of memory. */
shmcoll_hierarchy *shmcoll_hierarchy_create(const shmcoll_place *places, int32_t size);

void shmcoll_hierarchy_free(shmcoll_hierarchy *hierarchy);

#endif
