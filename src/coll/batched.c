#include "coll/batched.h"

#include "coll/arguments.h"
#include "coll/straight.h"

SHMCOLL_INLINE bool send_pieces(shmcoll_call *call, const shmcoll_batch *batch)
{
    shmcoll_team *team = call->team;
    if (!shmcoll_step_claim(&call->step))
        return false;

    if (!call->shape->in.per_rank) {
        const size_t bytes = shmcoll_call_piece(call, &call->input, team->rank).bytes;
        if (bytes)
            shmcoll_batch_write(&call->step, 0, call->source, bytes);
    } else {
        for (int32_t turn = batch->first; turn < batch->end; turn++) {
            const shmcoll_piece piece =
                shmcoll_call_piece(call, &call->input, batch->partner[turn]);
            /* Every rank reads a scatter's first line for its length, even if it is the root's. */
            const bool heads = call->operation == SHMCOLL_SCATTER && turn == 0 &&
                               call->bytes == call->chunk_bytes &&
                               call->step.carrier == SHMCOLL_IN_LINES;
            if (piece.bytes && (piece.rank != team->rank || heads))
                shmcoll_batch_write(&call->step, shmcoll_batch_slot(batch, turn),
                                    shmcoll_stream_read(&call->input, piece, team->scratch.source),
                                    piece.bytes);
        }
    }
    shmcoll_batch_publish(&call->step, batch);
    return true;
}

SHMCOLL_INLINE void post_receives(shmcoll_call *call, const shmcoll_batch *batch)
{
    shmcoll_team *team = call->team;
    /* From the last, since each goes in front. */
    for (int32_t turn = batch->end - 1; turn >= batch->first; turn--) {
        const shmcoll_piece piece = shmcoll_call_piece(call, &call->output, batch->partner[turn]);
        if (piece.bytes && piece.rank != team->rank)
            shmcoll_receives_post(&team->channel.receives, piece.rank,
                                  shmcoll_batch_slot(batch, turn), piece.bytes);
    }
}

SHMCOLL_INLINE void deliver(shmcoll_call *call, int32_t rank, const void *data, size_t bytes)
{
    if (call->sink)
        shmcoll_copy(call->sink, data, bytes);
    else
        shmcoll_stream_write(&call->output, shmcoll_call_piece(call, &call->output, rank), data);
}

SHMCOLL_INLINE void take_piece(void *context, const shmcoll_receive *receive, const void *piece)
{
    shmcoll_call *call = context;
    if (call->shape->combines)
        shmcoll_step_combine(&call->step, call->sink, call->step.value, piece);
    else
        deliver(call, receive->peer, piece, receive->bytes);
}

/* Done after sending, when the peers' pieces are on their way. */
SHMCOLL_INLINE void take_own_piece(shmcoll_call *call)
{
    shmcoll_team *team = call->team;
    const shmcoll_piece piece = shmcoll_call_piece(call, &call->input, team->rank);

    if (call->shape->combines) {
        call->step.count = piece.bytes / call->combiner.element_bytes;
        call->step.value = shmcoll_stream_read(&call->input, piece, call->sink);
    } else if (shmcoll_same_memory(piece.block, shmcoll_stream_block(&call->output, team->rank))) {
        call->sink = NULL; /* in place, so there is nothing to write back */
    } else {
        deliver(call, team->rank,
                call->shape->in.per_rank
                    ? shmcoll_stream_read(&call->input, piece, team->scratch.source)
                    : call->source,
                shmcoll_call_piece(call, &call->output, team->rank).bytes);
    }
}

/* Between its pieces, the root's own block would hold the pipeline up. So it moves whole, while the
 * root would wait anyway: before a gather's first pieces come, and after a scatter's last have
 * gone. False if the block has to go in pieces. */
