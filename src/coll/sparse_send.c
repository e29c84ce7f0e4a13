/* The sender's half of a sparse exchange: its header, and its streams through the window. */
#include "coll/alg/algs.h"
#include "coll/sparse.h"

/* ---- Planning ---- */

/* The header's length with the messages in it, or more than any header has room for. */
static size_t header_bytes_with_messages(const shmcoll_sparse *sparse)
{
    size_t bytes = sparse->bitmap_bytes;
    for (int32_t i = 0; i < sparse->send_count && bytes <= sparse->header_room; i++)
        bytes += sizeof(shmcoll_short_length) + sparse->sends[i].block.bytes;
    return bytes;
}

static bool can_offer(const shmcoll_sparse *sparse, const shmcoll_flow *send)
{
    return send->block.bytes >= sparse->least_offered && !send->block.layout && !send->twin;
}

/* How a receiver would reach the first block that can be offered. */
static shmcoll_reach likely_reach(const shmcoll_sparse *sparse)
{
    const shmcoll_arena_id arena = shmcoll_arena_own();
    for (int32_t i = 0; i < sparse->send_count; i++)
        if (can_offer(sparse, &sparse->sends[i]))
            return (uintptr_t) sparse->sends[i].block.buffer - arena.address < arena.bytes
                       ? SHMCOLL_MAPPED
                       : SHMCOLL_BY_KERNEL;
    return SHMCOLL_OUT_OF_REACH;
}

/* Without bulk cells a long message would crawl, so it is offered untried. */
static void choose_way(shmcoll_call *call)
{
    shmcoll_sparse *sparse = call->team->sparse;
    sparse->least_offered = call->direct_by_name ? 1 : SHMCOLL_DIRECT_LEAST_BYTES;
    call->trial = NULL;
    sparse->offers = shmcoll_transfer_choose(call) == SHMCOLL_DIRECTLY
                         ? shmcoll_transfer_accepts(call, likely_reach(sparse))
                         : call->direct_by_name ||
                               (!call->team->bulk.region.slabs && shmcoll_select_leaves_open(call));
}

static void plan_streams(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    shmcoll_sparse *sparse = team->sparse;
    size_t capacity =
        sparse->window.bytes - (size_t) sparse->send_count * sizeof(shmcoll_stream_head);
    if (call->in_short_laps)
        capacity = MIN(capacity, SHMCOLL_SHORT_LAP_BYTES / 2);
    uint64_t total = 0;
    for (int32_t i = 0; i < sparse->send_count; i++) {
        shmcoll_flow *send = &sparse->sends[i];
        const size_t bytes = send->block.bytes;
        shmcoll_stream_locate(&send->stream, &team->channel.cells, team->rank, &sparse->window, i,
                              sparse->send_count);
        /* Long messages start on a line. Short ones share lines, as the slots of a batch do. */
        if (bytes >= (size_t) 4 * SHMCOLL_LINE_BYTES)
            total = roundup(total, SHMCOLL_LINE_BYTES);
        send->stream.envelope =
            (shmcoll_envelope){bytes, .start = total, .capacity = (uint32_t) capacity};
        total += bytes;
        if ((send->awaits_answer = sparse->offers && can_offer(sparse, send))) {
            send->stream.envelope.address = (uintptr_t) send->block.buffer;
            send->stream.envelope.has_arena = shmcoll_reach_publish(team);
            call->offered = true;
        }
    }
    for (int32_t i = 0; i < sparse->send_count; i++)
        sparse->sends[i].stream.envelope.acked = total > capacity || sparse->sends[i].awaits_answer;

    /* Ranks that share a core do not overlap; they only pay for each switch. */
    size_t piece = MIN(capacity / 2, team->selection[call->args.operation].cell_bytes);
    if (!team->config.crowded)
        piece = MIN(piece, shmcoll_select_pipeline_bytes((size_t) MIN(total, SIZE_MAX)));
    sparse->piece_bytes = call->chunking.chunk_bytes = piece;
    sparse->next_send = sparse->oldest_send = 0;
}

