/* Peer lists: whom a rank reads, and who reads it, in each communication pattern. */
#ifndef SHMCOLL_TOPO_PEERS_H
#define SHMCOLL_TOPO_PEERS_H

#include <stdbool.h>
#include <stdint.h>

#include "config/settings.h"
#include "topo/hierarchy.h"

typedef struct {
    const int32_t *rank;
    int32_t count;
} shmcoll_ranks;

typedef struct {
    shmcoll_ranks parent;   /* one rank, or none at the root */
    shmcoll_ranks children; /* the nearest first */
} shmcoll_links;

/* ---- Trees ----
 *
 * Trees for any root. Each function returns `rank`'s links as an array indexed by root, in one
 * block for free(), or NULL if out of memory. */

/* In the order of the *_TREE settings' choices. */
typedef enum { SHMCOLL_KARY, SHMCOLL_KNOMIAL_1, SHMCOLL_KNOMIAL_2 } shmcoll_tree_shape;

/* A tree of this shape inside each group and among the groups' leaders, so that each group is
 * entered by one edge. The root leads every group that it is in. */
shmcoll_links *shmcoll_trees_create(const shmcoll_hierarchy *hierarchy, shmcoll_tree_shape shape,
                                    int32_t radix, int32_t rank);

/* Trees for operations that do not commute. Every subtree is a run of consecutive ranks, and each
 * child in turn extends its parent's run: downwards if its rank is lower, upwards otherwise. */
shmcoll_links *shmcoll_trees_create_ordered(int32_t size, int32_t radix, int32_t rank);

/* ---- Cliques ----
 *
 * Arrangements for operations that have no root. A clique is a few neighbouring ranks that all
 * read each other. Each function returns one block for free(), or NULL if out of memory. */

/* Trees whose roots form one clique: data is gathered to the clique, exchanged inside it and
 * released from it. */
typedef struct {
    shmcoll_links links;  /* a member of the clique has no parent */
    shmcoll_ranks clique; /* the same list on every rank */
    bool flat;            /* every rank is in the clique */
    /* By rank, an order in which each subtree is a run that its leader starts. Children and the
     * clique are listed in this order. */
    const int32_t *position;
    int32_t reach; /* the ranks in this rank's subtree */
} shmcoll_forest;

/* No clique, and no rank with its children of one level, has more than `width` (2 or more)
 * members. Over a hierarchy without places, the subtrees are ascending runs of ranks, each led by
 * its lowest, so that folding children and clique in list order keeps rank order. */
shmcoll_forest *shmcoll_forest_create(const shmcoll_hierarchy *hierarchy, int32_t width,
                                      int32_t rank);

/* All ranks in cliques of nearly equal size. A message is cut into one slice for each lane; seat
 * j of every clique belongs to lane j, and a tree joins the ranks of a lane. */
typedef struct {
    shmcoll_ranks clique; /* this rank's, by seat */
    int32_t index;
    int32_t slice_count;  /* the size of the smallest clique; higher seats have no lane */
    shmcoll_links across; /* this rank's lane, rooted in the clique of rank 0 */
    bool flat;            /* there is one clique */
    /* By rank: the same edges as `across`, rooted in that rank's clique. */
    const shmcoll_links **towards;
} shmcoll_slice_trees;

shmcoll_slice_trees *shmcoll_slice_trees_create(const shmcoll_hierarchy *hierarchy, int32_t width,
                                                int32_t rank);

/* ---- The pairwise-exchange schedule ----
 *
 * A round-robin tournament. In each turn the ranks meet in pairs, and every two meet once, so no
 * rank is read by all at the same time. With an odd number, each rank sits out one turn. */

typedef struct {
    int32_t count;
    const int32_t *partner; /* by turn; the rank itself when it sits out */
    const int32_t *with;    /* by rank: the turn in which this rank meets it */
} shmcoll_schedule;

/* One block for free(), or NULL if out of memory. */
shmcoll_schedule *shmcoll_schedule_create(int32_t size, int32_t rank);

/* ---- All lists of one rank ----
 *
 * Whom a rank reads and who reads it, in every arrangement that an algorithm may ask for.
 * All are worked out at set-up, so that no call computes or allocates one. */

typedef struct {
    shmcoll_links *up; /* by root */
    shmcoll_forest *forest;
} shmcoll_reduction_peers;

typedef struct {
    shmcoll_links *down; /* by root */
    shmcoll_reduction_peers nearest_first, rank_order;
    shmcoll_slice_trees *slice_trees;
    shmcoll_schedule *schedule;
    int32_t *ascending; /* all ranks, so that any run of them can be a list of readers */
} shmcoll_peers;

/* False if out of memory; the routes must be destroyed either way. */
bool shmcoll_peers_init(shmcoll_peers *peers, const shmcoll_settings *settings, bool crowded,
                        const shmcoll_place *places, int32_t rank, int32_t size);

void shmcoll_peers_destroy(shmcoll_peers *peers);

/* Only the `down` of those routes, for free(). NULL if out of memory. */
shmcoll_links *shmcoll_peers_down(const shmcoll_settings *settings, const shmcoll_place *places,
                                  int32_t rank, int32_t size);

enum {
    /* Each member reads all the others, which beats a level of tree only while they are few. */
    SHMCOLL_CLIQUE_WIDTH = 8
};

#endif
