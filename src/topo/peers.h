/* Peer lists: whom a rank reads, and who reads it, in each communication pattern. */
#ifndef SHMCOLL_TOPO_PEERS_H
#define SHMCOLL_TOPO_PEERS_H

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

/* Each member reads all the others, which beats a level of tree only while they are few. */
enum { SHMCOLL_CLIQUE_WIDTH = 8 };

/* Trees whose roots form one clique: data is gathered to the clique, exchanged inside it and
 * released from it. */
typedef struct {
    shmcoll_links links;  /* a member of the clique has no parent */
    shmcoll_ranks clique; /* the same list on every rank */
    bool flat;            /* every rank is in the clique */
    /* By rank, an order in which each subtree is a run that its leader starts. Children and the
     * clique are listed in this order. */
    const int32_t *position;
    int32_t subtree_size; /* the ranks under this one, counting itself */
} shmcoll_forest;

/* No clique, and no rank with its children of one level, has more than `width` (2 or more)
 * members. Over a hierarchy without places, the subtrees are ascending runs of ranks, each led by
 * its lowest, so that folding children and clique in list order keeps rank order. */
shmcoll_forest *shmcoll_forest_create(const shmcoll_hierarchy *hierarchy, int32_t width,
                                      int32_t rank);

/* The same splits with any rank at the top, which leads every part that it is in. */
typedef struct {
    shmcoll_links links;
    int32_t first, size; /* the positions of the ranks under this one, counting itself */
} shmcoll_subtree;

/* By root. */
shmcoll_subtree *shmcoll_subtrees_create(const shmcoll_hierarchy *hierarchy, int32_t width,
                                         int32_t rank);

/* For Rabenseifner's algorithm: all ranks, in cliques of nearly equal size. A message is cut into
 * slices. Member j of every clique owns slice j, and a slice tree joins the owners of one slice. */
typedef struct {
    shmcoll_ranks clique;  /* this rank's */
    int32_t index;         /* of this rank in its clique */
    int32_t slice_count;   /* the size of the smallest clique; higher indices own no slice */
    shmcoll_links across;  /* the tree of this rank's slice, rooted in the clique of rank 0 */
    bool flat;             /* there is one clique */
    shmcoll_ranks nearby;  /* the clique, and this rank's parent and children in `across` */
    int32_t depth, height; /* of this clique in `across`, and of the deepest one */
    bool shares_caches;    /* every rank is bound within a last-level cache */
    int32_t levels;        /* how deeply the machine's groups nest in the team */
    /* All cliques: number n has the ranks from order[starts[n]] up to order[starts[n + 1]]. */
    const int32_t *order, *starts;
    int32_t clique_count, own_clique, largest;
    /* By rank: the same edges as `across`, rooted in that rank's clique. */
    const shmcoll_links **towards;
} shmcoll_slice_trees;

shmcoll_slice_trees *shmcoll_slice_trees_create(const shmcoll_hierarchy *hierarchy, int32_t width,
                                                int32_t rank);

/* ---- The pairwise-exchange schedule ----
 *
 * A round-robin tournament. In each round the ranks exchange in pairs, and every two are paired
 * once, so no rank is read by all at once. With an odd number, each is idle in one round. */

typedef struct {
    int32_t count;          /* of rounds */
    const int32_t *partner; /* by round; the rank itself when it is idle */
    const int32_t *with;    /* by rank: the round in which it is this rank's partner */
} shmcoll_schedule;

/* ---- All lists of one rank, built at set-up so that no call computes or allocates one ---- */

typedef struct {
    shmcoll_links *up; /* by root */
    shmcoll_forest *forest;
} shmcoll_reduction_peers;

typedef struct {
    shmcoll_links *down;                               /* by root: the trees of a bcast */
    shmcoll_reduction_peers nearest_first, rank_order; /* the second if it does not commute */
    shmcoll_subtree *subtrees;                         /* by root */
    shmcoll_slice_trees *slice_trees;
    shmcoll_schedule *schedule;
    int32_t *ascending; /* all ranks, so that any run of them can be a list of readers */
} shmcoll_peers;

/* False if out of memory; the caller must destroy `peers` either way. */
bool shmcoll_peers_init(shmcoll_peers *peers, const shmcoll_settings *settings, bool crowded,
                        const shmcoll_place *places, int32_t rank, int32_t size);

void shmcoll_peers_destroy(shmcoll_peers *peers);

/* Builds only `down`, the trees of a bcast, for free(). NULL if out of memory. */
shmcoll_links *shmcoll_peers_down(const shmcoll_settings *settings, const shmcoll_place *places,
                                  int32_t rank, int32_t size);

#endif
