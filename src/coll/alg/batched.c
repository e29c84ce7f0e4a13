/* Pairwise exchange, for the operations in which ranks hand each other blocks. A rank stages its
 * pieces for a batch of peers in one span, and takes theirs from one span each. The peers of a
 * batch are its partners in consecutive rounds, so it sends to those that it receives from and can
 * work in place. A block that several ranks want is staged only once. A reduce_scatter combines the
 * pieces in a fixed order, but not in that of the ranks. */
#include "coll/alg/algs.h"
#include "coll/fast_path.h"

bool shmcoll_batched_suits(const shmcoll_call *call)
{
    (void) call;
    return true;
}

SHMCOLL_INLINE bool send_pieces(shmcoll_call *call, const shmcoll_batch *batch)
{
    shmcoll_team *team = call->team;
    if (!shmcoll_step_claim(&call->step))
        return false;

    if (!call->info->in.per_rank) {
        const size_t bytes = shmcoll_call_piece(call, &call->args.in, team->rank).bytes;
        if (bytes)
            shmcoll_batch_write(&call->step, 0, call->source, bytes);
    } else {
        for (int32_t round = batch->first; round < batch->end; round++) {
            const shmcoll_piece piece =
                shmcoll_call_piece(call, &call->args.in, batch->partner[round]);
            /* All read a scatter's length from slot 0, so even the root's own is written. */
            const bool gives_length = call->args.operation == SHMCOLL_SCATTER && round == 0 &&
                                      call->bytes == call->chunk_bytes &&
                                      call->step.carrier == SHMCOLL_IN_LINES;
            const uint32_t slot = shmcoll_batch_slot(batch, round);
            if (!piece.bytes || (piece.rank == team->rank && !gives_length))
                continue;
            if (piece.block.layout && call->step.carrier == SHMCOLL_IN_CELLS)
                shmcoll_piece_pack(&call->packer, piece, shmcoll_step_cell(&call->step) + slot);
            else
                shmcoll_batch_write(&call->step, slot,
                                    shmcoll_piece_read(&call->packer, piece, team->scratch.source),
                                    piece.bytes);
        }
    }
    shmcoll_batch_publish(&call->step, batch);
    return true;
}

SHMCOLL_INLINE void post_receives(shmcoll_call *call, const shmcoll_batch *batch)
{
    shmcoll_team *team = call->team;
    /* Backwards, because posting prepends and a reduction takes the pieces in list order. */
    for (int32_t round = batch->end - 1; round >= batch->first; round--) {
        const shmcoll_piece piece =
            shmcoll_call_piece(call, &call->args.out, batch->partner[round]);
        if (piece.bytes && piece.rank != team->rank)
            shmcoll_receives_post(&team->channel.receives, piece.rank,
                                  shmcoll_batch_slot(batch, round), piece.bytes);
    }
}

SHMCOLL_INLINE void deliver(shmcoll_call *call, int32_t rank, const void *data, size_t bytes)
{
    if (call->sink) {
        shmcoll_copy(call->sink, data, bytes);
        return;
    }
    const shmcoll_piece piece = shmcoll_call_piece(call, &call->args.out, rank);
    if (call->step.carrier == SHMCOLL_IN_CELLS)
        shmcoll_call_write_long(call, piece, data);
    else
        shmcoll_piece_write(&call->unpacker, piece, data);
}

SHMCOLL_INLINE void take_piece(void *context, const shmcoll_receive *receive, const void *piece)
{
    shmcoll_call *call = context;
    if (call->info->combines)
        shmcoll_step_combine(&call->step, call->sink, call->step.value, piece);
    else
        deliver(call, receive->peer, piece, receive->bytes);
}

/* Through private memory, in parts that stay in the nearest cache. */
static void copy_own_piece(shmcoll_call *call, shmcoll_piece from)
{
    enum { PART_BYTES = 8192 };
    const size_t bytes = shmcoll_call_piece(call, &call->args.out, from.rank).bytes;
    for (size_t done = 0; done < bytes; done += PART_BYTES) {
        const size_t offset = call->offset + done, now = MIN(bytes - done, PART_BYTES);
        const char *data =
            shmcoll_piece_read(&call->packer, (shmcoll_piece){from.block, from.rank, offset, now},
                               call->team->scratch.source);
        shmcoll_piece_write(&call->unpacker,
                            shmcoll_piece_of(&call->args.out, from.rank, offset, now), data);
    }
}

