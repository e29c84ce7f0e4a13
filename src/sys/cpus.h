/* Which CPUs ranks may use, and whether the node is crowded: whether some must share a CPU. */
#ifndef SHMCOLL_SYS_CPUS_H
#define SHMCOLL_SYS_CPUS_H

#include "shmcoll.h"

/* ---- Quotas: the CPU time that cgroups, version 1 or 2, allow ---- */

#define SHMCOLL_NO_QUOTA INT64_MAX

typedef struct {
    int64_t cpus;   /* whole CPUs, and at least 1; or SHMCOLL_NO_QUOTA */
    uint64_t group; /* the inode of the cgroup that sets it, the same in every namespace */
} shmcoll_quota;

/* The tightest quota on this process's cgroup and those above it. `root` goes before every path,
 * and is "" for the real machine. What cannot be read sets no quota. */
shmcoll_quota shmcoll_quota_read(const char *root);

/* Whether more ranks share some cgroup than its quota has CPUs, given the quota of each rank. */
bool shmcoll_quotas_crowded(const shmcoll_quota *quotas, int ranks);

/* ---- Masks ---- */

/* The CPUs that the machine and this process's quota allow, whatever its binding. At least 1. */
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

/* Writes the same CPUs as a list, or an empty one if that does not fit. Fails in the same ways. */
shmcoll_status shmcoll_cpus_describe(const char *list, char *text, size_t capacity);

/* Whether some rank must do without a CPU of its own, given a mask of `words` for each. Without
 * memory to work that out, the answer is the safe one: true. */
bool shmcoll_masks_crowded(const uint64_t *masks, uint32_t words, int ranks);

#endif
