/* The tree algorithms. Chunks follow each other down or up a tree with any rank at its root; each
 * inner rank restages a chunk, so that it crosses each boundary of the machine once. */
#ifndef SHMCOLL_COLL_RELEASE_GATHER_H
#define SHMCOLL_COLL_RELEASE_GATHER_H

#include "coll/select.h"

bool shmcoll_release_gather_bcast(shmcoll_call *call);
bool shmcoll_release_gather_reduce(shmcoll_call *call);

/* With no bytes, a barrier. */
bool shmcoll_release_gather_allreduce(shmcoll_call *call);

/* A reduce_scatter as a reduce to each rank in turn. `reduce` finds that rank's piece in the call's
 * source, and resumes like a step. It starts in phase 1 and may use the later ones. */
bool shmcoll_reduce_to_each(shmcoll_call *call, bool (*reduce)(shmcoll_call *call, int32_t root));

bool shmcoll_release_gather_reduce_scatter(shmcoll_call *call);

#endif
