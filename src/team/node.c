/* shmcoll_node_attach: gives the job's processes on a node one ledger, and finds out whether they
 * outnumber their CPUs. The leader creates a segment, and each rank writes its CPUs there. */
#include <stdlib.h>
#include <string.h>

#include "sys/cpus.h"
#include "team/team.h"

#define NODE_MAGIC UINT32_C(0x73686d4c)
enum { NODE_VERSION = 1 };

/* The start of the segment. A quota for each rank follows it, then a CPU mask for each. A rank
 * writes its own pair before the last vote, and all read them after it. */
typedef struct {
    /* The leader writes these before it hands out the segment id. */
    uint32_t magic;
    uint32_t version;
    uint32_t ranks;
    uint32_t mask_words;
    shmcoll_ledger ledger;
} node_header;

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
    const shmcoll_status status = shmcoll_segment_create_sparse(
        segment, node_bytes(ranks, mask_words), node_bytes(ranks, mask_words));
    if (status != SHMCOLL_OK)
        return status;

    node_header *node = (node_header *) segment->base;
    node->magic = NODE_MAGIC;
    node->version = NODE_VERSION;
    node->ranks = (uint32_t) ranks;
    node->mask_words = mask_words;
    shmcoll_ledger_init(&node->ledger, ranks);
    return SHMCOLL_OK;
}

static shmcoll_status write_own_cpus(shmcoll_segment *segment, const shmcoll_segment_id *segment_id,
                                     const shmcoll_host *host, const shmcoll_mask *mask)
{
    if (host->rank != SHMCOLL_LEADER) {
        const shmcoll_status status = shmcoll_segment_open(segment, segment_id);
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

/* The leader creates the segment. It does so again if some rank's mask is wider than its own. */
static shmcoll_status share_node(shmcoll_exchanges *exchanges, shmcoll_segment *segment)
{
    const shmcoll_host *host = exchanges->host;
    shmcoll_mask mask;
    shmcoll_status status = shmcoll_mask_read(&mask, host->cpus);
    shmcoll_vote vote = {.size = mask.words};
    do {
        const uint32_t words = (uint32_t) vote.size;
        vote = (shmcoll_vote){.size = words, .inverted_size = ~(uint64_t) words};
        if (host->rank == SHMCOLL_LEADER && status == SHMCOLL_OK) {
            shmcoll_segment_close(segment);
            status = create_node(segment, host->size, words);
            vote.segment_id = segment->segment_id;
        }
        status = shmcoll_exchanges_agree(exchanges, status, &vote);
    } while (status == SHMCOLL_OK && vote.size != ~vote.inverted_size);
    if (status == SHMCOLL_OK)
        status = shmcoll_exchanges_agree(
            exchanges, write_own_cpus(segment, &vote.segment_id, host, &mask), &vote);
    free(mask.bits);
    return status;
}

/* Holds a sealed segment if it succeeds, and otherwise nothing. Leaves `crowded` alone only if the
 * host is invalid. */
static shmcoll_status survey(const shmcoll_host *host, shmcoll_segment *segment, bool *crowded)
{
    shmcoll_exchanges exchanges;
    shmcoll_status status = shmcoll_exchanges_begin(&exchanges, host);
    if (status != SHMCOLL_OK)
        return status;
    status = share_node(&exchanges, segment);
    shmcoll_exchanges_end(&exchanges);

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
    const shmcoll_status status = survey(host, &segment, crowded);
    shmcoll_segment_close(&segment);
    return status;
}

shmcoll_status shmcoll_node_attach(const shmcoll_host *host)
{
    shmcoll_segment segment = {0};
    bool crowded = shmcoll_node_query().crowded;
    const shmcoll_status status = survey(host, &segment, &crowded);
    shmcoll_ledger_set_crowded(crowded);
    if (segment.base && !shmcoll_ledger_adopt(&((node_header *) segment.base)->ledger))
        shmcoll_segment_close(&segment);
    return status;
}
