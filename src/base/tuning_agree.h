/* The tuning table's part in shmcoll_job_agree. */
#ifndef SHMCOLL_BASE_TUNING_AGREE_H
#define SHMCOLL_BASE_TUNING_AGREE_H

#include "base/exchange.h"

/* The same on ranks that have made the same of their files. */
uint64_t shmcoll_tuning_digest(void);

/* Collective unless the digests are `alike`. All ranks take the table of
 * the lowest that has a good file, and at most one complains. `exchange` has room for 64 bytes. */
shmcoll_status shmcoll_tuning_agree(shmcoll_exchanges *exchange, bool alike);

#endif
