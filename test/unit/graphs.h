/* A made-up graph over a team's ranks, with repeated edges, loops, and neighbours that are nobody.
 */
#ifndef SHMCOLL_TEST_GRAPHS_H
#define SHMCOLL_TEST_GRAPHS_H

#include "member.h"

typedef struct {
    shmcoll_neighbor neighbor;
    int copy; /* the same at both ends of an edge, and different for each edge between two ranks */
} graph_edge;

/* This rank's sources or destinations, to be freed. */
graph_edge *graph_list(const member *self, bool sources, int *count);

/* Gives the member's team that graph, unless it has one. */
void graph_attach(const member *self);

#endif
