/* Creates, joins and leaves regions. This is where the node's limit is charged and refunded. */
#include "sys/region.h"

#include <string.h>

#include "sys/process.h"

#define REGION_MAGIC UINT32_C(0x73686d52)

/* Raise it whenever the layout of the header, a common area or a slab changes. */
enum { REGION_VERSION = 5 };

/* The first pages. The leader writes all of it before it hands out the segment id. */
typedef struct {
    uint32_t magic;
    uint32_t version;
    uint32_t ranks;
    /* Ranks that count in the leader's ledger and have not left; each adds and removes itself.
     * Whoever brings it to 0 refunds the charge, and it never rises again. */
    shmcoll_word references;
    uint64_t common_bytes, slab_bytes;
    uint64_t charged_bytes;
    shmcoll_ledger_id ledger;
    _Alignas(128) char common[];
} region_header;

static region_header *header_of(const shmcoll_region *region)
{
    return (region_header *) region->segment.base;
}

static uint64_t header_bytes(uint64_t common_bytes)
{
    return shmcoll_round_to_pages(sizeof(region_header) + common_bytes);
}

uint64_t shmcoll_region_bytes(int ranks, uint64_t slab_bytes, uint64_t common_bytes)
{
    /* UINT64_MAX is beyond any limit. These bounds keep the sum below from overflowing. */
    if (ranks < 1 || slab_bytes > (uint64_t) INT64_MAX / (uint64_t) ranks ||
        common_bytes > INT32_MAX)
        return UINT64_MAX;
    return header_bytes(common_bytes) + (uint64_t) ranks * shmcoll_round_to_pages(slab_bytes);
}

static void find_parts(shmcoll_region *region)
{
    region_header *header = header_of(region);
    region->slabs = region->segment.base + header_bytes(header->common_bytes);
    region->slab_bytes = (size_t) header->slab_bytes;
    region->common = header->common;
    region->process = shmcoll_process_id();
    SHMCOLL_ASSERT(region->slabs + header->ranks * region->slab_bytes ==
                   region->segment.base + region->segment.segment_id.bytes);
}

shmcoll_status shmcoll_region_create(shmcoll_region *region, int ranks, size_t slab_bytes,
                                     size_t common_bytes)
{
    memset(region, 0, sizeof *region);
    const uint64_t bytes = shmcoll_region_bytes(ranks, slab_bytes, common_bytes);
    shmcoll_ledger *ledger = shmcoll_ledger_current();
    shmcoll_ledger_expect(ranks);
    if (!shmcoll_ledger_charge(ledger, bytes))
        return SHMCOLL_DECLINED_LIMIT;

    shmcoll_status status = bytes <= PTRDIFF_MAX
                                ? shmcoll_segment_create(&region->segment, (size_t) bytes)
                                : SHMCOLL_DECLINED_SYSTEM;
    if (status == SHMCOLL_OK)
        status = shmcoll_segment_reserve(&region->segment, 0, (size_t) header_bytes(common_bytes));
    if (status != SHMCOLL_OK) {
        shmcoll_segment_close(&region->segment);
        shmcoll_ledger_refund(ledger, bytes);
        return status;
    }

    region_header *header = header_of(region);
    header->magic = REGION_MAGIC;
    header->version = REGION_VERSION;
    header->ranks = (uint32_t) ranks;
    header->common_bytes = common_bytes;
    header->slab_bytes = shmcoll_round_to_pages(slab_bytes);
    header->charged_bytes = bytes;
    header->ledger = shmcoll_ledger_identify(ledger);
    shmcoll_store_relaxed(&header->references, 1);
    region->ledger = ledger;
    find_parts(region);
    return SHMCOLL_OK;
}

/* False if the last reference is gone, so that the region's charge has been refunded. */
static bool add_reference(shmcoll_region *region)
{
    region_header *header = header_of(region);
    shmcoll_ledger *ledger = shmcoll_ledger_current();
    const shmcoll_ledger_id id = shmcoll_ledger_identify(ledger);
    if (memcmp(&id, &header->ledger, sizeof id) != 0)
        return true; /* this rank has another ledger, so it could not refund */

    uint32_t references;
    do {
        references = shmcoll_load_relaxed(&header->references);
        if (references == 0)
            return false;
    } while (!shmcoll_compare_and_swap(&header->references, references, references + 1));
    region->ledger = ledger;
    return true;
}

static shmcoll_status open_region(shmcoll_region *region, const shmcoll_segment_id *segment_id)
{
    const shmcoll_status status = shmcoll_segment_open(&region->segment, segment_id);
    if (status != SHMCOLL_OK)
        return status;
    const region_header *header = header_of(region);
    if (header->magic != REGION_MAGIC || header->version != REGION_VERSION ||
        shmcoll_region_bytes((int) header->ranks, header->slab_bytes, header->common_bytes) !=
            segment_id->bytes)
        return SHMCOLL_DECLINED_SYSTEM;
    if (!add_reference(region))
        return SHMCOLL_DECLINED_APART;
    find_parts(region);
    return SHMCOLL_OK;
}

static shmcoll_status reserve_slab(shmcoll_region *region, int rank)
{
    if ((uint32_t) rank >= header_of(region)->ranks)
        return SHMCOLL_DECLINED_SYSTEM;
    if (region->slab_bytes == 0)
        return SHMCOLL_OK;
    const char *slab = region->slabs + (size_t) rank * region->slab_bytes;
    return shmcoll_segment_reserve(&region->segment, (size_t) (slab - region->segment.base),
                                   region->slab_bytes);
}

shmcoll_status shmcoll_region_join(shmcoll_region *region, const shmcoll_segment_id *segment_id,
                                   int rank)
{
    shmcoll_status status = region->segment.creator ? SHMCOLL_OK : open_region(region, segment_id);
    if (status == SHMCOLL_OK)
        status = reserve_slab(region, rank);
    shmcoll_segment_drop_descriptor(&region->segment);
    return status;
}

bool shmcoll_region_inherited(const shmcoll_region *region)
{
    return region->process != 0 && region->process != shmcoll_process_id();
}

void shmcoll_region_leave(shmcoll_region *region)
{
    if (shmcoll_region_inherited(region)) {
        region->ledger = NULL;
        region->segment.named = false;
    }
    SHMCOLL_ASSERT(!region->ledger || shmcoll_load_relaxed(&header_of(region)->references) > 0);
    uint64_t refund = 0;
    if (region->ledger && shmcoll_fetch_add(&header_of(region)->references, -1) == 1)
        refund = header_of(region)->charged_bytes;
    /* Unmap before refunding, or a new region could be granted while these pages still exist, and
     * the two together would exceed the limit. */
    shmcoll_segment_close(&region->segment);
    if (refund > 0)
        shmcoll_ledger_refund(region->ledger, refund);
    memset(region, 0, sizeof *region);
}
