/* Trees for any root. Each function returns `rank`'s links as an array indexed by root, in one
 * block for free(), or NULL if out of memory. */
#ifndef SHMCOLL_TOPO_TREE_H
#define SHMCOLL_TOPO_TREE_H

#include "topo/hierarchy.h"
#include "topo/links.h"

/* In the order of the *_TREE settings' choices. */
typedef enum { SHMCOLL_KARY, SHMCOLL_KNOMIAL_1, SHMCOLL_KNOMIAL_2 } shmcoll_tree_shape;

/* A tree of this shape inside each group and among the groups' leaders, so that each group is
 * entered by one edge. The root leads every group that it is in. */
shmcoll_links *shmcoll_trees_create(const shmcoll_hierarchy *hierarchy, shmcoll_tree_shape shape,
                                    int32_t radix, int32_t rank);

/* Trees for operations that do not commute. Every subtree is a run of consecutive ranks, and each
 * child in turn extends its parent's run: downwards if its rank is lower, upwards otherwise. */
shmcoll_links *shmcoll_trees_create_ordered(int32_t size, int32_t radix, int32_t rank);

#endif