SHMCOLL_INLINE bool take_own_block(shmcoll_call *call)
{
    const int32_t rank = call->team->rank;
    const shmcoll_block from = shmcoll_stream_block(&call->input, rank);
    const shmcoll_block to = shmcoll_stream_block(&call->output, rank);
    if (!call->shape->rooted || from.layout || to.layout)
        return false;

    const bool due = call->shape->out.per_rank ? call->offset == 0
                                               : call->offset + call->chunk_bytes >= call->bytes;
    if (due && to.bytes && to.buffer != from.buffer)
        shmcoll_copy(to.buffer, from.buffer, to.bytes);
    call->sink = NULL; /* there is nothing to write back */
    return true;
}

SHMCOLL_INLINE bool move_batches(shmcoll_call *call)
{
    const shmcoll_team *team = call->team;
    const shmcoll_shape *shape = call->shape;
    const bool is_root = team->rank == call->root;
    /* The root of a gather or a scatter has a block of its own on both sides, which stays here. */
    const bool sends = call->gives && !(is_root && shape->out.party == SHMCOLL_THE_ROOT);
    const bool receives = call->takes && !(is_root && shape->in.party == SHMCOLL_THE_ROOT);

    for (; call->turn < team->routes.turns->count; call->turn += call->cut.turns) {
        if (call->phase == SHMCOLL_BATCH_SEND) {
            const shmcoll_batch batch =
                shmcoll_call_begin_batch(call, call->chunk_bytes, !shape->in.per_rank);
            if (sends && batch.first < batch.end && !send_pieces(call, &batch))
                return false;
            if (call->turn == 0 && call->gives && call->takes && !take_own_block(call))
                take_own_piece(call);
            if (receives)
                post_receives(call, &batch);
            call->phase = SHMCOLL_BATCH_RECEIVE;
        }
        if (!shmcoll_batch_sweep(&call->step, shape->combines, take_piece, call))
            return false;
        call->phase = SHMCOLL_BATCH_SEND;
    }
    if (shape->combines && call->step.value != call->sink)
        shmcoll_copy(call->sink, call->step.value, call->step.count * call->combiner.element_bytes);
    return true;
}

bool shmcoll_batched_blocks(shmcoll_call *call)
{
    return move_batches(call);
}

/* ---- The straight path ---- */

static bool is_plain(const shmcoll_data *data, size_t bytes)
{
    return data->buffer && data->bytes == bytes && !data->layout && !data->each &&
           (data->stride == 0 || data->stride == (ptrdiff_t) bytes);
}

SHMCOLL_INLINE void open_plainly(shmcoll_stream *stream, void *buffer, size_t bytes, bool per_rank)
{
    stream->data = (shmcoll_data){buffer, bytes, NULL, per_rank ? (ptrdiff_t) bytes : 0, NULL};
}

/* Takes a block from the span that `writer` writes next, `line` lines into it, without moving the
 * ring on. False if the writer's blocks have another length; the general path then starts afresh.
 */
SHMCOLL_INLINE bool take_if_as_long(shmcoll_team *team, int32_t writer, uint32_t line, void *out,
                                    size_t bytes)
{
    shmcoll_channel *channel = &team->channel;
    const uint64_t start = channel->lines.position + line;
    const shmcoll_span span = {start, start + shmcoll_lines_needed(bytes), .bytes = bytes};
    shmcoll_wait wait = {0};
    const void *block;

    if (!shmcoll_team_hears_length(team, writer, bytes))
        return false;
    while (!(block = shmcoll_lines_read(&channel->lines, &channel->signature, writer, &span, out)))
        if (!shmcoll_team_wait(team, &wait))
            return false;
    if (block != out)
        shmcoll_copy_short(out, block, bytes);
    shmcoll_ring_heard(&channel->lines, writer, channel->lines.position);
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
    return shmcoll_team_went_straight(team, SHMCOLL_GATHER, true);
}

