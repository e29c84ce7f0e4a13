/* Reductions as one left fold in rank order, ((x0 op x1) op x2) ..., whatever the root, the length
 * and the machine. Each chunk goes along the chain of all ranks, and from the last to who takes it.
 */
#ifndef SHMCOLL_COLL_FOLD_H
#define SHMCOLL_COLL_FOLD_H

#include "coll/select.h"

bool shmcoll_fold_reduce(shmcoll_call *call);

bool shmcoll_fold_allreduce(shmcoll_call *call);

bool shmcoll_fold_reduce_scatter(shmcoll_call *call);

#endif
