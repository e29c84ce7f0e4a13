/* The batches of a sparse exchange, and the messages that belong to each. */
#include "coll/sparse.h"

#include "coll/alg/algs.h"
#include "coll/neighbors.h"

shmcoll_sparse *shmcoll_sparse_create(int32_t size)
{
    const size_t ranks = (size_t) size;
    shmcoll_sparse *sparse = malloc(
        sizeof *sparse + ranks * (2 * sizeof(shmcoll_flow) + SHMCOLL_RING_SPANS * sizeof size));
    if (!sparse)
        return NULL;
    shmcoll_flow *flows = (shmcoll_flow *) &sparse[1];
    *sparse = (shmcoll_sparse){
        .sends = flows, .receives = flows + ranks, .readers = (int32_t *) (flows + 2 * ranks)};
    return sparse;
}

/* Every rank that may read a header must acknowledge it once in each lap of the ring. So a large
 * team takes one line for it, and its laps are long. */
static size_t header_room(const shmcoll_team *team, shmcoll_operation operation)
{
    return team->size <= 2 * SHMCOLL_CLIQUE_WIDTH || operation == SHMCOLL_GATHERV
               ? SHMCOLL_RUN_LINES * SHMCOLL_LINE_PAYLOAD
               : SHMCOLL_LINE_PAYLOAD;
}

size_t shmcoll_sparse_lines_end(const shmcoll_team *team, shmcoll_operation operation)
{
    const size_t rounds = operation == SHMCOLL_GATHERV ? 1 : (size_t) team->peers.schedule->count;
    const size_t peers = shmcoll_operations[operation].lengths == SHMCOLL_NEIGHBORS
                             ? 2
                             : MIN(rounds, (size_t) MAX(team->size - 1, 1));
    const size_t bitmap = howmany(MIN(rounds, SHMCOLL_SPARSE_MOST_ROUNDS), NBBY);
    const size_t each = (header_room(team, operation) - bitmap) / peers;
    return MAX(each, sizeof(shmcoll_short_length)) - sizeof(shmcoll_short_length) + 1;
}

/* ---- Listing a batch ---- */

SHMCOLL_INLINE shmcoll_flow *list_flow(shmcoll_flow *flow, shmcoll_block block, int32_t peer,
                                       int32_t bit)
{
    flow->block = block;
    flow->peer = peer;
    flow->bit = bit;
    flow->twin = NULL;
    flow->awaits_header = true;
    return flow;
}

SHMCOLL_INLINE void list_pair(shmcoll_sparse *sparse, int32_t peer, int32_t bit, shmcoll_block sent,
                              shmcoll_block room)
{
    shmcoll_flow *send =
        sent.bytes ? list_flow(&sparse->sends[sparse->send_count++], sent, peer, bit) : NULL;
    if (room.bytes == 0)
        return;
    shmcoll_flow *receive = list_flow(&sparse->receives[sparse->receive_count++], room, peer, bit);
    if (send && sent.buffer == room.buffer) {
        receive->twin = send;
        send->twin = receive;
    }
}

static void list_neighbors(shmcoll_call *call)
{
    shmcoll_sparse *sparse = call->team->sparse;
    shmcoll_graph *graph = call->team->graph;
    for (; sparse->next_neighbor < graph->peer_count; sparse->next_neighbor++) {
        shmcoll_graph_peer *peer = &graph->peers[sparse->next_neighbor];
        if (peer->round >= sparse->end_round)
            return;
        list_pair(sparse, peer->rank, peer->round - sparse->first_round,
                  shmcoll_graph_message(call, peer, SHMCOLL_INPUT),
                  shmcoll_graph_message(call, peer, SHMCOLL_OUTPUT));
    }
}

static void list_ranks(shmcoll_call *call)
{
    const shmcoll_team *team = call->team;
    shmcoll_sparse *sparse = team->sparse;
    const shmcoll_operation_info *info = call->info;
    const bool is_leaf = info->rooted && team->rank != call->args.root;
    /* A root has the one block only for itself. */
    const bool sends = info->in.per_rank || is_leaf, receives = info->out.per_rank || is_leaf;
    int32_t round = sparse->first_round, end = sparse->end_round;
    if (is_leaf) {
        round = MAX(round, team->peers.schedule->with[call->args.root]);
        end = MIN(end, team->peers.schedule->with[call->args.root] + 1);
    }
    for (; round < end; round++) {
        const int32_t peer = team->peers.schedule->partner[round];
        if (peer != team->rank)
            list_pair(sparse, peer, info->in.per_rank ? round - sparse->first_round : 0,
                      sends ? shmcoll_block_of(&call->args.in, peer) : (shmcoll_block){0},
                      receives ? shmcoll_block_of(&call->args.out, peer) : (shmcoll_block){0});
    }
}