void shmcoll_sparse_plan_sends(shmcoll_call *call)
{
    shmcoll_sparse *sparse = call->team->sparse;
    size_t bytes = header_bytes_with_messages(sparse);
    if (sparse->send_count > 0 &&
        (bytes > sparse->header_room || call->algorithm != SHMCOLL_ALG_LINES)) {
        const bool is_first_window = !sparse->has_way;
        shmcoll_sparse_note_window(call);
        sparse->has_way = true;
        if (is_first_window)
            choose_way(call);
        plan_streams(call);
        bytes = sparse->bitmap_bytes;
    } else {
        sparse->next_send = sparse->send_count;
    }
    call->step.bytes = bytes;
    call->step.slack = sparse->header_room - bytes;
}

/* ---- Streams ---- */

static uint64_t position_of(const shmcoll_flow *send)
{
    return send->stream.envelope.start + send->stream.done;
}

/* Writes up to `bytes` more of a message, for which the buffer must have room. */
static void write_piece(shmcoll_call *call, shmcoll_flow *send, size_t bytes)
{
    char *to = shmcoll_stream_next(&send->stream, &bytes);
    const shmcoll_piece piece = {send->block, send->peer, (size_t) send->stream.done, bytes};
    const char *data = shmcoll_piece_read(&call->packer, piece, to);
    if (data != to)
        shmcoll_cells_write(call->team->channel.streams, to, data, bytes);
    send->stream.done += bytes;
    call->offset += bytes;
}

/* Fills the window's first lap with short messages, up to one piece of a long one. */
static void write_before_publishing(shmcoll_call *call)
{
    shmcoll_sparse *sparse = call->team->sparse;
    while (sparse->next_send < sparse->send_count) {
        shmcoll_flow *send = &sparse->sends[sparse->next_send];
        if (send->awaits_answer || send->stream.envelope.start >= send->stream.envelope.capacity)
            return;
        write_piece(call, send, sparse->piece_bytes);
        if (send->stream.done < send->block.bytes)
            return;
        sparse->next_send++;
        if (send->block.bytes > SHMCOLL_HANDOVER_BYTES ||
            call->algorithm == SHMCOLL_ALG_RELEASE_GATHER)
            return;
    }
}

/* Whether the receiver has taken that much of the message, or will take no more of it. */
static bool is_taken(shmcoll_call *call, shmcoll_flow *send, uint64_t bytes)
{
    shmcoll_ring *cells = &call->team->channel.cells;
    if (shmcoll_stream_is_taken(&send->stream, bytes))
        return true;
    if (!shmcoll_window_is_left(cells, send->peer)) {
        cells->awaited = send->peer;
        return false;
    }
    return true;
}

/* Whether the buffer is free up to `end`, counted like a message's start. */
static bool has_room(shmcoll_call *call, uint64_t end)
{
    shmcoll_sparse *sparse = call->team->sparse;
    const size_t capacity = sparse->sends->stream.envelope.capacity;
    for (; end > capacity; sparse->oldest_send++) {
        shmcoll_flow *oldest = &sparse->sends[sparse->oldest_send];
        const shmcoll_envelope *envelope = &oldest->stream.envelope;
        if (end - capacity <= envelope->start)
            break;
        const uint64_t needed = end - capacity - envelope->start;
        if (envelope->acked && !is_taken(call, oldest, MIN(needed, envelope->bytes)))
            return false;
        if (needed < envelope->bytes)
            break;
    }
    return true;
}

/* A receiver that has not asked for the stream has copied the block, or has no room for it. */
static bool take_answer(shmcoll_call *call, shmcoll_flow *send)
{
    if (!is_taken(call, send, 0))
        return false;
    shmcoll_stream_is_taken(&send->stream, 0); /* it may have answered just before it left */
    send->awaits_answer = false;
    if (send->stream.seen != SHMCOLL_STREAM_BEGUN) {
        send->stream.envelope.acked = false;
        call->team->sparse->next_send++;
    }
    if (send->stream.seen == SHMCOLL_STREAM_COPIED)
        call->algorithm = SHMCOLL_ALG_DIRECT;
    return true;
}

