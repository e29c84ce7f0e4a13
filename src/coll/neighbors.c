/* Sorts a rank's edges by peer, and packs the blocks of repeated edges into one message. */
#include "coll/neighbors.h"

enum { OWN_ROUND = INT32_MAX };

/* ---- Setting the neighbours ---- */

static int compare_edges(const void *left, const void *right)
{
    const shmcoll_edge *one = left, *other = right;
    if (one->round != other->round)
        return one->round < other->round ? -1 : 1;
    if (one->tag != other->tag)
        return one->tag < other->tag ? -1 : 1;
    return (one->index > other->index) - (one->index < other->index);
}

/* Returns the end of the sorted edges. */
static shmcoll_edge *sort_edges(const shmcoll_team *team, const shmcoll_neighbor *listed,
                                int32_t count, shmcoll_edge *edges)
{
    shmcoll_edge *end = edges;
    for (int32_t index = 0; index < count; index++) {
        const int32_t rank = listed[index].rank;
        if (rank != SHMCOLL_NO_NEIGHBOR)
            *end++ =
                (shmcoll_edge){rank == team->rank ? OWN_ROUND : team->peers.schedule->with[rank],
                               rank, listed[index].tag, index};
    }
    qsort(edges, (size_t) (end - edges), sizeof *edges, compare_edges);
    return end;
}

/* Merges the two sorted lists. */
static void find_peers(shmcoll_graph *graph, shmcoll_edge **next, shmcoll_edge *const *end)
{
    for (;;) {
        const shmcoll_edge *first = NULL;
        for (int side = 0; side < SHMCOLL_SIDES; side++)
            if (next[side] < end[side] && (!first || next[side]->round < first->round))
                first = next[side];
        if (!first)
            return;
        shmcoll_graph_peer *peer = &graph->peers[graph->peer_count++];
        *peer = (shmcoll_graph_peer){first->round, .rank = first->rank};
        for (int side = 0; side < SHMCOLL_SIDES; side++) {
            peer->bundle[side].edges = next[side];
            for (; next[side] < end[side] && next[side]->round == peer->round; next[side]++)
                peer->bundle[side].count++;
        }
    }
}

static shmcoll_status check_list(const shmcoll_team *team, const shmcoll_neighbor *listed,
                                 int count)
{
    if (count < 0 || (count > 0 && !listed))
        return SHMCOLL_REFUSE("a list of %d neighbours is %s", count,
                              count < 0 ? "impossible" : "NULL");
    for (int i = 0; i < count; i++)
        if (listed[i].rank < SHMCOLL_NO_NEIGHBOR || listed[i].rank >= team->size)
            return SHMCOLL_REFUSE("neighbour %d is not in a team of %d", listed[i].rank,
                                  (int) team->size);
    return SHMCOLL_OK;
}

shmcoll_status shmcoll_team_set_neighbors(shmcoll_team *team, const shmcoll_neighbor *sources,
                                          int source_count, const shmcoll_neighbor *destinations,
                                          int destination_count)
{
    shmcoll_status status;
    if ((status = shmcoll_validate_team(team, 0)) ||
        (status = check_list(team, sources, source_count)) ||
        (status = check_list(team, destinations, destination_count)))
        return status;

    /* The peers, then the edges, then the lists. */
    const size_t ends = (size_t) source_count + (size_t) destination_count;
    const size_t peers = MIN(ends, (size_t) team->size);
    shmcoll_graph *graph = calloc(1, sizeof *graph + peers * sizeof *graph->peers +
                                         ends * (sizeof(shmcoll_edge) + sizeof *sources));
    if (!graph)
        return shmcoll_fail(SHMCOLL_ERR_MEMORY, "no memory for %zu neighbours", ends);
    shmcoll_edge *edges = (shmcoll_edge *) &graph->peers[peers];
    shmcoll_neighbor *list = (shmcoll_neighbor *) &edges[ends];
    shmcoll_edge *next[SHMCOLL_SIDES], *end[SHMCOLL_SIDES];
    for (int side = 0; side < SHMCOLL_SIDES; side++) {
        const int count = side == SHMCOLL_INPUT ? destination_count : source_count;
        for (int i = 0; i < count; i++)
            list[i] = (side == SHMCOLL_INPUT ? destinations : sources)[i];
        graph->listed[side] = list;
        graph->degree[side] = count;
        next[side] = edges;
        edges = end[side] = sort_edges(team, list, count, edges);
        graph->has_edges[side] = end[side] > next[side];
        list += count;
    }
    find_peers(graph, next, end);
    free(team->graph);
    team->graph = graph;
    return SHMCOLL_OK;
}

shmcoll_status shmcoll_graph_copy(shmcoll_team *team, const shmcoll_graph *graph)
{
    return shmcoll_team_set_neighbors(team, graph->listed[SHMCOLL_OUTPUT],
                                      graph->degree[SHMCOLL_OUTPUT], graph->listed[SHMCOLL_INPUT],
                                      graph->degree[SHMCOLL_INPUT]);
}

/* ---- A call's blocks ---- */

static shmcoll_block block_of(const shmcoll_call *call, int side, const shmcoll_edge *edge)
{
    return shmcoll_block_of(side == SHMCOLL_INPUT ? &call->args.in : &call->args.out, edge->index);
}