/* The heads of a batch's streams take at most half of the window. A gather's senders have one each,
 * so it needs no batches. */
static void begin_batch(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    shmcoll_sparse *sparse = team->sparse;
    const size_t window_bytes = shmcoll_channel_most_bytes(&team->channel, SHMCOLL_IN_CELLS);
    const size_t most_rounds =
        MIN(window_bytes / 2 / sizeof(shmcoll_stream_head), SHMCOLL_SPARSE_MOST_ROUNDS);
    const bool gathers = call->args.operation == SHMCOLL_GATHERV;
    const int32_t left = team->peers.schedule->count - sparse->end_round;
    const int32_t rounds = gathers ? left : MIN(left, (int32_t) most_rounds);

    sparse->first_round = sparse->end_round;
    sparse->end_round += rounds;
    sparse->bitmap_bytes = gathers ? 1 : howmany((size_t) rounds, NBBY);
    sparse->send_count = sparse->receive_count = 0;
    if (call->info->lengths == SHMCOLL_NEIGHBORS)
        list_neighbors(call);
    else
        list_ranks(call);
    sparse->window = shmcoll_cells_next(&team->channel.cells, window_bytes);
    shmcoll_sparse_plan_sends(call);
    shmcoll_step_begin(&call->step, NULL);
    if (rounds < left)
        shmcoll_bulk_wish(team, &call->step.span);
}

/* ---- Running it ---- */

void shmcoll_sparse_begin(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    shmcoll_sparse *sparse = team->sparse;
    call->bytes = call->chunking.chunk_bytes = call->own_bytes;
    call->algorithm = shmcoll_select_leaves_open(call) ? SHMCOLL_ALG_LINES : shmcoll_select(call);
    if ((call->direct_by_name = call->algorithm == SHMCOLL_ALG_DIRECT))
        call->algorithm = SHMCOLL_ALG_LINES;
    sparse->end_round = sparse->next_neighbor = 0;
    sparse->header_room = header_room(team, call->args.operation);
    sparse->has_way = sparse->own_block_moved = false;
    shmcoll_step_init(&call->step, &team->channel, SHMCOLL_IN_LINES, NULL, 0);
}

static void move_own_block(shmcoll_call *call)
{
    if (call->team->sparse->own_block_moved)
        return;
    call->team->sparse->own_block_moved = true;
    if (call->info->lengths == SHMCOLL_NEIGHBORS)
        shmcoll_graph_move_own_blocks(call);
    else if (call->has_input && call->has_output)
        shmcoll_call_move_own_block(call);
}

static bool move_batch(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    shmcoll_sparse *sparse = team->sparse;
    shmcoll_ring *cells = &team->channel.cells;
    if (!call->step.posted && !shmcoll_sparse_post(call))
        return false;

    while (sparse->receive_count > 0 || sparse->next_send < sparse->send_count) {
        const bool sent = sparse->next_send < sparse->send_count && shmcoll_sparse_send_more(call);
        const bool received = sparse->receive_count > 0 && shmcoll_sparse_receive_more(call);
        if (sent || received) {
            shmcoll_watchdog_note_progress(&team->watchdog);
            continue;
        }
        if (sparse->receive_count == 0 && !sparse->closed)
            shmcoll_window_set_closed(cells, sparse->closed = true);
        /* The rank's own block fills its first wait. */
        move_own_block(call);
        return false;
    }
    if (sparse->closed)
        shmcoll_window_set_closed(cells, sparse->closed = false);
    shmcoll_cells_finish(cells);
    return shmcoll_step_end(&call->step);
}

bool shmcoll_sparse_move(shmcoll_call *call)
{
    const shmcoll_team *team = call->team;
    do {
        if (!call->step.begun)
            begin_batch(call);
        if (!move_batch(call))
            return false;
    } while (team->sparse->end_round < team->peers.schedule->count);
    move_own_block(call);
    return true;
}
