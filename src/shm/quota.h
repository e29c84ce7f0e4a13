/* The CPU time that control groups, version 1 or 2, allow. */
#ifndef SHMCOLL_SHM_QUOTA_H
#define SHMCOLL_SHM_QUOTA_H

#include <stdbool.h>
#include <stdint.h>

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

#endif
