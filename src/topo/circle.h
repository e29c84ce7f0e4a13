/* Arrangements for operations that have no root. A circle is a few neighbouring ranks that all
 * read each other. Each function returns one block for free(), or NULL if out of memory. */
#ifndef SHMCOLL_TOPO_CIRCLE_H
#define SHMCOLL_TOPO_CIRCLE_H

#include <stdbool.h>

#include "topo/hierarchy.h"
#include "topo/links.h"

/* Trees whose roots form one circle: data is gathered to the circle, exchanged inside it and
 * released from it. */
typedef struct {
    shmcoll_links links;  /* a member of the circle has no parent */
    shmcoll_ranks circle; /* the same list on every rank */
    bool flat;            /* every rank is in the circle */
    /* By rank, an order in which each subtree is a run that its leader starts. Children and the
     * circle are listed in this order. */
    const int32_t *position;
    int32_t reach; /* the ranks in this rank's subtree */
} shmcoll_crown;

/* No circle, and no rank with its children of one level, has more than `width` (2 or more)
 * members. Over a hierarchy without places, the subtrees are ascending runs of ranks, each led by
 * its lowest, so that folding children and circle in list order keeps rank order. */
shmcoll_crown *shmcoll_crown_create(const shmcoll_hierarchy *hierarchy, int32_t width,
                                    int32_t rank);

/* All ranks in circles of nearly equal size. A message is cut into one slice for each lane; seat
 * j of every circle belongs to lane j, and a tree joins the ranks of a lane. */
typedef struct {
    shmcoll_ranks circle; /* this rank's, by seat */
    int32_t seat;
    int32_t lanes;        /* the size of the smallest circle; higher seats have no lane */
    shmcoll_links across; /* this rank's lane, rooted in the circle of rank 0 */
    bool flat;            /* there is one circle */
    /* By rank: the same edges as `across`, rooted in that rank's circle. */
    const shmcoll_links **towards;
} shmcoll_lanes;

shmcoll_lanes *shmcoll_lanes_create(const shmcoll_hierarchy *hierarchy, int32_t width,
                                    int32_t rank);

#endif
