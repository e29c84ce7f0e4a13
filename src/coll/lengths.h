/* Before an uneven call in which ranks know only their own counts, each tells its peers how much
 * it has for them and how long its longest block is. So all cut the call alike, and nobody waits
 * for bytes that will not come. As between two ranks, a block may be shorter than the room for it;
 * a longer one is an error at the receiver. */
#ifndef SHMCOLL_COLL_LENGTHS_H
#define SHMCOLL_COLL_LENGTHS_H

#include "coll/select.h"

void shmcoll_lengths_begin(shmcoll_call *call);

/* Resumes like a step. Leaves the longest block in `agreed_bytes`. */
bool shmcoll_lengths_exchange(shmcoll_call *call);

#endif
