/* The line that SHMCOLL_TIMEOUT prints. */
#ifndef SHMCOLL_COLL_HANG_H
#define SHMCOLL_COLL_HANG_H

#include "coll/watch.h"

/* Says which call this rank has waited in, and where the ranks that are not in it were last. */
void shmcoll_hang_report(const shmcoll_watch *watch, int32_t rank, int32_t size, uint64_t seconds);

#endif
