/* Large reductions, with the work spread over all ranks. In each circle a rank combines one slice
 * of the chunk; the owners of a slice in all circles combine theirs over a tree; then the ranks
 * that want the result collect the slices from their own circle. */
#ifndef SHMCOLL_COLL_SLICED_H
#define SHMCOLL_COLL_SLICED_H

#include "coll/select.h"

/* Serves allreduce too. */
bool shmcoll_sliced_reduce(shmcoll_call *call);

#endif