/* A piece may be several short messages. Waiting for room for all of them saves many waits. */
bool shmcoll_sparse_send_more(shmcoll_call *call)
{
    shmcoll_sparse *sparse = call->team->sparse;
    shmcoll_flow *send = &sparse->sends[sparse->next_send];
    if (send->awaits_answer)
        return take_answer(call, send);
    const shmcoll_flow *last = call->algorithm == SHMCOLL_ALG_RELEASE_GATHER
                                   ? send
                                   : &sparse->sends[sparse->send_count - 1];
    const uint64_t end = MIN(position_of(send) + sparse->piece_bytes,
                             last->stream.envelope.start + last->block.bytes);
    if (!has_room(call, end))
        return false;
    while (send <= last && !send->awaits_answer && position_of(send) < end) {
        write_piece(call, send, (size_t) (end - position_of(send)));
        shmcoll_stream_publish(&send->stream);
        if (send->stream.done == send->block.bytes)
            send = &sparse->sends[++sparse->next_send];
    }
    return true;
}

/* ---- The header ---- */

static void fill_header(shmcoll_call *call, char *header)
{
    const shmcoll_sparse *sparse = call->team->sparse;
    char *lengths = header + sparse->bitmap_bytes;
    char *data = lengths + (size_t) sparse->send_count * sizeof(shmcoll_short_length);
    memset(header, 0, SHMCOLL_SPARSE_MOST_ROUNDS / NBBY);
    for (int32_t i = 0; i < sparse->send_count; i++)
        setbit((uint8_t *) header, sparse->sends[i].bit);
    for (int32_t i = 0; call->step.bytes > sparse->bitmap_bytes && i < sparse->send_count; i++) {
        const shmcoll_flow *send = &sparse->sends[i];
        const shmcoll_short_length bytes = (shmcoll_short_length) send->block.bytes;
        memcpy(lengths + (size_t) i * sizeof bytes, &bytes, sizeof bytes);
        shmcoll_piece_copy(&call->packer, (shmcoll_piece){send->block, send->peer, 0, bytes}, data);
        data += bytes;
    }
}

/* The header's line publishes what this writes. Only the ranks that the header names read it. */
static void fill_window(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    shmcoll_sparse *sparse = team->sparse;
    /* A window is a quarter of the ring, so its claim has freed the list of the fourth before it.
     */
    int32_t *readers = sparse->readers + (size_t) (sparse->windows_written++ % SHMCOLL_RING_SPANS) *
                                             (size_t) team->size;
    write_before_publishing(call);
    for (int32_t i = 0; i < sparse->send_count; i++) {
        shmcoll_stream_announce(&sparse->sends[i].stream);
        readers[i] = sparse->sends[i].peer;
    }
    shmcoll_ring_track(&team->channel.cells, &sparse->window,
                       (shmcoll_ranks){readers, sparse->send_count});
    if (sparse->sends[sparse->send_count - 1].stream.envelope.acked || call->offered)
        shmcoll_bulk_wish(team, &call->step.span);
}

/* Any rank that expects a message reads the header, also to learn that there is none. All ranks
 * write one, which keeps them within a lap of each other, as shmcoll_bulk_wish requires. */
static shmcoll_ranks readers_of_header(const shmcoll_call *call)
{
    const shmcoll_team *team = call->team;
    return call->info->rooted && team->rank != call->args.root && team->bulk.region.slabs
               ? shmcoll_one_rank(team, call->args.root)
               : (shmcoll_ranks){team->peers.ascending, team->size};
}

bool shmcoll_sparse_post(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    const bool has_window = team->sparse->next_send < team->sparse->send_count;
    if (!shmcoll_step_claim(&call->step) ||
        (has_window && !shmcoll_cells_claim(&team->channel.cells, &team->sparse->window)))
        return false;
    if (has_window)
        fill_window(call);
    fill_header(call, team->scratch.source);
    const shmcoll_ranks readers = readers_of_header(call);
    return shmcoll_step_post(&call->step, team->scratch.source, &readers);
}