static uint64_t sum_blocks(const shmcoll_call *call, int side, const shmcoll_bundle *bundle)
{
    uint64_t bytes = 0;
    for (int32_t i = 0; i < bundle->count; i++)
        bytes += block_of(call, side, &bundle->edges[i]).bytes;
    return bytes;
}

uint64_t shmcoll_graph_bytes_with(const shmcoll_call *call, int side, int32_t rank)
{
    const shmcoll_graph *graph = call->team->graph;
    for (int32_t i = 0; i < graph->peer_count; i++)
        if (graph->peers[i].rank == rank)
            return sum_blocks(call, side, &graph->peers[i].bundle[side]);
    return 0;
}

void shmcoll_graph_move_own_blocks(shmcoll_call *call)
{
    const shmcoll_graph *graph = call->team->graph;
    if (graph->peer_count == 0 || graph->peers[graph->peer_count - 1].round != OWN_ROUND)
        return;
    const shmcoll_bundle *own = graph->peers[graph->peer_count - 1].bundle;
    for (int32_t i = 0; i < MIN(own[SHMCOLL_INPUT].count, own[SHMCOLL_OUTPUT].count); i++)
        shmcoll_call_copy_block(call, block_of(call, SHMCOLL_INPUT, &own[SHMCOLL_INPUT].edges[i]),
                                block_of(call, SHMCOLL_OUTPUT, &own[SHMCOLL_OUTPUT].edges[i]));
}

/* ---- The layout of a bundle. Its bytes come in order, so `first` is not needed ---- */

enum { LENGTH_BYTES = sizeof(uint64_t) };

static void advance(shmcoll_bundle *bundle, shmcoll_packer *packer, size_t bytes)
{
    bundle->done += bytes;
    if (bundle->done < LENGTH_BYTES || bundle->done - LENGTH_BYTES < bundle->length)
        return;
    shmcoll_packer_forget(packer, bundle->edges->rank);
    bundle->edge++;
    bundle->done = 0;
}

static int pack_bundle(void *context, const void *buffer, size_t first, size_t count, void *packed)
{
    (void) buffer, (void) first;
    shmcoll_bundle *bundle = context;
    shmcoll_call *call = bundle->call;
    for (size_t done = 0, now; done < count; done += now) {
        const shmcoll_edge *edge = &bundle->edges[bundle->edge];
        const shmcoll_block block = block_of(call, SHMCOLL_INPUT, edge);
        bundle->length = block.bytes;
        if (bundle->done < LENGTH_BYTES) {
            now = (size_t) MIN(count - done, LENGTH_BYTES - bundle->done);
            memcpy((char *) packed + done, (char *) &bundle->length + bundle->done, now);
        } else {
            const size_t offset = (size_t) bundle->done - LENGTH_BYTES;
            now = MIN(count - done, block.bytes - offset);
            shmcoll_piece_copy(&call->packer, (shmcoll_piece){block, edge->rank, offset, now},
                               (char *) packed + done);
        }
        advance(bundle, &call->packer, now);
    }
    return 0;
}

static int unpack_bundle(void *context, void *buffer, size_t first, size_t count,
                         const void *packed)
{
    (void) buffer, (void) first;
    shmcoll_bundle *bundle = context;
    shmcoll_call *call = bundle->call;
    for (size_t done = 0, now; done < count && bundle->edge < bundle->count; done += now) {
        const shmcoll_edge *edge = &bundle->edges[bundle->edge];
        const char *data = (const char *) packed + done;
        if (bundle->done < LENGTH_BYTES) {
            now = (size_t) MIN(count - done, LENGTH_BYTES - bundle->done);
            memcpy((char *) &bundle->length + bundle->done, data, now);
        } else {
            const uint64_t offset = bundle->done - LENGTH_BYTES;
            shmcoll_block block = block_of(call, SHMCOLL_OUTPUT, edge);
            if (bundle->length > block.bytes)
                shmcoll_call_note_mismatch(call, edge->rank, block.bytes, bundle->length);
            block.bytes = (size_t) MIN(block.bytes, bundle->length);
            now = (size_t) MIN(count - done, bundle->length - offset);
            shmcoll_piece_write(&call->unpacker,
                                shmcoll_piece_in(block, edge->rank, (size_t) offset, now), data);
        }
        advance(bundle, &call->unpacker, now);
    }
    return 0;
}

shmcoll_block shmcoll_graph_message(shmcoll_call *call, shmcoll_graph_peer *peer, int side)
{
    shmcoll_bundle *bundle = &peer->bundle[side];
    if (bundle->count <= 1)
        return bundle->count ? block_of(call, side, bundle->edges) : (shmcoll_block){0};
    const uint64_t bytes = sum_blocks(call, side, bundle);
    *bundle = (shmcoll_bundle){
        bundle->edges, bundle->count, {1, bundle, pack_bundle, unpack_bundle}, .call = call};
    /* Each block is fitted to its own room, so the message as a whole always fits. */
    const size_t most = side == SHMCOLL_INPUT
                            ? (size_t) bytes + (size_t) bundle->count * LENGTH_BYTES
                            : PTRDIFF_MAX;
    return (shmcoll_block){bundle, bytes ? most : 0, &bundle->layout};
}
