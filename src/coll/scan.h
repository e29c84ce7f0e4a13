/* Scan and exscan. Both algorithms combine in rank order. */
#ifndef SHMCOLL_COLL_SCAN_H
#define SHMCOLL_COLL_SCAN_H

#include "coll/select.h"

/* In round k a rank adds what the rank 2^k below it has so far. Few handovers, but log p passes. */
bool shmcoll_scan_doubling(shmcoll_call *call);

/* Chunks go up a chain of all ranks. One pass, but the first chunk takes p handovers. */
bool shmcoll_scan_chain(shmcoll_call *call);

#endif
