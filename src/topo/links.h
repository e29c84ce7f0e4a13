/* One rank's view of a tree. */
#ifndef SHMCOLL_TOPO_LINKS_H
#define SHMCOLL_TOPO_LINKS_H

#include <stdint.h>

typedef struct {
    const int32_t *rank;
    int32_t count;
} shmcoll_ranks;

typedef struct {
    shmcoll_ranks parent;   /* one rank, or none at the root */
    shmcoll_ranks children; /* the nearest first */
} shmcoll_links;

#endif
