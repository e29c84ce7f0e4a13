/* Gives the job's processes on a node one ledger, and finds out whether they are crowded.
 *
 * The leader creates a segment and offers its ticket in the first exchange. Each rank then writes
 * its seat there, and the second exchange tells everyone how that went. A rank that fails at any
 * point says so in the next exchange, so all ranks make the same exchanges. */
#include "shm/attach.h"

#include <stdlib.h>
#include <string.h>

#include "base/exchange.h"
#include "shm/cpus.h"
#include "shm/ledger.h"
#include "shm/segment.h"

#define NODE_MAGIC UINT32_C(0x73686d4c)
enum { NODE_VERSION = 1 };

/* The start of the segment. A quota for each rank follows it, then a CPU mask for each. A rank
 * writes its own pair before the second exchange, and all read them after it. */
typedef struct {
    /* The leader writes these before the first exchange. */
    uint32_t magic;
    uint32_t version;
    uint32_t ranks;
    uint32_t mask_words;
    shmcoll_ledger ledger;
} node_header;

typedef struct {
    shmcoll_ticket ticket; /* the leader's only */
    uint32_t mask_words;
    int32_t status;
} report;

static shmcoll_quota *quotas_of(node_header *node)
{
    return (shmcoll_quota *) (node + 1);
}

static uint64_t *masks_of(node_header *node)
{
    return (uint64_t *) (quotas_of(node) + node->ranks);
}

static uint64_t node_bytes(int ranks, uint32_t mask_words)
{
    const uint64_t per_rank = sizeof(shmcoll_quota) + (uint64_t) mask_words * sizeof(uint64_t);
    return shmcoll_round_to_pages(sizeof(node_header) + (uint64_t) ranks * per_rank);
}

static shmcoll_status create_node(shmcoll_segment *segment, int ranks, uint32_t mask_words)
{
    const shmcoll_status status =
        shmcoll_segment_create_whole(segment, node_bytes(ranks, mask_words));
    if (status != SHMCOLL_OK)
        return status;

    node_header *node = (node_header *) segment->base;
    node->magic = NODE_MAGIC;
    node->version = NODE_VERSION;
    node->ranks = (uint32_t) ranks;
    node->mask_words = mask_words;
    shmcoll_ledger_init(&node->ledger);
    return SHMCOLL_OK;
}

static shmcoll_status take_seat(shmcoll_segment *segment, const shmcoll_ticket *ticket,
                                const shmcoll_host *host, const shmcoll_mask *mask)
{
    if (host->rank != 0) {
        const shmcoll_status status = shmcoll_segment_open(segment, ticket);
        if (status != SHMCOLL_OK)
            return status;
    }
    node_header *node = (node_header *) segment->base;
    if (!node || node->magic != NODE_MAGIC || node->version != NODE_VERSION ||
        node->ranks != (uint32_t) host->size || node->mask_words < mask->words)
        return SHMCOLL_DECLINED_SYSTEM;

    quotas_of(node)[host->rank] = shmcoll_cpus_quota();
    memcpy(masks_of(node) + (size_t) host->rank * node->mask_words, mask->bits,
           mask->words * sizeof *mask->bits);
    return SHMCOLL_OK;
}

/* Exchanges reports. Returns this rank's own error, or else the lowest rank's reason to stop. */
static shmcoll_status confer(shmcoll_exchanges *exchange, const report *mine)
{
    const shmcoll_status status = shmcoll_exchanges_run(exchange, mine, sizeof *mine);
    if (status != SHMCOLL_OK)
        return status;
    if (mine->status < 0)
        return (shmcoll_status) mine->status;
    const report *all = exchange->all;
    for (int rank = 0; rank < exchange->host->size; rank++)
        if (all[rank].status != SHMCOLL_OK)
            return all[rank].status < 0 ? SHMCOLL_DECLINED_SYSTEM
                                        : (shmcoll_status) all[rank].status;
    return SHMCOLL_OK;
}

/* The first exchange. It is repeated if some rank's mask is wider than the leader allowed for. */
static shmcoll_status offer_node(shmcoll_exchanges *exchange, shmcoll_segment *segment, report mine)
{
    const shmcoll_host *host = exchange->host;
    const report *all = exchange->all;
    for (;;) {
        if (host->rank == 0 && mine.status == SHMCOLL_OK) {
            shmcoll_segment_close(segment);
            mine.status = create_node(segment, host->size, mine.mask_words);
            mine.ticket = segment->ticket;
        }
        const shmcoll_status status = confer(exchange, &mine);
        if (status != SHMCOLL_OK)
            return status;
        for (int rank = 0; rank < host->size; rank++)
            if (all[rank].mask_words > mine.mask_words)
                mine.mask_words = all[rank].mask_words;
        if (mine.mask_words == all[0].mask_words)
            return SHMCOLL_OK;
    }
}

static shmcoll_status share_node(shmcoll_exchanges *exchange, shmcoll_segment *segment)
{
    const shmcoll_host *host = exchange->host;
    shmcoll_mask mask;
    report mine = {.status = shmcoll_mask_read(&mask, host->cpus)};
    mine.mask_words = mask.words;

    shmcoll_status status = offer_node(exchange, segment, mine);
    if (status == SHMCOLL_OK) {
        const report *leader = exchange->all;
        mine.status = take_seat(segment, &leader->ticket, host, &mask);
        status = confer(exchange, &mine);
    }
    free(mask.bits);
    return status;
}

/* Holds a sealed segment if it succeeds, and otherwise nothing. Leaves `crowded` alone only if the
 * host is invalid. */
static shmcoll_status gather(const shmcoll_host *host, shmcoll_segment *segment, bool *crowded)
{
    shmcoll_exchanges exchange;
    shmcoll_status status = shmcoll_exchanges_begin(&exchange, host, sizeof(report));
    if (status != SHMCOLL_OK)
        return status;
    status = share_node(&exchange, segment);
    shmcoll_exchanges_end(&exchange);

    node_header *node = (node_header *) segment->base;
    if (status != SHMCOLL_OK || !node) {
        shmcoll_segment_close(segment);
        *crowded = host->size > shmcoll_cpus_usable();
        return status;
    }
    shmcoll_segment_seal(segment);
    shmcoll_segment_skip_sweep(); /* the leader has swept for the node */
    *crowded = shmcoll_quotas_crowded(quotas_of(node), host->size) ||
               shmcoll_masks_crowded(masks_of(node), node->mask_words, host->size);
    return SHMCOLL_OK;
}

shmcoll_status shmcoll_node_survey(const shmcoll_host *host, bool *crowded)
{
    shmcoll_segment segment = {0};
    const shmcoll_status status = gather(host, &segment, crowded);
    shmcoll_segment_close(&segment);
    return status;
}

shmcoll_status shmcoll_node_attach(const shmcoll_host *host)
{
    shmcoll_segment segment = {0};
    bool crowded = shmcoll_node_query().crowded;
    const shmcoll_status status = gather(host, &segment, &crowded);
    shmcoll_ledger_set_crowded(crowded);
    if (segment.base && !shmcoll_ledger_adopt(&((node_header *) segment.base)->ledger))
        shmcoll_segment_close(&segment);
    return status;
}
