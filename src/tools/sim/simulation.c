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
        const shmcoll_neighbor below = {(rank + size - 1) % size, 0},
                               above = {(rank + 1) % size, 0};
        status =
            shmcoll_team_set_neighbors(simulation->teams[rank], (shmcoll_neighbor[]){below, above},
                                       2, (shmcoll_neighbor[]){above, below}, 2);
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

static shmcoll_status count_once(shmcoll_simulation *simulation, const shmcoll_collective *each,
                                 const void *dummy, size_t dummy_bytes, shmcoll_counts *counts)
{
    shmcoll_status status = SHMCOLL_OK;
    for (int32_t rank = 0; rank < simulation->size && status == SHMCOLL_OK; rank++)
        status = shmcoll_call_init(&simulation->calls[rank], simulation->teams[rank], &each[rank]);
    if (status != SHMCOLL_OK)
        return status;
    if (!shmcoll_meter_start(simulation->teams, simulation->places, dummy, dummy_bytes))
        return out_of_memory();
    status = advance_round_robin(simulation);
    return shmcoll_meter_stop(counts) ? status : out_of_memory();
}

shmcoll_status shmcoll_simulate_each(shmcoll_simulation *simulation, const shmcoll_collective *each,
                                     const void *dummy, size_t dummy_bytes, shmcoll_counts *counts)
{
    /* A call that tried to set up bulk cells is repeated, to leave the set-up out of the counts.
     * A team tries only when `wanted_by` reaches a power of two, so refusals also end the loop. */
    const shmcoll_bulk *bulk = &simulation->teams[0]->bulk;
    shmcoll_status status;
    uint64_t wanted_by;
    do {
        wanted_by = bulk->wanted_by;
        status = count_once(simulation, each, dummy, dummy_bytes, counts);
    } while (status == SHMCOLL_OK && bulk->wanted_by != wanted_by && powerof2(bulk->wanted_by));
    return status;
}

static shmcoll_status simulate_even(shmcoll_simulation *simulation, shmcoll_operation operation,
                                    size_t bytes, int32_t root, shmcoll_counts *counts)
{
    const shmcoll_operation_info *shape = &shmcoll_operations[operation];
    const size_t size = (size_t) simulation->size;
    const size_t blocks = shape->lengths == SHMCOLL_NEIGHBORS         ? 2
                          : shape->in.per_rank || shape->out.per_rank ? size
                                                                      : 1;
    size_t both_sides, of_all_ranks;
    if (bytes == SIZE_MAX || __builtin_mul_overflow(bytes + 1, 2 * blocks, &both_sides) ||
        __builtin_mul_overflow(both_sides, size, &of_all_ranks))
        return out_of_memory();

    /* The buffers are inaccessible, so an access that escapes the meter crashes instead of going
     * uncounted. */
    char *dummy = mmap(NULL, of_all_ranks, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (dummy == MAP_FAILED)
        return out_of_memory();
    shmcoll_collective *each = calloc(size, sizeof *each);
    for (size_t rank = 0; each && rank < size; rank++) {
        char *own = dummy + rank * both_sides;
        each[rank] = (shmcoll_collective){operation, root, .in = {own, bytes},
                                          .out = {own + both_sides / 2, bytes}, &sum_of_bytes};
    }
    const shmcoll_status status =
        each ? shmcoll_simulate_each(simulation, each, dummy, both_sides, counts) : out_of_memory();
    free(each);
    munmap(dummy, of_all_ranks);
    return status;
}

/* A sparse exchange gets bulk cells only some calls after it has first needed them. A bcast gets
 * them at once, and so stands in for those calls. */
shmcoll_status shmcoll_simulate(shmcoll_simulation *simulation, shmcoll_operation operation,
                                size_t bytes, int32_t root, shmcoll_counts *counts)
{
    const bool needs_bulk = simulation->size > SHMCOLL_CLIQUE_WIDTH ||
                            bytes > SHMCOLL_SMALL_SPAN_BYTES / 2 / (size_t) simulation->size;
    if (shmcoll_is_sparse(&shmcoll_operations[operation]) && needs_bulk &&
        !simulation->teams[0]->bulk.region.slabs) {
        const shmcoll_status status =
            simulate_even(simulation, SHMCOLL_BCAST, SHMCOLL_SMALL_SPAN_BYTES + 1, 0, counts);
        if (status != SHMCOLL_OK)
            return status;
    }
    return simulate_even(simulation, operation, bytes, root, counts);
}
