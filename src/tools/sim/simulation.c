/* Sets up all ranks of a team in one thread, and advances their calls one after another. */
#include "tools/sim/simulation.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "util/error.h"

static const shmcoll_reduction sum_of_bytes = {SHMCOLL_SUM, SHMCOLL_UINT8, .apply = NULL};

static shmcoll_status out_of_memory(void)
{
    return shmcoll_fail(SHMCOLL_ERR_MEMORY, "no memory to count the call");
}

/* ---- The team ---- */

static shmcoll_status set_up(shmcoll_simulation *simulation, hwloc_topology_t topology,
                             shmcoll_card *cards)
{
    const int32_t size = simulation->size;
    shmcoll_status status = SHMCOLL_OK;

    *simulation->kernels = *shmcoll_kernels_select(SHMCOLL_ISA_BASELINE);
    simulation->kernels->loop[sum_of_bytes.type][sum_of_bytes.op] = shmcoll_meter_combine;
    shmcoll_place_assume(topology);
    for (int32_t rank = 0; rank < size && status == SHMCOLL_OK; rank++) {
        const shmcoll_cpu cpu = shmcoll_cpu_of_rank(topology, rank);
        const shmcoll_host host = {rank, size, .cpus = cpu.list};
        simulation->places[rank] = shmcoll_place_of_rank(topology, rank);
        status = shmcoll_setup_begin(&host, &simulation->teams[rank], &cards[rank]);
    }
    shmcoll_place_assume(NULL);
    if (status == SHMCOLL_OK)
        shmcoll_setup_assume_crowded(simulation->teams[0], size > shmcoll_core_count(topology));
    for (int32_t rank = 0; rank < size && status == SHMCOLL_OK; rank++) {
        const shmcoll_host host = {rank, size, .cpus = NULL};
        status = shmcoll_setup_join(simulation->teams[rank], &host, cards, 0);
    }
    for (int32_t rank = 0; rank < size && status == SHMCOLL_OK; rank++) {
        /* The real CPU's streaming stores and reduction loops would bypass the meter. */
        simulation->teams[rank]->config.settings.value[SHMCOLL_SETTING_STREAMING] =
            SHMCOLL_STREAMING_OFF;
        simulation->teams[rank]->times_transfers = false;
        simulation->teams[rank]->kernels = simulation->kernels;
    }
    return status;
}

shmcoll_status shmcoll_simulation_open(shmcoll_simulation *simulation, hwloc_topology_t topology,
                                       int32_t size)
{
    shmcoll_card *cards = calloc((size_t) size, sizeof *cards);
    *simulation = (shmcoll_simulation){.size = size,
                                       .teams = calloc((size_t) size, sizeof(shmcoll_team *)),
                                       .places = calloc((size_t) size, sizeof(shmcoll_place)),
                                       .calls = calloc((size_t) size, sizeof(shmcoll_call)),
                                       .kernels = malloc(sizeof(shmcoll_kernels))};
    const shmcoll_status status =
        cards && simulation->teams && simulation->places && simulation->calls && simulation->kernels
            ? set_up(simulation, topology, cards)
            : out_of_memory();
    free(cards);
    if (status != SHMCOLL_OK)
        shmcoll_simulation_close(simulation);
    return status;
}

uint64_t shmcoll_simulation_shm_bytes(const shmcoll_simulation *simulation)
{
    const shmcoll_team *leader = simulation->teams[0];
    return leader->region.segment.segment_id.bytes + leader->bulk.region.segment.segment_id.bytes;
}

void shmcoll_simulation_close(shmcoll_simulation *simulation)
{
    for (int32_t rank = 0; simulation->teams && rank < simulation->size; rank++)
        shmcoll_team_free(simulation->teams[rank]);
    free(simulation->teams);
    free(simulation->places);
    free(simulation->calls);
    free(simulation->kernels);
    *simulation = (shmcoll_simulation){0};
}

/* ---- A call ---- */

static shmcoll_status advance_round_robin(shmcoll_simulation *simulation)
{
    for (bool over = false; !over;) {
        const uint64_t flags = shmcoll_meter_flags();
        over = true;
        for (int32_t rank = 0; rank < simulation->size; rank++) {
            shmcoll_meter_switch_to(rank);
            over &= shmcoll_call_advance(&simulation->calls[rank]);
        }
        if (!over && shmcoll_meter_flags() == flags)
            return shmcoll_fail(SHMCOLL_ERR_MISMATCH, "the ranks wait for each other for ever");
    }
    return shmcoll_call_result(&simulation->calls[0]);
}

static shmcoll_status count_once(shmcoll_simulation *simulation,
                                 const shmcoll_collective *collective, size_t dummy_bytes,
                                 shmcoll_counts *counts)
{
    shmcoll_status status = SHMCOLL_OK;
    for (int32_t rank = 0; rank < simulation->size && status == SHMCOLL_OK; rank++) {
        shmcoll_collective own = *collective;
        own.in.buffer = (char *) own.in.buffer + (size_t) rank * dummy_bytes;
        own.out.buffer = (char *) own.out.buffer + (size_t) rank * dummy_bytes;
        status = shmcoll_call_init(&simulation->calls[rank], simulation->teams[rank], &own);
    }
    if (status != SHMCOLL_OK)
        return status;
    if (!shmcoll_meter_start(simulation->teams, simulation->places, collective->in.buffer,
                             dummy_bytes))
        return out_of_memory();
    status = advance_round_robin(simulation);
    return shmcoll_meter_stop(counts) ? status : out_of_memory();
}

shmcoll_status shmcoll_simulate(shmcoll_simulation *simulation, shmcoll_operation operation,
                                size_t bytes, int32_t root, shmcoll_counts *counts)
{
    const shmcoll_operation_info *shape = &shmcoll_operations[operation];
    const size_t blocks = shape->in.per_rank || shape->out.per_rank ? (size_t) simulation->size : 1;
    size_t both_sides, of_all_ranks;
    if (bytes == SIZE_MAX || __builtin_mul_overflow(bytes + 1, 2 * blocks, &both_sides) ||
        __builtin_mul_overflow(both_sides, (size_t) simulation->size, &of_all_ranks))
        return out_of_memory();

    /* The buffers are inaccessible, so an access that escapes the meter crashes instead of going
     * uncounted. */
    char *dummy = mmap(NULL, of_all_ranks, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (dummy == MAP_FAILED)
        return out_of_memory();
    const shmcoll_collective collective = {operation, root, .in = {dummy, bytes},
                                           .out = {dummy + both_sides / 2, bytes}, &sum_of_bytes};

    /* A call that tried to set up bulk cells is repeated, to leave the set-up out of the counts.
     * A team tries only when `wanted_by` reaches a power of two, so refusals also end the loop. */
    const shmcoll_bulk *bulk = &simulation->teams[0]->bulk;
    shmcoll_status status;
    uint64_t wanted_by;
    do {
        wanted_by = bulk->wanted_by;
        status = count_once(simulation, &collective, both_sides, counts);
    } while (status == SHMCOLL_OK && bulk->wanted_by != wanted_by && powerof2(bulk->wanted_by));
    munmap(dummy, of_all_ranks);
    return status;
}