/* Done after sending, when the peers' pieces are on their way. */
SHMCOLL_INLINE void take_own_piece(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    const shmcoll_piece piece = shmcoll_call_piece(call, &call->args.in, team->rank);

    if (call->info->combines) {
        call->step.count = piece.bytes / call->combiner.element_bytes;
        call->step.value = shmcoll_piece_read(&call->packer, piece, call->sink);
    } else if (shmcoll_same_memory(piece.block, shmcoll_block_of(&call->args.out, team->rank))) {
        call->sink = NULL; /* in place, so there is nothing to write back */
    } else if (piece.block.layout && call->info->in.per_rank && call->info->out.per_rank) {
        copy_own_piece(call, piece);
    } else {
        deliver(call, team->rank,
                call->info->in.per_rank
                    ? shmcoll_piece_read(&call->packer, piece, team->scratch.source)
                    : call->source,
                shmcoll_call_piece(call, &call->args.out, team->rank).bytes);
    }
}

/* Copying the root's own block piece by piece would stall the pipeline. So it is copied whole,
 * while the root would wait anyway: before a gather's first pieces come, or after a scatter's last
 * have gone. False if the block has to go in pieces. */
SHMCOLL_INLINE bool take_own_block(shmcoll_call *call)
{
    const int32_t rank = call->team->rank;
    const shmcoll_block from = shmcoll_block_of(&call->args.in, rank);
    const shmcoll_block to = shmcoll_block_of(&call->args.out, rank);
    if (!call->info->rooted || from.layout || to.layout)
        return false;

    const bool due = call->info->out.per_rank ? call->offset == 0
                                              : call->offset + call->chunk_bytes >= call->bytes;
    if (due && to.bytes && to.buffer != from.buffer)
        shmcoll_copy(to.buffer, from.buffer, to.bytes);
    call->sink = NULL; /* there is nothing to write back */
    return true;
}

SHMCOLL_INLINE bool move_batches(shmcoll_call *call)
{
    const shmcoll_team *team = call->team;
    const shmcoll_operation_info *info = call->info;
    const bool is_root = team->rank == call->args.root;
    /* The root of a gather or a scatter has a block of its own on both sides, which stays here. */
    const bool sends = call->has_input && !(is_root && info->out.who == SHMCOLL_ROOT);
    const bool receives = call->has_output && !(is_root && info->in.who == SHMCOLL_ROOT);

    for (; call->round < team->peers.schedule->count; call->round += call->chunking.rounds) {
        if (call->phase == SHMCOLL_BATCH_SEND) {
            const shmcoll_batch batch =
                shmcoll_call_begin_batch(call, call->chunk_bytes, !info->in.per_rank);
            if (sends && batch.first < batch.end && !send_pieces(call, &batch))
                return false;
            if (call->round == 0 && call->has_input && call->has_output && !take_own_block(call))
                take_own_piece(call);
            if (receives)
                post_receives(call, &batch);
            call->phase = SHMCOLL_BATCH_RECEIVE;
        }
        if (!shmcoll_batch_poll(&call->step, info->combines, take_piece, call))
            return false;
        call->phase = SHMCOLL_BATCH_SEND;
    }
    if (info->combines && call->step.value != call->sink)
        shmcoll_copy(call->sink, call->step.value, call->step.count * call->combiner.element_bytes);
    return true;
}

bool shmcoll_batched_move(shmcoll_call *call)
{
    return move_batches(call);
}

/* ---- The fast path ---- */

static bool is_plain(const shmcoll_data *data, size_t bytes)
{
    return data->buffer && data->bytes == bytes && !data->layout && !data->each &&
           (data->stride == 0 || data->stride == (ptrdiff_t) bytes);
}

SHMCOLL_INLINE void set_plain(shmcoll_data *data, void *buffer, size_t bytes, bool per_rank)
{
    *data = (shmcoll_data){buffer, bytes, NULL, per_rank ? (ptrdiff_t) bytes : 0, NULL};
}

/* Reads a block from the span that `writer` writes next, `line` lines into it, without advancing
 * the ring. False if the writer's blocks have another length; the general path then starts over. */
SHMCOLL_INLINE bool take_if_as_long(shmcoll_team *team, int32_t writer, uint32_t line, void *out,
                                    size_t bytes)
{
    shmcoll_channel *channel = &team->channel;
    const uint64_t start = channel->lines.position + line;
    const shmcoll_span span = {start, start + shmcoll_lines_needed(bytes), .bytes = bytes};
    shmcoll_wait wait = {0};
    const void *block;

    if (!shmcoll_fast_path_length_matches(team, writer, bytes))
        return false;
    while (!(block = shmcoll_lines_read(&channel->lines, &channel->signature, writer, &span, out)))
        if (!shmcoll_team_wait(team, &wait))
            return false;
    if (block != out)
        shmcoll_copy_short(out, block, bytes);
    shmcoll_ring_infer_drained(&channel->lines, writer, channel->lines.position);
    return true;
}

