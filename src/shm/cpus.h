/* Which CPUs ranks may use, and whether there are enough. */
#ifndef SHMCOLL_SHM_CPUS_H
#define SHMCOLL_SHM_CPUS_H

#include "shm/quota.h"
#include "shmcoll.h"

/* How many CPUs the machine and this process's cgroup quota allow, whatever its binding. At least
 * 1. Found once. */
int32_t shmcoll_cpus_usable(void);

/* This process's quota. Found once. */
shmcoll_quota shmcoll_cpus_quota(void);

/* CPU n is bit n % 64 of bits[n / 64]. */
typedef struct {
    uint64_t *bits;
    uint32_t words;
} shmcoll_mask;

/* From a list such as "0-3,8", or from the calling thread's binding if `list` is NULL. The caller
 * frees `bits`, whatever the status. Declines with SYSTEM; a bad list is SHMCOLL_ERR_ARGUMENT. */
shmcoll_status shmcoll_mask_read(shmcoll_mask *mask, const char *list);

/* Whether some rank must do without a CPU of its own, given a mask of `words` for each. Without
 * memory to work that out, the answer is the safe one: true. */
bool shmcoll_masks_crowded(const uint64_t *masks, uint32_t words, int ranks);

#endif