SHMCOLL_INLINE shmcoll_status scatter_from(shmcoll_team *team, int root, void *out, size_t bytes)
{
    const shmcoll_turns *turns = team->routes.turns;
    const size_t span_bytes = (size_t) turns->count * shmcoll_slot_bytes(SHMCOLL_IN_LINES, bytes);
    if (!take_if_as_long(team, root, (uint32_t) turns->with[root] * shmcoll_lines_needed(bytes),
                         out, bytes))
        return SHMCOLL_PENDING;
    shmcoll_lines_next(&team->channel.lines, span_bytes, 0);
    shmcoll_lines_finish(&team->channel.lines, span_bytes);
    return shmcoll_team_went_straight(team, SHMCOLL_SCATTER, true);
}

/* The same code as any call runs, but the compiler knows the shape, and that there is one chunk
 * and no layout. */
SHMCOLL_INLINE shmcoll_status go_straight(shmcoll_team *team, shmcoll_operation operation,
                                          const shmcoll_collective *collective)
{
    const shmcoll_shape *shape = &shmcoll_shapes[operation];
    const int root = shape->rooted ? collective->root : 0;
    const shmcoll_party role = team->rank == root ? SHMCOLL_THE_ROOT : SHMCOLL_THE_OTHERS;
    const bool gives = shape->in.party & role, takes = shape->out.party & role;
    const shmcoll_data *in = &collective->in, *out = &collective->out;
    const size_t bytes = gives ? in->bytes : out->bytes;
    shmcoll_combiner combiner = {.element_bytes = 1};

    if (bytes == 0 || !shmcoll_team_goes_straight(team, operation, root, bytes) ||
        (gives && !is_plain(in, bytes)) || (takes && !is_plain(out, bytes)))
        return SHMCOLL_PENDING;
    if (shape->combines && (shmcoll_combiner_init(&combiner, team, collective->reduction) ||
                            !combiner.loop || bytes % combiner.element_bytes))
        return SHMCOLL_PENDING;

    shmcoll_team_sign(team, operation, root, bytes);
    if (operation == SHMCOLL_GATHER && takes)
        return gather_at_root(team, in->buffer, out->buffer, bytes);
    if (operation == SHMCOLL_SCATTER && !gives)
        return scatter_from(team, root, out->buffer, bytes);

    shmcoll_call call;
    call.team = team;
    call.operation = operation;
    call.shape = shape;
    call.root = root;
    call.gives = gives;
    call.takes = takes;
    call.combiner.element_bytes = combiner.element_bytes;
    open_plainly(&call.input, in->buffer, bytes, shape->in.per_rank);
    open_plainly(&call.output, out->buffer, bytes, shape->out.per_rank);
    call.offset = 0;
    call.bytes = call.chunk_bytes = bytes;
    call.source = in->buffer;
    /* In place, a reduce_scatter has sent all of its input before it writes any output. */
    call.sink = shape->out.per_rank ? NULL : out->buffer;
    call.phase = call.turn = 0;
    call.cut.turns = team->routes.turns->count;
    call.step = (shmcoll_step){&team->channel, SHMCOLL_IN_LINES, .combiner = &combiner};

    shmcoll_wait wait = {0};
    bool ended = true;
    while (ended && !move_batches(&call))
        ended = shmcoll_team_wait(team, &wait);
    return shmcoll_team_went_straight(team, operation, ended);
}

shmcoll_status shmcoll_batched_straight(shmcoll_team *team, const shmcoll_collective *collective)
{
    switch (collective->operation) {
    case SHMCOLL_ALLGATHER:
        return go_straight(team, SHMCOLL_ALLGATHER, collective);
    case SHMCOLL_GATHER:
        return go_straight(team, SHMCOLL_GATHER, collective);
    case SHMCOLL_SCATTER:
        return go_straight(team, SHMCOLL_SCATTER, collective);
    case SHMCOLL_ALLTOALL:
        return go_straight(team, SHMCOLL_ALLTOALL, collective);
    case SHMCOLL_REDUCE_SCATTER_BLOCK:
        return go_straight(team, SHMCOLL_REDUCE_SCATTER_BLOCK, collective);
    default:
        return SHMCOLL_PENDING;
    }
}
