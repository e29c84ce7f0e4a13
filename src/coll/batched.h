/* The operations in which ranks hand each other blocks. A rank stages its pieces for a batch of
 * peers in one span, and takes theirs from one span each. The peers of a batch are its partners in
 * a run of turns, so it sends to those that it receives from and can work in place. A block that
 * several ranks want is staged only once. */
#ifndef SHMCOLL_COLL_BATCHED_H
#define SHMCOLL_COLL_BATCHED_H

#include "coll/select.h"

/* With a reduction the pieces are combined, in a fixed order that is not that of the ranks. */
bool shmcoll_batched_blocks(shmcoll_call *call);

#endif
