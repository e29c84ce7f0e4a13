/* A rank's neighbours, as the sparse exchange needs them: one message to and one from each peer. */
#ifndef SHMCOLL_COLL_NEIGHBORS_H
#define SHMCOLL_COLL_NEIGHBORS_H

#include "coll/call.h"

typedef struct {
    int32_t round; /* of its peer in the pairwise exchange; INT32_MAX for the rank itself */
    int32_t rank, tag;
    int32_t index; /* of its block */
} shmcoll_edge;

/* All edges in one direction between two ranks, in the order in which they match. Several make one
 * message, which has each block's length and then its bytes. */
typedef struct {
    const shmcoll_edge *edges;
    int32_t count;
    /* While such a message is packed or unpacked. */
    shmcoll_layout layout;
    shmcoll_call *call;
    int32_t edge;
    uint64_t length, done; /* of that edge's block; and of its length and bytes together */
} shmcoll_bundle;

typedef struct {
    int32_t round, rank;
    shmcoll_bundle bundle[SHMCOLL_SIDES];
} shmcoll_graph_peer;

/* The input's side has the destinations, and the output's the sources. */
typedef struct shmcoll_graph {
    const shmcoll_neighbor *listed[SHMCOLL_SIDES]; /* as the caller gave them */
    int32_t degree[SHMCOLL_SIDES];
    bool has_edges[SHMCOLL_SIDES]; /* whether any of those is a rank */
    int32_t peer_count;
    shmcoll_graph_peer peers[]; /* by round */
} shmcoll_graph;

/* Gives a team with the same ranks these neighbours. */
shmcoll_status shmcoll_graph_copy(shmcoll_team *team, const shmcoll_graph *graph);

/* The call's message to another rank, or its room for the one from there. Empty without an edge. */
shmcoll_block shmcoll_graph_message(shmcoll_call *call, shmcoll_graph_peer *peer, int side);

/* Copies the blocks that this rank sends to itself. */
void shmcoll_graph_move_own_blocks(shmcoll_call *call);

/* The sum of the blocks on that side of the edges with a rank. */
uint64_t shmcoll_graph_bytes_with(const shmcoll_call *call, int side, int32_t rank);

#endif
