/* A first-fit allocator of the pool's pages. */
#include "sys/pool.h"

#include <limits.h>
#include <linux/mempolicy.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool find_free(const shmcoll_pool *pool, uint64_t count, shmcoll_extent *extent)
{
    for (uint32_t page = 0, run = 0; page < pool->page_count; page++) {
        run = isset(pool->taken, page) ? 0 : run + 1;
        if (run == count) {
            *extent = (shmcoll_extent){page + 1 - run, run};
            return true;
        }
    }
    return false;
}

/* One rank reserves the pages of all, so their placement cannot be left to the first touch. A
 * negative node restores the default. If the kernel refuses, only speed is lost. */
static void prefer_node(const shmcoll_pool *pool, shmcoll_extent extent, int32_t node)
{
    enum { MOST_NODES = 1024 };
    unsigned long nodes[MOST_NODES / LONG_BIT] = {0};
    const bool known = node >= 0 && node < MOST_NODES;
    if (known)
        nodes[node / LONG_BIT] = 1UL << node % LONG_BIT;
    syscall(SYS_mbind, shmcoll_pool_at(pool, extent.first), extent.count * pool->page_bytes,
            known ? MPOL_PREFERRED : MPOL_DEFAULT, nodes, MOST_NODES + 1, 0);
}

shmcoll_status shmcoll_pool_take(const shmcoll_pool *pool, uint32_t head, uint32_t each,
                                 int32_t ranks, const int32_t *numa, shmcoll_extent *extent)
{
    const uint64_t count = head + (uint64_t) each * (uint64_t) ranks;
    if (count > pool->page_count || !shmcoll_ledger_charge(pool->ledger, count * pool->page_bytes))
        return SHMCOLL_DECLINED_LIMIT;
    if (!find_free(pool, count, extent)) {
        shmcoll_ledger_refund(pool->ledger, count * pool->page_bytes);
        return SHMCOLL_DECLINED_LIMIT;
    }
    for (uint32_t page = extent->first; page < extent->first + extent->count; page++)
        setbit(pool->taken, page);

    for (int32_t rank = 0; numa && rank < ranks; rank++)
        prefer_node(pool, (shmcoll_extent){extent->first + head + (uint32_t) rank * each, each},
                    numa[rank]);
    const shmcoll_status status =
        shmcoll_pages_reserve(shmcoll_pool_at(pool, extent->first), count * pool->page_bytes);
    /* The pages stay where they are, and the kernel can merge the mappings that were split. */
    if (numa)
        prefer_node(pool, *extent, -1);
    if (status != SHMCOLL_OK)
        shmcoll_pool_return(pool, extent);
    return status;
}

void shmcoll_pool_return(const shmcoll_pool *pool, shmcoll_extent *extent)
{
    const size_t bytes = extent->count * pool->page_bytes;
    char *const pages = shmcoll_pool_at(pool, extent->first);
    /* Any that cannot be removed are not zero, and stay taken and charged. */
    if (bytes && shmcoll_pages_discard(pages, bytes, MADV_REMOVE)) {
        for (uint32_t page = extent->first; page < extent->first + extent->count; page++) {
            SHMCOLL_ASSERT(isset(pool->taken, page));
            clrbit(pool->taken, page);
        }
        shmcoll_ledger_refund(pool->ledger, bytes);
    }
    *extent = (shmcoll_extent){0};
}
