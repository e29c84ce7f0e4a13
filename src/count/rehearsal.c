#include "count/rehearsal.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "base/error.h"
#include "topo/cores.h"

static const shmcoll_reduction sum_of_bytes = {SHMCOLL_SUM, SHMCOLL_UINT8, .apply = NULL};

static shmcoll_status out_of_memory(void)
{
    return shmcoll_fail(SHMCOLL_ERR_MEMORY, "no memory to count the call");
}

/* ---- The team ---- */

/* Takes away what the team learnt from the machine that it really runs on. */
static void transplant(shmcoll_rehearsal *rehearsal, shmcoll_team *team)
{
    team->channel.writer.setting = SHMCOLL_STREAMING_OFF;
    team->kernels = rehearsal->kernels;
}

static shmcoll_status set_up(shmcoll_rehearsal *rehearsal, hwloc_topology_t topology,
                             shmcoll_card *cards)
{
    const int32_t size = rehearsal->size;
    shmcoll_status status = SHMCOLL_OK;

    *rehearsal->kernels = *shmcoll_kernels_select(SHMCOLL_ISA_BASELINE);
    rehearsal->kernels->loop[sum_of_bytes.type][sum_of_bytes.op] = shmcoll_meter_combine;
    shmcoll_place_assume(topology);
    for (int32_t rank = 0; rank < size && status == SHMCOLL_OK; rank++) {
        const shmcoll_cpu cpu = shmcoll_cpu_of_rank(topology, rank);
        const shmcoll_host host = {rank, size, .cpus = cpu.list};
        rehearsal->places[rank] = shmcoll_place_of_rank(topology, rank);
        status = shmcoll_setup_begin(&host, &rehearsal->teams[rank], &cards[rank]);
    }
    shmcoll_place_assume(NULL);
    if (status == SHMCOLL_OK)
        shmcoll_setup_assume_crowded(rehearsal->teams[0], size > shmcoll_core_count(topology));
    for (int32_t rank = 0; rank < size && status == SHMCOLL_OK; rank++) {
        const shmcoll_host host = {rank, size, .cpus = NULL};
        status = shmcoll_setup_join(rehearsal->teams[rank], &host, cards, 0);
    }
    for (int32_t rank = 0; rank < size && status == SHMCOLL_OK; rank++) {
        shmcoll_setup_admit(rehearsal->teams[rank], 0);
        transplant(rehearsal, rehearsal->teams[rank]);
    }
    return status;
}

shmcoll_status shmcoll_rehearsal_open(shmcoll_rehearsal *rehearsal, hwloc_topology_t topology,
                                      int32_t size)
{
    shmcoll_card *cards = calloc((size_t) size, sizeof *cards);
    *rehearsal = (shmcoll_rehearsal){.size = size,
                                     .teams = calloc((size_t) size, sizeof(shmcoll_team *)),
                                     .places = calloc((size_t) size, sizeof(shmcoll_place)),
                                     .calls = calloc((size_t) size, sizeof(shmcoll_call)),
                                     .kernels = malloc(sizeof(shmcoll_kernels))};
    const shmcoll_status status =
        cards && rehearsal->teams && rehearsal->places && rehearsal->calls && rehearsal->kernels
            ? set_up(rehearsal, topology, cards)
            : out_of_memory();
    free(cards);
    if (status != SHMCOLL_OK)
        shmcoll_rehearsal_close(rehearsal);
    return status;
}

uint64_t shmcoll_rehearsal_bytes(const shmcoll_rehearsal *rehearsal)
{
    const shmcoll_team *leader = rehearsal->teams[0];
    return leader->region.segment.ticket.bytes + leader->bulk.region.segment.ticket.bytes;
}

void shmcoll_rehearsal_close(shmcoll_rehearsal *rehearsal)
{
    for (int32_t rank = 0; rehearsal->teams && rank < rehearsal->size; rank++)
        shmcoll_team_free(rehearsal->teams[rank]);
    free(rehearsal->teams);
    free(rehearsal->places);
    free(rehearsal->calls);
    free(rehearsal->kernels);
    *rehearsal = (shmcoll_rehearsal){0};
}

/* ---- A call ---- */

static shmcoll_status advance_in_turns(shmcoll_rehearsal *rehearsal)
{
    for (bool over = false; !over;) {
        const uint64_t flags = shmcoll_meter_flags();
        over = true;
        for (int32_t rank = 0; rank < rehearsal->size; rank++) {
            shmcoll_meter_turn(rank);
            over &= shmcoll_call_advance(&rehearsal->calls[rank]);
        }
        if (!over && shmcoll_meter_flags() == flags)
            return shmcoll_fail(SHMCOLL_ERR_MISMATCH, "the ranks wait for each other for ever");
    }
    return shmcoll_call_result(&rehearsal->calls[0]);
}

static shmcoll_status count_once(shmcoll_rehearsal *rehearsal, const shmcoll_collective *collective,
                                 size_t hollow_bytes, shmcoll_counts *counts)
{
    shmcoll_status status = SHMCOLL_OK;
    for (int32_t rank = 0; rank < rehearsal->size && status == SHMCOLL_OK; rank++)
        status = shmcoll_call_init(&rehearsal->calls[rank], rehearsal->teams[rank], collective);
    if (status != SHMCOLL_OK)
        return status;
    if (!shmcoll_meter_start(rehearsal->teams, rehearsal->places, collective->in.buffer,
                             hollow_bytes))
        return out_of_memory();
    status = advance_in_turns(rehearsal);
    return shmcoll_meter_stop(counts) ? status : out_of_memory();
}

shmcoll_status shmcoll_rehearse(shmcoll_rehearsal *rehearsal, shmcoll_operation operation,
                                size_t bytes, int32_t root, shmcoll_counts *counts)
{
    const shmcoll_shape *shape = &shmcoll_shapes[operation];
    const size_t blocks = shape->in.per_rank || shape->out.per_rank ? (size_t) rehearsal->size : 1;
    size_t both_sides;
    if (bytes == SIZE_MAX || __builtin_mul_overflow(bytes + 1, 2 * blocks, &both_sides))
        return out_of_memory();

    /* Nothing may touch it, so an access that escapes the meter is a crash and not a low count. */
    char *hollow = mmap(NULL, both_sides, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (hollow == MAP_FAILED)
        return out_of_memory();
    const shmcoll_collective collective = {operation, root, .in = {hollow, bytes},
                                           .out = {hollow + both_sides / 2, bytes}, &sum_of_bytes};

    /* A call that asks for bulk cells is repeated. After a refusal, every other one asks at most.
     */
    const shmcoll_bulk *bulk = &rehearsal->teams[0]->bulk;
    shmcoll_status status;
    uint64_t requests;
    do {
        requests = bulk->requests;
        status = count_once(rehearsal, &collective, both_sides, counts);
    } while (status == SHMCOLL_OK && bulk->requests != requests &&
             (bulk->requests & requests) == 0);
    munmap(hollow, both_sides);
    return status;
}