SHMCOLL_INLINE shmcoll_status gather_at_root(shmcoll_team *team, const char *in, char *out,
                                             size_t bytes)
{
    shmcoll_ring *lines = &team->channel.lines;
    if (in != out + (size_t) team->rank * bytes)
        shmcoll_copy(out + (size_t) team->rank * bytes, in, bytes);
    for (int32_t rank = 0; rank < team->size; rank++)
        if (rank != team->rank &&
            !take_if_as_long(team, rank, 0, out + (size_t) rank * bytes, bytes))
            return SHMCOLL_PENDING;
    shmcoll_lines_next(lines, bytes, SHMCOLL_GATHER_SPAN_BYTES - bytes);
    shmcoll_lines_finish(lines, bytes);
    return shmcoll_fast_path_finish(team, SHMCOLL_GATHER, true);
}

SHMCOLL_INLINE shmcoll_status scatter_from(shmcoll_team *team, int root, void *out, size_t bytes)
{
    const shmcoll_schedule *schedule = team->peers.schedule;
    const size_t span_bytes =
        (size_t) schedule->count * shmcoll_slot_bytes(SHMCOLL_IN_LINES, bytes);
    if (!take_if_as_long(team, root, (uint32_t) schedule->with[root] * shmcoll_lines_needed(bytes),
                         out, bytes))
        return SHMCOLL_PENDING;
    shmcoll_lines_next(&team->channel.lines, span_bytes, 0);
    shmcoll_lines_finish(&team->channel.lines, span_bytes);
    return shmcoll_fast_path_finish(team, SHMCOLL_SCATTER, true);
}

/* Runs move_batches like any call, but inlined for one operation, one chunk and no layout. */
SHMCOLL_INLINE shmcoll_status run_fast(shmcoll_team *team, shmcoll_operation operation,
                                       const shmcoll_collective *collective)
{
    const shmcoll_operation_info *info = &shmcoll_operations[operation];
    const int root = info->rooted ? collective->root : 0;
    const shmcoll_who role = team->rank == root ? SHMCOLL_ROOT : SHMCOLL_OTHERS;
    const bool has_input = info->in.who & role, has_output = info->out.who & role;
    const shmcoll_data *in = &collective->in, *out = &collective->out;
    const size_t bytes = has_input ? in->bytes : out->bytes;
    shmcoll_combiner combiner = {.element_bytes = 1};

    if (bytes == 0 || !shmcoll_fast_path_applies(team, operation, root, bytes) ||
        (info->rooted && team->selection[operation].relays) ||
        (has_input && !is_plain(in, bytes)) || (has_output && !is_plain(out, bytes)))
        return SHMCOLL_PENDING;
    if (info->combines && (shmcoll_combiner_init(&combiner, team->kernels, collective->reduction) ||
                           !combiner.loop || bytes % combiner.element_bytes))
        return SHMCOLL_PENDING;

    shmcoll_team_sign(team, operation, root, bytes);
    if (operation == SHMCOLL_GATHER && has_output)
        return gather_at_root(team, in->buffer, out->buffer, bytes);
    if (operation == SHMCOLL_SCATTER && !has_input)
        return scatter_from(team, root, out->buffer, bytes);

    shmcoll_call call;
    call.team = team;
    call.args.operation = operation;
    call.info = info;
    call.args.root = root;
    call.has_input = has_input;
    call.has_output = has_output;
    call.combiner.element_bytes = combiner.element_bytes;
    set_plain(&call.args.in, in->buffer, bytes, info->in.per_rank);
    set_plain(&call.args.out, out->buffer, bytes, info->out.per_rank);
    call.offset = 0;
    call.bytes = call.chunk_bytes = bytes;
    call.source = in->buffer;
    /* In place, a reduce_scatter has sent all of its input before it writes any output. */
    call.sink = info->out.per_rank ? NULL : out->buffer;
    call.phase = call.round = 0;
    call.chunking.rounds = team->peers.schedule->count;
    call.step = (shmcoll_step){&team->channel, SHMCOLL_IN_LINES, .combiner = &combiner};

    shmcoll_wait wait = {0};
    bool ended = true;
    while (ended && !move_batches(&call))
        ended = shmcoll_team_wait(team, &wait);
    return shmcoll_fast_path_finish(team, operation, ended);
}

shmcoll_status shmcoll_batched_fast(shmcoll_team *team, const shmcoll_collective *collective)
{
    switch (collective->operation) {
    case SHMCOLL_ALLGATHER:
        return run_fast(team, SHMCOLL_ALLGATHER, collective);
    case SHMCOLL_GATHER:
        return run_fast(team, SHMCOLL_GATHER, collective);
    case SHMCOLL_SCATTER:
        return run_fast(team, SHMCOLL_SCATTER, collective);
    case SHMCOLL_ALLTOALL:
        return run_fast(team, SHMCOLL_ALLTOALL, collective);
    case SHMCOLL_REDUCE_SCATTER_BLOCK:
        return run_fast(team, SHMCOLL_REDUCE_SCATTER_BLOCK, collective);
    default:
        return SHMCOLL_PENDING;
    }
}
