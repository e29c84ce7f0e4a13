/* The pool: one sparse segment that a node's ranks map once. Runs of its pages are reserved and
 * charged to the ledger when they are taken, and given back to the system when they are returned.
 * The caller serializes these functions across the node. */
#ifndef SHMCOLL_SYS_POOL_H
#define SHMCOLL_SYS_POOL_H

#include "sys/region.h"

/* A run of pages. There is none if `count` is 0. */
typedef struct {
    uint32_t first, count;
} shmcoll_extent;

/* One process's view. */
typedef struct {
    char *pages;
    size_t page_bytes;
    uint32_t page_count;
    uint8_t *taken; /* shared: a bit for each page */
    shmcoll_ledger *ledger;
} shmcoll_pool;

/* Takes zeroed pages: `head` of them, and then `each` for each of `ranks`. Rank r's lie on NUMA
 * node numa[r], unless that is negative or `numa` is NULL. Declines with LIMIT or FULL. */
shmcoll_status shmcoll_pool_take(const shmcoll_pool *pool, uint32_t head, uint32_t each,
                                 int32_t ranks, const int32_t *numa, shmcoll_extent *extent);

/* No rank may touch the pages again. Empties `extent`. */
void shmcoll_pool_return(const shmcoll_pool *pool, shmcoll_extent *extent);

static inline char *shmcoll_pool_at(const shmcoll_pool *pool, uint32_t page)
{
    return pool->pages + (size_t) page * pool->page_bytes;
}

#endif
