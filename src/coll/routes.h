/* Whom a rank reads and who reads it, in every arrangement that an algorithm may ask for.
 * All are worked out at set-up, so that no call computes or allocates one. */
#ifndef SHMCOLL_COLL_ROUTES_H
#define SHMCOLL_COLL_ROUTES_H

#include "base/settings.h"
#include "topo/circle.h"
#include "topo/turns.h"

typedef struct {
    shmcoll_links *up; /* by root */
    shmcoll_crown *crown;
} shmcoll_reduction_routes;

typedef struct {
    shmcoll_links *down; /* by root */
    shmcoll_reduction_routes nearest_first, rank_order;
    shmcoll_lanes *lanes;
    shmcoll_turns *turns;
    int32_t *ascending; /* all ranks, so that any run of them can be a list of readers */
} shmcoll_routes;

/* False if out of memory; the routes must be destroyed either way. */
bool shmcoll_routes_init(shmcoll_routes *routes, const shmcoll_settings *settings, bool crowded,
                         const shmcoll_place *places, int32_t rank, int32_t size);

void shmcoll_routes_destroy(shmcoll_routes *routes);

/* Only the `down` of those routes, for free(). NULL if out of memory. */
shmcoll_links *shmcoll_routes_down(const shmcoll_settings *settings, const shmcoll_place *places,
                                   int32_t rank, int32_t size);

enum {
    /* Each member reads all the others, which beats a level of tree only while they are few. */
    SHMCOLL_CIRCLE_WIDTH = 8
};

#endif
